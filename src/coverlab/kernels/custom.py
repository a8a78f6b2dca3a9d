"""The loop around a function that the user asks Numba to compile, and Numba's own generators."""

import inspect
import random
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.kernels.compiler import backend, kernel

# By fingerprint and number of groups, since a worker gets a new copy of a function with every task.
_LOOPS: dict[tuple[str, int], Callable[..., Floats]] = {}


def compiled_values(
    function: Any, fingerprint: str, groups: tuple[Floats, ...], options: Mapping[str, Any]
) -> Floats:
    """Return a function of each sample of one or two groups, or NaN where it raises."""
    if (key := (fingerprint, len(groups))) not in _LOOPS:
        _LOOPS[key] = _loop(getattr(function, "py_func", function), len(groups) == 1)
    # Numba takes keyword-only arguments by position.
    given = (options[name] for name in inspect.signature(function).parameters if name in options)
    return _LOOPS[key](groups, tuple(tuple(x) if isinstance(x, list) else x for x in given))


def _loop(function: Any, is_one_group: bool) -> Any:
    njit = backend().njit
    compiled = njit(error_model="numpy", boundscheck=True)(function)

    def of_row(groups: Any, i: int, options: tuple[Any, ...]) -> Any:
        if is_one_group:
            return compiled(groups[0][i], *options)
        return compiled((groups[0][i], groups[-1][i]), *options)

    compiled_row = njit(of_row)

    def loop(groups: Any, options: tuple[Any, ...]) -> Floats:
        out = np.empty(len(groups[0]))
        for i in range(len(out)):
            try:
                out[i] = compiled_row(groups, i, options)
            except Exception:
                out[i] = np.nan
        return out

    return njit(loop)


@kernel
def seed_numba(seed: int) -> None:
    """Compiled code has its own `np.random` and `random` generators."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


@kernel
def draw_in_numba() -> float:
    """Draw from both generators of compiled code, NumPy's and Python's."""
    return np.random.random() + random.random()  # noqa: NPY002
