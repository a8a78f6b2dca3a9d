"""A study's `bands`: how each is computed, scored and shown."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np

from coverlab.core.arrays import TRUTH_TOLERANCE, Flags, Floats, Ints
from coverlab.core.parts import definitions_in
from coverlab.estimands.vectors import Cdf, as_vector
from coverlab.kinds.bands import rules
from coverlab.kinds.bands.band import band, components_in
from coverlab.methods.base import Method
from coverlab.report.rounding import counted, listed, percent
from coverlab.report.scores import Line
from coverlab.report.views import Views
from coverlab.scoring import verdict
from coverlab.spec.cells import Columns, Procedure, Reference, procedure_of
from coverlab.spec.entries import Entry
from coverlab.spec.kind import Kind, Measure, rate, scores_of
from coverlab.spec.plan import CellPlan
from coverlab.spec.study import Study
from coverlab.store.stored import StoredRow
from coverlab.theory.scale import check_scale
from coverlab.trials.trials import SharedTrials


class Component(NamedTuple):
    """One component's outcome in each replication. A `BandRow` has these for the whole band."""

    miss_left: Flags
    miss_right: Flags
    failed: Flags
    width: Floats


class BandRow(StoredRow):
    @property
    def truths(self) -> Floats:
        return np.array(self.reference["truths"])

    def limits(self, rows: Ints | None = None) -> Iterator[tuple[Floats, Floats]]:
        """Yield the limits one component at a time, since all of them may not fit in memory."""
        lower, upper = (self.components(x, self.truths.size, rows) for x in ("lower", "upper"))
        return zip(lower, upper, strict=True)

    @cached_property
    def _scores(self) -> tuple[Component, list[Line]]:
        """The misses and the mean width of the whole band, and the scores of each component."""
        count, points = len(self.table), list[Line]()
        (left, right), total = np.zeros((2, count), bool), np.zeros(count)
        each = zip(self.reference["at"], self.truths, self.limits(), strict=True)
        for number, (at, truth, (lower, upper)) in enumerate(each, 1):
            slack = TRUTH_TOLERANCE * abs(truth)
            with np.errstate(invalid="ignore"):
                one = Component(
                    upper < truth - slack, lower > truth + slack, self.failed, upper - lower
                )
                left, right, total = left | one.miss_left, right | one.miss_right, total + one.width
            point = {"component": number, "at": at, "truth": truth, "replications": count}
            points.append(point | scores_of(MEASURES, one))
        if "miss_left" in self.table.column_names:  # a cdf is checked on the whole real line
            left, right = self["miss_left"], self["miss_right"]
        return Component(left, right, self.failed, total / self.truths.size), points

    @property
    def miss_left(self) -> Flags:
        return self._scores[0].miss_left

    @property
    def miss_right(self) -> Flags:
        return self._scores[0].miss_right

    @cached_property
    def failed(self) -> Flags:
        return np.asarray(np.isnan(next(self.components("lower", 1))))

    @property
    def width(self) -> Floats:
        return self._scores[0].width

    def points(self) -> list[Line]:
        return self._scores[1]


def _covers(band: BandRow | Component) -> Flags:
    return ~(band.miss_left | band.miss_right | band.failed)


MEASURES: tuple[Measure[BandRow | Component], ...] = (
    rate("coverage", "covers", _covers, lambda level, _: level, sets_precision=True),
    rate("miss_left", "misses left", lambda band: band.miss_left),
    rate("miss_right", "misses right", lambda band: band.miss_right),
    rate("failed", "fails", lambda band: band.failed),
    Measure(
        "width_median",
        "median width",
        lambda band: band.width,
        "median",
        phrases=("is narrower", "is wider"),
        heading="width",
    ),
)
COLUMNS = (
    *("level", "replications", *(measure.name for measure in MEASURES), "verdict"),
    *(*(f"{measure.name}_mcse" for measure in MEASURES), "components"),
)


class BandViews(Views):
    title = "Simultaneous bands"
    legend = (
        "A band covers if it contains every true value. It misses left if it lies below any true "
        "value, and misses right if it lies above any, so it can do both. ± is one Monte Carlo "
        "standard error. Width is the median over replications of the mean width over components. "
        "The verdict checks whether the share of bands that do not cover is within 0.5 to 1.5 "
        "times its nominal value."
    )
    aim = "how often each band contains all the true values at once"
    measures_text = (
        "The coverage of a band is simultaneous over all its components. For a cdf, it is "
        "simultaneous over the whole real line."
    )

    def usual_measures(self, lines: list[Line], wide: bool) -> list[str]:
        return ["miss_left", "miss_right", "coverage", "width_median", "verdict"]

    def subject(self, lines: list[Line]) -> str:
        return f"{percent(lines[0]['level'])} bands"

    def findings(self) -> Iterator[str]:
        liberal = Counter(line["method"] for line in self.lines if line["verdict"] == "liberal")
        counts = [f"{name} in {counted(count, 'row')}" for name, count in liberal.items()]
        yield f"Bands that cover too rarely: {listed(counts)}." if counts else "No band is liberal."


class BandKind(Kind):
    name, key, category, example, position = "bands", "bands", "band", "sup_t", 4
    columns, variants, details, takes_vectors = COLUMNS, ("level",), "band_points", True
    decorator = staticmethod(band)
    parts = tuple(definitions_in(rules))
    exported = ("miss_left", "miss_right", "width")
    measures, row_type, views = MEASURES, BandRow, BandViews
    plots = "coverlab.kinds.bands.figures:PLOTS"

    def check(self, study: Study, entry: Entry[Method]) -> None:
        study.check_resamples(entry, max(study.levels, default=0.5))

    def reference(self, cell: CellPlan) -> Reference:
        n, vector = cell.cell.n, as_vector(cell.cell.estimand)
        if vector is None:
            return {}
        truths = cell.target.truths(vector, n)
        if vector.components and not vector.user_functions:
            check_scale(cell.setting.with_estimand(vector.components[0]), n, lambda: truths[0])
        return {"truths": truths.tolist(), "at": vector.at.tolist()}

    def procedures(self, cell: CellPlan, entry: Entry[Method]) -> list[Procedure]:
        band = entry.part.bind(cell.setting, cell.study.resamples)
        is_cdf = cell.cell.estimand.name == "cdf"
        # Even with no resamples, a fit stores a number for each component and observation.
        numbers_in_memory = max(band.resamples or 0, 1 if is_cdf else cell.cell.n) * components_in(
            cell.setting
        )
        return [
            replace(
                procedure_of(band, level),
                compute=partial(_columns, band, level),
                resamples=numbers_in_memory,
            )
            for level in cell.study.levels
        ]

    def score(self, row: BandRow) -> dict[str, Any]:
        line, level = super().score(row), row.record.level
        assert level is not None
        line["verdict"] = verdict(1 - line["coverage"], 0, 0, level, line["replications"], "upper")
        return line | {"components": row.truths.size, "_details": row.points()}

    def export(self, row: BandRow) -> dict[str, Any]:
        summary = {x: np.where(row.failed, np.nan, getattr(row, x)) for x in self.exported}
        sides = {side: row.components(side, row.truths.size) for side in ("lower", "upper")}
        return summary | {f"{k}.{j}": x for k, each in sides.items() for j, x in enumerate(each, 1)}

    def replayed(self, row: BandRow) -> dict[str, Any]:
        names = ("failed", "miss_left", "miss_right")
        outcome = ", ".join(x.replace("_", " ") for x in names if getattr(row, x)[0])
        line = {"level": row.record.level, "width": row.width[0]}
        return line | {"outcome": outcome or "covers", "note": row["note"][0]}


def _columns(band: Method, level: float, shared: SharedTrials) -> Columns:
    columns = band.apply(band.trials(shared), level).columns
    lower, upper, setting = columns.pop("lower"), columns.pop("upper"), shared.batch.setting
    if setting.estimand.name == "cdf":
        cdf, population = cast(Cdf, setting.estimand), setting.population
        ordered = np.sort(shared.batch.samples.values)
        # The true cdf increases along each step, so only the two ends of a step need checking.
        starts, ends = (population.true_cdf(x) for x in (ordered, np.nextafter(ordered, -np.inf)))
        assert starts is not None
        assert ends is not None
        highest = np.pad(ends, [(0, 0), (0, 1)], constant_values=1)
        lowest = np.pad(starts, [(0, 0), (1, 0)])
        columns["miss_left"] = np.max(highest - upper, axis=1) > TRUTH_TOLERANCE
        columns["miss_right"] = np.max(lower - lowest, axis=1) > TRUTH_TOLERANCE
        lower, upper = (cdf.at_points(ordered, each) for each in (lower, upper))
    for side, limits in (("lower", lower), ("upper", upper)):
        columns |= {f"{side}.{number}": each for number, each in enumerate(limits.T, 1)}
    return columns
