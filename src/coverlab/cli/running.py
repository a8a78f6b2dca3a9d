"""The commands that compute a study: `run`, `merge` for its shards, and `solve`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coverlab.cli.common import (
    RESUME,
    Format,
    Jobs,
    OutputFormat,
    Replications,
    Seed,
    Studies,
    if_interrupted,
    show,
    width,
)
from coverlab.core.memory import importing_libraries
from coverlab.errors import InputError
from coverlab.runner.deadline import NEVER, Deadline, essential, seconds_in

if TYPE_CHECKING:
    from coverlab.results import Results
    from coverlab.runner.pool import Pool
    from coverlab.spec.plan import Plan

Out = Annotated[Path, typer.Option(help="Each study's results are in OUT/<file stem>/.")]
Report = Annotated[bool, typer.Option(help="Also write figures and report.html.")]
_START_AND_EXIT = 1.0  # seconds of a time limit that Python itself may take


def run(
    studies: Studies,
    out: Out = Path("results"),
    jobs: Jobs = None,
    replications: Replications = None,
    seed: Seed = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    shard: Annotated[
        str | None,
        typer.Option(metavar="K/N", help="Compute only the K-th of N shares, for `merge` to join."),
    ] = None,
    max_time: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Stop within 2h, 90m or 30s, say. A rerun goes on."),
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Discard stored results first.")] = False,
    report: Report = True,
) -> None:
    """Compute what the store lacks, and print and write the tables."""
    deadline = NEVER if max_time is None else Deadline.after(seconds_in(max_time) - _START_AND_EXIT)
    with if_interrupted("Nothing was computed yet: run the same command again."):
        from coverlab.runner.pool import Pool

        folders, overrides = _folders(studies, out), {"replications": replications, "seed": seed}
        with Pool(jobs, scheduler) as pool:
            pool.start_early()
            _run_all(folders, overrides, pool, shard, deadline, fresh, report)


def _run_all(
    folders: dict[Path, Path],
    overrides: dict[str, Any],
    pool: "Pool",
    shard_text: str | None,
    deadline: Deadline,
    fresh: bool,
    report: bool,
) -> None:
    with importing_libraries():
        from coverlab.api import run_plan, run_shard
        from coverlab.runner.progress import Progress
        from coverlab.runner.run import check_destination, discard
        from coverlab.runner.shards import Shard
        from coverlab.store.folder import SHARDS, FolderStore

    shard = None if shard_text is None else Shard.read(shard_text)
    store_in = shard.store_in if shard else FolderStore
    with pool.watchdog.over_this_process(), essential("the study was planned"), deadline.enforced():
        studies = list(zip(plans_of(list(folders), overrides), folders.values(), strict=True))
    for plan, folder in studies:
        check_destination(plan, store_in(folder), fresh)
        if shard:
            shard.share(plan)  # it may refuse the study
    if fresh:  # all at once, or resuming would take up the old results of the later ones
        for plan, folder in studies:
            discard(plan, store_in(folder))
    resume = RESUME.replace("command", "command, without --fresh,") if fresh else RESUME
    with if_interrupted(resume), pool.watchdog.over_this_process():
        for (plan, folder), own in zip(studies, _in_turns(deadline, len(studies)), strict=True):
            store, progress = store_in(folder), Progress(folder.name)
            if shard is None:
                if (folder / SHARDS).is_dir():
                    progress.say("this run does not use the shards. `coverlab merge` takes them in")
                _show(run_plan(plan, store, pool, report, progress, own), folder)
            elif run_shard(plan, shard, store, pool, own, overrides, progress):
                progress.say(f"shard {shard} is in {store}. `coverlab merge` joins all the shards")
            else:
                progress.say(f"shard {shard} stopped at the time limit, unfinished. {resume}")


def _in_turns(deadline: Deadline, count: int) -> Iterator[Deadline]:
    """Give each of some studies, as it starts, an equal part of the time that is left."""
    for remaining in range(count, 0, -1):
        yield Deadline.after(deadline.left / remaining)


def _show(results: "Results", folder: Path) -> None:
    from coverlab.report.documents import text_report

    print(text_report(results.scores, width()), flush=True)
    print(f"{folder.name}: results are in {folder}", file=sys.stderr)


def merge(
    studies: Studies,
    out: Out = Path("results"),
    replications: Replications = None,
    seed: Seed = None,
    report: Report = True,
) -> None:
    """Join the shards of `run --shard`, and print and write the tables of a single run.

    The seed and the replications are by default those that the shards were given.
    """
    given = {"replications": replications, "seed": seed}
    overrides = {name: value for name, value in given.items() if value is not None}
    with if_interrupted("Nothing is lost: run the same command again."):
        from coverlab.api import run_plan
        from coverlab.runner.pool import Pool
        from coverlab.runner.progress import Progress
        from coverlab.runner.shards import Shards
        from coverlab.spec.draft import read_draft
        from coverlab.spec.plan import plan_of
        from coverlab.store.folder import FolderStore

        for path, folder in _folders(studies, out).items():
            draft, shards = read_draft(path), Shards.in_folder(folder)
            plan, progress = plan_of(draft, shards.overrides | overrides), Progress(folder.name)
            with plan.entered():
                stores = shards.checked(plan)
            progress.say(f"merging {shards.total:,} shards")
            with Pool(jobs=1) as pool:
                results = run_plan(plan, FolderStore(folder), pool, report, progress, shards=stores)
            _show(results, folder)


def solve(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A study file (YAML).")],
    factor: Annotated[
        str, typer.Option("--for", metavar="FACTOR", help="n, level, or such as population.mean.")
    ],
    measure: Annotated[str, typer.Option(metavar="NAME", help="Such as rejection or coverage.")],
    target: Annotated[str, typer.Option(metavar="NUMBER", help="The value that it should reach.")],
    between: Annotated[
        tuple[str, str], typer.Option(metavar="LOW HIGH", help="The range of the factor to search.")
    ],
    form: Format = OutputFormat.TEXT,
    jobs: Jobs = None,
    replications: Replications = None,
    seed: Seed = None,
) -> None:
    """Find where a measure reaches a target, such as the n that gives a power of 0.8."""
    with if_interrupted("`solve` stores nothing, so it would start again."):
        from coverlab.report.table import Document
        from coverlab.solving import solve as solving

        asked: list[Any] = [factor, measure, target, between]  # its numbers are read from text
        overrides: dict[str, Any] = {"replications": replications, "seed": seed}
        frame = solving.solve(study, *asked, jobs=jobs, **overrides)
    show(form, Document(study.stem, [], [solving.solution_table(frame)]), frame)


def plans_of(paths: list[Path], overrides: dict[str, Any]) -> list["Plan"]:
    """Plan every study, or raise the mistakes of all of them."""
    from coverlab.spec.plan import plan_of

    plans, mistakes = [], []
    for path in paths:
        try:
            plans.append(plan_of(path, overrides))
        except InputError as error:
            mistakes.append(str(error))
    if mistakes:
        raise InputError("\n".join(dict.fromkeys(mistakes)))
    return plans


def _folders(studies: list[Path], out: Path) -> dict[Path, Path]:
    """Return each study's folder. Stems must differ by more than letter case."""
    by_stem: dict[str, Path] = {}
    for path in studies:
        other = by_stem.setdefault(path.stem.casefold(), path)
        if other.resolve() != path.resolve():
            raise InputError(
                f"{other} and {path} would both write {out / path.stem}. "
                "Rename one, or run them with different --out folders."
            )
    return {path: out / path.stem for path in by_stem.values()}
