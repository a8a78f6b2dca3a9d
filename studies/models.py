"""Compare results/models with published rates, and write results/models/published.md."""

import numpy as np
import pandas as pd
from published import LIMIT, ROOT, z_score

from coverlab.report.table import Table, as_markdown

RESULTS, DATA = ROOT / "results" / "models", ROOT / "studies" / "data"
STUDIES = {  # the title, and the column that distinguishes the settings
    "few_clusters": ("Cameron, Gelbach and Miller: miss rates, by the number of clusters", "n"),
    "heteroscedasticity": ("MacKinnon: miss rates, by the power of the mean", "population.power"),
    "mediation": ("Mediation: rejection rates, by n (n = 50 pools four cells with a = 0)", "n"),
}
LEGEND = (
    "z is our rate minus theirs, divided by the standard error of that difference. Where their "
    "number of replications is not known, the standard error includes only our Monte Carlo error, "
    "so z is too large. The sources are in `studies/data/README.md`, and "
    "[the findings](../../docs/findings/models.md) discuss them."
)


def comparison(title, ours, theirs):
    both = theirs.merge(ours, on=["method", "setting"], how="left", validate="m:1")
    assert both.ours.notna().all(), title
    both["z"] = z_score(both.ours, both.theirs, both.replications, both.replications_theirs)
    both["error"] = np.sqrt(both.ours * (1 - both.ours) / both.replications)
    rows = [
        [
            x.method,
            f"{x.setting:g}",
            f"{x.ours:.4f}±{x.error:.4f}",
            x.source,
            f"{x.theirs:.4f}",
            f"{x.z:+.1f}",
        ]
        for x in both.itertuples()
    ]
    sizes = both.z.abs()
    note = (
        f"{sum(sizes <= LIMIT)} of {len(both)} values of z are within ±{LIMIT}; "
        f"the largest in absolute value is {max(sizes):.1f}."
    )
    header = ["method", "setting", "ours", "source", "theirs", "z"]
    return Table(title, header, rows, [note], text_columns=(0, 3))


def simulated(study, theirs):
    (title, setting), rows = STUDIES[study], pd.read_csv(RESULTS / study / "summary.csv")
    rates = rows.rejection if study == "mediation" else 1 - rows.coverage
    groups = rows.assign(ours=rates, setting=rows[setting]).groupby(["method", "setting"])
    return comparison(
        title, groups.agg({"ours": "mean", "replications": "sum"}).reset_index(), theirs
    )


def behrens_fisher():
    exact = pd.read_csv(DATA / "behrens_fisher_exact.csv")
    rows = pd.read_csv(RESULTS / "behrens_fisher" / "summary.csv")
    freedom = exact.critical.replace("t28", "residual")
    labels = "robust_t(errors=" + exact.se.str.lower() + ", df=" + freedom + ")"
    labels = exact.critical.map({"welch": "welch_t", "bell_mccaffrey": "robust_t"}).fillna(labels)
    theirs = exact.assign(method=labels, setting=exact.sd_control, theirs=exact.coverage)
    sds = rows.population.str.extract(r"sd=([\d.]+)")[0].astype(float)
    return comparison(
        "Behrens-Fisher: coverage, by the controls' sd",
        rows.assign(setting=sds, ours=rows.coverage),
        theirs.assign(source="exact", replications_theirs=np.inf),
    )


if __name__ == "__main__":
    published = pd.read_csv(DATA / "models.csv").groupby("study")
    tables = [*(simulated(*each) for each in published), behrens_fisher()]
    blocks = ["# Comparison with published studies", LEGEND, *map(as_markdown, tables)]
    (RESULTS / "published.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    print(*(f"{each.title}: {each.notes[0]}" for each in tables), sep="\n")
