"""A method's stored columns, read as intervals, estimates and rejections."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from coverlab.core.arrays import Flags, Floats
from coverlab.kinds.intervals.scores import Outcomes, oracle_width, rounding_slack, score
from coverlab.scoring.estimators import of_estimates, of_standard_errors
from coverlab.scoring.means import UNKNOWN, Measured, columns_of
from coverlab.scoring.quantiles import Linearised
from coverlab.scoring.rates import share_of
from coverlab.store.stored import StoredRow

T = TypeVar("T")


@dataclass(frozen=True)
class MethodResults:
    """What a method did not give in any replication is None."""

    row: StoredRow

    def _given(self, column: str) -> Floats | None:
        if column not in self.row.table.column_names:
            return None
        values = np.asarray(self.row[column], float)
        return None if np.isnan(values).all() else values

    @cached_property
    def fitted(self) -> Floats | None:
        """The estimates of its own Fits."""
        return self._given("estimate")

    @cached_property
    def own_estimates(self) -> Floats | None:
        """Those, or for a built-in method the estimand's. Bare limits from a user have none.

        It is NaN where the estimate or its standard error is missing, so that all the measures
        of estimates rest on the same replications.
        """
        estimates = self.fitted if self.row.reference["is_users"] else self.row.estimates
        if estimates is None:
            return None
        lacks_error = False if self.errors is None else np.isnan(self.errors)
        return np.where(np.isfinite(estimates) & ~np.array(lacks_error), estimates, np.nan)

    @property
    def estimates(self) -> Floats:
        return self.row.estimates if self.fitted is None else self.fitted

    @property
    def errors(self) -> Floats | None:
        return self._given("se") if self.row.reference["has_se"] else None

    @property
    def p_values(self) -> Floats | None:
        return self._given("p_value")

    def _shared(self, what: object, compute: Callable[[], T]) -> T:
        """Work out once what follows from the estimates, if they are the cell's."""
        is_cells = self.fitted is None and self.row.picked is None
        return self.row.cell.once((what, len(self.row.table)), compute) if is_cells else compute()

    @cached_property
    def outcomes(self) -> Outcomes | None:
        row, empty = self.row, self._given("empty")
        is_empty = np.False_ if empty is None else empty > 0
        if self.fitted is not None and self._given("lower") is None and not is_empty.any():
            return None
        slack = self._shared("slack", lambda: rounding_slack(row.truth, self.estimates))
        return Outcomes(row["lower"], row["upper"], row.truth, slack, self.side, is_empty)

    @property
    def failed(self) -> Flags:
        return self.outcomes.failed if self.outcomes else np.isnan(self.estimates)

    @property
    def rejected(self) -> Flags | None:
        if (null := self.row.reference.get("null_value")) is None:
            return None
        # A method is not told the side, so its p-value cannot be that of a bound.
        p_values, alpha = self.p_values if self.side == "two" else None, round(1 - self.level, 12)
        if self.outcomes is None:
            return None if p_values is None else p_values <= alpha
        excluded = ~(replace(self.outcomes, truth=null).coverage | self.failed)
        if p_values is None:
            return excluded
        return np.where(np.isnan(p_values) | self.outcomes.empty, excluded, p_values <= alpha)

    @property
    def level(self) -> float:
        assert self.row.record.level is not None
        return self.row.record.level

    @property
    def side(self) -> str:
        return self.row.record.side or "two"

    def scores(self) -> dict[str, Any]:
        """Return its measures. Those of what it did not give are left out."""
        row, found = self.row, columns_of(failed=share_of(self.failed)) | self._of_estimates()
        if row.reference.get("null_value") is not None:
            found |= columns_of(rejection=UNKNOWN if (x := self.rejected) is None else share_of(x))
        if (outcomes := self.outcomes) is None:
            return found
        if outcomes.empty.any():
            found |= columns_of(empty=share_of(np.asarray(outcomes.empty)))
        oracle = row.cell.once(("oracle", self.level, self.side), self._oracle)
        low, high = map(float, row.reference["valid_range"])
        # For the ranking: three bits for each replication, its two tails and whether it is scored.
        bits = np.zeros((3, row.cell.record.replications), bool)
        bits[:2, row.places], bits[2, row.places] = outcomes.tails, True
        line = score(outcomes, self.level, (low, high), oracle, row.places)
        return found | line | {"_misses": np.packbits(bits, axis=1)}

    def _oracle(self) -> Linearised:
        """Return the one width that all of a cell's widths are divided by.

        It is the estimand's own. With no estimator, it is the narrowest of any method's estimates.
        """
        cell = self.row.cell
        count = max(x.replications for x in cell.record.rows if x.kind == self.row.record.kind)
        if not np.isnan(cell.estimates).all():
            return oracle_width(cell.estimates[:count], self.level, self.side)
        each = (
            oracle_width(MethodResults(x).estimates, self.level, self.side).spread_over(
                x.places, count
            )
            for x in self.row.peers
        )
        return min(each, key=lambda width: width.value if width.value > 0 else math.inf)

    def _of_estimates(self) -> dict[str, Any]:
        if (estimates := self.own_estimates) is None:
            return {}
        cell, used = self.row.cell.record, ~np.isnan(estimates)
        compute = partial(of_estimates, estimates[used], cell.truth, cell.truth_error)
        found = self._shared("own", compute) if used.all() else compute()
        if (errors := self.errors) is not None:
            found = found | of_standard_errors(estimates[used], errors[used])
        if self.row.reference.get("infinite_variance") and self._has_the_estimands_estimates:
            found = {name: Measured(each.value) for name, each in found.items()}
            found |= dict.fromkeys(["mse", "empirical_se"], Measured(math.inf))
            found.pop("model_se_error", None)
        if self.outcomes and np.isfinite(mean := cell.truth + found["bias"].value):
            found = found | {"coverage_bias_eliminated": self.outcomes.coverage_of(mean, estimates)}
        return columns_of(**found) | {"estimates": np.count_nonzero(used)}

    @property
    def _has_the_estimands_estimates(self) -> bool:
        own = np.asarray(self.own_estimates)
        return bool(np.allclose(own, self.row.estimates, 1e-9, 0, equal_nan=True))
