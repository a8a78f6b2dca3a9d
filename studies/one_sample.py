"""Print every classic method's endpoints on one fixed sample of each classic setting.

Writes results/one_sample.md. The sample is the first replication at seed 0.
"""

import tempfile
from pathlib import Path

import coverlab
from coverlab.report.table import Table, as_markdown, as_text

ROOT = Path(__file__).parent.parent
METHODS = [
    *("exact", "standard", "basic", "percentile", "bc", "bca", "abc", "bootstrap_t"),
    {"name": "bootstrap_t", "se": "nested"},
    {"name": "bootstrap_t", "stabilize": True},
]
SETTINGS = [
    ("normal", 25, "mean", ["student_t", *METHODS]),
    ("exponential", 25, "mean", ["student_t", *METHODS]),
    ("normal", 25, "variance", METHODS),
    ("normal", 16, "exp_mean", METHODS),
]
LEGEND = (
    "95% intervals from 1,999 resamples. Shape is the upper limit's distance from the estimate "
    "divided by the lower limit's distance."
)


def table(population, n, estimand, methods):
    study = {"population": population, "n": n, "estimand": estimand, "methods": methods}
    with tempfile.TemporaryDirectory() as out:
        one = coverlab.run(study, out=out, replications=1, report=False, quiet=True).replay(1)
    rows = []
    for row in one.tables["summary"].itertuples():
        shape = (row.upper - one.estimate) / (one.estimate - row.lower)
        figures = row.lower, row.upper, row.upper - row.lower, shape
        rows.append([row.method, *(f"{figure:.3f}" for figure in figures)])
    notes = [
        f"Estimate {one.estimate:.4f}; true value {one.truth:g}.",
        f"Sample: {', '.join(f'{value:.3f}' for value in one.sample)}.",
    ]
    return Table(one.cell, ["method", "lower", "upper", "width", "shape"], rows, notes)


if __name__ == "__main__":
    tables = [table(*setting) for setting in SETTINGS]
    print(*map(as_text, tables), LEGEND, sep="\n\n")
    page = "\n\n".join(["# Every method on one sample", LEGEND, *map(as_markdown, tables)])
    (ROOT / "results" / "one_sample.md").write_text(page + "\n", encoding="utf-8")
