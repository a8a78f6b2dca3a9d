"""`coverlab solve`. The two values of the t test are from its noncentral t distribution."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import coverlab
from coverlab.solving.search import Point, Search
from support import command, write_files, z_score

POWER = {
    "population": {"name": "normal", "mean": 0.5},
    "n": 20,
    "estimand": "mean",
    "methods": "student_t",
    "null_value": 0,
}
ANSWER = ["solution", "solution_low", "solution_high"]


def power(n, effect):
    critical = stats.t.ppf(0.975, n - 1)
    return sum(stats.nct.sf(critical, n - 1, x * np.sqrt(n)) for x in (effect, -effect))


N = optimize.brentq(lambda n: power(n, 0.5) - 0.8, 5, 200)
EFFECT = optimize.brentq(lambda effect: power(20, effect) - 0.8, 0, 2)


def solve(study, *asked, **options):
    return coverlab.solve(study, *asked, **{"jobs": 1, "quiet": True} | options)


def assert_finds(frame, expected):
    """Within 3.3 standard errors, as its limits give them."""
    solution, low, high = frame[ANSWER].to_numpy().T
    assert ((low < solution) & (solution < high)).all()
    assert (abs(solution - expected) < 3.3 * (high - low) / 2 / 1.96).all()
    assert (high - low < 0.1 * np.abs(expected)).all()


def test_it_finds_the_published_sample_size_and_effect():
    assert (round(N, 1), round(EFFECT, 3)) == (33.4, 0.660)
    assert_finds(solve(POWER, "n", "rejection", 0.8, (5, 200)), N)
    assert_finds(solve(POWER, "population.mean", "rejection", 0.8, (0, 2)), EFFECT)


def searched(search, curve, rng, replications=10_000):
    """Run a search on binomial counts. Return its solution, and where its replications went."""
    steps, spent = search.steps(), []
    request = next(steps)
    try:
        while True:
            count = max(replications // 10, 200) if request.is_pilot else replications
            places = np.array(request.places, float)
            rates = rng.binomial(count, curve(places)) / count
            errors = np.sqrt((rates * (1 - rates) + 1 / count) / count)
            spent += [(x, count) for x in places]
            request = steps.send(list(map(Point, places, rates, errors)))
    except StopIteration as finished:
        return finished.value, np.array(spent)


@pytest.mark.parametrize("replications", [1000, 10_000])
@pytest.mark.parametrize(
    ("search", "curve", "expected"),
    [
        (Search("n", 0.8, 5, 200, True, False), lambda n: power(n, 0.5), N),
        (Search("mean", 0.8, 0, 2, False, False), lambda effect: power(20, effect), EFFECT),
        (Search("n", 0.9, 2, 10_000, True, False), lambda n: 0.95 - 1 / (n + 1), 19),
    ],
    ids=["n", "effect", "slow"],
)
@pytest.mark.slow
def test_the_limits_hold_the_solution_on_95_percent_of_seeds(search, curve, expected, replications):
    rng, seeds = np.random.default_rng(0), 600
    solutions = [searched(search, curve, rng, replications)[0] for _ in range(seeds)]
    misses = [x.solution_low > expected or x.solution_high < expected for x in solutions]
    assert abs(z_score(np.mean(misses), seeds, 0.05)) < 3
    assert np.isnan([x[:3] for x in solutions]).any(axis=1).mean() < 0.02


def test_most_replications_are_spent_near_the_answer():
    search = Search("n", 0.8, 5, 200, True, False)
    places, counts = searched(search, lambda n: power(n, 0.5), np.random.default_rng(0))[1].T
    assert counts[abs(places - N) < 8].sum() > 2 / 3 * counts.sum()


def test_a_jump_is_bracketed():
    search = Search("x", 0.5, 0, 1, False, False)
    solution, _ = searched(search, lambda x: 0.2 + 0.6 * (x > 0.3), np.random.default_rng(0))
    assert 0.2999 < solution.solution_low <= 0.3 <= solution.solution_high < 0.3001
    assert "no smooth curve" in solution.note


def test_the_command_gives_a_row_for_each_remaining_cell_and_method():
    study = """
        population: {name: normal, mean: [0.5, 1], sd: [1, 2]}
        n: [20, 30]
        estimand: mean
        methods: [student_t, exact]
        null_value: 0
        replications: 2000
    """
    write_files({"s.yaml": study})
    asked = "solve", "s.yaml", "--for", "population.mean", "--measure", "rejection", "--jobs", 1
    asked += "--target", "80%", "--between", 0, 3
    frame = pd.read_csv(io.StringIO(command(*asked, "--format", "csv").out))
    assert list(frame["population"]) == ["normal(sd=1)"] * 4 + ["normal(sd=2)"] * 4
    assert list(frame["n"]) == [20, 20, 30, 30] * 2
    at_20 = frame[frame["n"] == 20]
    assert_finds(at_20, EFFECT * at_20["population.sd"])
    assert f"{frame['solution'][0]:.3f}" in command(*asked).out
    assert [path.name for path in Path().iterdir()] == ["s.yaml"]


def test_a_level_an_inner_option_and_a_test_s_power():
    study = POWER | {"replications": 4000}
    assert_finds(solve(study, "level", "coverage", 0.9, (0.6, 0.99)), 0.9)

    def two_samples(sample):
        return stats.ttest_ind(*sample).pvalue

    groups = {"name": "groups", "of": ["normal", {"name": "normal", "mean": 1}]}
    study = {"population": groups, "n": 17, "tests": two_samples, "replications": 500}
    found = solve(study, "population.of.2.mean", "rejection", 0.8, (0, 2))
    critical = stats.t.ppf(0.975, 32)
    expected = optimize.brentq(lambda x: stats.nct.sf(critical, 32, x * 8.5**0.5) - 0.8, 0, 2)
    assert_finds(found, expected)


def test_a_plugin_s_option_is_whole_only_if_it_takes_no_fraction():
    def padded(sample, level, *, pad=0):
        return coverlab.Fit(0, lower=0, upper=pad**2, extras={"cost": 3 * pad})

    def counted(sample, level, *, pad=0):
        return 0, len(range(pad)) ** 2

    study = POWER | {"methods": [padded, counted, "student_t"], "replications": 3}
    found = solve(study, "method.pad", "width_mean", 2.25, (0, 4))
    assert list(found["method"]) == ["padded", "counted"]
    assert list(found["solution"]) == pytest.approx([1.5, 1 + 1.25 / 3], abs=1e-3)
    found = solve(study | {"methods": padded}, "method.pad", "cost", 2, (0, 4))
    assert found["solution"].item() == pytest.approx(2 / 3, abs=1e-3)


@pytest.mark.parametrize("replications", [100, 10_000])
@pytest.mark.parametrize("target", [0.9, 0.95])
def test_coverage_of_discrete_data_is_said_not_to_be_monotone(target, replications):
    study = {"population": {"name": "bernoulli", "p": 0.2}, "estimand": "mean"}
    study |= {"methods": ["wald", "wilson"], "replications": replications}
    found = solve(study, "n", "coverage", target, (5, 100))
    assert found["note"].str.contains("not monotone in n").all()
    assert replications == 100 or found["solution"].isna().all()


def test_a_zigzag_that_is_lost_in_the_noise_gets_a_solution_with_a_warning():
    groups = {"name": "groups", "of": [{"name": "bernoulli", "p": p} for p in (0.5, 0.4)]}
    study = POWER | {"population": groups, "estimand": "mean_difference", "methods": "welch_t"}
    found = solve(study, "n", "rejection", 0.8, (50, 2000), replications=2000)
    assert_finds(found, 0.49 * (2.8016 / 0.1) ** 2 + 1)  # the normal approximation
    assert "since the data are discrete" in found["note"].item()


@pytest.mark.parametrize(
    ("asked", "note"),
    [
        (("n", "rejection", 0.8, (5, 15)), "below the target .* never crosses"),
        (("n", "rejection", 0.8, (60, 90)), "above the target .* never crosses"),
        (("population.mean", "rejection", 0.8, (-2, 2)), "not monotone in mean"),
        (("n", "coverage", 0.95, (5, 50)), "within Monte Carlo error of the target"),
    ],
)
def test_where_there_is_no_one_solution_it_says_why(asked, note):
    found = solve(POWER, *asked)
    assert found["solution"].isna().all()
    assert found["note"].str.contains(note).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"--target": 80}, "--target must be below 1, not 80. Write 0.8 or 80%."),
        ({"--target": "most"}, "--target must be a number"),
        ({"--between": (200, 5)}, "two numbers, the lower one first"),
        ({"--between": (1, 50)}, "n must be at least 2"),
        ({"--between": (5.5, 50)}, "n must be a whole number"),
        ({"--for": "mean"}, 'Did you mean "population.mean"?'),
        ({"--for": "method"}, 'unknown numeric factor "method"'),
        (
            {"--for": "population.sd", "--between": (-1, 1)},
            "at population.sd = -1: sd: must be above 0",
        ),
        ({"--measure": "power"}, 'Did you mean "rejection"?'),
        ({"--measure": "verdict"}, "no Monte Carlo error"),
        ({"--measure": "rejection"}, "needs a `null_value`"),
    ],
)
def test_bad_input_is_refused(changes, message):
    write_files({"s.yaml": "{population: normal, n: 9, estimand: mean, methods: student_t}"})
    asked = {"--for": "n", "--measure": "coverage", "--target": 0.8, "--between": (5, 50)} | changes
    ran = command("solve", "s.yaml", *(x for k, v in asked.items() for x in (k, *np.ravel(v))))
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err
