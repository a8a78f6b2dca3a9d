"""Any measure against any factors, as a paper's figure."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from coverlab.core.arrays import Floats
from coverlab.errors import InputError
from coverlab.report.canvas import (
    Chart,
    Look,
    legend_of,
    log_x,
    looks_of,
    nominal_line,
    panels,
    styled,
)
from coverlab.report.figures import (
    MOST_METHODS,
    VALUES,
    draw_curves,
    marked_points,
    nominal_values,
    with_limits,
)
from coverlab.report.labels import literal
from coverlab.report.pivot import (
    arrange,
    constants_text,
    nested_order,
    setting_text,
    title_of,
    value_text,
)
from coverlab.report.rounding import listed
from coverlab.report.scores import Scores, main_level
from coverlab.report.views import Views
from coverlab.spec.kind import Kind
from coverlab.spec.layouts import (
    FIGURE,
    MEASURE,
    Arranged,
    Layout,
    count_distinct,
)

MOST_PANELS = 24
_FEWEST_VALUES = 3  # that make a curve
_MOST_PANELS = 9
_LARGE_GRID = 24  # cells
_MOST_MEASURES = 4


@styled
def measure_chart(scores: Scores, arranged: Arranged) -> Chart:
    (x, by, facet), long = arranged.layout.axes.values(), arranged.long
    if long["value"].map(lambda value: isinstance(value, str)).any():
        raise InputError(f"{listed(arranged.layout.measures)} must be numbers to be plotted.")
    long = with_limits(long).assign(curve=_texts(long, by), panel=_texts(long, facet))
    looks = looks_of(long["curve"])
    has_values = set(long.dropna(subset="value")["curve"])
    drawn = {name: look for name, look in looks.items() if name in has_values}
    ordered = (
        long.loc[nested_order(long, facet).sort_values(kind="stable").index] if facet else long
    )
    parts = {str(title): rows for title, rows in ordered.groupby("panel", sort=False)}
    if len(parts) > MOST_PANELS:
        raise InputError(
            f"the figure would have {len(parts):,} panels, and {MOST_PANELS} fit. Give `x` several "
            "factors for a nested-loop plot, or choose values with `where`."
        )
    is_nested, measures = len(x) > 1, arranged.layout.measures
    labels = " within ".join(map(title_of, x[::-1])), "" if measures[1:] else title_of(measures[0])
    across = long[facet[-1]].nunique() if facet[1:] else 0  # so that a row of panels is one group
    if is_nested:
        columns, height = 1, 2.6 + 0.25 * len(x)
    else:
        usual = 2 if len(parts) in (2, 4) else 3
        columns = across if 2 <= across <= 4 else usual
        height = 2.4 if len(parts) == 1 else 1.7
    figure, axes = panels(
        list(parts),
        columns,
        height,
        labels,
        gap=0.5 if measures[1:] else 0.2,
        legend=legend_of(drawn) if by else [],
        wide=is_nested,
    )
    for i, (panel, rows) in enumerate(zip(axes, parts.values(), strict=True)):
        for nominal in nominal_values(arranged.kind, rows):
            nominal_line(panel, nominal)
        if i and not measures[1:] and not is_nested:
            panel.sharey(axes[0])
            panel.tick_params(labelleft=i % columns == 0)
        panel.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
        if arranged.layout.y_range:
            panel.set_ylim(*arranged.layout.y_range)
        (_nested_loop if is_nested else _one_factor)(panel, rows, long, x, looks)
    return Chart(" ".join([_caption(arranged, is_nested), *scores.selection_notes]), figure)


def _texts(long: pd.DataFrame, factors: list[str]) -> list[str]:
    rows = zip(*(long[name] for name in factors), strict=True) if factors else [()] * len(long)
    return [", ".join(map(setting_text, factors, values)) for values in rows]


def _one_factor(
    panel: Axes, rows: pd.DataFrame, long: pd.DataFrame, x: list[str], looks: dict[str, Look]
) -> None:
    (name,) = x
    values = list(long[name].dropna().unique())
    is_numeric = pd.api.types.is_numeric_dtype(long[name])
    is_log = name == "n" and max(values) >= 4 * min(values)
    places = dict(zip(values, values if is_numeric else itertools.count(), strict=False))
    points = rows.assign(x=rows[name].map(places).astype(float))
    draw_curves(panel, points, looks, list(places.values()), is_log, is_numeric)
    if is_log:
        log_x(panel, {n: f"{n:,}" for n in values})
    elif not is_numeric or len(values) <= 6:
        panel.set_xticks(
            list(places.values()), [literal(value_text(name, x), 14, 2) for x in places]
        )
    if not is_numeric:
        panel.set_xlim(-0.5, len(values) - 0.5)


def _nested_loop(
    panel: Axes, rows: pd.DataFrame, long: pd.DataFrame, x: list[str], looks: dict[str, Look]
) -> None:
    """Put the cells in order, the first factor slowest, and draw each factor as steps below."""
    codes = pd.DataFrame({name: long[name].factorize(use_na_sentinel=False)[0] for name in x})
    cells = codes.drop_duplicates().sort_values(x)
    rows = rows.assign(x=nested_order(long, x))
    edges = np.arange(len(cells) + 1) - 0.5
    for i, (curve, look) in enumerate(looks.items()):
        own = rows[rows["curve"] == curve].set_index("x")
        y, low, high = own.reindex(range(len(cells)))[VALUES].to_numpy(float).T
        panel.stairs(y, edges, baseline=None, color=look.colour, linewidth=0.9)
        some = marked_points(len(cells), i, len(looks))
        panel.plot(y, color=look.colour, linestyle="", marker=look.marker, markevery=some)
        low, high = (np.append(each, each[-1]) for each in (low, high))
        panel.fill_between(edges, low, high, step="post", color=look.colour, alpha=0.15, lw=0)
    bottom, top = panel.get_ylim()
    ticks, step = [y for y in panel.get_yticks() if bottom <= y <= top], (top - bottom) / 7
    for depth, name in enumerate(x, 1):
        heights: Floats = cells[name].to_numpy() / max(cells[name].max(), 1)
        base = bottom - depth * step
        panel.stairs(base + 0.4 * step * heights, edges, baseline=None, color="0.4", linewidth=0.7)
        values = listed([value_text(name, each) for each in long[name].unique()], 6)
        panel.text(
            edges[0], base + 0.48 * step, literal(f" {title_of(name)}: {values}", 90), size=7
        )
    panel.set(
        xlim=edges[[0, -1]], ylim=(bottom - (len(x) + 0.1) * step, top), xticks=[], yticks=ticks
    )


def _caption(arranged: Arranged, is_nested: bool) -> str:
    measures = listed([title_of(name) for name in arranged.long[MEASURE].unique()])
    factors = listed([title_of(name) for name in arranged.layout.axes["x"]])
    text = arranged.layout.title or f"{measures[0].upper()}{measures[1:]} against {factors}"
    constants = constants_text(arranged)
    text += f": {constants}." if constants else "."
    if is_nested:
        text += " The cells are in nested order, as the grey steps below show."
    if arranged.long["mcse"].notna().any():
        text += " Bars and bands are 95% Monte Carlo limits."
    if nominal_values(arranged.kind, arranged.long):
        text += " A dashed line marks the nominal value."
    return text


def swept_figures(views: Views) -> Iterator[tuple[str, Arranged]]:
    """Yield each main measure against the longest sweep; for a large grid, as a nested loop."""
    scores, kind = views.scores, views.kind
    frame, label = scores.frame(kind), kind.label_column
    where = {name: list(frame[name].unique()[:1]) for name in kind.variants}
    if "level" in where:
        where["level"] = [main_level(frame["level"])]
    where[label] = list(frame[label].unique()[:MOST_METHODS])
    numeric = frame.select_dtypes("number").dropna(axis=1, how="all")
    sweeps = {name: numeric[name].nunique() for name in scores.factors(kind) if name in numeric}
    longest = max(sweeps, key=lambda name: sweeps[name], default="")
    if longest.startswith(f"{label}."):
        del where[label]  # they are the points of the curves
    names = views.chosen_measures or views.main_measures()
    sweep = longest if sweeps.get(longest, 0) >= _FEWEST_VALUES else ""
    by_size = "n" if frame["n"].nunique() >= _FEWEST_VALUES else ""
    for name in [each for each in names if each in numeric][:_MOST_MEASURES]:
        has_own = name in views.main_measures()[:1]  # the kind draws that against n itself
        given = {"measure": name, "where": where}
        # Where labels do not show what tells rows apart, only the user can choose the factors.
        with suppress(InputError):
            if arranged := _swept(scores, kind, given, sweep or ("" if has_own else by_size)):
                yield f"{kind.key}_{name}", arranged


def _swept(scores: Scores, kind: Kind, given: dict[str, Any], sweep: str) -> Arranged | None:
    nested = arrange(scores, Layout.of(FIGURE, given), kind)
    factors = nested.layout.axes["x"]
    others = [name for name in factors if name != sweep]
    if sweep and count_distinct(nested.long, others) <= _MOST_PANELS:
        axes = {"x": sweep, "by": kind.label_column, "facet": others}
        return arrange(scores, Layout.of(FIGURE, given | axes), kind)
    is_large = len(factors) > 1 and (sweep or count_distinct(nested.long, factors) >= _LARGE_GRID)
    return nested if is_large else None
