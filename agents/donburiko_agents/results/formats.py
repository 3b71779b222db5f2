"""Tables as CSV, LaTeX, Markdown and HTML. In each, a user's text stays text."""

import csv
import html
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from donburiko_agents.results.tables import Bold, Cell, Column, Estimate, Part, Table, cell_text, number

CSV_VERSION = 1
_NUMBERS = {int, float, bool}
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_LATEX_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`-"}  # these could extend the row break before them, or form ligatures
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def as_csv(table: Table) -> str:
    """Unrounded, with the format's version in a last column. The rows are read once, so they may be a generator."""
    columns = table.declared
    keys = []
    for column in columns:
        if column.key is not None:
            keys += [column.key, f"{column.key}_low", f"{column.key}_high"] if column.interval else [column.key]
    rows = table.rows
    if any(column.key is None or column.interval for column in columns):  # the large tables have neither
        rows = (_keyed_cells(columns, row) for row in rows)
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow([*keys, "version"])
    writer.writerows([*map(_csv_cell, row), CSV_VERSION] for row in rows)
    return file.getvalue()


def _keyed_cells(columns: list[Column], row: Sequence[Cell]) -> list[Cell]:
    cells = []
    for column, cell in zip(columns, row, strict=True):
        if column.key is not None:
            cells.append(cell)
        if column.interval:
            cells += cell.interval if isinstance(cell, Estimate) and cell.interval else (None, None)
    return cells


def _csv_cell(cell: Cell) -> Cell:
    """Text that a spreadsheet would run gets an apostrophe before it."""
    if type(cell) in _NUMBERS:
        return cell
    if isinstance(cell, Estimate):
        return cell.value
    is_formula = isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if is_formula else cell


def as_latex(table: Table) -> str:
    """A `table` that needs no packages."""
    columns, rows = table.shown()
    alignment = "".join("l" if table.is_left_aligned(*placed) else "r" for placed in enumerate(columns))
    headings = []
    for column, *cells in zip(columns, *rows, strict=True):
        has_shares = any(isinstance(cell, Estimate) and cell.style == "share" for cell in cells)
        headings.append(f"{column.heading} (%)" if has_shares else column.heading)
    caption = f"{table.title}. {table.note}".strip()
    lines = [
        r"\begin{table}",
        r"  \centering\small",
        rf"  \caption{{{latex_cell(caption)}}}",
        rf"  \begin{{tabular}}{{{alignment}}}",
        r"    \hline",
        f"    {_latex_row(headings)}",
        r"    \hline",
        *(f"    {_latex_row(row)}" for row in rows),
        r"    \hline",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(cells: Iterable[Cell]) -> str:
    return " & ".join(map(latex_cell, cells)) + r" \\"


def latex_cell(cell: Cell, compact: bool = False) -> str:
    """A `compact` estimate gives the distances to its interval's ends, which take less room than the ends.

    >>> latex_cell(Estimate(0.5, [0.49, 0.512], "share"), compact=True)
    '$50.0_{-1.0}^{+1.2}$'
    """
    if cell is None:
        return "--"
    if not isinstance(cell, Estimate):
        return "".join(sign if sign.isprintable() else " " for sign in cell_text(cell)).translate(_LATEX_ESCAPES)
    figure = number(cell.value, cell.style, unit=False)
    if compact:
        figure = figure.lstrip("+")
    if cell.interval is None:
        return f"${figure}$"
    if not compact:
        return rf"${figure}\ {cell.span}$"
    signed = {"share": "gap", "exact": "fine points"}.get(cell.style, cell.style)
    below, above = (number(end - cell.value, signed) for end in cell.interval)
    return f"${figure}_{{{below}}}^{{{above}}}$"


def as_markdown(parts: Iterable[Part]) -> str:
    blocks = []
    for part in parts:
        if not isinstance(part, Table):
            blocks.append(f"**{_markdown_text(part)}**" if isinstance(part, Bold) else _markdown_text(part))
            continue
        columns, rows = part.shown()
        if rows:
            lines = [
                [_markdown_text(column.heading or "") for column in columns],
                ["---" if part.is_left_aligned(*placed) else "--:" for placed in enumerate(columns)],
                *(map(_markdown_cell, columns, row) for row in rows),
            ]
            grid = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
            blocks += [f"## {_markdown_text(part.title)}", _markdown_text(part.note), grid]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown_cell(column: Column, cell: Cell) -> str:
    words = str(cell) if isinstance(cell, Estimate) else _markdown_text(cell_text(cell))
    return f"<code>{words}</code>" if column.holds == "code" else words


def _markdown_text(words: str) -> str:
    """Whatever Markdown or HTML could act on becomes a character reference.

    >>> _markdown_text("a|*b*")
    'a&#124;&#42;b&#42;'
    """
    return re.sub(r"[^\w ,.:;/+=()'%-]|_", lambda sign: f"&#{ord(sign[0])};" if sign[0].isprintable() else " ", words)


@dataclass(frozen=True)
class Axis:
    """Places values along a plot, in per cent of its length. A dashed line stands at `mark`."""

    low: float
    high: float
    mark: float

    @classmethod
    def around(cls, intervals: Iterable[Sequence[float]], mark: float) -> "Axis":
        ends = [mark, *(end for interval in intervals for end in interval)]
        return cls(min(ends), max(ends), mark)

    def at(self, value: float) -> str:
        return f"{3 + 94 * (value - self.low) / ((self.high - self.low) or 1):.2f}%"

    def down(self, value: float) -> str:
        """For an upright axis, from its top."""
        return self.at(self.low + self.high - value)


def as_html(parts: Iterable[Part], page: bool = False) -> str:
    """For a notebook, or for a `page` with the reports' style sheet, which also has the notes, plots and shading."""
    blocks = []
    for part in parts:
        if isinstance(part, Table):
            blocks.append(_html_table(part, page))
        else:
            blocks.append(_paragraph(part))
    return "\n".join(filter(None, blocks))


def _html_table(table: Table, page: bool) -> str:
    """A row's labels share one cell, so that they all stay in view as the rest scrolls."""
    columns, rows = table.shown()
    if not rows:
        return ""
    head = _html_labels([column.heading for column in columns[: table.labels]])
    lines = [_html_labels(row[: table.labels]) for row in rows]
    for place, column in enumerate(columns[table.labels :], table.labels):
        cells = [row[place] for row in rows]
        head += f'<th class="{column.holds}">{html.escape(column.heading or "")}</th>'
        lines = [line + _html_cell(column, cell, page, table.heatmap) for line, cell in zip(lines, cells, strict=True)]
        if page and column.plot is not None:
            ends, plots = _plots(cells, column.plot)
            head += ends
            lines = [line + plot for line, plot in zip(lines, plots, strict=True)]
    body = "".join(f"<tr>{line}</tr>\n" for line in lines)
    grid = f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table>"
    if not page:
        return _paragraph(Bold(table.title)) + grid
    classes = "scroll heatmap" if table.heatmap else "scroll"
    return f'<h2>{html.escape(table.title)}</h2>{_paragraph(table.note)}<div class="{classes}">{grid}</div>'


def _html_labels(labels: Sequence[Cell]) -> str:
    return f'<th style="text-align: left">{html.escape(", ".join(map(cell_text, labels)))}</th>'


def _html_cell(column: Column, cell: Cell, page: bool, is_shaded: bool) -> str:
    if not page:
        return f"<td>{html.escape(cell_text(cell))}</td>"
    if not isinstance(cell, Estimate):
        return f'<td class="{column.holds}">{html.escape(cell_text(cell))}</td>'
    figure = f"<strong>{cell.figure}</strong>" if cell.significant else cell.figure
    # Blue for ahead and orange for behind, pale enough for dark text.
    shade = f"hsl({212 if cell.value > 0.5 else 28} 75% {98 - 64 * abs(cell.value - 0.5):.0f}%)"
    style = f' style="background: {shade}"' if is_shaded else ""
    return f"<td{style}>{figure} <small>{cell.span}</small></td>"


def _plots(cells: list[Cell], mark: float) -> tuple[str, list[str]]:
    """The heading of a column of plots, which gives the ends of their axis, and its cells."""
    drawn = {row: cell for row, cell in enumerate(cells) if isinstance(cell, Estimate)}
    plots = [""] * len(cells)
    if not drawn:
        return "", plots
    axis = Axis.around((cell.interval or [cell.value] for cell in drawn.values()), mark)
    for row, cell in drawn.items():
        low, high = map(axis.at, cell.interval or [cell.value] * 2)
        plots[row] = (
            f'<svg aria-hidden="true"><line class="mark" x1="{axis.at(mark)}" x2="{axis.at(mark)}" y1="0" y2="100%"/>'
            f'<line class="span" x1="{low}" x2="{high}" y1="50%" y2="50%"/>'
            + "".join(f'<line class="span" x1="{end}" x2="{end}" y1="30%" y2="70%"/>' for end in (low, high))
            + f'<circle cx="{axis.at(cell.value)}" cy="50%" r="3"/></svg>'
        )
    ends = "".join(f"<span>{number(end, cell.style)}</span>" for end in (axis.low, axis.high))
    return f'<th class="plot">{ends}</th>', [f'<td class="plot">{plot}</td>' for plot in plots]


def _paragraph(words: str) -> str:
    if not words:
        return ""
    lines = html.escape(words).replace("\n", "<br>")
    return f"<p><strong>{lines}</strong></p>" if isinstance(words, Bold) else f"<p>{lines}</p>"
