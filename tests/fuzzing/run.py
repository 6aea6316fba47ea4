"""The long run: judge random programs, print those that fail, and count the outcomes."""

import argparse
import collections
import functools
import os
import pathlib
import sys
import tempfile

sys.path[0] = str(pathlib.Path(__file__).parents[1])

from fuzzing.judge import FAULTS, OUTCOMES, SWITCHES, judge  # noqa: E402
from fuzzing.shrinking import shrunk  # noqa: E402
from fuzzing.writer import EVERY_KIND, Writer  # noqa: E402
from s2s.settings import settings  # noqa: E402


def parsed():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="how many programs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backend", choices=["numpy", "numba"], default="numpy")
    parser.add_argument("--second", action="store_true", help="judge second derivatives too")
    parser.add_argument("--kinds", nargs="+", choices=EVERY_KIND, default=EVERY_KIND)
    parser.add_argument("--only", metavar="NAME", help="judge one program, such as caches-0-17")
    parser.add_argument("--shrink", action="store_true", help="make failing programs smaller")
    return parser.parse_args()


def programs(options):
    """Pairs of a kind and a seed. The kinds take turns."""
    if options.only:
        return [options.only.split("-", 1)]
    kinds = options.kinds
    return [
        (kinds[k % len(kinds)], f"{options.seed}-{k // len(kinds)}") for k in range(options.count)
    ]


def print_table(counts):
    columns = (*OUTCOMES, "unfit")
    print(f"{'':14}" + "".join(f"  {column}" for column in columns))
    for kind, row in [*counts.items(), ("all", sum(counts.values(), collections.Counter()))]:
        print(f"{kind:14}" + "".join(f"{row[column]:{len(column) + 2}}" for column in columns))


def main():
    options = parsed()
    settings.verify = True
    # Kernels take seconds to compile, and the other switches are judged on NumPy.
    switches = SWITCHES if options.backend == "numpy" else SWITCHES[:1]
    judged = functools.partial(
        judge, backend=options.backend, second=options.second, switches=switches
    )
    counts = collections.defaultdict(collections.Counter)
    for kind, seed in programs(options):
        verdict = judged(case := Writer(kind, seed).case())
        counts[kind][verdict.outcome] += 1
        if verdict.outcome in FAULTS and options.shrink:
            case, verdict = shrunk(kind, seed, judged)
        if verdict.outcome in FAULTS or options.only:
            print(f"# {kind}-{seed}: {verdict.outcome}\n{case}\n{verdict.reason}\n", flush=True)
    print_table(counts)
    return any(row[fault] for row in counts.values() for fault in FAULTS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["S2S_CACHE_DIR"] = cache  # keep these kernels out of the user's cache
        sys.exit(main())
