"""`report.html`: one file with no script, which asks for nothing from anywhere."""

import base64
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd
import yaml

from coverlab.report.ademp import ademp, provenance
from coverlab.report.canvas import Chart
from coverlab.report.curves import measure_chart
from coverlab.report.pivot import laid_out, paper_table
from coverlab.report.rounding import counted, percent
from coverlab.report.scores import Scores, cell_text, lines_of
from coverlab.report.selection import charts_of
from coverlab.report.sweeps import swept_figures
from coverlab.report.table import Table
from coverlab.report.views import Views, replay_command, views_of
from coverlab.spec.layouts import FIGURE, TABLE

_MOST_TABLES = 2400  # of one kind
_OPEN_TABLES = 24  # more are folded, so that a browser lays out only those that are asked for
_MOST_FAILURES = 30
_NOTEBOOK_TABLES = 8


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes
    inches: float  # wide

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


class Section(NamedTuple):
    views: Views
    tables: list[Table]
    cut_short: bool


def page_files(scores: Scores) -> dict[str, bytes]:
    """Return the page and its figures, by name."""
    files: dict[str, bytes] = {}
    pictures = []
    for name, chart in _charts(scores):
        png, pdf = chart.figure.as_bytes("png"), chart.figure.as_bytes("pdf")
        files |= {f"figures/{name}.png": png, f"figures/{name}.pdf": pdf}
        pictures.append(Picture(name, chart.caption, png, chart.figure.get_figwidth()))
    return files | {"report.html": _page(scores, pictures).encode()}


def _charts(scores: Scores) -> Iterator[tuple[str, Chart]]:
    own = list(laid_out(scores, FIGURE))
    swept = () if own else (x for kind in scores.stored.kinds for x in swept_figures(scores, kind))
    yield from ((name, measure_chart(found)) for name, found in (*own, *swept))
    yield from (each for kind in scores.stored.kinds for each in charts_of(scores, kind))


def _page(scores: Scores, pictures: list[Picture]) -> str:
    views, manifest = list(map(views_of, scores.stored.kinds)), scores.stored.manifest
    failures = _failures(scores.notes, can_replay=not manifest.made_elsewhere)
    return _template("page.html").render(
        **_contents(scores, _MOST_TABLES),
        size=counted(len(manifest.cells), "cell"),
        pictures=pictures,
        open_tables=_OPEN_TABLES,
        failures=failures[:_MOST_FAILURES],
        more_failures=max(len(failures) - _MOST_FAILURES, 0),
        topics=ademp(manifest, views),
        runs=list(provenance(manifest)),
        study=yaml.safe_dump(
            manifest.study, sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
    )


def notebook_display(scores: Scores) -> str:
    """Return the findings and the first few tables, in the notebook's own style."""
    return _template("notebook.html").render(_contents(scores, _NOTEBOOK_TABLES))


def _contents(scores: Scores, most_tables: int) -> dict[str, Any]:
    views, sections = list(map(views_of, scores.stored.kinds)), []
    for each in views:
        tables = iter(each.tables(scores, wide=True))
        shown = list(itertools.islice(tables, most_tables))
        sections.append(Section(each, shown, next(tables, None) is not None))
    return {
        "title": scores.stored.title,
        "findings": scores.selection_notes + [x for each in views for x in each.findings(scores)],
        "overview": [
            *(paper_table(scores, each) for _, each in laid_out(scores, TABLE)),
            *(table for each in views for table in each.ranking_tables(scores)),
        ],
        "sections": sections,
    }


def _failures(notes: pd.DataFrame, can_replay: bool) -> list[tuple[str, str]]:
    """Return a sentence and a command for each method and reason, the commonest first."""
    found: list[tuple[int, str, str]] = []
    for _, rows in notes[notes["failed"].astype(bool)].groupby(["method", "note"], sort=False):
        (worst,) = lines_of(rows.nlargest(1, "count"))
        text = (
            f"{worst['method']}: {worst['note']}. {counted(worst['count'], 'replication')} of "
            f"{cell_text(worst)}"
        )
        if pd.notna(worst["level"]):
            text += f" at {percent(worst['level'])}"
        if len(rows) > 1:
            text += f", and {rows['count'].sum() - worst['count']:,} in other tables"
        found.append(
            (rows["count"].sum(), f"{text}.", replay_command(Path(), worst) if can_replay else "")
        )
    return [(text, command) for _, text, command in sorted(found, key=lambda each: -each[0])]


@functools.cache
def _template(name: str) -> jinja2.Template:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("coverlab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template(name)
