"""How often `coverlab interval` reports dependence, for independent and for dependent rows.

`python studies/withheld.py [FILES]` prints the table in docs/findings/advice.md.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy import signal

from coverlab.own_data.planning import read_problem
from coverlab.own_data.request import Request

Y, XY, ARMS = {"column": ["y"]}, {"column": ["x", "y"]}, {"column": ["y"], "by": "arm"}


def series(rng, n, phi):
    return signal.lfilter([1], [1, -phi], rng.normal(size=n + 50))[50:]


def unrelated(rng, n=120, labels=(12,), outcome="normal", **options):
    """Independent rows. Each unused column has random labels, as text and as numbers in turn."""
    values = {
        "normal": rng.normal(size=n),
        "lognormal": rng.lognormal(sigma=1.5, size=n),
        "binary": rng.permutation(n) < n / 8,
    }
    frame = pd.DataFrame({"y": values[outcome] * 1})
    if options.get("by"):
        frame["arm"] = rng.permutation(np.arange(n) % 2)
    if "x" in options.get("column", ()):
        frame["x"] = np.sort(rng.lognormal(size=n))
        frame["y"] += frame.x
    for i, count in enumerate(labels):
        codes = rng.integers(count, size=n)
        frame[f"u{i}"] = codes if i % 2 else [f"k{x}" for x in codes]
    return frame, Y | options


def before_and_after(rng, subjects=15, rho=0.9):
    before, noise = rng.normal(size=(2, subjects))
    frame = pd.DataFrame({"subject": [f"s{i}" for i in range(subjects)] * 2})
    frame["visit"] = np.repeat(["before", "after"], subjects)
    frame["y"] = [*before, *(1 + rho * before + np.sqrt(1 - rho**2) * noise)]
    return frame, Y | {"by": "visit"}


def firms(rng, count=10, years=10, icc=0.5):
    frame = pd.DataFrame({"firm": np.repeat(range(count), years)})
    frame["year"] = np.tile(2000 + np.arange(years), count)
    effects, noise = rng.normal(size=count).repeat(years), rng.normal(size=len(frame))
    return frame.assign(y=np.sqrt(icc) * effects + np.sqrt(1 - icc) * noise), Y


def yearly(rng, n, phi):
    return pd.DataFrame({"year": 1000 + np.arange(n), "y": series(rng, n, phi)}), Y


SKEWED = partial(unrelated, labels=(8, 20, 60), outcome="lognormal")
UNRELATED = {
    "mean, 3 labels": partial(unrelated, labels=(3,)),
    "mean, 12 labels": unrelated,
    "mean, 12 labels, n = 30": partial(unrelated, n=30),
    "mean, 12 labels, n = 2,000": partial(unrelated, n=2000),
    "mean, 60 labels": partial(unrelated, labels=(60,)),
    "mean, ten columns": partial(unrelated, labels=range(8, 58, 5)),
    "lognormal mean": SKEWED,
    "lognormal median": partial(SKEWED, estimand="median"),
    "lognormal sd": partial(SKEWED, estimand="sd"),
    "lognormal difference of means": partial(SKEWED, **ARMS),
    "lognormal AUC": partial(SKEWED, estimand="auc", **ARMS),
    "lognormal slope, sorted by x": partial(SKEWED, estimand="coefficient", **XY),
    "lognormal correlation, sorted by x": partial(SKEWED, **XY),
    "proportion": partial(SKEWED, outcome="binary"),
    "odds ratio": partial(SKEWED, n=200, outcome="binary", estimand="odds_ratio", **ARMS),
    "two groups whose numbered rows are not pairs": partial(before_and_after, rho=0),
}
DEPENDENT = {
    "10 firms by 10 years, intraclass correlation 0.5": firms,
    "50 firms by 5 years, intraclass correlation 0.3": partial(firms, count=50, years=5, icc=0.3),
    "before and after, 15 subjects, correlation 0.9": before_and_after,
    "series, correlation 0.5, n = 100": partial(yearly, n=100, phi=0.5),
}
BORDERLINE = {
    "before and after, 15 subjects, correlation 0.6": partial(before_and_after, rho=0.6),
    "series, correlation 0.5, n = 50": partial(yearly, n=50, phi=0.5),
    "series, correlation 0.25, n = 120": partial(yearly, n=120, phi=0.25),
    "series, correlation 0.12, n = 1,000": partial(yearly, n=1000, phi=0.12),
}


def withheld(make, files):
    made = map(make, np.random.default_rng(2023).spawn(files))
    return sum(
        read_problem(Request(frame, **options)).question is not None for frame, options in made
    )


def main(files=2000):
    print("| files | withheld |\n|---|--:|")
    for name, make in (UNRELATED | DEPENDENT | BORDERLINE).items():
        share = withheld(make, int(files)) / int(files)
        print(f"| {name} | {share:.1%} ± {np.sqrt(share * (1 - share) / int(files)):.1%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
