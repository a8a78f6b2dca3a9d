"""The commands on finished replications: `report`, `compare`, `replay`, `export` and `score`."""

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
    Separator,
    Sheet,
    show,
    width,
)
from coverlab.errors import InputError

Folder = Annotated[Path, typer.Argument(metavar="FOLDER", help="A study's results folder.")]
TableName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Only this kind of result, named as its CSV file."),
]
Label = Annotated[str | None, typer.Option(metavar="LABEL", help="As in the tables.")]


def _names(text: str, metavar: str = "FACTOR") -> Any:
    return typer.Option(metavar=metavar, help=f"{text} Repeat it, or use commas.")


def report(
    folder: Folder,
    form: Format = OutputFormat.TEXT,
    table: TableName = None,
    measure: Annotated[
        list[str] | None, _names("Show one table or figure of this.", "NAME")
    ] = None,
    rows: Annotated[list[str] | None, _names("Down that table.")] = None,
    columns: Annotated[list[str] | None, _names("Across it.")] = None,
    figure: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw a figure instead: .pdf or .png.")
    ] = None,
    x: Annotated[list[str] | None, _names("Along that figure; several give a nested loop.")] = None,
    by: Annotated[list[str] | None, _names("A curve for each.")] = None,
    facet: Annotated[list[str] | None, _names("A panel for each.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="FACTOR=VALUE", help="Keep only these; repeatable.")
    ] = None,
    over: Annotated[
        list[str] | None, _names("Summarise over a factor.", "FACTOR=mean|min|max")
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=TEXT", help="Show a factor, measure or label so; repeatable."),
    ] = None,
    digits: Annotated[int | None, typer.Option(metavar="N", help="Decimal places.")] = None,
    percent: Annotated[bool, typer.Option("--percent", help="Give rates in percent.")] = False,
    mcse: Annotated[
        str | None, typer.Option(metavar="beside|note", help="Where the Monte Carlo errors go.")
    ] = None,
    among: Annotated[
        str | None,
        typer.Option(metavar="all|successful|common", help="The replications to score."),
    ] = None,
) -> None:
    """Write the tables, figures and page again from stored results, and print the tables.

    With --measure it gives just one table or figure. With that or --among, the folder is unchanged.
    """
    lists = {"measure": measure, "rows": rows, "columns": columns, "x": x, "by": by, "facet": facet}
    given: dict[str, Any] = {}
    for key, texts in lists.items():
        if texts:
            given[key] = re.split(r"\s*,\s*", ",".join(texts))
    for name, _, value in (each.partition("=") for each in where or []):
        given.setdefault("where", {}).setdefault(name, []).append(value)
    finishing = {
        "over": _pairs("--over", [x for each in over or [] for x in each.split(",")], "n=mean"),
        "names": _pairs("--names", names or [], "bca=BCa"),
        "digits": digits,
        "percent": percent or None,
        "mcse": mcse,
    }
    given |= {key: value for key, value in finishing.items() if value not in (None, {})}
    if given or figure:
        _table_or_figure(folder, given, form, figure, table, among)
    else:
        _whole_report(folder, form, table, among)


def _pairs(option: str, texts: list[str], example: str) -> dict[str, str]:
    """Split each text at its first `=` that is not in the brackets of a label."""
    pairs: dict[str, str] = {}
    for text in texts:
        if not (match := re.fullmatch(r"([^=(]+(?:\(.*?\))?)\s*=(.*)", text, re.S)):
            raise InputError(f'{option} takes pairs such as {example}, not "{text[:60]}".')
        if (key := match[1].strip()) in pairs:
            raise InputError(f"{option} has {key} twice. Keep one.")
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
        raise InputError("give a --measure to show, such as --measure coverage.")
    if wrong := given.keys() & set(TABLE if figure else FIGURE):
        raise InputError(f"--{min(wrong)} goes with {'a table' if figure else '--figure FILE'}.")
    scores = load(folder).scores_among(among)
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

    with load(folder).stored.store.locked():
        scores = load(folder).scores_among(among)  # again, since a run may have ended meanwhile
        kinds = [kind_named(table, scores.stored.kinds)] if table else scores.stored.kinds
        if not among:
            scores.stored.store.publish(result_files(scores))
            print(f"The page is {folder / 'report.html'}", file=sys.stderr)
    show(form, study_document(scores, kinds), scores.frame(kinds[0]))


def compare(
    folder: Folder,
    a: Annotated[str | None, typer.Argument(metavar="A", help="A method's label.")] = None,
    b: Annotated[str | None, typer.Argument(metavar="B", help="Another one.")] = None,
    form: Format = OutputFormat.TEXT,
    table: TableName = None,
) -> None:
    """Show the paired differences of methods A and B, and the ranking of all methods.

    Without A and B it shows the ranking alone.
    """
    from coverlab.api import load
    from coverlab.report import comparison
    from coverlab.report.table import Document
    from coverlab.report.views import views_of

    results = load(folder)
    if a is not None and b is not None:
        kind, differences = comparison.compare(results.stored, a, b, table)
        show(form, comparison.comparison_document(kind, differences, results.scores), differences)
    elif a is not None:
        raise InputError(f'name a second method to compare "{a}" with, or none for the ranking.')
    else:
        views = [views_of(kind, results.scores) for kind in results.stored.kinds]
        tables = [table for each in views for table in each.ranking_tables()]
        if not tables:
            raise InputError(f"{folder} has no methods that are ranked. Name two to compare.")
        ranking = next(each.ranking for each in views if each.ranking is not None)
        show(form, Document(results.stored.title, [], tables), ranking)


def replay(
    folder: Folder,
    rep: Annotated[int, typer.Option(help="The replication's number, from 1.")] = 1,
    population: Label = None,
    n: Annotated[int | None, typer.Option("--n", help="The sample size.")] = None,
    estimand: Label = None,
    method: Annotated[
        str | None, typer.Option("--method", "--test", "--band", metavar="LABEL", help="One row.")
    ] = None,
) -> None:
    """Show one replication again: its sample, its results, and any traceback.

    It runs the study's plugin files.
    """
    from coverlab.api import load
    from coverlab.report.documents import replay_text

    again = load(folder).replay(rep, population=population, n=n, estimand=estimand, method=method)
    print(replay_text(again, width()), end="")


def export(
    folder: Folder,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Ends in .csv or .parquet.")],
    table: TableName = None,
) -> None:
    """Write a row for each replication and method, as R's rsimsum takes them."""
    from coverlab.api import load

    load(folder).export(file, table)


def _column(text: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(metavar=metavar, help=text)


def score(
    data: Annotated[
        Path, typer.Argument(metavar="FILE", help="A row for each replication and method.")
    ],
    estimate: Annotated[str | None, _column("The estimates.")] = None,
    se: Annotated[str | None, _column("Their standard errors.")] = None,
    truth: Annotated[str | None, _column("The true value.", "NUMBER|COLUMN")] = None,
    method: Annotated[str | None, _column("The methods' labels.")] = None,
    lower: Annotated[str | None, _column("Lower limits. [default: from --se]")] = None,
    upper: Annotated[str | None, _column("Upper limits.")] = None,
    df: Annotated[str | None, _column("For t intervals in place of z.", "NUMBER|COLUMN")] = None,
    p_value: Annotated[str | None, _column("P-values for the null value.")] = None,
    rep: Annotated[str | None, _column("What pairs the methods. [default: row order]")] = None,
    by: Annotated[list[str] | None, _column("A factor of the design; repeatable.")] = None,
    extra: Annotated[list[str] | None, _column("A further number to average; repeatable.")] = None,
    replications: Annotated[
        int | None, _column("How many were attempted. Those with no row have failed.", "N")
    ] = None,
    level: Annotated[str | None, _column("The level. [default: 0.95]", "SHARE|COLUMN")] = None,
    null_value: Annotated[str | None, _column("For the rate of rejection.", "NUMBER")] = None,
    out: Annotated[Path, typer.Option(help="It writes OUT/<file stem>/.")] = Path("results"),
    report: Annotated[bool, typer.Option(help="Also write figures and report.html.")] = True,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    missing: Missing = None,
) -> None:
    """Score replications that were made elsewhere. A file from `export` needs no option."""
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
        decimal=decimal,
        header=header,
        sheet=sheet,
        missing=missing,
    )
    print(text_report(results.scores, width()))
    assert results.folder is not None
    print(f"{results.folder.name}: results are in {results.folder}", file=sys.stderr)
