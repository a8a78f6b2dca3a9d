"""Worker processes: when they start, what they share, and what is left when a command ends."""

import os
import subprocess
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest
import yaml

import coverlab
from coverlab.runner.pool import Pool
from support import command, run

STUDY = {"population": "exponential", "n": [5, 8], "estimand": "mean", "replications": 200}
SIGNING = """
import os, pathlib
import coverlab
from neighbour import HALF

@coverlab.method(batched=True, resampling=False)
def fixed(trials, level):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    return trials.estimate - HALF, trials.estimate + HALF
"""


def plugin_that(does):
    head = "import coverlab\n\n@coverlab.method(resampling=False)\ndef own(trial, level):"
    return f"{head}\n    {does}\n    return 0, 1\n"


def write_study(path, plugin, method):
    Path(path).with_name("plugin.py").write_text(plugin)
    Path(path).write_text(yaml.safe_dump(STUDY | {"methods": [method], "plugins": ["plugin.py"]}))


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


def test_the_same_workers_serve_several_studies_and_keep_their_plugins_apart():
    halves = {"a": 1, "b": 2, "c": 3}
    for name, half in halves.items():
        Path(name).mkdir()
        Path(name, "neighbour.py").write_text(f"HALF = {half}")
        write_study(f"{name}/{name}.yaml", SIGNING, "fixed")
    ran = command("run", *(f"{x}/{x}.yaml" for x in halves), "--jobs", 2, "--no-report")
    assert ran.status == 0
    assert len({int(path.stem) for path in Path().glob("*.pid")} - {os.getpid()}) in (1, 2)
    for name, half in halves.items():
        assert set(coverlab.load(f"results/{name}").summary.width_mean.round(9)) == {2 * half}


@pytest.mark.parametrize(
    ("backend", "is_here"), [("loky", False), ("multiprocessing", False), ("threading", True)]
)
def test_a_run_follows_joblib_s_configuration(backend, is_here, capsys):
    Path("neighbour.py").write_text("HALF = 1")
    write_study("study.yaml", SIGNING, "fixed")
    with joblib.parallel_config(backend=backend, n_jobs=3):
        found = coverlab.run("study.yaml", report=False)
    assert "on 3 workers" in capsys.readouterr().err
    assert ({path.stem for path in Path().glob("*.pid")} == {str(os.getpid())}) == is_here
    assert found.summary.equals(run("study.yaml", out="alone").summary)


@pytest.mark.slow
def test_a_worker_that_dies_is_noticed_under_joblib_s_multiprocessing():
    @coverlab.method(resampling=False)
    def crashes(trial, level):
        os._exit(1)

    with joblib.parallel_config("multiprocessing"), pytest.raises(coverlab.RunError, match="died"):
        run(STUDY | {"methods": crashes}, jobs=2)


def test_windows_gets_no_more_workers_than_it_allows(monkeypatch):
    with Pool(jobs=100) as pool, monkeypatch.context() as patch:
        patch.setattr("sys.platform", "win32")
        assert pool.workers <= 60


def test_workers_score_every_kind_of_result_as_one_process_does():
    study = STUDY | {
        "n": [3, 8, 5],
        "methods": ["bca", "bootstrap_t"],
        "standard_errors": ["jackknife"],
        "distributions": ["iid"],
        "resamples": 99,
    }
    by_workers = run(study, jobs=2)
    alone = coverlab.load(by_workers.folder)
    for name in ("summary", "notes", "standard_errors", "distributions", "ranking"):
        ours, expected = getattr(by_workers, name), getattr(alone, name)
        assert len(expected)
        pd.testing.assert_frame_equal(ours, expected, check_exact=True)


def test_what_kills_a_worker_is_mapped_here_instead():
    here = os.getpid()
    with Pool(2) as pool:
        pool.start_early()
        doubled = pool.map(lambda x: 2 * x if os.getpid() == here else os._exit(1), [1, 2])
    assert doubled == [2, 4]


def test_workers_can_start_before_the_heavy_imports():
    imported = python("-c", "import sys, coverlab.runner.pool; print(*sys.modules)").stdout.split()
    assert "coverlab.runner.pool" in imported
    assert not set(imported) & {"numba", "pandas", "pyarrow", "scipy"}


def test_workers_that_started_early_add_nothing_to_a_mistakes_message():
    Path("study.yaml").write_text(yaml.safe_dump(STUDY | {"methods": ["bac"]}))
    ran = python("-m", "coverlab", "run", "study.yaml", "--jobs", "2")
    assert (ran.returncode, ran.stderr) == (2, command("run", "study.yaml", "--jobs", 1).err)


def test_a_file_that_a_plugin_leaves_open_is_written_out_at_exit():
    plugin = plugin_that('log.write("called")') + 'log = open("log.txt", "w")'
    write_study("study.yaml", plugin, "own")
    ran = python("-m", "coverlab", "run", "study.yaml", "--jobs", "1", "--no-report")
    assert ran.returncode == 0
    assert Path("log.txt").read_text().count("called") >= 2 * 200


def test_workers_get_the_environment_that_a_plugin_sets_when_it_is_loaded(monkeypatch):
    monkeypatch.setenv("HALF", "1")
    plugin = SIGNING.replace("from neighbour import HALF", 'os.environ["HALF"] = "2"')
    write_study("study.yaml", plugin.replace(" HALF", ' int(os.environ["HALF"])'), "fixed")
    assert command("run", "study.yaml", "--jobs", 2, "--no-report").status == 0
    assert set(coverlab.load("results/study").summary.width_mean.round(9)) == {4}


def test_what_a_plugin_prints_in_a_worker_reaches_a_file(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    write_study("study.yaml", plugin_that('print("called")'), "own")
    ran = python("-m", "coverlab", "run", "study.yaml", "--jobs", "2", "--no-report")
    assert ran.stdout.count("called") >= 2 * 200


def test_a_traceback_from_a_worker_names_the_plugins_file_and_line():
    write_study("study.yaml", plugin_that("raise RuntimeError(level)"), "own")
    ran = command("run", "study.yaml", "--jobs", 2)
    assert 'plugin.py", line 5, in own\n    raise RuntimeError(level)' in ran.err


@pytest.mark.slow
def test_a_worker_that_grows_is_replaced_in_silence():
    grows = """import os, sys, time
    if not hasattr(sys, "began"):
        sys.began = time.monotonic()
        open(f"{os.getpid()}.pid", "w").close()
    elif time.monotonic() > sys.began + 1 and not hasattr(sys, "ballast"):
        sys.ballast = b"x" * 400 * 10**6  # after its first task, by which joblib goes
    time.sleep(0.04)"""
    write_study("study.yaml", plugin_that(grows), "own")
    ran = python("-m", "coverlab", "run", "study.yaml", "--jobs", "2", "--no-report")
    assert (ran.returncode, "Warning" in ran.stderr) == (0, False)
    assert len(list(Path().glob("*.pid"))) > 2
