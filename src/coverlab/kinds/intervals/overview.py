"""Figures of the whole grid: coverage against width, and the heat map."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from coverlab.core.arrays import Floats
from coverlab.kinds.intervals.ranking import scored_failures
from coverlab.report.canvas import (
    WIDTH,
    Chart,
    NotebookFigure,
    inches_of,
    legend_of,
    literal,
    panels,
    percent_ticks,
    spread,
)
from coverlab.report.rounding import percent
from coverlab.report.selection import Selection
from coverlab.scoring.rates import BAND, tail_limits

_FEW_CELLS = 12
_MOST_LABELS = 50  # of the heat map's rows
_STEPS = [0, 0.25, BAND[0], 0.8, 1.2, BAND[1], 2, 4, 8]  # times the nominal rate
# ColorBrewer's red-blue scale. The three palest colours are the nominal band.
_SHADES = [
    *("#2166AC", "#67A9CF", "#D1E5F0", "#F7F7F7", "#FDDBC7"),
    *("#F4A582", "#D6604D", "#B2182B", "#67001F"),
]


def coverage_by_width(chosen: Selection) -> Chart:
    rows = chosen.at_level
    shown = rows[(rows["width_ratio"] > 0) & np.isfinite(rows["width_ratio"])]
    labels = "median width ÷ the oracle interval's width", "coverage, %"
    figure, (panel,) = panels([""], 1, 3.0, labels, legend=legend_of(chosen.looks, ""))
    panel.axhline(chosen.level, color="0.2", linestyle="--", linewidth=0.6)
    panel.axvline(1, color="0.2", linestyle=":", linewidth=0.6)
    few = len(rows) <= _FEW_CELLS * len(chosen.looks)
    for label, look in chosen.looks.items():
        own = shown[shown["method"] == label]
        x, y = own["width_ratio"].to_numpy(), own["coverage"].to_numpy()
        size, alpha = (5, 1.0) if few else (2.5, 0.5)
        panel.plot(x, y, look.marker, color=look.colour, markersize=size, alpha=alpha, mew=0)
        if few:
            panel.vlines(
                x, own["coverage_low"], own["coverage_high"], color=look.colour, linewidth=0.8
            )
    _ratio_axis(panel, shown["width_ratio"])
    panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    panel.yaxis.set_major_formatter(percent_ticks())
    caption = (
        f"Coverage of {percent(chosen.level)} intervals against their width, a point for each cell "
        f"and method{', with 95% Monte Carlo limits' if few else ''}. The lines cross at the "
        "oracle interval, which knows the sampling distribution."
    )
    if hidden := len(rows) - len(shown):
        caption += f" Left out, with no finite and positive ratio: {hidden:,} of the points."
    return Chart(caption + chosen.omitted, figure)


def _ratio_axis(panel: Axes, ratios: "pd.Series[float]") -> None:
    reach = max(ratios.max(), 1) / min(ratios.min(), 1)
    if reach > 6:
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if reach < 1000 else (1,)))
        panel.xaxis.set_minor_locator(NullLocator())
        panel.xaxis.set_major_formatter("{x:g}")
    else:
        panel.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))


def heat_map(chosen: Selection) -> Chart:
    rows = chosen.at_level
    names, sizes, grids = _grids(rows, chosen)
    places = spread(range(len(names)), _MOST_LABELS if len(names) <= _MOST_LABELS else 30)
    texts = [literal(names[place]) for place in places]
    left, height = inches_of(texts) + 0.2, max(0.15 * min(len(names), _MOST_LABELS), 0.6)
    step = (WIDTH - left - 0.1) / len(grids)
    upright = step > 0.65
    titles = [literal(label, int(14 * step), 3) if upright else literal(label) for label in grids]
    tall = (
        height
        + 1.35
        + (
            0.15 + 0.135 * max(x.count("\n") + 1 for x in titles)
            if upright
            else inches_of(titles) + 0.2
        )
    )
    figure = NotebookFigure(figsize=(WIDTH, tall))
    colours = ListedColormap(_SHADES).with_extremes(bad="0.6")
    scale = BoundaryNorm(_STEPS, len(_SHADES), extend="max")
    ticks = spread(range(len(sizes)), min(max(int(step / 0.13), 1), 6))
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
    label = "miss rate of the worse tail ÷ nominal rate, as far as is sure"
    figure.colorbar(mesh, key, orientation="horizontal", format="{x:g}", label=label)
    caption = (
        f"The worse tail of {percent(chosen.level)} intervals in every cell: the higher one if it "
        "is over 1.5 times nominal, else the one further from nominal. So that noise is not "
        "painted, each rate is taken at its 95% limit nearest to nominal, as in the verdict. "
        "Red misses too often, blue too seldom, and the three palest colours are within 0.5 "
        "to 1.5 times nominal. Half of the failures count toward each tail. Grey: does not apply."
    )
    thinned = f" {len(places)} of the {len(names):,} rows are named."
    return Chart(caption + (thinned if len(places) < len(names) else "") + chosen.omitted, figure)


def _grids(rows: pd.DataFrame, chosen: Selection) -> tuple[list[str], list[int], dict[str, Floats]]:
    """Return the names of the rows, the sample sizes, and each method's grid of them."""
    rows = rows.assign(failed=scored_failures(rows))
    rates = rows[["miss_left", "miss_right", "failed", "replications"]].to_numpy()
    limits = np.array([tail_limits(*each) for each in rates]) / chosen.tail
    sure = np.clip(1, limits[..., 0], limits[..., 1])  # the limit that is nearest to nominal
    low, high = sure[:, :2].min(axis=1), sure.max(axis=1)
    worse = np.where((high > BAND[1]) | (high - 1 >= 1 - low), high, low)
    pairs = list(zip(rows["estimand"], rows["population"], strict=True))
    estimands = list(rows["estimand"].unique())
    series = sorted(dict.fromkeys(pairs), key=lambda pair: estimands.index(pair[0]))
    lines = {pair: line for line, pair in enumerate(series)}
    sizes, columns = np.unique(rows["n"], return_inverse=True)
    grids = {label: np.full((len(series), len(sizes)), np.nan) for label in chosen.looks}
    for label, pair, column, value in zip(rows["method"], pairs, columns, worse, strict=True):
        grids[label][lines[pair], column] = value
    names = [f"{name}, {estimand}" if len(estimands) > 1 else name for estimand, name in series]
    return names, sizes.tolist(), grids
