"""The Monte Carlo error of a value that `over` has summarised from several rows.

Rows with a different population or n have different samples, so their errors are independent.
Rows that share samples are correlated, and the correlation is estimated from their replications.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.report.scores import Line, Scores
from coverlab.scoring import quantiles
from coverlab.spec.kind import Kind, Measure


def error_of_sum(
    scores: Scores, kind: Kind, lines: list[Line], name: str, weights: Mapping[int, float]
) -> tuple[float, bool]:
    """Return the error of a weighted sum of some lines' measure, and whether it is only a bound.

    The error is an upper bound if rows share samples and the measure has no per-replication values.
    """
    measure, sharing = kind.measure(name), defaultdict(list)
    for place, weight in weights.items():
        line = lines[place]
        cell = scores.cell_of(line)
        samples = None if measure.uses_other_cells else (cell.definitions["population"], cell.n)
        sharing[samples].append((line, weight * line.get(f"{name}_mcse", math.nan)))
    variance, is_bound = 0.0, False
    for terms in sharing.values():
        if len(terms) == 1:
            variance += terms[0][1] ** 2
            continue
        total, bound = np.zeros(max(scores.cell_of(x).replications for x, _ in terms)), 0.0
        for line, error in terms:
            (row,) = scores.read_rows(kind, [line])
            if (direction := _direction(measure, row, total.size)) is None:
                bound += error  # as if it were perfectly correlated with the rest
            else:
                total += error * direction
        variance += (float(np.linalg.norm(total)) + bound) ** 2
        is_bound |= bound > 0
    return math.sqrt(variance), is_bound


def _direction(measure: Measure[Any], row: Any, count: int) -> Floats | None:
    """Return each replication's influence on a row's score, as a vector of length 1.

    The dot product of two rows' vectors is the correlation of their scores.
    """
    row = row if measure.name == "failed" else row.scored()
    if not row.record.is_paired or not len(row.table) or (given := measure.of(row)) is None:
        return None
    values = np.asarray(given, float)
    if measure.statistic == "median":
        values = quantiles(values, 0.5)[0].influence
    used, influence = np.isfinite(values), np.zeros(count)
    if used.any():
        influence[row.places[used]] = values[used] - values[used].mean()
    length = np.linalg.norm(influence)
    return influence / length if 0 < length < math.inf else None
