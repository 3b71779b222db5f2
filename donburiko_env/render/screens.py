"""Where the `human` mode shows a scene: a notebook's cell, a window, or with no display the terminal."""

import base64
import contextlib
import sys
import threading
import time
from typing import Any

from donburiko_env.render.picture import picture, png
from donburiko_env.render.scene import FRAMES_A_SECOND, Scene
from donburiko_env.render.text import table_text


class Terminal:
    def show(self, scene: Scene) -> None:
        print(table_text(scene, detailed=True), end="\n\n")

    def close(self) -> None:
        """There is nothing to release."""


class Notebook(Terminal):
    """One output, which each scene replaces."""

    def __init__(self) -> None:
        self._output: Any = None

    def show(self, scene: Scene) -> None:
        shown = {
            "image/png": base64.b64encode(png(picture(scene))).decode(),
            "text/plain": table_text(scene, detailed=True),
        }
        if self._output is None:
            self._output = sys.modules["IPython.display"].display(shown, raw=True, display_id=True)
        else:
            self._output.update(shown, raw=True)
        time.sleep(1 / FRAMES_A_SECOND)


class Window(Terminal):
    """Once the user closes it, the game goes on unseen."""

    def __init__(self) -> None:
        import tkinter

        self._root: Any = tkinter.Tk()
        self._root.title("Donburiko")
        self._root.resizable(False, False)
        self._root.protocol("WM_DELETE_WINDOW", self.close)
        self._image = tkinter.PhotoImage(master=self._root)
        tkinter.Label(self._root, image=self._image, borderwidth=0).pack()

    def show(self, scene: Scene) -> None:
        if self._root is not None:
            self._image.configure(data=png(picture(scene)))
        until = time.monotonic() + 1 / FRAMES_A_SECOND
        while self._root is not None and time.monotonic() < until:
            self._root.update()
            time.sleep(0.02)

    def close(self) -> None:
        if self._root is not None:
            self._root.destroy()
        self._root = None


def open_screen() -> Terminal:
    if "IPython.display" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        return Notebook()
    if threading.current_thread() is threading.main_thread():  # on macOS, Tk aborts the process from any other
        with contextlib.suppress(ImportError):
            import tkinter

            with contextlib.suppress(tkinter.TclError):
                return Window()
    return Terminal()
