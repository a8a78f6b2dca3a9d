"""The tables of coverage and of the ranking, and the findings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import pandas as pd
from scipy.special import ndtri

from coverlab.kinds.intervals.measures import OF_ESTIMATES, TAILS
from coverlab.kinds.intervals.ranking import rank_within
from coverlab.report.comparison import best_methods_text
from coverlab.report.rounding import (
    counted,
    listed,
    percent,
    rate_decimals,
    rate_text,
    score_text,
    significant,
    truth_text,
    with_error,
)
from coverlab.report.scores import Line, cell_text, lines_of, main_level
from coverlab.report.table import Table
from coverlab.report.views import Views
from coverlab.report.wording import setting_text
from coverlab.scoring import FAMILYWISE_ALPHA, nominal_tail
from coverlab.spec.kind import Measure, in_words
from coverlab.store.manifest import CellRecord

SIDES = "Miss left: the whole interval lies below the true value. Miss right: it lies above."
_EXACT = (
    "The exact column is the coverage computed by summing over all possible outcomes. It is given "
    "only for methods that use no random numbers."
)
_HEADER = ["method", "rank", "tail error", "worst tail", "÷ oracle", "accurate", "liberal"]
_PAIRED_HEADER = ["method", "rank", "tail error", "behind first", "worst tail", "÷ oracle"]
_SIGN_OF_MORE_MISSES = {"miss_left": 1, "miss_right": 1, "failed": 1, "coverage": -1}
_LEGEND = (
    "Tail error is the distance between a miss rate and its nominal rate, averaged over both tails "
    "and all cells. Worst tail is the highest miss rate of any tail in any cell. The ÷ oracle "
    "column is the width divided by the oracle interval's width, as a median over cells. Methods "
    "whose tail errors do not differ significantly are ordered by that ratio, on the replications "
    "that they have in common."
)
_VERDICTS_LEGEND = "The accurate and liberal columns count the cells with each verdict."
_PAIRED_LEGEND = (
    '"Behind first" is the tail error minus that of the first method, on the same samples, with '
    "the Monte Carlo error of the paired difference."
)


class IntervalViews(Views):
    title = "Coverage"
    legend = (
        f"{SIDES} ± is one Monte Carlo standard error. Width is the median width. The verdict "
        "checks whether each tail's miss rate is within 0.5 to 1.5 times its nominal rate, and "
        "whether the total miss rate is at most 1.5 times the nominal total."
    )
    aim = (
        "how often each method's interval misses the true value on either side, and how wide it is"
    )
    measures_text = (
        "The miss rates on each side, the failure rate and the coverage add up to 1. An interval "
        "with an endpoint equal to the true value counts as covering. A rate p from R replications "
        "has a Monte Carlo standard error of √(p(1 − p)/R). With many targets, the error is the "
        "standard error of the mean of R shares. The oracle interval is computed from the true "
        "sampling distribution. The interval score is the width plus a penalty for the distance of "
        "each miss; lower is better."
    )
    comparison_legend = SIDES

    @cached_property
    def _has_fits(self) -> bool:
        return any(line["_has_fits"] for line in self.lines)

    @property
    def printed_legend(self) -> str:
        names = self.chosen_measures or self.usual_measures(self.lines, wide=False)
        return self.legend if {*TAILS, "verdict", "width_median"} & {*names} else Views.legend

    def usual_measures(self, lines: list[Line], wide: bool) -> list[str]:
        if any("coverage_sd" in line for line in lines):
            rates = [*TAILS, "coverage", "coverage_sd", "rejection", "width_median"]
            return [*rates, *(["interval_score", "mse"] if wide else []), "verdict"]
        if self._has_fits and wide:
            return ["bias", "empirical_se", "model_se", "mse", "coverage", "rejection", "verdict"]
        if self._has_fits:
            return ["bias", "empirical_se", "model_se", "coverage", "rejection"]
        widths = ["width_median", "width_ratio", "interval_score"] if wide else ["width_median"]
        return [*TAILS, "coverage", "exact_coverage", "rejection", *widths, "verdict"]

    def main_measures(self) -> list[str]:
        return ["coverage", "rejection", *(["bias"] if self._has_fits else [])]

    def columns(self, lines: list[Line], names: list[str]) -> list[Measure[Any]]:
        """A one-sided bound has one tail, and its width is its distance from the true value."""
        if lines[0]["side"] == "two":
            return super().columns(lines, names)
        other_tail = "miss_left" if lines[0]["side"] == "lower" else "miss_right"
        columns = super().columns(lines, [name for name in names if name != other_tail])
        return [replace(x, heading="distance") if x.name == "width_median" else x for x in columns]

    def subject(self, lines: list[Line]) -> str:
        has_intervals = any("coverage" in line for line in lines)
        return _intervals_text(lines[0]) if has_intervals else "estimates"

    def basis(self, cell: CellRecord, lines: list[Line], names: list[str]) -> Iterator[str]:
        truth = truth_text(cell.truth, cell.truth_source, cell.truth_error)
        yield f"True value {truth}; {counted(cell.replications, 'replication')}."
        if "targets" in lines[0]:
            yield (
                f"Each replication has {lines[0]['targets']:,.6g} targets. Its rates are shares of "
                "these targets, and its width is their mean width. Monte Carlo errors and the "
                "counts in notes are based on replications, not on targets."
            )
        if cell.description:
            yield f"The estimand is the {cell.description}."
        if "exact_coverage" in names:
            yield _EXACT

    def remarks(self, line: Line, notes: list[Line], names: list[str]) -> Iterator[str]:
        count = line["replications"]
        if line.get("estimates", count) < count and {*names} & {*OF_ESTIMATES}:
            used = counted(line["estimates"], "replication")
            yield f"bias, MSE and standard errors are based on {used}"
        for name, used in line["_extras"].items():
            if name in names and used < count:
                yield f"{in_words(name)} is averaged over {counted(used, 'replication')}"
        yield from super().remarks(line, notes, names)
        problems = {"unbounded": "are unbounded", "out_of_range": "extend beyond the valid range"}
        for name, text in problems.items():
            if line.get(name, 0) > 0:
                whole = f"{round(line[name] * count):,} of {count:,}"
                share = f"{significant(100 * line[name])}% of the"
                yield f"{share if 'targets' in line else whole} intervals {text}"

    @cached_property
    def ranking(self) -> pd.DataFrame:
        read = partial(self.scores.read_rows, self.kind)
        return rank_within(self.lines, read, self.scores.stored.manifest.rank_by)

    def ranking_tables(self, differences: Iterable[Line] = ()) -> Iterator[Table]:
        is_split = bool(self.scores.stored.manifest.rank_by)
        header = _PAIRED_HEADER if is_split else _HEADER
        groups = ["level", "side", *(["factor", "value"] if is_split else [])]
        for _, rows in self.ranking.groupby(groups, sort=False, dropna=False):
            lines = lines_of(rows)
            first = lines[0]
            decimals = rate_decimals(first["level"], max(x["replications"] for x in self.lines))
            title = f"Ranking of {_intervals_text(first)} over {counted(first['cells'], 'cell')}"
            notes = [
                f"{line['method']} has no rank: it applies to a different set of "
                f"{counted(line['cells'], 'cell')}."
                for line in lines
                if pd.isna(line["rank"])
            ]
            if pd.isna(first.get("factor")):
                legend = f"{_LEGEND} {_PAIRED_LEGEND if is_split else _VERDICTS_LEGEND}"
                notes = [legend, *notes, *_explain_ranking(differences, lines)]
            else:
                title += f": {setting_text(first['factor'], first['value'])}"
            texts = (_ranking_texts(line, decimals) for line in lines)
            yield Table(title, header, [[each[x] for x in header] for each in texts], notes)

    def findings(self) -> Iterator[str]:
        """Report the best method, the methods that are accurate everywhere, and the worst tail."""
        level = main_level(line["level"] for line in self.lines)
        side = max((line["side"] for line in self.lines), key=lambda each: each == "two")
        rows = [line for line in self.lines if (line["level"], line["side"]) == (level, side)]
        estimators = [_estimators(list(own)) for _, own in groupby(rows, cell_text)]
        yield from best_methods_text(self.scores, self.kind, "mse", estimators)
        yield from _bias_findings([row for row in rows if row["_has_fits"]])
        overall = (x for x in lines_of(self.ranking) if pd.isna(x.get("factor")))
        ranked = [x for x in overall if (x["level"], x["side"]) == (level, side)]
        if ranked:
            yield from _leader_findings(ranked, level)
            yield from _verdict_findings(ranked)
            yield from _worst_tail_finding(rows, level)
        if failing := list(dict.fromkeys(row["method"] for row in rows if row["failed"])):
            effect = (
                "The failed replications are not scored"
                if "among" in rows[0]
                else "A failure counts as not covering"
            )
            yield f"On some samples {listed(failing)} failed. {effect}."


def _explain_ranking(differences: Iterable[Line], lines: list[Line]) -> Iterator[str]:
    """Explain why a method ranks above another although it misses more in some cell."""
    ranked = {line["method"]: line for line in lines if pd.notna(line["rank"])}
    for each in differences:
        pair = [ranked.get(each["method_a"]), ranked.get(each["method_b"])]
        is_same_variant = all(each[name] == lines[0][name] for name in ("level", "side"))
        if each["measure"] not in _SIGN_OF_MORE_MISSES or not is_same_variant:
            continue
        a_misses_more = each["difference"] * _SIGN_OF_MORE_MISSES[each["measure"]] > 0
        first, second = pair if a_misses_more else pair[::-1]
        if each["real"] and first and second and first["rank"] < second["rank"]:
            reason = (
                "their tail errors do not differ significantly, and its intervals are narrower"
                if first["tier"] == second["tier"]
                else "its miss rates are nearer to nominal (too few misses also count as error)"
            )
            yield (
                f"{first['method']} ranks above {second['method']} although it misses "
                "significantly more often in at least one cell. The reason is that, over both "
                f"tails and all cells, {reason}."
            )
            return


def _estimators(rows: list[Line]) -> list[Line]:
    """Return the rows that have their own estimates, and one row that uses the estimand's."""
    built_in = [row for row in rows if "mse" in row and not row["_has_fits"]]
    return [row for row in rows if row["_has_fits"]] + built_in[:1]


def _bias_findings(rows: list[Line]) -> Iterator[str]:
    rows = [row for row in rows if row["bias_mcse"] >= 0]
    critical_value = -ndtri(FAMILYWISE_ALPHA / 2 / max(len(rows), 1))  # by Bonferroni
    if biased := [row for row in rows if abs(row["bias"]) > critical_value * row["bias_mcse"]]:
        row = min(biased, key=lambda row: row["empirical_se"] / abs(row["bias"]))
        yield (
            f"The most serious bias is {score_text(row, 'bias')}, where the empirical SE is "
            f"{score_text(row, 'empirical_se')}: {row['method']} for {cell_text(row)}."
        )
    elif rows:
        yield "No bias differs significantly from 0."


def _intervals_text(line: Line) -> str:
    what = "intervals" if line["side"] == "two" else f"{line['side']} bounds"
    return f"{percent(line['level'])} {what}"


def _ranking_texts(line: Line, decimals: int) -> dict[str, str]:
    gap, error = line["behind_first"], line["behind_first_mcse"]
    return {
        "method": line["method"],
        "rank": "-" if pd.isna(line["rank"]) else str(line["rank"]),
        "tail error": score_text(line, "tail_error"),
        "behind first": "-" if pd.isna(gap) else with_error(gap, error, "+"),
        "worst tail": f"{line['worst_tail']:.{decimals}f}",
        "÷ oracle": significant(line["width_ratio"]),
        "accurate": f"{line['accurate']:,}",
        "liberal": f"{line['liberal']:,}",
    }


def _leader_findings(lines: list[Line], level: float) -> Iterator[str]:
    best, *others = (line for line in lines if not pd.isna(line["rank"]))
    yield (
        f"At {percent(level)}, {best['method']} {'ranks first' if others else 'was scored'} "
        f"over {counted(best['cells'], 'cell')}. On average, its miss rates differ by "
        f"{score_text(best, 'tail_error')} from the nominal rate of "
        f"{nominal_tail(level, best['side']):.4g} in each tail."
    )
    if tied := [line["method"] for line in others if line["tier"] == best["tier"]]:
        yield (
            f"Within Monte Carlo error, {listed(tied)} had the same tail error, so the width "
            "decides the order."
        )


def _verdict_findings(lines: list[Line]) -> Iterator[str]:
    accurate = [line["method"] for line in lines if line["accurate"] == line["cells"]]
    if accurate:
        yield f"Accurate in both tails in every cell where they apply: {listed(accurate)}."
    else:
        yield "No method is shown to be accurate in both tails of every cell."
    if liberal := [
        f"{line['method']} ({line['liberal']:,} of {line['cells']:,})"
        for line in sorted(lines, key=lambda line: -line["liberal"])
        if line["liberal"]
    ]:
        yield (
            "Cells with a miss rate significantly above 1.5 times the nominal rate: "
            f"{listed(liberal)}."
        )
    if undecided := sum(line["undecided"] for line in lines):
        yield (
            f"{undecided:,} of {counted(sum(line['cells'] for line in lines), 'verdict')} would "
            "need more replications to be decided."
        )


def _worst_tail_finding(rows: list[Line], level: float) -> Iterator[str]:
    liberal = [row for row in rows if row.get("verdict") == "liberal"]
    tails = [(row, name) for row in liberal for name in TAILS]
    if tails:
        row, name = max(tails, key=lambda each: each[0][each[1]])
        if row[name] > nominal_tail(level, row["side"]):  # otherwise failures made it liberal
            yield (
                f"The worst tail is that of {row['method']} for {cell_text(row)}: the interval "
                f"lies wholly {'below' if name == 'miss_left' else 'above'} the true value at a "
                f"rate of {rate_text(row, name)}."
            )
