"""The render modes that the environments share. What draws is imported on first use."""

from collections.abc import Callable
from typing import Any

import numpy as np

from donburiko_env.render.scene import ALL, Viewpoint, as_viewpoint, scene_of
from donburiko_env.render.text import table_text
from donburiko_env.rules import Rules
from donburiko_env.utils import one_of

MODES = ("ansi", "rgb_array", "human")


class Renderer:
    """Shows an environment's table from `view`, or else from the seat that each call names."""

    def __init__(self, rules: Rules, mode: str | None, view: Viewpoint | None = None) -> None:
        self._rules = rules
        if mode is not None:
            one_of("render_mode", mode, MODES)
        self._view = None if view is None else as_viewpoint(view, rules, "render_view")
        self._screen: Any = None

    def render(self, mode: str, observe: Callable[[int], np.ndarray], seat: int) -> Any:
        view = seat if self._view is None else self._view
        scene = scene_of(self._rules, observe, view)
        if mode == "ansi":
            return table_text(scene, detailed=view == ALL)
        if mode == "rgb_array":
            from donburiko_env.render.picture import picture

            return np.array(picture(scene))

        from donburiko_env.render.screens import open_screen

        self._screen = self._screen or open_screen()
        self._screen.show(scene)
        return None

    def close(self) -> None:
        if self._screen is not None:
            self._screen.close()
        self._screen = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_screen": None}  # a copy opens a window of its own
