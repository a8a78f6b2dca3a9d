"""Reading study files: grids, labels, what people really type, and their mistakes."""

from pathlib import Path

import pytest

from coverlab.core import caps
from coverlab.spec.plan import plan_of
from support import ROOT, command

BASE = {"population": "normal", "n": "16", "estimand": "mean", "methods": "[percentile]"}


def write(text=None, **changes):
    lines = (f"{key}: {value}\n" for key, value in (BASE | changes).items() if value is not None)
    content = "".join(lines) if text is None else text
    Path("study.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return "study.yaml"


def keys(plan):
    return [(cell.cell.key, [row.procedure.key for row in cell.rows]) for cell in plan.cells]


def refusal(path):
    ran = command("run", path)
    assert (ran.status, ran.out) == (2, "")
    assert not Path("results").exists()
    return ran.err


def test_the_study_is_the_full_grid():
    populations = "[exponential, {name: gamma, a: [2, 4]}]"
    plan = plan_of(
        write(population=populations, n="[16, 36]", estimand="[mean, sd]", level="[.9, .95]")
    )
    assert len(plan.cells) == 12
    assert plan.cells[-1].cell.label == "gamma(a=4), n = 36, sd"
    assert [row.procedure.level for row in plan.cells[0].rows] == [0.9, 0.95]


@pytest.mark.parametrize(
    ("entry", "labels"),
    [
        ("Normal", ["normal"]),
        ("{name: beta, a: 10, b: 2.0}", ["beta(a=10, b=2)"]),
        ("{name: beta, a: [1, 2.5], b: 2}", ["beta(a=1, b=2)", "beta(a=2.5, b=2)"]),
        ("{name: beta, a: [1, 2], b: 2, label: skewed}", ["skewed(a=1)", "skewed(a=2)"]),
        ("[{name: t3, label: 1.10}, {name: t3, label: no}]", ["1.10", "no"]),
        ("{name: hypergeom, M: 20, n: 7, N: 12}", ["hypergeom(M=20, n=7, N=12)"]),
        ("{name: poisson_binom, p: [0.1, 0.6]}", ["poisson_binom(p=[0.1, 0.6])"]),
    ],
)
def test_labels(entry, labels):
    assert [each.label for each in plan_of(write(population=entry)).study.populations] == labels


CLEAN = (
    "population: {name: normal, sd: 0.001}\nn: [10, 36]\nestimand: exp_mean\n"
    "methods:\n  - bca\n  - {name: bootstrap_t, se: nested}\nlevel: 0.95\nreplications: 10000\n"
)


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("10000", "1e4"),
        CLEAN.replace("10000", "10_000"),
        CLEAN.replace("10000", "10000.0"),
        CLEAN.replace("10000", '"10000"'),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("[10,", "[010,"),
        CLEAN.replace("0.95", "95%"),
        CLEAN.replace("0.95", "95 %"),
        CLEAN.replace("bca", "BCa").replace("normal", "Normal").replace("nested", "Nested"),
        CLEAN.replace("_t", "-t").replace("exp_mean", "exp mean"),
        CLEAN.replace("\nn:", "\nN:").replace("population", "Population").replace("sd", "SD"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        "---\n# a comment\n" + CLEAN + "...\n",
    ],
    ids=range(14),
)
def test_what_people_type_means_what_they_meant(typed):
    plan = plan_of(write(typed))
    assert keys(plan) == keys(plan_of(write(CLEAN)))
    assert plan.study.replications == 10_000


def test_a_merge_key_may_be_overridden():
    methods = "[&a {name: bca, resamples: 999}, {<<: *a, resamples: 99}]"
    assert [each.part.resamples for _, each in plan_of(write(methods=methods)).study.scored] == [
        999,
        99,
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": "[bc, abc, bac]"}, '4: methods[2]: unknown method "bac". Did you mean "bca"?'),
        ({"methods": "[percentil]"}, 'Did you mean "percentile"? `coverlab list` shows them all.'),
        ({"methods": "bca, abc"}, "Put a list in brackets: [bca, abc]."),
        ({"population": "gama"}, '1: population: unknown population "gama". Did you mean "gamma"?'),
        (
            {"replicatons": 5},
            '5: replicatons: unknown key "replicatons". Did you mean "replications"?',
        ),
        ({"population": "{name: normal, sdd: 1}"}, 'unknown key "sdd". Did you mean "sd"?'),
        ({"methods": "[{name: bootstrap_t, se: nestd}]"}, 'Did you mean "nested"?'),
        ({"level": 95}, "5: level: must be below 1, not 95. Write 0.95 or 95%."),
        ({"level": "0,95"}, 'must be a number, not "0,95". Write a number as 0.95'),
        ({"level": ".nan"}, "5: level: must be a number"),
        ({"level": "[]"}, "5: level: the list is empty"),
        ({"n": 1}, "2: n: must be at least 2, not 1."),
        ({"n": "true"}, "2: n: must be a number, not true."),
        ({"n": 16.5}, "2: n: must be a whole number, not 16.5."),
        ({"n": "1:30"}, "2: n: must be a whole number"),
        ({"n": "[16, 16]"}, "2: n[1]: 16 is listed twice."),
        ({"n": None}, "`n` is missing or empty."),
        ({"seed": -1}, "5: seed: must be at least 0"),
        (
            {"resamples": 38},
            "5: resamples: 38 resamples are too few for level 0.95. Use at least 39",
        ),
        ({"level": 0.9999}, "5: level: 1999 resamples are too few for level 0.9999."),
        (
            {"methods": "[{name: bca, resamples: 9}]"},
            "4: methods[0].resamples: 9 resamples are too few",
        ),
        ({"population": "{name: normal, sd: -1}"}, "1: population.sd: must be above 0, not -1."),
        ({"population": "{name: uniform, low: 2}"}, "low (2) must be below high (1)."),
        ({"population": "{name: gamma, a: -1}"}, "these are not valid parameters"),
        ({"population": "gamma"}, "gamma needs `a`: write {name: gamma, a: ...}."),
        ({"population": "{sd: 2}"}, "a population needs a `name`"),
        ({"population": "cauchy"}, "1: population: the mean of cauchy does not exist"),
        ({"population": "{name: normal, truth: {mean: 2}}"}, "is exactly 0, not 2."),
        ({"methods": "[bca, BCa]"}, '4: methods[1]: "bca" is listed twice.'),
        ({"population": "t3", "methods": "[exact]"}, "4: methods[0]: exact applies to no cell"),
        (
            {"methods": "[{name: bootstrap_t, stabilize: true, transform: log}]"},
            "estimates its own",
        ),
        ({"precision": 0.01, "replications": 5}, "give `precision` or `replications`, not both."),
        ({"methods": "[bca"}, "4: not valid YAML"),
        ({"title": "a: b"}, "5: not valid YAML"),
        (
            {"title": "!!python/object/apply:os.getcwd []"},
            "5: a study may contain only plain values.",
        ),
        ({"plugins": "[absent.py]"}, "5: plugins[0]: cannot read absent.py"),
        ({"n": "1e9"}, "must be at most 10,000,000"),
        ({"resamples": "1e9"}, "must be at most 1,000,000"),
        ({"replications": "1e999"}, "5: replications: must"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_gets_file_line_cause_and_fix(changes, message):
    found = refusal(write(**changes))
    assert found.startswith("study.yaml:")
    assert message in found
    assert found.count("\n") == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "study.yaml:1: the study is empty."),
        ("# only this\n", "study.yaml:1: the study is empty."),
        ("- a\n- b\n", "a study must consist of `key: value` lines"),
        (
            CLEAN + "resamples: 999\nresamples: 99\n",
            ':10: duplicate key "resamples", also on line 9.',
        ),
        (CLEAN + "Level: 0.9\n", ':9: Level: duplicate key "level".'),
        (CLEAN.replace("  - bca", "\t- bca"), "Use spaces, not tabs."),
        (CLEAN.encode() + "title: café".encode("cp1252") + b"\n", ":9: this is not plain text"),
    ],
    ids=range(7),
)
def test_files_that_are_not_studies(text, message):
    assert message in refusal(write(text))


def test_all_mistakes_come_at_once_in_order_and_no_study_runs():
    write(population="[cauchy, {name: normal, sd: 0}]", n="[1, 9]", methods="[bac]", level=95)
    Path("good.yaml").write_text(CLEAN)
    ran = command("run", "good.yaml", "study.yaml", "absent.yaml")
    assert [line.split(":")[1] for line in ran.err.splitlines()[:5]] == ["1", "1", "2", "4", "5"]
    assert "absent.yaml: cannot read the study file" in ran.err
    assert (ran.status, Path("results").exists()) == (2, False)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)
)
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{i + 1}: &a{i + 1} {{<<: [{f'*a{i}, ' * 9}]}}\n" for i in range(12)
)
HUNDRED = list(range(2, 102))


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        ("#" * (caps.FILE_BYTES + 1), {}, "at most 200,000 bytes"),
        ("n: " + "[" * 50_000, {}, "nested at most 20 levels deep"),
        ("n: &a [*a]", {}, "at most 20 levels deep"),
        (LAUGHS, {}, "at most 100,000 values"),
        (MERGES, {}, "at most 100,000 values"),
        (
            None,
            {"population": f"{{name: beta, a: {HUNDRED}, b: {HUNDRED}, loc: {HUNDRED}}}"},
            "a sweep",
        ),
        (
            None,
            {"population": f"{{name: t, df: {HUNDRED}}}", "n": list(range(2, 300))},
            "29,800 cells",
        ),
    ],
    ids=range(7),
)
def test_limits(text, changes, message):
    assert message in refusal(write(text, **changes))


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*/*.yaml")), ids=lambda path: path.stem)
def test_the_shipped_studies_are_valid(path):
    assert all(cell.rows for cell in plan_of(path, {"replications": 100}).cells)


def labels_by_cell(path):
    return {x.cell.label: [row.label for row in x.rows] for x in plan_of(path).cells}


def test_a_grid_may_have_its_own_methods():
    cells = "[{n: [9, 16]}, {n: [16, 25], methods: [bca]}, {n: 4, standard_errors: jackknife}]"
    assert labels_by_cell(write(cells=cells)) == {
        "normal, n = 9, mean": ["percentile"],
        "normal, n = 16, mean": ["percentile", "bca"],
        "normal, n = 25, mean": ["bca"],
        "normal, n = 4, mean": ["percentile", "jackknife"],
    }
    ran = command("run", "study.yaml", "--replications", 5)
    assert ran.status == 0
    assert ran.out.count("standard errors\n") == 1


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("[{methods: bca}, {n: 9}]", "cells[1]: `methods` is missing"),
        ("[{methods: bac}]", 'cells[0].methods: unknown method "bac"'),
        ("[{methods: bca}, {estimand: median, methods: abc}]", "abc applies to no cell"),
        ("[{methods: bca}, {methods: {name: bc, label: bca}}]", "with different options"),
    ],
)
def test_mistakes_in_the_methods_of_a_grid(cells, message):
    assert message in refusal(write(methods=None, cells=cells))
