"""One call of a user's method for all parameters, levels and sides, and its extras."""

import functools
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import coverlab
from coverlab import Fit
from support import command, run

LABELS = ["a", "b", "c"]
STUDY = {"population": "normal", "n": 8, "level": [0.8, 0.95], "replications": 300}


def parameters(*labels):
    return [{"name": "parameter", "label": label, "truth": 0} for label in labels]


def study_of(method, labels=LABELS, **changes):
    return STUDY | {"estimand": parameters(*labels), "methods": method} | changes


def around(centre):
    return lambda level: (centre - ndtri(0.5 + level / 2), centre + ndtri(0.5 + level / 2))


def each_value(trial):
    x = trial.sample
    return {"a": Fit(x[0], 1), "b": Fit(x[1], interval=around(x[1])), "c": Fit(x[2], 1)}


@coverlab.method(resampling=False)
def one_by_one(trial, level):
    centre = trial.sample[LABELS.index(trial.parameter)]
    lower, upper = around(centre)(level)
    return Fit(centre, lower=lower, upper=upper)


class Calls:
    """Counts the calls on each sample."""

    def __init__(self):
        self.counts = Counter()

    def add(self, trial):
        self.counts[np.ravel(trial.sample)[0]] += 1


def limits(results):
    return results.replications[["estimand", "level", "side", "conf_low", "conf_high"]]


@pytest.mark.parametrize("draws", [False, True])
def test_one_call_serves_three_parameters_two_levels_and_all_sides(draws):
    calls = Calls()

    @coverlab.method(resampling=False)
    def joint(trial):
        calls.add(trial)
        if draws:
            np.random.random()  # noqa: NPY002
        return each_value(trial)

    sides = ["two", "lower", "upper"]
    results = run(study_of(joint, side=sides))
    assert list(calls.counts.values()) == [1] * 300
    apart = run(study_of(one_by_one, side=sides), name="apart")
    pd.testing.assert_frame_equal(limits(results), limits(apart), rtol=1e-12)


def test_a_mapping_with_a_level_is_called_once_for_each_level():
    calls = Calls()

    @coverlab.method(resampling=False)
    def joint(trial, level):
        calls.add(trial)
        return {label: around(x)(level) for label, x in zip(LABELS, trial.sample, strict=False)}

    results = run(study_of(joint))
    assert list(calls.counts.values()) == [2] * 300
    assert limits(results).equals(limits(run(study_of(one_by_one), name="apart")))


@pytest.mark.parametrize("changes", [{}, {"precision": 0.01}])
def test_one_call_serves_any_number_of_cells_whatever_their_replications(changes):
    calls, labels = Calls(), [f"p{i}" for i in range(20)]

    @coverlab.method(resampling=False)
    def joint(trial):
        calls.add(trial)
        return {label: Fit(trial.sample[0], (i + 1) / 10) for i, label in enumerate(labels)}

    study = study_of(joint, labels) | changes
    if changes:
        del study["replications"]
    counts = run(study).summary.replications
    assert (counts.nunique() > 1) == bool(changes)
    assert set(calls.counts.values()) == {1}


def test_one_call_serves_grids_that_each_list_the_population():
    calls = Calls()

    @coverlab.method(resampling=False)
    def joint(trial):
        calls.add(trial)
        return each_value(trial)

    grids = [{"population": "normal", "estimand": parameters(label)} for label in LABELS]
    run(study_of(joint, cells=grids))
    assert list(calls.counts.values()) == [1] * 300


def test_a_batched_method_may_answer_for_all_at_once():
    calls = Calls()

    @coverlab.method(resampling=False, batched=True)
    def joint(trial):
        calls.add(trial)
        columns = zip(LABELS, trial.sample.T, strict=False)
        return {k: Fit(x, interval=around(x), extras={"first": x, "one": 1}) for k, x in columns}

    results = run(study_of(joint))
    assert list(calls.counts.values()) == [1, 1]  # blocks of 256
    assert limits(results).equals(limits(run(study_of(one_by_one), name="apart")))
    assert results.summary["first"].equals(results.summary.bias)


@pytest.mark.parametrize("as_mapping", [False, True])
def test_an_answer_that_rests_on_the_estimand_is_not_shared(as_mapping):
    @coverlab.method(resampling=False)
    def own(trial):
        fit = Fit(trial.estimate, 1)
        return {"mean": fit, "median": fit} if as_mapping else fit

    estimands = ["mean", "median"]
    rows = run(STUDY | {"estimand": estimands, "methods": [own, "percentile"]}).replications
    own_rows, built_in = (rows[rows.method == x].estimate.tolist() for x in ("own", "percentile"))
    assert own_rows == built_in


def test_a_mapping_names_estimands_by_label_where_their_names_are_the_same():
    @coverlab.method(resampling=False)
    def joint(trial):
        return {"low": Fit(-1.0), "quantile": Fit(9.0), "high": Fit(1.0)}

    given = [{"name": "quantile", "p": p, "label": x} for p, x in [(0.1, "low"), (0.9, "high")]]
    rows = run(STUDY | {"estimand": given, "methods": joint}).replications
    assert rows.groupby("estimand").estimate.mean().to_dict() == {"high": 1, "low": -1}


def test_limits_are_taken_before_the_next_call_changes_the_model():
    class Model:
        buffer = np.zeros(())

    @coverlab.method(resampling=False)
    def refitted(trial):
        Model.buffer[()] = trial.sample[0]
        return Fit(Model.buffer, interval=lambda level: around(Model.buffer)(level))

    results, apart = run(study_of(refitted, "a")), run(study_of(one_by_one, "a"), name="apart")
    assert results.summary.drop(columns="method").equals(apart.summary.drop(columns="method"))


@pytest.mark.parametrize("source", ["rng", "global"])
def test_a_level_has_the_same_random_limits_beside_any_other(source):
    @coverlab.method(resampling=False)
    def smoothed(trial):
        rng = trial.rng if source == "rng" else np.random
        return Fit(0, interval=lambda level: (-level, rng.random()))

    both = run(study_of(smoothed, "a")).replications
    alone = run(study_of(smoothed, "a", level=0.95), name="alone").replications
    assert both[both.level == 0.95].conf_high.tolist() == alone.conf_high.tolist()
    assert alone.conf_high.nunique() == 300


def test_a_level_or_a_label_fails_alone():
    @coverlab.method(resampling=False)
    def partly(trial):
        is_hard = trial.sample[0] > 1

        def interval(level):
            if is_hard and level > 0.9:
                raise ValueError("too few points")
            return -1, 1

        return {"a": Fit(0, interval=interval), "b": Fit(0, 1)} | (
            {} if is_hard else {"c": Fit(0, 1)}
        )

    results = run(study_of(partly))
    hard = np.mean(run(study_of(one_by_one, "a"), name="apart").replications.estimate > 1)
    assert results.summary.failed.tolist() == [0, hard, 0, 0, hard, hard]
    assert set(results.notes.note) == {
        "ValueError: too few points",
        'it returned no result for "c", only for a, b',
    }


@coverlab.method(resampling=False)
def only_a(trial):
    if trial.sample[0] > 1.5:
        raise ValueError("no fit")
    return {"a": Fit(trial.sample[0], 1)}


def test_a_method_is_left_out_of_the_cells_that_it_never_names():
    results = run(study_of([only_a, one_by_one], among="common", level=0.95), report=True)
    rows = results.summary.set_index(["estimand", "method"]).replications
    assert [label for label, method in rows.index if method == "only_a"] == ["a"]
    assert rows["a", "one_by_one"] < rows["b", "one_by_one"] == 300
    assert 'only_a is left out: it returned no result for "b", only for a' in repr(results)
    assert results.replay(1, estimand="b").tables["summary"].method.tolist() == ["one_by_one"]
    assert len(results.seconds) == 4


def test_a_method_that_names_no_cell_is_refused():
    with pytest.raises(coverlab.InputError, match=r'only_a applies to no cell.*"b", only for a'):
        run(study_of(only_a, "bc"))


def test_limits_that_ignore_the_level_are_pointed_out():
    @coverlab.method(resampling=False)
    def fixed(trial):
        return {"a": (0.0, 1.0), "b": Fit(0, upper=1), "c": Fit(0, 1)}

    methods = [fixed, one_by_one, coverlab.method(resampling=False)(lambda x: each_value(x))]
    notes = run(study_of(methods, level=0.95)).notes
    assert notes[["method", "estimand", "count"]].to_numpy().tolist() == [
        ["fixed", x, 300] for x in "ab"
    ]
    assert notes.note.str.startswith("its limits ignore the level").all()


@pytest.mark.parametrize("takes_level", [False, True])
def test_the_level_is_found_through_a_decorator(takes_level):
    def passing_on(function):
        return functools.wraps(function)(lambda *arguments: function(*arguments))

    def with_level(trial, confidence):
        return -confidence, confidence

    def without_level(trial):
        return Fit(0, interval=lambda level: (-level, level))

    method = coverlab.method(passing_on(with_level if takes_level else without_level))
    assert run(study_of(method, "a")).summary.width_median.tolist() == [1.6, 1.9]


@coverlab.method(resampling=False)
def searching(trial, *, shift=0.0):
    x = trial.sample
    rare = {"rare": x[2]} if x[2] > 2.3 else {}
    return Fit(x[0], 1, extras={"steps": 10 + shift + 2 * x[1], "is_high": x[1] > 0} | rare)


EXTRAS = study_of({"name": searching, "shift": [0, 1, 2]}, "a", level=0.95, replications=600)


def test_an_extra_is_a_measure_like_any_other():
    layouts = {"tables": {"measure": "steps"}, "figures": {"measure": "steps", "x": "method.shift"}}
    results = run(EXTRAS | layouts | {"measures": ["coverage", "steps", "is_high"]}, report=True)
    rows, summary = results.replications, pd.read_csv(results.folder / "summary.csv")
    steps = rows.groupby("method").steps
    np.testing.assert_allclose(summary[["steps", "steps_mcse"]].T, [steps.mean(), steps.sem()])
    assert summary.steps.to_numpy() == pytest.approx([10, 11, 12], abs=4 * 2 / math.sqrt(600))
    assert summary.is_high[0] == np.mean(rows[rows["method.shift"] == 0].steps > 10)
    assert summary.rare[0] == pytest.approx(rows.rare.mean())
    assert (results.folder / "tables/1_steps.tex").exists()
    assert (results.folder / "figures/1_steps.png").exists()
    assert "steps" in (results.folder / "tables.md").read_text("utf-8")
    opened = coverlab.load(results.folder)
    assert opened.table("steps", rows="method").steps.tolist() == results.summary.steps.tolist()
    differences = opened.compare("searching(shift=2)", "searching(shift=0)").set_index("measure")
    assert differences.difference["steps"] == pytest.approx(2)
    assert results.replay(1).tables["summary"].steps.tolist() == rows.steps[:3].tolist()


def test_the_usual_tables_show_extras_and_say_when_few_replications_gave_one():
    results = run(EXTRAS)
    count = results.replications.rare.count() // 3
    assert 0 < count < 20
    assert f"rare is averaged over {count} replications" in repr(results)


def test_precision_of_an_extra():
    study = EXTRAS | {"precision": {"steps": 0.05}}
    del study["replications"]
    assert run(study).summary.steps_mcse.between(0.035, 0.05).all()


def test_extras_are_the_same_however_the_run_was_cut_up(capsys):
    whole = run(EXTRAS, name="whole")
    few = (run(EXTRAS, replications=2).folder / "summary.csv").read_bytes()
    assert b"rare" not in few
    extended = run(EXTRAS, jobs=2, quiet=False)
    assert "reused 6 of" in capsys.readouterr().err
    for name in ("summary.csv", "tables.md"):
        assert (extended.folder / name).read_bytes() == (whole.folder / name).read_bytes()
    run(EXTRAS, quiet=False)
    assert "nothing to compute" in capsys.readouterr().err
    assert (run(EXTRAS, replications=2).folder / "summary.csv").read_bytes() == few


def test_score_takes_the_extras_of_an_export_and_those_that_are_named():
    results = run(EXTRAS)
    results.export("again.csv")
    assert command("score", "again.csv", "--no-report").status == 0
    written = [Path("results", x, "summary.csv").read_text("utf-8") for x in ("study", "again")]
    assert written[0] == written[1]
    Path("sim.csv").write_text("b,time\n0.1,3\n0.2,5\n0.4,\n")
    named = "--estimate", "b", "--truth", 0, "--extra", "time", "--no-report"
    assert command("score", "sim.csv", *named).status == 0
    assert coverlab.load("results/sim").summary.time.item() == 4


@pytest.mark.parametrize(
    ("extras", "message"),
    [
        ({"coverage": 1}, '"coverage" has the same name as a column'),
        ({"Bias": 1}, '"Bias" has the same name as a column'),
        ({"conf_low": 1}, "the same name as a column"),
        ({"n": 1}, "the same name as a column"),
        ({"steps_mcse": 1}, "the same name as a column"),
        ({"../up": 1}, "letters, digits and underscores"),
        ({"=1+1": 1}, "letters, digits and underscores"),
        ({"steps": "3"}, "\"steps\" is not a number, but '3'"),
        ({"steps": None}, "not a number, but None"),
        ({"steps": [1, 2]}, r"not a number, but \[1, 2\]"),
        ({"steps": 1j}, "not a number"),
    ],
)
def test_a_bad_extra_stops_the_run_even_if_it_is_rare(extras, message):
    @coverlab.method(resampling=False)
    def bad(trial):
        return Fit(0, 1, extras=extras if trial.sample[0] > 2 else {})

    with pytest.raises(coverlab.InputError, match=f"method bad: the extra .*{message}"):
        run(study_of(bad, "a"))


@pytest.mark.parametrize("key", ["measures", "tables", "precision"])
def test_a_misspelt_extra_is_refused_before_anything_is_written(key):
    study = EXTRAS | {key: {"stpes": 0.1} if key == "precision" else ["stpes"]}
    del study["replications"]
    with pytest.raises(coverlab.InputError, match=r'"stpes"\. Did you mean "steps"'):
        run(study)
    assert not Path("results").exists()


def test_a_method_that_raises_is_named_where_its_extra_is_missing():
    @coverlab.method(resampling=False)
    def broken(trial):
        return Fit(0, extras={"steps": trial.sampel})

    with pytest.raises(coverlab.InputError, match=r"(?s)extra of method broken.*sampel"):
        run(study_of(broken, measures="steps"))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Fit(0, lower=0, interval=around(0)), "either `lower` and `upper`, or as `interval`"),
        (Fit(0, interval=(0, 1)), "a function of the level"),
        (Fit(0, interval=lambda level: 1.0), "returns \\(lower, upper\\)"),
        (Fit(0, extras=[3]), "are a dict"),
        (Fit(np.zeros(3), 1), '3 values of `estimate` for a replication, and "a" has one'),
        ({"lower": 0.0, "upper": 1.0}, "returns a mapping gives a coverlab.Fit"),
    ],
)
def test_an_answer_of_the_wrong_form_is_explained(answer, message):
    @coverlab.method(resampling=False)
    def bad(trial):
        return answer

    with pytest.raises(coverlab.RunError, match=f"(?s)no valid result.*at level 0.8.*{message}"):
        run(study_of(bad, "a"))


def test_a_slow_method_that_always_raises_is_given_up_sooner(monkeypatch):
    @coverlab.method(resampling=False)
    def bad(trial):
        raise ValueError("a typo")

    with pytest.raises(coverlab.RunError, match="raised an error on each of the first 256 samples"):
        run(study_of(bad, "a"))
    monkeypatch.setattr("coverlab.runner.tracebacks._TRYING_SECONDS", 0)
    with pytest.raises(coverlab.RunError, match="raised an error on each of the first 32 samples"):
        run(study_of(bad, "a"))


def test_a_level_after_the_star_is_refused():
    @coverlab.method
    def bad(trial, *, level=0.9):
        return -level, level

    with pytest.raises(coverlab.InputError, match="second argument"):
        run(study_of(bad))
