"""Where along the curve a band misses."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from coverlab.core.arrays import Floats
from coverlab.report.canvas import Chart, panels
from coverlab.report.figures import Plot, Selection, groups
from coverlab.report.rounding import percent
from coverlab.scoring import limits_of
from coverlab.spec.cells import CELL_COLUMNS

_SHOWN = 3  # replications
_RATES = {"miss_left": ("#0072B2", "v"), "miss_right": ("#D55E00", "^"), "failed": ("0.3", "x")}


def band_misses(chosen: Selection) -> Chart:
    """Draw the cell where the bands miss most."""
    marked = chosen.at_level.assign(kept=lambda rows: rows["coverage"] + rows["failed"])
    by_cell = marked.groupby(CELL_COLUMNS, sort=False)["kept"].transform("mean")
    (rows, *_), _ = groups(chosen.at_level[by_cell == by_cell.min()], CELL_COLUMNS, 1)
    stored = list(chosen.stored_rows(rows))
    rates = {k: x for k, x in _RATES.items() if k != "failed" or rows[k].any()}
    titles = [f"{x.record.label}: {what}" for x in stored for what in ("bands", "miss rate")]
    legend = [("truth", Line2D([], [], color="black")), ("band", Patch(color="0.5", alpha=0.3))] + [
        (name.replace("_", " "), Line2D([], [], color=colour, marker=marker))
        for name, (colour, marker) in rates.items()
    ]
    figure, axes = panels(
        titles, 2, 1.15, ("position of the component", ""), gap=0.5, legend=legend
    )
    for row, left, right in zip(stored, axes[::2], axes[1::2], strict=True):
        points = pd.DataFrame(row.points()).sort_values("at")
        shown = np.flatnonzero(~row.failed)[:_SHOWN]
        _bands(left, np.stack(list(row.limits(shown)), axis=1), points)
        for name, (colour, marker) in rates.items():
            low, high = limits_of(points[name], points[f"{name}_mcse"], points["replications"])
            right.fill_between(points["at"], low, high, color=colour, alpha=0.2, linewidth=0)
            right.plot(points["at"], points[name], color=colour, marker=marker, markersize=2.5)
        right.set_ylim(bottom=0)
    caption = (
        f"{percent(chosen.level)} bands for {stored[0].cell.record}"
        f"{', the cell with the most misses' if len(rows) < len(chosen.at_level) else ''}. Left: "
        f"the first {_SHOWN} bands and the true values. Right: how often the band misses each "
        "component, with 95% Monte Carlo limits."
    )
    return Chart(caption, figure)


def _bands(panel: Axes, limits: Floats, points: pd.DataFrame) -> None:
    lower, upper = limits[:, points.index]
    for low, high in zip(lower.T, upper.T, strict=True):
        finite = np.isfinite(low) & np.isfinite(high)
        panel.fill_between(points["at"], low, high, where=finite, color="0.5", alpha=0.15)
        panel.plot(points["at"], np.transpose([low, high]), color="0.45", linewidth=0.4)
    panel.plot(points["at"], points["truth"], color="black", linewidth=0.8)


PLOTS = (Plot("band_misses", band_misses, most_methods=6),)
