"""What the reader of an interval should know about the data, whichever method gave it."""

import numpy as np

from coverlab.datafiles.dataset import COLUMNS_USED
from coverlab.own_data.problem import Problem
from coverlab.own_data.recommend import informative

_ENOUGH_FOR_TAILS = 30
LOCAL_BIAS = "A local fit is biased where the curve bends"


def remarks_on_data(problem: Problem) -> list[str]:
    """Return how the data were read, and what every result assumes of them."""
    is_paired = problem.request.has_pairs or problem.is_paired
    units = "clusters" if problem.data.units else "pairs" if is_paired else "rows"
    if units == "rows" and problem.request.count is not None:
        units = "the counted observations"
    assumed = (
        "rows taken as a stationary series"
        if problem.is_series
        else f"{units} taken as independent"
    )
    return [*problem.data.notes, f"Assumption: {assumed}."]


def cautions(problem: Problem) -> list[str]:
    """Return the doubts about the data, without the note on which columns were used."""
    found = [x for x in problem.data.notes if not x.startswith(COLUMNS_USED)]
    if problem.group and not problem.target:
        found.append(
            "The function was applied to each group on its own. One that compares two groups takes "
            "two arguments."
        )
    if problem.fit and not problem.fit.is_least_squares:
        found.append(f"{LOCAL_BIAS}, and no interval here allows for that.")
    if problem.target in ("mean", "exp_mean", "variance", "sd") and not problem.is_binary:
        (values,) = problem.variables
        squares = (values - values.mean()) ** 2
        if 0 < (count := informative(values)) < min(len(values), _ENOUGH_FOR_TAILS):
            found.append(f"Most values are equal, so the interval rests on the other {count}.")
        if count >= _ENOUGH_FOR_TAILS and squares.max() > 0.5 * np.sum(squares):
            found.append(
                "One value makes up most of the variance. Check it. If the tail is so heavy that "
                "the variance is infinite, no interval here holds at any n."
            )
    return found
