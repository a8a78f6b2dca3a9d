"""Grouping methods into tiers whose errors tie."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def tiers(
    methods: Iterable[T],
    error: Callable[[T], float],
    ties: Callable[[T, list[T]], bool],
) -> Iterator[list[T]]:
    """Yield tiers in order of error: the best remaining method and those that tie with it.

    `ties` gets a method and the tier so far, which starts with the best.
    """
    left = sorted(methods, key=error)
    while left:
        tier, others, left = left[:1], left[1:], []
        for each in others:
            (tier if ties(each, tier) else left).append(each)
        yield tier
