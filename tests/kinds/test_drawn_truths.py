"""True values that are drawn with each sample: one number, or many targets."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtri

import coverlab
from coverlab import Draw, Fit
from coverlab.scoring import verdict, wilson
from support import command, run, write_files, z_score

NEW = {"name": "parameter", "label": "new"}


@coverlab.population
def questions(rng, n):
    accuracy = rng.uniform()
    return Draw(rng.random(n) < accuracy, {"mean": accuracy})


@coverlab.population(batched=True)
def many_questions(rng, shape):
    accuracy = rng.uniform(size=shape[0])
    return Draw(rng.random(shape) < accuracy[:, None], {"mean": accuracy})


@coverlab.population
def shifted(rng, n, *, spread=100.0):
    """Standard normal noise about a centre that varies far more than that."""
    centre = spread * rng.normal()
    return Draw(centre + rng.normal(size=n), {"mean": centre, "median": centre, "new": centre})


@coverlab.population
def with_new(rng, n, *, targets=50, is_ragged=False):
    count = rng.integers(1, targets + 1) if is_ragged else targets
    x, new = rng.normal(size=n), rng.normal(size=targets)[:count]
    return Draw({"x": x, "count": count}, {"new": new})


@coverlab.method(resampling=False)
def plug_in(trial, *, factor=1.0):
    x, count = trial.sample["x"], trial.sample["count"]
    return Fit(np.full(count, x.mean()), factor * x.std(ddof=1), extras={"count": count})


@coverlab.method(resampling=False)
def extremes(trial, level):
    return trial.sample["x"].min(), trial.sample["x"].max()


MANY = {"population": with_new, "n": 9, "estimand": NEW, "level": 0.8, "replications": 400}


@pytest.mark.parametrize("population", [questions, many_questions])
def test_built_in_methods_have_their_exact_coverage_under_a_prior(population):
    """The values are exact sums, for the design of Bowyer, Aitchison and Ivanova (2025)."""
    methods = ["wald", "wilson", {"name": "exact", "assume": "bernoulli"}]
    study = {"population": population, "n": 10, "estimand": "mean", "methods": methods}
    summary = run(study, replications=40_000).summary
    for coverage, exact in zip(summary.coverage, [0.7693, 0.9541, 0.9838], strict=True):
        assert abs(z_score(coverage, 40_000, exact)) < 4
    assert set(summary.truth_source) == {"drawn"}
    assert summary.truth[0] == pytest.approx(0.5, abs=4 / math.sqrt(12 * 40_000))


@coverlab.method(resampling=False)
def biased(trial, level):
    return Fit(trial.sample.mean() + 0.2, 0.25)


@pytest.mark.parametrize(("estimand", "method"), [("mean", "bca"), ("mean", biased), (NEW, biased)])
def test_scores_are_of_the_errors_however_much_the_truth_varies(estimand, method):
    study = {"n": 16, "estimand": estimand, "methods": method, "resamples": 199}
    population = {"name": shifted, "spread": 100}
    results = run(study | {"population": population}, replications=2000)
    (row,), rows = results.summary.to_dict("records"), results.replications
    errors = rows.estimate - rows.truth
    assert rows.truth.std() > 90
    assert row["truth"] == pytest.approx(rows.truth.mean())
    assert [row["bias"], row["mse"]] == pytest.approx([errors.mean(), np.mean(errors**2)])
    assert row["empirical_se"] == pytest.approx(errors.std())
    assert row["coverage"] == np.mean(
        (rows.conf_low <= rows.truth) & (rows.truth <= rows.conf_high)
    )
    assert row["width_oracle"] == pytest.approx(np.ptp(errors.quantile([0.025, 0.975])))
    assert math.isnan(row["relative_bias"])
    if method is biased:
        assert abs(row["model_se_error"]) < 4 * row["model_se_error_mcse"] < 0.08
        assert abs(z_score(row["coverage_bias_eliminated"], 2000, 0.95)) < 4


def test_each_label_has_its_own_truth_and_a_fixed_one_may_stand_beside_them():
    @coverlab.population(truth={"fixed": 7})
    def source(rng, n):
        return Draw(rng.normal(size=n), {"low": -1 - rng.random(), "high": 1 + rng.random()})

    estimands = [{"name": "mean", "label": x} for x in ("low", "high")]
    estimands.append({"name": "parameter", "label": "fixed"})
    study = {"population": source, "n": 99, "estimand": estimands, "methods": biased}
    summary = run(study, replications=50).summary
    assert summary.truth_source.tolist() == ["drawn", "drawn", "given"]
    assert [summary.miss_right[0], summary.miss_left[1], summary.truth[2]] == [1, 1, 7]


@pytest.mark.parametrize("form", [float, np.atleast_1d])
def test_frames_of_unequal_lengths_keep_their_own_truths(form):
    @coverlab.population
    def source(rng, n):
        centre = 100 * rng.normal()
        frame = pd.DataFrame({"x": 0.0, "y": rng.normal(centre, size=n + rng.integers(3))})
        return Draw(frame, {"mean": form(centre), "midrange": form(centre)})

    @coverlab.estimand
    def midrange(y):
        return (y.min() + y.max()) / 2

    estimands = [{"name": x, "column": "y"} for x in ("mean", midrange)]
    study = {"population": source, "n": 20, "estimand": estimands, "methods": "percentile"}
    summary = run(study | {"resamples": 39}, replications=60).summary
    assert (summary.mse < 0.3).all()


def test_shares_and_their_spread_are_those_of_theory():
    """The range of 9 values holds a Beta(8, 2) share of the population."""
    (row,) = run(MANY | {"methods": extremes}, replications=4000).summary.to_dict("records")
    law = stats.beta(8, 2)
    sd = math.sqrt(law.var() + (law.mean() - law.moment(2)) / 50)
    assert abs(row["coverage"] - 0.8) < 4 * sd / math.sqrt(4000)
    assert abs(row["miss_left"] - 0.1) < 4 * row["miss_left_mcse"] < 0.007
    assert abs(row["coverage_sd"] - sd) < 4 * row["coverage_sd_mcse"] < 0.008
    assert row["coverage_mcse"] == pytest.approx(sd / math.sqrt(4000), rel=0.05)
    assert row["targets"] == 50


@pytest.mark.slow
def test_errors_of_many_targets_match_the_spread_over_seeds():
    @coverlab.population(batched=True)
    def source(rng, shape, *, study=0):
        return Draw(rng.normal(size=shape), {"new": rng.normal(size=(shape[0], 200))})

    @coverlab.method(resampling=False, batched=True)
    def normal(trial):
        return Fit(trial.sample.mean(axis=1), trial.sample.std(axis=1, ddof=1))

    studies, count = 200, 200  # each population has its own random numbers
    population = {"name": source, "study": list(range(studies))}
    summary = run(MANY | {"population": population, "methods": normal}, replications=count).summary
    names = ["coverage", "miss_left", "tail_error", "coverage_sd", "width_mean", "interval_score"]
    for name in [*names, "bias", "mse", "empirical_se", "model_se", "model_se_error"]:
        ratio = np.sqrt(np.mean(summary[f"{name}_mcse"] ** 2)) / summary[name].std()
        assert abs(ratio - 1) < 4 / math.sqrt(2 * studies), (name, ratio)
    exact = 2 * stats.t(8).cdf(ndtri(0.9) / math.sqrt(1 + 1 / 9)) - 1
    holds = (summary.coverage_low < exact) & (exact < summary.coverage_high)
    assert abs(z_score(holds.mean(), studies, 0.95)) < 3.5
    binomial = math.sqrt(exact * (1 - exact) / (count * 200))
    assert summary.coverage.std() > 4 * binomial  # so that error would fail the check above


def test_verdicts_rest_on_the_errors_over_replications():
    @coverlab.method(resampling=False)
    def known(trial, level):
        return -ndtri(0.5 + level / 2), ndtri(0.5 + level / 2)

    @coverlab.method(resampling=False)
    def all_or_nothing(trial, level):
        first = trial.sample["x"][0]
        return (-9.0, 9.0) if abs(first) < ndtri(0.9) else (20 * first, 20 * first)

    study = MANY | {"population": {"name": with_new, "targets": 500}, "replications": 40}
    steady, erratic = run(study | {"methods": [known, all_or_nothing]}).summary.to_dict("records")
    assert steady["verdict"] == "accurate"
    assert verdict(steady["miss_left"], steady["miss_right"], 0, 0.8, 40) == "undecided"
    assert erratic["verdict"] == "undecided"
    limits = erratic["coverage_low"], erratic["coverage_high"]
    assert limits == pytest.approx(wilson(erratic["coverage"], 40))


def test_many_targets_by_hand():
    @coverlab.population
    def fixed(rng, n):
        return Draw([0, 1], {"new": [0, 0, 0, 0, 0, 0, 0, 4]})

    @coverlab.method(resampling=False)
    def mixed(trial, level):
        lower, upper = [-1, 0, 1, -3, -3, np.nan, 2, -np.inf], [1, 2, 2, -1, -2, 1, 1, 5]
        return Fit([0, 1, 1, -2, -2, 0, 0, 4], lower=lower, upper=upper)

    study = MANY | {"population": fixed, "methods": mixed, "side": ["two", "upper"]}
    results = run(study | {"null_value": 1.5, "replications": 3})
    both, upper = results.summary.to_dict("records")
    names = ["miss_left", "miss_right", "failed", "coverage", "unbounded", "rejection"]
    assert [8 * both[name] for name in names] == [2, 1, 2, 3, 1, 3]
    assert [8 * upper[name] for name in names] == [2, 0, 2, 4, 0, 3]
    assert [both["coverage_computed"], both["coverage_sd"], both["truth"]] == [0.5, 0, 0.5]
    assert upper["width_mean"] == pytest.approx((1 + 2 + 2 + 1 + 2 + 1) / 6)
    assert upper["interval_score"] == pytest.approx((1 + 2 + 2 + 1 + 3 * (5 - 1)) / 6)
    assert set(results.notes.note) == {"a limit is NaN; the limits are reversed"}


def test_one_target_in_an_array_scores_as_a_number_does():
    def summary(form):
        @coverlab.population
        def source(rng, n):
            return Draw(rng.normal(size=n), {"mean": form(rng.normal() / 3)})

        study = {"population": source, "n": 9, "estimand": "mean", "null_value": 0.1}
        study |= {"methods": ["student_t", biased], "side": ["two", "lower"], "replications": 300}
        return run(study, name=form.__name__).summary

    number, array = summary(float), summary(np.atleast_1d)
    shared = [name for name in number if array[name].notna().all()]
    assert {"interval_score", "rejection", "verdict", "coverage_low", "mse"} <= set(shared)
    # Pooled over targets, the empirical SE has the divisor R, and not R - 1.
    close = number.filter(regex="^(empirical_se|model_se_error)").columns
    pd.testing.assert_frame_equal(array[close], number[close], atol=0.01)
    same = [name for name in shared if name not in close]
    pd.testing.assert_frame_equal(array[same], number[same], rtol=1e-9)


def test_compare_and_precision_use_the_errors_over_replications():
    study = MANY | {"methods": {"name": plug_in, "factor": [1, 1.1]}}
    results = run(study)
    rows = results.replications.pivot(index="rep", columns="method", values="coverage")
    differences = results.compare(*rows.columns).set_index("measure")
    paired = rows.iloc[:, 0] - rows.iloc[:, 1]
    assert differences.difference["coverage"] == pytest.approx(paired.mean())
    assert differences.difference_mcse["coverage"] == pytest.approx(paired.sem())
    assert results.ranking.method.tolist() == ["plug_in(factor=1.1)", "plug_in(factor=1)"]
    del study["replications"]
    precise = run(study | {"precision": {"coverage": 0.003}}, name="precise").summary
    assert 0.0022 < precise.coverage_mcse.max() <= 0.003
    assert precise.replications[0] < 0.8 * 0.2 / 0.003**2 / 3


def test_the_store_does_not_grow_with_the_targets():
    def size(targets):
        population = {"name": with_new, "targets": targets}
        folder = run(
            MANY | {"population": population, "methods": plug_in}, name=str(targets)
        ).folder
        pieces = folder.glob("store/replications/*")
        return sum(pd.read_parquet(path).size for path in pieces)

    assert size(5) == size(2000)


@coverlab.method(resampling=False)
def patchy(trial, level):
    x, count = trial.sample["x"], trial.sample["count"]
    if x[0] > 1.5:
        raise ValueError("no fit")
    return np.where(np.arange(count) == 30, np.nan, x.min()), x.max()


@coverlab.method(resampling=False)
def only_estimates(trial):
    return Fit(np.full(trial.sample["count"], trial.sample["x"].mean()))


STUDIES = {
    "number": {"population": shifted, "estimand": ["mean", NEW], "methods": ["student_t", biased]},
    "many": {
        "population": {"name": with_new, "is_ragged": True},
        "methods": [plug_in, patchy, only_estimates],
    },
}
COMMON = MANY | {"level": [0.8, 0.9], "side": ["two", "lower"], "null_value": 0}


@pytest.mark.parametrize("name", STUDIES)
def test_extending_and_workers_give_the_same_bytes(name, capsys):
    study = COMMON | STUDIES[name]
    whole = run(study, name="whole")
    run(study, replications=33)
    extended = run(study, jobs=2, quiet=False)
    assert re.search(r"reused [1-9]", capsys.readouterr().err)
    for file in ("summary.csv", "tables.md"):
        assert (extended.folder / file).read_bytes() == (whole.folder / file).read_bytes()


@pytest.mark.parametrize("name", STUDIES)
def test_an_export_scores_to_the_same_summary(name):
    results = run(COMMON | STUDIES[name])
    results.export("again.csv")
    ran = command("score", "again.csv")
    assert ran.status == 0, ran.err
    assert "varies" not in ran.err
    pd.testing.assert_frame_equal(
        *(pd.read_csv(f"results/{x}/summary.csv") for x in ("again", "study")), check_exact=True
    )


@pytest.mark.parametrize("among", ["successful", "common"])
def test_a_replication_with_a_failed_target_is_no_success(among):
    study = COMMON | STUDIES["many"] | {"side": "two", "level": 0.8}
    everything, chosen = run(study), run(study | {"among": among}, report=True).summary
    rows = everything.replications.query("method == 'patchy'")
    assert chosen.failed.tolist() == everything.summary.failed.tolist()
    assert chosen.replications[1] == np.count_nonzero(rows.failed == 0)
    assert chosen.coverage[1] == pytest.approx(rows.coverage[rows.failed == 0].mean())


def test_another_null_value_is_not_scored_from_the_stored_shares():
    study = MANY | {"methods": plug_in}
    assert run(study | {"null_value": 0}).summary.rejection.item() < 0.1
    assert run(study | {"null_value": 9}).summary.rejection.item() == 1


def test_a_truth_that_has_changed_in_an_unseen_way_is_noticed(capsys, monkeypatch):
    @coverlab.population
    def source(rng, n):
        x = rng.normal(size=n)
        return Draw({"x": x}, {"new": [math.hidden if x[0] > 2.5 else 0, 0]})

    study = MANY | {"population": source, "methods": extremes, "replications": 1000}
    monkeypatch.setattr(math, "hidden", 0, raising=False)  # a library counts by its version
    before = run(study).summary.coverage.item()
    monkeypatch.setattr(math, "hidden", 99)
    assert run(study, quiet=False).summary.coverage.item() < before
    assert "draws different samples" in capsys.readouterr().err


PLUGIN = """
    import coverlab

    @coverlab.population
    def source(rng, n):
        return coverlab.Draw(rng.normal(size=n), {"mean": rng.normal(), "new": rng.normal(size=3)})

    @coverlab.method(resampling=False)
    def wide(trial):
        return coverlab.Fit(trial.sample.mean(), 1)
"""


def test_check_and_replay_show_the_truth():
    study = "plugins: p.py\npopulation: source\nn: 5\nmethods: wide\nreplications: 9\n"
    write_files(
        {"p.py": PLUGIN, "s.yaml": study + "estimand: [mean, {name: parameter, label: new}]"}
    )
    assert command("check", "s.yaml").out.count("drawn") == 2
    assert "True value drawn for each replication" in command("run", "s.yaml").out
    results = coverlab.load("results/s")
    rows = results.replications.query("rep == 4").set_index("estimand")
    shown = command("replay", "results/s", "--rep", 4, "--estimand", "mean").out
    assert f"true value {rows.truth['mean']:.10g}" in shown
    again = results.replay(4, estimand="new")
    assert again.truth.mean() == pytest.approx(rows.truth["new"])
    assert again.tables["summary"].coverage.item() == rows.coverage["new"]
    margin = ndtri(0.975)
    assert again.targets.truth.tolist() == again.truth.tolist()
    assert again.targets.upper.tolist() == pytest.approx([again.sample.mean() + margin] * 3)
    shown = command("replay", "results/s", "--rep", 4, "--estimand", "new").out
    assert f"{again.truth[2]:#.10g}" in shown


def test_score_takes_a_truth_that_varies():
    Path("sim.csv").write_text("b,se,t\n1,1,0\n9,1,10\n25,1,20\n,,\n")
    ran = command("score", "sim.csv", "--estimate", "b", "--se", "se", "--truth", "t")
    assert "The true value in t varies" in ran.err
    (row,) = coverlab.load("results/sim").summary.to_dict("records")
    assert [row[x] for x in ("coverage", "miss_right", "failed", "truth")] == [0.5, 0.25, 0.25, 10]
    assert [row["bias"], row["mse"], row["truth_source"]] == [pytest.approx(5 / 3), 9, "drawn"]


@pytest.mark.parametrize(
    ("truths", "message"),
    [
        ([0, 1, 0, 2], "row 2 has a different true value"),
        ([0, 1, 0, None], "row 4 has no true value"),
    ],
)
def test_score_refuses_a_doubtful_truth(truths, message):
    frame = pd.DataFrame({"b": [1, 2, 3, 4], "m": [*"aabb"], "t": truths})
    with pytest.raises(coverlab.InputError, match=message):
        coverlab.score(frame, estimate="b", method="m", truth="t")


def rarely(usual, unusual):
    """Return a population whose truth takes another form in a few replications."""

    @coverlab.population
    def source(rng, n):
        x = rng.normal(size=n)
        return Draw({"x": x, "count": 3}, unusual if x[0] > 2 else usual)

    return source


@pytest.mark.parametrize(
    ("usual", "unusual", "message"),
    [
        ({"nwe": 0}, {}, '"new" is missing from the `truth`.*contains: nwe. Did you mean "nwe"'),
        ({"new": 0}, {}, r'replication \d+: the true value "new" is missing from `truth`'),
        ({"new": np.nan}, {}, 'replication 1: the true value "new" is NaN'),
        ({"new": 0}, {"new": np.nan}, "is NaN"),
        ({"new": [0, 1]}, {"new": [0, np.inf]}, "is NaN or infinite"),
        ({"new": [0, 1]}, {"new": 0}, "a number in one replication and an array in another"),
        ({"new": [[0], [1]]}, {}, r"has shape \(2, 1\)"),
        ({"new": [0, 1]}, {"new": []}, "not empty"),
    ],
)
def test_a_bad_truth_is_named(usual, unusual, message):
    with pytest.raises(coverlab.InputError, match=message):
        run(MANY | {"population": rarely(usual, unusual), "methods": extremes})


@pytest.mark.parametrize(
    ("truth", "message"), [(0.5, "must be a dict by label"), ({"new": "0.5"}, "is not a number")]
)
def test_a_truth_of_another_type_is_named(truth, message):
    with pytest.raises(coverlab.RunError, match=message):
        run(MANY | {"population": rarely(truth, truth), "methods": extremes})


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Fit(np.zeros(2), 1), "`estimate` has length 2, and .* has length 3"),
        (Fit(np.zeros(3), np.ones(1)), "`se` has length 1"),
        ((np.zeros(3), np.ones(4)), "`upper` has length 4"),
        (Fit(0, interval=lambda _: np.zeros((2, 3, 1))), r"`lower` has shape \(3, 1\)"),
    ],
)
def test_arrays_of_unequal_lengths_stop_the_run_even_if_they_are_rare(answer, message):
    @coverlab.method(resampling=False)
    def bad(trial):
        return answer if trial.sample["x"][1] > 2 else (0.0, 1.0)

    truth = {"new": [0, 1, 2]}
    with pytest.raises(coverlab.InputError, match=rf"method bad, replication \d+: {message}"):
        run(MANY | {"population": rarely(truth, truth), "methods": bad})


@pytest.mark.parametrize("count", [2, 3])
def test_limits_in_columns_are_never_read_as_rows(count):
    @coverlab.method(resampling=False)
    def in_columns(trial):
        return Fit(0, interval=lambda level: np.tile([-1, 1], (count, 1)))

    truth = {"new": np.zeros(count)}
    with pytest.raises(coverlab.RunError, match=r"return \(x\[:, 0\], x\[:, 1\]\)"):
        run(MANY | {"population": rarely(truth, truth), "methods": in_columns})


@pytest.mark.parametrize("truth", [None, {"new": np.zeros(3)}])
def test_a_missing_or_fixed_array_truth_points_to_draw(truth):
    population = coverlab.population(truth=truth)(lambda rng, n: rng.normal(size=n))
    with pytest.raises(coverlab.InputError, match=r"coverlab\.Draw"):
        run(MANY | {"population": population, "methods": biased})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"standard_errors": "jackknife"}, "`standard_errors` need one fixed true value"),
        ({"distributions": "iid"}, "`distributions` need one fixed true value"),
        ({"estimand": "variance"}, '"variance" is missing from the `truth`'),
        (
            {"population": {"name": shifted, "truth": {"mean": 0}}},
            "both drawn .* and given as a `truth`",
        ),
        (
            {"population": {"name": "groups", "of": [shifted, "normal"]}},
            "shifted draws its true values, so it cannot be part of groups",
        ),
    ],
)
def test_what_needs_a_fixed_truth_is_refused(changes, message):
    study = {"population": shifted, "n": 9, "estimand": "mean", "methods": "percentile"}
    with pytest.raises(coverlab.InputError, match=message):
        run(study | changes)
    assert not Path("results").exists()
