"""A part's options: how a signature declares them, and how typed values are read."""

import inspect
import math
import re
import types
import typing
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from coverlab.core import caps
from coverlab.errors import InputError, did_you_mean

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(gt=0, lt=1)]
Resamples = Annotated[int, Field(ge=1, le=caps.RESAMPLES)]
InnerResamples = Annotated[int, Field(ge=2, le=caps.INNER_RESAMPLES)]
Replications = Annotated[int, Field(ge=1, le=caps.REPLICATIONS)]

REQUIRED = inspect.Parameter.empty
NUMBER = re.compile(r"[-+]?(\d+(_\d+)*(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?(?P<percent>\s?%)?\Z")
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def canonical(name: str) -> str:
    """Spell a name as the catalogue does: `Bootstrap-t` is `bootstrap_t`."""
    return re.sub(r"[\s_\-\u2010-\u2015]+", "_", name.strip()).lower()


def as_listed(typed: str, labels: Sequence[str]) -> str:
    """Return the only label with the same canonical form as `typed`, or otherwise `typed`."""
    matches = [label for label in labels if canonical(label) == canonical(str(typed))]
    return matches[0] if len(matches) == 1 else typed


def as_number(value: Any) -> Any:
    """Read `1e4`, `10_000`, `010` and `95%` as decimal numbers; return anything else as it is."""
    if isinstance(value, np.generic):
        return value.item()
    match = NUMBER.match(value.strip()) if isinstance(value, str) and len(value) < 100 else None
    if not match:
        return value
    number = Decimal(match[0].rstrip("%").strip())
    if match["percent"]:
        return float(number / 100)
    return float(number) if re.search("[.eE]", match[0]) else int(number)


def spell(value: Any) -> str:
    """Write a value as a study file would."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, np.ndarray):
        return spell(value.tolist())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spell, value))}]"
    if callable(value):  # its repr would contain an address
        return str(getattr(value, "__name__", type(value).__name__))
    return "nothing" if value is None else str(value)


@dataclass(frozen=True)
class Option:
    """One option of a part, or one setting of a study."""

    name: str
    annotation: Any
    default: Any = REQUIRED
    in_label: bool = True  # False if it only sets what results are scored against
    # For the name of a sweep: the option that it sweeps, and a function that lists the values.
    sweeps: tuple[str, Callable[[], list[Any]]] | None = None

    @cached_property
    def _members(self) -> list[Any]:
        return list(_members_of(self.annotation))

    def _allows(self, kind: Any) -> bool:
        return kind in self._members

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
        return TypeAdapter(self.annotation, config=config)

    @property
    def is_list(self) -> bool:
        """Whether this option takes a list as a single value, so that a list is never a sweep."""
        origins = {typing.get_origin(member) or member for member in self._members}
        return bool(origins & {tuple, list, Sequence}) or isinstance(
            self.default, tuple | list | np.ndarray
        )

    @property
    def takes_numbers(self) -> bool:
        return self._allows(int) or self._allows(float)

    @property
    def is_path(self) -> bool:
        """Whether this option names a file, whose path is relative to the study file."""
        return Path in self._members

    @property
    def part_category(self) -> str | None:
        """The category of part that this option takes, if it takes a part or a list of parts."""
        inner = [*self._members, *(arg for each in self._members for arg in typing.get_args(each))]
        return next((each.category for each in inner if hasattr(each, "part_options")), None)

    @property
    def choices(self) -> list[str]:
        """The words that this option accepts."""
        literals = [each for each in self._members if typing.get_origin(each) is Literal]
        return [
            word for each in literals for word in typing.get_args(each) if isinstance(word, str)
        ]

    def read(self, given: Any) -> Any:
        """Convert `given` to the option's value, or raise ValueError with the cause and the fix."""
        value = given if self._allows(str) or self.is_path else _as_numbers(given)
        if isinstance(value, bool) and not (
            self.choices or self._allows(bool) or self._allows(Any)
        ):
            raise ValueError(f"must be a number, not {spell(value)}.")
        if self.choices and isinstance(value, str):
            value = {canonical(word): word for word in self.choices}.get(canonical(value), value)
        try:
            return self._adapter.validate_python(value)
        except ValidationError as error:
            raise ValueError(self._error_message(value, error)) from None

    def read_or_refuse(self, given: Any, subject: str) -> Any:
        """Like `read`, but raise InputError, with a message that starts with `subject`."""
        try:
            return self.read(given)
        except ValueError as error:
            raise InputError(f"{subject} {error}") from None

    def _error_message(self, value: Any, error: ValidationError) -> str:
        shown = f'"{value[:60]}"' if isinstance(value, str) else spell(value)[:60]
        if self.choices and isinstance(value, str):
            hint = did_you_mean(canonical(value), self.choices)
            return f"must be one of {', '.join(self.choices)}, not {shown}.{hint}"
        first = error.errors()[0]
        bound = next(((k, v) for k, v in first.get("ctx", {}).items() if k in _BOUNDS), None)
        if bound:
            wanted = f"must be {_BOUNDS[bound[0]]} {bound[1]:,.12g}"
        elif first["type"].startswith("int_"):
            wanted = "must be a whole number"
        elif first["type"].startswith("float_"):
            wanted = "must be a number"
        elif first["type"] in ("tuple_type", "list_type"):
            wanted = "must be a list of lists" if first["loc"] else "must be a list in brackets"
        elif first["type"] == "dict_type":
            wanted = "must map names to values, as in {name: value}"
        elif first["type"].startswith("bool_"):
            wanted = "must be true or false"
        else:
            wanted = first["msg"].replace("Input should", "must").removeprefix("Value error, ")
        is_word = isinstance(value, str) and value.isalpha() and self.default is not REQUIRED
        share = bound if self._allows(float) else None
        hint = " Omit the option to use its default." if is_word else _hint(value, share)
        return f"{wanted}, not {shown}.{hint}"


def _hint(value: Any, bound: tuple[str, float] | None) -> str:
    if bound in (("lt", 1), ("le", 1)) and isinstance(value, int | float) and 1 < value < 100:
        return f" Write {value / 100:g} or {value:g}%."
    if isinstance(value, str) and (parts := re.fullmatch(r"(\d{1,9}) ?/ ?([1-9]\d{0,8})", value)):
        return f" Write {int(parts[1]) / int(parts[2]):.6g}."
    if isinstance(value, str) and re.fullmatch(r"[-+\d.,;'%\s]+", value):
        return " Write a number as 0.95 or 10000, and several numbers in brackets: [16, 36]."
    return ""


def _as_numbers(value: Any) -> Any:
    return [_as_numbers(item) for item in value] if isinstance(value, list) else as_number(value)


def _members_of(annotation: Any) -> Iterator[Any]:
    """Yield the types that an annotation allows, without their unions and constraints."""
    origin = typing.get_origin(annotation)
    if origin is Annotated:
        yield from _members_of(typing.get_args(annotation)[0])
    elif origin in (typing.Union, types.UnionType):
        for member in typing.get_args(annotation):
            yield from _members_of(member)
    else:
        yield annotation


def _annotation_from(default: Any) -> Any:
    """Guess an unannotated option's type from its default."""
    if isinstance(default, float) and math.isfinite(default):
        return float
    return {bool: bool, str: str, int: int | float}.get(type(default), Any)


def options_of(function: Callable[..., Any]) -> dict[str, Option]:
    """Return a function's, or a dataclass's, keyword-only arguments as options."""
    if not hasattr(function, "__name__"):
        raise TypeError(
            f"a part needs a name, but a {type(function).__name__} has none. Use `def`."
        )
    return {
        name: Option(
            name,
            _annotation_from(each.default) if each.annotation is each.empty else each.annotation,
            each.default,
        )
        for name, each in inspect.signature(function, eval_str=True).parameters.items()
        if each.kind is each.KEYWORD_ONLY
    }
