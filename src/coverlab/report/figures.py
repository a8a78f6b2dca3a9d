"""Any measure against any factors, and the choice of rows for a kind's own figures."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coverlab.core.arrays import Floats
from coverlab.errors import InputError
from coverlab.report.canvas import (
    Chart,
    Look,
    NotebookFigure,
    dodged,
    evenly_spaced,
    inches_of,
    legend_of,
    literal,
    log_x,
    looks_of,
    nominal_line,
    panels,
    styled,
)
from coverlab.report.pivot import (
    arrange,
    constants_text,
    nested_order,
    setting_text,
    title_of,
    value_text,
)
from coverlab.report.rounding import listed
from coverlab.report.scores import Scores, lines_of, main_level
from coverlab.report.views import Views
from coverlab.scoring import limits_of
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.spec.kind import Kind
from coverlab.spec.layouts import (
    FIGURE,
    MEASURE,
    Arranged,
    Layout,
    chosen_rows,
    count_distinct,
    with_values,
)

MOST_METHODS = 12  # as many as there are colours
MOST_PANELS = 24
MOST_CELLS = 12  # with a panel each
SERIES = ["population", "estimand"]
VALUES = ["value", "_low", "_high"]
_MOST_MARKERS = 20  # on a curve; one with more points has a band in place of bars
_FEWEST_VALUES = 3  # that make a curve
_MOST_PANELS = 9
_LARGE_GRID = 24  # cells
_MOST_MEASURES = 4


def draw_curves(
    panel: Axes,
    points: pd.DataFrame,
    looks: dict[str, Look],
    places: Sequence[float],
    is_log: bool = True,
    is_joined: bool = True,
) -> None:
    """Draw a measure against a factor, with its 95% Monte Carlo limits.

    `points` has the columns `curve`, `x` and VALUES. `places` are all that x takes on this axis.
    """
    for i, (name, look) in enumerate(looks.items()):
        own = points[points["curve"] == name].sort_values("x")
        x, y, low, high = own[["x", *VALUES]].to_numpy(float).T
        if len(places) > _MOST_MARKERS and is_joined:
            panel.fill_between(x, low, high, color=look.colour, alpha=0.2, lw=0)
            marked = _marked(len(places), i, len(looks))
            panel.plot(x, y, color=look.colour, lw=0.8, marker=look.marker, markevery=marked)
        else:
            x = dodged(x, places, i, len(looks), is_log)
            panel.plot(x, y, color=look.colour, marker=look.marker, ls="-" if is_joined else "")
            panel.vlines(x, low, high, color=look.colour, linewidth=0.8)


def with_limits(long: pd.DataFrame) -> pd.DataFrame:
    """Add the 95% Monte Carlo limits of each value."""
    low, high = limits_of(long["value"], long["mcse"], long["_trials"])
    return long.assign(_low=low, _high=high)


def _nominal_values(kind: Kind, long: pd.DataFrame) -> set[float]:
    variants = long.reindex(columns=[MEASURE, "level", "side"]).drop_duplicates()
    return {
        nominal(level, side)
        for name, level, side in variants.to_numpy()
        if (nominal := kind.measure(name).nominal)
    }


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
        for nominal in _nominal_values(arranged.kind, rows):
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


def _marked(points: int, curve: int, curves: int) -> tuple[int, int]:
    """Mark a few points, different ones on each curve, so that coinciding curves stay visible."""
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
    for i, (curve, look) in enumerate(looks.items()):
        own = rows[rows["curve"] == curve].set_index("x")
        y, low, high = own.reindex(range(len(cells)))[VALUES].to_numpy(float).T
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
    if _nominal_values(arranged.kind, arranged.long):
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


@dataclass(frozen=True)
class Selection:
    """The rows of a kind's table that one of its own figures shows."""

    scores: Scores
    kind: Kind
    rows: pd.DataFrame  # with their labels in the column `method`
    looks: dict[str, Look]  # of the methods in `rows`, in the study's order

    @property
    def level(self) -> float:
        return main_level(self.rows["level"])

    @property
    def tail(self) -> float:
        return (1 - self.level) / 2

    @property
    def at_level(self) -> pd.DataFrame:
        return self.rows[self.rows["level"] == self.level]

    def title(self, rows: pd.DataFrame, columns: list[str] = CELL_COLUMNS) -> str:
        """Name a panel by the factors that vary between panels. The caption has the others."""
        varying = [name for name in columns if self.rows[name].nunique() > 1]
        return ", ".join(setting_text(name, rows[name].iloc[0]) for name in varying)

    @property
    def constants(self) -> str:
        names = [name for name in CELL_COLUMNS if self.rows[name].nunique() == 1]
        return ", ".join(filter(None, (setting_text(x, self.rows[x].iloc[0]) for x in names)))

    def stored_rows(self, rows: pd.DataFrame) -> Iterator[Any]:
        """Read the replications behind some of one cell's rows, as the kind's `row_type`."""
        lines = lines_of(rows.rename(columns={"method": self.kind.label_column}))
        return (row.scored() for row in self.scores.rows_behind(self.kind, lines))

    def by_method(self, rows: pd.DataFrame) -> Iterator[tuple[Look, pd.DataFrame]]:
        for label, look in self.looks.items():
            yield look, rows[rows["method"] == label]

    def points(self, rows: pd.DataFrame, measure: str) -> pd.DataFrame:
        """Return a measure of some rows for `draw_curves`, with n as x."""
        long = with_values(rows, ["level", "side"], measure, self.kind)
        return with_limits(long).assign(curve=rows["method"], x=rows["n"])

    def by_cell_and_method(
        self, cells: list[pd.DataFrame], x_label: str
    ) -> tuple[NotebookFigure, list[Axes]]:
        """Return a figure with a panel for each cell, and in each a line for each method."""
        names = [literal(label, 32) for label in self.looks]
        room = inches_of(names) + 0.2
        columns = 3 if len(cells) > 8 or (len(cells) in (3, 5, 6) and room < 1.3) else 2
        titles, height = [self.title(cell) for cell in cells], 0.2 * len(names) + 0.2
        figure, axes = panels(titles, columns, height, (x_label, ""), left=room)
        for i, panel in enumerate(axes):
            panel.set_ylim(len(names) - 0.4, -0.6)
            panel.set_yticks(*((range(len(names)), names) if i % columns == 0 else ([], [])))
            panel.tick_params(axis="y", length=0)
            panel.spines["left"].set_visible(False)
        return figure, axes

    def against_n(
        self,
        series: list[pd.DataFrame],
        measures: Sequence[str],
        y_label: str,
        columns: int = 2,
        legend: Sequence[tuple[str, Artist]] = (),
        title: Callable[[str, pd.DataFrame], str] = lambda text, rows: text,
    ) -> NotebookFigure:
        """Return a figure with a panel for each series of rows and each measure.

        `title` may add to the usual title of a series.
        """
        titles = [title(self.title(rows, SERIES), rows) for rows in series]
        if len(measures) > 1:
            titles = subtitled(titles, [title_of(name) for name in measures])
        height = 1.5 if len(measures) > 1 else 1.9
        labels, legend = ("sample size n", y_label), [*legend_of(self.looks), *legend]
        figure, axes = panels(titles, columns, height, labels, gap=0.5, legend=legend)
        for panel, (rows, measure) in zip(axes, itertools.product(series, measures), strict=True):
            points = self.points(rows, measure)
            for nominal in _nominal_values(self.kind, points):
                nominal_line(panel, nominal)
            draw_curves(panel, points, self.looks, list(rows["n"].unique()))
            log_x(panel, {n: f"{n:,}" for n in rows["n"]})
        return figure


class Plot(NamedTuple):
    name: str  # of its files, and of its method of the results
    draw: Callable[[Selection], Chart]
    in_report: Callable[[Selection], Any] = lambda selection: True
    needs: tuple[str, ...] = ()  # rows that have no value in these columns are left out
    where: Mapping[str, Any] = {}  # and so are those that do not have these values
    most_methods: int = MOST_METHODS
    lacks: tuple[str, ...] = ()  # rows that have a value in one of these columns are left out


def report_chart(scores: Scores, kind: Kind, plot: Plot) -> Chart | None:
    """Draw one of a kind's figures with its full caption, if it belongs in this study's report."""
    rows = _usable_rows(kind, plot, scores.frame(kind))
    selection = _select(scores, kind, plot, rows, {})
    if rows.empty or not plot.in_report(selection):
        return None
    caption, figure = styled(plot.draw)(selection)
    if selection.constants:
        caption = f"{selection.constants}. {caption}"
    if (count := rows["method"].nunique()) > plot.most_methods:
        caption += f" The first {plot.most_methods} of {count:,} methods are shown."
    return Chart(caption, figure)


def figure_of(scores: Scores, kind: Kind, plot: Plot, choice: Mapping[str, object]) -> Figure:
    """Draw one of a kind's figures. `choice` has the values to keep of some factors."""
    rows = _usable_rows(kind, plot, scores.frame(kind))
    if rows.empty:
        values = (f"{name} {value}" for name, value in plot.where.items())
        needs = listed([*plot.needs, *values, *(f"no {name}" for name in plot.lacks)])
        raise InputError(f"this study has no {kind.key.replace('_', ' ')} with {needs} to plot.")
    known = [x for x in (*CELL_COLUMNS, "method", "level", *scores.factors(kind)) if x in rows]
    for name in choice.keys() - set(known):
        raise InputError(f'this plot has no option "{name}". It has {listed(known, 20)}.')
    return styled(plot.draw)(_select(scores, kind, plot, rows, choice)).figure


def _usable_rows(kind: Kind, plot: Plot, frame: pd.DataFrame) -> pd.DataFrame:
    for name, value in plot.where.items():
        frame = frame[frame[name] == value]
    has_all = frame.reindex(columns=plot.needs).notna().all(axis=1)
    has_none = frame.reindex(columns=plot.lacks).isna().all(axis=1)
    frame = frame[(frame["replications"] > 0) & has_all & has_none]
    return frame.rename(columns={kind.label_column: "method"})


def _select(
    scores: Scores, kind: Kind, plot: Plot, usable: pd.DataFrame, choice: Mapping[str, Any]
) -> Selection:
    rows = chosen_rows(usable, choice)
    present = set(rows["method"])
    looks = [each for each in looks_of(usable["method"]).items() if each[0] in present]
    shown = dict(looks[: plot.most_methods])
    return Selection(scores, kind, rows[rows["method"].isin(shown)], shown)


def groups(rows: pd.DataFrame, columns: list[str], most: int) -> tuple[list[pd.DataFrame], str]:
    """Split rows into cells or SERIES. Keep at most `most`, with a sentence that says so."""
    numbers = rows.groupby(columns, sort=False, dropna=False).ngroup()
    count = int(numbers.max()) + 1
    what = "pairs of population and estimand" if columns == SERIES else "cells"
    omitted = f" {most} of the {count:,} {what} are shown, evenly spaced." if count > most else ""
    return [rows[numbers == each] for each in evenly_spaced(range(count), most)], omitted


def subtitled(titles: Sequence[str], subtitles: Sequence[str]) -> list[str]:
    """Return the titles of a row of panels for each title, with a column for each subtitle."""
    return [f"{title}: {each}".removeprefix(": ") for title in titles for each in subtitles]
