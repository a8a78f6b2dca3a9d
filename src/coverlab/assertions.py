"""A check of coverage for a library's tests, with a stated false-alarm rate and power."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from coverlab.api import run_in_memory
from coverlab.core import caps
from coverlab.core.argument_types import PartLike, PopulationLike
from coverlab.core.options import Option, Share
from coverlab.errors import InputError
from coverlab.methods.answers import FIXED_LIMITS
from coverlab.report.rounding import counted, percent
from coverlab.report.scores import Line, cell_text
from coverlab.report.table import Table, as_text
from coverlab.results import Results
from coverlab.runner.pool import Pool
from coverlab.spec.draft import Draft
from coverlab.spec.plan import Plan, plan_of
from coverlab.spec.study import read_study

POWER = 0.99
_MOST_REASONS = 5
_Limit = Annotated[float, Field(ge=0, le=1)]
_COUNTS = np.unique(np.geomspace(1, caps.REPLICATIONS, 2000).round().astype(int))  # 1% apart


@dataclass(frozen=True)
class CoverageTest:
    """An exact binomial test for each row. Bonferroni's correction allows for any correlation."""

    limits: Mapping[float, tuple[float, float]]  # of coverage, by level
    detect: float
    false_alarm: float
    rows: int

    def passing(self, level: float, replications: Any) -> tuple[Any, Any]:
        """Return the smallest and the largest number of covering intervals that pass the test."""
        from scipy.stats import binom

        low, high = self.limits[level]
        size = self.false_alarm / self.rows / ((low > 0) + (high < 1))
        fewest = binom.ppf(size, replications, low)
        return fewest, replications - binom.ppf(size, replications, 1 - high)

    @property
    def replications(self) -> int:
        """Roughly the smallest number that reaches POWER. Power is not monotone in this number."""
        from scipy.stats import binom

        is_enough = np.ones(_COUNTS.size, bool)
        for level, (low, high) in self.limits.items():
            fewest, most = self.passing(level, _COUNTS)
            if low > 0:
                is_enough &= binom.cdf(fewest - 1, _COUNTS, max(low - self.detect, 0)) >= POWER
            if high < 1:
                is_enough &= binom.sf(most, _COUNTS, min(high + self.detect, 1)) >= POWER
        if not is_enough.any():
            raise InputError(
                f"detect={self.detect:g} would need more than {caps.REPLICATIONS:,} replications. "
                "Give a larger `detect`."
            )
        return int(_COUNTS[is_enough][0])

    def fails(self, line: Line) -> bool:
        fewest, most = self.passing(line["level"], line["replications"])
        return not fewest <= round(line["coverage"] * line["replications"], 6) <= most


def assert_covers(
    method: PartLike | Sequence[PartLike],
    *,
    population: PopulationLike | Sequence[PopulationLike],
    n: int | Sequence[int] | Mapping[str, float],
    estimand: PartLike | Sequence[PartLike] = "mean",
    level: float | Sequence[float] | Mapping[str, float] = 0.95,
    at_least: float | None = None,
    at_most: float | None = None,
    detect: float = 0.03,
    false_alarm: float = 0.001,
    seed: int = 0,
    jobs: int | None = 1,
) -> Results:
    """Assert that the coverage of an interval is within given limits, in every cell.

    This function is for the test suite of a library. It applies an exact binomial test to each
    cell, method and level, with as many replications as `detect` and `false_alarm` require. It
    writes no file.

    Parameters
    ----------
    method : callable, str, dict or list
        A `function(sample, level)` that returns the lower and the upper limit, or anything
        that a study accepts as `methods`. A replication in which the method fails counts as
        not covering.
    population : str, dict, callable, SciPy distribution, ndarray, Series, DataFrame or list
        The populations, as in a study. Samples are drawn with replacement from a NumPy array,
        a Series or a DataFrame.
    n : int, list of int or dict
        The sample sizes, as in a study.
    estimand : str, dict, callable or list, default "mean"
        The estimands, as in a study.
    level : float, list of float or dict, default 0.95
        The confidence levels, as in a study.
    at_least : float, optional
        The lowest acceptable coverage. The default is the level, so give a lower value for an
        approximate method.
    at_most : float, optional
        The highest acceptable coverage. By default, there is no upper limit.
    detect : float, default 0.03
        A coverage that is this far outside the limits is detected with a probability of at
        least 0.99. A smaller value needs more replications.
    false_alarm : float, default 0.001
        The largest probability that the assertion fails, over all cells together, when every
        coverage is within the limits.
    seed : int, default 0
        The random seed. The same seed gives the same outcome.
    jobs : int or None, default 1
        The number of worker processes. None means one for each core.

    Returns
    -------
    Results
        The results of the simulation, if the assertion holds.

    Raises
    ------
    AssertionError
        If a coverage is significantly outside the limits. The message is a table of the
        cells that fail.
    InputError
        If an argument is invalid, or the method does not apply to some cell.

    See Also
    --------
    run : Run a study, for any other check.

    Examples
    --------
    Student's interval is exact for the mean of normal data.

    >>> import coverlab
    >>> results = coverlab.assert_covers("student_t", population="normal", n=[5, 30])
    >>> results.summary[["n", "replications", "coverage"]].round(3)
        n  replications  coverage
    0   5          2125     0.947
    1  30          2125     0.957

    On skewed data, its coverage is too low.

    >>> coverlab.assert_covers("student_t", population="lognormal", n=10)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
        ...
    AssertionError: coverage is outside its limits in 1 of 1 cell...
    """
    __tracebackhide__ = True  # pytest then points to the caller's line
    given = {"population": population, "n": n, "estimand": estimand, "level": level}
    draft = Draft(given | {"methods": method, "seed": seed})
    study = read_study(draft)
    draft.raise_mistakes()
    test = CoverageTest(
        {each: _limits(each if at_least is None else at_least, at_most) for each in study.levels},
        _read("detect", Share, detect),
        _read("false_alarm", Share, false_alarm),
        rows=sum(len(grid) * len(grid.scored) for grid in study.grids) * len(study.levels),
    )
    plan = plan_of(draft, {"replications": test.replications})
    _check_all_are_tested(plan)
    with Pool(jobs) as pool:
        results = run_in_memory(plan, pool)
    lines = results._scores.lines("summary")
    if len(lines) < test.rows or any("coverage" not in line for line in lines):
        raise InputError(
            "the method gives no interval in some cell, so coverage cannot be checked."
        )
    if results.notes["note"].str.contains(FIXED_LIMITS, regex=False).any():
        raise InputError(
            "the method is never given the level. Define it as `function(sample, level)`."
        )
    if failing := list(filter(test.fails, lines)):
        raise AssertionError(as_text(_failure_table(test, failing, results.notes), width=120))
    return results


def _read(name: str, annotation: Any, value: Any) -> float:
    return float(Option(name, annotation).read_or_refuse(value, name))


def _limits(at_least: float, at_most: float | None) -> tuple[float, float]:
    low = _read("at_least", _Limit, at_least)
    high = 1 if at_most is None else _read("at_most", _Limit, at_most)
    if high < low:
        raise InputError(f"at_most is below at_least, which is {low:g}. Give a lower at_least.")
    if (low, high) == (0, 1):
        raise InputError(
            "every coverage is between 0 and 1, so the check could not fail. "
            "Give an at_least above 0, or an at_most below 1."
        )
    return low, high


def _check_all_are_tested(plan: Plan) -> None:
    for planned in plan.cells:
        for label, reason in planned.left_out["summary"].items():
            raise InputError(f"{label} does not apply to {planned.cell.label}: {reason}.")
        if any(row.most_replications for row in planned.rows):
            raise InputError(
                "assert_covers sets the `replications` itself. Remove that option from the method, "
                "and use `detect` to change the number."
            )


def _failure_table(test: CoverageTest, failing: list[Line], notes: pd.DataFrame) -> Table:
    failures = notes[notes["failed"].astype(bool)].groupby(["method", "note"])["count"].sum()
    most_common = failures.astype(int).nlargest(_MOST_REASONS).reset_index().to_numpy()
    count, rows = failing[0]["replications"], []
    decimals = max(math.ceil(math.log10(count)), 2)
    for line in failing:
        low, high = test.limits[line["level"]]
        wanted = f"{low:g} to {high:g}" if high < 1 else f"at least {low:g}"
        rates = (f"{line[name]:.{decimals}f}" for name in ("miss_left", "miss_right", "failed"))
        coverage = f"{line['coverage']:.{decimals}f}±{line['coverage_mcse']:.{decimals}f}"
        rows.append(
            [cell_text(line), line["method"], percent(line["level"]), wanted, coverage, *rates]
        )
    return Table(
        f"coverage is outside its limits in {len(failing):,} of {counted(test.rows, 'cell')}",
        ["cell", "method", "level", "wanted", "coverage", "miss left", "miss right", "failed"],
        rows,
        [
            f"± is one Monte Carlo standard error; {counted(count, 'replication')}. If every "
            "coverage were within its limits, this check would fail with a probability of at most "
            f"{test.false_alarm:g}.",
            *(
                f"{label} failed {counted(k, 'time')}: {reason}."
                for label, reason, k in most_common
            ),
        ],
        text_columns=(0, 1, 2, 3),
    )
