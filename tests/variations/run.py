"""Vary each sample of a rule, compare s2s with the plain call, and print what differs."""

import argparse
import collections
import gc
import multiprocessing
import multiprocessing.connection
import os
import pathlib
import re
import resource
import signal
import sys

sys.path[0] = str(pathlib.Path(__file__).parents[1])
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from s2s.rules.registry import load  # noqa: E402
from variations.judge import FINDINGS, OUTCOMES, Verdict  # noqa: E402
from variations.plan import Examiner, named_samples, quietly, variations  # noqa: E402

PLAIN_SECONDS, JUDGED_SECONDS, MEMORY = 2, 15, 6 * 2**30
DIED = "the process died"


def parsed():
    families = sorted({name.partition("-")[0] for name in named_samples()})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", nargs="+", choices=families, default=families, metavar="NAME")
    parser.add_argument(
        "-k",
        default="",
        metavar="PATTERN",
        help="a regular expression for the samples, then perhaps a colon and one variation",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--refused", action="store_true", help="list the refused calls too")
    return parser.parse_args()


def allow(seconds):
    """End this process after so much CPU time, which does not depend on the machine's load."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def serve(pipe, options):
    """A worker. It says what it is about to do, so that a crash or a hang can be put down to it."""
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # some options make a library print
    only = options.k.partition(":")[2]
    while True:
        name, start = pipe.recv()
        allow(JUDGED_SECONDS)
        examiner = Examiner(name, options.seed, is_exhaustive=bool(only))
        with quietly():
            for index, variation in list(enumerate(variations(name, options.seed)))[start:]:
                if only in ("", variation.label):
                    pipe.send(("plain", index, variation.label, str(variation.call)))
                    allow(PLAIN_SECONDS)
                    if judgement := examiner.prepared(variation):
                        pipe.send(("judging",))
                        allow(JUDGED_SECONDS)
                        pipe.send(("verdict", *judgement()))
        pipe.send(("done",))


class Worker:
    def __init__(self, options, report):
        self.options, self.report, self.name, self.tried_again = options, report, None, None
        self.launch()

    def launch(self):
        self.pipe, other = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork")
        self.process = context.Process(target=serve, args=(other, self.options), daemon=True)
        self.process.start()
        other.close()

    def begin(self, name, start=0):
        self.name, self.index, self.label, self.call = name, None, "", ""
        self.stage = "judging"
        self.pipe.send((name, start))

    def listen(self):
        if not self.pipe.poll():
            return
        try:
            stage, *details = self.pipe.recv()
        except EOFError:
            self.process.join()
            is_late = self.process.exitcode == -signal.SIGPROF
            self.recover("no answer in time" if is_late else DIED)
            return
        self.stage = stage
        if stage == "plain":
            self.index, self.label, self.call = details
        elif stage == "verdict":
            self.report(self, Verdict(*details))
        elif stage == "done":
            self.name = None

    def recover(self, reason):
        """Go on with the next call. One that the library itself does not survive is no finding."""
        self.stop()
        self.launch()
        if (
            reason == DIED
            and self.index is not None
            and self.tried_again != (self.name, self.index)
        ):
            # An earlier plain call with a wrong option may have written past the end of an array.
            self.tried_again = self.name, self.index
            self.begin(self.name, self.index)
            return
        self.report(self, Verdict("unfit" if self.stage == "plain" else "crash", reason))
        if self.index is None:
            self.name = None
        else:
            self.begin(self.name, self.index + 1)

    def stop(self):
        self.process.kill()
        self.process.join()


def main():
    options, counts = parsed(), collections.defaultdict(collections.Counter)
    waiting = collections.deque(
        name
        for family in options.family
        for name in named_samples()
        if name.startswith(f"{family}-") and re.search(options.k.partition(":")[0], name)
    )

    def report(worker, verdict):
        counts[worker.name.partition("-")[0]][verdict.outcome] += 1
        if verdict.outcome != "agrees" and (verdict.outcome != "refused" or options.refused):
            again = f'--seed {options.seed} -k "{worker.name}$:{worker.label}"'
            print(f"{verdict.outcome}: {again} | {worker.call} | {verdict.reason}", flush=True)

    load()
    gc.freeze()  # or each collection in a worker would go through all the libraries
    workers = [Worker(options, report) for _ in range(options.jobs)]
    while waiting or any(worker.name for worker in workers):
        for worker in workers:
            if worker.name:
                worker.listen()
            if not worker.name and waiting:
                worker.begin(waiting.popleft())
        if busy := [worker.pipe for worker in workers if worker.name]:
            multiprocessing.connection.wait(busy)
    for worker in workers:
        worker.stop()

    total = sum(counts.values(), collections.Counter())
    for family, count in (counts | {"all": total}).items():
        print(f"{family}: {count.total()} calls,", ", ".join(f"{count[o]} {o}" for o in OUTCOMES))
    return int(any(total[outcome] for outcome in FINDINGS))


if __name__ == "__main__":
    sys.exit(main())
