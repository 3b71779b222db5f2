"""The project's own drawings, as SVG paths in a box of 100 by 100. Pictures and pages both draw from these."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from donburiko_env.cards import LABELS, LOACH, WILD

INK = "#2b2620"
LINE = 4  # the width of an outline


class Shape(NamedTuple):
    path: str  # one M, then only L, C and Z, with spaces between all parts
    fill: str | None = None
    stroke: str | None = INK


def _acorn(nut: str, cap: str) -> tuple[Shape, ...]:
    return (
        Shape("M 50 18 C 50 12 53 8 58 5"),
        Shape("M 25 44 C 22 72 36 88 50 96 C 64 88 78 72 75 44 Z", nut),
        Shape("M 36 60 C 36 68 39 74 43 79", stroke="#fff6e0"),
        Shape("M 17 46 C 15 25 32 17 50 17 C 68 17 85 25 83 46 C 64 53 36 53 17 46 Z", cap),
    )


def _sparkle(x: int, y: int, r: int) -> Shape:
    tips = [(x + r, y), (x, y + r), (x - r, y), (x, y - r)]
    return Shape(f"M {x} {y - r} " + " ".join(f"C {x} {y} {x} {y} {a} {b}" for a, b in tips) + " Z", INK, None)


FIGURES = {
    "acorn": _acorn("#cf8f45", "#74492a"),
    "wild": (*_acorn("#f7d354", "#fffaf0"), _sparkle(12, 76, 15), _sparkle(89, 70, 13), _sparkle(50, 34, 13)),
    "pond": (
        Shape("M 76 52 L 78 14"),
        Shape("M 78 10 C 86 10 85 34 77 34 C 69 34 70 10 78 10 Z", "#74492a"),
        Shape("M 66 52 C 66 40 62 32 56 26"),
        Shape("M 4 66 C 4 48 28 44 50 46 C 76 44 96 50 96 68 C 96 86 72 92 48 90 C 24 92 4 84 4 66 Z", "#5fa3cf"),
        Shape("M 20 63 C 26 57 30 69 36 63 C 42 57 46 69 52 63", stroke="#ffffff"),
        Shape("M 46 77 C 52 71 56 83 62 77 C 68 71 72 83 78 77", stroke="#ffffff"),
    ),
    "loach": (
        Shape("M 26 80 C 18 66 6 66 4 72 C 8 80 6 88 8 94 C 16 96 22 92 28 88 Z", "#c9c08a"),
        Shape("M 52 18 C 56 6 68 6 72 13 Z", "#c9c08a"),
        Shape(
            "M 16 30 C 24 12 60 10 78 22 C 100 38 96 74 70 86 C 54 93 38 92 24 88 L 24 79 "
            "C 44 80 68 72 68 54 C 68 40 50 44 36 44 C 24 44 14 40 16 30 Z",
            "#9a9a5c",
        ),
        Shape("M 32 24 C 38 24 38 33 32 33 C 26 33 26 24 32 24 Z", INK, None),
        Shape("M 16 31 C 10 28 6 22 5 15"),
        Shape("M 17 36 C 10 38 6 42 4 48"),
        Shape("M 22 41 C 19 46 19 51 21 56"),
    ),
    "leaf": (
        Shape("M 22 80 C 8 44 36 14 84 14 C 88 60 62 90 22 80 Z", "#8fb996", None),
        Shape("M 12 92 C 30 68 46 52 66 34", stroke="#e3f0dd"),
    ),
    "point": (
        Shape("M 50 4 C 111 4 111 96 50 96 C -11 96 -11 4 50 4 Z", "#f7d354"),
        Shape("M 50 50 C 14 8 86 8 50 50 C 92 14 92 86 50 50 C 86 92 14 92 50 50 C 8 86 8 14 50 50 Z", "#b3402a", None),
    ),
}
FIGURE_OF = {label: "pond" if label.startswith("-") else "acorn" for label in LABELS} | {
    LABELS[WILD]: "wild",
    LABELS[LOACH]: "loach",
}


def outline(path: str) -> Iterator[tuple[float, float]]:
    """Points along a path, close enough to join with straight lines."""
    t = np.linspace(0, 1, 17)[1:, None]
    parts = iter(path.split())
    start = here = np.zeros(2)
    for command in parts:
        given = np.array([float(next(parts)) for _ in range({"C": 6, "Z": 0}.get(command, 2))]).reshape(-1, 2)
        if command == "C":
            points = (1 - t) ** 3 * here + 3 * (1 - t) * t * ((1 - t) * given[0] + t * given[1]) + t**3 * given[2]
        else:
            points = start[None] if command == "Z" else given
        here = points[-1]
        start = here if command == "M" else start
        yield from map(tuple, points.tolist())


def svg_symbols() -> str:
    """Every figure as an SVG symbol, with the id `art-NAME`."""
    return "".join(
        f'<symbol id="art-{name}" viewBox="0 0 100 100" stroke-width="{LINE}" stroke-linecap="round" '
        'stroke-linejoin="round">'
        + "".join(f'<path d="{s.path}" fill="{s.fill or "none"}" stroke="{s.stroke or "none"}"/>' for s in shapes)
        + "</symbol>"
        for name, shapes in FIGURES.items()
    )
