"""A study's `distributions`."""

import json
from bisect import bisect_left
from functools import partial
from typing import Any

import numpy as np

from coverlab.core.arrays import EPSILON, Floats
from coverlab.core.options import Option, Resamples
from coverlab.kernels.kolmogorov import kolmogorov_distances
from coverlab.kinds.distributions.law import Law
from coverlab.kinds.distributions.scores import score_distances
from coverlab.schemes.base import Scheme
from coverlab.spec.entries import Entry
from coverlab.spec.kind import Kind, Loss
from coverlab.spec.plan import CellPlan
from coverlab.spec.procedures import Columns, Procedure, Reference, key_of
from coverlab.store.stored import StoredRow
from coverlab.trials.trials import SharedTrials

SKETCHED = 8  # the first replications keep their bootstrap distributions, for the figures
SKETCH_SHARES = (np.arange(200) + 0.5) / 200


class DistributionKind(Kind):
    name, key, category, example = "distributions", "distributions", "scheme", "iid"
    position, label_column, extras = 2, "scheme", (Option("resamples", Resamples, None),)
    columns = (
        *("ks_distance", "atom", "ks_distance_mcse", "atom_mcse"),
        *("failed", "replications", "resamples", "true_distribution"),
    )
    exported = ("distance", "atom")
    views = "coverlab.kinds.distributions.tables:DistributionViews"
    plots = "coverlab.kinds.distributions.figures:PLOTS"
    losses = (
        Loss("failed", lambda row: np.isnan(row["distance"]), "rate", "failure rate"),
        Loss("ks_distance", lambda row: row["distance"], "mean", "distance", sets_precision=True),
        Loss("atom", lambda row: row["atom"], "mean", "atom"),
    )

    def reference(self, cell: CellPlan) -> Reference:
        if not cell.cell.estimand.has_estimator:
            return {"draws": None}
        if cell.truth.source == "estimated" and cell.target.large_samples.has_atoms(cell.cell.n):
            raise cell.target.not_estimable("a distance needs it exactly, as estimates are tied")
        return {"draws": Law(cell.cell, cell.truth.value).simulated}

    def procedures(self, cell: CellPlan, entry: Entry[Scheme]) -> list[Procedure]:
        cell.setting.require_estimator()
        scheme, law = entry.part.prepare(cell.setting), Law(cell.cell, cell.truth.value, cell.token)
        count = entry.extras.get("resamples") or cell.study.resamples
        procedure = Procedure(
            key_of("distribution", scheme, count, law.truth),
            f"distribution {scheme.name}",
            partial(_distances, scheme, count, law),
            scheme,
            resamples=count,
            reference={"resamples": count},
        )
        return [procedure]

    def score(self, row: StoredRow) -> dict[str, Any]:
        draws = row.reference["draws"]
        return score_distances(row["distance"], row["height"], row["atom"], draws) | {
            "replications": row.record.replications,
            "resamples": row.reference["resamples"],
            "true_distribution": "simulated" if draws else "exact",
        }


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
        "atom": trials.atom,
        "sketch": sketches,
        "true_sketch": true_sketch,
    }


def _sketch(ordered: Floats) -> str | None:
    """Return the quantiles at `SKETCH_SHARES`, as JSON."""
    values = ordered[~np.isnan(ordered)]
    if not values.size:
        return None
    return json.dumps(values[(SKETCH_SHARES * values.size).astype(int)].tolist())
