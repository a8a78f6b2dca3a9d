"""The parts that a command or a call names, read by the rules of a study file."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import yaml

from coverlab.core.parts import definition_of
from coverlab.core.samples import Shape
from coverlab.datafiles.source import Dialect
from coverlab.errors import InputError, did_you_mean
from coverlab.estimands.custom import estimand
from coverlab.own_data.roles import Roles
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.draft import Draft
from coverlab.spec.entries import Entry, EntryReader
from coverlab.usercode.loading import plugin_parts

_NO_AXIS = object()
_BUILT_IN: list[tuple[Callable[..., Any], str]] = [
    *((np.mean, "mean"), (np.median, "median"), (np.var, "variance"), (np.std, "sd")),
    *((each, "maximum") for each in (np.max, np.amax, max)),
]


def as_given(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return a function's arguments for `read_problems`. It may gather those on how to read."""
    own = [k for k, x in inspect.signature(function).parameters.items() if x.kind != x.VAR_KEYWORD]
    known = list(dict.fromkeys([*own, *(x.name for x in (*fields(Roles), *fields(Dialect)))]))
    for name in arguments["dialect"].keys() - set(known):
        hint = did_you_mean(name, known)
        raise InputError(f'unknown keyword "{name}".{hint} There are: {", ".join(known)}.')
    return {name: arguments[name] for name in own} | dict(arguments["dialect"])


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
    found = reader.entries(category, parsed[0] if len(parsed) == 1 else parsed, where)
    draft.raise_mistakes()
    return found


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


def as_estimand(given: Any) -> tuple[Any, tuple[Shape, ...] | None]:
    """Make a plain function an estimand, and say which shapes it takes. Leave all else as it is.

    A function of several arguments gets a group or a column in each, as in SciPy.
    """
    if not callable(given) or definition_of(given):
        return given, None
    if name := next((name for function, name in _BUILT_IN if function is given), None):
        return name, None
    required, axis = _arguments_of(given)
    takes_several = required > 1

    def plain(sample: Any, **options: Any) -> Any:
        if not takes_several:
            return given(sample, **options)
        return given(*(sample if isinstance(sample, tuple) else sample.T), **options)

    def along_axis(sample: Any, axis: Any = axis) -> Any:
        return plain(sample, axis=axis)

    chosen: Any = plain if axis is _NO_AXIS else along_axis
    own_name = getattr(given, "__name__", "")
    chosen.__name__ = f"your_{own_name if own_name.isidentifier() else 'function'}"
    return estimand(chosen), (Shape.ROWS, Shape.GROUPS if takes_several else Shape.VECTOR)


def _arguments_of(function: Callable[..., Any]) -> tuple[int, Any]:
    """Return how many samples a function takes, and the default of its parameter `axis`."""
    try:
        arguments = dict(inspect.signature(function).parameters)
    except ValueError:  # as for `min`
        return 1, _NO_AXIS
    axis = arguments.pop("axis").default if "axis" in arguments else _NO_AXIS
    return sum(x.default is x.empty and x.kind < x.VAR_POSITIONAL for x in arguments.values()), axis
