"""A study's `methods`: how each is computed, exported and compared."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from coverlab.core import caps
from coverlab.core.arrays import Floats
from coverlab.kinds.intervals.measures import (
    COLUMNS,
    MEASURES,
    TAILS,
    effective_count_of,
    tail_counts,
)
from coverlab.kinds.intervals.ranking import packed_tails
from coverlab.kinds.intervals.scores import IntervalRow, Outcomes
from coverlab.kinds.intervals.tables import IntervalViews
from coverlab.kinds.intervals.targets import (
    SHARES,
    TARGET_COLUMNS,
    TargetRow,
    by_target,
    target_columns,
)
from coverlab.methods import intervals
from coverlab.methods.base import Method
from coverlab.methods.result import Result
from coverlab.report.rounding import percent
from coverlab.scoring import mcse, share_of, verdict, wilson
from coverlab.spec.cells import Columns, Procedure, Reference, key_of, procedure_of
from coverlab.spec.entries import Entry
from coverlab.spec.extras import check_extra_name
from coverlab.spec.kind import Kind
from coverlab.spec.plan import CellPlan, Plan, planned_replications
from coverlab.spec.study import Study
from coverlab.theory.enumeration import exact_coverage
from coverlab.theory.exact_errors import why_infinite
from coverlab.trials.trials import SharedTrials


class IntervalKind(Kind):
    name, key, category, example, position = "summary", "methods", "method", "bca", 0
    measures, columns, variants = MEASURES, COLUMNS, ("level", "side")
    needs: ClassVar = {"rejection": "null_value"}
    shares = (
        *(f"{name}_{end}" for name in (*TAILS, "coverage") for end in ("low", "high")),
        *("coverage_computed", "exact_coverage", "coverage_sd", "tail_error", "unbounded"),
        *("out_of_range", "relative_bias", "model_se_error"),
    )
    exported = ("se", "conf_low", "conf_high")
    also_exported = (
        *("side", "p_value", "null_value", "own_estimate", "exact_coverage", "truth_source"),
        *("truth_error", "valid_low", "valid_high", "estimand_estimate", "infinite_variance"),
        *("targets", *TARGET_COLUMNS),
    )
    decorator = staticmethod(intervals.method)
    takes_extras = takes_drawn_truths = True
    row_type, views = IntervalRow, IntervalViews
    plots = "coverlab.kinds.intervals.figures:PLOTS"

    def row_type_of(self, columns: Sequence[str]) -> type[IntervalRow]:
        return IntervalRow if "lower" in columns else TargetRow

    def check(self, study: Study, entry: Entry[Method]) -> None:
        if set(study.sides) - {"two"} and min(study.levels, default=1) <= 0.5:
            study.draft.complain(study.places["side"], "a one-sided bound needs a level above 0.5.")
            study.draft.raise_mistakes()
        levels = (two_sided(level, side) for level in study.levels for side in study.sides)
        study.check_resamples(entry, max(levels, default=0.5))

    def reference(self, cell: CellPlan) -> Reference:
        estimand = cell.cell.estimand
        with np.errstate(all="ignore"):
            is_infinite = bool(why_infinite(*cell.cell.for_theory))
        return {
            "valid_range": estimand.valid_range,
            "null_value": cell.study.null_value,
            "infinite_variance": is_infinite,
        }

    def procedures(self, cell: CellPlan, entry: Entry[Method]) -> list[Procedure]:
        method, procedures = entry.part.bind(cell.setting, cell.study.resamples), []
        variants = list(itertools.product(cell.study.levels, cell.study.sides))
        if is_users := method.user_code is not None:
            levels = sorted(set(itertools.starmap(two_sided, variants)))
            method = replace(method, levels=tuple(levels), labels=cell.target.labels)
        for level, side in variants:
            two_sided_level = two_sided(level, side)
            reference = {
                "exact_coverage": exact_coverage(
                    method, cell.setting, two_sided_level, cell.truth.value, side
                ),
                "is_users": is_users,
            }
            procedure = replace(
                procedure_of(method, two_sided_level),
                compute=partial(_columns, method, two_sided_level),
            )
            if cell.setting.targets:  # scored in the worker, so the key includes what scoring uses
                cell_reference = cell.references[self.name]
                key = key_of(procedure.key, method, level, side, cell_reference)
                compute = partial(_target_columns, method, level, side, cell_reference)
                each = partial(_by_target, method, two_sided_level)
                procedure = replace(procedure, key=key, compute=compute, by_target=each)
            procedures.append(replace(procedure, level=level, side=side, reference=reference))
        return procedures

    def expectations(self, plan: Plan) -> list[str]:
        study, count = plan.study, planned_replications(plan.study)
        if study.precisions:
            return [
                "A pilot run sets each cell's number of replications. The time estimate assumes "
                f"{count:,}."
            ]
        if study.precision:
            return [
                "A pilot run sets each cell's number of replications, up to "
                f"{caps.REPLICATIONS:,}, for a Monte Carlo error of at most {study.precision:g} in "
                f"each tail. Nominal miss rates need {count:,} replications, and the time estimate "
                "assumes that number. A miss rate twice as high needs about twice as many."
            ]
        at_most = "at most " * any(cell.setting.targets for cell in plan.cells)
        return [
            f"With {count:,} replications at {percent(level)}, expect a Monte Carlo error of "
            f"{at_most}"
            f"{mcse((1 - level) / 2, count):.2g} in each tail and {mcse(level, count):.2g} in "
            "coverage."
            for level in study.levels
        ]

    def score(self, row: IntervalRow) -> dict[str, Any]:
        """The denominator of every rate is all replications, including the failed ones."""
        line, cell = super().score(row), row.cell.record
        line.update(truth=cell.truth, truth_source=cell.truth_source, truth_error=cell.truth_error)
        line["_has_fits"] = row.fitted is not None
        if row.own_estimates is not None:
            line["estimates"] = np.count_nonzero(~np.isnan(row.own_estimates))
        extras = {name: row.extra(name) for name in self.extras}
        line["_extras"] = {
            k: np.count_nonzero(~np.isnan(x)) for k, x in extras.items() if x is not None
        }
        if (outcomes := row.outcomes) is None:
            return line
        for name in (*TAILS, "coverage"):
            line[f"{name}_low"], line[f"{name}_high"] = wilson(
                line[name], effective_count_of(line, name)
            )
        line["out_of_range"] = share_of(row.out_of_range).value
        line["unbounded"] = share_of(outcomes.unbounded).value
        line["width_oracle"] = row.oracle.value
        rates = line["miss_left"], line["miss_right"], line["failed"]
        line["verdict"] = verdict(*rates, row.level, tail_counts(line), row.side)
        line["_tails"] = packed_tails(row)
        return line

    def export(self, row: IntervalRow) -> dict[str, Any]:
        """Also export what `coverlab score` needs to compute the same summary."""
        reference, cell = row.reference, row.cell.record
        limits, (low, high) = row.intervals, map(float, reference["valid_range"])
        lower, upper = _open_limits(limits) if limits else (None, None)
        columns: dict[str, Any] = {
            "estimate": row.reported_estimates,
            "se": row.standard_errors,
            "conf_low": lower,
            "conf_high": upper,
            "side": row.record.side,
            "truth_source": cell.truth_source,
        }
        if reference["is_users"]:
            has_own = row.fitted is not None or bool(row.failed.all())
            columns |= {"p_value": row.p_values, "own_estimate": int(has_own)}
        has_other = reference["is_users"] and row.fitted is not None
        if has_other and np.isfinite(row.estimates).any():
            columns["estimand_estimate"] = row.estimates
        if row.targets:
            columns["targets"] = row.cell.shared["targets"].to_numpy()[row.places]
            names = (x for x in TARGET_COLUMNS if row.outcomes or x not in SHARES)
            columns |= dict.fromkeys(TARGET_COLUMNS) | {name: row.given(name) for name in names}
        unusual = {
            "empty": limits.empty.astype(int) if limits and limits.empty.any() else None,
            "infinite_variance": 1 if reference.get("infinite_variance") else None,
            "truth_error": cell.truth_error or None,
            "valid_low": low if low > -math.inf else None,
            "valid_high": high if high < math.inf else None,
            **{name: reference.get(name) for name in ("null_value", "exact_coverage")},
        }
        return columns | {name: value for name, value in unusual.items() if value is not None}

    def replayed(self, row: IntervalRow) -> dict[str, Any]:
        own = {"estimate": row.fitted, "se": row.standard_errors, "p_value": row.p_values}
        line: dict[str, Any] = {"level": row.level}
        if row.side != "two":
            line["side"] = row.side
        if row.fitted is not None and not row.targets:
            line |= {name: values[0] for name, values in own.items() if values is not None}
        if row.targets and row.outcomes:
            line |= {name: row[name][0] for name in (*TAILS, "coverage", "width")}
        if limits := row.intervals:
            lower, upper = _open_limits(limits)
            line |= {"lower": lower[0], "upper": upper[0], "outcome": _outcome(limits)}
        line |= {name: values[0] for name in row.extras if (values := row.extra(name)) is not None}
        return line | {"note": row["note"][0]}


def _result(method: Method, level: float, shared: SharedTrials) -> Result:
    result = method.apply(method.trials(shared), level)
    for name in result.extras:
        check_extra_name(name, f"method {method.name}")
    return result


def _columns(method: Method, level: float, shared: SharedTrials) -> Columns:
    return _result(method, level, shared).columns


def _target_columns(
    method: Method, level: float, side: str, cell_reference: Reference, shared: SharedTrials
) -> Columns:
    result, is_users = _result(method, two_sided(level, side), shared), bool(method.user_code)
    return target_columns(result, shared.batch, level, side, cell_reference, is_users)


def _by_target(method: Method, level: float, shared: SharedTrials) -> Columns:
    return by_target(_result(method, level, shared), shared.batch, bool(method.user_code))


def two_sided(level: float, side: str) -> float:
    """Return the level of the two-sided interval that has the bound as one of its limits."""
    return level if side == "two" else round(2 * level - 1, 12)


def _open_limits(limits: Outcomes) -> tuple[Floats, Floats]:
    """Return the limits, with a one-sided bound open on its other side."""
    infinite = np.where(np.isnan(limits.lower), np.nan, np.inf)
    lower = -infinite if limits.side == "upper" else limits.lower
    return lower, infinite if limits.side == "lower" else limits.upper


def _outcome(outcomes: Outcomes) -> str:
    names = ("failed", "empty", "miss_left", "miss_right")
    return next((x.replace("_", " ") for x in names if getattr(outcomes, x).any()), "covers")
