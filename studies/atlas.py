"""Write docs/findings/which-interval.md and its figures from results/atlas."""

import textwrap
from pathlib import Path

import numpy as np
import pandas as pd

from coverlab.report.canvas import BAND_GREY, legend_of, panels, styled, styles_of
from coverlab.report.rounding import listed
from coverlab.report.table import Table, as_markdown

ROOT = Path(__file__).parent.parent
ATLAS = ROOT / "results" / "atlas"
ESTIMANDS = ["mean", "variance", "median"]
NOMINAL = 0.025
THEORY = {"standard": -0.5, "percentile": -0.5, "bca": -1, "abc": -1, "bootstrap_t": -1}
SHOWN = {
    "mean": ["student_t", "percentile", "bca", "bootstrap_t", "tuned"],
    "variance": ["percentile", "bca", "bootstrap_t_log", "bonett", "tuned"],
    "median": ["basic", "percentile", "bca", "nyblom", "order_statistic"],
}
CAVEAT = (
    "[On real data](real-data.md) most methods are less accurate, and some change places in the "
    "ranking. For your own data, [`coverlab advise`](../how-to/own-data.md) runs a similar study "
    "at your sample size."
)
TERMS = """\
- A **setting** is one population at one sample size.
- The **tail error** is the absolute difference between a [miss rate](../reference/glossary.md) and
  its nominal 2.5%, in percentage points, averaged over both tails and all settings.
- The **worst tail** is the largest miss rate on either side.
- A method is **safe** in a setting if, for both tails, the upper 95% Wilson limit of the miss rate
  is at most 3.75%. The figures shade the range from 1.25% to 3.75%.
- The **relative width** is the method's median width divided by the width of the oracle interval,
  which uses the true sampling distribution. The tables show its median over the settings."""


def paragraph(text):
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def read(pattern):
    rows = pd.concat(
        map(pd.read_csv, sorted(ATLAS.glob(f"{pattern}/summary.csv"))), ignore_index=True
    )
    tails = rows[["miss_left", "miss_right"]].add(rows.failed / 2, axis=0)
    return rows.assign(
        worst=tails.max(axis=1),
        error=(tails - NOMINAL).abs().mean(axis=1),
        safe=rows[["miss_left_high", "miss_right_high"]].max(axis=1) + rows.failed / 2
        <= 1.5 * NOMINAL,
    )


def all_rows():
    """Return one row per setting and method, from the study with the most replications."""
    rows = pd.concat([read("sizes_*"), read("tables_*")], ignore_index=True).query(
        "method != 'exact'"
    )
    keys = ["estimand", "population", "n", "method"]
    return rows.loc[rows.groupby(keys, sort=False).replications.idxmax()]


def percent(share):
    return f"{100 * share:.1f}%"


def overall(rows):
    """Rank the methods by their tail error, averaged over the given rows."""
    lines = rows.groupby("method").agg(
        error=("error", "mean"),
        worst=("worst", "max"),
        coverage=("coverage", "min"),
        width=("width_ratio", "median"),
        safe=("safe", "sum"),
        count=("safe", "size"),
    )
    return lines.sort_values("error")


def ranking_at_all_sizes(rows):
    """Rank the methods that ran at every sample size."""
    return overall(rows.groupby("method").filter(lambda x: x.n.nunique() == rows.n.nunique()))


def ranking_table(title, lines):
    header = [
        "method",
        "tail error (points)",
        "worst tail",
        "lowest coverage",
        "relative width",
        "safe settings",
    ]
    rows = [
        [
            name,
            f"{100 * x.error:.2f}",
            percent(x.worst),
            percent(x.coverage),
            f"{x.width:.2f}",
            f"{x.safe:.0f} of {x['count']:.0f}",
        ]
        for name, x in lines.iterrows()
    ]
    return Table(title, header, rows)


def choice(cell):
    """Name the narrowest safe method of a setting, or the best method if none is safe."""
    safe = cell[cell.safe & np.isfinite(cell.width_median)]
    if len(safe):
        return safe.method[safe.width_median.idxmin()]
    best = cell.loc[cell.worst.idxmin()]
    return f"NONE ({best.method}: {percent(best.worst)})"


def choices_table(rows):
    grid = {key: choice(cell) for key, cell in rows.groupby(["population", "n"], sort=False)}
    populations, sizes = rows.population.unique(), sorted(rows.n.unique())
    lines = [[str(n), *(grid[population, n] for population in populations)] for n in sizes]
    table = Table(
        "The narrowest safe method", ["n", *populations], lines, text_columns=tuple(range(1, 9))
    )
    hopeless = {p: [str(n) for n in sizes if grid[p, n].startswith("NONE")] for p in populations}
    return table, [f"{p} at n = {listed(ns)}" for p, ns in hopeless.items() if ns]


def subsection(table):
    return "#" + as_markdown(table)


def nearest(lines):
    """Name the most accurate method, and any whose tail error is within 0.05 points of it."""
    best = lines[lines.error < lines.error.min() + 0.0005]
    names = [
        f"**`{name}`** (tail error {100 * x.error:.2f} points, safe in {x.safe:.0f} of "
        f"{x['count']:.0f} settings, relative width {x.width:.2f})"
        for name, x in best.iterrows()
    ]
    return f"the most accurate {'methods are' if len(names) > 1 else 'method is'} {listed(names)}."


def section(estimand, rows):
    everywhere = ranking_at_all_sizes(rows)
    small = overall(rows.query("n in (16, 36) and population != 'lognormal'"))
    choices, hopeless = choices_table(rows)
    bca = everywhere.loc["bca"]
    advice = (
        f"Over all settings, {nearest(everywhere)} BCa has a tail error of {100 * bca.error:.2f} "
        f"points, and is safe in {bca.safe:.0f} settings. At n = 16 and 36, where the expensive "
        f"methods also ran, {nearest(small)}"
    )
    warning = (
        f"**No method is shown to be safe** in these settings: {'; '.join(hopeless)}. There the "
        "table shows NONE, followed by the method with the smallest worst tail, and that miss rate."
        if hopeless
        else "Every setting has a safe method."
    )
    figure = f"![The larger of the two miss rates against n](../../results/atlas/{estimand}.png)"
    return [
        f"## The {estimand}",
        paragraph(advice),
        figure,
        subsection(choices),
        paragraph(warning),
        subsection(ranking_table("All sizes and populations", everywhere)),
        subsection(ranking_table("n = 16 and 36, without the lognormal", small)),
    ]


def log_sizes(axes, sizes):
    axes.set_xscale("log")
    axes.set_xticks(sizes, map(str, sizes))
    axes.minorticks_off()


@styled
def worst_tails(estimand, rows):
    styles, populations = styles_of(SHOWN[estimand]), rows.population.unique()
    labels = "n", f"worse tail's miss rate for the {estimand}, %"
    figure, all_axes = panels(populations, 3, 1.5, labels, gap=0.4, legend=legend_of(styles))
    for axes, population in zip(all_axes, populations, strict=True):
        axes.axhspan(50 * NOMINAL, 150 * NOMINAL, color=BAND_GREY, linewidth=0)
        for method, style in styles.items():
            own = rows[(rows.method == method) & (rows.population == population)].sort_values("n")
            axes.plot(own.n, 100 * own.worst, color=style.colour, marker=style.marker)
        axes.set_ylim(bottom=0)
        log_sizes(axes, sorted(rows.n.unique()))
    return figure


def slope(rows):
    """Fit log(miss left - nominal) on log n, weighted by its Monte Carlo error."""
    excess = rows.miss_left - NOMINAL
    fit = np.polyfit(
        np.log(rows.n), np.log(excess), 1, w=excess / rows.miss_left_mcse, cov="unscaled"
    )
    (value, _), covariance = fit
    return value, np.sqrt(covariance[0, 0])


@styled
def order_figure(rows):
    styles = styles_of(THEORY)
    figure, (axes,) = panels(
        [""], 1, 2.6, ("n", "miss left minus 2.5%, points"), legend=legend_of(styles)
    )
    for method, style in styles.items():
        own = rows[rows.method == method]
        excess, error = 100 * (own.miss_left - NOMINAL), 100 * own.miss_left_mcse
        axes.errorbar(own.n, excess, error, color=style.colour, marker=style.marker)
    axes.set_yscale("log")
    axes.set_yticks(ticks := [0.1, 0.3, 1, 3, 10], map(str, ticks))
    log_sizes(axes, sorted(rows.n.unique()))
    return figure


def order_section(rows):
    lines = [
        [
            method,
            f"{theory:g}",
            *("{:.2f} ± {:.2f}".format(*slope(x)) for x in (own, own[own.n >= 36])),
        ]
        for method, theory in THEORY.items()
        for own in [rows[rows.method == method]]
    ]
    question = (
        "How fast does a miss rate converge to its nominal value? In theory, as n → ∞, the "
        "difference decreases as 1/√n for a first-order accurate method, and as 1/n for a "
        "second-order accurate method. On log scales, these rates are slopes of -0.5 and -1."
    )
    design = (
        "[A separate study](../../results/atlas/order_of_accuracy/tables.md) estimates the slopes "
        f"for the mean of an exponential population, with {rows.replications.max():,} "
        "replications. Each slope is from a weighted least-squares regression of log(miss left "
        "minus 2.5%) on log n, and is shown with its Monte Carlo error. No slope is fitted for "
        "miss right: at these sample sizes, its difference from 2.5% is too small to measure "
        "well, or increases with n before it decreases."
    )
    largest = rows.n.max()
    header = ["method", "theory", f"n = {rows.n.min()} to {largest}", f"n = 36 to {largest}"]
    figure = (
        "![Miss left minus 2.5% against n, on log scales]"
        "(../../results/atlas/order_of_accuracy.png)"
    )
    table = subsection(Table("Slopes", header, lines))
    return ["## Order of accuracy", paragraph(question), paragraph(design), figure, table]


def introduction(rows):
    best = [
        f"`{ranking_at_all_sizes(rows[rows.estimand == estimand]).index[0]}` for a {estimand}"
        for estimand in ESTIMANDS
    ]
    answer = (
        "Which 95% interval comes closest to its nominal level on independent data? This page, "
        "the *atlas*, compares the methods on five textbook populations. The most accurate "
        f"methods overall are {listed(best)}."
    )
    counts = listed([f"{count:,}" for count in sorted(rows.replications.unique())])
    design = (
        f"The populations are {listed(list(rows.population.unique()))}, where t3 is Student's t "
        f"with 3 degrees of freedom. Sample sizes range from {rows.n.min()} to {rows.n.max()}. "
        f"The studies use {counts} replications. `double` ran only at n = 16 and 36, and not on "
        "the lognormal. Methods with nested standard errors ran only up to n = 64. `exact` is "
        "omitted from the comparisons, because it is given the population's family of "
        "distributions. If you know the family, use `exact`."
    )
    tables = [f"[{x}](../../results/atlas/sizes_{x}/tables.md)" for x in ESTIMANDS]
    source = (
        "`make atlas` runs the studies in `configs/atlas/` and generates this page. The results "
        f"are in `results/atlas/`, with tables by sample size for the {listed(tables)}."
    )
    return [
        "# Which interval should I use?",
        *map(paragraph, [answer, CAVEAT]),
        "## How the methods are compared",
        *map(paragraph, [design, source]),
        TERMS,
    ]


if __name__ == "__main__":
    rows, order = all_rows(), read("order_of_accuracy")
    blocks = introduction(rows)
    for estimand in ESTIMANDS:
        own = rows[rows.estimand == estimand]
        blocks += section(estimand, own)
        (ATLAS / f"{estimand}.png").write_bytes(worst_tails(estimand, own).as_bytes("png"))
    (ATLAS / "order_of_accuracy.png").write_bytes(order_figure(order).as_bytes("png"))
    page = "\n\n".join([*blocks, *order_section(order)]) + "\n"
    (ROOT / "docs" / "findings" / "which-interval.md").write_text(page, encoding="utf-8")
