"""The names of a sample's columns and units, through all that is made of it."""

import numpy as np
import pandas as pd
import pytest

from coverlab.core.samples import Names, Samples
from coverlab.core.streams import Streams
from coverlab.own_data.planning import read_problem
from coverlab.own_data.request import Request
from support import build, setting_of, trials_of

ROWS = np.random.default_rng(0).normal(size=(3, 12, 3))
ROWS[:, :, 0] = np.arange(12) // 4
NAMES = ("school", "x", "y")
CLUSTERED = Samples.of(ROWS, names=Names(NAMES, "school"))


def names_of(samples):
    return samples.names.columns, samples.names.cluster


def test_units_are_the_labels_in_their_column():
    assert CLUSTERED.clusters.tolist() == [[0] * 4 + [1] * 4 + [2] * 4] * 3
    assert Samples.of(ROWS, names=Names(NAMES)).clusters is None


def test_names_survive_slicing_joining_and_fitting():
    fitted = CLUSTERED.with_parameters(np.arange(3.0)[:, None])[1:]
    assert fitted.parameters.tolist() == [[1], [2]]
    for each in (CLUSTERED[:1], Samples.joined([CLUSTERED, CLUSTERED]), fitted):
        assert names_of(each) == (NAMES, "school")


@pytest.mark.parametrize(
    "entry", ["iid", "m_out_of_n", "stationary", "smoothed", "parametric", "residual", "wild"]
)
def test_names_survive_resampling(entry):
    population = build("population", {"name": "multivariate_normal", "mean": [0, 0, 0]})
    estimand = build("estimand", {"name": "coefficient", "columns": [2, 3]})
    scheme = build("scheme", entry).bind(setting_of(population, estimand, 12))
    drawn = scheme.draw(scheme.fit(CLUSTERED), Streams.named(1).children(range(3)), range(5))
    for each in (drawn.as_samples(), scheme.within(drawn)[0]):
        assert names_of(each) == (NAMES, "school")


def test_names_change_no_random_numbers():
    estimand = {"name": "correlation", "columns": [2, 3]}
    named, bare = (trials_of(x, estimand, resamples=20) for x in (CLUSTERED, Samples.of(ROWS)))
    np.testing.assert_array_equal(named.replicates, bare.replicates)


def test_names_must_fit_the_rows():
    with pytest.raises(ValueError, match="2 names"):
        Samples.of(ROWS, names=Names(("x", "y")))


@pytest.mark.parametrize("entry", ["regression", {"name": "groups", "of": ["regression"] * 2}])
def test_a_regression_names_its_columns(entry):
    assert build("population", entry).replications(0, 5, range(3)).names.columns == ("x", "y")


def test_a_file_names_the_columns_without_changing_the_population(tmp_path):
    populations = []
    for header in ("age,weight", "a,b"):
        file = tmp_path / f"{header[-1]}.csv"
        file.write_text(f"{header}\n1.5,2.5\n3.5,5.5\n4.5,4.25\n")
        populations.append(build("population", {"name": "data", "file": str(file)}))
    assert [each.example().names.columns for each in populations] == [("age", "weight"), ("a", "b")]
    assert populations[0].identity == populations[1].identity


def test_own_data_keep_the_names_of_their_columns():
    frame = pd.DataFrame(ROWS[0], columns=NAMES)
    assert read_problem(Request(frame, column=["y", "x"])).samples.names.columns == ("y", "x")
    assert read_problem(Request(frame, column="y")).samples.names.columns == ()
