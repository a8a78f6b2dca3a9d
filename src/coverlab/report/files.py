"""A study's results as documents."""

import importlib
from dataclasses import replace

from coverlab.report.export import as_csv
from coverlab.report.pivot import paper_table, study_layouts, study_tables, table_frame
from coverlab.report.scores import Scores
from coverlab.report.table import Document, as_latex, as_markdown
from coverlab.report.views import views_of
from coverlab.spec.kind import Kind, kinds
from coverlab.spec.layouts import TABLE


def study_document(scores: Scores, only: list[Kind] | None = None) -> Document:
    """Return the tables of some kinds or all. The title does not depend on where results are."""
    views = [views_of(kind, scores) for kind in only or scores.stored.kinds]
    asked = [] if only else study_tables(scores)
    return Document(
        scores.stored.manifest.title or "Coverage study",
        [each.printed_legend for each in views] + scores.selection_notes,
        asked + [table for each in views for table in each.tables()],
    )


def text_report(scores: Scores, width: int = 80) -> str:
    """Return the tables that the study asks for, or if there are none, each cell's."""
    asked = study_tables(scores)
    document = Document("", [], asked) if asked else study_document(scores)
    return replace(document, title=scores.stored.title).text(width)


def result_files(scores: Scores, page: bool = True) -> dict[str, bytes]:
    """Return the files of a study's folder, by name. The first kind's is there even if empty."""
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
