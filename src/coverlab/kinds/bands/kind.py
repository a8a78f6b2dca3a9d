"""A study's `bands`: how each is computed and scored."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from coverlab.core.arrays import ON_THE_TRUTH, Flags, Floats
from coverlab.core.parts import definitions_in
from coverlab.estimands.vectors import Cdf, VectorEstimand
from coverlab.kinds.bands import rules
from coverlab.kinds.bands.band import Band, components_in
from coverlab.populations.base import Population, Univariate
from coverlab.scoring.means import Measured, columns_of
from coverlab.scoring.quantiles import quantiles
from coverlab.scoring.rates import share_of, verdict
from coverlab.spec.entries import Entry
from coverlab.spec.kind import Kind, Loss
from coverlab.spec.plan import CellPlan
from coverlab.spec.procedures import Columns, Procedure, Reference, key_of
from coverlab.spec.study import Study
from coverlab.store.stored import StoredRow
from coverlab.theory.scale import check_scale
from coverlab.trials.trials import SharedTrials

_RATES = ("coverage", "miss_left", "miss_right", "failed")
COLUMNS = (
    *("level", "replications", *_RATES, "width_median", "verdict"),
    *(f"{name}_mcse" for name in (*_RATES, "width_median")),
    "components",
)


@dataclass(frozen=True)
class BandResults:
    row: StoredRow

    @property
    def truths(self) -> Floats:
        return np.array(self.row.reference["truths"])

    @cached_property
    def limits(self) -> Floats:
        """(2, components, replications): the lower ones, then the upper."""
        numbers = range(1, self.truths.size + 1)
        return np.array([[self.row[f"{x}.{j}"] for j in numbers] for x in ("lower", "upper")])

    @cached_property
    def _misses(self) -> tuple[Flags, Flags]:
        (lower, upper), truths = self.limits, self.truths[:, None]
        slack = ON_THE_TRUTH * np.abs(truths)
        return upper < truths - slack, lower > truths + slack

    def _anywhere(self, name: str, misses: Flags) -> Flags:
        """A band for a cdf also has its misses on the whole line."""
        return self.row[name] if name in self.row.table.column_names else np.asarray(misses.any(0))

    @property
    def miss_left(self) -> Flags:
        return self._anywhere("miss_left", self._misses[0])

    @property
    def miss_right(self) -> Flags:
        return self._anywhere("miss_right", self._misses[1])

    @property
    def failed(self) -> Flags:
        return np.asarray(np.isnan(self.row["lower.1"]))

    @property
    def coverage(self) -> Flags:
        return ~(self.miss_left | self.miss_right | self.failed)

    @cached_property
    def _widths(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.asarray(self.limits[1] - self.limits[0])

    @property
    def width(self) -> Floats:
        """The mean over the components."""
        return np.asarray(self._widths.mean(axis=0))

    def scores(self) -> dict[str, Any]:
        level, count = self.row.record.level, self.row.record.replications
        assert level is not None
        rates = {name: share_of(getattr(self, name)) for name in _RATES}
        return columns_of(**rates, width_median=_median(self.width)) | {
            "replications": count,
            "verdict": verdict(1 - rates["coverage"].value, 0, 0, level, count, side="upper"),
            "components": self.truths.size,
            "_details": self.points(),
        }

    def points(self) -> list[dict[str, Any]]:
        """Return each component's own scores."""
        each = zip(self.row.reference["at"], self.truths, *self._misses, self._widths, strict=True)
        return [
            {"component": number, "at": at, "truth": truth, "replications": left.size}
            | columns_of(
                coverage=share_of(~(left | right | self.failed)),
                miss_left=share_of(left),
                miss_right=share_of(right),
                failed=share_of(self.failed),
                width_median=_median(widths),
            )
            for number, (at, truth, left, right, widths) in enumerate(each, 1)
        ]


def _median(values: Floats) -> Measured:
    (found,) = quantiles(values, 0.5)
    return Measured(found.value, found.error)


def _rate(name: str, verb: str, **traits: Any) -> Loss:
    return Loss.rate(name, verb, lambda row: getattr(BandResults(row), name), **traits)


class BandKind(Kind):
    name, key, category, example, position = "bands", "bands", "band", "sup_t", 4
    columns, variants, details, takes_vectors = COLUMNS, ("level",), "band_points", True
    parts = tuple(definitions_in(rules))
    exported = ("miss_left", "miss_right", "width")
    views = "coverlab.kinds.bands.tables:BandViews"
    plots = "coverlab.kinds.bands.figures:PLOTS"
    losses = (
        _rate("coverage", "covers", sets_precision=True),
        _rate("miss_left", "misses left"),
        _rate("miss_right", "misses right"),
        _rate("failed", "fails"),
        Loss(
            "width_median",
            lambda row: BandResults(row).width,
            "median",
            "median width",
            ("is narrower", "is wider"),
        ),
    )

    def check(self, study: Study, entry: Entry[Band]) -> None:
        study.check_resamples(entry, max(study.levels, default=0.5))

    def reference(self, cell: CellPlan) -> Reference:
        population, n, vector = cell.cell.population, cell.cell.n, cell.cell.estimand
        if not isinstance(vector, VectorEstimand):
            return {}
        truths = cell.target.truths(vector, n)
        if (first := vector.components[0]).has_estimator and not vector.user_functions:
            check_scale(population, n, first, lambda: truths[0])
        return {"truths": truths.tolist(), "at": vector.at.tolist()}

    def procedures(self, cell: CellPlan, entry: Entry[Band]) -> list[Procedure]:
        band = entry.part.prepare(cell.setting, cell.study.resamples)
        # Even with no resamples, a fit holds a number for each component and observation.
        held = 1 if isinstance(cell.cell.estimand, Cdf) else cell.cell.n
        return [
            Procedure(
                key_of("band", band, level, band.revision),
                f"band {band.name}",
                partial(_columns, band, level, cell.cell.population),
                band,
                level,
                resamples=max(band.resamples or 0, held) * components_in(cell.setting),
                traceback=partial(band.traceback, level),
            )
            for level in cell.study.levels
        ]

    def score(self, row: StoredRow) -> dict[str, Any]:
        return BandResults(row).scores()

    def export(self, row: StoredRow) -> dict[str, Any]:
        results = BandResults(row)
        summary = {x: np.where(results.failed, np.nan, getattr(results, x)) for x in self.exported}
        return summary | {x: row[x] for x in row.table.column_names if "." in x}

    def replayed(self, row: StoredRow) -> dict[str, Any]:
        results = BandResults(row)
        names = ("failed", "miss_left", "miss_right")
        outcome = ", ".join(x.replace("_", " ") for x in names if getattr(results, x)[0])
        line = {"level": row.record.level, "width": results.width[0]}
        return line | {"outcome": outcome or "covers", "note": row["note"][0]}


def _columns(band: Band, level: float, population: Population, shared: SharedTrials) -> Columns:
    lower, upper, note, _ = band.intervals(band.trials(shared), level)
    columns: Columns = {"note": note}
    if isinstance(cdf := shared.batch.estimand, Cdf):
        assert isinstance(population, Univariate)
        ordered = np.sort(shared.batch.samples.values)
        # The truth rises along each step, so it is nearest to a limit at one of the step's ends.
        starts, ends = (population.true_cdf(x) for x in (ordered, np.nextafter(ordered, -np.inf)))
        assert starts is not None
        assert ends is not None
        highest, lowest = (
            np.pad(ends, [(0, 0), (0, 1)], constant_values=1),
            np.pad(starts, [(0, 0), (1, 0)]),
        )
        columns["miss_left"] = np.max(highest - upper, axis=1) > ON_THE_TRUTH
        columns["miss_right"] = np.max(lower - lowest, axis=1) > ON_THE_TRUTH
        lower, upper = (cdf.at_points(ordered, each) for each in (lower, upper))
    for side, limits in (("lower", lower), ("upper", upper)):
        columns |= {f"{side}.{number}": each for number, each in enumerate(limits.T, 1)}
    return columns
