"""Checking that stored results equal those of a fresh run, before they are reused.

A key covers the options and the code. Each piece records its samples, and the files and environment
variables that the user's code read. A spot check looks for any other change.
"""

import itertools
import math
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coverlab.core.arrays import Flags
from coverlab.core.streams import digest
from coverlab.errors import RunError
from coverlab.runner.pool import Pool, WorkerLostError
from coverlab.runner.tasks import Work, column_of, compute, in_batches, inputs_of
from coverlab.runner.tracebacks import check_first_block
from coverlab.spec.cells import ESTIMATES, Cell, Columns, Procedure
from coverlab.store import pieces
from coverlab.store.base import Store
from coverlab.store.manifest import Manifest
from coverlab.usercode.calling import USER_CODE, UserFunction
from coverlab.usercode.environment import core_versions
from coverlab.usercode.fingerprint import first_change

_MIN_SHARE_CHECKED = 1 / 100  # the share of a row's stored replications that is always recomputed
_MAX_SHARE_CHECKED = 1 / 16  # the share that is recomputed if there is time
_CHECK_SECONDS = 0.5  # for a whole study
_MAX_CHECKED = 2048
_CHECK_POSITIONS = 16
_OPAQUE_REASON = (
    "{} uses a {}, which cannot be pickled, so changes to it cannot be detected. Create the object "
    "inside the function, so that results can be reused and resumed"
)
_DIFFERS_REASON = (
    "replication {} no longer matches its stored result. Either a file, a library or the processor "
    "has changed, or the code draws random numbers without a seed"
)


class Stale(NamedTuple):
    cell: Cell
    procedure: Procedure  # ESTIMATES means all of the cell's procedures
    reason: str


@dataclass(frozen=True)
class _SpotCheck:
    cell: Cell
    procedures: tuple[Procedure, ...]
    stored: list[tuple[range, dict[str, Columns]]]
    always: int  # the number of spans always checked; the rest are checked if there is time
    seconds: float

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return Work(self.cell, self.procedures).user_functions

    def __call__(self) -> dict[str, int]:
        """Return the key of each procedure that differs, with a replication where it differs."""
        differing: dict[str, int] = {}
        deadline = math.inf
        with USER_CODE, warnings.catch_warnings(action="ignore"):
            for done, (span, stored) in enumerate(self.stored):
                if done >= self.always and time.perf_counter() > deadline:
                    break
                differing = self._differences(span, stored, differing) | differing
                # Excludes kernel loading.
                deadline = min(deadline, time.perf_counter() + self.seconds)
            if differing:  # keep the stored results if the plugin now fails on every sample
                check_first_block(self.cell, self.procedures)
        return differing

    def _differences(
        self, span: range, stored: dict[str, Columns], known: Mapping[str, int]
    ) -> dict[str, int]:
        suspects, places = tuple(each for each in self.procedures if each.key not in known), {}
        # A batched method may depend on its whole block. Whole blocks are expensive, so they are
        # tried second.
        for whole_blocks in (False, True):
            fresh = compute(self.cell, suspects, span, whole_blocks) if suspects else {}
            places = {
                key: span[int(differs.argmax())]
                for key, columns in fresh.items()
                if (differs := _differ(columns, stored[key])).any()
            }
            suspects = tuple(each for each in suspects if each.key in places)
        return places


def _differ(fresh: Columns, stored: Columns) -> Flags:
    pairs = ((column_of(fresh, name), column_of(stored, name)) for name in fresh | stored)
    # NaN is the only value that differs from itself.
    unequal = ((x != y) & ((x == x) | (y == y)) for x, y in pairs)
    return np.asarray(np.logical_or.reduce(list(unequal)))


@dataclass(frozen=True)
class _SampleCheck:
    cell: Cell
    piece: pieces.Piece

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return self.cell.user_functions

    def __call__(self) -> bool:
        """Whether the population still draws the samples that the piece recorded."""
        drawn = pieces.SampleDigest()
        with warnings.catch_warnings(action="ignore"):
            for span in in_batches(self.piece.span, self.cell.rows):
                drawn.update(self.cell.batch(span).samples)
        return str(drawn) == self.piece.about.samples


def remove_stale(
    store: Store,
    manifest: Manifest,
    pool: Pool,
    wanted: Sequence[tuple[Cell, Sequence[Procedure]]],
    meanwhile: Callable[[], object],
) -> list[str]:
    """Remove the stored results that can no longer be trusted. Return messages that say why."""
    _forget(store, manifest)  # stale results that an interrupted run had found
    now = digest(core_versions()).hex()[:12]
    upgraded = {cell.key: cell for cell, _ in wanted if manifest.checked.get(cell.key) != now}
    to_check = []
    for cell, procedures in wanted:
        whole = cell.key in upgraded or cell.user_functions
        some = {each.key: each for each in procedures if whole or each.user_functions}
        to_check.append((cell, list(some.values())))
        pool.is_wanted |= bool(cell.user_functions or any(x.user_functions for x in procedures))
    stale = [each for cell, some in to_check for each in stale_by_inputs(store, cell, some)]
    try:
        redrawn = (x for x, _ in wanted if x.key in upgraded or x.population.user_functions)
        changed = _changed_pieces(store, pool, redrawn)
        for cell, piece in changed:
            store.remove(cell.key, piece)
        stale += _stale_rows(store, pool, to_check, meanwhile)
    except WorkerLostError as lost:
        where = "".join(f"\nA worker was computing {each}." for each in lost.activities)
        raise RunError(
            f"a worker died while the stored results were being checked.{where}"
        ) from None
    for cell, procedure, _ in stale:
        every = [key for piece in store.pieces(cell.key) for key in piece.columns]
        keys = every if procedure is ESTIMATES else [procedure.key]
        manifest.stale[cell.key] = sorted({*manifest.stale.get(cell.key, []), *keys})
    manifest.checked |= dict.fromkeys(upgraded, now)
    if upgraded or stale:
        # Save first, so that an interruption cannot leave stale results that pass the next check.
        store.save(manifest)
        _forget(store, manifest)
    return _messages(changed, stale)


def _forget(store: Store, manifest: Manifest) -> None:
    if manifest.stale:
        for cell, procedures in manifest.stale.items():
            store.forget(cell, procedures)
        manifest.stale = {}
        store.save(manifest)


def _messages(changed: list[tuple[Cell, pieces.Piece]], stale: list[Stale]) -> list[str]:
    by_subject: dict[str, dict[str, str]] = defaultdict(dict)  # what: cell: why
    for cell, _ in changed:
        subject = "the population now" if cell.population.user_functions else "this version"
        by_subject["stored results"][cell.label] = f"{subject} draws different samples"
    wholly = {each.cell.key for each in stale if each.procedure is ESTIMATES}
    for cell, procedure, reason in stale:
        if procedure is ESTIMATES or cell.key not in wholly:
            what = "every row" if procedure is ESTIMATES else procedure.name
            by_subject[what].setdefault(cell.label, reason)
    messages = []
    for what, reasons in by_subject.items():
        (label, reason), *others = reasons.items()
        more = f" (and {len(others):,} more)" if others else ""
        messages.append(f"recomputing {what} for {label}{more}: {reason}")
    return messages


def _changed_pieces(
    store: Store, pool: Pool, cells: Iterable[Cell]
) -> list[tuple[Cell, pieces.Piece]]:
    checks = [_SampleCheck(cell, piece) for cell in cells for piece in store.pieces(cell.key)]
    return [(check.cell, check.piece) for check, same in pool.results(checks) if not same]


def stale_by_inputs(store: Store, cell: Cell, procedures: Sequence[Procedure]) -> Iterator[Stale]:
    """Yield the procedures that read a file or a variable that has since changed."""
    for procedure in procedures:
        now = inputs_of(cell, procedure)
        holding = (piece for piece in store.pieces(cell.key) if procedure.key in piece.columns)
        changes = (
            first_change(piece.about.inputs.get(procedure.key, {}), now) for piece in holding
        )
        if change := next(filter(None, changes), None):
            yield Stale(cell, procedure, f"{change} has changed")


def _stale_rows(
    store: Store,
    pool: Pool,
    to_check: Sequence[tuple[Cell, Sequence[Procedure]]],
    meanwhile: Callable[[], object],
) -> list[Stale]:
    stale, groups = [], []
    for cell, procedures in to_check:
        by_spans: dict[tuple[range, ...], list[Procedure]] = defaultdict(list)
        for procedure in procedures:
            functions = cell.user_functions if procedure is ESTIMATES else procedure.user_functions
            opaque = [
                (each.name, kind) for each in functions for kind in sorted(each.dependencies.opaque)
            ]
            if spans := store.stored(cell.key, procedure.key):
                if opaque:
                    stale.append(Stale(cell, procedure, _OPAQUE_REASON.format(*opaque[0])))
                else:
                    by_spans[spans].append(procedure)
        groups += [(cell, tuple(some), spans) for spans, some in by_spans.items()]
    shares = math.ceil(pool.workers / max(len(groups), 1)) or 1
    seconds = _CHECK_SECONDS / math.ceil(len(groups) / max(pool.workers, 1) or 1)
    checks = (x for group in groups for x in _spot_checks(store, *group, shares, seconds))
    for check, differing in pool.results(checks, meanwhile):
        changed = [each for each in check.procedures if each.key in differing]
        stale += [
            Stale(check.cell, x, _DIFFERS_REASON.format(differing[x.key] + 1)) for x in changed
        ]
    return stale


def _spot_checks(
    store: Store,
    cell: Cell,
    procedures: tuple[Procedure, ...],
    stored: Sequence[range],
    shares: int,
    seconds: float,
) -> Iterator[_SpotCheck]:
    spans, always = _spans_to_check(stored, cell.block)
    values = store.columns(cell.key, procedures, spans)
    for share in range(min(shares, always)):
        yield _SpotCheck(
            cell, procedures, values[share::shares], math.ceil(always / shares), seconds
        )


def _spans_to_check(stored: Sequence[range], block: int) -> tuple[list[range], int]:
    """Return the spans to check, and how many of them must be checked.

    The spans are taken from the beginnings of blocks, which is cheapest.
    """
    count = sum(map(len, stored))
    fewest = math.ceil(count * _MIN_SHARE_CHECKED)
    places: list[range] = []
    for stretch in stored:
        step = math.ceil(count / min(_CHECK_POSITIONS, fewest) / block) * block
        cuts = [stretch.start, *range(stretch.start // step * step + step, stretch.stop, step)]
        places += map(range, cuts, [*cuts[1:], stretch.stop])
    length = math.ceil(fewest / len(places))
    turns = max(int(min(count * _MAX_SHARE_CHECKED, _MAX_CHECKED) / length / len(places)), 1)
    spans = (x[i * length :][:length] for i, x in itertools.product(range(turns), places))
    return [each for each in spans if each], len(places)
