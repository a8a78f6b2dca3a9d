"""`coverlab init`, the worked example, and the JSON Schema of study files."""

import json
import re
import shlex
from pathlib import Path

import jsonschema
import pytest
import yaml

from coverlab.spec.json_schema import PATH, study_schema
from support import ROOT, command, run

STUDY = {"population": "normal", "n": 10, "estimand": "mean", "methods": ["bca"]}


def mistakes(study):
    return list(jsonschema.Draft7Validator(json.loads(PATH.read_text("utf-8"))).iter_errors(study))


@pytest.mark.parametrize("name", ["numpy", "new/it's: #1 $x.yaml"])
def test_starter_runs_by_the_commands_it_prints(name):
    to_run, to_compare = (shlex.split(x)[1:] for x in command("init", name).out.splitlines()[1:])
    assert not mistakes(yaml.safe_load(Path(to_run[1]).read_text("utf-8")))
    assert command(*to_run, "--replications", 50, "--jobs", 1, "--no-report").status == 0
    assert "stretched is wider" in " ".join(command(*to_compare).out.split())


def test_starter_estimand_runs():
    command("init", "mine")
    population = {"name": "uniform", "truth": {"iqr": 0.5}}
    study = {"plugins": "mine_plugin.py", "population": population, "estimand": "iqr", "n": 60}
    results = run(STUDY | study | {"replications": 20, "resamples": 99})
    assert results.replications["estimate"].mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("taken", ["mine.yaml", "mine_plugin.py"])
def test_init_never_overwrites(taken):
    Path(taken).write_text("precious")
    ran = command("init", "mine")
    assert (ran.status, ran.err) == (2, f"{taken} already exists. Choose another name.\n")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {taken: "precious"}


@pytest.mark.parametrize("name", ["", ".", "..", "folder/", "a\nb"])
def test_init_refuses_what_is_no_name(name):
    assert command("init", name).status == 2
    assert not list(Path().iterdir())


def test_walkthrough_shows_the_example_as_it_is():
    page, folder = (
        (ROOT / "docs/how-to/new-method.md").read_text("utf-8"),
        ROOT / "configs" / "example",
    )
    for name in ("new_method.yaml", "shifted.py"):
        assert (folder / name).read_text("utf-8") in page
    summary = run(folder / "new_method.yaml", replications=30).summary
    widths = summary.pivot(
        index=["population", "n", "level"], columns="method", values="width_mean"
    )
    assert list(widths["shifted_t"]) == pytest.approx(list(widths["student_t"]))


def test_schema_has_not_drifted():
    mend = "run python -m coverlab.spec.json_schema"
    assert json.loads(PATH.read_text("utf-8")) == study_schema(), mend
    jsonschema.Draft7Validator.check_schema(study_schema())


def test_schema_accepts_every_study_of_the_project():
    paths = sorted(ROOT.glob("configs/*/*.yaml"))
    assert paths
    assert not [path for path in paths if mistakes(yaml.safe_load(path.read_text("utf-8")))]
    assert not mistakes(STUDY | {"level": "95%", "replications": "1e4", "methods": "my_plugin"})


@pytest.mark.parametrize(
    "change",
    [
        {"levl": 0.9},
        {"level": 95},
        {"n": [10, 1]},
        {"methods": [{"name": "bootstrap_t", "se": "nestd"}]},
        {"methods": [{"name": "bca", "scheme": {"label": "no name"}}]},
        {"estimand": {"name": "quantile"}},
    ],
)
def test_schema_finds_mistakes(change):
    assert mistakes(STUDY | change)


@pytest.mark.parametrize("estimand", ["mean", "variance", "median"])
def test_the_benchmark_starter_ranks_by_n_and_by_skewness(estimand):
    (to_run,) = command("init", "--benchmark", "mine").out.splitlines()[1:]
    text = Path("mine.yaml").read_text("utf-8")
    lines = re.search(rf"(?:# )?(estimand: {estimand}\n)(?:# )?(methods: .*)", text)
    study = yaml.safe_load(text) | yaml.safe_load("".join(lines.groups()))
    assert not mistakes(study)
    assert study["population"] == {"name": "real", "set": "benchmark"}
    study["population"] = {"name": "real", "data": ["plm/EmplUK:wage", "COUNT/rwm1984:docvis"]}
    Path("mine.yaml").write_text(yaml.safe_dump(study), "utf-8")
    ran = command(*shlex.split(to_run)[1:], "--replications", 20, "--jobs", 1, "--no-report")
    endings = re.findall(r"^Ranking of 95% intervals over \d cells(.*)", ran.out, re.M)
    sizes = [f": n = {n}" for n in (10, 30, 100)]
    assert endings == ["", *sizes, ": skewness = 0 to 0.5", ": skewness = above 5"]
    assert ran.out.count("\nmy_interval ") == 6


def test_init_takes_one_kind_of_starter():
    assert command("init", "--benchmark", "--estimators", "mine").status == 2
    assert not list(Path().iterdir())
