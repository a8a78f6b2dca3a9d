"""Evaluating a user's function on many samples, with the same results as on each sample alone."""

import hashlib
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from coverlab.core.arrays import Floats, Ints, read_only
from coverlab.core.samples import Samples
from coverlab.errors import RunError
from coverlab.usercode.calling import (
    UserFunction,
    global_rngs_restored,
    reason_for,
    result_if_deterministic,
    seed_globals,
)
from coverlab.usercode.stack import MAX_SAMPLE_NUMBERS, Interruption, Stack, call_on_stacks
from coverlab.usercode.substitutes import for_samples, for_stacks

Arguments = Sequence[Samples]
ResultShape = tuple[int, ...]  # of the function's result on one sample

_SMALLEST_STACK = 8  # with fewer samples, one at a time is faster


class Stacked(NamedTuple):
    values: Floats
    left: Ints  # the samples that have no value yet
    reason: str  # why some were left


def evaluate(
    function: UserFunction, *arguments: Samples, shape: ResultShape = (), stack: bool = True
) -> Floats:
    """Return the function's result on each sample, or NaN and a warning if it raises an error."""
    with global_rngs_restored():
        if not stack or function.batched:
            return _unstacked(function, arguments, shape)
        if len(arguments[0]) < _SMALLEST_STACK:
            return _unstacked(function.using(for_samples), arguments, shape)
        values, left, _ = on_stacks(function, arguments, shape)
        if left.size:
            rest = [each[left] for each in arguments]
            values[left] = _unstacked(function.using(for_samples), rest, shape)
    return values


def on_stacks(function: UserFunction, arguments: Arguments, shape: ResultShape) -> Stacked:
    """Evaluate samples together where possible, in one stack for each path through the function."""
    every = np.arange(len(arguments[0]))
    values = np.empty((every.size, *shape))
    if arguments[0].numbers_each > MAX_SAMPLE_NUMBERS:
        return Stacked(values, every, "its samples are too large to benefit from a stack")
    together, alone = function.using(for_stacks), function.using(for_samples)

    def split_until_done() -> Stacked:
        waiting, left, reason = [every], [every[:0]], ""
        while waiting:
            rows = waiting.pop()
            if rows.size < _SMALLEST_STACK:
                left.append(rows)
                continue
            part = arguments if rows is every else [each[rows] for each in arguments]
            try:
                values[rows] = _on_one_stack(together, alone, part, shape)
            except Interruption as stop:
                reason = stop.reason
                outcomes, parts = np.unique(stop.parts, return_inverse=True)
                if outcomes.size > 1:
                    ends = np.cumsum(np.bincount(parts))[:-1]
                    waiting += np.split(rows[np.argsort(parts, kind="stable")], ends)
                else:
                    left.append(rows)
        return Stacked(values, np.sort(np.concatenate(left)), reason)

    return result_if_deterministic(split_until_done) or Stacked(
        values, every, "it draws random numbers"
    )


def _on_one_stack(
    function: UserFunction, alone: UserFunction, arguments: Arguments, shape: ResultShape
) -> Floats:
    count, stacks = len(arguments[0]), []
    for each in arguments:
        groups = tuple(Stack(read_only(np.ascontiguousarray(group))) for group in each.groups)
        stacks.append(groups if len(groups) > 1 else groups[0])
    with function.checked(), warnings.catch_warnings(record=True, action="always") as warned:
        try:
            result = call_on_stacks(function.function, *stacks, **function.options)
            values = np.broadcast_to(result.astype(float).reshape(-1, *shape), (count, *shape))
            ends = _call(alone, [each[:: count - 1] for each in arguments], shape)
        except (Exception, SystemExit) as error:
            raise Interruption(f"it raises {reason_for(error)}") from None
    if warned:  # bisect to find the samples that warn; they warn again when evaluated alone
        raise Interruption("it gives warnings", np.arange(count) < count // 2)
    if ends.tobytes() != values[:: count - 1].tobytes():
        raise Interruption("it returns different values on a stack")
    return values


def _unstacked(function: UserFunction, arguments: Arguments, shape: ResultShape) -> Floats:
    """Evaluate all samples in one pass, or separately if that raises or draws random numbers."""
    with suppress(Exception):
        if (
            values := result_if_deterministic(lambda: _call(function, arguments, shape))
        ) is not None:
            return values
    rows = (slice(row, row + 1) for row in range(len(arguments[0])))
    return np.array([_alone(function, [x[row] for x in arguments], shape) for row in rows])


def _alone(function: UserFunction, arguments: Arguments, shape: ResultShape) -> Any:
    try:
        return call_seeded(function, arguments, shape)
    except (RunError, MemoryError):
        raise
    except Exception as error:
        warnings.warn(f"{function.name} raised {reason_for(error)}", stacklevel=1)
        return np.full(shape, np.nan)


def call_seeded(function: UserFunction, arguments: Arguments, shape: ResultShape) -> Any:
    """Evaluate one sample, with random numbers that depend on that sample alone."""
    data = b"".join(group.tobytes() for each in arguments for group in each.groups)
    seed_globals(hashlib.sha256(data).hexdigest())
    return _call(function, arguments, shape)[0]


def _call(function: UserFunction, arguments: Arguments, shape: ResultShape) -> Floats:
    count = len(arguments[0])
    if not function.batched:
        with function.checked():
            answers = (
                function.unchecked(*(x.for_user(i) for x in arguments)) for i in range(count)
            )
            return np.array([_of_shape(function.name, each, shape) for each in answers])
    result = np.array(function(*(each.for_user() for each in arguments)), dtype=float)
    if result.shape[:1] != (count,):
        raise ValueError(
            f"{function.name} returned shape {result.shape} for {count} samples. "
            "With batched=True it returns one number for each sample on the leading axis."
        )
    _of_shape(function.name, result[0], shape)
    return result.reshape(count, *shape)


def _of_shape(name: str, result: Any, shape: ResultShape) -> Any:
    if not shape and (isinstance(result, float) or np.size(result) == 1):
        return float(result)
    if not shape:
        raise ValueError(
            f"{name} returned {np.size(result)} numbers where one is needed. For a vector, list "
            "`bands` in place of `methods`."
        )
    if np.shape(result) != shape:
        raise RunError(
            f"{name} returned {shape[0]} numbers on one sample and {np.size(result)} on another. "
            "A vector must keep its length: return NaN for a component that has no value."
        )
    return np.asarray(result, float)
