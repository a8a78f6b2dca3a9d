"""The JSON Schema of study files, for editors. Run this module to regenerate it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from coverlab.core.options import REQUIRED, Option
from coverlab.core.parts import Definition
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.entries import ENTRY_OPTIONS
from coverlab.spec.kind import Kind, declared_measures, kinds
from coverlab.spec.study import GRIDS, SETTINGS, entry_options_of, grid_keys, study_keys

PATH = Path(__file__).parent.parent / "study.schema.json"

Schema = dict[str, Any]

_TEXT = {"type": ["string", "number", "boolean"]}
# coverlab reads 10_000 and 95% as numbers, but an editor reads them as text.
_NUMBER_AS_TEXT = {"type": "string", "pattern": r"^[-+]?[\d_.]+([eE][-+]?\d+)?\s?%?$"}


def study_schema() -> Schema:
    catalogue = Catalogue()
    keys = {
        "title": _TEXT,
        **{key: _one_or_more(_reference(key)) for key in ("population", "estimand")},
        **{kind.key: _one_or_more(_entry_of(kind)) for kind in kinds()},
        **{key: _option(option) for key, option in GRIDS.items()},
        **{key: _value(option) for key, option in SETTINGS.items()},
        "precision": {"anyOf": [_value(SETTINGS["precision"]), {"type": "object"}]},
        "measures": _one_or_more(
            {"anyOf": [{"enum": sorted(declared_measures())}, {"type": "string"}]}  # or an extra
        ),
        "rank_by": _one_or_more({"type": "string"}),
        "plugins": _one_or_more({"type": "string"}),
    }
    grid = {"properties": {key: keys[key] for key in grid_keys()}, "additionalProperties": False}
    keys["cells"] = _one_or_more({"type": "object", **grid})
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A coverlab study",
        "type": "object",
        "anyOf": [{"required": ["population", "n"]}, {"required": ["cells"]}],
        "properties": {key: keys.get(key, {}) for key in study_keys()},
        "additionalProperties": False,
        "definitions": {
            "number_as_text": _NUMBER_AS_TEXT,
            "range": {"type": "object", "required": ["from", "to"]},
            **{
                category: _entry(category, catalogue.own(category).values())
                for category in catalogue.categories
            },
        },
    }


def _entry_of(kind: Kind) -> Schema:
    entry_options = {each.name: _option(each) for each in entry_options_of(kind)}
    return {"allOf": [_reference(kind.category), {"properties": entry_options}]}


def _entry(category: str, definitions: Iterable[Definition]) -> Schema:
    """Suggest the built-in names, but allow others, which SciPy or a plugin may define."""
    known = list(definitions)
    names = [{"const": each.name, "description": each.summary} for each in known]
    name = {"anyOf": [*names, {"type": "string"}]}
    mapping = {
        "type": "object",
        "required": ["name"],
        "properties": {
            "name": _reference(f"{category}/anyOf/0"),
            "label": _TEXT,
            **{key: _option(option) for key, option in ENTRY_OPTIONS.get(category, {}).items()},
        },
        "allOf": [_options_of(each) for each in known],
    }
    return {"anyOf": [name, mapping]}


def _options_of(definition: Definition) -> Schema:
    options = definition.options
    return {
        "if": {"properties": {"name": {"const": definition.name}}},
        "then": {
            "properties": {name: _option(option) for name, option in options.items()},
            "required": [name for name, option in options.items() if option.default is REQUIRED],
        },
    }


def _option(option: Option) -> Schema:
    if option.part_category:
        numbers = [{"type": "number"}, _reference("range")] if option.takes_numbers else []
        return _one_or_more({"anyOf": [_reference(option.part_category), *numbers]})
    schema = {"anyOf": [_value(option), _reference("range")]}
    return schema if option.is_list else _one_or_more(schema)


def _value(option: Option) -> Schema:
    schema: Schema = _with_numeric_text(TypeAdapter(option.annotation).json_schema())
    plain = isinstance(option.default, str | int | float)
    return schema | ({"default": option.default} if plain else {})


def _with_numeric_text(node: Any) -> Any:
    """Accept numeric text wherever a number is accepted."""
    if isinstance(node, list):
        return [_with_numeric_text(each) for each in node]
    if not isinstance(node, dict):
        return node
    if node.get("type") in ("number", "integer"):
        return {"anyOf": [node, _reference("number_as_text")]}
    return {key: _with_numeric_text(value) for key, value in node.items()}


def _one_or_more(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


if __name__ == "__main__":
    PATH.write_text(json.dumps(study_schema(), indent=1, sort_keys=True) + "\n", "utf-8")
