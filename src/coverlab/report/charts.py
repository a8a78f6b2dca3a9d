"""Any measure against any factors, as a figure for a paper."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from coverlab.core.arrays import Floats
from coverlab.errors import InputError
from coverlab.report.canvas import (
    LEFT,
    NOMINAL,
    Chart,
    CurveStyle,
    legend_of,
    log_x,
    nominal_line,
    panel_width,
    panels,
    styled,
    styles_of,
)
from coverlab.report.figures import (
    MOST_METHODS,
    VALUES,
    draw_curves,
    marked_points,
    nominal_values,
    with_limits,
)
from coverlab.report.labels import inches_of, literal, literals, thin_ticks
from coverlab.report.pivot import arrange, nested_order
from coverlab.report.rounding import listed
from coverlab.report.scores import Scores, main_level
from coverlab.report.views import Views
from coverlab.report.wording import (
    ShownNames,
    constants_text,
    largest_errors,
    measures_text,
    names_of,
    setting_text,
    summary_notes,
    title_of,
    value_text,
)
from coverlab.spec.kind import Kind
from coverlab.spec.layouts import (
    FIGURE,
    MEASURE,
    Arranged,
    Layout,
    count_distinct,
)
from coverlab.spec.names import as_typed

MOST_PANELS = 24
_FEWEST_VALUES = 3  # needed for a curve
_MOST_PANELS = 9
_LARGE_GRID = 24  # cells
_MOST_MEASURES = 4


@styled
def measure_chart(scores: Scores, arranged: Arranged) -> Chart:
    layout, names = arranged.layout, names_of(arranged)
    (x, by, facet), long = layout.axes.values(), _points(arranged, names)
    styles = styles_of(long["curve"])
    has_values = set(long.dropna(subset="value")["curve"])
    drawn = {name: style for name, style in styles.items() if name in has_values}
    is_nested, has_several = len(x) > 1, len(layout.measures) > 1
    parts, columns = _facets(long, facet, is_nested)
    gap = 0.5 if has_several else 0.2
    ticks = _Ticks() if is_nested else _Ticks.of(long[x[0]], names, panel_width(columns, LEFT, gap))
    x_label = " within ".join(title_of(name, names) for name in x[::-1])
    y_label = "" if has_several else title_of(layout.measures[0], names)
    figure, axes = panels(
        [_texts(rows[:1], facet, names)[0] if len(rows) else "" for rows in parts],
        columns,
        2.6 + 0.25 * len(x) if is_nested else 2.4 if len(parts) == 1 else 1.7,
        (literal(x_label, 90), literal(y_label, 90)),
        gap=gap,
        legend=legend_of(drawn) if by else [],
        wide=is_nested,
        below=ticks.room,
    )
    first: dict[object, Axes] = {}  # the first panel of each measure
    shown = [tuple(rows[MEASURE].unique()) for rows in parts]
    for i, (panel, rows) in enumerate(zip(axes, parts, strict=True)):
        if rows.empty:
            panel.remove()
            continue
        if not is_nested and first.setdefault(shown[i], panel) is not panel:
            panel.sharey(first[shown[i]])
            panel.tick_params(labelleft=i % columns == 0 or shown[i] != shown[i - 1])
        _prepare_y(panel, arranged, rows)
        if is_nested:
            _nested_loop(panel, rows, long, x, styles, names)
        else:
            _one_factor(panel, rows, x[0], ticks, styles)
    thin_ticks(figure)
    return Chart(as_typed(_caption(scores, arranged)), figure)


def _points(arranged: Arranged, names: ShownNames) -> pd.DataFrame:
    """Return the values with their limits, in the units that are shown, and the curve of each."""
    layout, long = arranged.layout, arranged.long
    if long["value"].map(lambda value: isinstance(value, str)).any():
        raise InputError(f"{listed(layout.measures)} must be numbers to be plotted.")
    long = with_limits(long).assign(curve=_texts(long, layout.axes["by"], names))
    long[VALUES] = long[VALUES].mul(long["_scale"], axis=0)
    return long if layout.mcse == "beside" else long.assign(_low=math.nan, _high=math.nan)


def _texts(long: pd.DataFrame, factors: list[str], names: ShownNames) -> list[str]:
    rows = zip(*(long[name] for name in factors), strict=True) if factors else [()] * len(long)
    return [", ".join(map(partial(setting_text, names=names), factors, values)) for values in rows]


def _facets(
    long: pd.DataFrame, facet: list[str], is_nested: bool
) -> tuple[list[pd.DataFrame], int]:
    """Return each panel's rows and the number of columns. The last factor varies across columns."""
    places = nested_order(long, facet) if facet else pd.Series(0, long.index)
    if (count := places.nunique()) > MOST_PANELS:
        raise InputError(
            f"the figure would have {count:,} panels, but at most {MOST_PANELS} fit. Give `x` "
            "several factors for a nested-loop plot, or choose values with `where`."
        )
    columns = 1 if is_nested else 2 if count in (2, 4) else min(count, 3)
    if len(facet) > 1 and not is_nested:
        down, across = nested_order(long, facet[:-1]), nested_order(long, facet[-1:])
        if down.nunique() * across.nunique() <= 2 * count:  # otherwise the grid is mostly empty
            columns = across.nunique()
            places, count = down * columns + across, down.nunique() * columns
    return [long[places == place] for place in range(count)], columns


def _prepare_y(panel: Axes, arranged: Arranged, rows: pd.DataFrame) -> None:
    """Draw the nominal values, and set the range and the ticks of the y axis."""
    layout, scale = arranged.layout, rows["_scale"].max()
    if layout.axes["x"] == ["level"]:
        for _, own in rows.groupby([x for x in (MEASURE, "side") if x in rows], dropna=False):
            levels = own.groupby("level")
            points = [(level, y) for level, some in levels for y in _nominals(arranged, some)]
            if points:
                panel.plot(*np.array(points, float).T, **NOMINAL)
    else:
        for nominal in _nominals(arranged, rows):
            nominal_line(panel, nominal)
    panel.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
    if layout.y_range:
        panel.set_ylim(*(scale * limit for limit in layout.y_range))
    if (digits := layout.digits.get(rows[MEASURE].iloc[0])) is not None:
        panel.yaxis.set_major_formatter(lambda y, _: _tick_text(y, digits))


def _nominals(arranged: Arranged, rows: pd.DataFrame) -> list[float]:
    if "side" in arranged.layout.over:  # a tail's nominal rate depends on the side
        return []
    by_scale = rows.groupby("_scale")
    return [x["_scale"].max() * y for _, x in by_scale for y in nominal_values(arranged.kind, x)]


def _tick_text(y: float, digits: int) -> str:
    """Leave a tick unlabelled if rounding to `digits` would change its value."""
    is_exact = math.isclose(y, round(y, digits), abs_tol=1e-9)
    return f"{y:z.{digits}f}".replace("-", "−") if is_exact else ""


@dataclass(frozen=True)
class _Ticks:
    """The values of the factor along the x axis."""

    places: dict[Any, float] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)
    is_numeric: bool = True
    is_turned: bool = False

    @classmethod
    def of(cls, factor: "pd.Series[Any]", names: ShownNames, inches: float) -> "_Ticks":
        """Rotate the labels if they do not fit side by side in a panel of this width."""
        values = list(factor.dropna().unique())
        texts = [value_text(str(factor.name), value, names) for value in values]
        if pd.api.types.is_numeric_dtype(factor):
            return cls({value: value for value in values}, texts)
        room = inches / len(values) - 0.1
        level = literals(texts, max(int(14 * room), 3), 2)
        is_whole = [x.split() for x in level] == [literal(x, 999).split() for x in texts]
        is_turned = not is_whole or inches_of(level) > room
        places = {value: float(place) for place, value in enumerate(values)}
        return cls(places, literals(texts, 30) if is_turned else level, False, is_turned)

    @property
    def room(self) -> float:
        """The inches that the labels need beyond one line."""
        if self.is_turned:
            return inches_of(self.texts)
        return 0.135 * any("\n" in text for text in self.texts)


def _one_factor(
    panel: Axes, rows: pd.DataFrame, name: str, ticks: _Ticks, styles: dict[str, CurveStyle]
) -> None:
    places = list(ticks.places.values())
    is_log = name == "n" and max(places) >= 4 * min(places)
    points = rows.assign(x=rows[name].map(ticks.places).astype(float))
    draw_curves(panel, points, styles, places, is_log, ticks.is_numeric)
    if is_log:
        log_x(panel, {n: f"{n:,}" for n in places})
    elif not ticks.is_numeric or len(places) <= 6:
        panel.set_xticks(places, ticks.texts, rotation=90 * ticks.is_turned)
    if not ticks.is_numeric:
        panel.set_xlim(-0.5, len(places) - 0.5)


def _nested_loop(
    panel: Axes,
    rows: pd.DataFrame,
    long: pd.DataFrame,
    x: list[str],
    styles: dict[str, CurveStyle],
    names: ShownNames,
) -> None:
    """Put the cells in order, the first factor slowest, and draw each factor as steps below."""
    codes = pd.DataFrame({name: long[name].factorize(use_na_sentinel=False)[0] for name in x})
    cells = codes.drop_duplicates().sort_values(x)
    rows = rows.assign(x=nested_order(long, x))
    edges = np.arange(len(cells) + 1) - 0.5
    for i, (curve, style) in enumerate(styles.items()):
        own = rows[rows["curve"] == curve].set_index("x")
        y, low, high = own.reindex(range(len(cells)))[VALUES].to_numpy(float).T
        panel.stairs(y, edges, baseline=None, color=style.colour, linewidth=0.9)
        some = marked_points(len(cells), i, len(styles))
        panel.plot(y, color=style.colour, linestyle="", marker=style.marker, markevery=some)
        low, high = (np.append(each, each[-1]) for each in (low, high))
        panel.fill_between(edges, low, high, step="post", color=style.colour, alpha=0.15, lw=0)
    bottom, top = panel.get_ylim()
    ticks, step = [y for y in panel.get_yticks() if bottom <= y <= top], (top - bottom) / 7
    for depth, name in enumerate(x, 1):
        heights: Floats = cells[name].to_numpy() / max(cells[name].max(), 1)
        base = bottom - depth * step
        panel.stairs(base + 0.4 * step * heights, edges, baseline=None, color="0.4", linewidth=0.7)
        values = listed([value_text(name, each, names) for each in long[name].unique()], 6)
        panel.text(
            edges[0], base + 0.48 * step, literal(f" {title_of(name, names)}: {values}", 90), size=7
        )
    panel.set(
        xlim=edges[[0, -1]], ylim=(bottom - (len(x) + 0.1) * step, top), xticks=[], yticks=ticks
    )


def _caption(scores: Scores, arranged: Arranged) -> str:
    layout, names = arranged.layout, names_of(arranged)
    factors = listed([title_of(name, names) for name in layout.axes["x"]])
    text = layout.title or f"{measures_text(arranged)} against {factors}"
    constants = constants_text(arranged.constants, names)
    sentences = [f"{text}: {constants}." if constants else f"{text}.", *summary_notes(arranged)]
    if len(layout.axes["x"]) > 1:
        sentences.append(
            "The cells are in nested order. The grey steps below show the factors' values."
        )
    if arranged.long["mcse"].notna().any():
        bars = "Bars and bands are 95% Monte Carlo limits"
        sentences.append(f"{bars if layout.mcse == 'beside' else largest_errors(arranged)}.")
    if _nominals(arranged, arranged.long):
        sentences.append("A dashed line marks the nominal value.")
    return " ".join(sentences + scores.selection_notes)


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
        del where[label]  # the labels are the points of the curves
    names = views.chosen_measures or views.main_measures()
    sweep = longest if sweeps.get(longest, 0) >= _FEWEST_VALUES else ""
    by_size = "n" if frame["n"].nunique() >= _FEWEST_VALUES else ""
    for name in [each for each in names if each in numeric][:_MOST_MEASURES]:
        has_own_figure = name in views.main_measures()[:1]  # the kind plots it against n
        given = {"measure": name, "where": where}
        # If the labels do not distinguish the rows, only the user can choose the factors.
        with suppress(InputError):
            if arranged := _swept(
                scores, kind, given, sweep or ("" if has_own_figure else by_size)
            ):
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
