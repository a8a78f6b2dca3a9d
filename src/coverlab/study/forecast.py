"""How long a study will take, from a short trial of some of its cells."""

import math

from coverlab.study.measures import ESTIMATES
from coverlab.study.plan import Plan, PlannedCell, planned_replications
from coverlab.study.tasks import Task

_CELLS_TRIED = 8
_SECONDS_EACH = 0.1
_CELL_SECONDS = 0.01  # to hand out, store and score a cell, however small


def seconds_on_one_core(plan: Plan) -> float:
    """Time cells from the cheapest to the dearest; each other cell goes by the nearest one."""
    count = planned_replications(plan.study)
    draws = sorted((_draws(cell, count), i) for i, cell in enumerate(plan.cells))
    last = len(draws) - 1
    tried = {draws[round(k * last / (_CELLS_TRIED - 1))] for k in range(_CELLS_TRIED)}
    per_draw = {each: _seconds(plan.cells[each[1]], count) / each[0] for each in tried}

    def nearest(cell: tuple[int, int]) -> tuple[int, int]:
        return min(
            tried, key=lambda each: (abs(math.log(each[0] / cell[0])), abs(each[1] - cell[1]))
        )

    return sum(_CELL_SECONDS + cell[0] * per_draw[nearest(cell)] for cell in draws)


def _tasks(planned: PlannedCell, count: int) -> list[Task]:
    """Return a task for each stretch of replications that the same rows ask for."""
    stops = sorted({count, *(row.replications(count) for row in planned.rows)})
    apart = planned.apart(count)
    return [Task(planned.cell, (ESTIMATES,), apart)] * bool(apart) + [
        Task(
            planned.cell,
            (ESTIMATES, *(row.measure for row in planned.rows if row.replications(count) >= stop)),
            range(start, stop),
        )
        for start, stop in zip([0, *stops], stops, strict=False)
    ]


def _draws(planned: PlannedCell, count: int) -> int:
    return sum(task.draws * len(task.span) for task in _tasks(planned, count))


def _seconds(planned: PlannedCell, count: int) -> float:
    total = 0.0
    for task in _tasks(planned, count):
        Task(task.cell, task.measures, task.span[:1]).perform(0)  # loads the kernels
        done = task.perform(_SECONDS_EACH)
        total += done.pace * len(task.span)
    return total
