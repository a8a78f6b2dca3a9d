"""What a worker does: compute a task batch by batch until its time is up."""

import math
import threading
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from coverlab.errors import RunError
from coverlab.estimands.custom import CustomEstimand
from coverlab.memory import reuse_freed_blocks
from coverlab.populations.base import block_size
from coverlab.study import pieces
from coverlab.study.cells import Cell
from coverlab.study.measures import Columns, Measure
from coverlab.trials.trials import SharedTrials
from coverlab.usercode import reason_for

_BATCH_NUMBERS = 2**21  # in a batch's samples or replicates
_BATCH_SECONDS = 0.2
_MOST_STORED = 2**21  # measures times replications in one piece
# The user's code shares `np.random` and the warning filters, so a worker's threads take turns.
_USER_CODE = threading.Lock()


@dataclass(frozen=True)
class Task:
    cell: Cell
    measures: tuple[Measure, ...]
    span: range
    pace: float | None = None  # seconds a replication, once that is known

    @property
    def draws(self) -> int:
        """Roughly how many values one replication draws."""
        return self.cell.n * max(measure.passes for measure in self.measures)

    @cached_property
    def runs_user_code(self) -> bool:
        return self.cell.runs_user_code or any(each.runs_user_code for each in self.measures)

    def perform(self, seconds: float) -> "Done":
        """Compute from the start, for about `seconds`."""
        reuse_freed_blocks()
        with _USER_CODE if self.runs_user_code else nullcontext():
            return _Worker(self).work(seconds)


@dataclass(frozen=True)
class Done:
    """The first part of a task, which may be all of it."""

    span: range
    content: bytes
    pace: float
    seconds: dict[str, float]
    warnings: Counter[str]


def compute(cell: Cell, measures: tuple[Measure, ...], span: range) -> dict[str, Columns]:
    """Return the measures of any replications at once, by key."""
    return _Worker(Task(cell, measures, span)).batch(span)


class _Worker:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._block = block_size(task.cell.n)
        self._by_block = tuple(each for each in task.measures if each.needs_whole_blocks)
        self._blocks: tuple[range, dict[str, Columns]] = range(0), {}
        self._seconds: dict[str, float] = defaultdict(float)
        self._warnings: Counter[str] = Counter()

    def work(self, seconds: float) -> Done:
        task, deadline = self._task, math.inf
        with self._stage("sampling", "the population"):
            self._check_same_numbers()
        if task.runs_user_code and task.span.start == 0:
            self._check_first_block()
        stop = min(task.span.stop, task.span.start + max(_MOST_STORED // len(task.measures), 1))
        batches: list[dict[str, Columns]] = []
        reached, pace = task.span.start, task.pace
        while reached < stop and (began := time.perf_counter()) < deadline:
            span = range(reached, min(self._batch_stop(reached, pace), stop))
            batches.append(self.batch(span))
            ended = time.perf_counter()
            # A cell's first batch may load or compile kernels, which says nothing of its pace.
            deadline = min(deadline, (ended if pace is None else began) + seconds)
            reached, pace = span.stop, (ended - began) / len(span)
        assert pace is not None
        with self._stage("encoding"):
            content = pieces.encode(_joined(batches))
        return Done(
            range(task.span.start, reached), content, pace, dict(self._seconds), self._warnings
        )

    def batch(self, span: range) -> dict[str, Columns]:
        whole = self._whole_blocks(span)
        if whole == span or not self._by_block:
            return self._measured(self._task.measures, span)
        if self._blocks[0] != whole:  # kept, since a slow method beside them takes many batches
            self._blocks = whole, self._measured(self._by_block, whole)
        others = tuple(each for each in self._task.measures if not each.needs_whole_blocks)
        wanted = slice(span.start - whole.start, span.stop - whole.start)
        return self._measured(others, span) | {
            key: {name: values[wanted] for name, values in columns.items()}
            for key, columns in self._blocks[1].items()
        }

    def _measured(self, measures: tuple[Measure, ...], span: range) -> dict[str, Columns]:
        with self._stage("sampling", "the population"):
            shared, results = SharedTrials(self._task.cell.batch(span)), {}
        for measure in measures:
            with self._stage("methods", measure.name):
                results[measure.key] = measure.compute(shared)
        return results

    def _whole_blocks(self, span: range) -> range:
        return range(span.start - span.start % self._block, span.stop + -span.stop % self._block)

    def _batch_stop(self, start: int, pace: float | None) -> int:
        """End a batch before it outgrows the cache or takes long; at a block's end if possible."""
        task = self._task
        if pace is None:
            pace = _BATCH_SECONDS if task.runs_user_code else task.draws * 2e-8
        held = max(task.cell.n, *(measure.resamples for measure in task.measures))
        stop = start + max(min(_BATCH_NUMBERS // held, int(_BATCH_SECONDS / max(pace, 1e-9))), 1)
        boundary = stop - stop % self._block
        return boundary if boundary > start else stop

    @contextmanager
    def _stage(self, stage: str, culprit: str = "") -> Iterator[None]:
        """Time a stage, and count the warnings of the user's code in place of showing them."""

        def tally(message: Any, *_: Any, **__: Any) -> None:
            self._warnings[f"{culprit}: {reason_for(message)}"] += 1

        began, watch = time.perf_counter(), self._task.runs_user_code
        with np.errstate(all="ignore"), warnings.catch_warnings() if watch else nullcontext():
            if watch:
                warnings.simplefilter("always")
                warnings.showwarning = tally
            yield
        self._seconds[stage] += time.perf_counter() - began

    def _check_same_numbers(self) -> None:
        if self._task.cell.key_here() != self._task.cell.key:
            raise RunError(
                f"population {self._task.cell.population.name} gave other samples the second time. "
                "A population must take all its randomness from `rng` or `np.random`, and all "
                "workers need the same versions of coverlab, NumPy and SciPy."
            )

    def _check_first_block(self) -> None:
        """Stop at a plugin that cannot work at all, and not at one that fails now and then."""
        cell, rows = self._task.cell, range(max(self._block, 32))
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            for measure in (None, *(each for each in self._task.measures if each.runs_user_code)):
                found = (traceback_of(cell, measure, row) for row in rows)
                if (first := next(found)) and all(found):
                    name = measure.name if measure else f"estimand {cell.estimand.name}"
                    raise RunError(
                        f"{name} raised on each of the first {len(rows)} samples:\n{first}"
                    )


def traceback_of(cell: Cell, measure: Measure | None, replication: int) -> str | None:
    """Return what the user's measure, or without one the estimand, raises on a replication."""
    batch = cell.batch(range(replication, replication + 1))
    if measure:
        return measure.traceback_on(SharedTrials(batch), 0)
    return (
        cell.estimand.error_on(batch.samples) if isinstance(cell.estimand, CustomEstimand) else None
    )


def _joined(batches: list[dict[str, Columns]]) -> dict[str, Columns]:
    return {
        key: {name: np.concatenate([each[key][name] for each in batches]) for name in columns}
        for key, columns in batches[0].items()
    }
