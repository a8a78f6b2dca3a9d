"""A study's results in Python."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import pandas as pd
import pyarrow as pa

from coverlab.errors import InputError
from coverlab.report import files
from coverlab.report.choice import Choice
from coverlab.report.export import export
from coverlab.study.comparison import compare
from coverlab.study.export import long_form
from coverlab.study.plan import Plan
from coverlab.study.ranking import ranking
from coverlab.study.replay import Replay, find_cell, replay, stored_plan
from coverlab.study.scores import Scores, score_study
from coverlab.study.stored import StoredStudy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from coverlab.report.figures.view import View


class Results:
    """What `coverlab.run` and `coverlab.load` return. All of it is read from the store.

    Each `plot_` method returns a Matplotlib figure that pyplot does not know of. Its options
    `population`, `n`, `estimand`, `method` and `level` take one value or a list, and pick rows
    of the summary. Of several levels, all but `plot_calibration` show the one nearest to 95%.
    """

    def __init__(
        self, stored: StoredStudy, plan: Plan | None = None, scores: Scores | None = None
    ) -> None:
        self.stored = stored
        self._plan, self._scores = plan, scores

    @property
    def folder(self) -> Path:
        return self.stored.folder

    @cached_property
    def scores(self) -> Scores:
        return self._scores or score_study(self.stored)

    @property
    def summary(self) -> pd.DataFrame:
        """A row per cell, method and level, as in `summary.csv`."""
        return self.scores.summary.copy()

    @property
    def standard_errors(self) -> pd.DataFrame:
        """A row per cell and estimator, as in `standard_errors.csv`."""
        return self.scores.standard_errors.copy()

    @property
    def distributions(self) -> pd.DataFrame:
        """A row per cell and scheme, as in `distributions.csv`."""
        return self.scores.distributions.copy()

    @property
    def notes(self) -> pd.DataFrame:
        """How often each method failed, by reason, or gave an interval with a note."""
        return self.scores.notes.copy()

    @property
    def replications(self) -> pd.DataFrame:
        """Each replication's intervals and standard errors, as `coverlab export` writes them."""
        frame: pd.DataFrame = pa.concat_tables(long_form(self.stored)).to_pandas()
        return frame

    @property
    def ranking(self) -> pd.DataFrame:
        """A row per level and method, ranked over all cells by tail error, then by width."""
        return ranking(self.scores.summary)

    def compare(self, a: str, b: str) -> pd.DataFrame:
        """Return method `a` minus method `b`, paired, with a row per cell, level and measure."""
        return compare(self.stored, a, b)

    def export(self, path: str | Path) -> None:
        """Write `replications` to a `.csv` or `.parquet` file, without holding it in memory."""
        export(self.stored, Path(path))

    def replay(
        self,
        rep: int,
        *,
        population: str | None = None,
        n: int | None = None,
        estimand: str | None = None,
        method: str | None = None,
    ) -> Replay:
        """Compute replication `rep` (from 1) again. Labels pick the cell, if there are several."""
        cells = self.stored.manifest.cells
        found = find_cell(self.stored, population, n, estimand)
        if len(found) > 1:
            some = "; ".join(str(cells[position]) for position in found[:4])
            raise InputError(
                f"{len(found)} cells match ({some}{'; ...' * (len(found) > 4)}). "
                "Choose one with --population, --n and --estimand."
            )
        self._plan = self._plan or stored_plan(self.stored)
        return replay(cells[found[0]], self._plan.cells[found[0]], rep, method)

    def plot_misses(self, **choice: Unpack[Choice]) -> "Figure":
        """Left and right misses as diverging bars, a panel for each cell."""
        from coverlab.report.figures.misses import misses

        return misses(self._view(choice)).figure

    def plot_misses_by_n(self, **choice: Unpack[Choice]) -> "Figure":
        """Each tail's miss rate against the sample size."""
        from coverlab.report.figures.trends import misses_by_n

        return misses_by_n(self._view(choice)).figure

    def plot_tail_error(self, **choice: Unpack[Choice]) -> "Figure":
        """Tail error against the sample size, on log scales."""
        from coverlab.report.figures.trends import tail_error

        return tail_error(self._view(choice)).figure

    def plot_calibration(self, **choice: Unpack[Choice]) -> "Figure":
        """Each tail's miss rate over its nominal rate, across levels."""
        from coverlab.report.figures.trends import calibration

        return calibration(self._view(choice)).figure

    def plot_coverage_by_width(self, **choice: Unpack[Choice]) -> "Figure":
        """Coverage against the width relative to the oracle interval's."""
        from coverlab.report.figures.overview import coverage_by_width

        return coverage_by_width(self._view(choice)).figure

    def plot_heat_map(self, **choice: Unpack[Choice]) -> "Figure":
        """The worse tail of every cell and method."""
        from coverlab.report.figures.overview import heat_map

        return heat_map(self._view(choice)).figure

    def plot_zip(self, **choice: Unpack[Choice]) -> "Figure":
        """The intervals of one cell, stacked. Of several cells it takes the hardest."""
        from coverlab.report.figures.zipper import stacks_of, zipper

        view = self._view(choice)
        return zipper(view, stacks_of(view, self.stored)).figure

    def plot_standard_errors(self, **choice: Unpack[Choice]) -> "Figure":
        """The mean and spread of each estimated standard error over the true one, cell by cell."""
        from coverlab.report.figures.spreads import error_view, errors_by_method

        return errors_by_method(error_view(self.scores, choice)).figure

    def plot_standard_errors_by_n(self, **choice: Unpack[Choice]) -> "Figure":
        """The relative bias and RMSE of each standard error against the sample size."""
        from coverlab.report.figures.spreads import error_view, errors_by_n

        return errors_by_n(error_view(self.scores, choice)).figure

    def plot_distributions(self, **choice: Unpack[Choice]) -> "Figure":
        """Bootstrap distributions over the true one. `method` picks schemes."""
        from coverlab.report.figures.spreads import distribution_view, over_the_truth

        return over_the_truth(distribution_view(self.scores, choice), self.stored).figure

    def plot_distance_by_n(self, **choice: Unpack[Choice]) -> "Figure":
        """The Kolmogorov distance against the sample size. `method` picks schemes."""
        from coverlab.report.figures.spreads import distance_by_n, distribution_view

        return distance_by_n(distribution_view(self.scores, choice)).figure

    def _view(self, choice: Choice) -> "View":
        from coverlab.report.figures.view import View

        return View.of(self.scores.summary, choice)

    def _repr_html_(self) -> str:
        from coverlab.report.page import notebook_display

        return notebook_display(self.stored, self.scores)

    def __repr__(self) -> str:
        return files.text_report(self.stored, self.scores)
