"""Fit the tuned interval's coefficients from a seed, and write them into the package.

A pair is a population and a sample size. Its loss is the distance of both miss rates from the
nominal rate, plus a weight times its mean log width, over six levels. Misses are smoothed only to
compute the gradient. To fit only some estimands, name them on the command line.
"""

import json
import sys
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed, parallel_config
from scipy import special

from coverlab.core.memory import reuse_freed_blocks
from coverlab.methods import tuned as formula
from studies.tuned import training

SEED = 27
PAIRS, SAMPLES = 9000, 1500
UNITS = (16, 16)
STEPS, PAIRS_A_STEP, LEVELS_A_STEP, RATE = 24_000, 12, 3, 0.025
LEVELS = {0.5: 0.06, 0.8: 0.07, 0.9: 0.2, 0.95: 0.43, 0.99: 0.2, 0.999: 0.04}  # with their weights
# The weights on synthetic and on real populations.
WIDTH_WEIGHTS = {"mean": (0.42, 0.62), "variance": (0.68, 0.425), "difference": (0.42, 0.62)}
# For normal data with n ≥ 14: the allowed excess over Student's log width, and its weight.
NORMAL_WIDTH, NORMAL_WEIGHT = 0.07, 700
SMOOTHING = 0.2  # in the logarithm of a critical value
DECAY = 0.005  # of the weights
PATH = Path(formula.__file__).with_name("tuned.json")


class Pairs(NamedTuple):
    """The last two axes of each array index pairs and samples."""

    features: np.ndarray
    expansion: np.ndarray
    network_weight: np.ndarray
    error: np.ndarray
    beyond: np.ndarray  # how far the truth lies beyond each side's centre, in standard errors
    df: np.ndarray
    is_real: np.ndarray
    is_width_limited: np.ndarray  # to Student's width

    def some(self, places):
        return Pairs(*(each[..., places, :] for each in self))


def simulated(name, number):
    """Return one pair's fields."""
    rng = np.random.default_rng([SEED, number])
    family, n, draw, mean, variance = training.pair(rng)
    groups, truth = [draw(rng, (SAMPLES, n))], np.log(variance) if name == "variance" else mean
    if name == "difference":
        size, draw_other, other_mean = training.second_group(rng, family, n, draw, mean, variance)
        groups, truth = [*groups, draw_other(rng, (SAMPLES, size))], mean - other_mean
    # No coefficient changes the interval of a constant sample, so those are replaced.
    varying = np.resize(np.flatnonzero(sum(np.ptp(x, axis=1) for x in groups)), SAMPLES)
    with np.errstate(all="ignore"):
        summary = formula.SUMMARIES[name](*(x[varying].astype(float) for x in groups))
    beyond = (truth - summary.centres) / summary.error * [[-1], [1]]
    is_width_limited = (
        name != "variance" and family is training.normal and 14 <= n == groups[-1].shape[1]
    )
    arrays = summary.features, summary.expansion, summary.network_weight, summary.error, beyond
    return [
        np.array(x, "f4")
        for x in (*arrays, [summary.df], [family is training.real], [is_width_limited])
    ]


def slopes(name, sides, pairs, levels):
    """Return the loss's derivative by (side, parameter, pair, sample), at one level per pair."""
    tail = (1 - levels) / 2
    z = -special.ndtri(tail)
    factor, reach = -special.stdtrit(pairs.df, tail) / z, z - formula.Z0
    height, slope = formula.Z0 * np.exp(sides[:, 0]), np.exp(sides[:, 1])
    bend = np.where(np.abs(sides[:, 2]) < 0.01, np.float32(0.01), sides[:, 2])
    growth = np.exp(bend * reach)
    rise = slope * (growth - 1) / bend
    c = factor * (height + rise)
    excess = np.mean(pairs.beyond > c, axis=-1, keepdims=True, dtype="f4") - tail
    pull = excess / np.sqrt(excess**2 + tail / SAMPLES) / (0.05 * (tail / 0.025) ** 0.6)
    missing = np.tanh(np.log(np.maximum(pairs.beyond, 1e-9) / c) / SMOOTHING)  # from -1 to 1
    in_c = -pull * (1 - missing**2) / (2 * SMOOTHING * c)
    weight = np.float32(WIDTH_WEIGHTS[name])[pairs.is_real.astype(int)]
    if (limited := pairs.is_width_limited * (levels < 0.995)).any():
        widths = np.array([c.mean(axis=0), np.broadcast_to(factor * z, c[0].shape)]) * pairs.error
        wider = np.subtract(*np.log(np.median(widths, axis=-1, keepdims=True)))
        weight += NORMAL_WEIGHT * limited * np.maximum(wider - NORMAL_WIDTH, 0)
    in_c = factor * (in_c + weight * in_log_width(name, c, pairs.error))
    return np.stack([in_c * height, in_c * rise, in_c * (slope * growth * reach - rise) / bend], 1)


def in_log_width(name, c, error):
    total = c.sum(axis=0)
    if name != "variance":
        return 1 / total
    ratio = np.exp(-error * total)  # of the lower limit to the upper
    return error / (1.001 - ratio) * np.array([ratio, np.ones_like(ratio)])


def gradients(name, layers, pairs, levels):
    """Run the network as `formula.parameters` does, and then backpropagate."""
    features = pairs.features.reshape(len(pairs.features), -1)
    inputs = [np.array([features * formula.mirror(len(features)).astype("f4"), features])]
    for layer in layers[:-1]:
        inputs.append(np.tanh(layer[:, 1:] @ inputs[-1] + layer[:, :1]))
    outputs = layers[-1][:, 1:] @ inputs[-1] + layers[-1][:, :1]
    outputs = outputs.mean(axis=0) if name == "variance" else outputs
    sides = pairs.expansion + pairs.network_weight * outputs.reshape(pairs.expansion.shape)
    back = pairs.network_weight * sum(slopes(name, sides, pairs, each) for each in levels)
    back = back.reshape(outputs.shape)
    back = np.array([back / 2] * 2) if name == "variance" else back
    by_layer = []
    for layer, units in zip(layers[::-1], inputs[::-1], strict=True):
        of_weights = np.sum(back @ units.swapaxes(1, 2), axis=0)
        by_layer.append(np.column_stack([back.sum(axis=(0, 2)), of_weights]))
        if units is not inputs[0]:
            back = (layer[:, 1:].T @ back) * (1 - units * units)
    return by_layer[::-1]


def some_levels(rng):
    """Return a stratified sample of the levels, by their weights, for each pair of a step."""
    shares = (np.arange(LEVELS_A_STEP)[:, None] + rng.random(PAIRS_A_STEP)) / LEVELS_A_STEP
    places = np.searchsorted(np.cumsum(list(LEVELS.values()))[:-1], shares)
    return np.float32(list(LEVELS))[places, None]


def feature_ranges(features):
    """Return the minimum and maximum of each feature, in the samples and their mirror images."""
    ends = np.array([features.min(axis=(1, 2)), features.max(axis=(1, 2))])
    both = np.concatenate([ends, ends * formula.mirror(len(features)).T])
    return np.array([both.min(axis=0), both.max(axis=0)])


def fitted(name):
    """Run Adam on standardised features. Return the ranges and layers for the raw features."""
    reuse_freed_blocks()
    fields = zip(*(simulated(name, number) for number in range(PAIRS)), strict=True)
    pairs, rng = Pairs(*(np.stack(each, axis=-2) for each in fields)), np.random.default_rng(SEED)
    ranges = feature_ranges(pairs.features)
    some = pairs.features[:, :, :20].reshape(len(pairs.features), -1)
    centre = some.mean(axis=1, keepdims=True) * (formula.mirror(len(some)) > 0)
    scale = np.sqrt(np.mean((some - centre) ** 2, axis=1, keepdims=True))
    pairs.features[:] = (pairs.features - centre[:, None]) / scale[:, None]
    sizes = [len(some), *UNITS]
    layers = [rng.normal(0, a**-0.5, (b, a + 1)).astype("f4") for a, b in pairwise(sizes)]
    layers.append(np.zeros((6 if name == "variance" else 3, UNITS[-1] + 1), "f4"))
    means, squares = ([np.zeros_like(x) for x in layers] for _ in range(2))
    for step in range(1, STEPS + 1):
        batch = pairs.some(rng.integers(PAIRS, size=PAIRS_A_STEP))
        by_layer = gradients(name, layers, batch, some_levels(rng))
        rate = RATE * min(step / 100, 1) * (1 - step / STEPS)
        for layer, mean, square, gradient in zip(layers, means, squares, by_layer, strict=True):
            mean += 0.05 * (gradient - mean)
            square += 0.005 * (gradient**2 - square)
            layer -= rate * (mean / (np.sqrt(square / (1 - 0.995**step)) + 1e-6) + DECAY * layer)
    layers[0][:, 1:] /= scale.T
    layers[0][:, :1] -= layers[0][:, 1:] @ centre
    return {"ranges": rounded(ranges), "layers": [rounded(each.T) for each in layers]}


def rounded(numbers):
    return numbers.astype(float).round(4).tolist()


if __name__ == "__main__":
    names = sys.argv[1:] or list(WIDTH_WEIGHTS)
    with parallel_config("loky", inner_max_num_threads=1):
        fits = Parallel(len(WIDTH_WEIGHTS))(map(delayed(fitted), names))
    text = json.dumps(json.loads(PATH.read_text("utf-8")) | dict(zip(names, fits, strict=True)))
    PATH.write_text(text.replace("], ", "],\n ") + "\n", "utf-8")
