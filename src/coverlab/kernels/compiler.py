"""Declaring compiled code. Numba is imported only when a kernel first runs."""

import functools
import importlib
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")

compiling = SimpleNamespace(seconds=0.0)  # processor time spent compiling and loading code


@functools.cache
def backend() -> Any:
    return importlib.import_module("coverlab.kernels.backend")


def is_numba_loaded() -> bool:
    return "numba" in sys.modules


@functools.cache
def has_avx512() -> bool:
    return "+avx512f" in backend().processor()[2]


class Jitable:
    """A plain function that kernels may call too."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.function, self.options = function, options

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


class Emitter(Jitable):
    """A function that writes LLVM code into the kernel that calls it. See `vectors`."""


class Kernel(Jitable):
    """A function that runs compiled even when it is called from Python."""

    @functools.cached_property
    def dispatcher(self) -> Any:
        return backend().cached_dispatcher(self)

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use and cache on disk. Division by zero gives inf or NaN, as in NumPy."""
    return cast(Callable[P, R], Kernel(function, error_model="numpy", _nrt=True))


def lean_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that allocates nothing, and so need not count references to its array slices."""
    return cast(Callable[P, R], Kernel(function, error_model="numpy", _nrt=False))
