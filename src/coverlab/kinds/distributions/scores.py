"""How bootstrap distributions did against the true sampling distribution."""

import math

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.scoring.means import Measured, columns_of, error_of_mean, mean_with_error


def score_distances(
    distances: Floats, heights: Floats, atoms: Floats, simulated: int | None
) -> dict[str, float]:
    """Return a row of `distributions.csv`.

    `simulated` is the number of draws behind the true distribution, or None if it is exact.
    """
    found = ~np.isnan(distances)
    distance, error = mean_with_error(distances[found])
    if simulated and found.any():
        error = math.hypot(error, _shared_noise(heights[found]) / math.sqrt(simulated))
    atom = Measured(mean_with_error(atoms[found]).value, error_of_mean(atoms[found]))
    return {
        **columns_of(ks_distance=Measured(distance, error), atom=atom),
        "failed": 1 - np.count_nonzero(found) / found.size,
    }


def _shared_noise(heights: Floats) -> float:
    """Return the sd of one draw's influence on the mean distance.

    All replications meet the same simulated distribution, so its noise does not average out. A draw
    at height u moves each distance that was found at a height above u, up or down by its sign.
    """
    ordered = heights[np.argsort(np.abs(heights))]
    influence = np.append(np.cumsum(np.sign(ordered)[::-1])[::-1], 0) / ordered.size
    widths = np.diff(np.abs(ordered), prepend=0, append=1)
    return math.sqrt(np.sum(widths * (influence - np.sum(widths * influence)) ** 2))
