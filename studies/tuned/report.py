"""Compare the tuned interval with its rivals in results/tuned, and write rivals.md there."""

from pathlib import Path

import numpy as np
from scipy.optimize import brentq

import coverlab
from coverlab.report.table import Table, as_markdown

RESULTS = Path(__file__).parents[2] / "results" / "tuned"
CELL = ["population", "n"]
HEADER = ["level", "method", "tail error", "tail error, tuned ÷ rival", "width, tuned ÷ rival"]
LEGEND = (
    "Tail error is the distance between a miss rate and its nominal rate, averaged over both tails "
    "and all cells. A failure counts half in each tail. Width is the geometric mean of the cells' "
    "median widths, excluding the cells where either method's width is 0 or infinite. A widened "
    "rival is stretched around its estimate (on the log scale for a variance) by a single factor, "
    "chosen so that its width equals the width of `tuned`. Monte Carlo errors are estimated from "
    "200 resamples of the replications."
)


class Limits:
    """One method's intervals at one level, as (cells, replications) arrays."""

    def __init__(self, rows):
        rows, count = rows.sort_values([*CELL, "rep"]), rows.rep.max()
        self.tail, self.on_logs = (1 - rows.level.iloc[0]) / 2, rows.estimand.iloc[0] == "variance"
        self.lower, self.upper, self.estimate, self.truth = (
            rows[name].to_numpy().reshape(-1, count)
            for name in ("conf_low", "conf_high", "estimate", "truth")
        )

    def ends(self, factor):
        if factor == 1:
            return self.lower, self.upper
        if self.on_logs:
            return [x * np.where(x > 0, x / self.estimate, 1) ** (factor - 1) for x in self.ends(1)]
        return [self.estimate + (x - self.estimate) * factor for x in self.ends(1)]

    def log_widths(self, factor=1):
        lower, upper = self.ends(factor)
        return np.log(np.nanmedian(upper - lower, axis=1))

    def tail_errors(self, factor=1):
        """Return the tail error, and then its value on each resample of the replications."""
        (lower, upper), count = self.ends(factor), self.lower.shape[1]
        misses = np.array([upper < self.truth, lower > self.truth]) + np.isnan(lower) / 2
        uses = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), 200).T
        rates = misses @ np.column_stack([np.ones(count), uses]) / count
        return np.abs(rates - self.tail).mean(axis=(0, 1))


def log_ratio(factor, widths, rival):
    """Return the mean of some log widths minus a stretched rival's, where both are finite."""
    ratios = widths - rival.log_widths(factor)
    return ratios[np.isfinite(ratios)].mean()


def rivals(rows):
    for level, of_level in rows.groupby("level"):
        limits = {k: Limits(x) for k, x in of_level.groupby("method", sort=False, observed=True)}
        ours = limits.pop("tuned")
        widths, errors = ours.log_widths(), ours.tail_errors()
        yield [f"{level:.0%}", "tuned", f"{errors[0]:.4f}±{errors[1:].std():.4f}", "", ""]
        for name, rival in limits.items():
            factors = {name: 1}
            if log_ratio(1, widths, rival) > 0:
                factor = brentq(log_ratio, 1, 5, (widths, rival), xtol=1e-4)
                factors[f"{name}, widened"] = factor
            for label, factor in factors.items():
                theirs = rival.tail_errors(factor)
                ratios = errors / theirs
                yield [
                    "",
                    label,
                    f"{theirs[0]:.4f}±{theirs[1:].std():.4f}",
                    f"{ratios[0]:.2f}±{ratios[1:].std():.2f}",
                    f"{np.exp(log_ratio(factor, widths, rival)):.2f}",
                ]


def tables():
    for study in ("mean", "variance", "difference"):
        results = coverlab.load(RESULTS / study)
        for estimand, rows in results.replications.groupby("estimand", observed=True):
            title = f"{estimand}: {rows.groupby(CELL, observed=True).ngroups} cells of {study}.yaml"
            yield Table(title, HEADER, list(rivals(rows)), text_columns=(0, 1))
        yield worst_cells(results.summary.query("level == 0.95"), estimand)
    yield light_tails(coverlab.load(RESULTS / "light_tails").summary)


def worst_cells(summary, estimand):
    worst = summary.query("method == 'tuned'").nlargest(5, "tail_error")
    rates = ["miss_left", "miss_right", "coverage"]
    rows = [
        [x["population"], str(x["n"]), *(f"{x[k]:.3f}±{x[f'{k}_mcse']:.3f}" for k in rates)]
        for x in worst.to_dict("records")
    ]
    header = [*CELL, *(each.replace("_", " ") for each in rates)]
    return Table(f"{estimand}: where tuned does worst at 95%", header, rows)


def light_tails(summary):
    keys, rows = ["estimand", "population", "level"], []
    for (estimand, population, level), some in summary.groupby(keys):
        ours, classical = (
            x.set_index("n") for _, x in some.groupby(some.method != "tuned", sort=True)
        )
        cells = zip(ours.width_median / classical.width_median, ours.coverage, strict=True)
        rows.append(
            [estimand, population, f"{level:.0%}", *(f"{a:.2f} ({b:.3f})" for a, b in cells)]
        )
    title = "Width relative to student_t, or to bonett for a variance (coverage in parentheses)"
    return Table(title, [*keys, *(f"n = {n}" for n in ours.index)], rows, text_columns=(0, 1, 2))


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        blocks = ["# The tuned interval against its rivals", LEGEND, *map(as_markdown, tables())]
    (RESULTS / "rivals.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
