"""Vector estimands and simultaneous bands."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import coverlab
from coverlab.core.samples import Indexed, Samples
from coverlab.estimands.estimator import replicates_of
from support import DATA, build, command, plainly, run, z_score

LINE = {"name": "regression", "coefficients": [0, 1], "x": "uniform"}
AT = {"from": 0.1, "to": 0.9, "by": 0.04}
FITS = [{"degree": 2}, {"fit": "loess", "span": 0.5}, {"fit": "kernel", "bandwidth": 0.15}]


def bands(population, n, estimand, listed, replications, **keys):
    study = {"population": population, "n": n, "estimand": estimand, "bands": listed}
    return run(study | {"replications": replications} | keys, name="s")


def assert_covers(results, expected, other_replications=np.inf):
    found = results.bands
    for rate, count, value in zip(found["coverage"], found["replications"], expected, strict=True):
        assert abs(z_score(rate, count, value, other_replications)) < 3.5, (rate, value)


def test_bands_for_a_cdf_cover_as_theory_says():
    results = bands(["exponential"], [10, 36], "cdf", ["kolmogorov", "dkw"], 40_000)
    assert_covers(results, [0.95, 0.965706, 0.95, 0.957927])
    first = results.band_points.query("n == 10 and method == 'kolmogorov' and component == 10")
    inside = stats.binom(10, 0.5).cdf(9) - stats.binom(10, 0.5).cdf(0)  # 0.5 ± 0.409
    assert abs(z_score(first["coverage"].item(), 40_000, inside)) < 3.5


def test_a_cdf_with_jumps_is_scored_between_them():
    results = bands({"name": "bernoulli", "p": 0.3}, 10, "cdf", "kolmogorov", 20_000)
    assert_covers(results, [stats.binom(10, 0.3).cdf(7)])


def test_a_bootstrap_band_misses_the_ends_of_a_cdf():
    results = bands("normal", 30, "cdf", ["sup_t", "calibrated_percentile"], 40, resamples=99)
    assert list(results.bands["coverage"]) == [0, 0]
    assert (results.band_points.query("component == 10")["coverage"] > 0.9).all()


def test_classical_bands_for_a_line_cover_as_theory_says():
    """Over the whole line, half the largest squared t has an F distribution."""
    listed = [{"name": "pointwise", "se": "classical"}, "working_hotelling"]
    everywhere = 0.5 + 0.3 * np.tan(np.linspace(-1.55, 1.55, 100))
    results = bands(LINE, 20, {"name": "curve", "at": everywhere}, listed, 10_000)
    assert_covers(results, [stats.f(2, 18).cdf(stats.t(18).ppf(0.975) ** 2 / 2), 0.95])


@pytest.mark.parametrize(("correlation", "c"), [(0, 2.79963), (0.5, 2.71629), (0.9, 2.38257)])
def test_critical_values_for_ten_normal_components(correlation, c):
    @coverlab.estimand(batched=True)
    def means(rows):
        return rows.mean(axis=1)

    white = np.linalg.qr(
        np.column_stack([np.ones(400), stats.norm.rvs(size=(400, 10), random_state=0)])
    )[0]
    root = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(10))
    data = tuple((white[:, 1:] @ root.T * 400).T)  # so that each mean has standard error 1
    names = ["sup_t", "calibrated_percentile", "bonferroni", "pointwise"]
    found = coverlab.interval(data, means, paired=True, bands=names, resamples=19_999, quiet=True)
    margins = (found["upper"] - found["lower"]).groupby(found["method"], sort=False).mean() / 2
    assert list(margins) == pytest.approx([c, c, 2.80703, 1.95996], abs=0.04)


@coverlab.population(truth={"curve": lambda at: np.sin(2 * np.pi * np.array(at))})
def sine(rng, n):
    x = (np.arange(n) + 0.5) / n
    return np.column_stack([x, np.sin(2 * np.pi * x) + rng.normal(scale=0.3, size=n)])


def test_sup_t_misses_where_the_curve_bends():
    """The coverage is that of an independent script, which knew the noise's variance."""
    curve = {"name": "curve", "at": AT, "fit": "kernel", "bandwidth": 0.06}
    results = bands(sine, 100, curve, {"name": "sup_t", "scheme": "residual"}, 600, resamples=499)
    assert_covers(results, [0.816])
    points = results.band_points.set_index("at")
    assert points.loc[0.26, "miss_left"] > 0.02 > points.loc[0.5, "miss_left"]
    assert points.loc[0.74, "miss_right"] > 0.02 > points.loc[0.74, "miss_left"]


@pytest.mark.parametrize("scheme", ["wild", "residual"])
def test_hardle_marron_is_shifted_by_the_pilot_s_bias(scheme):
    x, y = sine(
        np.random.default_rng(0),
        200,
    ).T

    def fit(y, at, h):
        return np.array([np.polyfit(x - a, y, 1, w=stats.norm.pdf(x, a, h) ** 0.5)[1] for a in at])

    at, wide = [0.25, 0.5, 0.75], 0.08 * 200 ** (4 / 45)
    bias = fit(fit(y, x, wide), at, 0.08) - fit(y, at, wide)
    curve = {"name": "curve", "at": at, "fit": "kernel", "bandwidth": 0.08}
    listed = [{"name": x, "scheme": scheme} for x in ("hardle_marron", "calibrated_percentile")]
    found = coverlab.interval((x, y), curve, bands=listed, quiet=True)
    reflected = 2 * found["estimate"][3:] - found["upper"][3:]
    np.testing.assert_allclose(found["lower"][:3], reflected - bias)
    assert bias[0] < -0.05 < 0.05 < bias[2]


@pytest.mark.parametrize("fit", FITS, ids=str)
def test_a_curve_is_its_values_and_is_linear_in_the_responses(fit):
    rng = np.random.default_rng(0)
    samples = Samples.of(rng.random((3, 30, 2)))
    curve = build("estimand", {"name": "curve", "at": [0.2, 0.7, 0.4, 0.5], **fit})
    values = curve.values(samples)
    np.testing.assert_allclose(values[:, 1], curve.components[1].estimator.estimate(samples))
    y = samples.values[:, :, 1]
    np.testing.assert_allclose(np.sum(curve.sensitivities(samples) * y[:, None], axis=2), values)
    own = build("estimand", {"name": "curve", "at": list(samples.values[0, :, 0]), **fit})
    (fitted, slack), (hat,) = (
        own.first.estimator.smoothed(samples[:1]),
        own.sensitivities(samples[:1]),
    )
    np.testing.assert_allclose(fitted, own.values(samples[:1]))
    np.testing.assert_allclose(slack[0], np.sum((np.eye(30) - hat) ** 2, axis=1))
    resamples = Indexed(samples, (rng.integers(30, size=(3, 9, 30), dtype=np.uint32),))
    plain = plainly(curve.first.estimator, resamples).values
    np.testing.assert_allclose(
        replicates_of(curve.first.estimator, resamples).values, plain, rtol=1e-7
    )
    if (joint := curve.jointly(resamples)) is not None:
        np.testing.assert_allclose(joint[:, 0], plain, rtol=1e-7)


def test_a_kernel_fit_is_weighted_least_squares():
    x, y = np.random.default_rng(0).random((2, 20))
    expected = np.polyfit(x - 0.3, y, 1, w=stats.norm.pdf(x, 0.3, 0.1) ** 0.5)[1]
    fit = build("estimand", {"name": "curve_value", "at": 0.3, "fit": "kernel", "bandwidth": 0.1})
    assert fit.estimator.estimate(Samples.of(np.column_stack([x, y])[None])) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("fit", FITS, ids=str)
def test_every_band_under_every_scheme_that_suits_it(fit):
    schemes = ["iid", "residual", "wild"]
    listed = [{"name": x, "scheme": schemes} for x in ("sup_t", "calibrated_percentile")]
    listed += ["bonferroni", {"name": "hardle_marron", "scheme": schemes[1:]}]
    curve = {"name": "curve", "at": [0.3, 0.5, 0.7], **fit}
    found = bands(LINE, 200, curve, listed, 300, resamples=199, level=0.8).bands
    for _, row in found[:6].iterrows():
        assert abs(z_score(row["coverage"], 300, 0.8)) < 3.5, row["method"]
    assert found["width_median"][6] > found["width_median"][0]
    assert found["width_median"][7] == pytest.approx(found["width_median"][4])


@pytest.mark.parametrize("scheme", ["iid", "wild", "residual", "smoothed", "bayesian"])
def test_a_band_of_one_component_is_the_scalar_method_s_interval(scheme):
    study = {"population": LINE, "n": 20, "replications": 9, "resamples": 99}
    study["estimand"] = [{"name": "curve", "at": [0.5]}, {"name": "curve_value", "at": 0.5}]
    study["bands"] = {"name": "pointwise", "scheme": scheme}
    results = run(study | {"methods": {"name": "standard", "scheme": scheme}}, name="s")
    results.export("bands.csv", "bands")
    np.testing.assert_allclose(
        pd.read_csv("bands.csv")["upper.1"], results.replications["conf_high"]
    )


@coverlab.estimand(truth={"normal": stats.norm.ppf([0.25, 0.5, 0.75]).tolist()})
def quartiles(x):
    return np.quantile(x, [0.25, 0.5, 0.75])


@coverlab.band
def retyped(trial, level):
    se = trial.replicates.std(axis=0, ddof=1)
    c = np.sort(np.abs((trial.replicates - trial.estimate) / trial.se).max(axis=1))[-5]
    return trial.estimate - c * se, trial.estimate + c * se


@coverlab.band(batched=True, resampling=False)
def fixed(trial, level):
    return trial.estimate - 0.5, trial.estimate + 0.5


def test_a_user_s_vector_and_bands():
    study = {"population": "normal", "n": 30, "estimand": quartiles, "resamples": 99}
    study |= {"bands": ["sup_t", retyped, fixed], "replications": 30}
    results = run(study, name="s", report=True)
    numbers = results.bands.select_dtypes("number")
    pd.testing.assert_series_equal(numbers.iloc[0], numbers.iloc[1], check_names=False)
    assert numbers["width_median"][2] == pytest.approx(1)
    assert len(pd.read_csv(results.folder / "band_points.csv")) == 9
    assert (results.folder / "figures/band_misses.pdf").exists()
    assert "width_median" in set(results.compare("sup_t", "fixed")["measure"])
    assert len(results.replay(2).tables["bands"]) == 3


def test_a_fit_through_every_point_gives_no_band():
    curve = {"name": "curve", "at": [0.5], "fit": "loess", "span": 0.3}
    results = bands(LINE, 12, curve, "hardle_marron", 20, resamples=39)
    assert results.bands["failed"].item() == 1
    assert "too few neighbours" in results.notes["note"][0]


def test_coefficients_have_the_population_s_true_values():
    population = LINE | {"coefficients": [1, 2, 3]}
    results = bands(population, 40, {"name": "coefficients", "degree": 2}, "working_hotelling", 99)
    assert list(results.band_points["truth"]) == [1, 2, 3]


@pytest.mark.parametrize("keys", [{"bands": ["sup_t", "hardle_marron"]}, {"tests": "silverman"}])
def test_the_work_may_be_split_in_any_way(keys):
    curve = {"name": "curve", "at": [0.3, 0.6], "fit": "loess"}
    cell = {"population": LINE, "estimand": curve} if "bands" in keys else {"population": "normal"}
    study = cell | keys | {"n": [20, 30], "resamples": 39}
    run(study, name="split", replications=7)
    split = run(study, name="split", replications=300, jobs=2).folder
    for path in run(study, name="whole", replications=300).folder.glob("*.csv"):
        assert path.read_bytes() == (split / path.name).read_bytes()


@coverlab.estimand(truth={"normal": [0, 0]})
def positives(x):
    return x[x > -1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"estimand": "mean", "bands": "sup_t"}, "mean is one number"),
        ({"estimand": "cdf", "methods": "bca"}, "cdf is a vector"),
        ({"estimand": quartiles, "methods": "bca"}, "3 numbers, but one is needed"),
        ({"estimand": quartiles, "bands": "dkw"}, "a band for a cdf"),
        ({"estimand": quartiles, "bands": "sup_t", "population": "t3"}, "each of its 3 components"),
        ({"estimand": positives, "bands": "sup_t", "n": 2}, "must keep its length"),
        (
            {"estimand": {"name": "curve", "at": [1], "fit": "kernel"}, "bands": "sup_t"},
            "Give both",
        ),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises((coverlab.InputError, coverlab.RunError), match=message):
        run({"population": "normal", "n": 9, "replications": 50} | keys, name="s")


def test_bands_on_a_user_s_data():
    asked = "interval", DATA / "aircondit.csv", "--estimand", "cdf"
    ran = command(*asked, "--band", "dkw", "--format", "csv", "--figure", "cdf.png")
    found, hours = pd.read_csv(io.StringIO(ran.out)), pd.read_csv(DATA / "aircondit.csv")["hours"]
    np.testing.assert_allclose(found["estimate"], stats.ecdf(hours).cdf.evaluate(found["at"]))
    assert found["upper"][0] == pytest.approx(1 / 12 + np.sqrt(np.log(40) / 24))
    assert Path("cdf.png").read_bytes().startswith(b"\x89PNG")
    assert "--band" in command(*asked).err
    for estimand in ("coefficients", "{name: curve, at: [550, 600], fit: loess}"):
        options = "--estimand", estimand, "--band", "sup_t", "--figure", "fit.pdf"
        assert command("interval", DATA / "law.csv", *options).status == 0


def test_scores_do_not_depend_on_how_many_components_are_read_or_stored_at_once(monkeypatch):
    curve = {"name": "curve", "at": [0, 0.3, 0.5, 0.9, 1], "fit": "loess", "span": 0.3}
    study = {"population": "regression", "n": 15, "estimand": curve, "bands": "sup_t"}
    study |= {"replications": 90, "resamples": 39, "among": "successful"}
    whole = run(study, name="whole")
    monkeypatch.setattr("coverlab.store.stored._COMPONENT_VALUES", 200)
    monkeypatch.setattr("coverlab.runner.tasks._BATCH_NUMBERS", 2000)
    monkeypatch.setattr("coverlab.runner.tasks._MOST_STORED", 400)
    pieces = run(study, name="pieces")
    assert len(list((pieces.folder / "store" / "replications").iterdir())) > 2
    assert 0 < pd.read_csv(whole.folder / "bands.csv").replications[0] < 90
    for name in ("bands.csv", "band_points.csv"):
        assert (whole.folder / name).read_text() == (pieces.folder / name).read_text()
