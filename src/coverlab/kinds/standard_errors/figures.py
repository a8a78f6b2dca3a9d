"""Figures of standard errors."""

from coverlab.report.canvas import Chart, nominal_line, panels
from coverlab.report.figures import SERIES, Plot, Selection, groups
from coverlab.report.labels import inches_of, literals
from coverlab.spec.cells import CELL_COLUMNS

_MOST_CELLS = 6


def errors_by_method(chosen: Selection) -> Chart:
    cells, omitted = groups(chosen.rows, CELL_COLUMNS, _MOST_CELLS)
    names = literals(chosen.styles)
    places = {label: place for place, label in enumerate(chosen.styles)}
    titles, height = [chosen.title(rows) for rows in cells], 0.2 * len(names) + 0.2
    labels = "estimated ÷ true standard error: mean ± sd over samples", ""
    figure, axes = panels(titles, 2, height, labels, left=inches_of(names) + 0.25)
    for i, (panel, rows) in enumerate(zip(axes, cells, strict=True)):
        panel.axvline(1, color="0.2", linestyle="--", linewidth=0.6)
        for style, own in chosen.by_method(rows):
            y, mean = own["method"].map(places), 1 + own["relative_bias"]
            margin = mean * own["cv"].fillna(0)
            panel.hlines(y, mean - margin, mean + margin, color=style.colour)
            panel.plot(mean, y, style.marker, color=style.colour)
        panel.set_yticks(range(len(names)), [""] * len(names) if i % 2 else names)
        panel.set_ylim(len(names) - 0.5, -0.5)
    caption = (
        "The estimated standard error divided by the true standard error. Each point is the mean "
        "over samples, and its bar extends one standard deviation on each side. A good estimator "
        "has a short bar centred on the dashed line."
    )
    return Chart(caption + omitted, figure)


def errors_by_n(chosen: Selection) -> Chart:
    series, omitted = groups(chosen.rows, SERIES, 3)
    measures = "relative_bias", "relative_rmse"
    figure = chosen.against_n(series, measures, "% of the true standard error")
    for panel in figure.axes:
        nominal_line(panel, 0)
        panel.yaxis.set_major_formatter(lambda share, _: f"{100 * share:z.6g}".replace("-", "−"))
    caption = (
        "The bias and the root mean squared error of each standard error against the sample size, "
        "with 95% Monte Carlo limits. For a consistent estimator, both converge to 0."
    )
    return Chart(caption + omitted, figure)


PLOTS = (
    Plot("standard_errors", errors_by_method, needs=("relative_bias",)),
    Plot(
        "standard_errors_by_n", errors_by_n, lambda x: x.rows["n"].nunique() > 2, ("relative_bias",)
    ),
)
