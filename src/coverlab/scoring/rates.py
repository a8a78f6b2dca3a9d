"""Rates, their errors, and the verdict on an interval's two tails."""

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np

from coverlab.core.arrays import Flags, Floats
from coverlab.scoring.means import Measured

Verdict = Literal["liberal", "accurate", "conservative", "undecided"]

Z_95 = 1.959963984540054
BAND = (0.5, 1.5)  # times the nominal rate: Bradley's (1978) liberal criterion


def mcse(rate: float, replications: int) -> float:
    return math.sqrt(rate * (1 - rate) / replications)


def share_of(events: Flags | Floats) -> Measured:
    """Return the rate of some events, each of which may count in part."""
    if events.dtype != bool:
        return Measured(float(events.mean()), float(events.std()) / math.sqrt(events.size))
    rate = np.count_nonzero(events) / events.size
    return Measured(rate, mcse(rate, events.size))


def wilson(rate: float, replications: int, z: float = Z_95) -> tuple[float, float]:
    """Return Wilson's (1927) limits for a rate. They differ even at a rate of 0."""
    shrinkage = z * z / replications
    centre = (rate + shrinkage / 2) / (1 + shrinkage)
    margin = z * math.sqrt((rate * (1 - rate) + shrinkage / 4) / replications) / (1 + shrinkage)
    return 0.0 if rate == 0 else centre - margin, 1.0 if rate == 1 else centre + margin


def limits_of(values: Iterable[float], errors: Iterable[float], trials: Iterable[int]) -> Floats:
    """Return 95% Monte Carlo limits. They are Wilson's for a rate, which has `trials` above 0."""
    limits = [
        wilson(value, count) if count else (value - Z_95 * error, value + Z_95 * error)
        for value, error, count in zip(values, errors, trials, strict=True)
    ]
    return np.array(limits, float).reshape(-1, 2).T


def tail_limits(
    left: float, right: float, failed: float, replications: int
) -> list[tuple[float, float]]:
    """Return the Wilson limits of each tail, with half of the failures, and of their mean."""
    low, high = wilson(min(left + right + failed, 1), replications)
    tails = [wilson(rate + failed / 2, replications) for rate in (left, right)]
    return [*tails, (low / 2, high / 2)]


def nominal_tail(level: float, side: str) -> float:
    return (1 - level) / 2 if side == "two" else 1 - level


def verdict(
    left: float, right: float, failed: float, level: float, replications: int, side: str = "two"
) -> Verdict:
    """Compare each tail's limits with the band, and the total's limits with its upper end."""
    floor, ceiling = (factor * (1 - level) / 2 for factor in BAND)
    *tails, together = tail_limits(left, right, failed, replications)
    if side != "two":  # its one tail has all the misses, and twice the nominal rate
        tails = [together]
    if any(low > ceiling for low, _ in (*tails, together)):
        return "liberal"
    if any(high > ceiling for _, high in tails):
        return "undecided"
    if all(low >= floor for low, _ in tails):
        return "accurate"
    return "conservative" if any(high < floor for _, high in tails) else "undecided"
