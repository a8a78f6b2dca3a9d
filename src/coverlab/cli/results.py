"""The commands that work on results: `report`, `compare`, `replay`, `export` and `score`."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from coverlab.cli.common import (
    Decimal,
    Format,
    Header,
    Missing,
    OutputFormat,
    Report,
    Separator,
    Sheet,
    show,
    width,
)
from coverlab.errors import InputError

Folder = Annotated[
    Path,
    typer.Argument(
        metavar="FOLDER",
        help="Read the results of a study from this folder, such as results/costs.",
    ),
]
TableName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Use only this kind of result, named as its CSV file: summary (the intervals), "
        "standard_errors, distributions, tests or bands.",
    ),
]


def _list_option(text: str, metavar: str = "FACTOR") -> Any:
    return typer.Option(
        metavar=metavar, help=f"{text} To give several, repeat the option or use commas."
    )


def report(
    folder: Folder,
    form: Format = OutputFormat.TEXT,
    table: TableName = None,
    measure: Annotated[
        list[str] | None,
        _list_option("Make one table or figure of this measure, such as coverage.", "NAME"),
    ] = None,
    rows: Annotated[
        list[str] | None, _list_option("Put this factor in the rows of the table.")
    ] = None,
    columns: Annotated[
        list[str] | None, _list_option("Put this factor in the columns of the table.")
    ] = None,
    figure: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Draw a figure in this .pdf or .png file instead of printing a table.",
        ),
    ] = None,
    x: Annotated[
        list[str] | None,
        _list_option(
            "Put this factor on the x axis of the figure. Two or more factors give a nested-loop "
            "plot."
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        _list_option("Draw one curve for each value of this factor, by default for each method."),
    ] = None,
    facet: Annotated[
        list[str] | None, _list_option("Draw one panel for each value of this factor.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FACTOR=VALUE",
            help="Keep only the results in which the factor has this value, for example n=20. "
            "Repeat the option for several values or factors.",
        ),
    ] = None,
    over: Annotated[
        list[str] | None,
        _list_option(
            "Summarise over the values of a factor by the mean, minimum or maximum, for example "
            "population=mean.",
            "FACTOR=mean|min|max",
        ),
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=TEXT",
            help="Display a factor, measure or label as this text, for example bca=BCa. Repeat "
            "the option for several names.",
        ),
    ] = None,
    digits: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Show this number of decimal places, from 0 to 6. [default: up to the first "
            "digit of the Monte Carlo error]",
        ),
    ] = None,
    percent: Annotated[bool, typer.Option("--percent", help="Show rates as percentages.")] = False,
    mcse: Annotated[
        str | None,
        typer.Option(
            metavar="beside|note",
            help="Show the Monte Carlo error beside each value, or show only the largest error in "
            "a note. [default: beside]",
        ),
    ] = None,
    among: Annotated[
        str | None,
        typer.Option(
            metavar="all|successful|common",
            help="Score all replications, only those in which the method succeeded, or only those "
            "in which every method succeeded. [default: as in the study]",
        ),
    ] = None,
) -> None:
    """Make tables and figures from stored results.

    Without --measure, the command prints the study's tables, and rewrites the tables, the figures
    and report.html in FOLDER. With --measure, it makes only one table or figure, which the other
    options arrange. With --measure or --among, FOLDER is not changed.

    A factor is population, n, estimand, method, level, side, or an option that the study sets, such
    as population.sigma.

    \b
    Examples:
      coverlab report results/costs --format latex > tables.tex
      coverlab report results/costs --measure coverage \\
          --rows method --columns n --where population.sigma=1
      coverlab report results/costs --measure miss_left \\
          --x n --facet population.sigma --figure costs.pdf
    """
    lists = {"measure": measure, "rows": rows, "columns": columns, "x": x, "by": by, "facet": facet}
    given: dict[str, Any] = {}
    for key, texts in lists.items():
        if texts:
            given[key] = re.split(r"\s*,\s*", ",".join(texts))
    for name, _, value in (each.partition("=") for each in where or []):
        given.setdefault("where", {}).setdefault(name, []).append(value)
    formatting = {
        "over": _pairs("--over", [x for each in over or [] for x in each.split(",")], "n=mean"),
        "names": _pairs("--names", names or [], "bca=BCa"),
        "digits": digits,
        "percent": percent or None,
        "mcse": mcse,
    }
    given |= {key: value for key, value in formatting.items() if value not in (None, {})}
    if given or figure:
        _table_or_figure(folder, given, form, figure, table, among)
    else:
        _whole_report(folder, form, table, among)


def _pairs(option: str, texts: list[str], example: str) -> dict[str, str]:
    """Split each text at its first `=` that is outside the parentheses of a label."""
    pairs: dict[str, str] = {}
    for text in texts:
        if not (match := re.fullmatch(r"([^=(]+(?:\(.*?\))?)\s*=(.*)", text, re.S)):
            raise InputError(f'{option} takes pairs such as {example}, not "{text[:60]}".')
        if (key := match[1].strip()) in pairs:
            raise InputError(f"{option} names {key} twice. Remove one of the two.")
        pairs[key] = match[2].strip()
    return pairs


def _table_or_figure(
    folder: Path,
    given: dict[str, Any],
    form: OutputFormat,
    figure: Path | None,
    table: str | None,
    among: str | None,
) -> None:
    from coverlab.api import load
    from coverlab.report import pivot
    from coverlab.report.table import Document
    from coverlab.spec.kind import kind_named
    from coverlab.spec.layouts import FIGURE, TABLE, Layout

    if "measure" not in given:
        raise InputError(
            "these options arrange one table or figure, so they need a measure. Give --measure, "
            "for example --measure coverage."
        )
    if misplaced := given.keys() & set(TABLE if figure else FIGURE):
        fix = (
            "applies only to a table. Leave it out, or leave out --figure"
            if figure
            else "applies only to a figure. Add --figure FILE"
        )
        raise InputError(f"--{min(misplaced)} {fix}.")
    scores = load(folder)._scores_among(among)
    kind = kind_named(table, scores.stored.kinds) if table else None
    arranged = pivot.arrange_checked(scores, Layout.of(FIGURE if figure else TABLE, given), kind)
    if figure:
        from coverlab.report.canvas import save_figure
        from coverlab.report.charts import measure_chart

        caption, drawn = measure_chart(scores, arranged)
        save_figure(drawn, figure)
        print(caption)
    else:
        document = Document(scores.stored.title, [], [pivot.paper_table(scores, arranged)])
        show(form, document, pivot.table_frame(scores, arranged))


def _whole_report(folder: Path, form: OutputFormat, table: str | None, among: str | None) -> None:
    from coverlab.api import load
    from coverlab.report.documents import result_files, study_document
    from coverlab.spec.kind import kind_named

    with load(folder)._stored.store.locked():
        scores = load(folder)._scores_among(among)  # reloaded, in case a run has just ended
        kinds = [kind_named(table, scores.stored.kinds)] if table else scores.stored.kinds
        if not among:
            scores.stored.store.publish(result_files(scores))
            print(f"The report is {folder / 'report.html'}", file=sys.stderr)
    show(form, study_document(scores, kinds), scores.frame(kinds[0]))


def compare(
    folder: Folder,
    a: Annotated[
        str | None,
        typer.Argument(
            metavar="A", help="Compare this method with B. Give its label, as shown in the tables."
        ),
    ] = None,
    b: Annotated[
        str | None,
        typer.Argument(metavar="B", help="Subtract the results of this method from those of A."),
    ] = None,
    form: Format = OutputFormat.TEXT,
    table: TableName = None,
) -> None:
    """Compare two methods, or rank all the methods of a study.

    With A and B, the command shows the paired difference A minus B for each cell and measure, and
    says which differences are statistically significant. It also shows the ranking of all methods.
    Without A and B, it shows only the ranking.

    \b
    Examples:
      coverlab compare results/costs tuned bootstrap_t
      coverlab compare results/costs
    """
    from coverlab.api import load
    from coverlab.report import comparison
    from coverlab.report.table import Document
    from coverlab.report.views import views_of
    from coverlab.spec.kind import kind_named

    results = load(folder)
    if a is not None and b is not None:
        kind, differences = comparison.compare(results._stored, a, b, table)
        show(form, comparison.comparison_document(kind, differences, results._scores), differences)
    elif a is not None:
        raise InputError(
            f'name a second method to compare "{a}" with. To see the ranking, name no method.'
        )
    else:
        kinds = [kind_named(table, results._stored.kinds)] if table else results._stored.kinds
        views = [views_of(kind, results._scores) for kind in kinds]
        tables = [table for each in views for table in each.ranking_tables()]
        if not tables:
            raise InputError(
                f"{folder} has no methods that can be ranked. Name two methods to compare them."
            )
        ranking = next(each.ranking for each in views if each.ranking is not None)
        show(form, Document(results._stored.title, [], tables), ranking)


def replay(
    folder: Folder,
    rep: Annotated[
        int,
        typer.Option(metavar="N", help="Replay the replication with this number, counting from 1."),
    ] = 1,
    population: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Select the cell whose population has this label."),
    ] = None,
    n: Annotated[
        int | None, typer.Option("--n", metavar="N", help="Select the cell with this sample size.")
    ] = None,
    estimand: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Select the cell whose estimand has this label."),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            "--method",
            "--test",
            "--band",
            metavar="LABEL",
            help="Replay only the method, test or band with this label. [default: all]",
        ),
    ] = None,
) -> None:
    """Recompute one replication and show its details.

    The output shows the sample, the result of each method, and the traceback of any error. If the
    study has several cells, select one with --population, --n and --estimand. Labels are written as
    in the tables.

    This command runs the study's plugin files, so use it only on folders that you trust.

    \b
    Example:
      coverlab replay results/costs --rep 17 --n 20 \\
          --population 'lognormal(sigma=1)'
    """
    from coverlab.api import load
    from coverlab.report.documents import replay_text

    replayed = load(folder).replay(
        rep, population=population, n=n, estimand=estimand, method=method
    )
    print(replay_text(replayed, width()), end="")


def export(
    folder: Folder,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="Write to this file, whose name must end in .csv or .parquet."
        ),
    ],
    table: TableName = None,
) -> None:
    """Export every replication to a CSV or Parquet file.

    The file has one row for each replication and method. The R package rsimsum and `coverlab score`
    can both read this layout.

    \b
    Example:
      coverlab export results/costs replications.csv
    """
    from coverlab.api import load

    load(folder).export(file, table)


def _score_option(text: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(metavar=metavar, help=text)


def score(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="Read the replications from this CSV, TSV, xlsx or Parquet file."
        ),
    ],
    estimate: Annotated[
        str | None, _score_option("Read the point estimates from this column.")
    ] = None,
    se: Annotated[str | None, _score_option("Read the standard errors from this column.")] = None,
    truth: Annotated[
        str | None,
        _score_option(
            "Use this true value, or read the true values from this column.", "NUMBER|COLUMN"
        ),
    ] = None,
    method: Annotated[
        str | None, _score_option("Read the labels of the methods from this column.")
    ] = None,
    lower: Annotated[
        str | None,
        _score_option(
            "Read the lower confidence limits from this column. Without --lower and --upper, both "
            "limits are computed from --estimate and --se."
        ),
    ] = None,
    upper: Annotated[
        str | None, _score_option("Read the upper confidence limits from this column.")
    ] = None,
    df: Annotated[
        str | None,
        _score_option(
            "Compute t intervals instead of normal intervals, with these degrees of freedom. Give "
            "a number or a column.",
            "NUMBER|COLUMN",
        ),
    ] = None,
    p_value: Annotated[
        str | None,
        _score_option("Read the p-values from this column. This option needs --null-value."),
    ] = None,
    rep: Annotated[
        str | None,
        _score_option(
            "Read the replication numbers, which pair the rows of different methods, from this "
            "column. [default: rows are paired by their order]"
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        _score_option(
            "Treat this column as a factor of the design, and score each of its values "
            "separately. Repeat the option for several factors."
        ),
    ] = None,
    extra: Annotated[
        list[str] | None,
        _score_option(
            "Also report the mean of this numeric column. Repeat the option for several columns."
        ),
    ] = None,
    replications: Annotated[
        int | None,
        _score_option(
            "State how many replications were attempted for each method and cell. A replication "
            "that has no row counts as a failure.",
            "N",
        ),
    ] = None,
    level: Annotated[
        str | None,
        _score_option(
            "Use this confidence level, or read the levels from this column. [default: 0.95]",
            "NUMBER|COLUMN",
        ),
    ] = None,
    null_value: Annotated[
        str | None, _score_option("Report how often this null value is rejected.", "NUMBER")
    ] = None,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FOLDER",
            help="Write the results to a subfolder of this folder, named after the input file.",
        ),
    ] = Path("results"),
    report: Report = True,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    missing: Missing = None,
) -> None:
    """Score simulation results from other software.

    FILE must have one row for each replication and method. Give --truth, and either --estimate or
    --lower and --upper. A file from `coverlab export` needs no options. You can then use
    `coverlab report` and `coverlab compare` on the results folder.

    \b
    Example:
      coverlab score sim.csv --estimate b --se se --truth 0.5 \\
          --method method --by n
    """
    from coverlab.external_replications import score as score_file
    from coverlab.report.documents import text_report

    results = score_file(
        data,
        estimate=estimate,
        se=se,
        truth=truth,
        method=method,
        lower=lower,
        upper=upper,
        df=df,
        p_value=p_value,
        rep=rep,
        by=by,
        extras=extra,
        replications=replications,
        level=level,
        null_value=null_value,
        out=out,
        report=report,
        separator=separator,
        decimal=decimal,  # type: ignore[arg-type]  # `score` checks the value
        header=header,
        sheet=sheet,
        missing=missing,
    )
    print(text_report(results._scores, width()))
    assert results.folder is not None
    print(f"{results.folder.name}: results are in {results.folder}", file=sys.stderr)
