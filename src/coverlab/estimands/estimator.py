"""The interface of an estimator on arrays, and the choice of the fastest way to resample it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.samples import AnyResamples, Indexed, Replicates, Resamples, Samples, leaving_out
from coverlab.core.tiles import tiles
from coverlab.estimands.expansion import Expansion, SmoothForm
from coverlab.estimands.linear import LinearFit

OfSamples = Callable[[Samples], Floats]


class Estimator(ABC):
    """Only `estimate` is required. Each other capability is a method, or None if absent.

    Attributes
    ----------
    target
        The quantity estimated, such as "mean". Rules for a specific estimand check this name.
    se
        Each estimate's standard error, by a formula.
    influence
        (samples, observations): the empirical influence divided by the group's size. Its sums
        within clusters or blocks give the standard error under dependence.
    weighted
        (samples, k) estimates under (samples, k, observations) weights that add up to 1 in each
        group. The weights are positive, unless there is an `expansion`.
    expansion
        The first two derivatives of `weighted`, for ABC.
    form
        The estimator as a function of means, so that a cluster's terms are added up only once.
    linear_fit
        The least-squares fit of which the estimate is a coefficient.
    orientation
        For an estimate whose sign is a convention, the factor ±1 that aligns a derived sample's
        estimate with that of its original. Each original has the same number of derived samples.
    kernel
        Computes replicates without building the resamples. Returns None for unsupported resamples.
    """

    se: OfSamples | None = None
    influence: OfSamples | None = None
    weighted: Callable[[Samples, Floats], Floats] | None = None
    expansion: Callable[[Samples], Expansion] | None = None
    form: Callable[[Samples], SmoothForm] | None = None
    linear_fit: Callable[[Samples], LinearFit] | None = None
    orientation: Callable[[Samples, Samples], Floats] | None = None
    kernel: Callable[[AnyResamples, bool], Replicates | None] | None = None

    @property
    def target(self) -> str:
        return ""

    @abstractmethod
    def estimate(self, samples: Samples) -> Floats:
        """Return the estimate from each sample, or NaN where it is undefined."""

    def jackknife(self, samples: Samples) -> Floats:
        """Return (samples, observations) estimates, each without one observation."""
        out = np.empty((len(samples), sum(samples.sizes)))
        for group, values in enumerate(samples.by_group(out)):
            for rows, span in tiles(len(samples), samples.sizes[group], samples.numbers_each):
                resamples = leaving_out(samples[rows], group, span)
                values[rows, span.start : span.stop] = replicates_of(self, resamples).values
        return out

    def form_at(self, samples: Samples, sizes: Sequence[int]) -> SmoothForm | None:
        """Return the `form` for subsets of the samples that have these sizes, if there is one."""
        return self.form(samples) if self.form and not self.orientation else None

    def jackknife_factor(self, n: int) -> float | None:
        """Return the ratio of the jackknife to the formula standard error, if it is a constant."""
        return None

    def jackknife_errors(self, resamples: Indexed) -> Floats:
        """Return each resample's jackknife standard error from sums, or NaN where sums fail."""
        sizes, variances = [each.shape[2] for each in resamples.indices], np.zeros(resamples.shape)
        for group in range(len(sizes)):
            form = self.form_at(resamples.source, [n - (g == group) for g, n in enumerate(sizes)])
            variances += form.jackknife_variances(resamples, group) if form else np.nan
        return np.sqrt(variances)


def replicates_of(
    estimator: Estimator, resamples: Resamples, with_errors: bool = False
) -> Replicates:
    """Evaluate a tile of resamples, in a kernel if there is one."""
    from_kernel = estimator.kernel(resamples, with_errors) if estimator.kernel else None
    if from_kernel is None:
        return written_out(estimator, resamples, with_errors)
    if with_errors and from_kernel.errors is None:
        # The replicates must not depend on whether some method asked for their standard errors.
        return Replicates(from_kernel.values, written_out(estimator, resamples, True).errors)
    return from_kernel


def written_out(
    estimator: Estimator, resamples: Resamples, with_errors: bool = False
) -> Replicates:
    """Build the resamples and evaluate them as samples. The kernels are tested against this."""
    samples = resamples.as_samples()
    values = estimator.estimate(samples).reshape(resamples.shape)
    if with_errors and estimator.se:
        return Replicates(values, estimator.se(samples).reshape(resamples.shape))
    return Replicates(values)
