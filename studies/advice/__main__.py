"""Measure the advice as a procedure: draw a sample, advise on it, and score the advised interval.

The script writes results/advice/, resumes after an interruption, and exits with 1 if a target is
missed.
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
SMALLEST_SHARE = 0.25  # cells with at least this share rated as reliable must meet the limits
SIGNIFICANCE = 0.01  # of the binomial test that a miss rate exceeds its limit
LEGEND = (
    f"95% intervals. Each call of `advise` simulated {trials.REPLICATIONS:,} replications with "
    f'{trials.RESAMPLES} resamples. Written by `make advice`. "Reliable" is the share of samples '
    "on which `advise` rated a method as reliable. The miss rates are computed on those samples, "
    'and the next column is their Monte Carlo error at the limit of 0.0625. "Switched" is the '
    "share of those samples on which `advise` and `interval` gave different intervals. "
    '"Recommended" is the share of all samples on which `interval` recommended an interval, and '
    "the last two columns are the miss rates of that interval."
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
    """Pool the benchmark over sizes and populations: first all, then by band of skewness."""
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
        f"the limits are met in all {len(often)} synthetic cells where at least a quarter of the "
        "samples are rated as reliable"
    )
    return {
        limits_hold: often.kept.all(),
        "at least 90% of normal means are rated as reliable": (normal.reliable >= 0.9).all(),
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
