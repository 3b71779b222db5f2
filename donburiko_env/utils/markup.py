"""Plain HTML for a notebook's output, which takes its style from the page."""

from collections.abc import Iterable, Sequence
from html import escape

_LEFT = ' style="text-align: left"'


def paragraph(words: str, bold: bool = False) -> str:
    """
    >>> paragraph("<mine>", bold=True)
    '<p><b>&lt;mine&gt;</b></p>'
    """
    return f"<p><b>{_lines(words)}</b></p>" if bold else f"<p>{_lines(words)}</p>"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(_row("td", row) for row in rows)
    return f"<table><thead>{_row('th', headings)}</thead><tbody>{body}</tbody></table>"


def output(parts: Iterable[str]) -> str:
    # Without these classes, a notebook would set the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _row(tag: str, cells: Sequence[str]) -> str:
    written = (f"<{tag}{'' if index else _LEFT}>{_lines(cell)}</{tag}>" for index, cell in enumerate(cells))
    return f"<tr>{''.join(written)}</tr>"


def _lines(words: str) -> str:
    return escape(words.strip()).replace("\n", "<br>")
