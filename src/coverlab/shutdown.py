"""Leaving without Python's last garbage collections, which take most of a second.

They would walk every object of Numba, pandas and Matplotlib, only to free memory that is about to
be freed anyway. Our own files are closed by then, but a plugin's may not be.
"""

import atexit
import gc


def skip_last_collections() -> None:
    atexit.register(gc.freeze)


def keep_last_collections() -> None:
    atexit.unregister(gc.freeze)
