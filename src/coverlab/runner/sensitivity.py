"""Ensuring that the error of an estimated true value does not affect the results."""

from collections.abc import Iterator
from dataclasses import replace

from coverlab.errors import InputError
from coverlab.scoring import mcse
from coverlab.spec.plan import CellPlan
from coverlab.store.base import Store
from coverlab.store.manifest import cell_record
from coverlab.store.stored import StoredCell

_SHIFT_IN_ERRORS = 3  # standard errors by which the true value is shifted in each direction
_ALLOWED_CHANGE = 0.5  # the allowed change in a rate, as a share of its Monte Carlo error
_LIMITS_BY_CHANCE = 2  # this many limits may lie that close to any value by chance
_HALVINGS = 3  # of the true value's error; each halving costs four times as much


def with_refined_truth(store: Store, planned: CellPlan, count: int) -> CellPlan:
    """Refine the true value until its error changes no rate, or ask the user for the value.

    Refining cannot succeed if many limits equal the true value exactly, as with discrete data.
    """
    halvings = _HALVINGS
    while (truth := planned.truth).error > 0:
        excess, move, label = max(_rate_changes(store, planned, count), default=(0, 0, ""))
        if excess <= 1:
            break
        try:
            if excess > 2**halvings:
                raise planned.target.not_estimable(
                    f"if the estimate {truth.value:.6g} ± {truth.error:.2g} is shifted by "
                    f"{_SHIFT_IN_ERRORS} standard errors, a rate of {label} at n = "
                    f"{planned.cell.n} changes by {move:.2g}"
                )
            truth = planned.target.truth(planned.cell.n, count, below=truth.error / 2)
        except ValueError as error:
            raise InputError(f"{error} The replications are stored, and will be reused.") from None
        planned, halvings = replace(planned, truth=truth), halvings - 1
    return planned


def _rate_changes(
    store: Store, planned: CellPlan, count: int
) -> Iterator[tuple[float, float, str]]:
    """Yield each rate's change divided by the allowed change, the change, and the row's label."""
    record, distance = cell_record(planned, count), _SHIFT_IN_ERRORS * planned.truth.error
    cell, *shifted = (
        StoredCell.of(store, record.model_copy(update={"truth": record.truth + shift}))
        for shift in (0, -distance, distance)
    )
    for plan, row in zip(planned.rows, cell.rows(record.rows), strict=True):
        for loss in (each for each in plan.kind.losses if each.statistic == "rate"):
            events = [loss.of(replace(row, cell=each)) for each in (cell, *shifted)]
            rate, *others = [float(each.mean()) for each in events if each is not None] or [0.0]
            move, own = max((abs(x - rate) for x in others), default=0), row.record.replications
            yield (
                move / max(_ALLOWED_CHANGE * mcse(rate, own), (_LIMITS_BY_CHANCE + 0.5) / own),
                move,
                plan.label,
            )
