"""Every released store format still opens and extends, and numbers never change unannounced.

When the format or NUMBERS_VERSION is raised, add a folder and keep the old ones:
coverlab run tests/data/stored_study.yaml --no-report --out tests/data/stored/format-F-numbers-N
"""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import coverlab
from coverlab.spec.cells import NUMBERS_VERSION
from coverlab.store.manifest import FORMAT
from support import DATA, command, run

STORED = sorted(DATA.glob("stored/*/*"))
FIRST = DATA / "stored" / "format-1-numbers-1"
CURRENT = DATA / "stored" / f"format-{FORMAT}-numbers-{NUMBERS_VERSION}" / "stored_study"
each_store = pytest.mark.parametrize("folder", STORED, ids=lambda x: f"{x.parent.name}/{x.name}")


def copy_of(folder):
    return Path(shutil.copytree(folder, Path("results", folder.name)))


def store_files(folder):
    paths = (x for x in folder.glob("store/**/*") if x.suffix in (".json", ".parquet"))
    return {path: path.read_bytes() for path in paths}


@each_store
def test_a_stored_study_opens_whole_and_is_left_as_it_was(folder):
    copy = copy_of(folder)
    before, results, exported = store_files(copy), coverlab.load(copy), 0
    for path in folder.glob("*.csv"):
        written = pd.read_csv(path).drop(columns="verdict", errors="ignore")
        found = pd.read_csv(io.StringIO(getattr(results, path.stem).to_csv()))[written.columns]
        if "width_oracle" in written:  # a row with fewer replications now has its cell's oracle
            is_fewer = written.replications < written.replications.max()
            for frame in (written, found):
                frame.loc[is_fewer, frame.columns.str.match("width_(oracle|ratio)")] = 0
        pd.testing.assert_frame_equal(found, written, check_dtype=False)
        exported += 0 if path.stem == "distributions" else written.replications.sum()
    assert len(results.replications) == exported
    assert command("report", copy).status == 0
    assert store_files(copy) == before


@each_store
def test_a_stored_study_extends_to_what_a_fresh_run_gives(folder, capsys):
    study, copy = DATA / f"{folder.name}.yaml", copy_of(folder)
    extended = run(study, replications=12, quiet=False)
    is_current = folder.parent.name.endswith(f"numbers-{NUMBERS_VERSION}")
    assert ("reused 0 of" not in capsys.readouterr().err) == is_current
    fresh = run(study, replications=12, out="fresh")
    # NumPy's exp and log differ in the last bits from those of the processor that wrote the store.
    pd.testing.assert_frame_equal(extended.replications, fresh.replications, rtol=1e-12, atol=0)
    assert json.loads((copy / "store/manifest.json").read_text())["format"] == FORMAT


@pytest.mark.parametrize("step", range(4))
def test_an_interrupted_migration_loses_nothing(step, monkeypatch):
    study, copy = DATA / "every_kind.yaml", copy_of(FIRST / "every_kind")
    before, write, written = store_files(copy), Path.write_bytes, []

    def write_half(path, content):
        written.append(path)
        if len(written) > step:
            write(path, content[: len(content) // 2])
            raise KeyboardInterrupt
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_half)
        with pytest.raises(KeyboardInterrupt):
            run(study)
    after, manifest = store_files(copy), copy / "store/manifest.json"
    assert (after.pop(manifest) == before.pop(manifest)) == (step == 0)
    assert after == before
    assert run(study).replications.equals(run(study, out="fresh").replications)


def test_the_numbers_are_those_of_their_version():
    stored, fresh = coverlab.load(CURRENT), run(DATA / "stored_study.yaml")
    pd.testing.assert_frame_equal(fresh.replications, stored.replications, rtol=1e-9, atol=1e-12)
