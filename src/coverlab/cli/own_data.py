"""`coverlab interval` and `coverlab advise`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from coverlab.cli.interrupts import RESUME, if_interrupted
from coverlab.cli.report import Form, Format, show

Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A CSV, TSV or xlsx file, or - for standard input.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A column's name or number. Repeat it for paired columns."),
]
By = Annotated[str | None, typer.Option(metavar="NAME", help="A column of group labels.")]
Estimand = Annotated[
    str | None,
    typer.Option(
        metavar="PART", help="As in a study. [default: mean, correlation or mean_difference]"
    ),
]
Methods = Annotated[
    list[str] | None,
    typer.Option(metavar="PART", help="As in a study; repeatable. [default: all that apply]"),
]
# Text, so that 95% and 1e4 are read as in a study file.
Level = Annotated[str, typer.Option(metavar="SHARE", help="The confidence level.")]
Resamples = Annotated[
    str | None, typer.Option(metavar="N", help="For an interval. [default: 99,999 where cheap]")
]
Seed = Annotated[str, typer.Option(metavar="N", help="Of the random numbers.")]
Plugins = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A file of your own parts.")
]
Separator = Annotated[
    str | None, typer.Option(metavar="CHAR", help="Between cells, if ambiguous; or tab or space.")
]
Decimal = Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark, if ambiguous.")]
Header = Annotated[
    int | None, typer.Option(metavar="ROW", help="The row of names, if ambiguous; 0 for none.")
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]


def interval(
    data: Data,
    column: Columns = None,
    by: By = None,
    estimand: Estimand = None,
    method: Methods = None,
    level: Level = "0.95",
    resamples: Resamples = None,
    seed: Seed = "0",
    plugin: Plugins = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    form: Format = Form.TEXT,
) -> None:
    """Compute intervals on your own data, by every method that applies."""
    arguments = _for_python(locals())
    from coverlab.analysis import show as shown
    from coverlab.analysis.intervals import side_by_side
    from coverlab.analysis.problem import read_problem

    found = side_by_side(read_problem(**arguments, quiet=False), quiet=False)
    show(form, shown.document(found), shown.frame(found))
    if form is Form.CSV:
        lines = shown.title(found), *shown.summary(found), *shown.remarks(found)
        print(*lines, sep="\n", file=sys.stderr)


def advise(
    data: Data,
    column: Columns = None,
    by: By = None,
    estimand: Estimand = None,
    method: Methods = None,
    level: Level = "0.95",
    resamples: Resamples = None,
    seed: Seed = "0",
    plugin: Plugins = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    independent: Annotated[
        bool, typer.Option("--independent", help="Ignore signs of serial dependence.")
    ] = False,
    out: Annotated[Path, typer.Option(help="The study goes in a folder here.")] = Path("results"),
    jobs: Annotated[int | None, typer.Option(help="Worker processes. [default: all cores]")] = None,
    form: Format = Form.TEXT,
) -> None:
    """Simulate the methods on populations like your data, and recommend one."""
    arguments = _for_python(locals())
    from coverlab.advice import api

    with if_interrupted(RESUME):
        advice = api.advise(**arguments)
    show(form, advice.document(), advice.frame())
    page = advice.study.with_name("report.html")
    print(f"The study is {advice.study}\nIts report is {page}", file=sys.stderr)


def _for_python(options: dict[str, Any]) -> dict[str, Any]:
    """Name a command's options as the Python function does."""
    plural = {"method": "methods", "plugin": "plugins"}
    return {plural.get(name, name): value for name, value in options.items() if name != "form"}
