"""Whole runs: two cores, growth, memory, and start-up."""

import statistics
import tempfile

import numpy as np
from ours import command_seconds, run_megabytes, study, timed_run

from coverlab.report.table import Table

ONE, TWO = ("--jobs", "1"), ("--jobs", "2")
REPEATS = 5
MILLION = study(n=[16, 36], replications=10**6)


def _in_turns(*runs):
    """Return each run's times, and its workers'. Taking turns, they share any slow spells."""
    return np.transpose([[timed_run(*run) for run in runs] for _ in range(REPEATS)])


def _ratio(these, those, words):
    """Return the ratio of the median times, and the range of the turns' own ratios."""
    turns = [this / that for this, that in zip(these, those, strict=True)]
    ratio = float(np.median(these) / np.median(those))
    return ratio, f"{ratio:.2f}× {words} ({min(turns):.2f} to {max(turns):.2f})"


def growth():
    populations = {"name": "exponential", "mean": list(range(1, 1001))}
    (tenth, one, two, grid), (_, work_alone, work_in_pairs, _) = _in_turns(
        (MILLION | {"replications": 10**5}, *ONE),
        (MILLION, *ONE),
        (MILLION, *TWO),
        (MILLION | {"population": populations, "replications": 1000}, *TWO),
    )
    gain, gain_text = _ratio(one, two, "as fast")
    rows = [
        ["100,000 replications, one job", tenth, "", ""],
        ["a million, one job", one, _ratio(one, tenth, "as long")[1], "at most 11×"],
        ["a million, two jobs", two, gain_text, "at least 1.8×" + " (missed)" * (gain < 1.8)],
        ["as many in 2,000 cells, two jobs", grid, _ratio(grid, two, "as long")[1], "about 1×"],
    ]
    header = ["exponential mean, n = 16 and 36", "seconds", "against the row above", "target"]
    lines = [[name, f"{statistics.median(times):.1f}", *rest] for name, times, *rest in rows]
    _, ceiling = _ratio(2 * work_alone, work_in_pairs, "as fast as one")
    note = f"Within the methods, where workers share nothing, two cores were {ceiling}."
    return Table("Whole runs", header, lines, [note])


def memory():
    studies = {
        "a million replications, n = 16 and 36": MILLION,
        "BCa at n = 100,000, 20 replications": study(n=100_000, methods=["bca"], replications=20),
    }
    rows = [[name, f"{run_megabytes(x, *TWO):.0f}", "under 1 GB"] for name, x in studies.items()]
    return Table("Memory", ["two jobs", "largest process, MB", "target"], rows)


def start_up():
    tiny = study(n=[16, 36], replications=100)
    times, _ = _in_turns((tiny, *ONE, "--no-report"), (tiny, *TWO, "--no-report"), (tiny, *ONE))
    plain, workers, report = np.median(times, axis=1)
    with tempfile.TemporaryDirectory() as cache:
        first, _ = timed_run(tiny, *ONE, "--no-report", NUMBA_CACHE_DIR=cache)
    seconds = {
        "coverlab --help": statistics.median(command_seconds("--help") for _ in range(REPEATS)),
        "a run of 100 replications, which is nearly all imports": plain,
        "more on the very first run, to compile (timed once)": first - plain,
        "more to start two workers": workers - plain,
        "more to draw the figures and the page": report - plain,
    }
    return Table("Start-up", ["step", "seconds"], [[k, f"{v:.1f}"] for k, v in seconds.items()])
