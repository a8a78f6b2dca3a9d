"""The rows of a table that a figure shows, and what figures of any kind share."""

import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coverlab.core.arrays import Floats
from coverlab.errors import InputError
from coverlab.report.canvas import Chart, Look, dodged, log_x, looks_of, spread, styled
from coverlab.report.pivot import setting_text
from coverlab.report.rounding import listed
from coverlab.report.scores import Scores, lines_of, main_level
from coverlab.scoring.rates import limits_of
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.spec.kind import Kind
from coverlab.spec.layouts import chosen_rows
from coverlab.store.stored import StoredRow

MOST_METHODS = 12  # as many as there are colours
SERIES = ["population", "estimand"]
PAIRS = "pairs of population and estimand"


@dataclass(frozen=True)
class Selection:
    scores: Scores
    kind: Kind
    rows: pd.DataFrame  # with their labels in the column `method`
    looks: dict[str, Look]  # of the methods in `rows`, in the study's order
    omitted: str = ""  # a sentence on the methods that did not fit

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
        """Name a panel by what tells it from the others. The caption has the rest."""
        varying = [name for name in columns if self.rows[name].nunique() > 1]
        return ", ".join(setting_text(name, rows[name].iloc[0]) for name in varying)

    @property
    def constants(self) -> str:
        names = [name for name in CELL_COLUMNS if self.rows[name].nunique() == 1]
        return ", ".join(filter(None, (setting_text(x, self.rows[x].iloc[0]) for x in names)))

    def dodged(self, rows: pd.DataFrame, x: str) -> Iterator[tuple[Look, pd.DataFrame, Floats]]:
        """Like `by_method`, with each one's places on a log scale."""
        for i, (look, own) in enumerate(self.by_method(rows.sort_values(x))):
            yield look, own, dodged(own[x].to_numpy(float), list(rows[x]), i, len(self.looks))

    def stored_rows(self, rows: pd.DataFrame) -> Iterator[StoredRow]:
        """Read the replications behind some of one cell's rows."""
        lines = lines_of(rows.rename(columns={"method": self.kind.label_column}))
        return (row.scored() for row in self.scores.rows_behind(self.kind, lines))

    def by_method(self, rows: pd.DataFrame) -> Iterator[tuple[Look, pd.DataFrame]]:
        for label, look in self.looks.items():
            yield look, rows[rows["method"] == label]


class Plot(NamedTuple):
    name: str  # of its files, and of its method of the results
    draw: Callable[[Selection], Chart]
    in_report: Callable[[Selection], Any] = lambda selection: True
    needs: tuple[str, ...] = ()  # rows that have no value in these columns are left out
    where: Mapping[str, Any] = {}  # and so are those that do not have these values


def plots_of(kind: Kind) -> list[Plot]:
    return list(pkgutil.resolve_name(kind.plots)) if kind.plots else []


def charts_of(scores: Scores, kind: Kind) -> Iterator[tuple[str, Chart]]:
    """Yield the figures that a kind adds to the report, by name."""
    frame = scores.frame(kind)
    for plot in plots_of(kind):
        if (selection := _select(scores, kind, plot, frame, {})) and plot.in_report(selection):
            caption, figure = styled(plot.draw)(selection)
            shared = selection.constants
            yield plot.name, Chart(f"{shared}. {caption}" if shared else caption, figure)


def figure_of(scores: Scores, kind: Kind, plot: Plot, /, **choice: Any) -> Figure:
    if selection := _select(scores, kind, plot, scores.frame(kind), choice):
        return styled(plot.draw)(selection).figure
    needs = listed([*plot.needs, *(f"{name} {value}" for name, value in plot.where.items())])
    raise InputError(f"this study has no {kind.key.replace('_', ' ')} with {needs} to plot.")


def _select(
    scores: Scores, kind: Kind, plot: Plot, frame: pd.DataFrame, choice: Mapping[str, Any]
) -> Selection | None:
    for name, value in plot.where.items():
        frame = frame[frame[name] == value]
    frame = frame[frame["replications"] > 0] if "replications" in frame else frame
    rows = frame = frame.dropna(subset=list(plot.needs)).rename(
        columns={kind.label_column: "method"}
    )
    if frame.empty:
        return None
    known = [x for x in (*CELL_COLUMNS, "method", "level", *scores.factors(kind)) if x in rows]
    for name in choice.keys() - set(known):
        raise InputError(f'this plot has no option "{name}". It has {listed(known, 20)}.')
    rows = chosen_rows(rows, choice)
    present = set(rows["method"])
    looks = [each for each in looks_of(frame["method"]).items() if each[0] in present]
    shown = dict(looks[:MOST_METHODS])
    omitted = f" The first {MOST_METHODS} of {len(looks):,} methods are shown."
    rows = rows[rows["method"].isin(shown)]
    return Selection(scores, kind, rows, shown, omitted if looks[MOST_METHODS:] else "")


def groups(
    rows: pd.DataFrame, columns: list[str], most: int, what: str
) -> tuple[list[pd.DataFrame], str]:
    """Split rows by some columns. Of too many groups keep a few, and say so in a sentence."""
    numbers = rows.groupby(columns, sort=False, dropna=False).ngroup()
    count = int(numbers.max()) + 1
    omitted = f" {most} of the {count:,} {what} are shown, evenly spaced." if count > most else ""
    return [rows[numbers == each] for each in spread(range(count), most)], omitted


def against_n(panel: Axes, rows: pd.DataFrame, name: str, selection: Selection) -> None:
    """Draw a column against the sample size, with its 95% Monte Carlo limits."""
    for look, own, x in selection.dodged(rows, "n"):
        trials = own["replications"] * (name in selection.kind.rates)
        panel.plot(x, own[name], color=look.colour, marker=look.marker)
        panel.vlines(x, *limits_of(own[name], own[f"{name}_mcse"], trials), color=look.colour)
    log_x(panel, {n: f"{n:,}" for n in rows["n"]})
