"""A true value that the population draws with each sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.samples import Samples
from coverlab.errors import InputError


@dataclass(frozen=True)
class DrawnTruth:
    population: str  # its name, for messages
    key: str  # in the `truth` of each Draw
    targets: int  # their number in the first replication; 0 if the true value is one number

    def values(self, samples: Samples, numbers: Sequence[int]) -> Floats:
        """Return a number for each replication, or a row of targets that is padded with NaN."""
        given = [None] * len(samples) if samples.truths is None else samples.truths
        truths = [self._checked(*each) for each in zip(given, numbers, strict=True)]
        if not self.targets:
            return np.array(truths, float)
        sizes = np.array(list(map(len, truths)))
        padded = np.full((len(truths), sizes.max()), np.nan)
        padded[np.arange(sizes.max()) < sizes[:, None]] = np.concatenate(truths)
        return padded

    def _checked(self, truths: dict[str, Any] | None, number: int) -> Any:
        value: Any = (truths or {}).get(self.key)
        if type(value) is float and not self.targets and abs(value) < np.inf:  # the usual case
            return value
        shape = np.shape(value)
        if value is None:
            problem = "is missing from `truth`. Every Draw must contain it"
        elif len(shape) > 1 or 0 in shape:
            problem = (
                f"has shape {shape}. Give a number, or a one-dimensional array that is not empty"
            )
        elif bool(shape) != bool(self.targets):
            problem = (
                "is a number in one replication and an array in another. Use the same form in "
                "all replications"
            )
        elif not np.isfinite(value).all():
            problem = "is NaN or infinite. A true value must be a finite number"
        else:
            return value
        raise InputError(
            f'population {self.population}, replication {number + 1}: the true value "{self.key}" '
            f"{problem}."
        )


def mean_over_targets(values: Any, truths: Floats) -> Floats:
    """Average within each replication, ignoring the padding. `values` broadcast to `truths`."""
    is_target = ~np.isnan(truths)
    sizes = is_target.sum(axis=1)
    flat = np.broadcast_to(values, truths.shape)[is_target].astype(float)
    return np.asarray(np.add.reduceat(flat, np.cumsum(sizes) - sizes) / sizes)
