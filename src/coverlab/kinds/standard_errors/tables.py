"""The tables of standard errors: for each cell, a row per estimator."""

from collections.abc import Iterator

import pandas as pd

from coverlab.report.comparison import least
from coverlab.report.rounding import counted, significant
from coverlab.report.scores import Line, Scores, cell_text, lines_of
from coverlab.report.table import Table
from coverlab.report.views import Views, shown
from coverlab.spec.cells import CELL_COLUMNS, auxiliary_span
from coverlab.spec.plan import Plan, planned_replications
from coverlab.store.manifest import CellRecord

_COLUMNS = {
    "mean_se": "mean",
    "relative_bias": "relative bias",
    "cv": "cv",
    "relative_rmse": "relative RMSE",
}


class ErrorViews(Views):
    legend = (
        "Standard errors: relative bias is the mean estimate over the true standard error, less 1. "
        "cv is the estimates' standard deviation over their mean, and relative RMSE their root "
        "mean squared error over the true one. ± is one Monte Carlo standard error."
    )
    aim = "how near each estimate of a standard error comes to the true one"
    measures = (
        "The relative bias, coefficient of variation and relative RMSE of each standard error. "
        "Their Monte Carlo errors are by the delta method, and include that of a true standard "
        "error that is simulated."
    )

    def tables(self, scores: Scores, wide: bool = False) -> Iterator[Table]:
        if self.chosen_measures(scores):
            yield from super().tables(scores)
            return
        for cell, rows, _ in scores.cells(self.kind.name):
            lines, about = [], []
            if rows and (reason := cell.references[self.kind.name].get("reason")):
                about = [
                    f"The true standard error is infinite: {reason}. Every estimate of it is "
                    "finite, so none is scored."
                ]
            elif rows:
                lines = [[row["method"], *(shown(row, x) for x in _COLUMNS)] for row in rows]
                about = list(_about(cell, rows[0]))
            notes = [*about, *self.shortfalls(cell, rows)]
            yield Table(f"{cell}: standard errors", ["method", *_COLUMNS.values()], lines, notes)

    def findings(self, scores: Scores) -> list[str]:
        cells = [lines for _, lines, _ in scores.cells(self.kind.name)]
        return [
            *least(scores, self.kind, "relative_mse", cells),
            *_findings(scores.frame(self.kind)),
        ]

    def expectations(self, plan: Plan) -> Iterator[str]:
        for cell in plan.cells:
            if reason := cell.references[self.kind.name].get("reason"):
                yield f"The standard error for {cell.target} is infinite: {reason}."
        if precision := plan.study.precision:
            yield (
                f"A standard error whose cv is 0.3 needs {0.09 / precision**2:,.0f} replications "
                f"for a Monte Carlo error of {precision:g} in its relative bias."
            )
        else:
            count = planned_replications(plan.study)
            yield (
                f"With {count:,} replications, expect a Monte Carlo error of "
                f"{0.3 / count**0.5:.2g} in the relative bias of a standard error whose cv is 0.3."
            )


def _about(cell: CellRecord, row: Line) -> Iterator[str]:
    draws = len(auxiliary_span(cell.replications))
    if row["true_se_source"] == "exact":
        truth = f"{significant(row['true_se'], 5)} (exact)"
    else:
        truth = f"{shown(row, 'true_se')} (from {draws:,} other samples)"
    yield (
        f"True standard error {truth}. The estimator's own bias is {shown(row, 'bias')}; "
        f"{counted(cell.replications, 'replication')}."
    )


def _findings(frame: pd.DataFrame) -> list[str]:
    """Say which bias is worst, and where the truth is infinite."""
    scored, found = frame.dropna(subset="relative_rmse"), []
    if len(scored):
        worst = max(lines_of(scored), key=lambda row: abs(row["relative_bias"]))
        found.append(
            f"The largest relative bias of a standard error is {shown(worst, 'relative_bias')}: "
            f"{worst['method']} for {cell_text(worst)}."
        )
    if count := len(frame[frame["true_se_source"] == "infinite"].drop_duplicates(CELL_COLUMNS)):
        found.append(f"The true standard error is infinite in {counted(count, 'cell')}.")
    return found
