"""What populations, estimands, schemes and methods share: a name, options and a definition."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from coverlab.core.options import Option, options_of

if TYPE_CHECKING:
    from coverlab.usercode.calling import UserFunction

Marked = TypeVar("Marked")
Function = TypeVar("Function", bound=Callable[..., object])


@dataclass(frozen=True, kw_only=True)
class Part:
    """A part with its options resolved. A subclass's keyword-only fields are its options."""

    category: ClassVar[str]

    @property
    def name(self) -> str:
        return _name_of(type(self))

    @property
    def part_options(self) -> Mapping[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.kw_only}

    @cached_property
    def inner_parts(self) -> list["Part"]:
        """The parts among its options, such as a method's scheme."""
        values = self.part_options.values()
        inner = [x for value in values for x in (value if isinstance(value, tuple) else [value])]
        return [each for each in inner if isinstance(each, Part)]

    @property
    def user_functions(self) -> tuple["UserFunction", ...]:
        """The user's code that this part runs."""
        return tuple(each for part in self.inner_parts for each in part.user_functions)

    @property
    def fingerprint(self) -> str:
        """A digest of the user's code that this part runs."""
        return "".join(each.dependencies.fingerprint for each in self.user_functions)

    @property
    def notes(self) -> tuple[str, ...]:
        """Notes on how the part's data files were read."""
        return tuple(note for part in self.inner_parts for note in part.notes)

    @property
    def derived_factors(self) -> Mapping[str, Any]:
        """Factors that tables may be arranged by, in addition to the options."""
        return {}

    def labelled(self, label: str) -> Self:
        """Return the part for a given label. It is unchanged unless its methods read the label."""
        return self

    @cached_property
    def identity(self) -> str:
        """The name and options as canonical text. This text seeds the random streams."""
        return json.dumps([self.name, _plain(self.part_options)], sort_keys=True)


def _plain(value: Any) -> Any:
    if isinstance(value, Part):
        return json.loads(value.identity)
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or isinstance(value, str | int | float):
        return value
    # The fingerprint covers the rest.
    return getattr(value, "__name__", None) or type(value).__name__


@dataclass(frozen=True)
class Definition:
    """An entry of the catalogue: how to build a part from its options."""

    category: str
    name: str
    doc: str
    options: Mapping[str, Option]
    build: Callable[..., Part]  # raises ValueError for options that are incompatible
    target: object = None  # the function or class that it came from

    @property
    def summary(self) -> str:
        return " ".join(self.doc.split("\n\n")[0].split())


def mark(target: Marked, definition: Definition) -> Marked:
    """Attach a definition to its function or class, where the catalogue looks for it."""
    setattr(target, "coverlab_definition", replace(definition, target=target))  # noqa: B010
    return target


def define(
    category: str,
    function: Function,
    options: Mapping[str, Option],
    build: Callable[[dict[str, Any]], Part],
) -> Function:
    """Put a function in the catalogue. `build` gets a value for each of the options."""
    defaults = {name: option.default for name, option in options.items()}
    doc = inspect.getdoc(function) or ""
    definition = Definition(
        category, function.__name__, doc, options, lambda **given: build(defaults | given)
    )
    return mark(function, definition)


def definition_of(target: object) -> Definition | None:
    """Return the definition that a decorator attached to exactly this object, if any."""
    definition = vars(target).get("coverlab_definition") if hasattr(target, "__dict__") else None
    return (
        definition if isinstance(definition, Definition) and definition.target is target else None
    )


def definitions_in(module: ModuleType) -> Iterator[Definition]:
    return filter(None, map(definition_of, vars(module).values()))


def decorator_of(category: str) -> str:
    return f"@coverlab.{'hypothesis_test' if category == 'test' else category}"


def check_not_covered(target: object, beside: Iterable[object] = ()) -> None:
    """Reject a part that is wrapped by another decorator, which would be silently ignored."""
    definition = getattr(target, "__dict__", {}).get("coverlab_definition")
    if isinstance(definition, Definition) and all(
        definition.target is not x for x in (target, *beside)
    ):
        raise ValueError(
            f"put {decorator_of(definition.category)} above the other decorators of "
            f"{definition.name}."
        )


PartType = TypeVar("PartType", bound=type[Part])


def part(cls: PartType) -> PartType:
    """Put a part's class in the catalogue: `TrimmedMean` becomes `trimmed_mean`."""
    doc = inspect.getdoc(cls) or ""
    return mark(cls, Definition(cls.category, _name_of(cls), doc, options_of(cls), cls))


def _name_of(cls: type) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()
