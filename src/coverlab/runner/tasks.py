"""What a worker does: compute a task batch by batch until its time is up."""

import itertools
import math
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from coverlab.core.arrays import Floats
from coverlab.core.irregular import Frames
from coverlab.core.memo import Memo, metered
from coverlab.core.memory import reuse_freed_blocks
from coverlab.core.samples import Samples
from coverlab.core.watchdog import Activity, recorded
from coverlab.errors import RunError
from coverlab.populations.objects import Objects
from coverlab.runner.tracebacks import check_first_block
from coverlab.spec.cells import Cell, Columns, Procedure
from coverlab.store import pieces
from coverlab.trials.trials import SharedTrials
from coverlab.usercode.calling import USER_CODE, UserFunction, reason_for
from coverlab.usercode.fingerprint import Inputs

_BATCH_NUMBERS = 2**20  # in a batch's samples or replicates
_NUMBERS_PER_TARGET = 8  # the fields of a Fit, and the true value
_BATCH_SECONDS = 0.2
_RESULT_SECONDS = 7e-7  # to store and score one result
_MOST_STORED = 2**23  # columns times replications in one piece


Results = dict[tuple[int, str], Columns]  # by the work's position in its task, and the key


@dataclass(frozen=True)
class Work:
    """Some procedures of one cell."""

    cell: Cell
    procedures: tuple[Procedure, ...]

    @property
    def estimated_pace(self) -> float:
        """The estimated seconds per replication. The procedures share most of their resamples."""
        slowest = max(each.seconds(self.cell.estimand, self.cell.rows) for each in self.procedures)
        return slowest + _RESULT_SECONDS * len(self.procedures)

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        own = (each for procedure in self.procedures for each in procedure.user_functions)
        return (*self.cell.user_functions, *own)

    def __str__(self) -> str:
        return f"{', '.join(each.name for each in self.procedures)} for {self.cell.label}"


@dataclass(frozen=True)
class Task:
    """A span of replications of cells that differ only in their estimands, and share samples."""

    OVERHEAD: ClassVar[float] = 0.008  # seconds to dispatch, store and score a cell's piece

    works: tuple[Work, ...]
    span: range
    seconds: float = math.inf  # after about this long, it returns the finished part
    pace: float | None = None  # seconds per replication, once measured
    probe: tuple[int, str] | None = None  # a count, and the expected `Cell.first_samples(count)`

    @property
    def cell(self) -> Cell:
        """The cell that draws the samples."""
        return self.works[0].cell

    @property
    def is_first(self) -> bool:
        """Whether this may be the first task for its cells, which checks that the plugins work."""
        return self.probe is not None and self.pace is None

    @property
    def estimated_pace(self) -> float:
        return sum(work.estimated_pace for work in self.works)

    @property
    def estimated_seconds(self) -> float:
        return self.OVERHEAD * len(self.works) + len(self.span) * self.estimated_pace

    @cached_property
    def procedures(self) -> tuple[Procedure, ...]:
        return tuple(each for work in self.works for each in work.procedures)

    @cached_property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return tuple(each for work in self.works for each in work.user_functions)

    def activity(self) -> Activity:
        return Activity("; ".join(map(str, self.works)), self.span)

    def __call__(self) -> "Done":
        reuse_freed_blocks()
        with USER_CODE if self.user_functions else nullcontext():
            return _Worker(self).work()


@dataclass(frozen=True)
class Done:
    """The finished first part of a task, which may be the whole task."""

    span: range
    contents: list[bytes]  # a piece for each of its cells
    pace: float
    seconds: dict[str, float]
    warnings: Counter[str]


class OneByOne(Task):
    """Computes each replication alone and keeps nothing, to find the one that crashes."""

    def __call__(self) -> Any:
        for number, work in itertools.product(self.span, self.works):
            compute(work.cell, work.procedures, range(number, number + 1), whole_blocks=False)


def inputs_of(cell: Cell, procedure: Procedure) -> Inputs:
    functions = (*cell.user_functions, *procedure.user_functions)
    return {name: digest for each in functions for name, digest in each.inputs.items()}


def in_batches(span: range, numbers_each: int) -> Iterator[range]:
    """Split replications of `numbers_each` numbers into batches that fit in the cache."""
    step = max(_BATCH_NUMBERS // numbers_each, 1)
    return (span[start : start + step] for start in range(0, len(span), step))


def compute(
    cell: Cell, procedures: tuple[Procedure, ...], span: range, whole_blocks: bool = True
) -> dict[str, Columns]:
    """Compute procedures on any replications, and return their columns by key.

    Without `whole_blocks`, a batched method receives only these replications, and its results may
    differ.
    """
    task = Task((Work(cell, procedures),), span)
    return _joined(computed_batches(task, whole_blocks), 0, procedures)


def computed_batches(task: Task, whole_blocks: bool = True) -> list[Results]:
    """Compute all of a task in this process, with no checks and no time limit."""
    worker = _Worker(task, whole_blocks)
    with USER_CODE if task.user_functions else nullcontext():
        return [
            worker.batch(each) for each in in_batches(task.span, _numbers_per_replication(task))
        ]


def _numbers_per_replication(task: Task) -> int:
    targets = (_NUMBERS_PER_TARGET * work.cell.setting.targets for work in task.works)
    return max(task.cell.rows, *targets, *(procedure.resamples for procedure in task.procedures))


class _Worker:
    def __init__(self, task: Task, whole_blocks: bool = True) -> None:
        self._task = task
        self._block = task.cell.block
        self._by_block = whole_blocks and any(x.needs_whole_blocks for x in task.procedures)
        self._blocks: tuple[range, Results] = range(0), {}
        self._drawn: tuple[range, Samples | None] = range(0), None
        self._drawing_pace = 0.0
        self._samples = pieces.SampleDigest()
        self._seconds: dict[str, float] = defaultdict(float)
        self._warnings: Counter[str] = Counter()
        self._suspects: list[tuple[Cell, tuple[Procedure]]] = []  # raised on the first sample
        # By work and procedure: the processor seconds, and the number of replications.
        self._costs: dict[tuple[int, str], Floats] = defaultdict(lambda: np.zeros(2))

    def work(self) -> Done:
        task, deadline = self._task, math.inf
        if task.probe:
            with self._stage("sampling", "the population", task.cell, range(task.probe[0])):
                self._check_same_samples(*task.probe)
        for work in task.works:
            if work.user_functions and task.is_first:
                check_first_block(work.cell, ())
        batches: list[Results] = []
        reached, stop, pace = task.span.start, task.span.stop, task.pace
        while reached < stop and (began := time.perf_counter()) < deadline:
            span = range(reached, min(self._batch_stop(reached, pace), stop))
            drawing = self._seconds["sampling"]
            batches.append(self.batch(span))
            drawing = self._seconds["sampling"] - drawing
            ended = time.perf_counter()
            while self._suspects:
                check_first_block(*self._suspects.pop(0))
            # The first batch may load or compile kernels, so its pace is misleading.
            if len(batches) == 1:
                columns = sum(map(len, batches[0].values()))
                stop = min(stop, task.span.start + _MOST_STORED // columns)
                deadline = (ended if pace is None else began) + task.seconds
            reached, pace = span.stop, (ended - began - drawing) / len(span) + self._drawing_pace
        assert pace is not None
        span = range(task.span.start, reached)
        with self._stage("encoding", "the results", task.cell, span):
            contents = [self._piece(batches, *each) for each in enumerate(task.works)]
        return Done(span, contents, pace, dict(self._seconds), self._warnings)

    def _piece(self, batches: list[Results], place: int, work: Work) -> bytes:
        inputs = {each.key: inputs_of(work.cell, each) for each in work.procedures}
        inputs = {key: read for key, read in inputs.items() if read}
        seconds = {x.key: float(np.divide(*self._costs[place, x.key])) for x in work.procedures}
        about = pieces.About(str(self._samples), inputs, seconds)
        return pieces.encode(_joined(batches, place, work.procedures), about)

    def batch(self, span: range) -> Results:
        whole = self._whole_blocks(span)
        if whole == span or not self._by_block:
            return self._computed(span, self._samples, lambda _: True)
        if self._blocks[0] != whole:  # cached, since a slow method may need many batches per block
            unused = pieces.SampleDigest()
            self._blocks = whole, self._computed(whole, unused, lambda x: x.needs_whole_blocks)
        results = self._computed(span, self._samples, lambda x: not x.needs_whole_blocks)
        wanted = slice(span.start - whole.start, span.stop - whole.start)
        for key, columns in self._blocks[1].items():
            results[key] = {name: values[wanted] for name, values in columns.items()}
        return results

    def _computed(
        self, span: range, digest: pieces.SampleDigest, is_wanted: Callable[[Procedure], bool]
    ) -> Results:
        with self._stage("sampling", "the population", self._task.cell, span):
            samples = self._draw(span)
            digest.update(samples)
        results, memo = {}, Memo()
        is_first = self._task.is_first and span.start <= self._task.span.start
        for place, work in enumerate(self._task.works):
            batch = work.cell.batch(span, samples, memo)
            by_size = [(rows, SharedTrials(some)) for rows, some in batch.split_by_size()]
            for procedure in filter(is_wanted, work.procedures):
                with self._stage("methods", procedure.name, work.cell, span):
                    columns, costs = metered(partial(_columns_of, procedure, by_size))
                    if is_first and procedure.part and procedure.traceback(by_size[0][1]):
                        self._suspects.append((work.cell, (procedure,)))
                results[place, procedure.key] = columns
                self._costs[place, procedure.key] += sum(costs.values()), len(span)
        return results

    def _draw(self, span: range) -> Samples:
        """Draw to the end of a block and cache it, since a slow method needs many batches."""
        cell, (kept, samples) = self._task.cell, self._drawn
        if samples is None or span.start < kept.start or span.stop > kept.stop:
            stop = max(min(self._whole_blocks(span).stop, self._task.span.stop), span.stop)
            kept, began = range(span.start, stop), time.perf_counter()
            samples = cell.population.replications(cell.seed, cell.n, kept)
            self._drawn, self._drawing_pace = (
                (kept, samples),
                (time.perf_counter() - began) / len(kept),
            )
        return samples[span.start - kept.start : span.stop - kept.start]

    def _whole_blocks(self, span: range) -> range:
        return range(span.start - span.start % self._block, span.stop + -span.stop % self._block)

    def _batch_stop(self, start: int, pace: float | None) -> int:
        """End a batch before it is too large or too slow, at the end of a block if possible."""
        task = self._task
        if pace is None:
            pace = _BATCH_SECONDS if task.user_functions else 10 * task.estimated_pace
        room = _BATCH_NUMBERS // _numbers_per_replication(task)
        if isinstance(self._drawn[1], Frames | Objects):  # their size need not depend on n
            room = min(room, self._block)
        stop = start + max(min(room, int(_BATCH_SECONDS / max(pace, 1e-9))), 1)
        if self._by_block and start % self._block:  # that block is already computed
            return min(stop, start + -start % self._block)
        boundary = stop - stop % self._block
        return boundary if boundary > start else stop

    @contextmanager
    def _stage(self, stage: str, culprit: str, cell: Cell, span: range) -> Iterator[None]:
        """Time a stage, and count the warnings of the user's code instead of showing them."""

        def tally(message: Any, *_: Any, **__: Any) -> None:
            self._warnings[f"{culprit}: {reason_for(message)}"] += 1

        began, watch = time.perf_counter(), self._task.user_functions
        with (
            recorded(Activity(f"{culprit} for {cell.label}", span)),
            np.errstate(all="ignore"),
            warnings.catch_warnings() if watch else nullcontext(),
        ):
            if watch:
                warnings.simplefilter("always")
                warnings.showwarning = tally
            yield
        self._seconds[stage] += time.perf_counter() - began

    def _check_same_samples(self, count: int, expected: str) -> None:
        if self._task.cell.first_samples(count) != expected:
            raise RunError(
                f"population {self._task.cell.population.name} drew different samples when it was "
                "run a second time. A population must take all its randomness from `rng` or "
                "`np.random`, and all workers need the same files and libraries."
            )


def _columns_of(procedure: Procedure, by_size: list[tuple[Any, SharedTrials]]) -> Columns:
    """Compute each group of samples of equal size, and restore the order of the results."""
    parts = [(rows, procedure.compute(shared)) for rows, shared in by_size]
    if len(parts) == 1:
        return parts[0][1]
    order = np.argsort(np.concatenate([rows for rows, _ in parts]))
    return {name: x[order] for name, x in _concatenated([some for _, some in parts]).items()}


def _joined(
    batches: list[Results], place: int, procedures: tuple[Procedure, ...]
) -> dict[str, Columns]:
    """Return the columns of one of a task's works, joined across all batches."""
    return {x.key: _concatenated([each[place, x.key] for each in batches]) for x in procedures}


def _concatenated(parts: list[Columns]) -> Columns:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: np.concatenate([column_of(x, name) for x in parts]) for name in names}


def column_of(columns: Columns, name: str) -> NDArray[Any]:
    """Return a column, or NaN if it is absent from these replications, as an extra may be."""
    return columns[name] if name in columns else np.full(len(next(iter(columns.values()))), np.nan)
