"""The populations that the tuned interval is fitted on. The held-out ones are in configs/tuned.

A population is represented by its sampler, its mean and its variance.
"""

import functools

import numpy as np
from scipy import stats

from studies.real.columns import columns

REAL_SHARE = 0.75  # of the populations; the others are synthetic


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def from_scipy(frozen):
    return (lambda rng, size: frozen.rvs(size, random_state=rng)), *frozen.stats("mv")


def mixed(share, first, second):
    """Return a mixture that draws from `second` with probability `share`."""
    (draw_a, mean_a, var_a), (draw_b, mean_b, var_b) = first, second

    def draw(rng, size):
        return np.where(rng.random(size) < share, draw_b(rng, size), draw_a(rng, size))

    variance = (1 - share) * (var_a + share * (mean_a - mean_b) ** 2) + share * var_b
    return draw, mean_a + share * (mean_b - mean_a), variance


def gamma(rng, n):
    return from_scipy(stats.gamma(log_uniform(rng, 0.5, 40)))


def lognormal(rng, n):
    return from_scipy(stats.lognorm(rng.uniform(0.15, 1.1)))


def normal(rng, n):
    return from_scipy(stats.norm())


def student(rng, n):
    return from_scipy(stats.t(log_uniform(rng, 3, 30)))


def beta(rng, n):
    return from_scipy(stats.beta(log_uniform(rng, 0.6, 5), log_uniform(rng, 0.7, 10)))


def johnson(rng, n):
    return from_scipy(stats.johnsonsu(rng.uniform(0, 1.5), log_uniform(rng, 1.15, 4)))


def weibull(rng, n):
    return from_scipy(stats.weibull_min(log_uniform(rng, 0.7, 6)))


def inverse_gamma(rng, n):
    return from_scipy(stats.invgamma(log_uniform(rng, 4, 30)))


def two_normals(rng, n):
    second = stats.norm(rng.uniform(0, 4), log_uniform(rng, 0.7, 3.5))
    return mixed(log_uniform(rng, 0.05, 0.5), from_scipy(stats.norm()), from_scipy(second))


def counts(rng, n):
    mean = log_uniform(rng, max(0.3, 5 / n), 12)
    return from_scipy(
        [stats.poisson(mean), stats.geom(1 / (1 + mean)), stats.binom(14, mean / 25)][n % 3]
    )


def zero_heavy(rng, n):
    positive = (gamma, lognormal)[rng.integers(2)](rng, n)
    share = log_uniform(rng, min(max(0.03, 6 / n), 0.9), 0.9)
    return mixed(share, (lambda rng, size: 0.0, 0, 0), positive)


def two_valued(rng, n):
    return from_scipy(stats.bernoulli(rng.uniform(min(5 / n, 0.5), 0.5)))


@functools.cache
def fitting_set():
    return [(x - x.mean()) / x.std() for x in columns("fitting").values()]


def real(rng, n):
    values = fitting_set()[rng.integers(len(fitting_set()))]
    return (lambda rng, size: values[rng.integers(len(values), size=size)]), 0.0, 1.0


FAMILIES = {
    gamma: 11,
    lognormal: 13,
    normal: 6,
    student: 10,
    beta: 12,
    johnson: 8,
    weibull: 8,
    inverse_gamma: 6,
    two_normals: 6,
    counts: 12,
    zero_heavy: 7,
    two_valued: 1,
}  # in percent


def pair(rng):
    """Return a family, n, and a member's sampler, mean and variance."""
    family = rng.choice(list(FAMILIES), p=np.array(list(FAMILIES.values())) / 100)
    family = real if rng.random() < REAL_SHARE else family
    n = round(log_uniform(rng, 4.6, 200) if rng.random() < 0.85 else log_uniform(rng, 200, 1500))
    n = 16 if family is normal and n % 2 else n  # an n at which the width is limited
    return family, n, *family(rng, n)


def second_group(rng, family, n, *member):
    """Return a second group's size, sampler and mean. It usually has the first group's shape."""
    size = n if rng.random() < 0.4 else min(round(n * log_uniform(rng, 1, 6)), 1500)
    has_same_shape = family is normal or rng.random() < 0.6
    draw, mean, variance = member if has_same_shape else pair(rng)[2:]
    factor = np.sqrt(member[2] / variance) * (
        1 if rng.random() < 0.3 else log_uniform(rng, 0.4, 2.5)
    )
    return size, lambda rng, shape: factor * draw(rng, shape), factor * mean
