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
    Report,
    Seed,
    Studies,
    if_interrupted,
    show,
    width,
)
from coverlab.core.memory import importing_libraries
from coverlab.errors import InputError
from coverlab.runner.deadline import NEVER, Deadline, required_before_deadline, seconds_in

if TYPE_CHECKING:
    from coverlab.results import Results
    from coverlab.runner.pool import Pool
    from coverlab.spec.plan import Plan

Out = Annotated[
    Path,
    typer.Option(
        metavar="FOLDER",
        help="Store each study's results in a subfolder of this folder, named after the study "
        "file.",
    ),
]
_OVERHEAD_SECONDS = 1.0  # seconds of a time limit that are reserved for Python to start and exit


def run(
    studies: Studies,
    out: Out = Path("results"),
    jobs: Jobs = None,
    replications: Replications = None,
    seed: Seed = None,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Run on the Dask cluster whose scheduler has this address, such as "
            "`tcp://HOST:8786`.",
        ),
    ] = None,
    shard: Annotated[
        str | None,
        typer.Option(
            metavar="K/N",
            help="Split the work into N shards and compute only shard K, for example 3/20. "
            "Combine the shards afterwards with `coverlab merge`.",
        ),
    ] = None,
    max_time: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Stop within this time, for example 2h, 90m or 30s. Run the same command again "
            "to continue. [default: no limit]",
        ),
    ] = None,
    fresh: Annotated[
        bool,
        typer.Option("--fresh", help="Discard the stored results and compute everything again."),
    ] = False,
    report: Report = True,
) -> None:
    """Run simulation studies, and print and save their results.

    Results are stored as they are computed, and stored results are reused. If you interrupt a run,
    or add a method or more replications to a study, the same command computes only the missing
    results. By default, the results of costs.yaml are written to results/costs.

    \b
    Examples:
      coverlab run costs.yaml
      coverlab run costs.yaml --replications 20000 --jobs 4 --max-time 2h
    """
    deadline = (
        NEVER if max_time is None else Deadline.after(seconds_in(max_time) - _OVERHEAD_SECONDS)
    )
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
    with (
        pool.watchdog.watching_this_process(),
        required_before_deadline("the study was planned"),
        deadline.enforced(),
    ):
        studies = list(zip(plans_of(list(folders), overrides), folders.values(), strict=True))
    for plan, folder in studies:
        check_destination(plan, store_in(folder), fresh)
        if shard:
            shard.share(plan)  # raises an error if the study cannot be sharded
    if fresh:  # discard for all studies now, or a resumed run would reuse later studies' results
        for plan, folder in studies:
            discard(plan, store_in(folder))
    resume = RESUME.replace("command", "command, without --fresh,") if fresh else RESUME
    with if_interrupted(resume), pool.watchdog.watching_this_process():
        for (plan, folder), study_deadline in zip(
            studies, _split_deadline(deadline, len(studies)), strict=True
        ):
            store, progress = store_in(folder), Progress(folder.name)
            if shard is None:
                if (folder / SHARDS).is_dir():
                    progress.say(
                        "this run does not use the stored shards. To use them, run `coverlab merge`"
                    )
                _show(run_plan(plan, store, pool, report, progress, study_deadline), folder)
            elif run_shard(plan, shard, store, pool, study_deadline, overrides, progress):
                progress.say(f"shard {shard} is in {store}. `coverlab merge` combines the shards")
            else:
                progress.say(f"shard {shard} stopped at the time limit and is unfinished. {resume}")


def _split_deadline(deadline: Deadline, count: int) -> Iterator[Deadline]:
    """Yield a deadline as each study starts, which gives it an equal part of the remaining time."""
    for remaining in range(count, 0, -1):
        yield Deadline.after(deadline.left / remaining)


def _show(results: "Results", folder: Path) -> None:
    from coverlab.report.documents import text_report

    print(text_report(results._scores, width()), flush=True)
    print(f"{folder.name}: results are in {folder}", file=sys.stderr)


def merge(
    studies: Studies,
    out: Out = Path("results"),
    replications: Replications = None,
    seed: Seed = None,
    report: Report = True,
) -> None:
    """Combine the shards of a study that was run with --shard.

    The command prints and writes the same tables as a single run. All the shards must be in the
    study's results folder, under shards/. By default, the seed and the number of replications are
    those that the shards were run with.

    \b
    Example:
      coverlab run costs.yaml --shard 1/2
      coverlab run costs.yaml --shard 2/2
      coverlab merge costs.yaml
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
    study: Annotated[
        Path, typer.Argument(metavar="STUDY", help="Read the study from this YAML file.")
    ],
    factor: Annotated[
        str,
        typer.Option(
            "--for",
            metavar="FACTOR",
            help="Solve for this factor: n, level, or a numeric option such as population.mean.",
        ),
    ],
    measure: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="Use this measure, such as rejection, coverage or width_mean."
        ),
    ],
    target: Annotated[
        str, typer.Option(metavar="NUMBER", help="Find where the measure equals this value.")
    ],
    between: Annotated[
        tuple[str, str],
        typer.Option(metavar="LOW HIGH", help="Search between these two values of the factor."),
    ],
    form: Format = OutputFormat.TEXT,
    jobs: Jobs = None,
    replications: Replications = None,
    seed: Seed = None,
) -> None:
    """Find the sample size, or another factor, that meets a target.

    The command searches for the value of a factor at which a measure reaches a target, for example
    the n that gives a power of 0.8. It prints a solution with 95% Monte Carlo limits for each cell
    and method. It ignores the study's own values of the factor, and stores no results.

    \b
    Example:
      coverlab solve power.yaml --for n --measure rejection --target 0.8 \\
          --between 5 200
    """
    with if_interrupted("`solve` stores nothing, so a new run starts from the beginning."):
        from coverlab.report.table import Document
        from coverlab.solving import solve as solving

        arguments: list[Any] = [factor, measure, target, between]  # `solve` parses the numbers
        overrides: dict[str, Any] = {"replications": replications, "seed": seed}
        frame = solving.solve(study, *arguments, jobs=jobs, **overrides)
    show(form, Document(study.stem, [], [solving.solution_table(frame)]), frame)


def plans_of(paths: list[Path], overrides: dict[str, Any]) -> list["Plan"]:
    """Plan every study, or raise one error that lists the mistakes in all of them."""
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
    """Return each study's results folder. File stems must differ by more than letter case."""
    by_stem: dict[str, Path] = {}
    for path in studies:
        other = by_stem.setdefault(path.stem.casefold(), path)
        if other.resolve() != path.resolve():
            raise InputError(
                f"{other} and {path} would both write to {out / path.stem}. "
                "Rename one of the files, or run them with different --out folders."
            )
    return {path: out / path.stem for path in by_stem.values()}
