"""The ranking of methods over a study's cells: by tail error, and then by width."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coverlab.core.arrays import Floats
from coverlab.kinds.intervals.scores import IntervalRow, tail_influences
from coverlab.report.scores import Line, lines_of
from coverlab.scoring import Z_95, error_of_mean, nominal_tail, quantiles, tiers

_VERDICTS = ["accurate", "conservative", "liberal", "undecided"]
_RANKING_COLUMNS = [
    *("level", "rank", "method", "cells", "tail_error", "tail_error_mcse", "tier", "worst_tail"),
    *("width_ratio", *_VERDICTS, "side", "behind_first", "behind_first_mcse"),
]
Reader = Callable[[list[Line]], Iterable[Any]]  # reads the replications of a cell's lines


def rank_methods(summary: list[Line], read: Reader) -> pd.DataFrame:
    """Return a row per level, side and method, the best first.

    Averages over different cells are not comparable, so only the methods that share the largest
    set of cells are ranked. The other methods are listed after them.
    """
    scored = pd.DataFrame([row for row in summary if pd.notna(row.get("coverage"))])
    variants = () if scored.empty else scored.groupby(["level", "side"], sort=False)
    lines = []
    for _, rows in variants:
        own = [_method_summary(each) for _, each in rows.groupby("method", sort=False)]
        own.sort(key=lambda line: line["tail_error"])
        scopes = Counter(line["scope"] for line in own)
        scope = max(scopes, key=lambda each: (len(each), scopes[each]))
        lines += _ranked([line for line in own if line["scope"] == scope], read)
        lines += [line for line in own if line["scope"] != scope]
    return pd.DataFrame(lines, columns=_RANKING_COLUMNS).astype({"rank": "Int64", "tier": "Int64"})


def rank_within(summary: list[Line], read: Reader, factors: list[str]) -> pd.DataFrame:
    """Rank the methods over all cells, and then within each value of each factor."""
    rankings = [rank_methods(summary, read)]
    for factor in factors:
        by_value = defaultdict(list)
        for line in summary:
            by_value[line.get(factor)].append(line)
        for value, lines in by_value.items():
            rankings.append(rank_methods(lines, read).assign(factor=factor, value=value))
            rankings[-1] = rankings[-1].astype({"value": object})
    return pd.concat(rankings, ignore_index=True)


def _method_summary(rows: pd.DataFrame) -> Line:
    level, verdicts = rows["level"].iloc[0], Counter(rows["verdict"])
    side = rows["side"].iloc[0]
    tail, ratios = nominal_tail(level, side), rows["width_ratio"].dropna()
    cells = list(zip(rows["population"], rows["n"].fillna(0), rows["estimand"], strict=True))
    # Estimands share their samples, so their errors are added as if perfectly correlated.
    errors = rows.groupby(["population", "n"], dropna=False)["tail_error_mcse"].sum()
    return {
        "level": level,
        "side": side,
        "method": rows["method"].iloc[0],
        "cells": len(rows),
        "tail_error": rows["tail_error"].mean(),
        "tail_error_mcse": math.hypot(*errors) / len(rows),
        "worst_tail": (
            np.maximum(rows["miss_left"], rows["miss_right"])
            + scored_failures(rows) / (2 if side == "two" else 1)
        ).max(),
        "width_ratio": ratios.median() if len(ratios) else math.nan,
        **{name: verdicts[name] for name in _VERDICTS},
        "scope": frozenset(cells),
        "lines": dict(zip(cells, lines_of(rows), strict=True)),
        # The expected tail error of an exact method, due to Monte Carlo noise alone.
        "noise": np.sqrt(2 / math.pi * tail * (1 - tail) / rows["replications"]).mean(),
    }


def scored_failures(rows: pd.DataFrame) -> "pd.Series[float]":
    """Return the failure rates, which are 0 where `among` has left the failures out."""
    return rows["failed"] * ("among" not in rows)


def _ranked(lines: list[Line], read: Reader) -> list[Line]:
    tied = tiers(
        lines,
        lambda line: line["tail_error"],
        lambda line, tier: _is_near(tier[0], line) and not any(_is_worse(line, x) for x in tier),
    )
    by_width = (_by_width(tier, read) for tier in tied)
    ranked = [line | {"tier": tier} for tier, some in enumerate(by_width, 1) for line in some]
    for line in ranked[1:]:
        line["behind_first"], line["behind_first_mcse"] = _paired_gap(line, ranked[0])
    return [line | {"rank": rank} for rank, line in enumerate(ranked, 1)]


def _by_width(tier: list[Line], read: Reader) -> list[Line]:
    """Order some methods by their widths on the replications that they have in common."""
    by_cell = [[each["lines"][cell] for each in tier] for cell in tier[0]["lines"]]
    widths = pd.DataFrame([_common_widths(lines, read) for lines in by_cell])
    oracles = pd.Series([lines[0]["width_oracle"] for lines in by_cell])
    ratios = widths.div(oracles.where((oracles > 0) & (oracles < math.inf)), axis=0).median()
    order = pd.DataFrame({"ratio": ratios, "width": widths.median()}).sort_values(
        ["ratio", "width"]
    )
    return [tier[place] | {"width_ratio": ratios[place]} for place in order.index]


def _common_widths(lines: list[Line], read: Reader) -> list[float]:
    has_gaps = any(line["failed"] or line.get("empty", 0) > 0 for line in lines)
    if len(lines) == 1 or not (has_gaps or len({line["replications"] for line in lines}) > 1):
        return [line["width_median"] for line in lines]
    scored = (row.scored() for row in read(lines))
    widths = pd.DataFrame({i: pd.Series(x.outcomes.width, x.places) for i, x in enumerate(scored)})
    return [quantiles(each, 0.5)[0].value for each in widths.dropna().to_numpy().T]


def _is_near(best: Line, other: Line) -> bool:
    margin = Z_95 * math.hypot(best["tail_error_mcse"], other["tail_error_mcse"])
    allowance = max(other["noise"] - best["noise"], 0)  # for having fewer replications
    return bool(other["tail_error"] - best["tail_error"] <= margin + allowance)


def _is_worse(a: Line, b: Line) -> bool:
    """Whether `a` has the larger tail error on the same samples, beyond Monte Carlo error."""
    gap, error = _paired_gap(a, b)
    return gap > Z_95 * error


def _paired_gap(a: Line, b: Line) -> tuple[float, float]:
    """Return `a`'s mean tail error minus `b`'s on the same samples, and its error."""
    total = 0.0
    errors: dict[tuple[str, int], float] = defaultdict(float)
    for cell, line in a["lines"].items():
        gap, error = _tail_error_difference(line["_tails"], b["lines"][cell]["_tails"], a["level"])
        total += gap
        errors[cell[:2]] += error
    scale = (1 if a["side"] == "two" else 2) / len(a["lines"])  # as in `tail_error`
    return scale * total, scale * math.hypot(*errors.values())


def packed_tails(row: IntervalRow) -> NDArray[Any]:
    """Return three bits for each replication: one for each tail, and whether it is scored.

    With many targets, the shares are returned as floats instead.
    """
    if row.targets:
        tails = np.full((2, row.cell.record.replications), np.nan)
        tails[:, row.places] = row.tails
        return tails
    bits = np.zeros((3, row.cell.record.replications), bool)
    bits[:2, row.places], bits[2, row.places] = row.tails, True
    return np.packbits(bits, axis=1)


def _unpacked_tails(packed: NDArray[Any]) -> Floats:
    """Return the tails, with NaN where a replication is not scored."""
    if packed.dtype == float:
        return packed
    bits = np.unpackbits(packed, axis=1)
    return np.where(bits[2], bits[:2] - bits[0] * bits[1] / 2, np.nan)


def _tail_error_difference(a: NDArray[Any], b: NDArray[Any], level: float) -> tuple[float, float]:
    """Return `a`'s tail error minus `b`'s, and its error, on the replications scored for both."""
    pair = np.array([_unpacked_tails(a), _unpacked_tails(b)])
    first, second = pair[:, :, ~np.isnan(pair).any(axis=(0, 1))]
    if not first.size:
        return 0.0, 0.0
    differences = tail_influences(first, level) - tail_influences(second, level)
    return float(differences.mean()), error_of_mean(differences)
