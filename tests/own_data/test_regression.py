"""Which columns a regression on a user's data takes, and fixed effects with clusters."""

import functools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import coverlab
from support import command, run

RNG = np.random.default_rng(23)
FIRM = np.repeat(np.arange(12), RNG.integers(4, 9, 12))
EFFECT = 3 * RNG.normal(size=12)[FIRM]
PANEL = pd.DataFrame({"firm": FIRM + 100, "x": EFFECT + RNG.normal(size=len(FIRM))})
PANEL["shift"] = RNG.choice(["day", "late", "night"], len(FIRM))
PANEL["y"] = 4 * EFFECT - PANEL.x + 0.3 * RNG.normal(size=len(FIRM))
EFFECTS = {"column": ["firm", "x", "y"], "cluster": "firm"}
SLOPE = {"name": "coefficient", "term": "x", "response": "y"}

interval = functools.partial(coverlab.interval, resamples=99, quiet=True)


def limits(found):
    return found.loc[0, ["estimate", "lower", "upper"]].tolist()


@pytest.mark.parametrize(
    "labels", [PANEL.firm, "f" + PANEL.firm.astype(str)], ids=["codes", "text"]
)
def test_a_cluster_that_is_also_a_column_has_fixed_effects(labels):
    found = interval(PANEL.assign(firm=labels), "coefficient", **EFFECTS)
    assert found.estimate[0] == pytest.approx(smf.ols("y ~ x + C(firm)", PANEL).fit().params["x"])
    assert (found.method[0], found.recommended[0]) == ("robust_t", True)
    assert found.lower[0] < -1 < found.upper[0]
    assert "with fixed effects of firm" in found.attrs["title"]


@pytest.mark.parametrize("df", ["satterthwaite", "residual"])
@pytest.mark.parametrize("errors", ["cr2", "cr1s", "cr3", "classical"])
def test_fixed_effects_give_the_errors_of_an_indicator_for_each_cluster(errors, df):
    frame = PANEL.assign(copy="f" + PANEL.firm.astype(str))
    method = {"name": "robust_t", "errors": errors, "df": df}
    absorbed, indicators = (
        interval(frame, SLOPE, column=[name, "x", "shift", "y"], cluster="firm", methods=method)
        for name in ("firm", "copy")
    )
    assert limits(absorbed) == pytest.approx(limits(indicators))


@pytest.mark.parametrize(
    ("estimand", "options", "message"),
    [
        ("correlation", {}, "firm is given as --cluster. Leave it out of --column"),
        ({"name": "coefficient", "term": 0}, {}, "take the place of the intercept"),
        ("coefficient", {"column": ["firm", "size", "y"]}, "does not vary within clusters"),
        ("coefficient", {"methods": {"name": "robust_t", "errors": "hc2"}}, "hc2 is not available"),
    ],
)
def test_what_cannot_have_fixed_effects_is_refused(estimand, options, message):
    with pytest.raises(coverlab.InputError, match=message):
        interval(PANEL.assign(size=EFFECT), estimand, **EFFECTS | options)


def test_a_study_of_a_file_has_the_same_fixed_effects():
    PANEL.to_csv("d.csv", index=False)
    study = {"population": {"name": "data", "file": "d.csv", **EFFECTS}, "n": 12}
    study |= {"estimand": "coefficient", "methods": "robust_t", "replications": 50}
    (row,) = run(study, name="s").summary.itertuples()
    assert row.truth == pytest.approx(smf.ols("y ~ x + C(firm)", PANEL).fit().params["x"])
    assert row.failed == 0


@pytest.mark.parametrize("name", ["year", "T", "site", "school", "state_id", "region"])
def test_a_column_of_text_is_a_factor_whatever_its_name(name):
    frame = PANEL[["x", "y"]].assign(**{name: "f" + PANEL.firm.astype(str)})
    expected = smf.ols("y ~ x + C(firm)", PANEL).fit().params["x"]
    assert interval(frame, SLOPE, methods="robust_t").estimate[0] == pytest.approx(expected)


def test_a_factor_may_have_51_levels_and_is_never_dropped_for_having_more():
    def states(count):
        frame = pd.DataFrame(np.random.default_rng(1).normal(size=(3 * count, 2)), columns=[*"xy"])
        return frame.assign(state=[f"s{i}" for i in range(count)] * 3)

    expected = smf.ols("y ~ x + state", states(51)).fit().params["x"]
    assert interval(states(51), SLOPE, methods="robust_t").estimate[0] == pytest.approx(expected)
    with pytest.raises(coverlab.InputError, match=r"not 150\. For more .*--cluster.*--column"):
        interval(states(150), SLOPE)
    found = interval(states(150), SLOPE, column=["state", "x", "y"], cluster="state")
    assert found.estimate[0] == pytest.approx(smf.ols("y ~ x + state", states(150)).fit().params.x)


@pytest.mark.parametrize("name", ["id", "t"])
def test_a_numbering_is_neither_dropped_from_a_regression_nor_added_in_silence(name):
    frame = pd.DataFrame({name: np.arange(len(PANEL)) + 1, "x": PANEL.x, "y": PANEL.y})
    frame.to_csv("d.csv", index=False)
    ran = command("interval", "d.csv", "--estimand=coefficient")
    assert ran.status == 2
    assert "Name each variable with --column" in ran.err
    assert f"y on {name}, x" in interval(frame, SLOPE | {"term": name}).attrs["title"]
    assert f"y on {name}," in interval(frame.drop(columns="x"), "coefficient").attrs["title"]
    assert "mean of y" in interval(frame.drop(columns="x")).attrs["title"]
