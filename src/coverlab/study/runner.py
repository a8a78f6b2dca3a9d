"""Running, resuming and extending a study, which are one thing: compute what the store lacks."""

import datetime
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from coverlab import limits
from coverlab.errors import InputError
from coverlab.scoring.rates import mcse
from coverlab.study import precision
from coverlab.study.dispatch import Dispatcher, missing_tasks
from coverlab.study.manifest import Manifest, RunRecord, describe, relative_source, versions
from coverlab.study.measures import ESTIMATES, Measure
from coverlab.study.plan import Plan, PlannedCell, planned_replications
from coverlab.study.pools import Pool
from coverlab.study.progress import Progress, duration
from coverlab.study.store import Store

_MOST_WARNINGS = 10

Wanted = list[tuple[Measure, range]]


def check_destination(plan: Plan, folder: Path, fresh: bool = False) -> None:
    """Refuse a folder with a newer store, or with the tables of a different study file."""
    earlier = Store(folder).manifest()
    source = relative_source(plan.study.document.path, folder)
    if fresh or earlier is None or earlier.source in (None, source):
        return
    other = (folder.resolve() / earlier.source).resolve()
    if other.exists() and earlier.study != plan.study.document.data:  # else it moved, or is a copy
        raise InputError(
            f"{folder} holds the results of a different study file, {other}. "
            "Rename this one, use another --out, or replace them with --fresh."
        )


def discard(plan: Plan, folder: Path) -> None:
    """Remove a folder's stored results, and leave it as an unfinished run of this study."""
    store = Store(folder)
    check_destination(plan, folder, fresh=True)
    with store.locked():
        _begin(plan, store, [])
        store.clear()


def _begin(plan: Plan, store: Store, earlier_runs: list[RunRecord]) -> Manifest:
    """Mark the run as unfinished, so that the folder does not look as if it held its results."""
    counts = [planned_replications(plan.study)] * len(plan.cells)
    manifest = describe(plan, store.folder, counts)
    manifest.runs = earlier_runs
    store.save(manifest)
    store.publish({})
    return manifest


@contextmanager
def completed(
    plan: Plan, folder: Path, progress: Progress, pool: Pool, meanwhile: Callable[[], object]
) -> Iterator[tuple[Store, Manifest, RunRecord | None]]:
    """Compute what the store lacks; yield it, still locked, with this run's record if any.

    `meanwhile` is work for this process while the pool computes, and may be called more than once.
    """
    store = Store(folder)
    check_destination(plan, folder)
    with store.locked():
        check_destination(plan, folder)  # another run may have ended in between
        earlier = store.manifest()
        run = _Run(plan, store, progress, pool, meanwhile)
        with closing(progress):
            manifest = run.complete(earlier.runs if earlier else [])
        yield store, manifest, manifest.runs[-1] if run.computed else None
        store.save(manifest)


class _Run:
    def __init__(
        self,
        plan: Plan,
        store: Store,
        progress: Progress,
        pool: Pool,
        meanwhile: Callable[[], object],
    ) -> None:
        self._plan, self._store, self._progress, self._pool = plan, store, progress, pool
        self._meanwhile = meanwhile
        self._dispatcher = Dispatcher(pool, store, progress)
        self._began = time.perf_counter()
        self._started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        self.computed = False

    def complete(self, earlier_runs: list[RunRecord]) -> Manifest:
        plan, store = self._plan, self._store
        for note in plan.notes:
            self._progress.say(note)
        manifest = _begin(plan, store, earlier_runs)
        if plan.study.precision:
            manifest = describe(plan, store.folder, self._reach(plan.study.precision))
        else:
            count = planned_replications(plan.study)
            self._compute([_wanted(cell, count) for cell in plan.cells])
        manifest.runs = [*earlier_runs, self._record()] if self.computed else earlier_runs
        manifest.complete = True
        store.save(manifest)
        return manifest

    def _reach(self, target: float) -> list[int]:
        cells, pilot = self._plan.cells, precision.pilot_span(target)
        rows = [precision.governing_rows(cell) for cell in cells]
        self._compute(
            [[(ESTIMATES, pilot), *((row.measure, pilot) for row in some)] for some in rows],
            "pilot: ",
        )
        counts = [
            precision.pilot_count(self._store, cell, pilot, target)
            if some
            else planned_replications(self._plan.study)
            for cell, some in zip(cells, rows, strict=True)
        ]
        while True:  # more than once only where the pilot was three standard errors out
            self._compute([_wanted(*each) for each in zip(cells, counts, strict=True)])
            revised = [self._revised(*each, target) for each in zip(cells, counts, strict=True)]
            if revised == counts:
                return counts
            counts = revised

    def _revised(self, cell: PlannedCell, count: int, target: float) -> int:
        rate = precision.worst_tail(self._store, cell, range(count))
        if mcse(rate, count) <= target:
            return count
        if count == limits.REPLICATIONS:
            self._progress.say(
                f"{cell} falls short of the precision at the cap of {count:,} replications"
            )
        return precision.count_for(target, rate, count)

    def _compute(self, wanted: Sequence[Wanted], stage: str = "") -> None:
        by_key: dict[str, tuple[PlannedCell, Wanted]] = {}
        for planned, some in zip(self._plan.cells, wanted, strict=True):  # two labels, one cell
            by_key.setdefault(planned.cell.key, (planned, []))[1].extend(some)
        tasks = [t for p, some in by_key.values() for t in missing_tasks(self._store, p.cell, some)]
        if self._store.damaged:
            self._progress.say(f"{len(self._store.damaged)} damaged store files will be recomputed")
        self._store.tidy()
        self._store.damaged.clear()
        total = sum(_count(some) for _, some in by_key.values())
        new = sum(_count([(each, task.span) for each in task.measures]) for task in tasks)
        if not tasks:
            self._progress.say(f"{stage}reused all {total:,} results; nothing to compute")
            return
        pool = self._dispatcher.pool = self._pool.for_tasks(tasks)
        self._progress.say(
            f"{stage}reused {total - new:,} of {total:,} results; computing {new:,} on {pool}"
        )
        self.computed = True
        self._dispatcher.run(tasks, self._meanwhile)

    def _record(self) -> RunRecord:
        dispatcher, elapsed = self._dispatcher, time.perf_counter() - self._began
        self._progress.close()
        for warning, count in dispatcher.warnings.most_common(_MOST_WARNINGS):
            self._progress.say(f"warning ({count:,} times) from {warning}")
        self._progress.say(f"computed in {duration(elapsed)}")
        seconds = {"planning": self._plan.seconds, **dispatcher.seconds, "running": elapsed}
        return RunRecord(
            started=self._started,
            versions=versions(),
            platform=platform.platform(),
            workers=str(dispatcher.pool),
            seconds={stage: round(value, 4) for stage, value in seconds.items()},
            warnings=dict(dispatcher.warnings),
        )


def _wanted(planned: PlannedCell, count: int) -> Wanted:
    rows = [(row.measure, range(row.replications(count))) for row in planned.rows]
    return [(ESTIMATES, range(count)), (ESTIMATES, planned.apart(count)), *rows]


def _count(wanted: Wanted) -> int:
    """Count results as a user would: one for each replication of each row."""
    longest: dict[str, int] = {}
    for measure, span in wanted:
        if measure is not ESTIMATES:
            longest[measure.key] = max(longest.get(measure.key, 0), len(span))
    return sum(longest.values())
