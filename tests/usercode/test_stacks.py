"""A user's estimand gives, to the last bit, what it gives in a plain loop."""

import json
import math
import random
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.random import normal
from scipy import special, stats

import coverlab
from coverlab.core.parts import definition_of
from coverlab.core.samples import Samples
from coverlab.estimands.evaluation import on_stacks
from coverlab.usercode.substitutes import SUMMARIES
from support import command, run, write_files


def resamples(values, count=300, seed=0):
    return values[np.random.default_rng(seed).integers(len(values), size=(count, len(values)))]


RNG = np.random.default_rng(0)
SKEWED = Samples.of(resamples(RNG.exponential(size=30)))
SCORES = Samples.of(RNG.integers(1, 6, (300, 10)))
FEW = Samples.of(RNG.choice([0.1, 0.1, 0.1, 0.7], (300, 6)))
ROWS = Samples.of(resamples(np.column_stack([RNG.normal(size=(12, 2)), np.arange(12) < 2])))
GROUPS = Samples.of(SKEWED.values, SCORES.values)


def part_of(function, **traits):
    return definition_of(coverlab.estimand(**traits)(function)).build()


def with_warnings(compute):
    with warnings.catch_warnings(record=True, action="always") as caught:
        values = compute()
    return values.tobytes(), {str(each.message) for each in caught if "raised" not in str(each)}


def plain_loop(function, samples):
    values = np.full(len(samples), np.nan)
    for row in range(len(samples)):
        with suppress(Exception):
            values[row] = function(samples.for_user(row))
    return values


def assert_as_plain(function, samples):
    """Return the share of the samples that ran on stacks."""
    part = part_of(function)
    estimates = with_warnings(lambda: part.estimate(samples))
    assert estimates == with_warnings(lambda: plain_loop(function, samples))
    _, left, reason = on_stacks(part.function, [samples], ())
    assert "different values" not in reason  # that check is a last resort
    return 1 - left.size / len(samples)


def gini(x):
    n = len(x)
    return (2 * np.arange(1, n + 1) - n - 1) @ np.sort(x) / (n * x.sum())


def noisy(x):
    return x[0] + normal()  # noqa: NPY002


def as_float(x):
    return float(x.mean())


def huber(x):
    centre = np.median(x)
    for _ in range(20):
        step = np.clip(x - centre, -1, 1).mean()
        centre += step
        if abs(step) < 1e-3:
            break
    return centre


def in_place(x):
    first = total = x.mean()
    total += 1
    deviations = x - first
    view = deviations[:5]
    deviations /= total
    deviations **= 2
    return view.sum() + first


def converted(x, power=2, *, shift=1):
    own = np.array(x, dtype=float)
    own += shift
    return math.exp(np.mean(np.asarray(x) / own) ** power)


def last_event(x):
    for value in x:
        if value > 4:
            last = value
    return last


def sorts_rarely(x):
    if x[0] == x[1] == 5:
        x.sort()
    return x[0]


def catches_everything(x):
    try:
        return x[x > 4].max() if x[0] > 2 else x[1]
    except:  # noqa: E722
        return 0.0


STACKED = [
    (lambda x: x.std(ddof=1) / np.mean(x), SKEWED),
    (gini, SKEWED),
    (lambda x: float(gini(x)) if x[0] > 3 else as_float(x), SCORES),
    (huber, SKEWED),
    (converted, SKEWED),
    (lambda x: (x > np.median(np.asarray(x))).mean(), SCORES),
    (lambda x: math.log(converted(x), 2) if math.sqrt(x.mean()) > 1 else math.pi, SKEWED),
    (lambda x: np.percentile(x, [0, 12.5, 50, 77, 100]) @ np.arange(5), SKEWED),
    (lambda x: np.median(x[1:]) * np.quantile(x, 1) + np.median(x[:1]), SKEWED),
    (in_place, SKEWED),
    (lambda x: np.subtract(*np.quantile(x, [0.75, 0.25])), SKEWED),
    (lambda x: x[x >= np.quantile(x, 0.9)].mean(), SKEWED),
    (lambda x: ((x - x.mean()) ** 3).mean() / x.var() ** 1.5, SKEWED),
    (lambda x: np.median(x[:, None] + x[None, :]) + special.ndtr(x).mean(), SKEWED),
    (lambda x: np.sort(x)[: int(np.sum(x > 0.5))].sum(), SKEWED),
    (lambda x: x[abs(x - x.mean()) <= 2 * x.std()].mean(), SCORES),
    (lambda x: len(x) // np.count_nonzero(x < 5), SCORES),
    (lambda x: np.argsort(x)[3], SCORES),
    (lambda x: np.median(np.where(x > 4, np.nan, x)), SCORES),
    (lambda x: max(x[0], sum(x[1:3])) + x[x.argmax() - 1], SCORES),
    (lambda x: x[0] if np.isscalar(x[0]) and x[1] > 4 else x[2], SCORES),
    (lambda x: x.mean() if isinstance(x, np.ndarray) else 0, SCORES),
    (sorts_rarely, SCORES),
    (catches_everything, SCORES),
    (lambda x: x.mean() / x.std() if x.std() > 0 else 0, FEW),
    (lambda rows: rows[:, 0].sum() / np.abs(rows[rows[:, 2] == 0, 1]).sum(), ROWS),
    (lambda rows: (rows.T @ rows)[0, 1] + rows.mean(axis=0)[1] + rows.sum(), ROWS),
    (lambda rows: np.corrcoef(rows[:, 0], rows[:, 1])[0, 1], ROWS),
    (lambda rows: np.corrcoef(rows[:, :2], rowvar=False).sum() + np.cov(rows.T)[1, 2], ROWS),
    (lambda x: np.cov(x[1:], x[:-1], bias=True)[0, 1] / np.cov(x, x[::-1], ddof=2)[1, 0], SKEWED),
    (lambda x: np.cov(x[:5], x[5:])[0, 1], SCORES),
    (lambda both: np.log(both[0].mean()) - np.concatenate(both).std(), GROUPS),
]
OTHERS = [
    (lambda x: len(x) // np.sum(x > 4), SCORES),
    (lambda x: np.sum(x > 2) ** 22, SCORES),
    (lambda x: x.mean() * math.log(len(x) ** 40), SCORES),
    (lambda x: x[x > 4].mean(), SCORES),
    (lambda x: int(x.mean() / x.std()), FEW),
    (lambda x: x.mean() / stats.iqr(x), SCORES),
    (lambda x: stats.mannwhitneyu(x[:4], x[4:8]).pvalue, SKEWED),
    (lambda x: (math.sqrt(x[0]) > 1) + (math.sqrt(x[1]) > 2), SCORES),
    (lambda x: math.log(x.min() - 1) + math.floor(x.mean()), SCORES),
    (lambda x: 1 / math.log(x[0]), SCORES),
    (lambda x: np.quantile(np.where(x > 4, np.inf, x), 0.7), SCORES),
    (lambda x: np.log(np.sort(x)[::-1]).sum(), SKEWED),
    (lambda x: len(set(x)) + math.sqrt(x.mean()), SCORES),
    (last_event, SCORES),
    (lambda x: np.corrcoef(x[:3], x[3:])[0, 1], FEW),
    (lambda x: np.cov(x) + np.corrcoef(x, np.arange(10))[0, 1], SCORES),
    (lambda x: max(as_float(x), 2.5), SCORES),
    (lambda x: max(map(float, x)), SCORES),
    (lambda rows: np.linalg.lstsq(rows[:, 1:], rows[:, 0])[0][1], ROWS),
]


@pytest.mark.parametrize(("function", "samples"), STACKED)
def test_masks_ties_and_branches_run_on_stacks(function, samples):
    assert assert_as_plain(function, samples) > 0.5


@pytest.mark.parametrize(("function", "samples"), OTHERS)
def test_values_errors_and_warnings_are_those_of_a_plain_loop(function, samples):
    assert_as_plain(function, samples)


# In these forms V stands for a vector, S for a scalar, and M for a matrix.
FORMS = {
    "V": "V + V; V * S; V - S; S / (1 + abs(V)); V ** 2; abs(V) ** 1.7; abs(V) ** 0.5; 1.5 ** V; "
    "np.exp(-abs(V)); np.log1p(abs(V)); np.tanh(V); np.sort(V); V[::-1]; np.cumsum(V); "
    "np.where(V > S, V, S); np.clip(V, S, 3); np.maximum(V, S); V[np.argsort(V)]; np.round(V, 1); "
    "V * np.arange(len(x)); (V >= S) * 1; V % 0.7; M.mean(axis=1); "
    "M.sum(axis=0); M @ V; V @ M; M[1]",
    "S": "V.mean(); V.sum(); V.std(); V.var(ddof=1); V.max(); np.ptp(V); np.median(V); V[2]; "
    "np.quantile(V, 0.3); np.percentile(V, [10, 90], method='hazen').sum(); V[1::2].sum(); "
    "V[V > S].sum(); V[V >= np.median(V)].mean(); V[(V < S) | (x == x[0])].std(); "
    "np.diff(V).prod(); "
    "(S if S > S else S); (S if (V > S).any() else 0.5 * S); max(S, S); V @ V; np.dot(V, V); "
    "S + S; S * S; S / S; S // 0.3; S ** 2; abs(S) ** 1.5; 2 ** np.tanh(S); np.sqrt(abs(S)); "
    "np.log(abs(S)); np.count_nonzero(V > S); np.sum(V == V[0]) ** 3; "
    "V[V.argmin()]; np.nanmean(V); "
    "np.average(V, weights=np.arange(len(x))); np.partition(V, 3)[3]; "
    "M.mean(); M.T.std(); np.median(M)",
    "M": "V[:, None] - V; V[None, :] * V[:, None]; abs(M); M.T; M + V; M * M.T; M @ M",
}
LEAVES = {"V": "x", "S": "x.mean()", "M": "x[:, None] + x"}


def expression(choose, sort, depth):
    if not depth:
        return f"({LEAVES[sort]})"
    form = choose(FORMS[sort].split("; "))
    written = (expression(choose, each, depth - 1) if each in FORMS else each for each in form)
    return f"({''.join(written)})"


@pytest.mark.parametrize("seed", range(4))
def test_generated_expressions_give_the_same_bits_stacked_and_plain(seed):
    choose, shares = random.Random(seed).choice, []
    for _ in range(60):
        source = expression(choose, "S", choose([1, 2, 3]))
        function = eval(f"lambda x: {source}", {"np": np})
        try:
            shares.append(assert_as_plain(function, choose([SKEWED, SCORES, FEW])[:120]))
        except AssertionError as error:
            raise AssertionError(source) from error
    assert np.mean(shares) > 0.6


SUMMARY_OPTIONS = {"trim_mean": ", 0.2", "pmean": ", p=2", "moment": ", 3", "kstat": ", 3"}
CALLS = [f"{name}(x{SUMMARY_OPTIONS.get(name, '')})" for name in sorted(SUMMARIES)]
CALLS += ["skew(x, 0, False)", "iqr(x[::-1], None, (10, 90))", "tmean(x, (0.2, 2))"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("call", CALLS)
def test_scipy_summaries_run_on_stacks_and_do_not_depend_on_the_batch(call):
    function = eval(f"lambda x: abs(stats.{call}) if x[0] < 2 else x[1]", {"stats": stats})
    values = SKEWED.values[:80].copy()
    values[3], values[20, 5] = 0.3, np.nan
    samples, part = Samples.of(values), part_of(function)
    together = part.estimate(samples)
    np.testing.assert_allclose(together, plain_loop(function, samples), 1e-13)
    alone = [part.estimate(samples[i : i + 1]).item() for i in range(len(samples))]
    np.testing.assert_array_equal(together, alone)
    assert on_stacks(part.function, [samples], ()).left.size < 25


def test_substitutes_reach_enclosed_names_and_your_own_data():
    from scipy.stats import skew

    def difference(a, b):
        calls.append(1)
        return skew(a) - skew(b)

    calls, groups = [], (SKEWED.values[0], SCORES.values[0])
    options = {"paired": False, "methods": "percentile", "resamples": 9999, "quiet": True}
    table = coverlab.interval(groups, difference, **options)
    assert len(calls) < 500
    assert table.estimate[0] == pytest.approx(difference(*groups), rel=1e-13)


def test_a_vector_is_stacked_too():
    calls = []

    def deciles(x):
        calls.append(1)
        return np.quantile(x - x.mean(), [0.1, 0.5, 0.9])

    estimates = part_of(deciles).adapted(None, SKEWED, as_vector=True).values(SKEWED)
    assert len(calls) < 10
    assert np.array_equal(estimates, [deciles(x) for x in SKEWED.values])


def test_a_function_with_an_axis_is_batched():
    shapes = Counter()

    def skew(x, axis):
        shapes[x.ndim] += 1
        return stats.skew(x, axis=axis)

    part = part_of(skew).probed(SKEWED)
    shapes.clear()
    np.testing.assert_allclose(part.estimate(SKEWED), stats.skew(SKEWED.values, axis=1), 0, 0)
    assert shapes == {2: 1}


@pytest.mark.parametrize(
    ("function", "samples"),
    [
        (lambda x, axis=None: x.mean(axis=axis) / x.std(), SKEWED),
        (lambda rows, axis=0: rows[:, 1].mean(axis=axis), ROWS),
    ],
)
def test_an_axis_that_does_not_batch_changes_nothing(function, samples):
    estimates = part_of(function).probed(samples).estimate(samples)
    assert np.array_equal(estimates, plain_loop(function, samples))


STUDY = {"population": "exponential", "n": 30, "methods": ["percentile", "bca"], "resamples": 99}
STUDY["replications"] = 60


def test_a_study_gives_the_limits_of_the_plain_function():
    def shortfall(x):
        return x[x >= np.quantile(x, 0.9)].mean()

    def one_at_a_time(x):
        return shortfall(np.array(x.tolist()))

    parts = [coverlab.estimand(truth={"exponential": 3.3})(x) for x in (shortfall, one_at_a_time)]
    rows = run(STUDY | {"estimand": parts}).replications.groupby("estimand")
    first, second = (each[["estimate", "conf_low", "conf_high"]].to_numpy() for _, each in rows)
    assert first.tobytes() == second.tobytes()


compiled_noise = numba.njit(lambda: np.random.normal())  # noqa: NPY002


@pytest.mark.parametrize("noise", [normal, compiled_noise], ids=["numpy", "numba"])
def test_random_numbers_in_a_rare_branch_are_seeded(noise):
    @coverlab.estimand(truth={"exponential": 1})
    def jittered(x):
        return x.mean() + (noise() if x.max() > 6.5 else 0)

    study = STUDY | {"estimand": jittered, "methods": "standard", "replications": 200}
    run(study, name="extended", replications=7)
    first, second = run(study, name="extended"), run(study, name="whole")
    assert first.replications.equals(second.replications)
    means = run(study | {"estimand": "mean"}, name="mean").replications["estimate"]
    assert 0 < (means != first.replications["estimate"]).sum() < 20


def test_numba_compiles_only_when_asked():
    def variation(x):
        if x[0] == 5:
            raise ValueError("too large")
        return x.std() / x.mean()

    with pytest.warns(UserWarning, match="ValueError: too large"):
        estimates = part_of(variation, numba=True).estimate(SCORES)
    np.testing.assert_allclose(estimates, plain_loop(variation, SCORES), 1e-12)


@pytest.mark.parametrize(
    ("function", "cause"),
    [(noisy, "random numbers"), (lambda x: stats.skew(x), "cannot compile")],
)
def test_what_numba_cannot_do_is_refused(function, cause):
    with pytest.raises(coverlab.RunError, match=cause):
        part_of(function, numba=True).estimate(SCORES)


def test_check_says_how_each_estimand_runs_and_why():
    plugin = """
        import math, coverlab
        estimand = coverlab.estimand(truth={"exponential": 1})

        @estimand
        def variation(x): return x.std() / x.mean()
        @estimand
        def root(x): return math.sqrt(float(x.mean()))
        @estimand
        def along(x, axis): return x.mean(axis)
    """
    study = STUDY | {"plugins": ["mine.py"], "estimand": ["variation", "root", "along"]}
    write_files({"mine.py": plugin})
    Path("study.yaml").write_text(json.dumps(study))
    said = " ".join(command("check", "study.yaml").out.split())
    assert "variation runs on stacks" in said
    assert "root runs as plain Python, one resample at a time, because it converts a number" in said
    assert "along is batched" in said


def test_a_function_for_scipy_works_on_your_own_data():
    def ratio(a, b, axis):
        dimensions.add(a.ndim)
        return a.mean(axis=axis) / b.mean(axis=axis)

    dimensions, groups = set(), (SKEWED.values[0], SCORES.values[0])
    options = {"paired": False, "methods": "percentile", "resamples": 999, "quiet": True}
    stacked = coverlab.interval(groups, ratio, **options)
    plain = coverlab.interval(groups, lambda a, b: a.mean() / b.mean(), **options)
    assert stacked[["lower", "upper"]].equals(plain[["lower", "upper"]])
    assert 2 in dimensions
    rows = ROWS.values[0]
    assert coverlab.interval(rows, np.ptp, methods="standard").estimate[0] == np.ptp(rows)
