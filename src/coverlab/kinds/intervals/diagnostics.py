"""Figures of single replications, for finding what went wrong.

The usual zip plot ranks by |estimate − truth| / se, which assumes symmetric intervals and mixes the
tails. Our version puts left misses at the bottom and right misses at the top.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from coverlab.core.arrays import Floats, Ints
from coverlab.kinds.intervals.scores import IntervalRow, centred_if_drawn
from coverlab.report.canvas import (
    Chart,
    nominal_line,
    panels,
    percent_ticks,
)
from coverlab.report.figures import MOST_CELLS, Selection, groups
from coverlab.report.rounding import listed, percent
from coverlab.report.scores import cell_text, lines_of
from coverlab.report.views import replay_command
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.store.manifest import CellRecord

_LINES = 200
_POINTS = 2000
_OUTLYING = 6  # robust standard deviations
_MOST_NAMED = 4  # outliers listed for each method
_OFFSETS = [(0, 6), (0, -7), (11, 0), (-11, 0)]  # of the outliers' labels, to reduce overlap
_SPREAD = [0, 0.05, 0.25, 0.75, 0.95, 1]


def _worst_cell(chosen: Selection, measure: str) -> tuple[pd.DataFrame, CellRecord]:
    """Return the cell in which a measure is furthest from 0 on average, and its rows."""
    rows = chosen.at_level
    cells = np.array(list(map(cell_text, lines_of(rows))))
    worst = str(rows[measure].abs().fillna(0).groupby(cells, sort=False).mean().idxmax())
    return rows[cells == worst], chosen.scores.stored.cells_by_name[worst]


def zip_plot(chosen: Selection) -> Chart:
    """Draw the cell whose tails are furthest from nominal."""
    rows, cell = _worst_cell(chosen, "tail_error")
    drawn = [_zip_intervals(each) for each in chosen.stored_rows(rows)]
    several = len(chosen.at_level.drop_duplicates(CELL_COLUMNS)) > 1
    names, columns = list(rows["method"]), 3 if len(rows) in (3, 5, 6, 9) else 4
    truth, axis = (
        (0, "interval minus the true value")
        if cell.truth_source == "drawn"
        else (cell.truth, "interval")
    )
    figure, axes = panels(names, columns, 1.9, (axis, "centile of the replications"))
    span = _span([limits for limits, _ in drawn], truth)
    for i, (panel, label, (limits, sides)) in enumerate(zip(axes, names, drawn, strict=True)):
        _stack(panel, np.clip(limits, *span), sides, chosen.styles[label].colour)
        panel.axvline(truth, color="black", linewidth=0.6)
        for height in (100 * chosen.tail, 100 - 100 * chosen.tail):
            nominal_line(panel, height)
        panel.set(xlim=span, ylim=(-1, 101), yticks=[0, 50, 100] if i % columns == 0 else [])
        panel.ticklabel_format(axis="x", scilimits=(-2, 4))
    caption = (
        f"{percent(chosen.level)} intervals for {cell}"
        f"{', the cell with the largest tail error' if several else ''}. The vertical line is the "
        "true value, and intervals that miss it are black. Misses below the true value are at the "
        "bottom, and misses above it are at the top. At the nominal miss rates, the black groups "
        "end at the dashed lines. Within each group, intervals are ordered by their estimates, and "
        f"a failure leaves a gap. At most {_LINES} intervals are drawn, evenly spaced in that "
        "order. Long intervals are cut off at the edge."
    )
    return Chart(caption, figure)


def _zip_intervals(row: IntervalRow) -> tuple[Floats, Ints]:
    """Return the limits to draw, in order, and the side on which each interval misses."""
    outcomes = row.intervals
    assert outcomes is not None
    sides = outcomes.above.astype(np.int8) - outcomes.below
    limits = np.array(
        [centred_if_drawn(x, row.true_values) for x in (outcomes.lower, outcomes.upper)]
    )
    order = np.lexsort(np.array([centred_if_drawn(row.reported_estimates, row.true_values), sides]))
    count = min(order.size, _LINES)
    picked = order[((np.arange(count) + 0.5) * order.size / count).astype(int)]
    return limits[:, picked], sides[picked].astype(int)


def _span(by_method: list[Floats], truth: float) -> tuple[float, float]:
    """Return the range that suits the typical method. Very long intervals extend beyond it."""
    finite = (np.append(limits[np.abs(limits) < 1e300], truth) for limits in by_method)
    low, high = np.median([np.quantile(each, [0.01, 0.99]) for each in finite], axis=0)
    low, high = min(low, truth), max(high, truth)
    margin = max(0.15 * (high - low), 1e-9 * abs(truth)) or 1.0
    return low - margin, high + margin


def _stack(panel: Axes, limits: Floats, sides: Ints, colour: str) -> None:
    heights = 100 * (np.arange(sides.size) + 0.5) / sides.size
    lower, upper = limits
    for these, shade, alpha in ((sides == 0, colour, 0.6), (sides != 0, "black", 1.0)):
        panel.hlines(
            *(each[these] for each in (heights, lower, upper)),
            color=shade,
            alpha=alpha,
            linewidth=0.7,
            capstyle="projecting",  # keeps an interval of zero width visible
            snap=False,
        )


class _Points(NamedTuple):
    estimates: Floats  # minus the true values, if those are drawn
    errors: Floats  # their standard errors
    reps: Ints  # from 1
    distances: Floats  # from the other points, in robust standard deviations

    @classmethod
    def of(cls, row: IntervalRow) -> "_Points":
        assert row.own_estimates is not None
        assert row.standard_errors is not None
        estimates, errors = (
            centred_if_drawn(row.own_estimates, row.true_values),
            row.standard_errors,
        )
        used = ~np.isnan(estimates)
        with np.errstate(divide="ignore"):
            distances = np.maximum(*map(_distances, (estimates[used], np.log(errors[used]))))
        return cls(estimates[used], errors[used], row.places[used] + 1, distances)

    @property
    def outliers(self) -> Ints:
        """The indices of the outlying points, the furthest first."""
        places = np.flatnonzero(self.distances > _OUTLYING)
        return np.asarray(places[np.argsort(-self.distances[places], kind="stable")])


def _distances(values: Floats) -> Floats:
    """Return distances from the median, scaled so that they are z-scores for a normal sample.

    Each side is scaled by its own outer decile, so that skewness alone does not create outliers.
    """
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9], method="nearest")
    with np.errstate(all="ignore"):
        units = np.where(values < median, median - low, high - median)
        units = np.where(units > 0, units, high - low) / ndtri(0.9)
        is_usual = np.isclose(values, median, rtol=1e-9, atol=0)
        return np.where(is_usual, 0, np.nan_to_num(np.abs(values - median) / units, posinf=np.inf))


def se_by_estimate(chosen: Selection) -> Chart:
    """Draw the cell with the worst standard errors (White, Pham, Quartagno and Morris 2024)."""
    rows, cell = _worst_cell(chosen, "model_se_error")
    rows = rows.drop_duplicates("method")  # the sides have the same estimates
    names, is_drawn = list(rows["method"]), cell.truth_source == "drawn"
    labels = "estimate minus the true value" if is_drawn else "estimate", "standard error"
    figure, axes = panels(names, 2 if len(names) in (2, 4) else 3, 1.7, labels, gap=0.55)
    named, furthest = [], []
    for panel, label, row in zip(axes, names, chosen.stored_rows(rows), strict=True):
        points = _Points.of(row)
        _scatter(panel, points, chosen.styles[label].colour)
        panel.axvline(0 if is_drawn else cell.truth, color="black", linewidth=0.6)
        nominal_line(panel, float(np.std(points.estimates)))
        if (outliers := points.outliers).size:
            reps = list(map(str, points.reps[outliers]))
            named.append(f"{label}: {listed(reps, _MOST_NAMED)}")
            furthest.append((points.distances[outliers[0]], reps[0], label))
    several = len(chosen.at_level.drop_duplicates(CELL_COLUMNS)) > 1
    caption = (
        f"Each replication's standard error against its estimate, for {cell}"
        f"{', the cell with the least accurate standard errors' if several else ''}. "
        "The vertical line is the true value, and the dashed line is the empirical SE. At most "
        f"{_POINTS:,} points that are not outliers are drawn. "
    )
    if not named:
        return Chart(caption + "No replication is an outlier.", figure)
    _, rep, label = max(furthest, key=lambda each: each[0])
    caption += (
        f"Outliers are black. Their replication numbers, most extreme first: {'; '.join(named)}."
    )
    if not chosen.scores.stored.manifest.made_elsewhere:
        command = replay_command(Path(), cell.names | {"method": label, "first_rep": rep})
        caption += f" To see the most extreme, run this in the results folder: {command}"
    return Chart(caption, figure)


def _scatter(panel: Axes, points: _Points, colour: str) -> None:
    outliers, ordinary = points.outliers[:_POINTS], np.flatnonzero(points.distances <= _OUTLYING)
    for places, shade, alpha in (ordinary[:_POINTS], colour, 0.35), (outliers, "black", 1):
        x, y = points.estimates[places], points.errors[places]
        panel.plot(x, y, "o", color=shade, alpha=alpha, markersize=2.5, mew=0, rasterized=True)
    panel.margins(0.12)  # room for the numbers
    for number, place in enumerate(outliers[:_MOST_NAMED]):
        at = points.estimates[place], points.errors[place]
        offset = _OFFSETS[number % len(_OFFSETS)]
        if math.isfinite(at[1]):
            panel.annotate(
                str(points.reps[place]),
                at,
                offset,
                textcoords="offset points",
                size=6.5,
                ha="center",
                va="center",
            )
    panel.ticklabel_format(scilimits=(-3, 4))


def coverage_spread(chosen: Selection) -> Chart:
    cells, omitted = groups(chosen.at_level, CELL_COLUMNS, MOST_CELLS)
    figure, axes = chosen.by_cell_and_method(
        cells, "share of a replication's targets that are covered, %"
    )
    places = {label: place for place, label in enumerate(chosen.styles)}
    for panel, cell in zip(axes, cells, strict=True):
        for label, row in zip(cell["method"], chosen.stored_rows(cell), strict=True):
            shares, y, colour = row.outcomes.coverage, places[label], chosen.styles[label].colour
            least, low, first, third, high, most = np.quantile(shares, _SPREAD)
            for start, stop, width in (least, most, 0.4), (low, high, 1.6), (first, third, 6):
                panel.hlines(y, start, stop, color=colour, linewidth=width)
            panel.plot(shares.mean(), y, "o", color="white", mec="black", mew=0.6, markersize=3.5)
        panel.axvline(chosen.level, color="0.2", linestyle="--", linewidth=0.6)
        panel.sharex(axes[0])
        panel.xaxis.set_major_formatter(percent_ticks())
    caption = (
        f"How the coverage of {percent(chosen.level)} intervals for many targets varies between "
        "replications. The thick bar spans the middle half of the replications, the thinner bar "
        "the middle 90%, and the thinnest bar all of them. The circle is the mean, and the dashed "
        "line is the nominal level. Part of the spread is due to the finite number of targets."
    )
    return Chart(caption + omitted, figure)
