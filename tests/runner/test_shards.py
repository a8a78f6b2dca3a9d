"""`run --shard` and `merge`."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from coverlab.runner import shards
from coverlab.store.folder import FolderStore
from support import command, write_files

PLUGIN = """
    import coverlab

    @coverlab.population(truth={"mean": 1, "median": 0.6931471805599453})
    def waits(rng, n):
        return rng.exponential(size=n)

    @coverlab.method(resampling=False, batched=True)
    def batched(trial, level):
        noise = trial.rng.normal(size=len(trial.sample))
        return trial.estimate - 0.5, trial.estimate + noise**2

    @coverlab.method(resampling=False)
    def fitted(trial):
        x = trial.sample
        return coverlab.Fit(x.mean(), x.std() / len(x) ** 0.5, extras={"largest": x.max()})
"""
EVERY_KIND = """
    plugins: plugin.py
    population: [waits, exponential]
    n: [9, 40]
    estimand: [mean, median]
    methods: [bca, batched, fitted, {name: percentile, replications: 7}]
    standard_errors: bootstrap
    distributions: {name: iid, resamples: 19}
    tests: {name: silverman, resamples: 39, replications: 30}
    cells:
      - {}
      - {population: normal, n: 9, estimand: cdf, bands: dkw}
    resamples: 39
    replications: 300
    tables: {measure: coverage, rows: method, columns: n, over: {population: mean, estimand: min}}
"""
SMALL = "{population: normal, n: [5, 8], estimand: mean, methods: student_t, replications: 30}"
COUNTED = """
    import coverlab

    @coverlab.method(resampling=False)
    def counted(trial, level):
        with open("calls.txt", "a") as file:
            print(len(trial.sample), file=file)
        return 0, 1
"""


def run_shard(shard, *options, study="study.yaml"):
    ran = command("run", study, "--shard", shard, "--jobs", 1, *options)
    assert (ran.status, ran.out) == (0, ""), ran.err
    return ran


def merge(*options):
    return command("merge", "study.yaml", "--no-report", *options)


def one_run(*options):
    return command("run", "study.yaml", "--out", "whole", "--jobs", 1, "--no-report", *options)


def tables_in(out):
    folder = Path(out, "study")
    paths = [*folder.glob("*.csv"), *folder.glob("*.md"), *folder.glob("tables/*")]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.fixture
def _three_shards():
    write_files({"study.yaml": SMALL})
    for number in (1, 2, 3):
        run_shard(f"{number}/3")


# Kills its own process as it stores its third piece.
DOOMED = """
import os, signal, sys
from coverlab.cli.main import main
from coverlab.store import folder
write, written = folder.write_atomically, []
def write_or_die(path, content):
    written.extend([path] * (path.suffix == ".parquet"))
    if len(written) == 3:
        path.with_name(path.name + ".coverlab-part").write_bytes(content[:9])
        os.kill(os.getpid(), signal.SIGKILL)
    write(path, content)
folder.write_atomically = write_or_die
main(sys.argv[1:])
"""


@pytest.mark.slow
def test_twenty_shards_at_once_killed_resumed_and_copied_in_give_the_bytes_of_one_run():
    for folder in (".", "far"):
        write_files({f"{folder}/study.yaml": EVERY_KIND, f"{folder}/plugin.py": PLUGIN})
    whole = one_run()
    assert whole.status == 0, whole.err
    killed, far = (2, 3, 4, 11), (5, 17, 20)
    processes = [
        subprocess.Popen(
            [
                *("nice", "-n", "19"),  # so that tests beside this one keep their core
                sys.executable,
                *(["-c", DOOMED] if number in killed else ["-m", "coverlab"]),
                *("run", "study.yaml", "--jobs", "1", "--shard", f"{number}/20"),
            ],
            cwd="far" if number in far else ".",
            stderr=subprocess.DEVNULL,
        )
        for number in range(1, 21)
    ]
    statuses = [process.wait() for process in processes]
    assert statuses == [-signal.SIGKILL * (number in killed) for number in range(1, 21)]

    early = merge()
    assert (early.status, tables_in("results")) == (1, {})
    assert "shards 5,17,20 of 20: missing" in early.err
    assert "shards 2-4,11 of 20: unfinished" in early.err
    for number in killed:
        assert "reused 0 of" not in run_shard(f"{number}/20").err
    shutil.copytree("far/results", "results", dirs_exist_ok=True)
    merged = merge()
    assert (merged.status, merged.out) == (0, whole.out)
    assert "nothing to compute" in merged.err
    assert tables_in("results") == tables_in("whole")
    kinds = {"summary", "standard_errors", "distributions", "tests", "bands", "band_points"}
    assert kinds < {path.stem for path in tables_in("results")}

    shutil.rmtree("results/study/shards")
    assert "nothing to compute" in command("run", "study.yaml", "--jobs", 1, "--no-report").err


@pytest.mark.parametrize("replications", [3, 25, 200])
@pytest.mark.slow
def test_shards_cost_the_same_whatever_each_cell_costs(replications):
    """A call costs its n, which planning cannot know."""
    sizes = [*range(2, 12), *range(1000, 1020)]
    study = f"{{plugins: p.py, population: normal, n: {sizes}, estimand: mean, methods: counted}}"
    write_files({"study.yaml": study, "p.py": COUNTED})
    calls = []
    for number in range(1, 21):
        run_shard(f"{number}/20", "--replications", replications)
        calls.append(list(map(int, Path("calls.txt").read_text().split())))
        Path("calls.txt").unlink()
    costs = list(map(sum, calls))
    assert max(costs) < 1.1 * min(costs)
    assert sum(costs) == replications * sum(sizes)  # nothing is computed twice
    assert merge().status == 0
    assert not Path("calls.txt").exists()


@pytest.mark.usefixtures("_three_shards")
@pytest.mark.parametrize("survived", range(12))
def test_an_interrupted_merge_loses_nothing(monkeypatch, survived):
    replace, done = Path.replace, []

    def interrupted(path, target):
        if len(done) == survived:
            raise KeyboardInterrupt
        done.append(replace(path, target))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupted)
        assert merge().status == 130
    assert merge().out == one_run().out
    assert tables_in("results") == tables_in("whole")


@pytest.mark.usefixtures("_three_shards")
def test_a_merge_keeps_what_the_folder_holds_and_may_be_repeated():
    longer = ("run", "study.yaml", "--jobs", 1, "--no-report", "--replications", 50)
    command(*longer)
    assert merge().out == merge().out == one_run().out
    assert "nothing to compute" in command(*longer).err
    assert len(FolderStore(Path("results/study")).manifest().runs) == 4


def test_a_merge_takes_the_shards_seed_and_replications_even_with_empty_shards():
    write_files({"study.yaml": SMALL + "\n"})
    options = "--seed", 5, "--replications", 1
    for number in range(1, 5):
        run_shard(f"{number}/4", *options)
    assert merge().out == one_run(*options).out
    assert merge("--seed", 6).status == 2


@pytest.mark.usefixtures("_three_shards")
def test_a_damaged_shard_is_named_and_repaired_by_running_it():
    next(Path("results/study/shards/2-of-3").rglob("*.parquet")).write_bytes(b"cut")
    assert (merge().status, "shard 2 of 3: unfinished" in merge().err) == (1, True)
    run_shard("2/3")
    assert merge().out == one_run().out


@pytest.mark.usefixtures("_three_shards")
def test_shards_of_other_counts_studies_or_versions_are_refused(monkeypatch):
    def refusal():
        ran = merge()
        assert (ran.status, tables_in("results")) == (2, {})
        return ran.err

    run_shard("1/4")
    assert "different counts: 3 and 4" in refusal()
    shutil.rmtree("results/study/shards/1-of-4")
    run_shard("1/3", "--seed", 1)
    assert "shard 1 of 3: computed with seed 1 instead of 0" in refusal()
    versions = shards.core_versions() | {"numpy": "1.0"}
    with monkeypatch.context() as patch:
        patch.setattr(shards, "core_versions", lambda: versions)
        run_shard("1/3")
    assert "shard 1 of 3: computed with numpy 1.0" in refusal()
    run_shard("1/3")
    write_files({"study.yaml": SMALL.replace("normal", "uniform")})
    assert "shards 1-3 of 3: computed for a different study" in refusal()


def test_shards_of_other_code_or_input_files_are_refused():
    plugin = """
        import coverlab

        @coverlab.method(resampling=False)
        def fixed(trial, level):
            with open("limit.txt") as file:
                return 0, float(file.read())
    """
    study = SMALL.replace("student_t", "fixed, plugins: p.py")
    write_files({"study.yaml": study, "p.py": plugin, "limit.txt": "1"})
    run_shard("1/2")
    write_files({"limit.txt": "22"})
    run_shard("2/2")
    assert "shard 1 of 2: file limit.txt has changed" in merge().err
    write_files({"p.py": plugin.replace("return 0", "return -1")})
    run_shard("1/2")
    assert "shard 2 of 2: computed for a different study" in merge().err


def test_a_plugin_that_cannot_work_stops_every_shard():
    study = SMALL.replace("student_t", "counted, plugins: p.py").replace("[5, 8]", "5")
    write_files({"study.yaml": study, "p.py": COUNTED.replace("0, 1", "1 / 0")})
    ran = command("run", "study.yaml", "--shard", "2/3", "--jobs", 1)
    assert (ran.status, "ZeroDivisionError" in ran.err) == (1, True)


@pytest.mark.parametrize(
    ("shard", "message"),
    [
        ("0/20", "numbered from 1 to 20"),
        ("21/20", "numbered from 1 to 20"),
        ("1/0", "from 1 to 10,000"),
        ("3", "as in 3/20"),
        ("/20", "as in 3/20"),
        ("1/2", "`precision` cannot run in shards"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(shard, message):
    write_files({"study.yaml": SMALL.replace("replications: 30", "precision: 0.05")})
    ran = command("run", "study.yaml", "--jobs", 1, "--fresh", "--shard", shard)
    assert (ran.status, message in ran.err, Path("results").exists()) == (2, True, False)


def test_what_is_not_merged_yet_says_so():
    write_files({"study.yaml": SMALL})
    assert (merge().status, "all shards are missing" in merge().err) == (1, True)
    run_shard("1/2")
    for folder in ("results/study", "results/study/shards/1-of-2"):
        assert "Use `coverlab merge` to join" in command("report", folder).err
    assert (
        "not use the stored shards" in command("run", "study.yaml", "--jobs", 1, "--no-report").err
    )
