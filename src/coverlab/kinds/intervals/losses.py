"""What two methods are compared by, and what a precision may be asked of."""

from collections.abc import Callable
from typing import Any

from coverlab.core.arrays import Floats
from coverlab.kinds.intervals.results import MethodResults
from coverlab.kinds.intervals.scores import Outcomes
from coverlab.spec.kind import Loss
from coverlab.store.stored import StoredRow


def _rate(name: str, verb: str, of: Callable[[MethodResults], Any], **traits: Any) -> Loss:
    return Loss.rate(name, verb, lambda row: of(MethodResults(row)), **traits)


def _size(name: str, title: str, of: Callable[[Outcomes, float], Floats], *phrases: str) -> Loss:
    def values(row: StoredRow) -> Floats | None:
        found = MethodResults(row)
        return None if found.outcomes is None else of(found.outcomes, found.level)

    less, more = phrases
    return Loss(name, values, "median" if "median" in name else "mean", title, (less, more))


def _of_estimates(name: str, title: str, statistic: Any, power: int, *phrases: str) -> Loss:
    def values(row: StoredRow) -> Floats | None:
        own = MethodResults(row).own_estimates
        return None if own is None else (own - row.truth) ** power

    less, more = phrases
    return Loss(name, values, statistic, title, (less, more), is_shared=_is_built_in)


def _is_built_in(row: StoredRow) -> bool:
    return not row.reference["is_users"]


LOSSES = (
    _rate(
        "miss_left",
        "misses left",
        lambda x: x.outcomes and x.outcomes.miss_left,
        sets_precision=True,
    ),
    _rate(
        "miss_right",
        "misses right",
        lambda x: x.outcomes and x.outcomes.miss_right,
        sets_precision=True,
    ),
    _rate("failed", "fails", lambda x: x.failed),
    _rate("coverage", "covers", lambda x: x.outcomes and x.outcomes.coverage),
    _rate("rejection", "rejects", lambda x: x.rejected, sets_precision=True),
    _of_estimates("bias", "bias", "mean", 1, "estimates lower", "estimates higher"),
    _of_estimates("mse", "MSE", "mean", 2, "has a lower MSE", "has a higher MSE"),
    _of_estimates(
        "relative_precision",
        "relative precision",
        "precision",
        1,
        "is less precise",
        "is more precise",
    ),
    _size(
        "width_median",
        "median width",
        lambda x, _: x.width,
        "is narrower at the median",
        "is wider at the median",
    ),
    _size(
        "width_mean",
        "mean width",
        lambda x, _: x.width,
        "is narrower on average",
        "is wider on average",
    ),
    _size(
        "interval_score",
        "interval score",
        Outcomes.interval_score,
        "has a better score",
        "has a worse score",
    ),
)
