"""A user's request about their own data. The parts that it names are read as in a study file."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import yaml

from coverlab.core.argument_types import MissingCodes
from coverlab.datafiles.source import Dialect
from coverlab.errors import InputError
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.draft import Draft
from coverlab.spec.entries import Entry, EntryReader, is_list
from coverlab.spec.study import GRIDS, SETTINGS, read_argument
from coverlab.usercode.loading import plugin_parts


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if is_list(value) else [value]


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `coverlab.interval`, `pvalue` or `advise`, whose docstrings describe them.

    `by`, `cluster`, `paired` and `count` each name a column, or contain a value for every row.
    """

    data: Any
    estimand: Any = None
    _: KW_ONLY
    methods: Any = None
    category: Literal["method", "test", "band"] = "method"  # the category of `methods`
    column: Any = None
    by: Any = None
    group: Sequence[str | float] | None = None
    cluster: Any = None
    paired: Any = None  # for a tuple of sequences: True for pairs, False for groups
    count: Any = None
    series: bool = False
    independent: bool = False
    dialect: Dialect = field(default_factory=Dialect)
    level: float = 0.95
    side: str = "two"
    all: bool = False
    resamples: int | None = None
    seed: int = 0
    plugins: Any = None
    quiet: bool = True

    def __post_init__(self) -> None:
        if self.group is not None and (self.by is None or len(set(self.groups)) != 2):
            raise InputError("give --group twice, with two different labels from the --by column.")
        if "paired" in self.keys and self.by is None:
            raise InputError(
                "--paired matches the rows of two groups, so it needs --by. If each row is a pair, "
                "give --column twice and --estimand paired_difference."
            )
        if self.series + self.independent + (self.cluster is not None) > 1:
            raise InputError("give only one of --series, --cluster and --independent.")
        if self.count is not None and (self.series or "paired" in self.keys):
            raise InputError(
                "--count cannot be combined with --series or --paired, which need one row for each "
                "observation."
            )
        # These options may be given as text, such as 95% or 1e4, as in a study file.
        for option in (GRIDS["level"], GRIDS["side"], SETTINGS["resamples"], SETTINGS["seed"]):
            value = getattr(self, option.name)
            if value is not None or option.name != "resamples":
                object.__setattr__(self, option.name, read_argument(option, value))
        if self.side != "two" and self.level <= 0.5:
            raise InputError("a one-sided bound needs a --level above 0.5.")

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
        """The arguments that label the rows, by name, if they were given."""
        given = {"by": self.by, "cluster": self.cluster, "paired": self.paired, "count": self.count}
        return {k: x for k, x in given.items() if x is not None and not isinstance(x, bool)}


def dialect_of(
    separator: str | None,
    decimal: str | None,
    header: int | None,
    sheet: str | None,
    missing: MissingCodes | None,
) -> Dialect:
    layout = {"separator": separator, "decimal": decimal, "header": header, "sheet": sheet}
    return Dialect.of({**layout, "missing": missing})


def catalogue_with(plugins: list[Any]) -> Catalogue:
    catalogue = Catalogue()
    for plugin in plugins:
        try:
            catalogue.add(plugin_parts(plugin))
        except ValueError as error:
            raise InputError(f"--plugin: {error}") from None
    return catalogue


def entries_of(catalogue: Catalogue, category: str, items: list[Any]) -> list[Entry[Any]]:
    draft = Draft(None)
    parsed = [_parsed(category, item) for item in items]
    reader, where = EntryReader(draft, catalogue), (f"--{category}",)
    entries = reader.entries(category, parsed[0] if len(parsed) == 1 else parsed, where)
    draft.raise_mistakes()
    return entries


def _parsed(category: str, item: Any) -> Any:
    if not (isinstance(item, str) and ":" in item):
        return item
    try:
        return yaml.safe_load(item)
    except (yaml.YAMLError, RecursionError):
        example = "'{name: quantile, p: 0.9}'"
        raise InputError(
            f'--{category}: cannot read "{item[:80]}". Write it as {example}.'
        ) from None
