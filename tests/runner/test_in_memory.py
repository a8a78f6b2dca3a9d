"""A study that is run with `out=None`."""

from pathlib import Path

import pandas as pd
import pytest

import coverlab
from support import DATA, run


@pytest.mark.parametrize("jobs", [1, 2])
def test_results_in_memory_are_those_of_a_folder_and_no_file_is_written(jobs):
    kept = run(DATA / "every_kind.yaml", out=None, jobs=jobs, report=True)
    assert (list(Path().iterdir()), kept.folder) == ([], None)
    stored = run(DATA / "every_kind.yaml")
    for name in ("summary", "standard_errors", "distributions", "replications", "ranking"):
        pd.testing.assert_frame_equal(getattr(kept, name), getattr(stored, name))
    pd.testing.assert_frame_equal(
        *(x.compare("bca(replications=5)", "percentile") for x in (kept, stored))
    )


def test_results_in_memory_can_be_printed_plotted_replayed_and_exported():
    study = {"population": "bernoulli", "n": 4, "estimand": "mean", "methods": "bca"}
    results = run(study | {"precision": 0.05}, out=None)
    assert "bca" in repr(results)
    assert "bca" in results._repr_html_()
    assert results.plot_misses().axes
    assert len(results.replay(2).sample) == 4
    results.export("all.csv")
    scored = coverlab.score("all.csv", out=None, quiet=True)
    assert scored.summary["coverage"].item() == results.summary["coverage"].item()
    assert [path.name for path in Path().iterdir()] == ["all.csv"]
