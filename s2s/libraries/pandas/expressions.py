"""`eval` and `query`, which look for the variables of an expression in their caller's frame."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from s2s.dynamic.expressions import calling_frame
from s2s.dynamic.rewrite import DONE
from s2s.errors import UnsupportedError
from s2s.extend.tracking import Level
from s2s.ir.primitive import Function
from s2s.rules.registry import run_time


@run_time(pd.eval, pd.DataFrame.eval, pd.DataFrame.query, always=True)
def with_variables(level: Level, fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Under a derivative there are other frames in between, so the variables are handed over."""
    text = kwargs.get("expr", next((arg for arg in args if isinstance(arg, str)), ""))
    names = re.findall(r"\w+" if fn is pd.eval else r"@(\w+)", str(text))
    if names and kwargs.get("local_dict") is None and (frame := calling_frame()) is not None:
        variables, code = frame.f_locals, frame.f_code
        if DONE in code.co_varnames and not set(names).isdisjoint(code.co_varnames):
            raise UnsupportedError(f"pass the variables of `{text}` as `local_dict=`")
        scopes = {
            "local_dict": variables,
            "global_dict": kwargs.get("global_dict") or frame.f_globals,
        }
        kwargs |= {key: {n: scope[n] for n in names if n in scope} for key, scope in scopes.items()}
    return level.by_kind(fn, args, kwargs)
