import numpy as np

import coverlab


@coverlab.population
def linear(rng, n, *, d=20):
    beta, x = rng.normal(size=d), rng.normal(size=(n + 100, d))
    y = x @ beta * np.sqrt(10 / (beta @ beta)) + rng.normal(size=len(x))
    return coverlab.Draw((x[:n], y[:n], x[n:]), truth={"y_new": y[n:]})


@coverlab.method(resampling=False)
def least_squares(trial, level, *, rule="plus"):
    x, y, new = trial.sample
    inverse, k = np.linalg.pinv(x), int(np.ceil(level * (len(y) + 1))) - 1
    beta = inverse @ y
    if x.shape[1] < len(y):  # omitting row i subtracts a multiple of the inverse's column i
        steps = (y - x @ beta) / (1 - np.sum(x.T * inverse, axis=0))
    else:
        steps = beta @ inverse / np.sum(inverse**2, axis=0)
    betas = beta[:, None] - inverse * steps * (rule != "naive")
    residuals = np.abs(y - np.sum(x.T * betas, axis=0))
    centres = new @ (betas if rule == "plus" else beta[:, None])
    return np.sort(centres - residuals)[:, -k - 1], np.sort(centres + residuals)[:, k]
