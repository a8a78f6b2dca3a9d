"""Measure the advice as a procedure: draw a sample, advise on it, and score the advised interval.

Writes results/advice/. It resumes where it was stopped, and exits with 1 if a target is missed.
`python studies/advice explore SAMPLES` prints the cells on which the constants were chosen.
"""

import sys
from pathlib import Path

import cells
import numpy as np
import pandas as pd
import trials
from scipy import stats

from coverlab.own_data.advice.verdict import MOST_IN_A_TAIL, MOST_MISSES
from coverlab.report.table import Table, as_markdown, as_text

OUT = Path(__file__).parents[2] / "results" / "advice"
NAMES = ["estimand", "population", "n"]
SAMPLES = 240
OFTEN = 0.25  # the share of samples from which a cell is held to the promise
CHANCE = 0.01  # a count of misses that is less likely than this at the limit breaks it


def scored(cell):
    vouched, stands, truth = cell[cell.reliable], cell[cell.recommended], cell.truth.iloc[0]
    left, right = np.sum(vouched.upper < truth), np.sum(vouched.lower > truth)
    limits = (max(left, right), MOST_IN_A_TAIL * 0.05), (left + right, MOST_MISSES * 0.05)
    return {
        "vouched": len(vouched) / len(cell),
        "miss_left": left / (len(vouched) or np.nan),
        "miss_right": right / (len(vouched) or np.nan),
        "mcse_at_limit": np.sqrt(0.0625 * 0.9375 / (len(vouched) or np.nan)),
        "kept": all(stats.binom.sf(k - 1, len(vouched), p) > CHANCE for k, p in limits),
        "switched": np.mean(vouched.lower != vouched.usual_lower),
        "recommended": len(stands) / len(cell),
        "its_miss_left": np.mean(stands.usual_upper < truth),
        "its_miss_right": np.mean(stands.usual_lower > truth),
    }


def tables(found):
    often = found[found.vouched >= OFTEN]
    normal = found.query("population == 'normal' and estimand == 'mean'")
    met = {
        f"the promise holds in all {len(often)} cells with a quarter vouched for": often.kept.all(),
        "it vouches on nine in ten normal means": (normal.vouched >= 0.9).all(),
    }
    columns = [name for name in found.columns if name not in (*NAMES, "kept")]
    rows = [
        [
            f"{row.estimand}, {row.population}, n = {row.n}",
            *("-" if np.isnan(row[name]) else f"{row[name]:.3f}" for name in columns),
        ]
        for _, row in found.iterrows()
    ]
    notes = [
        "Vouched: the share of samples on which `advise` called a method reliable. The miss rates "
        "are among those, and the next column is their Monte Carlo error at the limit of 0.0625. "
        "Switched: the share of those on which its interval was not that of `interval`.",
        "Recommended: the share on which `interval` recommended one, with its miss rates there.",
    ]
    header = ["cell", *(name.replace("_", " ") for name in columns)]
    targets = Table(
        "Targets", ["target", "met"], [[k, "yes" if x else "NO"] for k, x in met.items()]
    )
    return all(met.values()), [targets, Table("Every cell", header, rows, notes)]


def main(explores=False, samples=SAMPLES):
    study = cells.EXPLORED if explores else cells.MEASURED
    records = trials.records(study, OUT / "store", int(samples))
    groups = records.groupby(NAMES, sort=False)
    found = pd.DataFrame([dict(zip(NAMES, k, strict=True)) | scored(x) for k, x in groups])
    is_met, shown = tables(found)
    print("\n\n".join(as_text(table, 180) for table in shown))
    if not explores:
        legend = (
            f"95% intervals on {samples} samples of each of {len(found)} cells. Each advice "
            f"simulated {trials.REPLICATIONS:,} replications with {trials.RESAMPLES} resamples. "
            "Written by `make advice`."
        )
        text = "\n\n".join(["# How good the advice is", legend, *map(as_markdown, shown)]) + "\n"
        (OUT / "tables.md").write_text(text, encoding="utf-8")
        found.to_csv(OUT / "cells.csv", index=False, float_format="%.6g", lineterminator="\n")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
