"""Today's results against saved ones, through the public interface alone.

`studies/NAME/` holds the CSV files that `studies/NAME.yaml` writes, and what `coverlab check` says
of it. `printed/` holds what the commands in `commands.yaml` print. Words must be the same, and
numbers the same to a relative 1e-9, since processors differ in the last bits.
A zero may differ by rounding error, up to 1e-15.

After a change that is meant to move a result, rewrite the files and read `git diff`:

    REWRITE_GOLDEN=1 pytest tests/golden
"""

import contextlib
import csv
import hashlib
import io
import math
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

import coverlab
from coverlab.cli.main import main

HERE = Path(__file__).parent
STUDIES = sorted(path.stem for path in (HERE / "studies").glob("*.yaml"))
COMMANDS = yaml.safe_load((HERE / "commands.yaml").read_text(encoding="utf-8"))
ADVICE = COMMANDS.pop("advice")
REWRITE = os.environ.get("REWRITE_GOLDEN") == "1"
NUMBER = re.compile(r"(-?\d*\.?\d+(?:e[-+]?\d+)?)")


def printed(line):
    """Run a command that must succeed, and return its standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main(shlex.split(line))
    assert not stop.value.code, f"coverlab {line}\n{err.getvalue()}"
    return out.getvalue(), err.getvalue()


def results_of(study):
    """Run a study unless an earlier test has, and return its folder."""
    folder = Path("results", study)
    if not (folder / "summary.csv").exists():
        coverlab.run(f"studies/{study}.yaml", jobs=1, quiet=True, report=False)
    return folder


def same_line(actual, saved):
    actual, saved = NUMBER.split(actual), NUMBER.split(saved)
    return actual[::2] == saved[::2] and all(
        math.isclose(float(a), float(b), rel_tol=1e-9, abs_tol=1e-15)
        for a, b in zip(actual[1::2], saved[1::2], strict=True)
    )


def differences(actual, saved, is_csv):
    """Describe each line of a text that differs from the saved one; for CSV, each cell."""
    actual, saved = actual.splitlines(), saved.splitlines()
    if len(actual) != len(saved):
        yield f"{len(actual)} lines, but {len(saved)} were saved"
    for number, (new, old) in enumerate(zip(actual, saved, strict=False), start=1):
        if same_line(new, old):
            continue
        header, new_cells, old_cells = (next(csv.reader([x]), []) for x in (saved[0], new, old))
        if is_csv and len(header) == len(new_cells) == len(old_cells):
            changed = [
                f"{column} is {a}, was {b}"
                for column, a, b in zip(header, new_cells, old_cells, strict=True)
                if not same_line(a, b)
            ]
            yield f"line {number} ({', '.join(old_cells[:4])}): {'; '.join(changed)}"
        else:
            yield f"line {number}:\n  is  {new}\n  was {old}"


def assert_as_saved(text, path):
    if REWRITE:
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
    changes = list(differences(text, path.read_text(encoding="utf-8"), path.suffix == ".csv"))
    assert not changes, "\n".join([f"{path} has {len(changes)} differences:", *changes[:10]])


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    for name in ("studies", "data"):
        shutil.copytree(HERE / name, folder / name)
    return folder


@pytest.fixture(autouse=True)
def in_workspace(in_empty_folder, workspace, monkeypatch):
    """The tests share one folder, so that each study runs once."""
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.mark.parametrize("study", STUDIES)
def test_a_study_writes_the_saved_files(study):
    written = {path.name: path.read_text("utf-8") for path in results_of(study).glob("*.csv")}
    saved = HERE / "studies" / study
    if REWRITE:
        for path in saved.glob("*.csv"):
            path.unlink()
    for name, text in written.items():
        assert_as_saved(text, saved / name)
    assert set(written) == {path.name for path in saved.glob("*.csv")}


@pytest.mark.parametrize("study", STUDIES)
def test_check_leaves_out_the_saved_rows_for_the_saved_reasons(study):
    out, _ = printed(f"check studies/{study}.yaml")
    without_time = re.sub(r"(?m)^Time with .*\n(  .*\n)*", "", out)
    assert_as_saved(without_time, HERE / "studies" / study / "check.txt")


@pytest.mark.parametrize("name", COMMANDS)
def test_commands_print_the_saved_text(name):
    transcript = []
    for line in COMMANDS[name]:
        for study in re.findall(r"results/(\w+)", line):
            results_of(study)
        out, err = printed(line)
        transcript += [f"$ coverlab {line}\n", out]
        command, *arguments = line.split()
        if command == "export":
            transcript.append(Path(arguments[1]).read_text(encoding="utf-8"))
        if command in ("interval", "pvalue"):  # the others report progress and times there
            transcript.append(err)
        transcript.append("\n")
    assert_as_saved("".join(transcript), HERE / "printed" / f"{name}.txt")


@pytest.mark.parametrize("name", ADVICE)
def test_advise_writes_the_saved_study_and_prints_the_saved_text(name, monkeypatch):
    """The populations that `advise` fits name its random streams.

    So a change in their last bits, as on another processor, moves every simulated rate by its
    Monte Carlo error. The text is compared only where the populations have the saved bits.
    """
    # On a busy machine the clock would lower the effort.
    monkeypatch.setattr("coverlab.own_data.advice.study.timed_pace", lambda *_: 0.0)
    out, _ = printed(f"{ADVICE[name]} --jobs 1 --out advice/{name}")
    (study,) = Path("advice", name).glob("*/*.yaml")
    # A true value there comes from a simulated population, so it moves as the rates do.
    design = re.sub(r"(?m)^  truth: .*\n", "", study.read_text(encoding="utf-8"))
    assert_as_saved(design, HERE / "printed" / f"advice_{name}.yaml")
    inputs = [study, *sorted(study.parent.glob("panel/*"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    saved = HERE / "printed" / f"advice_{name}.txt"
    if not REWRITE and digest not in saved.read_text(encoding="utf-8"):
        pytest.skip("The fitted populations differ from the saved ones in their last bits.")
    assert_as_saved(f"$ coverlab {ADVICE[name]}\n{out}\nPopulations: {digest}\n", saved)


# For each heading of `coverlab list`: the files, and the column of theirs, that name its parts.
NAMED_IN = {
    "Populations": ("*.csv", "population"),
    "Estimands": ("*.csv", "estimand"),
    "Schemes": ("summary.csv", "method"),
    "Methods": ("summary.csv", "method"),
    "Standard errors": ("standard_errors.csv", "method"),
    "Tests": ("tests.csv", "test"),
    "Bands": ("bands.csv", "method"),
}


def test_every_listed_part_has_a_saved_result():
    listing, _ = printed("list")
    missing = []
    sections = [section.split("\n", 1) for section in listing.strip().split("\n\n")]
    assert [heading for heading, _ in sections] == list(NAMED_IN)
    for heading, entries in sections:
        pattern, column = NAMED_IN[heading]
        labels = {
            row.get(column, "")
            for path in HERE.glob(f"studies/*/{pattern}")
            for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines())
        }
        before = "scheme=" if heading == "Schemes" else "^"
        used = {name for label in labels for name in re.findall(before + r"(\w+)", label)}
        listed = re.findall(r"(?m)^  ([a-z]\w*)", entries)
        assert listed
        missing += [f"{heading}: {name}" for name in listed if name not in used]
    assert not missing, "Add these parts to a study in tests/golden/studies."


@pytest.mark.parametrize(
    ("actual", "is_same"),
    [
        ("bca,0.25000000000001,-3e-05,liberal\n", True),
        ("bca,0.250000001,-3e-05,liberal\n", False),
        ("bca,0.25,3e-05,liberal\n", False),
        ("bca,0.25,-3e-06,liberal\n", False),
        ("bca,0.25,,liberal\n", False),
        ("bca,0.25,-3e-05,accurate\n", False),
        ("bca,0.25,-3e-05,liberal\nabc\n", False),
        ("", False),
    ],
)
def test_the_comparison_allows_only_rounding(actual, is_same):
    changes = list(differences(actual, "bca,0.25,-3e-05,liberal\n", is_csv=True))
    assert (not changes) == is_same
