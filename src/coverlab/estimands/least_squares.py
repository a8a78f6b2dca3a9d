"""Least-squares regression, and a coefficient chosen by its number or by its term's name."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Floats, dot
from coverlab.core.clusters import clusters_of
from coverlab.core.options import as_listed
from coverlab.core.parts import part
from coverlab.core.samples import Samples
from coverlab.errors import NotApplicableError
from coverlab.estimands.columns import RowEstimand, covariances, gradient_in_products, needs_pair
from coverlab.estimands.design import Column, column_names, position_of, positions_of
from coverlab.estimands.estimator import Estimator
from coverlab.estimands.expansion import Means, SmoothForm
from coverlab.estimands.linear import LinearFit, Model
from coverlab.estimands.smooth import SmoothEstimand
from coverlab.kernels.sums import CANCELLED, product_tables
from coverlab.populations.base import Population
from coverlab.populations.regression import LinearModel, own_model

LEAST_SQUARES = ("coefficient", "polynomial")  # the targets of such fits
Degree = Annotated[int, Field(ge=1, le=10)]
_ROUNDING = 1e-13  # a true coefficient this small relative to its scale is treated as 0


@dataclass(frozen=True)
class _FitForm(SmoothForm):
    """Regresses the residuals on the sample's own basis, which is well conditioned."""

    fit: LinearFit

    @property
    def _intercept(self) -> Floats:
        return np.asarray(self.fit.contrast[:, :1] / self.fit.basis[:, 0, :1])

    def _system(self, means: Floats) -> tuple[Floats, Floats]:
        """Return the predictors' covariances with all columns, and the contrast of the slopes."""
        slopes = self.fit.basis.shape[1] - 1
        contrast = self.fit.contrast[:, 1:, None] - self._intercept[:, None] * means[:, :slopes]
        return covariances(means, slopes + 1)[:, :slopes], contrast

    def value(self, means: Means) -> Floats:
        system, contrast = self._system(means[0])
        change = dot(_solved(system, means[0])[:, :, 0], contrast)
        shift = self._intercept * means[0][:, system.shape[1]]
        return np.asarray(self.fit.estimate[:, None] + (shift + change))

    def gradient(self, means: Means) -> Means:
        system, contrast = self._system(means[0])
        solved = _solved(np.concatenate([system, contrast[:, :, None]], axis=2), means[0])
        ones = np.ones_like(contrast[:, :1])
        residual = np.concatenate([-solved[:, :, 0], ones], axis=1)
        sensitivity = np.concatenate([solved[:, :, 1], 0 * ones], axis=1)
        slopes = gradient_in_products(means[0], sensitivity[:, :, None] * residual[:, None])
        slopes[:, : residual.shape[1]] += self._intercept[:, None] * residual
        return [slopes]


def _solved(system: Floats, means: Floats) -> Floats:
    """Solve `system[s, :, :, k]` for its last columns; NaN where a pivot is lost to cancellation.

    This is Gauss-Jordan elimination on all systems at once. Calling LAPACK for each tiny system is
    many times slower.
    """
    size = system.shape[1]
    least = [CANCELLED * (system[:, j, j] + means[:, j] ** 2) for j in range(size)]
    for j in range(size):
        pivot = np.where(system[:, j, j] > least[j], system[:, j, j], np.nan)
        system[:, j, j + 1 :] /= pivot[:, None]
        for i in set(range(size)) - {j}:
            system[:, i, j + 1 :] -= system[:, i, j, None] * system[:, j, j + 1 :]
    return system[:, :, size:]


class Smoother(Estimator):
    """An estimator that is linear in a regression's responses."""

    @abstractmethod
    def sensitivity(self, samples: Samples) -> Floats:
        """Return the estimate's derivative with respect to each response."""

    @abstractmethod
    def smoothed(self, samples: Samples) -> tuple[Floats, Floats]:
        """Return the fitted values, and each residual's variance divided by the noise variance."""


@dataclass(frozen=True, kw_only=True)
class RegressionEstimand(RowEstimand):
    """Regresses the last variable on the others, or on the powers of a single predictor."""

    finite_moment: ClassVar[int] = 2
    seconds_per_number = SmoothEstimand.seconds_per_number
    undefined_when = "the predictors are collinear"

    degree: Degree = 1

    @property
    @abstractmethod
    def estimator(self) -> Smoother: ...

    @property
    def response_place(self) -> int:
        return int(self.columns[-1]) - 1 if self.columns else -1

    def check_size(self, width: int, n: int) -> None:
        if self.degree > 1:
            needs_pair(width)
        if n <= (count := self.table_width(width)):
            raise NotApplicableError(f"a fit of {count} coefficients needs more than {n} rows")

    def table_width(self, width: int) -> int:
        return 1 + (width - 1) * self.degree


class LeastSquares(RegressionEstimand, SmoothEstimand, Smoother):
    @property
    def estimator(self) -> Smoother:
        return self

    @abstractmethod
    def model(self, predictors: Floats) -> Model:
        """Return the columns besides the constant, and the weights of all their coefficients."""

    def linear_fit(self, samples: Samples) -> LinearFit:
        rows = self.rows(samples)
        fit = LinearFit.of(self.model(rows[:, :, :-1]), rows[:, :, -1])
        return replace(fit, response=self.response_place)

    def estimate(self, samples: Samples) -> Floats:
        return self.linear_fit(samples).estimate

    def sensitivity(self, samples: Samples) -> Floats:
        return self.linear_fit(samples).sensitivity

    def smoothed(self, samples: Samples) -> tuple[Floats, Floats]:
        fit = self.linear_fit(samples)
        return self.rows(samples)[:, :, -1] - fit.residuals, 1 - fit.leverage

    def influence(self, samples: Samples) -> Floats:
        """The squares of these effects add up to White's sandwich variance, HC0."""
        fit = self.linear_fit(samples)
        return fit.sensitivity * fit.residuals

    def form(self, samples: Samples) -> SmoothForm:
        fit = self.linear_fit(samples)
        rows = np.stack([*fit.basis.transpose(1, 0, 2)[1:], fit.residuals], axis=2)
        width = rows.shape[2]
        all_but_squared_residuals = width + width * (width + 1) // 2 - 1
        return _FitForm((product_tables(rows, all_but_squared_residuals),), fit)


def scaled_powers(x: Floats, degree: int) -> tuple[list[Floats], Floats, Floats]:
    """Return the powers of (x - centre) / scale, then the centre and the scale."""
    low, high = x.min(axis=1), x.max(axis=1)
    centre, scale = (low + high) / 2, np.where(high > low, high - low, 1.0)
    scaled = (x - centre[:, None]) / scale[:, None]
    return powers_of(scaled, degree)[1:], centre, scale


def powers_of(values: Floats, degree: int) -> list[Floats]:
    return list(itertools.accumulate([values] * degree, np.multiply, initial=np.ones_like(values)))


def true_coefficients(estimand: RegressionEstimand, population: Population) -> Floats | None:
    """Return the true coefficients of each predictor, or of the powers of a single predictor.

    For normal rows or independent predictors, they come from the projection on the listed columns.
    """
    if model := own_model(population, estimand.columns):
        return np.array(model.coefficients, float)
    means, matrix = estimand.means_of(population), estimand.covariance_of(population)
    is_linear = population.has_normal_rows or (
        isinstance(population, LinearModel)
        and estimand.degree == 1
        and estimand.estimator.linear_fit
    )
    if not is_linear or means is None or matrix is None or not np.isfinite(matrix).all():
        return None
    slopes, sds = np.linalg.solve(matrix[:-1, :-1], matrix[:-1, -1]), np.sqrt(matrix.diagonal())
    slopes[np.abs(slopes) * sds[:-1] < _ROUNDING * sds[-1]] = 0.0
    return np.array([means[-1] - slopes @ means[:-1], *slopes])


@part
@dataclass(frozen=True, kw_only=True)
class Coefficient(LeastSquares):
    """One coefficient of a least-squares regression.

    `term` is the name or the number of a predictor, and 0 is the intercept. The `response` is by
    default the last variable. With one predictor, the fit is a polynomial of the given `degree`,
    and term k is the coefficient of xᵏ.

    A column of text is a factor: each level except the first is a term, such as `arm[placebo]`. If
    the cluster column is also one of the data's variables, each cluster has a fixed effect. Fixed
    effects cannot be chosen as `term`.
    """

    term: Annotated[int, Field(ge=0)] | str = 1
    response: Column | None = None

    def bind(self, example: Samples) -> "Coefficient":
        names, levels, positions = column_names(example), example.names.levels, self._used(example)
        if names[positions[-1] - 1] in levels:
            name = names[positions[-1] - 1]
            raise NotApplicableError(
                f"the response {name} contains text (name another column as `response`)"
            )
        counts = tuple(len(levels.get(names[i - 1], ())) for i in positions)
        has_effects = example.names.cluster in levels
        if (any(counts) or has_effects) and self.degree > 1:
            raise NotApplicableError("`degree` applies only to a single numeric predictor")
        is_all = not self.columns and positions == tuple(range(1, len(names) + 1))
        bound = replace(self, columns=None if is_all else positions, response=None)
        bound = replace(bound, term=bound._number_of(example))
        if has_effects and not bound.term:
            raise NotApplicableError("the clusters' fixed effects take the place of the intercept")
        cls = WithinClusters if has_effects else _WithFactors if any(counts) else None
        return cls(**{**bound.part_options, "levels": counts}) if cls else bound

    def _used(self, example: Samples) -> tuple[int, ...]:
        """Return the predictors' positions, and then the response's."""
        positions = positions_of(self.columns, example)
        last = positions[-1] if self.response is None else position_of(self.response, example)
        return *(each for each in positions if each != last), last

    def terms(self, example: Samples) -> list[str]:
        names, terms = column_names(example), ["intercept"]
        for name in (names[i - 1] for i in self._used(example)[:-1]):
            powers = [name, *(f"{name}^{k}" for k in range(2, self.degree + 1))]
            terms += [f"{name}[{x}]" for x in example.names.levels.get(name, ())[1:]] or powers
        return terms

    def _number_of(self, example: Samples) -> int:
        if str(self.term).isdecimal():
            return int(self.term)
        terms = self.terms(example)
        wanted = as_listed(str(self.term), terms)
        of_factor = [each for each in terms if each.lower().startswith(f"{wanted.lower()}[")]
        if wanted not in terms and len(of_factor) != 1:
            raise NotApplicableError(f'there is no term "{wanted}" among {", ".join(terms)}')
        return terms.index(wanted if wanted in terms else of_factor[0])

    def described(self, example: Samples) -> str:
        *predictors, response = (column_names(example)[i - 1] for i in self._used(example))
        term, levels = self.terms(example)[int(self.term)], example.names.levels
        against = [f" (against {x[0]})" for k, x in levels.items() if term.startswith(f"{k}[")]
        what = f"coefficient of {term}{''.join(against)}" if self.term else term
        degree = f" to degree {self.degree}" if self.degree > 1 else ""
        return f"{what} in the regression of {response} on {', '.join(predictors)}{degree}"

    def check_size(self, width: int, n: int) -> None:
        super().check_size(width, n)
        if int(self.term) > (last := self.table_width(width) - 1):
            raise NotApplicableError(f"the fit has only terms 0 to {last} (`degree` adds powers)")

    def truth(self, population: Population) -> float | None:
        known, k = true_coefficients(self, population), int(self.term)
        if known is None:
            return None
        return float(known[k]) if k < len(known) else 0.0

    def model(self, predictors: Floats) -> Model:
        k = int(self.term)
        if self.degree == 1:
            columns = list(predictors.transpose(2, 0, 1))
            return columns, [float(j == k) for j in range(len(columns) + 1)]
        columns, centre, scale = scaled_powers(predictors[:, :, 0], self.degree)
        origin = powers_of(-centre / scale, self.degree - k)
        weights = [math.comb(k + j, k) * x / powers_of(scale, k)[k] for j, x in enumerate(origin)]
        return columns, [*[0.0] * k, *weights]


@dataclass(frozen=True, kw_only=True)
class _WithFactors(Coefficient):
    name = "coefficient"
    undefined_when = "the predictors are collinear, or a level of a factor does not occur"

    levels: tuple[int, ...]  # the number of levels of each variable; 0 if it is numeric

    def table_width(self, width: int) -> int:
        return sum(count - 1 if count else 1 for count in self.levels)

    def rows(self, samples: Samples) -> Floats:
        values = super().rows(samples)[:, :, :, None].transpose(2, 0, 1, 3)
        pairs = zip(values, self.levels, strict=True)
        return np.concatenate([x == np.arange(1, k) if k else x for x, k in pairs], axis=2)


class WithinClusters(_WithFactors):
    """Subtracts each cluster's means, which is equivalent to fitting an indicator per cluster."""

    name = "coefficient"
    reads_clusters = True
    undefined_when = "the predictors are collinear, or a predictor does not vary within clusters"

    @property
    def part_options(self) -> Mapping[str, Any]:
        return {**super().part_options, "fixed_effects": True}

    def rows(self, samples: Samples) -> Floats:
        out = super().rows(samples).astype(float)
        labels, _ = clusters_of(samples)
        for rows, clusters in zip(out, labels, strict=True):
            _, first, places = np.unique(clusters, return_index=True, return_inverse=True)
            rows -= rows[first[places]]  # so that a constant becomes exactly 0
            for column in rows.T:
                column -= (np.bincount(places, column) / np.bincount(places))[places]
        return out

    def linear_fit(self, samples: Samples) -> LinearFit:
        return replace(super().linear_fit(samples), absorbed=clusters_of(samples)[1] - 1)

    def described(self, example: Samples) -> str:
        return f"{super().described(example)}, with fixed effects of {example.names.cluster}"
