"""A study's `methods`: how each is computed, exported and compared."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.kinds.intervals.scores import COLUMNS, MethodResults, Outcomes
from coverlab.methods.base import Method
from coverlab.methods.fit import guard_of
from coverlab.spec.entries import Entry
from coverlab.spec.kind import Kind, Loss
from coverlab.spec.plan import CellPlan
from coverlab.spec.procedures import Columns, Procedure, Reference, key_of
from coverlab.spec.study import Study
from coverlab.store.stored import StoredRow
from coverlab.theory.enumeration import exact_coverage
from coverlab.theory.infinite_errors import why_infinite
from coverlab.trials.trials import SharedTrials


def _rate(name: str, verb: str, of: Callable[[MethodResults], Any], **traits: Any) -> Loss:
    return Loss.rate(name, verb, lambda row: of(MethodResults(row)), **traits)


def _size(name: str, title: str, of: Callable[[Outcomes, float], Floats], *phrases: str) -> Loss:
    def values(row: StoredRow) -> Floats | None:
        found = MethodResults(row)
        return None if found.outcomes is None else of(found.outcomes, found.level)

    less, more = phrases
    return Loss(name, values, "median" if "median" in name else "mean", title, (less, more))


def _of_estimates(name: str, title: str, statistic: Any, power: int, *phrases: str) -> Loss:
    def values(row: StoredRow) -> Floats | None:
        own = MethodResults(row).own_estimates
        return None if own is None else (own - row.truth) ** power

    less, more = phrases
    return Loss(name, values, statistic, title, (less, more), is_shared=_is_built_in)


def _is_built_in(row: StoredRow) -> bool:
    return not row.reference["is_users"]


LOSSES = (
    _rate(
        "miss_left",
        "misses left",
        lambda x: x.outcomes and x.outcomes.miss_left,
        sets_precision=True,
    ),
    _rate(
        "miss_right",
        "misses right",
        lambda x: x.outcomes and x.outcomes.miss_right,
        sets_precision=True,
    ),
    _rate("failed", "fails", lambda x: x.failed),
    _rate("coverage", "covers", lambda x: x.outcomes and x.outcomes.coverage),
    _rate("rejection", "rejects", lambda x: x.rejected, sets_precision=True),
    _of_estimates("bias", "bias", "mean", 1, "estimates lower", "estimates higher"),
    _of_estimates("mse", "MSE", "mean", 2, "has a lower MSE", "has a higher MSE"),
    _of_estimates(
        "relative_precision",
        "relative precision",
        "precision",
        1,
        "is less precise",
        "is more precise",
    ),
    _size(
        "width_median",
        "median width",
        lambda x, _: x.width,
        "is narrower at the median",
        "is wider at the median",
    ),
    _size(
        "width_mean",
        "mean width",
        lambda x, _: x.width,
        "is narrower on average",
        "is wider on average",
    ),
    _size(
        "interval_score",
        "interval score",
        Outcomes.interval_score,
        "has a better score",
        "has a worse score",
    ),
)


class IntervalKind(Kind):
    name, key, category, example, position = "summary", "methods", "method", "bca", 0
    columns, variants = COLUMNS, ("level", "side")
    optional_columns = ("rejection", "rejection_mcse", "exact_coverage", "empty", "empty_mcse")
    needs = MappingProxyType({"rejection": "null_value"})
    exported = ("se", "conf_low", "conf_high")
    views = "coverlab.kinds.intervals.tables:IntervalViews"
    plots = "coverlab.kinds.intervals.figures:PLOTS"
    losses = LOSSES

    @property
    def rates(self) -> list[str]:
        return [*super().rates, "coverage_bias_eliminated", "empty"]

    def check(self, study: Study, entry: Entry[Method]) -> None:
        if set(study.sides) - {"two"} and min(study.levels, default=1) <= 0.5:
            study.draft.complain(study.places["side"], "a one-sided bound needs a level above 0.5.")
            study.draft.raise_mistakes()
        levels = (two_sided(level, side) for level in study.levels for side in study.sides)
        study.check_resamples(entry, max(levels, default=0.5))

    def reference(self, cell: CellPlan) -> Reference:
        estimand = cell.cell.estimand
        with np.errstate(all="ignore"):
            is_infinite = bool(why_infinite(estimand, cell.cell.population, cell.cell.n))
        return {
            "valid_range": estimand.valid_range,
            "null_value": cell.study.null_value,
            "infinite_variance": is_infinite,
        }

    def procedures(self, cell: CellPlan, entry: Entry[Method]) -> list[Procedure]:
        method, found = entry.part.prepare(cell.setting, cell.study.resamples), []
        is_users = method.user_code is not None
        for level, side in itertools.product(cell.study.levels, cell.study.sides):
            both = two_sided(level, side)
            reference = {
                "exact_coverage": exact_coverage(
                    method, cell.setting, both, cell.truth.value, side
                ),
                "has_se": is_users or method.rule.own_se is not None,
                "is_users": is_users,
            }
            procedure = interval_procedure(method, both)
            found.append(replace(procedure, level=level, side=side, reference=reference))
        return found

    def score(self, row: StoredRow) -> dict[str, Any]:
        cell, results = row.cell.record, MethodResults(row)
        exact = row.reference["exact_coverage"] if results.outcomes else None
        return {
            **{"truth": cell.truth, "replications": row.record.replications},
            **{"truth_source": cell.truth_source, "truth_error": cell.truth_error},
            **results.scores(),
            **({} if exact is None else {"exact_coverage": exact}),
            "_has_fits": results.fitted is not None,
        }

    def export(self, row: StoredRow) -> dict[str, Any]:
        """Add whatever else `coverlab score` would need to give the same summary."""
        results, reference, cell = MethodResults(row), row.reference, row.cell.record
        limits, (low, high) = results.outcomes, map(float, reference["valid_range"])
        lower, upper = _opened(limits) if limits else (None, None)
        columns: dict[str, Any] = {
            "estimate": results.estimates,
            "se": results.errors,
            "conf_low": lower,
            "conf_high": upper,
            "side": row.record.side,
            "truth_source": cell.truth_source,
        }
        if reference["is_users"]:
            has_own = results.fitted is not None or bool(results.failed.all())
            columns |= {"p_value": results.p_values, "own_estimate": int(has_own)}
        has_other = reference["is_users"] and results.fitted is not None
        unusual = {
            "estimand_estimate": row.estimates
            if has_other and np.isfinite(row.estimates).any()
            else None,
            "empty": limits.empty.astype(int) if limits and limits.empty.any() else None,
            "infinite_variance": 1 if reference.get("infinite_variance") else None,
            "truth_error": cell.truth_error or None,
            "valid_low": low if low > -math.inf else None,
            "valid_high": high if high < math.inf else None,
            **{name: reference.get(name) for name in ("null_value", "exact_coverage")},
        }
        return columns | {name: value for name, value in unusual.items() if value is not None}

    def replayed(self, row: StoredRow) -> dict[str, Any]:
        results = MethodResults(row)
        own = {"estimate": results.fitted, "se": results.errors, "p_value": results.p_values}
        line = {"level": row.record.level} | (
            {} if row.record.side == "two" else {"side": row.record.side}
        )
        if results.fitted is not None:
            line |= {name: values[0] for name, values in own.items() if values is not None}
        if limits := results.outcomes:
            lower, upper = _opened(limits)
            line |= {"lower": lower[0], "upper": upper[0], "outcome": _outcome(limits)}
        return line | {"note": row["note"][0]}


def two_sided(level: float, side: str) -> float:
    """Return the level of the interval of which a bound is one limit."""
    return level if side == "two" else round(2 * level - 1, 12)


def _opened(limits: Outcomes) -> tuple[Floats, Floats]:
    """Return the limits, with a one-sided bound open on its other side."""
    endless = np.where(np.isnan(limits.lower), np.nan, np.inf)
    lower = -endless if limits.side == "upper" else limits.lower
    return lower, endless if limits.side == "lower" else limits.upper


def _outcome(outcomes: Outcomes) -> str:
    names = ("failed", "empty", "miss_left", "miss_right")
    return next((x.replace("_", " ") for x in names if getattr(outcomes, x).any()), "covers")


def interval_procedure(method: Method, level: float) -> Procedure:
    """Return the procedure of a prepared method."""
    return Procedure(
        key_of("interval", method, level, *filter(None, [method.revision])),
        f"method {method.name}",
        partial(_limits, method, level),
        method,
        level,
        resamples=method.resamples or 0,
        is_nested=method.is_nested,
        traceback=partial(_traceback, method, level),
    )


def _limits(method: Method, level: float, shared: SharedTrials) -> Columns:
    return method.intervals(method.trials(shared), level).columns


def _traceback(method: Method, level: float, shared: SharedTrials) -> str | None:
    code = method.user_code
    return guard_of(code, method.trials(shared), level).traceback() if code else None
