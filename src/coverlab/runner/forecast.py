"""Estimating the running time by timing a small part of the work."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace

from coverlab.runner.dispatch import merged_by_samples, tasks_for
from coverlab.runner.tasks import Task, computed_batches
from coverlab.spec.plan import Plan, planned_replications

_TASKS_TIMED = 8
_ENOUGH_SECONDS = 0.05  # long enough for a reliable timing


def timed_pace(
    task: Task, good_enough: float = 0.0, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the seconds per replication. Stop early with an upper bound below `good_enough`.

    The cost per replication is much higher in small batches, so larger and larger batches are
    timed.
    """
    count, span = 1, task.span
    with warnings.catch_warnings(action="ignore"):
        computed_batches(replace(task, span=span[:1]))  # loads the kernels
        while True:
            count, began = min(4 * count, len(span)), clock()
            computed_batches(replace(task, span=span[:count]))
            taken = clock() - began
            if taken > _ENOUGH_SECONDS or taken <= good_enough * count or count == len(span):
                return taken / count


def seconds_on_one_core(plan: Plan) -> float:
    """Time a few tasks, from cheap to expensive. Scale every other task like the nearest one."""
    count = planned_replications(plan.study)
    by_cell = (tasks_for(x.cell, [(k, [span]) for k, span in x.wanted(count)]) for x in plan.cells)
    tasks = merged_by_samples(task for some in by_cell for task in some)
    counted = sorted((task.estimated_seconds, i) for i, task in enumerate(tasks))
    last = len(counted) - 1
    timed = {counted[round(k * last / (_TASKS_TIMED - 1))] for k in range(_TASKS_TIMED)}

    def timed_seconds(task: Task) -> float:
        return Task.OVERHEAD * len(task.works) + timed_pace(task) * len(task.span)

    def nearest(task: tuple[float, int]) -> tuple[float, int]:
        return min(timed, key=lambda x: (abs(math.log(x[0] / task[0])), abs(x[1] - task[1])))

    factors = {(seconds, i): timed_seconds(tasks[i]) / seconds for seconds, i in timed}
    return sum(task[0] * factors[nearest(task)] for task in counted)
