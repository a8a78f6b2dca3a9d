"""What all figures share: style, colours, safe text, a grid of panels and reproducible files.

Margins are set in inches. Matplotlib's layout engines would draw each figure several times over.
"""

import functools
import io
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from coverlab.core.arrays import Floats
from coverlab.errors import InputError
from coverlab.report.labels import POINTS, inches_of, literals
from coverlab.store.folder import write_atomically

WIDTH = 7.0  # inches: two columns of a journal
LEFT = 0.65  # inches, for the labels of the y axis
_NARROWEST = 0.7  # inches for a panel. With many columns, the figure gets wider
BAND_GREY = "0.88"
NOMINAL: dict[str, Any] = {"color": "0.2", "linestyle": "--", "linewidth": 0.6}
_STYLE = {
    "font.size": POINTS,
    "axes.titlesize": POINTS,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # fixed, so that no time is spent placing titles
    "figure.labelsize": POINTS + 0.5,
    "legend.frameon": False,
    "lines.linewidth": 1.0,
    "lines.markersize": 4,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}
# Okabe and Ito's colours without yellow, then some of Tol's muted ones. Markers differ too.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255"),
    *("#999933", "#332288", "#44AA99", "#AA4499", "#999999"),
)
_MARKERS = "os^DvPX"
_UNDATED: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": None}},
    "pdf": {"metadata": {"CreationDate": None, "Creator": "coverlab", "Producer": "Matplotlib"}},
}

P = ParamSpec("P")
T = TypeVar("T")


def styled(draw: Callable[P, T]) -> Callable[P, T]:
    """Draw in coverlab's style, without using or changing the user's Matplotlib settings."""

    @functools.wraps(draw)
    def in_style(*arguments: P.args, **options: P.kwargs) -> T:
        with matplotlib.style.context(["default", _STYLE]):
            return draw(*arguments, **options)

    return in_style


class NotebookFigure(Figure):
    """A Figure that a notebook shows without pyplot."""

    @styled
    def as_bytes(self, format: str) -> bytes:
        """Return a PNG or PDF file whose bytes depend on the figure alone."""
        file = io.BytesIO()
        self.savefig(file, format=format, **_UNDATED[format])
        return file.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.as_bytes("png"), {"width": round(100 * self.get_figwidth())}


class Chart(NamedTuple):
    caption: str
    figure: NotebookFigure


class CurveStyle(NamedTuple):
    colour: str
    marker: str


def styles_of(labels: Iterable[str]) -> dict[str, CurveStyle]:
    """Give each label its colour and marker, by its position in the study."""
    return {
        label: CurveStyle(_COLOURS[i % len(_COLOURS)], _MARKERS[i % len(_MARKERS)])
        for i, label in enumerate(dict.fromkeys(labels))
    }


def panel_width(columns: int, left: float, gap: float, wide: bool = False) -> float:
    total = WIDTH if wide or columns > 1 else 5.2
    return max((total - left - 0.2 - gap * (columns - 1)) / columns, _NARROWEST)


def panels(
    titles: Sequence[str],
    columns: int,
    height: float,
    labels: tuple[str, str],
    *,
    left: float = LEFT,
    gap: float = 0.22,
    legend: Sequence[tuple[str, Artist]] = (),
    wide: bool = False,
    below: float = 0,
) -> tuple[NotebookFigure, list[Axes]]:
    """Return a titled panel, `height` inches high, for each title. `labels` name the axes.

    `below` is extra room for the tick labels.
    """
    columns = min(columns, len(titles))
    rows, width = math.ceil(len(titles) / columns), panel_width(columns, left, gap, wide)
    total = left + 0.2 + columns * (width + gap) - gap
    texts = literals(titles, int(15 * (width + gap / 2)), 3)
    step = height + below + 0.42 + 0.135 * max(text.count("\n") + bool(text) for text in texts)
    names = literals((name for name, _ in legend), 60)
    across = max(int((total - 0.2) / (inches_of(["", *names]) + 0.55)), 1)
    lines = math.ceil(len(names) / across)
    foot = 0.25 + 0.18 * lines + 0.1 * bool(lines)
    tall = rows * step + foot
    figure = NotebookFigure(figsize=(total, tall))
    axes = []
    for i, text in enumerate(texts):
        x, y = left + i % columns * (width + gap), tall - (i // columns + 1) * step + 0.27 + below
        axes.append(figure.add_axes((x / total, y / tall, width / total, height / tall)))
        axes[-1].set_title(text)
        for axis in (axes[-1].xaxis, axes[-1].yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            axis.set_label_coords(0, 0)  # as for the title
    middle = (left + total - 0.2) / 2 / total
    figure.supxlabel(labels[0], x=middle, y=(foot - 0.17) / tall)
    figure.supylabel(labels[1], x=0.06 / total, y=(foot + tall) / 2 / tall)
    if legend:
        handles = [handle for _, handle in legend]
        shown = figure.legend(
            handles, ["x"] * len(names), loc="lower center", ncols=math.ceil(len(names) / lines)
        )
        for entry, name in zip(shown.get_texts(), names, strict=True):
            entry.set_text(name)  # afterwards, since a legend may drop a label that starts with _
    return figure, axes


def save_figure(figure: NotebookFigure, path: Path) -> None:
    if path.suffix.lower() not in (".pdf", ".png"):
        raise InputError(f"{path}: the name must end in .pdf or .png.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}.")
    write_atomically(path, figure.as_bytes(path.suffix[1:].lower()))


def legend_of(
    styles: dict[str, CurveStyle], line: Literal["-", ""] = "-"
) -> list[tuple[str, Artist]]:
    return [
        (label, Line2D([], [], color=curve_style.colour, marker=curve_style.marker, linestyle=line))
        for label, curve_style in styles.items()
    ]


def nominal_line(panel: Axes, height: float) -> None:
    panel.axhline(height, **NOMINAL)


def percent_ticks() -> FuncFormatter:
    """Label shares as percentages without their sign."""
    return FuncFormatter(lambda share, _: f"{100 * abs(share):.6g}")


def evenly_spaced(items: Sequence[T], most: int) -> list[T]:
    """Return at most `most` items, evenly spaced, with the first and the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(i * (len(items) - 1) / max(most - 1, 1))] for i in range(most)]


def log_x(panel: Axes, ticks: dict[float, str]) -> None:
    """Use a log scale, and label a subset of the ticks that are far enough apart to read."""
    places, kept = sorted(ticks), list[float]()
    for place in evenly_spaced(places, 12):
        if not kept or place / kept[-1] >= (places[-1] / places[0]) ** (1 / 9):
            kept.append(place)
    panel.set_xscale("log")
    panel.set_xticks(kept, [ticks[place] for place in kept])
    panel.xaxis.set_minor_locator(NullLocator())


def dodged(x: Floats, places: Sequence[float], curve: int, curves: int, log: bool = True) -> Floats:
    """Shift one of several curves a little, so that their error bars do not hide each other."""
    scaled = np.unique(np.log(places) if log else places)
    gap, extent = (np.diff(scaled).min(), np.ptp(scaled)) if scaled.size > 1 else (1, 8)
    shift = (curve - (curves - 1) / 2) * min(0.4 * gap / curves, extent / 60)
    return np.asarray(x * np.exp(shift) if log else x + shift)
