"""The classical intervals for effect sizes."""

import math

import numpy as np
from scipy.special import nctdtr, ndtri

from coverlab.core.arrays import Floats
from coverlab.core.samples import Samples
from coverlab.estimands.coefficients import Coefficient
from coverlab.estimands.effects import IndirectEffect
from coverlab.methods.base import Facts, Rule, only_for
from coverlab.methods.intervals import INTERVAL
from coverlab.methods.result import Result
from coverlab.trials.trials import Trials


@Rule(INTERVAL, prepare=only_for({"auc"}, "an AUC"), facts=Facts("an AUC", "first order"))
def delong(trials: Trials, level: float) -> Result:
    """The AUC ± z × the standard error of DeLong, DeLong and Clarke-Pearson (1988).

    The limits are not clipped to 0 and 1.
    """
    margin = -ndtri((1 - level) / 2) * trials.batch.formula_se
    return Result(trials.estimate - margin, trials.estimate + margin, se=trials.batch.formula_se)


@Rule(
    INTERVAL,
    prepare=only_for({"cohens_d"}, "Cohen's d"),
    facts=Facts("Cohen's d", "exact if normal, with one variance"),
)
def noncentral_t(trials: Trials, level: float) -> Result:
    """The effects under which the two-sample t lies within the central part of its distribution.

    That is a noncentral t with n₁ + n₂ - 2 degrees of freedom (Steiger and Fouladi 1997).
    """
    (m, n), tail = trials.samples.sizes, (1 - level) / 2
    scale = math.sqrt(m * n / (m + n))
    t = trials.estimate * scale
    lower, upper = -_noncentrality(-t, m + n - 2, tail), _noncentrality(t, m + n - 2, tail)
    return Result(lower / scale, upper / scale)


def _noncentrality(t: Floats, df: int, tail: float) -> Floats:
    """Return the one that leaves `tail` below t. SciPy's own inverse has only four digits."""
    from scipy.optimize.elementwise import bracket_root, find_root

    def excess(centre: Floats, t: Floats) -> Floats:
        below = nctdtr(df, centre, t)
        return np.where(np.isnan(below), centre < t, below) / tail - 1  # NaN is far in a tail

    spread = np.sqrt(1 + t * t / (2 * df))
    guess = t - ndtri(tail) * spread
    bracket = bracket_root(excess, guess - spread / 4, guess + spread / 4, args=(t,)).bracket
    return np.asarray(find_root(excess, bracket, args=(t,), tolerances={"xatol": 1e-11}).x)


@Rule(
    INTERVAL,
    prepare=only_for({"indirect_effect"}, "an indirect effect"),
    facts=Facts("an indirect effect", "first order, unless both paths are 0"),
)
def sobel(trials: Trials, level: float) -> Result:
    """ab ± z × √(a² se(b)² + b² se(a)²), with the classical standard errors (Sobel 1982)."""
    assert isinstance(trials.estimator, IndirectEffect)
    rows = Samples.of(trials.estimator.rows(trials.samples))
    a, b = Coefficient(columns=(1, 2)).linear_fit(rows), Coefficient(term=2).linear_fit(rows)
    error = np.hypot(a.estimate * b.classical_se, b.estimate * a.classical_se)
    margin = -ndtri((1 - level) / 2) * error
    return Result(trials.estimate - margin, trials.estimate + margin, se=error)
