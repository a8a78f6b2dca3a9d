"""Fit the tuned interval's coefficients from a seed, and write them into the package.

The loss is each pair's distance of both miss rates from nominal, plus a weight on its mean log
width, over six levels. A miss is smoothed for the gradient alone.
"""

import json
from pathlib import Path

import numpy as np
import training
from joblib import Parallel, delayed
from scipy.special import expit, ndtri, stdtrit

from coverlab.methods import tuned as formula

SEED = 18
PAIRS, SAMPLES = 3200, 3000
UNITS, STEPS, PAIRS_A_STEP = 8, 20_000, 8
LEVELS = {0.5: 0.3, 0.8: 0.3, 0.9: 0.8, 0.95: 1.5, 0.99: 0.8, 0.999: 0.2}  # with their weights
WIDTH_WEIGHT = {"mean": 0.3, "variance": 0.58, "difference": 0.3}
NORMAL_WIDTH, NORMAL_WEIGHT = 0.07, 100  # of a log width beyond Student's by more, from n = 14
SMOOTHING = 0.05  # in the logarithm of a critical value
PATH = Path(formula.__file__).with_name("tuned.json")


def simulated(number):
    """Return each estimand's data for one pair: its summary, and the truth in standard errors."""
    rng = np.random.default_rng([SEED, number])
    family, n, draw, mean, variance = training.pair(rng)
    values, found = varying(draw(rng, (SAMPLES, n))), {}
    size, draw_other, other_mean = training.second_group(rng, family, n, draw, mean, variance)
    for name, groups, truth in (
        ("mean", [values], mean),
        ("variance", [values], np.log(variance)),
        ("difference", [values, varying(draw_other(rng, (SAMPLES, size)))], mean - other_mean),
    ):
        summary = formula.SUMMARIES[name](*groups)
        beyond = (truth - summary.centres) / summary.error * [[-1], [1]]
        arrays = summary.features, summary.expansion, summary.say, summary.error, beyond
        is_held = name == "mean" and family is training.normal and n >= 14
        found[name] = *(x.astype("f4") for x in arrays), summary.df, is_held
    return found


def varying(values):
    """Replace the constant samples, whose interval no coefficient changes."""
    return values[np.resize(np.flatnonzero(np.ptp(values, axis=1)), SAMPLES)].astype(float)


def slopes(name, sides, error, beyond, df, is_held):
    """Return the loss's derivative in each (pair, side, parameter, sample)."""
    height, slope = formula.Z0 * np.exp(sides[:, :, 0]), np.exp(sides[:, :, 1])
    bend = np.where(np.abs(sides[:, :, 2]) < 0.01, np.float32(0.01), sides[:, :, 2])
    logs, out = np.log(np.maximum(beyond, 1e-9)), np.zeros_like(sides)
    for level, weight in LEVELS.items():
        tail = (1 - level) / 2
        z = float(-ndtri(tail))
        factor, reach = (-stdtrit(df, tail) / z).astype("f4")[:, None, None], z - formula.Z0
        growth = np.exp(bend * reach)
        rise = slope * (growth - 1) / bend
        c = factor * (height + rise)
        excess = np.mean(beyond > c, axis=2, keepdims=True, dtype="f4") - tail
        pull = excess / np.sqrt(excess**2 + tail / SAMPLES) / (0.05 * (tail / 0.025) ** 0.6)
        missing = expit((logs - np.log(c)) / SMOOTHING)
        in_c = -pull * missing * (1 - missing) / (SMOOTHING * c)
        wider = np.log((height + rise).mean(axis=1, keepdims=True) / z).mean(axis=2, keepdims=True)
        held = is_held[:, None, None] * (level <= 0.99) * np.maximum(wider - NORMAL_WIDTH, 0)
        in_c += (WIDTH_WEIGHT[name] + NORMAL_WEIGHT * held) * in_log_width(name, c, error[:, None])
        in_c *= weight * factor
        out[:, :, 0] += in_c * height
        out[:, :, 1] += in_c * rise
        out[:, :, 2] += in_c * (slope * growth * reach - rise) / bend
    return out


def in_log_width(name, c, error):
    total = c.sum(axis=1, keepdims=True)
    if name != "variance":
        return 1 / total
    ratio = np.exp(-error * total)  # of the lower limit to the upper
    return error / (1.001 - ratio) * np.concatenate([ratio, np.ones_like(ratio)], axis=1)


def gradients(name, weights, features, expansion, say, *rest):
    inner, inner_bias, outer, outer_bias = weights
    units = np.tanh(inner @ features + inner_bias)
    outputs = outer @ units + outer_bias
    if name == "variance":
        outputs = outputs.mean(axis=1).reshape(expansion.shape)
    say = say[:, None, None]
    back = slopes(name, expansion + say * outputs, *rest) * say
    if name == "variance":
        back = np.repeat(back.reshape(len(back), 1, 6, -1) / 2, 2, axis=1)
    deeper = (outer.T @ back) * (1 - units * units)
    found = []
    for change, inputs in ((deeper, features), (back, units)):
        found += [(change @ inputs.swapaxes(2, 3)).sum((0, 1)), change.sum((0, 1, 3))[:, None]]
    return found


def fitted(name, features, *rest):
    """Run Adam on standardised features, and return the weights of the plain ones."""
    rng, mirror = np.random.default_rng(SEED), formula.mirror(features.shape[1]).astype("f4")
    some = features[:, :, :50]
    centre = some.mean(axis=(0, 2))[:, None] * (mirror > 0)
    scale = np.sqrt(np.mean((some - centre) ** 2, axis=(0, 2)))[:, None]
    outputs = 6 if name == "variance" else 3
    weights = [rng.normal(0, 0.35, (UNITS, len(mirror))), rng.normal(0, 0.5, (UNITS, 1))]
    weights = [
        x.astype("f4") for x in (*weights, np.zeros((outputs, UNITS)), np.zeros((outputs, 1)))
    ]
    means, squares = ([np.zeros_like(x) for x in weights] for _ in range(2))
    for step in range(1, STEPS + 1):
        pairs = rng.choice(len(features), PAIRS_A_STEP, replace=False)
        standard = (features[pairs] - centre) / scale
        both = np.stack([standard * mirror, standard], axis=1)
        found = gradients(name, weights, both, *(each[pairs] for each in rest))
        rate = 0.008 * min(step / 100, 1) * (1 - step / STEPS)
        for weight, mean, square, gradient in zip(weights, means, squares, found, strict=True):
            mean += 0.05 * (gradient - mean)
            square += 0.005 * (gradient**2 - square)
            weight -= rate * mean / (np.sqrt(square / (1 - 0.995**step)) + 1e-6)
    inner, inner_bias, outer, outer_bias = (x.astype(float) for x in weights)
    inner = inner / scale.T
    layers = np.hstack([inner_bias - inner @ centre, inner]), np.hstack([outer_bias, outer])
    return {k: x.T.round(4).tolist() for k, x in zip(("inner", "outer"), layers, strict=True)}


if __name__ == "__main__":
    pairs = Parallel(-1)(map(delayed(simulated), range(PAIRS)))
    data = {k: list(map(np.array, zip(*(x[k] for x in pairs), strict=True))) for k in pairs[0]}
    fits = Parallel(3)(delayed(fitted)(name, *arrays) for name, arrays in data.items())
    text = json.dumps(dict(zip(data, fits, strict=True)))
    PATH.write_text(text.replace("], ", "],\n ").replace('"outer', '\n"outer') + "\n", "utf-8")
