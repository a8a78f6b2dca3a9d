"""Figures of the scores of intervals, and the conditions for including each in a report."""

import itertools
import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from coverlab.core.arrays import Floats
from coverlab.kinds.intervals.diagnostics import coverage_spread, se_by_estimate, zip_plot
from coverlab.kinds.intervals.measures import TAILS, tail_counts
from coverlab.kinds.intervals.ranking import scored_failures
from coverlab.kinds.intervals.tables import SIDES
from coverlab.report.canvas import (
    BAND_GREY,
    WIDTH,
    Chart,
    NotebookFigure,
    evenly_spaced,
    legend_of,
    log_x,
    nominal_line,
    panels,
    percent_ticks,
)
from coverlab.report.figures import (
    MOST_CELLS,
    SERIES,
    VALUES,
    Plot,
    Selection,
    draw_curves,
    groups,
    subtitled,
)
from coverlab.report.labels import inches_of, literals
from coverlab.report.rounding import percent
from coverlab.report.scores import lines_of
from coverlab.scoring import BAND, tail_limits
from coverlab.spec.cells import CELL_COLUMNS

_TEXT_BACKGROUND = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
_MOST_ROWS = 3  # of panels for the two tails
_ACCURACY_ORDERS: dict[str, tuple[float, Literal["--", ":"]]] = {
    "first order, slope -½": (0.5, "--"),
    "second order, slope -1": (1.0, ":"),
}
_FEW_CELLS = 12
_MOST_LABELS = 50  # of the heat map's rows
_STEPS = [0, 0.25, BAND[0], 0.8, 1.2, BAND[1], 2, 4, 8]  # times the nominal rate
# ColorBrewer's red-blue scale. The three palest colours are the nominal band.
_SHADES = [
    *("#2166AC", "#67A9CF", "#D1E5F0", "#F7F7F7", "#FDDBC7"),
    *("#F4A582", "#D6604D", "#B2182B", "#67001F"),
]
_FEWEST_SIZES = 3  # sample sizes needed to show a trend


def misses(chosen: Selection) -> Chart:
    cells, omitted = groups(chosen.at_level, CELL_COLUMNS, MOST_CELLS)
    label = "miss rate, %: interval below the true value (left) and above it (right)"
    figure, axes = chosen.by_cell_and_method(cells, label)
    columns = len({panel.get_position().x0 for panel in axes})
    highest = [max(cell[f"{name}_high"].max() for cell in cells) for name in TAILS]
    left, right = (1.06 * max(high, 2 * chosen.tail, max(highest) / 3) for high in highest)
    if any(cell["failed"].any() for cell in cells):
        right += 0.15 * columns * (left + right)  # room for the failure rate
    for panel, cell in zip(axes, cells, strict=True):
        _bars(panel, cell, chosen)
        panel.set_xlim(-left, right)
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
        panel.xaxis.set_major_formatter(percent_ticks())
    caption = (
        f"Miss rates of {percent(chosen.level)} intervals, with 95% Monte Carlo limits. Dashed "
        f"lines mark the nominal rate of {percent(chosen.tail)} in each tail. Grey bands span 0.5 "
        "to 1.5 times that rate."
    )
    return Chart(caption + omitted, figure)


def _bars(panel: Axes, cell: pd.DataFrame, chosen: Selection) -> None:
    labels = list(chosen.styles)
    places = np.array([labels.index(label) for label in cell["method"]])
    bars = [
        [(-left, y - 0.33), (right, y - 0.33), (right, y + 0.33), (-left, y + 0.33)]
        for left, right, y in zip(cell["miss_left"], cell["miss_right"], places, strict=True)
    ]
    colours = [chosen.styles[label].colour for label in cell["method"]]
    panel.add_collection(PolyCollection(bars, facecolors=colours, linewidths=0, zorder=2))
    for sign, name in zip((-1, 1), TAILS, strict=True):
        low, high = (sign * chosen.tail * factor for factor in BAND)
        panel.axvspan(low, high, color=BAND_GREY, linewidth=0)
        panel.axvline(sign * chosen.tail, color="0.2", linestyle="--", linewidth=0.6, zorder=3)
        limits = sign * cell[f"{name}_low"].to_numpy(), sign * cell[f"{name}_high"].to_numpy()
        panel.hlines(places, *limits, color="black", linewidth=0.9, zorder=4)
    panel.axvline(0, color="white", linewidth=1.2, zorder=3)
    for place in sorted(set(range(len(labels))) - set(places)):
        panel.text(
            0, place, "n/a", ha="center", va="center", color="0.35", zorder=4, bbox=_TEXT_BACKGROUND
        )
    for place, share in zip(places, cell["failed"], strict=True):
        if share:
            at = panel.get_yaxis_transform()
            text = f"{100 * share:.2g}% failed" if share < 0.995 else "100% failed"
            panel.text(1, place, text, transform=at, ha="right", va="center", size=6.5, zorder=5)


def misses_by_n(chosen: Selection) -> Chart:
    series, omitted = groups(chosen.at_level, SERIES, _MOST_ROWS)
    figure = chosen.against_n(series, TAILS, "miss rate, %")
    _scale_tails(figure.axes, chosen.tail)
    for panel in figure.axes:
        panel.yaxis.set_major_formatter(percent_ticks())
    caption = (
        f"Miss rates of {percent(chosen.level)} intervals against the sample size, with 95% Monte "
        "Carlo limits. The grey band spans 0.5 to 1.5 times the nominal rate of "
        f"{percent(chosen.tail)}."
    )
    return Chart(f"{caption} {SIDES}{omitted}", figure)


def calibration(chosen: Selection) -> Chart:
    cells, omitted = groups(chosen.rows, CELL_COLUMNS, _MOST_ROWS)
    titles = subtitled([chosen.title(rows) for rows in cells], ["miss left", "miss right"])
    labels = "nominal level, %", "miss rate ÷ nominal rate"
    figure, axes = panels(titles, 2, 1.5, labels, legend=legend_of(chosen.styles))
    for panel, (rows, name) in zip(axes, itertools.product(cells, TAILS), strict=True):
        tail = (1 - rows["level"]) / 2
        points = chosen.points(rows, name).assign(x=1 / tail)
        points[VALUES] = points[VALUES].div(tail, axis=0)
        nominal_line(panel, 1)
        draw_curves(panel, points, chosen.styles, list(points["x"].unique()))
        log_x(panel, {2 / (1 - level): f"{100 * level:.8g}" for level in rows["level"]})
    _scale_tails(axes, 1)
    caption = (
        "Calibration: each tail's miss rate divided by its nominal rate, with 95% Monte Carlo "
        "limits. A calibrated method stays at 1 at every level. The grey band spans 0.5 to 1.5."
    )
    return Chart(f"{caption} {SIDES}{omitted}", figure)


def tail_error(chosen: Selection) -> Chart:
    series, omitted = groups(chosen.at_level, SERIES, 4)
    guides = [(k, Line2D([], [], color="0.4", linestyle=v[1])) for k, v in _ACCURACY_ORDERS.items()]
    labels = "sample size n", "tail error, percentage points"
    titles = [chosen.title(rows, SERIES) for rows in series]
    figure, axes = panels(titles, 2, 2.1, labels, gap=0.5, legend=legend_of(chosen.styles) + guides)
    for panel, rows in zip(axes, series, strict=True):
        _errors(panel, rows, chosen)
        log_x(panel, {n: f"{n:,}" for n in rows["n"]})
    caption = (
        f"Tail error of {percent(chosen.level)} intervals against the sample size, on log scales. "
        "Tail error is the distance between a miss rate and its nominal rate, averaged over the "
        "two tails. Grey lines have the slopes of first- and second-order accuracy. A point in the "
        "shaded zone may be due to Monte Carlo noise alone. Points below the range of the y axis "
        "are drawn at its lower edge."
    )
    return Chart(caption + omitted, figure)


def _errors(panel: Axes, rows: pd.DataFrame, chosen: Selection) -> None:
    noise = 2 * np.sqrt(chosen.tail * (1 - chosen.tail) / rows.groupby("n")["replications"].min())
    bottom = max(min(rows["tail_error"].min() / 1.3, noise.min() / 1.5), noise.min() / 10)
    top = 1.6 * max(rows["tail_error"].max(), noise.max())
    panel.set(yscale="log", ylim=(bottom, top))
    panel.fill_between(noise.index, bottom, noise, color=BAND_GREY, linewidth=0)
    sizes = noise.index.to_numpy(float)
    for power, line in _ACCURACY_ORDERS.values():
        panel.plot(sizes, top / 1.2 * (sizes[0] / sizes) ** power, color="0.4", linestyle=line)
    for style, own in chosen.by_method(rows.sort_values("n")):
        errors = np.maximum(own["tail_error"].to_numpy(), bottom)
        panel.plot(own["n"], errors, color=style.colour, marker=style.marker, clip_on=False)
    panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if top < 300 * bottom else (1,)))
    panel.yaxis.set_minor_locator(NullLocator())
    panel.yaxis.set_major_formatter(percent_ticks())


def _scale_tails(axes: list[Axes], nominal: float) -> None:
    """Give the two tails in each row of panels one scale, and shade the nominal band."""
    for pair in zip(axes[::2], axes[1::2], strict=True):
        highest = max(2 * nominal, *(panel.dataLim.y1 for panel in pair))
        for panel in pair:
            panel.axhspan(nominal * BAND[0], nominal * BAND[1], color=BAND_GREY, linewidth=0)
            panel.set_ylim(0, 1.05 * highest)
        pair[1].tick_params(labelleft=False)


def coverage_by_width(chosen: Selection) -> Chart:
    rows = chosen.at_level
    shown = rows[(rows["width_ratio"] > 0) & np.isfinite(rows["width_ratio"])]
    labels = "median width ÷ the oracle interval's width", "coverage, %"
    figure, (panel,) = panels([""], 1, 3.0, labels, legend=legend_of(chosen.styles, ""))
    nominal_line(panel, chosen.level)
    panel.axvline(1, color="0.2", linestyle=":", linewidth=0.6)
    few = len(rows) <= _FEW_CELLS * len(chosen.styles)
    for style, own in chosen.by_method(shown):
        x, y = own["width_ratio"].to_numpy(), own["coverage"].to_numpy()
        size, alpha = (5, 1.0) if few else (2.5, 0.5)
        panel.plot(x, y, style.marker, color=style.colour, markersize=size, alpha=alpha, mew=0)
        if few:
            panel.vlines(
                x, own["coverage_low"], own["coverage_high"], color=style.colour, linewidth=0.8
            )
    _ratio_axis(panel, shown["width_ratio"])
    panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    panel.yaxis.set_major_formatter(percent_ticks())
    caption = (
        f"Coverage of {percent(chosen.level)} intervals against their width"
        f"{', with 95% Monte Carlo limits' if few else ''}. Each point is one method in one cell. "
        "The lines cross at the oracle interval, which is computed from the true sampling "
        "distribution."
    )
    if hidden := len(rows) - len(shown):
        caption += f" Points left out because their ratio is not finite and positive: {hidden:,}."
    return Chart(caption, figure)


def _ratio_axis(panel: Axes, ratios: "pd.Series[float]") -> None:
    extent = max(ratios.max(), 1) / min(ratios.min(), 1)
    if extent > 6:
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if extent < 1000 else (1,)))
        panel.xaxis.set_minor_locator(NullLocator())
        panel.xaxis.set_major_formatter("{x:g}")
    else:
        panel.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))


def heat_map(chosen: Selection) -> Chart:
    rows = chosen.at_level
    names, sizes, grids = _grids(rows, chosen)
    places = evenly_spaced(range(len(names)), _MOST_LABELS if len(names) <= _MOST_LABELS else 30)
    texts = literals(names[place] for place in places)
    left, height = inches_of(texts) + 0.2, max(0.15 * min(len(names), _MOST_LABELS), 0.6)
    step = (WIDTH - left - 0.1) / len(grids)
    upright = step > 0.65
    titles = literals(grids, int(14 * step), 3) if upright else literals(grids)
    title_lines = max(title.count("\n") + 1 for title in titles)
    tall = height + 1.35 + (0.15 + 0.135 * title_lines if upright else inches_of(titles) + 0.2)
    figure = NotebookFigure(figsize=(WIDTH, tall))
    colours = ListedColormap(_SHADES).with_extremes(bad="0.6")
    scale = BoundaryNorm(_STEPS, len(_SHADES), extend="max")
    ticks = evenly_spaced(range(len(sizes)), min(max(int(step / 0.13), 1), 6))
    for i, (title, grid) in enumerate(zip(titles, grids.values(), strict=True)):
        box = (left + i * step) / WIDTH, 1.35 / tall, (step - 0.07) / WIDTH, height / tall
        panel = figure.add_axes(box)
        mesh = panel.pcolormesh(grid, cmap=colours, norm=scale, rasterized=grid.size > 5000)
        panel.set_title(title, rotation=0 if upright else 90)
        panel.set_xticks(np.add(ticks, 0.5), [f"{sizes[x]:,}" for x in ticks], rotation=90, size=7)
        panel.set_yticks(*((np.add(places, 0.5), texts) if i == 0 else ([], [])))
        panel.set_ylim(len(names), 0)
        panel.spines[:].set_visible(True)
    middle = (left + WIDTH - 0.1) / 2 / WIDTH
    figure.supxlabel("sample size n", x=middle, y=0.75 / tall)
    key = figure.add_axes((middle - 0.25, 0.45 / tall, 0.5, 0.12 / tall))
    label = "miss rate of the worse tail ÷ nominal rate, at its 95% limit nearest to 1"
    figure.colorbar(mesh, key, orientation="horizontal", format="{x:g}", label=label)
    caption = (
        f"The worse tail of {percent(chosen.level)} intervals in every cell. The worse tail is the "
        "one with the higher miss rate if that rate exceeds 1.5 times the nominal rate. Otherwise "
        "it is the one further from the nominal rate. To avoid colouring Monte Carlo noise, each "
        "rate is replaced by its 95% limit nearest to the nominal rate, as in the verdict. Red "
        "means too many misses, and blue too few. The three palest colours are within 0.5 to 1.5 "
        "times the nominal rate. Half of the failures count toward each tail. Grey means that the "
        "method does not apply."
    )
    thinned = f" {len(places)} of the {len(names):,} rows are labelled."
    return Chart(caption + (thinned if len(places) < len(names) else ""), figure)


def _grids(rows: pd.DataFrame, chosen: Selection) -> tuple[list[str], list[int], dict[str, Floats]]:
    """Return the names of the rows, the sample sizes, and each method's grid of values."""
    rows = rows.assign(failed=scored_failures(rows))
    tails = [
        tail_limits(x["miss_left"], x["miss_right"], x["failed"], tail_counts(x))
        for x in lines_of(rows)
    ]
    limits = np.array(tails) / chosen.tail
    nearest = np.clip(1, limits[..., 0], limits[..., 1])  # the limit nearest to nominal
    low, high = nearest[:, :2].min(axis=1), nearest.max(axis=1)
    worse = np.where((high > BAND[1]) | (high - 1 >= 1 - low), high, low)
    pairs = list(zip(rows["estimand"], rows["population"], strict=True))
    estimands = list(rows["estimand"].unique())
    series = sorted(dict.fromkeys(pairs), key=lambda pair: estimands.index(pair[0]))
    lines = {pair: line for line, pair in enumerate(series)}
    sizes, columns = np.unique(rows["n"], return_inverse=True)
    grids = {label: np.full((len(series), len(sizes)), np.nan) for label in chosen.styles}
    for label, pair, column, value in zip(rows["method"], pairs, columns, worse, strict=True):
        grids[label][lines[pair], column] = value
    names = [f"{name}, {estimand}" if len(estimands) > 1 else name for estimand, name in series]
    return names, sizes.tolist(), grids


def _has_few_cells(rows: pd.DataFrame) -> bool:
    return len(rows.drop_duplicates(CELL_COLUMNS)) <= MOST_CELLS


def _plot(name: str, draw: Any, in_report: Callable[[Selection], Any], *needs: str) -> Plot:
    return Plot(name, draw, in_report, ("coverage", *needs), {"side": "two"})


def _has_sizes(chosen: Selection) -> bool:
    return chosen.rows["n"].nunique() >= _FEWEST_SIZES


def _has_widths(chosen: Selection) -> bool:
    return bool(chosen.at_level["width_ratio"].between(0, math.inf, inclusive="neither").sum() > 1)


def _has_fits(chosen: Selection) -> bool:
    return any(x["_has_fits"] and "model_se" in x for x in chosen.scores.lines(chosen.kind.name))


PLOTS = (
    _plot("misses", misses, lambda x: _has_few_cells(x.rows)),
    _plot("heat_map", heat_map, lambda x: not _has_few_cells(x.rows), "n"),
    _plot("misses_by_n", misses_by_n, _has_sizes, "n"),
    _plot("tail_error", tail_error, _has_sizes, "n"),
    _plot("calibration", calibration, lambda x: x.rows["level"].nunique() > 1),
    _plot("coverage_by_width", coverage_by_width, _has_widths),
    _plot("zip", zip_plot, lambda x: True)._replace(excludes=("targets",)),
    Plot("coverage_spread", coverage_spread, needs=("coverage_sd",), where={"side": "two"}),
    Plot("se_by_estimate", se_by_estimate, _has_fits, ("model_se",), excludes=("targets",)),
)
