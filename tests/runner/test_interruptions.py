"""Real processes are killed. The same command then continues, and ends with the same bytes."""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from support import command, distribution, run, write_files

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="uses signals")]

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
def started(*arguments, pause=0.0, log="log.txt", **options):
    with Path(log).open("a") as file:
        process = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            env=os.environ | {"PAUSE": str(pause)},
            stdout=file,
            stderr=file,
            start_new_session=True,
            **options,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def running(*options, jobs=2, pause=0.2, **more):
    return started(
        "coverlab",
        "run",
        "study.yaml",
        "--jobs",
        str(jobs),
        "--no-report",
        *options,
        pause=pause,
        **more,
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


@contextmanager
def cluster(workers):
    """Yield the address, the scheduler and the workers, which share no folder with the client."""
    Path("elsewhere").mkdir(exist_ok=True)
    quiet = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
    with ExitStack() as stack:

        def dask(*arguments):
            return stack.enter_context(
                started("dask", *arguments, *quiet, pause=0.03, cwd="elsewhere")
            )

        scheduler, announcement = dask("scheduler", "--port", "0"), r"Scheduler at:\s+(tcp://\S+)"
        address = wait_until(lambda: re.search(announcement, Path("log.txt").read_text()))[1]
        found = [dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(workers)]
        wait_until(lambda: Path("log.txt").read_text().count("Registered to") == workers)
        yield address, scheduler, *found


def test_a_dask_cluster_with_no_shared_files_survives_a_killed_worker(expected):
    with cluster(workers=2) as (address, scheduler, first, _):
        with running("--scheduler", address) as process:
            wait_for_new_results()
            first.kill()
            assert process.wait(PATIENCE) == 0
        summary = Path("results/study/summary.csv").read_bytes()
        with running("--scheduler", address, "--seed", "1", log="client.txt") as process:
            wait_for_new_results()
            scheduler.kill()
            assert process.wait(PATIENCE) == 1
    assert "Traceback" not in Path("client.txt").read_text()
    assert "run the same command again to continue" in Path("client.txt").read_text().lower()
    assert "on 2 workers" in Path("log.txt").read_text()
    assert summary == expected


DRAWING = """
import dataclasses, os, time
import numpy as np
import coverlab

@dataclasses.dataclass
class Data:
    x: np.ndarray
    targets: int

@coverlab.population
def source(rng, n):
    centre, targets = rng.normal(), rng.integers(1, 30)
    truth = {"centre": centre, "new": rng.normal(centre, size=targets)}
    return coverlab.Draw(Data(rng.normal(centre, size=n), targets), truth)

@coverlab.method(resampling=False)
def joint(trial):
    time.sleep(float(os.environ.get("PAUSE", 0)) / 10)
    mean, extras = trial.sample.x.mean(), {"noise": np.random.random()}
    new = coverlab.Fit(np.full(trial.sample.targets, mean), interval=lambda level: (-level, 2))
    return {"centre": coverlab.Fit(mean, 0.3, extras=extras), "new": new}
"""


def test_drawn_truths_and_extras_resume_on_a_cluster_to_the_same_bytes():
    study = """
        plugins: plugin.py
        population: source
        n: 9
        estimand: [{name: parameter, label: centre}, {name: parameter, label: new}]
        methods: joint
        level: [0.8, 0.9]
        replications: 1500
    """
    write_files({"plugin.py": DRAWING, "study.yaml": study})
    whole = run("study.yaml", out="whole").folder
    with running(pause=0.03):
        wait_for_new_results()
    with (
        cluster(workers=2) as (address, *_),
        running("--scheduler", address, pause=0.03) as process,
    ):
        assert process.wait(PATIENCE) == 0
    assert re.search(r"reused [1-9].* computing", Path("log.txt").read_text())
    for name in ("summary.csv", "tables.md"):
        assert Path("results/study", name).read_bytes() == (whole / name).read_bytes()


@pytest.mark.usefixtures("expected")
def test_an_unreachable_scheduler_is_a_clear_error():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        with running("--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}") as process:
            assert process.wait(PATIENCE) == 2
    assert Path("log.txt").read_text().startswith("cannot reach a Dask scheduler")
    assert not Path("results").exists()


HANGS = """
import ctypes, pathlib, coverlab

@coverlab.method
def stretched(trial, level):
    pathlib.Path("hanging").touch()
    lock = ctypes.create_string_buffer(64)
    for _ in range(2):  # deaf to signals, and with the interpreter's lock held
        ctypes.PyDLL(None).pthread_mutex_lock(lock)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="hangs in glibc")
@pytest.mark.parametrize(
    ("jobs", "ending"),
    [(2, signal.SIGINT), (2, signal.SIGTERM), (2, signal.SIGKILL), (1, signal.SIGINT)],
)
def test_a_hang_in_compiled_code_ends_and_is_named(jobs, ending):
    write_files({"plugin.py": HANGS, "study.yaml": STUDY})
    with running(jobs=jobs) as process:
        wait_until(Path("hanging").exists)
        everyone = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
        process.send_signal(ending)
        wait_until(lambda: all_gone(everyone))
    assert "computing method stretched for exponential, n = " in Path("log.txt").read_text()


OTHER_SAMPLES = """
import numpy
class Generator(numpy.random.Generator):
    def standard_exponential(self, *arguments, **options):
        values = super().standard_exponential(*arguments, **options)
        values.flat[500:501] += 1
        return values
    def exponential(self, scale, size):
        return scale * self.standard_exponential(size)
numpy.random.Generator = Generator
"""
OTHER_WORKERS = {
    "library": (distribution("site", "neighbour", 2, "STRETCH = 3"), "its neighbour is 2"),
    "module": ({"site/late.py": "SHIFT = 1"}, "its late is source"),
    "numpy": ({"site/sitecustomize.py": "import numpy; numpy.__version__ += '1'"}, "its numpy"),
    "samples": ({"site/sitecustomize.py": OTHER_SAMPLES}, "drew different samples"),
}
USES_THEM = """
import coverlab, neighbour
@coverlab.method
def stretched(trial, level):
    import late
    return late.SHIFT, neighbour.STRETCH
"""


@pytest.mark.parametrize(("files", "message"), OTHER_WORKERS.values(), ids=OTHER_WORKERS)
def test_a_worker_that_differs_from_the_client_is_refused(files, message, monkeypatch):
    same = distribution("site", "neighbour", 1, "STRETCH = 2") | {"site/late.py": "SHIFT = 0"}
    write_files(same | {"plugin.py": USES_THEM, "study.yaml": STUDY})
    write_files({f"elsewhere/{name}": text for name, text in (same | files).items()})
    monkeypatch.setenv("PYTHONPATH", "site", prepend=os.pathsep)
    with cluster(workers=1) as (address, *_), running("--scheduler", address) as process:
        assert process.wait(PATIENCE) == 1
    assert message in Path("log.txt").read_text()
    assert not list(Path().glob("results/study/store/replications/*"))
