"""Calling a user's function reproducibly, and reporting its errors."""

import functools
import inspect
import pickle
import random
import re
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from coverlab.core.streams import digest
from coverlab.errors import CoverlabError, InputError, RunError
from coverlab.kernels.compiler import backend, is_numba_loaded
from coverlab.kernels.custom import draw_in_numba, seed_numba
from coverlab.usercode.environment import PACKAGE
from coverlab.usercode.fingerprint import Dependencies, Inputs, dependencies_of, files_read, watch
from coverlab.usercode.substitutes import Substitute, substituted

# Users' code shares `np.random`, the import path and the warning filters, so only one thread may
# run it at a time.
USER_CODE = threading.RLock()
_NUMBER = re.compile(r"(?<!\w)(0x[0-9a-fA-F]+|-?\d+(\.\d*)?(e[-+]?\d+)?)")
_NOT_STATISTICAL = (OSError, ImportError, BrokenExecutor)

T = TypeVar("T")


@dataclass(frozen=True)
class UserFunction:
    """A user's function with its options, and the code and data that it depends on."""

    name: str
    function: Callable[..., Any]
    options: dict[str, Any]
    batched: bool
    dependencies: Dependencies = field(init=False, compare=False)

    def __post_init__(self) -> None:
        dependencies = dependencies_of(self.function, self.options, self.batched)
        object.__setattr__(self, "dependencies", dependencies)
        self._load_numba_if_required()

    def _load_numba_if_required(self) -> None:
        """A library may import Numba as it runs, which is too late to seed Numba's generators."""
        if any("numba" in versions for versions in self.dependencies.modules.values()):
            backend()

    @property
    def inputs(self) -> Inputs:
        """The environment variables that it names, and the files that it has read so far."""
        return self.dependencies.inputs | files_read(self.dependencies.codes)

    def __getstate__(self) -> dict[str, Any]:
        # A file's contents may reach a worker in a global, so record that the file was read.
        return vars(self) | {"dependencies": replace(self.dependencies, inputs=self.inputs)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        watch(self.dependencies.codes)
        self._load_numba_if_required()
        # A pickled function keeps only the globals that its code names.
        for function, namespace in self.dependencies.namespaces:
            function.__globals__.update(namespace)

    def __call__(self, *arguments: Any) -> Any:
        with self.checked():
            return self.unchecked(*arguments)

    def unchecked(self, *arguments: Any) -> Any:
        """Call the function without checks. The caller enters `checked` once for many calls."""
        return call(self.name, self.function, *arguments, **self.options)

    def using(self, substitute: Substitute) -> "UserFunction":
        """Return a copy with substitutes for some library functions, and the same dependencies."""
        other = object.__new__(UserFunction)
        vars(other).update(vars(self), function=substituted(self.function, substitute))
        return other

    @contextmanager
    def checked(self) -> Iterator[None]:
        before = self._states()
        with np.errstate(divide="warn", over="warn", invalid="warn"):
            yield
        if self._states() != before:
            raise RunError(
                f"{self.name} draws from a generator that was created outside the function, so "
                "workers would draw the same random numbers. Draw from `trial.rng`, a population's "
                "`rng`, or `np.random`."
            )

    def _states(self) -> bytes:
        return pickle.dumps(self.dependencies.generators) if self.dependencies.generators else b""


def call(name: str, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Call a user's function. An error that is not a statistical failure becomes a RunError."""
    try:
        return function(*arguments, **options)
    except (KeyboardInterrupt, CoverlabError):
        raise
    except BaseException as error:
        if _is_out_of_memory(error):
            cause = "ran out of memory. Use fewer --jobs, or a larger machine"
        elif isinstance(error, _NOT_STATISTICAL) or not isinstance(error, Exception):
            cause = f"raised {type(error).__name__}, which is not a statistical failure"
        else:
            raise
        raise RunError(f"{name} {cause}:\n{user_traceback(error)}") from None


def call_in_planning(
    name: str, function: Callable[..., Any], /, *arguments: Any, **options: Any
) -> Any:
    """Call a function that describes a cell. Its errors are mistakes in the study."""
    try:
        return call(name, function, *arguments, **options)
    except CoverlabError:
        raise
    except Exception as error:
        raise InputError(f"{name} failed:\n{user_traceback(error)}") from None


def _is_out_of_memory(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, MemoryError) or _is_out_of_memory(error.__cause__ or error.__context__)
    )


def options_asked_by(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that a function names, or all of them if it takes `**options`."""
    parameters = inspect.signature(function).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return {name: value for name, value in options.items() if takes_all or name in parameters}


def seed_globals(*key: object) -> None:
    """Seed `random` and `np.random`, in Numba code too, for a function that calls them directly."""
    seed = digest(*key)
    np.random.seed(np.frombuffer(seed, "<u4"))  # noqa: NPY002
    random.seed(seed)
    if is_numba_loaded():
        seed_numba(int.from_bytes(seed[:4], "little"))


@contextmanager
def global_rngs_restored() -> Iterator[None]:
    """Restore the states of `np.random` and `random` afterwards."""
    with USER_CODE:
        numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)


def result_if_deterministic(function: Callable[[], T]) -> T | None:
    """Return a function's result, or None if it drew from a generator that `seed_globals` seeds."""
    in_numba = is_numba_loaded()
    expected = _first_draws(in_numba)
    seed_globals()
    result = function()
    return result if _next_draws(in_numba) == expected else None


def has_drawn(*key: object) -> bool:
    """Return whether a global generator has been used since `seed_globals(*key)`."""
    now = _next_draws(is_numba_loaded())
    seed_globals(*key)
    return now != _next_draws(is_numba_loaded())


@functools.cache
def _first_draws(in_numba: bool) -> tuple[float, ...]:
    seed_globals()
    return _next_draws(in_numba)


def _next_draws(in_numba: bool) -> tuple[float, ...]:
    return np.random.random(), random.random(), in_numba and draw_in_numba()  # noqa: NPY002


def reason_for(error: BaseException) -> str:
    """Name an error or a warning without its numbers, so that similar ones are counted together."""
    message = _NUMBER.sub("#", str(error).strip().split("\n")[0])
    return f"{type(error).__name__}: {message[:120]}".removesuffix(": ")


def user_traceback(error: BaseException) -> str:
    """Format a traceback without coverlab's own frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [x for x in report.stack if not Path(x.filename).is_relative_to(PACKAGE)]
    return "".join(report.format()).rstrip()
