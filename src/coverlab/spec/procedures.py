"""What is computed and stored for each replication of a cell."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from coverlab.core.parts import Part
from coverlab.core.streams import digest
from coverlab.estimands.base import Estimand
from coverlab.methods.base import Method
from coverlab.trials.trials import SharedTrials
from coverlab.usercode.calling import UserFunction

Columns = dict[str, NDArray[Any]]
Reference = Mapping[str, Any]  # what results are scored against, as JSON can hold it

_NESTED = 60  # passes for each outer resample: short inner loops are slow, and long ones stop early


def key_of(what: str, part: Part, *settings: object) -> str:
    """Return a digest of all that a procedure's results depend on, besides the cell."""
    return digest(what, part.identity, part.fingerprint, *settings).hex()[:16]


@dataclass(frozen=True, eq=False)
class Procedure:
    """Computes a few columns with a value per replication, which are stored under its key.

    A text column named `note` is tallied in the tables.
    """

    key: str
    name: str  # for messages
    compute: Callable[[SharedTrials], Columns]
    part: Part | None = None
    level: float | None = None
    side: str | None = None
    resamples: int = 0  # of one replication
    is_nested: bool = False  # whether it resamples each resample
    reference: Reference = field(default_factory=dict)
    traceback: Callable[[SharedTrials], str | None] = lambda shared: None  # on one replication

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return self.part.user_functions if self.part else ()

    def seconds(self, estimand: Estimand, numbers: int) -> float:
        """Return the rough cost of one replication whose sample holds this many numbers.

        It is a count of operations, so what follows from it is the same on any machine.
        """
        return estimand.seconds(numbers) * (1 + self.resamples) * (_NESTED if self.is_nested else 1)

    @property
    def needs_whole_blocks(self) -> bool:
        return any(each.batched for each in self.user_functions)


def procedure_of(method: Method, level: float) -> Procedure:
    """Return the procedure of a bound method of any kind."""
    category = method.rule.kind.category
    return Procedure(
        key_of(category, method, level if method.takes_level else None),
        f"{category.replace('_', ' ')} {method.name}",
        lambda shared: method.apply(method.trials(shared), level).columns,
        method,
        level,
        resamples=method.resamples or 0,
        is_nested=method.is_nested,
        traceback=lambda shared: method.traceback(method.trials(shared), level),
    )


ESTIMATES = Procedure(
    "estimate",
    "the estimand",
    lambda shared: {"value": shared.batch.estimate},
    traceback=lambda shared: shared.batch.setting.traceback_on(shared.batch.samples),
)
