"""The report: one HTML page that fetches nothing and runs no script."""

import base64
import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from donburiko_agents.results.formats import Axis, as_html
from donburiko_agents.results.tables import Estimate, Part, number


@functools.cache
def template(path: Path) -> Any:
    import jinja2  # slow to import

    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # unsorted: moves come likeliest first
    return pages.from_string(path.read_text(encoding="utf-8"))


def page(
    title: str,
    parts: Iterable[Part],
    by_game: Mapping[str, Sequence[Estimate]] | None = None,
    later_parts: Iterable[Part] = (),
    pictures: Iterable[tuple[str, bytes]] = (),
) -> str:
    """Each agent's win shares `by_game` of a match are plotted between the `parts` and the `later_parts`.

    The `pictures` come last. Each has its caption and its PNG file.
    """
    return template(Path(__file__).with_name("report.html")).render(
        title=title,
        parts=as_html(parts, page=True),
        by_game=by_game,
        later_parts=as_html(later_parts, page=True),
        pictures=[(caption, base64.b64encode(png).decode()) for caption, png in pictures],
        Axis=Axis,
        number=number,
    )
