"""Totals, means and footnotes, recognised by their captions, positions and values."""

import functools
import math
import re
from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.datafiles.source import HEAD, is_number, listed, mostly
from coverlab.datafiles.table import DataTable, values_of
from coverlab.errors import InputError

_TOTAL = "(?:sub[- ]?)?totals?|sum"
_MAIN = {
    _TOTAL: [np.sum],
    "mean|average|avg": [np.mean],
    "median": [np.median],
    r"sd|st(?:andar)?d?\.? ?dev(?:iation)?|std": [np.std, lambda x: np.std(x, ddof=1)],
    "sem?": [lambda x: np.std(x, ddof=1) / math.sqrt(len(x))],
    "variance": [np.var, lambda x: np.var(x, ddof=1)],
}
# These words can also be names or survey answers, so a single such row is treated as data.
_AMBIGUOUS = {"min|minimum": [np.min], "max|maximum": [np.max], "count|n": [len], "range": [np.ptp]}
_WORD, _AMBIGUOUS_WORD = "|".join(_MAIN), "|".join(_AMBIGUOUS)
CAPTION = re.compile(rf"(?i)^(({_WORD})\b.{{0,40}}|.{{1,40}} ({_WORD}):?|({_AMBIGUOUS_WORD}):?)$")
_CODE = re.compile("[A-Z]{2}")
_LONGEST_FOOTER, _LONGEST_FOOTNOTE = 20, 5  # rows
_COMMENT, _FOOTNOTE = "(?:#|//)", r"(?:[*†©]|[^\d:]+:)"  # how each kind of row begins


def drop_summaries(
    table: DataTable, read: list[int], name_column: int | None, breaks: Container[int]
) -> None:
    """Drop the rows at the end of the table or of a block that summarise the rows above.

    `name_column` contains the row names, and blank rows follow the row positions in `breaks`.
    """
    unnamed = [] if name_column is None else np.flatnonzero(table.cells(name_column) == "").tolist()
    captions: dict[int, str] = dict.fromkeys(unnamed, "")  # by row position; a total may be unnamed
    for cells in map(table.cells, sorted(read, reverse=True)):
        matches = cells.str.match(CAPTION.pattern).to_numpy(bool)
        if mostly(_CODE.fullmatch, cells[:HEAD]):  # SD is then a state, unless it follows a summary
            is_code = cells.str.fullmatch(_CODE.pattern).to_numpy(bool)
            matches = matches & (~is_code | np.roll(matches & ~is_code, 1))
        texts = cells[matches].astype("category")  # stores a repeated caption only once
        captions |= zip(np.flatnonzero(matches).tolist(), texts, strict=True)
    dropped = _summaries(table, list(filter(table.is_numeric, read)), captions, breaks)
    kept = {x: i for i, x in reversed(captions.items()) if i not in dropped and _word(x, _WORD)}
    for verb, rows in ("Left out as", dropped), ("Read as data, not as", {*kept.values()}):
        if named := [f'row {table.frame.index[i]} ("{captions[i]}")' for i in sorted(rows)]:
            table.notes.append(f"{verb} a summary: {listed(named)}.".replace(' ("")', ""))
    rest = np.delete(np.arange(len(table.frame)), list(dropped))  # a slice copies nothing
    table.frame = table.frame.iloc[rest if (rest >= len(rest)).any() else slice(len(rest))]


def refuse_footnotes(table: DataTable, read: list[int], name_column: int, last_block: int) -> None:
    """Refuse a row that looks like a comment or a footnote but contains a number to be read.

    `name_column` contains the row names. `last_block` is the row that follows the last blank row.
    """
    names = table.cells(name_column)
    comments, footnotes = (names[names.str.match(x)] for x in (_COMMENT, _FOOTNOTE))
    block, end = names.loc[last_block:], names.index[len(names) // 2 :][-_LONGEST_FOOTNOTE:]
    suspects = [comments, *(x for x in (footnotes, block) if x.index.isin(end).all())]
    for row, name in (each for x in suspects if len(x) < len(names) // 2 for each in x.items()):
        if name[:1].isdigit() or (names == name).sum() > 1:  # a date, or a group's label
            continue
        if table.dialect.present([name]) and any(map(is_number, table.frame.loc[row].iloc[read])):
            raise InputError(
                f'row {row} ("{name[:60]}") may be a comment or a footnote. If so, delete it. If '
                "it is data, write its first cell in the same style as the other rows, and "
                "remove any blank row above it."
            )


def _summaries(
    table: DataTable, numeric: list[int], captions: dict[int, str], breaks: Container[int]
) -> set[int]:
    places, cells = np.arange(len(table.frame)), table.frame.iloc
    last = [i for i in places[-_LONGEST_FOOTER:] if any(map(is_number, cells[i, numeric]))]
    footer = [i for i in last if all(j in captions for j in last if j >= i)]
    plain = np.delete(places, list(captions))
    blocks = plain - np.arange(len(plain))  # constant between two captions
    column = functools.cache(lambda i: values_of(table.cells(i), table.dialect.decimal))

    def summarises(place: int, rows: Any) -> bool:
        return _is_statistic(
            _word(captions[place]), ((x[place], x[rows]) for x in map(column, numeric))
        )

    def ends_block(place: int) -> bool:
        k = int(plain.searchsorted(place))  # a total may also be above its block
        beside = blocks[max(k - 1, 0) : k + 1 if _word(captions[place], _TOTAL) else k]
        return any(
            summarises(place, plain[slice(*blocks.searchsorted([x, x + 1]))]) for x in beside
        )

    by_word, summaries = dict[str, list[int]](), set()
    for place in sorted(captions):
        caption = captions[place]
        if not _word(caption, _TOTAL) or caption.lower() in ("total", "sum"):
            by_word.setdefault(_word(caption), []).append(place)
        elif ends_block(place):
            summaries.add(place)
    # "Total" between data rows may be a name, unless every block has one or a blank row follows.
    for rows in by_word.values():
        inner = [i for i in rows if i not in footer]
        closing = [i for i in rows if i in footer][:1]
        is_plausible = inner and (closing or inner[0] == 0 or all(i in breaks for i in inner))
        if is_plausible and all(map(ends_block, inner + closing)):
            summaries.update(inner + closing)
    # The footer may begin with data, such as a person named Max directly above the total.
    footer, readings = [i for i in footer if i not in summaries], []
    for first in reversed(footer):
        data = np.delete(places[:first], [i for i in summaries if i < first])
        readings.append({i for i in footer if i >= first and summarises(i, data)})
    summaries |= max(readings, key=len, default=set())
    if _word(captions.get(0, ""), _TOTAL) and summarises(0, np.delete(places, [0, *summaries])):
        summaries.add(0)
    words = {_word(captions[place]) for place in summaries}
    return set() if len(words) == 1 and _word(*words, _AMBIGUOUS_WORD) else summaries


@functools.lru_cache(1000)
def _word(caption: str, words: str = f"{_WORD}|{_AMBIGUOUS_WORD}") -> str:
    match = re.search(rf"\b(?:{words})\b", caption.lower())
    return match[0] if match else ""


def _is_statistic(word: str, columns: Iterable[tuple[float, Floats]]) -> bool:
    """Whether each value is the named statistic of its block. The analysed column comes first."""
    known = ((x, block[~np.isnan(block)]) for x, block in columns if not np.isnan(x))
    if not word:
        value, block = next(known, (0, np.zeros(0)))
        return bool(np.count_nonzero(block) > 1) and math.isclose(block.sum(), value)
    if _word(word, _TOTAL):  # any column may show the sum, but not a counter's chance 1 + 2 = 3
        sums = ((b.sum(), x) for i, (x, b) in enumerate(known) if i == 0 or np.count_nonzero(b) > 2)
        return any(_rounds_to(*each) for each in sums)
    statistics: Any = next(x for k, x in (_MAIN | _AMBIGUOUS).items() if re.fullmatch(k, word))
    varied = [(x, block) for x, block in known if len(block) and np.ptp(block)]
    agrees = [any(_rounds_to(each(block), x) for each in statistics) for x, block in varied]
    return 2 * sum(agrees) > len(agrees)


def _rounds_to(exact: float, shown: float) -> bool:
    decimals = range(0 if abs(exact) >= 10 else 1, 10)
    return any(math.isclose(round(exact, each), shown, rel_tol=1e-3) for each in decimals)
