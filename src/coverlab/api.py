"""Running and opening studies from Python. The commands are thin layers over this."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from coverlab.core.argument_types import StudyLike
from coverlab.report.documents import load_page_libraries, result_files
from coverlab.report.scores import Scores, score_study
from coverlab.results import Results
from coverlab.runner.deadline import NEVER, Deadline, OutOfTime
from coverlab.runner.pool import Pool
from coverlab.runner.progress import Progress
from coverlab.runner.run import discard, started
from coverlab.runner.shards import Shard, shard_record
from coverlab.spec.plan import Plan, plan_of
from coverlab.store.base import Store
from coverlab.store.folder import FolderStore
from coverlab.store.stored import StoredStudy

_PAGE_SECONDS, _PAGE_SHARE = 15, 0.25  # the most of a time limit that is kept back for the page


def run(
    study: StudyLike,
    *,
    out: str | Path | None = "results",
    name: str | None = None,
    jobs: int | None = None,
    replications: int | None = None,
    seed: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    report: bool = True,
    quiet: bool = False,
) -> Results:
    """Run a study, or the part of it that is not stored yet, and write its tables.

    Parameters
    ----------
    study : path or dict
        A study file, or a dict with the same keys.
    out : path or None
        The results go into `out/name`. With None they stay in memory, and no file is written.
    name : str, optional
        By default the file's stem, or "study" for a dict.
    jobs : int, optional
        The number of worker processes; by default, one for each core.
    replications, seed : int, optional
        In place of the study's.
    scheduler : str, optional
        The address of a Dask cluster, to use in place of this machine's cores.
    fresh : bool
        Whether to discard stored results first.
    report : bool
        Whether to write the figures and the page too.
    quiet : bool
        Whether to leave out messages and progress.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        For bad input, before anything is computed or written.

    Examples
    --------
    >>> import coverlab
    >>> study = {"population": "normal", "n": 10, "estimand": "mean", "methods": "student_t"}
    >>> results = coverlab.run(study, out=None, replications=100, quiet=True)
    >>> results.summary["replications"].tolist()
    [100]
    """
    plan = plan_of(study, {"replications": replications, "seed": seed})
    name = name or ("study" if isinstance(study, Mapping) else Path(study).stem)
    store = store_at(out, name)
    with Pool(jobs, scheduler) as pool:
        if fresh:
            discard(plan, store)
        return run_plan(plan, store, pool, report, Progress(name, quiet))


def store_at(out: str | Path | None, name: str) -> Store:
    return Store() if out is None else FolderStore(Path(out, name))


def load(folder: str | Path) -> Results:
    """Open the results that a run stored in a folder. It runs no plugin."""
    return Results(StoredStudy.open(Path(folder)))


def run_plan(
    plan: Plan,
    store: Store,
    pool: Pool,
    report: bool,
    progress: Progress,
    deadline: Deadline = NEVER,
    shards: Sequence[FolderStore] = (),
) -> Results:
    """Compute what a store and any shards lack, and write the study's files before a deadline."""
    report &= store.folder is not None
    earlier, published = (None, {}) if report else (store.manifest(), store.published_files())
    with started(plan, store, progress, pool) as this_run:
        if report:
            this_run.meanwhile = load_page_libraries
        page_seconds = min(_PAGE_SECONDS, _PAGE_SHARE * deadline.left) if report else 0
        this_run.complete(deadline.earlier(max(page_seconds, 0)), shards)
        stored, began = StoredStudy(store, this_run.manifest), time.perf_counter()
        scores, scored = score_study(stored, pool), time.perf_counter()
        files = _files(scores, report, deadline, progress) if store.folder else {}
        # The page and figures are still true if the study, its runs and its tables are the same.
        is_same = stored.manifest.describes_same(earlier) and files.items() <= published.items()
        store.publish(published if is_same else files)
        if this_run.record:
            this_run.record.seconds["scoring"] = round(scored - began, 4)
            this_run.record.seconds["reporting"] = round(time.perf_counter() - scored, 4)
    return Results(stored, plan, scores)


def run_in_memory(plan: Plan, pool: Pool) -> Results:
    """Run a study that is one step of another job, with no file and no message."""
    return run_plan(plan, Store(), pool, False, Progress("", quiet=True))


def _files(scores: Scores, page: bool, deadline: Deadline, progress: Progress) -> dict[str, bytes]:
    if not (page and deadline.is_set):
        return result_files(scores, page=page)
    from coverlab.report.page import page_files

    files = result_files(scores, page=False)
    try:
        with deadline.enforced():
            return files | page_files(scores)
    except OutOfTime:
        progress.say("no time was left for the figures and the page; `coverlab report` makes them")
        return files


def run_shard(
    plan: Plan,
    shard: Shard,
    store: Store,
    pool: Pool,
    deadline: Deadline,
    overrides: Mapping[str, Any],
    progress: Progress,
) -> bool:
    """Compute what a shard's store lacks. Return whether it finished before the deadline."""
    share = shard.share(plan)
    with started(plan, store, progress, pool, shard_record(plan, share, overrides)) as this_run:
        return this_run.complete_shard(share, deadline)
