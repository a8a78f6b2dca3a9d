"""Users' methods, estimands and populations."""

import math
import os
import shlex
import sys
import types
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import coverlab
from coverlab.spec.plan import plan_of
from coverlab.usercode.fingerprint import dependencies_of
from support import build, command, intervals, run

STUDY = {
    "population": "exponential",
    "n": 12,
    "estimand": "mean",
    "resamples": 199,
    "replications": 300,
}
RATES = ["miss_left", "miss_right", "failed", "coverage"]


def limits_of(results, method):
    rows = results.replications.query("method == @method")
    return rows[["conf_low", "conf_high"]].to_numpy()


def write(plugin, **changes):
    Path("mine.py").write_text("import numpy as np\nimport coverlab\n" + plugin)
    study = STUDY | {"plugins": "[mine.py]"} | changes
    Path("study.yaml").write_text("".join(f"{key}: {value}\n" for key, value in study.items()))


def run_file(*options):
    return command("run", "study.yaml", "--jobs", 1, "--no-report", *options)


@coverlab.method
def retyped(trial, level):
    ordered = np.sort(trial.replicates)
    k = math.floor((ordered.size + 1) * (1 - level) / 2 + 1e-9)
    return ordered[k - 1], ordered[-k]


@coverlab.method(batched=True)
def retyped_t(trials, level):
    assert np.allclose(trials.statistic(trials.resamples), trials.replicates)
    pivots = np.sort((trials.replicates - trials.estimate[:, None]) / trials.replicate_se)
    return trials.estimate - trials.se * pivots[:, -5], trials.estimate - trials.se * pivots[:, 4]


def test_retyped_rules_give_the_built_in_rows():
    results = run(STUDY | {"methods": [retyped, "percentile", retyped_t, "bootstrap_t"]})
    rows = results.summary.loc[:, "level":"side"]  # bare limits have no measures of an estimate
    assert rows.iloc[0].equals(rows.iloc[1])
    np.testing.assert_allclose(limits_of(results, "retyped_t"), limits_of(results, "bootstrap_t"))


def test_a_trial_offers_what_the_design_names_and_no_truth():
    seen = []

    @coverlab.method
    def spy(trial, level):
        assert trial.estimate == trial.statistic(trial.sample) == trial.sample.mean()
        assert trial.se == pytest.approx(stats.sem(trial.sample))
        assert trial.jackknife[0] == pytest.approx(trial.sample[1:].mean())
        assert trial.resamples.mean(axis=1) == pytest.approx(trial.replicates)
        assert stats.sem(trial.resamples, axis=1) == pytest.approx(trial.replicate_se)
        seen.extend(name for name in dir(trial) if "truth" in name or "population" in name)
        return trial.cut(0.025, 0.025)

    assert run(STUDY | {"methods": spy, "replications": 5}).summary.failed.item() == 0
    assert not seen


def plain_mean(sample):
    return sample.mean()


def batched_mean(samples):
    return samples.mean(axis=-1)


MEAN = {"truth": {"exponential": lambda mean: mean}}
FORMS = {"se": lambda x: stats.sem(x, axis=-1), "weighted": lambda x, w: (x * w).sum(axis=-1)}


@pytest.mark.parametrize(
    ("function", "traits", "methods"),
    [
        (plain_mean, {}, ["basic", "bca", {"name": "bootstrap_t", "inner": 3, "replications": 30}]),
        (plain_mean, {"numba": True}, ["bca", {"name": "bootstrap_t", "se": "nested"}]),
        (batched_mean, {"batched": True, **FORMS}, ["bca", "abc", "bootstrap_t"]),
    ],
    ids=["plain", "numba", "batched"],
)
def test_a_retyped_mean_gives_the_built_in_rates(function, traits, methods):
    mine = coverlab.estimand(**MEAN, **traits)(function)
    results = run(STUDY | {"estimand": ["mean", mine], "methods": methods})
    ours, theirs = (rows for _, rows in results.replications.groupby("estimand", sort=False))
    np.testing.assert_allclose(
        ours[["conf_low", "conf_high"]], theirs[["conf_low", "conf_high"]], 1e-7
    )
    assert results.summary.groupby("method")[RATES].nunique().eq(1).all(axis=None)


def test_a_compiled_estimand_takes_options():
    @coverlab.estimand(numba=True)
    def power_mean(sample, *, power=1.0, shift=0):
        return np.mean(sample**power) + shift

    data = np.arange(1.0, 9)
    limits = intervals(data, "percentile", {"name": power_mean, "shift": 1, "power": 2})
    assert limits.lower == pytest.approx(intervals(data**2, "percentile").lower + 1)


FLAKY = """
import warnings

@coverlab.method{batched}
def flaky(trial, level):
    first = trial.sample[..., 0]
    if np.any(first > 2):
        raise ValueError(f"too large: {{np.max(first)}}")
    warnings.warn("mind this")
    return np.where(first < 0.1, np.nan, 0), np.where((first > 1.5), -1, 9)
"""


@pytest.mark.parametrize("batched", ["", "(batched=True)"])
def test_failures_are_counted_by_reason_and_can_be_replayed(batched):
    write(FLAKY.format(batched=batched), methods="[bca, flaky]")
    ran = run_file()
    results = coverlab.load("results/study")
    first = build("population", "exponential").replications(0, 12, range(300)).values[:, 0]
    assert dict(results.notes.query("method == 'flaky' and failed")[["note", "count"]].values) == {
        "ValueError: too large: #": np.sum(first > 2),
        "the limits are reversed": np.sum((first > 1.5) & (first <= 2)),
        "a limit is NaN": np.sum(first < 0.1),
    }
    assert results.summary.iloc[0].equals(run(STUDY | {"methods": "bca"}, name="x").summary.iloc[0])
    assert (ran.status, ran.err.count("mind this")) == (0, 1)
    pasted = [line for line in ran.out.splitlines() if line.startswith("coverlab replay")]
    replayed = "".join(command(*shlex.split(line)[1:]).out for line in pasted)
    assert "mine.py" in replayed
    assert f"ValueError: too large: {first[first > 2][0]}" in replayed


@pytest.mark.parametrize(
    ("plugin", "changes"),
    [
        ("@coverlab.method\ndef bad(trial, level):", {"methods": "bad"}),
        ("@coverlab.method(batched=True)\ndef bad(trial, level):", {"methods": "bad"}),
        ("@coverlab.estimand\ndef bad(sample):", {"estimand": "bad"}),
        ("@coverlab.estimand(truth={'exponential': 1})\ndef bad(sample):", {"estimand": "bad"}),
        ("@coverlab.population\ndef bad(rng, n):", {"population": "bad"}),
    ],
    ids=range(5),
)
def test_a_plugin_that_always_raises_stops_the_run_with_its_traceback(plugin, changes):
    write(
        f"{plugin}\n    return missing_name\n",
        **{"methods": "bca", "replications": 10**6} | changes,
    )
    ran = run_file()
    assert ran.status == 1
    assert "return missing_name" in ran.err
    assert "NameError" in ran.err
    assert "/coverlab/" not in ran.err.replace(str(Path.cwd()), "")


def test_a_method_that_returns_no_pair_is_told_what_to_return():
    write("@coverlab.method\ndef bad(trial, level):\n    pass", methods="bad")
    assert "a method returns (lower, upper)" in run_file().err


def test_an_estimand_that_raises_on_some_resamples_has_them_left_out_and_counted():
    @coverlab.estimand(truth={"exponential": 1})
    def picky(sample):
        if np.ptp(sample) == 0:
            raise ValueError("constant")
        return sample.mean()

    results = run(STUDY | {"n": 3, "estimand": picky, "methods": "percentile", "replications": 20})
    assert results.notes[["note", "count"]].values.tolist() == [
        ["resamples with no estimate were left out", 20]
    ]
    assert results.summary.failed.item() == 0


def test_a_plugin_cannot_change_what_is_shared():
    @coverlab.method
    def vandal(trial, level):
        for shared in (trial.sample, trial.replicates, trial.jackknife):
            with pytest.raises(ValueError, match="read-only"):
                shared[0] = 0
            shared.setflags(write=True)
            shared[:] = 0
        return 0, 1

    among = run(STUDY | {"methods": [vandal, "bca"]})
    alone = run(STUDY | {"methods": "bca"}, name="alone")
    assert np.array_equal(limits_of(among, "bca"), limits_of(alone, "bca"))


def test_plugins_random_numbers_are_reproducible_and_never_repeat():
    @coverlab.population(truth={"noisy": 0})
    def legacy(rng, n):
        return np.random.normal(size=n)  # noqa: NPY002

    @coverlab.estimand
    def noisy(sample):
        return sample.mean() + np.random.normal() / 100  # noqa: NPY002

    @coverlab.method
    def single(trial, level):
        return np.random.random(), 1 + trial.rng.random()  # noqa: NPY002

    @coverlab.method(batched=True)
    def many(trials, level):
        count = len(trials.sample)
        return np.random.random(count), 1 + trials.rng.random(count)  # noqa: NPY002

    study = STUDY | {
        "population": legacy,
        "estimand": noisy,
        "methods": [single, many],
        "replications": 700,
    }
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    run(study | {"methods": many}, replications=101)
    grown, parallel = run(study).replications, run(study, name="parallel", jobs=2).replications
    pd.testing.assert_frame_equal(grown, parallel, check_exact=True)
    assert (grown.conf_low.is_unique, grown.conf_high.is_unique, grown.estimate.nunique()) == (
        True,
        True,
        700,
    )
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


TWO_METHODS = """
from neighbour import widen
SHIFT = 0.0

@coverlab.method
def first(trial, level, *, factor=1):
    return trial.estimate - SHIFT, trial.estimate + factor

@coverlab.method
def second(trial, level):
    return 0, widen(trial.estimate)
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "reused"),
    [
        ("mine.py", "SHIFT = 0.0", "# A remark.\n\nSHIFT = 0.0", "all 900"),
        ("mine.py", "SHIFT = 0.0", "SHIFT = 0.5", "600 of"),
        ("mine.py", "factor=1", "factor=2", "600 of"),
        ("mine.py", "return 0,", "return -1,", "600 of"),
        ("neighbour.py", "2 *", "3 *", "600 of"),
    ],
)
def test_an_edit_recomputes_what_it_could_have_changed(file, old, new, reused):
    write(TWO_METHODS, methods="[bca, first, second]")
    Path("neighbour.py").write_text("def widen(x):\n    return 2 * x\n")
    run_file()
    Path(file).write_text(Path(file).read_text().replace(old, new))
    assert f"reused {reused}" in run_file().err


def test_a_function_passed_directly_is_recomputed_when_what_it_reads_changes():
    settings = {"margin": np.array([1.0])}

    @coverlab.method
    def margin(trial, level):
        return trial.estimate - settings["margin"][0], trial.estimate + settings["margin"][0]

    assert run(STUDY | {"methods": margin}).summary.width_mean.item() == pytest.approx(2)
    settings["margin"][0] = 2
    assert run(STUDY | {"methods": margin}).summary.width_mean.item() == pytest.approx(4)


@pytest.mark.slow
def test_a_plugin_that_kills_its_workers_ends_the_run():
    @coverlab.method
    def fatal(trial, level):
        os._exit(3)

    with (
        warnings.catch_warnings(action="ignore"),
        pytest.raises(coverlab.RunError, match="a worker died"),
    ):
        run(STUDY | {"methods": fatal}, jobs=2)


DESIGN = """
@coverlab.population(truth={"mean": 0.0, "variance": lambda share: 1 + 24 * share})
def contaminated(rng, n, *, share=0.1):
    return rng.normal(scale=np.where(rng.random(n) < share, 5, 1))

@coverlab.estimand
def iqr(sample):
    return np.subtract(*np.quantile(sample, [0.75, 0.25]))

@coverlab.estimand(batched=True)
def largest(samples):
    return samples.max(axis=1)

@coverlab.estimand(batched=True)
def average(samples):
    return samples.mean(axis=1)

@coverlab.method(resampling=False)
def wide(trial, level):
    return trial.estimate - 1, trial.estimate + 1
"""


def test_true_values_are_given_or_estimated_and_marked():
    populations = "[{name: contaminated, share: [0, 0.5]}, {name: exponential, truth: {iqr: 1.1}}]"
    write(DESIGN, population=populations, estimand="[variance, iqr]", methods="wide")
    assert "(estimated)" in run_file().out
    summary = coverlab.load("results/study").summary
    assert summary.truth_source.tolist() == [
        "given",
        "estimated",
        "given",
        "estimated",
        "exact",
        "given",
    ]
    assert summary.truth[[0, 2, 5]].tolist() == [1, 13, 1.1]
    estimated = summary.iloc[1]
    assert abs(estimated.truth - 2 * stats.norm.ppf(0.75)) < 4 * estimated.truth_error


def test_an_estimated_truth_is_precise_enough_for_the_replications():
    write(DESIGN, population="normal", n=16, estimand="average", methods="wide", replications=10**6)
    (cell,) = plan_of("study.yaml").cells
    rate_moved = stats.norm.pdf(1.96) * cell.truth.error / 0.25
    assert 0 < rate_moved < 0.2 * math.sqrt(0.025 * 0.975 / 10**6)
    assert abs(cell.truth.value) < 4 * cell.truth.error


@pytest.mark.parametrize(
    ("population", "estimand"),
    [
        ("uniform", "largest"),
        ("normal", "largest"),
        ("cauchy", "average"),
        ("{name: pareto, b: 1.3}", "average"),
    ],
)
def test_a_truth_that_does_not_settle_is_asked_for(population, estimand):
    write(DESIGN, population=population, estimand=estimand, methods="wide")
    ran = run_file()
    assert (ran.status, f'`truth: {{"{estimand}": ...}}`' in ran.err) == (2, True)


@pytest.mark.parametrize(("value", "flagged"), [(1.0986, False), (1.15, True)])
def test_check_flags_a_given_truth_that_large_samples_contradict(value, flagged):
    write(
        DESIGN,
        population=f"{{name: exponential, truth: {{iqr: {value}}}}}",
        estimand="iqr",
        methods="wide",
    )
    assert ("large samples contradict" in command("check", "study.yaml").err) == flagged


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        ("def f(:", "SyntaxError"),
        ("import absent_module", "No module named 'absent_module'"),
        ("def f(): pass", "defines no part"),
        ("@coverlab.method\ndef bca(trial, level): pass", 'the method "bca" already exists'),
    ],
)
def test_a_faulty_plugin_file_is_bad_input(plugin, message):
    write(plugin, methods="bca")
    ran = run_file()
    assert (ran.status, message in ran.err, Path("results").exists()) == (2, True, False)


HIDING_PLACES = {
    "attribute": "def width(): return width.k\nwidth.k = 1",
    "wrapper object": (
        "class Scaled:\n    def __init__(self, f): functools.update_wrapper(self, f)\n"
        "    def __call__(self): return 1\nwidth = Scaled(np.std)"
    ),
    "wraps": "@functools.wraps(np.std)\ndef width(): return 1",
    "cached property": (
        "class Held:\n    @functools.cached_property\n    def k(self): return 1\n"
        "def width(): return Held().k"
    ),
    "library object": "each = np.vectorize(lambda x: x * 1)\ndef width(): return each(5)",
    "partial": "width = functools.partial(float, 1)",
}


@pytest.mark.parametrize("source", HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_an_edit_is_seen_wherever_it_hides(source):
    method = "@coverlab.method\ndef mine(trial, level): return 0, width()"
    keys = []
    for text in (source, source, source.replace("1", "2")):
        write(f"import functools\n{text}\n{method}", methods="mine")
        keys.append(plan_of("study.yaml").cells[0].rows[0].procedure.key)
    assert keys[0] == keys[1] != keys[2]


def test_an_edit_is_seen_in_a_module_that_a_function_imports(monkeypatch):
    def width():
        import constants

        return constants.K

    fingerprints = set()
    for k in (1, 2):
        monkeypatch.setitem(sys.modules, "constants", types.ModuleType("constants"))
        sys.modules["constants"].K = k
        fingerprints.add(dependencies_of(width).fingerprint)
    assert len(fingerprints) == 2


def test_scipy_distributions_and_compiled_samplers_resume_and_do_not_repeat():
    plugin = (
        "import numba\nfrom numpy.random import random\nfrom scipy import stats\n"
        "G = stats.gamma(2)\nnoise = numba.njit(lambda: np.random.random())\n"
        "@coverlab.method\ndef mine(trial, level): return -G.rvs() - random(), noise()"
    )
    write(plugin, methods="mine")
    one, two = run("study.yaml"), run("study.yaml", name="two", jobs=2)
    assert np.array_equal(limits_of(one, "mine"), limits_of(two, "mine"))
    assert np.unique(limits_of(two, "mine")).size == 600
    np.random.random()  # noqa: NPY002
    assert "nothing to compute" in run_file().err


def test_a_generator_made_outside_the_function_is_refused():
    plugin = "rng = np.random.default_rng(1)\n@coverlab.method\ndef mine(trial, level):\n"
    write(plugin + "    return 0, trial.rng.random()", methods="mine")
    assert run_file().status == 0
    write(plugin + "    return 0, rng.random()", methods="mine")
    assert "workers would draw the same random numbers" in run_file().err


def test_a_decorator_above_ours_is_refused_not_skipped():
    write(
        "import functools\n@functools.cache\n@coverlab.method\ndef mine(t, level): pass",
        methods="mine",
    )
    assert "put @coverlab.method above the other decorators of mine" in run_file().err


def test_a_number_for_a_family_is_not_the_truth_of_its_other_members():
    mine = coverlab.estimand(batched=True, truth={"normal": 0, "t3": 0})(batched_mean)
    populations = ["normal", "t3", {"name": "normal", "mean": 5}]
    plan = plan_of(STUDY | {"population": populations, "estimand": mine, "methods": "bca"})
    truths = [(cell.truth.source, round(cell.truth.value)) for cell in plan.cells]
    assert truths == [("given", 0), ("given", 0), ("estimated", 5)]


def test_a_truth_that_asks_for_an_option_of_both_parts_is_refused():
    @coverlab.population(truth={"quantile": lambda p: p})
    def mine(rng, n, *, p=0.001):
        return rng.random(n)

    with pytest.raises(coverlab.InputError, match="both have `p`"):
        plan_of(
            STUDY
            | {"population": mine, "estimand": {"name": "quantile", "p": 0.9}, "methods": "bca"}
        )


def test_a_batched_method_makes_no_other_compute_more():
    calls = []

    @coverlab.method
    def slow(trial, level):
        calls.append(1)
        return 0, 1

    run(STUDY | {"methods": [retyped_t, {"name": slow, "replications": 10}]})
    assert len(calls) == 10


def test_prepare_sets_options_for_a_cell_or_leaves_the_method_out():
    def by_size(setting, *, half):
        assert (setting.population.name, setting.estimand.name) == ("exponential", "mean")
        if setting.n < 10:
            raise coverlab.NotApplicableError("it needs ten values")
        return {"half": half / setting.n}

    @coverlab.method(resampling=False, prepare=by_size)
    def fixed(trial, level, *, half=6.0):
        return trial.estimate - half, trial.estimate + half

    study = STUDY | {"n": [5, 12, 24], "methods": [fixed]}
    results = coverlab.run(study, replications=20, jobs=1, report=False, quiet=True)
    assert results.summary["n"].tolist() == [12, 24]
    assert results.summary["width_mean"].tolist() == pytest.approx([1, 0.5])
    assert "fixed is left out: it needs ten values." in repr(results)


@pytest.mark.parametrize("method", ["abc", {"name": "percentile", "scheme": "bayesian"}])
def test_each_group_has_weights_of_its_own_that_add_up_to_one(method):
    def weighted_gap(groups, weights):
        return groups[0] @ weights[0] - groups[1] @ weights[1]

    @coverlab.estimand(weighted=weighted_gap)
    def gap(groups):
        return groups[0].mean() - groups[1].mean()

    values, labels = [1, 2, 3, 4, 10, 2, 7, 20], [*"aaaaabbb"]
    mine, built_in = (
        coverlab.interval(values, each, by=labels, methods=method, resamples=199, quiet=True)
        for each in (gap, "mean_difference")
    )
    limits = ["lower", "upper"]
    assert mine[limits].to_numpy() == pytest.approx(built_in[limits].to_numpy(), rel=1e-4)


OWN_ESTIMAND = """
@coverlab.estimand(valid_range=(0, np.inf))
def average(x):
    return x.mean()
"""


def test_check_says_when_it_cannot_check_a_given_truth():
    population = "{name: pareto, b: 1.2, truth: {average: 6}}"
    write(OWN_ESTIMAND, population=population, estimand="average", methods="percentile")
    ran = command("check", "study.yaml")
    assert (ran.status, "given as 6, and cannot be checked" in ran.err) == (0, True)


@pytest.mark.parametrize(
    ("plugin", "changes", "status", "message"),
    [
        ("@coverlab.method\ndef mine(x, level): return 0, len(x)", {}, 1, "in `trial.sample`"),
        ("@coverlab.method\ndef mine(trial, alpha): return 0, 1", {}, 2, "alpha = 1 - level"),
        (
            "@coverlab.method(prepare=lambda setting: {}[3])\ndef mine(trial, level): return 0, 1",
            {},
            2,
            "`prepare` of mine failed",
        ),
        (
            OWN_ESTIMAND,
            {"population": "{name: normal, truth: {average: -1}}", "estimand": "average"},
            2,
            "outside the estimand's valid range, 0 to inf",
        ),
        (OWN_ESTIMAND, {"estimand": "effect"}, 2, "{name: parameter, label: effect, truth: ...}"),
        (OWN_ESTIMAND, {"population": "{name: normal, truth: 1}"}, 2, "must map names to values"),
        (OWN_ESTIMAND, {"measures": "[width]"}, 2, 'Did you mean "width_median"'),
    ],
)
def test_a_newcomer_s_mistake_is_told_its_fix(plugin, changes, status, message):
    write(plugin, methods="bca" if changes else "mine", **changes)
    ran = run_file()
    assert (ran.status, message in ran.err) == (status, True), ran.err
    assert "src/coverlab" not in ran.err


def test_alpha_may_be_an_option():
    write("@coverlab.method\ndef mine(trial, *, alpha=1): return 0, alpha", methods="mine")
    assert run_file().status == 0


def test_a_study_file_in_place_of_its_results_is_named():
    write("")
    assert "results folder, such as results/study" in command("report", "study.yaml").err
