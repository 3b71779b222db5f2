"""`Table`: figures and their labels, declared once. `display` and `formats` write it for each kind of reader."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

# A style's factor, its format and its unit.
_STYLES = {
    "share": (100, ".1f", "%"),
    "gap": (100, "+.1f", ""),
    "fine gap": (100, "+.2f", ""),
    "points": (1, "+.2f", ""),
    "fine points": (1, "+.3f", ""),
    "exact": (1, ".3f", ""),
    "rating": (1, "+.0f", ""),
    "bits": (1, ".3f", ""),
}


def number(value: float, style: str, unit: bool = True) -> str:
    factor, form, suffix = _STYLES[style]
    digits = format(value * factor, form)
    if float(digits) == 0:
        digits = digits.lstrip("+-")
    return digits + suffix if unit else digits


@dataclass(frozen=True)
class Estimate:
    """A figure with its interval, if it has one. A page sets it in bold if it is `significant`.

    >>> print(Estimate(0.5321, [0.51, 0.554], "share"))
    53.2% [51.0, 55.4]
    """

    value: float
    interval: Sequence[float] | None
    style: str
    significant: bool = False

    @property
    def figure(self) -> str:
        return number(self.value, self.style)

    @property
    def span(self) -> str:
        if self.interval is None:
            return ""
        low, high = (number(end, self.style, unit=False) for end in self.interval)
        return f"[{low}, {high}]"

    def __str__(self) -> str:
        return f"{self.figure} {self.span}".strip()


Cell = str | int | float | Estimate | None
Rows = list[list[Cell]]


def cell_text(cell: Cell) -> str:
    if cell is None:
        return "-"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


@dataclass(frozen=True)
class Column:
    """People see the columns that have a `heading`, and a CSV file has those with a `key`.

    With `interval`, its estimates fill three columns of the file: `key`, `key_low` and `key_high`.
    With `plot`, a page draws its estimates beside it, with a dashed line at that value.
    """

    heading: str | None = None
    key: str | None = None
    interval: bool = False
    plot: float | None = None
    holds: Literal["figures", "words", "code"] = "figures"


@dataclass(frozen=True)
class Table:
    """A string in place of a column is both its heading and its key. A table with no rows is shown nowhere.

    The first `labels` columns that people see say what a row is about. The `note` says how to read the table, where
    there is room: in pages and papers. A `heatmap` holds shares, which a page shades by their distance from a half.
    """

    title: str
    columns: Sequence[Column | str]
    rows: Iterable[Sequence[Cell]]
    labels: int = 1
    note: str = ""
    heatmap: bool = False

    @property
    def declared(self) -> list[Column]:
        return [Column(column, column) if isinstance(column, str) else column for column in self.columns]

    def shown(self) -> tuple[list[Column], Rows]:
        """The columns that people see, and their cells in each row."""
        columns = {place: column for place, column in enumerate(self.declared) if column.heading is not None}
        return list(columns.values()), [[row[place] for place in columns] for row in self.rows]

    def is_left_aligned(self, place: int, column: Column) -> bool:
        return place < self.labels or column.holds != "figures"


class Bold(str):
    """A paragraph that stands out, such as a result's main finding."""


Part = Table | str  # of a report: a string is a paragraph
