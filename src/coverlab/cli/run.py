"""`coverlab run` and `coverlab check`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coverlab.cli.common import width
from coverlab.cli.interrupts import RESUME, if_interrupted
from coverlab.core.memory import importing_libraries
from coverlab.errors import InputError

if TYPE_CHECKING:
    from coverlab.runner.pool import Pool
    from coverlab.spec.plan import Plan

Studies = Annotated[list[Path], typer.Argument(metavar="STUDY...", help="Study files (YAML).")]
# Text, so that 1e4 is read as in a study file.
Replications = Annotated[str | None, typer.Option(metavar="N", help="In place of the study's.")]
Seed = Annotated[str | None, typer.Option(metavar="N", help="In place of the study's.")]


def run(
    studies: Studies,
    out: Annotated[Path, typer.Option(help="Each study writes OUT/<file stem>/.")] = Path(
        "results"
    ),
    jobs: Annotated[int | None, typer.Option(help="Worker processes. [default: all cores]")] = None,
    replications: Replications = None,
    seed: Seed = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Discard stored results first.")] = False,
    report: Annotated[bool, typer.Option(help="Also write figures and report.html.")] = True,
) -> None:
    """Compute what the store lacks, and print and write the tables."""
    with if_interrupted("Nothing was computed yet: run the same command again."):
        from coverlab.runner.pool import Pool

        folders = _folders(studies, out)
        with Pool(jobs, scheduler) as pool:
            pool.start_early()
            _run_all(folders, {"replications": replications, "seed": seed}, pool, fresh, report)


def _run_all(
    folders: dict[Path, Path], overrides: dict[str, Any], pool: "Pool", fresh: bool, report: bool
) -> None:
    with importing_libraries():
        from coverlab.api import run_plan
        from coverlab.report.files import text_report
        from coverlab.runner.run import check_destination, discard

    with pool.watchdog.over_this_process():
        studies = list(zip(_plans(list(folders), overrides), folders.values(), strict=True))
    for plan, folder in studies:
        check_destination(plan, folder, fresh)
    if fresh:  # all at once, or resuming would take up the old results of the later ones
        for plan, folder in studies:
            discard(plan, folder)
    resume = RESUME.replace("command", "command, without --fresh,") if fresh else RESUME
    with if_interrupted(resume), pool.watchdog.over_this_process():
        for plan, folder in studies:
            results = run_plan(plan, folder, pool, report)
            print(text_report(results.scores, width()), flush=True)
            print(f"{folder.name}: results are in {folder}", file=sys.stderr)


def _plans(paths: list[Path], overrides: dict[str, Any]) -> list["Plan"]:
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


def check(studies: Studies, replications: Replications = None, seed: Seed = None) -> None:
    """Validate studies; show their cells, true values, precision and running time."""
    from coverlab.report.plan import plan_text

    for plan in _plans(studies, {"replications": replications, "seed": seed}):
        with plan.entered():
            print(plan_text(plan, width()), flush=True)
            _flag_contradictions(plan)


def _flag_contradictions(plan: "Plan") -> None:
    from coverlab.spec.plan import planned_replications

    count = planned_replications(plan.study)
    largest = {str(each.target): each for each in sorted(plan.cells, key=lambda each: each.cell.n)}
    for planned in largest.values():
        is_scalar = planned.cell.estimand.is_scalar
        if is_scalar and (text := planned.target.contradiction(planned.cell.n, count)):
            print(f"{plan.study.draft.path}: warning: {text}", file=sys.stderr)
