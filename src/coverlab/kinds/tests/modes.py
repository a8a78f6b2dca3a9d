"""Tests of the number of modes, by the critical bandwidth of a Gaussian kernel estimate."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Floats
from coverlab.core.samples import Indexed, Samples, Shape
from coverlab.core.tiles import tiles
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.kernels.smoothing import count_modes, critical_bandwidths
from coverlab.kernels.variates import normal_quantiles
from coverlab.kinds.tests.test import TEST, fewest_for_p_value
from coverlab.methods.base import Facts, Rule
from coverlab.methods.result import Result
from coverlab.schemes.base import FLOAT_ROOM
from coverlab.trials.trials import Trials

Limits = tuple[float, float]
_EVERYWHERE = -math.inf, math.inf
# Hall and York's (2001) factor is the ratio of two cubics in the size.
_ABOVE, _BELOW = (0.94029, -1.59914, 0.17695, 0.48971), (1, -1.77793, 0.36162, 0.42423)


def _prepare(setting: Setting, *, within: Limits = _EVERYWHERE, **_: Any) -> None:
    if (shape := setting.population.shape) is not Shape.VECTOR:
        raise NotApplicableError(f"it needs {Shape.VECTOR.value}, not {shape.value}")
    if within[0] >= within[1]:
        raise NotApplicableError("`within` must be a lower limit and then an upper one")


def _has_few_modes(setting: Setting, modes: int = 1, within: Limits = _EVERYWHERE) -> bool | None:
    if (places := setting.population.true_modes()) is None:
        return None
    return bool(np.count_nonzero((places >= within[0]) & (places <= within[1])) <= modes)


def _test_of_modes(null_hypothesis: str) -> Rule:
    facts = Facts(null_hypothesis=null_hypothesis, null_true=_has_few_modes)
    return Rule(TEST, fewest=fewest_for_p_value, scheme=None, prepare=_prepare, facts=facts)


@_test_of_modes("the density of $subject has at most $modes mode(s)")
def silverman(trials: Trials, *, modes: Annotated[int, Field(ge=1)] = 1) -> Result:
    """Whether the density has at most this number of `modes` (Silverman 1981).

    The statistic is the least bandwidth at which the estimate has no more. Resamples are drawn from
    that estimate, shrunk to the sample's variance. It rejects too seldom.
    """
    return _by_critical_bandwidth(trials, modes, _EVERYWHERE, 1.0)


@_test_of_modes("the density of $subject has at most one mode within $within")
def hall_york(trials: Trials, level: float, *, within: Limits) -> Result:
    """Silverman's test of one mode `within` two limits, calibrated (Hall and York 2001).

    The resamples' modes are counted at a larger bandwidth, so its p-value holds for one level.
    """
    factor = np.polyval(_ABOVE, 1 - level) / np.polyval(_BELOW, 1 - level)
    return _by_critical_bandwidth(trials, 1, within, float(factor))


def _by_critical_bandwidth(trials: Trials, modes: int, within: Limits, factor: float) -> Result:
    values, (low, high) = np.sort(trials.samples.values), map(float, within)
    critical = trials.once((modes, within), lambda: critical_bandwidths(values, modes, low, high))
    more = np.zeros(len(values))
    for rows, span in tiles(len(values), trials.count, FLOAT_ROOM * trials.n):
        drawn = _smoothed(trials, values[rows], critical[rows], rows, span)
        counts = count_modes(drawn, np.repeat(factor * critical[rows], len(span)), low, high)
        more[rows] += np.count_nonzero(counts.reshape(-1, len(span)) > modes, axis=1)
    is_coarse = (critical > 0) & (critical < list(map(_rounding_step, values)))
    p_value = np.where((critical > 0) & ~is_coarse, (1 + more) / (trials.count + 1), 1.0)
    empty = np.asarray(~((values >= low) & (values <= high)).any(axis=1))
    notes = {"no value lies `within` the limits": empty}
    notes["no bandwidth gives more modes"] = (critical == 0) & ~empty
    notes["the data are rounded too coarsely to show more modes"] = is_coarse & ~empty
    return Result(statistic=critical, p_value=np.where(empty, np.nan, p_value), notes=notes)


def _rounding_step(values: Floats) -> float:
    """Return the gap between repeated values, if most are repeated. Each is a mode below that."""
    points, counts = np.unique(values, return_counts=True)
    points, counts = points[counts > 1], counts[counts > 1]
    if len(points) < 2 or 2 * counts.sum() < len(values):
        return 0.0
    gaps = np.diff(points, prepend=-np.inf, append=np.inf)
    nearest = np.repeat(np.minimum(gaps[:-1], gaps[1:]), counts)
    return float(np.quantile(nearest, 0.9, method="lower"))  # steps are uneven on a log scale


def _smoothed(trials: Trials, values: Floats, widths: Floats, rows: slice, span: range) -> Floats:
    """Return sorted resamples from each sample's density estimate, with the sample's variance."""
    streams, (count, n) = trials.batch.streams("modes")[rows], values.shape
    picked = Indexed(Samples.of(values), (streams.child(0).indices(span, n, n),)).as_samples()
    noise = normal_quantiles(streams.child(1).uniforms(span, n)).reshape(count, -1)
    mean, sd, h = values.mean(1, keepdims=True), values.std(1, keepdims=True), widths[:, None]
    shrink = sd / np.where(sd > 0, np.hypot(sd, h), 1)
    drawn = mean + shrink * (picked.values.reshape(count, -1) - mean + h * noise)
    return np.sort(drawn.reshape(-1, n))
