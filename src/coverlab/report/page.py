"""`report.html`: one self-contained file, with no scripts and no external requests."""

import base64
import functools
import itertools
import json
import math
import pkgutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd
import yaml

from coverlab.core.options import spell
from coverlab.core.parts import Definition
from coverlab.report.canvas import Chart
from coverlab.report.charts import measure_chart, swept_figures
from coverlab.report.figures import Plot, report_chart
from coverlab.report.pivot import study_layouts, study_tables
from coverlab.report.rounding import counted, listed, percent, range_text
from coverlab.report.scores import Scores, cell_text, lines_of
from coverlab.report.table import Table
from coverlab.report.times import time_table
from coverlab.report.views import Views, replay_command, views_of
from coverlab.runner.progress import duration
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.kind import Kind
from coverlab.spec.layouts import FIGURE
from coverlab.spec.names import as_typed
from coverlab.store.manifest import Manifest

_MOST_PARTS = 30
_MOST_RUNS = 10
_MOST_WARNINGS = 10  # of each run
_LONGEST_DEFINITION = 300  # characters
_MOST_TABLES = 2400  # of one kind
_OPEN_TABLES = 24  # with more, tables are collapsed so that a browser lays out only the open ones
_MOST_FAILURES = 30
_NOTEBOOK_TABLES = 8


class Topic(NamedTuple):
    name: str
    text: str
    parts: dict[str, str]  # label: what it is


def ademp(manifest: Manifest, views: list[Views]) -> list[Topic]:
    cells, own = manifest.cells, Catalogue().own
    rows = [row for cell in cells for row in cell.rows]
    levels = [percent(level) for level in sorted({row.level for row in rows if row.level})]
    sources = Counter(cell.truth_source for cell in cells if math.isfinite(cell.truth))
    truths = listed([f"{k} in {counted(x, 'cell')}" for k, x in sources.items()])
    methods = "All methods are applied to the same samples"
    methods += f", at {listed(levels)}." if levels else "."
    populations = ((cell.population, cell.definitions["population"]) for cell in cells)
    estimands = ((cell.estimand, cell.definitions["estimand"]) for cell in cells if cell.estimand)
    scored = {k: x for each in reversed(views) for k, x in own(each.kind.category).items()}
    return [
        Topic("Aims", f"To find out {'; '.join(each.aim for each in views)}.", {}),
        Topic("Data", _data(manifest), _parts(own("population"), populations)),
        Topic(
            "Estimands",
            f"The true value is {truths}." if sources else "",
            _parts(own("estimand"), estimands),
        ),
        Topic("Methods", methods, _parts(scored, ((r.label, r.definition) for r in rows))),
        Topic("Measures", " ".join(each.measures_text for each in views), {}),
    ]


def provenance(manifest: Manifest) -> Iterator[str]:
    """Describe the last runs that computed something, and the warnings from the user's code."""
    for run in manifest.runs[-_MOST_RUNS:]:
        versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
        yield (
            f"{run.started}: computed for {duration(run.seconds['running'])} on {run.workers}, "
            f"{run.platform}, with {versions}."
        )
        for warning, count in Counter(run.warnings).most_common(_MOST_WARNINGS):
            yield f"Warning ({counted(count, 'time')}) from {warning}"


def _data(manifest: Manifest) -> str:
    if manifest.made_elsewhere:
        return "The replications were simulated outside coverlab, which only scored them."
    sizes = [f"{n:,}" for n in sorted({cell.n for cell in manifest.cells if cell.n})]
    replications = range_text([cell.replications for cell in manifest.cells])
    return (
        f"Samples of size {listed(sizes, 20)} from each population, with {replications} "
        f"replications per cell and seed {manifest.seed}."
    )


def _parts(
    known: Mapping[str, Definition], definitions: Iterable[tuple[str, str]]
) -> dict[str, str]:
    """Describe each label. Its options may differ between cells."""
    variants: dict[str, list[str]] = {}
    for label, definition in dict.fromkeys(definitions):
        variants.setdefault(label, []).extend([definition] if definition else [])
    labels = list(variants)
    parts = {label: _description(known, label, variants[label]) for label in labels[:_MOST_PARTS]}
    rest = len(labels) - _MOST_PARTS
    if rest > 0:
        parts[f"{rest:,} more"] = "They are in the tables."
    return parts


def _description(known: Mapping[str, Definition], label: str, definitions: list[str]) -> str:
    if not definitions:
        return ""
    parts = [json.loads(each) for each in definitions]
    name = parts[0][0]
    summary = known[name].summary if name in known else ""
    resolved = listed([_spelled(part)[:_LONGEST_DEFINITION] for part in parts], 3)
    return ("" if resolved == label else f"{resolved}. ") + summary.replace("`", "")


def _spelled(value: Any) -> str:
    match value:
        case [str(name), dict(options)]:
            given = [f"{key}={_spelled(each)}" for key, each in options.items() if each is not None]
            return f"{name}({', '.join(given)})" if given else name
        case list():
            return f"[{', '.join(map(_spelled, value))}]"
    return spell(value)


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
    pictures, views = [], [views_of(kind, scores) for kind in scores.stored.kinds]
    for name, chart in _charts(scores, views):
        png, pdf = chart.figure.as_bytes("png"), chart.figure.as_bytes("pdf")
        files |= {f"figures/{name}.png": png, f"figures/{name}.pdf": pdf}
        pictures.append(Picture(name, chart.caption, png, chart.figure.get_figwidth()))
    return files | {"report.html": _page(scores, views, pictures).encode()}


def _charts(scores: Scores, views: list[Views]) -> Iterator[tuple[str, Chart]]:
    layouts = list(study_layouts(scores, FIGURE)) or [
        x for each in views for x in swept_figures(each)
    ]
    for name, arranged in layouts:
        yield name, measure_chart(scores, arranged)
    for kind in scores.stored.kinds:
        for plot in plots_of(kind):
            if chart := report_chart(scores, kind, plot):
                yield plot.name, chart


def plots_of(kind: Kind) -> list[Plot]:
    """Import a kind's own figures."""
    return list(pkgutil.resolve_name(kind.plots)) if kind.plots else []


def _page(scores: Scores, views: list[Views], pictures: list[Picture]) -> str:
    manifest = scores.stored.manifest
    failures = _failures(scores.notes, can_replay=not manifest.made_elsewhere)
    return _template("page.html").render(
        **_contents(scores, views, _MOST_TABLES),
        size=counted(len(manifest.cells), "cell"),
        pictures=pictures,
        open_tables=_OPEN_TABLES,
        failures=failures[:_MOST_FAILURES],
        more_failures=max(len(failures) - _MOST_FAILURES, 0),
        topics=ademp(manifest, views),
        times=time_table(scores.stored),
        runs=list(provenance(manifest)),
        study=yaml.safe_dump(
            manifest.study, sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
    )


def notebook_display(scores: Scores) -> str:
    """Return the findings and the first few tables, in the notebook's own style."""
    views = [views_of(kind, scores) for kind in scores.stored.kinds]
    return _template("notebook.html").render(_contents(scores, views, _NOTEBOOK_TABLES))


def _contents(scores: Scores, views: list[Views], most_tables: int) -> dict[str, Any]:
    sections = []
    for each in views:
        tables = each.tables(wide=True)
        shown = list(itertools.islice(tables, most_tables))
        sections.append(Section(each, shown, next(tables, None) is not None))
    return {
        "title": scores.stored.title,
        "findings": scores.selection_notes + [x for each in views for x in each.findings()],
        "overview": study_tables(scores) + [x for each in views for x in each.ranking_tables()],
        "sections": sections,
    }


def _failures(notes: pd.DataFrame, can_replay: bool) -> list[tuple[str, str]]:
    """Return a sentence and a command for each method and reason, the most frequent first."""
    failures: list[tuple[int, str, str]] = []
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
        command = replay_command(Path(), worst) if can_replay else ""
        failures.append((rows["count"].sum(), f"{text}.", command))
    return [(text, command) for _, text, command in sorted(failures, key=lambda each: -each[0])]


@functools.cache
def _template(name: str) -> jinja2.Template:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("coverlab.report"),
        autoescape=True,
        finalize=lambda value: as_typed(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template(name)
