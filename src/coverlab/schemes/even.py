"""Evenly spread points that approximate a continuous distribution."""

import functools
from collections.abc import Callable

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.samples import Samples, Shape
from coverlab.core.streams import numpy_generator
from coverlab.core.tiles import TILE_DRAWS
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting


@functools.lru_cache(maxsize=8)
def even_uniforms(count: int, variables: int) -> Floats:
    """Return (count, variables) points in the unit cube, in an order that looks random."""
    rng = numpy_generator("even")
    if variables == 1:
        return (rng.permutation(count)[:, None] + 0.5) / count
    from scipy.stats import qmc

    return np.asarray(rng.permutation(qmc.Halton(variables, rng=rng).random(count)))


def variables_of(setting: Setting) -> int:
    """Return how many numbers an observation has."""
    if all(each.shape is Shape.VECTOR for each in setting.population.members):
        return 1
    return max(int(x[0, 0].size) for x in setting.population.example().groups)


def check_memory(setting: Setting, times: int) -> None:
    """Raise NotApplicableError if a sample `times` as large would not fit in memory."""
    most = setting.estimand.most_observations(variables_of(setting)) // times
    if sum(setting.sizes) > most:
        raise NotApplicableError(
            f"centring the replicates needs a sample {times:,} times as large, so the sample may "
            f"have at most {most:,} observations to fit in memory"
        )


def large_sample_values(
    samples: Samples, setting: Setting, enlarged: Callable[[Samples], Samples], times: int
) -> Floats:
    """Apply the estimator to a version of each sample that is `times` as large, a few at a time."""
    estimator = setting.require_estimator()
    step = max(TILE_DRAWS // (times * samples.numbers_each), 1)
    pieces = (samples[start : start + step] for start in range(0, len(samples), step))
    return np.concatenate([estimator.estimate(enlarged(x).named_like(x)) for x in pieces])
