"""`run --max-time`. But for the calls that never end, time here is counted in calls."""

from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import coverlab
from coverlab.runner import deadline, tasks
from support import command, in_new_process, write_files

PLUGIN = """
    import time
    import coverlab

    @coverlab.method(resampling=False)
    def slow(trial, level):
        with open("calls.txt", "a") as file:
            file.write(".")
        return trial.estimate - 0.5, trial.estimate + 0.5

    @coverlab.method(resampling=False)
    def endless(trial, level):
        try:
            time.sleep(9999 * (trial.estimate > 0.9))
        except BaseException:
            pass
        return 0, 1
"""
STUDY = """
    plugins: plugin.py
    population: [normal, exponential]
    n: [5, 9]
    estimand: mean
    methods: [slow, student_t]
    replications: 200
    tables: {measure: coverage, rows: [population, n], columns: method}
"""


@pytest.fixture(autouse=True)
def _a_minute_a_call(monkeypatch):
    write_files({"study.yaml": STUDY, "plugin.py": PLUGIN, "calls.txt": ""})
    clock = SimpleNamespace(monotonic=lambda: 60.0 * calls(), perf_counter=lambda: 60.0 * calls())
    for module in (deadline, tasks):
        monkeypatch.setattr(module, "time", clock)


def calls():
    return Path("calls.txt").stat().st_size


def run(*options):
    return command("run", "study.yaml", "--jobs", 1, "--no-report", *options)


def summary(out="results"):
    return pd.read_csv(f"{out}/study/summary.csv")


@pytest.mark.slow
def test_all_cells_advance_evenly_and_reruns_go_on_to_the_bytes_of_one_run():
    counts = [0]
    while "partial" in (ran := run("--max-time", "5h")).out:
        assert (ran.status, calls() <= 300) == (0, True)
        (count,) = set(summary()["replications"])
        assert count - counts[-1] >= 70  # of the 75 that the time allows
        counts.append(count)
        write_files({"calls.txt": ""})
    assert len(counts) == 3
    assert ran.out == run("--out", "whole").out
    for name in ("summary.csv", "tables.md"):
        assert Path("results/study", name).read_bytes() == Path("whole/study", name).read_bytes()


def test_partial_results_are_those_of_fewer_replications_and_every_table_says_so():
    command("run", "study.yaml", "--jobs", 1, "--max-time", "2h")
    partial = summary()
    assert partial["partial"].all()
    run("--out", "fewer", "--replications", partial["replications"][0])
    pd.testing.assert_frame_equal(partial.drop(columns="partial"), summary("fewer"))
    for name in ("tables.md", "tables/1_coverage.md", "tables/1_coverage.tex", "report.html"):
        assert "These results are partial" in Path("results/study", name).read_text("utf-8")
    assert "95% intervals (partial)" in command("report", "results/study").out
    assert "are partial" in command("compare", "results/study", "slow", "student_t").out
    assert (
        "are partial"
        in command("report", "results/study", "--measure", "coverage", "--figure", "f.png").out
    )
    assert len(coverlab.load("results/study").replications) == partial["replications"].sum()


def test_each_row_is_reported_on_the_replications_that_it_has():
    write_files({"study.yaml": STUDY.replace("slow, ", "")})
    run()
    write_files({"study.yaml": STUDY})
    run("--max-time", "1h")
    rows = summary().groupby("method")[["replications", "partial"]].max()
    assert rows.loc["student_t"].tolist() == [200, False]
    assert rows.loc["slow"].tolist() == [14, True]


def test_cells_that_were_not_reached_are_left_out():
    write_files({"study.yaml": STUDY.replace("columns: method", "columns: method, where: {n: 9}")})
    ran = run("--max-time", "50s")
    assert (ran.status, "partial" in ran.out) == (0, True)
    assert summary()[["population", "n"]].drop_duplicates().values.tolist() == [["normal", 5]]


@pytest.mark.slow
def test_a_simulated_reference_and_a_precision_go_with_a_time_limit():
    study = STUDY.replace(
        "estimand: mean", "estimand: trimmed_mean\n    standard_errors: bootstrap"
    )
    study = study.replace("replications: 200", "precision: 0.02").replace(", student_t", "")
    write_files({"study.yaml": study})
    in_pilot = run("--max-time", "1m")
    assert (in_pilot.status, "Use a longer --max-time" in in_pilot.err) == (1, True)
    assert run("--max-time", "17h").status == 0
    errors = pd.read_csv("results/study/standard_errors.csv")
    assert errors["partial"].all()
    assert errors["relative_bias"].notna().all()


def test_a_limit_that_ends_in_planning_is_an_error():
    ran = run("--max-time", "0.5s")
    assert (ran.status, "before the study was planned" in ran.err) == (1, True)


@pytest.mark.slow
def test_a_shard_stops_unfinished_and_goes_on():
    assert "unfinished" in run("--shard", "1/1", "--max-time", "1m").err
    assert command("merge", "study.yaml", "--no-report").status == 1
    run("--shard", "1/1")
    assert command("merge", "study.yaml", "--no-report").out == run("--out", "whole").out


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_a_call_that_would_not_end_is_abandoned_and_not_scored(jobs):
    study = "{plugins: plugin.py, population: normal, n: 5, estimand: mean, methods: endless}"
    write_files({"study.yaml": study})
    run("--replications", 2)  # so that there is a result, however slow this machine is
    ran = in_new_process("run", "study.yaml", "--jobs", jobs, "--max-time", "15s", "--no-report")
    assert (ran.status, "partial" in ran.out) == (0, True), ran.err
    assert coverlab.load("results/study").replications["estimate"].max() <= 0.9


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("2h", 7200), ("90m", 5400), ("30s", 30), ("1h 30min", 5400), ("0.5D", 43_200)],
)
def test_times_are_read(text, seconds):
    assert deadline.seconds_in(text) == seconds


@pytest.mark.parametrize("text", ["90", "0s", "-1h", "2:00", "soon", "5ms", ""])
def test_other_times_are_refused(text):
    ran = run(f"--max-time={text}")
    assert (ran.status, "such as 2h" in ran.err, Path("results").exists()) == (2, True, False)
