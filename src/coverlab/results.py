"""A study's results in Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd
import pyarrow as pa

from coverlab.core.argument_types import Among, Names
from coverlab.report.comparison import compare
from coverlab.report.documents import text_report
from coverlab.report.export import export, long_form
from coverlab.report.pivot import arrange_checked, number_table, with_error_columns
from coverlab.report.scores import Scores, score_study
from coverlab.report.times import seconds_of
from coverlab.report.views import views_of
from coverlab.result_figures import FigureMethods, plots_by_method_name
from coverlab.runner.replay import Replay, find_cell, replay, stored_plan
from coverlab.spec.kind import Kind, kinds
from coverlab.spec.layouts import FIGURE, TABLE, Layout
from coverlab.spec.plan import Plan
from coverlab.store.stored import StoredStudy

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results(FigureMethods):
    """What `coverlab.run` and `coverlab.load` return. All of it is read from the store.

    Each kind of result is a DataFrame named as its CSV file: `summary`, `standard_errors`,
    `distributions`, `tests`, `bands`, `band_points`. Each figure of the report has a method, such
    as `plot_misses`, which returns a Matplotlib figure that pyplot does not know of. Its options
    `population`, `n`, `estimand`, `method` and `level` take one value or a list. Of several levels,
    all but `plot_calibration` show the one nearest to 95%.
    """

    def __init__(
        self, stored: StoredStudy, plan: Plan | None = None, scores: Scores | None = None
    ) -> None:
        self._stored, self._plan, self._known_scores = stored, plan, scores

    @property
    def folder(self) -> Path | None:
        """Where the results are stored, or None if they are only in memory."""
        return self._stored.folder

    @cached_property
    def _scores(self) -> Scores:
        return self._known_scores or score_study(self._stored)

    def _scores_among(self, among: str | None) -> Scores:
        return score_study(self._stored.among(among)) if among else self._scores

    stored = property(lambda self: self._stored)
    scores = property(lambda self: self._scores)
    scores_among = _scores_among

    def _table_named(self, name: str) -> pd.DataFrame:
        kind = _kinds_by_table_name()[name]
        return self._scores.frame(kind) if name == kind.name else self._scores.details(kind)

    def _third_party_member(self, name: str) -> pd.DataFrame | Callable[..., Figure]:
        """Return a table, or a method that draws a figure, of a kind from another package."""
        if name in _kinds_by_table_name():
            return self._table_named(name)
        if name.startswith("plot_") and name in plots_by_method_name():
            return partial(self._figure, name)
        raise AttributeError(f"the results have no attribute '{name}'", name=name, obj=self)

    if not TYPE_CHECKING:  # so that type checkers report a misspelled name
        __getattr__ = _third_party_member

    def __dir__(self) -> set[str]:
        return {*super().__dir__(), *_kinds_by_table_name(), *plots_by_method_name()}

    @property
    def summary(self) -> pd.DataFrame:
        return self._table_named("summary")

    @property
    def standard_errors(self) -> pd.DataFrame:
        return self._table_named("standard_errors")

    @property
    def distributions(self) -> pd.DataFrame:
        return self._table_named("distributions")

    @property
    def tests(self) -> pd.DataFrame:
        return self._table_named("tests")

    @property
    def bands(self) -> pd.DataFrame:
        return self._table_named("bands")

    @property
    def band_points(self) -> pd.DataFrame:
        return self._table_named("band_points")

    @property
    def notes(self) -> pd.DataFrame:
        """How often each method failed, by reason, or gave an interval with a note."""
        return self._scores.notes

    @property
    def seconds(self) -> pd.DataFrame:
        """Each cell and method's mean processor time for one replication, at one level."""
        return seconds_of(self._stored)

    @property
    def replications(self) -> pd.DataFrame:
        """Each replication's results, as `coverlab export` writes them."""
        frame: pd.DataFrame = pa.concat_tables(long_form(self._stored)).to_pandas()
        return frame

    @property
    def ranking(self) -> pd.DataFrame:
        """A row per level and method, ranked over all cells by tail error, then by width."""
        rankings = (
            views_of(kind, self._scores).ranking for kind in (*self._stored.kinds, *kinds())
        )
        return next(each for each in rankings if each is not None)

    def table(
        self,
        measure: Names,
        rows: Names | None = None,
        columns: Names | None = None,
        where: Mapping[str, object] | None = None,
        among: Among | None = None,
        *,
        over: Mapping[str, Literal["mean", "min", "max"]] | None = None,
        names: Mapping[str, str] | None = None,
        digits: int | Mapping[str, int] | None = None,
        percent: bool = False,
        mcse: Literal["beside", "note"] | None = None,
    ) -> pd.DataFrame:
        """Return a measure, or several, with some factors down the rows and others across.

        Parameters
        ----------
        measure : str or list of str
            Columns of the CSV files. For Monte Carlo errors, ask for `coverage_mcse` and the like.
        rows, columns : str or list of str, optional
            Factors: `population`, `n`, `estimand`, `method`, `level`, `side`, `measure`, or an
            option such as `population.p`.
        where : mapping, optional
            The values to keep of some factors, as in `{"level": 0.95}`.
        among : {"all", "successful", "common"}, optional
            The replications to score: every one, each method's own successes, or those in which
            all of a cell's methods succeeded. The default is the study's choice.
        over : mapping, optional
            Factors to summarise over, each by "mean", "min" or "max": `{"population": "mean"}`.
        names : mapping, optional
            What to show for factors, measures and labels. In a figure, `$...$` is mathematics.
        digits : int or mapping, optional
            Decimal places, for all measures or for each. By default nothing is rounded.
        percent : bool
            Whether to give rates and other shares in percent.
        mcse : {"beside", "note"}, optional
            With "beside", each measure is followed by its `_mcse`. The largest error is always
            in `attrs["notes"]`.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> results.table("coverage", rows="method", columns="n", among="common")  # doctest: +SKIP
        """
        given: dict[str, object] = {
            "measure": measure,
            "rows": rows,
            "columns": columns,
            "where": where,
        }
        given |= {"over": over, "names": names, "digits": digits, "percent": percent, "mcse": mcse}
        scores, layout = self._scores_among(among), Layout.of(TABLE, given)
        if mcse == "beside":
            layout = with_error_columns(scores, layout)
        return number_table(scores, arrange_checked(scores, layout))

    def plot(
        self,
        measure: Names,
        x: Names | None = None,
        by: Names | None = None,
        facet: Names | None = None,
        where: Mapping[str, object] | None = None,
        among: Among | None = None,
        *,
        over: Mapping[str, Literal["mean", "min", "max"]] | None = None,
        names: Mapping[str, str] | None = None,
        digits: int | Mapping[str, int] | None = None,
        percent: bool = False,
        mcse: Literal["beside", "note"] | None = None,
    ) -> Figure:
        """Draw a measure against a factor, with its 95% Monte Carlo limits.

        Parameters
        ----------
        measure, where, among, over, names, digits, percent
            As in `table`.
        mcse : {"beside", "note"}, optional
            With "note", the limits are not drawn.
        x, by, facet : str or list of str, optional
            The factors along the axis, with a curve each, and with a panel each. Several as `x`
            give a nested-loop plot, and two as `facet` give rows by columns.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> results.plot("coverage", x="n", by="method")  # doctest: +SKIP
        """
        from coverlab.report.charts import measure_chart

        given: dict[str, object] = {
            "measure": measure,
            "x": x,
            "by": by,
            "facet": facet,
            "where": where,
        }
        given |= {"over": over, "names": names, "digits": digits, "percent": percent, "mcse": mcse}
        scores = self._scores_among(among)
        return measure_chart(scores, arrange_checked(scores, Layout.of(FIGURE, given))).figure

    def compare(self, a: str, b: str, table: str | None = None) -> pd.DataFrame:
        """Return `a` minus `b`, paired, with a row per cell, level and measure.

        `table` is the kind of result, if several have both labels.
        """
        return compare(self._stored, a, b, table)[1]

    def export(self, path: str | Path, table: str | None = None) -> None:
        """Write `replications`, or one `table`'s, to `.csv` or `.parquet`, a part at a time."""
        export(self._stored, Path(path), table)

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
        position = find_cell(self._stored, population=population, n=n, estimand=estimand)
        plan = self._plan = self._plan or stored_plan(self._stored)
        with plan.entered():
            return replay(self._stored.manifest.cells[position], plan.cells[position], rep, method)

    def _repr_html_(self) -> str:
        from coverlab.report.page import notebook_display

        return notebook_display(self._scores)

    def __repr__(self) -> str:
        return text_report(self._scores)


def _kinds_by_table_name() -> dict[str, Kind]:
    return {name: kind for kind in kinds() for name in (kind.name, kind.details) if name}
