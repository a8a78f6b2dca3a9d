"""Principal components of the covariance matrix (Efron and Tibshirani 1993, section 7.2)."""

from dataclasses import dataclass, replace

import numpy as np

from coverlab.core.arrays import Floats, dot
from coverlab.core.options import spell
from coverlab.core.parts import part
from coverlab.core.samples import Replicates, Resamples, Samples
from coverlab.errors import NotApplicableError
from coverlab.estimands.columns import (
    RowEstimand,
    covariances,
    gradient_in_products,
    products_of,
)
from coverlab.estimands.design import Position
from coverlab.estimands.expansion import Means, SmoothForm
from coverlab.estimands.smooth import SmoothEstimand
from coverlab.kernels.eigen import eigensystems, largest_shares
from coverlab.kernels.sums import CANCELLED
from coverlab.populations.base import Population

_TIED = 1e-9  # eigenvalues this close, relative to the largest, have no unique eigenvectors
_MIN_COSINE = 0.1  # with a smaller cosine to `toward`, an eigenvector's sign is unstable


@dataclass(frozen=True)
class _Spectrum(SmoothForm):
    width: int

    def eigen(self, means: Means) -> tuple[Floats, Floats]:
        """Return `values[s, j, k]`, largest first, and `vectors[s, j, variable, k]`."""
        matrices, centres = covariances(means[0], self.width), means[0][:, : self.width]
        trace = sum(matrices[:, j, j] for j in range(self.width))
        usable = (trace > CANCELLED * dot(centres, centres)) & np.isfinite(matrices).all((1, 2))
        trace = np.where(usable, trace, np.nan)[:, None]
        values, vectors = eigensystems(
            np.where(usable[:, None, None], matrices / trace[:, None], 0)
        )
        return values * trace, vectors


class _ShareForm(_Spectrum):
    def value(self, means: Means) -> Floats:
        share = largest_shares(np.ascontiguousarray(means[0]), self.width)
        return np.where(np.abs(share - 1) < 1e-13, 1.0, share)  # points on a line

    def gradient(self, means: Means) -> Means:
        values, vectors = self.eigen(means)
        trace, first = sum(values.transpose(1, 0, 2)), vectors[:, 0]
        share = (values[:, 0] / trace)[:, None, None]
        slopes = first[:, :, None] * first[:, None] - share * np.eye(self.width)[:, :, None]
        return [gradient_in_products(means[0], slopes / np.expand_dims(trace, (1, 2)))]


@part
@dataclass(frozen=True, kw_only=True)
class EigenvalueShare(RowEstimand, SmoothEstimand):
    """The largest eigenvalue of the covariance matrix, divided by the sum of all eigenvalues."""

    valid_range = 0.0, 1.0

    def truth(self, population: Population) -> float | None:
        return self.of_covariance(population, lambda x: np.linalg.eigvalsh(x)[-1] / np.trace(x))

    def form(self, samples: Samples) -> SmoothForm:
        rows = self.rows(samples)
        return _ShareForm((products_of(rows),), rows.shape[2])


def _aligned(values: Floats, vectors: Floats, component: int, toward: Floats) -> Floats:
    """Return a component's eigenvector, (samples, width, k), signed to agree with `toward`."""
    vector = vectors[:, component]
    gaps = np.delete(np.abs(values - values[:, [component]]), component, axis=1)
    sign = np.where(dot(vector, toward) < 0, -1.0, 1.0)
    return vector * np.where(gaps.min(axis=1) > _TIED * values[:, 0], sign, np.nan)[:, None]


@dataclass(frozen=True)
class _LoadingForm(_Spectrum):
    component: int  # counted from 0, like `variable`
    variable: int
    toward: Floats  # (samples, width, 1)

    def vector(self, means: Means) -> Floats:
        return _aligned(*self.eigen(means), self.component, self.toward)

    def value(self, means: Means) -> Floats:
        return self.vector(means)[:, self.variable]

    def gradient(self, means: Means) -> Means:
        values, vectors = self.eigen(means)
        gaps = values[:, [self.component]] - values
        gaps[:, self.component] = np.inf
        turn = dot(vectors, (vectors[:, :, self.variable] / gaps)[:, :, None])
        slopes = turn[:, :, None] * _aligned(values, vectors, self.component, self.toward)[:, None]
        return [gradient_in_products(means[0], slopes)]


@part
@dataclass(frozen=True, kw_only=True)
class Eigenvector(RowEstimand, SmoothEstimand):
    """The loading of one `variable` on a principal `component` of the covariance matrix.

    The sign of an eigenvector is arbitrary. In the population and in a sample, it is chosen so that
    the inner product with `toward` (default: all ones) is positive. In a resample, it is chosen so
    that the inner product with the sample's eigenvector is positive.
    """

    valid_range = -1.0, 1.0

    variable: Position = 1
    component: Position = 1
    toward: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.toward and not any(self.toward):
            raise ValueError("`toward` is all zeros. Give a direction, such as [1, -1].")

    def check_size(self, width: int, n: int) -> None:
        for name, position in (("variable", self.variable), ("component", self.component)):
            if position > width:
                raise NotApplicableError(f"there is no {name} {position} among {width}")
        if self.toward and len(self.toward) != width:
            raise NotApplicableError(f"`toward` needs {width} values, one for each variable")
        if n <= self.component:
            raise NotApplicableError(f"{n} rows have no component {self.component}")

    def check(self, population: Population, n: int) -> None:
        super().check(population, n)
        matrix = self.covariance_of(population)
        if matrix is None or not np.isfinite(matrix).all():
            return
        vector, toward = self._vector_of(matrix), self._direction(len(matrix))
        if np.isnan(vector).any():
            raise NotApplicableError("its eigenvalue is tied with another")
        if vector @ toward < _MIN_COSINE * np.linalg.norm(toward):
            example = spell((vector.round(1) + 0).tolist())
            raise NotApplicableError(f"its sign is ambiguous (fix it with `toward: {example}`)")

    def truth(self, population: Population) -> float | None:
        return self.of_covariance(population, lambda x: self._vector_of(x)[self.variable - 1])

    def _vector_of(self, matrix: Floats) -> Floats:
        values, vectors = np.linalg.eigh(matrix)
        values, vectors = values[None, ::-1, None], vectors.T[None, ::-1, :, None]
        toward = self._direction(len(matrix))[None, :, None]
        return _aligned(values, vectors, self.component - 1, toward)[0, :, 0]

    def _direction(self, width: int) -> Floats:
        return np.array(self.toward) if self.toward else np.ones(width)

    def _form(self, samples: Samples) -> _LoadingForm:
        rows = self.rows(samples)
        width, places = rows.shape[2], (self.component - 1, self.variable - 1)
        toward = self._direction(width)[None, :, None]
        return _LoadingForm((products_of(rows),), width, *places, toward)

    def form(self, samples: Samples) -> _LoadingForm:
        form = self._form(samples)
        return replace(form, toward=form.vector(form.means))

    def orientation(self, derived: Samples, originals: Samples) -> Floats:
        toward = np.repeat(self.form(originals).toward, len(derived) // len(originals), axis=0)
        return np.where(dot(self.form(derived).toward, toward)[:, 0] < 0, -1.0, 1.0)

    def written(self, resamples: Resamples, with_errors: bool = False) -> Replicates:
        samples = resamples.as_samples()
        toward = np.repeat(self.form(resamples.source).toward, resamples.shape[1], axis=0)
        form = replace(self._form(samples), toward=toward)
        errors = self.se(samples).reshape(resamples.shape) if with_errors else None
        return Replicates(form.value(form.means).reshape(resamples.shape), errors)
