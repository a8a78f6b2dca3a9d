"""Estimating a true value on very large samples, and detecting when that cannot work."""

import math
from dataclasses import dataclass, field

import numpy as np

from coverlab.core.arrays import EPSILON, Floats
from coverlab.core.streams import numpy_generator
from coverlab.errors import RunError
from coverlab.estimands.estimator import Estimator
from coverlab.populations.base import Population

# An error of this many standard errors of the estimate, divided by √replications, changes a 2.5%
# miss rate by 0.15 of its Monte Carlo error, and any tail rate by at most a third of that error.
_ALLOWED = 0.4
_SMALLEST_SIZE = 2**14
_LARGEST_SIZE = 2**22
_FEWEST_CLUSTERS = 2**10
_FEWEST_SAMPLES = 256
_STEP = 16  # between the two sizes that are compared


class NotConvergedError(Exception):
    """The estimates do not converge. The message gives the reason."""


@dataclass
class LargeSamples:
    population: Population
    estimator: Estimator
    _estimates_by_size: dict[int, Floats] = field(default_factory=dict)

    def estimates(self, size: int, count: int) -> Floats:
        """Return the estimates from the first `count` samples of a size. No study uses them."""
        block = min(max(2**20 // self.population.rows(size), 1), _FEWEST_SAMPLES)
        pieces = [self._estimates_by_size.get(size, np.empty(0))]
        for start in range(pieces[0].size, count, block):
            rng = numpy_generator("truth", self.population.identity, size, start)
            try:
                samples = self.population.draw(rng, block, size)
            except RunError as error:  # as with a fixed design
                last = str(error).splitlines()[-1].removesuffix(".")
                raise NotConvergedError(f"the population fails at n = {size:,} ({last})") from None
            with np.errstate(all="ignore"):
                pieces.append(samples.mapped(self.estimator.estimate))
        self._estimates_by_size[size] = np.concatenate(pieces)
        return self._estimates_by_size[size][:count]

    def has_atoms(self, n: int) -> bool:
        """Whether samples of size n often give exactly the same estimate."""
        at_n = self.estimates(n, _FEWEST_SAMPLES * 2)
        return bool(np.unique(at_n, equal_nan=False).size < 0.9 * at_n.size)

    def limit(self, n: int, replications: int, below: float = math.inf) -> tuple[float, float]:
        """Return the estimator's limit and its error, precise enough for this cell."""
        at_n = self.estimates(n, _FEWEST_SAMPLES * 2)
        allowed = _ALLOWED * _spread(at_n[np.isfinite(at_n)]) / math.sqrt(replications)
        if below < allowed:
            allowed, replications = below, math.ceil(replications * (allowed / below) ** 2)
        smallest = max(_SMALLEST_SIZE * n // self.population.rows(n), _FEWEST_CLUSTERS)
        size = max(smallest, 2 ** math.ceil(math.log2(4 * n)))
        while self._bias(size) > allowed:
            size *= 4
            if size > max(_LARGEST_SIZE * n // self.population.rows(n), 64 * n):
                raise NotConvergedError(
                    "its estimates have not converged even at n in the millions"
                )
        count, most = _FEWEST_SAMPLES, 200 * n * replications // size
        while (error := _error(self.estimates(size, count))) > allowed:
            count *= 2
            if count > max(most, 4 * _FEWEST_SAMPLES):
                raise NotConvergedError("its estimates vary too much, as with a heavy tail")
        return float(self.estimates(size, count).mean()), error

    def _bias(self, size: int) -> float:
        """Check that the estimates converge at the usual rate; return the bias at `size`."""
        small = self.estimates(size // _STEP, _FEWEST_SAMPLES * 4)
        large = self.estimates(size, _FEWEST_SAMPLES)
        if not (np.isfinite(small).all() and np.isfinite(large).all()):
            raise NotConvergedError("the estimator has no finite value on some large samples")
        if _spread(large) <= 8 * EPSILON * np.abs(large).max():
            return 0.0
        squares = (large - large.mean()) ** 2
        if abs(np.median(small) - np.median(large)) > 0.5 * _spread(small):
            raise NotConvergedError("its estimates keep drifting as n grows, as with a maximum")
        # A regular estimator's spread falls to a quarter in a sample 16 times the size.
        if _spread(large) > 0.36 * _spread(small) or squares.max() > 0.3 * squares.sum():
            raise NotConvergedError("its estimates vary too much, as with a heavy tail")
        drift = abs(small.mean() - large.mean()) - 2 * math.hypot(_error(small), _error(large))
        return max(float(drift), 0.0) / (math.sqrt(_STEP) - 1)  # if it falls as slowly as 1/√size


def _spread(values: Floats) -> float:
    """Return a standard deviation that outliers do not inflate, unless most values are equal."""
    if values.size < 2:
        return 0.0
    low, high = np.quantile(values, [0.25, 0.75])
    return float((high - low) / 1.349 or np.std(values - values[0]))


def _error(values: Floats) -> float:
    return float(np.std(values - values[0], ddof=1) / math.sqrt(values.size))
