"""Every other univariate distribution of `scipy.stats`, under SciPy's own names.

Moments are checked against the density. SciPy's own moments are closed forms for some distributions
and integrals good to about 1e-8 for others, and a few closed forms return a number where the moment
does not exist.
"""

import functools
import itertools
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from coverlab.core.options import Option, Positive
from coverlab.core.parts import Definition
from coverlab.core.samples import Samples
from coverlab.core.streams import numpy_generator
from coverlab.errors import InputError
from coverlab.populations.distribution import MOST_TERMS, Distribution, centre_and_spread
from coverlab.populations.stable import Stable

# On the circle there is no mean or quantile to cover.
_READ_AS = {"vonmises": "vonmises_line"}
_VECTOR_SHAPES = {"poisson_binom"}
_TAIL_SHARES = np.array([1e-6, 1e-3, 0.02, 0.1, 0.3])
_LARGEST_COUNT = 2.0**63  # NumPy's samplers wrap, clip or redraw what lies beyond it


@dataclass(frozen=True, kw_only=True)
class ScipyFamily(Distribution):
    scipy_name: str
    parameters: dict[str, Any]

    def __post_init__(self) -> None:
        with warnings.catch_warnings(action="ignore"):
            if math.isnan(self.support()[0]):
                name = f"scipy.stats.{self.scipy_name}"
                raise ValueError(f"these are not valid parameters. See the docs of {name}.")
            # Some parameters are valid, and yet beyond the sampler.
            if self.scipy_name == "nhypergeom" and self.support()[1] > MOST_TERMS:
                raise self._cannot_draw("it would write out every possible value")
            self.draw(numpy_generator("trial"), 1, 1)
            if self.is_discrete and self.frozen.pmf(_LARGEST_COUNT) * _LARGEST_COUNT > 1e-4:
                raise self._cannot_draw("its values go beyond the largest integer")

    def _cannot_draw(self, reason: object) -> InputError:
        return InputError(
            f"SciPy cannot draw from {self.scipy_name} with these parameters ({reason}). "
            "Choose less extreme ones."
        )

    @property
    def name(self) -> str:
        return self.scipy_name

    @property
    def part_options(self) -> Mapping[str, Any]:
        return self.parameters

    @property
    def family(self) -> str:
        if self.scipy_name == "expon" and self.parameters["loc"] == 0:
            return "exponential"
        return "normal" if self.scipy_name == "norm" else self.scipy_name

    def scipy_form(self) -> tuple[str, dict[str, float]]:
        return _READ_AS.get(self.scipy_name, self.scipy_name), self.parameters

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        shapes = dict(self.parameters)
        loc, scale = shapes.pop("loc"), shapes.pop("scale", 1.0)
        if self.is_discrete:  # NumPy's samplers take counts only as integers
            shapes = {
                k: int(v) if isinstance(v, float) and v.is_integer() else v
                for k, v in shapes.items()
            }
        try:
            standard = self.frozen.dist.rvs(**shapes, size=(count, n), random_state=rng)
        except (ArithmeticError, RuntimeError, TypeError, ValueError) as error:
            raise self._cannot_draw(error) from None
        # Shifted here, since SciPy wraps a shifted von Mises draw, and not its true values.
        return Samples.of(loc + scale * standard)

    def true_mean(self) -> float:
        return self._moment(1)

    def true_variance(self) -> float:
        return self._moment(2)

    def _moment(self, order: int) -> float:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            value = float(self.frozen.stats("m" if order == 1 else "v"))
            return value if self.is_discrete else self._checked_moment(order, value)

    def _checked_moment(self, order: int, scipy_value: float) -> float:
        """Return the mean (order 1) or variance (order 2), or NaN where it does not exist."""
        # Where a tail is on the border, accept SciPy's result that there is no moment.
        margin = 1e-6 if math.isfinite(scipy_value) else 0.05
        if min(self.tail_indices()) <= order + margin:
            return math.nan
        median, spread = centre_and_spread(self.frozen)
        (mass, first, *second), error = _integrals(self.frozen, order)
        if abs(mass - 1) > 1e-10 or error > 1e-10 * max(1, abs(first), *second):
            return scipy_value
        value = median + spread * first if order == 1 else spread**2 * (second[0] - first**2)
        agree = math.isclose(value, scipy_value, rel_tol=2e-10, abs_tol=2e-10 * spread**order)
        return scipy_value if agree else value


def _integrals(frozen: Any, order: int) -> tuple[list[float], float]:
    """Integrate the powers up to `order` of the standardised variable; add up the errors."""
    from scipy import integrate

    median, spread = centre_and_spread(frozen)
    inner = [*frozen.ppf(_TAIL_SHARES), median, *frozen.isf(_TAIL_SHARES)]
    edges = np.unique(
        (np.array([*frozen.support(), *filter(math.isfinite, inner)]) - median) / spread
    )
    totals, error = [0.0] * (order + 1), 0.0
    for power, (start, stop) in itertools.product(range(order + 1), itertools.pairwise(edges)):
        area, bound, *_ = integrate.quad(
            lambda z, k: z**k * spread * frozen.pdf(median + spread * z),
            *(start, stop),
            args=(power,),
            epsabs=1e-12,
            epsrel=1e-12,
            limit=100,
            full_output=True,
        )
        totals[power] += area
        error += bound
    return totals, error if math.isfinite(error + sum(totals)) else math.inf


@functools.cache
def scipy_definitions() -> dict[str, Definition]:
    from scipy import stats

    kinds = stats.rv_continuous | stats.rv_discrete
    return {
        name: _definition(name, each)
        for name, each in vars(stats).items()
        if isinstance(each, kinds)
    }


def shape_names(distribution: Any) -> list[str]:
    """Return the names of a SciPy distribution's parameters, besides `loc` and `scale`."""
    return str(distribution.shapes or "").replace(",", " ").split()


def _definition(name: str, distribution: Any) -> Definition:
    shape_type = tuple[float, ...] if name in _VECTOR_SHAPES else float
    shapes = shape_names(distribution)
    options = [*(Option(shape, shape_type) for shape in shapes), Option("loc", float, 0.0)]
    if hasattr(distribution, "pdf"):
        options.append(Option("scale", Positive, 1.0))
    defaults = {option.name: option.default for option in options}

    def build(**given: Any) -> Distribution:
        family = ScipyFamily(scipy_name=name, parameters=defaults | given)
        # SciPy's stable quantiles are off near alpha 1 and near `loc`.
        return Stable(**family.parameters) if name == "levy_stable" else family

    doc = f"SciPy's `{name}` distribution."
    return Definition("population", name, doc, {each.name: each for each in options}, build)
