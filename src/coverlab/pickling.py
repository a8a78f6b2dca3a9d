"""Telling the user's code from libraries', and pickling it for workers."""

import functools
import io
import marshal
import random
import site
import sys
import sysconfig
import types
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

_LIBRARIES = tuple(
    Path(str(folder)).resolve()
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parent,
    )
)


@functools.cache
def _is_library_file(file: str) -> bool:
    return any(Path(file).resolve().is_relative_to(folder) for folder in _LIBRARIES)


def is_library(module_name: str | None) -> bool:
    """Whether a module is Python's, an installed package's or coverlab's, and so not the user's."""
    module = sys.modules.get(module_name or "")
    if module is None or module_name == "__main__":
        return False
    file = getattr(module, "__file__", None)
    return _is_library_file(file) if file else module_name in sys.builtin_module_names


def _global_generator(place: int) -> Any:
    """Return the object behind `np.random`'s functions, or `random`'s."""
    return getattr((np.random.random, random.random)[place], "__self__")  # noqa: B009


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Refers to the global generators by name. Frozen SciPy distributions, for one, hold NumPy's.

    A copy of one would differ in every process, and would not be the one that is seeded.
    """

    def reducer_override(self, thing: Any) -> Any:
        for place in (0, 1):
            if thing is _global_generator(place):
                return _global_generator, (place,)
        return super().reducer_override(thing)


class _TraceablePickler(Pickler):
    """Keeps the names of the user's files for tracebacks, which cloudpickle would blank."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, types.CodeType):
            return marshal.loads, (marshal.dumps(thing),)
        return super().reducer_override(thing)


def pickled_with_user_code(thing: Any) -> bytes:
    """Pickle the user's functions by value, since a worker may not have their files."""
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for name, module in list(sys.modules.items())
        if str(getattr(module, "__dict__", {}).get("__file__")).endswith(".py")
        and module.__name__ == name
        and name not in registered
        and not is_library(name)
    ]
    file = io.BytesIO()
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        _TraceablePickler(file).dump(thing)
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()
