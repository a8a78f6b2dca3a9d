"""Keeping every worker busy, regardless of the cost of each cell.

A task returns after a second or two with its finished replications and its pace, which determines
how the remainder is split. So no costs need to be known in advance, and little is lost when a run
is killed.
"""

import itertools
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from coverlab.core.memory import reuse_freed_blocks
from coverlab.errors import RunError
from coverlab.runner.pool import Pool, WorkerLostError
from coverlab.runner.progress import Progress
from coverlab.runner.tasks import Done, OneByOne, Task, Work
from coverlab.spec.cells import Cell, Procedure
from coverlab.store.base import Store

_FIRST_SECONDS = 0.5  # for a task whose pace is not known yet
_SECONDS = 2.0
_MIN_SECONDS = 0.1
_TIME_ALLOWANCE = 1.5  # extra time for a task of planned size, to avoid a very small last task
_RETRIES_ALONE = 2  # a task that loses this many workers when run alone is taken as the cause
_MAX_CELLS = 16  # per task of `_SECONDS`; each cell gets a file whenever the task returns


def tasks_for(cell: Cell, missing: Iterable[tuple[Procedure, list[range]]]) -> list[Task]:
    """Return tasks for the missing replications. Procedures with the same gaps share a task."""
    procedures: dict[str, Procedure] = {}
    gaps: dict[str, list[range]] = {}
    for procedure, spans in missing:
        procedures[procedure.key] = procedure
        gaps.setdefault(procedure.key, []).extend(spans)
    tasks = []
    for span in _disjoint_spans(gap for some in gaps.values() for gap in some):
        sharing = [procedures[k] for k, some in gaps.items() if any(span.start in x for x in some)]
        if sharing:
            tasks.append(Task((Work(cell, tuple(sharing)),), span))
    return tasks


def merged_by_samples(tasks: Iterable[Task]) -> list[Task]:
    """Merge the tasks that need the same samples, so that the samples are drawn once."""
    by_samples: dict[tuple[int, ...], list[Task]] = {}
    for task in tasks:
        cell = task.cell
        by_samples.setdefault((cell.seed, id(cell.population), cell.n), []).append(task)
    joined = []
    for some in by_samples.values():
        for span in _disjoint_spans(task.span for task in some):
            works = [work for task in some if span.start in task.span for work in task.works]
            # One call of a user's method may serve all the cells.
            is_users = any(x.user_functions for work in works for x in work.procedures)
            most = len(works) if is_users else _MAX_CELLS
            joined += [Task(tuple(works[i : i + most]), span) for i in range(0, len(works), most)]
    return joined


def _disjoint_spans(spans: Iterable[range]) -> list[range]:
    """Split the replications wherever one of the spans starts or stops."""
    edges = sorted({edge for span in spans for edge in (span.start, span.stop)})
    return list(itertools.starmap(range, itertools.pairwise(edges)))


@dataclass
class _Job:
    """The progress of all the parts of one task."""

    whole: Task
    done: int = 0
    pace: float | None = None


@dataclass
class Dispatcher:
    pool: Pool
    store: Store
    progress: Progress
    seconds: Counter[str] = field(default_factory=Counter)  # by stage
    warnings: Counter[str] = field(default_factory=Counter)
    _queue: deque[Task] = field(default_factory=deque)
    _jobs: dict[int, _Job] = field(default_factory=dict)  # by the identity of the tasks' works
    _stretch: tuple[float, float] = 0, 1

    def run(
        self,
        tasks: list[Task],
        meanwhile: Callable[[], object],
        stretch: tuple[float, float] = (0, 1),
    ) -> None:
        """Compute and store all the tasks. `meanwhile` is called once the workers are busy.

        `stretch` is the start and the end of these tasks, as shares of the progress bar.
        """
        self._stretch = stretch
        reuse_freed_blocks()  # for the results that come back
        self._jobs = {id(task.works): _Job(task) for task in tasks}
        for task in tasks:
            count = 1 if self.pool.is_on_this_machine else task.cell.block
            self._queue.append(replace(task, probe=(count, task.cell.first_samples(count))))
        while self._queue:  # repeat for tasks that were requeued after the queue was empty
            try:
                for task, done in self.pool.results(self._split_tasks(self.pool.slots), meanwhile):
                    self._collect(task, done)
            except WorkerLostError as lost:
                for task in lost.work:
                    self._run_alone(task)

    def _split_tasks(self, slots: int) -> Iterator[Task]:
        """Yield the queued tasks. The last ones are shorter, so that workers finish together."""
        for handed_out in itertools.count():
            if not self._queue:
                return
            task = self._queue.popleft()
            shares = max(slots - len(self._queue), 1)
            if (pace := self._jobs[id(task.works)].pace) is None:
                seconds = _FIRST_SECONDS
                count = len(task.span) // max(shares - handed_out, 1)
            else:
                longest = _SECONDS * math.ceil(len(task.works) / _MAX_CELLS)
                seconds = min(max(pace * len(task.span) / shares, _MIN_SECONDS), longest)
                count, seconds = round(seconds / pace), seconds * _TIME_ALLOWANCE
            cut = task.span.start + max(count, 1)
            boundary = cut - cut % task.cell.block
            if cut < task.span.stop:
                cut = boundary if boundary > task.span.start else cut
                self._queue.appendleft(replace(task, span=range(cut, task.span.stop)))
            yield replace(task, span=task.span[: cut - task.span.start], pace=pace, seconds=seconds)

    def _collect(self, task: Task, done: Done) -> None:
        job = self._jobs[id(task.works)]
        job.done, job.pace = job.done + len(done.span), done.pace
        if rest := range(done.span.stop, task.span.stop):
            self._queue.append(replace(task, span=rest))
        began = time.perf_counter()
        for work, content in zip(task.works, done.contents, strict=True):
            self.store.add(work.cell.key, done.span, content)
        self.seconds.update({**done.seconds, "storing": time.perf_counter() - began})
        self.warnings.update(done.warnings)
        self.progress.update(self._share_done)

    def _share_done(self) -> float:
        """Weight each task by its measured pace if known, and otherwise by its estimated pace."""
        jobs = self._jobs.values()
        busy = sum(job.done * (job.pace or 0) for job in jobs)
        factor = busy / sum(job.done * job.whole.estimated_pace for job in jobs)
        total = sum(len(x.whole.span) * (x.pace or x.whole.estimated_pace * factor) for x in jobs)
        start, end = self._stretch
        return start + (end - start) * busy / total

    def _run_alone(self, task: Task) -> None:
        """Retry a task whose worker died. If workers keep dying, name the replication."""
        for _ in range(_RETRIES_ALONE):
            try:
                ((_, done),) = self.pool.results([task])
                return self._collect(task, done)
            except WorkerLostError as lost:
                activities = lost.activities
        if activities and len(activities[0].span) > 1:
            try:
                list(self.pool.results([OneByOne(task.works, activities[0].span)]))
            except WorkerLostError as lost:
                activities = lost.activities or activities
        culprit = activities[0] if activities else task.activity()
        raise RunError(
            f"a worker died each time it computed {culprit}. Either a plugin's code crashed, or "
            "the worker ran out of memory. The stored results are safe."
        )
