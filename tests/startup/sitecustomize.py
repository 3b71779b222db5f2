"""Every Python that the checks start runs this first, since the Makefile puts its folder on PYTHONPATH.

Importing torch and Numba, and compiling, make millions of lasting objects. At Python's usual settings, searching them
for garbage takes a third of a short process's time.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)  # or they would all be searched once more on the way out
