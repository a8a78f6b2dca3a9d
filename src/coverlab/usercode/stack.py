"""Stacks of samples, which let a function written for one sample run on many at once.

A `Stack` hides the leading axis of an array. It supports only operations that give each sample
exactly the result, to the last bit, that it would give alone. Any other operation raises an
`Interruption`. The hidden axis always stays outermost in memory, since NumPy's order of summation
follows the memory layout.
"""

import dis
import functools
import inspect
import math
import operator
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, NDArray

# Numbers per sample. NumPy sums longer arrays in chunks, and stacking them gains little.
MAX_SAMPLE_NUMBERS = 8192
_MAX_TOTAL_SIZE = 2**22

_QUANTILES = {np.median, np.quantile, np.percentile}
_ALONG_AN_AXIS = {
    *_QUANTILES,
    *(np.sum, np.prod, np.mean, np.average, np.std, np.var, np.any, np.all, np.count_nonzero),
    *(np.min, np.max, np.amin, np.amax, np.ptp, np.argmin, np.argmax),
    *(np.sort, np.argsort, np.partition),
    *(np.cumsum, np.cumprod, np.diff, np.flip, np.nansum, np.nanmean, np.nanstd, np.nanvar),
}
_ARRAY_MAKERS = {np.where, np.ones_like, np.zeros_like}
_ELEMENTWISE = {np.clip, np.round, np.isclose, *_ARRAY_MAKERS}
_METHODS: dict[str, Any] = {each.__name__: each for each in _ALONG_AN_AXIS | _ELEMENTWISE}
del _METHODS["sort"], _METHODS["partition"]  # as methods, they work in place
_EXACTLY_ROUNDED = {np.add, np.subtract, np.multiply, np.divide, np.sqrt, np.absolute, np.negative}
_USES_FLOATS = "it converts a number to a Python float before its last step"
_signature = functools.cache(inspect.signature)

# State of the current call. Only one thread runs a user's code at a time.
_INTERRUPTIONS: list["Interruption"] = []
_FLOATS: list[tuple[float, "Stack"]] = []  # each result of `float`, and its stack


class Interruption(BaseException):
    """The function cannot continue with this stack. `parts` labels a split that may help."""

    def __init__(self, reason: str, parts: ArrayLike = 0) -> None:
        self.reason, self.parts = reason, parts
        _INTERRUPTIONS.append(self)


def call_on_stacks(function: Any, /, *arguments: Any, **options: Any) -> NDArray[Any]:
    """Return a function's result with a leading axis of samples, of length 1 for a constant."""
    _INTERRUPTIONS.clear()
    _FLOATS.clear()
    try:
        result = function(*arguments, **options)
    finally:
        if _INTERRUPTIONS:  # raise the first one, even if the function caught it
            raise _INTERRUPTIONS[0]
    for placeholder, stack in _FLOATS:
        if result is not placeholder:
            raise Interruption(_USES_FLOATS)
        result = stack
    return result._values if isinstance(result, Stack) else np.asarray(result, float)[None]


def _is_about_to_return(frame: FrameType | None) -> bool:
    """Whether the current call is the last step of the user's function."""
    while frame and frame.f_code is not call_on_stacks.__code__:
        steps = list(dis.get_instructions(frame.f_code))
        done = sum(step.offset <= frame.f_lasti for step in steps)
        done += steps[done - 1].opname == "PRECALL"  # Python 3.11 calls in two steps
        if steps[done].opname != "RETURN_VALUE":
            return False
        frame = frame.f_back
    return True


def _unsupported(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Interruption(f"it uses {what}")

    return refuse


def _operation(method: Callable[..., Any]) -> Callable[..., Any]:
    """Prevent an error that only some samples cause from reaching the user's `except`."""

    @functools.wraps(method)
    def guarded(*arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except Exception as error:
            raise Interruption(f"it raises {type(error).__name__} on a stack") from None

    return guarded


class Stack(NDArrayOperatorsMixin):
    def __init__(self, values: NDArray[Any]) -> None:
        if type(values) is not np.ndarray or values.dtype.kind not in "biuf":
            raise Interruption("it uses values other than arrays of real numbers")
        self._values, self.dtype = values, values.dtype
        self.shape, self.ndim = values.shape[1:], values.ndim - 1
        self.size = math.prod(self.shape)

    __array__ = _unsupported("pandas, or a part of SciPy or NumPy that needs an actual array")
    __round__ = _unsupported("round instead of np.round")
    __setitem__ = _unsupported("an assignment to part of an array")
    __repr__ = __format__ = __hash__ = __reduce_ex__ = _unsupported("a value as text, or as a key")

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """Let `isinstance` and `np.isscalar` answer as they would for one sample."""
        return np.ndarray if self.ndim else self.dtype.type

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(name)
        if name not in _METHODS:
            raise Interruption(f"it uses the array's `{name}`")
        return functools.partial(_METHODS[name], self)

    @_operation
    def _shared(self, convert: Callable[[Any], Any]) -> Any:
        """Convert a value that all samples must share, such as the outcome of a condition."""
        if (self._values != self._values[0]).any():
            parts = self._values.reshape(len(self._values))
            raise Interruption("its branches or selections differ from sample to sample", parts)
        return convert(self._values[0])

    def __bool__(self) -> Any:
        return self.astype(bool)._shared(bool)

    def __int__(self) -> Any:
        whole = np.trunc(self._values) if self.dtype.kind == "f" else self._values
        return Stack(whole)._shared(int)

    def __float__(self) -> float:
        """Python requires an actual float, so only a final `return float(...)` is supported."""
        if _FLOATS or self.ndim or not _is_about_to_return(sys._getframe(1)):
            raise Interruption(_USES_FLOATS)
        _FLOATS.append((float("nan"), self))
        return _FLOATS[0][0]

    def __index__(self) -> Any:
        return self._shared(operator.index)

    def __len__(self) -> int:
        return len(self._values[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    @property
    def T(self) -> "Stack":
        return Stack(self._values.transpose(0, *range(self.ndim, 0, -1)))

    @_operation
    def mapped(self, function: Callable[[NDArray[Any]], NDArray[Any]]) -> "Stack":
        """Apply a function that takes, and keeps, the leading axis of samples."""
        return Stack(function(self._values))

    def astype(self, dtype: Any) -> Any:
        return self.mapped(lambda values: values.astype(dtype))

    def copy(self) -> "Stack":
        return Stack(self._values.copy())

    def ravel(self) -> "Stack":
        return Stack(self._values.ravel().reshape(len(self._values), self.size))

    @_operation
    def __getitem__(self, key: Any) -> "Stack":
        first, *rest = key if isinstance(key, tuple) else [key]
        count = len(self._values)
        samples: Any = slice(None)
        if not all(isinstance(each, int | np.integer | slice | None) for each in rest):
            raise Interruption("it selects columns by a list or an array")
        if isinstance(first, Stack) and first.dtype == bool:
            if first.shape != self.shape[:1]:
                raise Interruption("it uses a mask of several dimensions")
            length = Stack(np.count_nonzero(first._values, axis=1))._shared(int)
            first = Stack(first._values.nonzero()[1].reshape(count, length))
        if isinstance(first, Stack):
            samples, first = np.arange(count).reshape(-1, *[1] * first.ndim), first._values
        elif isinstance(first, list | np.ndarray):
            _check_size(count, np.size(first) * math.prod(self.shape[1:]))
        picked = self._values[samples, first, *rest]
        if first is Ellipsis and picked.ndim == 1:
            raise Interruption("it uses an array with no dimensions")
        return Stack(
            np.ascontiguousarray(picked) if isinstance(first, list | np.ndarray) else picked
        )

    @_operation
    def __pow__(self, exponent: Any) -> Any:
        if self.ndim or np.ndim(exponent):  # the operator has shortcuts that `np.power` does not
            return _elementwise(operator.pow, self, exponent)
        return _power_of_scalars(self, exponent)

    @_operation
    def __rpow__(self, base: Any) -> Any:
        return np.power(base, self) if self.ndim or np.ndim(base) else _power_of_scalars(base, self)

    @_operation
    def __ipow__(self, exponent: Any) -> Any:
        return _elementwise(operator.ipow, self, exponent) if self.ndim else self**exponent

    @_operation
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc is np.matmul and not options:
            return _product(*inputs)
        (target,) = options.pop("out", [None])  # as in `total += x`, which replaces a scalar
        is_in_place = target is None or (target is inputs[0] and isinstance(target, Stack))
        if method != "__call__" or options or ufunc.signature or not is_in_place:
            raise Interruption(f"it uses this form of np.{ufunc.__name__}")
        if target is not None and target.ndim:
            return _elementwise(ufunc, *inputs, out=target._values)
        return _elementwise(ufunc, *inputs)

    @_operation
    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function in (np.ndim, np.shape, np.size):
            return function(self._values[0], *arguments[1:], **options)
        if function in _ALONG_AN_AXIS:
            bound = _signature(function).bind(*arguments, **options)
            return _along_an_axis(function, **bound.arguments)
        if function in _OF_VARIABLES:
            return Stack(_OF_VARIABLES[function](*arguments, **options))
        if function is np.dot and not options and all(_is_forward_vector(x) for x in arguments):
            return _product(*arguments)
        if function is np.concatenate and all(np.ndim(each) == 1 for each in arguments[0]):
            count = len(self._values)
            pieces = [np.broadcast_to(_plain(x), (count, len(x))) for x in arguments[0]]
            return Stack(np.ascontiguousarray(np.concatenate(pieces, axis=1, **options)))
        # For scalars, these return an array with no dimensions, which behaves unlike a scalar.
        is_dimensionless = function in _ARRAY_MAKERS and not any(map(np.ndim, arguments))
        if function in _ELEMENTWISE and "out" not in options and not is_dimensionless:
            return _elementwise(function, *arguments, **options)
        raise Interruption(f"it uses np.{function.__name__} in a way that a stack does not support")


def _plain(operand: Any, ndim: int = 0) -> Any:
    """Return an operand as a NumPy value that broadcasts with samples of `ndim` dimensions."""
    if isinstance(operand, Stack):
        return operand._values[:, *[None] * (ndim - operand.ndim)]
    return operand


def _check_size(count: int, each: int) -> None:
    if each > MAX_SAMPLE_NUMBERS:
        raise Interruption(f"it makes arrays of over {MAX_SAMPLE_NUMBERS:,} numbers")
    if count * each > _MAX_TOTAL_SIZE:
        raise Interruption("it makes large arrays", np.arange(count) * each // _MAX_TOTAL_SIZE)


def _runs_backward(operand: Any) -> bool:
    return min(getattr(_plain(operand), "strides", ()), default=0) < 0


def _is_forward_vector(operand: Any) -> bool:
    return np.ndim(operand) == 1 and not _runs_backward(operand)


def _elementwise(function: Any, *operands: Any, **options: Any) -> Stack:
    shape = np.broadcast_shapes(*map(np.shape, operands))
    stacks = [each for each in operands if isinstance(each, Stack)]
    _check_size(len(stacks[0]._values), math.prod(shape))
    # NumPy uses another algorithm for reversed arrays, and may choose differently for a stack.
    if function not in _EXACTLY_ROUNDED and any(map(_runs_backward, operands)):
        raise Interruption(f"it applies {function.__name__} to a reversed array")
    if "pow" in function.__name__ and function is not np.float_power and _is_scalar(operands[1]):
        raise Interruption("it uses a power that depends on the sample")
    plain = [_plain(each, len(shape)) for each in operands]
    result = Stack(function(*plain, **options))
    if not shape and result.dtype == bool and function in (np.add, np.invert):
        raise Interruption("it does arithmetic on Boolean values")  # Python and NumPy differ here
    if not shape and result.dtype.kind in "iu" and function in _EXACTLY_ROUNDED | {operator.pow}:
        exact = function(*(np.asarray(each, float) for each in plain))
        if (exact != result._values).any():  # a single scalar would warn, or keep more digits
            raise Interruption("an integer overflows")
    return result


def _is_scalar(operand: Any) -> bool:
    return isinstance(operand, Stack) and not operand.ndim


def _power_of_scalars(base: Any, exponent: Any) -> Stack:
    """Scalars use the C library's `pow`, as `np.float_power` does and `np.power` does not."""
    if any(_is_scalar(each) and each.dtype == np.float64 for each in (base, exponent)):
        return _elementwise(np.float_power, base, exponent)
    if np.result_type(_plain(base), _plain(exponent)).kind != "i":
        raise Interruption("it raises a whole number to a fractional power")
    return _elementwise(operator.pow, base, exponent)


def _along_an_axis(function: Any, **arguments: Any) -> Stack:
    stack = arguments.pop(next(iter(arguments)))
    axis = arguments.pop("axis", _signature(function).parameters["axis"].default)
    if arguments.keys() & {"out", "overwrite_input", "where"} or not stack.ndim:
        raise Interruption(f"it uses this form of np.{function.__name__}")
    if axis is None and stack.ndim > 1:
        is_contiguous = stack._values[0].flags.c_contiguous
        if not is_contiguous or function is np.flip or "keepdims" in arguments:
            raise Interruption(f"it uses np.{function.__name__} over several axes")
        stack = stack.ravel()
    axis = normalize_axis_index(axis or 0, stack.ndim) + 1
    if function in _QUANTILES and stack.ndim == 1 and arguments.keys() <= {"q"}:
        ordered = np.sort(stack._values, axis=1)  # far quicker than NumPy's partition of each row
        if ordered.dtype == float and np.isfinite(ordered[:, [0, -1]]).all():
            return Stack(_sorted_quantiles(function, ordered, *arguments.values()))
    result = function(stack._values, axis=axis, **arguments)
    if np.ndim(arguments.get("q", 0)):  # the quantiles come first
        result = np.ascontiguousarray(np.moveaxis(result, np.ndim(arguments["q"]), 0))
    return Stack(result)


def _sorted_quantiles(function: Any, ordered: NDArray[Any], *q: Any) -> NDArray[Any]:
    """Let NumPy find the positions, and interpolate between them as NumPy does."""
    n = ordered.shape[1]
    if function is np.median:
        return np.asarray(ordered[:, (n - 1) // 2 : n // 2 + 1].mean(axis=1))
    weight, place = np.modf(function(np.arange(float(n)), *q))
    low, high = (ordered.take(np.minimum(place + i, n - 1).astype(int), axis=1) for i in (0, 1))
    gap = high - low
    return np.asarray(np.where(weight < 0.5, low + gap * weight, high - gap * (1 - weight)))


def _product(left: Any, right: Any) -> Stack:
    """Return `left @ right`. NumPy multiplies each matrix of a stack as it would alone."""
    if not {np.ndim(left), np.ndim(right)} <= {1, 2}:
        raise Interruption("it multiplies arrays that are neither vectors nor matrices")
    a, b = (np.asarray(_plain(each)) for each in (left, right))
    a = a[..., None, :] if np.ndim(left) == 1 else a
    b = b[..., None] if np.ndim(right) == 1 else b
    count, shape = len(a if a.ndim == 3 else b), np.shape(left)[:-1] + np.shape(right)[1:]
    _check_size(count, math.prod(shape))
    return Stack((a @ b).reshape(count, *shape))


def _covariances(
    m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> NDArray[Any]:
    """Return `np.cov` of two vectors or of a matrix, rounded at the same steps."""
    if y is not None and m.ndim == y.ndim == 1:
        rows = np.stack([m._values, y._values], axis=1).astype(float, order="C")
    elif y is None and m.ndim == 2:
        rows = (m if rowvar else m.T)._values.astype(float)
    else:
        raise Interruption(
            "it computes covariances of something other than two vectors or one matrix"
        )
    _, variables, n = rows.shape
    divisor = n - operator.index(not bias if ddof is None else ddof)
    if variables < 2 or divisor <= 0:
        raise Interruption("it computes covariances of too few values")
    _check_size(len(rows), variables * variables)
    rows -= rows.mean(axis=2, keepdims=True)
    return np.asarray(rows @ rows.transpose(0, 2, 1) * (1 / divisor))


def _correlations(x: Any, y: Any = None, rowvar: bool = True) -> NDArray[Any]:
    covariances = _covariances(x, y, rowvar)
    sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    return np.asarray(np.clip(covariances / sds[:, :, None] / sds[:, None], -1, 1))


_OF_VARIABLES: dict[Any, Callable[..., Any]] = {np.cov: _covariances, np.corrcoef: _correlations}
