"""What is printed or written for a study: its results, its plan, and a replayed replication."""

import importlib
import math
import pprint
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
import pandas as pd

from coverlab.report.export import as_csv
from coverlab.report.pivot import paper_table, study_layouts, study_tables, table_frame
from coverlab.report.rounding import counted, percent, significant, truth_text
from coverlab.report.scores import Scores, lines_of
from coverlab.report.table import Document, Table, as_latex, as_markdown, as_text, wrap
from coverlab.report.views import views_of
from coverlab.runner.forecast import seconds_on_one_core
from coverlab.runner.progress import duration
from coverlab.runner.replay import Replay
from coverlab.spec.kind import Kind, kinds
from coverlab.spec.layouts import TABLE
from coverlab.spec.plan import CellPlan, Plan

_MOST_TARGETS = 10  # printed by a replay for each row


def _requested_tables(scores: Scores) -> list[Table]:
    """Return the study's own tables, and its rankings if it asks for them."""
    ranked = scores.stored.kinds if scores.stored.manifest.rank_by else []
    rankings = (table for kind in ranked for table in views_of(kind, scores).ranking_tables())
    return [*study_tables(scores), *rankings]


def study_document(scores: Scores, only: list[Kind] | None = None) -> Document:
    """Return the tables of the given kinds, or of all. The title does not depend on the folder."""
    views = [views_of(kind, scores) for kind in only or scores.stored.kinds]
    requested = [] if only else _requested_tables(scores)
    return Document(
        scores.stored.manifest.title or "Coverage study",
        [each.printed_legend for each in views] + scores.selection_notes,
        requested + [table for each in views for table in each.tables()],
    )


def text_report(scores: Scores, width: int = 80) -> str:
    """Return the tables that the study asks for, or otherwise the tables of each cell."""
    requested = _requested_tables(scores)
    document = Document("", [], requested) if requested else study_document(scores)
    return replace(document, title=scores.stored.title).text(width)


def result_files(scores: Scores, page: bool = True) -> dict[str, bytes]:
    """Return the files of a study's folder, by name. The first kind's CSV is always included."""
    texts = {f"{x.name}.csv": as_csv(scores.frame(x)) for x in (kinds()[0], *scores.stored.kinds)}
    for kind in scores.stored.kinds:
        if kind.details:
            texts[f"{kind.details}.csv"] = as_csv(scores.details(kind))
    texts["tables.md"] = study_document(scores).markdown()
    for name, arranged in study_layouts(scores, TABLE):
        table = paper_table(scores, arranged)
        texts[f"tables/{name}.md"] = as_markdown(table) + "\n"
        texts[f"tables/{name}.tex"] = as_latex(table) + "\n"
        texts[f"tables/{name}.csv"] = as_csv(table_frame(scores, arranged))
    files = {name: text.encode() for name, text in texts.items()}
    if page:
        from coverlab.report.page import page_files  # tables need neither Jinja2 nor Matplotlib

        files |= page_files(scores)
    return files


def load_page_libraries() -> None:
    """Do the slow imports of the page and its figures ahead of time."""
    for name in ("coverlab.report.page", "matplotlib.backends.backend_pdf"):
        importlib.import_module(name)


def plan_text(plan: Plan, width: int = 80) -> str:
    study, cores = plan.study, joblib.cpu_count()
    left_out = [
        f"{label} is left out for {cell.target}: {reason}."
        for cell in plan.cells
        for of_kind in cell.left_out.values()
        for label, reason in of_kind.items()
    ]
    expected = [text for kind in study.kinds for text in kind.expectations(plan)]
    remarks = list(filter(None, (cell.cell.estimand.remark for cell in plan.cells)))
    seconds = seconds_on_one_core(plan) / cores
    time = f"Time with no stored results: about {duration(seconds)} on {counted(cores, 'core')}."
    table = Table(
        f"{study.draft.path}: valid, {counted(len(plan.cells), 'cell')}",
        ["population", "n", "estimand", "result rows", "true value"],
        [_plan_row(cell) for cell in plan.cells],
        [*dict.fromkeys(plan.notes + left_out + remarks + expected), time],
        text_columns=(0, 2, 4),
    )
    return as_text(table, width) + "\n"


def _plan_row(planned: CellPlan) -> list[str]:
    truth, target = planned.truth, planned.target
    given = " (given)" if truth.source == "given" else ""
    return [
        target.population.label,
        str(planned.cell.n),
        target.estimand.label,
        str(len(planned.rows)),
        truth_text(truth.value, truth.source, truth.error) + given,
    ]


def replay_text(replay: Replay, width: int = 80) -> str:
    groups = replay.sample if type(replay.sample) is tuple else (replay.sample,)
    sample = "\n".join(_sample_text(each, width) for each in groups)
    blocks = [
        wrap(f"{replay.cell}: replication {replay.rep}", width),
        f"Sample\n{sample}",
        *(as_text(table, width) for table in _replay_tables(replay)),
        *(f"{label} raised:\n{text}" for label, text in replay.tracebacks.items()),
    ]
    if changed := ", ".join(replay.changed):
        text = f"These have changed since the stored run, and are shown as they are now: {changed}."
        blocks.append(wrap(text, width))
    return "\n\n".join(blocks) + "\n"


def _sample_text(sample: Any, width: int) -> str:
    if isinstance(sample, np.ndarray):
        return np.array2string(
            sample, width, separator=", ", threshold=10_000, formatter={"all": str}
        )
    if isinstance(sample, pd.DataFrame):
        return sample.to_string(max_rows=10_000, float_format=str)
    return pprint.pformat(sample, width=width, sort_dicts=False)


def _replay_tables(replay: Replay) -> Iterator[Table]:
    estimate = "True" if math.isnan(replay.estimate) else f"Estimate {replay.estimate:.10g}; true"
    truth = math.nan if np.ndim(replay.truth) else replay.truth
    title = "" if math.isnan(truth) else f"{estimate} value {truth:.10g}"
    tables = dict(replay.tables)
    if replay.targets is not None:
        count, shown = np.size(replay.truth), replay.targets["target"] <= _MOST_TARGETS
        first = f"the first {_MOST_TARGETS} of {count:,} " * (count > _MOST_TARGETS)
        tables[f"{first}targets"] = replay.targets[shown]
    for name, frame in tables.items():
        header, lines = [each for each in frame.columns if each != "note"], lines_of(frame)
        notes = [f"{x[header[0]]}: {x['note']}." for x in lines if isinstance(x.get("note"), str)]
        yield Table(
            title or name.replace("_", " ").capitalize(),
            header,
            [[_replay_entry(column, line[column]) for column in header] for line in lines],
            list(dict.fromkeys(notes)),
            text_columns=tuple(i for i, x in enumerate(header) if isinstance(lines[0][x], str)),
        )
        title = ""


def _replay_entry(column: str, value: Any) -> str:
    if column == "level":
        return percent(value)
    return significant(value, 10) if isinstance(value, float) else str(value)
