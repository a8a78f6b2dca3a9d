"""Simulate on each quantile table and on its raw column, and write results/real/fidelity.md."""

from pathlib import Path

import numpy as np
import pandas as pd

import coverlab
from coverlab.report.table import Table, as_markdown
from studies.real.columns import LISTED, columns

PAGE = Path(__file__).parents[2] / "results" / "real" / "fidelity.md"
REPLICATIONS, RESAMPLES = 10_000, 199
MOST_SKEWED = 5
KEYS = ["population", "n", "estimand", "method"]
RATES = ["miss_left", "miss_right", "coverage"]
METHODS = {
    "mean": ["student_t", "bootstrap_t"],
    "variance": ["bonett"],
    "median": ["order_statistic", "nyblom"],
}
LEGEND = (
    f"Each table and its raw column were sampled {REPLICATIONS:,} times, independently, at n = 10, "
    f"30 and 100. The bootstrap has {RESAMPLES} resamples. z is the difference between two "
    "coverages of a 95% interval, divided by its Monte Carlo error. If the tables represent their "
    "columns well, the root mean square of z is near 1, and |z| exceeds 3 in about 0.3% of the "
    "rows."
)


def summary(populations):
    cells = [{"estimand": estimand, "methods": some} for estimand, some in METHODS.items()]
    study = {"population": populations, "n": [10, 30, 100], "cells": cells}
    study |= {"replications": REPLICATIONS, "resamples": RESAMPLES}
    return coverlab.run(study, out=None).summary.set_index(KEYS)


def compared():
    raw = columns("benchmark")
    tables = summary([{"name": "real", "data": name, "label": name} for name in raw])
    originals = summary([{"name": values, "label": name} for name, values in raw.items()])
    gaps = tables.coverage - originals.coverage
    errors = np.hypot(tables.coverage_mcse, originals.coverage_mcse)
    rows = pd.concat([tables[RATES].add_prefix("table_"), originals[RATES]], axis=1)
    rows = rows.assign(gap=gaps, z=gaps / errors, band=tables["population.skewness"]).reset_index()
    return rows.assign(skewness=rows.population.map(LISTED.skewness.abs())).sort_values("skewness")


def overview(rows, by):
    lines = [
        [
            ", ".join(key),
            f"{len(some):,}",
            f"{some.gap.mean():+.4f}",
            f"{some.gap.abs().max():.4f}",
            f"{np.sqrt(np.mean(some.z**2)):.2f}",
            f"{np.sum(some.z.abs() > 3)}",
        ]
        for key, some in rows.groupby(by, sort=by != ["band"])
    ]
    header = ["", "rows", "mean difference", "largest", "root mean square of z", "beyond ±3"]
    return Table(f"Coverage on the table minus coverage on the column, by {by[-1]}", header, lines)


def most_skewed(rows):
    names = rows.population.unique()[-MOST_SKEWED:]
    some = rows[rows.population.isin(names) & rows.method.isin(["bootstrap_t", "bonett"])]
    some = some.sort_values(["skewness", *KEYS[1:]])
    lines = [
        [
            *(str(x[key]) for key in KEYS),
            *(f"{x[prefix + rate]:.3f}" for rate in RATES for prefix in ("table_", "")),
            f"{x['z']:+.1f}",
        ]
        for x in some.to_dict("records")
    ]
    rates = [f"{x.replace('_', ' ')}, {source}" for x in RATES for source in ("table", "column")]
    title = f"The {MOST_SKEWED} most skewed columns"
    return Table(title, [*KEYS, *rates, "z"], lines, text_columns=(0, 2, 3))


if __name__ == "__main__":
    rows = compared()
    shown = overview(rows, ["band"]), overview(rows, ["estimand", "method"]), most_skewed(rows)
    blocks = ["# The quantile tables compared with their columns", LEGEND, *map(as_markdown, shown)]
    PAGE.parent.mkdir(exist_ok=True)
    PAGE.write_text("\n\n".join(blocks) + "\n", "utf-8")
