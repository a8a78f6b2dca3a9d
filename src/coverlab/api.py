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
from coverlab.store.folder import FolderStore
from coverlab.store.stored import StoredStudy


def run(
    study: Source,
    *,
    out: str | Path = "results",
    name: str | None = None,
    jobs: int | None = None,
    replications: int | None = None,
    seed: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    report: bool = True,
    quiet: bool = False,
) -> Results:
    """Compute what `out/name` lacks of a study file or dict, and write its tables there.

    `name` defaults to the file's stem, or to "study" for a dict. `jobs` defaults to all cores;
    `scheduler` is the address of a Dask cluster to use in their place. `fresh` discards stored
    results first. `report=False` leaves out the figures and the page.
    Bad input raises `InputError` before anything is computed or written.
    """
    plan = plan_of(study, {"replications": replications, "seed": seed})
    name = name or ("study" if isinstance(study, Mapping) else Path(study).stem)
    with Pool(jobs, scheduler) as pool:
        if fresh:
            discard(plan, Path(out, name))
        return run_plan(plan, Path(out, name), pool, report, quiet)


def load(folder: str | Path) -> Results:
    """Open the results that a run stored in a folder. It runs no plugin."""
    return Results(StoredStudy.open(Path(folder)))


def run_plan(plan: Plan, folder: Path, pool: Pool, report: bool, quiet: bool = False) -> Results:
    progress = Progress(folder.name, quiet)
    meanwhile = load_page_libraries if report else lambda: None
    before = FolderStore(folder)
    earlier, published = (None, {}) if report else (before.manifest(), before.published_files())
    with completed(plan, folder, progress, pool, meanwhile) as (store, manifest, this_run):
        stored, began = StoredStudy(store, manifest), time.perf_counter()
        scores, scored = score_study(stored, pool), time.perf_counter()
        files = result_files(scores, page=report)
        # The page and figures are still true if the study, its runs and its tables are the same.
        is_same = manifest.describes_same(earlier) and files.items() <= published.items()
        store.publish(published if is_same else files)
        if this_run:
            this_run.seconds["scoring"] = round(scored - began, 4)
            this_run.seconds["reporting"] = round(time.perf_counter() - scored, 4)
    return Results(stored, plan, scores)
