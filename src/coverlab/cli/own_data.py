"""`coverlab interval`, `coverlab pvalue` and `coverlab advise`."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from coverlab.cli.common import (
    RESUME,
    Decimal,
    Format,
    Header,
    Missing,
    OutputFormat,
    Separator,
    Sheet,
    if_interrupted,
    show,
)
from coverlab.core.memory import importing_libraries

if TYPE_CHECKING:
    import pandas as pd

    from coverlab.own_data.request import Request
    from coverlab.report.table import Document

Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A CSV, TSV or xlsx file, or - for standard input.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A column's name or number. Repeat it for pairs or groups."),
]
By = Annotated[str | None, typer.Option(metavar="NAME", help="A column of group labels.")]
Groups = Annotated[
    list[str] | None, typer.Option(metavar="LABEL", help="Twice: which two groups, in which order.")
]
Paired = Annotated[
    str | None, typer.Option(metavar="NAME", help="With --by: the column that matches their rows.")
]
Cluster = Annotated[str | None, typer.Option(metavar="NAME", help="A column of cluster labels.")]
Count = Annotated[
    str | None, typer.Option(metavar="NAME", help="A column of frequencies, one for each row.")
]
Series = Annotated[bool, typer.Option("--series", help="The rows are in order of time or place.")]
Independent = Annotated[bool, typer.Option("--independent", help="Treat the rows as independent.")]
Side = Annotated[str, typer.Option(metavar="two|lower|upper", help="An interval, or a bound.")]
All = Annotated[bool, typer.Option("--all", help="Every method, also those known to fail here.")]
Estimand = Annotated[
    str | None,
    typer.Option(
        metavar="PART", help="As in a study. [default: mean, correlation or mean_difference]"
    ),
]
Methods = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PART",
        help="As in a study; repeatable. [default: the recommended one, and a few more]",
    ),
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


def interval(
    context: typer.Context,
    data: Data,
    column: Columns = None,
    by: By = None,
    group: Groups = None,
    paired: Paired = None,
    cluster: Cluster = None,
    count: Count = None,
    series: Series = False,
    independent: Independent = False,
    estimand: Estimand = None,
    method: Methods = None,
    all: All = False,
    side: Side = "two",
    band: Annotated[
        list[str] | None, typer.Option(metavar="PART", help="For a vector estimand; repeatable.")
    ] = None,
    figure: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the bands: .pdf or .png.")
    ] = None,
    level: Level = "0.95",
    resamples: Resamples = None,
    seed: Seed = "0",
    plugin: Plugins = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    missing: Missing = None,
    form: Format = OutputFormat.TEXT,
) -> None:
    """Compute the recommended interval on your own data, and a few to compare."""
    with importing_libraries():
        from coverlab.core.options import spell
        from coverlab.own_data import bands
        from coverlab.own_data import interval as shown
        from coverlab.own_data.planning import read_problems
        from coverlab.own_data.side_by_side import side_by_side

    if band or figure:
        bands.check_band_options(band, method, side)
        frame = bands.bands_frame(_request(context, "band"), figure)
        _show(form, bands.document(frame), frame)
        return
    results = [side_by_side(each) for each in read_problems(_request(context, "method"))]
    frame = shown.frame(results)
    frame["recommended"] = frame["recommended"].map(spell)
    frame.attrs["notes"] += [] if results[1:] else [shown.summary(results[0])]
    _show(form, shown.document(results), frame)


def pvalue(
    context: typer.Context,
    data: Data,
    test: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PART",
            help="As in a study; repeatable. [default: silverman, or with an estimand or a design "
            "wild_restricted]",
        ),
    ] = None,
    column: Columns = None,
    by: By = None,
    group: Groups = None,
    paired: Paired = None,
    cluster: Cluster = None,
    count: Count = None,
    independent: Independent = False,
    estimand: Annotated[
        str | None, typer.Option(metavar="PART", help="If a test uses one.")
    ] = None,
    level: Annotated[
        str, typer.Option(metavar="SHARE", help="1 minus the significance level.")
    ] = "0.95",
    resamples: Annotated[
        str | None, typer.Option(metavar="N", help="[default: 9,999 where cheap]")
    ] = None,
    seed: Seed = "0",
    plugin: Plugins = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    missing: Missing = None,
    form: Format = OutputFormat.TEXT,
) -> None:
    """Test a hypothesis on your own data, such as that its density has one mode."""
    with importing_libraries():
        from coverlab.own_data import pvalue as api

    frame = api.pvalues_frame(_request(context, "test"))
    _show(form, api.document(frame), frame)


def _show(form: OutputFormat, document: "Document", frame: "pd.DataFrame") -> None:
    show(form, document, frame)
    if form is OutputFormat.CSV:
        print(frame.attrs["title"], *frame.attrs["notes"], sep="\n", file=sys.stderr)


def advise(
    context: typer.Context,
    data: Data,
    column: Columns = None,
    by: By = None,
    group: Groups = None,
    paired: Paired = None,
    cluster: Cluster = None,
    count: Count = None,
    series: Series = False,
    independent: Independent = False,
    estimand: Estimand = None,
    method: Methods = None,
    all: All = False,
    side: Side = "two",
    level: Level = "0.95",
    resamples: Resamples = None,
    seed: Seed = "0",
    plugin: Plugins = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    missing: Missing = None,
    out: Annotated[Path, typer.Option(help="The study goes in a folder here.")] = Path("results"),
    jobs: Annotated[int | None, typer.Option(help="Worker processes. [default: all cores]")] = None,
    form: Format = OutputFormat.TEXT,
) -> None:
    """Simulate the methods on populations like your data, and recommend one."""
    from coverlab.runner.pool import Pool

    with if_interrupted(RESUME), Pool(jobs) as pool:
        pool.start_early()
        with importing_libraries():
            from coverlab.own_data.advice.advise import advice_for

        advice = advice_for(_request(context, "method"), out, pool, report=True)
    show(form, advice.document(), advice.frame())
    page = advice.study.with_name("report.html")
    print(f"The study is {advice.study}\nIts report is {page}", file=sys.stderr)


def _request(context: typer.Context, category: Literal["method", "test", "band"]) -> "Request":
    """Gather the options that the commands share. The category names that of the methods."""
    from coverlab.datafiles.source import Dialect
    from coverlab.own_data.request import Request

    options = context.params
    return Request(
        Path(options["data"]),
        options["estimand"],
        methods=list(options[category] or ()),
        category=category,
        column=list(options["column"] or ()),
        by=options["by"],
        group=list(options["group"] or ()) or None,
        paired=options["paired"],
        cluster=options["cluster"],
        count=options["count"],
        series=options.get("series", False),
        independent=options["independent"],
        dialect=Dialect.of({each.name: options[each.name] for each in fields(Dialect)}),
        level=options["level"],
        side=options.get("side", "two"),
        all=options.get("all", False),
        resamples=options["resamples"],
        seed=options["seed"],
        plugins=[Path(each) for each in options["plugin"] or ()],
        quiet=category == "test",
    )
