"""Two independent groups."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from coverlab.core.arrays import whole_part
from coverlab.core.parts import part
from coverlab.core.samples import Samples, Shape
from coverlab.populations.base import Population


@part
@dataclass(frozen=True, kw_only=True)
class Groups(Population):
    """Independent samples `of` two populations: n of the first, `ratio` × n of the second.

    The second size is rounded, and is at least 2.
    """

    shape = Shape.GROUPS
    family = None

    of: tuple[Population, ...]
    ratio: Annotated[float, Field(ge=0.01, le=100)] = 1.0

    def __post_init__(self) -> None:
        if len(self.of) != 2:
            raise ValueError(f"of lists {len(self.of)} populations. Give two: [normal, normal].")

    @property
    def members(self) -> tuple[Population, ...]:
        return self.of

    @property
    def is_continuous(self) -> bool:
        return all(each.is_continuous for each in self.of)

    def sizes(self, n: int) -> tuple[int, ...]:
        return n, max(int(whole_part(self.ratio * n + 0.5)), 2)

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        groups = zip(self.of, self.sizes(n), strict=True)
        return _as_groups([each.draw(rng, count, size) for each, size in groups])

    def example(self) -> Samples:
        return _as_groups([each.example() for each in self.of])


def _as_groups(drawn: list[Samples]) -> Samples:
    if {each.shape for each in drawn} not in ({Shape.VECTOR}, {Shape.ROWS}):
        raise ValueError("`of` must list two single variables, or two populations of rows.")
    if any(each.names.cluster for each in drawn):
        raise ValueError("`of` takes no clusters. Make the group a column of their rows.")
    first, second = drawn
    groups = Samples.of(first.values, second.values)
    return groups.named_like(first) if first.names == second.names else groups
