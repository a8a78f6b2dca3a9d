"""`coverlab score`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from coverlab.cli.common import Decimal, Header, Missing, Separator, Sheet, width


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
    from coverlab.elsewhere import score as score_file
    from coverlab.report.files import text_report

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
    print(f"{results.folder.name}: results are in {results.folder}", file=sys.stderr)
