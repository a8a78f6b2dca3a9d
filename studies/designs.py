"""Compare results/designs with the reference values, and write results/designs/published.md."""

import math
from decimal import Decimal

import pandas as pd
import yaml
from published import LIMIT, ROOT
from scipy import stats

from coverlab.report.rounding import with_error
from coverlab.report.table import Table, as_markdown

RESULTS = ROOT / "results" / "designs"
HEADER = ["setting", "measure", "ours", "source", "theirs", "z"]
LEGEND = (
    "z is our value minus theirs, divided by the standard error of that difference. The standard "
    "error includes both Monte Carlo errors and, if their value is simulated, its rounding. Where "
    "they report no Monte Carlo error, we scale ours to their number of replications. The sources "
    "are in `studies/data/README.md`, and "
    "[the findings](../../docs/findings/published.md#five-designs) discuss them."
)


def line(setting, row, measure, source, theirs, error):
    ours, own = row[measure], row[f"{measure}_mcse"]
    z = 0 if ours == float(theirs) else (ours - float(theirs)) / math.hypot(own, error)
    return [setting, measure, with_error(ours, own), source, theirs, f"{z:+z.1f}"]


def split_conformal(summary):
    """Given the calibration set, coverage is Beta(k, m + 1 - k)."""
    for row in summary.to_dict("records"):
        k = math.ceil((row["n"] + 1) * row["level"])
        if k <= row["n"]:  # otherwise the interval is the whole line
            law = stats.beta(k, row["n"] + 1 - k)
            sd = math.sqrt(law.var() + (law.mean() - law.moment(2)) / row["targets"])
            for measure, exact in ("coverage", law.mean()), ("coverage_sd", sd):
                setting = f"n={row['n']}; level={row['level']}"
                yield line(setting, row, measure, "exact", f"{exact:.5f}", 0)


def tabulated(summary, references):
    summary = summary.rename(
        columns=lambda name: name.removeprefix("population.").removeprefix("method.")
    )
    for each in references.itertuples():
        wanted = dict(pair.split("=") for pair in each.where.split("; "))
        is_wanted = (summary[list(wanted)].astype(str) == pd.Series(wanted)).all(axis=1)
        (row,) = summary[is_wanted].to_dict("records")
        error = each.error
        if math.isnan(error):
            error = row[f"{each.measure}_mcse"] * math.sqrt(row["replications"] / each.replications)
        rounding = 10.0 ** Decimal(each.theirs).as_tuple().exponent / math.sqrt(12)
        error = math.hypot(error, rounding) if error else 0
        yield line(each.where, row, each.measure, each.source, each.theirs, error)


def comparison(study, references):
    summary = pd.read_csv(RESULTS / study / "summary.csv")
    title = yaml.safe_load((ROOT / "configs/designs" / f"{study}.yaml").read_bytes())["title"]
    own = references[references.study == study]
    rows = list(tabulated(summary, own) if len(own) else split_conformal(summary))
    sizes = [abs(float(row[-1])) for row in rows]
    within = sum(size <= LIMIT for size in sizes)
    note = (
        f"{within} of {len(rows)} values of z are within ±{LIMIT}; "
        f"the largest in absolute value is {max(sizes):.1f}."
    )
    return Table(title, HEADER, rows, [note], text_columns=(0, 1, 3))


if __name__ == "__main__":
    references = pd.read_csv(ROOT / "studies" / "data" / "designs.csv", dtype={"theirs": str})
    studies = ["split_conformal", *references.study.unique()]
    tables = [comparison(study, references) for study in studies]
    blocks = ["# Five designs compared with their references", LEGEND, *map(as_markdown, tables)]
    (RESULTS / "published.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    print(*(f"{each.title}: {each.notes[0]}" for each in tables), sep="\n")
