"""Figures of bootstrap distributions against the true one."""

import json
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from coverlab.core.arrays import Floats
from coverlab.kinds.distributions.kind import SKETCH_SHARES, SKETCHED
from coverlab.kinds.distributions.tables import NOISE
from coverlab.report.canvas import (
    BAND_GREY,
    Chart,
    legend_of,
    panels,
)
from coverlab.report.scores import cell_text
from coverlab.report.selection import PAIRS, SERIES, Plot, Selection, against_n, groups
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.store.stored import StoredRow

_MOST_CELLS = 6
_MOST_ROWS = 4  # of panels, and as many columns of schemes


def distance_by_n(chosen: Selection) -> Chart:
    series, omitted = groups(chosen.rows, SERIES, _MOST_CELLS, PAIRS)
    titles, labels = (
        [chosen.title(rows, SERIES) for rows in series],
        ("sample size n", "mean distance"),
    )
    legend = [*legend_of(chosen.looks), ("noise of the resamples", Patch(color=BAND_GREY))]
    figure, axes = panels(titles, 2, 1.9, labels, gap=0.5, legend=legend)
    for panel, rows in zip(axes, series, strict=True):
        panel.axhspan(0, NOISE / np.sqrt(rows["resamples"].max()), color=BAND_GREY, linewidth=0)
        against_n(panel, rows, "ks_distance", chosen)
        panel.set_ylim(bottom=0)
    caption = (
        "The Kolmogorov distance between the bootstrap distribution and the true one against the "
        "sample size, with 95% Monte Carlo limits. That of a consistent scheme falls toward the "
        "shaded zone, which is the noise of the resamples alone."
    )
    return Chart(caption + omitted + chosen.omitted, figure)


def over_the_truth(chosen: Selection) -> Chart:
    rows, sizes = chosen.rows, chosen.rows["n"]
    if len(rows[CELL_COLUMNS].drop_duplicates()) > _MOST_ROWS:
        rows = rows[sizes.isin([sizes.min(), sizes.max()])]
    cells, omitted = groups(rows, CELL_COLUMNS, _MOST_ROWS, "cells at the smallest and largest n")
    schemes = list(chosen.looks)[:_MOST_ROWS]
    if len(chosen.looks) > len(schemes):
        omitted += f" The first {_MOST_ROWS} schemes are shown."
    stored = chosen.scores.stored
    shown = [
        (stored.cells_by_name[cell_text(dict(own.iloc[0]))], each, chosen.title(own))
        for own in cells
        for each in schemes
    ]
    legend = [
        ("true: t − θ", Line2D([], [], color="black", linewidth=1.4)),
        ("bootstrap: scaled t* − t", Line2D([], [], color="0.55", linewidth=0.7)),
    ]
    titles, labels = (
        [f"{title}: {x}".removeprefix(": ") for _, x, title in shown],
        ("deviation", "share at or below"),
    )
    figure, axes = panels(titles, max(len(schemes), 2), 1.25, labels, gap=0.35, legend=legend)
    for panel, (cell, scheme, _) in zip(axes, shown, strict=True):
        first = cell.within(range(SKETCHED))
        if scored := [row for row in first.rows_of(chosen.kind) if row.label == scheme]:
            (row,) = stored.cell(first).rows(scored)
            _curves(panel, row, chosen.looks[scheme].colour)
        else:
            panel.text(0.5, 0.5, "does not apply", ha="center")
            panel.set_axis_off()
    caption = (
        f"The bootstrap distribution functions of the first {SKETCHED} samples, over the true "
        "sampling distribution in black. Where the bootstrap works, they close in on it as n grows."
    )
    return Chart(caption + omitted, figure)


def _curves(panel: Axes, row: StoredRow, colour: str) -> None:
    texts = filter(None, [row["true_sketch"][0], *row["sketch"]])
    true, *bootstrap = (np.array(json.loads(each), dtype=float) for each in texts)
    heights = np.append(0, SKETCH_SHARES + SKETCH_SHARES[0])
    low, high = np.quantile(true[np.isfinite(true)], [0.02, 0.98])
    margin = 0.3 * (high - low) or 1.0
    low, high = low - margin, high + margin

    def draw(quantiles: Floats, **style: Any) -> None:
        x = np.clip(np.append(quantiles, np.inf), low - margin, high + margin)
        panel.step(np.append(low - margin, x), np.append(heights, 1), where="post", **style)

    for each in bootstrap:
        draw(each, color=colour, linewidth=0.6, alpha=0.7)
    draw(true, color="black", linewidth=1.4)
    panel.set(xlim=(low, high), ylim=(-0.02, 1.02), yticks=[0, 0.5, 1])
    panel.xaxis.set_major_formatter("{x:.3g}")


PLOTS = (
    Plot("distributions", over_the_truth, needs=("ks_distance",)),
    Plot("distance_by_n", distance_by_n, lambda x: x.rows["n"].nunique() > 1, ("ks_distance",)),
)
