"""The page, the figures and the printed tables, on a study with awkward labels and failures."""

import html
import io
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.text import Text
from selenium import webdriver

import coverlab
from coverlab.kinds.intervals.measures import COLUMNS
from coverlab.report.documents import result_files, study_document
from coverlab.report.labels import literal
from coverlab.report.rounding import text_without_error, with_error
from coverlab.report.scores import score_study
from coverlab.report.table import Document, latex_text
from support import ROOT, command, run

TITLE = "<script>alert(1)</script> & 100% $sure$"
LABELS = ["_a $\\nope{$ | *b*", "=1+1 <img src=x>", "[red]../x[/] α≤β 中"]
PLUGIN = """
import coverlab

@coverlab.method(resampling=False)
def shaky(trial, level):
    if trial.estimate > 1.5:
        raise ValueError("<b>too big</b>")
    return trial.estimate - 0.5, trial.estimate + 0.5
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "shaky.py").write_text(PLUGIN)
    names = ["bca", "student_t", "shaky"]
    study = {
        "title": TITLE,
        "plugins": ["shaky.py"],
        "population": {"name": "exponential", "label": "$x^$ #1"},
        "n": [5, 10, 20],
        "estimand": "mean",
        "methods": [{"name": a, "label": b} for a, b in zip(names, LABELS, strict=True)],
        "level": [0.9, 0.95],
        "replications": 200,
        "resamples": 199,
    }
    (folder / "odd.yaml").write_text(json.dumps(study))
    return coverlab.run(folder / "odd.yaml", out=folder, jobs=1, quiet=True)


def contents(folder):
    paths = [*folder.glob("*.*"), *folder.glob("figures/*")]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_report_writes_the_same_bytes_anywhere_and_in_any_style(results, tmp_path):
    shutil.copytree(results.folder / "store", tmp_path / "copy" / "store")
    with mpl.rc_context({"font.family": "serif", "text.usetex": True, "savefig.dpi": 30}):
        ran = command("report", "copy", "--format", "csv")
        assert mpl.rcParams["savefig.dpi"] == 30
    written = contents(tmp_path / "copy")
    assert written == contents(results.folder)
    assert ran.out.encode() == written["summary.csv"]
    assert pd.read_csv(io.StringIO(ran.out))["method"][2] == f"'{LABELS[1]}"
    figures = ["misses", "misses_by_n", "tail_error", "calibration", "coverage_by_width", "zip"]
    names = {f"figures/{name}.{end}" for name in figures for end in ("png", "pdf")}
    assert set(written) == names | {"summary.csv", "tables.md", "report.html"}
    assert not re.search(b"/Type3|/CreationDate", written["figures/zip.pdf"])


def test_report_keeps_out_of_a_running_study_and_makes_no_folder(results, tmp_path):
    with results._stored.store.locked():
        assert "another run" in command("report", results.folder).err
    assert command("report", "nowhere").status == 2
    assert not (tmp_path / "nowhere").exists()


@pytest.fixture
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["headless", "disable-gpu", "disable-background-networking", "disable-component-update"]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def visit(browser, path):
    """Return the console's messages, and what the page asked for besides itself."""
    browser.get(path.as_uri())
    events = [json.loads(each["message"])["message"] for each in browser.get_log("performance")]
    sent = [each["params"] for each in events if each["method"] == "Network.requestWillBeSent"]
    asked = {each["request"]["url"] for each in sent if each["documentURL"] == path.as_uri()}
    return browser.get_log("browser"), {x for x in asked if x[:5] != "data:"} - {path.as_uri()}


def test_page_in_chromium(results, browser, tmp_path):
    alone = shutil.copy(results.folder / "report.html", tmp_path / "alone.html")
    assert visit(browser, alone) == ([], set())
    assert browser.title == TITLE
    text = browser.execute_script("return document.body.innerText")
    assert all(each in text for each in [*LABELS, "<b>too big</b>", "Aims", "numpy"])
    assert browser.execute_script("return document.querySelector('h2').innerText") == "Findings"
    widths = browser.execute_script("return [...document.images].map(x => x.naturalWidth)")
    assert len(widths) == 6
    assert min(widths) > 1000

    (tmp_path / "needy.html").write_text('<img src="missing.png">')  # the checks can fail
    assert all(visit(browser, tmp_path / "needy.html"))


def test_replay_command_of_the_page_runs(results, monkeypatch):
    page = (results.folder / "report.html").read_text("utf-8")
    line = html.unescape(re.search("<pre>(coverlab replay.*)</pre>", page)[1])
    monkeypatch.chdir(results.folder)
    assert "ValueError: <b>too big</b>" in command(*shlex.split(line)[1:]).out


def test_labels_stay_text_in_print_and_in_a_notebook(results):
    def printed(form):
        return command("compare", results.folder, *LABELS[::2], "--format", form).out

    rendered = MarkdownIt("gfm-like", {"linkify": False}).render(printed("markdown"))
    for label in LABELS:
        assert label in printed("text")
        assert f">{html.escape(label)}</td>" in rendered
        assert f">{html.escape(label)}</th>" in results._repr_html_()
        assert f"\n{latex_text(label)} & " in printed("latex")


def test_latex_escapes():
    assert latex_text("[a]_b -- 5% \\x α 中") == (
        r"{[}a{]}\_b -{}- 5\% \textbackslash{}x $\alpha$ {[}U+4E2D{]}"
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_with_any_character_and_many_tables(results, tmp_path):
    document = study_document(results._scores)
    first = document.tables[0]
    every = " ".join(map(chr, [*range(32, 0x500), *range(0x2010, 0x2270)]))
    tables = [*document.tables * 8, replace(first, rows=first.rows * 30)]
    (tmp_path / "all.tex").write_text(Document(TITLE, [every], tables).latex(), "utf-8")
    ran = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], capture_output=True, input=b"")
    assert ran.returncode == 0, ran.stdout[-800:]


@pytest.mark.parametrize(
    ("value", "error", "alone", "both"),
    [
        (0.41234, 0.0031, "0.412", "0.412±.003"),
        (0.41234, 0.0098, "0.412", "0.41±.01"),
        (1234.5, 31, "1230", "1230±30"),
        (-0.00004, 0.002, "-4e-05", "0.000±.002"),
        (4.1234e-30, 2e-32, "4.12e-30", "(4.12±.02)e-30"),
        (np.inf, np.nan, "inf", "inf"),
        (np.nan, np.nan, "-", "-"),
        (0.0, 0.0, "0.00", "0"),
    ],
)
def test_numbers_are_rounded_to_their_errors(value, error, alone, both):
    line = {"width": value, "width_mcse": error}
    assert (text_without_error(line, "width"), with_error(value, error)) == (alone, both)


def test_bars_are_the_miss_rates_and_colours_follow_methods(results):
    (panel,) = results.plot_misses(n=10, level=0.9).axes
    bars, rows = panel.collections[0], results.summary.query("n == 10 and level == 0.9")
    extents = [path.get_extents().intervalx for path in bars.get_paths()]
    assert np.array_equal(extents, np.transpose([-rows.miss_left, rows.miss_right]))
    line = results.plot_misses_by_n(method=LABELS[2]).axes[0].lines[-1]
    assert mpl.colors.same_color(line.get_color(), bars.get_facecolor()[2])
    rates = results.summary[lambda x: (x.method == LABELS[2]) & (x.level == 0.95)].miss_left
    assert list(line.get_ydata()) == list(rates)


def test_zip_plot_puts_each_kind_of_miss_at_its_end(results):
    (panel,) = results.plot_zip(n=5, method=LABELS[0]).axes
    row = results.summary.query("n == 5 and level == 0.95").iloc[0]
    misses = np.array(panel.collections[1].get_segments())
    low = misses[:, 0, 1] < 50
    assert (low.sum(), (~low).sum()) == (round(200 * row.miss_left), round(200 * row.miss_right))
    assert misses[low, 1, 0].max() < 1 < misses[~low, 0, 0].min()


def test_zip_plot_of_a_method_with_fewer_replications_draws_its_own():
    few = {"name": "student_t", "replications": 30}
    study = {"population": "normal", "n": 5, "estimand": "mean", "methods": ["abc", few]}
    found = run(study | {"replications": 500})
    rows = found.replications.query("method != 'abc'").sort_values("estimate")
    covering = rows.query("conf_low <= 0 <= conf_high")
    drawn = np.array(found.plot_zip().axes[1].collections[0].get_segments())[:, :, 0]
    span = found.plot_zip().axes[1].get_xlim()
    np.testing.assert_array_equal(drawn, np.clip(covering[["conf_low", "conf_high"]], *span))


def test_heat_map_shows_a_liberal_tail(results):
    rows = results.summary[lambda x: (x.method == LABELS[1]) & (x.level == 0.95)]
    mesh = results.plot_heat_map(method=LABELS[1]).axes[0].collections[0]
    assert mesh.get_array().ravel().tolist() == pytest.approx(list(rows.miss_left_low / 0.025))


def test_heat_map_does_not_paint_noise():
    populations = {"name": "bernoulli", "p": [0.2, 0.3, 0.4, 0.5]}
    study = {"population": populations, "n": range(30, 50), "estimand": "mean"}
    found = run(study | {"methods": "exact", "replications": 100})
    seen = found.summary[["miss_left", "miss_right"]].max(axis=1) > 1.5 * 0.025
    painted = found.plot_heat_map().axes[0].collections[0].get_array().ravel() > 1.5
    assert seen.any()
    assert painted.tolist() == (found.summary.verdict == "liberal").tolist()
    assert painted.sum() < seen.sum()


def test_labels_stay_text_in_figures(results):
    figure = results.plot_tail_error()
    assert figure.canvas.manager is None  # pyplot does not know of it
    figure.savefig(io.BytesIO())  # in the user's style; math mode would raise on these labels
    texts = {each.get_text() for each in figure.findobj(Text)}
    assert {"_a \\$\\nope{\\$ | *b*", "[red]../x[/] α≤β [U+4E2D]"} <= texts
    assert literal("x" * 99 + "(a=1)") != literal("x" * 99 + "(a=2)")


def test_plots_name_what_there_is(results):
    with pytest.raises(coverlab.InputError, match="The values are: 5, 10, 20"):
        results.plot_misses(n=7)
    with pytest.raises(coverlab.InputError, match='no factor "size"'):
        results.plot_zip(where={"size": 5})


def test_a_study_with_nothing_to_measure_still_has_figures():
    @coverlab.method(resampling=False, batched=True)
    def never(trial, level):
        return trial.estimate * np.nan, trial.estimate

    @coverlab.method(resampling=False, batched=True)
    def endless(trial, level):
        return trial.estimate - np.inf, trial.estimate + np.inf

    study = {"population": {"name": "bernoulli", "p": 1e-9}, "n": 2, "estimand": "mean"}
    found = run(study | {"methods": [never, endless, "percentile"], "replications": 1})
    assert "figures/zip.pdf" in result_files(found._scores)
    assert command("compare", found.folder, "never", "endless").status == 0
    for plot in (found.plot_coverage_by_width, found.plot_tail_error, found.plot_calibration):
        plot().draw_without_rendering()


def test_a_study_without_intervals_has_a_page(results):
    manifest = results._stored.manifest
    cells = [cell.model_copy(update={"rows": []}) for cell in manifest.cells]
    stored = replace(results._stored, manifest=manifest.model_copy(update={"cells": cells}))
    files = result_files(score_study(stored))
    assert set(files) == {"summary.csv", "tables.md", "report.html"}
    assert files["summary.csv"].decode().strip().split(",") == [
        "population",
        "n",
        "estimand",
        "method",
        *COLUMNS,
    ]


def test_docs_explain_every_column():
    page = (ROOT / "docs/reference/output-files.md").read_text("utf-8")
    names = {
        name.removesuffix("_mcse") for name in ("population", "n", "estimand", "method", *COLUMNS)
    }
    assert not [name for name in names if f"`{name}`" not in page]
