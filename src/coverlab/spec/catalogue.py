"""Every part that a study can name: the built-in ones, SciPy's, and the study's plugins."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable
from typing import Any

import numpy as np

from coverlab.core.options import canonical
from coverlab.core.parts import Definition, Part, definitions_in
from coverlab.populations.scipy_family import scipy_definitions
from coverlab.spec.kind import kinds

_PACKAGES = ("populations", "estimands", "methods", "schemes")


@functools.cache
def _built_in() -> tuple[Definition, ...]:
    """Search the packages of parts, so that a new part needs only its own file."""
    packages = [importlib.import_module(f"coverlab.{name}") for name in _PACKAGES]
    names = [f"{p.__name__}.{m.name}" for p in packages for m in pkgutil.iter_modules(p.__path__)]
    definitions = [each for name in names for each in definitions_in(importlib.import_module(name))]
    return (*definitions, *(each for kind in kinds() for each in kind.parts))


class Catalogue:
    def __init__(self) -> None:
        self._definitions: dict[str, dict[str, Definition]] = {}
        self.add(_built_in())

    def add(self, definitions: Iterable[Definition]) -> None:
        """Add parts. A name already in use raises ValueError, unless it is only a SciPy name."""
        for each in definitions:
            known = self._definitions.setdefault(each.category, {})
            if known.setdefault(canonical(each.name), each) is not each:
                raise ValueError(f'the {each.category} "{each.name}" already exists. Rename yours.')

    @property
    def categories(self) -> list[str]:
        return list(self._definitions)

    def own(self, category: str) -> dict[str, Definition]:
        """Return the parts of a category by name, without SciPy's distributions."""
        return dict(sorted(self._definitions.get(category, {}).items()))

    def all(self, category: str) -> dict[str, Definition]:
        return (scipy_definitions() if category == "population" else {}) | self.own(category)

    def entry_of(self, part: Part) -> dict[str, Any]:
        """Return a part's entry as a study would write it, with only the non-default options."""
        definition = self.find(part.category, part.name)
        assert definition is not None
        options = definition.options
        entry = {"name": part.name}
        for name, value in part.part_options.items():
            if name in options and value != options[name].default:
                entry[name] = self._plain(value)
        return entry

    def _plain(self, value: Any) -> Any:
        if isinstance(value, Part):
            return self.entry_of(value)
        if isinstance(value, tuple | list):
            return [self._plain(each) for each in value]
        return value.item() if isinstance(value, np.generic) else value

    def find(self, category: str, name: str) -> Definition | None:
        name = canonical(name)
        return self._definitions.get(category, {}).get(name) or self.all(category).get(name)
