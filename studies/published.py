"""Compare coverlab's rates with the published tables and with an independent implementation.

Reads results/classic and results/long_run; writes results/published.md and results/independent.md.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from coverlab.report.table import Table, as_markdown

ROOT = Path(__file__).parent.parent
KEYS = ["population", "n", "estimand", "method", "level"]
RATES = ["miss_left", "miss_right", "coverage"]
LIMIT = 4
MISPRINTS = """\
Two published values appear to be wrong, and are compared as printed:

- Normal variance, n = 16, bootstrap-t, miss right 0.0016. An independent implementation gives
  0.014, and R's own `boott` 0.021 ± 0.004. The value equals the one in the percentile row,
  so it is probably a copying error. The error also affects the bootstrap-t row's coverage.
- Normal mean, n = 36, BCa: the row sums to 0.9998. Its coverage should read 0.9396."""


def z_score(ours, theirs, our_count, their_count):
    """Return a difference of rates divided by its standard error at the pooled rate."""
    pooled = theirs + (ours - theirs) * our_count / (our_count + their_count)
    error = np.sqrt(pooled * (1 - pooled) * (1 / our_count + 1 / their_count))
    return (ours - theirs) / error.where(ours != theirs, 1)


def side_by_side(theme, reference):
    """Return the reference's rows with our rates, and a z-score for each."""
    ours = pd.concat(map(pd.read_csv, sorted(ROOT.glob(f"results/{theme}/*/summary.csv"))))
    theirs = pd.read_csv(ROOT / "studies" / "data" / reference)
    both = theirs.merge(ours, on=KEYS, how="left", suffixes=("_theirs", ""), validate="1:1")
    if both.replications.isna().any():
        raise SystemExit(
            f"results/{theme} is missing rows of {reference}: run `make results-{theme}`."
        )
    counts = both.replications, both.replications_theirs
    for rate in RATES:
        both[f"{rate}_z"] = z_score(both[rate], both[f"{rate}_theirs"], *counts)
    return both


def tables(both):
    header = ["method", *(x for rate in RATES for x in (rate.replace("_", " "), "theirs", "z"))]
    for (population, n, estimand), cell in both.groupby(KEYS[:3], sort=False):
        rows = [
            [row["method"], *(text for rate in RATES for text in figures(row, rate))]
            for row in cell.to_dict("records")
        ]
        notes = [
            f"Not reproduced: {row['method']}, {rate.replace('_', ' ')}."
            for row in cell.to_dict("records")
            for rate in RATES
            if abs(row[f"{rate}_z"]) > LIMIT
        ]
        yield Table(f"{population}, n = {n}, {estimand}", header, rows, notes)


def figures(row, rate):
    return f"{row[rate]:.4f}", f"{row[f'{rate}_theirs']:.4f}", f"{row[f'{rate}_z']:+.1f}"


def write(name, title, both, remarks=()):
    sizes = both[[f"{rate}_z" for rate in RATES]].abs().to_numpy()
    within = sizes[sizes <= LIMIT]
    finding = (
        f"{within.size} of {sizes.size} rates agree within {LIMIT} combined Monte Carlo errors; "
        f"the largest z among them is {within.max():.1f}."
    )
    legend = (
        "z is our rate minus theirs, divided by the standard error of that difference at the "
        "pooled rate. Miss left: the whole 95% interval lies below the true value. Miss right: it "
        "lies above. The sources are in `studies/data/README.md`."
    )
    blocks = [f"# {title}", finding, legend, *remarks, *map(as_markdown, tables(both))]
    (ROOT / "results" / name).write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    print(f"results/{name}: {finding}")


if __name__ == "__main__":
    published = side_by_side("classic", "classic_tables.csv")
    write("published.md", "Comparison with the published tables", published, [MISPRINTS])
    independent = side_by_side("long_run", "long_run.csv")
    write("independent.md", "Comparison with an independent implementation", independent)
