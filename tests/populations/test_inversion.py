"""Draws from a fitted SciPy family are its own quantiles, though most are interpolated."""

import numpy as np
import pytest
from scipy import stats

from coverlab.core.streams import Streams
from coverlab.populations.scipy_family import quantiles, scipy_fit

UNIFORMS = Streams.named(0).children(range(2)).uniforms(range(50), 100)


@pytest.mark.parametrize(
    ("name", "fits"),
    [
        ("gamma", [[0.05, 0, 1], [40, 0, 1e-6]]),
        ("weibull_min", [[0.4, 0, 2], [8, 0, 1]]),
        ("t", [[1, 5, 1], [30, -1e6, 1]]),
        ("beta", [[0.3, 0.3, 0, 1], [5, 2, 0, 1]]),
        ("laplace", [[0, 1], [3, 2]]),
        ("triang", [[0.3, 0, 1], [0.9, -1, 4]]),
    ],
)
def test_interpolated_quantiles_agree_with_scipy(name, fits):
    ppf, fits = getattr(stats, name).ppf, np.array(fits, float)
    expected = ppf(UNIFORMS, *fits.T[:, :, None, None])
    np.testing.assert_allclose(quantiles(ppf, fits, UNIFORMS), expected, rtol=2e-9, atol=1e-10)


def test_few_quantiles_are_left_to_scipy():
    asked = []

    def ppf(shares, *parameters):
        asked.append(shares.size)
        return stats.gamma.ppf(shares, *parameters)

    quantiles(ppf, np.array([[1.0, 0, 1], [3, 0, 2]]), UNIFORMS)
    assert sum(asked) < UNIFORMS.size / 10


def test_a_failed_fit_draws_nothing_and_spoils_no_other():
    drawn = quantiles(stats.gamma.ppf, np.array([[np.nan] * 3, [2, 0, 1]]), UNIFORMS)
    assert np.isnan(drawn[0]).all()
    assert np.isfinite(drawn[1]).all()


@pytest.mark.parametrize("means", [(0.0, 0.7), (35.0, 1e9)])
def test_poisson_draws_are_scipys(means):
    family = scipy_fit("poisson")
    drawn = family.draw(np.array([means, (0, 0)]).T, UNIFORMS[:, :5])
    assert np.array_equal(drawn, stats.poisson.ppf(UNIFORMS[:, :5], np.reshape(means, (2, 1, 1))))
