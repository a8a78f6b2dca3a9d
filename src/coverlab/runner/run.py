"""Running, resuming and extending a study, which are one thing: compute what the store lacks."""

import datetime
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from coverlab.core import caps
from coverlab.errors import InputError
from coverlab.runner import precision
from coverlab.runner.answers import with_answers
from coverlab.runner.dispatch import Dispatcher, sharing_samples, tasks_for
from coverlab.runner.pool import Pool
from coverlab.runner.progress import Progress, duration
from coverlab.runner.reuse import remove_stale
from coverlab.runner.sensitivity import with_settled_truth
from coverlab.runner.tasks import Task
from coverlab.spec.cells import ESTIMATES, Cell
from coverlab.spec.plan import CellPlan, Plan, Wanted, check_all_apply, planned_replications
from coverlab.store.base import Store
from coverlab.store.manifest import (
    Manifest,
    RunRecord,
    as_json,
    cell_record,
    describe,
    relative_source,
    versions,
)

_MOST_WARNINGS = 10
_WORTH_WORKERS = 0.75  # counted seconds; less work takes less time than starting them


def check_destination(plan: Plan, store: Store, fresh: bool = False) -> None:
    """Refuse a folder with a newer store, or with the tables of a different study file."""
    earlier, folder = store.manifest(), store.folder
    if fresh or earlier is None or folder is None:
        return
    if earlier.made_elsewhere:
        raise InputError(f"{folder} holds scored results. Use another --out, or --fresh.")
    if earlier.source in (None, relative_source(plan.study.draft.path, folder)):
        return
    other = (folder.resolve() / earlier.source).resolve()
    if other.exists() and earlier.study != as_json(plan.study.draft):  # else it moved, or is a copy
        raise InputError(
            f"{folder} holds the results of a different study file, {other}. "
            "Rename this one, use another --out, or replace them with --fresh."
        )


def discard(plan: Plan, store: Store) -> None:
    """Remove a folder's stored results, and leave it as an unfinished run of this study."""
    check_destination(plan, store, fresh=True)
    with store.locked():
        _begin(plan, store, None)
        store.clear()


def _begin(plan: Plan, store: Store, earlier: Manifest | None) -> Manifest:
    """Mark the run as unfinished, so that the folder does not look as if it held its results."""
    manifest = describe(plan, store.folder)
    if earlier:
        manifest.runs, manifest.checked = earlier.runs, earlier.checked
        manifest.stale = earlier.stale
    store.save(manifest)
    store.publish({})
    return manifest


@contextmanager
def completed(
    plan: Plan, store: Store, progress: Progress, pool: Pool, meanwhile: Callable[[], object]
) -> Iterator[tuple[Manifest, RunRecord | None]]:
    """Compute what the store lacks; yield the manifest and this run's record, still locked.

    `meanwhile` is work for this process while the pool computes, and may be called more than once.
    """
    check_destination(plan, store)
    with store.locked():
        check_destination(plan, store)  # another run may have ended in between
        manifest = _begin(plan, store, store.manifest())
        with closing(progress), plan.entered():
            record = _Run(plan, store, manifest, progress, pool, meanwhile).complete()
        yield manifest, record
        store.save(manifest)


class _Run:
    def __init__(
        self,
        plan: Plan,
        store: Store,
        manifest: Manifest,
        progress: Progress,
        pool: Pool,
        meanwhile: Callable[[], object],
    ) -> None:
        self._plan, self._store, self._manifest = plan, store, manifest
        self._progress, self._pool, self._meanwhile = progress, pool, meanwhile
        self._dispatcher = Dispatcher(pool, store, progress)
        self._began = time.perf_counter()
        self._started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        self._computed = False

    def complete(self) -> RunRecord | None:
        plan, store, manifest = self._plan, self._store, self._manifest
        for note in plan.notes:
            self._progress.say(note)
        counts = [planned_replications(plan.study)] * len(plan.cells)
        wanted = [cell.wanted(counts[0]) for cell in plan.cells]
        rows = [(cell, [each for each, _ in some]) for cell, some in self._by_cell(wanted)]
        for message in remove_stale(store, manifest, self._pool, rows, self._meanwhile):
            self._progress.say(message)
        if plan.study.precision:
            counts = self._reach(plan.study.precision)
        else:
            self._compute(wanted)
        settled = [
            with_settled_truth(store, with_answers(store, cell, count), count)
            for cell, count in zip(plan.cells, counts, strict=True)
        ]
        check_all_apply(plan.study, settled)
        plan.study.draft.raise_mistakes()
        manifest.extras = sorted(set(plan.study.extras).union(*(cell.extras for cell in settled)))
        manifest.cells = list(map(cell_record, settled, counts))
        record = self._record() if self._computed else None
        manifest.runs += filter(None, [record])
        manifest.complete = True
        store.save(manifest)
        return record

    def _by_cell(self, wanted: Sequence[Wanted]) -> list[tuple[Cell, Wanted]]:
        by_key: dict[str, tuple[Cell, Wanted]] = {}
        for planned, some in zip(self._plan.cells, wanted, strict=True):  # two labels, one cell
            by_key.setdefault(planned.cell.key, (planned.cell, []))[1].extend(some)
        return list(by_key.values())

    def _reach(self, target: float) -> list[int]:
        cells, pilot = self._plan.cells, precision.pilot_span(target)
        rows = [precision.governing_rows(cell) for cell in cells]
        self._compute(
            [[(ESTIMATES, pilot), *((row.procedure, pilot) for row in some)] for some in rows],
            "pilot: ",
        )
        counts = [
            min(precision.needed_count(self._store, cell, pilot, is_pilot=True), caps.REPLICATIONS)
            if some
            else planned_replications(self._plan.study)
            for cell, some in zip(cells, rows, strict=True)
        ]
        while True:  # more than once only where the pilot was three standard errors out
            self._compute([cell.wanted(x) for cell, x in zip(cells, counts, strict=True)])
            revised = [self._revised(*each) for each in zip(cells, counts, strict=True)]
            if revised == counts:
                return counts
            counts = revised

    def _revised(self, cell: CellPlan, count: int) -> int:
        needed = precision.needed_count(self._store, cell, range(count), is_pilot=False)
        if needed > count == caps.REPLICATIONS:
            self._progress.say(
                f"{cell.cell.label} falls short of the precision at the cap of {count:,} "
                "replications"
            )
        return min(needed, caps.REPLICATIONS)

    def _compute(self, wanted: Sequence[Wanted], stage: str = "") -> None:
        cells = self._by_cell(wanted)
        tasks = [task for cell, some in cells for task in self._missing(cell, some)]
        if self._store.damaged:
            self._progress.say(f"{len(self._store.damaged)} damaged store files will be recomputed")
        self._store.tidy()
        self._store.damaged.clear()
        total = sum(_count(some) for _, some in cells)
        new = sum(_count([(each, task.span) for each in task.procedures]) for task in tasks)
        if not tasks:
            self._progress.say(f"{stage}reused all {total:,} results; nothing to compute")
            return
        self._pool.is_wanted |= sum(task.counted_seconds for task in tasks) >= _WORTH_WORKERS
        self._progress.say(
            f"{stage}reused {total - new:,} of {total:,} results; computing {new:,} on {self._pool}"
        )
        self._computed = True
        self._dispatcher.run(sharing_samples(tasks), self._meanwhile)

    def _missing(self, cell: Cell, wanted: Wanted) -> list[Task]:
        gaps = [(each, self._store.missing(cell.key, each.key, span)) for each, span in wanted]
        return tasks_for(cell, gaps)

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


def _count(wanted: Wanted) -> int:
    """Count results as a user would: one for each replication of each row."""
    longest: dict[str, int] = {}
    for procedure, span in wanted:
        if procedure is not ESTIMATES:
            longest[procedure.key] = max(longest.get(procedure.key, 0), len(span))
    return sum(longest.values())
