"""The parametric bootstrap (Efron and Tibshirani 1993, section 6.5)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.options import canonical
from coverlab.core.parts import part
from coverlab.core.samples import Materialised, Samples, Shape
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError, did_you_mean
from coverlab.estimands.setting import Setting
from coverlab.populations.base import Population, Univariate
from coverlab.populations.composite import Groups
from coverlab.populations.families import FAMILIES, Family
from coverlab.populations.scipy_family import scipy_definitions, scipy_fit
from coverlab.schemes.base import FLOAT_MEMORY, FittedScheme, Scheme
from coverlab.schemes.even import check_memory, even_uniforms, large_sample_values

# A sample that approximates a model has at least this size, and this multiple of the size n.
_MIN_SIZE, _SIZE_FACTOR = 2**14, 64


@part
@dataclass(frozen=True, kw_only=True)
class Parametric(Scheme):
    """The parametric bootstrap: draw from a `family` fitted by maximum likelihood.

    The default family is that of the population. The lower end of the support is not fitted, but
    fixed at `low`. The default of `low` is the population's lower end if the population belongs to
    the family, and otherwise the lower end of the family's standard form. Pivots are centred on the
    value of the estimand in the fitted model.
    """

    family: str | None = None
    low: float | None = None

    def __post_init__(self) -> None:
        name = canonical(self.family or "normal")
        if name not in FAMILIES and name not in scipy_definitions():
            hint = did_you_mean(name, [*FAMILIES, *scipy_definitions()])
            raise ValueError(
                f'"{name[:80]}" is not a family that can be fitted.{hint} Name one of '
                f"{', '.join(sorted(FAMILIES))}, or a continuous distribution of scipy.stats."
            )

    def bind(self, setting: Setting) -> Scheme:
        setting.require_numbers(self.name)
        models = tuple(self._model(each) for each in setting.population.members)
        if setting.target == "maximum" and not models[0][1].has_upper_end:
            raise NotApplicableError(f"a fitted {models[0][0]} has no upper end")
        if setting.population.shape is Shape.GROUPS or setting.estimand.user_functions:
            check_memory(setting, _SIZE_FACTOR)  # the centre is then computed from a large sample
        return _PreparedParametric(models=models)

    def _model(self, population: Population) -> tuple[str, Family]:
        name = canonical(self.family) if self.family else population.family
        if name is None or (name not in FAMILIES and name not in scipy_definitions()):
            raise NotApplicableError(
                f"{population.name} has no family to fit, so parametric needs a `family`"
            )
        family = FAMILIES[name]() if name in FAMILIES else scipy_fit(name)
        shape = population.shape
        if shape not in (family.shape, Shape.GROUPS):
            raise NotApplicableError(f"{name} fits {family.shape.value}, not {shape.value}")
        own = population if name == population.family else None
        family = family.anchored(self.low, own)
        if self.low is not None and family.lower_end != self.low:
            raise NotApplicableError(f"a fitted {name} cannot start at `low: {self.low:g}`")
        if isinstance(population, Univariate):
            family.check(population, name)
        return name, family

    def draw(self, samples: Samples, streams: Streams, span: range) -> Materialised:
        raise NotApplicableError("parametric draws only once `bind` has chosen its family")


@dataclass(frozen=True, kw_only=True)
class _PreparedParametric(FittedScheme):
    """`parametric`, with a family for each group, or one for all of them."""

    name = "parametric"
    memory_per_number = FLOAT_MEMORY

    models: tuple[tuple[str, Family], ...]

    @property
    def part_options(self) -> Mapping[str, Any]:
        names = [name for name, _ in self.models]
        ends = [x.lower_end if math.isfinite(x.lower_end) else None for _, x in self.models]
        return {"family": names, "low": ends} if names[1:] else {"family": names[0], "low": ends[0]}

    def _families(self, samples: Samples) -> list[Family]:
        return [family for _, family in self.models] * (len(samples.groups) // len(self.models))

    def parameters(self, samples: Samples) -> Floats:
        pairs = zip(self._families(samples), samples.groups, strict=True)
        return _side_by_side([family.fit(group) for family, group in pairs])

    def _fits(self, samples: Samples) -> list[Floats]:
        rest, fits = self.fit(samples).parameters, []
        while rest.shape[1]:
            stop = 1 + int(rest[0, 0])
            fits.append(np.ascontiguousarray(rest[:, 1:stop]))
            rest = rest[:, stop:]
        return fits

    def _drawn(self, samples: Samples, uniforms: list[Floats]) -> Samples:
        groups = []
        for family, fits, own, group in zip(
            self._families(samples), self._fits(samples), uniforms, samples.groups, strict=True
        ):
            values = family.draw(fits, own.reshape(*own.shape[:2], -1, *group.shape[2:]))
            groups.append(values.reshape(-1, *values.shape[2:]))
        return Samples.of(*groups)

    def draw(self, samples: Samples, streams: Streams, span: range) -> Materialised:
        groups = enumerate(samples.groups)
        uniforms = [streams.child(g).uniforms(span, group[0].size) for g, group in groups]
        return Materialised(samples, self._drawn(samples, uniforms))

    def centre(self, samples: Samples, setting: Setting) -> Floats:
        return self._values(self.fit(samples), setting, exactly=len(samples.groups) == 1)

    def score_cumulants(self, samples: Samples, setting: Setting) -> Floats:
        """The groups are independent, so their cumulants add up."""
        fits, total = self._fits(samples), np.zeros((2, len(samples)))

        def change(group: int, move: Floats) -> Floats:
            ends = ([*fits[:group], fits[group] + x, *fits[group + 1 :]] for x in (move, -move))
            models = (samples.with_parameters(_side_by_side(each)) for each in ends)
            up, down = (self._values(x, setting, exactly=len(fits) <= 2) for x in models)
            return (up - down) / 2

        for group, (family, n) in enumerate(
            zip(self._families(samples), samples.sizes, strict=True)
        ):
            if (score := family.score(fits[group])) is None:
                return total * np.nan
            changes = np.stack([change(group, move) for move in score.moves], axis=1)
            variance, third = score.cumulants(changes)
            total += variance / n, third / n**2
        return total

    def _values(self, fitted: Samples, setting: Setting, exactly: bool) -> Floats:
        """Return the model's exact value if known, and otherwise the estimate on a large sample."""
        values = self._exact(fitted, setting) if exactly else None
        if values is None:
            times = max(_SIZE_FACTOR, _MIN_SIZE // min(fitted.sizes))
            values = large_sample_values(fitted, setting, lambda x: self._large(x, times), times)
        return np.where(np.isfinite(values), values, np.nan)

    def _exact(self, samples: Samples, setting: Setting) -> Floats | None:
        models = list(zip(self._families(samples), self._fits(samples), strict=True))
        values, ratio = np.full(len(samples), np.nan), samples.sizes[-1] / samples.sizes[0]
        for row in np.flatnonzero(np.isfinite(self.fit(samples).parameters).all(axis=1)):
            members = tuple(family.member(fits[row]) for family, fits in models)
            value = setting.truth_in(Groups(of=members, ratio=ratio) if members[1:] else members[0])
            if value is None:
                return None
            values[row] = value
        return values

    def _large(self, samples: Samples, times: int) -> Samples:
        points = (even_uniforms(times * x.shape[1], x[0, 0].size) for x in samples.groups)
        return self._drawn(samples, [np.tile(x.reshape(-1), (len(samples), 1, 1)) for x in points])


def _side_by_side(fits: list[Floats]) -> Floats:
    """Join the groups' fits, each after a column that contains its width."""
    return np.hstack([np.insert(each, 0, each.shape[1], axis=1) for each in fits])
