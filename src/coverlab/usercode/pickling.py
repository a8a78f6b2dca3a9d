"""Pickling the user's code for workers."""

import functools
import io
import marshal
import os
import random
import sys
import types
from typing import Any

import cloudpickle
import numpy as np

from coverlab.usercode.environment import is_library

_CACHE = type(functools.cache(abs))


def _global_objects() -> tuple[Any, ...]:
    """Return the objects behind the functions of `np.random` and `random`, and the environment."""
    return *(getattr(x, "__self__") for x in (np.random.random, random.random)), os.environ  # noqa: B009


def _global_object(place: int) -> Any:
    return _global_objects()[place]


def global_object_reduced(thing: Any) -> Any:
    """Pickle a global object by reference. A frozen SciPy distribution contains NumPy's generator.

    A copy of a generator would differ in every process, and would not be the one that is seeded.
    """
    for place, each in enumerate(_global_objects()):
        if thing is each:
            return _global_object, (place,)
    return None


def is_users_cache(thing: Any) -> bool:
    """Whether an object is a user's function decorated with `functools.cache` or `lru_cache`."""
    if type(thing) is not _CACHE:
        return False
    home = sys.modules.get(thing.__module__)
    return not is_library(home) or getattr(home, thing.__qualname__, None) is not thing


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        # cloudpickle would drop the file name, which tracebacks need.
        if isinstance(thing, types.CodeType):
            return marshal.loads, (marshal.dumps(thing),)
        if is_users_cache(thing):  # pickle would look for it by name
            return _cached, (thing.__wrapped__, thing.cache_parameters())
        return global_object_reduced(thing) or super().reducer_override(thing)


def pickled_with_user_code(thing: Any) -> bytes:
    """Pickle the user's functions by value, since a worker may not have their files."""
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for name, module in list(sys.modules.items())
        if str(getattr(module, "__dict__", {}).get("__file__")).endswith(".py")
        and module.__name__ == name
        and name not in registered
        and not is_library(module)
    ]
    file = io.BytesIO()
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        Pickler(file).dump(thing)
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()
