"""Converting a study's entries to labelled parts: names, options, sweeps and labels."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Generic, TypeVar

import numpy as np

from coverlab.core import caps
from coverlab.core.options import REQUIRED, Option, as_number, canonical, spell
from coverlab.core.parts import Definition, Part, definition_of
from coverlab.errors import did_you_mean
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.draft import Draft, Where, one_line
from coverlab.spec.plain_parts import PlainPart, is_data, plain_part

P = TypeVar("P", bound=Part, covariant=True)

# Options that an entry accepts in addition to the part's own. They do not change the part.
ENTRY_OPTIONS: dict[str, dict[str, Option]] = {
    "population": {"truth": Option("truth", dict[str, float | list[float]], None, in_label=False)},
}
_RANGE = {"from": None, "to": None, "by": 1}  # key: default
_SYNONYMS = {"gaussian": "normal", "exp": "exponential", "std": "sd", "pairs": "iid"}


@dataclass(frozen=True)
class Entry(Generic[P]):
    part: P
    label: str
    where: Where
    entry_options: Mapping[str, Any]
    definition: Definition
    has_options: bool  # whether the study gives any of the part's own options
    factors: Mapping[str, Any]  # scalar options, also of inner parts (`scheme.length`)
    given: Mapping[str, Any] = field(default_factory=dict)  # an entry for this part alone


@dataclass(frozen=True)
class _Choice:
    """One value of an option, and how a label shows it."""

    value: Any
    text: str
    given: Any  # this value alone, as a study would write it
    factors: Mapping[str, Any] = field(default_factory=dict)  # by their path from the option


def as_factor(value: Any) -> Any:
    """Return an option's value for a table: a number, or otherwise its text as in a label."""
    return (
        as_number(spell(value))
        if type(value) in (int, float) and math.isfinite(value)
        else spell(value)
    )


def _factors(path: str, inner: Entry[Any]) -> dict[str, Any]:
    return {path: inner.definition.name} | {f"{path}.{k}": x for k, x in inner.factors.items()}


def _range(given: Mapping[Any, Any], most: int) -> list[int | float]:
    """Use decimal arithmetic, so that 0.1 + 2 × 0.1 is exactly 0.3."""
    numbers = [as_number(given.get(key, default)) for key, default in _RANGE.items()]
    if given.keys() - _RANGE.keys() or not all(
        type(x) in (int, float) and math.isfinite(x) for x in numbers
    ):
        raise ValueError("a range must have three numbers, as in {from: 0.1, to: 0.5, by: 0.1}.")
    start, stop, step = (Decimal(repr(each)) for each in numbers)
    if not step or (stop - start) * step < 0:
        raise ValueError(f"steps of {step} cannot go from {start} to {stop}. Change `by`.")
    if (count := int((stop - start) / step) + 1) > most:
        raise ValueError(
            f"the range has {count:,} values, and a study may have at most {caps.CELLS:,} cells. "
            "Use a larger `by`."
        )
    convert = int if all(type(each) is int for each in numbers) else float
    return [convert(start + i * step) for i in range(count)]


def _with_article(category: str) -> str:
    return f"an {category}" if category[0] in "aeiou" else f"a {category}"


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def is_empty(value: Any) -> bool:
    return value is None or (is_list(value) and not len(value))


def _is_range(value: Any) -> bool:
    return isinstance(value, Mapping) and "name" not in value and bool({"from", "to"} & set(value))


def items_of(value: Any, where: Where) -> list[tuple[Any, Where]]:
    """Return the items of a list with their locations. A single value counts as one item."""
    if is_list(value):
        return [(item, (*where, i)) for i, item in enumerate(value[: caps.EXPANDED_VALUES])]
    return [(value, where)]


def _parts_in(value: Any, where: Where) -> list[tuple[Any, Where]]:
    """Like `items_of`, but an array of numbers is a single part: a data set."""
    return [(value, where)] if is_data(value) else items_of(value, where)


@dataclass(frozen=True)
class EntryReader:
    """Reads entries. An invalid entry yields no parts, and its mistakes go into the draft."""

    draft: Draft
    catalogue: Catalogue

    def entries(
        self, category: str, value: Any, where: Where, *entry_options: Option
    ) -> list[Entry[Any]]:
        """Read one entry or a list of entries, whose labels must be distinct.

        The entries accept `entry_options` in addition to the options of their category.
        """
        by_label: dict[str, Entry[Any]] = {}
        for item, place in _parts_in(value, where):
            for entry in self.entry(category, item, place, *entry_options):
                if entry.label in by_label and place in self.draft.objects:  # such as two arrays
                    entry = replace(entry, label=f"{entry.label} {len(by_label) + 1}")
                if by_label.setdefault(entry.label, entry) is not entry:
                    message = f'"{entry.label}" is listed twice. Remove one, or give it a `label`.'
                    self.draft.complain(place, message)
            if len(by_label) > caps.SWEEP:
                self.draft.complain(where, f"at most {caps.SWEEP:,} {category}s may be listed.")
                return []
        return list(by_label.values())

    def entry(
        self, category: str, item: Any, where: Where, *entry_options: Option
    ) -> list[Entry[Any]]:
        given = self.keyed(item, where) if isinstance(item, Mapping) else {"name": (item, where)}
        if "name" not in given:
            first = next(iter(given), "...")
            message = (
                f"{_with_article(category)} needs a `name`, as in {{name: {first}, option: value}}."
            )
            self.draft.complain(where, message)
            return []
        name, place = given.pop("name")
        named = self._find_part(category, name, place)
        label = self._label(*given.pop("label")) if "label" in given else None
        if named is None:
            return []
        definition = named.definition
        given = {key: (value, (*where, key)) for key, value in named.options.items()} | given
        options = {
            **definition.options,
            **ENTRY_OPTIONS.get(category, {}),
            **{x.name: x for x in entry_options},
        }
        choices = self._choices(definition, options, given, where)
        if math.prod(map(len, choices.values())) > caps.SWEEP:
            self.draft.complain(where, f"a sweep may produce at most {caps.SWEEP:,} {category}s.")
            return []
        swept = [name for name, values in choices.items() if len(values) > 1]
        shown = swept if label else [x for x in choices if x in options and options[x].in_label]
        entries = []
        for combination in itertools.product(*choices.values()):
            chosen = dict(zip(choices, combination, strict=True))
            detail = ", ".join(f"{name}={chosen[name].text}" for name in shown)
            text = (label or definition.name) + (f"({detail})" if detail else "")
            alone = {"name": name, **({"label": label} if label else {})}
            alone |= {key: choice.given for key, choice in chosen.items()}
            built = self._build(definition, chosen, text, label or definition.name, where)
            entries += [replace(entry, given=alone) for entry in built]
        return entries

    def keyed(self, mapping: Mapping[Any, Any], where: Where) -> dict[str, tuple[Any, Where]]:
        """Return a mapping's values and locations by key. `Name` and `Label` become lower case."""
        given: dict[str, tuple[Any, Where]] = {}
        for key, value in mapping.items():
            name = canonical(str(key)) if canonical(str(key)) in ("name", "label") else str(key)
            if name in given:
                self.draft.complain((*where, key), f'duplicate key "{name}". Keep one of them.')
            given[name] = value, (*where, str(key))
        return given

    def matched(
        self, given: Mapping[str, tuple[Any, Where]], names: list[str], owner: str
    ) -> dict[str, tuple[Any, Where]]:
        """Match keys to the names that `owner` accepts, ignoring letter case."""
        spellings = {canonical(name): name for name in names}
        by_name: dict[str, tuple[Any, Where]] = {}
        for key, (value, where) in given.items():
            name = key if key in names else spellings.get(canonical(key))
            if name in by_name:
                self.draft.complain(where, f'duplicate key "{name}". Keep one of them.')
            elif name:
                by_name[name] = value, where
            else:
                known = (
                    f"{owner} accepts: {', '.join(names)}." if names else f"{owner} has no options."
                )
                hint = " Put a space after the colon." if ":" in key else ""
                hint = hint or did_you_mean(canonical(key), names)
                if not hint and "scheme" in names and "scheme" in given:
                    hint = (
                        " Put a scheme's options inside `scheme`, as in scheme: "
                        f"{{name: ..., {key}: ...}}."
                    )
                self.draft.complain(where, f'unknown key "{key}".{hint} {known}')
        return by_name

    def read(self, option: Option, value: Any, where: Where) -> list[Any]:
        """Return a list with the option's value, or an empty list if the value is invalid."""
        if option.annotation is str and not isinstance(value, Mapping):
            return [self.draft.texts.get(where, spell(value))]
        try:
            return [option.read(value)]
        except ValueError as error:
            self.draft.complain(where, str(error))
            return []

    def _find_part(self, category: str, name: Any, where: Where) -> PlainPart | None:
        if isinstance(name, str):
            definition = self.catalogue.find(category, name)
            named = PlainPart(definition) if definition else None
        else:
            try:
                named = plain_part(category, name, self.catalogue)
            except ValueError as error:
                self.draft.complain(where, str(error))
                return None
            if not definition_of(name):
                self.draft.objects[where] = type(name).__name__
        if named and named.definition.category == category:
            return named
        if isinstance(name, str):
            hint = did_you_mean(
                _SYNONYMS.get(canonical(name), canonical(name)), self.catalogue.all(category)
            )
            if "(" in name:
                hint = " Put options in a mapping, as in {name: t, df: 5}."
            elif "," in name:
                hint = f" Put a list in brackets: [{name}]."
            elif category == "estimand" and not hint:
                hint = (
                    " If your own methods estimate it, write "
                    f"{{name: parameter, label: {name[:80]}, truth: ...}}."
                )
            message = f'unknown {category} "{name[:80]}".{hint} `coverlab list` shows them all.'
        elif callable(name):
            message = f"this function is not {_with_article(category)}. See `coverlab list`."
        else:
            message = (
                f"must be the name of {_with_article(category)}, not {spell(name)[:80]}. See "
                "`coverlab list`."
            )
            if category == "population" and not self.draft.path:
                message += " Or give a NumPy array, or a distribution such as stats.norm(1, 2)."
        self.draft.complain(where, message)
        return None

    def _label(self, value: Any, where: Where) -> str | None:
        if value is None or isinstance(value, Mapping) or is_list(value) or not str(value).strip():
            self.draft.complain(where, "must be text. Put it in quotes.")
            return None
        return one_line(value)

    def _choices(
        self,
        definition: Definition,
        options: Mapping[str, Option],
        given: Mapping[str, tuple[Any, Where]],
        where: Where,
    ) -> dict[str, list[_Choice]]:
        """Return the values of each given option. After a mistake, one of the lists is empty."""
        by_name = self.matched(given, list(options), definition.name)
        choices = {name: self._values(options[name], *by_name[name]) for name in by_name}
        for name, option in options.items():
            if option.sweeps and choices.get(name):
                swept, values = option.sweeps
                if swept in choices:
                    self.draft.complain(where, f"give `{name}` or `{swept}`, not both.")
                    return {"": []}
                choices[swept] = self._values(options[swept], values(), by_name[name][1])
                del choices[name]
            if option.default is REQUIRED and name not in by_name:
                example = f"{{name: {definition.name}, {name}: ...}}"
                self.draft.complain(where, f"{definition.name} needs `{name}`: write {example}.")
                choices[name] = []
        return choices if len(by_name) == len(given) else {"": []}

    def _values(self, option: Option, value: Any, where: Where) -> list[_Choice]:
        if is_list(value) and not len(value):
            self.draft.complain(where, "the list is empty. Give at least one value.")
            return []
        items = self._expanded(value, where)
        are_numbers = all(type(as_number(item)) in (int, float) for item, _ in items)
        if option.part_category and not (are_numbers and option.takes_numbers):
            return self._parts(option, option.part_category, value, where)
        if option.is_list and _is_range(value) and items[2:]:  # too long for a label
            text = f"[{spell(items[0][0])}, {spell(items[1][0])}, ..., {spell(items[-1][0])}]"
            return [_Choice(x, text, x) for x in self.read(option, [x for x, _ in items], where)]
        if option.is_list and any(_is_range(item) for item, _ in items_of(value, where)):
            value = [item for item, _ in items]
        items = [(value, where)] if option.is_list else items
        values = [each for item, place in items for each in self.read(option, item, place)]
        if option.is_path:
            return [
                _Choice(self.draft.folder / x, x.as_posix(), x, {"": x.as_posix()}) for x in values
            ]
        return [_Choice(x, spell(x), x, {} if is_list(x) else {"": as_factor(x)}) for x in values]

    def values(self, option: Option, value: Any, where: Where) -> list[Any]:
        """Read one value or a list of distinct values."""
        distinct: dict[Any, None] = {}
        if is_empty(value):
            self.draft.complain(where, "the list is empty. Give at least one value.")
            return []
        for item, place in self._expanded(value, where):
            for each in self.read(option, item, place):
                if each in distinct:
                    self.draft.complain(place, f"{each} is listed twice. Remove one.")
                distinct[each] = None
        return list(distinct)

    def _expanded(self, value: Any, where: Where) -> list[tuple[Any, Where]]:
        """Return the items of a list, with each range expanded."""
        items: list[tuple[Any, Where]] = []
        for item, place in items_of(value, where):
            try:
                values = _range(item, caps.CELLS - len(items)) if _is_range(item) else [item]
            except ValueError as error:
                self.draft.complain(place, str(error))
                return []
            items += [(each, place) for each in values]
        return items

    def _parts(self, option: Option, category: str, value: Any, where: Where) -> list[_Choice]:
        entries = [self.entry(category, item, place) for item, place in _parts_in(value, where)]
        if not option.is_list:
            return [
                _Choice(x.part, x.label, x.given, _factors("", x)) for some in entries for x in some
            ]
        combinations = itertools.islice(itertools.product(*entries), caps.SWEEP + 1)
        return [
            _Choice(
                tuple(each.part for each in some),
                spell([each.label for each in some]),
                [each.given for each in some],
                {k: v for i, x in enumerate(some, 1) for k, v in _factors(f".{i}", x).items()},
            )
            for some in combinations
        ]

    def _build(
        self,
        definition: Definition,
        chosen: Mapping[str, _Choice],
        label: str,
        stem: str,
        where: Where,
    ) -> list[Entry[Any]]:
        own = {name: each.value for name, each in chosen.items() if name in definition.options}
        entry_options = {name: each.value for name, each in chosen.items() if name not in own}
        factors = {name + path: x for name in own for path, x in chosen[name].factors.items()}
        try:
            part = definition.build(**own).labelled(stem)
        except ValueError as error:
            self.draft.complain(where, f"{label}: {error}")
            return []
        factors |= part.derived_factors
        return [Entry(part, label, where, entry_options, definition, bool(own), factors)]
