"""Estimands that are smooth functions of means.

Such an estimand defines a table of terms, a function of their means, and its gradient. Replicates,
standard errors, the jackknife, the weighted form and ABC's derivatives are derived from these, each
in time linear in n.
"""

from abc import abstractmethod

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.samples import (
    AnyResamples,
    Deferred,
    Indexed,
    Replicates,
    Resamples,
    Samples,
    leaving_out,
)
from coverlab.estimands.base import ScalarEstimand
from coverlab.estimands.estimator import Estimator, written_out
from coverlab.estimands.expansion import Expansion, SmoothForm, least_favourable, sigma_of
from coverlab.kernels.jackknife import means_of_others
from coverlab.kernels.sums import resampled_sums, weighted_sums


class SmoothEstimator(Estimator):
    @abstractmethod
    def form(self, samples: Samples) -> SmoothForm: ...

    def estimate(self, samples: Samples) -> Floats:
        form = self.form(samples)
        return form.value(form.means)[:, 0]

    def influence(self, samples: Samples) -> Floats:
        return self.form(samples).effects()

    def se(self, samples: Samples) -> Floats:
        return sigma_of(self.influence(samples))

    def weighted(self, samples: Samples, weights: Floats) -> Floats:
        form, by_group = self.form(samples), map(np.ascontiguousarray, samples.by_group(weights))
        return form.value(list(map(weighted_sums, form.tables, by_group)))

    def expansion(self, samples: Samples) -> Expansion:
        form = self.form(samples)
        effects, bias, along = form.effects(), np.zeros(len(samples)), {}
        for group, direction in enumerate(samples.by_group(least_favourable(effects))):
            table = form.tables[group]
            moves = (
                np.ascontiguousarray(table.transpose(0, 2, 1) - form.means[group]) / table.shape[1]
            )
            bias += np.ascontiguousarray(form.second_derivative({group: moves})).sum(axis=1) / 2
            along[group] = np.sum(moves * direction[:, None], axis=2, keepdims=True)
        return Expansion(
            effects, bias, form.second_derivative(along)[:, 0] / (2 * sigma_of(effects))
        )

    def jackknife(self, samples: Samples) -> Floats:
        form = self.form(samples)
        others = enumerate(map(means_of_others, form.tables))
        by_group = [form.value(form.with_group(group, means)) for group, means in others]
        has_value = ~np.isnan(form.value(form.means))
        for group, values in enumerate(by_group):
            for row, left_out in np.argwhere(np.isnan(values) & has_value):
                one = leaving_out(samples[row : row + 1], group, range(left_out, left_out + 1))
                values[row, left_out] = self.written(one).values.item()
        return np.concatenate(by_group, axis=1)

    def written(self, resamples: Resamples, with_errors: bool = False) -> Replicates:
        """Evaluate each resample about its own centre."""
        return written_out(self, resamples, with_errors)

    def kernel(self, resamples: AnyResamples, with_errors: bool = False) -> Replicates | None:
        if isinstance(resamples, Deferred):
            return None
        if not isinstance(resamples, Indexed):
            return self.written(resamples, with_errors)
        form = self.form(resamples.source)
        pairs = zip(form.tables, resamples.indices, strict=True)
        means = [resampled_sums(table, indices, 1 / indices.shape[2]) for table, indices in pairs]
        values, errors = form.value(means), form.errors(resamples, means) if with_errors else None
        # If sums about the sample's centre lose digits, recompute about the resample's centre.
        cancelled = np.isnan(values)
        for row in np.flatnonzero(cancelled.any(axis=1)):
            indices = tuple(each[row, cancelled[row]][None] for each in resamples.indices)
            redone = self.written(Indexed(resamples.source[row : row + 1], indices), with_errors)
            values[row, cancelled[row]] = redone.values[0]
            if errors is not None and redone.errors is not None:
                errors[row, cancelled[row]] = redone.errors[0]
        return Replicates(values, errors)


class SmoothEstimand(SmoothEstimator, ScalarEstimand):
    seconds_per_number = 5e-9
