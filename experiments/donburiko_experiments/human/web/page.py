"""The two pages, each one file with its style, scripts and art inside: the table, and a saved replay."""

import base64
import hashlib
from importlib import resources
from typing import Any
from urllib.parse import quote

from donburiko_env.core.scoring import DONBURIKO, payout
from donburiko_env.render.art import FIGURE_OF, svg_symbols

_SHARED = ("elements.js", "board.js", "learn.js", "review.js")


def table_page(menu: dict[str, Any]) -> str:
    return _page({"menu": menu}, (*_SHARED, "server.js", "lobby.js", "game.js", "app.js"))


def replay_page(review: dict[str, Any]) -> str:
    return _page({"review": review}, (*_SHARED, "replay.js"))


def _page(given: dict[str, Any], scripts: tuple[str, ...]) -> str:
    import jinja2

    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # unsorted: probs come likeliest first
    style, script = _static("style.css"), '"use strict";\n' + "\n".join(map(_static, scripts))
    served = "menu" in given
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; base-uri 'none'; "
        "form-action 'none'" + "; connect-src 'self'" * served
    )
    icon = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100">{svg_symbols()}<use href="#art-acorn"/></svg>'
    )
    payouts = [[total, payout(total)] for total in range(-1, DONBURIKO + 3)]
    return pages.from_string(_static("page.html")).render(
        given=given | {"figures": FIGURE_OF, "payouts": payouts},
        served=served,
        policy=policy,
        style=style,
        script=script,
        art=svg_symbols(),
        icon=f"data:image/svg+xml,{quote(icon)}",
    )


def _static(name: str) -> str:
    return (resources.files(__package__) / "static" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    """Lets the page run this very script or style, and no other that a name might smuggle in."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
