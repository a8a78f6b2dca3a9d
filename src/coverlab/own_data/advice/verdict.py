"""Choosing a method from its miss rates on the panel."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from coverlab.api import run_in_memory
from coverlab.core.arrays import Flags, Floats
from coverlab.own_data.advice.study import Effort, Simulation, written_study
from coverlab.own_data.side_by_side import Interval
from coverlab.results import Results
from coverlab.runner.pool import Pool
from coverlab.scoring import tiers
from coverlab.trials.ranks import fewest_for_tails

# These three are multiples of 1 - level.
NEAR_TIE = 0.1
MOST_MISSES = 2.0
MOST_IN_A_TAIL = 1.25
_NEARLY_AS_BAD = 1.25  # a ratio of tail errors
_LARGER_REPLICATIONS, _LARGER_RESAMPLES = 1000, 199
_LARGER_SECONDS = 2  # for each method and size
_METHODS_TRIED = 3
_LARGEST_N = 4000


@dataclass(frozen=True)
class Rates:
    """Each method's results on each population. Every array has shape (populations, methods).

    Half of a method's failures count as misses in each tail.
    """

    populations: Sequence[str]
    methods: Sequence[str]
    level: float
    miss_left: Floats
    miss_right: Floats
    width: Floats  # the median
    side: str = "two"

    @property
    def nominal(self) -> tuple[float, float]:
        """The nominal rates of missing left and missing right."""
        left = {"two": 0.5, "lower": 0.0, "upper": 1.0}[self.side] * (1 - self.level)
        return left, 1 - self.level - left

    @cached_property
    def worst_error(self) -> Floats:
        """Each method's largest tail error: the summed distances of its miss rates from nominal."""
        left, right = self.nominal
        return np.asarray((abs(self.miss_left - left) + abs(self.miss_right - right)).max(axis=0))

    @cached_property
    def worst_coverage(self) -> Floats:
        return np.asarray(1 - (self.miss_left + self.miss_right).max(axis=0))

    @cached_property
    def reliable(self) -> Flags:
        alpha = (1 - self.level) * (1 + 1e-9)
        worst_tail = np.maximum(self.miss_left, self.miss_right).max(axis=0)
        covers = 1 - self.worst_coverage <= MOST_MISSES * alpha
        return np.asarray(
            covers & (worst_tail <= MOST_IN_A_TAIL * alpha if self.side == "two" else True)
        )

    @cached_property
    def relative_width(self) -> Floats:
        """Each method's width divided by the median method's, averaged over the populations."""
        widths = np.nan_to_num(self.width, nan=np.inf, posinf=np.inf)
        ratios = [
            row / np.median(usual)
            for row in widths
            if (usual := row[(row > 0) & (row < np.inf)]).size
        ]
        return np.asarray(np.mean(ratios, axis=0)) if ratios else np.ones(len(self.methods))


def ranking(rates: Rates, usual: str | None = None) -> list[int]:
    """Return the methods' indices from best to worst, with the reliable methods first.

    The `usual` method comes first if it is reliable. If no method is reliable, it comes first if it
    is nearly as good as the best.
    """
    error, margin = rates.worst_error, NEAR_TIE * (1 - rates.level) + 1e-12
    order: list[int] = []
    for group in (rates.reliable, ~rates.reliable):
        places = np.flatnonzero(group).tolist()
        for tier in tiers(places, error.item, lambda i, x: error[i] <= error[x[0]] + margin):
            order += sorted(tier, key=lambda i: rates.relative_width[i])
    is_near = error <= _NEARLY_AS_BAD * error[order[0]]
    leads = rates.reliable if rates.reliable.any() else is_near
    return sorted(order, key=lambda i: not (rates.methods[i] == usual and leads[i]))


def rates_of(results: Results) -> Rates:
    summary = results.summary
    populations, methods = (list(summary[name].unique()) for name in ("population", "method"))
    left, right, failed, width = (
        summary[name].to_numpy().reshape(len(populations), len(methods))
        for name in ("miss_left", "miss_right", "failed", "width_median")
    )
    level, side = summary["level"].iloc[0], summary["side"].iloc[0]
    return Rates(populations, methods, level, left + failed / 2, right + failed / 2, width, side)


def simulate(simulation: Simulation, effort: Effort, pool: Pool) -> Rates:
    """Run a study without storing its results."""
    with tempfile.TemporaryDirectory() as folder:
        plan = written_study(simulation, effort, Path(folder, "study.yaml"))
        return rates_of(run_in_memory(plan, pool))


@dataclass(frozen=True)
class Verdict:
    rates: Rates
    order: list[int]  # the methods' indices in `rates`, with the recommended method first
    line: Interval  # the recommended method's interval on the data
    reliable: bool

    @property
    def misses(self) -> Floats:
        """The recommended method's (populations, 2) rates of missing left and right."""
        rates, place = self.rates, self.order[0]
        return np.column_stack([rates.miss_left[:, place], rates.miss_right[:, place]])


def verdict_on(simulation: Simulation, rates: Rates, apply: Callable[[str], Interval]) -> Verdict:
    """Recommend the best method whose interval on the data is fit to report, if there is one."""
    order = ranking(rates, simulation.usual)
    lines = []
    for place in order:
        lines.append(apply(rates.methods[place]))
        if not (lines[-1].flaw or lines[-1].moves):
            break
    line = min(lines, key=lambda each: (each.moves, bool(each.flaw)))
    best = rates.methods.index(line.method)
    reliable = bool(
        simulation.is_conclusive and rates.reliable[best] and not (line.flaw or line.moves)
    )
    return Verdict(rates, [best, *(place for place in order if place != best)], line, reliable)


def size_needed(simulation: Simulation, verdict: Verdict, n: int, pool: Pool) -> tuple[int, bool]:
    """Double n until one of the leading methods is reliable on the panel, or that takes too long.

    Return the last size tried, and whether a method was reliable at that size.
    """
    problem, rates = simulation.problem, verdict.rates
    resamples = max(_LARGER_RESAMPLES, 2 * fewest_for_tails(problem.two_sided) + 1)
    labels = [rates.methods[place] for place in verdict.order]
    step = _LARGER_REPLICATIONS, resamples
    while 2 * n <= _LARGEST_N:
        cheap = (
            k
            for k in labels
            if simulation.affords(simulation.methods[k], 2 * n, step, _LARGER_SECONDS)
        )
        labels = list(islice(cheap, _METHODS_TRIED))
        if not labels:
            break
        n *= 2
        some = replace(simulation, methods={label: simulation.methods[label] for label in labels})
        larger = simulate(some, Effort(n, *step), pool)
        if (larger.reliable & np.isfinite(larger.width).all(axis=0)).any():
            return n, True
    return n, False
