"""Tracebacks of a user's code, and stopping a run whose plugin fails on every sample."""

import time
import warnings

import numpy as np

from coverlab.core.watchdog import Activity, recorded
from coverlab.errors import RunError
from coverlab.spec.cells import ESTIMATES, Cell, Procedure
from coverlab.trials.trials import SharedTrials

# A plugin that keeps failing is tried on the whole first block, unless that takes too long.
_MIN_TRIES, _TRYING_SECONDS = 32, 30


def check_first_block(cell: Cell, procedures: tuple[Procedure, ...]) -> None:
    """Raise RunError if a plugin fails on every sample. Occasional failures are allowed."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        for procedure in (ESTIMATES, *(each for each in procedures if each.user_functions)):
            count, first = _failing_throughout(cell, procedure)
            if first is None:
                continue
            name = procedure.name if procedure.part else f"estimand {cell.estimand.name}"
            level = f", at level {procedure.level:g}" if procedure.level else ""
            where = f"on each of the first {count} samples of {cell.label}{level}"
            if not first.startswith("Traceback"):  # coverlab rejected the return value
                raise RunError(f"{name} returned no valid result {where}.\n{first}")
            advice = "To count such errors as failures, catch the error and return NaN."
            if "'Trial'" in first:
                advice = "Its first argument is a coverlab.Trial. The data are in `trial.sample`."
            raise RunError(f"{name} raised an error {where}. {advice}\n{first}")


def _failing_throughout(cell: Cell, procedure: Procedure) -> tuple[int, str | None]:
    """Return how many samples were tried, and the first traceback if every sample failed."""
    deadline, count = time.perf_counter() + _TRYING_SECONDS, 1
    first = latest = traceback_of(cell, procedure, 0)
    while latest and (
        count < _MIN_TRIES or (count < cell.block and time.perf_counter() < deadline)
    ):
        latest, count = traceback_of(cell, procedure, count), count + 1
    return count, first if latest else None


def traceback_of(cell: Cell, procedure: Procedure, replication: int) -> str | None:
    """Return the traceback that the user's code produces on a replication, if any."""
    span = range(replication, replication + 1)
    with recorded(Activity(f"{procedure.name} for {cell.label}", span)):
        return procedure.traceback(SharedTrials(cell.batch(span)))
