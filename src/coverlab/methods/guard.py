"""Calling a user's rule so that its failures are counted and harm nothing else."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from coverlab.core.arrays import Flags, Floats
from coverlab.errors import RunError
from coverlab.methods.result import Result
from coverlab.populations.base import block_size
from coverlab.trials.trials import Trials
from coverlab.trials.view import Trial
from coverlab.usercode.calling import (
    UserFunction,
    globals_kept,
    reason_for,
    seed_globals,
    unless_drawing,
    user_traceback,
)

Outcome = tuple[Any, ...] | Exception  # of a call: its fields, or what was raised


class Returned(NamedTuple):
    values: Floats  # (fields, replications); NaN where it gave None or raised
    given: Flags  # which of them were not None
    raised: dict[str, Flags]  # by reason


@dataclass(frozen=True)
class Guard:
    """`fields` turns an answer into `width` numbers, or arrays if given a count of replications.

    `read` makes a result of all the answers.
    """

    code: UserFunction
    trials: Trials
    arguments: tuple[Any, ...]  # after the trial
    fields: Callable[[Any, int | None], tuple[Any, ...]]
    width: int
    read: Callable[[Returned], Result]
    view: type[Trial] = Trial

    def result(self) -> Result:
        """Call it on every replication. The trials of a batched rule must be whole blocks."""
        batch, count = self.trials.batch, len(self.trials.samples)
        size = block_size(batch.setting.n) if batch.is_regular else 1
        with globals_kept(), self.code.checked():
            if self.code.batched:
                blocks = (slice(start, min(start + size, count)) for start in range(0, count, size))
                table = np.concatenate([self._of_block(each) for each in blocks])
            else:
                table = self._table(self._one_by_one())
        raised: dict[str, Flags] = defaultdict(lambda: np.zeros(count, bool))
        for row in np.flatnonzero(table["error"] != ""):
            raised[table["error"][row]][row] = True
        return self.read(Returned(table["values"].T, table["given"].T, dict(raised)))

    def traceback(self) -> str | None:
        """Return its traceback on the first replication, if it raises there."""
        with globals_kept(), self.code.checked():
            outcome = self._seeded(slice(0, 1) if self.code.batched else 0)
        return user_traceback(outcome) if isinstance(outcome, Exception) else None

    def _one_by_one(self) -> list[Outcome]:
        """Seeding the global generators costs more than a cheap rule, so it waits for their use."""
        outcomes: list[Outcome] = []
        rows = range(len(self.trials.samples))
        for some in (rows[:1], rows[1:]):  # most rules that draw from them do so at once
            tried = unless_drawing(lambda: list(map(self._attempt, some)))  # noqa: B023
            if tried is None:
                return outcomes + list(map(self._seeded, rows[len(outcomes) :]))
            outcomes += tried
        return outcomes

    def _of_block(self, rows: slice) -> Any:
        outcome = self._seeded(rows)
        if isinstance(outcome, Exception) and rows.stop - rows.start > 1:  # one may be at fault
            alone = (slice(row, row + 1) for row in range(rows.start, rows.stop))
            return np.concatenate([self._of_block(each) for each in alone])
        if isinstance(outcome, Exception):
            return self._table([outcome])
        table = self._empty(rows.stop - rows.start)
        for place, values in enumerate(outcome):
            table["given"][:, place] = values is not None
            table["values"][:, place] = np.nan if values is None else values
        return table

    def _empty(self, count: int) -> Any:
        each = (self.width,)
        table = np.zeros(count, [("values", float, each), ("given", bool, each), ("error", object)])
        table["error"] = ""
        return table

    def _table(self, outcomes: list[Outcome]) -> Any:
        table, nothing = self._empty(len(outcomes)), (None,) * self.width
        fields = np.array([nothing if isinstance(x, Exception) else x for x in outcomes], object)
        table["values"], table["given"] = fields.astype(float), fields != None  # noqa: E711
        table["error"] = [reason_for(x) if isinstance(x, Exception) else "" for x in outcomes]
        return table

    def _seeded(self, rows: int | slice) -> Outcome:
        seed_globals(*Trial(self.trials, rows, self.code.name).rng_key, "global")
        return self._attempt(rows)

    def _attempt(self, rows: int | slice) -> Outcome:
        code = self.code
        try:
            result = code.unchecked(self.view(self.trials, rows, code.name), *self.arguments)
            return self.fields(result, None if isinstance(rows, int) else rows.stop - rows.start)
        except (RunError, MemoryError):
            raise
        except Exception as error:
            return error
