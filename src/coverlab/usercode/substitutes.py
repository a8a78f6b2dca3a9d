"""Running a function with substitutes for the library functions that a stack cannot intercept.

NumPy dispatches most of its calls to a `Stack`, but `np.asarray`, `math` and SciPy do not. So a
copy of the user's function is given substitutes under those names. No module is ever changed.
"""

import inspect
import math
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from coverlab.usercode.stack import Interruption, Stack

Substitute = Callable[[Any], Any]  # returns its argument if there is no substitute

_MODULES = {"math", "numpy", "scipy", "scipy.stats"}
# SciPy's tests are left out, since some choose their method from the ties in a whole batch.
SUMMARIES = {
    *("gmean", "hmean", "pmean", "trim_mean", "tmean", "tvar", "tstd", "tsem", "circmean"),
    *("moment", "skew", "kurtosis", "kstat", "sem", "variation", "gstd", "circvar", "circstd"),
    *("iqr", "median_abs_deviation", "entropy", "differential_entropy"),
}


def for_samples(value: Any) -> Any:
    """SciPy may round a single sample's result differently, so pass a batch of one sample."""
    is_summary = _is_from("scipy.stats", value) and value.__name__ in SUMMARIES
    return partial(_summary, value) if is_summary else value


def for_stacks(value: Any) -> Any:
    if value is np.asarray or value is np.array:
        return partial(_as_array, value)
    if isinstance(value, BuiltinFunctionType) and value.__self__ is math:
        return partial(_math_on_stack, value)
    return for_samples(value)


def substituted(function: Any, substitute: Substitute, callers: tuple[Any, ...] = ()) -> Any:
    """Return a copy of a function and its helpers that uses the substitutes, if it needs any."""
    if isinstance(function, partial):
        inner = substituted(function.func, substitute, callers)
        return partial(inner, *function.args, **function.keywords)
    if not isinstance(function, FunctionType) or _is_from("scipy", function) or function in callers:
        return function
    names = _names_in(function.__code__)

    def changes(space: dict[str, Any], names: set[str]) -> dict[str, Any]:
        new = {name: swapped(space[name]) for name in names & space.keys()}
        return {name: value for name, value in new.items() if value is not space[name]}

    def swapped(value: Any) -> Any:
        if isinstance(value, ModuleType) and value.__name__ in _MODULES:
            if members := changes(vars(value), names):
                members, value = vars(value) | members, ModuleType(value.__name__)
                vars(value).update(members)
            return value
        is_wrapper = _is_from("coverlab", function)  # around the user's own function
        if isinstance(value, FunctionType) and (
            is_wrapper or value.__module__ == function.__module__
        ):
            value = substituted(value, substitute, (*callers, function))
        return substitute(value)

    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    enclosed = {name: cell.cell_contents for name, cell in cells.items() if cell != CellType()}
    in_globals, in_cells = changes(function.__globals__, names), changes(enclosed, set(enclosed))
    if not in_globals and not in_cells:
        return function
    closure = tuple((cells | {name: CellType(x) for name, x in in_cells.items()}).values())
    space = function.__globals__ | in_globals
    copy = FunctionType(function.__code__, space, None, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _is_from(package: str, value: Any) -> bool:
    return isinstance(value, FunctionType) and f"{value.__module__}.".startswith(f"{package}.")


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _as_array(function: Any, *arguments: Any, **options: Any) -> Any:
    is_stack = arguments and isinstance(arguments[0], Stack) and arguments[0].ndim
    if is_stack and options.keys() <= {"dtype"}:
        return arguments[0].mapped(lambda values: function(values, *arguments[1:], **options))
    return function(*arguments, **options)


def _math_on_stack(function: Any, *arguments: Any, **options: Any) -> Any:
    def one_by_one(values: Any) -> Any:
        results = np.array([function(each, *arguments[1:], **options) for each in values.tolist()])
        if results.dtype != float or results.ndim > 1:
            raise Interruption(f"it uses math.{function.__name__}")
        return results

    if arguments and isinstance(arguments[0], Stack) and not arguments[0].ndim:
        return arguments[0].mapped(one_by_one)
    return function(*arguments, **options)


def _summary(function: Any, *arguments: Any, **options: Any) -> Any:
    others = inspect.signature(function).bind(*arguments, **options).arguments
    sample = others.pop(next(iter(others)))
    is_vector = type(sample) in (np.ndarray, Stack) and sample.ndim == 1 and sample.size
    is_simple = all(isinstance(each, int | float | str | tuple | None) for each in others.values())
    is_along_it = others.pop("axis", 0) in (0, -1, None) and not others.get("keepdims")
    if not (is_vector and is_simple and is_along_it and np.isfinite(sample.copy()).all()):
        return function(*arguments, **options)

    def of_rows(rows: Any) -> Any:
        results = function(np.ascontiguousarray(rows), axis=-1, **others)
        return np.ascontiguousarray(np.moveaxis(results, -1, 0))

    return sample.mapped(of_rows) if isinstance(sample, Stack) else of_rows(sample[None])[0]
