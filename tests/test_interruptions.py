"""Real processes, killed: the same command carries on and ends with the same bytes."""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from support import command, run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")

# The plugin sleeps, so that a run lasts long enough to interrupt on a machine of any speed.
PLUGIN = """
import os, time
import coverlab
from neighbour import STRETCH

@coverlab.method(batched=True)
def stretched(trials, level):
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return trials.estimate - STRETCH * trials.se, trials.estimate + STRETCH * trials.se
"""
STUDY = """
population: exponential
n: [8, 16]
estimand: mean
methods: [bca, bootstrap_t, stretched]
plugins: [plugin.py]
resamples: 99
replications: 20000
"""
PATIENCE = 180


@pytest.fixture
def expected():
    for name, text in {
        "plugin.py": PLUGIN,
        "neighbour.py": "STRETCH = 2",
        "study.yaml": STUDY,
    }.items():
        Path(name).write_text(text)
    return (run("study.yaml", out="whole").folder / "summary.csv").read_bytes()


@contextmanager
def started(*arguments, pause=0.0, **options):
    with Path("log.txt").open("a") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            env=os.environ | {"PAUSE": str(pause)},
            stdout=log,
            stderr=log,
            start_new_session=True,
            **options,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def running(*options, pause=0.2):
    return started(
        "coverlab", "run", "study.yaml", "--jobs", "2", "--no-report", *options, pause=pause
    )


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, Path("log.txt").read_text()
        time.sleep(0.02)
    return found


def wait_for_new_results():
    def count():
        return len(list(Path().glob("results/study/store/replications/*.parquet")))

    before = count()
    wait_until(lambda: count() > before)


def all_gone(processes):
    def gone(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(gone, processes))


def finish():
    ran = command("run", "study.yaml", "--jobs", 1, "--no-report")
    reused = int(re.search(r"reused (?:all )?([\d,]+)", ran.err)[1].replace(",", ""))
    return reused, Path("results/study/summary.csv").read_bytes()


def test_killed_at_random_moments_and_resumed(expected):
    moments = random.Random(0)
    for _ in range(3):
        with running() as process:
            wait_for_new_results()
            time.sleep(moments.uniform(0, 0.6))
            children = psutil.Process(process.pid).children(recursive=True)
            process.kill()
            wait_until(lambda children=children: all_gone(children))
        assert not Path("results/study/summary.csv").exists()
    reused, summary = finish()
    assert 0 < reused < 120_000
    assert summary == expected


def test_ctrl_c_stops_everything_and_says_how_to_go_on(expected):
    with running() as process:
        wait_for_new_results()
        assert "another run is writing" in command("run", "study.yaml").err
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(PATIENCE) == 130
        wait_until(lambda: all_gone(children))
    log = Path("log.txt").read_text()
    assert "run the same command again" in log
    assert "Traceback" not in log
    reused, summary = finish()
    assert (reused > 0, summary) == (True, expected)


def workers_of(process):
    children = psutil.Process(process.pid).children()
    return [each for each in children if "LokyProcess" in str(each.cmdline())]


@pytest.mark.usefixtures("expected")
def test_workers_are_deaf_to_ctrl_c_from_their_first_moment():
    with running(pause=0.03) as process:
        wait_until(lambda: len(workers_of(process)) == 2)
        workers = workers_of(process)
        for worker in workers:
            worker.send_signal(signal.SIGINT)
        wait_for_new_results()
        assert workers_of(process) == workers
    assert "Traceback" not in Path("log.txt").read_text()


@pytest.mark.usefixtures("expected")
def test_ctrl_c_while_numba_is_at_work():
    interrupts = "import os, signal, numba\nfrom numba.extending import overload\ndef now(): pass\n"
    interrupts += (
        "overload(now)(lambda: signal.raise_signal(signal.SIGINT))\nnumba.njit(lambda: now())()"
    )
    Path("plugin.py").write_text(interrupts)
    arguments = [sys.executable, "-m", "coverlab", "run", "study.yaml", "--jobs", "2"]
    ran = subprocess.run(arguments, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert ran.returncode == 130
    assert ran.stderr == "\nInterrupted. Nothing was computed yet: run the same command again.\n"


def test_a_dead_worker_is_replaced(expected):
    with running(pause=0.03) as process:
        wait_for_new_results()
        workers = workers_of(process)
        assert {worker.environ()["OPENBLAS_NUM_THREADS"] for worker in workers} == {"1"}
        workers[0].kill()
        assert process.wait(PATIENCE) == 0
    assert Path("results/study/summary.csv").read_bytes() == expected


def test_a_dask_cluster_with_no_shared_files_survives_a_killed_worker(expected):
    elsewhere = Path("elsewhere")
    elsewhere.mkdir()
    quiet = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
    with started("dask", "scheduler", *quiet, "--port", "0", cwd=elsewhere) as scheduler:
        announcement = r"Scheduler at:\s+(tcp://\S+)"
        address = wait_until(lambda: re.search(announcement, Path("log.txt").read_text()))[1]
        worker = ("dask", "worker", address, *quiet, "--nthreads", "1", "--no-nanny")
        with (
            started(*worker, pause=0.03, cwd=elsewhere) as first,
            started(*worker, pause=0.03, cwd=elsewhere),
        ):
            wait_until(lambda: Path("log.txt").read_text().count("Registered to") == 2)
            with running("--scheduler", address) as process:
                wait_for_new_results()
                first.kill()
                assert process.wait(PATIENCE) == 0
            summary = Path("results/study/summary.csv").read_bytes()
            with running("--scheduler", address, "--seed", "1") as process:
                wait_for_new_results()
                scheduler.kill()
                assert process.wait(PATIENCE) == 1
    assert "the same command carries on" in Path("log.txt").read_text().lower()
    assert "on 2 workers" in Path("log.txt").read_text()
    assert summary == expected


@pytest.mark.usefixtures("expected")
def test_an_unreachable_scheduler_is_a_clear_error():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        with running("--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}") as process:
            assert process.wait(PATIENCE) == 2
    assert Path("log.txt").read_text().startswith("cannot reach a Dask scheduler")
    assert not Path("results").exists()
