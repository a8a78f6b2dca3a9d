"""Choosing the recommended interval from a table based on the studies in configs/, and cautions."""

from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.datafiles.dataset import COLUMNS_USED
from coverlab.methods import tuned
from coverlab.own_data.dependence import effects_of, has_too_few_clusters, lag_correlation
from coverlab.own_data.problem import Problem

_FEWEST_BEYOND = 5  # values beyond a quantile, for the bootstrap
_FEWEST_ROWS, _FEWEST_CLUSTERS = 10, 20  # for the bootstrap
_FEWEST_EFFECTIVE = 20  # the effective sample size of a series
_TIED = 0.25  # the proportion of repeated values at which interpolation stops helping


_QUANTILES = ("median", "quantile")
_NOT_SMOOTH = ("median_difference", "quantile_difference", "curve_value", "curve_contrast")
_CLASSICAL = {
    "mean": "student_t",
    "mean_difference": "welch_t",
    "variance": "bonett",
    "sd": "bonett",
}
_STUDENTIZED = {"name": "bootstrap_t"}  # on the scale that suits the estimand's range
_CLUSTER_T = {"name": "bootstrap_t", "scheme": "cluster"}
_CLUSTER_PERCENTILE = {"name": "percentile", "scheme": "cluster"}
_BLOCK_T = {"name": "bootstrap_t", "scheme": "circular_block"}
_BLOCK_PERCENTILE = {"name": "percentile", "scheme": "circular_block"}
_EQUAL_VARIANCES = {"name": "robust_t", "errors": "classical", "label": "classical"}
_REASONS = {
    "few": "This method's standard error and degrees of freedom account for a small number of "
    "clusters and for unequal cluster sizes.",
    "clusters": "This method resamples whole clusters.",
    "blocks": "This method resamples blocks of neighbouring rows, which preserves their "
    "dependence.",
    "proportion": "This method's coverage is close to nominal even when there are no events, and "
    "its limits stay within the valid range.",
    "odds": "This method's coverage is close to nominal if no cell of the 2 × 2 table is empty.",
    "ties": "This method's coverage is at least nominal for any population, with any number of "
    "ties.",
    "continuous": "This method's coverage is close to nominal for any continuous population.",
    "pairs": "Differences within pairs tend to be symmetric, and these differences appear to be. "
    "This method is the best choice for symmetric differences.",
    "tails": "Of the methods that we have studied on real data, this method has left and right "
    "miss rates closest to nominal.",
    "robust": "This method accounts for unequal variances, and for a few influential rows that "
    "may determine a coefficient.",
    "exact": "This method is exact for normal groups with equal variances, and remains reliable "
    "if the groups have similar sizes.",
    "paths": "This method keeps its nominal coverage when one path coefficient is 0, whereas BCa "
    "does not.",
    "accurate": "This method is second-order accurate, and was the best bootstrap interval in our "
    "studies.",
    "steady": "This method is the most stable bootstrap interval for an estimator that is not "
    "smooth.",
    "general": "This method corrects for bias and skewness, and needs no formula for the standard "
    "error.",
}
_ENOUGH_FOR_TAILS = 30
LOCAL_BIAS = "A local fit is biased where the curve bends"


class Choice(NamedTuple):
    """A recommended method, the reason for it, and alternatives, written as in a study file."""

    best: Any  # None if no method is reliable
    why: str
    others: tuple[Any, ...] = ()

    def withheld(self, why: str) -> "Choice":
        """Recommend nothing, but show the same methods."""
        return Choice(None, why, (self.best, *self.others))

    def label_in(self, problem: Problem) -> str | None:
        """Return the best method's label, if there is one that applies."""
        entries = problem.methods([self.best] if self.best else [])
        return entries[0].label if entries else None


class _Row(NamedTuple):
    """A row of the table. The first row whose design, targets and condition match is used."""

    design: Literal["iid", "clusters", "series"]
    targets: Collection[str] | None  # None for any
    condition: Callable[[Problem], bool] | None
    limit: Callable[[Problem, Choice], Choice] | None  # withholds the choice if data are too few
    methods: tuple[Any, ...]  # the best method, then others for comparison
    reason: str


def choice_for(problem: Problem) -> Choice:
    structure = problem.setting.design.structure
    design = "iid" if structure == "groups" else structure
    needs_bootstrap = design != "iid" or problem.target not in _QUANTILES
    if needs_bootstrap and (why := _why_no_bootstrap(problem)):
        return Choice(None, why)
    row = _row_for(problem, design)
    best, *others = (_with_transform(each, problem) for each in row.methods)
    choice = Choice(best, _REASONS[row.reason], tuple(others))
    return row.limit(problem, choice) if row.limit else choice


def block_method(problem: Problem) -> Any:
    """Return the method that would be recommended if the rows were a series."""
    return _with_transform(_row_for(problem, "series").methods[0], problem)


def _row_for(problem: Problem, design: str) -> _Row:
    rows = [x for x in _TABLE if x.design == design]
    rows = [x for x in rows if x.targets is None or problem.target in x.targets]
    return next(x for x in rows if x.condition is None or x.condition(problem))


def _with_transform(method: Any, problem: Problem) -> Any:
    if problem.transform and method in (_STUDENTIZED, _CLUSTER_T, _BLOCK_T):
        return {"name": "bootstrap_t", "transform": problem.transform, **method}
    return method


def _why_no_bootstrap(problem: Problem) -> str | None:
    if problem.target == "maximum":
        return (
            "The ordinary bootstrap fails for a maximum at any sample size: no resample exceeds "
            "the largest value, and most resamples contain it. A valid interval needs an "
            "assumption about the tail of the distribution."
        )
    if problem.target in ("quantile", "quantile_difference"):
        p = problem.estimand.part_options["p"]
        if p != 0.5 and min(problem.data.sizes) * min(p, 1 - p) < _FEWEST_BEYOND:
            return (
                f"Fewer than {_FEWEST_BEYOND} values lie beyond this quantile. The bootstrap then "
                "fails, as it does for a maximum, because no resample extends beyond the data."
            )
    if problem.target == "ratio":
        denominator = problem.data.groups[1] if problem.data.labels else problem.rows[:, 1]
        if abs(denominator.mean()) * np.sqrt(len(denominator)) < 3 * denominator.std():
            return (
                "The mean of the denominator may be near 0, in which case the ratio is unbounded."
            )
    return None


def few_clusters(problem: Problem) -> str | None:
    if problem.samples.clusters is None or not has_too_few_clusters(problem.samples.clusters[0]):
        return None
    return (
        "All or most rows belong to very few clusters, which are not enough to estimate the "
        "variation between clusters. If the labels are fixed categories rather than a sample from "
        "many clusters, leave out --cluster. In a regression, a text column is then treated as a "
        "factor."
    )


def _informative_count(values: Floats) -> int:
    """Count the values. If most equal one number, such as 0, count only the other values."""
    commonest = int(np.unique(values, return_counts=True)[1].max())
    return len(values) - commonest if commonest > len(values) / 2 else len(values)


def _tied(problem: Problem) -> bool:
    (values,) = problem.variables
    return len(np.unique(values)) <= (1 - _TIED) * len(values)


def _symmetric(problem: Problem) -> bool:
    """Whether the differences' skewness is smaller than its standard error for normal data."""
    (values,) = problem.variables
    if not (problem.is_paired and np.ptp(values)):
        return False
    z = (values - values.mean()) / values.std()
    return bool(abs(np.mean(z**3)) < np.sqrt(6 / (len(values) + 5)))


def _similar_sizes(problem: Problem) -> bool:
    return max(problem.data.sizes) <= 1.5 * min(problem.data.sizes)


def _few(problem: Problem, choice: Choice) -> Choice:
    why = few_clusters(problem)
    return Choice(None, why, ("robust_t", "wild_restricted")) if why else choice


def _clusters(problem: Problem, choice: Choice) -> Choice:
    why = (
        f"With fewer than {_FEWEST_CLUSTERS} clusters, resampling clusters gives an interval that "
        "is too narrow."
    )
    return choice.withheld(why) if problem.data.clusters < _FEWEST_CLUSTERS else choice


def _blocks(problem: Problem, choice: Choice) -> Choice:
    r = max(lag_correlation(np.concatenate(effects_of(problem))), 0)
    effective_n = min(problem.data.sizes) * (1 - r) / (1 + r)
    why = (
        f"The effective sample size of the series is only about {effective_n:.0f}, which is too "
        "small for a block bootstrap."
    )
    return choice.withheld(why) if effective_n < _FEWEST_EFFECTIVE else choice


def _rows(problem: Problem, choice: Choice) -> Choice:
    why = f"With fewer than {_FEWEST_ROWS} rows, the bootstrap does not reach its nominal coverage."
    return choice.withheld(why) if min(problem.data.sizes) < _FEWEST_ROWS else choice


def _tail(problem: Problem, choice: Choice) -> Choice:
    """Drop the bootstrap, which is the last of the other methods, if it fails for the quantile."""
    return choice._replace(others=choice.others[:-1]) if _why_no_bootstrap(problem) else choice


def _shape(problem: Problem, choice: Choice) -> Choice:
    groups, classical = problem.variables, _CLASSICAL[problem.target]
    if not any(map(np.ptp, groups)):
        return Choice(None, "All values are equal, so their variability cannot be estimated.")
    if min(problem.data.sizes) < tuned.FEWEST:
        why = (
            f"Fewer than {tuned.FEWEST} values are not enough to show the shape of the "
            f"distribution, and {classical} assumes a particular shape."
        )
        return Choice(None, why, (classical,))
    if (fewest := min(map(_informative_count, groups))) < tuned.FEWEST:
        rest = f"All but {fewest} values are equal" if fewest else "A group's values are all equal"
        return Choice(None, f"{rest}, so their variability cannot be estimated.")
    if all(len(np.unique(each)) == 2 for each in groups):
        why = "There are only two distinct values, which is too few for the method tuned."
        if not problem.is_paired:
            why += " Code them as 0 and 1 to get the intervals for a proportion."
        return Choice(None, why, (classical,))
    if choice.best == "tuned" and problem.two_sided > tuned.HIGHEST_LEVEL:
        why = (
            "At such a high level, the interval depends on extreme tails of the distribution, "
            "which the sample does not show."
        )
        return Choice(None, why, (classical,))
    return choice


_linear, _binary = attrgetter("is_linear"), attrgetter("is_binary")
_influence, _formula = attrgetter("has_influence"), attrgetter("has_formula")
_MEAN, _DIFFERENCE = ["mean"], ["mean_difference"]
_TABLE = (
    _Row("clusters", None, _linear, _few, ("robust_t", "wild_restricted", _CLUSTER_T), "few"),
    _Row("clusters", None, _influence, _clusters, (_CLUSTER_T, _CLUSTER_PERCENTILE), "clusters"),
    _Row("clusters", None, None, _clusters, (_CLUSTER_PERCENTILE,), "clusters"),
    _Row("series", None, _influence, _blocks, (_BLOCK_T,), "blocks"),
    _Row("series", None, None, _blocks, (_BLOCK_PERCENTILE,), "blocks"),
    _Row("iid", _MEAN, _binary, None, ("wilson", "exact"), "proportion"),
    _Row("iid", _DIFFERENCE, _binary, None, ("newcombe", "agresti_caffo"), "proportion"),
    _Row("iid", ["odds_ratio"], _binary, None, ("woolf",), "odds"),
    _Row("iid", _QUANTILES, _tied, _tail, ("order_statistic", "percentile"), "ties"),
    _Row("iid", _QUANTILES, None, _tail, ("nyblom", "order_statistic", "percentile"), "continuous"),
    _Row("iid", _MEAN, _symmetric, _shape, ("student_t", "tuned", _STUDENTIZED, "bca"), "pairs"),
    _Row("iid", _MEAN, None, _shape, ("tuned", "student_t", _STUDENTIZED, "bca"), "tails"),
    _Row("iid", _DIFFERENCE, None, _shape, ("tuned", "welch_t", _STUDENTIZED, "bca"), "tails"),
    _Row("iid", ["variance", "sd"], None, _shape, ("tuned", "bonett", _STUDENTIZED), "tails"),
    _Row("iid", None, _linear, None, ("robust_t", "wild_restricted", _EQUAL_VARIANCES), "robust"),
    _Row("iid", ["cohens_d"], _similar_sizes, None, ("noncentral_t", "bca"), "exact"),
    _Row("iid", ["cohens_d", "auc"], None, _rows, ("bca", "percentile", "delong"), "general"),
    _Row("iid", ["indirect_effect"], None, _rows, ("percentile", "bca", "sobel"), "paths"),
    _Row("iid", None, _formula, _rows, (_STUDENTIZED, "bca", "percentile", "fisher_z"), "accurate"),
    _Row("iid", _NOT_SMOOTH, None, _rows, ("percentile", "bca"), "steady"),
    _Row("iid", None, None, _rows, ("bca", "percentile", "delong"), "general"),
)


def remarks_on_data(problem: Problem) -> list[str]:
    """Return notes on how the data were read, and the assumption behind every result."""
    is_paired = problem.request.has_pairs or problem.is_paired
    units = "clusters" if problem.data.clusters else "pairs" if is_paired else "rows"
    if units == "rows" and problem.request.count is not None:
        units = "counted observations"
    assumed = (
        "the rows are a stationary series" if problem.is_series else f"the {units} are independent"
    )
    return [*problem.data.notes, f"Assumption: {assumed}."]


def cautions(problem: Problem) -> list[str]:
    """Return the warnings about the data, without the note on which columns were used."""
    notes = [x for x in problem.data.notes if not x.startswith(COLUMNS_USED)]
    if problem.group and not problem.target:
        notes.append(
            "The function was applied to each group separately. To compare two groups, write a "
            "function that takes two arguments."
        )
    if problem.fit and not problem.is_linear:
        notes.append(f"{LOCAL_BIAS}, and none of these intervals accounts for this bias.")
    if problem.target in ("mean", "exp_mean", "variance", "sd") and not problem.is_binary:
        (values,) = problem.variables
        squares = (values - values.mean()) ** 2
        if 0 < (count := _informative_count(values)) < min(len(values), _ENOUGH_FOR_TAILS):
            notes.append(
                f"Most values are equal, so the interval depends mainly on the other {count}."
            )
        if count >= _ENOUGH_FOR_TAILS and squares.max() > 0.5 * np.sum(squares):
            notes.append(
                "One value accounts for most of the variance. Check that this value is correct. "
                "If the tail is so heavy that the variance is infinite, none of these intervals "
                "is valid at any sample size."
            )
    return notes
