"""Any measure against any factors: a curve for each method, or a nested-loop plot."""

import itertools
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from coverlab.core.arrays import Floats
from coverlab.errors import InputError
from coverlab.report.canvas import (
    Chart,
    Look,
    dodged,
    legend_of,
    literal,
    log_x,
    looks_of,
    panels,
    styled,
)
from coverlab.report.pivot import (
    arranged,
    constants_text,
    nested_order,
    setting_text,
    title_of,
    value_text,
)
from coverlab.report.rounding import listed
from coverlab.report.scores import Scores, main_level
from coverlab.report.selection import MOST_METHODS
from coverlab.report.views import views_of
from coverlab.scoring.rates import limits_of
from coverlab.spec.kind import Kind
from coverlab.spec.layouts import FIGURE, MEASURE, Arranged, Layout

MOST_PANELS = 24
_VALUES = ["value", "_low", "_high"]
_MOST_MARKERS = 20  # on a curve; one with more points has a band in place of bars
_FEWEST_VALUES = 3  # that make a curve
_MOST_PANELS = 9
_LARGE_GRID = 24  # cells
_MOST_MEASURES = 4


@styled
def measure_chart(found: Arranged) -> Chart:
    (x, by, facet), long = found.layout.axes.values(), found.long
    if long["value"].map(lambda value: isinstance(value, str)).any():
        raise InputError(f"{listed(found.layout.measures)} must be numbers to be plotted.")
    long = long.assign(curve=_texts(long, by), panel=_texts(long, facet))
    long["_low"], long["_high"] = limits_of(long["value"], long["mcse"], long["_trials"])
    looks = looks_of(long["curve"])
    drawn = {name: looks[name] for name in looks if name in {*long.dropna(subset="value")["curve"]}}
    ordered = (
        long.loc[nested_order(long, facet).sort_values(kind="stable").index] if facet else long
    )
    parts = {str(title): rows for title, rows in ordered.groupby("panel", sort=False)}
    if len(parts) > MOST_PANELS:
        raise InputError(
            f"the figure would have {len(parts):,} panels, and {MOST_PANELS} fit. Give `x` several "
            "factors for a nested-loop plot, or choose values with `where`."
        )
    is_nested, measures = len(x) > 1, found.layout.measures
    labels = " within ".join(map(title_of, x[::-1])), "" if measures[1:] else title_of(measures[0])
    across = long[facet[-1]].nunique() if facet[1:] else 0  # so that a row of panels is one group
    columns = 1 if is_nested else across if 2 <= across <= 4 else 2 if len(parts) in (2, 4) else 3
    figure, axes = panels(
        list(parts),
        columns,
        2.6 + 0.25 * len(x) if is_nested else 2.4 if len(parts) == 1 else 1.7,
        labels,
        gap=0.5 if measures[1:] else 0.2,
        legend=legend_of(drawn, "-") if by else [],
        wide=is_nested,
    )
    for i, (panel, rows) in enumerate(zip(axes, parts.values(), strict=True)):
        for nominal in views_of(found.kind).nominal_values(rows):
            panel.axhline(nominal, color="0.3", linestyle="--", linewidth=0.6)
        if i and not measures[1:] and not is_nested:
            panel.sharey(axes[0])
            panel.tick_params(labelleft=i % columns == 0)
        panel.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
        if found.layout.y_range:
            panel.set_ylim(*found.layout.y_range)
        (_nested_loop if is_nested else _curves)(panel, rows, long, x, looks)
    return Chart(_caption(found, is_nested), figure)


def _texts(long: pd.DataFrame, factors: list[str]) -> list[str]:
    rows = zip(*(long[name] for name in factors), strict=True) if factors else [()] * len(long)
    return [", ".join(map(setting_text, factors, values)) for values in rows]


def _by_curve(rows: pd.DataFrame, looks: dict[str, Look]) -> Iterator[tuple[Look, pd.DataFrame]]:
    return ((look, rows[rows["curve"] == name].sort_values("x")) for name, look in looks.items())


def _curves(
    panel: Axes, rows: pd.DataFrame, long: pd.DataFrame, x: list[str], looks: dict[str, Look]
) -> None:
    (name,) = x
    values = list(long[name].dropna().unique())
    is_numeric = pd.api.types.is_numeric_dtype(long[name])
    is_log = name == "n" and max(values) >= 4 * min(values)
    places = dict(zip(values, values if is_numeric else itertools.count(), strict=False))
    rows = rows.assign(x=rows[name].map(places).astype(float))
    for i, (look, own) in enumerate(_by_curve(rows, looks)):
        y, low, high = own[_VALUES].to_numpy(float).T
        if len(values) > _MOST_MARKERS and is_numeric:
            panel.fill_between(own["x"], low, high, color=look.colour, alpha=0.2, lw=0)
            some = _marked(len(values), i, len(looks))
            panel.plot(own["x"], y, color=look.colour, lw=0.8, marker=look.marker, markevery=some)
        else:
            at = dodged(own["x"].to_numpy(), list(places.values()), i, len(looks), is_log)
            panel.plot(at, y, color=look.colour, marker=look.marker, ls="-" if is_numeric else "")
            panel.vlines(at, low, high, color=look.colour, linewidth=0.8)
    if is_log:
        log_x(panel, {n: f"{n:,}" for n in values})
    elif not is_numeric or len(values) <= 6:
        panel.set_xticks(
            list(places.values()), [literal(value_text(name, x), 14, 2) for x in places]
        )
    if not is_numeric:
        panel.set_xlim(-0.5, len(values) - 0.5)


def _marked(points: int, curve: int, curves: int) -> tuple[int, int]:
    """Mark a few points, other ones on each curve, so that curves that coincide are all seen."""
    step = max(points // 5, curves)
    return curve * step // curves, step


def _nested_loop(
    panel: Axes, rows: pd.DataFrame, long: pd.DataFrame, x: list[str], looks: dict[str, Look]
) -> None:
    """Put the cells in order, the first factor slowest, and draw each factor as steps below."""
    codes = pd.DataFrame({name: long[name].factorize(use_na_sentinel=False)[0] for name in x})
    cells = codes.drop_duplicates().sort_values(x)
    rows = rows.assign(x=nested_order(long, x))
    edges = np.arange(len(cells) + 1) - 0.5
    for i, (look, own) in enumerate(_by_curve(rows, looks)):
        y, low, high = own.set_index("x").reindex(range(len(cells)))[_VALUES].to_numpy(float).T
        panel.stairs(y, edges, baseline=None, color=look.colour, linewidth=0.9)
        some = _marked(len(cells), i, len(looks))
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


def _caption(found: Arranged, is_nested: bool) -> str:
    measures = listed([title_of(name) for name in found.long[MEASURE].unique()])
    factors = listed([title_of(name) for name in found.layout.axes["x"]])
    text = found.layout.title or f"{measures[0].upper()}{measures[1:]} against {factors}"
    text += f": {constants}." if (constants := constants_text(found)) else "."
    if is_nested:
        text += " The cells are in nested order, as the grey steps below show."
    if found.long["mcse"].notna().any():
        text += " Bars and bands are 95% Monte Carlo limits."
    if views_of(found.kind).nominal_values(found.long):
        text += " A dashed line marks the nominal value."
    return text


def swept_figures(scores: Scores, kind: Kind) -> Iterator[tuple[str, Arranged]]:
    """Yield each main measure against the longest sweep; for a large grid, as a nested loop."""
    frame, views, label = scores.frame(kind), views_of(kind), kind.label_column
    where = {name: list(frame[name].unique()[:1]) for name in kind.variants}
    if "level" in where:
        where["level"] = [main_level(frame["level"])]
    where[label] = list(frame[label].unique()[:MOST_METHODS])
    numeric = frame.select_dtypes("number").dropna(axis=1, how="all")
    sweeps = {name: numeric[name].nunique() for name in scores.factors(kind) if name in numeric}
    longest = max(sweeps, key=lambda name: sweeps[name], default="")
    if longest.startswith(f"{label}."):
        del where[label]  # they are the points of the curves
    names = views.chosen_measures(scores) or views.main_measures(scores)
    sweep = longest if sweeps.get(longest, 0) >= _FEWEST_VALUES else ""
    by_size = "n" if frame["n"].nunique() >= _FEWEST_VALUES else ""
    for name in [each for each in names if each in numeric][:_MOST_MEASURES]:
        has_own = name in views.main_measures(scores)[:1]  # the kind draws that against n itself
        # Where labels do not show what tells rows apart, only the user can choose the factors.
        with suppress(InputError):
            if found := _figure(scores, name, where, kind, sweep or ("" if has_own else by_size)):
                yield f"{kind.key}_{name}", found


def _figure(scores: Scores, measure: str, where: object, kind: Kind, sweep: str) -> Arranged | None:
    def laid_out(**axes: object) -> Arranged:
        return arranged(
            scores, Layout.of(FIGURE, {"measure": measure, "where": where, **axes}), kind
        )

    nested = laid_out()
    factors, label = nested.layout.axes["x"], kind.label_column
    if sweep:
        others = [name for name in factors if name != sweep]
        if _count(nested.long, others) <= _MOST_PANELS:
            return laid_out(x=sweep, by=label, facet=others)
    is_large = len(factors) > 1 and (sweep or _count(nested.long, factors) >= _LARGE_GRID)
    return nested if is_large else None


def _count(long: pd.DataFrame, factors: list[str]) -> int:
    return len(long.drop_duplicates(factors)) if factors else 1
