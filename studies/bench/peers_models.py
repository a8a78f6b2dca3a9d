"""Robust and clustered regression and mediation, with statsmodels, wildboottest and SciPy."""

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS


def wild_p_value(rng, clusters, size, resamples):
    """Compute one p-value, whereas coverlab inverts the test to get an interval."""
    from wildboottest.wildboottest import wildboottest

    cluster = np.repeat(np.arange(clusters), size)
    x, noise = rng.normal(size=(2, clusters))[:, cluster] + rng.normal(size=(2, cluster.size))
    model = OLS(pd.Series(noise), pd.DataFrame({"one": 1.0, "x": x}))
    return wildboottest(model, resamples, cluster, "x", parallel=False, show=False)


def hc3_interval(rng, n):
    x = np.column_stack([np.ones(n), rng.lognormal(size=(n, 4))])
    return OLS(x[:, :4].sum(axis=1) + rng.normal(size=n), x).fit(cov_type="HC3").conf_int()[-1]


def indirect_effect(x, m, y, axis=-1):
    x, m, y = (each - each.mean(axis, keepdims=True) for each in (x, m, y))
    xx, xm, mm, xy, my = (
        np.vecdot(a, b, axis=axis) for a, b in ((x, x), (x, m), (m, m), (x, y), (m, y))
    )
    return xm / xx * (xx * my - xm * xy) / (xx * mm - xm * xm)
