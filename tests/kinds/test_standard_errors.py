"""Studies of standard errors and bootstrap distributions: their known values, and the machinery."""

import io
import json
import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import coverlab
from coverlab.errors import InputError
from coverlab.spec.plan import plan_of
from support import build, command, run, shared_trials, trials_of

STABLE = {"name": "stable", "alpha": 1.5, "beta": 1}
NINE = {"name": "subsampling", "m": 9}
SMALL = {
    "population": "laplace",
    "n": [9, 20, 40],
    "estimand": "trimmed_mean",
    "standard_errors": [{"name": "bootstrap", "scheme": NINE}, "robust", "formula"],
    "distributions": ["iid", NINE | {"resamples": 30, "replications": 5}],
    "resamples": 99,
    "replications": 40,
}
ONE_CELL = SMALL | {"n": 20}
FILES = ["standard_errors.csv", "distributions.csv", "tables.md"]


def study(population, n, estimand, **keys):
    return run({"population": population, "n": n, "estimand": estimand, **keys})


def assert_near(row, name, expected, expected_error=0.0):
    error = math.hypot(row[f"{name}_mcse"], expected_error)
    assert row[name] == pytest.approx(expected, abs=3.5 * error)


def estimate(entry, data, estimand="mean", resamples=999):
    shared = shared_trials(data, estimand)
    setting = replace(shared.batch.setting, population=build("population", "normal"))
    method = build("standard_error", entry).bind(setting, resamples)
    return method.apply(method.trials(shared), 0.95).se.item()


def test_each_estimator_follows_its_definition():
    data = np.random.default_rng(0).exponential(size=15)
    replicates = np.sort(trials_of(data, resamples=999).replicates[0])
    assert estimate("bootstrap", data) == pytest.approx(replicates.std(ddof=1))
    robust = (replicates[-100] - replicates[99]) / (2 * stats.norm.ppf(0.9))
    assert estimate({"name": "robust", "quantile": 0.9}, data) == pytest.approx(robust)
    assert estimate("formula", data) == pytest.approx(stats.sem(data))
    medians = [np.median(np.delete(data, i)) for i in range(15)]
    assert estimate("jackknife", data, "median") == pytest.approx(np.std(medians) * math.sqrt(14))


def test_the_bootstrap_overstates_the_error_of_a_small_median():
    """The values are from an independent simulation in plain NumPy, with B → ∞."""
    row = study("t3", 11, "median", standard_errors="bootstrap", replications=6000)
    (row,) = row.standard_errors.to_dict("records")
    assert_near(row, "mean_se", 0.4758, 0.0002)
    assert_near(row, "relative_bias", 0.4758 / 0.41895 - 1, 0.0005)
    assert_near(row, "cv", 0.365, 0.001)
    assert_near(row, "bias", 0)


def test_known_values_of_the_uniform_maximum():
    schemes = ["iid", "parametric"]
    errors = {"name": "bootstrap", "scheme": schemes}
    found = study(
        "uniform", 50, "maximum", standard_errors=errors, distributions=schemes, replications=1000
    )
    iid, parametric = found.standard_errors.to_dict("records")
    assert_near(iid, "mean_se", 0.01936, 0.00002)
    assert_near(iid, "cv", 0.518, 0.002)
    assert_near(iid, "bias", -1 / 51)
    assert_near(parametric, "mean_se", 0.018850)
    # The replicates are a Beta(50, 1) sample, whose noise adds to the cv of 0.0196 at B = ∞.
    noise = (stats.beta(50, 1).stats("k") + 2) / (4 * 1999)
    assert_near(parametric, "cv", math.sqrt(0.0196**2 + noise))
    iid, parametric = found.distributions.to_dict("records")
    assert_near(iid, "atom", 1 - (1 - 1 / 50) ** 50)
    assert parametric["atom"] == 0
    assert iid["ks_distance"] >= iid["atom"]  # the true distribution has no mass at 0
    assert parametric["ks_distance"] < 0.03


def test_the_cv_follows_efron_and_tibshiranis_formula():
    """For a normal mean at n = 50, Δ is about 0 and the cv at B = ∞ is that of s, 0.10."""
    counts = [25, 50, 100, 200]
    errors = [{"name": "bootstrap", "resamples": counts}, "formula"]
    rows = study("normal", 50, "mean", standard_errors=errors, replications=10_000).standard_errors
    limit = stats.chi(49).std() / stats.chi(49).mean()
    for row, count in zip(rows.to_dict("records"), [*counts, math.inf], strict=True):
        assert_near(row, "cv", math.sqrt(limit**2 + 2 / (4 * (count - 1))))


@pytest.mark.parametrize(
    ("population", "estimand", "repair", "floor"),
    [
        ("uniform", "maximum", "m_out_of_n", 0.6),
        (STABLE, "mean", {"name": "m_out_of_n", "rate": 1 / 3}, 0.2),
    ],
)
def test_only_small_resamples_converge_in_irregular_cases(population, estimand, repair, floor):
    keys = {"distributions": ["iid", repair], "replications": 100, "resamples": 499}
    rows = study(population, [50, 5000], estimand, **keys).distributions
    low, high = (rows["ks_distance"] + z * rows["ks_distance_mcse"] for z in (-2, 2))
    small_iid, small_repaired, large_iid, large_repaired = range(4)
    assert rows["ks_distance"][[small_iid, large_iid]].min() > floor
    assert high[large_repaired] < min(low[small_repaired], low[large_iid])


def test_the_iid_distance_of_a_regular_mean_falls_to_the_noise_of_its_resamples():
    found = study("exponential", [50, 2000], "mean", distributions="iid", replications=100)
    small, large = found.distributions["ks_distance"]
    assert small > 2 * large
    assert large == pytest.approx(0.87 / math.sqrt(1999), rel=0.2)


def test_a_lattice_distance_is_that_of_two_binomials():
    """Both t* - t and t - θ are multiples of 1/10, reached by sums that round differently."""
    population, ones = {"name": "bernoulli", "p": 0.3}, np.arange(11)
    keys = {"distributions": "iid", "replications": 500, "resamples": 20_000}
    (row,) = study(population, 10, "mean", **keys).distributions.to_dict("records")
    moves = np.arange(-10, 11)[:, None]
    gaps = stats.binom.cdf(ones + moves, 10, ones / 10) - stats.binom.cdf(3 + moves, 10, 0.3)
    expected = np.sum(np.abs(gaps).max(axis=0) * stats.binom.pmf(ones, 10, 0.3))
    assert_near(row, "ks_distance", expected)


@coverlab.population(truth={"gap": 0.0}, batched=True)
def two_groups(rng, size):
    return rng.normal(size=size), rng.normal(size=size) * 2


@coverlab.estimand(batched=True)
def gap(groups):
    return groups[0].mean(axis=1) - groups[1].mean(axis=1)


def test_a_users_groups_get_a_simulated_truth_with_its_error():
    keys = {"standard_errors": "jackknife", "distributions": "iid", "resamples": 199}
    found = study(two_groups, 20, gap, **keys, replications=200)
    (row,) = found.standard_errors.to_dict("records")
    assert row["true_se_source"] == "simulated"
    assert row["true_se_mcse"] == pytest.approx(0.5 / math.sqrt(2 * 20_000), rel=0.05)
    assert_near(row, "true_se", 0.5)
    assert_near(row, "relative_bias", -0.009, 0.001)  # 1/(4 df), with Satterthwaite's 28
    assert found.distributions["ks_distance"].item() < 0.1


def test_an_infinite_error_is_said_and_not_scored():
    found = study(STABLE, 30, "mean", standard_errors="bootstrap", replications=20)
    (row,) = found.standard_errors.to_dict("records")
    assert (row["true_se"], row["true_se_source"]) == (math.inf, "infinite")
    assert np.isnan([row[name] for name in ("relative_bias", "relative_rmse", "cv")]).all()
    table = (found.folder / "tables.md").read_text().partition("standard errors\n")[2]
    assert "true standard error is infinite" in table
    assert not any(character.isdigit() for character in table)


def contents(results):
    return [(results.folder / name).read_bytes() for name in FILES]


def test_extending_gives_the_bytes_of_one_run(capsys):
    run(ONE_CELL | {"standard_errors": "robust", "replications": 3, "distributions": "iid"})
    run(ONE_CELL)
    extended = contents(run(ONE_CELL | {"replications": 1000}))
    assert contents(run(ONE_CELL | {"replications": 1000}, fresh=True)) == extended
    run(ONE_CELL | {"replications": 1000}, quiet=False)
    assert "nothing to compute" in capsys.readouterr().err


def test_without_intervals_a_precision_is_for_the_relative_bias():
    keys = {"standard_errors": "jackknife", "precision": 0.01}
    assert (
        0.007
        < study("normal", 10, "median", **keys).standard_errors["relative_bias_mcse"].item()
        <= 0.01
    )


def test_the_report_comes_from_the_store_alone():
    Path("s.yaml").write_text(yaml.safe_dump(SMALL))
    assert "is left out for the trimmed_mean of laplace" in command("check", "s.yaml").out
    folder = run("s.yaml").folder
    Path("s.yaml").unlink()
    printed = command("report", folder, "--format=csv", "--table=distributions").out
    text = (folder / "tables.md").read_text(encoding="utf-8")
    assert text.count("is left out: subsampling needs m below n") == 2
    page = (folder / "report.html").read_text(encoding="utf-8")
    for name in ("standard_errors", "standard_errors_by_n", "distributions", "distance_by_n"):
        assert f"figures/{name}.pdf" in page
    assert printed == (folder / "distributions.csv").read_text()
    assert set(pd.read_csv(io.StringIO(printed))["replications"]) == {5, 40}
    assert command("report", folder, "--table=summary").status == 2


def test_sketches_are_quantiles_of_the_distributions():
    found = study("normal", 25, "mean", distributions="iid", replications=3, resamples=20_000)
    (cell,) = found._stored.manifest.cells
    (row,) = found._stored.cell(cell).rows(cell.rows)
    scores = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    assert json.loads(row["true_sketch"][0]) == pytest.approx(scores / 5, abs=1e-3)
    for rep, sketch in zip((1, 2, 3), map(json.loads, row["sketch"]), strict=True):
        assert sketch[5:-5] == pytest.approx(
            scores[5:-5] * found.replay(rep).sample.std() / 5, abs=0.02
        )


def test_plots_pick_rows_or_say_what_is_missing():
    found = run(ONE_CELL)
    assert len(found.plot_distributions(method="iid").axes) == 1
    with pytest.raises(InputError, match='no factor "level"'):
        found.plot_standard_errors(where={"level": 0.95})
    with pytest.raises(InputError, match="no methods"):
        found.plot_misses()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "`methods` is missing"),
        ({"standard_errors": []}, "`standard_errors` is missing or empty"),
        ({"standard_errors": "jacknife"}, 'Did you mean "jackknife"'),
        ({"standard_errors": "formula"}, "formula applies to no cell"),
        ({"standard_errors": {"name": "robust", "resamples": 5}}, "at least 6 resamples"),
        ({"standard_errors": "bootstrap", "resamples": 1}, "at least 2 resamples"),
        ({"distributions": "bca"}, 'unknown scheme "bca"'),
        ({"distributions": "residual"}, "residual applies to no cell"),
        ({"methods": {"name": "basic", "scheme": {"name": "iid", "resamples": 9}}}, "unknown key"),
    ],
)
def test_mistakes_name_their_fix(keys, message):
    with pytest.raises(InputError, match=message):
        plan_of({"population": "normal", "n": 9, "estimand": "median", **keys})


def test_exact_coverage_is_stored_beside_the_simulated_rates():
    """Brown, Cai and DasGupta (2001) give 0.919 for Wald's interval at n = 40 and p = 1/2."""
    keys = {"methods": ["wald", "percentile"], "replications": 50, "resamples": 99}
    folder = study("bernoulli", 40, "mean", **keys).folder
    wald, percentile = coverlab.load(folder).summary["exact_coverage"]
    assert wald == pytest.approx(0.91931, abs=5e-6)
    assert math.isnan(percentile)
    assert "| 0.91931 |" in (folder / "tables.md").read_text()


def test_figures_dominated_by_a_few_samples_are_flagged():
    """A resample's median can be the sample's extreme, which has no mean in a Cauchy sample."""
    keys = {"standard_errors": ["bootstrap", "robust"], "resamples": 199}
    results = study("cauchy", 7, "median", **keys)
    text = (results.folder / "tables.md").read_text(encoding="utf-8")
    assert re.search("bootstrap: .*relative RMSE may be dominated by a few", text)
    assert math.isnan(results.standard_errors["relative_rmse_mcse"][0])


def test_each_replications_standard_error_is_exported():
    found = run(ONE_CELL | {"methods": "basic"})
    rows = found.replications
    means = rows[rows["level"].isna()].groupby("method", sort=False)["se"].mean()
    assert means.to_numpy() == pytest.approx(found.standard_errors["mean_se"].to_numpy())
    assert (rows["conf_low"].isna() == rows["level"].isna()).all()


@pytest.mark.parametrize(
    ("population", "estimand", "expected"),
    [
        ({"name": "bivariate_normal", "rho": 0.5}, {"name": "mean", "column": 1}, 0.25),
        ({"name": "bivariate_normal", "rho": 0.875}, "paired_difference", 0.125),
        ({"name": "regression", "x": "exponential"}, {"name": "mean", "column": "x"}, 0.25),
        ({"name": "clustered", "icc": 0.5}, {"name": "mean", "column": "y"}, None),
    ],
)
def test_a_column_of_independent_rows_has_its_exact_standard_error(population, estimand, expected):
    study = {"population": population, "estimand": estimand, "n": 16, "standard_errors": "formula"}
    (cell,) = plan_of(study).cells
    assert cell.references["standard_errors"].get("value") == pytest.approx(expected)
