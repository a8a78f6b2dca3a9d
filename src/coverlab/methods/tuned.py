"""coverlab's own interval, whose critical values were chosen by simulation in studies/tuned.

Each limit lies c standard errors from the estimate. c is a function of the normal quantile z of the
level, with three parameters: its height and slope at the 50% level, and its curvature ("bend").
Each parameter is its value in the Cornish-Fisher expansion, plus the output of a small neural
network whose weight decreases as 1/n.
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import exprel, ndtri, stdtrit

from coverlab.core.arrays import Floats, deviations, mean_of
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.methods.base import Facts, Rule, only_for
from coverlab.methods.intervals import INTERVAL
from coverlab.methods.parametric import from_moment
from coverlab.methods.result import Result
from coverlab.trials.trials import Trials

Z0 = float(ndtri(0.75))
_HALF_WEIGHT_AT = 0.02  # the value of kurtosis / n at which the network's weight is 1/2
_EVEN_FEATURES = 6  # the number of a sample's features that do not change sign with the data
_APPLIES_TO = "a mean, a difference of means, a variance or an sd"
FEWEST, HIGHEST_LEVEL = 5, 0.999
_GENERATED = Path(__file__).with_name("tuned.json").read_text("utf-8")  # by `make tuned`


class Network(NamedTuple):
    ranges: Floats  # (2, features): the lowest and highest values in the training data
    layers: list[Floats]  # a layer's first row is its bias, and the others are its input weights


_NETWORKS = {
    name: Network(np.array(each["ranges"]), list(map(np.array, each["layers"])))
    for name, each in json.loads(_GENERATED).items()
}


class Summary(NamedTuple):
    """What the formula needs from each sample. The last axis indexes the samples."""

    centres: Floats  # (2, samples): the centres for the lower and the upper limit
    error: Floats
    df: float
    features: Floats  # (features, samples): the second half change sign with the data
    expansion: Floats  # (2, 3, samples): each side's parameters, to second order
    network_weight: Floats  # the weight of the network, from 0 to 1


def of_mean(values: Floats) -> Summary:
    n, (z, sd) = values.shape[1], _standardised(values)
    features, skewness, kurtosis = _features(z)
    expansion = [_expansion(side * skewness / 2, side * 2 * skewness, n) for side in (-1, 1)]
    centres, error = np.tile(mean_of(values), (2, 1)), sd / np.sqrt(n - 1)
    return Summary(
        centres, error, n - 1, features, np.array(expansion), _network_weight(kurtosis / n)
    )


def of_difference(first: Floats, second: Floats) -> Summary:
    """Treat the difference as a sum of two means, and weight their features by variance share."""
    groups = first, -second
    standard, sds = zip(*map(_standardised, groups), strict=True)
    own, skewness, kurtosis = (
        np.nan_to_num(each) for each in zip(*map(_features, standard), strict=True)
    )
    sizes = np.array([[each.shape[1]] for each in groups])
    variances = np.square(sds) / (sizes - 1)
    shares, usual = variances / variances.sum(axis=0), 1 / sizes / np.sum(1 / sizes)
    even, odd = np.split(own, [_EVEN_FEATURES], axis=1)
    l_kurtosis, l_skewness, surplus = even[:, 3], odd[:, 1], shares - usual
    features = [
        *np.sum(shares[:, None] * even, axis=0),
        *(np.sum(each, axis=0) for each in (shares**2, usual * l_kurtosis)),
        *np.sum(shares[:, None] ** 1.5 * odd, axis=0),
        *(np.sum(each * l_skewness, axis=0) for each in (usual, surplus)),
    ]
    third = np.sum(shares**1.5 * skewness / np.sqrt(sizes), axis=0)
    return Summary(
        np.tile(mean_of(first) - mean_of(second), (2, 1)),
        np.sqrt(variances.sum(axis=0)),
        1 / np.sum(usual**2 / (sizes - 1)),  # Welch's, if the variances were equal
        np.array(features),
        np.array([_expansion(side * third / 2, side * 2 * third, 1) for side in (-1, 1)]),
        _network_weight(np.sum(shares * kurtosis / sizes, axis=0)),
    )


def of_log_variance(values: Floats) -> Summary:
    """The lower limit is centred on the variance with divisor n, and the upper limit with n - 1."""
    n, (z, sd) = values.shape[1], _standardised(values)
    features, skewness, kurtosis = _features(z)
    tau, excess = np.sqrt(kurtosis - (n - 3) / (n - 1)), z * z - 1
    third, coupling = np.mean(excess * excess * excess, axis=1) / tau**3, skewness**2 / tau**3
    bias, pivot_skewness = (tau - third) / 2 + 2 * coupling, 3 * tau - 2 * third + 6 * coupling
    expansion = _expansion(bias - 1 / tau, pivot_skewness, n), _expansion(-bias, -pivot_skewness, n)
    centres = 2 * np.log(sd) + np.log([[1], [n / (n - 1)]])
    error = tau / np.sqrt(n)
    return Summary(
        centres, error, n - 1, features, np.array(expansion), _network_weight(kurtosis / n)
    )


SUMMARIES: dict[str, Callable[..., Summary]] = {
    "mean": of_mean,
    "variance": of_log_variance,
    "difference": of_difference,
}


def _standardised(values: Floats) -> tuple[Floats, Floats]:
    centred = deviations(np.sort(values, axis=1))
    sd = np.sqrt(np.mean(centred * centred, axis=1))
    return centred / sd[:, None], sd


def _features(z: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the features, skewness and kurtosis of sorted, standardised samples."""
    n, squares = z.shape[1], z * z
    skewness, kurtosis = np.mean(squares * z, axis=1), np.mean(squares * squares, axis=1)
    l2, l3, l4, l5 = (np.mean(z * weights, axis=1) for weights in _l_weights(n))
    top, bottom = np.log(z[:, -1]), np.log(-z[:, 0])
    high, low = np.array([z[:, -1] - z[:, -2], z[:, 1] - z[:, 0]]) / (z[:, -1] - z[:, 0])
    even = np.full(len(z), n**-0.25), np.log(kurtosis), l2, l4 / l2, top + bottom, high + low
    odd = np.arcsinh(skewness), l3 / l2, l5 / l2, top - bottom, high - low
    return np.array([*even, *odd]), skewness, kurtosis


def _l_weights(n: int) -> list[Floats]:
    """Return the order statistics' weights in the L-moments of orders 2 to 5 (Hosking 1990)."""
    x = 2.0 * np.arange(n) - (n - 1)
    weights = [np.ones(n), x / (n - 1)]
    for r in range(1, 4):
        following = (2 * r + 1) * x * weights[r] - r * (n + r) * weights[r - 1]
        weights.append(following / ((r + 1) * (n - r - 1)))
    return weights[1:]


def _expansion(bias: Floats, skewness: Floats, n: int) -> Floats:
    """Match c(z) = z + (bias + skewness × (z² - 1)/6)/√n, within bounds."""
    height, bend = (bias + skewness * (Z0**2 - 1) / 6) / Z0, skewness / 3
    return np.asarray(np.tanh(2 * np.array([height, bend * Z0, bend]) / np.sqrt(n)) / 2)


def _network_weight(kurtosis_over_n: Floats) -> Floats:
    return kurtosis_over_n / (kurtosis_over_n + _HALF_WEIGHT_AT)


def mirror(features: int) -> Floats:
    """Return, as a column, the factor ±1 by which each feature changes if the data are negated."""
    return np.where(np.arange(features) < features - features // 2, 1.0, -1.0)[:, None]


def parameters(summary: Summary, network: Network) -> Floats:
    """Return each side's three parameters. Features are clipped to their range in training.

    For a mean, the lower side is the upper side of the negated sample. For a variance, the network
    has outputs for both sides, which are averaged over the sample and the negated sample.
    """
    features = np.clip(summary.features, *network.ranges[:, :, None])
    units = np.array([features * mirror(len(features)), features])
    for layer in network.layers[:-1]:
        units = np.tanh(_affine(layer, units))
    outputs = _affine(network.layers[-1], units)
    if outputs.shape[1] > 3:
        outputs = outputs.mean(axis=0).reshape(2, 3, -1)
    return summary.expansion + summary.network_weight * outputs


def _affine(weights: Floats, inputs: Floats) -> Floats:
    """Avoid a matrix product, whose rounding depends on the batch."""
    terms = (row[:, None] * inputs[:, None, j] for j, row in enumerate(weights[1:]))
    return np.asarray(sum(terms, weights[0][:, None]))


def critical_values(sides: Floats, level: float, df: float) -> Floats:
    """Return (2, samples) values of c. Below the 50% level they fall linearly to 0."""
    (height, slope, bend), tail = sides.swapaxes(0, 1), (1 - level) / 2
    z, t = -ndtri(tail), -stdtrit(df, tail)
    beyond = max(z - Z0, 0)
    curve = min(z, Z0) * np.exp(height) + beyond * np.exp(slope) * exprel(bend * beyond)
    return np.asarray(t / z * curve)


def _prepare(setting: Setting) -> dict[str, str]:
    only_for({"mean", "variance", "sd", "mean_difference"}, _APPLIES_TO)(setting)
    if min(setting.sizes) < FEWEST:
        raise NotApplicableError(f"it needs at least {FEWEST} observations")
    if all(each.is_two_valued for each in setting.population.members):
        raise NotApplicableError(
            "it is unreliable on data with only two values (use `wilson` or `newcombe`)"
        )
    # As an option, this digest is part of the key of stored rows, so a refit recomputes them.
    return {"coefficients": hashlib.sha256(_GENERATED.encode()).hexdigest()[:16]}


@Rule(INTERVAL, prepare=_prepare, facts=Facts(_APPLIES_TO, "second order"))
def tuned(trials: Trials, level: float, **_: str) -> Result:
    """The estimate ± c standard errors, with each side's c a fitted function of the sample's shape.

    A variance is treated on the log scale. The function was fitted so that both tails have close to
    their nominal miss rate over real and synthetic populations. This is coverlab's own method, and
    it has not been peer-reviewed.
    """
    is_mean = trials.estimator.target in ("mean", "mean_difference")
    summary, sides = trials.once("tuned", lambda: _fitted(trials.samples.groups, is_mean))
    margins = critical_values(sides, level, summary.df) * summary.error
    ends = summary.centres + margins * [[-1], [1]]
    ends = np.where(trials.batch.constant, summary.centres, ends)
    limits = from_moment(Result(*(ends if is_mean else np.exp(ends))), trials.estimator)
    beyond = np.full(len(trials.samples), level > HIGHEST_LEVEL)
    return limits._replace(notes={"the level is above the fitted range": beyond})


def _fitted(groups: tuple[Floats, ...], is_mean: bool) -> tuple[Summary, Floats]:
    name = "difference" if groups[1:] else "mean" if is_mean else "variance"
    summary = SUMMARIES[name](*groups)
    return summary, parameters(summary, _NETWORKS[name])
