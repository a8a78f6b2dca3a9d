"""One replication, written out."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from coverlab.report.rounding import percent, significant
from coverlab.report.scores import lines_of
from coverlab.report.table import Table, as_text, wrap
from coverlab.runner.replay import Replay


def replay_text(replay: Replay, width: int = 80) -> str:
    groups = replay.sample if isinstance(replay.sample, tuple) else (replay.sample,)
    sample = "\n".join(
        np.array2string(each, width, separator=", ", threshold=10_000, formatter={"all": str})
        if isinstance(each, np.ndarray)
        else each.to_string(max_rows=10_000, float_format=str)
        for each in groups
    )
    blocks = [
        wrap(f"{replay.cell}: replication {replay.rep}", width),
        f"Sample\n{sample}",
        *(as_text(table, width) for table in _tables(replay)),
        *(f"{label} raised:\n{text}" for label, text in replay.tracebacks.items()),
    ]
    if changed := ", ".join(replay.changed):
        blocks.append(wrap(f"Changed since the stored run, and shown as now: {changed}.", width))
    return "\n\n".join(blocks) + "\n"


def _tables(replay: Replay) -> Iterator[Table]:
    estimate = "True" if math.isnan(replay.estimate) else f"Estimate {replay.estimate:.10g}; true"
    truth = replay.cell.truth
    title = "" if math.isnan(truth) else f"{estimate} value {truth:.10g}"
    for name, frame in replay.tables.items():
        header, lines = [each for each in frame.columns if each != "note"], lines_of(frame)
        notes = [f"{x[header[0]]}: {x['note']}." for x in lines if isinstance(x.get("note"), str)]
        yield Table(
            title or name.replace("_", " ").capitalize(),
            header,
            [[_text(column, line[column]) for column in header] for line in lines],
            list(dict.fromkeys(notes)),
            text_columns=tuple(i for i, x in enumerate(header) if isinstance(lines[0][x], str)),
        )
        title = ""


def _text(column: str, value: Any) -> str:
    if column == "level":
        return percent(value)
    return significant(value, 10) if isinstance(value, float) else str(value)
