"""How long work will take, by the clock on a little of it."""

import math
import time
import warnings
from collections.abc import Callable

from coverlab.runner.dispatch import tasks_for
from coverlab.runner.tasks import Task, compute
from coverlab.spec.plan import Plan, planned_replications

_CELLS_TIMED = 8
_ENOUGH_SECONDS = 0.05  # to go by


def timed_pace(
    task: Task, good_enough: float = 0.0, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the seconds a replication takes, or as soon as it is known, a `good_enough` bound.

    A few replications cost much more each than many do, so more and more are timed.
    """
    count, span = 1, task.span
    with warnings.catch_warnings(action="ignore"):
        compute(task.cell, task.procedures, span[:1])  # loads the kernels
        while True:
            count, began = min(4 * count, len(span)), clock()
            compute(task.cell, task.procedures, span[:count])
            taken = clock() - began
            if taken > _ENOUGH_SECONDS or taken <= good_enough * count or count == len(span):
                return taken / count


def seconds_on_one_core(plan: Plan) -> float:
    """Time a few cells, from cheap to expensive. Each other cell goes by the nearest of them."""
    count = planned_replications(plan.study)
    tasks = [tasks_for(x.cell, [(k, [span]) for k, span in x.wanted(count)]) for x in plan.cells]
    counted = sorted((sum(x.counted_seconds for x in some), i) for i, some in enumerate(tasks))
    last = len(counted) - 1
    timed = {counted[round(k * last / (_CELLS_TIMED - 1))] for k in range(_CELLS_TIMED)}
    factors = {
        (seconds, i): sum(Task.OVERHEAD + timed_pace(x) * len(x.span) for x in tasks[i]) / seconds
        for seconds, i in timed
    }

    def nearest(cell: tuple[float, int]) -> tuple[float, int]:
        return min(timed, key=lambda x: (abs(math.log(x[0] / cell[0])), abs(x[1] - cell[1])))

    return sum(cell[0] * factors[nearest(cell)] for cell in counted)
