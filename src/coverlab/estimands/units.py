"""An estimand whose observations are whole units (clusters).

Its samples hold only the units' numbers. So every rule, jackknife and inner loop that works on
observations works on units, unchanged.
"""

from dataclasses import dataclass

import numpy as np

from coverlab.core.arrays import Floats, Ints
from coverlab.core.samples import Resamples, Samples, Written
from coverlab.core.units import UnitRows, units_of
from coverlab.estimands.base import Estimand, Replicates
from coverlab.estimands.expansion import sigma_of
from coverlab.estimands.moments import FunctionOfMoment, Mean, Variance, mean_of, moment_of
from coverlab.estimands.reduced import Reduced
from coverlab.estimands.smooth import Means, SmoothEstimand, SmoothForm, dot
from coverlab.kernels.sums import CANCELLED, product_tables
from coverlab.kernels.wild import unit_sums
from coverlab.populations.base import Population


def by_unit(samples: Samples, estimand: Estimand) -> tuple[Samples, Estimand]:
    rows = UnitRows.of(samples)
    numbers = Samples.of(np.arange(len(samples) * rows.count * 1.0).reshape(len(samples), -1))
    sort = _SmoothByUnit if _form_of(estimand, samples[:1]) else _ByUnit
    return numbers, sort(estimand=estimand, rows=rows)


def unit_totals(samples: Samples, values: Floats) -> Floats:
    """Add up (samples, rows) values within each unit."""
    return unit_sums(np.ascontiguousarray(values)[:, :, None], *units_of(samples))[:, :, 0]


def clustered_error(samples: Samples, estimand: Estimand) -> Floats:
    """Return the delta-method standard error over units, which for a regression is CR0."""
    return sigma_of(unit_totals(samples, estimand.influence(samples)))


@dataclass(frozen=True, kw_only=True, eq=False)
class _ByUnit(Estimand):
    estimand: Estimand
    rows: UnitRows

    @property
    def has_influence(self) -> bool:
        return self.estimand.has_influence

    def truth(self, population: Population) -> None:
        return None

    def as_rows(self, samples: Samples) -> Samples:
        return self.rows.joined(_numbers(samples))

    def statistic(self, samples: Samples) -> Floats:
        return self.plain(Written(samples, samples)).values[:, 0]

    def standard_error(self, samples: Samples) -> Floats:
        return np.ravel(self.plain(Written(samples, samples), True).errors)  # type: ignore[arg-type]

    def plain(self, resamples: Resamples, with_errors: bool = False) -> Replicates:
        picks = _numbers(resamples.as_samples())
        values, errors = np.full((2, len(picks)), np.nan)
        for places, rows in self.rows.pieces(picks) if self.rows.count > 1 else ():
            owners = self.rows.ordered[picks[places, 0] // self.rows.count]
            values[places] = self.estimand.resampled(Written(owners, rows)).values[:, 0]
            if with_errors:
                errors[places] = clustered_error(rows, self.estimand)
        shape = resamples.shape
        return Replicates(values.reshape(shape), errors.reshape(shape) if with_errors else None)


class _SmoothByUnit(_ByUnit, SmoothEstimand):
    """Each unit's terms are added up once. A resample adds those sums, and the units' sizes."""

    def form(self, samples: Samples) -> SmoothForm:
        owners, places = np.divmod(_numbers(samples), self.rows.count)
        rows = self.rows.ordered[owners[:, 0]]
        of_rows = _form_of(self.estimand, rows)
        assert of_rows is not None
        table = np.pad(of_rows.tables[0], ((0, 0), (0, 0), (0, 1)), constant_values=1)
        sums = unit_sums(table, *units_of(rows)) * (1 if self.rows.count > 1 else np.nan)
        return _UnitForm((np.take_along_axis(sums, places[:, :, None], axis=1),), of_rows)


def _numbers(samples: Samples) -> Ints:
    return samples.values.astype(np.int64)


@dataclass(frozen=True)
class _UnitForm(SmoothForm):
    of_rows: SmoothForm

    def value(self, means: Means) -> Floats:
        return self.of_rows.value([means[0][:, :-1] / means[0][:, -1:]])

    def gradient(self, means: Means) -> Means:
        size = means[0][:, -1:]
        of_rows = means[0][:, :-1] / size
        (slopes,) = self.of_rows.gradient([of_rows])
        return [np.concatenate([slopes, -dot(slopes, of_rows)[:, None]], axis=1) / size]


@dataclass(frozen=True)
class _MomentForm(SmoothForm):
    """The terms are the deviations from `centres`, and their squares."""

    estimand: Estimand
    centres: Floats

    def _moment(self, means: Floats) -> Floats:
        if isinstance(moment_of(self.estimand), Mean):
            return np.asarray(self.centres[:, None] + means[:, 0])
        variance = means[:, 1] - means[:, 0] ** 2
        return np.where(variance > CANCELLED * means[:, 1], variance, np.nan)

    def value(self, means: Means) -> Floats:
        moment, g = self._moment(means[0]), self.estimand
        return g.forward(moment) if isinstance(g, FunctionOfMoment) else moment

    def gradient(self, means: Means) -> Means:
        shift, g = means[0][:, 0], self.estimand
        slope = g.derivatives(self.value(means))[0] if isinstance(g, FunctionOfMoment) else 1.0
        ones = slope * np.ones_like(shift)
        is_mean = isinstance(moment_of(g), Mean)
        return [np.stack([ones, 0 * ones] if is_mean else [-2 * shift * ones, ones], axis=1)]


def _form_of(estimand: Estimand, rows: Samples) -> SmoothForm | None:
    """Return an estimand as a function of means, if it is one."""
    if isinstance(estimand, SmoothEstimand) and estimand.is_smooth:
        return estimand.form(rows)
    if isinstance(estimand, Reduced) and moment_of(estimand.inner) in (Mean(), Variance()):
        values = estimand.variable(rows).values
        return _MomentForm(
            (product_tables(values[:, :, None], 2),), estimand.inner, mean_of(values)
        )
    return None
