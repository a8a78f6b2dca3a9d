"""A cell of a study, the procedures computed for each replication, and their store keys."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coverlab.core.arrays import Floats
from coverlab.core.memo import Memo
from coverlab.core.parts import Part
from coverlab.core.samples import Samples
from coverlab.core.streams import digest
from coverlab.estimands.base import Estimand
from coverlab.estimands.drawn import mean_over_targets
from coverlab.estimands.setting import Setting
from coverlab.methods.base import Method
from coverlab.populations.base import Population, block_size
from coverlab.trials.batch import Batch
from coverlab.trials.trials import SharedTrials
from coverlab.usercode.calling import UserFunction

# Increase this whenever a change alters any stored number, so that older results are not reused.
# tests/store/test_stored_study.py fails until it is increased.
NUMBERS_VERSION = 3

CELL_COLUMNS = ["population", "n", "estimand"]
AUXILIARY = 2**41  # the first auxiliary replication; no study or pilot scores these
AUXILIARY_EACH = 25  # per scored replication, so that the auxiliary estimates add little error
Columns = dict[str, NDArray[Any]]
Reference = Mapping[str, Any]  # the values that results are scored against, in JSON form

# The cost of an inner loop, in passes per outer resample. It is roughly constant, because short
# inner loops are inefficient and long ones stop early.
_INNER_LOOP_COST = 60


@dataclass(frozen=True)
class Cell:
    seed: int
    setting: Setting
    n: int  # as the study gives it
    label: str = field(default="", compare=False)

    @property
    def population(self) -> Population:
        return self.setting.population

    @property
    def estimand(self) -> Estimand:
        return self.setting.estimand

    @property
    def rows(self) -> int:
        return self.setting.n

    @property
    def for_theory(self) -> tuple[Estimand, Population, int]:
        """The inputs of a closed form. If a variable is selected, use its population and size."""
        n = self.rows if self.setting.design.select else self.n
        return self.estimand, self.setting.selected.population, n

    def batch(self, span: range, samples: Samples | None = None, memo: Memo | None = None) -> Batch:
        """Return a batch of replications. Cells with equal samples may share them and a memo."""
        if samples is None:
            samples = self.population.replications(self.seed, self.n, span)
        key = self.seed, self.population.identity, self.n
        return Batch(samples, self.setting, key, span, across_estimands=memo or Memo())

    @property
    def block(self) -> int:
        return block_size(self.rows)

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return self.population.user_functions + self.estimand.user_functions

    @cached_property
    def key(self) -> str:
        """A digest of everything the results are known to depend on, and of the first values."""
        first = _rough_digest(group[0, :32] for group in self.batch(range(1)).samples.numbers)
        parts = [(each.identity, each.fingerprint) for each in (self.population, self.estimand)]
        columns = self.setting.design.select and self.setting.design.select.positions
        drawn = [self.setting.drawn_truth.key] if self.setting.drawn_truth else []
        return digest(NUMBERS_VERSION, self.seed, self.n, parts, columns, first, *drawn).hex()[:20]

    def first_samples(self, count: int) -> str:
        """Return a digest of the first samples, to check that a worker draws the same samples."""
        samples = self.batch(range(count)).samples
        return _rough_digest([*samples.numbers, *samples.true_numbers])


def _rough_digest(arrays: Iterable[Floats]) -> str:
    """Hash the values without their last bits, which vary between processors."""
    hasher = hashlib.sha256()
    for fractions, exponents in map(np.frexp, arrays):
        hasher.update(fractions.astype("<f4").tobytes() + exponents.astype("<i4").tobytes())
    return hasher.hexdigest()


def auxiliary_span(replications: int) -> range:
    """Return the auxiliary replications, whose estimates a reference may request."""
    return range(AUXILIARY, AUXILIARY + min(max(AUXILIARY_EACH * replications, 20_000), 2_000_000))


def cell_name(population: str, n: int | None, estimand: str) -> str:
    """Name a cell by its labels, as every table, figure and message does."""
    return ", ".join(filter(None, [population, f"n = {n}" if n else "", estimand]))


def key_of(what: str, part: Part, *settings: object) -> str:
    """Return a digest of everything, except the cell, that a procedure's results depend on."""
    return digest(what, part.identity, part.fingerprint, *settings).hex()[:16]


@dataclass(frozen=True, eq=False)
class Procedure:
    """Computes a few columns with one value per replication. They are stored under `key`.

    The tables count the values of a text column named `note`.
    """

    key: str
    name: str  # for messages
    compute: Callable[[SharedTrials], Columns]
    part: Part | None = None
    level: float | None = None
    side: str | None = None
    resamples: int = 0  # per replication
    is_nested: bool = False  # whether it resamples each resample
    reference: Reference = field(default_factory=dict)
    traceback: Callable[[SharedTrials], str | None] = lambda shared: None  # on one replication
    by_target: Callable[[SharedTrials], Columns] | None = None  # for a replay with many targets

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return self.part.user_functions if self.part else ()

    def seconds(self, estimand: Estimand, numbers: int) -> float:
        """Return the rough cost of one replication whose sample has this many numbers.

        The cost comes from a count of operations, so it is the same on every machine.
        """
        return (
            estimand.seconds(numbers)
            * (1 + self.resamples)
            * (_INNER_LOOP_COST if self.is_nested else 1)
        )

    @property
    def needs_whole_blocks(self) -> bool:
        return any(each.batched for each in self.user_functions)


def procedure_of(method: Method, level: float) -> Procedure:
    """Return the procedure of a bound method of any kind."""
    kind = method.rule.kind
    own_level = level if method.takes_level or kind.gives_limits else None
    return Procedure(
        key_of(kind.category, method, own_level, *method.labels),
        f"{kind.category.replace('_', ' ')} {method.name}",
        lambda shared: method.apply(method.trials(shared), level).columns,
        method,
        level,
        resamples=method.resamples or 0,
        is_nested=method.is_nested,
        traceback=lambda shared: method.traceback(method.trials(shared), level),
    )


def _shared_columns(shared: SharedTrials) -> Columns:
    """Return the columns that a cell's rows share: the estimates and any drawn true values."""
    batch = shared.batch
    columns: Columns = {"value": batch.estimate}
    if batch.setting.targets:
        columns["truth"] = mean_over_targets(batch.truths, batch.truths)
        columns["targets"] = np.count_nonzero(~np.isnan(batch.truths), axis=1)
    elif batch.setting.drawn_truth:
        columns["truth"] = batch.truths
    return columns


ESTIMATES = Procedure(
    "estimate",
    "the estimand",
    _shared_columns,
    traceback=lambda shared: shared.batch.setting.traceback_on(shared.batch.samples),
)
