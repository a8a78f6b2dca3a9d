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
    Jobs,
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
    Path,
    typer.Argument(
        metavar="DATA",
        help="Read the data from this CSV, TSV or xlsx file. Give `-` to read standard input.",
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="Analyse this column, given by its name or by its number, counting from 1. Repeat "
        "the option for several variables, for pairs, or for one column per group. [default: "
        "chosen from the numeric columns]",
    ),
]
By = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Split the rows into groups by the labels in this column."),
]
Groups = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LABEL",
        help="Select the group with this label in the --by column. Give the option twice, to "
        "choose two groups and their order. A difference is the first group minus the second.",
    ),
]
Paired = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="Pair the rows of the two --by groups that have the same label in this column, such "
        "as a patient identifier.",
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="Treat rows that have the same label in this column as one cluster."
    ),
]
Count = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="Read the data as a frequency table, in which this column contains the number of "
        "observations for each row.",
    ),
]
Series = Annotated[
    bool,
    typer.Option("--series", help="Treat the rows as a series, ordered by time or by position."),
]
Independent = Annotated[
    bool,
    typer.Option(
        "--independent", help="Treat the rows as independent, and do not check for dependence."
    ),
]
Side = Annotated[
    str,
    typer.Option(
        metavar="two|lower|upper",
        help="Compute a two-sided interval, or a one-sided lower or upper bound.",
    ),
]
All = Annotated[
    bool,
    typer.Option(
        "--all",
        help="Include every method that applies, even methods that are known to fail on such "
        "data. Very slow methods are still left out.",
    ),
]
Estimand = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Estimate this quantity. Write it as in a study file, for example `median` or "
        "`'{name: quantile, p: 0.9}'`. [default: mean for one column, correlation for two "
        "columns, mean_difference for two groups]",
    ),
]
Methods = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="Use this method. Write it as in a study file, for example `bca` or `'{name: "
        "bootstrap_t, transform: log}'`. Repeat the option for several methods. [default: the "
        "recommended method and a few others]",
    ),
]
# These are strings, so that 95% and 1e4 are parsed as in a study file.
Level = Annotated[
    str, typer.Option(metavar="NUMBER", help="Use this confidence level, written as 0.9 or as 90%.")
]
Seed = Annotated[str, typer.Option(metavar="N", help="Use this seed for the random numbers.")]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help="Load your own estimands, methods or tests from this Python file. Repeat the option "
        "for several files.",
    ),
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
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Compute this simultaneous band, such as `sup_t`, for a vector estimand such as "
            "a curve. Repeat the option for several bands.",
        ),
    ] = None,
    figure: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the bands of --band in this .pdf or .png file."),
    ] = None,
    level: Level = "0.95",
    resamples: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="Use this number of resamples for each interval. [default: 99,999, or fewer if "
            "that would be slow]",
        ),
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
    """Compute a recommended confidence interval for your own data.

    The output gives the reason for the recommendation, and a few other intervals for comparison. If
    no method is suitable for the data, it explains the problem.

    Describe the design with --by, --paired, --cluster, --series or --count. If the rows appear to
    be dependent and no option accounts for the dependence, no interval is recommended.

    \b
    Examples:
      coverlab interval costs.csv --column cost
      coverlab interval trial.csv --column score --by arm --level 0.9
      coverlab interval pupils.csv --column mark --cluster school
      coverlab interval costs.csv --estimand median --method bca
    """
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
            metavar="NAME",
            help="Use this test. Write it as in a study file, for example `silverman` or `'{name: "
            "silverman, modes: 2}'`. Repeat the option for several tests. [default: silverman; "
            "with --estimand, --by, --paired or --cluster, wild_restricted]",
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
        str | None,
        typer.Option(
            metavar="NAME",
            help="Test a hypothesis about this estimand. Write it as in a study file, for example "
            "`mean` or `coefficient`.",
        ),
    ] = None,
    level: Annotated[
        str,
        typer.Option(
            metavar="NUMBER",
            help="Use this level, which is 1 minus the significance level. It affects only a test "
            "that is calibrated for one level, such as `hall_york`.",
        ),
    ] = "0.95",
    resamples: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="Use this number of resamples for each test. [default: 9,999, or fewer for a "
            "large sample]",
        ),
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
    """Test a hypothesis on your own data.

    For one column, the default null hypothesis is that the density has one mode. With --estimand,
    --by, --paired or --cluster, the default null hypothesis is that the estimand is 0. The output
    states the null hypothesis of each test.

    \b
    Examples:
      coverlab pvalue stamps.csv --column thickness
      coverlab pvalue trial.csv --column score --by arm
    """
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
    resamples: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="Use this number of resamples for the final interval on your data. It does not "
            "affect the simulation. [default: 99,999, or fewer if that would be slow]",
        ),
    ] = None,
    seed: Seed = "0",
    plugin: Plugins = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    missing: Missing = None,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FOLDER", help="Write the study and its results to a subfolder of this folder."
        ),
    ] = Path("results"),
    jobs: Jobs = None,
    form: Format = OutputFormat.TEXT,
) -> None:
    """Check by simulation which interval is reliable for your data.

    The command builds a few populations that are consistent with your data, and measures the miss
    rates of each method on them. It then recommends a method, or says that no method is reliable.
    The study file and its report are saved, so you can inspect the simulation or adapt it.

    \b
    Examples:
      coverlab advise costs.csv --column cost
      coverlab advise trial.csv --column score --by arm
    """
    from coverlab.runner.pool import Pool

    with if_interrupted(RESUME), Pool(jobs) as pool:
        pool.start_early()
        with importing_libraries():
            from coverlab.own_data.advice.advise import advice_for

        advice = advice_for(_request(context, "method"), out, pool, report=True)
    show(form, advice._document(), advice.frame())
    page = advice.study.with_name("report.html")
    print(f"The study file is {advice.study}\nThe report is {page}", file=sys.stderr)


def _request(context: typer.Context, category: Literal["method", "test", "band"]) -> "Request":
    """Collect the shared options. `category` is the option that names the methods to apply."""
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
