"""The command line: `s2s dump`, `check`, `explain`, `graph` and `rules`."""

from __future__ import annotations

import argparse
import atexit
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import s2s
from s2s.cli import commands, output
from s2s.cli.errors import Failure, WrongUse, suggestion
from s2s.driver.request import MODES
from s2s.errors import S2SError

_TARGET = (
    "path/to/file.py:name or package.module:name, where name may be Class.method. "
    "The module is imported, so its top-level code runs"
)
_AT = "the arguments as Python, which sees np and the target's module: 'np.ones(3), n=2'"
_EXAMPLES = """\
examples:
  s2s dump model.py:loss --args 'float64[:], float64[:, :], int' -o loss_grad.py
  s2s check model.py:loss --at 'np.linspace(0, 1, 5), np.eye(5), 3'
  s2s explain model.py:loss --at 'np.linspace(0, 1, 5), np.eye(5), 3'
  s2s graph model.py:loss | dot -Tsvg > loss.svg
  s2s rules linalg

exit status: 0 on success, 1 if the function cannot be differentiated or a check fails,
2 on wrong use."""


class _Parser(argparse.ArgumentParser):
    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            hint = suggestion(value, action.choices) or f" Choose from {', '.join(action.choices)}."
            raise argparse.ArgumentError(action, f"`{value}` is not known.{hint}")

    def error(self, message: str) -> NoReturn:
        raise WrongUse(f"{message}\nSee `{self.prog} --help`.")


def _positive(cls: type) -> Any:
    def convert(text: str) -> Any:
        if not 0 < (value := cls(text)) < float("inf"):
            raise ValueError(text)
        return value

    convert.__name__ = f"positive {cls.__name__}"
    return convert


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="s2s",
        description="Differentiate Python and NumPy functions, from source to source.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"s2s {s2s.__version__}")
    parser.set_defaults(output=None, check=False, color="never", args=None)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(run: Any, summary: str) -> argparse.ArgumentParser:
        added: argparse.ArgumentParser = subparsers.add_parser(
            run.__name__, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        added.set_defaults(run=run, parser=added)
        return added

    dump = command(commands.dump, "write a derivative as a Python module")
    check = command(commands.check, "compare both modes with finite differences, and hunt NaNs")
    explain = command(commands.explain, "run a derivative, and report what ran where and why")
    graph = command(commands.graph, "draw the dependency graph of a function")
    rules = command(commands.rules, "list the library functions that have rules")
    for each in (dump, check, explain, graph):
        default = "all floats" if each is check else "the first"
        each.add_argument("target", metavar="TARGET", help=_TARGET)
        each.add_argument(
            "--wrt", metavar="X,Y", help=f"the parameters to differentiate (default: {default})"
        )
    for each in (check, explain):
        each.add_argument("--at", required=True, metavar="VALUES", help=_AT)
    check.add_argument("--order", type=_positive(int), default=1, help="highest order (default: 1)")
    check.add_argument("--rtol", type=_positive(float), help="relative tolerance (default: 1e-5)")
    for each, use in ((dump, "Their kinds count"), (graph, "Shows values and derivatives there")):
        given = each.add_mutually_exclusive_group()
        given.add_argument(
            "--args",
            metavar="KINDS",
            help="the kinds of the arguments, such as 'float64[:], float64[:, :], int' "
            "(default: from annotations and defaults, else floats of any shape)",
        )
        given.add_argument("--at", metavar="VALUES", help=f"{_AT}. {use}")
    for each in (dump, explain):
        each.add_argument(
            "--mode", choices=MODES, default="grad", metavar="MODE",
            help=f"{', '.join(MODES)} (default: grad)",
        )  # fmt: skip
        each.add_argument("--backend", choices=("numpy", "numba"), help="default: numpy")
    dump.add_argument(
        "--standalone", action="store_true",
        help="copy in the globals as they are now, so that it needs neither s2s nor your module",
    )  # fmt: skip
    dump.add_argument("--stage", choices=("ssa", "source"), help="default: source")
    dump.add_argument(
        "--color", choices=("auto", "always", "never"), default="auto",
        help="highlight the source (default: on a terminal, unless NO_COLOR is set)",
    )  # fmt: skip
    graph.add_argument("--format", choices=("dot", "mermaid"), default="dot", help="default: dot")
    rules.add_argument(
        "pattern", metavar="PATTERN", nargs="?", default="", help="a part of a name, or a glob"
    )
    rules.add_argument("--format", choices=("text", "markdown"), default="text")
    for each in (dump, graph, rules):
        each.add_argument("-o", "--output", metavar="FILE", help="write to FILE, all at once")
        each.add_argument(
            "--check", action="store_true", help="write nothing, and exit 1 if FILE is out of date"
        )
    return parser


def _options(argv: Sequence[str] | None) -> argparse.Namespace:
    options, extra = _parser().parse_known_args(argv)
    if extra:
        hint = suggestion(extra[0].partition("=")[0], options.parser._option_string_actions)
        options.parser.error(f"`{extra[0]}` is not known.{hint}")
    if options.check and options.output is None:
        options.parser.error("--check needs -o FILE, the file to compare with.")
    return options


def _run(options: argparse.Namespace) -> None:
    # The target may change the working directory.
    path = None if options.output in (None, "-") else os.path.join(os.getcwd(), options.output)
    with output.prints_to_stderr():
        text = options.run(options)
    if path is None:
        output.show(output.coloured(text, options.color))
    elif not options.check:
        output.require_not_input(path)
        output.write_atomically(path, text)
    elif not output.holds(path, text):
        state = "is out of date" if os.path.exists(path) else "does not exist"
        raise Failure(f"{options.output} {state}. Run the command without --check to write it.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        _run(_options(argv))
    except (Failure, S2SError) as failure:
        commands.note(f"error: {failure}")
        return getattr(failure, "status", 1)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    finally:
        if argv is None:  # this runs before the exit handlers of the target, which may print
            atexit.register(lambda: (sys.stdout.flush(), os.dup2(2, 1)))
    return 0
