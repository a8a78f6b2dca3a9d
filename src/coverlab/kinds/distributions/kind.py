"""A study's `distributions`: how each is computed and compared with the true distribution."""

import functools
import json
import math
import uuid
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from coverlab.core.arrays import EPSILON, Floats
from coverlab.core.options import Option, Resamples
from coverlab.core.streams import numpy_generator
from coverlab.estimands.base import Estimand
from coverlab.kernels.summaries import kolmogorov_distances
from coverlab.kinds.distributions import NOISE, SKETCH_SHARES, SKETCHED
from coverlab.populations.base import Population
from coverlab.report.rounding import counted, score_text
from coverlab.report.scores import Line, cell_text, lines_of
from coverlab.report.views import Views
from coverlab.schemes.base import Scheme
from coverlab.scoring import Measured, error_of_mean, mean_with_error
from coverlab.spec.cells import AUXILIARY, Cell, Columns, Procedure, Reference, key_of
from coverlab.spec.entries import Entry
from coverlab.spec.kind import Kind, Measure, failure_rate
from coverlab.spec.plan import CellPlan, Plan, planned_replications
from coverlab.store.manifest import CellRecord
from coverlab.store.stored import StoredRow
from coverlab.theory.exact_errors import exact_quantiles, stable_mean
from coverlab.trials.trials import SharedTrials

_EXACT_STEPS = 2**15  # an exact distribution is stored as this many quantiles, accurate to 2e-5
_LAW_DRAWS = (2**14, 2**17)  # fewest and most for a simulated law; large samples get fewer
_LAW_NUMBERS = 2**29
_NUMBERS_AT_ONCE = 2**19
_MOST_FINDINGS = 6


def _parts(cell: Cell) -> tuple[Estimand, Population, int]:
    return cell.estimand, cell.population, cell.n


@dataclass(frozen=True)
class Law:
    """The distribution of the estimate minus the true value, as equally likely sorted values."""

    cell: Cell = field(compare=False)
    truth: float
    token: str = field(default_factory=lambda: uuid.uuid4().hex)  # the cache key of its values

    @property
    def simulated(self) -> int | None:
        """The number of simulated draws, or None if the distribution is exact."""
        if exact_quantiles(*_parts(self.cell)):
            return None
        fewest, most = _LAW_DRAWS
        each = 1 if stable_mean(*_parts(self.cell)) else self.cell.rows
        return min(max(_LAW_NUMBERS // each, fewest), most)

    @functools.lru_cache(maxsize=256)  # noqa: B019  (a worker sees each cell in many tasks)
    def values(self) -> Floats:
        estimates = self._estimates()
        return np.sort(estimates[~np.isnan(estimates)]) - self.truth

    def _estimates(self) -> Floats:
        if quantiles := exact_quantiles(*_parts(self.cell)):
            return quantiles((np.arange(_EXACT_STEPS) + 0.5) / _EXACT_STEPS)
        count, cell = self.simulated or 0, self.cell
        if draw := stable_mean(*_parts(self.cell)):
            return draw(numpy_generator(cell.seed, cell.population.identity, "law"), count)
        block = cell.block
        step = max(_NUMBERS_AT_ONCE // cell.rows // block, 1) * block
        span = range(AUXILIARY, AUXILIARY + count)
        return np.concatenate(
            [cell.batch(span[i : i + step]).estimate for i in range(0, count, step)]
        )


def _mean_distance(row: StoredRow) -> Measured:
    """Return the mean distance, with the error of a simulated true distribution included."""
    scored, draws = ~row.failed, row.reference["draws"]
    distance, error = mean_with_error(row["distance"][scored])
    if draws and scored.any():
        error = math.hypot(error, _shared_noise(row["height"][scored]) / math.sqrt(draws))
    return Measured(distance, error)


def _mean_atom(row: StoredRow) -> Measured:
    atoms = row["atom"][~row.failed]
    return Measured(mean_with_error(atoms).value, error_of_mean(atoms))


def _shared_noise(heights: Floats) -> float:
    """Return the sd of one draw's influence on the mean distance.

    All replications share one simulated distribution, so its noise does not average out. A draw
    at height u moves each distance that was found at a height above u, up or down by its sign.
    """
    ordered = heights[np.argsort(np.abs(heights))]
    influence = np.append(np.cumsum(np.sign(ordered)[::-1])[::-1], 0) / ordered.size
    widths = np.diff(np.abs(ordered), prepend=0, append=1)
    return math.sqrt(np.sum(widths * (influence - np.sum(widths * influence)) ** 2))


MEASURES: tuple[Measure[StoredRow], ...] = (
    failure_rate(lambda row: np.isnan(row["distance"])),
    Measure(
        "ks_distance",
        "distance",
        lambda row: row["distance"],
        summary=_mean_distance,
        text=score_text,
        sets_precision=True,
    ),
    Measure("atom", "atom", lambda row: row["atom"], summary=_mean_atom, text=score_text),
)


class DistributionViews(Views):
    legend = (
        "Bootstrap distributions: distance is the Kolmogorov distance between the scaled "
        "distribution of t* - t and the true distribution of t - θ, averaged over replications. "
        f"With B resamples, even a perfect scheme has a distance of about {NOISE}/√B. The atom is "
        "the share of replicates equal to the estimate. ± is one Monte Carlo standard error."
    )
    aim = "how close each scheme's bootstrap distribution is to the true sampling distribution"
    measures_text = (
        "Each scheme is scored by the mean Kolmogorov distance between its bootstrap distribution "
        "and the true distribution, and by the mean share of replicates that equal the estimate."
    )

    def usual_measures(self, lines: list[Line], wide: bool) -> list[str]:
        return ["resamples", "ks_distance", "atom"]

    def subject(self, lines: list[Line]) -> str:
        return "bootstrap distributions"

    def basis(self, cell: CellRecord, lines: list[Line], names: list[str]) -> Iterator[str]:
        draws = cell.references[self.kind.name]["draws"]
        truth = f"simulated from {draws:,} other samples" if draws else "exact"
        yield f"The true distribution is {truth}; {counted(cell.replications, 'replication')}."

    def findings(self) -> list[str]:
        """Report each scheme's distance at the smallest and largest n, for its worst case."""
        table = self.scores.frame(self.kind)
        frame, findings = table.dropna(subset="ks_distance").sort_values("n"), []
        for scheme in table["scheme"].unique():
            own = frame[frame["scheme"] == scheme].groupby(["population", "estimand"], sort=False)
            if series := [lines_of(rows) for _, rows in own]:
                worst = max(series, key=lambda lines: lines[-1]["ks_distance"])
                first, last = (score_text(worst[i], "ks_distance") for i in (0, -1))
                start = f", compared with {first} at n = {worst[0]['n']}" if len(worst) > 1 else ""
                where = "in its worst case, " if len(series) > 1 else ""
                findings.append(
                    f"With the scheme {scheme}, the distance between the bootstrap distribution "
                    f"and the true distribution is {last} {where}for {cell_text(worst[-1])}{start}."
                )
        return findings[:_MOST_FINDINGS]


class DistributionKind(Kind):
    name, key, category, example = "distributions", "distributions", "scheme", "iid"
    position, label_column, entry_options = 2, "scheme", (Option("resamples", Resamples, None),)
    columns = (
        *("ks_distance", "atom", "ks_distance_mcse", "atom_mcse"),
        *("failed", "replications", "resamples", "true_distribution"),
    )
    exported = ("distance", "atom")
    measures, views = MEASURES, DistributionViews
    plots = "coverlab.kinds.distributions.figures:PLOTS"

    def reference(self, cell: CellPlan) -> Reference:
        if cell.setting.estimator is None:
            return {"draws": None}
        if cell.truth.source == "estimated" and cell.target.large_samples.has_atoms(cell.cell.n):
            raise cell.target.not_estimable(
                "the estimates have ties, so a distance needs the exact true value"
            )
        return {"draws": Law(cell.cell, cell.truth.value).simulated}

    def procedures(self, cell: CellPlan, entry: Entry[Scheme]) -> list[Procedure]:
        cell.setting.require_estimator()
        scheme, law = entry.part.bind(cell.setting), Law(cell.cell, cell.truth.value, cell.token)
        count = entry.entry_options.get("resamples") or cell.study.resamples
        procedure = Procedure(
            key_of("distribution", scheme, count, law.truth),
            f"distribution {scheme.name}",
            partial(_distances, scheme, count, law),
            scheme,
            resamples=count,
            reference={"resamples": count},
        )
        return [procedure]

    def expectations(self, plan: Plan) -> Iterator[str]:
        if not plan.study.precision:
            count = planned_replications(plan.study)
            yield (
                f"With {count:,} replications, expect a Monte Carlo error of "
                f"{0.1 / count**0.5:.2g} in a mean distance, if the distance has a standard "
                "deviation of 0.1 between samples."
            )

    def score(self, row: StoredRow) -> dict[str, Any]:
        line, source = super().score(row), "simulated" if row.reference["draws"] else "exact"
        return line | {"resamples": row.reference["resamples"], "true_distribution": source}


def _distances(scheme: Scheme, count: int, law: Law, shared: SharedTrials) -> Columns:
    trials, true = shared.using(scheme, count), law.values()
    ordered = np.sort(trials.deviations, axis=1)
    tolerance = trials.tolerance + 4 * EPSILON * abs(law.truth)
    distances, heights = kolmogorov_distances(ordered, true, tolerance)
    sketches, true_sketch = np.full((2, len(ordered)), None, dtype=object)
    numbers = shared.batch.numbers
    for row in range(bisect_left(numbers, SKETCHED)):
        sketches[row] = _sketch(ordered[row])
    if numbers[0] == 0:
        true_sketch[0] = _sketch(true)
    return {
        "distance": distances,
        "height": heights,
        "atom": trials.tied_fraction,
        "sketch": sketches,
        "true_sketch": true_sketch,
    }


def _sketch(ordered: Floats) -> str | None:
    """Return the quantiles at `SKETCH_SHARES`, as JSON."""
    values = ordered[~np.isnan(ordered)]
    if not values.size:
        return None
    return json.dumps(values[(SKETCH_SHARES * values.size).astype(int)].tolist())
