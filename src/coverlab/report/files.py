"""A study's results as documents."""

import importlib
from dataclasses import replace

from coverlab.report.document import Document
from coverlab.report.kinds import INTERVALS, Kind, kinds_in
from coverlab.report.spreadsheet import as_csv
from coverlab.study.scores import Scores
from coverlab.study.stored import StoredStudy


def study_document(
    stored: StoredStudy, scores: Scores, kinds: list[Kind] | None = None
) -> Document:
    """Return the tables of some kinds or all. The title does not depend on where results are."""
    kinds = kinds or kinds_in(scores)
    return Document(
        stored.manifest.title or "Coverage study",
        [kind.legend for kind in kinds],
        [table for kind in kinds for table in kind.tables(stored, scores)],
    )


def text_report(stored: StoredStudy, scores: Scores, width: int = 80) -> str:
    return replace(study_document(stored, scores), title=stored.title).text(width)


def result_files(stored: StoredStudy, scores: Scores, page: bool = True) -> dict[str, bytes]:
    """Return the files of a study's folder, by name: the tables, and the page with its figures."""
    texts = {kind.file: as_csv(kind.frame(scores)) for kind in (INTERVALS, *kinds_in(scores))}
    texts["tables.md"] = study_document(stored, scores).markdown()
    files = {name: text.encode() for name, text in texts.items()}
    return files | _page_files(stored, scores) if page else files


def load_page_libraries() -> None:
    """Do the slow imports of the page and its figures ahead of time."""
    for name in ("report.page", "report.figures.gallery"):
        importlib.import_module(f"coverlab.{name}")
    importlib.import_module("matplotlib.backends.backend_pdf")


def _page_files(stored: StoredStudy, scores: Scores) -> dict[str, bytes]:
    from coverlab.report.page import Picture, page  # Jinja2 is not needed for tables

    files: dict[str, bytes] = {}
    pictures = []
    for chart in (each for kind in kinds_in(scores) for each in kind.charts(stored, scores)):
        png, pdf = chart.figure.as_bytes("png"), chart.figure.as_bytes("pdf")
        files |= {f"figures/{chart.name}.png": png, f"figures/{chart.name}.pdf": pdf}
        pictures.append(Picture(chart.name, chart.caption, png, chart.figure.get_figwidth()))
    return files | {"report.html": page(stored, scores, pictures).encode()}
