"""Intervals on a user's data, as a table for people and as a frame."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from coverlab.own_data.problem import Problem
from coverlab.own_data.recommend import cautions, remarks_on_data
from coverlab.own_data.side_by_side import Interval, SideBySide
from coverlab.report.rounding import percent
from coverlab.report.table import Document, Table

COLUMNS = ["method", "estimate", "lower", "upper", "note", "recommended"]
_NONE = Interval("none", math.nan, math.nan, None, "")
_FEW_RESAMPLES = 5000


def resolved(value: float, scale: float) -> str:
    """Write a number down to a hundredth of `scale`, however far from zero it lies."""
    if not (math.isfinite(value) and 0 < scale < math.inf):
        return "-" if math.isnan(value) else f"{value:.10g}"
    place = math.floor(math.log10(scale)) - 2
    if -9 <= place <= 6:
        return f"{value:z.{max(-place, 0)}f}"
    digits = math.floor(math.log10(max(abs(value), scale))) - place
    return f"{value:.{min(digits, 16)}e}"


def headline(found: SideBySide) -> str:
    line = next((x for x in found.lines if x.method == found.recommended), None)
    if found.recommended is None:
        return f"No interval is recommended. {found.why}"
    if line is None:
        return f"The recommended method is {found.recommended}. {found.why}"
    return f"Recommended: {line.method}, {in_words(line, _scale(found))}. {found.why}"


def in_words(line: Interval, scale: float) -> str:
    lower, upper = (resolved(x, scale) for x in (line.lower, line.upper))
    if math.isinf(line.lower) == math.isinf(line.upper):
        return f"{lower} to {upper}"
    return f"at least {lower}" if math.isinf(line.upper) else f"at most {upper}"


def _scale(found: SideBySide) -> float:
    """The standard error, or where the resamples are all alike, a quarter of a width."""
    widths = ((line.upper - line.lower) / 4 for line in found.lines)
    return next((x for x in (found.standard_error, *widths) if 0 < x < math.inf), 0.0)


def summary(found: SideBySide) -> str:
    problem, numbers = found.problem, (found.standard_error, found.bias)
    estimate, se, bias = (resolved(x, _scale(found)) for x in (problem.estimate, *numbers))
    z0, acceleration = (resolved(x, 0.01) for x in (found.z0, found.acceleration))
    units = " of clusters" if problem.data.units else " of blocks" if problem.is_series else ""
    for_bca = f", bias {bias}. z0 {z0}, acceleration {acceleration}" if _shows_bca(found) else ""
    return (
        f"Estimate {estimate}, bootstrap standard error {se}{for_bca}; "
        f"from {found.resamples:,} resamples{units}, seed {problem.request.seed}."
    )


def _shows_bca(found: SideBySide) -> bool:
    return any(line.rule in ("bc", "bca") for line in found.lines)


def _doubts(found: SideBySide) -> list[str]:
    """Return what every row of the frame says in its note."""
    return [*([] if found.recommended else [found.why]), *cautions(found.problem)]


def _remarks(found: SideBySide) -> list[str]:
    notes = [*remarks_on_data(found.problem), *cautions(found.problem), *found.left_out]
    if math.isnan(found.acceleration) and _shows_bca(found):
        notes.append("The jackknife for the acceleration has no value, or takes too long.")
    if (
        any(0 < (x.resamples or 0) < _FEW_RESAMPLES for x in found.lines)
        and not found.problem.request.resamples
    ):
        notes.append("With so few resamples, limits move with the seed. --resamples takes more.")
    return notes


def remarks(results: Sequence[SideBySide]) -> list[str]:
    if results[1:]:
        return list(dict.fromkeys(x for each in results for x in (_verdict(each), *_remarks(each))))
    return list(dict.fromkeys(_remarks(results[0])))


def _verdict(found: SideBySide) -> str:
    if found.recommended:
        return f"Recommended: {found.recommended}. {found.why}"
    return f"{found.problem.group}: no interval is recommended. {found.why}"


def kind_of(problem: Problem) -> str:
    return "interval" if problem.request.side == "two" else f"{problem.request.side} bound"


def title(results: Sequence[SideBySide]) -> str:
    problem = results[0].problem
    what = f"{problem.subject} in each group" if results[1:] else problem
    return f"{percent(problem.request.level)} {kind_of(problem)}s for the {what}"


def document(results: Sequence[SideBySide]) -> Document:
    by_note: dict[str, list[str]] = {}
    for found in results:
        for line in found.lines:
            by_note.setdefault(line.note, []).append(f"{found.problem.group} {line.method}".strip())
    notes = [f"{', '.join(methods)}: {note}." for note, methods in by_note.items() if note]
    notes += remarks(results)
    if results[1:]:
        header = ["group", "method", "n", "estimate", "lower", "upper"]
        rows = [row for found in results for row in _group_rows(found)]
        tables = [Table("Each group on its own", header, rows, notes, text_columns=(0, 1))]
    else:
        (found,), header = results, ["method", "lower", "upper", "width", "resamples"]
        rows = [_row(line, _scale(found)) for line in found.lines]
        tables = [Table(headline(found), [""], []), Table(summary(found), header, rows, notes)]
    return Document(title(results), [], tables)


def _row(line: Interval, scale: float) -> list[str]:
    width = 0.0 if line.lower == line.upper else line.upper - line.lower
    numbers = (resolved(x, scale) for x in (line.lower, line.upper, width))
    return [line.method, *numbers, f"{line.resamples:,}" if line.resamples else "-"]


def _group_rows(found: SideBySide) -> Iterator[list[str]]:
    problem = found.problem
    for line in found.lines or [_NONE]:
        numbers = (resolved(x, _scale(found)) for x in (problem.estimate, line.lower, line.upper))
        yield [problem.group, line.method, f"{problem.data.sizes[0]:,}", *numbers]


def frame(results: Sequence[SideBySide]) -> pd.DataFrame:
    """Return a row for each line. Where there is none, one row says why."""
    rows = [
        (
            *(x.method, found.problem.estimate, x.lower, x.upper),
            "; ".join(filter(None, [x.note, " ".join(_doubts(found))])),
            *(x.method == found.recommended, found.problem.group),
        )
        for found in results
        for x in found.lines or [_NONE]
    ]
    result = pd.DataFrame(rows, columns=[*COLUMNS, "group"])
    n, (found, *others) = sum(sum(x.problem.data.sizes) for x in results), results
    result.attrs = {"title": title(results), "n": n, "notes": remarks(results)}
    if others:
        return result
    names = ("standard_error", "bias", "z0", "acceleration", "resamples")
    result.attrs |= {name: getattr(found, name) for name in names}
    result.attrs["notes"].insert(0, headline(found))
    return result[COLUMNS]
