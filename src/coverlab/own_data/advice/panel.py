"""The panel: a few populations that are consistent with the data, each with its true value."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from coverlab.core.arrays import Floats
from coverlab.core.clusters import ClusterRows, cluster_totals
from coverlab.core.samples import Names, Samples, Shape
from coverlab.core.streams import numpy_generator
from coverlab.datafiles.dataset import Dataset
from coverlab.errors import InputError, NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.own_data.advice.margins import (
    ROLES,
    TABLE_ROWS,
    Z_90,
    Margin,
    Role,
    is_discrete,
    margins,
    scipy_family,
    tabulated,
)
from coverlab.own_data.dependence import lag_correlation
from coverlab.own_data.problem import Observed, Problem
from coverlab.populations.autoregressive import Ar1
from coverlab.populations.base import Population
from coverlab.populations.composite import Groups

_MOST_PHI = 0.98
_FEWEST_CLUSTERS = 1000
_ROW_SCALE = 0.3  # the sigma of the lognormal factor that gives rows heavier tails


def used_data(problem: Problem) -> Dataset:
    """Return only the columns that the estimand uses, in its order, after any cluster column.

    Pairs are replaced by their differences, and a factor by its indicator columns.
    """
    data = problem.data
    if (
        problem.samples.shape is not Shape.ROWS
        or problem.estimand_for_used_columns is problem.estimand
    ):
        return data
    values = (
        np.column_stack([data.groups[0][:, 0], problem.rows]) if data.clusters else problem.rows
    )
    columns = tuple(f"x{i + 1}" for i in range(values[0].size))
    return replace(data, groups=(values,), names=Names(columns, "x1" if data.clusters else None))


@dataclass(frozen=True)
class PanelMember:
    """A population of the panel, with the true value that its intervals are compared with."""

    margins: Sequence[Margin]  # one for each group
    ratio: float  # the last group's size divided by the first group's
    truth: float = math.nan

    @property
    def label(self) -> str:
        return " / ".join(dict.fromkeys(each.label for each in self.margins))

    @cached_property
    def population(self) -> Population:
        groups = tuple(each.population for each in self.margins)
        return Groups(of=groups, ratio=self.ratio) if len(groups) > 1 else groups[0]


def panel_for(problem: Problem, data: Dataset, is_series: bool) -> list[PanelMember]:
    """Build the panel. `data` contains only the columns that the estimand uses."""
    rng, panel = numpy_generator(problem.request.seed, "panel"), {}
    for each in _candidates(problem, data, is_series, rng):
        candidate = PanelMember(each, data.sizes[-1] / data.sizes[0])
        member = _with_truth(candidate, problem, is_series, rng)
        if math.isfinite(member.truth):
            panel[member.label] = member
    if not panel:
        raise InputError(
            f"{problem.label} has no true value in the populations that were fitted to these data."
        )
    return list(panel.values())


def _candidates(
    problem: Problem, data: Dataset, is_series: bool, rng: np.random.Generator
) -> list[list[Margin]]:
    """Return each candidate's margins."""
    if data.clusters:
        return [[x] for x in _clusters(problem, data, rng)]
    if data.groups[0].ndim == 2:
        return [[x] for x in _rows(data.groups[0], rng)]
    if problem.target == "maximum":
        return [[x] for x in _bounded(data.groups[0])]
    by_group = [_series(x) if is_series else margins(x, rng) for x in data.groups]
    if len(by_group) > 1:
        roles = [role for role in ROLES if any(role in each for each in by_group)]
        return [[_nearest(each, role) for each in by_group] for role in roles]
    candidates = [[x] for x in by_group[0].values()]
    if problem.target in ("variance", "sd") and (heavy := by_group[0].get("heavy")):
        # A variance depends on both tails, so select samples by low kurtosis instead of skewness.
        candidates.append([replace(heavy, label=f"unseen {heavy.label}", mildest="kurtosis")])
    return candidates


def _nearest(by_role: dict[Role, Margin], role: Role) -> Margin:
    second = by_role.get("skewed" if role in ("heavy", "unseen tail") else "best fit")
    return by_role.get(role) or second or by_role["sample"]


def _series(values: Floats) -> dict[Role, Margin]:
    """Return autoregressions at the estimated correlation, and at a lower and a higher one."""
    n, observed = len(values), lag_correlation(values)
    phi = observed + (1 + 3 * observed) / n  # corrects the estimate's approximate downward bias
    error = math.sqrt(max(1 - observed**2, 0) / n)
    by_role: dict[Role, Margin] = {}
    for role, each in zip(ROLES, (phi, phi - error, phi + Z_90 * error), strict=False):
        rounded = round(min(max(each, -_MOST_PHI), _MOST_PHI), 2)
        sd = float(values.std()) * math.sqrt(1 - rounded**2)
        population = Ar1(phi=rounded, mean=float(values.mean()), sd=sd)
        by_role[role] = Margin(f"AR(1), phi {rounded:g}", population)
    return by_role


def _bounded(values: Floats) -> Iterator[Margin]:
    """Yield populations whose density near the upper bound is flat, linear or quadratic."""
    for power, label in ((1, "flat"), (2, "falling linearly"), (3, "falling as a square")):
        scale = np.ptp(values) / (1 - (len(values) + 1) ** (-1 / power))
        population = scipy_family("beta", a=1, b=power, loc=values.min(), scale=scale)
        yield Margin(f"bounded, {label}", population)


def _rows(rows: Floats, rng: np.random.Generator) -> Iterator[Margin]:
    """Yield the smoothed rows, a heavier-tailed version, and other margins on a normal copula."""
    centre, (n, width) = rows.mean(axis=0), rows.shape
    is_continuous = np.array([not is_discrete(column) for column in rows.T])
    table = tabulated(rows[rng.permutation(n)])
    spread = 0.7 * n ** (-1 / (width + 4))
    noise = spread * rows.std(axis=0) * _correlated_normals(rows, rng)
    smooth = np.where(
        is_continuous, centre + (table - centre + noise) / math.hypot(1, spread), table
    )
    yield _table_like(rows, "smoothed sample" if is_continuous.any() else "the sample", smooth)
    if is_continuous.any():
        factors = rng.lognormal(-(_ROW_SCALE**2), _ROW_SCALE, (TABLE_ROWS, 1))
        heavier = np.where(is_continuous, centre + (smooth - centre) * factors, smooth)
        yield _table_like(rows, "heavier tails", heavier)
    scores = ndtri(rankdata(rows, axis=0) / (n + 1))
    ranks = _correlated_normals(scores, rng).argsort(axis=0).argsort(axis=0)
    each = [margins(column, rng) for column in rows.T]
    for role, label in ((ROLES[1], "fitted margins"), (ROLES[3], "more skewed margins")):
        columns = [np.sort(_nearest(by_role, role).values(rng)) for by_role in each]
        yield Margin.of_table(label, np.take_along_axis(np.column_stack(columns), ranks, axis=0))


def _clusters(problem: Problem, data: Dataset, rng: np.random.Generator) -> Iterator[Margin]:
    """Yield the data's own clusters, and copies of them with new effects in the last variable."""
    samples = data.samples
    yield Margin.of_table("the sample's clusters", data.groups[0], data.names)
    if is_discrete(values := data.groups[0][:, -1]):
        return
    fit = (
        Setting.bind(Observed(data=data), problem.estimand_for_used_columns)
        .require_estimator()
        .linear_fit
    )
    residuals = fit(samples).residuals if fit else values[None]
    sizes = cluster_totals(samples, np.ones_like(residuals))[0]
    effects = cluster_totals(samples, residuals)[0] / sizes
    copies = -(-max(TABLE_ROWS // round(sizes.mean()), _FEWEST_CLUSTERS) // data.clusters)
    clusters = np.tile(np.arange(data.clusters), copies)
    table = ClusterRows.of(samples).joined(clusters[None]).values[0]
    for role, margin in margins(effects, rng).items():
        if role in ("best fit", "skewed", "heavy"):
            drawn = margin.values(rng)
            new = np.quantile(drawn, (rng.permutation(len(clusters)) + 0.5) / len(clusters))
            rows = table.copy()
            rows[:, -1] += (new - effects[clusters])[table[:, 0].astype(int)]
            yield Margin.of_table(f"cluster effects: {margin.label}", rows, data.names)


def _correlated_normals(rows: Floats, rng: np.random.Generator) -> Floats:
    correlations = np.atleast_2d(np.corrcoef(rows, rowvar=False))
    return rng.multivariate_normal(
        np.zeros(len(correlations)), correlations, TABLE_ROWS, method="eigh"
    )


def _table_like(rows: Floats, label: str, table: Floats) -> Margin:
    return Margin.of_table(label, np.where(rows.min(axis=0) >= 0, np.abs(table), table))


def _with_truth(
    member: PanelMember, problem: Problem, is_series: bool, rng: np.random.Generator
) -> PanelMember:
    """Add a member's true value, if it has one. Without a formula, compute it from tables."""
    population = member.population
    with np.errstate(all="ignore"):
        try:
            setting = Setting.bind(population, problem.estimand_for_used_columns)
            setting.estimand.check(population, population.rows(problem.n))
        except NotApplicableError:
            return member
        if (truth := setting.truth_in(population)) is not None:
            return replace(member, truth=truth)
        tables = [each.values(rng) for each in member.margins]
        whole = Samples.of(*(x[None] for x in tables), names=population.example().names)
        member = replace(member, truth=setting.require_estimator().estimate(whole).item())
    if is_series or problem.data.clusters:  # a table of independent rows would lose the dependence
        return member
    return replace(member, margins=list(map(Margin.with_table, member.margins, tables)))
