"""Results that several methods share, computed at first use, and their computing times.

A shared step counts in full for every method that uses it. So a method's time does not depend on
which other methods a study has, nor on their order.
"""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from coverlab.kernels.compiler import compiling

T = TypeVar("T")
Costs = dict[object, float]  # the processor seconds of each step, without the steps within it


class _Meter(threading.local):
    costs: Costs | None = None  # of the steps that the current step has used
    counted = 0.0  # the seconds of all the steps so far

    def uncounted(self) -> float:
        return time.process_time() - self.counted - float(compiling.seconds)


_meter = _Meter()


def metered(compute: Callable[[], T]) -> tuple[T, Costs]:
    """Return a result, with the costs of computing it and of the cached results that it used."""
    outer, costs, before = _meter.costs, Costs(), _meter.uncounted()
    _meter.costs = costs
    try:
        value = compute()
    finally:
        _meter.costs = outer
    costs[object()] = own = max(_meter.uncounted() - before, 0)
    _meter.counted += own
    return value, costs


class Memo:
    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[Any, Costs]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._kept

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value cached under a key, computing it first if necessary."""
        if key not in self._kept:
            self._kept[key] = metered(compute)
        kept: tuple[T, Costs] = self._kept[key]
        if _meter.costs is not None:
            _meter.costs.update(kept[1])
        return kept[0]


@dataclass(frozen=True, eq=False)
class Memoized(Generic[T]):
    """A property that is cached in its owner's `memo`."""

    compute: Callable[[Any], T]

    def __get__(self, owner: Any, _: type) -> T:
        value: T = owner.memo.once(self, lambda: self.compute(owner))
        return value
