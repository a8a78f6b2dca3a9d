"""A rerun gives what a fresh run would give, whatever has changed in between."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import coverlab
from coverlab.store.folder import FolderStore
from support import command, distribution, in_new_process, run, write_files

STUDY = """
population: normal
n: 10
estimand: mean
methods: [student_t, mine]
plugins: [plugin.py]
replications: 1000
"""
HEAD = "import collections, functools, os, threading, types, typing\n"
HEAD += "import numpy as np, coverlab\n"
METHOD = """
@coverlab.method(resampling=False)
def mine(trial, level):
    return trial.estimate - half(trial), trial.estimate + half(trial)
"""
RUN = "run", "study.yaml", "--no-report", "--jobs"


def write(source, folder="."):
    write_files({f"{folder}/plugin.py": HEAD + source + METHOD, f"{folder}/study.yaml": STUDY})


def mean_half(folder="results/study"):
    return coverlab.load(folder).summary.set_index("method").width_mean["mine"] / 2


# These act on a few samples only, which no spread of replications would be sure to meet.
RARELY = "\ndef half(trial): return 1000 * h() if trial.sample[0] > 2.5 else 0\n"
HIDING_PLACES = {
    "named tuple": "class T(typing.NamedTuple):\n x: int\n def h(self): return 0.1\nh = T(1).h",
    "default factory": "d = collections.defaultdict(lambda: 0.1)\ndef h(): return d['h']",
    "array subclass": "class A(np.ndarray): pass\na = np.full(1, 0.1).view(A)\nh = lambda: a[0]",
    "array attribute": "class A(np.ndarray): pass\na = A(0)\na.h = 0.1\nh = lambda: a.h",
    "set subclass": "class S(set): pass\ns = S([0.1])\ndef h(): return max(s)",
    "float subclass": "class F(float):\n def h(self): return 0.1\nh = F(1).h",
    "beside a lock": "s = types.SimpleNamespace(h=0.1, l=threading.Lock())\nh = lambda: s.h",
    "globals": "def f(): return 0.1\ndef h(): return globals()['f']()",
    "eval": "K = 0.1\ndef h(): return eval('K')",
    "slots": "class S: __slots__ = ['h']\ns = S()\ns.h = 0.1\nh = lambda: s.h",
    "kept from pickle": (
        "class S:\n def __getstate__(self): return {}\ns = S()\ns.h = 0.1\nh = lambda: s.h"
    ),
    "enum": "import enum\nclass E(enum.Enum): H = 0.1\ndef h(): return E.H.value",
    "dataclass": (
        "import dataclasses\n@dataclasses.dataclass\nclass D: h: float = 0.1\nh = lambda: D().h"
    ),
    "metaclass": "class M(type): h = 0.1\nclass C(metaclass=M): pass\nh = lambda: C.h",
    "cache": "@functools.cache\ndef h(): return 0.1",
    "data frame": "import pandas\nf = pandas.DataFrame({'h': [0.1]})\nh = lambda: f.h[0]",
    "objects in a set": "class C: pass\ns = {C(), C()}\nfor c in s: c.h, c.s = 0.1, s\n"
    "h = lambda: next(iter(s)).h",
    "long chain": "c = [0.1]\nfor _ in range(5000): c = [c]\n"
    "def h():\n x = c\n while isinstance(x, list): x = x[0]\n return x",
}


@pytest.mark.parametrize("source", HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_an_edit_is_seen_and_no_edit_recomputes_nothing(source):
    write(source + RARELY)
    assert command(*RUN, 1).status == 0
    before = mean_half()
    assert "reused all" in command(*RUN, 1).err
    write(source.replace("0.1", "0.65") + RARELY)
    assert command(*RUN, 1).err.startswith("study: reused 1,000 of 2,000")  # by the key alone
    assert mean_half() == pytest.approx(6.5 * before) != 0


def test_workers_find_what_is_looked_up_by_text():
    write("H = 0.65\ndef half(trial): return globals().get('H', 0.1)")
    assert command(*RUN, 2).status == 0
    assert mean_half() == pytest.approx(0.65)


def test_what_cannot_be_seen_into_is_never_taken_as_unchanged():
    source = "local = threading.local()\nlocal.h = 0.1\nh = lambda: local.h" + RARELY
    write(source)
    command(*RUN, 1)
    before = mean_half()
    write(source.replace("0.1", "0.65"))
    assert "mine uses a _local, which cannot be pickled" in command(*RUN, 1).err
    assert mean_half() == pytest.approx(6.5 * before)


OUTSIDE = {
    "file": "def half(trial): return float(open_text('h.txt'))",
    "environment": "def half(trial): return float(os.environ['HALF'])",
}


def set_outside(monkeypatch, value):
    Path("h.txt").write_text(str(value))
    monkeypatch.setenv("HALF", str(value))


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("source", OUTSIDE.values(), ids=OUTSIDE)
def test_a_change_outside_the_code_recomputes_the_row_and_says_why(source, jobs, monkeypatch):
    write("import pathlib\nopen_text = lambda name: pathlib.Path(name).read_text()\n" + source)
    set_outside(monkeypatch, 0.1)
    command(*RUN, jobs)
    set_outside(monkeypatch, 0.65)
    ran = command(*RUN, jobs, "--replications", 500)
    assert re.search("recomputing method mine for .*(h.txt|HALF) has changed", ran.err)
    assert "reused 500 of 1,000" in ran.err
    assert "reused 1,500 of 2,000" in command(*RUN, 1).err
    assert mean_half() == pytest.approx(0.65)


READERS = {
    "file": "def h(): return float(np.loadtxt('h.txt'))",
    "cached file": "@functools.cache\ndef h(): return float(np.loadtxt('h.txt'))\nh()",
    "file in a dict": "kept = {}\ndef h():\n if not kept: kept[0] = float(np.loadtxt('h.txt'))\n"
    " return kept[0]",
    "file that was absent": "def h():\n try: return np.fromfile('late.txt', sep=' ')[0]\n"
    " except OSError: return 0.1",
    "folder": "def h(): return 0.65 if os.listdir('folder') else 0.1",
    "script": "import subprocess, sys\n@functools.cache\n"
    "def h(): return float(subprocess.check_output([sys.executable, 'h.py']))",
    "variable": "def h(): return float(os.environ['HALF'])",
    "variable that was not set": "from os import getenv\nh = lambda: float(getenv('LATE', 0.1))",
    "variable by its prefix": "from os import environ\nh = lambda k=1: float(environ[f'HALF_{k}'])",
}
# One sample in the thousand, where no spot check looks.
ONCE = "\ndef half(trial): return 1000 * h() if trial.sample[0] == {!r} else 0\n"


def write_for_one_sample(source):
    write("def half(trial): return 0")
    rare = float(run("study.yaml", out="first").replay(700).sample[0])
    write(source + ONCE.format(rare))


def set_all_outside(monkeypatch, value):
    set_outside(monkeypatch, value)
    monkeypatch.setenv("HALF_1", str(value))
    write_files({"h.py": f"print({value})"})
    Path("folder").mkdir(exist_ok=True)
    if value != 0.1:
        monkeypatch.setenv("LATE", str(value))
        write_files({"late.txt": str(value), "folder/new": ""})


@pytest.mark.parametrize(
    ("reader", "jobs"), [*((name, 1) for name in READERS), ("cached file", 2), ("variable", 2)]
)
def test_what_one_replication_reads_is_recorded(reader, jobs, monkeypatch):
    set_all_outside(monkeypatch, 0.1)
    write_for_one_sample(READERS[reader])
    assert command(*RUN, jobs).status == 0
    assert "reused all" in command(*RUN, 1).err
    set_all_outside(monkeypatch, 0.65)
    assert "reused 1,000 of 2,000" in command(*RUN, 1).err
    assert mean_half() == pytest.approx(0.65)
    assert "reused all" in command(*RUN, 1).err


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_that_planning_left_in_a_global_is_recorded(jobs):
    kept = {}

    def table():
        if not kept:
            kept["values"] = np.loadtxt("values.txt")
        return kept["values"]

    study = {"population": "normal", "n": 5, "estimand": "mean", "standard_errors": "jackknife"}
    rare = run(study, replications=500, name="first").replay(400).sample[0]

    @coverlab.estimand(truth={"normal": 0})
    def shifted(x):
        return x.mean() + (table()[1] if x[0] == rare else table()[0])

    study["estimand"] = shifted
    for value in (1, 2):
        Path("values.txt").write_text(f"0 {value}")
        kept.clear()
        again = run(study, replications=500, jobs=jobs)
    assert again.replications.equals(run(study, replications=500, name="fresh").replications)


@pytest.mark.parametrize("read", [np.load, lambda _: np.held_for_a_test])
def test_a_population_is_always_checked_against_its_samples(read, monkeypatch):
    """A library's own state is something that no key holds, and no record of files."""
    values = np.random.default_rng(0).normal(size=10_008)
    monkeypatch.setattr(np, "held_for_a_test", values, raising=False)

    @coverlab.population(truth={"mean": 0})
    def from_a_file(rng, n):
        return rng.choice(read("values.npy"), n)

    study = {"population": from_a_file, "n": 10, "estimand": "mean", "methods": "student_t"}
    for typo in (75_000, 0.75):
        values[5000] = typo
        np.save("values.npy", values)
        again = run(study, replications=2000)
        assert (again.summary["bias"].item() > 1) == (typo > 1)
    assert again.summary.equals(run(study, replications=2000, name="fresh").summary)


def test_docstrings_other_variables_and_own_output_recompute_nothing(monkeypatch):
    source = """
from os import environ
import tempfile
def half(trial):
    {}
    with tempfile.TemporaryDirectory(dir='scratch') as folder:
        np.save(folder + '/x.npy', trial.sample)
        return np.load(folder + '/x.npy').std() * float(environ.get('HALF', 1))
"""
    Path("scratch").mkdir()
    write(source.format(""))
    command(*RUN, 1, "--replications", 50)
    for docstring in ("'One.'", "'Another.'"):
        write(source.format(docstring))
        monkeypatch.setenv("UNRELATED", docstring)
        assert "reused all" in command(*RUN, 1, "--replications", 50).err


def test_an_interrupted_removal_leaves_no_stale_part(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    write(OUTSIDE["environment"])
    set_outside(monkeypatch, 0.1)
    command(*RUN, 1)
    set_outside(monkeypatch, 0.65)
    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "remove", interrupted, raising=False)
        assert command(*RUN, 1).status == 130
    assert "reused 1,000 of 2,000" in command(*RUN, 1).err
    assert mean_half() == pytest.approx(0.65)


def test_results_are_kept_when_a_plugin_has_stopped_working(monkeypatch):
    write(OUTSIDE["environment"])
    set_outside(monkeypatch, 0.1)
    command(*RUN, 1)
    monkeypatch.delenv("HALF")
    assert command(*RUN, 1).status == 1
    set_outside(monkeypatch, 0.1)
    assert "reused all" in command(*RUN, 1).err


@pytest.mark.parametrize("part", ["POPULATION", "ESTIMAND", "FORMULA"])
@pytest.mark.parametrize("scored", ["methods", "standard_errors", "distributions"])
def test_every_kind_of_row_follows_a_population_or_estimand(part, scored, monkeypatch):
    @coverlab.population(truth={"centre": 0})
    def spread(rng, n):
        values = rng.normal(size=n)
        return values * float(os.environ["POPULATION"]) if values[0] > 0 else values

    def formula(samples):
        return samples.std(axis=1) * float(os.environ["FORMULA"])

    @coverlab.estimand(batched=True, se=formula)
    def centre(samples):
        return samples.mean(axis=1) * float(os.environ["ESTIMAND"])

    rows = {"methods": "bootstrap_t", "standard_errors": "formula", "distributions": "iid"}
    study = {"population": spread, "n": 6, "estimand": centre, scored: rows[scored], "seed": 1}
    study |= {"replications": 600, "resamples": 39}
    for name in ("POPULATION", "ESTIMAND", "FORMULA"):
        monkeypatch.setenv(name, "1")
    run(study)
    monkeypatch.setenv(part, "3")
    again, fresh = run(study), run(study, name="fresh")
    assert again.replications.equals(fresh.replications)
    assert again.distributions.equals(fresh.distributions)
    assert again.standard_errors.equals(fresh.standard_errors)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_rebuilt_c_library_is_noticed():
    write(
        "import ctypes\ndef half(trial):\n"
        "    return ctypes.c_double.in_dll(ctypes.CDLL('./half.so'), 'h').value"
    )
    for value in (0.1, 0.65):
        Path("half.c").write_text(f"double h = {value};")
        subprocess.run(["cc", "-shared", "-o", "half.so", "half.c"], check=True)
        assert in_new_process(*RUN, 1).status == 0
        assert mean_half() == pytest.approx(value)


def test_a_library_is_known_by_its_distribution_anywhere_on_the_path():
    write("from widths import h" + RARELY)
    found = []
    for version, value in ((1, 0.1), (2, 0.65)):
        source = f"import threading\nl = threading.local()\ndef h(): return l and {value}"
        write_files(distribution("site", "widths", version, source))
        assert "reused all" not in in_new_process(*RUN, 1, PYTHONPATH="site").err
        found.append(mean_half())
    assert found[1] == pytest.approx(6.5 * found[0])
    assert "reused all" in in_new_process(*RUN, 1, PYTHONPATH="site").err


def test_statsmodels_is_a_library_outside_the_usual_folders():
    import statsmodels

    home = Path(statsmodels.__file__).parent.parent
    Path("site").mkdir()
    Path("site/statsmodels").symlink_to(home / "statsmodels")
    (info,) = home.glob("statsmodels-*.dist-info")
    shutil.copytree(info, Path("site", info.name))
    write(
        "import statsmodels.api as sm\n"
        "def half(trial): return sm.OLS(trial.sample, np.ones(10)).fit().bse[0]"
    )
    assert in_new_process(*RUN, 2, PYTHONPATH="site").status == 0
    assert "reused all" in in_new_process(*RUN, 1, PYTHONPATH="site").err


NEIGHBOURS = {
    "package without __init__": ("from lib import helper\nH = helper.H", "lib/helper.py"),
    "path that it adds": (
        "import sys\nsys.path.append(os.path.dirname(__file__) + '/../' + "
        "os.path.basename(os.path.dirname(__file__)) + '_lib')\nfrom helper import H",
        "../{}_lib/helper.py",
    ),
    "environment that it sets": ("import helper\nos.environ['H'] = str(helper.H)", "helper.py"),
}


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(("source", "file"), NEIGHBOURS.values(), ids=NEIGHBOURS)
def test_studies_of_one_command_keep_their_own_helpers(source, file, jobs):
    halves = {"a": 0.1, "b": 0.65}
    value = "float(os.environ['H'])" if "environ" in source else "H"
    for name, half in halves.items():
        write(f"{source}\ndef half(trial): return {value}", name)
        write_files({f"{name}/{file.format(name)}": f"H = {half}", f"{name}/{name}.yaml": STUDY})
    assert command("run", "a/a.yaml", "b/b.yaml", "--no-report", "--jobs", jobs).status == 0
    assert {name: mean_half(f"results/{name}") for name in halves} == pytest.approx(halves)


UPGRADE = """
import numpy
numpy.__version__ += "1"
class Generator(numpy.random.Generator):
    def {0}(self, *arguments, **options):
        values = super().{0}(*arguments, **options)
        values.flat[2000:2001] += {1}
        return values
numpy.random.Generator = Generator
"""


@pytest.mark.parametrize(("change", "message"), [(0, "reused all"), (1, "draws different samples")])
def test_all_samples_are_checked_after_an_upgrade(change, message):
    study = "population: {name: binom, n: 1000, p: 0.4}\nn: 32\nestimand: median\nmethods: bca\n"
    study += "resamples: 99\nreplications: 600"
    write_files({"study.yaml": study, "new/sitecustomize.py": UPGRADE.format("binomial", change)})
    command(*RUN, 1)
    assert message in in_new_process(*RUN, 1, PYTHONPATH="new").err
    in_new_process(*RUN, 1, "--out", "fresh", PYTHONPATH="new")
    assert coverlab.load("results/study").replications.equals(
        coverlab.load("fresh/study").replications
    )


@pytest.mark.parametrize("batched", [False, True])
def test_an_unchanged_rerun_calls_a_method_under_a_tenth_as_often(batched):
    plugin = f"""
        import coverlab, numpy as np
        @coverlab.method(resampling=False, batched={batched})
        def mine(trial, level):
            with open("calls", "a") as file:
                file.write("x" * np.size(trial.estimate))
            return trial.estimate - 1, trial.estimate + 1
    """
    write_files({"plugin.py": plugin, "study.yaml": STUDY})
    command(*RUN, 1)
    Path("calls").write_text("")
    assert "reused all" in command(*RUN, 1).err
    assert 10 <= len(Path("calls").read_text()) < 100


def test_random_methods_are_reused_if_they_are_seeded(capsys):
    @coverlab.method(batched=True, resampling=False)
    def seeded(trials, level):
        return -trials.rng.random(len(trials.sample)), np.ones(len(trials.sample))

    @coverlab.method(resampling=False)
    def unseeded(trial, level):
        return -np.random.default_rng().random(), 1

    study = {"population": "normal", "n": 5, "estimand": "mean", "methods": [seeded, unseeded]}
    run(study, replications=600)
    run(study, replications=600, quiet=False)
    said = capsys.readouterr().err
    assert re.findall(r"recomputing method (\w+)", said) == ["unseeded"]
    assert "reused 600 of 1,200" in said


def test_a_link_to_nothing_and_a_manifest_with_no_cells_are_damage():
    write("def half(trial): return 1")
    command(*RUN, 1)
    expected, store = Path("results/study/summary.csv").read_bytes(), Path("results/study/store")
    piece = next(store.glob("replications/*"))
    piece.unlink()
    piece.symlink_to("nowhere")
    assert "some results are missing from" in command("report", "results/study").err
    manifest = json.loads((store / "manifest.json").read_text())
    (store / "manifest.json").write_text(json.dumps(manifest | {"cells": []}))
    assert "contains no readable stored results" in command("report", "results/study").err
    assert command(*RUN, 1).status == 0
    assert Path("results/study/summary.csv").read_bytes() == expected
