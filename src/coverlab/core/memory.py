"""Memory management in coverlab's processes. Importing coverlab does not change the collector.

Numba, pandas and Matplotlib create hundreds of thousands of objects that never become garbage. The
garbage collector's passes over these objects slow the imports, and take most of a second at exit.
"""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Lets Arrow reuse the memory that NumPy has freed. Arrow's own allocator would take another 90 MB.
ONE_ALLOCATOR = {"ARROW_DEFAULT_MEMORY_POOL": "system"}


@contextmanager
def importing_libraries() -> Iterator[None]:
    """Pause the garbage collector, then freeze the existing objects. Use before any plugin runs."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def reuse_freed_blocks() -> None:
    """Free a large block, after which glibc reuses smaller blocks without page faults."""
    bytes(30 * 2**20)


def skip_last_collections() -> None:
    """Skip garbage collection at exit. coverlab's files are closed then; a plugin's may not be."""
    atexit.register(gc.freeze)


def keep_last_collections() -> None:
    atexit.unregister(gc.freeze)
