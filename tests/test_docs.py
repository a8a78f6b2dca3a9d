"""The README's and the manual's examples, run as written.

A page's blocks run in order in one folder. A `python` block is executed, and so is each `coverlab`
line of an `sh` block. A `yaml` block that is a whole study is run. An `output` block must be part
of what the last `sh` block printed. A page without one runs with few replications.
"""

import dataclasses
import functools
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from coverlab import api
from coverlab.spec import plan
from support import ROOT, command

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
MOST_REPLICATIONS = 20


def blocks(page):
    text = page.read_text("utf-8")
    return re.findall(r"^```(sh|python|yaml|output)\n(.*?)^```", text, re.M | re.S)


@pytest.fixture
def _small_project(monkeypatch, page):
    for folder in ("configs", "tests/data", "studies/data"):
        shutil.copytree(ROOT / folder, folder)
    shutil.copy(ROOT / "configs/example/shifted.py", ".")
    read_study, result_files = plan.read_study, api.result_files

    @functools.wraps(read_study)
    def few(*arguments):
        study = read_study(*arguments)
        most = min(study.replications, MOST_REPLICATIONS)
        return dataclasses.replace(study, replications=most, precision=study.precision and 0.1)

    if "output" not in dict(blocks(page)):
        monkeypatch.setattr(plan, "read_study", few)
    monkeypatch.setattr(api, "result_files", lambda *given, page: result_files(*given, page=False))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)


def run_line(line):
    words = shlex.split(line.partition(" > ")[0], comments=True)
    if words[:1] != ["coverlab"]:
        return ""
    ran = command(*words[1:])
    assert ran.status == 0, (line, ran.err)
    return ran.out


@pytest.mark.usefixtures("_small_project")
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.stem)
def test_examples_run(page):
    namespace, printed = {"__name__": "example"}, ""
    for number, (language, text) in enumerate(blocks(page)):
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "sh":
            printed = "".join(map(run_line, text.replace("\\\n", " ").splitlines()))
        elif language == "output":
            assert text in printed
        elif {"population", "n"} <= yaml.safe_load(text).keys():
            named = re.match(r"# (\w+\.yaml)", text)
            path = Path(named[1] if named else f"example{number}.yaml")
            path.write_text(text, encoding="utf-8")
            run_line(f"coverlab run {path}")


def test_the_readme_shows_the_study_that_it_runs():
    shown = dict(blocks(ROOT / "README.md"))["yaml"]
    assert shown == (ROOT / "configs/example/skewed.yaml").read_text("utf-8")


def test_the_gallery_has_every_study_that_declares_a_figure():
    gallery = (ROOT / "docs/gallery.md").read_text("utf-8")
    studies = {path: path.read_text("utf-8") for path in ROOT.glob("configs/*/*.yaml")}
    declared = [path.relative_to(ROOT) for path, text in studies.items() if "\nfigures:" in text]
    assert declared
    assert [path for path in declared if path.as_posix() not in gallery] == []


@pytest.mark.parametrize("page", ["catalogue", "commands"])
def test_generated_pages_are_up_to_date(page):
    script = runpy.run_path(ROOT / "studies" / f"{page}.py")
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run `make generated`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_to_sections_name_a_heading(page):
    for file, anchor in re.findall(r"\]\(([\w/.-]*)#([^)]+)\)", page.read_text("utf-8")):
        text = (page.parent / (file or page.name)).read_text("utf-8").lower()
        headings = re.findall(r"^#+ (.+)", text, re.M)
        assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
