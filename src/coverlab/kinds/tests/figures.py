"""Figures of power, and of the calibration of p-values."""

import numpy as np
import pandas as pd

from coverlab.report.canvas import BAND_GREY, Chart, legend_of, panels
from coverlab.report.figures import SERIES, Plot, Selection, groups
from coverlab.report.rounding import percent
from coverlab.scoring import Z_95
from coverlab.spec.cells import CELL_COLUMNS

_MOST_PANELS = 9
_SIZES = np.arange(201) / 200


def _title(text: str, rows: pd.DataFrame) -> str:
    known = {frozenset([True]): "null true", frozenset([False]): "null false"}
    return ", ".join(filter(None, [text, known.get(frozenset(rows["null_true"]))]))


def rejection_by_n(chosen: Selection) -> Chart:
    series, omitted = groups(chosen.at_level, SERIES, _MOST_PANELS)
    figure = chosen.against_n(series, ["rejection"], "rejection", columns=3, title=_title)
    for panel in figure.axes:
        panel.update_datalim([(1, 0)], updatex=False)
        panel.locator_params(axis="y", nbins=6)
    caption = (
        "Rejection rate against the sample size, with 95% Monte Carlo limits. The dashed line is "
        f"the nominal size, {percent(round(1 - chosen.level, 12))}."
    )
    return Chart(caption + omitted, figure)


def p_values(chosen: Selection) -> Chart:
    cells, omitted = groups(chosen.at_level, CELL_COLUMNS, _MOST_PANELS)
    labels, legend = ("p", "share of p-values ≤ p"), legend_of(chosen.styles)
    across = 2 if len(cells) in (2, 4) else 3
    titles = [_title(chosen.title(rows), rows) for rows in cells]
    figure, axes = panels(titles, across, 1.9, labels, gap=0.4, legend=legend)
    for panel, rows in zip(axes, cells, strict=True):
        margin = Z_95 * np.sqrt(_SIZES * (1 - _SIZES) / rows["replications"].min())
        panel.fill_between(_SIZES, _SIZES - margin, _SIZES + margin, color=BAND_GREY, linewidth=0)
        panel.axline((0, 0), slope=1, color="0.3", linestyle="--", linewidth=0.6)
        for i, row in enumerate(chosen.stored_rows(rows)):
            style, ordered = chosen.styles[row.record.label], np.sort(row["p_value"])
            shares = np.searchsorted(ordered, _SIZES + 1e-12) / ordered.size
            marks = {"marker": style.marker, "markevery": (10 + 7 * i, 50)}
            panel.plot(_SIZES, shares, color=style.colour, **marks)  # type: ignore[arg-type]
        panel.set(xlim=(0, 1), ylim=(0, 1))
    caption = (
        "The distribution of p-values. Where the null hypothesis is true, an exact test follows "
        "the diagonal within the grey 95% Monte Carlo limits, and a conservative test lies below "
        "the diagonal. A test that is calibrated for one significance level follows the diagonal "
        "only at that level."
    )
    return Chart(caption + omitted, figure)


PLOTS = (
    Plot("rejection_by_n", rejection_by_n, lambda chosen: chosen.rows["n"].nunique() > 1),
    Plot("p_values", p_values),
)
