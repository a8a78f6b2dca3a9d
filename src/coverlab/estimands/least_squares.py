"""A weighted sum of least-squares coefficients."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Flags, Floats
from coverlab.core.samples import Samples
from coverlab.errors import NotApplicableError
from coverlab.estimands.base import Replicates
from coverlab.estimands.columns import RowEstimand, covariances, gradient_in_products, needs_pair
from coverlab.estimands.smooth import Means, SmoothEstimand, SmoothForm, dot
from coverlab.kernels.least_squares import LEAST_SLACK, UNINVOLVED, orthonormalise
from coverlab.kernels.sums import CANCELLED, product_tables, weighted_sums

Degree = Annotated[int, Field(ge=1, le=10)]
Design = tuple[list[Floats], list[Floats | float]]


@dataclass(frozen=True)
class LinearFit:
    """The fits to some samples. A singular one is NaN."""

    basis: Floats  # (samples, coefficients, observations): orthonormal, the constant first
    residuals: Floats
    contrast: Floats  # (samples, coefficients): the estimand's weights on the basis's
    estimate: Floats
    absorbed: int = 0  # fixed effects that were taken out of the rows before the fit

    def __getitem__(self, rows: slice) -> "LinearFit":
        basis, residuals, contrast = self.basis[rows], self.residuals[rows], self.contrast[rows]
        return LinearFit(basis, residuals, contrast, self.estimate[rows], self.absorbed)

    @property
    def df(self) -> int:
        return int(self.basis.shape[2] - self.basis.shape[1] - self.absorbed)

    @cached_property
    def leverage(self) -> Floats:
        return dot(self.basis, self.basis)

    @property
    def rests_on_one_row(self) -> Flags:
        """Which estimates depend on a row of leverage 1, whose residual hides its variance."""
        least = UNINVOLVED * np.sqrt(dot(self.contrast, self.contrast))[:, None]
        hidden = (self.leverage >= 1 - LEAST_SLACK) & (np.abs(self.sensitivity) > least)
        return np.asarray(hidden.any(axis=1))

    @cached_property
    def sensitivity(self) -> Floats:
        """The estimate's derivative in each response."""
        return dot(self.basis, self.contrast[:, :, None])

    @property
    def classical_se(self) -> Floats:
        """The standard error if all the noise has one variance."""
        variance = np.sum(self.residuals**2, axis=1) / self.df
        return np.asarray(np.sqrt(variance * dot(self.contrast, self.contrast)))

    @classmethod
    def of(cls, design: Design, response: Floats) -> "LinearFit":
        predictors, weights = design
        columns = np.stack([np.ones(response.shape), *predictors, response], axis=1)
        contrasts = np.zeros(columns.shape[:2])
        for j, weight in enumerate(weights):
            contrasts[:, j] = weight
        orthonormalise(columns, contrasts)
        return cls(columns[:, :-1], columns[:, -1], contrasts[:, :-1], 0 - contrasts[:, -1])

    def with_noise(self, noise: Floats, with_errors: bool) -> Replicates:
        """Refit to the fitted values plus `noise[s, b]`."""
        shares = weighted_sums(np.ascontiguousarray(self.basis.transpose(0, 2, 1)), noise)
        values = self.estimate[:, None] + dot(shares, self.contrast[:, :, None])
        if not with_errors:
            return Replicates(values)
        residuals = noise - dot(shares[:, :, :, None], self.basis[:, :, None])
        return Replicates(
            values, np.sqrt(np.sum((residuals * self.sensitivity[:, None]) ** 2, axis=2))
        )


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


@dataclass(frozen=True, kw_only=True)
class LeastSquares(RowEstimand, SmoothEstimand):
    """The last variable is the response. It is fitted on the others, or on powers of the one."""

    moment: ClassVar[int] = 2

    fails_where = "the predictors are collinear"

    degree: Degree = 1

    @property
    def response_place(self) -> int:
        return int(self.columns[-1]) - 1 if self.columns else -1

    @property
    def is_least_squares(self) -> bool:
        return True

    @property
    def is_smooth(self) -> bool:
        return self.is_least_squares

    @abstractmethod
    def design(self, predictors: Floats) -> Design:
        """Return the columns besides the constant, and the weights of all their coefficients."""

    def check_size(self, width: int, n: int) -> None:
        if self.degree > 1:
            needs_pair(width)
        if n <= (count := self.table_width(width)):
            raise NotApplicableError(f"a fit of {count} coefficients needs more than {n} rows")

    def table_width(self, width: int) -> int:
        return 1 + (width - 1) * self.degree

    def fitted(self, samples: Samples) -> LinearFit:
        rows = self.rows(samples)
        return LinearFit.of(self.design(rows[:, :, :-1]), rows[:, :, -1])

    def statistic(self, samples: Samples) -> Floats:
        return self.fitted(samples).estimate

    def sensitivity(self, samples: Samples) -> Floats:
        """Return the estimate's derivative in each response."""
        return self.fitted(samples).sensitivity

    def smoothed(self, samples: Samples) -> tuple[Floats, Floats]:
        """Return the fitted values, and each residual's variance over that of the noise."""
        fit = self.fitted(samples)
        return self.rows(samples)[:, :, -1] - fit.residuals, 1 - fit.leverage

    def influence(self, samples: Samples) -> Floats:
        """The squares of these effects add up to White's sandwich variance, HC0."""
        fit = self.fitted(samples)
        return fit.sensitivity * fit.residuals

    def form(self, samples: Samples) -> SmoothForm:
        fit = self.fitted(samples)
        rows = np.stack([*fit.basis.transpose(1, 0, 2)[1:], fit.residuals], axis=2)
        width = rows.shape[2]
        all_but_squared_residuals = width + width * (width + 1) // 2 - 1
        return _FitForm((product_tables(rows, all_but_squared_residuals),), fit)
