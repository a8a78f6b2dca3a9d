"""Calling a user's rule so that failures are counted, and answers are shared where possible."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from coverlab.core.arrays import Flags, Floats
from coverlab.errors import RunError
from coverlab.populations.base import block_size
from coverlab.trials.trials import Trials
from coverlab.trials.view import Trial
from coverlab.usercode.calling import (
    UserFunction,
    global_rngs_restored,
    has_drawn,
    reason_for,
    result_if_deterministic,
    seed_globals,
    user_traceback,
)

Rows = int | slice  # of one call: one replication, or several for a batched rule


@dataclass(frozen=True)
class Failure:
    """Why a call has no result. The traceback is kept only for a batch's first replication."""

    reason: str
    traceback: str | None = None

    @classmethod
    def of(cls, error: Exception, rows: Rows) -> "Failure":
        """Describe an error of the rule. An error of the run itself is raised again."""
        if isinstance(error, RunError | MemoryError):
            raise error
        return cls(reason_for(error), None if first_of(rows) else user_traceback(error))


class Calls(NamedTuple):
    rows: Sequence[Rows]
    outcomes: list[Any]  # what is kept of each answer, or a Failure


@dataclass
class Guard:
    """Calls a user's rule on every replication. A batched rule receives whole blocks.

    Attributes
    ----------
    arguments
        The arguments that the rule receives after the trial.
    keep
        `keep(answer, rows, trial)` copies what is needed from an answer, before the next call can
        change it. If `keep` raises an exception, the call has failed.
    variant
        Anything else that determines what is kept. It is part of the cache key.
    """

    code: UserFunction
    trials: Trials
    arguments: tuple[Any, ...]
    keep: Callable[[Any, Rows, Trial], Any]
    variant: Hashable = None
    view: type[Trial] = Trial
    _has_read_estimand: bool = False

    def calls(self) -> Calls:
        """Return the answers. All estimands share them, unless the rule read the estimand."""
        trials, batch = self.trials, self.trials.batch
        rule = id(self.code.function), self.code.dependencies.fingerprint, self.arguments
        resamples = trials.scheme.identity, trials.scheme.fingerprint, trials.count
        key = rule, resamples, self.variant, batch.picked is None or batch.picked.tobytes()
        if key not in batch.across_estimands:
            calls, is_own = trials.once(key, self._call_all)
            if is_own:
                return calls
        return batch.across_estimands.once(key, lambda: trials.once(key, self._call_all)[0])

    def _call_all(self) -> tuple[Calls, bool]:
        batch, count = self.trials.batch, len(self.trials.samples)
        with global_rngs_restored(), self.code.checked():
            if not self.code.batched:
                return Calls(range(count), self._one_by_one(count)), self._has_read_estimand
            size = block_size(batch.setting.n) if batch.is_regular else 1
            blocks = (slice(start, min(start + size, count)) for start in range(0, count, size))
            rows, outcomes = zip(
                *(x for block in blocks for x in self._of_block(block)), strict=True
            )
        return Calls(rows, list(outcomes)), self._has_read_estimand

    def _one_by_one(self, count: int) -> list[Any]:
        """Seed the global generators only if used, since seeding costs more than a cheap rule."""
        first, rest = self._seeded(0), range(1, count)
        if rest and not has_drawn(*self._seed(0)):
            unseeded = result_if_deterministic(lambda: list(map(self._attempt, rest)))
            if unseeded is not None:
                return [first, *unseeded]
        return [first, *map(self._seeded, rest)]

    def _of_block(self, rows: slice) -> list[tuple[slice, Any]]:
        outcome = self._seeded(rows)
        # One sample may be the cause.
        if isinstance(outcome, Failure) and rows.stop - rows.start > 1:
            alone = (slice(row, row + 1) for row in range(rows.start, rows.stop))
            return [(each, self._seeded(each)) for each in alone]
        return [(rows, outcome)]

    def _seed(self, rows: Rows) -> tuple[object, ...]:
        return *Trial(self.trials, rows, self.code.name)._rng_key, "global"

    def _seeded(self, rows: Rows) -> Any:
        seed_globals(*self._seed(rows))
        return self._attempt(rows)

    def _attempt(self, rows: Rows) -> Any:
        trial = self.view(self.trials, rows, self.code.name)
        try:
            return self.keep(self.code.unchecked(trial, *self.arguments), rows, trial)
        except Exception as error:
            return Failure.of(error, rows)
        finally:
            self._has_read_estimand |= trial._has_read_estimand


def first_of(rows: Rows) -> int:
    return rows if isinstance(rows, int) else int(rows.start)


def count_of(rows: Rows) -> int | None:
    """Return the number of replications that a batched rule was given; None if not batched."""
    return None if isinstance(rows, int) else rows.stop - rows.start


class Returned(NamedTuple):
    values: Floats  # (fields, replications); NaN where a field is None, or the call failed
    given: Flags  # which fields are not None
    failures: dict[str, Flags]  # by reason
    traceback: str | None  # of the first replication


def tabulated(calls: Calls, width: int, shape: tuple[int, ...]) -> Returned:
    """Join outcomes that each have `width` fields into one array of the given shape per field."""
    failures: dict[str, Flags] = defaultdict(lambda: np.zeros(shape[0], bool))
    fields, first = list(calls.outcomes), calls.outcomes[0]
    for place, outcome in enumerate(fields):
        if isinstance(outcome, Failure):
            failures[outcome.reason][calls.rows[place]] = True
            fields[place] = (None,) * width
    if isinstance(calls.rows, range) and len(shape) == 1:  # only numbers: a faster path
        table = np.array(fields, object).T
        values, given = table.astype(float), table != None  # noqa: E711
    else:
        values, given = np.full((width, *shape), np.nan), np.zeros((width, *shape), bool)
        for rows, some in zip(calls.rows, fields, strict=True):
            for place, field in enumerate(some):
                if field is not None:
                    values[place, rows], given[place, rows] = field, True
    traceback = first.traceback if isinstance(first, Failure) else None
    return Returned(values, given, dict(failures), traceback)
