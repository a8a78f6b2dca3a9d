"""Write the tables of docs/findings/real-data.md, from results/real and results/atlas."""

from pathlib import Path

import coverlab
from coverlab.report.table import Table, as_markdown
from studies import atlas

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "findings" / "real-data.md"
START = "<!-- The rest is written by `python -m studies.real.findings`. -->"


def points(error):
    return f"{100 * error:.2f}"


def common_columns(row):
    error = f"{points(row.tail_error)} ± {points(row.tail_error_mcse)}"
    return [row.method, error, f"{row.width_ratio:.2f}", f"{row.liberal / row.cells:.0%}"]


def atlas_errors(estimand):
    rows = atlas.all_rows()
    return rows[rows.estimand == estimand].groupby("method").error.mean()


def every_method(estimand):
    ranking = coverlab.load(ROOT / "results" / "real" / estimand).ranking
    parts = ranking.dropna(subset="factor").groupby(["factor", "value"], sort=False)
    errors = {key: rows.set_index("method").tail_error for key, rows in parts}
    by_part = {f"n = {x}" if factor == "n" else x: errors[factor, x] for factor, x in errors}
    by_part["atlas"] = atlas_errors(estimand)
    lines = [
        [*common_columns(row), *(points(each[row.method]) for each in by_part.values())]
        for row in ranking[ranking.factor.isna()].itertuples()
    ]
    return Table(f"The {estimand}", ["method", "tail error", "width", "liberal", *by_part], lines)


def costly_methods():
    ranking = coverlab.load(ROOT / "results" / "real" / "costly").ranking.dropna(subset="factor")
    lines = [[row.value, *common_columns(row)] for row in ranking.itertuples()]
    header = ["estimand", "method", "tail error", "width", "liberal"]
    note = (
        "At n = 10 and 30, with 500 replications and 999 resamples. With so few replications, an "
        "exact method would have a tail error of 0.56."
    )
    return Table("The costly methods", header, lines, [note], text_columns=(0, 1))


if __name__ == "__main__":
    tables = [*map(every_method, atlas.ESTIMANDS), costly_methods()]
    by_hand = PAGE.read_text("utf-8").split(START)[0]
    PAGE.write_text("\n\n".join([by_hand + START, *map(as_markdown, tables)]) + "\n", "utf-8")
