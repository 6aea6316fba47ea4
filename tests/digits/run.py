"""Judge the first and second derivatives of each function, and print those that lose digits."""

import argparse
import pathlib
import re
import sys

sys.path[0] = str(pathlib.Path(__file__).parents[1])

from digits import distributions, elementary, special  # noqa: E402
from digits.judge import judge  # noqa: E402


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="a regular expression for the names of functions")
    parser.add_argument("--count", type=int, default=30, help="points for each function")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    total = failed = 0
    for case in elementary.CASES + special.CASES + distributions.CASES:
        if re.search(options.k, case.name):
            for dtype in ("float64", "float32") if case.takes_arrays else ("float64",):
                compared, faults = judge(case, dtype, options.count, options.seed)
                total, failed = total + compared, failed + len(faults)
                for fault in faults:
                    print(fault, flush=True)
    print(f"{failed} of {total} derivatives are off")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
