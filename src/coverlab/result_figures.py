"""The methods of `Results` that draw the report's figures."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from coverlab.core.argument_types import Names
from coverlab.errors import InputError
from coverlab.report.scores import Scores
from coverlab.spec.kind import Kind, kinds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from coverlab.report.figures import Plot


def plots_by_method_name() -> dict[str, tuple[Kind, Plot]]:
    """Return the figures of every installed kind. This imports Matplotlib."""
    from coverlab.report.page import plots_of

    return {f"plot_{plot.name}": (kind, plot) for kind in kinds() for plot in plots_of(kind)}


class FigureMethods(ABC):
    """A method for each figure of the built-in kinds, written out so that editors can show it."""

    @property
    @abstractmethod
    def _scores(self) -> Scores: ...

    def _figure(
        self, name: str, /, where: Mapping[str, object] | None = None, **factors: object
    ) -> Figure:
        from coverlab.report.figures import figure_of

        selected = {factor: value for factor, value in factors.items() if value is not None}
        for factor, value in (where or {}).items():
            if factor in selected:
                raise InputError(f"{factor} is given as an argument and in `where`. Remove one.")
            selected[factor] = value
        kind, plot = plots_by_method_name()[name]
        return figure_of(self._scores, kind, plot, selected)

    def plot_misses(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot each method's rates of missing left and missing right.

        Each cell has a panel, with a bar for each method and its 95% Monte Carlo limits. Dashed
        lines mark the nominal miss rate of each tail. At most 12 cells are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and methods to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The level to show. Of several levels, the one nearest to 0.95 is shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no two-sided intervals, or no results match the arguments.

        See Also
        --------
        plot_heat_map : A summary of the miss rates in many cells.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 20, 40], "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_misses(n=[10, 40])
        >>> len(figure.axes)  # one panel for each cell
        2
        >>> figure.savefig("misses.pdf")
        """
        return self._figure(
            "plot_misses",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )

    def plot_heat_map(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot the miss rate of the worse tail for every cell and method, as a heat map.

        The colour shows the miss rate divided by the nominal rate: red is too high, and blue is
        too low. Each rate is taken at its 95% Monte Carlo limit nearest to the nominal rate, so
        that a difference that may be noise is not coloured.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and methods to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The level to show. Of several levels, the one nearest to 0.95 is shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no two-sided intervals, or no results match the arguments.

        See Also
        --------
        plot_misses : Both miss rates, for a few cells.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 20, 40], "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_heat_map()
        >>> len(figure.axes)  # one panel for each method, and the colour bar
        3
        """
        return self._figure(
            "plot_heat_map",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )

    def plot_misses_by_n(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot the miss rate of each tail against the sample size.

        Each combination of a population and an estimand has a row of two panels, with a curve
        for each method. At most three combinations are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and methods to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The level to show. Of several levels, the one nearest to 0.95 is shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no two-sided intervals, or no results match the arguments.

        See Also
        --------
        plot_tail_error : Both tails combined, on logarithmic scales.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 20, 40], "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_misses_by_n()
        >>> len(figure.axes)  # miss left and miss right
        2
        """
        return self._figure(
            "plot_misses_by_n",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )

    def plot_tail_error(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot the tail error against the sample size, on logarithmic scales.

        The tail error is the distance of a miss rate from the nominal rate, averaged over the
        two tails. Grey lines show the slopes of first-order and second-order accuracy. At most
        four combinations of a population and an estimand are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and methods to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The level to show. Of several levels, the one nearest to 0.95 is shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no two-sided intervals, or no results match the arguments.

        See Also
        --------
        plot_misses_by_n : Each tail separately.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 20, 40], "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_tail_error()
        >>> len(figure.axes)  # one panel for each population and estimand
        1
        """
        return self._figure(
            "plot_tail_error",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )

    def plot_calibration(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot each tail's miss rate, divided by its nominal rate, against the confidence level.

        The curve of a calibrated method stays at 1. Each cell has a row of two panels. At most
        three cells are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and methods to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The levels to show. By default, all are shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no two-sided intervals, or no results match the arguments.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": 20, "estimand": "mean",
        ...          "methods": ["student_t", "percentile"], "level": [0.8, 0.9, 0.95]}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_calibration()
        >>> len(figure.axes)  # miss left and miss right
        2
        """
        return self._figure(
            "plot_calibration",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )

    def plot_coverage_by_width(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot coverage against relative width, with a point for each cell and method.

        The relative width is the column `width_ratio` of `summary`: the median width divided by
        the width of the oracle interval, which uses the true sampling distribution.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and methods to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The level to show. Of several levels, the one nearest to 0.95 is shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no two-sided intervals, or no results match the arguments.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 20, 40], "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_coverage_by_width()
        >>> len(figure.axes)
        1
        """
        return self._figure(
            "plot_coverage_by_width",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )

    def plot_zip(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot the individual intervals of one cell (a zip plot).

        Intervals that miss the true value are black. Those that miss left are at the bottom,
        and those that miss right are at the top. If several cells are selected, the cell with
        the largest tail error is shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and methods to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The level to show. Of several levels, the one nearest to 0.95 is shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no two-sided intervals with one true value per replication, or no
            results match the arguments.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 40], "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_zip(n=10)
        >>> len(figure.axes)  # one panel for each method
        2
        """
        return self._figure(
            "plot_zip",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )

    def plot_coverage_spread(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot how the coverage of many targets varies between replications.

        This figure is for studies whose true value is an array, such as new observations for
        prediction intervals. For each method, bars show the middle half, the middle 90% and the
        full range of the share of targets that are covered. At most 12 cells are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and methods to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The level to show. Of several levels, the one nearest to 0.95 is shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no two-sided intervals for many targets, or no results match the
            arguments.

        See Also
        --------
        Draw : A sample with its own true values.

        Examples
        --------
        >>> import coverlab
        >>> import numpy as np
        >>> def with_new_values(rng, n):
        ...     return coverlab.Draw(rng.normal(size=n), {"new": rng.normal(size=50)})
        >>> def quantiles(sample, level):
        ...     return tuple(np.quantile(sample, [(1 - level) / 2, (1 + level) / 2]))
        >>> study = {"population": with_new_values, "n": [20, 100], "methods": quantiles,
        ...          "estimand": {"name": "parameter", "label": "new"}}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_coverage_spread()
        >>> len(figure.axes)  # one panel for each cell
        2
        """
        return self._figure(
            "plot_coverage_spread",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )

    def plot_se_by_estimate(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot each replication's standard error against its estimate.

        Outlying replications are labelled with their numbers, which you can pass to `replay`.
        If several cells are selected, the cell with the largest `model_se_error` is shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and methods to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The level to show. Of several levels, the one nearest to 0.95 is shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no method that reports a standard error for one true value, or no
            results match the arguments.

        See Also
        --------
        replay : Compute one replication again.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": 20, "estimand": "mean",
        ...          "methods": ["student_t", "percentile"]}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_se_by_estimate(method="student_t")
        >>> len(figure.axes)  # one panel for each method
        1
        """
        return self._figure(
            "plot_se_by_estimate",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )

    def plot_standard_errors(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot each estimated standard error divided by the true standard error.

        For each method, the point is the mean of this ratio over the replications, and the bar
        extends one standard deviation to each side. At most six cells are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and methods to show, as labelled in the tables. The default is all.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no `standard_errors` with a finite true value, or no results match
            the arguments.

        See Also
        --------
        standard_errors : The table of these results.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 20, 40], "estimand": "mean",
        ...          "standard_errors": ["bootstrap", "jackknife"]}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_standard_errors(n=[10, 40])
        >>> len(figure.axes)  # one panel for each cell
        2
        """
        return self._figure(
            "plot_standard_errors",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
        )

    def plot_standard_errors_by_n(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot the relative bias and RMSE of each standard error against the sample size.

        Each combination of a population and an estimand has a row of two panels, with a curve
        for each method. At most three combinations are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and methods to show, as labelled in the tables. The default is all.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no `standard_errors` with a finite true value, or no results match
            the arguments.

        See Also
        --------
        standard_errors : The table of these results.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "exponential", "n": [10, 20, 40], "estimand": "mean",
        ...          "standard_errors": ["bootstrap", "jackknife"]}
        >>> results = coverlab.run(study, replications=100, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_standard_errors_by_n()
        >>> len(figure.axes)  # relative bias and relative RMSE
        2
        """
        return self._figure(
            "plot_standard_errors_by_n",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
        )

    def plot_distributions(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot bootstrap distribution functions together with the true sampling distribution.

        Each panel shows the bootstrap distributions of the first eight samples, for one cell
        and one scheme. At most four cells and four schemes are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and schemes to show, as labelled in the tables. The default is all.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no `distributions`, or no results match the arguments.

        See Also
        --------
        distributions : The table of these results.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "uniform", "n": [10, 40], "estimand": "maximum",
        ...          "distributions": ["iid", "m_out_of_n"]}
        >>> results = coverlab.run(study, replications=20, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_distributions(n=40)
        >>> len(figure.axes)  # one panel for each cell and scheme
        2
        """
        return self._figure(
            "plot_distributions",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
        )

    def plot_distance_by_n(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot the error of each scheme's bootstrap distribution against the sample size.

        The error is the mean Kolmogorov distance from the true sampling distribution. The
        shaded zone shows the distance that is due to the finite number of resamples alone. At
        most six combinations of a population and an estimand are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and schemes to show, as labelled in the tables. The default is all.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no `distributions`, or no results match the arguments.

        See Also
        --------
        distributions : The table of these results.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "uniform", "n": [10, 40], "estimand": "maximum",
        ...          "distributions": ["iid", "m_out_of_n"]}
        >>> results = coverlab.run(study, replications=20, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_distance_by_n()
        >>> len(figure.axes)  # one panel for each population and estimand
        1
        """
        return self._figure(
            "plot_distance_by_n",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
        )

    def plot_rejection_by_n(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot the rejection rate of each hypothesis test against the sample size.

        The dashed line marks the significance level, which is 1 minus `level`. At most nine
        combinations of a population and an estimand are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and tests to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The level to show. Of several levels, the one nearest to 0.95 is shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no `tests`, or no results match the arguments.

        See Also
        --------
        tests : The table of these results.

        Examples
        --------
        >>> import coverlab
        >>> from scipy import stats
        >>> study = {"population": ["normal", "exponential"], "n": [10, 40],
        ...          "tests": stats.shapiro}
        >>> results = coverlab.run(study, replications=50, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_rejection_by_n()
        >>> len(figure.axes)  # one panel for each population
        2
        """
        return self._figure(
            "plot_rejection_by_n",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )

    def plot_p_values(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot the distribution function of each hypothesis test's p-values.

        If the null hypothesis is true, the curve of an exact test follows the diagonal, and the
        curve of a conservative test lies below the diagonal. At most nine cells are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and tests to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The level to show. Of several levels, the one nearest to 0.95 is shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no `tests`, or no results match the arguments.

        See Also
        --------
        tests : The table of these results.

        Examples
        --------
        >>> import coverlab
        >>> from scipy import stats
        >>> study = {"population": ["normal", "exponential"], "n": [10, 40],
        ...          "tests": stats.shapiro}
        >>> results = coverlab.run(study, replications=50, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_p_values(n=40)
        >>> len(figure.axes)  # one panel for each cell
        2
        """
        return self._figure(
            "plot_p_values",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )

    def plot_band_misses(
        self,
        *,
        population: Names | None = None,
        n: int | Sequence[int] | None = None,
        estimand: Names | None = None,
        method: Names | None = None,
        level: float | Sequence[float] | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Figure:
        """Plot where along the curve each simultaneous band misses.

        Each band has a row of two panels: its limits in the first three replications, with the
        true values, and the miss rates of each component. If several cells are selected, the
        cell in which the bands miss most often is shown. At most six bands are shown.

        Parameters
        ----------
        population, n, estimand, method : str, int or list, optional
            The cells and bands to show, as labelled in the tables. The default is all.
        level : float or list of float, optional
            The level to show. Of several levels, the one nearest to 0.95 is shown.
        where : mapping, optional
            The values to keep of other factors, as in `{"population.sigma": 1}`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not registered with pyplot.

        Raises
        ------
        InputError
            If the study has no `bands`, or no results match the arguments.

        See Also
        --------
        band_points : The table of each component's miss rates.

        Examples
        --------
        >>> import coverlab
        >>> study = {"population": "regression", "n": 30, "estimand": "coefficients",
        ...          "bands": ["pointwise", "sup_t"]}
        >>> results = coverlab.run(study, replications=20, out=None, jobs=1, quiet=True)
        >>> figure = results.plot_band_misses(method="sup_t")
        >>> len(figure.axes)  # the limits and the miss rates
        2
        """
        return self._figure(
            "plot_band_misses",
            where,
            population=population,
            n=n,
            estimand=estimand,
            method=method,
            level=level,
        )
