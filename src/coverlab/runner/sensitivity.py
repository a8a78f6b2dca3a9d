"""An estimated true value may not decide a result."""

from collections.abc import Iterator
from dataclasses import replace

from coverlab.errors import InputError
from coverlab.scoring import mcse
from coverlab.spec.plan import CellPlan
from coverlab.store.base import Store
from coverlab.store.manifest import cell_record
from coverlab.store.stored import StoredCell

_ERRORS = 3  # of the true value, to either side of it
_ALLOWED = 0.5  # of a rate's Monte Carlo error
_BY_CHANCE = 2  # this many limits may lie that near any value
_HALVINGS = 3  # of the true value's error, each at four times the cost


def with_settled_truth(store: Store, planned: CellPlan, count: int) -> CellPlan:
    """Estimate the truth so well that its error moves no rate; or ask for its value.

    That is hopeless where many limits lie exactly on it, as with discrete data.
    """
    halvings = _HALVINGS
    while (truth := planned.truth).error > 0:
        excess, move, label = max(_moves(store, planned, count), default=(0, 0, ""))
        if excess <= 1:
            break
        try:
            if excess > 2**halvings:
                raise planned.target.not_estimable(
                    f"within {_ERRORS} errors of {truth.value:.6g} ± {truth.error:.2g}, a rate of "
                    f"{label} at n = {planned.cell.n} moves by {move:.2g}"
                )
            truth = planned.target.truth(planned.cell.n, count, below=truth.error / 2)
        except ValueError as error:
            raise InputError(f"{error} The replications are stored, and will be reused.") from None
        planned, halvings = replace(planned, truth=truth), halvings - 1
    return planned


def _moves(store: Store, planned: CellPlan, count: int) -> Iterator[tuple[float, float, str]]:
    """Yield how far each rate moves, over what is allowed and as it is, with its row's label."""
    record, reach = cell_record(planned, count), _ERRORS * planned.truth.error
    cell, *shifted = (
        StoredCell.of(store, record.model_copy(update={"truth": record.truth + shift}))
        for shift in (0, -reach, reach)
    )
    for plan, row in zip(planned.rows, cell.rows(record.rows), strict=True):
        for loss in (each for each in plan.kind.losses if each.statistic == "rate"):
            events = [loss.of(replace(row, cell=each)) for each in (cell, *shifted)]
            rate, *others = [float(each.mean()) for each in events if each is not None] or [0.0]
            move, own = max((abs(x - rate) for x in others), default=0), row.record.replications
            yield move / max(_ALLOWED * mcse(rate, own), (_BY_CHANCE + 0.5) / own), move, plan.label
