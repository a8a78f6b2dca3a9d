"""Populations of rows with normal variables, independent or in clusters, and their fit."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from coverlab.core import caps
from coverlab.core.arrays import Floats, Ints
from coverlab.core.irregular import Irregular
from coverlab.core.parts import part
from coverlab.core.samples import UNNAMED, Names, Samples, Shape
from coverlab.errors import RunError
from coverlab.kernels.variates import normal_quantiles
from coverlab.populations.base import Population, Univariate
from coverlab.populations.families import Family, Score, family, normal_score

_COLLINEAR = 1e-7
Correlation = Annotated[float, Field(ge=0, le=1)]


class Multivariate(Population):
    """A population of rows."""

    shape = Shape.ROWS
    names: ClassVar[Names] = UNNAMED


class JointlyNormal(Multivariate):
    family = "multivariate_normal"
    is_continuous = has_normal_rows = True

    @abstractmethod
    def true_means(self) -> Floats: ...

    @abstractmethod
    def true_covariance(self) -> Floats: ...

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        root = np.linalg.cholesky(self.true_covariance())
        normals = rng.standard_normal((len(root), count, n, 1))
        # Avoid a matrix product, whose rounding depends on the linear-algebra library.
        deviations = sum(z * column for z, column in zip(normals, root.T, strict=True))
        return Samples.of(self.true_means() + deviations, names=self.names)


@part
@dataclass(frozen=True, kw_only=True)
class BivariateNormal(JointlyNormal):
    """Two jointly normal variables with means 0, variances 1 and correlation `rho`."""

    rho: Annotated[float, Field(gt=-1, lt=1)] = 0.0

    def true_means(self) -> Floats:
        return np.zeros(2)

    def true_covariance(self) -> Floats:
        return np.array([[1, self.rho], [self.rho, 1]], float)


@part
@dataclass(frozen=True, kw_only=True)
class MultivariateNormal(JointlyNormal):
    """The multivariate normal distribution with mean vector `mean` and covariance matrix `cov`.

    By default the means are 0, and `cov` is the identity matrix.
    """

    mean: tuple[float, ...] | None = None
    cov: tuple[tuple[float, ...], ...] | None = None

    def __post_init__(self) -> None:
        width = len(self.cov or self.mean or (0, 0))
        mean = self.mean or (0.0,) * width
        cov = self.cov or tuple(map(tuple, np.eye(width).tolist()))
        if width < 2 or any(len(row) != width for row in cov):
            raise ValueError(
                "cov must be a square matrix with two or more rows, such as [[1, 0], [0, 1]]."
            )
        if len(mean) != width:
            raise ValueError(
                f"mean has {len(mean)} values and cov has {width} rows. Give one mean for each row."
            )
        if not np.allclose(cov, np.transpose(cov), rtol=1e-12, atol=0):
            raise ValueError(
                "cov must be symmetric. Give the same value above and below the diagonal."
            )
        try:
            np.linalg.cholesky(cov)
        except np.linalg.LinAlgError:
            raise ValueError(
                "cov must be positive definite. Increase its diagonal, or move the covariances "
                "towards 0."
            ) from None
        # Filled in, so that a default and the same value written out draw the same samples.
        object.__setattr__(self, "mean", mean)
        object.__setattr__(self, "cov", cov)

    def true_means(self) -> Floats:
        return np.array(self.mean, float)

    def true_covariance(self) -> Floats:
        return np.array(self.cov, float)


@part
@dataclass(frozen=True, kw_only=True)
class Mediation(JointlyNormal):
    """A mediation model, with rows (x, m, y) in which x affects y through m.

    m = `a` × x + noise, and y = `b` × m + `direct` × x + noise. The variable x and both noise terms
    are independent and standard normal.
    """

    names = Names(("x", "m", "y"))

    a: float = 0.0
    b: float = 0.0
    direct: float = 0.0

    def true_means(self) -> Floats:
        return np.zeros(3)

    def true_covariance(self) -> Floats:
        loadings = np.array([[1, 0, 0], [self.a, 1, 0], [self.a * self.b + self.direct, self.b, 1]])
        return np.asarray(np.sum(loadings[:, None] * loadings, axis=2))


@family("multivariate_normal")
class NormalRowsFit(Family):
    """A fit contains the means, then the rows of the triangular R with covariance RᵀR."""

    shape: ClassVar[Shape] = Shape.ROWS

    def fit(self, values: Floats) -> Floats:
        count, n, width = values.shape
        if n <= width:
            return np.full((count, width + width**2), np.nan)
        shifted = values - values[:, :1]
        shift = shifted.mean(axis=1, keepdims=True)
        root = np.asarray(np.linalg.qr((shifted - shift) / math.sqrt(n), mode="r"))
        diagonal = np.diagonal(root, axis1=1, axis2=2)
        singular = np.abs(diagonal) <= _COLLINEAR * np.abs(root).max(axis=1)
        root = root * np.where(singular, np.nan, np.sign(diagonal))[:, :, None]
        return np.concatenate([values[:, :1] + shift, root], axis=1).reshape(count, -1)

    def draw(self, fits: Floats, uniforms: Floats) -> Floats:
        normals, width = normal_quantiles(uniforms), uniforms.shape[-1]
        rows = fits.reshape(len(fits), width + 1, width, 1, 1)
        out = np.empty(normals.shape)
        for k in range(width):
            out[..., k] = rows[:, 0, k] + sum(
                normals[..., j] * rows[:, 1 + j, k] for j in range(k + 1)
            )
        return out

    def member(self, fit: Floats) -> JointlyNormal:
        rows = fit.reshape(-1, math.isqrt(fit.size))
        return _FittedNormal(means=rows[0], covariance=rows[1:].T @ rows[1:])

    def score(self, fits: Floats) -> Score:
        return normal_score(fits)


@dataclass(frozen=True, kw_only=True)
class _FittedNormal(JointlyNormal):
    means: Floats
    covariance: Floats

    def true_means(self) -> Floats:
        return self.means

    def true_covariance(self) -> Floats:
        return self.covariance


@part
@dataclass(frozen=True, kw_only=True)
class Clustered(Multivariate):
    """Clustered rows (cluster, x, y) with y = `slope` × x + noise, where n counts the clusters.

    x is standard normal with intraclass correlation `x_icc`, and the noise is standard normal with
    intraclass correlation `icc`. `size` is the number of rows in a cluster, or a population from
    which that number is drawn. A drawn size is rounded, and is at least 1.
    """

    family = None
    is_continuous = has_normal_rows = True
    names = Names(("cluster", "x", "y"), "cluster")

    size: Annotated[int, Field(ge=1, le=caps.CLUSTER_SIZE)] | Population = 10
    icc: Correlation = 0.0
    x_icc: Correlation = 0.0
    slope: float = 1.0

    def __post_init__(self) -> None:
        if not self._mean_size <= caps.CLUSTER_SIZE:
            raise ValueError(
                f"size must be a named distribution with a mean of at most {caps.CLUSTER_SIZE:,}."
            )

    @cached_property
    def _mean_size(self) -> float:
        if isinstance(self.size, int):
            return self.size
        return max(self.size.true_mean(), 1) if isinstance(self.size, Univariate) else math.nan

    def rows(self, n: int) -> int:
        return round(n * self._mean_size)

    def true_means(self) -> Floats:
        return np.array([np.nan, 0, 0])

    def true_covariance(self) -> Floats:
        of_rows = np.array([[1, self.slope], [self.slope, self.slope**2 + 1]])
        return np.pad(of_rows, (1, 0), constant_values=np.nan)

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        sizes = self._sizes(rng, count, n)
        x, noise = (_correlated(rng, sizes.ravel(), share) for share in (self.x_icc, self.icc))
        clusters = np.tile(np.arange(n), count).repeat(sizes.ravel())
        rows = np.column_stack([clusters, x, self.slope * x + noise])
        if isinstance(self.size, int):
            return Samples.of(rows.reshape(count, -1, 3), names=self.names)
        ends = sizes.sum(axis=1).cumsum()
        return Irregular([(sample,) for sample in np.split(rows, ends[:-1])], self.names)

    def _sizes(self, rng: np.random.Generator, count: int, n: int) -> Ints:
        if isinstance(self.size, int):
            sizes = np.full((count, n), float(self.size))
        else:
            sizes = np.maximum(np.rint(self.size.draw(rng, count, n).values), 1)
        if sizes.sum(axis=1).max() > caps.SAMPLE_SIZE:
            raise RunError(f"a sample may have at most {caps.SAMPLE_SIZE:,} rows. Lower n or size.")
        return sizes.astype(np.int64)


def _correlated(rng: np.random.Generator, sizes: Ints, share: float) -> Floats:
    common = math.sqrt(share) * rng.standard_normal(len(sizes))
    return np.asarray(
        common.repeat(sizes) + math.sqrt(1 - share) * rng.standard_normal(sizes.sum())
    )
