"""Rules for a standard error: the entries of a study's `standard_errors`."""

from typing import Annotated

from pydantic import Field
from scipy.special import ndtri

from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.methods.base import Method, Rule, RuleKind
from coverlab.methods.result import Result
from coverlab.trials.ranks import fewest_for_tails
from coverlab.trials.trials import Trials


class _Errors(RuleKind):
    category = "standard_error"

    def check(self, method: Method, setting: Setting) -> None:
        setting.require_estimator()


STANDARD_ERROR = _Errors()


@Rule(STANDARD_ERROR, fewest=2, takes_rows=True)
def bootstrap(trials: Trials) -> Result:
    """The standard deviation of the replicates (Efron and Tibshirani 1993, ch. 6)."""
    return Result(se=trials.bootstrap_se)


@Rule(STANDARD_ERROR, fewest=lambda quantile: fewest_for_tails(2 * quantile - 1), takes_rows=True)
def robust(trials: Trials, *, quantile: Annotated[float, Field(gt=0.5, lt=1)] = 0.84) -> Result:
    """(t*(q) - t*(1 - q)) / (2 z(q)) at q = `quantile`: robust to a few extreme replicates."""
    low, high = trials.cut(below=1 - quantile, above=1 - quantile)
    return Result(se=(high - low) / (2 * float(ndtri(quantile))))


def _can_leave_one_out(setting: Setting) -> None:
    try:
        setting.estimand.check(setting.population, setting.sizes[0] - 1)
    except NotApplicableError as reason:
        raise NotApplicableError(f"with one observation left out, {reason}") from None


@Rule(STANDARD_ERROR, prepare=_can_leave_one_out)
def jackknife(trials: Trials) -> Result:
    """Computed from the leave-one-out estimates (Efron and Tibshirani 1993, ch. 11)."""
    return Result(se=trials.standard_error("jackknife"))


def _has_formula(setting: Setting) -> None:
    if not setting.require_estimator().se:
        raise NotApplicableError(f"{setting.estimand.name} has no standard-error formula")


@Rule(STANDARD_ERROR, prepare=_has_formula)
def formula(trials: Trials) -> Result:
    """The estimand's own formula: the nonparametric delta method, which is s/√n for a mean."""
    return Result(se=trials.standard_error("formula"))
