"""The time of one replication compared with the peers, and the time of each stage."""

import cProfile
import pstats
import statistics
import uuid
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import peers
from joblib import Parallel, delayed
from ours import marginal_seconds, study

from coverlab.core.streams import Streams
from coverlab.report.table import Table
from coverlab.runner.tasks import Task, Work
from coverlab.spec.cells import ESTIMATES
from coverlab.spec.plan import plan_of

REPEATS = 3
TWO = ["percentile", "bca"]
LOOP = "SciPy loop"
MEDIATION = {"name": "mediation", "a": 0.39, "b": 0.39}
CLUSTERS = {"name": "clustered", "size": 30, "icc": 0.5, "x_icc": 0.5}
WILD = study(
    population=CLUSTERS, n=30, estimand="coefficient", methods=["wild_restricted"], resamples=399
)
HC3 = study(
    population={
        "name": "regression",
        "predictors": ["lognormal"] * 4,
        "coefficients": [1, 1, 1, 1, 0],
    },
    n=40,
    estimand={"name": "coefficient", "term": 4},
    methods=[{"name": "robust_t", "errors": "hc3", "df": "normal"}],
)


def comparisons():
    """Yield our study's name and content, and each peer's timer by its name."""

    def loops(statistic, n=36):
        return {
            LOOP: partial(peers.scipy_loop, statistic, n),
            "NumPy loop": partial(peers.numpy_loop, statistic, n),
        }

    def compiled(for_tsbootstrap, for_foostrap, n=36):
        return {
            "tsbootstrap": partial(peers.tsbootstrap_loop, for_tsbootstrap, n),
            "foostrap": partial(peers.foostrap_loop, for_foostrap, n),
        }

    for n in (16, 36, 256):
        against = loops(np.mean, n) | compiled("mean", "mean", n)
        against["R boot"] = partial(peers.r_boot, n)
        if n == 16:
            against["SciPy on a stack"] = partial(peers.scipy_stacked, n)
        yield f"mean, six methods, n = {n}", study(n=n), against
    content = study(n=36, methods=TWO)
    yield "sd, n = 36", content | {"estimand": "sd"}, loops(np.std) | compiled("std", "std")
    against = loops(np.median) | compiled(("quantile", 0.5), "quantile")
    yield "median, n = 36", content | {"estimand": "median"}, against
    plugins = [str(Path(__file__).with_name("estimands.py"))]
    for name, estimand, statistic in (
        ("sd ÷ mean", "variation", peers.variation),
        ("IQR", "iqr", peers.interquartile_range),
        ("SciPy's skew", "skewness", peers.skewness),
    ):
        plain = content | {"plugins": plugins, "estimand": estimand}
        yield f"a plain function, {name}, n = 36", plain, loops(statistic)
    normal = {"name": "bivariate_normal", "rho": 0.5}
    content = study(population=normal, n=36, estimand="correlation", methods=TWO)
    yield "correlation, n = 36", content, {LOOP: partial(peers.scipy_correlation, 36)}
    content = study(population=MEDIATION, n=50, estimand="indirect_effect", methods=TWO)
    yield "indirect effect, n = 50", content, {LOOP: partial(peers.scipy_mediation, 50)}
    content = study(methods=[{"name": "bootstrap_t", "se": "nested"}])
    yield "nested bootstrap-t, n = 16", content, {"NumPy": partial(peers.numpy_nested, 16)}
    content = study(methods=[{"name": "double", "resamples": 999, "inner": 999}])
    against = {"NumPy": partial(peers.numpy_double_bootstrap, 16)}
    yield "double, 999 × 999, n = 16", content, against
    yield (
        "HC3, four predictors, n = 40",
        HC3,
        {"statsmodels": partial(peers.statsmodels_hc3, 40)},
    )
    against = {"wildboottest": peers.wildboottest_loop}
    yield "wild_restricted, 399 resamples, 30 clusters of 30", WILD, against
    content = {"population": "normal", "n": 200, "tests": "silverman", "resamples": 199}
    against = {"gaussian_kde loop": partial(peers.silverman_loop, 200)}
    yield "Silverman's test, 199 resamples, n = 200", content, against
    curve = {"name": "curve", "at": {"from": 0.1, "to": 0.9, "by": 0.04}, "fit": "loess"}
    content = {"population": {"name": "regression", "x": "uniform"}, "n": 100, "bands": "sup_t"}
    content["estimand"] = curve | {"span": 0.3}
    against = {"NumPy": partial(peers.numpy_band, 100)}
    yield "sup-t for loess at 21 points, n = 100", content, against


def _in_new_process(timer):
    """Time a peer in a new process, so that coverlab's memory allocations do not affect it."""
    # joblib starts new workers when their arguments differ.
    (seconds,) = Parallel(2, initializer=id, initargs=(uuid.uuid4(),))([delayed(timer)()])
    return seconds


def against_peers():
    rows = []
    for name, content, against in comparisons():
        timers = [partial(marginal_seconds, content)]
        timers += [partial(_in_new_process, timer) for timer in against.values()]
        # The timers alternate, so that a slow period of the machine affects all of them.
        ours, *theirs = zip(*([timer() for timer in timers] for _ in range(REPEATS)), strict=True)
        for peer, times in zip(against, theirs, strict=True):
            if None not in times:
                own, other = statistics.median(ours), statistics.median(times)
                ratio = f"{other / own:,.{1 if other < 100 * own else 0}f}×"
                rows.append([name, peer, f"{own * 1e6:,.0f}", f"{other * 1e6:,.0f}", ratio])
    header = ["our study", "against", "ours, µs", "theirs, µs", "faster by"]
    return Table("One replication", header, rows, text_columns=(0, 1))


def doing_nothing():
    """Time a user's functions that do almost nothing, so that all the cost is coverlab's."""
    plugins = [str(Path(__file__).with_name("idle.py"))]
    plain = study(population="normal", methods="limits", plugins=plugins)
    parameters = [{"name": "parameter", "label": label, "truth": 0} for label in "abc"]
    drawn = plain | {"estimand": {"name": "parameter", "label": "new"}}
    studies = {
        "a plain method that returns two numbers": plain,
        "a method that returns a Fit with an extra": plain | {"methods": "fit"},
        "one call for three parameters and two levels": plain
        | {"methods": "joint", "estimand": parameters, "level": [0.9, 0.95]},
        "a population that draws its true value": drawn | {"population": "drawn"},
        "a population that draws 100 targets": drawn
        | {"population": {"name": "drawn", "targets": 100}},
    }
    rows = []
    for name, content in studies.items():
        seconds = statistics.median(marginal_seconds(content) for _ in range(REPEATS))
        rows.append([name, f"{seconds * 1e6:.1f}"])
    return Table("Plugins that do nothing", ["study, at n = 16", "µs per replication"], rows)


def ten_times():
    groups = {"name": "groups", "of": ["normal", "exponential"]}
    auc = study(population=groups, n=100, estimand="auc", methods=["delong", "bca"])
    loess = {"name": "curve_value", "at": 0.5, "fit": "loess"}
    mediation = study(population=MEDIATION, n=50, estimand="indirect_effect", methods=TWO)
    band = {"name": "curve", "at": {"from": -1, "to": 1, "by": 0.1}, "fit": "loess"}
    studies = {
        "wild_restricted, from 30 clusters": WILD,
        "HC3, from n = 40": HC3,
        "indirect effect, from n = 50": mediation,
        "AUC, DeLong and BCa, from n = 100": auc,
        "loess, BCa, from n = 200": study(
            population="regression", n=200, estimand=loess, methods=TWO
        ),
        "sup-t band for loess, from n = 100": {
            "population": "regression",
            "n": 100,
            "estimand": band,
            "bands": "sup_t",
        },
    }
    pairs = {name: (x, x | {"n": 10 * x["n"]}) for name, x in studies.items()}
    larger = WILD | {"population": CLUSTERS | {"size": 300}}
    pairs["wild_restricted, from 30 rows a cluster"] = WILD, larger
    rows = []
    for name, pair in pairs.items():
        one, ten = map(marginal_seconds, pair)
        rows.append([name, f"{one * 1e6:,.0f}", f"{ten * 1e6:,.0f}", f"{ten / one:.1f}×"])
    return Table("Ten times the data", ["study", "µs", "µs with ten times the data", "ratio"], rows)


STAGES = {
    "drawing and summing resamples": {"generator.py", "sums.py", "undrawn.py"},
    "selecting ranks, and studentising": {"selection.py"},
    "other compiled passes over the replicates": {"moments.py", "summaries.py"},
}


def _stage_seconds(n, count=20_000):
    (planned,) = plan_of(study(n=n)).cells
    task = Task(
        (Work(planned.cell, (ESTIMATES, *(row.procedure for row in planned.rows))),), range(count)
    )
    replace(task, seconds=0)()
    profile = cProfile.Profile()
    profile.runcall(task)
    own = [(Path(file), times[2]) for (file, *_), times in pstats.Stats(profile).stats.items()]
    stages = [
        sum(
            seconds for file, seconds in own if file.parent.name == "kernels" and file.name in files
        )
        for files in STAGES.values()
    ]
    return np.array([*stages, sum(seconds for _, seconds in own) - sum(stages)]) / count


def where_time_goes():
    seconds = {n: _stage_seconds(n) for n in (16, 36)}
    rows = [
        [stage, *(text for n, each in seconds.items() for text in _both_units(each[i], n))]
        for i, stage in enumerate([*STAGES, "NumPy and Python, with the profiler's own cost"])
    ]
    streams, rng, size = (
        Streams.named(0).children(range(7)),
        np.random.default_rng(0),
        (7, 1999, 36),
    )
    bare, numpy = (
        statistics.median(peers.seconds_each(draw, 20) for _ in range(REPEATS))
        / np.prod(size)
        * 1e9
        for draw in (
            lambda: streams.indices(range(1999), 36, 36),
            lambda: rng.integers(36, size=size),
        )
    )
    note = f"The generator alone takes {bare:.2f} ns per draw; NumPy's takes {numpy:.1f} ns."
    header = ["stage", "n = 16, µs", "ns per draw", "n = 36, µs", "ns per draw"]
    return Table("Where the time goes", header, rows, [note])


def _both_units(seconds, n):
    return f"{seconds * 1e6:.1f}", f"{seconds / (n * peers.RESAMPLES) * 1e9:.2f}"
