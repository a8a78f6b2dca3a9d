"""A run with a time limit, which advances all cells in rounds and reports the finished part."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from coverlab.runner.deadline import OutOfTime
from coverlab.spec.cells import AUXILIARY, AUXILIARY_EACH, ESTIMATES, auxiliary_span
from coverlab.spec.plan import CellPlan
from coverlab.store.base import Store

_MIN_SECONDS = 1e-6
_MAX_GROWTH = 32  # the largest factor from one round to the next
# The time to score a store and write its tables, on a slow machine.
_ROW_SECONDS, _PIECE_SECONDS, _BYTE_SECONDS = 0.004, 0.002, 1.5e-8
_NOT_REACHED = "the time limit was reached before its first replication"


def reporting_seconds(store: Store, cells: Sequence[CellPlan]) -> tuple[float, float]:
    """Return two parts of the reporting time: for the rows and files, and for the replications."""
    pieces = [piece for cell in cells for piece in store.pieces(cell.cell.key)]
    rows, size = sum(len(cell.rows) for cell in cells), sum(piece.size for piece in pieces)
    return rows * _ROW_SECONDS + len(pieces) * _PIECE_SECONDS, size * _BYTE_SECONDS


class Budget(NamedTuple):
    left: float  # seconds
    spent: float  # seconds spent on replications so far, without dispatching overhead


def rounds(counts: range, fewest: int, budget: Callable[[], Budget]) -> Iterator[int]:
    """Yield growing counts of replications, up to `counts.stop`, for the caller to compute.

    Each round is sized to take half of the remaining time. So the last rounds are short, and the
    cells stay nearly even if a round is interrupted. A round has at least `fewest` replications.
    """
    count, step, last_step, last_work = counts.start, fewest, 0, 0.0
    for number in itertools.count():
        count, before = min(count + step, counts.stop), budget()
        yield count
        if count == counts.stop:
            return
        now = budget()
        taken = max(before.left - now.left, _MIN_SECONDS)
        work = min(max(now.spent - before.spent, _MIN_SECONDS), taken)
        pace = work / step
        if number and step >= 2 * last_step:  # two rounds separate the fixed cost from the pace
            pace = min(max((work - last_work) / (step - last_step), pace / 8), pace)
        available, last_step, last_work = now.left - (taken - pace * step), step, work
        if number and pace * fewest > available:  # the first round also loads the libraries
            raise OutOfTime
        step = max(min(int(available / 2 / pace), _MAX_GROWTH * step), fewest)


def stored_share(store: Store, planned: CellPlan, count: int) -> float:
    """Return the smallest stored share of replications among a cell's rows."""
    wanted = (each for each in planned.wanted(count) if each[1].start < AUXILIARY)
    return min(_leading_count(store, planned, x.key, span) / len(span) for x, span in wanted)


def cut_to_stored(store: Store, planned: CellPlan, count: int) -> tuple[CellPlan, int]:
    """Return a cell with each row cut to its first stored replications, and the largest count."""
    most = _leading_count(store, planned, ESTIMATES.key, range(count))
    if planned.needs_auxiliary:
        further = _leading_count(store, planned, ESTIMATES.key, auxiliary_span(count))
        if further < len(auxiliary_span(most)):
            most = further // AUXILIARY_EACH if further >= len(auxiliary_span(1)) else 0
    rows, left_out = [], {kind: dict(each) for kind, each in planned.left_out.items()}
    for row in planned.rows:
        done = _leading_count(store, planned, row.procedure.key, range(row.replications(most)))
        if done:
            is_partial = done < row.replications(count)
            rows.append(replace(row, most_replications=done, is_partial=is_partial))
        else:
            left_out[row.kind.name][row.label] = _NOT_REACHED
    most = max((row.replications(most) for row in rows), default=0)
    return replace(planned, rows=rows, left_out=left_out), most


def _leading_count(store: Store, planned: CellPlan, procedure: str, span: range) -> int:
    """Return how many replications at the start of a span are stored."""
    gaps = store.missing(planned.cell.key, procedure, span)
    return gaps[0].start - span.start if gaps else len(span)
