"""Every Python that the checks start runs this first, since the Makefile puts its folder on PYTHONPATH.

It makes importing and compiling quicker, and changes no result.
"""

import atexit
import gc
import sys

# Torch and Numba make millions of lasting objects. Searching them for garbage takes a third of a short process's time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)  # or they would all be searched once more on the way out


def in_large_frame(function):
    """Python maps and unmaps 16 KB whenever its stack crosses a multiple of that. A large frame leaves room."""

    def call(*arguments, **keywords):
        return function(*arguments, **keywords)

    call.__code__ = call.__code__.replace(co_stacksize=1 << 16)
    return call


class BeforeFirstKernel:
    """Numba's deep recursion would spend a sixth of its time on that mapping. This finder only watches."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "donburiko_env.jit.compiler":
            from numba.core.dispatcher import Dispatcher

            Dispatcher.compile = in_large_frame(Dispatcher.compile)


sys.meta_path.insert(0, BeforeFirstKernel)
