"""Each method's processor time. Where it is checked exactly, the methods advance the clock."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numba
import pytest

import coverlab
from coverlab.core import memo
from coverlab.kernels.compiler import backend, compiling
from support import DATA, run

STUDY = {"population": "normal", "n": [5, 9], "replications": 40, "resamples": 39}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(memo, "time", SimpleNamespace(process_time=lambda: clock.now))
    monkeypatch.setattr(memo, "compiling", SimpleNamespace(seconds=0.0))
    monkeypatch.setattr(memo._meter, "counted", 0.0)
    return clock


@pytest.mark.parametrize("order", [1, -1])
def test_a_shared_step_counts_for_each_method_that_uses_it(clock, order):
    @coverlab.estimand(batched=True, truth={"normal": 0})
    def costly(samples):
        clock.now += len(samples)  # a second for each sample or resample
        return samples.mean(axis=1)

    @coverlab.method(resampling=False)
    def own(trial, level):
        clock.now += len(trial.sample)
        return -1.0, 1.0

    methods = ["percentile", "basic", own][::order]
    results = run(STUDY | {"estimand": costly, "methods": methods, "level": [0.8, 0.9]})
    seconds = results.seconds.set_index(["n", "method"]).seconds.to_dict()
    assert seconds == pytest.approx(
        {
            (n, x): 1 + (n if x == "own" else 39)
            for n in (5, 9)
            for x in ("percentile", "basic", "own")
        }
    )


def test_times_are_stored_and_only_the_page_shows_them():
    results = run(STUDY | {"estimand": "mean", "methods": "bca"}, report=True)
    assert coverlab.load(results.folder).seconds.equals(results.seconds)
    assert (results.seconds.seconds > 0).all()
    shown = [x.name for x in results.folder.glob("*.*") if "Processor time" in x.read_text("utf-8")]
    assert shown == ["report.html"]


def test_compiling_is_clocked_apart():
    backend()
    before = compiling.seconds
    numba.njit(lambda x: x + 1)(1)
    assert compiling.seconds > before


def test_an_earlier_format_has_no_times():
    folder = shutil.copytree(DATA / "stored/format-2-numbers-1/stored_study", Path("old"))
    assert coverlab.load(folder).seconds.seconds.isna().all()
