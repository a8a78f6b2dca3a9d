"""Compare the tuned interval with its rivals on real data, and write results/real/tuned.md."""

from pathlib import Path

import numpy as np

import coverlab
from coverlab.report.table import Table, as_markdown
from studies.real.columns import LISTED, other_columns
from studies.tuned.report import HEADER, LEGEND, rivals, worst_cells

PAGE = Path(__file__).parents[2] / "results" / "real" / "tuned.md"
REPLICATIONS = 4000
RIVALS = {
    "mean": ["bootstrap_t", "hall_t", "student_t"],
    "variance": [{"name": "bootstrap_t", "transform": "log"}, "bonett"],
    "mean_difference": ["bootstrap_t", "welch_t"],
}


def run(population, estimand, **changes):
    study = {"population": population, "n": [10, 30, 100], "estimand": estimand}
    study |= {"methods": ["tuned", *RIVALS[estimand]], "replications": REPLICATIONS}
    return coverlab.run(study | changes, out=None)


def against_rivals(results, title):
    cells, rows = results._stored.manifest.cells, results.replications
    title += f": {len(cells)} cells of {cells[0].replications:,} replications"
    return Table(title, HEADER, list(rivals(rows)), text_columns=(0, 1))


def tables():
    others = [{"name": x, "label": name} for name, x in other_columns("benchmark").items()]
    for estimand in ("mean", "variance"):
        results = run({"name": "real", "set": "benchmark"}, estimand, level=[0.9, 0.95, 0.99])
        yield against_rivals(results, f"{estimand}, on the benchmark")
        yield worst_cells(results.summary.query("level == 0.95"), estimand)
        results = run(others, estimand, replications=REPLICATIONS // 2)
        yield against_rivals(results, f"{estimand}, on other columns of the benchmark's data sets")
    names = LISTED.index[LISTED.set == "benchmark"]
    groups = [
        {"name": "groups", "of": [{"name": "real", "data": x}] * 2, "ratio": [1, 3]} for x in names
    ]
    results = run(groups, "mean_difference", n=[10, 30], replications=REPLICATIONS // 2)
    yield against_rivals(results, "two groups of one benchmark population, in sizes 1:1 and 1:3")


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        blocks = ["# The tuned interval on real data", LEGEND, *map(as_markdown, tables())]
    PAGE.write_text("\n\n".join(blocks) + "\n", "utf-8")
