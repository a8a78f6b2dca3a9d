"""Which interval to lead with, by a table that follows the studies in configs/, and cautions."""

from collections.abc import Callable, Collection
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.datafiles.dataset import COLUMNS_USED
from coverlab.methods import tuned
from coverlab.own_data.dependence import effects_of, is_handful, lag_correlation
from coverlab.own_data.problem import Problem

_FEWEST_BEYOND = 5  # a quantile, for the bootstrap
_FEWEST_ROWS, _FEWEST_CLUSTERS = 10, 20  # for the bootstrap
_FEWEST_EFFECTIVE = 20  # independent rows that a series is worth
_TIED = 0.25  # the share of repeats from which interpolation no longer helps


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
    "few": "Its standard error and degrees of freedom allow for few, unequal clusters.",
    "clusters": "It resamples whole clusters.",
    "blocks": "It resamples blocks of neighbouring rows, which keep their dependence.",
    "proportion": "It covers close to its level even with no events, and stays in range.",
    "odds": "It covers close to its level whenever no cell is empty.",
    "ties": "It covers at least at its level for any population, however many values are tied.",
    "continuous": "It covers close to its level for any continuous population.",
    "pairs": "Differences within pairs tend to be symmetric, as these are; then it is the best.",
    "tails": "Of the intervals we have studied, its tails come nearest their level on real data.",
    "robust": "It allows for unequal variances, and for the few rows that may decide a "
    "coefficient.",
    "exact": "It is exact for normal groups of one variance, and holds up in groups of like size.",
    "paths": "It keeps its level where one path is 0, and BCa does not.",
    "accurate": "It is second-order accurate, and the best of the bootstrap's in our studies.",
    "steady": "It is the steadiest of the bootstrap's where the estimator is not smooth.",
    "general": "It allows for bias and skewness, and needs no standard-error formula.",
}
_ENOUGH_FOR_TAILS = 30
LOCAL_BIAS = "A local fit is biased where the curve bends"


class Choice(NamedTuple):
    """Methods are written as in a study."""

    best: Any  # None if nothing is sound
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
    """A line of the table. The first whose design, targets and condition fit is taken."""

    design: Literal["iid", "clusters", "series"]
    targets: Collection[str] | None  # None for any
    condition: Callable[[Problem], bool] | None
    limit: Callable[[Problem, Choice], Choice] | None  # withholds the choice from too little data
    methods: tuple[Any, ...]  # the best, and others to compare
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
            "The ordinary bootstrap fails for a maximum at any n: no resample goes beyond the "
            "largest value, and most repeat it. An interval needs an assumption about the tail."
        )
    if problem.target in ("quantile", "quantile_difference"):
        p = problem.estimand.part_options["p"]
        if p != 0.5 and min(problem.data.sizes) * min(p, 1 - p) < _FEWEST_BEYOND:
            return (
                f"Fewer than {_FEWEST_BEYOND} values lie beyond this quantile. The bootstrap fails "
                "there as it does for a maximum, since no resample goes beyond the data."
            )
    if problem.target == "ratio":
        below = problem.data.groups[1] if problem.data.labels else problem.rows[:, 1]
        if abs(below.mean()) * np.sqrt(len(below)) < 3 * below.std():
            return "The denominator's mean may be near 0, and then the ratio has no bound."
    return None


def few_clusters(problem: Problem) -> str | None:
    if problem.samples.clusters is None or not is_handful(problem.samples.clusters[0]):
        return None
    return (
        "A handful of clusters hold all or most rows, too few to show how clusters vary. If they "
        "are categories, and not a sample of many, leave out --cluster; in a regression, a "
        "column of text is a factor."
    )


def informative(values: Floats) -> int:
    """Count the values, or if most are one number, such as 0, the others."""
    commonest = int(np.unique(values, return_counts=True)[1].max())
    return len(values) - commonest if commonest > len(values) / 2 else len(values)


def _tied(problem: Problem) -> bool:
    (values,) = problem.variables
    return len(np.unique(values)) <= (1 - _TIED) * len(values)


def _symmetric(problem: Problem) -> bool:
    """Whether the differences' skewness is within its standard error for normal data."""
    (values,) = problem.variables
    if not (problem.is_paired and np.ptp(values)):
        return False
    z = (values - values.mean()) / values.std()
    return bool(abs(np.mean(z**3)) < np.sqrt(6 / (len(values) + 5)))


def _like_sizes(problem: Problem) -> bool:
    return max(problem.data.sizes) <= 1.5 * min(problem.data.sizes)


def _handful(problem: Problem, choice: Choice) -> Choice:
    why = few_clusters(problem)
    return Choice(None, why, ("robust_t", "wild_restricted")) if why else choice


def _clusters(problem: Problem, choice: Choice) -> Choice:
    why = f"With under {_FEWEST_CLUSTERS} clusters, resampling them gives too narrow an interval."
    return choice.withheld(why) if problem.data.clusters < _FEWEST_CLUSTERS else choice


def _blocks(problem: Problem, choice: Choice) -> Choice:
    r = max(lag_correlation(np.concatenate(effects_of(problem))), 0)
    worth = min(problem.data.sizes) * (1 - r) / (1 + r)
    why = f"The series is worth only about {worth:.0f} independent rows, too few for blocks."
    return choice.withheld(why) if worth < _FEWEST_EFFECTIVE else choice


def _rows(problem: Problem, choice: Choice) -> Choice:
    why = f"Under {_FEWEST_ROWS} rows are too few for the bootstrap to keep its level."
    return choice.withheld(why) if min(problem.data.sizes) < _FEWEST_ROWS else choice


def _tail(problem: Problem, choice: Choice) -> Choice:
    """Drop the bootstrap, the last of the others, where it fails for a quantile."""
    return choice._replace(others=choice.others[:-1]) if _why_no_bootstrap(problem) else choice


def _shape(problem: Problem, choice: Choice) -> Choice:
    groups, classical = problem.variables, _CLASSICAL[problem.target]
    if not any(map(np.ptp, groups)):
        return Choice(None, "All values are equal, so nothing shows how far they may vary.")
    if min(problem.data.sizes) < tuned.FEWEST:
        why = f"Under {tuned.FEWEST} values cannot show their shape, and {classical} assumes one."
        return Choice(None, why, (classical,))
    if (fewest := min(map(informative, groups))) < tuned.FEWEST:
        rest = f"All but {fewest} values are equal" if fewest else "A group's values are all equal"
        return Choice(None, f"{rest}, so they do not show how far they may vary.")
    if all(len(np.unique(each)) == 2 for each in groups):
        why = "There are only two distinct values, too few for tuned."
        if not problem.is_paired:
            why += " As zeros and ones they have the intervals of a proportion."
        return Choice(None, why, (classical,))
    if choice.best == "tuned" and problem.two_sided > tuned.HIGHEST_LEVEL:
        return Choice(None, "So high a level rests on tails that no sample shows.", (classical,))
    return choice


_linear, _binary = attrgetter("is_linear"), attrgetter("is_binary")
_influence, _formula = attrgetter("has_influence"), attrgetter("has_formula")
_MEAN, _DIFFERENCE = ["mean"], ["mean_difference"]
_TABLE = (
    _Row("clusters", None, _linear, _handful, ("robust_t", "wild_restricted", _CLUSTER_T), "few"),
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
    _Row("iid", ["cohens_d"], _like_sizes, None, ("noncentral_t", "bca"), "exact"),
    _Row("iid", ["cohens_d", "auc"], None, _rows, ("bca", "percentile", "delong"), "general"),
    _Row("iid", ["indirect_effect"], None, _rows, ("percentile", "bca", "sobel"), "paths"),
    _Row("iid", None, _formula, _rows, (_STUDENTIZED, "bca", "percentile", "fisher_z"), "accurate"),
    _Row("iid", _NOT_SMOOTH, None, _rows, ("percentile", "bca"), "steady"),
    _Row("iid", None, None, _rows, ("bca", "percentile", "delong"), "general"),
)


def remarks_on_data(problem: Problem) -> list[str]:
    """Return how the data were read, and what every result assumes of them."""
    is_paired = problem.request.has_pairs or problem.is_paired
    units = "clusters" if problem.data.clusters else "pairs" if is_paired else "rows"
    if units == "rows" and problem.request.count is not None:
        units = "the counted observations"
    assumed = (
        "rows taken as a stationary series"
        if problem.is_series
        else f"{units} taken as independent"
    )
    return [*problem.data.notes, f"Assumption: {assumed}."]


def cautions(problem: Problem) -> list[str]:
    """Return the doubts about the data, without the note on which columns were used."""
    notes = [x for x in problem.data.notes if not x.startswith(COLUMNS_USED)]
    if problem.group and not problem.target:
        notes.append(
            "The function was applied to each group on its own. One that compares two groups takes "
            "two arguments."
        )
    if problem.fit and not problem.is_linear:
        notes.append(f"{LOCAL_BIAS}, and no interval here allows for that.")
    if problem.target in ("mean", "exp_mean", "variance", "sd") and not problem.is_binary:
        (values,) = problem.variables
        squares = (values - values.mean()) ** 2
        if 0 < (count := informative(values)) < min(len(values), _ENOUGH_FOR_TAILS):
            notes.append(f"Most values are equal, so the interval rests on the other {count}.")
        if count >= _ENOUGH_FOR_TAILS and squares.max() > 0.5 * np.sum(squares):
            notes.append(
                "One value makes up most of the variance. Check it. If the tail is so heavy that "
                "the variance is infinite, no interval here holds at any n."
            )
    return notes
