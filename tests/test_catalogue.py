"""Checks that every estimand, scheme, method and band in the catalogue must pass.

Each fast path must equal the estimator on the same resamples, written out, and each property that
a part declares must be true. A new part is checked as soon as the catalogue has it, on all the
`EXAMPLES` that it accepts. If it accepts none, its tests fail: add an example, or its options.

Only the first section uses coverlab's internals. The last one shows that each check can fail.
"""

import contextlib
import functools
import math
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import coverlab
from coverlab.core.samples import Samples
from coverlab.estimands.setting import Setting
from coverlab.spec.catalogue import Catalogue
from coverlab.trials.batch import Batch
from coverlab.trials.trials import SharedTrials
from support import build

# All use of internals


def names_of(category):
    return list(Catalogue().own(category))


def as_samples(case, groups):
    return Samples.of(*groups).named_like(named_samples(case.name))


@functools.cache
def named_samples(example):
    return EXAMPLES[example].population.example()


def drawn(population, n):
    """Return an array for each group, with the samples on the leading axis."""
    return population.draw(np.random.default_rng(0), SAMPLES, n).groups


def bound(case):
    """Return a case's setting as a study would bind it, or raise NotApplicableError."""
    population, samples = case.example.population, as_samples(case, case.groups)
    setting = Setting.bind(population, build("estimand", case.estimand), samples.sizes[0])
    setting = setting.adapted(samples, as_vector=True)
    setting.estimand.check(population, setting.n)
    return setting


def estimator(case):
    return bound(case).estimator


def limits_of(case, method, level=0.9, resamples=99, category="method"):
    """Return a method's or band's lower and upper limits, or raise NotApplicableError."""
    samples, setting = as_samples(case, case.groups), bound(case)
    prepared = build(category, method).bind(setting, resamples)
    shared = SharedTrials(Batch(samples, setting, (0,), range(len(samples))))
    with np.errstate(all="ignore"):
        return np.array(prepared.apply(prepared.trials(shared), level)[:2])


def estimand_declares(case):
    estimand, own = bound(case).estimand, estimator(case)
    return {
        "vector": not estimand.is_scalar,
        "estimator": bool(own),
        "range": estimand.valid_range,
        "formula": bool(own and own.se),
        "weights": bool(own and own.weighted),
        "smooth": bool(own and own.expansion),
        "influence": bool(own and own.influence),
    }


def scheme_declares(entry):
    scheme = build("scheme", entry)
    offers = {need.name for need in scheme.offers}
    return {
        "samples": "SAMPLES" in offers,
        "full size": "FULL_SIZE" in offers,
        "iid": "IID" in offers,
        "recentres": scheme.recentres,
        "clusters": scheme.takes_clusters,
    }


def method_declares(entry):
    facts = build("method", entry).rule.facts
    return {"range": facts.respects_range, "monotone maps": facts.respects_transformations}


def fewest_resamples(entry, level):
    return build("method", entry).resamples_needed(level)


def formula_errors(case, groups):
    return estimator(case).se(as_samples(case, groups))


def weighted_estimates(case, weights):
    """`weights` is (samples, sets of weights, observations)."""
    return estimator(case).weighted(as_samples(case, case.groups), weights)


def influence_values(case, groups):
    """Return each observation's influence value, divided by the size of its group."""
    return estimator(case).influence(as_samples(case, groups))


def orientation(case, groups, sample):
    """Return the ±1 that gives resamples the same sign convention as the sample of this number."""
    original = as_samples(case, case.groups)[sample : sample + 1]
    signs = estimator(case).orientation
    return signs(as_samples(case, groups), original) if signs else 1.0


def drawn_weights(trial):
    return drawn_tile(trial).weights


def block_starts(trial):
    """Return for each group which places of a resample start a block; None without blocks."""
    tile = drawn_tile(trial)
    if not hasattr(tile, "starts"):
        return None
    return [np.broadcast_to(each, (*tile.shape, each.shape[2])) for each in tile.starts]


def drawn_tile(trial):
    plan = trial._trials.resampling()
    return plan.scheme.draw(plan.samples, plan.streams, plan.span)


def jackknife_errors(trial):
    """Return the resamples' errors as a method gets them, and from the written resamples."""
    trials = trial._trials
    written = trials.resampling().each(lambda x: trials._written_jackknife_errors(x.resamples))
    return trials.replicate_errors("jackknife"), written


def spoil_the_mean(monkeypatch, path):
    """Make one of the fast paths of `mean` wrong by a factor of 1.001."""
    member, change = {
        "replicates": ("kernel", lambda x: x._replace(values=x.values * 1.001)),
        "errors": ("kernel", lambda x: x._replace(errors=x.errors * 1.001)),
        "jackknife": ("jackknife", lambda x: x * 1.001),
        "jackknife errors": ("jackknife_factor", lambda x: x * 1.001),
        "weights": ("weighted", lambda x: x * 1.001),
        "influence": ("influence", lambda x: x * 1.001),
        "second derivatives": ("expansion", lambda x: replace(x, bias=x.bias + 0.001)),
    }[path]
    mean = type(build("estimand", "mean"))
    right = getattr(mean, member)
    monkeypatch.setattr(mean, member, lambda *args, **options: change(right(*args, **options)))


# The examples, and the parts that go with each

SAMPLES = 4
SKEWED = {"name": "gamma", "a": 3}
BINARY = {"name": "bernoulli", "p": 0.5}
COVARIANCE = [[4, 2, 1], [2, 2, 1], [1, 1, 1]]


@dataclass(frozen=True)
class Example:
    """Some samples of a population. In clusters, the first column holds the labels."""

    entry: object
    n: int
    is_binary: bool = False
    has_clusters: bool = False

    @functools.cached_property
    def population(self):
        return build("population", self.entry)

    @functools.cached_property
    def groups(self):
        groups = drawn(self.population, self.n)
        if not self.has_clusters:
            return groups
        rows = np.arange(groups[0].shape[1])  # in clusters of 5, which are cut to 2, 3, 4 or 5
        return (groups[0][:, rows % 5 < 2 + rows // 5 % 4],)


# In 21, 31, 51 or 81 values, the 0.3-quantile and the median are the same by the usual definitions.
EXAMPLES = {
    "skewed": Example(SKEWED, 21),
    "normal": Example({"name": "normal", "mean": 2}, 81),
    "binary": Example(BINARY, 31, is_binary=True),
    "groups": Example(
        {"name": "groups", "of": ["lognormal", {"name": "normal", "mean": 4}], "ratio": 31 / 21}, 21
    ),
    "binary groups": Example({"name": "groups", "of": [BINARY, BINARY]}, 31, is_binary=True),
    "pairs": Example({"name": "multivariate_normal", "mean": [1, 4], "cov": [[2, 1], [1, 1]]}, 21),
    "triples": Example({"name": "multivariate_normal", "cov": COVARIANCE}, 21),
    "clusters": Example({"name": "clustered", "size": 5, "icc": 0.3}, 15, has_clusters=True),
}

# An estimand is tried with each of its sets of options; by default, with none.
OPTIONS = {
    "variance": [{}, {"ddof": 1}],
    "sd": [{"ddof": 1}],
    "quantile": [{"p": 0.3}],
    "quantile_difference": [{"p": 0.3}],
    "curve_value": [
        {"at": 0.5, "degree": 2},
        {"at": 0.5, "fit": "loess"},
        {"at": 0.5, "fit": "kernel", "bandwidth": 1},
    ],
    "curve_contrast": [{"at": [0, 1], "weights": [-1, 1]}],
    "curve": [{"at": [0, 0.5, 1]}, {"at": [0, 1], "fit": "loess"}],
    "parameter": [{"truth": 0}],
}
METHOD_OPTIONS = {
    "bootstrap_t": [{}, {"se": "jackknife"}, {"se": "nested", "inner": 9}],
    "double": [{"inner": 49}],
}


@dataclass(frozen=True, eq=False)
class Case:
    """An estimand on an example's samples, or on other numbers of the same form."""

    name: str
    estimand: object
    other_groups: tuple = field(default=(), repr=False)

    @property
    def example(self):
        return EXAMPLES[self.name]

    @property
    def groups(self):
        return self.other_groups or self.example.groups

    def on(self, groups):
        return replace(self, other_groups=tuple(groups))

    def mapped(self, function):
        """Apply a function to all the values, but not to the labels of clusters."""
        groups = [function(group) for group in self.groups]
        if self.example.has_clusters:
            groups[0][..., 0] = self.groups[0][..., 0]
        return self.on(groups)


MEAN = Case("skewed", {"name": "mean"})
CLUSTER_MEAN = Case("clusters", {"name": "mean", "column": 2})


@functools.cache
def cases_of(estimand):
    """Return an estimand on each example that it accepts, or else on a column of that example."""
    cases = []
    for options in OPTIONS.get(estimand, [{}]):
        for name in EXAMPLES:
            columns = [{"column": 2}] if name in ("pairs", "clusters") else []
            for column in [{}, *columns]:
                case = Case(name, {"name": estimand, **options, **column})
                with contextlib.suppress(coverlab.NotApplicableError, coverlab.InputError):
                    estimator(case)
                    cases.append(case)
                    break
    return cases


@functools.cache
def all_cases():
    return [case for estimand in names_of("estimand") for case in cases_of(estimand)]


def entries_of(method):
    return [{"name": method, **options} for options in METHOD_OPTIONS.get(method, [{}])]


def trial_of(case, scheme="iid", resamples=20):
    """Return what a batched plugin sees of a case, or raise NotApplicableError."""
    seen = []

    def spy(trial, level):
        seen.append(trial)
        return trial.estimate, trial.estimate

    category = "band" if estimand_declares(case)["vector"] else "method"
    entry = {"name": getattr(coverlab, category)(batched=True)(spy), "scheme": scheme}
    limits_of(case, entry, resamples=resamples, category=category)
    return seen[0]


def is_accepted(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except coverlab.NotApplicableError:
        return False
    return True


def check_each(check, cases, *arguments):
    """Apply a check to some cases, of which there must be at least one."""
    assert cases, "No example suits this part. Add one to EXAMPLES, or its options to OPTIONS."
    for case in cases:
        try:
            with np.errstate(all="ignore"):
                check(case, *arguments)
        except Exception as error:
            error.add_note(f"in {case} {arguments}")
            raise


def with_estimator(cases):
    return [case for case in cases if estimand_declares(case)["estimator"]]


# Plain NumPy


def assert_same(actual, expected, rtol=1e-8):
    """Compare to a share of the typical size, since a single value may be near 0."""
    assert np.isnan(expected).mean() < 0.5, "Most values are missing, so little is compared."
    typical = np.median(np.abs(np.nan_to_num(expected, posinf=0, neginf=0)))
    assert_allclose(actual, expected, rtol=rtol, atol=rtol * typical + 1e-14)


def statistic(trial, groups):
    return trial.statistic(tuple(groups) if len(groups) > 1 else groups[0])


def written_resamples(trial):
    """Return a list of resamples for each sample. A resample is a tuple of groups."""
    resamples = trial.resamples
    if isinstance(resamples, tuple):
        return [list(zip(*groups, strict=True)) for groups in zip(*resamples, strict=True)]
    return [[(np.asarray(one, float),) for one in of_sample] for of_sample in resamples]


def on_each_resample(function, trial):
    """Call `function(groups, sample's number)` on resamples; singly if their sizes differ."""
    values = []
    for number, resamples in enumerate(written_resamples(trial)):
        are_alike = len({len(one[0]) for one in resamples}) == 1
        batches = [resamples] if are_alike else [[one] for one in resamples]
        stacked = ([np.stack(group) for group in zip(*batch, strict=True)] for batch in batches)
        values.append(np.concatenate([function(groups, number) for groups in stacked]))
    return np.array(values)


def jackknife(trial, groups, by_cluster=False):
    if by_cluster:
        labels = groups[0][0, :, 0]
        without = [[groups[0][:, labels != label]] for label in np.unique(labels)]
    else:
        without = [
            [np.delete(x, i, axis=1) if x is group else x for x in groups]
            for group in groups
            for i in range(group.shape[1])
        ]
    return np.stack([statistic(trial, each) for each in without], axis=1)


def totals_by(labels, values):
    """Add up each row of values within the labels in the same row of `labels`."""
    pairs = zip(labels.astype(int), values, strict=True)
    return np.array([np.bincount(*pair, minlength=labels.shape[1] + 1) for pair in pairs])


def equal_weights(case):
    sizes = [group.shape[1] for group in case.groups]
    return np.repeat(1 / np.array(sizes), sizes)


def plain_twin(case):
    """Return a case with the same estimator as a plugin, for which there are no fast paths."""
    trial, weighted = trial_of(case), None
    if estimand_declares(case)["smooth"]:

        def weighted(sample, weights):
            groups = sample if isinstance(sample, tuple) else (sample,)
            weights = np.hstack(weights) if isinstance(weights, tuple) else weights
            return weighted_estimates(case.on(groups), weights[:, None])[:, 0]

    @coverlab.estimand(batched=True, weighted=weighted)
    def twin(sample):
        return trial.statistic(sample)

    columns = {"column": [1, 2, 3][: case.groups[0].shape[2]]} if case.groups[0].ndim > 2 else {}
    return replace(case, estimand={"name": twin, **columns})


# Fast paths


def check_resamples(case, scheme):
    """Replicates and their standard errors are those of the resamples, written out."""
    trial, declared = trial_of(case, scheme), scheme_declares(scheme)
    if not declared["samples"]:
        assert not is_accepted(lambda: trial.resamples)
        assert_same(trial.replicates, weighted_estimates(case, drawn_weights(trial)))
        return

    def estimates(groups, sample):
        return statistic(trial, groups) * orientation(case, groups, sample)

    values, scale = on_each_resample(estimates, trial), 1
    # An empty cell gives a sample no odds ratio, but gives a resample 0 or infinity.
    compared = ~np.isnan(values) if case.estimand["name"] == "odds_ratio" else ...
    if declared["recentres"]:  # as t + scale × (t* - centre)
        size = len(written_resamples(trial)[0][0][0]) / case.groups[0].shape[1]
        scale = size ** (1 if case.estimand["name"] == "maximum" else 0.5)
        offsets = np.nanmedian(trial.replicates - scale * values, axis=1, keepdims=True)
        values = scale * values + offsets
    assert np.isfinite(values).any()
    assert_same(trial.replicates[compared], values[compared])
    errors = plain_errors(case, trial, declared["clusters"])
    if errors is not None:
        assert_same(trial.replicate_se[compared], scale * errors[compared])


def plain_errors(case, trial, by_cluster):
    """Return each resample's formula standard error, or None if there is no formula."""
    declared, starts = estimand_declares(case), block_starts(trial)

    def of_observations(groups, sample):
        return formula_errors(case, groups)

    def of_clusters(groups, sample):
        return np.linalg.norm(totals_by(groups[0][..., 0], influence_values(case, groups)), axis=1)

    def of_blocks(groups, sample):
        """For k blocks of one length, the variance is k/(k - 1) times their squared totals."""
        effects = np.split(influence_values(case, groups), [groups[0].shape[1]], axis=1)
        variance = 0
        for own_starts, own_effects in zip(starts, effects, strict=False):
            blocks = own_starts[sample].cumsum(axis=1)
            shares = totals_by(blocks, np.ones(blocks.shape)) / blocks.shape[1]
            squares = np.sum(totals_by(blocks, own_effects) ** 2, axis=1)
            divisor = 1 - np.sum(shares**2, axis=1)
            variance = variance + np.where(divisor > 0, squares / divisor, 0)
        return np.sqrt(variance)

    if by_cluster or starts:
        formula = of_clusters if by_cluster else of_blocks
        return on_each_resample(formula, trial) if declared["influence"] else None
    return on_each_resample(of_observations, trial) if declared["formula"] else None


def check_vector_resamples(case, scheme):
    trial = trial_of(case, scheme)
    if case.estimand["name"] == "cdf":  # its components are the steps of the sample's own cdf
        steps = np.sort(trial.sample)[:, None, None]
        expected = np.mean(trial.resamples[..., None] <= steps, axis=2)
        assert_same(trial.replicates[..., 1:], expected)
    else:
        expected = on_each_resample(lambda groups, _: trial_of(case.on(groups)).estimate, trial)
        expected[np.isnan(expected).any(axis=2)] = np.nan
        assert_same(trial.replicates, expected)


def check_jackknife(case):
    for scheme in ["iid", "cluster"] if case.example.has_clusters else ["iid"]:
        trial = trial_of(case, scheme)
        assert_same(trial.estimate, statistic(trial, case.groups))
        assert_same(trial.jackknife, jackknife(trial, case.groups, scheme == "cluster"))


def check_weights(case):
    """Weights in proportion to a resample's counts give the estimate on that resample."""
    declared, rng = estimand_declares(case), np.random.default_rng(1)
    sizes = [group.shape[1] for group in case.groups]
    picks = [rng.integers(n, size=(10, n)) for n in sizes]
    counts = [totals_by(x, np.ones(x.shape))[:, :-1] / x.shape[1] for x in picks]
    weights = np.tile(np.hstack(counts), (SAMPLES, 1, 1))
    resamples = [group[:, x] for group, x in zip(case.groups, picks, strict=True)]
    expected = statistic(trial_of(case), resamples)
    if declared["smooth"]:
        assert_same(weighted_estimates(case, weights), expected)
    if is_accepted(limits_of, case, {"name": "percentile", "scheme": "bayesian"}):
        assert_same(weighted_estimates(case, weights), expected)


def check_influence(case):
    """Influence values are the weighted form's derivatives, and add up to the standard error."""
    declared, equal = estimand_declares(case), equal_weights(case)
    if not declared["influence"]:
        return
    effects = influence_values(case, case.groups)
    if declared["smooth"]:
        group = np.repeat(range(len(case.groups)), [x.shape[1] for x in case.groups])
        toward = np.eye(len(equal)) - equal * (group == group[:, None])
        up, down = (
            weighted_estimates(case, np.tile(equal + step * toward, (SAMPLES, 1, 1)))
            for step in (1e-6, -1e-6)
        )
        assert_same(effects, equal * (up - down) / 2e-6, rtol=1e-6)
    # A formula may divide by n or by n - 1.
    plug_in, unbiased = (np.sqrt(np.sum(effects**2 / x, axis=1)) for x in (1, 1 - equal))
    se = trial_of(case).se
    assert_same(se, plug_in if np.allclose(se, plug_in, rtol=1e-8, atol=0) else unbiased)


def check_against_twin(case):
    """Inner loops and derivatives give the same limits as for a plugin with the same estimator.

    The kernel of `double` draws inner resamples in its own way: see methods/test_double.py.
    """
    twin = plain_twin(case)
    for method in [
        {"name": "bootstrap_t", "se": "jackknife"},
        {"name": "bootstrap_t", "se": "nested", "inner": 9},
    ]:
        assert_same(*(limits_of(each, method, 0.8, resamples=19) for each in (case, twin)))
    if estimand_declares(case)["smooth"]:
        assert_same(limits_of(case, "abc"), limits_of(twin, "abc"), rtol=1e-5)


@pytest.mark.parametrize("scheme", names_of("scheme"))
def test_replicates_and_their_errors_are_those_of_the_written_resamples(scheme):
    cases = [case for case in with_estimator(all_cases()) if is_accepted(trial_of, case, scheme)]
    if scheme == "smoothed":  # see the next test
        cases = [case for case in cases if case.estimand["name"] != "odds_ratio"]
    check_each(check_resamples, cases, scheme)


def with_outliers(values, factors=(1e9, 1e4)):
    values = values.copy()
    values[:, :2] *= np.reshape(factors, (2, *[1] * (values.ndim - 2)))
    return values


def check_jackknife_errors(case, scheme, may_have_more=False):
    quick, written = jackknife_errors(trial_of(case, scheme, resamples=70))
    compared = ~np.isnan(written) if may_have_more else ...
    assert_allclose(quick[compared], written[compared], rtol=1e-5)


@pytest.mark.parametrize("scheme", ["iid", "m_out_of_n", "subsampling", "cluster"])
@pytest.mark.parametrize("change", [np.copy, np.round, with_outliers, lambda x: x + 1e6])
def test_jackknife_errors_from_sums_keep_their_digits(scheme, change):
    """An outlier makes predictors nearly collinear, which the sample's own basis undoes."""
    cases = [x if x.example.is_binary else x.mapped(change) for x in with_estimator(all_cases())]
    cases = [case for case in cases if is_accepted(trial_of, case, scheme)]
    check_each(check_jackknife_errors, cases, scheme, change is with_outliers)


def test_a_ratio_without_its_outlier_keeps_its_digits():
    cases = [x.mapped(lambda y: with_outliers(y, (1e15, 1))) for x in cases_of("ratio")]
    check_each(check_jackknife_errors, cases, "iid")


def test_smoothing_is_refused_for_an_odds_ratio():
    (case,) = cases_of("odds_ratio")
    assert not is_accepted(limits_of, case, {"name": "percentile", "scheme": "smoothed"})


def check_estimand(case):
    declared = estimand_declares(case)
    if declared["vector"]:
        check_vector_resamples(case, "iid")
    elif not declared["estimator"]:
        assert not is_accepted(limits_of, case, "percentile")
    else:
        check_jackknife(case)
        check_weights(case)
        check_influence(case)
        check_estimand_range(case)
        if not case.example.has_clusters:
            check_against_twin(case)


@pytest.mark.parametrize("estimand", names_of("estimand"))
def test_an_estimands_fast_paths_and_declarations(estimand):
    check_each(check_estimand, cases_of(estimand))


# Declared properties


def assert_within(values, low, high):
    assert np.isfinite(values).any()
    assert not ((values < low) | (values > high)).any(), f"Some are outside [{low}, {high}]."


def check_estimand_range(case):
    trial = trial_of(case, resamples=99)
    for values in (trial.estimate, trial.replicates, trial.jackknife):
        assert_within(values, *estimand_declares(case)["range"])


def units_in(group, by_cluster):
    """Return something that identifies each observation, or each cluster."""
    if not by_cluster:
        return [row.tobytes() for row in group]
    return [group[group[:, 0] == label, 1:].tobytes() for label in np.unique(group[:, 0])]


def check_scheme(case, scheme):
    declared = scheme_declares(scheme)
    assert case.example.has_clusters or not declared["clusters"]
    trial = trial_of(case, scheme, resamples=200)
    assert declared["samples"] == is_accepted(lambda: trial.resamples)
    if not declared["samples"]:
        return
    for place, group in enumerate(case.groups):
        units = units_in(group[0], declared["clusters"])
        draws = [units_in(one[place], declared["clusters"]) for one in written_resamples(trial)[0]]
        assert declared["full size"] == all(len(each) == len(units) for each in draws)
        if declared["iid"]:
            assert_independent_draws(units, draws)


def assert_independent_draws(units, draws):
    """Each draw is uniform on the units, and so is the step from one draw to the next."""
    assert {unit for each in draws for unit in each} <= set(units)
    picks = np.array([[units.index(unit) for unit in each] for each in draws])
    for values in (picks, np.diff(picks) % len(units)):
        counts = np.bincount(values.ravel(), minlength=len(units))
        assert stats.chisquare(counts).pvalue > 1e-5, "The draws are not uniform and independent."


@pytest.mark.parametrize("scheme", names_of("scheme"))
def test_a_scheme_draws_what_it_declares(scheme):
    one_for_each_example = {
        case.name: case
        for case in with_estimator(all_cases())
        if not case.example.is_binary and is_accepted(trial_of, case, scheme)
    }
    check_each(check_scheme, list(one_for_each_example.values()), scheme)


def check_nesting(case, method, category="method"):
    narrow, wide = (limits_of(case, method, level, category=category) for level in (0.8, 0.95))
    assert np.isfinite(narrow).any()
    rounding = 1e-12 * np.nanmax(np.abs(narrow))
    assert not (wide[0] > narrow[0] + rounding).any()
    assert not (wide[1] < narrow[1] - rounding).any()


@functools.cache
def linear_maps(case):
    """Return the shifted, scaled and negated data on which the estimator changes by a line.

    No estimand declares its lines, so each is fitted to the estimates on some resamples.
    """
    functions = [lambda x: x + 3, lambda x: x / 8, np.negative]
    if case.groups[0].ndim == 3:  # the response alone, since a curve is evaluated at a fixed x
        functions.append(lambda x: np.concatenate([x[..., :-1], 3 - x[..., -1:] / 8], axis=2))
    before, maps = trial_of(case).replicates, []
    for function in [lambda x: 1 - x] if case.example.is_binary else functions:
        mapped = case.mapped(function)
        after = trial_of(mapped).replicates
        x, y = (each[np.isfinite(before + after)] for each in (before, after))
        if np.ptp(x):
            slope, intercept = np.polyfit(x, y, 1)
            if np.allclose(y, intercept + slope * x, rtol=0, atol=1e-9 * np.ptp(y)):
                maps.append((mapped, slope, intercept))
    return maps


def check_equivariance(case, method, may_reverse=True):
    """If a change of the data maps the estimator by a line, it maps the limits by that line."""
    limits = limits_of(case, method)
    for mapped, slope, intercept in linear_maps(case):
        if slope > 0 or may_reverse:
            expected = intercept + slope * (limits if slope > 0 else limits[::-1])
            assert_same(limits_of(mapped, method), expected, rtol=1e-6)


def test_every_estimator_follows_some_change_of_units():
    """Otherwise `check_equivariance` would compare nothing. Zeros and ones have no units."""
    assert [slope for _, slope, _ in linear_maps(MEAN)] == pytest.approx([1, 1 / 8, -1])
    cases = [case for case in with_estimator(all_cases()) if not case.example.is_binary]
    assert [case for case in cases if not linear_maps(case)] == []


def check_fewest_resamples(case, method):
    if fewest := fewest_resamples(method, 0.9):
        assert not np.isnan(limits_of(case, method, 0.9, resamples=fewest)).all()


def cases_for(method, category="method"):
    return [case for case in all_cases() if is_accepted(limits_of, case, method, category=category)]


def check_method(case, method):
    """Parts do not declare nesting and equivariance. All methods have them, with three exceptions.

    `hulc` splits the sample differently at each level. The weights of `abc` can pass the largest
    variance of zeros and ones, and its z0 = Φ⁻¹(2Φ(a)Φ(-γ)) changes size when a and γ change sign.
    """
    name = method["name"]
    if name != "hulc" and not (name == "abc" and case.example.is_binary):
        check_nesting(case, method)
    check_equivariance(case, method, may_reverse=name != "abc")
    check_fewest_resamples(case, method)


@pytest.mark.parametrize("method", names_of("method"))
def test_limits_nest_and_follow_shifts_scales_and_signs(method):
    for entry in entries_of(method):
        check_each(check_method, cases_for(entry), entry)


@pytest.mark.parametrize("band", names_of("band"))
def test_bands_nest(band):
    check_each(check_nesting, cases_for(band, "band"), band, "band")


def possible_values(case):
    """Return the estimand's declared range, or a narrower one that the example implies."""
    name = case.estimand["name"]
    if case.example.is_binary and name in ("mean", "median", "quantile", "mean_difference"):
        return -1 if name == "mean_difference" else 0, 1
    return estimand_declares(case)["range"]


def near_the_edge(case):
    """Return it on few observations, where limits that can leave the range mostly do."""
    if case.example.is_binary:  # the first group has a single one, and a second has a single zero
        ones = np.tile(np.eye(1, case.groups[0].shape[1]), (SAMPLES, 1))
        return case.on([ones, 1 - ones][: len(case.groups)])
    return case if case.example.has_clusters else case.on(x[:, :8] for x in case.groups)


def check_range(case, method):
    limits = [limits_of(each, method, 0.95) for each in (case, near_the_edge(case))]
    assert_within(np.array(limits), *possible_values(case))


def bounded(cases):
    return [case for case in cases if np.isfinite(possible_values(case)).any()]


@pytest.mark.parametrize("method", [x for x in names_of("method") if method_declares(x)["range"]])
def test_a_method_that_declares_so_stays_in_range(method):
    for entry in entries_of(method):
        check_each(check_range, bounded(cases_for(entry)), entry)


def test_a_scheme_that_recentres_can_move_a_limit_out_of_range():
    """The catalogue's page says that a method's declaration does not hold for such a scheme."""
    method = {"name": "percentile", "scheme": "moving_block"}
    with pytest.raises(AssertionError):
        check_each(check_range, bounded(cases_for(method)), method)


def monotone_maps(method):
    """Return pairs of cases, each with the function that maps the first estimator to the second."""
    # This median is one of the values at every size, so the map commutes with it.
    skewed = Case("skewed", {"name": "quantile", "p": 0.5, "definition": "inverted_cdf"})
    proportion = Case("binary", {"name": "mean"})
    triples = [
        (Case("normal", {"name": "mean"}), Case("normal", {"name": "exp_mean"}), np.exp),
        (Case("normal", {"name": "variance"}), Case("normal", {"name": "sd"}), np.sqrt),
        (skewed, skewed.mapped(np.log), np.log),
        # No other estimand is a function of a proportion, so a rule for those has just this map.
        (proportion, proportion.mapped(lambda x: 1 - x), lambda limits: 1 - limits[::-1]),
    ]
    return [each for each in triples if all(is_accepted(limits_of, x, method) for x in each[:2])]


def check_monotone_map(triple, method):
    first, second, function = triple
    before, after = (limits_of(case, method, resamples=999) for case in (first, second))
    if method["name"] == "bca":  # a map changes the jackknife's acceleration a little
        assert np.all(np.abs(after - function(before)) < 0.05 * np.ptp(after, axis=0))
        return
    assert_same(after, function(before), rtol=1e-5 if method["name"] == "abc" else 1e-8)


@pytest.mark.parametrize(
    "method", [name for name in names_of("method") if method_declares(name)["monotone maps"]]
)
def test_a_method_that_declares_so_respects_monotone_maps(method):
    for entry in entries_of(method):
        check_each(check_monotone_map, monotone_maps(entry), entry)


# Each check can fail


@pytest.mark.parametrize(
    ("path", "check"),
    [
        ("replicates", lambda: check_resamples(MEAN, "iid")),
        ("replicates", lambda: check_resamples(MEAN, "m_out_of_n")),
        ("replicates", lambda: check_against_twin(MEAN)),
        ("errors", lambda: check_resamples(MEAN, "iid")),
        ("influence", lambda: check_influence(MEAN)),
        ("jackknife", lambda: check_jackknife(MEAN)),
        ("jackknife errors", lambda: check_against_twin(MEAN)),
        ("second derivatives", lambda: check_against_twin(MEAN)),
        ("weights", lambda: check_weights(MEAN)),
        ("influence", lambda: check_resamples(MEAN, "stationary")),
        ("influence", lambda: check_resamples(CLUSTER_MEAN, "cluster")),
    ],
)
def test_a_wrong_fast_path_is_caught(path, check, monkeypatch):
    check()
    spoil_the_mean(monkeypatch, path)
    with pytest.raises(AssertionError, match="Not equal"):
        check()


@coverlab.estimand(valid_range=(0, math.inf))
def signed(x):
    return np.mean(x) - 3


@coverlab.estimand(batched=True)
def depends_on_its_batch(x):
    return np.quantile(x, [0.25, 0.75], axis=1).T + len(x)


@coverlab.scheme
def too_short(rng, sample):
    return rng.choice(sample, len(sample) - 1)


@coverlab.method(resampling=False)
def shrinking(trial, level):
    return trial.estimate - trial.se / level, trial.estimate + trial.se / level


@coverlab.method(resampling=False)
def fixed_width(trial, level):
    return trial.estimate - 1, trial.estimate + 1


@coverlab.method(resampling=False)
def relative_width(trial, level):
    return trial.estimate - abs(trial.estimate), trial.estimate + abs(trial.estimate)


@coverlab.method(resampling=False)
def lopsided(trial, level):
    return trial.estimate - trial.se, trial.estimate + 2 * trial.se


@coverlab.method(fewest_resamples=2)
def needs_more(trial, level):
    return trial.cut(0.05, 0.05)


@pytest.mark.parametrize(
    ("check", "arguments"),
    [
        (check_each, (check_estimand, [])),
        (check_estimand_range, (Case("skewed", {"name": signed}),)),
        (check_vector_resamples, (Case("skewed", {"name": depends_on_its_batch}), "iid")),
        (check_scheme, (MEAN, too_short)),
        (check_nesting, (MEAN, shrinking)),
        (check_equivariance, (MEAN, fixed_width)),
        (check_equivariance, (MEAN, relative_width)),
        (check_equivariance, (MEAN, lopsided)),
        (check_fewest_resamples, (MEAN, needs_more)),
        (check_range, (Case("binary", {"name": "mean"}), "wald")),
        (check_range, (Case("pairs", {"name": "correlation"}), "basic")),
        (check_monotone_map, (monotone_maps("basic")[0], {"name": "basic"})),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_false_property_is_caught(check, arguments):
    with pytest.raises(AssertionError):
        check(*arguments)


def test_blocks_that_claim_to_be_independent_draws_are_caught():
    trial = trial_of(MEAN, {"name": "circular_block", "length": 2}, resamples=200)
    with pytest.raises(AssertionError, match="independent"):
        assert_independent_draws(list(trial.sample[0]), trial.resamples[0])
