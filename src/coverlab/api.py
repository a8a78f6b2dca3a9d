"""Running and opening studies from Python. The commands are thin layers over this."""

import time
from collections.abc import Mapping
from pathlib import Path

from coverlab.report.documents import load_page_libraries, result_files
from coverlab.report.scores import score_study
from coverlab.results import Results
from coverlab.runner.pool import Pool
from coverlab.runner.progress import Progress
from coverlab.runner.run import completed, discard
from coverlab.spec.plan import Plan, Source, plan_of
from coverlab.store.base import Store
from coverlab.store.folder import FolderStore
from coverlab.store.stored import StoredStudy


def run(
    study: Source,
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


def run_plan(plan: Plan, store: Store, pool: Pool, report: bool, progress: Progress) -> Results:
    meanwhile = load_page_libraries if report and store.folder else lambda: None
    earlier, published = (None, {}) if report else (store.manifest(), store.published_files())
    with completed(plan, store, progress, pool, meanwhile) as (manifest, this_run):
        stored, began = StoredStudy(store, manifest), time.perf_counter()
        scores, scored = score_study(stored, pool), time.perf_counter()
        files = result_files(scores, page=report) if store.folder else {}
        # The page and figures are still true if the study, its runs and its tables are the same.
        is_same = manifest.describes_same(earlier) and files.items() <= published.items()
        store.publish(published if is_same else files)
        if this_run:
            this_run.seconds["scoring"] = round(scored - began, 4)
            this_run.seconds["reporting"] = round(time.perf_counter() - scored, 4)
    return Results(stored, plan, scores)
