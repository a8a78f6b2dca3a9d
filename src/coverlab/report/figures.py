"""Curves of a measure, and the choice of rows for a kind's own figures."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coverlab.errors import InputError
from coverlab.report.canvas import (
    Chart,
    CurveStyle,
    NotebookFigure,
    dodged,
    evenly_spaced,
    legend_of,
    log_x,
    nominal_line,
    panels,
    styled,
    styles_of,
)
from coverlab.report.labels import inches_of, literals, thin_ticks
from coverlab.report.rounding import listed
from coverlab.report.scores import Scores, lines_of, main_level
from coverlab.report.wording import setting_text, title_of
from coverlab.scoring import limits_of
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.spec.kind import Kind
from coverlab.spec.layouts import (
    MEASURE,
    chosen_rows,
    with_values,
)

MOST_METHODS = 12  # as many as there are colours
MOST_CELLS = 12  # with a panel each
SERIES = ["population", "estimand"]
VALUES = ["value", "_low", "_high"]
_MOST_MARKERS = 20  # a curve with more points has a band instead of error bars


def draw_curves(
    panel: Axes,
    points: pd.DataFrame,
    styles: dict[str, CurveStyle],
    places: Sequence[float],
    is_log: bool = True,
    is_joined: bool = True,
) -> None:
    """Draw a measure against a factor, with its 95% Monte Carlo limits.

    `points` has the columns `curve`, `x` and VALUES. `places` are all the values of x on this axis.
    """
    for i, (name, style) in enumerate(styles.items()):
        own = points[points["curve"] == name].sort_values("x")
        x, y, low, high = own[["x", *VALUES]].to_numpy(float).T
        if len(places) > _MOST_MARKERS and is_joined:
            panel.fill_between(x, low, high, color=style.colour, alpha=0.2, lw=0)
            marked = marked_points(len(places), i, len(styles))
            panel.plot(x, y, color=style.colour, lw=0.8, marker=style.marker, markevery=marked)
        else:
            x = dodged(x, places, i, len(styles), is_log)
            panel.plot(x, y, color=style.colour, marker=style.marker, ls="-" if is_joined else "")
            panel.vlines(x, low, high, color=style.colour, linewidth=0.8)


def with_limits(long: pd.DataFrame) -> pd.DataFrame:
    """Add the 95% Monte Carlo limits of each value."""
    low, high = limits_of(long["value"], long["mcse"], long["_trials"])
    return long.assign(_low=low, _high=high)


def nominal_values(kind: Kind, long: pd.DataFrame) -> set[float]:
    variants = long.reindex(columns=[MEASURE, "level", "side"]).drop_duplicates()
    values = (
        nominal(level, side)
        for name, level, side in variants.to_numpy()
        if (nominal := kind.measure(name).nominal)
    )
    return {value for value in values if not math.isnan(value)}  # as for a mean over levels


def marked_points(points: int, curve: int, curves: int) -> tuple[int, int]:
    """Mark a few points, different ones on each curve, so that coinciding curves stay visible."""
    step = max(points // 5, curves)
    return curve * step // curves, step


@dataclass(frozen=True)
class Selection:
    """The rows of a kind's table that one of its own figures shows."""

    scores: Scores
    kind: Kind
    rows: pd.DataFrame  # with their labels in the column `method`
    styles: dict[str, CurveStyle]  # of the methods in `rows`, in the study's order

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
        """Read the replications of some of one cell's rows, as the kind's `row_type`."""
        lines = lines_of(rows.rename(columns={"method": self.kind.label_column}))
        return (row.scored() for row in self.scores.read_rows(self.kind, lines))

    def by_method(self, rows: pd.DataFrame) -> Iterator[tuple[CurveStyle, pd.DataFrame]]:
        for label, style in self.styles.items():
            yield style, rows[rows["method"] == label]

    def points(self, rows: pd.DataFrame, measure: str) -> pd.DataFrame:
        """Return a measure of some rows for `draw_curves`, with n as x."""
        long = with_values(rows, ["level", "side"], measure, self.kind)
        return with_limits(long).assign(curve=rows["method"], x=rows["n"])

    def by_cell_and_method(
        self, cells: list[pd.DataFrame], x_label: str
    ) -> tuple[NotebookFigure, list[Axes]]:
        """Return a figure with a panel for each cell, and in each a line for each method."""
        names = literals(self.styles, 32)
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
        labels, legend = ("sample size n", y_label), [*legend_of(self.styles), *legend]
        figure, axes = panels(titles, columns, height, labels, gap=0.5, legend=legend)
        for panel, (rows, measure) in zip(axes, itertools.product(series, measures), strict=True):
            points = self.points(rows, measure)
            for nominal in nominal_values(self.kind, points):
                nominal_line(panel, nominal)
            draw_curves(panel, points, self.styles, list(rows["n"].unique()))
            log_x(panel, {n: f"{n:,}" for n in rows["n"]})
        return figure


class Plot(NamedTuple):
    name: str  # of its files, and of its `plot_*` method
    draw: Callable[[Selection], Chart]
    in_report: Callable[[Selection], Any] = lambda selection: True
    needs: tuple[str, ...] = ()  # rows that have no value in these columns are left out
    where: Mapping[str, Any] = {}  # rows that do not have these values are left out
    most_methods: int = MOST_METHODS
    excludes: tuple[str, ...] = ()  # rows that have a value in one of these columns are left out


def report_chart(scores: Scores, kind: Kind, plot: Plot) -> Chart | None:
    """Draw one of a kind's figures with its full caption, if it belongs in this study's report."""
    rows = _usable_rows(kind, plot, scores.frame(kind))
    selection = _select(scores, kind, plot, rows, {})
    if rows.empty or not plot.in_report(selection):
        return None
    caption, figure = _drawn(plot, selection)
    if selection.constants:
        caption = f"Results for {selection.constants}. {caption}"
    if (count := rows["method"].nunique()) > plot.most_methods:
        caption += f" The first {plot.most_methods} of {count:,} methods are shown."
    return Chart(caption, figure)


def figure_of(scores: Scores, kind: Kind, plot: Plot, choice: Mapping[str, object]) -> Figure:
    """Draw one of a kind's figures. `choice` has the values to keep of some factors."""
    rows = _usable_rows(kind, plot, scores.frame(kind))
    if rows.empty:
        values = (f"{name} {value}" for name, value in plot.where.items())
        needs = listed([*plot.needs, *values, *(f"no {name}" for name in plot.excludes)])
        raise InputError(f"this study has no {kind.key.replace('_', ' ')} with {needs} to plot.")
    known = [x for x in (*CELL_COLUMNS, "method", "level", *scores.factors(kind)) if x in rows]
    for name in choice.keys() - set(known):
        raise InputError(f'this plot has no factor "{name}". It has {listed(known, 20)}.')
    return _drawn(plot, _select(scores, kind, plot, rows, choice)).figure


@styled
def _drawn(plot: Plot, selection: Selection) -> Chart:
    chart = plot.draw(selection)
    thin_ticks(chart.figure)
    return chart


def _usable_rows(kind: Kind, plot: Plot, frame: pd.DataFrame) -> pd.DataFrame:
    for name, value in plot.where.items():
        frame = frame[frame[name] == value]
    has_all = frame.reindex(columns=plot.needs).notna().all(axis=1)
    has_none = frame.reindex(columns=plot.excludes).isna().all(axis=1)
    frame = frame[(frame["replications"] > 0) & has_all & has_none]
    return frame.rename(columns={kind.label_column: "method"})


def _select(
    scores: Scores, kind: Kind, plot: Plot, usable: pd.DataFrame, choice: Mapping[str, Any]
) -> Selection:
    rows = chosen_rows(usable, choice)
    present = set(rows["method"])
    styles = [each for each in styles_of(usable["method"]).items() if each[0] in present]
    shown = dict(styles[: plot.most_methods])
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
