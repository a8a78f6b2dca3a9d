"""The ranking as tables, and a study's findings as sentences."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import pandas as pd
from scipy.special import ndtri

from coverlab.report.differences import least
from coverlab.report.rounding import (
    counted,
    listed,
    percent,
    rate_decimals,
    rate_with_error,
    significant,
    with_error,
)
from coverlab.report.scores import Line, Scores, cell_text, lines_of, main_level
from coverlab.report.table import Table
from coverlab.report.views import shown
from coverlab.scoring.paired import FALSE_ALARM
from coverlab.scoring.rates import nominal_tail
from coverlab.spec.kind import Kind

_HEADER = ["method", "rank", "tail error", "worst tail", "÷ oracle", "accurate", "liberal"]
_MISSING_MORE = {"miss_left": 1, "miss_right": 1, "failed": 1, "coverage": -1}  # its sign
_LEGEND = (
    "Tail error is the distance of a miss rate from nominal, averaged over both tails and all "
    "cells. Methods that cannot be told apart are ordered by width, here the "
    "median over cells of the width divided by the oracle interval's, on the replications that "
    "they have in common. Accurate and liberal count cells."
)


def ranking_tables(
    summary: list[Line], ranked: pd.DataFrame, differences: Iterable[Line]
) -> Iterator[Table]:
    for _, rows in ranked.groupby(["level", "side"], sort=False):
        lines = lines_of(rows)
        level, side = lines[0]["level"], lines[0]["side"]
        decimals = rate_decimals(level, max(row["replications"] for row in summary))
        unranked = [
            f"{line['method']} has no rank: it applies to a different set of "
            f"{counted(line['cells'], 'cell')}."
            for line in lines
            if pd.isna(line["rank"])
        ]
        yield Table(
            f"Ranking of {intervals_text(level, side)} over {counted(lines[0]['cells'], 'cell')}",
            _HEADER,
            [_line(line, decimals) for line in lines],
            [_LEGEND, *unranked, *_why_ranked_so(differences, lines)],
        )


def _why_ranked_so(differences: Iterable[Line], lines: list[Line]) -> Iterator[str]:
    """Explain a ranking that puts first the one of two that really misses more somewhere."""
    ranked = {line["method"]: line for line in lines if pd.notna(line["rank"])}
    for each in differences:
        pair = [ranked.get(each["method_a"]), ranked.get(each["method_b"])]
        if each["measure"] not in _MISSING_MORE or any(
            each[x] != lines[0][x] for x in ("level", "side")
        ):
            continue
        first, second = (
            pair if each["difference"] * _MISSING_MORE[each["measure"]] > 0 else pair[::-1]
        )
        if each["real"] and first and second and first["rank"] < second["rank"]:
            reason = (
                "their tail errors cannot be told apart, and it is the narrower"
                if first["tier"] == second["tier"]
                else "it lies nearer to nominal: missing too seldom counts as error too"
            )
            yield (
                f"{first['method']} ranks above {second['method']} although it really misses more "
                f"in places, because over both tails and all cells {reason}."
            )
            return


def findings(scores: Scores, kind: Kind, ranked: pd.DataFrame) -> list[str]:
    """Say which method did best, which can be trusted everywhere, and what went worst."""
    summary = scores.lines(kind.name)
    level = main_level(row["level"] for row in summary)
    side = max((row["side"] for row in summary), key=lambda each: each == "two")
    rows = [row for row in summary if (row["level"], row["side"]) == (level, side)]
    rivals = [_estimators(list(own)) for _, own in groupby(rows, cell_text)]
    found = [*least(scores, kind, "mse", rivals), *_biases([x for x in rows if x["_has_fits"]])]
    if lines := lines_of(ranked[(ranked["level"] == level) & (ranked["side"] == side)]):
        found += [*_leader(lines, level), *_verdicts(lines), *_worst(rows, level)]
    return [*found, *_failures(rows)]


def _estimators(rows: list[Line]) -> list[Line]:
    """Return the rows with estimates of their own, and one for all that have the estimand's."""
    built_in = [row for row in rows if "mse" in row and not row["_has_fits"]]
    return [row for row in rows if row["_has_fits"]] + built_in[:1]


def _biases(rows: list[Line]) -> Iterator[str]:
    rows = [row for row in rows if row["bias_mcse"] >= 0]
    sure = -ndtri(FALSE_ALARM / 2 / max(len(rows), 1))  # by Bonferroni
    if biased := [row for row in rows if abs(row["bias"]) > sure * row["bias_mcse"]]:
        row = min(biased, key=lambda row: row["empirical_se"] / abs(row["bias"]))
        yield (
            f"The largest bias, for the estimates' spread, is {shown(row, 'bias')}: "
            f"{row['method']} for {cell_text(row)}."
        )
    elif rows:
        yield "No bias is beyond Monte Carlo error."


def intervals_text(level: float, side: str) -> str:
    return f"{percent(level)} {'intervals' if side == 'two' else f'{side} bounds'}"


def _line(line: Line, decimals: int) -> list[str]:
    return [
        line["method"],
        "-" if pd.isna(line["rank"]) else str(line["rank"]),
        with_error(line["tail_error"], line["tail_error_mcse"]),
        f"{line['worst_tail']:.{decimals}f}",
        significant(line["width_ratio"]),
        f"{line['accurate']:,}",
        f"{line['liberal']:,}",
    ]


def _leader(lines: list[Line], level: float) -> Iterator[str]:
    best, *others = (line for line in lines if not pd.isna(line["rank"]))
    yield (
        f"At {percent(level)}, {best['method']} {'ranks first' if others else 'was scored'} "
        f"over {counted(best['cells'], 'cell')}. Its miss rates lie on average "
        f"{with_error(best['tail_error'], best['tail_error_mcse'])} from the nominal "
        f"{nominal_tail(level, best['side']):.4g} a tail."
    )
    if tied := [line["method"] for line in others if line["tier"] == best["tier"]]:
        yield (
            f"Within Monte Carlo error, {listed(tied)} did as well in the tails, "
            "so width decides the order."
        )


def _verdicts(lines: list[Line]) -> Iterator[str]:
    accurate = [line["method"] for line in lines if line["accurate"] == line["cells"]]
    if accurate:
        yield f"Accurate in both tails wherever applied: {listed(accurate)}."
    else:
        yield "No method is shown to be accurate in both tails of every cell."
    if liberal := [
        f"{line['method']} ({line['liberal']:,} of {line['cells']:,})"
        for line in sorted(lines, key=lambda line: -line["liberal"])
        if line["liberal"]
    ]:
        yield f"Cells with misses surely over 1.5 times their nominal rate: {listed(liberal)}."
    if undecided := sum(line["undecided"] for line in lines):
        yield (
            f"{undecided:,} of {counted(sum(line['cells'] for line in lines), 'verdict')} would "
            "need more replications to be decided."
        )


def _worst(rows: list[Line], level: float) -> Iterator[str]:
    liberal = [row for row in rows if row.get("verdict") == "liberal"]
    tails = [(row, name) for row in liberal for name in ("miss_left", "miss_right")]
    if tails:
        row, name = max(tails, key=lambda each: each[0][each[1]])
        decimals = rate_decimals(level, row["replications"])
        if row[name] > nominal_tail(level, row["side"]):  # else failures alone made it liberal
            yield (
                f"The worst tail is that of {row['method']} for {cell_text(row)}: the interval "
                f"lies wholly {'below' if name == 'miss_left' else 'above'} the true value at a "
                f"rate of {rate_with_error(row[name], row[f'{name}_mcse'], decimals)}."
            )


def _failures(rows: list[Line]) -> Iterator[str]:
    if failing := list(dict.fromkeys(row["method"] for row in rows if row["failed"])):
        effect = "Those are not scored" if "among" in rows[0] else "That counts against coverage"
        yield f"On some samples {listed(failing)} failed. {effect}."
