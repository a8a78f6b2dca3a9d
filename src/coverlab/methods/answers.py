"""A user's interval method: keeping its answers, and reading them for one cell and level."""

import numbers
import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.errors import InputError
from coverlab.methods.base import Method
from coverlab.methods.fits import FIELDS, Fit, FitArrays, checked_fits
from coverlab.methods.guard import Calls, Failure, Guard, Rows, count_of, first_of, tabulated
from coverlab.methods.result import Result, anywhere
from coverlab.trials.trials import Trials
from coverlab.trials.view import Trial
from coverlab.usercode.calling import call, global_rngs_restored

Fields = tuple[Any, ...]  # as in FIELDS; each is a number, an array or None
_NONE = (None,) * len(FIELDS)
_SCALAR_TYPES = {type(None), float, int, bool, np.float64}  # fields that need no copy
_MAX_LABELS = 8  # in a message
FIXED_LIMITS = "its limits ignore the level: give it a `level` argument, or its Fit an `interval`"


@dataclass(slots=True)
class _Kept:
    """One result. A bare `Fields` is used instead if it has only numbers that ignore the level."""

    fields: dict[float, Fields | Failure]  # by level
    extras: dict[Any, Any]
    has_interval: bool = False


def result_of(method: Method, trials: Trials, level: float) -> Result:
    """Call a user's method, unless its answers are cached, and read them for a level."""
    code = method.user_code
    assert code is not None
    levels = (level,) if method.takes_level else method.levels or (level,)
    arguments = levels if method.takes_level else ()
    calls = Guard(code, trials, arguments, _Keeper(code.name, levels).keep, levels).calls()
    return _Reader(method, trials, level).result(calls)


@dataclass(frozen=True)
class _Keeper:
    """Copies an answer's numbers, and requests its limits before the user's model can change."""

    name: str
    levels: tuple[float, ...]

    def keep(self, answer: Any, rows: Rows, trial: Trial) -> Any:
        if isinstance(answer, tuple) or not isinstance(answer, Mapping):
            return self._kept(answer, rows, trial)
        if any(map(np.isscalar, (x for x in answer.values() if not isinstance(x, tuple)))):
            raise TypeError(
                "a method that returns a mapping gives a coverlab.Fit, or (lower, upper), for "
                "each label; this one gave a single value"
            )
        return {str(k): _attempt(rows, self._kept, x, rows, trial) for k, x in answer.items()}

    def _kept(self, answer: Any, rows: Rows, trial: Trial) -> _Kept | Fields:
        if type(answer) is tuple and len(answer) == 2 and isinstance(rows, int):
            lower, upper = answer
            if isinstance(lower, float) and isinstance(upper, float):
                return None, None, None, lower, upper, None, None
        if not isinstance(answer, Fit):
            return _Kept(dict.fromkeys(self.levels, _with_limits(_NONE, answer, rows)), {})
        if answer.estimate is None:
            raise TypeError("a coverlab.Fit needs an estimate. Give NaN if there is none")
        fields: Fields = answer[: len(FIELDS)]
        if not _SCALAR_TYPES.issuperset(map(type, fields)):
            fields = tuple(_copied(each, rows) for each in fields)
        elif answer.interval is None and answer.extras is None:
            return fields
        given = answer.extras or {}
        if not hasattr(given, "items"):
            raise TypeError('the `extras` of a coverlab.Fit are a dict, as in {"steps": 3}')
        extras = {k: x.copy() if isinstance(x, np.ndarray) else x for k, x in given.items()}
        if (interval := answer.interval) is None:
            return _Kept(dict.fromkeys(self.levels, fields), extras)
        if not callable(interval) or answer.lower is not None or answer.upper is not None:
            raise TypeError(
                "a coverlab.Fit takes either `lower` and `upper`, or as `interval` a function "
                "of the level that returns them"
            )

        def at(level: float) -> Fields:
            with nullcontext() if level == self.levels[-1] else _random_state_restored(trial):
                return _with_limits(fields, call(self.name, interval, level), rows)

        return _Kept({level: _attempt(rows, at, level) for level in self.levels}, extras, True)


def _attempt(rows: Rows, function: Callable[..., Any], *arguments: Any) -> Any:
    """Let one label or level fail alone. A block fails as a whole, and is retried per sample."""
    try:
        return function(*arguments)
    except Exception as error:
        if (count_of(rows) or 1) > 1:
            raise
        return Failure.of(error, rows)


@contextmanager
def _random_state_restored(trial: Trial) -> Iterator[None]:
    """Restore the random state afterwards, so that no level's limits depend on another level."""
    state = trial.rng.bit_generator.state
    try:
        with global_rngs_restored():
            yield
    finally:
        trial.rng.bit_generator.state = state


def _copied(field: Any, rows: Rows) -> Any:
    """Return None, a number, or a copy of an array. For a block, axis 0 is the replication."""
    if type(field) in _SCALAR_TYPES:
        return field
    array, count = np.array(field, float), count_of(rows)
    if not array.ndim:
        return float(array)
    if count and len(array) not in (1, count):
        raise TypeError(f"a batched method gave {len(array)} values for {count} replications")
    return array


def _with_limits(fields: Fields, limits: Any, rows: Rows) -> Fields:
    is_sequence, count = isinstance(limits, tuple | list), count_of(rows)
    pair = [np.array(x, float) for x in limits] if is_sequence else np.array(limits, float)
    shape = (len(pair), *(pair[0].shape if pair else ())) if is_sequence else np.shape(pair)
    is_ambiguous = shape == (2, 2) and not (count or isinstance(limits, tuple))
    if is_ambiguous or shape[:1] != (2,) or (count and any(x.shape[:1] != (count,) for x in pair)):
        wanted = "two numbers, or two arrays with a value for each target"
        wanted = "two arrays with a value for each replication" if count else wanted
        got = "nothing" if limits is None else f"shape {shape}"
        columns = ". If its columns are the limits, return (x[:, 0], x[:, 1])" * (
            shape[1:2] == (2,)
        )
        raise TypeError(
            f"a method returns (lower, upper) or a coverlab.Fit. Its limits, or those of its "
            f"`interval`, are a tuple of {wanted}; this one returned {got}{columns}"
        )
    return *fields[:3], *(each if each.ndim else float(each) for each in pair), *fields[5:]


class _Reader:
    def __init__(self, method: Method, trials: Trials, level: float) -> None:
        self._name, self._level = method.name, level
        self._labels = method.labels or (Trial(trials, 0, method.name).parameter,)
        self._numbers, count = trials.batch.numbers, len(trials.samples)
        has_many = trials.batch.drawn.setting.targets
        self._is_target = ~np.isnan(trials.batch.truths) if has_many else np.ones(count, bool)
        self._extras: dict[str, Floats] = defaultdict(lambda: np.full(count, np.nan))
        self._named = np.full(count, np.nan)
        self._saw_level = np.full(count, method.takes_level)

    def result(self, calls: Calls) -> Result:
        fields = [
            x if type(x) is tuple else self._fields(x, at) for at, x in zip(*calls, strict=True)
        ]
        returned = tabulated(Calls(calls.rows, fields), len(FIELDS), self._is_target.shape)
        columns, notes = checked_fits(returned.values, returned.given, self._level)
        notes = {text: anywhere(flags & self._is_target) for text, flags in notes.items()}
        has = FitArrays(*returned.given)
        notes[FIXED_LIMITS] = anywhere(has.lower | has.upper) & ~self._saw_level
        return Result(
            **columns,
            notes={**notes, **returned.failures},
            extras=dict(self._extras),
            named=None if np.isnan(self._named).all() else self._named,
            traceback=returned.traceback,
        )

    def _fields(self, outcome: Any, rows: Rows) -> Any:
        if isinstance(outcome, dict):
            outcome = self._labelled(outcome, rows)
        if not isinstance(outcome, _Kept):
            return outcome
        if outcome.has_interval:
            self._saw_level[rows] = True
        for name, value in outcome.extras.items():
            self._extras[str(name)][rows] = self._extra(name, value, rows)
        fields: Fields | Failure = outcome.fields[self._level]
        if isinstance(fields, Failure) or np.ndarray not in map(type, fields):
            return fields
        if self._is_target.ndim == 1:
            return self._for_one_target(fields, rows)
        return tuple(
            self._for_many_targets(*each, rows) for each in zip(FIELDS, fields, strict=True)
        )

    def _labelled(self, outcomes: dict[str, Any], rows: Rows) -> Any:
        for label in self._labels:
            if label in outcomes:
                self._named[rows] = 1.0
                return outcomes[label]
        self._named[rows] = 0.0
        others = [*outcomes][:_MAX_LABELS] + ["..."] * (len(outcomes) > _MAX_LABELS)
        only = f", only for {', '.join(others)}" if others else ""
        return Failure(f'it returned no result for "{self._labels[0]}"{only}')

    def _extra(self, name: Any, value: Any, rows: Rows) -> Any:
        if isinstance(value, (float, int, numbers.Real)):  # the first two checks are fast
            return value
        with suppress(ValueError):  # a ragged list
            array = np.asarray(value)
            if array.dtype.kind in "biuf" and array.shape in ((), (count_of(rows),)):
                return array
        raise InputError(
            f'method {self._name}: the extra "{name}" is not a number, but {reprlib.repr(value)}. '
            "Give one number for each replication, or NaN for none."
        )

    def _for_many_targets(self, name: str, field: Any, rows: Rows) -> Any:
        """Return a field as wide as the padded truths. A single number applies to all targets."""
        if not isinstance(field, np.ndarray):
            return field
        is_block, is_target = isinstance(rows, slice), self._is_target[rows]
        shape = field.shape[is_block:]
        if not shape:
            return field[:, None]
        sizes = np.atleast_2d(is_target).sum(axis=1)
        if len(shape) > 1 or (sizes != shape[0]).any():
            wrong = int(np.argmax(sizes != shape[0]))
            number = self._numbers[first_of(rows) + wrong] + 1
            given = f"length {shape[0]}" if len(shape) == 1 else f"shape {shape}"
            raise InputError(
                f"method {self._name}, replication {number}: `{name}` has {given}, and the true "
                f'value "{self._labels[0]}" has length {sizes[wrong]}. They must be equal.'
            )
        padded = np.full(is_target.shape, np.nan)
        padded[..., : shape[0]] = field
        return padded

    def _for_one_target(self, fields: Fields, rows: Rows) -> Fields | Failure:
        """Return the fields with one value for each replication."""
        shaped = list(fields)
        for place, field in enumerate(fields):
            if isinstance(field, np.ndarray):
                each = field[0].size if count_of(rows) else field.size
                if each != 1:
                    error = TypeError(
                        f"it returned {each} values of `{FIELDS[place]}` for a replication, and "
                        f'"{self._labels[0]}" has one true value'
                    )
                    return Failure.of(error, rows)
                shaped[place] = field.ravel() if count_of(rows) else field.item()
        return tuple(shaped)
