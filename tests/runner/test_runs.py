"""Running, extending and storing: `run` computes what the store lacks, and nothing else."""

import errno
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import coverlab
from coverlab.runner import tasks
from coverlab.spec import cells
from coverlab.store.folder import FolderStore
from support import command, run

STUDY = {
    "population": "exponential",
    "n": [5, 16],
    "estimand": "mean",
    "methods": ["student_t", "percentile", "bca", "abc", "bootstrap_t", "exact"],
    "resamples": 99,
    "replications": 1000,
}
FOLDER = Path("results/study")


def run_file(*options, path="study.yaml", **changes):
    study = {key: value for key, value in (STUDY | changes).items() if value is not None}
    Path(path).write_text(yaml.safe_dump(study))
    return command("run", path, "--jobs", 1, "--no-report", *options)


def summary_bytes(folder=FOLDER):
    return (Path(folder) / "summary.csv").read_bytes()


def pieces():
    return sorted(FOLDER.glob("store/replications/*"))


def snapshot():
    return {path: path.read_bytes() for path in FOLDER.rglob("*") if path.is_file()}


def test_a_run_prints_tables_that_fit_80_columns_and_say_what_was_left_out():
    long = {"name": "bootstrap_t", "se": "nested", "inner": 5, "transform": "sqrt"}
    ran = run_file(estimand=["mean", "median"], methods=["abc", "bca", long])
    assert ran.status == 0
    assert max(map(len, ran.out.splitlines())) <= 80
    summary = pd.read_csv(FOLDER / "summary.csv")
    first = summary.iloc[0]
    for text in (" ".join(ran.out.split()), (FOLDER / "tables.md").read_text()):
        assert f"{first.miss_left:.3f}±{first.miss_left_mcse:.3f}".replace("±0", "±") in text
        reason = "it needs a smooth weighted form of the estimator, and median has none"
        assert f"abc is left out: {reason}." in text
        assert "Miss left: the whole interval lies below the true value." in text
    assert len(summary) == 2 * (3 + 2)
    totals = summary[["miss_left", "miss_right", "failed", "coverage"]].sum(axis=1)
    assert totals.tolist() == pytest.approx([1] * 10)


def test_load_gives_the_same_results_without_the_study_file():
    run_file()
    Path("study.yaml").unlink()
    written = pd.read_csv(FOLDER / "summary.csv", engine="pyarrow")
    pd.testing.assert_frame_equal(coverlab.load(FOLDER).summary, written, check_exact=True)


def test_two_workers_give_the_same_bytes_and_no_sample_twice():
    everything = {"estimand": ["exp_mean", "sd", "trimmed_mean"], "level": [0.9, 0.95]}
    costly = [
        {"name": "bootstrap_t", key: x, "replications": 300}
        for key, x in (("inner", 5), ("stabilize", True))
    ]
    study = STUDY | everything | {"methods": ["standard", "bca", "abc", "bootstrap_t", *costly]}
    one, two = run(study, name="one"), run(study, name="two", jobs=2)
    assert summary_bytes(one.folder) == summary_bytes(two.folder)
    rows = two.replications.query("method == 'bca' and level == 0.9")
    assert rows.estimate.is_unique


def test_results_do_not_depend_on_the_size_of_a_batch(monkeypatch):
    methods = ["standard", "bca", "abc", "bootstrap_t", {"name": "bootstrap_t", "stabilize": True}]
    study = STUDY | {"estimand": ["exp_mean", "sd"], "methods": methods, "replications": 21}
    together = run(study, name="together").replications
    monkeypatch.setattr(tasks, "_BATCH_NUMBERS", 1)
    pd.testing.assert_frame_equal(run(study).replications, together, check_exact=True)


def test_a_row_is_the_same_whatever_else_is_listed():
    crowded = STUDY | {"population": ["normal", "exponential"], "n": [16, 5], "level": [0.8, 0.95]}
    among = run(crowded, name="crowded").summary
    for method in STUDY["methods"]:
        alone = run(STUDY | {"n": 5, "methods": method}, name=method).summary
        row = among.query(
            "population == 'exponential' and n == 5 and level == 0.95 and method == @method"
        )
        pd.testing.assert_frame_equal(alone, row.reset_index(drop=True), check_exact=True)


def test_growing_a_study_computes_only_what_is_new_and_gives_the_same_bytes():
    run_file("--out", "whole", replications=5000, level=[0.9, 0.95])
    for count in range(1, 7):
        ran = run_file(n=16, methods=STUDY["methods"][:count])
        assert f"reused {1000 * (count - 1):,} of {1000 * count:,} results" in ran.err
    assert "reused 6,000 of 12,000" in run_file().err
    assert "reused 12,000 of 60,000" in run_file(replications=5000).err
    assert "reused 60,000 of 120,000" in run_file(replications=5000, level=[0.9, 0.95]).err
    assert summary_bytes() == summary_bytes("whole/study")


def test_fewer_replications_score_the_first_ones_and_delete_nothing():
    run_file("--out", "few", replications=300)
    run_file()
    before = pieces()
    assert "nothing to compute" in run_file("--replications", "3e2").err
    assert (summary_bytes(), pieces()) == (summary_bytes("few/study"), before)


def test_labels_and_titles_recompute_nothing():
    run_file(methods="bca")
    population = {"name": "exponential", "mean": 1, "label": "skewed"}
    ran = run_file(title="New", population=population, methods={"name": "BCa", "label": "best"})
    assert "nothing to compute" in ran.err
    assert b"skewed,5,mean,best," in summary_bytes()


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"resamples": 199},
        {"level": 0.9},
        {"population": {"name": "exponential", "mean": 2}},
        {"estimand": {"name": "variance", "ddof": 1}},
        {"methods": {"name": "bootstrap_t", "transform": "log"}},
    ],
    ids=str,
)
def test_a_change_reuses_nothing_stale(change):
    base = {"methods": "bootstrap_t", "estimand": "variance"}
    run_file(**base)
    assert "reused 0 of" in run_file(**base | change).err


def test_a_release_with_other_numbers_reuses_nothing(monkeypatch):
    run_file()
    monkeypatch.setattr(cells, "NUMBERS_VERSION", cells.NUMBERS_VERSION + 1)
    assert "reused 0 of" in run_file().err


@pytest.mark.parametrize(
    "damage",
    [lambda x: x[: len(x) // 2], lambda x: b"", lambda x: x[:999] + bytes([x[999] ^ 1]) + x[1000:]],
    ids=["truncated", "empty", "one bit"],
)
def test_a_damaged_piece_is_noticed_and_recomputed(damage):
    run_file()
    expected, piece = summary_bytes(), pieces()[0]
    piece.write_bytes(damage(piece.read_bytes()))
    with pytest.raises(coverlab.InputError, match="some results are missing from"):
        coverlab.load(FOLDER).summary  # noqa: B018
    assert "damaged" in run_file().err
    assert summary_bytes() == expected


def test_a_damaged_manifest_loses_nothing():
    run_file()
    (FOLDER / "store/manifest.json").write_text('{"format": 1, "comp')
    assert command("export", FOLDER, "all.csv").status == 2
    assert "nothing to compute" in run_file().err


def test_a_full_disk_stops_the_run_and_the_same_command_carries_on(monkeypatch):
    run_file("--out", "whole")
    run_file(replications=10)
    write, pieces_written = Path.write_bytes, []

    def fill_up(path, content):
        if ".parquet" in path.name and (pieces_written.append(path) or len(pieces_written) > 1):
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        ran = run_file()
    assert (ran.status, "No space left on device" in ran.err) == (1, True)
    assert not (FOLDER / "summary.csv").exists()
    with pytest.raises(coverlab.InputError, match="not complete"):
        coverlab.load(FOLDER)
    assert "reused 120 of" not in run_file().err
    assert summary_bytes() == summary_bytes("whole/study")


def test_fresh_removes_only_what_coverlab_wrote():
    run_file(seed=1)
    stale, own = pieces(), [FOLDER / "notes.md", FOLDER / "store/replications/mine.parquet"]
    for path in own:
        path.write_text("mine")
    assert "reused 0 of" in run_file("--fresh").err
    assert [path.read_text() for path in own] == ["mine", "mine"]
    assert not any(path.exists() for path in stale)


def test_a_second_run_into_one_folder_is_told_so():
    run_file()
    with FolderStore(FOLDER).locked():
        before, ran = snapshot(), run_file("--fresh")
        assert (ran.status, "another run is writing" in ran.err, snapshot()) == (2, True, before)


def test_two_study_files_with_one_stem_do_not_overwrite_each_other():
    Path("other").mkdir()
    run_file()
    before, ran = snapshot(), run_file(path="other/study.yaml", n=7)
    assert (ran.status, "a different study file" in ran.err, snapshot()) == (2, True, before)
    assert "would both write" in command("run", "study.yaml", "other/study.yaml", "--out", "x").err
    Path("study.yaml").unlink()  # so it was moved, and edited
    assert run_file(path="other/study.yaml", n=7).status == 0


@pytest.mark.parametrize("options", [(), ("--fresh",)])
def test_a_newer_store_is_refused_untouched(options):
    run_file()
    (FOLDER / "store/manifest.json").write_text('{"format": 99}')
    before, ran = snapshot(), run_file(*options)
    assert (ran.status, "format 99" in ran.err, snapshot()) == (2, True, before)


def test_the_store_says_how_it_was_made():
    run_file()
    manifest = json.loads((FOLDER / "store/manifest.json").read_text())
    (record,) = manifest["runs"]
    assert record["versions"]["pandas"] == pd.__version__
    assert {"planning", "sampling", "methods", "storing", "scoring"} <= record["seconds"].keys()
    assert json.loads(manifest["cells"][0]["rows"][4]["definition"])[1]["se"] == "formula"


def test_a_precision_is_met_with_a_count_for_each_cell_that_a_pilot_fixed():
    study = {**STUDY, "population": ["normal", "exponential"], "n": 5, "methods": "student_t"}
    del study["replications"]
    summary = run(study | {"precision": 0.002}).summary
    worst = summary[["miss_left_mcse", "miss_right_mcse"]].max(axis=1)
    assert worst.between(0.001, 0.002).all()
    assert summary.replications[0] < summary.replications[1]
    fixed = run(study | {"replications": summary.replications[1]}, name="fixed").summary
    pd.testing.assert_series_equal(fixed.iloc[1], summary.iloc[1], check_exact=True)
    assert summary.equals(run(study | {"precision": 0.002}, name="again").summary)


def test_a_precision_out_of_reach_stops_at_the_cap_and_says_so(monkeypatch):
    monkeypatch.setattr(coverlab.core.caps, "REPLICATIONS", 2000)
    ran = run_file(methods="student_t", replications=None, precision=0.001)
    assert "does not reach the requested precision at the maximum of 2,000" in ran.err
    assert coverlab.load(FOLDER).summary.replications.tolist() == [2000, 2000]


@pytest.mark.parametrize("name", ["all.csv", "all.parquet"])
def test_export_is_long_sorted_and_agrees_with_the_summary(name, monkeypatch):
    monkeypatch.setattr("coverlab.report.export._ROWS_AT_ONCE", 1)
    fails = {"name": "bootstrap_t", "transform": "log", "label": "log", "replications": 1500}
    run_file(
        population={"name": "normal", "mean": 1}, methods=["standard", fails], replications=2500
    )
    assert command("export", FOLDER, name).status == 0
    rows = pd.read_csv(name) if name.endswith("csv") else pd.read_parquet(name)
    assert ",".join(rows).startswith(
        "rep,population,n,estimand,level,method,estimate,se,conf_low,conf_high,truth,"
    )
    assert rows.rep.is_monotonic_increasing
    assert (len(rows), rows.rep.min(), rows.rep.max()) == (8000, 1, 2500)
    rows = rows.assign(failed=rows.conf_low.isna(), miss_left=rows.conf_high < rows.truth)
    shares = rows.groupby(["n", "method"], sort=False)[["failed", "miss_left"]].mean()
    assert shares.to_numpy() == pytest.approx(
        coverlab.load(FOLDER).summary[shares.columns].to_numpy()
    )
    assert shares.failed.max() > 0
    standard = rows.query("method == 'standard'")
    assert ((standard.conf_high - standard.estimate) / standard.se).round(5).eq(1.95996).all()


def test_export_does_not_overwrite_the_studys_own_files():
    run_file()
    assert command("export", FOLDER, FOLDER / "summary.csv").status == 2
    assert "must end in .csv or .parquet" in command("export", FOLDER, "all.txt").err


def test_replay_gives_a_stored_replication_back():
    run_file("--seed", 5)
    stored = coverlab.load(FOLDER).replications.query("rep == 777 and n == 16")
    again = coverlab.load(FOLDER).replay(777, n=16)
    assert again.tables["summary"].lower.tolist() == stored.conf_low.tolist()
    assert again.sample.mean() == stored.estimate.iloc[0]
    assert str(again.sample[3]) in command("replay", FOLDER, "--rep", 777, "--n", 16).out
    assert "2 cells match" in command("replay", FOLDER).err
    assert "from 1 to 1,000" in command("replay", FOLDER, "--n", 5, "--rep", 1001).err


def test_a_title_with_escapes_as_json_writes_them():
    Path("study.yaml").write_text(json.dumps(STUDY | {"title": "\U0001f600 \ud800"}))
    assert command("run", "study.yaml", "--no-report").out.startswith("\U0001f600 \ufffd")


def test_check_describes_a_study_and_writes_nothing():
    Path("study.yaml").write_text(yaml.safe_dump(STUDY | {"estimand": "median", "methods": "bca"}))
    ran = command("check", "study.yaml")
    text = " ".join(ran.out.split())
    assert (ran.status, list(Path().iterdir())) == (0, [Path("study.yaml")])
    for part in (
        "2 cells",
        "0.6931471806",
        "error of 0.0049 in each tail",
        "Time with no stored results",
    ):
        assert part in text


def test_list_shows_parts_with_their_options():
    listed = command("list").out
    for text in ("normal(mean=0, sd=1)", "se=formula|jackknife|nested", "gamma(a)", "The median."):
        assert text in listed
    assert max(map(len, listed.splitlines())) <= 80
    assert 'Did you mean "bca"?' in command("list", "bcaa").err


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "coverlab", "--help"]
    ran = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "pandas", "matplotlib", "numpy", "scipy"}


def test_loaded_results_outlast_a_change_of_folder(monkeypatch):
    expected = run(STUDY).summary
    loaded = coverlab.load(FOLDER)
    monkeypatch.chdir("..")
    pd.testing.assert_frame_equal(loaded.summary, expected)


def test_resuming_an_interrupted_fresh_run_takes_up_no_old_results(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    run_file(path="later.yaml")
    with monkeypatch.context() as patch:
        patch.setattr(tasks.Task, "__call__", interrupted)
        ran = run_file("later.yaml", "--fresh")
    assert (ran.status, "without --fresh" in ran.err) == (130, True)
    assert "later: reused 0 of" in run_file("later.yaml").err


SMALL = {"population": "normal", "n": 5, "estimand": "mean", "methods": "student_t"}


def test_a_file_that_another_program_holds_gets_a_message(monkeypatch):
    def held(path, **options):
        if path.name == "summary.csv":
            raise PermissionError(13, "Permission denied")
        unlink(path, **options)

    Path("study.yaml").write_text(json.dumps(SMALL))
    unlink, before = Path.unlink, run("study.yaml").summary
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", held)
        ran = command("run", "study.yaml", "--no-report")
    assert ran.status == 1
    assert "summary.csv: Permission denied. Close any program" in ran.err
    assert run("study.yaml").summary.equals(before)


def test_the_page_is_kept_without_a_report_only_while_it_is_true():
    page, figure = Path("results/study/report.html"), Path("results/study/figures/misses.png")
    run(SMALL, replications=40, report=True)
    before = page.read_bytes()
    run(SMALL, replications=40)
    assert page.read_bytes() == before
    assert figure.exists()
    run(SMALL, replications=30)
    assert not page.exists()
    assert not figure.exists()


def test_results_that_a_later_run_replaced_say_so():
    first = run(SMALL, replications=40)
    run(SMALL | {"n": 6}, replications=40, fresh=True)
    assert first.summary["n"].item() == 5
    with pytest.raises(coverlab.InputError, match="a later run replaced them"):
        first.replications  # noqa: B018


def test_the_estimands_of_a_population_and_size_share_their_samples(monkeypatch):
    def draws_for(estimands):
        calls = []

        def counted(self, *arguments):
            calls.append(arguments)
            return draw(self, *arguments)

        monkeypatch.setattr(tasks._Worker, "_draw", counted)
        run(SMALL | {"estimand": estimands, "methods": "hulc", "n": 9, "replications": 1})
        return len(calls)

    draw = tasks._Worker._draw
    assert draws_for(["median", "sd", "variance"]) == draws_for(["mean"]) == 1


def test_populations_that_differ_only_in_what_cannot_be_pickled_share_no_samples():
    def population_around(centre):
        class Opaque:
            def __reduce_ex__(self, protocol):
                raise TypeError("cannot be pickled")

        held = Opaque()
        held.centre = centre

        @coverlab.population
        def source(rng, n):
            return rng.normal(held.centre, size=n)

        return {"name": source, "label": f"around {centre}", "truth": {"mean": centre}}

    populations = [population_around(0.0), population_around(100.0)]
    study = {"population": populations, "n": 9, "estimand": "mean", "methods": "student_t"}
    assert (run(study, replications=20).summary.bias.abs() < 1).all()
