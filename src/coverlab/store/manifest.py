"""A store's manifest, which lets results be opened without the study file or its plugins.

Manifests of earlier formats are upgraded as they are read, and pieces need no change. So nothing is
written until a run replaces the manifest, which it does atomically.
"""

import importlib.metadata
import json
import os
import platform
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from coverlab.core.parts import definition_of
from coverlab.spec.cells import CELL_COLUMNS, NUMBERS_VERSION, cell_name
from coverlab.spec.draft import Draft, Where
from coverlab.spec.entries import is_list
from coverlab.spec.kind import Kind
from coverlab.spec.layouts import Layout
from coverlab.spec.plan import CellPlan, Plan, RowPlan, planned_replications
from coverlab.spec.truths import TruthSource

FORMAT = 3
_PACKAGES = ("coverlab", "numpy", "scipy", "numba", "pandas", "pyarrow", "joblib")
Content = dict[str, Any]

_KINDS = {
    "interval": "summary",
    "standard_error": "standard_errors",
    "distribution": "distributions",
}
# For other methods, format 1 stored the estimand's formula as their standard error.
_HAD_THEIR_OWN_SE = {"bootstrap_t", "student_t", "welch_t", "hall_t", "standard", "percentile"}


class _Model(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")


class RowRecord(_Model):
    kind: str  # the kind's name
    key: str
    label: str
    replications: int
    level: float | None = None
    side: str | None = None
    factors: dict[str, Any] = {}  # the options that the study gives, as columns
    definition: str = ""  # the part with all its options resolved, as JSON
    reference: dict[str, Any] = {}
    is_paired: bool = True  # external results may not identify their missing replications
    is_partial: bool = False

    def variant(self, kind: Kind) -> dict[str, Any]:
        return {name: getattr(self, name) for name in kind.variants}


class CellRecord(_Model):
    key: str
    population: str
    n: int | None  # external results may not state it
    estimand: str
    description: str = ""  # of the estimand, whose label may not name the columns
    factors: dict[str, Any] = {}
    definitions: dict[str, str]  # of the population and the estimand, as JSON
    truth: float
    truth_source: TruthSource
    truth_error: float
    replications: int
    rows: list[RowRecord]
    references: dict[str, dict[str, Any]]  # by kind. A number that is not finite is read as text
    left_out: dict[str, dict[str, str]]  # kind: label: reason

    def __str__(self) -> str:
        return cell_name(self.population, self.n, self.estimand)

    @property
    def names(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in CELL_COLUMNS}

    def rows_of(self, kind: Kind) -> list[RowRecord]:
        return [row for row in self.rows if row.kind == kind.name]

    def within(self, span: range) -> "CellRecord":
        """Return this record with only the replications that lie in a span."""

        def cut(record: R) -> R:
            count = len(span[: max(record.replications - span.start, 0)])
            return record.model_copy(update={"replications": count})

        rows = [row for row in map(cut, self.rows) if row.replications]
        return cut(self).model_copy(update={"rows": rows})


R = TypeVar("R", CellRecord, RowRecord)


class RunRecord(_Model):
    """One run that computed something."""

    started: str
    versions: dict[str, str]
    platform: str
    workers: str
    seconds: dict[str, float]  # by stage; times inside workers are summed over the workers
    warnings: dict[str, int]  # from the user's code, with the count of each


class ShardRecord(_Model):
    """The facts about a shard's store that a merge checks."""

    work: str  # a digest of its cells, procedures and replications
    overrides: dict[str, int]  # the settings that the command line gave
    versions: dict[str, str]
    finished: bool = False


class Manifest(_Model):
    format: int = FORMAT
    numbers_version: int = NUMBERS_VERSION
    complete: bool  # whether it can be scored
    is_partial: bool = False  # whether a time limit stopped the run early
    shard: ShardRecord | None = None
    title: str | None
    source: str | None  # the study file, relative to the results folder
    study: dict[str, Any]  # as it was given
    seed: int
    resamples: int
    precision: float | None
    among: str = "all"
    measures: list[str] = []
    extras: list[str] = []  # the extras that the study requests, or its methods returned
    layouts: list[Layout] = []
    rank_by: list[str] = []
    made_elsewhere: bool = False  # if `source` is a file of replications, and not a study
    cells: list[CellRecord] = Field(min_length=1)
    runs: list[RunRecord] = []
    checked: dict[str, str] = {}  # by cell: the versions under which its pieces were verified
    stale: dict[str, list[str]] = {}  # by cell: procedures that are being removed from its pieces

    def describes_same(self, other: "Manifest | None") -> bool:
        dumped = partial(Manifest.model_dump_json, exclude={"checked"})
        return other is not None and json.loads(dumped(self)) == json.loads(dumped(other))


def describe(plan: Plan, folder: Path | None) -> Manifest:
    """Return the manifest of a run that is about to start."""
    study = plan.study
    return Manifest(
        complete=False,
        title=study.title,
        source=relative_source(study.draft.path, folder),
        study=as_json(study.draft),
        seed=study.seed,
        resamples=study.resamples,
        precision=study.precision,
        among=study.among,
        measures=study.measures,
        extras=study.extras,
        layouts=[layout for layout, _ in study.layouts],
        rank_by=study.rank_by,
        cells=[cell_record(cell, planned_replications(study)) for cell in plan.cells],
    )


def relative_source(path: Path | None, folder: Path | None) -> str | None:
    """Return the study file's path relative to the results folder, so both can move together."""
    if path is None or folder is None:
        return None
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.anchor == folder.anchor else path).as_posix()


def versions() -> dict[str, str]:
    packages = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"python": platform.python_version(), **packages}


def cell_record(planned: CellPlan, replications: int) -> CellRecord:
    cell = planned.cell
    return CellRecord(
        key=cell.key,
        population=planned.target.population.label,
        n=cell.n,
        estimand=planned.target.estimand.label,
        description=planned.target.description,
        factors=planned.factors,
        definitions={"population": cell.population.identity, "estimand": cell.estimand.identity},
        truth=planned.truth.value,
        truth_source=planned.truth.source,
        truth_error=planned.truth.error,
        replications=replications,
        rows=[_row_record(row, replications) for row in planned.rows],
        references={kind: dict(each) for kind, each in planned.references.items()},
        left_out=planned.left_out,
    )


def _row_record(row: RowPlan, of_cell: int) -> RowRecord:
    procedure = row.procedure
    return RowRecord(
        kind=row.kind.name,
        key=procedure.key,
        label=row.label,
        replications=row.replications(of_cell),
        level=procedure.level,
        side=procedure.side,
        factors=dict(row.factors),
        definition=procedure.part.identity if procedure.part else "",
        reference=dict(procedure.reference),
        is_partial=row.is_partial,
    )


def as_json(draft: Draft) -> Any:
    """Return a study as it was given. Data and other Python objects are replaced by names."""

    def converted(value: Any, where: Where) -> Any:
        if where in draft.objects:
            return f"<{draft.objects[where]}>"
        if isinstance(value, Mapping):
            return {str(key): converted(item, (*where, str(key))) for key, item in value.items()}
        if is_list(value):
            return [converted(item, (*where, i)) for i, item in enumerate(value)]
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        definition = definition_of(value)
        return definition.name if definition else str(value)

    return converted(draft.data, ())


_HAD_THEIR_OWN_SE |= {"basic", "bc", "bca", "expanded_percentile", "double", "cheap"}
_BUILT_IN = _HAD_THEIR_OWN_SE | {"abc", "beta_t", "bonett", "exact", "fisher_z", "hulc", "nyblom"}
_BUILT_IN |= {"order_statistic", "wald", "wilson"}


def migrated(manifest: Content) -> Content:
    if manifest["format"] == 1:
        manifest = manifest | {"cells": list(map(_cell_from_1, manifest["cells"]))}
    return manifest | {"format": FORMAT}  # format 3 only adds fields to format 2


def _cell_from_1(cell: Content) -> Content:
    true_se = cell["true_se"] or {}
    return cell | {
        "rows": list(map(_row_from_1, cell["rows"])),
        "left_out": {_KINDS[kind]: each for kind, each in cell["left_out_by_kind"].items()},
        "references": {
            "summary": {"valid_range": cell["valid_range"]},
            "standard_errors": true_se | {"auxiliary": true_se.get("source") == "simulated"},
            "distributions": {"draws": cell["law_draws"]},
        },
    }


def _row_from_1(row: Content) -> Content:
    reference = {}
    if row["kind"] == "interval":
        has_se = json.loads(row["definition"])[0] in _HAD_THEIR_OWN_SE
        row = row | {"side": "two"}
        reference = {"exact_coverage": row["exact_coverage"], "has_se": has_se}
        reference["is_users"] = json.loads(row["definition"])[0] not in _BUILT_IN
    if row["kind"] == "distribution":
        reference = {"resamples": json.loads(row["definition"])[1]["resamples"]}
    return row | {"kind": _KINDS[row["kind"]], "reference": reference}
