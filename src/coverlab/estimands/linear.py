"""A weighted sum of least-squares coefficients, fitted to many samples at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coverlab.core.arrays import Flags, Floats, dot
from coverlab.core.samples import Replicates
from coverlab.kernels.regression import MIN_RESIDUAL_FRACTION, NEGLIGIBLE_CONTRAST, orthonormalise
from coverlab.kernels.sums import weighted_sums

LINEAR = "a least-squares coefficient, a mean or a difference of means"
# The columns besides the constant, and the estimand's weights on all the coefficients.
Model = tuple[list[Floats], list[Floats | float]]


@dataclass(frozen=True)
class LinearFit:
    """The fits to some samples. A singular fit is NaN."""

    basis: Floats  # (samples, coefficients, observations): orthonormal, the constant first
    residuals: Floats
    contrast: Floats  # (samples, coefficients): the estimand's weights in this basis
    estimate: Floats
    absorbed: int = 0  # the number of fixed effects removed from the rows before the fit
    response: int = -1  # the column of the response, to which noise may be added

    def __getitem__(self, rows: slice) -> "LinearFit":
        basis, residuals, contrast = self.basis[rows], self.residuals[rows], self.contrast[rows]
        return LinearFit(
            basis, residuals, contrast, self.estimate[rows], self.absorbed, self.response
        )

    @property
    def df(self) -> int:
        return int(self.basis.shape[2] - self.basis.shape[1] - self.absorbed)

    @cached_property
    def leverage(self) -> Floats:
        return dot(self.basis, self.basis)

    @property
    def depends_on_one_row(self) -> Flags:
        """Which estimates depend on a row of leverage 1, whose residual hides its variance."""
        least = NEGLIGIBLE_CONTRAST * np.sqrt(dot(self.contrast, self.contrast))[:, None]
        hidden = (self.leverage >= 1 - MIN_RESIDUAL_FRACTION) & (np.abs(self.sensitivity) > least)
        return np.asarray(hidden.any(axis=1))

    @cached_property
    def sensitivity(self) -> Floats:
        """The estimate's derivative with respect to each response."""
        return dot(self.basis, self.contrast[:, :, None])

    @property
    def classical_se(self) -> Floats:
        """The standard error under the assumption of constant noise variance."""
        variance = np.sum(self.residuals**2, axis=1) / self.df
        return np.asarray(np.sqrt(variance * dot(self.contrast, self.contrast)))

    @classmethod
    def of(cls, model: Model, response: Floats) -> "LinearFit":
        predictors, weights = model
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
