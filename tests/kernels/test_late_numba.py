"""Numba is imported only for a study that needs it."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import distribution, write_files

SCRIPT = """
import sys
sys.path.append("site")
import coverlab

@coverlab.method(resampling=False)
def extremes(trial, level):
    return trial.sample.min(), trial.sample.max()

@coverlab.method(resampling=False)
def noisy(trial, level):
    import neighbour
    return -1.0, 1 + neighbour.noise()

study = dict(population=["normal", "exponential"], n=9, estimand="mean", replications=1)
results = coverlab.run(study | dict(methods={}), out=None, jobs=1)
print("numba" in sys.modules, *results.summary.width_mean)
"""
NEIGHBOUR = """
def noise():
    import numba, numpy
    return numba.njit(lambda: numpy.random.random())()
"""


def printed(methods):
    return subprocess.check_output(
        [sys.executable, "-c", SCRIPT.format(methods)], text=True
    ).split()


@pytest.mark.parametrize(
    ("methods", "imported"),
    [("['student_t', 'tuned', extremes]", "False"), ("'percentile'", "True")],
)
def test_formulas_and_users_methods_do_not_import_numba(methods, imported):
    assert printed(methods)[0] == imported


def test_a_library_that_imports_numba_as_it_runs_is_seeded_too():
    write_files(distribution("site", "neighbour", 1, NEIGHBOUR))
    (metadata,) = Path("site").glob("*/METADATA")
    metadata.write_text(metadata.read_text().rstrip() + "\nRequires-Dist: numba\n")
    assert printed("noisy") == printed("noisy")
