"""Source text with colour: for terminals and notebooks."""

from __future__ import annotations

import html
from typing import Any

from s2s import extras


def highlighted(text: str, formatter: str, **options: Any) -> str:
    """Python source in one of Pygments's formats."""
    pygments, lexers, formatters = (
        extras.require(f"pygments{part}", "highlighting", "highlighting")
        for part in ("", ".lexers", ".formatters")
    )
    style = formatters.get_formatter_by_name(formatter, **options)
    return str(pygments.highlight(text, lexers.get_lexer_by_name("python"), style))


class Source(str):
    """Generated source. A notebook shows it highlighted."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        try:
            # The style's colours need its background, also under a dark theme.
            return highlighted(self, "html", noclasses=True, prestyles="color: black")
        except ModuleNotFoundError:
            return f"<pre>{html.escape(self)}</pre>"

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))
