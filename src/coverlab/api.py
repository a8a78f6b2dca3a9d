"""Running and opening studies from Python. The commands call these functions."""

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

_PAGE_SECONDS, _PAGE_SHARE = 15, 0.25  # the most time that is reserved for the report page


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
    """Run a simulation study and return its results.

    Replications that are already stored in the results folder are reused, so a second
    call computes only what is new. The results do not depend on the number of jobs.

    Parameters
    ----------
    study : str, Path or dict
        The path of a study file, or a dict with the same keys. A dict may also contain
        Python objects: functions, frozen SciPy distributions, arrays and DataFrames.
    out : str, Path or None, default "results"
        The results are written to the folder `out/name`. If None, they are kept in
        memory and no file is written.
    name : str, optional
        The name of the results folder. The default is the name of the study file
        without its extension, or "study" for a dict.
    jobs : int, optional
        The number of worker processes. The default is one for each core, or the
        `n_jobs` of an active `joblib.parallel_config`.
    replications : int, optional
        The number of replications in each cell, in place of the study's value.
    seed : int, optional
        The random seed, in place of the study's value.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers are used in place of local processes.
    fresh : bool, default False
        If True, discard the stored results first.
    report : bool, default True
        If True, write the figures and `report.html` as well as the tables.
    quiet : bool, default False
        If True, print no messages and no progress bar.

    Returns
    -------
    Results
        The tables, figures and replications of the study.

    Raises
    ------
    InputError
        If the study or an argument is invalid. The message lists every mistake found.
    RunError
        If the run cannot continue, for example because a plugin fails on every sample.

    See Also
    --------
    load : Open results that are already stored.
    score : Score replications that were computed by other software.

    Examples
    --------
    A list of values gives one cell for each value.

    >>> import coverlab
    >>> study = {"population": "exponential", "n": [10, 40], "estimand": "mean",
    ...          "methods": ["student_t", "percentile"]}
    >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
    >>> results.summary[["n", "method", "miss_left", "miss_right", "coverage"]]
        n      method  miss_left  miss_right  coverage
    0  10   student_t      0.110       0.005     0.885
    1  10  percentile      0.140       0.040     0.820
    2  40   student_t      0.045       0.010     0.945
    3  40  percentile      0.045       0.025     0.930

    A method may be an ordinary function of the sample and the level.

    >>> def three_errors(sample, level):
    ...     margin = 3 * sample.std(ddof=1) / len(sample) ** 0.5
    ...     return sample.mean() - margin, sample.mean() + margin
    >>> study["methods"] = three_errors
    >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
    >>> results.summary["coverage"].tolist()
    [0.93, 0.99]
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
    """Open the stored results of a study.

    No replication is computed, and no plugin is run.

    Parameters
    ----------
    folder : str or Path
        The folder that `run` or `score` wrote, such as "results/study".

    Returns
    -------
    Results
        The tables, figures and replications of the study.

    Raises
    ------
    InputError
        If the folder contains no results that this version of coverlab can read.

    See Also
    --------
    run : Run a study.

    Examples
    --------
    >>> import coverlab
    >>> study = {"population": "normal", "n": 10, "estimand": "mean",
    ...          "methods": "student_t", "replications": 200}
    >>> coverlab.run(study, name="demo", jobs=1, report=False, quiet=True).folder.parts
    ('results', 'demo')
    >>> results = coverlab.load("results/demo")
    >>> results.summary[["method", "replications", "coverage"]]
          method  replications  coverage
    0  student_t           200      0.98
    """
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
    """Compute the missing replications, and write the study's files before the deadline."""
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
        # The earlier page and figures remain valid if the study, runs and tables are unchanged.
        is_unchanged = (
            stored.manifest.describes_same(earlier) and files.items() <= published.items()
        )
        store.publish(published if is_unchanged else files)
        if this_run.record:
            this_run.record.seconds["scoring"] = round(scored - began, 4)
            this_run.record.seconds["reporting"] = round(time.perf_counter() - scored, 4)
    return Results(stored, plan, scores)


def run_in_memory(plan: Plan, pool: Pool) -> Results:
    """Run a study as one step of another task, without writing files or printing messages."""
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
        progress.say(
            "no time was left for the figures and the page; run `coverlab report` to write them"
        )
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
    """Compute a shard's missing replications. Return whether all finished before the deadline."""
    share = shard.share(plan)
    with started(plan, store, progress, pool, shard_record(plan, share, overrides)) as this_run:
        return this_run.complete_shard(share, deadline)
