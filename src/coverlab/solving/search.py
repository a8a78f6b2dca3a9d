"""The search for the point at which one noisy curve reaches a target.

Cheap pilot rounds narrow a window around the crossing. A cubic is then fitted to new replications
across that window. The limits enclose the values at which the fit does not differ significantly
from the target (Fieller 1954). The fit uses none of the replications that chose the window.
"""

import itertools
import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from coverlab.core.arrays import Floats
from coverlab.report.rounding import with_error
from coverlab.scoring import Z_95

_FIRST_POINTS, _POINTS = 13, 9
_PILOT_ROUNDS, _FINAL_ROUNDS = 8, 3  # at most
_OFF_TARGET = 3.0  # standard errors by which a point must differ from the target
_REVERSAL = 4.0  # standard errors of a difference; high because many pairs are compared
_MISFIT_P_VALUE = 0.005  # the p-value below which a cubic does not describe the curve
_LARGEST_SLOPE_RATIO = 2.5
_GRID = 20_001


class Point(NamedTuple):
    x: float
    value: float
    error: float


class Request(NamedTuple):
    places: list[float]
    is_pilot: bool


class Solution(NamedTuple):
    """A field is NaN if there is no solution, or if the limit is outside the search range."""

    solution: float = math.nan
    solution_low: float = math.nan
    solution_high: float = math.nan
    note: str = ""


@dataclass(frozen=True)
class Search:
    factor: str
    target: float
    low: float
    high: float
    is_whole: bool  # whether the factor takes only whole numbers
    is_jagged: bool  # whether the curve is known to zigzag

    def steps(self) -> Generator[Request, list[Point], Solution]:
        """Yield the factor values to simulate, and receive the points that have a result."""
        window, is_pilot, last_pilot = (self.low, self.high), True, 0
        known: list[Point] = []  # earlier points that differ significantly from the target
        for number in itertools.count():
            places = self._places(window, _POINTS if number else _FIRST_POINTS)
            points = yield Request(places, is_pilot)
            evidence = sorted(known + points)
            known = [point for point in evidence if self._side(point)]
            if len(points) < 2:
                return Solution(
                    note="the measure has no value with a Monte Carlo error in this range"
                )
            changes = max(len(list(itertools.groupby(known, self._side))) - 1, 0)
            if changes > 1:
                return Solution(note=self._not_monotone(evidence) or self._several_crossings(known))
            if (narrower := self._window(evidence)) is None:
                return self._with_warning(Solution(note=self._no_crossing(evidence)), evidence)
            has_shrunk = bool(np.ptp(self._scaled(narrower)) <= np.ptp(self._scaled(window)) / 2)
            may_narrow = has_shrunk and number < last_pilot + _FINAL_ROUNDS
            if is_pilot:
                is_pilot, last_pilot = has_shrunk and number < _PILOT_ROUNDS, number
            elif self.is_jagged and (len(points) < _POINTS or self._not_monotone(evidence)):
                return self._zigzag(window, evidence)  # a zigzag may hide other crossings
            elif (fit := self._fitted(points, may_narrow)) and not (
                changes and math.isnan(fit.solution)  # the fit has missed a crossing
            ):
                return self._with_warning(fit, evidence)
            elif self.is_jagged or (self._not_monotone(points) and not may_narrow):
                return self._zigzag(window, evidence)
            elif not may_narrow:
                return self._with_warning(self._bracketed(evidence, narrower), evidence)
            window = narrower
        raise AssertionError

    @property
    def _is_log(self) -> bool:
        return 0 < 4 * self.low <= self.high

    def _scaled(self, x: "Floats | tuple[float, ...] | list[float]") -> Floats:
        return np.log(x) if self._is_log else np.asarray(x, float)

    def _spaced(self, window: tuple[float, float], count: int) -> Floats:
        return np.geomspace(*window, count) if self._is_log else np.linspace(*window, count)

    def _places(self, window: tuple[float, float], count: int) -> list[float]:
        places = self._spaced(window, count)
        return sorted({round(x) if self.is_whole else float(f"{x:.12g}") for x in places.tolist()})

    def _side(self, point: Point) -> int:
        gap = point.value - self.target
        return int(np.sign(gap)) if abs(gap) > _OFF_TARGET * point.error else 0

    def _window(self, points: list[Point]) -> tuple[float, float] | None:
        """Return the range that may contain the crossing, or None if all points are on one side."""
        off = [point for point in points if self._side(point)]
        for one, other in itertools.pairwise(off):
            if self._side(one) != self._side(other):
                return (
                    self._around(one.x, other.x, points) if one.x == other.x else (one.x, other.x)
                )
        near = [point.x for point in points if not self._side(point)]
        return self._around(near[0], near[-1], points) if near else None

    def _around(self, first: float, last: float, points: list[Point]) -> tuple[float, float]:
        """Widen a range to the next point on each side."""
        before = max((point.x for point in points if point.x < first), default=first)
        return before, min((point.x for point in points if point.x > last), default=last)

    def _fitted(self, points: list[Point], may_narrow: bool) -> Solution | None:
        """Return where a cubic reaches the target, or None if it does not fit the points.

        If the curvature is strong, a fit can be biased and still pass the goodness-of-fit test. In
        that case also return None if `may_narrow`, so that a narrower window is tried.
        """
        x, values, errors = np.array(points, float).T
        grid, terms = self._spaced((x[0], x[-1]), _GRID), min(len(points), 4)
        start, end = self._scaled([x[0], x[-1]])
        design, at = (
            np.vander((self._scaled(u) - start) / (end - start), terms) for u in (x, grid)
        )
        weights = np.linalg.pinv(design / errors[:, None])
        coefficients = weights @ ((values - self.target) / errors)
        misfit = np.sum(((values - self.target - design @ coefficients) / errors) ** 2)
        if len(points) > terms and chdtrc(len(points) - terms, misfit) < _MISFIT_P_VALUE:
            return None
        gaps = at @ coefficients
        rises = np.abs(np.diff(gaps[[0, _GRID // 2, -1]]))  # over each half of the window
        if may_narrow and len(points) > terms and rises.max() > _LARGEST_SLOPE_RATIO * rises.min():
            return None
        crossings = np.flatnonzero(np.diff(gaps > 0))
        is_near = np.abs(gaps) <= Z_95 * np.linalg.norm(at @ weights, axis=1)
        is_near[[*crossings, *crossings + 1]] = True
        if not is_near.any():
            return Solution(note=self._no_crossing(points))
        low, high = grid[is_near][[0, -1]]
        root = math.nan
        if len(crossings) % 2:  # otherwise the fit ends on the side where it began
            middle = crossings[len(crossings) // 2]
            root = float(grid[middle : middle + 2].mean())
        return self._within_range(root, low, high)

    def _bracketed(self, points: list[Point], window: tuple[float, float]) -> Solution:
        inside = [point for point in points if window[0] <= point.x <= window[1]]
        first, last = inside[0], inside[-1]
        root = math.nan
        if self._side(first) * self._side(last) < 0:
            share = (self.target - first.value) / (last.value - first.value)
            root = first.x + share * (last.x - first.x)
        solution = self._within_range(root, *window)
        jumps = (
            "no smooth curve fits, so the limits are the nearest values at which the measure "
            "differs significantly from the target"
        )
        return solution._replace(note="; ".join(filter(None, [solution.note, jumps])))

    def _within_range(self, root: float, low: float, high: float) -> Solution:
        """Drop a limit that is only the end of the range, and a root that may be due to noise."""
        is_open = low <= self.low, high >= self.high
        limits = math.nan if is_open[0] else float(low), math.nan if is_open[1] else float(high)
        near = (
            f"the measure is within Monte Carlo error of the target from {self._at(low)} to "
            f"{high:.4g}"
        )
        if math.isnan(root) or all(is_open):
            return Solution(math.nan, *limits, f"{near}, and may not cross it")
        return Solution(
            root, *limits, f"{near}, so one limit is outside the search range" * any(is_open)
        )

    def _zigzag(self, window: tuple[float, float], points: list[Point]) -> Solution:
        advice = (
            f"the measure is near the target from {self._at(window[0])} to {self._at(window[1])}, "
            "so run a study of the values in and beyond that range"
        )
        return self._with_warning(Solution(note=advice), points)

    def _with_warning(self, solution: Solution, points: list[Point]) -> Solution:
        """Add a note if the curve is known not to be monotone, or if the points show this."""
        known = (
            f"the measure is not monotone in {self.factor}, since the data are discrete"
            * self.is_jagged
        )
        warning = self._not_monotone(points) or known
        if warning and not math.isnan(solution.solution):
            warning += ", so it may also reach the target elsewhere"
        return solution._replace(note="; ".join(filter(None, [solution.note, warning])))

    def _not_monotone(self, points: list[Point]) -> str:
        """Describe the clearest rise and the clearest fall, if there are both."""

        def change(pair: tuple[Point, Point]) -> float:
            one, other = pair
            return (other.value - one.value) / math.hypot(one.error, other.error)

        pairs = [pair for pair in itertools.combinations(points, 2) if pair[0].x < pair[1].x]
        rise, fall = max(pairs, key=change), min(pairs, key=change)
        if min(change(rise), -change(fall)) < _REVERSAL:
            return ""
        return (
            f"the measure is not monotone in {self.factor}: it rises from "
            f"{self._described(rise[0])} to {self._described(rise[1])}, and falls from "
            f"{self._described(fall[0])} to {self._described(fall[1])}"
        )

    def _several_crossings(self, off: list[Point]) -> str:
        turns = [next(some) for _, some in itertools.groupby(off, self._side)][:3]
        values = ", ".join(map(self._described, turns))
        return f"the measure is not monotone in {self.factor}: it is {values}"

    def _no_crossing(self, points: list[Point]) -> str:
        nearest = min(points, key=lambda point: abs(point.value - self.target))
        side = "below" if nearest.value < self.target else "above"
        return (
            f"the measure is {side} the target at all the values tried, and never crosses it; "
            f"the closest result is {self._described(nearest)}"
        )

    def _described(self, point: Point) -> str:
        return f"{with_error(point.value, point.error)} at {self._at(point.x)}"

    def _at(self, x: float) -> str:
        return f"{self.factor} = {x:.{7 if x == round(x) else 4}g}"
