"""Results as tables and lines, for a terminal, as plain text, or for a notebook. A user's text stays text."""

import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text


class Displayed:
    """A result that writes `__rich__`, and so prints as text and shows as HTML in a notebook."""

    def __rich__(self) -> Group:
        raise NotImplementedError

    def __str__(self) -> str:
        """Ruled in ASCII, since nothing says where it will be printed."""
        console = Console(file=io.StringIO(), width=120, color_system=None, force_jupyter=False)
        with console.capture() as captured:
            console.print(self)
        lines = (line.rstrip() for line in captured.get().rstrip().split("\n"))
        return "\n".join(line if line.strip(box.SIMPLE_HEAD.head_row_horizontal) else "-" * len(line) for line in lines)

    def _repr_html_(self) -> str:
        # Without these classes, a notebook would set the text between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{as_html(self.__rich__())}</div>'


def text(words: str, style: str = "") -> Text:
    """Never markup, and with no control character that could steer the terminal."""
    return Text("".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in words), style)


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Group:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        grid.add_column(text(heading), justify="right" if index else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(text, row))
    return Group(text(title, "bold"), grid, Text())


def as_html(part: Any) -> str:
    if isinstance(part, Group):
        if any(isinstance(inner, Table) and not inner.row_count for inner in part.renderables):
            return ""  # a table with no rows, and its title
        return "".join(map(as_html, part.renderables))
    if isinstance(part, Table):
        head = _row("th", [column.header for column in part.columns])
        body = "".join(_row("td", row) for row in zip(*(column.cells for column in part.columns), strict=True))
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return ("<p><b>{}</b></p>" if part.style == "bold" else "<p>{}</p>").format(_lines(part)) if part.plain else ""


def _row(tag: str, cells: Sequence[Any]) -> str:
    first, *rest = map(_lines, cells)
    return (
        f'<tr><{tag} style="text-align: left">{first}</{tag}>{"".join(f"<{tag}>{cell}</{tag}>" for cell in rest)}</tr>'
    )


def _lines(words: Any) -> str:
    return escape(str(words).strip()).replace("\n", "<br>")
