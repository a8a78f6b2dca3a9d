"""What a user says of the data's design."""

from dataclasses import dataclass
from typing import Any

from coverlab.errors import InputError
from coverlab.spec.entries import is_list


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if is_list(value) else [value]


@dataclass(frozen=True, kw_only=True, eq=False)
class Roles:
    """`by`, `cluster`, `paired` and `count` each name a column, or hold a value for every row."""

    column: Any = None
    by: Any = None
    group: Any = None
    cluster: Any = None
    paired: Any = None  # for a tuple of sequences: True for pairs, False for groups
    count: Any = None
    series: bool = False
    independent: bool = False

    def __post_init__(self) -> None:
        if self.group is not None and (self.by is None or len(set(self.groups)) != 2):
            raise InputError("give --group twice, with two labels of the column that --by names.")
        if "paired" in self.keys and self.by is None:
            raise InputError(
                "--paired matches the rows of two groups, so it needs --by. If each row is a pair, "
                "give --column twice and --estimand paired_difference."
            )
        if self.series + self.independent + (self.cluster is not None) > 1:
            raise InputError("give only one of --series, --cluster and --independent.")
        if self.count is not None and (self.series or "paired" in self.keys):
            raise InputError(
                "--count goes with neither --series nor --paired, which need single rows."
            )

    @property
    def columns(self) -> list[str]:
        return list(map(str, as_list(self.column)))

    @property
    def groups(self) -> list[str]:
        return list(map(str, as_list(self.group)))

    @property
    def has_pairs(self) -> bool:
        return self.paired is True or "paired" in self.keys

    @property
    def keys(self) -> dict[str, Any]:
        """The labels that are given, by their role."""
        given = {"by": self.by, "cluster": self.cluster, "paired": self.paired, "count": self.count}
        return {k: x for k, x in given.items() if x is not None and not isinstance(x, bool)}
