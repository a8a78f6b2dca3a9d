"""A cell of a study: where its replications come from, and the key they are stored under."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.samples import Samples
from coverlab.core.streams import digest
from coverlab.estimands.base import Estimand
from coverlab.estimands.setting import Setting
from coverlab.populations.base import Population, block_size
from coverlab.trials.batch import Batch
from coverlab.usercode.calling import UserFunction

# Raise this whenever a change moves any stored number, so that older results are not reused.
# tests/store/test_stored_study.py fails until that is done.
NUMBERS_VERSION = 2

CELL_COLUMNS = ["population", "n", "estimand"]
AUXILIARY = 2**41  # the first of the replications that no study scores, and no pilot
AUXILIARY_EACH = 25  # for each scored one, so that what they estimate adds little error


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
        """What a closed form goes by: the selected variable's population and size, if any."""
        n = self.rows if self.setting.design.select else self.n
        return self.estimand, self.setting.selected.population, n

    def batch(self, span: range, samples: Samples | None = None) -> Batch:
        if samples is None:
            samples = self.population.replications(self.seed, self.n, span)
        return Batch(samples, self.setting, (self.seed, self.population.identity, self.n), span)

    @property
    def block(self) -> int:
        return block_size(self.rows)

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return self.population.user_functions + self.estimand.user_functions

    @cached_property
    def key(self) -> str:
        """A digest of all that the results are known to depend on, and of the first few values."""
        first = _rough_digest(group[0, :32] for group in self.batch(range(1)).samples.numbers)
        parts = [(each.identity, each.fingerprint) for each in (self.population, self.estimand)]
        columns = self.setting.design.select and self.setting.design.select.positions
        return digest(NUMBERS_VERSION, self.seed, self.n, parts, columns, first).hex()[:20]

    def first_samples(self, count: int) -> str:
        """Return a digest of the first samples, by which a worker shows that it draws the same."""
        return _rough_digest(self.batch(range(count)).samples.numbers)


def _rough_digest(arrays: Iterable[Floats]) -> str:
    """Leave out the last bits, which vary between processors."""
    hasher = hashlib.sha256()
    for fractions, exponents in map(np.frexp, arrays):
        hasher.update(fractions.astype("<f4").tobytes() + exponents.astype("<i4").tobytes())
    return hasher.hexdigest()


def auxiliary_span(replications: int) -> range:
    """Return the further replications of which a reference may ask for the estimates."""
    return range(AUXILIARY, AUXILIARY + min(max(AUXILIARY_EACH * replications, 20_000), 2_000_000))


def cell_name(population: str, n: int | None, estimand: str) -> str:
    """Name a cell by its labels, as every table, figure and message does."""
    return ", ".join(filter(None, [population, f"n = {n}" if n else "", estimand]))
