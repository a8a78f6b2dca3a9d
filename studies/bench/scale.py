"""Whole runs: two cores, growth, memory, and start-up."""

import statistics
import tempfile

import numpy as np
from ours import command_seconds, run_megabytes, study, timed_run

from coverlab.report.table import Table

ONE, TWO = ("--jobs", "1"), ("--jobs", "2")
REPEATS = 5
MILLION = study(n=[16, 36], replications=10**6)


def _in_turns(*runs, repeats=REPEATS):
    """Return each run's times, and its workers'. Taking turns, they share any slow spells."""
    return np.transpose([[timed_run(*run) for run in runs] for _ in range(repeats)])


def _ratio(these, those):
    """Return the ratio of the median times, and the range of the turns' own ratios."""
    turns = [this / that for this, that in zip(these, those, strict=True)]
    ratio = float(np.median(these) / np.median(those))
    return ratio, f"{ratio:.2f}× ({min(turns):.2f} to {max(turns):.2f})"


def _median(times):
    return f"{np.median(times):.1f}"


def two_jobs():
    nested = study(methods=[{"name": "bootstrap_t", "se": "nested"}], replications=120_000)
    studies = {"six methods, a million at n = 16 and 36": MILLION, "nested bootstrap-t": nested}
    rows = []
    for name, content in studies.items():
        (one, two), (alone, in_pairs) = _in_turns((content, *ONE), (content, *TWO))
        (gain, text), (_, ceiling) = _ratio(one, two), _ratio(2 * alone, in_pairs)
        target = "1.8×" + " (missed)" * (gain < 1.8)
        rows.append([name, _median(one), _median(two), text, target, ceiling])
    header = ["study", "one job, s", "two, s", "faster by", "target", "within the methods"]
    return Table("A second job", header, rows)


def growth():
    populations = {"name": "exponential", "mean": list(range(1, 1001))}
    (tenth, million, grid), _ = _in_turns(
        (MILLION | {"replications": 10**5}, *TWO),
        (MILLION, *TWO),
        (MILLION | {"population": populations, "replications": 1000}, *TWO),
        repeats=3,
    )
    rows = [
        ["100,000 replications", _median(tenth), "", ""],
        ["a million", _median(million), _ratio(million, tenth)[1], "at most 11×"],
        ["as many in 2,000 cells", _median(grid), _ratio(grid, million)[1], "about 1×"],
    ]
    header = ["six methods, n = 16 and 36, two jobs", "seconds", "over the row above", "target"]
    return Table("Growth", header, rows)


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
