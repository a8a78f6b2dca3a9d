"""Checking whether the rows can be treated as independent, from their values and not from names.

The error of an estimate is approximately the sum of the rows' effects (influence values). If the
rows are independent, its variance is the sum of the squared effects. Accounting for a column's
labels, or for the order of the rows, gives a second variance. Independence is questioned if the
difference between the two variances is both large and statistically significant.
"""

import math
import shlex
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander

from coverlab.core.arrays import Floats, Ints
from coverlab.core.streams import numpy_generator
from coverlab.datafiles.dataset import Dataset
from coverlab.datafiles.source import NO_LABEL
from coverlab.datafiles.table import DataTable, values_of
from coverlab.own_data.problem import Problem
from coverlab.own_data.reading import LoadedData
from coverlab.own_data.request import Request

_FEWEST_CLUSTERS = 8
_LONGEST_SCALE, _LONGEST_FREQUENCY_TABLE = 11, 10_000  # rows
_LARGE_RATIO = 1.2**2  # of variances; at this ratio a nominal 95% interval covers 90%
_LEFT_BY_TREND = 0.1  # a numeric column is a measurement if its trend leaves less of the variance
# Significance levels. The levels for labels are divided among the columns.
_ALPHA_PAIRS, _ALPHA_LABELS, _ALPHA_NEIGHBOURS, _ALPHA_OTHERS = 0.008, 0.003, 0.005, 0.0005
_SEGMENTS = 20  # segments of consecutive rows, which reveal weak long-range dependence
_FEWEST_SHUFFLES, _MOST_DRAWS = 2000, 5 * 10**7
_MOST_JACKKNIFED = 2000  # rows
_INDEPENDENT = "Otherwise give --independent."

_Statistic = Callable[[Floats], float]


class Column(NamedTuple):
    name: str
    codes: Ints  # one per label, alphabetical for text; each missing label has its own code
    numbers: Floats | None  # None for text
    is_date: bool = False

    @property
    def order(self) -> Floats:
        return self.codes.astype(np.float64) if self.numbers is None else self.numbers

    @property
    def is_whole(self) -> bool:
        return self.numbers is not None and not np.any(self.numbers > np.floor(self.numbers))

    @property
    def has_labels(self) -> bool:
        """Whether the column contains text or whole numbers, some of which repeat."""
        return (self.numbers is None or self.is_whole) and np.bincount(self.codes).max() > 1

    @property
    def may_be_clusters(self) -> bool:
        repeated = self.codes[np.bincount(self.codes)[self.codes] > 1]
        return self.has_labels and not has_too_few_clusters(repeated)

    @property
    def is_balanced(self) -> bool:
        """Whether the labels are equally frequent, as in a design but not in a measurement."""
        return self.has_labels and not np.ptp(np.bincount(self.codes))

    @property
    def is_in_runs(self) -> bool:
        """Whether the labels change far less often than they would in a random order."""
        shares, changes = np.bincount(self.codes) / len(self.codes), np.diff(self.codes) != 0
        return bool(changes.mean() < (1 - np.sum(shares**2)) / 4)


def has_too_few_clusters(labels: Ints) -> bool:
    """Whether the number of clusters, or their effective number given their sizes, is too small."""
    sizes = np.unique(labels, return_counts=True)[1]
    effective = sizes.sum() ** 2 / np.sum(sizes**2)
    return bool(min(len(sizes), 2 * effective) < _FEWEST_CLUSTERS)


def unused_columns(loaded: LoadedData, rows: Ints) -> list[Column]:
    """Return these rows of each unused column. This adds no notes and raises no errors."""
    table = loaded.table
    return [_column(table, place, rows) for place in loaded.unused] if table else []


def _column(table: DataTable, place: int, rows: Ints) -> Column:
    name, values = table.names[place], table.frame.iloc[rows, place]
    codes, distinct = (values.astype("string") if values.dtype == object else values).factorize()
    numbers: Floats | None
    if values.dtype.kind in "iuf":
        numbers, is_date = values.to_numpy(np.float64, na_value=np.nan), False
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
    else:  # only the distinct cells are read, which is faster
        cells = replace(table, frame=pd.Series(distinct).to_frame()).cells(0).str.lower()
        numbers = np.append(values_of(cells), np.nan)[codes] if table.is_numeric(place) else None
        is_date = bool(cells.str.match(r"\d{4}-\d\d").all())
        is_absent = cells.isin([*NO_LABEL, *table.dialect.missing])
        codes = np.append(np.where(is_absent, -1, cells.factorize(sort=True)[0]), -1)[codes]
    codes[codes < 0] = len(distinct) + np.arange(np.sum(codes < 0))
    return Column(name, codes, numbers, is_date)


def question_about_order(columns: list[Column]) -> str | None:
    """Return a warning if dates or evenly spaced numbers show that a series is shuffled."""
    times = [x for x in columns if not x.has_labels and (x.is_date or _is_evenly_spaced(x.numbers))]
    if times and all(0.3 < np.mean(np.diff(x.order) > 0) < 0.7 for x in times):
        return (
            f"The rows are not in order of {times[0].name}. To use --series, sort them by that "
            "column."
        )
    return None


def question_about_counts(data: Dataset, request: Request, columns: list[Column]) -> str | None:
    """Ask whether the rows are a frequency table: one row per outcome, with a count."""
    if sum(data.sizes) > _LONGEST_FREQUENCY_TABLE:
        return None
    variables = list(np.concatenate([x.reshape(len(x), -1) for x in data.groups]).T)
    is_short = len(variables) == len(columns) == 1 and len(variables[0]) <= _LONGEST_SCALE
    is_guess = not (request.columns or data.labels) and is_short and columns[0].is_whole
    if is_guess and np.all(np.abs(variables[0]) // 1 == variables[0]):
        name = shlex.quote(data.columns[0])  # the skipped numbering may be a rating scale
        return (
            f"If the column {name} contains frequencies, give --count {name}. Otherwise give "
            f"--column {name}."
        )
    if not all(map(_is_evenly_spaced, variables)):
        return None
    variables.append(np.repeat(np.arange(len(data.sizes)), data.sizes))
    strata = [x for x in columns if x.is_balanced]
    for count in columns:
        numbers = count.order
        if not count.is_whole or not numbers.min() >= 0 or np.all(np.diff(numbers) == 1):
            continue
        cells = pd.DataFrame([*variables, *(x.codes for x in strata if x is not count)]).T
        is_full = len(cells) >= 0.75 * math.prod(map(int, cells.nunique()))
        if numbers.max() > 1 and is_full and not cells.duplicated().any():
            return (
                "Each outcome has exactly one row, as in a frequency table. If the data are a "
                f"frequency table, give --count {shlex.quote(count.name)}. Otherwise give "
                "--independent."
            )
    return None


def _is_evenly_spaced(values: Floats | None) -> bool:
    """Whether most steps between the distinct values equal the smallest step."""
    steps = np.zeros(0) if values is None else np.diff(np.unique(values))
    return bool(steps.size and np.mean(np.isclose(steps, steps.min(), atol=0)) >= 2 / 3)


def with_design_question(problem: Problem, loaded: LoadedData, problems: int) -> Problem:
    """Add any open question about the design. The significance level is divided by `problems`."""
    request, rows = problem.request, np.concatenate(problem.data.rows)
    if request.independent or problem.data.clusters:
        return problem
    columns = unused_columns(loaded, rows)
    if request.series:
        return replace(problem, question=question_about_order(columns))
    if request.count is None and (
        question := question_about_counts(problem.data, request, columns)
    ):
        return replace(problem, question=question)
    check = _DependenceCheck(problem, problems)
    if loaded.table is None:  # the groups are separate columns, so each row may be a pair
        columns = [Column("", rows, None)]
    if question := check.labels(columns):
        return replace(problem, question=question)
    if request.count is None and (lag := check.order(columns)):
        names = [x.name for x in columns if x.is_in_runs and x.may_be_clusters]
        hint = "".join(f", or for panel data give --cluster {shlex.quote(x)}" for x in names[:1])
        if problem.data.names.levels and not hint:
            hint = ", or for panel data name the column of units with both --cluster and --column"
        question = (
            "The rows appear to be serially dependent, so an interval that treats them as "
            "independent is too narrow. If the rows are ordered by time or position, give "
            f"--series{hint}. {_INDEPENDENT}"
        )
        return replace(problem, question=question, lag=lag)
    return problem


def effects_of(problem: Problem) -> list[Floats]:
    """Return each group's effects on the estimate. Use ranks if the effects cannot be computed."""
    estimator, samples = problem.estimator, problem.samples
    is_small = problem.variables[0].ndim == 2 and sum(samples.sizes) <= _MOST_JACKKNIFED
    with np.errstate(all="ignore"):
        if estimator and estimator.influence:
            effects = estimator.influence(samples)
        elif estimator and is_small:
            effects = estimator.jackknife(samples)
        else:
            return _ranks([_as_matrix(x)[:, -1] for x in problem.variables], are_values=True)
    effects = np.nan_to_num(effects, posinf=0, neginf=0)
    return [x[0] - x.mean() for x in samples.by_group(effects / (np.abs(effects).max() or 1))]


def lag_correlation(values: Floats) -> float:
    """Return the correlation of each value with the next."""
    centred = values - values.mean()
    return float(np.sum(centred[1:] * centred[:-1]) / (np.sum(centred**2) or 1))


def is_sorted(values: Floats, runs: Ints | None = None) -> bool:
    """Whether the values only rise or only fall, within each run."""
    steps = np.diff(values) if runs is None else np.diff(values)[np.diff(runs) == 0]
    return bool((steps > 0).any() != (steps < 0).any())


class _DependenceCheck:
    """The effects measure the change in variance, and their ranks test its significance."""

    def __init__(self, problem: Problem, problems: int) -> None:
        self.problem, self.share = problem, 1 / problems
        self.groups = np.repeat(np.arange(len(problem.data.sizes)), problem.data.sizes)
        effects, are_values = effects_of(problem), problem.variables[0].ndim == 1
        self.ranks = _ranks(list(problem.variables) if are_values else effects, are_values)
        # A few large effects can hide a change in variance, so their ranks are checked as well.
        joined = np.concatenate(effects)
        self.effects = joined, _without_trend(self.groups)(*_ranks([joined]))

    def labels(self, columns: list[Column]) -> str | None:
        """Ask about pairs, or about the column with the largest significant effect on variance."""
        columns = [x for x in columns if x.may_be_clusters or (x.has_labels and self._are_pairs(x))]
        # Clusters that contain both sides of a comparison make the comparison more precise.
        is_comparison = len(self.ranks) > 1 or self.problem.variables[0].ndim > 1
        candidates = []
        for column in columns:
            is_pairs = self._are_pairs(column)
            may_be_measured = not (is_pairs or column.is_balanced)
            ratio_of = self._ratio(column.codes, column.numbers if may_be_measured else None)
            detrended, whole = (
                each(self.effects[1]) for each in (ratio_of, self._ratio(column.codes))
            )
            if detrended < _LEFT_BY_TREND * whole:
                continue
            least, most = sorted(map(ratio_of, self.effects))
            if most > _LARGE_RATIO:
                alpha = (_ALPHA_OTHERS if is_pairs else _ALPHA_LABELS) / len(columns)
                candidates.append((is_pairs, most, column, ratio_of, 1, alpha))
            elif least < 1 / _LARGE_RATIO and is_comparison:
                alpha = _ALPHA_PAIRS if is_pairs else _ALPHA_OTHERS / len(columns)
                candidates.append((is_pairs, -least, column, ratio_of, -1, alpha))
        candidates.sort(key=lambda each: each[:2], reverse=True)
        for is_pairs, _, column, ratio_of, sign, alpha in candidates:
            if self._is_significant(ratio_of, alpha, sign):
                return self._question(column, is_pairs, "narrow" if sign > 0 else "wide")
        return None

    def order(self, columns: list[Column]) -> float | None:
        """Return the correlation of neighbouring rows, if ignoring their order is harmful."""
        if (detrended := self._without_sorting(columns)) is None:
            return None
        places, groups = np.concatenate(self.problem.data.rows).argsort().argsort(), len(self.ranks)
        of_segments = self._ratio(places * _SEGMENTS // len(places))

        def of_neighbours(effects: Floats) -> float:
            # Groups whose rows alternate share any drift, which cancels in these sums.
            sums = np.bincount(places // groups, effects).astype(float)
            r = lag_correlation(sums)
            return float(np.sum(sums**2) / (np.sum(effects**2) or 1) * (1 + r) / (1 - r))

        tests: list[tuple[_Statistic, _Statistic, float]] = [
            (of_neighbours, lambda x: _studentized_lag(detrended(x)), _ALPHA_NEIGHBOURS),
            (of_segments, lambda x: of_segments(detrended(x)), _ALPHA_OTHERS),
        ]
        for ratio_of, statistic, alpha in tests:
            is_large = max(ratio_of(detrended(x)) for x in self.effects) > _LARGE_RATIO
            if is_large and self._is_significant(statistic, alpha):
                return lag_correlation(detrended(np.concatenate(self.ranks)))
        return None

    def _without_sorting(self, columns: list[Column]) -> Callable[[Floats], Floats] | None:
        """Return a function that removes the means of runs of labels, and a sorted key's trend.

        Return None if the rows are sorted by the outcome, because their order cannot be checked.
        """
        changes = [np.diff(x.codes) != 0 for x in columns if x.is_in_runs]
        runs = np.append(0, np.any([np.diff(self.groups) != 0, *changes], axis=0).cumsum())
        variables = list(np.concatenate(list(map(_as_matrix, self.problem.variables))).T)
        fit = self.problem.fit
        outcome = variables.pop(
            fit.response_place if fit and self.problem.estimand.is_scalar else -1
        )
        if is_sorted(outcome, runs) and not any(map(is_sorted, variables)):
            return None
        keys = [x for x in (*variables, *(x.order for x in columns)) if is_sorted(x, runs)]
        # A time or an identifier has even steps. A curved trend in it would hide slow oscillations.
        uneven = [x for x in keys if np.ptp(np.diff(x)[np.diff(runs) == 0]) > 1e-6 * np.ptp(x)]
        degree = min(len(runs) // 15 + 1, 5) if uneven else 1
        return _without_trend(runs, next(iter(uneven or keys), None), degree)

    def _are_pairs(self, column: Column) -> bool:
        """Whether most labels occur in both of two groups, and none twice in a group."""
        if len(self.ranks) != 2 or np.bincount(2 * column.codes + self.groups).max() > 1:
            return False
        return bool(np.mean(np.bincount(column.codes)[column.codes] == 2) > 0.5)

    def _ratio(self, labels: Ints, numbers: Floats | None = None) -> _Statistic:
        """Return a function of the effects: the clustered variance divided by the unclustered one.

        A numeric column may be a measurement such as age, so a smooth trend in it is removed first.
        """
        detrended = _without_trend(self.groups, numbers, min(len(np.unique(labels)) // 3, 5))

        def ratio(effects: Floats) -> float:
            sums = np.bincount(labels, detrended(effects))
            return float(np.sum(sums**2) / (np.sum(effects**2) or 1))

        return ratio

    def _is_significant(self, statistic: _Statistic, alpha: float, sign: int = 1) -> bool:
        """Apply a permutation test within groups, which stops as soon as it cannot reject."""
        rng, alpha = numpy_generator("shuffles"), alpha * self.share
        needed = max(_FEWEST_SHUFFLES, math.ceil(2 / alpha))
        count = min(needed, max(_MOST_DRAWS // len(self.groups), 30))
        observed, others = sign * statistic(np.concatenate(self.ranks)), np.empty(count)
        allowed = max(int(alpha * count), 1)
        for i in range(count):
            others[i] = sign * statistic(np.concatenate([rng.permutation(x) for x in self.ranks]))
            allowed -= others[i] > observed - 1e-9
            if not allowed:
                return False
        # With many rows there are too few permutations for so small a p-value, so require 6 sd.
        return count == needed or bool(observed > others.mean() + 6 * others.std())

    def _question(self, column: Column, is_pairs: bool, fault: str) -> str:
        name, problem = column.name, self.problem
        option = f"{'--paired' if is_pairs else '--cluster'} {shlex.quote(name)}"
        if not name:
            option = "--estimand paired_difference instead of any other estimand"
        elif (
            problem.data.labels
            and problem.setting.estimator
            and problem.target != "mean_difference"
        ):
            option += " and use --estimand mean_difference instead of any other estimand"
        rows = f"Rows with the same value of {name}" if name else "Values in the same row"
        return (
            f"{rows} appear to be dependent, so an interval that treats them as independent is too "
            f"{fault}. If they belong together, give {option}. {_INDEPENDENT}"
        )


def _as_matrix(values: Floats) -> Floats:
    return values.reshape(len(values), -1)


def _ranks(groups: list[Floats], are_values: bool = False) -> list[Floats]:
    """Return each group's centred ranks. With `are_values`, negate those of a second group."""
    ranks = [pd.Series(x).rank().to_numpy() / (len(x) + 1) - 0.5 for x in groups]
    return [x / len(x) * (-1 if i and are_values else 1) for i, x in enumerate(ranks)]


def _studentized_lag(values: Floats) -> float:
    """Return a lag-1 statistic that, unlike a correlation, is robust to a changing variance."""
    products = values[1:] * values[:-1]
    return float(products.sum() / (np.sqrt(np.sum(products**2)) or 1))


def _without_trend(
    runs: Ints, key: Floats | None = None, degree: int = 0
) -> Callable[[Floats], Floats]:
    """Return a function that removes each run's mean and a polynomial in the key's ranks."""
    sizes = np.bincount(runs)

    def centred(values: Floats) -> Floats:
        return np.asarray(values - (np.bincount(runs, values) / sizes)[runs])

    if key is None:
        return centred
    places = pd.Series(key).rank(pct=True).fillna(0.5).to_numpy()
    powers = np.array([centred(x) for x in legvander(2 * places - 1, degree).T])
    inverse = np.linalg.pinv(powers.T, 1e-9)
    return lambda values: centred(values) - inverse @ values @ powers
