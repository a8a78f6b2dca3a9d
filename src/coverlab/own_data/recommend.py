"""Which interval to lead with, by a fixed rule that follows the studies in configs/."""

from typing import Any, NamedTuple

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.estimands.curves import FittedCurve
from coverlab.estimands.differences import GroupDifference, MeanDifference
from coverlab.estimands.effects import CohensD, IndirectEffect, OddsRatio
from coverlab.estimands.linear import is_linear
from coverlab.estimands.moments import Mean, Sd, Variance
from coverlab.estimands.order import Maximum, OrderEstimand
from coverlab.estimands.paired import Ratio
from coverlab.estimands.ranks import Auc
from coverlab.estimands.reduced import PairedDifference
from coverlab.methods import tuned
from coverlab.own_data.columns import is_handful
from coverlab.own_data.dependence import effects_of, lag_correlation
from coverlab.own_data.problem import Problem

_FEWEST_BEYOND = 5  # a quantile, for the bootstrap
_FEWEST_ROWS, _FEWEST_CLUSTERS = 10, 20  # for the bootstrap
_FEWEST_EFFECTIVE = 20  # independent rows that a series is worth
_TIED = 0.25  # the share of repeats from which interpolation no longer helps


class Choice(NamedTuple):
    """Methods are written as in a study."""

    best: Any  # None if nothing is sound
    why: str
    others: tuple[Any, ...] = ()


def choice_for(problem: Problem) -> Choice:
    if reason := _why_no_bootstrap(problem):
        is_independent = not (problem.data.units or problem.is_series)
        if not (is_independent and isinstance(problem.inner, OrderEstimand)) or isinstance(
            problem.inner, Maximum
        ):
            return Choice(None, reason)
    if problem.data.units:
        return _for_clusters(problem)
    if problem.is_series:
        return _for_series(problem)
    if problem.is_binary and isinstance(problem.inner, Mean | MeanDifference | OddsRatio):
        return _for_proportions(problem)
    if isinstance(problem.inner, OrderEstimand):
        return _for_quantile(problem, () if reason else ("percentile",))
    if isinstance(problem.inner, Mean | MeanDifference | Variance | Sd):
        return _for_moments(problem)
    if is_linear(problem.inner):
        why = "It allows for unequal variances, and for the few rows that may decide a coefficient."
        classical = {"name": "robust_t", "errors": "classical", "label": "classical"}
        return Choice("robust_t", why, ("wild_restricted", classical))
    return _by_bootstrap(problem)


def _why_no_bootstrap(problem: Problem) -> str | None:
    estimand = problem.inner
    within = estimand.within if isinstance(estimand, GroupDifference) else estimand
    if isinstance(within, Maximum):
        return (
            "The ordinary bootstrap fails for a maximum at any n: no resample goes beyond the "
            "largest value, and most repeat it. An interval needs an assumption about the tail."
        )
    share = min(within.share, 1 - within.share) if isinstance(within, OrderEstimand) else 1
    if share < 0.5 and min(problem.data.sizes) * share < _FEWEST_BEYOND:
        return (
            f"Fewer than {_FEWEST_BEYOND} values lie beyond this quantile. The bootstrap fails "
            "there as it does for a maximum, since no resample goes beyond the data."
        )
    if isinstance(estimand, Ratio):
        below = (
            problem.data.groups[1]
            if problem.data.labels
            else estimand.rows(problem.samples)[0, :, 1]
        )
        if abs(below.mean()) * np.sqrt(len(below)) < 3 * below.std():
            return "The denominator's mean may be near 0, and then the ratio has no bound."
    return None


def _studentized(problem: Problem, **options: str) -> dict[str, Any]:
    transform = {"transform": problem.transform} if problem.transform else {}
    return {"name": "bootstrap_t", **transform, **options}


def few_clusters(problem: Problem) -> str | None:
    if problem.samples.units is None or not is_handful(problem.samples.units[0]):
        return None
    return (
        "A handful of clusters hold all or most rows, too few to show how clusters vary. If they "
        "are categories, and not a sample of many, leave out --cluster; in a regression, a "
        "column of text is a factor."
    )


def _for_clusters(problem: Problem) -> Choice:
    percentile, studentized = (
        {"name": "percentile", "scheme": "cluster"},
        _studentized(problem, scheme="cluster"),
    )
    if is_linear(problem.estimand.part):
        if why := few_clusters(problem):
            return Choice(None, why, ("robust_t", "wild_restricted"))
        why = "Its standard error and degrees of freedom allow for few, unequal clusters."
        return Choice("robust_t", why, ("wild_restricted", studentized))
    methods = (studentized, percentile) if problem.inner.has_influence else (percentile,)
    if problem.data.units < _FEWEST_CLUSTERS:
        why = (
            f"With under {_FEWEST_CLUSTERS} clusters, resampling them gives too narrow an interval."
        )
        return Choice(None, why, methods)
    return Choice(methods[0], "It resamples whole clusters.", methods[1:])


def block_methods(problem: Problem) -> tuple[Any, ...]:
    percentile = {"name": "percentile", "scheme": "circular_block"}
    if problem.inner.has_influence:
        return (_studentized(problem, scheme="circular_block"),)
    return (percentile,)


def _for_series(problem: Problem) -> Choice:
    r, methods = (
        max(lag_correlation(np.concatenate(effects_of(problem))), 0),
        block_methods(problem),
    )
    if (worth := min(problem.data.sizes) * (1 - r) / (1 + r)) < _FEWEST_EFFECTIVE:
        why = f"The series is worth only about {worth:.0f} independent rows, too few for blocks."
        return Choice(None, why, methods)
    return Choice(
        methods[0], "It resamples blocks of neighbouring rows, which keep their dependence."
    )


def _for_proportions(problem: Problem) -> Choice:
    if isinstance(problem.inner, OddsRatio):
        return Choice("woolf", "It covers close to its level whenever no cell is empty.")
    why = "It covers close to its level even with no events, and stays in range."
    if isinstance(problem.inner, Mean):
        return Choice("wilson", why, ("exact",))
    return Choice("newcombe", why, ("agresti_caffo",))


def _for_quantile(problem: Problem, others: tuple[str, ...]) -> Choice:
    (values,) = problem.variables
    if len(np.unique(values)) <= (1 - _TIED) * len(values):
        why = "It covers at least at its level for any population, however many values are tied."
        return Choice("order_statistic", why, others)
    why = "It covers close to its level for any continuous population."
    return Choice("nyblom", why, ("order_statistic", *others))


def informative(values: Floats) -> int:
    """Count the values, or if most are one number, such as 0, the others."""
    commonest = int(np.unique(values, return_counts=True)[1].max())
    return len(values) - commonest if commonest > len(values) / 2 else len(values)


def _is_symmetric(values: Floats) -> bool:
    """Whether the skewness is within its standard error for normal data."""
    z = (values - values.mean()) / values.std()
    return bool(abs(np.mean(z**3)) < np.sqrt(6 / (len(values) + 5)))


def _for_moments(problem: Problem) -> Choice:
    is_mean, groups = isinstance(problem.inner, Mean | MeanDifference), problem.variables
    classical = "bonett" if not is_mean else "welch_t" if groups[1:] else "student_t"
    others: tuple[Any, ...] = (classical, _studentized(problem), *(["bca"] if is_mean else []))
    if not any(map(np.ptp, groups)):
        return Choice(None, "All values are equal, so nothing shows how far they may vary.")
    if min(problem.data.sizes) < tuned.FEWEST:
        why = f"Under {tuned.FEWEST} values cannot show their shape, and {classical} assumes one."
        return Choice(None, why, others[:1])
    if (fewest := min(map(informative, groups))) < tuned.FEWEST:
        rest = f"All but {fewest} values are equal" if fewest else "A group's values are all equal"
        return Choice(None, f"{rest}, so they do not show how far they may vary.")
    is_paired = isinstance(problem.estimand.part, PairedDifference)
    if all(len(np.unique(each)) == 2 for each in groups):
        recode = "" if is_paired else " As zeros and ones they have the intervals of a proportion."
        return Choice(
            None, f"There are only two distinct values, too few for tuned.{recode}", others[:1]
        )
    if is_paired and _is_symmetric(groups[0]):
        why = "Differences within pairs tend to be symmetric, as these are; then it is the best."
        return Choice("student_t", why, ("tuned", *others[1:]))
    if problem.two_sided > tuned.HIGHEST_LEVEL:
        return Choice(None, "So high a level rests on tails that no sample shows.", others[:1])
    why = "Of the intervals we have studied, its tails come nearest their level on skewed data too."
    return Choice("tuned", why, others)


def _by_bootstrap(problem: Problem) -> Choice:
    estimand, sizes = problem.inner, problem.data.sizes
    if isinstance(estimand, CohensD) and max(sizes) <= 1.5 * min(sizes):
        why = "It is exact for normal groups of one variance, and holds up in groups of like size."
        return Choice("noncentral_t", why, ("bca",))
    if isinstance(estimand, IndirectEffect):
        why = "It keeps its level where one path is 0, and BCa does not."
        choice = Choice("percentile", why, ("bca", "sobel"))
    elif estimand.has_formula and not isinstance(estimand, Auc | CohensD):
        why = "It is second-order accurate, and the best of the bootstrap's in our studies."
        choice = Choice(_studentized(problem), why, ("bca", "percentile", "fisher_z"))
    elif isinstance(estimand, GroupDifference | FittedCurve):
        why = "It is the steadiest of the bootstrap's where the estimator is not smooth."
        choice = Choice("percentile", why, ("bca",))
    else:
        why = "It allows for bias and skewness, and needs no standard-error formula."
        choice = Choice("bca", why, ("percentile", "delong"))
    if min(sizes) < _FEWEST_ROWS:
        why = f"Under {_FEWEST_ROWS} rows are too few for the bootstrap to keep its level."
        return Choice(None, why, (choice.best, *choice.others))
    return choice
