"""`Results`: the tables, figures and replications of a study, in Python."""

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
    """The results of a study.

    Do not create this class yourself: `run`, `load`, `score` and `assert_covers` return it.

    Each table is a DataFrame with the name of its CSV file, such as `summary`. Each figure
    of the report has a method, such as `plot_misses`. The methods `table` and `plot` show
    any measure by any factors. Printing the results shows the tables that `coverlab run`
    prints, and a notebook also shows the findings and the ranking.

    Notes
    -----
    A cell is one combination of a population, a sample size `n` and an estimand. Rates are
    shares of the replications, from 0 to 1. A column whose name ends in `_mcse` is the Monte
    Carlo standard error of the column with the same name without that ending. Each option
    that the study sets has a column too, such as `population.sigma`. A table has no rows if
    the study has no results of that kind.

    A `plot_` method shows at most the first 12 methods. If too many cells are selected, it
    shows a few of them, evenly spaced. Drawing a figure changes no Matplotlib setting.

    Examples
    --------
    >>> import coverlab
    >>> study = {"population": "exponential", "n": [10, 40], "estimand": "mean",
    ...          "methods": ["student_t", "percentile"]}
    >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
    >>> results.summary[["n", "method", "coverage", "coverage_mcse"]].round(3)
        n      method  coverage  coverage_mcse
    0  10   student_t     0.885          0.023
    1  10  percentile     0.820          0.027
    2  40   student_t     0.945          0.016
    3  40  percentile     0.930          0.018
    """

    def __init__(
        self, stored: StoredStudy, plan: Plan | None = None, scores: Scores | None = None
    ) -> None:
        self._stored, self._plan, self._known_scores = stored, plan, scores

    @property
    def folder(self) -> Path | None:
        """The folder in which the results are stored, or None if they are only in memory."""
        return self._stored.folder

    @cached_property
    def _scores(self) -> Scores:
        return self._known_scores or score_study(self._stored)

    def _scores_among(self, among: str | None) -> Scores:
        return score_study(self._stored.among(among)) if among else self._scores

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
        """The scores of the intervals, with a row for each cell, method, level and side.

        This is the table in `summary.csv`. Its main columns are:

        - `population`, `n`, `estimand`, `method`, `level` and `side`, which identify the row;
        - `truth`, the true value, and `replications`;
        - `coverage`, `miss_left`, `miss_right` and `failed`, which add up to 1. An interval
          misses left if it lies entirely below the true value, and right if entirely above;
        - `tail_error`, the mean distance of the two miss rates from the nominal rate;
        - `verdict`: "liberal", "accurate", "conservative" or "undecided";
        - `width_median`, `width_mean` and `interval_score`;
        - `bias`, `empirical_se`, `mse` and `model_se`, for a method that has an estimate.
        """
        return self._table_named("summary")

    @property
    def standard_errors(self) -> pd.DataFrame:
        """The scores of the study's `standard_errors`, with a row for each cell and method.

        This is the table in `standard_errors.csv`. Its main columns are `true_se`, `mean_se`
        (the mean of the estimated standard errors), `relative_bias`, `cv` (their coefficient
        of variation), `relative_rmse` and `failed`.
        """
        return self._table_named("standard_errors")

    @property
    def distributions(self) -> pd.DataFrame:
        """The scores of the study's `distributions`, with a row for each cell and scheme.

        This is the table in `distributions.csv`. Its main columns are `scheme`, `ks_distance`
        (the mean Kolmogorov distance between the bootstrap distribution and the true sampling
        distribution), `atom` (the mean share of replicates that equal the estimate) and `failed`.
        """
        return self._table_named("distributions")

    @property
    def tests(self) -> pd.DataFrame:
        """The size and power of the study's `tests`, with a row for each cell, test and level.

        This is the table in `tests.csv`. Its main columns are `test`, `null_true` (whether the
        null hypothesis is true in the cell), `rejection` (the share of p-values that are at
        most 1 minus `level`), `failed`, `verdict` and `adjusted_power` (the size-adjusted power).
        """
        return self._table_named("tests")

    @property
    def bands(self) -> pd.DataFrame:
        """The scores of the study's simultaneous `bands`, with a row for each cell, band and level.

        This is the table in `bands.csv`. Its main columns are `method`, `coverage` (of all
        components at once), `miss_left` and `miss_right` (at any component), `failed`,
        `width_median` and `verdict`.
        """
        return self._table_named("bands")

    @property
    def band_points(self) -> pd.DataFrame:
        """The bands' pointwise scores, with a row for each cell, band, level and component.

        This is the table in `band_points.csv`. Its main columns are `component`, `at` (the
        position of the component), `truth`, `coverage`, `miss_left`, `miss_right` and
        `width_median`.
        """
        return self._table_named("band_points")

    @property
    def notes(self) -> pd.DataFrame:
        """Counts of failures and other notes, with a row for each cell, method, level and note.

        The main columns are `note` (the text), `failed` (whether the method failed), `count`
        (the number of replications) and `first_rep` (the first such replication, which you
        can pass to `replay`).
        """
        return self._scores.notes

    @property
    def seconds(self) -> pd.DataFrame:
        """The processor time of the methods, with a row for each cell and method.

        The column `seconds` is the mean time for one replication at one level, and `table` is
        the kind of result, such as "summary". Work that several methods share, such as
        resampling, counts in full for each of them.
        """
        return seconds_of(self._stored)

    @property
    def replications(self) -> pd.DataFrame:
        """The individual results, with a row for each replication, cell, method and level.

        This is the table that `export` writes by default. Its main columns are `rep` (counted
        from 1), `population`, `n`, `estimand`, `level`, `method`, `estimate`, `se`, `conf_low`,
        `conf_high` and `truth`. The limits of a failed interval are NaN.
        """
        frame: pd.DataFrame = pa.concat_tables(long_form(self._stored)).to_pandas()
        return frame

    @property
    def ranking(self) -> pd.DataFrame:
        """The ranking of the interval methods over all cells, with a row for each level and method.

        Methods are sorted by their mean `tail_error`. Methods that do not differ significantly
        form a `tier`, within which they are sorted by `width_ratio`. Other columns include
        `rank`, `worst_tail` (the largest miss rate in any cell), `behind_first` (the tail error
        minus that of the first method) and the number of cells with each verdict.
        """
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
        """Tabulate measures, with some factors in the rows and others in the columns.

        A factor is "population", "n", "estimand", "method", "level", "side", "measure", or an
        option such as "population.sigma". If no factor is given, the methods go in the rows
        and all other factors that vary go in the columns.

        Parameters
        ----------
        measure : str or list of str
            The measures to show. A measure is a column of `summary` or of another table, such
            as "coverage" or "coverage_mcse".
        rows : str or list of str, optional
            The factors of the rows. The first factor varies most slowly.
        columns : str or list of str, optional
            The factors of the columns. The first factor varies most slowly.
        where : mapping, optional
            The value, or the list of values, to keep of some factors, as in `{"level": 0.95}`.
        among : {"all", "successful", "common"}, optional
            Which replications to score: all of them, those in which the method succeeded, or
            those in which all methods of the cell succeeded. The default is the study's setting.
        over : mapping, optional
            Factors to summarise over, each with "mean", "min" or "max", as in
            `{"population": "mean"}`. By default, nothing is summarised.
        names : mapping, optional
            Text to show in place of the names of factors, measures and labels, as in
            `{"bca": "BCa"}`.
        digits : int or mapping, optional
            The number of decimal places, from 0 to 6, for all measures or for each measure.
            By default, nothing is rounded.
        percent : bool, default False
            If True, show rates and other shares as percentages.
        mcse : {"beside", "note"}, optional
            If "beside", each measure is followed by its Monte Carlo standard error. Otherwise,
            only `attrs["notes"]` reports these errors.

        Returns
        -------
        pandas.DataFrame
            The values, indexed by the factors in `rows` and `columns`. `attrs["notes"]` is a
            list of footnotes, which includes the largest Monte Carlo standard error.

        Raises
        ------
        InputError
            If a measure, factor or value is unknown, or if several results would share one
            position. The message then names the factor that is missing.

        See Also
        --------
        plot : The same as a figure.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 40], "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
        >>> results.table("coverage", rows="method", columns="n")
        n              10     40
        method
        student_t   0.885  0.945
        percentile  0.820  0.930

        Both miss rates at one sample size, as percentages:

        >>> results.table(["miss_left", "miss_right"], "method", where={"n": 10}, percent=True)
        measure     miss_left  miss_right
        method
        student_t        11.0         0.5
        percentile       14.0         4.0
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
        """Plot measures against a factor, with their 95% Monte Carlo limits.

        A factor is "population", "n", "estimand", "method", "level", "side", "measure", or an
        option such as "population.sigma". A dashed line marks the nominal value, if the
        measure has one.

        Parameters
        ----------
        measure : str or list of str
            The measures to show. A measure is a column of `summary` or of another table, such
            as "coverage" or "coverage_mcse".
        x : str or list of str, optional
            The factor on the horizontal axis. Several factors give a nested-loop plot. It may
            be omitted only together with `by` and `facet`, and is then every factor that varies.
        by : str or list of str, optional
            The factors whose values each get a curve. The default is "method".
        facet : str or list of str, optional
            The factors whose values each get a panel. Two factors give a grid of panels.
        where : mapping, optional
            The value, or the list of values, to keep of some factors, as in `{"level": 0.95}`.
        among : {"all", "successful", "common"}, optional
            Which replications to score: all of them, those in which the method succeeded, or
            those in which all methods of the cell succeeded. The default is the study's setting.
        over : mapping, optional
            Factors to summarise over, each with "mean", "min" or "max", as in
            `{"population": "mean"}`. By default, nothing is summarised.
        names : mapping, optional
            Text to show in place of the names of factors, measures and labels, as in
            `{"bca": "BCa"}`. Text between dollar signs is typeset as mathematics.
        digits : int or mapping, optional
            The number of decimal places, from 0 to 6, for all measures or for each measure.
        percent : bool, default False
            If True, show rates and other shares as percentages.
        mcse : {"beside", "note"}, optional
            If "note", the Monte Carlo limits are not drawn. By default, they are drawn.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If a measure, factor or value is unknown, or if several results would share one
            position. The message then names the factor that is missing.

        See Also
        --------
        table : The same as a table.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 40], "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
        >>> figure = results.plot(["coverage", "width_median"], x="n", by="method")
        >>> len(figure.axes)  # one panel for each measure
        2
        >>> figure.savefig("coverage.pdf")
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
        """Compare two methods on the same replications.

        All methods are applied to the same samples, so the differences are paired. They are
        usually much more precise than the methods' separate Monte Carlo errors suggest.

        Parameters
        ----------
        a, b : str
            The labels of the two methods.
        table : str, optional
            The kind of result, such as "summary" or "standard_errors". The default is the
            first kind that has both labels.

        Returns
        -------
        pandas.DataFrame
            A row for each cell, level and `measure`. The main columns are `a` and `b` (the two
            values), `difference` (`a` minus `b`), `difference_mcse`, `p_value`, `p_adjusted`
            (after Holm's adjustment over all rows) and `real` (whether `p_adjusted` is below 0.05).
            For `relative_precision`, `a` and `b` are the empirical standard errors, and
            `difference` is (b / a)² - 1.

        Raises
        ------
        InputError
            If a label is unknown, or if the two methods have no cell in common.

        See Also
        --------
        ranking : All interval methods, ranked.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 40], "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
        >>> differences = results.compare("student_t", "percentile")
        >>> coverage = differences[differences["measure"] == "coverage"]
        >>> coverage[["n", "a", "b", "difference", "difference_mcse", "real"]].round(3)
            n      a     b  difference  difference_mcse   real
        2  10  0.885  0.82       0.065            0.017   True
        8  40  0.945  0.93       0.015            0.011  False
        """
        return compare(self._stored, a, b, table)[1]

    def export(self, path: str | Path, table: str | None = None) -> None:
        """Write the results of every replication to a CSV or Parquet file.

        The file is written in parts, so it may be larger than the available memory.

        Parameters
        ----------
        path : str or Path
            The file to write. Its name must end in ".csv" or ".parquet".
        table : str, optional
            Write only this kind of result, such as "distributions", with its own columns. The
            default is the table in `replications`.

        Raises
        ------
        InputError
            If the name has another ending, its folder does not exist, or `table` is unknown.
        RunError
            If the file cannot be written.

        See Also
        --------
        replications : The same table as a DataFrame.

        Examples
        --------
        >>> import pandas as pd
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 40], "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
        >>> results.export("replications.csv")
        >>> len(pd.read_csv("replications.csv"))  # 200 replications, 2 cells, 2 methods
        800
        """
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
        """Compute one replication again, to inspect its sample and results.

        This runs the study's plugin files as they are now, so replay only results that you trust.

        Parameters
        ----------
        rep : int
            The number of the replication, counted from 1.
        population : str, optional
            The label of the cell's population, if the study has several.
        n : int, optional
            The sample size of the cell, if the study has several.
        estimand : str, optional
            The label of the cell's estimand, if the study has several.
        method : str, optional
            The label of the only method to apply. By default, all methods are applied.

        Returns
        -------
        Replay
            The sample, the true value, each method's result, and any tracebacks.

        Raises
        ------
        InputError
            If the arguments do not select exactly one cell, or `rep` is out of range. Also if
            the samples cannot be drawn again: the results come from `score`, or they come from
            `load` and the study contained Python objects.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 40], "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
        >>> replay = results.replay(17, n=10)
        >>> replay.sample.shape
        (10,)
        >>> replay.tables["summary"][["method", "lower", "upper", "outcome"]].round(2)
               method  lower  upper outcome
        0   student_t   0.35   2.05  covers
        1  percentile   0.63   2.00  covers
        """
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
