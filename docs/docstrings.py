"""Prepares the docstrings for the API reference."""

import re
from typing import Any

import griffe

_EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


class PrepareDocstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring is not None:
            # Markdown would take an example for a quotation.
            obj.docstring.value = _EXAMPLE.sub(r"\n```pycon\n\g<0>\n```", obj.docstring.value)
        elif not obj.is_attribute or "property" in obj.labels:
            # Only what has a docstring is listed, and a signature says enough for these.
            obj.docstring = griffe.Docstring("", parent=obj)
