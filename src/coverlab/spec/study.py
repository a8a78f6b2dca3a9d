"""The keys of a study, its grids of cells, and the conversion of a draft into a study."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from coverlab.core import caps
from coverlab.core.options import Option, Positive, Replications, Resamples, Share, canonical
from coverlab.core.parts import Definition
from coverlab.errors import InputError
from coverlab.estimands.base import Estimand
from coverlab.estimands.parameter import NoEstimand
from coverlab.methods.base import Method
from coverlab.populations.base import Population
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.draft import Draft, Where, one_line
from coverlab.spec.entries import Entry, EntryReader, is_empty, is_list, items_of
from coverlab.spec.kind import Kind, declared_measures, kinds
from coverlab.spec.layouts import FIGURE, TABLE, Layout, as_names
from coverlab.usercode.loading import plugin_parts

Given = Mapping[str, tuple[Any, Where]]
Scored = list[tuple[Kind, Entry[Any]]]

SIZE = Option("n", Annotated[int, Field(ge=2, le=caps.SAMPLE_SIZE)])
EXAMPLES = {"population": "normal", "n": "[16, 36]", "estimand": "mean"}  # for each key of a grid
NO_ESTIMAND = Entry(
    NoEstimand(), "", (), {}, Definition("estimand", "", "", {}, NoEstimand), False, {}
)
GRIDS = {
    "n": SIZE,
    "level": Option("level", Share, 0.95),
    "side": Option("side", Literal["two", "lower", "upper"], "two"),
}
SETTINGS = {
    "replications": Option("replications", Replications, 10_000),
    "precision": Option("precision", Annotated[float, Field(ge=1e-5, le=0.1)], None),
    "resamples": Option("resamples", Resamples, 1999),
    "seed": Option("seed", Annotated[int, Field(ge=0)], 0),
    "null_value": Option("null_value", float, None),
    "among": Option("among", Literal["all", "successful", "common"], "all"),
}
_PRECISION_OF = Option("precision", Positive)
_LAYOUTS = {"tables": TABLE, "figures": FIGURE}


@dataclass(frozen=True)
class Grid:
    populations: list[Entry[Population]]
    sizes: list[int]
    estimands: list[Entry[Estimand]]
    scored: Scored

    def __len__(self) -> int:
        return len(self.populations) * len(self.sizes) * len(self.estimands)


def grid_keys() -> list[str]:
    return [*EXAMPLES, *(kind.key for kind in kinds())]


def read_grids(reader: EntryReader, given: Given) -> list[Grid]:
    """Read `cells`. For a key that a grid omits, use the study's top-level value."""
    shared = {key: _read(reader, key, *given[key]) for key in grid_keys() if key in given}
    grids, total = [], 0
    for own, where in _keys_by_grid(reader, given):
        values = shared | {key: _read(reader, key, *own[key]) for key in own}
        requested = _requested_kinds(reader.draft, dict(given) | own, where)
        needs_estimand = any(kind.needs_estimand for kind in requested)
        for key, example in EXAMPLES.items():
            value, place = (dict(given) | own).get(key, (None, where))
            if is_empty(value) and key == "estimand" and not needs_estimand:
                values[key] = [NO_ESTIMAND]
            elif is_empty(value):
                message = f"`{key}` is missing or empty. For example, write `{key}: {example}`."
                reader.draft.complain(place, message)
        populations, sizes, estimands = (values.get(key, []) for key in EXAMPLES)
        scored = [(kind, entry) for kind in kinds() for entry in values.get(kind.key, [])]
        grids.append(Grid(populations, sizes, estimands, scored))
        if (total := total + len(grids[-1])) > caps.CELLS:
            message = f"the grid has {total:,} cells, and the limit is {caps.CELLS:,}."
            reader.draft.complain((), f"{message} Split the study.")
            reader.draft.raise_mistakes()
    _check_labels(reader, [each for grid in grids for each in grid.populations])
    _check_labels(reader, [each for grid in grids for each in grid.estimands])
    for kind in kinds():
        _check_labels(reader, [x for grid in grids for own, x in grid.scored if own is kind])
    return grids


def _requested_kinds(draft: Draft, given: Given, where: Where) -> list[Kind]:
    """Return the kinds that a grid requests. A grid needs at least one entry, of any kind."""
    requested = [kind for kind in kinds() if kind.key in given] or [kinds()[0]]
    entries = {kind: given.get(kind.key, (None, where)) for kind in requested}
    for kind in requested if all(is_empty(value) for value, _ in entries.values()) else []:
        message = (
            f"`{kind.key}` is missing or empty. For example, write `{kind.key}: [{kind.example}]`."
        )
        others = ", ".join(each.key for each in kinds() if each is not kind)
        draft.complain(entries[kind][1], f"{message} Or use one of these keys: {others}.")
    return requested


def _keys_by_grid(reader: EntryReader, given: Given) -> list[tuple[dict[str, Any], Where]]:
    if "cells" not in given:
        return [({}, ())]
    by_grid = []
    for item, where in items_of(*given["cells"]) or [given["cells"]]:
        if isinstance(item, Mapping):
            by_grid.append(
                (reader.matched(reader.keyed(item, where), grid_keys(), "A grid"), where)
            )
        else:
            reader.draft.complain(
                where, "must be a grid, such as {population: normal, n: [9, 16]}."
            )
    return by_grid


def _read(reader: EntryReader, key: str, value: Any, where: Where) -> list[Any]:
    if is_empty(value):
        return []
    for kind in kinds():
        if key == kind.key:
            return reader.entries(kind.category, value, where, *entry_options_of(kind))
    return reader.values(SIZE, value, where) if key == "n" else reader.entries(key, value, where)


def _check_labels(reader: EntryReader, entries: list[Entry[Any]]) -> None:
    """A label may appear in several grids, but must always mean the same part."""
    seen: dict[str, tuple[object, ...]] = {}
    for entry in entries:
        meaning = entry.part.identity, entry.part.fingerprint, entry.entry_options
        if seen.setdefault(entry.label, meaning) != meaning:
            message = (
                f'"{entry.label}" is listed twice, with different options. Change its `label`.'
            )
            reader.draft.complain(entry.where, message)


def study_keys() -> list[str]:
    scored = (kind.key for kind in kinds())
    shown = "measures", *_LAYOUTS, "rank_by"
    return [
        "title",
        "population",
        "estimand",
        *scored,
        *GRIDS,
        "cells",
        *SETTINGS,
        *shown,
        "plugins",
    ]


def entry_options_of(kind: Kind) -> list[Option]:
    """Return the options that an entry of a kind accepts in addition to its part's options."""
    return [*kind.entry_options, Option("replications", Replications, None)]


@dataclass(frozen=True)
class Study:
    """A study's valid entries. Invalid entries are left out and recorded in the draft."""

    draft: Draft
    catalogue: Catalogue
    title: str | None
    grids: list[Grid]
    levels: list[float]
    sides: list[str]
    replications: int
    precision: float | None  # the smallest, if several measures have a precision
    precisions: dict[str, float]  # by measure, if the study names the measures
    resamples: int
    seed: int
    null_value: float | None
    among: str  # which replications are scored
    measures: list[str]  # the measures that the tables show; empty for the defaults
    layouts: list[tuple[Layout, Where]]  # of additional tables and figures
    rank_by: list[str]  # methods are ranked separately for each value of these factors
    places: Mapping[str, Where]  # the location of each key

    @property
    def populations(self) -> list[Entry[Population]]:
        return list({x.label: x for grid in self.grids for x in grid.populations}.values())

    @property
    def estimands(self) -> list[Entry[Estimand]]:
        return list({x.label: x for grid in self.grids for x in grid.estimands}.values())

    @cached_property
    def scored(self) -> Scored:
        """The methods, tests and so on of all its grids, each once."""
        distinct = {(kind, x.label): (kind, x) for grid in self.grids for kind, x in grid.scored}
        return sorted(distinct.values(), key=lambda each: each[0].position)

    @property
    def kinds(self) -> list[Kind]:
        return [x.with_extras(self.extras) for x in dict.fromkeys(kind for kind, _ in self.scored)]

    @cached_property
    def asked_measures(self) -> list[tuple[str, Where]]:
        """Each measure that the study names, with its location."""
        lists = [(self.measures, "measures"), (list(self.precisions), "precision")]
        placed = [(names, self.places.get(key, ())) for names, key in lists]
        placed += [(layout.measures, where) for layout, where in self.layouts]
        return [(name, where) for names, where in placed for name in names]

    @cached_property
    def extras(self) -> list[str]:
        """The requested measures that no kind defines. A user's method must return them."""
        requested = {name.removesuffix("_mcse") for name, _ in self.asked_measures}
        return sorted(requested - declared_measures())

    def check_resamples(self, entry: Entry[Method], level: float) -> None:
        own, needed = entry.part.resamples, entry.part.resamples_needed(level)
        if (own or self.resamples) < needed:
            where = self.places.get("resamples") or self.places.get("level", ())
            self.draft.complain(
                (*entry.where, "resamples") if own else where,
                f"{own or self.resamples} resamples are too few for level {level:.10g}. Use at "
                f"least {needed:,} resamples.",
            )


def read_study(draft: Draft, overrides: Mapping[str, Any] | None = None) -> Study:
    """Read a draft. The `overrides` that are not None replace the draft's settings."""
    if not isinstance(draft.data, Mapping) or not draft.data:
        cause = (
            "the study is empty" if not draft.data else "a study must consist of `key: value` lines"
        )
        draft.complain((), f"{cause}. It needs population, n, estimand and methods.")
        draft.raise_mistakes()
    reader = EntryReader(draft, Catalogue())
    given = reader.matched(reader.keyed(draft.data, ()), study_keys(), "A study")
    if "plugins" in given and not _add_plugins(reader, *given["plugins"]):
        draft.raise_mistakes()  # otherwise the plugin's parts would be reported as unknown
    return Study(
        draft,
        reader.catalogue,
        _title(draft, *given.get("title", (None, ()))),
        read_grids(reader, given),
        reader.values(GRIDS["level"], *given.get("level", (GRIDS["level"].default, ()))),
        reader.values(GRIDS["side"], *given.get("side", (GRIDS["side"].default, ()))),
        **_settings(reader, given, overrides or {}),
        measures=list(dict.fromkeys(as_names(given.get("measures", [None])[0]))),
        layouts=[x for key in _LAYOUTS if key in given for x in _layouts(draft, key, *given[key])],
        rank_by=list(dict.fromkeys(as_names(given.get("rank_by", [None])[0]))),
        places={key: where for key, (_, where) in given.items()},
    )


def _layouts(draft: Draft, key: str, value: Any, where: Where) -> list[tuple[Layout, Where]]:
    layouts = []
    for item, place in items_of(value or [], where):
        try:
            given = item if isinstance(item, Mapping) else {"measure": item}
            layouts.append((Layout.of(_LAYOUTS[key], given), place))
        except InputError as error:
            draft.complain(place, str(error))
    return layouts


def _title(draft: Draft, value: Any, where: Where) -> str | None:
    if isinstance(value, Mapping) or is_list(value):
        draft.complain(where, "must be text. Put it in quotes.")
    return None if value is None else one_line(value) or None


def _settings(
    reader: EntryReader, given: Mapping[str, tuple[Any, Where]], overrides: Mapping[str, Any]
) -> dict[str, Any]:
    settings = {name: option.default for name, option in SETTINGS.items()}
    by_measure = isinstance(given.get("precision", [None])[0], Mapping)
    settings["precisions"] = _precisions(reader, *given["precision"]) if by_measure else {}
    if settings["precisions"]:
        settings["precision"] = min(settings["precisions"].values())
    for name in SETTINGS.keys() & given.keys() - ({"precision"} if by_measure else set()):
        # If `resamples` is invalid, assume the maximum, to avoid follow-on errors.
        fallback = caps.RESAMPLES if name == "resamples" else settings[name]
        settings[name] = next(iter(reader.read(SETTINGS[name], *given[name])), fallback)
    if "precision" in given and "replications" in given:
        reader.draft.complain(
            given["precision"][1], "give `precision` or `replications`, not both."
        )
    for name, value in overrides.items():
        if value is not None:
            settings[name] = read_argument(SETTINGS[name], value)
    if overrides.get("replications") is not None:
        settings["precision"] = None
    return settings


def _precisions(reader: EntryReader, value: Mapping[Any, Any], where: Where) -> dict[str, float]:
    losses = (loss for kind in kinds() for loss in kind.losses)
    known = list({loss.name: 0 for loss in losses if loss.statistic in ("rate", "mean")})
    if not value:
        reader.draft.complain(where, "must name a measure, as in {bias: 0.01}.")
    given = reader.keyed(value, where)
    declared = declared_measures()
    extras = [name for name in given if canonical(name) not in declared]  # checked in planning
    given = reader.matched(given, known + extras, "A precision")
    return {name: x for name in given for x in reader.read(_PRECISION_OF, *given[name])}


def read_argument(option: Option, value: Any) -> Any:
    """Read a setting that was given to a command or a function, or raise InputError."""
    return option.read_or_refuse(value, f"--{option.name}")


def _add_plugins(reader: EntryReader, value: Any, where: Where) -> bool:
    """Return whether all the plugins could be added."""
    for item, place in items_of([] if value is None else value, where):
        try:
            reader.catalogue.add(plugin_parts(item, reader.draft.folder))
        except ValueError as error:
            reader.draft.complain(place, str(error))
    return where[:1] not in reader.draft.faulty
