"""The one-sample estimators, and their shortcuts against the definitions."""

from typing import get_args

import numpy as np
import pytest
from scipy import stats

from coverlab.core.samples import Samples
from coverlab.core.streams import Streams
from coverlab.estimands.estimator import replicates_of
from coverlab.estimands.expansion import numerical_expansion
from coverlab.estimands.order import Definition
from coverlab.schemes.iid import Iid
from support import build, trials_of

DEFINITIONS = [
    ("mean", np.mean),
    ("exp_mean", lambda x: np.exp(np.mean(x))),
    ("variance", np.var),
    ({"name": "variance", "ddof": 1}, lambda x: np.var(x, ddof=1)),
    ("sd", np.std),
    ({"name": "sd", "ddof": 1}, lambda x: np.std(x, ddof=1)),
    ("median", np.median),
    ({"name": "quantile", "p": 0.1}, lambda x: np.quantile(x, 0.1)),
    ({"name": "quantile", "p": 0.99}, lambda x: np.quantile(x, 0.99)),
    ({"name": "trimmed_mean", "trim": 0.25}, lambda x: stats.trim_mean(x, 0.25)),
    ({"name": "trimmed_mean", "trim": 0}, np.mean),
    ("maximum", np.max),
]
SMOOTH = [entry for entry, _ in DEFINITIONS[:6]]


@pytest.mark.parametrize("n", [3, 4, 11, 16])
@pytest.mark.parametrize(("entry", "definition"), DEFINITIONS, ids=[str(x) for x, _ in DEFINITIONS])
def test_estimate_and_jackknife_follow_the_definition(entry, definition, n):
    rng = np.random.default_rng(n)
    rows = np.stack([rng.exponential(size=n), rng.integers(0, 3, n) + np.arange(n) // 2])
    estimand, samples = build("estimand", entry), Samples.of(rows)
    np.testing.assert_allclose(estimand.estimate(samples), [definition(x) for x in rows], 1e-12)
    expected = [[definition(np.delete(x, i)) for i in range(n)] for x in rows]
    np.testing.assert_allclose(estimand.jackknife(samples), expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("entry", SMOOTH, ids=str)
def test_closed_form_derivatives_agree_with_differences(entry):
    estimand = build("estimand", entry)
    samples = Samples.of(np.random.default_rng(0).exponential(size=(4, 13)))
    closed, numerical = estimand.expansion(samples), numerical_expansion(estimand.weighted, samples)
    allowed = 1e-5 * closed.sigma.max()
    for name in ("effects", "bias", "curvature"):
        np.testing.assert_allclose(getattr(closed, name), getattr(numerical, name), 0, allowed)


@pytest.mark.parametrize("entry", [*SMOOTH, {"name": "trimmed_mean", "trim": 0.2}], ids=str)
def test_formula_standard_errors_match_the_spread_of_large_samples(entry):
    estimand, count = build("estimand", entry), 4000
    samples = Samples.of(np.random.default_rng(1).uniform(size=(count, 400)) ** 2)
    ratio = estimand.se(samples).mean() / estimand.estimate(samples).std()
    assert abs(ratio - 1) < 4 / np.sqrt(2 * count)


def test_trimming_counts_whole_values_despite_rounding():
    # 100 × 0.29 is 28.999999999999996.
    estimand = build("estimand", {"name": "trimmed_mean", "trim": 0.29})
    values = np.arange(100.0) ** 2
    assert estimand.estimate(Samples.of(values[None])) == pytest.approx(values[29:71].mean())


@pytest.mark.parametrize("definition", get_args(Definition))
@pytest.mark.parametrize(("n", "p"), [(4, 0.05), (8, 0.5), (9, 0.95), (20, 0.25), (100, 0.33)])
def test_a_quantile_follows_numpys_definitions(definition, n, p):
    estimand = build("estimand", {"name": "quantile", "p": p, "definition": definition})
    samples = Samples.of(np.random.default_rng(n).exponential(size=(2, n)))
    resamples = Iid().draw(samples, Streams.named(0).children(range(2)), range(9))
    left_out = np.stack([np.delete(samples.values, i, axis=1) for i in range(n)], axis=1)
    for found, values in (
        (estimand.estimate(samples), samples.values),
        (replicates_of(estimand, resamples).values.ravel(), resamples.as_samples().values),
        (estimand.jackknife(samples), left_out),
    ):
        np.testing.assert_allclose(found, np.quantile(values, p, axis=-1, method=definition))


@pytest.mark.parametrize("entry", ["mean", "variance", {"name": "variance", "ddof": 1}])
@pytest.mark.parametrize("n", [3, 17])
def test_closed_form_jackknife_errors_are_those_of_leaving_each_out(entry, n):
    trials = trials_of(np.random.default_rng(n).lognormal(size=(2, n)), entry, resamples=40)
    each = trials.resampling().each(trials._jackknife_errors)
    np.testing.assert_allclose(trials.replicate_errors("jackknife"), each, rtol=1e-8, atol=1e-12)
