"""The panel: a few populations that the data cannot rule out, each with its true value."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from coverlab.core.arrays import Floats
from coverlab.core.samples import Names, Samples, Shape
from coverlab.core.streams import numpy_generator
from coverlab.core.units import UnitRows
from coverlab.datafiles.dataset import Dataset
from coverlab.errors import InputError, NotApplicableError
from coverlab.estimands.base import Estimand
from coverlab.estimands.coefficients import Coefficient
from coverlab.estimands.columns import RowEstimand
from coverlab.estimands.custom import CustomEstimand
from coverlab.estimands.linear import is_linear, linear_fit
from coverlab.estimands.moments import Sd, Variance
from coverlab.estimands.order import Maximum
from coverlab.estimands.reduced import Reduced
from coverlab.estimands.units import unit_totals
from coverlab.own_data.advice.margins import (
    PESSIMISM,
    ROLES,
    TABLE,
    Candidate,
    Role,
    is_discrete,
    margins,
    scipy_family,
    tabulated,
)
from coverlab.own_data.dependence import lag_correlation
from coverlab.own_data.problem import Problem
from coverlab.populations.autoregressive import Ar1
from coverlab.populations.base import Population
from coverlab.populations.data import Finite, finite
from coverlab.populations.groups import Groups
from coverlab.populations.mildest import Mildest

_MOST_PHI = 0.98
_FEWEST_CLUSTERS = 1000
_ROW_SCALE = 0.3  # the sigma of the lognormal factor that gives rows heavier tails


@dataclass(frozen=True)
class Plain:
    """The data hold just what the estimand uses, in its order, after the clusters if any.

    So pairs are their differences, and a factor is its indicators.
    """

    data: Dataset
    estimand: Estimand  # not bound

    @classmethod
    def of(cls, problem: Problem) -> "Plain":
        data, estimand = problem.data, problem.estimand.part
        if not isinstance(estimand, RowEstimand) or problem.samples.shape is not Shape.ROWS:
            return cls(data, estimand)
        if isinstance(estimand, Reduced):
            (values,), plain = problem.variables, estimand.inner
            if isinstance(plain, CustomEstimand) and data.units:
                plain = replace(plain, column=tuple(range(2, values[0].size + 2)))
        elif isinstance(estimand, Coefficient):
            values = estimand.rows(problem.samples)[0]
            plain = Coefficient(term=estimand.term, degree=estimand.degree)
        else:
            values, plain = estimand.rows(problem.samples)[0], replace(estimand, columns=None)
        values = np.column_stack([data.groups[0][:, 0], values]) if data.units else values
        columns = tuple(f"x{i + 1}" for i in range(values[0].size))
        return cls(
            replace(data, groups=(values,), names=Names(columns, "x1" if data.units else None)),
            plain,
        )

    @property
    def n(self) -> int:
        return self.data.units or self.data.sizes[0]


@dataclass(frozen=True)
class PanelMember:
    """A member of the panel, with the true value that its intervals are held against."""

    label: str
    population: Population
    truth: float


def panel_for(plain: Plain, seed: int, dependent: bool = False) -> list[PanelMember]:
    rng = numpy_generator(seed, "panel")
    members = (_with_truth(each, plain, rng) for each in _candidates(plain, dependent, rng))
    panel = list({member.label: member for member in members if member}.values())
    if not panel:
        raise InputError(f"{plain.estimand.name} has no true value in populations like these data.")
    return panel


def _candidates(plain: Plain, dependent: bool, rng: np.random.Generator) -> list[Candidate]:
    groups = plain.data.groups
    if plain.data.units:
        return list(_clusters(plain, rng))
    if groups[0].ndim == 2:
        return list(_rows(groups[0], rng))
    if isinstance(plain.estimand, Maximum):
        return list(_bounded(groups[0]))
    each = [_series(x) if dependent else margins(x, rng) for x in groups]
    if isinstance(plain.estimand, Variance | Sd) and (heavy := each[0].get("heavy")):
        # Tails on both sides decide a variance, and a sample that lacks them is not skewed.
        mild = Mildest(of=heavy.population, by="kurtosis")
        return [*each[0].values(), Candidate(f"unseen {heavy.label}", mild)]
    if len(groups) == 1:
        return list(each[0].values())
    ratio = len(groups[1]) / len(groups[0])
    members = []
    for role in ROLES:
        if any(role in found for found in each):
            pair = [_nearest(found, role) for found in each]
            population = Groups(of=tuple(x.population for x in pair), ratio=ratio)
            members.append(Candidate(" / ".join(dict.fromkeys(x.label for x in pair)), population))
    return members


def _nearest(found: dict[Role, Candidate], role: Role) -> Candidate:
    second = found.get("skewed" if role in ("heavy", "unseen tail") else "best fit")
    return found.get(role) or second or found["sample"]


def _series(values: Floats) -> dict[Role, Candidate]:
    """Return autoregressions at the estimated correlation, and at a lower and a higher one."""
    n, seen = len(values), lag_correlation(values)
    phi = seen + (1 + 3 * seen) / n  # the estimate is too low by about that
    error = math.sqrt(max(1 - seen**2, 0) / n)
    found: dict[Role, Candidate] = {}
    for role, each in zip(ROLES, (phi, phi - error, phi + PESSIMISM * error), strict=False):
        rounded = round(min(max(each, -_MOST_PHI), _MOST_PHI), 2)
        sd = float(values.std()) * math.sqrt(1 - rounded**2)
        population = Ar1(phi=rounded, mean=float(values.mean()), sd=sd)
        found[role] = Candidate(f"AR(1), phi {rounded:g}", population)
    return found


def _bounded(values: Floats) -> Iterator[Candidate]:
    """Yield populations whose density is flat at the upper end, and falls to it in two ways."""
    for power, label in ((1, "flat"), (2, "falling linearly"), (3, "falling as a square")):
        scale = np.ptp(values) / (1 - (len(values) + 1) ** (-1 / power))
        population = scipy_family("beta", a=1, b=power, loc=values.min(), scale=scale)
        yield Candidate(f"bounded, {label}", population)


def _rows(rows: Floats, rng: np.random.Generator) -> Iterator[Candidate]:
    """Yield the smoothed rows, those with heavier tails, and other margins on a normal copula."""
    centre, (n, width) = rows.mean(axis=0), rows.shape
    free = np.array([not is_discrete(column) for column in rows.T])
    table = tabulated(rows[rng.permutation(n)])
    spread = 0.7 * n ** (-1 / (width + 4))
    noise = spread * rows.std(axis=0) * _correlated_normals(rows, rng)
    smooth = np.where(free, centre + (table - centre + noise) / math.hypot(1, spread), table)
    yield Candidate("smoothed sample" if free.any() else "the sample", _table_like(rows, smooth))
    if free.any():
        factors = rng.lognormal(-(_ROW_SCALE**2), _ROW_SCALE, (TABLE, 1))
        heavier = np.where(free, centre + (smooth - centre) * factors, smooth)
        yield Candidate("heavier tails", _table_like(rows, heavier))
    scores = ndtri(rankdata(rows, axis=0) / (n + 1))
    ranks = _correlated_normals(scores, rng).argsort(axis=0).argsort(axis=0)
    each = [margins(column, rng) for column in rows.T]
    for role, label in ((ROLES[1], "fitted margins"), (ROLES[3], "more skewed margins")):
        columns = [np.sort(_values(_nearest(found, role).population, rng)) for found in each]
        yield Candidate(label, finite(np.take_along_axis(np.column_stack(columns), ranks, axis=0)))


def _clusters(plain: Plain, rng: np.random.Generator) -> Iterator[Candidate]:
    """Yield the data's own clusters, and copies of them with new effects in the last variable."""
    data, samples = plain.data, plain.data.samples
    yield Candidate("the sample's clusters", finite(data.groups[0], data.names))
    if is_discrete(values := data.groups[0][:, -1]):
        return
    estimand = plain.estimand.bound(samples)
    left = linear_fit(estimand, samples).residuals if is_linear(estimand) else values[None]
    sizes = unit_totals(samples, np.ones_like(left))[0]
    effects = unit_totals(samples, left)[0] / sizes
    copies = -(-max(TABLE // round(sizes.mean()), _FEWEST_CLUSTERS) // data.units)
    units = np.tile(np.arange(data.units), copies)
    table = UnitRows.of(samples).joined(units[None]).values[0]
    for role, margin in margins(effects, rng).items():
        if role in ("best fit", "skewed", "heavy"):
            new = np.quantile(
                _values(margin.population, rng), (rng.permutation(len(units)) + 0.5) / len(units)
            )
            rows = table.copy()
            rows[:, -1] += (new - effects[units])[table[:, 0].astype(int)]
            yield Candidate(f"cluster effects: {margin.label}", finite(rows, data.names))


def _correlated_normals(rows: Floats, rng: np.random.Generator) -> Floats:
    correlations = np.atleast_2d(np.corrcoef(rows, rowvar=False))
    return rng.multivariate_normal(np.zeros(len(correlations)), correlations, TABLE, method="eigh")


def _table_like(rows: Floats, table: Floats) -> Finite:
    return finite(np.where(rows.min(axis=0) >= 0, np.abs(table), table))


def _values(population: Population, rng: np.random.Generator) -> Floats:
    if isinstance(population, Finite):
        return population.values
    if isinstance(population, Mildest):
        return _values(population.of, rng)
    return np.asarray(population.draw(rng, 1, TABLE).values[0])


def _tabulated(population: Population, table: Floats) -> Population:
    return (
        replace(population, of=finite(table)) if isinstance(population, Mildest) else finite(table)
    )


def _with_truth(member: Candidate, plain: Plain, rng: np.random.Generator) -> PanelMember | None:
    """Find a member's true value, if it has one. Without a formula, a table stands in for it."""
    population = member.population
    with np.errstate(all="ignore"):
        try:
            estimand = plain.estimand.bound(population.example())
            estimand.check(population, population.rows(plain.n))
        except NotApplicableError:
            return None
        truth = estimand.truth(population)
        if truth is None:
            tables, names = (
                [_values(x, rng) for x in population.members],
                population.example().names,
            )
            truth = estimand.statistic(Samples.of(*(x[None] for x in tables), names=names)).item()
            if not names.unit and not any(isinstance(each, Ar1) for each in population.members):
                of = tuple(map(_tabulated, population.members, tables))
                population = replace(population, of=of) if isinstance(population, Groups) else of[0]
    return PanelMember(member.label, population, truth) if math.isfinite(truth) else None
