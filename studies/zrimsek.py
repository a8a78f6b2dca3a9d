"""Compare the coverages of results/zrimsek with those of Zrimšek and Štrumbelj."""

import pandas as pd
from published import LIMIT, ROOT, z_score

from coverlab.report.table import Table, as_markdown

RESULTS = ROOT / "results" / "zrimsek"
KEYS = ["population", "estimand", "n", "method"]
THEIR_REPLICATIONS = 10_000
LEGEND = f"""\
[beside.csv](beside.csv) lists each of our coverages, their coverage, and the z-score of the
difference. They leave out failed replications, so we use `coverage_computed`. The first table
counts the agreements. The other tables list the rows with z beyond ±{LIMIT}, grouped by which of
their conventions affects the row. `their bc` and `their bca` come from a plugin that follows those
conventions, and were run on some of the cells that differ."""


def convention(row):
    """Name the convention in their code that differs from ours and affects a row."""
    is_order = row.estimand.startswith(("quantile", "median"))
    if row.method.startswith("their"):
        return "none"
    if row.population.startswith("bernoulli"):
        return "they drop constant samples, and count ties as not below"
    if row.method in ("bc", "bca", "double") and is_order:
        return "they count ties with the estimate as not below"
    return "none"


def comparison():
    ours = pd.concat(map(pd.read_csv, sorted(RESULTS.glob("*/summary.csv"))))
    ours["estimand"] = ours.estimand.str.replace(", definition=median_unbiased", "")
    wide = pd.read_csv(ROOT / "studies" / "data" / "zrimsek.csv")
    theirs = wide.melt(KEYS[:3], var_name="method", value_name="theirs")
    theirs = pd.concat([theirs, theirs.assign(method="their " + theirs.method)])
    both = ours.merge(theirs, on=KEYS, how="left", validate="1:1").dropna(subset="theirs")
    both["ours"], counts = both.coverage_computed, both.replications * (1 - both.failed)
    both["ours_mcse"] = (both.ours * (1 - both.ours) / counts) ** 0.5
    both["z"] = z_score(both.ours, both.theirs, counts, THEIR_REPLICATIONS)
    return both[[*KEYS, "ours", "ours_mcse", "theirs", "z"]]


def tables(both):
    counts = [
        [
            method,
            str(x.n.max()),
            str(len(x)),
            str(sum(x.z.abs() <= LIMIT)),
            f"{x.z.abs().median():.2f}",
        ]
        for method, x in both.groupby("method", sort=False)
    ]
    header = ["method", "largest n", "coverages", f"within {LIMIT}", "median size of z"]
    yield Table("Agreement", header, counts, ["By chance alone the median size of z is 0.67."])
    differing = both[~(both.z.abs() <= LIMIT)]
    for reason, some in differing.groupby(differing.apply(convention, axis=1)):
        rows = [
            [
                x.population,
                x.estimand,
                x.method,
                str(x.n),
                f"{x.ours:.4f}",
                f"{x.theirs:.4f}",
                f"{x.z:+.1f}",
            ]
            for x in some.itertuples()
        ]
        header = ["population", "estimand", "method", "n", "ours", "theirs", "z"]
        yield Table(f"Convention: {reason}", header, rows, text_columns=(0, 1, 2))


if __name__ == "__main__":
    compared = comparison()
    compared.to_csv(RESULTS / "beside.csv", index=False, float_format="%.4f", lineterminator="\n")
    blocks = [
        "# Comparison with Zrimšek and Štrumbelj",
        LEGEND,
        *map(as_markdown, tables(compared)),
    ]
    (RESULTS / "beside.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
