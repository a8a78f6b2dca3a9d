"""Measure the advice as a procedure: draw a sample, advise on it, and score the advised interval.

Writes results/advice/. It resumes where it was stopped, and exits with 1 if a target is missed.
`python -m studies.advice explore SAMPLES` prints the cells on which the constants were chosen.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from coverlab.own_data.advice.verdict import MOST_IN_A_TAIL, MOST_MISSES
from coverlab.report.table import Table, as_markdown, as_text
from studies.advice import cells, trials

OUT = Path(__file__).parents[2] / "results" / "advice"
NAMES = ["estimand", "population", "n"]
SAMPLES = 240
SMALLEST_SHARE = 0.25  # the share of samples from which a cell must keep the limits
SIGNIFICANCE = 0.01  # a count of misses that is less likely than this at the limit breaks it
LEGEND = (
    f"95% intervals. Each advice simulated {trials.REPLICATIONS:,} replications with "
    f"{trials.RESAMPLES} resamples. Written by `make advice`. Reliable is the share of samples on "
    "which `advise` rated a method as reliable. The miss rates are among those, and the next "
    "column is their Monte Carlo error at the limit of 0.0625. Switched is the share of those on "
    "which its interval was not that of `interval`. Recommended is the share on which `interval` "
    "recommended one, with its miss rates there."
)


def scored(cell):
    reliable, recommended = cell[cell.reliable], cell[cell.recommended]
    left, right = np.sum(reliable.upper < reliable.truth), np.sum(reliable.lower > reliable.truth)
    limits = (max(left, right), MOST_IN_A_TAIL * 0.05), (left + right, MOST_MISSES * 0.05)
    return {
        "samples": len(cell),
        "reliable": len(reliable) / len(cell),
        "miss_left": left / (len(reliable) or np.nan),
        "miss_right": right / (len(reliable) or np.nan),
        "mcse_at_limit": np.sqrt(0.0625 * 0.9375 / (len(reliable) or np.nan)),
        "kept": all(stats.binom.sf(k - 1, len(reliable), p) > SIGNIFICANCE for k, p in limits),
        "switched": np.mean(reliable.lower != reliable.usual_lower),
        "recommended": len(recommended) / len(cell),
        "its_miss_left": np.mean(recommended.usual_upper < recommended.truth),
        "its_miss_right": np.mean(recommended.usual_lower > recommended.truth),
    }


def by_cell(records):
    groups = records.groupby(NAMES, sort=False)
    return pd.DataFrame([dict(zip(NAMES, k, strict=True)) | scored(x) for k, x in groups])


def on_real_data():
    """Pool the benchmark over its sizes and all its populations, and then over each band."""
    records = pd.concat(trials.records(x, OUT / "store", count) for x, count in cells.REAL)
    pooled = records.dropna(subset="band").assign(n="10 to 100")
    bands = pooled.assign(population="skewness " + pooled.band)
    pooled = pd.concat([pooled.assign(population="the benchmark"), bands])
    pooled = pooled.sort_values("estimand", kind="stable")
    return by_cell(pd.concat([pooled, records[records.band.isna()]]))


def table(title, scores):
    columns = [name for name in scores.columns if name not in (*NAMES, "samples", "kept")]
    rows = [
        [
            f"{row.estimand}, {row.population}, n = {row.n}",
            f"{row.samples:,}",
            *("-" if np.isnan(row[name]) else f"{row[name]:.3f}" for name in columns),
        ]
        for _, row in scores.iterrows()
    ]
    return Table(title, ["cell", "samples", *(name.replace("_", " ") for name in columns)], rows)


def targets(scores):
    often = scores[scores.reliable >= SMALLEST_SHARE]
    normal = scores.query("population == 'normal' and estimand == 'mean'")
    limits_hold = (
        f"the limits hold in all {len(often)} synthetic cells with a quarter rated as reliable"
    )
    return {
        limits_hold: often.kept.all(),
        "nine in ten normal means are rated as reliable": (normal.reliable >= 0.9).all(),
    }


def main(explores=False, samples=SAMPLES):
    study = cells.EXPLORED if explores else cells.MEASURED
    scores = by_cell(trials.records(study, OUT / "store", int(samples)))
    met = targets(scores)
    rows = [[target, "yes" if is_met else "NO"] for target, is_met in met.items()]
    shown = [table("Synthetic populations", scores), Table("Targets", ["target", "met"], rows)]
    if not explores:
        real = on_real_data()
        shown.insert(0, table("Real populations", real))
        text = "\n\n".join(["# How good the advice is", LEGEND, *map(as_markdown, shown)]) + "\n"
        (OUT / "tables.md").write_text(text, encoding="utf-8")
        everything = pd.concat([real, scores])
        everything.to_csv(OUT / "cells.csv", index=False, float_format="%.6g", lineterminator="\n")
    print("\n\n".join(as_text(each, 180) for each in shown))
    return 0 if all(met.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
