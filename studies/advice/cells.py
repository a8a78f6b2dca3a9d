"""The cells on which the advice is measured, and those on which its constants were chosen."""

from studies.real.columns import column


def mixture(label, weights, *of):
    return {"name": "mixture", "of": list(of), "weights": weights, "label": label}


def zeros_and(share, of, name):
    zero = {"name": "randint", "low": 0, "high": 1}
    return mixture(f"{1 - share:.0%} zeros and {name}", [1 - share, share], zero, of)


def groups(label, first, second, ratio=1):
    return {"name": "groups", "of": [first, second], "ratio": ratio, "label": label}


def binary(p, q, ratio=1):
    return groups(
        f"proportions {p} and {q}", *({"name": "bernoulli", "p": x} for x in (p, q)), ratio
    )


def grid(population, n, estimand="mean"):
    return {"population": population, "n": n, "estimand": estimand}


INVERSE_GAUSSIAN = {"name": "invgauss", "mu": 2, "label": "inverse Gaussian"}
CONTAMINATED = mixture("contaminated normal", [0.9, 0.1], "normal", {"name": "normal", "sd": 3})
COUNTS = {"name": "betabinom", "n": 12, "a": 1, "b": 3, "label": "beta-binomial"}
LOG_LOGISTIC = {"name": "fisk", "c": 2.5, "label": "log-logistic"}
CLUSTERS = {"name": "clustered", "icc": 0.4, "x_icc": 0.7}
UNEQUAL = CLUSTERS | {"size": {"name": "geom", "p": 0.12}, "label": "unequal clusters"}
SKEWED_PAIRS = {"name": "regression", "noise": "gumbel_r", "label": "skewed pairs"}

MEASURED = {
    "seed": 2718,
    "cells": [
        grid(["normal", INVERSE_GAUSSIAN, CONTAMINATED, COUNTS], [16, 36]),
        grid(["normal", INVERSE_GAUSSIAN, CONTAMINATED], 36, ["variance", "median"]),
        grid(LOG_LOGISTIC, [50, 200]),
        grid([zeros_and(x, LOG_LOGISTIC, "log-logistic") for x in (0.07, 0.5)], 200),
        grid(zeros_and(0.07, INVERSE_GAUSSIAN, "inverse Gaussian"), 200),
        grid(
            [
                groups("two normals", {"name": "normal", "sd": 2}, "normal", 2),
                groups("two inverse Gaussians", INVERSE_GAUSSIAN, INVERSE_GAUSSIAN, 3),
                binary(0.2, 0.05, 2),
            ],
            25,
            "mean_difference",
        ),
        grid([{"name": "bivariate_normal", "rho": 0.8}, SKEWED_PAIRS], 20, "paired_difference"),
        grid([CLUSTERS | {"size": 6, "label": "equal clusters"}, UNEQUAL], 15, "coefficient"),
        grid({"name": "ar1", "phi": [0.25, 0.6]}, 120),
    ],
}

BENCHMARK = {"population": {"name": "real", "set": "benchmark"}, "n": [10, 30, 100], "seed": 27}
# A person's costs in a year of the RAND Health Insurance Experiment.
HOSPITAL = column("sampleSelection", "RandHIE", "inpdol")
COSTS = [
    {"name": HOSPITAL[HOSPITAL > 0], "label": "hospital costs above 0"},
    {"name": column("Ecdat", "MedExp", "med"), "label": "all medical costs"},
]
# Each study with its number of samples. The benchmark's samples are pooled by band of skewness.
REAL = [
    (BENCHMARK | {"estimand": "mean"}, 12),
    (BENCHMARK | {"estimand": ["variance", "median"]}, 4),
    (grid(COSTS, [30, 100, 300], "mean") | {"seed": 27}, 120),
]

EXPLORED = {
    "seed": 31,
    "cells": [
        grid("normal", [12, 30]),
        grid({"name": "lognormal", "sigma": [0.5, 0.75, 1, 1.3]}, [20, 60]),
        grid({"name": "lognormal", "sigma": [1, 1.5]}, 200),
        grid([{"name": "gamma", "a": [0.5, 2]}, {"name": "lomax", "c": 3.5}, "t3"], 40),
        grid([zeros_and(x, "lognormal", "lognormal") for x in (0.08, 0.4)], 150),
        grid(groups("skewed", "lognormal", "exponential", 3), 20, "mean_difference"),
        grid({"name": "ar1", "phi": [0.3, 0.5, 0.8]}, 80),
        grid(["uniform", "laplace", {"name": "t", "df": 5}], [30, 150], "variance"),
    ],
}
