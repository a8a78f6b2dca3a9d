"""The panel, the rule, and `coverlab advise`."""

import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import coverlab
from coverlab.own_data.advice import study as advice_study
from coverlab.own_data.advice.study import simulation_for
from coverlab.own_data.advice.verdict import Rates, ranking, simulate
from coverlab.own_data.planning import read_problem
from coverlab.own_data.recommend import cautions, choice_for
from coverlab.own_data.request import Request
from coverlab.runner.pool import Pool
from support import DATA, ROOT, command, z_score

QUICK = {"jobs": 1, "report": False, "quiet": True, "resamples": 399}


@pytest.fixture
def less_effort(monkeypatch):
    monkeypatch.setattr(advice_study, "_STEPS", ((1000, 199), (500, 199), (500, 99)))


def problem_of(*arguments, **options):
    return read_problem(Request(*arguments, **options))


def typical(distribution, n, seed=0):
    """A sample at the distribution's own quantiles, in random order."""
    return np.random.default_rng(seed).permutation(distribution.ppf((np.arange(n) + 0.5) / n))


def series(phi, n, seed=0):
    return signal.lfilter([1], [1, -phi], np.random.default_rng(seed).normal(size=n + 50))[50:]


def draws(data, *arguments, **options):
    panel = simulation_for(problem_of(data, *arguments, **options)).panel
    rng = np.random.default_rng(0)
    return {member.label: member.population.draw(rng, 1, 40_000).values[0] for member in panel}


def rates(*methods):
    """Each method is its (miss left, miss right) on each population, and its width."""
    left, right = np.array([each[:-1] for each in methods]).T
    widths = np.array([[each[-1] for each in methods]] * len(left))
    return Rates(list("pq")[: len(left)], list("abcd")[: len(methods)], 0.95, left, right, widths)


def test_the_worst_case_decides_and_not_the_average_or_the_coverage():
    best_on_average = (0.025, 0.025), (0.05, 0.025), 1
    covers_95 = (0.05, 0.0), (0.05, 0.0), 1
    steady = (0.035, 0.03), (0.035, 0.03), 2
    assert ranking(rates(best_on_average, covers_95, steady)) == [2, 0, 1]


def test_the_narrower_wins_a_near_tie_only():
    assert ranking(rates(((0.025, 0.025), 2), ((0.029, 0.025), 1.5), ((0.032, 0.025), 1)))[0] == 1


def test_reliability_needs_the_coverage_and_each_tail():
    found = rates(((0.06, 0.04), 1), ((0.06, 0.045), 1), ((0.065, 0.02), 1), ((0.0, 0.0), 9))
    assert found.reliable.tolist() == [True, False, False, True]
    assert set(ranking(found)[:2]) == {0, 3}


@pytest.mark.parametrize("side", [1, -1])
def test_the_panel_is_more_skewed_than_the_sample_and_on_its_side(side):
    x = side * typical(stats.gamma(3), 30)
    found = draws(x)
    (skewed,) = (values for label, values in found.items() if "more skewed" in label)
    assert side * stats.skew(skewed) > 1.5 * side * stats.skew(x)
    assert found["smoothed sample"].mean() == pytest.approx(x.mean(), rel=0.015)
    assert found["smoothed sample"].std() == pytest.approx(x.std(), rel=0.02)
    assert len(np.unique(found["smoothed sample"])) > 10_000


def test_the_panel_finds_the_family_and_keeps_to_the_support():
    found = draws(typical(stats.lognorm(1), 400))
    assert [label for label in found if "fitted" in label] == ["fitted lognormal"]
    assert min(values.min() for values in found.values()) >= 0
    normal = draws(typical(stats.norm(), 30))
    assert "fitted normal" in normal
    assert any(stats.kurtosis(values) > 1 for k, values in normal.items() if "heavier" in k)


@pytest.mark.parametrize(
    "x",
    [
        typical(stats.poisson(2), 30),
        typical(stats.binom(8, 0.7), 30) / 2,
        typical(stats.bernoulli(0.2), 30),
        typical(stats.bernoulli(0.2), 30) + 1,
        np.zeros(30),
    ],
)
def test_discrete_data_get_discrete_populations(x):
    found = draws(x)
    assert len(found) >= 2
    assert all((2 * values % 1 == 0).all() for values in found.values())


@pytest.mark.parametrize(
    "x", [typical(stats.nbinom(1, 0.1), 60), np.append(typical(stats.lognorm(1), 39), 0)]
)
def test_a_few_zeros_do_not_remove_the_unseen_tail(x):
    (unseen,) = (values for label, values in draws(x).items() if "unseen tail" in label)
    assert np.mean(unseen == 0) == pytest.approx(np.mean(x == 0), abs=0.02)
    assert unseen.max() > x.max()


def test_small_counts_with_zeros_get_no_lognormal_tail():
    assert not [label for label in draws(typical(stats.poisson(2), 36)) if "unseen" in label]


def test_many_zeros_stay_many_zeros():
    x = np.random.default_rng(0).permutation([0] * 30 + list(typical(stats.expon(), 20)))
    found = draws(x)
    assert all(np.mean(values == 0) == pytest.approx(0.6, abs=0.01) for values in found.values())
    assert max(values.max() for values in found.values()) > 2 * x.max()


@pytest.mark.parametrize("estimand", ["mean", "variance", "median"])
def test_true_values_are_those_of_the_populations(estimand):
    for member in simulation_for(problem_of(typical(stats.gamma(4), 25), estimand)).panel:
        whole = getattr(member.population, "of", member.population)  # not only its mild samples
        large = whole.draw(np.random.default_rng(0), 50, 4000)
        estimates = problem_of([1, 2], estimand).setting.estimator.estimate(large)
        assert abs(estimates.mean() - member.truth) < 4 * stats.sem(estimates)


def test_dependence_is_noticed_and_seldom_imagined():
    def alarms(phi):
        found = (problem_of(series(phi, 100, seed)).lag for seed in range(100))
        return sum(each is not None for each in found)

    assert alarms(0) <= 3
    assert alarms(0.5) >= 95
    assert "sorted" in simulation_for(problem_of(DATA / "aircondit.csv")).cautions[0]
    assert not simulation_for(problem_of(series(0.8, 100), independent=True)).cautions


@pytest.mark.parametrize("slope", [0, 0.5])
def test_a_sorted_column_does_not_hide_dependence_in_the_others(slope):
    t = np.arange(60)
    frame = pd.DataFrame({"t": t, "y": slope * t + series(0.85, 60)})
    simulation = simulation_for(problem_of(frame, "coefficient"))
    assert not simulation.is_conclusive
    assert all("circular_block" in label for label in simulation.methods)
    found = coverlab.interval(frame, "coefficient", methods="percentile", resamples=39, quiet=True)
    assert "serially dependent" in " ".join(found.attrs["notes"])


@pytest.mark.parametrize(
    "response",
    [
        lambda x, noise: x + noise,
        lambda x, noise: 1.0 * (noise > 0),
        lambda x, noise: 0.1 * x + 0.7,
    ],
)
def test_sorting_independent_rows_seldom_makes_them_look_dependent(response):
    def alarm(rng):
        x = np.sort(rng.lognormal(size=200))
        rows = x, response(x, rng.normal(size=200))
        return problem_of(rows, methods="percentile").lag is not None

    assert sum(map(alarm, np.random.default_rng(0).spawn(50))) <= 2


@pytest.mark.parametrize(
    ("margin", "is_conclusive"),
    [
        (lambda z: z, True),
        (lambda z: np.exp(1.5 * z), False),
        (lambda z: z**3, False),
        (lambda z: 1.0 * (z > 0), False),
        (lambda z: np.round(z + 9), False),
    ],
)
def test_the_normal_autoregressions_vouch_only_for_series_like_them(margin, is_conclusive):
    simulation = simulation_for(problem_of(margin(series(0.5, 200))))
    assert "serially dependent" in " ".join(simulation.cautions)
    assert simulation.is_conclusive == is_conclusive
    assert ("may be much worse" in " ".join(simulation.cautions)) != is_conclusive


def test_estimands_that_the_bootstrap_fails_for_are_named():
    x = typical(stats.norm(), 40)
    assert choice_for(problem_of(x, {"name": "quantile", "p": 0.95})).others == ("order_statistic",)
    assert "most of the variance" in cautions(problem_of([*x, 30]))[0]
    assert "percentile" in choice_for(problem_of(x, {"name": "quantile", "p": 0.8})).others


def test_the_effort_shrinks_as_n_grows():
    small, large = (
        advice_study.effort_for(
            simulation_for(problem_of(typical(stats.expon(), n), methods="percentile"))
        )
        for n in (50, 60_000)
    )
    assert (small.n, small.is_full) == (50, True)
    assert 1000 <= large.n <= 5000
    assert large.replications >= 1000


@pytest.mark.usefixtures("less_effort")
class TestWholeAdvice:
    def test_its_study_runs_again_and_its_interval_is_that_of_interval(self):
        methods = ["--method=student_t", "--method=percentile", "--method=bootstrap_t"]
        data = DATA / "aircondit.csv"
        ran = command("advise", data, *methods, "--jobs=1", "--out=o", "--format=csv")
        row = pd.read_csv(io.StringIO(ran.out)).iloc[0]
        assert row.method == "bootstrap_t"
        assert [row.lower, row.upper] == pytest.approx([47.1753, 292.606], abs=5)  # R's boot.ci
        assert row.upper == pytest.approx(coverlab.interval(data, methods=row.method).upper.item())
        (study,) = Path("o").glob("*/*.yaml")
        assert study.with_name("report.html").exists()
        assert "mean of hours" in ran.err
        again = coverlab.run(study, out="elsewhere", jobs=1, report=False, quiet=True).summary
        assert again.query("method == 'bootstrap_t'").miss_left.mean() == pytest.approx(
            row.miss_left
        )

    def test_on_normal_data_its_rates_are_right_and_those_of_a_study_that_is_not_kept(self):
        advice = coverlab.advise(typical(stats.norm(), 30), methods="student_t", **QUICK)
        assert advice.reliable
        assert "Use student_t" in repr(advice)
        assert "No sample can rule out rare, extreme values." in advice.frame().note[0]
        normal = advice.expected.set_index("population").loc["fitted normal"]
        assert abs(z_score(normal.coverage, 1000, 0.95)) < 3
        again = simulate(advice._simulation, advice_study.Effort(30, 1000, 199), Pool(jobs=1))
        assert again.miss_left.ravel().tolist() == advice.expected.miss_left.tolist()

    def test_it_says_when_none_is_reliable_and_what_n_would_do(self):
        x = typical(stats.lognorm(1), 12) - 1
        advice = coverlab.advise(x, methods=["student_t", "hall_t"], **QUICK)
        assert not advice.reliable
        assert 24 <= advice.n_needed <= 1600
        assert "No method is reliable here. In simulations, a method becomes reliable at" in repr(
            advice
        )

    def test_a_verdict_from_a_smaller_n_says_so_and_seeks_no_other(self, monkeypatch):
        monkeypatch.setattr(advice_study, "_PLAIN_SECONDS", 0)
        advice = coverlab.advise(typical(stats.lognorm(2), 9000), methods="student_t", **QUICK)
        row = advice.frame().iloc[0]
        assert (row.reliable, row.n_simulated, advice._larger) == (False, 200, None)
        assert row.note.startswith("No method is shown to be reliable at n = 200, but your sample")
        assert "populations, at n = 200, this method misses" in " ".join(repr(advice).split())

    def test_each_question_has_its_own_folder(self):
        def folder(data, *arguments, **options):
            options = {"methods": "order_statistic"} | QUICK | options
            return coverlab.advise(data, *arguments, **options).study.parent

        x = typical(stats.bernoulli(0.5), 60)
        quantiles = [{"name": "quantile", "p": p} for p in (0.2, 0.8)]
        folders = [folder(x, each) for each in quantiles]
        folders += [folder(x[1:], quantiles[0]), folder(x, quantiles[0], level=0.9)]
        frame = pd.DataFrame({"x": x, "g": list("ab") * 30, "h": list("aabb") * 15})
        folders += [folder(frame, by=by, methods="welch_t") for by in "gh"]
        assert len(set(folders)) == 6
        assert folder(list(x), quantiles[0]) == folders[0]

    def test_dependent_rows_get_a_block_method(self):
        x = series(0.6, 150)
        blocks = {"name": "bootstrap_t", "scheme": "circular_block"}
        assert simulation_for(problem_of(x)).usual == "bootstrap_t(scheme=circular_block)"
        advice = coverlab.advise(x, methods=["student_t", blocks], **QUICK)
        assert "circular_block" in advice.method
        assert "serially dependent" in " ".join(advice.notes)
        assert advice.ranking.worst_coverage.iloc[1] < 0.75

    def test_no_interval_for_a_maximum_is_called_reliable(self):
        advice = coverlab.advise(typical(stats.uniform(), 30), "maximum", **QUICK)
        assert not advice.reliable
        assert "fails for a maximum" in " ".join(advice.notes)
        assert advice.interval[1] > advice.estimate

    def test_paired_columns(self):
        methods = ["basic", {"name": "bootstrap_t", "transform": "fisher_z"}]
        advice = coverlab.advise(DATA / "law.csv", "correlation", methods=methods, **QUICK)
        assert advice.method == "bootstrap_t(transform=fisher_z)"
        assert advice.results.summary.truth.between(0.65, 0.85).all()

    def test_groups_keep_their_sizes(self):
        groups = typical(stats.norm(5), 11), typical(stats.norm(3, 2), 29)
        advice = coverlab.advise(groups, "mean_difference", methods="welch_t", **QUICK)
        assert [
            len(each) for each in advice.results.replay(1, population="smoothed sample").sample
        ] == [11, 29]
        assert advice.results.summary.truth.tolist() == pytest.approx(
            [2] * len(advice.expected), abs=0.1
        )

    def test_two_arms_with_no_events_in_one_get_newcombes_interval(self):
        arms = typical(stats.bernoulli(0.05), 400), np.zeros(40)
        advice = coverlab.advise(arms, "mean_difference", **QUICK)
        assert (advice.method, advice.interval) == (
            "newcombe",
            pytest.approx((-0.039, 0.076), abs=5e-4),
        )

    def test_it_does_not_vouch_for_a_few_costs_among_zeros(self):
        costs = np.random.default_rng(0).permutation([0] * 186 + [*typical(stats.lognorm(0.8), 14)])
        advice = coverlab.advise(costs, **QUICK)
        assert not advice.reliable
        assert all(advice.expected.population.str.startswith("zeros and"))

    def test_it_does_not_vouch_for_a_variance_whose_tails_may_be_unseen(self):
        values = np.random.default_rng(0).permutation(typical(stats.norm(), 36))
        advice = coverlab.advise(values, "variance", **QUICK)
        assert not advice.reliable
        worst = advice.expected.loc[advice.expected.miss_left.idxmax()]
        assert worst.population.startswith("unseen heavier tails")

    def test_pairs_clusters_and_a_bound(self):
        rng = np.random.default_rng(1)
        frame = pd.DataFrame({"firm": np.repeat(range(60), 4), "arm": np.tile(list("abab"), 60)})
        frame["y"] = typical(stats.norm(), 60).repeat(4) + rng.normal(size=240)
        pairs = {"data": frame[frame.index % 4 < 2], "column": "y", "by": "arm", "paired": "firm"}
        for given in (pairs, pairs | {"side": "lower"}, {"data": frame, "cluster": "firm"}):
            advice = coverlab.advise(**given, **QUICK)
            usual = coverlab.interval(**given, quiet=True).query("recommended").iloc[0]
            assert (advice.method, *advice.interval) == (usual.method, usual.lower, usual.upper)
            assert advice.reliable
            assert advice.n_simulated == 60
        unsaid = coverlab.advise(frame, column="y", methods="student_t", **QUICK)
        assert not unsaid.reliable
        assert "--cluster firm" in unsaid.frame().note[0]

    def test_a_method_that_moves_with_the_seed_is_not_the_headline(self):
        advice = coverlab.advise(
            typical(stats.lognorm(1), 30), methods=["hulc", "student_t"], **QUICK
        )
        assert advice.method == "student_t"

    def test_a_function_as_the_estimand(self):
        @coverlab.estimand(batched=True)
        def root_mean_square(x):
            return np.sqrt(np.mean(x**2, axis=-1))

        x = typical(stats.norm(), 20)
        advice = coverlab.advise(x, root_mean_square, methods="percentile", **QUICK)
        truths = advice.results.summary.set_index("population").truth
        assert truths["smoothed sample"] == pytest.approx(x.std())


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1, 2, 4], {}, "at least 5"),
        ([3] * 8, {}, "constant"),
        ([0] * 6, {"estimand": "maximum"}, "constant"),
        (([0] * 9, series(0.8, 60)), {"estimand": "mean_difference"}, "constant"),
        (series(0, 9) * 1e-170, {}, "Rescale"),
        (list(range(9)), {"level": 0.999}, "too rare"),
    ],
)
def test_what_cannot_be_advised_on_is_refused_before_anything_is_written(data, options, message):
    with pytest.raises(coverlab.InputError, match=message):
        coverlab.advise(data, **options)
    assert not list(Path().iterdir())


def test_the_validation_scores_the_interval_that_was_advised():
    study = runpy.run_path(str(ROOT / "studies/advice/trials.py"))
    cell = (
        study["plan_of"]({"population": "t3", "n": 20, "estimand": "mean", "methods": "bca"})
        .cells[0]
        .cell
    )
    record, sample = study["advise_on"](cell, 7), cell.batch(range(7, 8)).samples.values[0]
    found = coverlab.interval(
        sample, methods=record["method"], seed=7, resamples=19_999, quiet=True
    )
    assert record["upper"] == found.upper.item()
    simulation = simulation_for(problem_of(sample, seed=7))
    kept = simulate(simulation, advice_study.Effort(20, 1000, 199), Pool(jobs=1))
    assert study["rates_on_panel"](simulation).miss_left.tolist() == kept.miss_left.tolist()


@pytest.mark.usefixtures("less_effort")
def test_a_missing_code_gives_the_study_of_the_clean_data():
    x = typical(stats.expon, 15).round(2).tolist()
    Path("x.csv").write_text("\n".join(map(str, ["x", *x[:5], -99, *x[5:]])))
    coded = coverlab.advise("x.csv", methods="student_t", missing=-99, out="coded", **QUICK)
    clean = coverlab.advise({"x": x}, methods="student_t", out="clean", **QUICK)
    assert coded.interval == clean.interval
    assert coded.study.read_text() == clean.study.read_text()
    assert coded.expected.equals(clean.expected)
