"""Which figures a study's report gets."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from coverlab.report.figures import misses, overview, trends, zipper
from coverlab.report.figures.canvas import Chart
from coverlab.report.figures.view import View
from coverlab.study.scores import CELL_COLUMNS
from coverlab.study.stored import StoredStudy

_FEWEST_SIZES = 3  # that show a trend


def interval_charts(stored: StoredStudy, summary: pd.DataFrame) -> Iterator[Chart]:
    view = View.of(summary, {})
    with ThreadPoolExecutor(1) as aside:  # the zip plot sorts every replication of a cell
        stacks = aside.submit(zipper.stacks_of, View.of(summary.copy(), {}), stored)
        yield from _summary_charts(view)
    yield zipper.zipper(view, stacks.result())


def _summary_charts(view: View) -> Iterator[Chart]:
    few = len(view.rows.drop_duplicates(CELL_COLUMNS)) <= misses.MOST_CELLS
    yield misses.misses(view) if few else overview.heat_map(view)
    if view.rows["n"].nunique() >= _FEWEST_SIZES:
        yield trends.misses_by_n(view)
        yield trends.tail_error(view)
    if view.rows["level"].nunique() > 1:
        yield trends.calibration(view)
    if (view.at_level["width_ratio"].between(0, float("inf"), inclusive="neither")).sum() > 1:
        yield overview.coverage_by_width(view)
