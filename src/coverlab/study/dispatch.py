"""Keeping every worker busy, whatever each cell costs.

A task comes back after a second or two with what it has finished, and the rest of it joins the
queue again. So nothing needs to know costs beforehand, and little is lost when a run is killed.
"""

import itertools
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass, field, replace

from coverlab.errors import RunError
from coverlab.memory import reuse_freed_blocks
from coverlab.populations.base import block_size
from coverlab.study.cells import Cell
from coverlab.study.measures import Measure
from coverlab.study.pools import Pool
from coverlab.study.progress import Progress
from coverlab.study.store import Store
from coverlab.study.tasks import Done, Task

_FIRST_SECONDS = 0.5  # for a task whose pace is not known yet
_SECONDS = 2.0
_WORTH_SPLITTING = 0.1  # seconds
_MOST_LOSSES = 3  # of the same task, before it is taken to be what kills its workers


def missing_tasks(store: Store, cell: Cell, wanted: Iterable[tuple[Measure, range]]) -> list[Task]:
    """Return tasks for what the store lacks. Measures that lack the same replications share one."""
    measures: dict[str, Measure] = {}
    gaps: dict[str, list[range]] = {}
    for measure, span in wanted:
        measures[measure.key] = measure
        gaps.setdefault(measure.key, []).extend(store.missing(cell.key, measure.key, span))
    edges = sorted(
        {edge for some in gaps.values() for gap in some for edge in (gap.start, gap.stop)}
    )
    tasks = []
    for start, stop in itertools.pairwise(edges):
        lacking = [measures[key] for key, some in gaps.items() if any(start in gap for gap in some)]
        if lacking:
            tasks.append(Task(cell, tuple(lacking), range(start, stop)))
    return tasks


@dataclass
class Dispatcher:
    pool: Pool
    store: Store
    progress: Progress
    seconds: Counter[str] = field(default_factory=Counter)  # by stage
    warnings: Counter[str] = field(default_factory=Counter)
    _queue: deque[Task] = field(default_factory=deque)
    _running: dict[Future[Done], Task] = field(default_factory=dict)
    _losses: Counter[tuple[str, int]] = field(default_factory=Counter)

    def run(self, tasks: Iterable[Task], meanwhile: Callable[[], object]) -> None:
        """Compute and store all the tasks. `meanwhile` is called once the workers have some."""
        reuse_freed_blocks()  # for the results that come back
        self._queue.extend(tasks)
        self._hand_out()
        meanwhile()
        while self._queue or self._running:
            self._hand_out()
            finished, _ = wait(self._running, timeout=0.5, return_when=FIRST_COMPLETED)
            # Failures last, so that what did finish is stored before an error ends the run.
            for future in sorted(
                finished, key=lambda each: each.cancelled() or bool(each.exception())
            ):
                self._collect(self._running.pop(future), future)
            self.progress.update(itertools.chain(self._queue, self._running.values()))

    def _hand_out(self) -> None:
        slots = self.pool.slots
        while self._queue and len(self._running) < slots:
            task = self._next_task(slots - len(self._running) - len(self._queue) + 1)
            self._running[self.pool.submit(task, self._seconds_for(task, slots))] = task

    def _seconds_for(self, task: Task, slots: int) -> float:
        """Return how long a task may run: less near the end, so that all workers end together."""
        if task.pace is None:
            return _FIRST_SECONDS
        if slots == 1 or len(self._queue) > slots:
            return _SECONDS
        return min(max(task.pace * len(task.span) / 4, _WORTH_SPLITTING), _SECONDS)

    def _next_task(self, shares: int) -> Task:
        """Take the next task, or one of its shares if workers would otherwise stand idle."""
        task = self._queue.popleft()
        brief = task.pace is not None and task.pace * len(task.span) < _WORTH_SPLITTING
        if shares < 2 or len(task.span) < 2 or brief:
            return task
        cut = task.span.start + max(len(task.span) // shares, 1)
        boundary = cut - cut % block_size(task.cell.n)
        cut = boundary if boundary > task.span.start else cut
        self._queue.append(replace(task, span=range(cut, task.span.stop)))
        return replace(task, span=range(task.span.start, cut))

    def _collect(self, task: Task, future: Future[Done]) -> None:
        try:
            done = future.result()
        except self.pool.lost:
            self._retry(task)
            return
        except (CancelledError, OSError) as error:
            message = f"the workers were lost ({error!r}). The same command carries on from here."
            raise RunError(message) from None
        began = time.perf_counter()
        self.store.add(task.cell.key, done.span, done.content)
        self.seconds.update({**done.seconds, "storing": time.perf_counter() - began})
        self.warnings.update(done.warnings)
        self.progress.advance(task, done)
        if rest := range(done.span.stop, task.span.stop):
            self._queue.append(replace(task, span=rest, pace=done.pace))

    def _retry(self, task: Task) -> None:
        place = task.cell.key, task.span.start
        self._losses[place] += 1
        if self._losses[place] >= _MOST_LOSSES:
            raise RunError(
                f"a worker died {_MOST_LOSSES} times, perhaps for lack of memory or in a plugin. "
                "What was stored is safe, and the same command carries on. Try fewer --jobs."
            )
        self._queue.append(task)
