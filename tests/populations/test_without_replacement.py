"""`data` with `replace: false`, as in a plasmode study."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import coverlab
from support import build, run, write_files, z_score

VALUES = np.random.default_rng(0).gamma(2, size=30)
ROWS = pd.DataFrame({"y": VALUES, "x": VALUES[::-1], "site": list("abcdef") * 5})


def results_of(population, **changes):
    study = {"population": population | {"replace": False}, "n": 20, "estimand": "mean"}
    return run(study | {"methods": "student_t", "replications": 4000} | changes, out=None)


def test_no_row_or_cluster_is_drawn_twice():
    write_files({"values.csv": "y\n" + "\n".join(map(str, VALUES))})
    population = build("population", {"name": "data", "file": "values.csv", "replace": False})
    samples = population.replications(0, 20, range(3000)).values
    assert (np.diff(np.sort(samples)) > 0).all()
    for place in (0, 19):  # each row is equally likely in any place
        assert stats.chisquare(np.unique(samples[:, place], return_counts=True)[1]).pvalue > 0.001
    entry = {"name": ROWS, "column": "y", "cluster": "site", "replace": False}
    rows = build("population", entry).replications(0, 6, range(20)).values
    assert (np.sort(rows[:, :, 1]) == np.sort(VALUES)).all()


@pytest.mark.parametrize(
    ("population", "estimand"),
    [({"name": VALUES}, "mean"), ({"name": ROWS}, {"name": "mean", "column": "y"})],
)
def test_the_true_standard_error_has_the_finite_population_correction(population, estimand):
    results = results_of(population, estimand=estimand, standard_errors="formula")
    expected = VALUES.std(ddof=1) * (1 / 20 - 1 / 30) ** 0.5
    (line,) = results.summary.to_dict("records")
    assert line["truth"] == pytest.approx(VALUES.mean())
    assert abs(line["empirical_se"] - expected) < 3 * line["empirical_se_mcse"]
    assert results.standard_errors["true_se"].item() == pytest.approx(expected)


def test_counts_are_hypergeometric_so_the_binomial_coverage_is_not_given():
    summary = results_of({"name": np.arange(30) < 9}, methods="wald").summary
    share = np.arange(21) / 20
    covers = abs(share - 0.3) <= 1.96 * np.sqrt(share * (1 - share) / 20)
    expected = stats.hypergeom(30, 9, 20).pmf(np.arange(21))[covers].sum()
    assert abs(z_score(summary["coverage"].item(), 4000, expected)) < 3
    assert "exact_coverage" not in summary


def test_a_user_s_estimand_has_its_value_on_the_whole_table():
    changes = {"estimand": stats.variation, "methods": "percentile", "replications": 2}
    summary = results_of({"name": VALUES}, **changes).summary
    assert summary["truth"].item() == pytest.approx(stats.variation(VALUES))


def test_a_sample_larger_than_the_table_is_refused():
    table = {"name": VALUES, "replace": False}
    with pytest.raises(coverlab.InputError, match="31 rows cannot be drawn without replacement"):
        results_of(table, n=31)
    with pytest.raises(coverlab.InputError, match="20 clusters cannot be drawn"):
        results_of({"name": ROWS, "column": "y", "cluster": "site"})
    groups = {"name": "groups", "of": [table, table], "ratio": 2}
    with pytest.raises(coverlab.InputError, match="40 rows cannot be drawn"):
        run({"population": groups, "n": 20, "estimand": "mean_difference", "methods": "welch_t"})
