"""Estimators of a standard error: the entries of a study's `standard_errors`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

from pydantic import Field
from scipy.special import ndtri

from coverlab.core import caps
from coverlab.core.arrays import Floats
from coverlab.core.parts import Part, part
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.schemes.base import Scheme
from coverlab.schemes.iid import Iid
from coverlab.trials.batch import jackknife_se
from coverlab.trials.ranks import fewest_resamples
from coverlab.trials.trials import SharedTrials, Trials


@dataclass(frozen=True, kw_only=True)
class StandardError(Part, ABC):
    category: ClassVar[str] = "standard_error"

    def prepare(self, setting: Setting, resamples: int) -> "StandardError":
        """Fill in the options that follow from the setting, or raise NotApplicableError."""
        return self

    @abstractmethod
    def estimate(self, shared: SharedTrials) -> Floats:
        """Return each replication's standard error, or NaN where it has none."""


@dataclass(frozen=True, kw_only=True)
class ResampledError(StandardError):
    scheme: Scheme = Iid()  # noqa: RUF009
    resamples: Annotated[int, Field(ge=2, le=caps.RESAMPLES)] | None = None

    @property
    def fewest_resamples(self) -> int:
        return 2

    def prepare(self, setting: Setting, resamples: int) -> "ResampledError":
        scheme = self.scheme.bind(setting)
        return replace(self, scheme=scheme, resamples=self.resamples or resamples)

    def trials(self, shared: SharedTrials) -> Trials:
        assert self.resamples is not None
        return shared.using(self.scheme, self.resamples)


@part
@dataclass(frozen=True, kw_only=True)
class Bootstrap(ResampledError):
    """The standard deviation of the replicates (Efron and Tibshirani 1993, ch. 6)."""

    def estimate(self, shared: SharedTrials) -> Floats:
        return self.trials(shared).bootstrap_se


@part
@dataclass(frozen=True, kw_only=True)
class Robust(ResampledError):
    """(t*(q) - t*(1 - q)) / (2 z(q)) at q = `quantile`: a few wild replicates do not move it."""

    quantile: Annotated[float, Field(gt=0.5, lt=1)] = 0.84

    @property
    def fewest_resamples(self) -> int:
        return fewest_resamples(2 * self.quantile - 1)

    def estimate(self, shared: SharedTrials) -> Floats:
        tail = 1 - self.quantile
        low, high = self.trials(shared).cut(below=tail, above=tail)
        return (high - low) / (2 * float(ndtri(self.quantile)))


@part
@dataclass(frozen=True, kw_only=True)
class Jackknife(StandardError):
    """From the estimates without each observation in turn (Efron and Tibshirani 1993, ch. 11)."""

    def prepare(self, setting: Setting, resamples: int) -> "Jackknife":
        try:
            setting.estimand.check(setting.population, setting.sizes[0] - 1)
        except NotApplicableError as reason:
            raise NotApplicableError(f"without one observation {reason}") from None
        return self

    def estimate(self, shared: SharedTrials) -> Floats:
        return jackknife_se(shared.batch.samples, shared.batch.jackknife)


@part
@dataclass(frozen=True, kw_only=True)
class Formula(StandardError):
    """The estimand's own formula: the nonparametric delta method, which is s/√n for a mean."""

    def prepare(self, setting: Setting, resamples: int) -> "Formula":
        if not setting.require_estimator().se:
            raise NotApplicableError(f"{setting.estimand.name} has no standard-error formula")
        return self

    def estimate(self, shared: SharedTrials) -> Floats:
        return shared.batch.formula_se
