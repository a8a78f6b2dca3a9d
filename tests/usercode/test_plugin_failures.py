"""Only a statistical failure counts against a method. Any other is the run's, and is named."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import coverlab
from support import build, command, in_new_process, run, write_files

RUN = "run", "study.yaml", "--no-report", "--jobs"
PARTS = {
    "method": "@coverlab.method\ndef own(trial, level):\n maybe(trial.sample)\n return 0, 1",
    "batched": (
        "@coverlab.method(batched=True)\ndef own(trials, level):\n"
        " for x in trials.sample: maybe(x)\n return trials.estimate, trials.estimate"
    ),
    "estimand": "@coverlab.estimand(truth={'normal': 0})\ndef own(x):\n maybe(x)\n return x[0]",
    "population": (
        "@coverlab.population(truth={'mean': 0})\ndef own(rng, n):\n"
        " x = rng.normal(size=n)\n maybe(x)\n return x"
    ),
    "prepare": (
        "@coverlab.method(prepare=lambda setting: maybe([9]))\ndef own(trial, level): return 0, 1"
    ),
    "truth": "@coverlab.estimand(truth={'normal': lambda: maybe([9])})\ndef own(x): return x[0]",
}


def write(part, action):
    source = PARTS[part]
    kind = source.partition(".")[2].partition("\n")[0].partition("(")[0]
    names = {"population": "normal", "estimand": "mean", "method": "percentile"} | {kind: "own"}
    study = "population: {population}\nestimand: {estimand}\nmethods: {method}\n".format(**names)
    study += "n: 10\nresamples: 39\nreplications: 2000\nplugins: plugin.py"
    maybe = f"def maybe(x):\n if x[0] > 2.7: {action}\n"
    write_files({"plugin.py": f"import coverlab, ctypes, os, sys\n{maybe}{source}"})
    write_files({"study.yaml": study})


def rare_replications():
    first = build("population", "normal").replications(0, 10, range(2000)).values[:, 0]
    return np.flatnonzero(first > 2.7) + 1


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("raise MemoryError", "ran out of memory"),
        ("raise ValueError from MemoryError()", "ran out of memory"),
        ("sys.exit(0)", "raised SystemExit"),
        ("open('absent')", "raised FileNotFoundError"),
    ],
)
def test_a_failure_that_is_not_statistical_stops_the_run(part, action, message):
    write(part, action)
    ran = command(*RUN, 1)
    assert ran.status in ((1, 2) if part == "truth" else (1,))
    assert message in ran.err
    assert not Path("results/study/summary.csv").exists()


def test_a_lack_of_memory_in_a_worker_is_not_stored(monkeypatch):
    write("method", "'MENDED' in os.environ or bytes(2**60)")
    assert command(*RUN, 2).status == 1
    monkeypatch.setenv("MENDED", "1")
    assert command(*RUN, 1).status == 0
    assert coverlab.load("results/study").summary.failed.item() == 0


@pytest.mark.parametrize(
    ("part", "action"), [("method", "ctypes.string_at(0)"), ("batched", "os._exit(0)")]
)
@pytest.mark.slow
def test_a_crash_is_traced_to_its_replication(part, action):
    write(part, action)
    ran = in_new_process(*RUN, 2)
    assert ran.status == 1
    start = "it computed method own for normal, n = 10, mean, replication "
    assert int(ran.err.partition(start)[2].partition(".")[0]) in rare_replications()
    assert len(ran.err.splitlines()) < 5


def test_a_crash_of_the_only_process_is_named_too():
    write("method", "ctypes.string_at(0)")
    ran = in_new_process(*RUN, 1)
    assert ran.status != 0
    assert "It was computing method own for normal, n = 10, mean, replication" in ran.err


def test_threads_that_share_the_global_generator_take_turns():
    @coverlab.population(truth={"mean": 0})
    def legacy(rng, n):
        threading.Event().wait(1e-6)  # lets another thread in
        return np.random.normal(size=n)  # noqa: NPY002

    def estimates(name):
        study = {"population": legacy, "n": [5, 6, 7], "estimand": "mean", "methods": "student_t"}
        return run(study, name=name, replications=300).replications.estimate.tolist()

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(estimates, "abcdef")) == [estimates("alone")] * 6


FIXED = """
    import coverlab, numpy as np
    X = np.linspace(0, 1, 50)
    @coverlab.population(truth={"correlation": 0.28, "mean": 0.5})
    def design(rng, n):
        return np.column_stack([X, X + rng.normal(size=n)])
    @coverlab.population
    def arm(rng, n, *, size=50):
        return np.zeros(size) + rng.normal(size=n)
"""
ARMS = "{name: groups, of: [arm, {name: arm, size: 100}], ratio: 2, truth: {mean_difference: 0}}"


@pytest.mark.parametrize(
    ("population", "estimand", "status"),
    [("design", "correlation", 0), (ARMS, "mean_difference", 0), ("design", "coefficient", 2)],
)
def test_a_fixed_design_is_called_only_at_its_own_size(population, estimand, status):
    study = f"population: {population}\nestimand: {estimand}\nn: 50\nmethods: bca\n"
    write_files({"plugin.py": FIXED, "study.yaml": study + "plugins: plugin.py\nreplications: 20"})
    for ran in (command(*RUN, 1), command("check", "study.yaml")):
        assert ran.status == status
        assert ("Give its value" in ran.err) == bool(status)


@pytest.mark.parametrize("first", ["def wald(trial, level, *, z=2): pass", "def wald(:"])
def test_a_faulty_plugin_gives_one_error(first):
    plugin = f"import coverlab\n@coverlab.method\n{first}\n@coverlab.method\ndef other(t, l): pass"
    study = "population: normal\nestimand: mean\nn: 9\nmethods: [{name: wald, z: 3}, other]\n"
    write_files({"plugin.py": plugin, "study.yaml": study + "plugins: plugin.py"})
    ran = command(*RUN, 1)
    assert (ran.status, ran.err.count("study.yaml:")) == (2, 1)


def test_the_fingerprint_takes_a_bounded_number_of_steps_for_each_record():
    def steps(count):
        shared = {}
        records = [{"id": i, "tags": [shared]} for i in range(count)]
        records += records
        calls = []

        @coverlab.method
        def reads(trial, level):
            return 0, len(records)

        def tally(frame, event, function):
            # Work inside a built-in counts by the length of the list that it searches.
            if event == "c_call":
                is_search = function.__name__ == "index"
                calls.append(len(function.__self__) if is_search else 1)

        sys.setprofile(tally)
        try:
            build("method", reads)
        finally:
            sys.setprofile(None)
        return sum(calls)

    steps(1)
    assert steps(2000) < 2.2 * steps(1000)
