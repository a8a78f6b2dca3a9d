"""The figure of a fit and its bands."""

from pathlib import Path

import pandas as pd
from matplotlib.patches import Patch

from coverlab.own_data.problem import Problem
from coverlab.report.canvas import Chart, dodged, panels, save_figure, styled, styles_of
from coverlab.report.labels import literal

_MOST_DOTS = 5000


def save_band_figure(problem: Problem, frame: pd.DataFrame, path: Path) -> None:
    save_figure(_chart(problem, frame).figure, path)


@styled
def _chart(problem: Problem, frame: pd.DataFrame) -> Chart:
    styles, names = styles_of(frame["method"]), problem.data.columns
    is_curve, is_cdf = problem.target == "curve", problem.target == "cdf"
    labels = "component", "estimate"
    if is_curve and problem.fit:
        x, y = (names[int(i) - 1] for i in problem.fit.columns or (1, 2))
        labels = literal(x), literal(y)
    elif is_cdf:
        labels = literal(names[0]), "cumulative proportion"
    legend = [
        (name, Patch(color=curve_style.colour, alpha=0.3)) for name, curve_style in styles.items()
    ]
    figure, (axes,) = panels([""], 1, 3.0, labels, legend=legend)
    for i, (name, curve_style) in enumerate(styles.items()):
        own = frame[frame["method"] == name].sort_values("at")
        if is_curve or is_cdf:
            limits = own["at"], own["lower"], own["upper"]
            axes.fill_between(
                *limits, step="post" if is_cdf else None, color=curve_style.colour, alpha=0.3
            )
            style = "steps-post" if is_cdf else "default"
            axes.plot(own["at"], own["estimate"], color="black", drawstyle=style)
        else:
            at = dodged(own["at"].to_numpy(), list(own["at"]), i, len(styles), log=False)
            axes.vlines(at, own["lower"], own["upper"], color=curve_style.colour)
            axes.plot(at, own["estimate"], "o", color=curve_style.colour)
            axes.locator_params(axis="x", integer=True)
    if is_curve:
        step = len(problem.rows) // _MOST_DOTS + 1
        axes.plot(*problem.rows[::step].T, ".", color="0.4", markersize=3, zorder=0)
    return Chart(frame.attrs["title"], figure)
