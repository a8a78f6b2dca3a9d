"""Figures of bootstrap distributions against the true one."""

import itertools
import json
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from coverlab.core.arrays import Floats
from coverlab.kinds.distributions import NOISE, SKETCH_SHARES, SKETCHED
from coverlab.report.canvas import BAND_GREY, Chart, panels
from coverlab.report.figures import SERIES, Plot, Selection, groups, subtitled
from coverlab.report.scores import cell_text
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.store.stored import StoredRow

_MOST_CELLS = 6
_MOST_ROWS = 4  # of panels, and as many columns of schemes


def distance_by_n(chosen: Selection) -> Chart:
    series, omitted = groups(chosen.rows, SERIES, _MOST_CELLS)
    noise = [("resampling noise", Patch(color=BAND_GREY))]
    figure = chosen.against_n(series, ["ks_distance"], "mean distance", legend=noise)
    for panel, rows in zip(figure.axes, series, strict=True):
        panel.axhspan(0, NOISE / np.sqrt(rows["resamples"].max()), color=BAND_GREY, linewidth=0)
        panel.set_ylim(bottom=0)
    caption = (
        "The Kolmogorov distance between the bootstrap distribution and the true distribution, "
        "against the sample size, with 95% Monte Carlo limits. For a consistent scheme, the "
        "distance falls toward the shaded zone, which is the distance due to resampling noise "
        "alone."
    )
    return Chart(caption + omitted, figure)


def distribution_functions(chosen: Selection) -> Chart:
    rows, sizes = chosen.rows, chosen.rows["n"]
    if len(rows[CELL_COLUMNS].drop_duplicates()) > _MOST_ROWS:
        rows = rows[sizes.isin([sizes.min(), sizes.max()])]
    cells, omitted = groups(rows, CELL_COLUMNS, _MOST_ROWS)
    omitted = omitted.replace("cells", "cells at the smallest and largest n")
    schemes, stored = list(chosen.styles), chosen.scores.stored
    legend = [
        ("true: t − θ", Line2D([], [], color="black", linewidth=1.4)),
        ("bootstrap: scaled t* − t", Line2D([], [], color="0.55", linewidth=0.7)),
    ]
    titles = subtitled([chosen.title(own) for own in cells], schemes)
    labels = "deviation", "cumulative probability"
    figure, axes = panels(titles, max(len(schemes), 2), 1.25, labels, gap=0.35, legend=legend)
    for panel, (own, scheme) in zip(axes, itertools.product(cells, schemes), strict=True):
        first = stored.cells_by_name[cell_text(dict(own.iloc[0]))].within(range(SKETCHED))
        if scored := [row for row in first.rows_of(chosen.kind) if row.label == scheme]:
            (row,) = stored.cell(first).rows(scored)
            _curves(panel, row, chosen.styles[scheme].colour)
        else:
            panel.text(0.5, 0.5, "does not apply", ha="center")
            panel.set_axis_off()
    caption = (
        f"The bootstrap distribution functions of the first {SKETCHED} samples, with the true "
        "sampling distribution in black. Where the bootstrap works, they converge to the true "
        "distribution as n grows."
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
    Plot("distributions", distribution_functions, needs=("ks_distance",), most_methods=_MOST_ROWS),
    Plot("distance_by_n", distance_by_n, lambda x: x.rows["n"].nunique() > 1, ("ks_distance",)),
)
