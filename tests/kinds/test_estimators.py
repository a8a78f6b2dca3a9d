"""Methods with estimates of their own, one-sided bounds and rejection."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import coverlab
from coverlab.kinds.intervals.scores import Outcomes
from coverlab.scoring import difference, of_estimates, of_standard_errors
from support import command, run, write_files, z_score

CENTRE = {"name": "parameter", "truth": 0}


def fitting(function, **arguments):
    return coverlab.method(resampling=False, **arguments)(function)


@fitting
def t_fit(trial, level):
    x = trial.sample
    return coverlab.Fit(x.mean(), x.std(ddof=1) / len(x) ** 0.5, len(x) - 1)


@fitting
def shifted(trial, level):
    return coverlab.Fit(trial.sample.mean() + 0.25, len(trial.sample) ** -0.5)


@fitting
def bare_median(trial, level):
    return coverlab.Fit(np.median(trial.sample))


@fitting
def z_limits(trial, level):
    margin = stats.norm.ppf((1 + level) / 2) / len(trial.sample) ** 0.5
    return trial.sample.mean() - margin, trial.sample.mean() + margin


def summary(methods, **keys):
    study = {"population": "normal", "n": 16, "estimand": CENTRE, "replications": 4000} | keys
    return run(study | {"methods": methods}, name="study").summary.set_index("method")


def assert_near(row, **expected):
    for name, value in expected.items():
        assert abs(row[name] - value) < 4 * row[f"{name}_mcse"], (name, row[name], value)


def test_the_measures_of_a_biased_estimator_are_those_of_theory():
    row = summary([shifted], null_value=0).loc["shifted"]
    coverage = stats.norm.cdf(1.959964 - 1) - stats.norm.cdf(-1.959964 - 1)
    assert_near(row, bias=0.25, empirical_se=0.25, mse=0.125, model_se_error=0, coverage=coverage)
    assert_near(row, coverage_bias_eliminated=0.95, rejection=1 - coverage)
    assert row["model_se"] == pytest.approx(0.25)
    assert row["bias_mcse"] == pytest.approx(row["empirical_se"] / 4000**0.5)
    assert math.isnan(row["relative_bias"])  # of a truth of 0


def test_a_fit_gives_the_built_in_method_s_row():
    rows = summary([t_fit, "student_t"], population="exponential", estimand="mean", null_value=0.5)
    numbers = rows.select_dtypes("number")
    pd.testing.assert_series_equal(numbers.iloc[0], numbers.iloc[1], check_names=False)
    assert numbers.iloc[0][["bias", "relative_bias", "model_se", "rejection"]].notna().all()


def test_what_a_method_does_not_give_stays_empty():
    rows = summary([bare_median, z_limits], estimand="mean", replications=200)
    assert rows.loc["bare_median", ["bias", "mse", "empirical_se"]].notna().all()
    assert rows.loc["bare_median", ["coverage", "verdict", "model_se"]].isna().all()
    assert rows.loc["bare_median", "failed"] == 0
    assert rows.loc["z_limits", ["bias", "mse", "model_se"]].isna().all()
    assert rows.loc["z_limits", "coverage"] > 0.9


def test_a_batched_method_gives_arrays():
    def in_blocks(trial, level):
        x = trial.sample
        return coverlab.Fit(x.mean(axis=1), x.std(axis=1, ddof=1) / 4, df=15)

    rows = summary([t_fit, fitting(in_blocks, batched=True)], replications=300)
    numbers = rows.select_dtypes("number")
    pd.testing.assert_series_equal(numbers.iloc[0], numbers.iloc[1], check_names=False)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"se": -1}, "the standard error is negative"),
        ({"se": math.nan}, "the standard error is NaN"),
        ({"estimate": math.inf}, "the estimate is not a finite number"),
        ({"df": 0}, "the degrees of freedom are not positive"),
        ({"p_value": 1.5}, "the p-value is not between 0 and 1"),
        ({"lower": 1, "upper": -1}, "the limits are reversed"),
        ({"estimate": "one"}, "ValueError"),
    ],
)
def test_a_fit_that_cannot_be_is_a_counted_failure(fields, reason):
    @fitting
    def faulty(trial, level):
        bad = fields if trial.sample[0] > 0 else {}
        return coverlab.Fit(**{"estimate": trial.sample[0], "se": 9} | bad)

    study = {"population": "normal", "n": 5, "estimand": CENTRE, "methods": faulty}
    results = run(study | {"replications": 400}, name="faulty")
    (row,), (note,) = results.summary.to_dict("records"), results.notes.to_dict("records")
    assert reason in note["note"]
    assert row["failed"] == note["count"] / 400 == pytest.approx(1 - row["coverage"])
    assert abs(z_score(row["failed"], 400, 0.5)) < 4
    assert_near(row, bias=-math.sqrt(2 / math.pi))  # of the others alone


def test_a_p_value_decides_rejection_where_there_is_one():
    @fitting
    def tested(trial, level):
        return coverlab.Fit(0.0, 1.0, p_value=0.05 if trial.sample[0] > 0 else 0.0501)

    assert_near(summary([tested], null_value=0).iloc[0], rejection=0.5)


def test_a_bound_rejects_on_its_own_side_whatever_the_p_value():
    @fitting
    def tested(trial, level):
        return t_fit(trial, level)._replace(p_value=0.0)

    assert summary([tested], side="lower", null_value=3, replications=50)["rejection"].item() == 0


def test_a_fit_that_lacks_its_usual_interval_is_counted_with_a_reason():
    @fitting
    def partly(trial, level):
        return coverlab.Fit(0.0, 1.0 if trial.sample[0] > 0 else None)

    study = {"population": "normal", "n": 5, "estimand": CENTRE, "methods": partly}
    results = run(study | {"replications": 100}, name="s")
    assert results.notes["count"].item() == 100 * results.summary["failed"].item() > 0


def test_findings_name_no_winner_among_ties_and_no_bias_in_noise():
    def said(*methods):
        study = {"population": "normal", "n": 16, "estimand": CENTRE, "replications": 500}
        return run(study | {"methods": list(methods)}, name="s")._repr_html_()

    tied = said(t_fit, {"name": t_fit, "label": "again"})
    assert "lowest MSE" not in tied
    assert "No bias differs significantly" in tied
    assert "MSE is that of t_fit in 1 cell" in said(t_fit, shifted)


def test_power_leaves_the_coverage_alone():
    population = {"name": "normal", "mean": 0.5}
    row = summary(["student_t"], population=population, estimand="mean", null_value=0).iloc[0]
    law, critical = stats.nct(15, 2), stats.t(15).ppf(0.975)
    assert_near(row, rejection=law.sf(critical) + law.cdf(-critical), coverage=0.95)


def test_an_exact_bound_is_accurate_on_either_side():
    rows = summary(
        ["student_t", t_fit], estimand="mean", side=["two", "lower", "upper"], replications=20_000
    )
    assert set(rows["verdict"]) == {"accurate"}
    distance = stats.nct(15, 0)  # the bound is x̄ - t s/√n, whose median is near -t/√n
    for side, missed, never in (("lower", "right", "left"), ("upper", "left", "right")):
        for _, row in rows[rows["side"] == side].iterrows():
            assert_near(row, **{f"miss_{missed}": 0.05})
            assert row[f"miss_{never}"] == row["unbounded"] == 0
            assert row["width_median"] == pytest.approx(distance.ppf(0.95) / 4, rel=0.04)


@pytest.mark.parametrize("method", ["bca", "bootstrap_t", z_limits])
def test_a_bound_is_one_limit_of_the_interval_at_twice_its_error_rate(method):
    study = {"population": "exponential", "n": 9, "estimand": "mean", "methods": method}
    study |= {"replications": 50, "resamples": 199}
    both = run(study | {"level": 0.9}, name="both").replications
    lower = run(study | {"side": "lower"}, name="lower").replications
    np.testing.assert_array_equal(lower["conf_low"], both["conf_low"])
    assert np.isposinf(lower["conf_high"]).all()


def test_compare_pairs_the_estimates():
    study = {"population": "normal", "n": 101, "estimand": CENTRE, "replications": 4000}
    results = run(study | {"methods": [t_fit, shifted, bare_median], "null_value": 0}, name="s")
    found = results.compare("shifted", "t_fit").set_index("measure")
    assert found.loc["bias", "difference"] == pytest.approx(0.25)
    assert found.loc["bias", "difference_mcse"] < 1e-12
    assert found.loc["rejection", "real"]
    found = results.compare("t_fit", "bare_median").set_index("measure")
    variance = 0.015483  # of the median of 101 normal values, by quadrature
    expected = {"relative_precision": 101 * variance - 1, "mse": 1 / 101 - variance}
    for name, value in expected.items():
        assert_near(found.loc[name], difference=value)
    assert "coverage" not in found.index


@pytest.mark.parametrize(("measure", "error"), [("bias", 0.004), ("rejection", 0.008)])
def test_precision_of_a_named_measure(measure, error):
    study = {"population": "normal", "n": 16, "estimand": CENTRE, "methods": shifted}
    results = run(study | {"null_value": 0, "precision": {measure: error}}, name="s")
    assert 0.7 * error < results.summary[f"{measure}_mcse"].item() <= error


@pytest.mark.parametrize("draw", ["normal", "exponential"])
def test_monte_carlo_errors_match_the_spread_over_seeds(draw):
    """A mean of four exponential values has skewness 1, and its standard error moves with it."""
    studies, found = 1000, []
    for x in getattr(np.random.default_rng(1), draw)(1, size=(studies, 1000, 4)):
        b, se = x.mean(axis=1), x.std(axis=1, ddof=1) / 2
        outcomes = Outcomes(b - 1.96 * se, b + 1.96 * se, 1.0)
        paired = difference("precision", b, np.median(x, axis=1))
        found.append(
            of_estimates(b, b - 1, 1.0)
            | of_standard_errors(b, se)
            | {"coverage_bias_eliminated": outcomes.coverage_of(b.mean(), b)}
            | {"relative_precision": (paired.difference, paired.difference_mcse)}
        )
    for name in found[0]:
        values, errors = np.array([each[name] for each in found]).T
        ratio = np.sqrt(np.mean(errors**2)) / values.std(ddof=1)
        assert abs(ratio - 1) < 4 / math.sqrt(2 * studies), (name, ratio)


@coverlab.population(truth={"height": lambda n: 1 / n})
def patients(rng, n):
    rows = rng.integers(n, 2 * n)
    arm = pd.Categorical(rng.choice(["a", "b"], rows))
    return pd.DataFrame({"arm": arm, "id": "x", "y": np.where(arm == "a", np.nan, 1.0)})


def test_a_data_frame_reaches_each_method_as_it_was_drawn():
    def look(trial, level, *, copy):
        data = trial.sample
        assert isinstance(data["arm"].dtype, pd.CategoricalDtype)
        assert set(data["id"]) == {"x"}
        assert data["y"].isna().equals(data["arm"] == "a")
        data["y"] = data.loc[:, "id"] = "spoilt"
        return coverlab.Fit(len(data))

    rows = summary(
        {"name": fitting(look), "copy": [1, 2]},
        population=patients,
        n=[4, 10],
        estimand={"name": "parameter", "label": "height"},
        replications=300,
    )
    assert list(rows["failed"]) == [0] * 4
    assert list(rows["truth"]) == [0.25, 0.25, 0.1, 0.1]
    for _, row in rows.iterrows():
        assert_near(row, bias=1.5 * row["n"] - 0.5 - row["truth"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"estimand": "parameter"}, "has no true value"),
        ({"methods": "bca"}, "a parameter has none"),
        ({"side": "left"}, "one of two, lower, upper"),
        ({"side": "lower", "level": 0.4}, "level above 0.5"),
        ({"precision": {"bais": 0.1}}, "bias"),
        ({"precision": {"bias": 0.1}, "methods": z_limits}, "no method has the measure bias"),
        ({"measures": ["power"]}, "The measures are: .*rejection"),
    ],
)
def test_mistakes_are_named(keys, message):
    study = {"population": "normal", "n": 5, "estimand": CENTRE, "methods": t_fit}
    with pytest.raises(coverlab.InputError, match=message):
        run(study | keys, name="s")


def test_an_inconsistent_estimator_does_not_contradict_the_truth():
    assert command("init", "--estimators", "mine").status == 0
    ran = command("check", "mine.yaml")
    assert ran.status == 0
    assert "contradict" not in ran.out + ran.err


def test_the_errors_and_warnings_of_statsmodels_are_tallied():
    write_files(
        {
            "logit.py": """
                import pandas as pd
                import statsmodels.api as sm
                import coverlab

                @coverlab.population(truth={"slope": 3})
                def doses(rng, n):
                    x = rng.integers(2, size=n)
                    return pd.DataFrame({"one": 1, "x": x, "y": 3 * x - 1 > rng.logistic(size=n)})

                @coverlab.method(resampling=False)
                def logit(trial, level):
                    fit = sm.Logit(trial.sample.y, trial.sample[["one", "x"]]).fit(disp=0)
                    return coverlab.Fit(fit.params["x"], fit.bse["x"])
            """,
            "logit.yaml": """
                {plugins: logit.py, population: doses, n: 4, methods: logit, replications: 60,
                 estimand: {name: parameter, label: slope}}
            """,
        }
    )
    ran = command("run", "logit.yaml", "--jobs", 1, "--no-report")
    assert ran.status == 0, ran.err
    assert "LinAlgError" in ran.out
    assert ran.err.count("ConvergenceWarning") == 1
