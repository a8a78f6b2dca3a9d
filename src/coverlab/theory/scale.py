"""Using a small pilot sample to refuse a cell whose numbers do not suit floating point."""

import functools
import math
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coverlab.core import caps
from coverlab.core.arrays import Floats
from coverlab.core.samples import Samples, Shape
from coverlab.core.streams import numpy_generator
from coverlab.estimands.columns import RowEstimand
from coverlab.estimands.setting import Setting
from coverlab.kernels.generator import mix

_PILOT, _RESAMPLES, _RESAMPLE_SIZE = 256, 16, 32
_PERTURBATION = 2.0**-44  # relative, to see how rounding in the values affects the estimate
_UNIFORMS = numpy_generator("picks").random((_RESAMPLES, _RESAMPLE_SIZE))


class _Scale(NamedTuple):
    size: float  # the rounding error is proportional to this
    largest: float
    sd: float  # a quarter of the range, which is 0 only if all are equal


def check_scale(setting: Setting, n: int, truth: Callable[[], float]) -> None:
    """Raise ValueError, with cause and fix, if overflow, underflow or rounding could alter a rate.

    `truth` is called only after the sampled values pass the check, since it could overflow too.
    """
    population, estimand = setting.population, setting.estimand
    key = population.identity, estimand.identity, estimand.fingerprint, setting.design
    if population.user_functions:  # which may be valid only at the study's n
        pilot = _Pilot(setting, n, key)
    else:
        pilot = _shared(_Pilot(setting, _PILOT, key))
    most = estimand.most_observations(max(group[0, 0].size for group in pilot.samples.groups))
    if (observations := sum(pilot.samples.sizes) * n // pilot.size) > most:
        raise ValueError(
            f"a sample of {population.name} at n = {n:,} has {observations:,} observations, and "
            f"for its {estimand.name} only {most:,} fit in memory. Lower n."
        )
    for scale in pilot.of_values:
        # Whole numbers may all be equal by chance. Very large ones may also be equal by rounding.
        if scale.sd or scale.size >= caps.SIZE_IN_ERRORS or pilot.is_continuous:
            _check(f"the values of {population.name}", scale, caps.VALUE_SIZE, n**-0.5)
    # A user's estimator may be slow, or crash. It is tried only if its true value is extreme.
    value, spread = abs(truth()), max(each.sd or 1 for each in pilot.of_values)
    if estimand.user_functions and (value == 0 or 1 / caps.VALUE_SIZE < value < 1e6 * spread):
        return
    of_estimates = pilot.of_estimates
    if of_estimates and (of_estimates.sd or pilot.is_continuous):
        shrink = (_RESAMPLE_SIZE / n) ** (1 if setting.target == "maximum" else 0.5)
        what = f"the estimates of the {estimand.name} of {population.name}"
        _check(what, of_estimates, caps.ESTIMATE_SIZE, shrink)


def _check(what: str, scale: _Scale, most: float, shrink: float) -> None:
    """`shrink` turns the sd into the standard error at the study's n."""
    if not scale.largest <= most:
        raise ValueError(
            f"{what} reach {scale.largest:.3g}, so overflow could distort the results. "
            f"Rescale the population to keep them below {most:g}."
        )
    if scale.size > caps.SIZE_IN_ERRORS * scale.sd * shrink:
        raise ValueError(
            f"{what} vary by only about {scale.sd:.2g} among numbers of size {scale.size:.2g}, so "
            "rounding could distort the results. Move the population toward 0, or increase its "
            "spread."
        )
    if scale.sd < 1 / most:
        raise ValueError(
            f"{what} vary by only about {scale.sd:.2g}, so underflow could distort the results. "
            f"Rescale the population to keep their spread above {1 / most:g}."
        )


@dataclass(frozen=True)
class _Pilot:
    """A pilot sample. Cells that differ only in n have the same key, and share a pilot."""

    setting: Setting = field(compare=False)
    size: int
    key: tuple[Hashable, ...]

    @cached_property
    def samples(self) -> Samples:
        count = math.ceil(_PILOT / self.setting.population.rows(self.size))
        # The run reports warnings.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            drawn = self.setting.population.draw(numpy_generator("pilot"), count, self.size)
        return max((some for _, some in drawn.split_by_size()), key=len)

    @cached_property
    def variables(self) -> list[Floats]:
        """The values of each group and variable that the estimand uses."""
        estimand, select = self.setting.estimand, self.setting.design.select
        groups = self.samples.groups
        if select:
            groups = (self.samples.values[:, :, select.places],)
        elif isinstance(estimand, RowEstimand) and self.samples.shape is Shape.ROWS:
            groups = (estimand.rows(self.samples),)
        return [np.sort(x) for group in groups for x in group.reshape(-1, group[0, 0].size).T]

    @cached_property
    def is_continuous(self) -> bool:
        """Whether only rounding can make values equal."""
        return (
            all(np.diff(x).all() for x in self.variables) or self.setting.population.is_continuous
        )

    @cached_property
    def of_values(self) -> list[_Scale]:
        """Allow heavy tails: only the typical value must be in range, but all must be finite."""
        scales = []
        for values in self.variables:
            low, high = float(values[0]), float(values[-1])
            typical = float(np.sort(np.abs(values))[len(values) // 2])
            largest = typical if math.isfinite(high - low) else math.inf
            scales.append(_Scale(typical, largest, (high - low) / 4))
        return scales

    @cached_property
    def of_estimates(self) -> _Scale | None:
        """Estimate on some resamples, and again with each value perturbed."""
        groups = []
        for group in self.samples.groups:
            if group[0, 0].size >= _RESAMPLE_SIZE:
                return None
            rows = group.reshape(-1, *group.shape[2:])
            drawn = rows[(_UNIFORMS * len(rows)).astype(int)]
            signs = np.where(mix(drawn.view(np.uint64)) & np.uint64(1), 1, -1)  # ties stay tied
            if self.samples.names.cluster:
                signs[..., self.samples.names.cluster_place] = 0  # a label is not a measurement
            perturbed = drawn * (1 + _PERTURBATION * signs)
            groups.append(np.concatenate([drawn, perturbed]))
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            samples = Samples.of(*groups).named_like(self.samples)
            both = self.setting.require_estimator().estimate(samples).reshape(2, -1)
            estimates, perturbed = both[:, ~np.isnan(both).any(axis=0)]
            if estimates.size < _RESAMPLES // 2:
                return None
            sizes = np.sort(
                np.fmax(np.abs(estimates), np.abs(perturbed - estimates) / _PERTURBATION)
            )
            return _Scale(sizes[len(sizes) // 2], np.abs(estimates).max(), np.ptp(estimates) / 4)


@functools.lru_cache(maxsize=32)
def _shared(pilot: _Pilot) -> _Pilot:
    """Return the cached pilot that equals this one, so that its results are reused."""
    return pilot
