"""Running, resuming and extending a study. All three compute what is missing from the store."""

import datetime
import math
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from fractions import Fraction

from coverlab.core import caps
from coverlab.errors import InputError
from coverlab.runner import precision
from coverlab.runner.deadline import NEVER, Deadline, OutOfTime, required_before_deadline
from coverlab.runner.dispatch import Dispatcher, merged_by_samples, tasks_for
from coverlab.runner.partial import Budget, cut_to_stored, reporting_seconds, rounds, stored_share
from coverlab.runner.pool import Pool
from coverlab.runner.progress import Progress, duration
from coverlab.runner.reuse import remove_stale
from coverlab.runner.run_facts import with_run_facts
from coverlab.runner.sensitivity import with_refined_truth
from coverlab.runner.tasks import Task
from coverlab.spec.cells import ESTIMATES, Cell
from coverlab.spec.plan import CellPlan, Plan, Wanted, check_all_apply, planned_replications
from coverlab.store.base import Store
from coverlab.store.folder import FolderStore
from coverlab.store.manifest import (
    Manifest,
    RunRecord,
    ShardRecord,
    as_json,
    cell_record,
    describe,
    relative_source,
    versions,
)

_MAX_WARNINGS_SHOWN = 10
_MIN_SECONDS_FOR_WORKERS = 0.75  # estimated seconds; less work does not justify starting workers


def check_destination(plan: Plan, store: Store, fresh: bool = False) -> None:
    """Reject a folder that has a newer store, or the tables of a different study file."""
    earlier, folder = store.manifest(), store.folder
    if fresh or earlier is None or folder is None:
        return
    if earlier.made_elsewhere:
        raise InputError(
            f"{folder} contains scored results that were computed outside coverlab. Use another "
            "--out, or replace them with --fresh."
        )
    if earlier.source in (None, relative_source(plan.study.draft.path, folder)):
        return
    other = (folder.resolve() / earlier.source).resolve()
    # Otherwise the study file was moved or copied.
    if other.exists() and earlier.study != as_json(plan.study.draft):
        raise InputError(
            f"{folder} contains the results of a different study file, {other}. Rename this study "
            "file, use another --out, or replace the results with --fresh."
        )


def discard(plan: Plan, store: Store) -> None:
    """Remove a folder's stored results, and mark the folder as an unfinished run of this study."""
    check_destination(plan, store, fresh=True)
    with store.locked():
        _begin(plan, store, None)
        store.clear()


def _begin(
    plan: Plan, store: Store, earlier: Manifest | None, shard: ShardRecord | None = None
) -> Manifest:
    """Mark the run as unfinished, so that the folder does not appear to have its results."""
    manifest = describe(plan, store.folder)
    manifest.shard = shard
    if earlier:
        manifest.runs, manifest.checked = earlier.runs, earlier.checked
        manifest.stale = earlier.stale
    store.save(manifest)
    store.publish({})
    return manifest


@contextmanager
def started(
    plan: Plan, store: Store, progress: Progress, pool: Pool, shard: ShardRecord | None = None
) -> Iterator["Run"]:
    """Lock a store for a run, and mark the run as unfinished."""
    check_destination(plan, store)
    with store.locked():
        check_destination(plan, store)  # another run may have ended in between
        manifest = _begin(plan, store, store.manifest(), shard)
        for note in plan.notes:
            progress.say(note)
        yield Run(plan, store, manifest, progress, pool)
        store.save(manifest)


class Run:
    def __init__(
        self, plan: Plan, store: Store, manifest: Manifest, progress: Progress, pool: Pool
    ) -> None:
        self.manifest = manifest
        self.record: RunRecord | None = None  # set at the end, if the run computed anything
        self.meanwhile: Callable[[], object] = lambda: None  # called while workers compute
        self._plan, self._store, self._progress, self._pool = plan, store, progress, pool
        self._dispatcher = Dispatcher(pool, store, progress)
        self._deadline = NEVER
        self._counts = [planned_replications(plan.study)] * len(plan.cells)
        self._began = time.perf_counter()
        self._started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        self._computed = False

    def complete(self, deadline: Deadline = NEVER, shards: Sequence[FolderStore] = ()) -> None:
        """Compute what the store and shards are missing, leaving time to score by the deadline."""
        plan, store, manifest = self._plan, self._store, self.manifest
        with (
            self._working(deadline),
            required_before_deadline("any row had a complete replication"),
        ):
            self._remove_stale(self._wanted())
            for shard in shards:
                self._merge_shard(shard)
            try:
                if plan.study.precision:
                    self._reach_precision(plan.study.precision)
                else:
                    self._compute_replications()
                cells = list(zip(plan.cells, self._counts, strict=True))
            except OutOfTime:
                cells = self._finished_so_far()
            settled = [with_refined_truth(store, with_run_facts(store, x, k), k) for x, k in cells]
        if not manifest.is_partial:
            check_all_apply(plan.study, settled)
            plan.study.draft.raise_mistakes()
        manifest.extras = sorted(set(plan.study.extras).union(*(cell.extras for cell in settled)))
        manifest.cells = list(map(cell_record, settled, (count for _, count in cells)))
        manifest.complete = True
        self._end()

    def complete_shard(self, share: Sequence[Wanted], deadline: Deadline) -> bool:
        """Compute a shard's missing results. Return whether the shard finished in time."""
        assert self.manifest.shard
        with self._working(deadline):
            self._remove_stale(share)
            with suppress(OutOfTime):
                self._compute(share)
                self.manifest.shard.finished = True
        self._end()
        return self.manifest.shard.finished

    @contextmanager
    def _working(self, deadline: Deadline) -> Iterator[None]:
        self._deadline = deadline
        if deadline.is_set:
            self._budget()
        try:
            with closing(self._progress), self._plan.entered():
                yield
        finally:
            self._pool.deadline = NEVER

    def _budget(self) -> Budget:
        """Make the pool stop in time to report the stored results, and return the time budget."""
        reported = [] if self.manifest.shard else self._plan.cells
        fixed, growing = reporting_seconds(self._store, reported)
        self._pool.deadline = self._deadline.earlier(fixed + growing)
        computing = self._dispatcher.seconds.total() / max(self._pool.workers, 1)
        return Budget(self._pool.deadline.left, computing + growing)

    def _wanted(self, share: Fraction = Fraction(1)) -> list[Wanted]:
        return [x.wanted(k, share) for x, k in zip(self._plan.cells, self._counts, strict=True)]

    def _remove_stale(self, wanted: Sequence[Wanted]) -> None:
        rows = [(cell, [each for each, _ in some]) for cell, some in self._by_cell(wanted)]
        with required_before_deadline("the stored results were checked"):
            messages = remove_stale(self._store, self.manifest, self._pool, rows, self.meanwhile)
        for message in messages:
            self._progress.say(message)

    def _merge_shard(self, shard: FolderStore) -> None:
        shard.copy_to(self._store, (each.cell.key for each in self._plan.cells))
        runs = theirs.runs if (theirs := shard.manifest()) else []
        self.manifest.runs += [each for each in runs if each not in self.manifest.runs]

    def _compute_replications(self) -> None:
        """Compute each cell's replications. Under a deadline, advance all cells evenly."""
        if not self._deadline.is_set:
            return self._compute(self._wanted())
        tasks, most = self._announce_tasks(self._wanted()), max(self._counts)
        if not tasks:
            return None
        cells = zip(self._plan.cells, self._counts, strict=True)
        first = done = min(int(most * min(stored_share(self._store, *x) for x in cells)), most - 1)
        fewest = math.ceil(self._pool.workers / len(tasks)) or 1
        for count in rounds(range(first, most), fewest, self._budget):
            stretch = (done - first) / (most - first), (count - first) / (most - first)
            missing = self._missing(self._wanted(Fraction(count, most)))
            self._dispatcher.run(merged_by_samples(missing), self.meanwhile, stretch)
            done = count
        return None

    def _finished_so_far(self) -> list[tuple[CellPlan, int]]:
        """Return the cells that have any replications, each with its number of replications."""
        pairs = zip(self._plan.cells, self._counts, strict=True)
        cells = [each for pair in pairs if (each := cut_to_stored(self._store, *pair))[1]]
        if not cells:
            raise OutOfTime
        self.manifest.is_partial = True
        self._progress.say("stopped at the time limit, so the results are partial")
        return cells

    def _by_cell(self, wanted: Sequence[Wanted]) -> list[tuple[Cell, Wanted]]:
        by_key: dict[str, tuple[Cell, Wanted]] = {}
        for planned, some in zip(self._plan.cells, wanted, strict=True):  # labels may share a cell
            by_key.setdefault(planned.cell.key, (planned.cell, []))[1].extend(some)
        return list(by_key.values())

    def _reach_precision(self, target: float) -> None:
        cells, pilot = self._plan.cells, precision.pilot_span(target)
        rows = [precision.governing_rows(cell) for cell in cells]
        self._compute(
            [[(ESTIMATES, pilot), *((row.procedure, pilot) for row in some)] for some in rows],
            "pilot: ",
        )
        self._counts = [
            min(precision.needed_count(self._store, cell, pilot, is_pilot=True), caps.REPLICATIONS)
            if some
            else planned_replications(self._plan.study)
            for cell, some in zip(cells, rows, strict=True)
        ]
        while True:  # repeats only if the pilot was wrong by three standard errors
            self._compute_replications()
            revised = [self._revised_count(*each) for each in zip(cells, self._counts, strict=True)]
            if revised == self._counts:
                return
            self._counts = revised

    def _revised_count(self, cell: CellPlan, count: int) -> int:
        needed = precision.needed_count(self._store, cell, range(count), is_pilot=False)
        if needed > count == caps.REPLICATIONS:
            self._progress.say(
                f"{cell.cell.label} does not reach the requested precision at the maximum of "
                f"{count:,} replications"
            )
        return min(needed, caps.REPLICATIONS)

    def _compute(self, wanted: Sequence[Wanted], stage: str = "") -> None:
        if tasks := self._announce_tasks(wanted, stage):
            self._dispatcher.run(tasks, self.meanwhile)

    def _announce_tasks(self, wanted: Sequence[Wanted], stage: str = "") -> list[Task]:
        """Report how many results are reused, and return tasks for the rest."""
        tasks = self._missing(wanted)
        if self._store.damaged:
            self._progress.say(f"{len(self._store.damaged)} damaged store files will be recomputed")
        self._store.tidy()
        self._store.damaged.clear()
        total = sum(_count(some) for _, some in self._by_cell(wanted))
        new = sum(_count([(each, task.span) for each in task.procedures]) for task in tasks)
        if not tasks:
            self._progress.say(f"{stage}reused all {total:,} results; nothing to compute")
            return []
        self._pool.is_wanted |= (
            sum(task.estimated_seconds for task in tasks) >= _MIN_SECONDS_FOR_WORKERS
        )
        self._progress.say(
            f"{stage}reused {total - new:,} of {total:,} results; computing {new:,} on {self._pool}"
        )
        self._computed = True
        self._progress.start()
        return merged_by_samples(tasks)

    def _missing(self, wanted: Sequence[Wanted]) -> list[Task]:
        tasks = []
        for cell, some in self._by_cell(wanted):
            gaps = [(each, self._store.missing(cell.key, each.key, span)) for each, span in some]
            tasks += tasks_for(cell, gaps)
        return tasks

    def _end(self) -> None:
        if self._computed:
            self.record = self._record()
            self.manifest.runs.append(self.record)
        self._store.save(self.manifest)

    def _record(self) -> RunRecord:
        dispatcher, elapsed = self._dispatcher, time.perf_counter() - self._began
        for warning, count in dispatcher.warnings.most_common(_MAX_WARNINGS_SHOWN):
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
