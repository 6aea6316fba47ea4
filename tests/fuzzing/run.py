"""The long run: judge random programs, and print the least one that fails."""

import argparse
import pathlib
import sys

sys.path[0] = str(pathlib.Path(__file__).parents[1])

from fuzzing.search import search  # noqa: E402
from s2s.settings import settings  # noqa: E402


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="how many programs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--second", action="store_true", help="judge second derivatives too")
    options = parser.parse_args()
    settings.verify = True
    switches = ({}, {"optimize": False}, {"specialize": False})
    judged = search(options.count, options.seed, second=options.second, switches=switches)
    print(f"{judged} programs agree")


if __name__ == "__main__":
    main()
