"""The estimands of a regression that is fitted by least squares."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Floats, dot
from coverlab.core.samples import Samples
from coverlab.errors import NotApplicableError
from coverlab.estimands.columns import RowEstimand, covariances, gradient_in_products, needs_pair
from coverlab.estimands.estimator import Estimator
from coverlab.estimands.forms import Means, SmoothForm
from coverlab.estimands.linear import LinearFit, Model
from coverlab.estimands.smooth import SmoothEstimand
from coverlab.kernels.sums import CANCELLED, product_tables

LEAST_SQUARES = ("coefficient", "polynomial")  # the targets of such fits
Degree = Annotated[int, Field(ge=1, le=10)]


@dataclass(frozen=True)
class _FitForm(SmoothForm):
    """The residuals' regression on the sample's own basis, which is well conditioned."""

    fit: LinearFit

    @property
    def _intercept(self) -> Floats:
        return np.asarray(self.fit.contrast[:, :1] / self.fit.basis[:, 0, :1])

    def _system(self, means: Floats) -> tuple[Floats, Floats]:
        """Return the predictors' covariances with all columns, and the contrast of the slopes."""
        slopes = self.fit.basis.shape[1] - 1
        contrast = self.fit.contrast[:, 1:, None] - self._intercept[:, None] * means[:, :slopes]
        return covariances(means, slopes + 1)[:, :slopes], contrast

    def value(self, means: Means) -> Floats:
        system, contrast = self._system(means[0])
        change = dot(_solved(system, means[0])[:, :, 0], contrast)
        shift = self._intercept * means[0][:, system.shape[1]]
        return np.asarray(self.fit.estimate[:, None] + (shift + change))

    def gradient(self, means: Means) -> Means:
        system, contrast = self._system(means[0])
        solved = _solved(np.concatenate([system, contrast[:, :, None]], axis=2), means[0])
        ones = np.ones_like(contrast[:, :1])
        residual = np.concatenate([-solved[:, :, 0], ones], axis=1)
        sensitivity = np.concatenate([solved[:, :, 1], 0 * ones], axis=1)
        slopes = gradient_in_products(means[0], sensitivity[:, :, None] * residual[:, None])
        slopes[:, : residual.shape[1]] += self._intercept[:, None] * residual
        return [slopes]


def _solved(system: Floats, means: Floats) -> Floats:
    """Solve `system[s, :, :, k]` for its last columns, or give NaN where a pivot has cancelled.

    This is Gauss-Jordan on all at once: LAPACK's cost for each tiny system is many times as high.
    """
    size = system.shape[1]
    least = [CANCELLED * (system[:, j, j] + means[:, j] ** 2) for j in range(size)]
    for j in range(size):
        pivot = np.where(system[:, j, j] > least[j], system[:, j, j], np.nan)
        system[:, j, j + 1 :] /= pivot[:, None]
        for i in set(range(size)) - {j}:
            system[:, i, j + 1 :] -= system[:, i, j, None] * system[:, j, j + 1 :]
    return system[:, :, size:]


class Smoother(Estimator):
    """An estimator that is linear in a regression's responses."""

    @abstractmethod
    def sensitivity(self, samples: Samples) -> Floats:
        """Return the estimate's derivative in each response."""

    @abstractmethod
    def smoothed(self, samples: Samples) -> tuple[Floats, Floats]:
        """Return the fitted values, and each residual's variance over that of the noise."""


@dataclass(frozen=True, kw_only=True)
class RegressionEstimand(RowEstimand):
    """The last variable is the response. It is fitted on the others, or on powers of the one."""

    finite_moment: ClassVar[int] = 2
    seconds_per_number = SmoothEstimand.seconds_per_number
    fails_where = "the predictors are collinear"

    degree: Degree = 1

    @property
    @abstractmethod
    def estimator(self) -> Smoother: ...

    @property
    def response_place(self) -> int:
        return int(self.columns[-1]) - 1 if self.columns else -1

    def check_size(self, width: int, n: int) -> None:
        if self.degree > 1:
            needs_pair(width)
        if n <= (count := self.table_width(width)):
            raise NotApplicableError(f"a fit of {count} coefficients needs more than {n} rows")

    def table_width(self, width: int) -> int:
        return 1 + (width - 1) * self.degree


class LeastSquares(RegressionEstimand, SmoothEstimand, Smoother):
    @property
    def estimator(self) -> Smoother:
        return self

    @abstractmethod
    def model(self, predictors: Floats) -> Model:
        """Return the columns besides the constant, and the weights of all their coefficients."""

    def linear_fit(self, samples: Samples) -> LinearFit:
        rows = self.rows(samples)
        fit = LinearFit.of(self.model(rows[:, :, :-1]), rows[:, :, -1])
        return replace(fit, response=self.response_place)

    def estimate(self, samples: Samples) -> Floats:
        return self.linear_fit(samples).estimate

    def sensitivity(self, samples: Samples) -> Floats:
        return self.linear_fit(samples).sensitivity

    def smoothed(self, samples: Samples) -> tuple[Floats, Floats]:
        fit = self.linear_fit(samples)
        return self.rows(samples)[:, :, -1] - fit.residuals, 1 - fit.leverage

    def influence(self, samples: Samples) -> Floats:
        """The squares of these effects add up to White's sandwich variance, HC0."""
        fit = self.linear_fit(samples)
        return fit.sensitivity * fit.residuals

    def form(self, samples: Samples) -> SmoothForm:
        fit = self.linear_fit(samples)
        rows = np.stack([*fit.basis.transpose(1, 0, 2)[1:], fit.residuals], axis=2)
        width = rows.shape[2]
        all_but_squared_residuals = width + width * (width + 1) // 2 - 1
        return _FitForm((product_tables(rows, all_but_squared_residuals),), fit)
