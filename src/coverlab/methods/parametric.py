"""Intervals from distribution theory, for moments, correlations and effect sizes."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from scipy.special import betaincinv, chdtri, nctdtr, ndtri, stdtrit

from coverlab.core.arrays import Floats, deviations
from coverlab.core.samples import Samples
from coverlab.errors import NotApplicableError
from coverlab.estimands.differences import each_group
from coverlab.estimands.effects import IndirectEffect
from coverlab.estimands.estimator import Estimator
from coverlab.estimands.least_squares import LEAST_SQUARES, Coefficient
from coverlab.estimands.moments import Mean, Variance, as_moment
from coverlab.estimands.order import TrimmedMean
from coverlab.estimands.setting import Setting
from coverlab.methods.base import Facts, Rule, only_for
from coverlab.methods.intervals import INTERVAL
from coverlab.methods.result import Result
from coverlab.populations.base import Univariate
from coverlab.populations.regression import own_model
from coverlab.trials.batch import acceleration_of
from coverlab.trials.trials import Trials

needs_mean = only_for({"mean"}, "a mean")
FamilyName = Literal["normal", "exponential", "uniform", "bernoulli"]


@Rule(INTERVAL, prepare=needs_mean, facts=Facts("a mean", "second order"))
def hall_t(trials: Trials, level: float) -> Result:
    """The t interval with a monotone cubic transformation that removes skewness (Hall 1992).

    Let T = √n (mean - μ)/s and a = skewness/(6√n), with the plug-in skewness of the sample. The
    interval contains every μ for which T + 2aT² + 4a²T³/3 + a lies between the quantiles of
    Student's distribution with n - 1 degrees of freedom. There is no resampling. Hall uses normal
    quantiles. With Student's quantiles, the interval equals `student_t` if the sample skewness is
    0.
    """
    a = acceleration_of(deviations(trials.samples.values))
    quantile, error = -stdtrit(trials.n - 1, (1 - level) / 2), trials.batch.formula_se
    lower, upper = (trials.estimate - error * _cubic_inverse(q, a) for q in (quantile, -quantile))
    return Result(lower, upper, se=error)


def _cubic_inverse(quantile: float, a: Floats) -> Floats:
    """Return (∛(1 + 6a(q - a)) - 1)/(2a), in a form that is also valid at a = 0."""
    root = np.cbrt(1 + 6 * a * (quantile - a))
    return np.asarray(3 * (quantile - a) / (root * root + root + 1))


def _needs_spread(setting: Setting) -> None:
    only_for({"variance", "sd"}, "a variance or a standard deviation")(setting)
    if setting.n < 5:
        raise NotApplicableError("it needs at least 5 observations")


@Rule(
    INTERVAL,
    prepare=_needs_spread,
    facts=Facts("a variance or sd", "first order", respects_range=True),
)
def bonett(trials: Trials, level: float) -> Result:
    """Bonett's interval: a normal interval for the log variance, with estimated kurtosis.

    The limits for the variance are c s² exp(± z c √((kurtosis - (n - 3)/n)/(n - 1))), with
    c = n/(n - z) (Bonett 2006). s² has divisor n - 1, whatever the estimand's `ddof`. The fourth
    moment in the kurtosis is taken about a trimmed mean, with the fraction 1/(2√(n - 4)) trimmed
    from each tail. No prior estimate of the kurtosis is used.
    """
    n, z = trials.n, -ndtri((1 - level) / 2)
    centred = deviations(trials.samples.values)
    variance = np.sum(centred**2, axis=1) / (n - 1)
    c = n / (n - z) if z < n else math.nan
    middle = TrimmedMean(trim=1 / (2 * math.sqrt(n - 4))).estimate(Samples.of(centred))
    shares = (centred - middle[:, None]) ** 2 / np.sum(centred**2, axis=1, keepdims=True)
    kurtosis = n * np.sum(shares**2, axis=1)
    margin = z * c * np.sqrt((kurtosis - (n - 3) / n) / (n - 1))
    ends = c * variance * np.exp([-margin, margin])
    lower, upper = np.where(variance == 0, 0.0, ends)
    notes = {"the sample is too small for the level": np.isnan(lower) & (z >= n)}
    return from_moment(Result(lower, upper, notes), trials.estimator)


def from_moment(result: Result, estimator: Estimator) -> Result:
    """Transform limits for a mean or variance, if the estimand is a function of that moment."""
    if (moment := as_moment(estimator)) is None:
        return result
    lower, upper = map(moment.forward, result.limits)
    return Result(lower, upper, result.notes)


@Rule(INTERVAL, prepare=needs_mean, facts=Facts("a mean", "first order; exact if normal"))
def student_t(trials: Trials, level: float) -> Result:
    """Student's t interval: the mean ± t × s/√n, with n - 1 degrees of freedom (Student 1908)."""
    return _normal_mean(trials.samples, (1 - level) / 2)._replace(se=trials.batch.formula_se)


def _normal_mean(samples: Samples, tail: float) -> Result:
    mean = Mean().estimate(samples)
    margin = -stdtrit(samples.sizes[0] - 1, tail) * Mean().se(samples)
    return Result(mean - margin, mean + margin)


@Rule(
    INTERVAL,
    prepare=only_for({"mean_difference"}, "a difference of means"),
    facts=Facts("a difference of means", "first order"),
)
def welch_t(trials: Trials, level: float) -> Result:
    """Welch's t interval for a difference of means (Welch 1947).

    The limits are the difference ± t × √(s₁²/n₁ + s₂²/n₂), with Welch's degrees of freedom.
    """
    error, (first, _) = trials.batch.formula_se, each_group(trials.samples)
    share = (Mean().se(first) / np.where(error > 0, error, 1)) ** 2
    n1, n2 = trials.samples.sizes
    df = 1 / (share**2 / (n1 - 1) + (1 - share) ** 2 / (n2 - 1))
    margin = -stdtrit(df, (1 - level) / 2) * error
    return Result(trials.estimate - margin, trials.estimate + margin, se=error)


def _needs_correlation(setting: Setting) -> None:
    only_for({"correlation"}, "a correlation")(setting)
    if setting.n < 4:
        raise NotApplicableError("it needs at least 4 rows")


@Rule(
    INTERVAL,
    prepare=_needs_correlation,
    facts=Facts("a correlation", "first order if normal", respects_range=True),
)
def fisher_z(trials: Trials, level: float) -> Result:
    """Fisher's z interval for a correlation r: tanh(atanh(r) ± z/√(n - 3)) (Fisher 1921).

    It assumes a bivariate normal population.
    """
    (n,) = trials.samples.sizes
    centre, margin = np.arctanh(trials.estimate), -ndtri((1 - level) / 2) / np.sqrt(n - 3)
    return Result(np.tanh(centre - margin), np.tanh(centre + margin))


def _normal_variance(samples: Samples, tail: float) -> Result:
    (n,) = samples.sizes
    squares = n * Variance().estimate(samples)
    return Result(squares / chdtri(n - 1, tail), squares / chdtri(n - 1, 1 - tail))


def _exponential_mean(samples: Samples, tail: float) -> Result:
    (n,) = samples.sizes
    negative = samples.values.min(axis=1) < 0
    twice_sum = np.where(negative, np.nan, 2 * samples.values.sum(axis=1))
    lower, upper = twice_sum / chdtri(2 * n, tail), twice_sum / chdtri(2 * n, 1 - tail)
    return Result(lower, upper, {"a value is negative": negative})


def _uniform_maximum(samples: Samples, tail: float) -> Result:
    (n,) = samples.sizes
    outside = samples.values.min(axis=1) < 0
    largest = np.where(outside, np.nan, samples.values.max(axis=1))
    lower, upper = largest * (1 - tail) ** (-1 / n), largest * tail ** (-1 / n)
    return Result(lower, upper, {"a value is below the lower end": outside})


def _clopper_pearson(samples: Samples, tail: float) -> Result:
    (n,) = samples.sizes
    other = np.isin(samples.values, (0, 1)).sum(axis=1) < n
    ones = np.where(other, np.nan, samples.values.sum(axis=1))
    lower = np.where(ones == 0, 0.0, betaincinv(ones, n - ones + 1, tail))
    upper = np.where(ones == n, 1.0, betaincinv(ones + 1, n - ones, 1 - tail))
    return Result(lower, upper, {"a value is neither 0 nor 1": other})


_EXACT: dict[tuple[str, str], Callable[[Samples, float], Result]] = {
    ("normal", "mean"): _normal_mean,
    ("normal", "variance"): _normal_variance,
    ("normal", "sd"): _normal_variance,
    ("normal", "exp_mean"): _normal_mean,
    ("exponential", "mean"): _exponential_mean,
    ("uniform", "maximum"): _uniform_maximum,
    ("bernoulli", "mean"): _clopper_pearson,
}


def _choose_family(
    setting: Setting, assume: FamilyName | None, low: float | None
) -> dict[str, Any]:
    population, estimand = setting.population, setting.target
    family = assume or population.family
    if estimand in LEAST_SQUARES:
        columns = setting.estimand.part_options["columns"]
        forward = family == "normal_regression" and own_model(population, columns)
        if not forward and family not in ("normal", "multivariate_normal"):
            hint = "add `assume: normal` to assume this"
            raise NotApplicableError(f"it needs normal noise with constant variance ({hint})")
        family = "normal"
    elif (family, estimand) not in _EXACT:
        others = " or ".join(each for each, name in _EXACT if name == estimand)
        hint = f" (`assume: {others}` has one)" if others else ""
        what = f"{setting.estimand.name} of {family or population.name}"
        raise NotApplicableError(f"there is no exact interval for the {what}{hint}")
    if low is not None and family != "uniform":
        raise NotApplicableError("`low` applies only to a uniform population")
    if low is None and family == "uniform":
        low = population.support()[0] if isinstance(population, Univariate) else 0.0
        if not np.isfinite(low):
            raise NotApplicableError("the population has no lower end, so give one as `low`")
    return {"assume": family, "low": low}


@Rule(
    INTERVAL,
    prepare=_choose_family,
    facts=Facts(
        "the families listed below",
        "exact if the family is correct",
        respects_transformations=True,
        respects_range=True,
    ),
)
def exact(
    trials: Trials, level: float, *, assume: FamilyName | None = None, low: float | None = None
) -> Result:
    """The exact parametric interval for the population's family, or for the family in `assume`.

    For a normal population, it is the t interval for the mean or exp(mean), and the χ² interval for
    the variance or standard deviation. For an exponential mean, it is the χ² interval with 2n
    degrees of freedom. For the maximum of a uniform population, the lower end `low` must be known;
    the default is that of the population. For a Bernoulli mean, it is the interval of Clopper and
    Pearson (1934). For a least-squares coefficient or curve with normal noise, it is the t interval
    with n - p degrees of freedom, where p is the number of coefficients.
    """
    assert assume is not None
    estimator, tail = trials.estimator, (1 - level) / 2
    if estimator.target in LEAST_SQUARES:
        fit = trials.batch.linear_fit
        margin = -stdtrit(fit.df, tail) * fit.classical_se
        return Result(fit.estimate - margin, fit.estimate + margin)
    interval = _EXACT[assume, estimator.target]
    if not low:
        return from_moment(interval(trials.samples, tail), estimator)
    shifted = interval(Samples.of(trials.samples.values - low), tail)
    lower, upper = shifted.limits
    return Result(lower + low, upper + low, shifted.notes)


@Rule(INTERVAL, prepare=only_for({"auc"}, "an AUC"), facts=Facts("an AUC", "first order"))
def delong(trials: Trials, level: float) -> Result:
    """The AUC ± z × the standard error of DeLong, DeLong and Clarke-Pearson (1988).

    The limits are not clipped to [0, 1].
    """
    margin = -ndtri((1 - level) / 2) * trials.batch.formula_se
    return Result(trials.estimate - margin, trials.estimate + margin, se=trials.batch.formula_se)


@Rule(
    INTERVAL,
    prepare=only_for({"cohens_d"}, "Cohen's d"),
    facts=Facts("Cohen's d", "exact if normal with equal variances"),
)
def noncentral_t(trials: Trials, level: float) -> Result:
    """The noncentral t interval for Cohen's d (Steiger and Fouladi 1997).

    It contains every effect size for which the observed two-sample t statistic lies within the
    central part of its distribution, which is noncentral t with n₁ + n₂ - 2 degrees of freedom.
    """
    (m, n), tail = trials.samples.sizes, (1 - level) / 2
    scale = math.sqrt(m * n / (m + n))
    t = trials.estimate * scale
    lower, upper = -_noncentrality(-t, m + n - 2, tail), _noncentrality(t, m + n - 2, tail)
    return Result(lower / scale, upper / scale)


def _noncentrality(t: Floats, df: int, tail: float) -> Floats:
    """Return the noncentrality with P(T < t) = `tail`. SciPy's inverse has only four digits."""
    from scipy.optimize.elementwise import bracket_root, find_root

    def excess(centre: Floats, t: Floats) -> Floats:
        below = nctdtr(df, centre, t)
        return np.where(np.isnan(below), centre < t, below) / tail - 1  # NaN: far in a tail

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
    """Sobel's interval for an indirect effect: ab ± z × √(a² se(b)² + b² se(a)²) (Sobel 1982).

    se(a) and se(b) are the classical least-squares standard errors.
    """
    assert isinstance(trials.estimator, IndirectEffect)
    rows = Samples.of(trials.estimator.rows(trials.samples))
    a, b = Coefficient(columns=(1, 2)).linear_fit(rows), Coefficient(term=2).linear_fit(rows)
    error = np.hypot(a.estimate * b.classical_se, b.estimate * a.classical_se)
    margin = -ndtri((1 - level) / 2) * error
    return Result(trials.estimate - margin, trials.estimate + margin, se=error)
