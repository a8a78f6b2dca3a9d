"""The residual and wild bootstraps, against their exact moments."""

import numpy as np
import pytest

from coverlab.core.samples import Samples
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError
from support import build, limits, plainly, setting_of, shared_trials

POPULATION = build("population", {"name": "regression", "noise": "exponential", "growth": 2})
SAMPLES = POPULATION.replications(0, 12, range(3))
SCHEMES = ["residual", "wild", {"name": "wild", "weights": "mammen"}]


def prepared(scheme, estimand):
    return build("scheme", scheme).bind(setting_of(POPULATION, estimand, 12))


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_replicates_have_the_scheme_s_first_three_moments(scheme):
    x, y = SAMPLES.values[0].T
    design = np.stack([np.ones(12), x], axis=1)
    inverse = np.linalg.pinv(design)
    hat = design @ inverse
    residuals = (y - hat @ y) / np.sqrt(1 - np.diag(hat))
    trials = shared_trials(SAMPLES[:1], "coefficient").using(
        prepared(scheme, "coefficient"), 200_000
    )
    moved = trials.replicates[0] - inverse[1] @ y
    for order in (1, 2, 3):
        if scheme == "residual":
            expected = np.sum(inverse[1] ** order) * np.mean(
                (residuals - residuals.mean()) ** order
            )
        else:
            of_weights = [0, 1, scheme != "wild"][order - 1]
            expected = of_weights * np.sum((inverse[1] * residuals) ** order)
        powers = moved**order
        assert powers.mean() == pytest.approx(expected, abs=4 * powers.std() / np.sqrt(200_000))


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
@pytest.mark.parametrize(
    "entry",
    [{"name": "coefficient", "columns": [2, 1]}, {"name": "curve_value", "at": 1, "degree": 2}],
    ids=str,
)
def test_refitting_the_noise_equals_fitting_the_resamples_in_any_span(scheme, entry):
    scheme, estimand = prepared(scheme, entry), build("estimand", entry)
    streams = Streams.named(0).children(range(3))
    resamples = scheme.draw(SAMPLES, streams, range(9))
    fast = scheme.evaluate(estimand, resamples, True)
    np.testing.assert_allclose(fast, plainly(estimand.estimator, resamples, True), rtol=1e-9)
    alone = scheme.evaluate(estimand, scheme.draw(SAMPLES[1:2], streams[1:2], range(7, 8)), True)
    np.testing.assert_array_equal(np.ravel(alone), np.array(fast)[:, 1, 7])


@pytest.mark.parametrize("scheme", ["residual", "wild"])
@pytest.mark.parametrize("method", ["bca", "bootstrap_t"])
@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e30), (0, 1e-30)])
def test_intervals_follow_shifts_and_factors(scheme, method, shift, factor):
    data, method = np.round(SAMPLES.values[:1] * 1024) / 1024, {"name": method, "scheme": scheme}
    expected, found = (
        limits(Samples.of(each), method, "coefficient", family="regression", resamples=199)
        for each in (data, data * factor + shift)
    )
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("scheme", ["residual", "wild"])
@pytest.mark.parametrize("entry", ["correlation", {"name": "curve_value", "at": 0, "fit": "loess"}])
def test_only_least_squares_has_residuals(scheme, entry):
    with pytest.raises(NotApplicableError, match="least-squares"):
        prepared(scheme, entry)
