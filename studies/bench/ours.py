"""Timing the commands, in this process or in a new process."""

import contextlib
import io
import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import yaml

import coverlab
from coverlab.cli.main import app

CLASSIC = ["student_t", "percentile", "bca", "abc", "bootstrap_t", "exact"]
LONG_ENOUGH = 1.0  # seconds


def study(**changes):
    return {"population": "exponential", "n": 16, "estimand": "mean", "methods": CLASSIC} | changes


@contextlib.contextmanager
def _arguments(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.yaml")
        path.write_text(yaml.safe_dump(content))
        yield ["run", str(path), "--out", folder]


def _seconds_here(content):
    quiet = io.StringIO()
    with (
        _arguments(content) as run,
        contextlib.redirect_stdout(quiet),
        contextlib.redirect_stderr(quiet),
    ):
        began = time.perf_counter()
        app([*run, "--jobs", "1", "--no-report"], standalone_mode=False)
        return time.perf_counter() - began


def marginal_seconds(content):
    """Return what one more replication costs on one core, storing and scoring included."""

    def seconds(count):
        return _seconds_here(content | {"replications": count})

    seconds(2)  # loads the kernels
    count, short = 2, min(seconds(2), seconds(2))
    while (extra := seconds(2 + count) - short) < LONG_ENOUGH:
        count *= min(math.ceil(1.3 * LONG_ENOUGH / max(extra, 1e-3)), 30)
    return extra / count


def _started(arguments, **environment):
    return psutil.Popen(
        [sys.executable, "-m", "coverlab", *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
    )


def _finish(process):
    if process.wait():
        raise SystemExit(f"{' '.join(process.args[2:])} failed")


def command_seconds(*arguments, **environment):
    """Time a command from a new interpreter to its exit."""
    began = time.perf_counter()
    _finish(_started(arguments, **environment))
    return time.perf_counter() - began


def _first_call_seconds(*arguments, **environment):
    with tempfile.TemporaryDirectory() as cache:
        return command_seconds(*arguments, **environment, NUMBA_CACHE_DIR=cache)


def _later_call_seconds(*arguments, **environment):
    return min(command_seconds(*arguments, **environment) for _ in range(2))


def _advice_seconds(data, **environment):
    """Give each call a new folder, so that it reuses no results."""
    with tempfile.TemporaryDirectory() as out:
        return command_seconds("advise", data, "--out", out, **environment)


def own_data_commands(folder):
    """Yield the names and timers of commands on 300 lognormal values."""
    data = str(Path(folder, "values.csv"))
    np.savetxt(data, np.random.default_rng(0).lognormal(size=300), header="x", comments="")
    yield "interval on 300 values, the first call", partial(_first_call_seconds, "interval", data)
    yield "interval, later calls", partial(_later_call_seconds, "interval", data)
    yield "advise on the same values, with its page", partial(_advice_seconds, data)


def timed_run(content, *options, **environment):
    """Return the time of a run, and the total time that its workers spent in the methods."""
    with _arguments(content) as run:
        seconds = command_seconds(*run, *options, **environment)
        (record,) = coverlab.load(Path(run[-1], "study"))._stored.manifest.runs
    return seconds, record.seconds["methods"]


def run_megabytes(content, *options):
    """Return the peak memory of a run's largest process. Polling slows it, so it is not timed."""
    with _arguments(content) as run:
        process, largest = _started([*run, *options]), 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children()]
                largest = max(largest, *(each.memory_info().rss for each in family))
            time.sleep(0.02)
        _finish(process)
    return largest / 2**20
