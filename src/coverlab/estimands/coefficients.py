"""A coefficient of a regression, by its number or by the names of its term and response."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Floats
from coverlab.core.clusters import clusters_of
from coverlab.core.options import as_listed
from coverlab.core.parts import part
from coverlab.core.samples import Samples
from coverlab.errors import NotApplicableError
from coverlab.estimands.design import Column, column_names, position_of, positions_of
from coverlab.estimands.least_squares import LeastSquares, RegressionEstimand
from coverlab.estimands.linear import LinearFit, Model
from coverlab.populations.base import Population
from coverlab.populations.regression import LinearModel, own_model

_ROUNDING = 1e-13  # a true coefficient this small beside its scale is 0


def scaled_powers(x: Floats, degree: int) -> tuple[list[Floats], Floats, Floats]:
    """Return the powers of (x - centre) / scale, then the centre and the scale."""
    low, high = x.min(axis=1), x.max(axis=1)
    centre, scale = (low + high) / 2, np.where(high > low, high - low, 1.0)
    scaled = (x - centre[:, None]) / scale[:, None]
    return raised(scaled, degree)[1:], centre, scale


def raised(values: Floats, degree: int) -> list[Floats]:
    return list(itertools.accumulate([values] * degree, np.multiply, initial=np.ones_like(values)))


def true_coefficients(estimand: RegressionEstimand, population: Population) -> Floats | None:
    """Return the true coefficients: of the one predictor's powers, or of each predictor.

    Where rows are normal, or predictors independent, that is the projection on the listed columns.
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
    """A least-squares coefficient: `term` is a predictor's name, or its number (0: the intercept).

    The `response` is by default the last variable. With one predictor the fit is a polynomial of
    some `degree`, and term k goes with xᵏ. A column of text is a factor: each level but the first
    is a term, as in `arm[placebo]`. If the column of clusters is among the data's variables, each
    cluster has a fixed effect, which is no term.
    """

    term: Annotated[int, Field(ge=0)] | str = 1
    response: Column | None = None

    def bind(self, example: Samples) -> "Coefficient":
        names, levels, positions = column_names(example), example.names.levels, self._used(example)
        if names[positions[-1] - 1] in levels:
            name = names[positions[-1] - 1]
            raise NotApplicableError(f"the response {name} holds text (name another as `response`)")
        counts = tuple(len(levels.get(names[i - 1], ())) for i in positions)
        has_effects = example.names.cluster in levels
        if (any(counts) or has_effects) and self.degree > 1:
            raise NotApplicableError("`degree` goes with one predictor of numbers")
        is_all = not self.columns and positions == tuple(range(1, len(names) + 1))
        bound = replace(self, columns=None if is_all else positions, response=None)
        bound = replace(bound, term=bound._number_of(example))
        if has_effects and not bound.term:
            raise NotApplicableError("the clusters' fixed effects take the place of the intercept")
        sort = WithinClusters if has_effects else _WithFactors if any(counts) else None
        return sort(**{**bound.part_options, "levels": counts}) if sort else bound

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
            raise NotApplicableError(f"the fit has terms 0 to {last} (`degree` adds powers)")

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
        origin = raised(-centre / scale, self.degree - k)
        weights = [math.comb(k + j, k) * x / raised(scale, k)[k] for j, x in enumerate(origin)]
        return columns, [*[0.0] * k, *weights]


@dataclass(frozen=True, kw_only=True)
class _WithFactors(Coefficient):
    name = "coefficient"
    fails_where = "the predictors are collinear, or a factor lacks a level"

    levels: tuple[int, ...]  # how many each variable has; 0 for numbers

    def table_width(self, width: int) -> int:
        return sum(count - 1 if count else 1 for count in self.levels)

    def rows(self, samples: Samples) -> Floats:
        values = super().rows(samples)[:, :, :, None].transpose(2, 0, 1, 3)
        pairs = zip(values, self.levels, strict=True)
        return np.concatenate([x == np.arange(1, k) if k else x for x, k in pairs], axis=2)


class WithinClusters(_WithFactors):
    """Subtracting each cluster's means gives the fit that an indicator for each cluster would."""

    name = "coefficient"
    fails_where = "the predictors are collinear, or one does not vary within clusters"

    @property
    def part_options(self) -> Mapping[str, Any]:
        return {**super().part_options, "fixed_effects": True}

    def rows(self, samples: Samples) -> Floats:
        out = super().rows(samples).astype(float)
        labels = samples.values[
            :, :, samples.names.cluster_place
        ].round()  # a check may perturb them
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
