"""Whole runs: two cores, growth, memory, and start-up."""

import functools
import statistics
import tempfile

import numpy as np
from ours import command_seconds, own_data_commands, run_megabytes, study, timed_run

from coverlab.report.table import Table

ONE, TWO = ("--jobs", "1"), ("--jobs", "2")
REPEATS = 3
MILLION = study(n=[16, 36], replications=10**6)
BAND = {
    "population": "regression",
    "n": 40,
    "estimand": {"name": "curve", "at": {"from": 0.001, "to": 1, "by": 0.001}},
    "bands": "sup_t",
    "resamples": 39,
}


@functools.cache
def _million_on_two():
    return timed_run(MILLION, *TWO)


def two_jobs():
    nested = study(methods=[{"name": "bootstrap_t", "se": "nested"}], replications=60_000)
    runs = {
        "six methods, a million at n = 16 and 36": (timed_run(MILLION, *ONE), _million_on_two()),
        "nested bootstrap-t": (timed_run(nested, *ONE), timed_run(nested, *TWO)),
    }
    rows = [
        [name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}×", f"{2 * alone / in_pairs:.2f}×"]
        for name, ((one, alone), (two, in_pairs)) in runs.items()
    ]
    header = ["study", "one job, s", "two jobs, s", "faster by", "within the methods"]
    return Table("A second job", header, rows)


def growth():
    populations = {"name": "exponential", "mean": list(range(1, 1001))}
    tenth, _ = timed_run(MILLION | {"replications": 10**5}, *TWO)
    million, _ = _million_on_two()
    grid, _ = timed_run(MILLION | {"population": populations, "replications": 1000}, *TWO)
    rows = [
        ["100,000 replications", f"{tenth:.1f}", ""],
        ["a million", f"{million:.1f}", f"{million / tenth:.2f}×"],
        ["the same total in 2,000 cells", f"{grid:.1f}", f"{grid / million:.2f}×"],
    ]
    header = ["six methods, n = 16 and 36, two jobs", "seconds", "ratio to the row above"]
    return Table("Growth", header, rows)


def memory():
    studies = {
        "a million replications, n = 16": MILLION | {"n": 16},
        "BCa at n = 100,000, 20 replications": study(n=100_000, methods=["bca"], replications=20),
        "a band of 1,000 points, 10,000 replications": BAND | {"replications": 10_000},
        "the same band, 30,000 replications": BAND | {"replications": 30_000},
    }
    rows = [[name, f"{run_megabytes(x, *TWO):.0f}"] for name, x in studies.items()]
    return Table("Memory", ["two jobs", "largest process, MB"], rows)


def start_up():
    tiny = study(n=[16, 36], replications=100)
    options = (*ONE, "--no-report"), (*TWO, "--no-report"), ONE
    times = [[timed_run(tiny, *each)[0] for each in options] for _ in range(REPEATS)]
    plain, workers, report = np.median(times, axis=0)
    with tempfile.TemporaryDirectory() as cache:
        first, _ = timed_run(tiny, *ONE, "--no-report", NUMBA_CACHE_DIR=cache)
    seconds = {
        "coverlab --help": statistics.median(command_seconds("--help") for _ in range(REPEATS)),
        "a run of 100 replications, which is nearly all imports": plain,
        "extra time on the first run, to compile (timed once)": first - plain,
        "extra time to start two workers": workers - plain,
        "extra time to draw the figures and the page": report - plain,
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, timer in own_data_commands(folder):
            seconds[name] = statistics.median(timer() for _ in range(REPEATS))
    return Table("Start-up", ["step", "seconds"], [[k, f"{v:.2f}"] for k, v in seconds.items()])
