"""`coverlab list`."""

import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from coverlab.cli.common import width
from coverlab.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from coverlab.core.options import Option
    from coverlab.core.parts import Definition


_RULES = ("method", "band")


def list_parts(
    what: Annotated[
        str | None,
        typer.Argument(help="One category, such as methods, or one part in full, such as bca."),
    ] = None,
) -> None:
    """Show every population, estimand, method, scheme and other part, with its options."""
    from coverlab.core.options import canonical
    from coverlab.spec.catalogue import Catalogue
    from coverlab.spec.kind import kinds
    from coverlab.spec.study import extras_of

    catalogue, word = Catalogue(), canonical(what or "")
    categories = [
        category for category in catalogue.categories if word in ("", category, f"{category}s")
    ]
    for category in categories:
        own = catalogue.own(category)
        print(f"{category.replace('_', ' ').capitalize()}s")
        for definition in own.values():
            print(_entry(definition, definition.summary))
        if others := [each for name, each in catalogue.all(category).items() if name not in own]:
            names = " ".join(
                _call(each, skip=("loc", "scale")).replace(", ", ",") for each in others
            )
            print(_indented("From scipy.stats, each with `loc`, and `scale` if continuous:", 2))
            print(_indented(names, 6))
        for kind in (each for each in kinds() if each.category == category):
            extras = " and ".join(f"`{each.name}`" for each in extras_of(kind))
            print(_indented(f"Under `{kind.key}`, each also takes {extras}.", 2))
        if category in _RULES:
            print(_indented("One that resamples takes `scheme` and `resamples`.", 2))
        print()
    if not categories:
        matches = [
            each for category in catalogue.categories if (each := catalogue.find(category, word))
        ]
        if not matches:
            known = [
                name
                for category in catalogue.categories
                for name in (f"{category}s", *catalogue.all(category))
            ]
            raise InputError(f'there is no part or category "{what}".{did_you_mean(word, known)}')
        print("\n\n".join(_entry(each, " ".join(each.doc.split())) for each in matches))


def _entry(definition: "Definition", text: str) -> str:
    call = _call(definition, skip=("scheme", "resamples") if definition.category in _RULES else ())
    return f"{_indented(call, 2)}\n{_indented(text, 6)}"


def _call(definition: "Definition", skip: tuple[str, ...]) -> str:
    options = [_option(each) for name, each in definition.options.items() if name not in skip]
    return definition.name + (f"({', '.join(options)})" if options else "")


def _option(option: "Option") -> str:
    from coverlab.core.options import REQUIRED, spell
    from coverlab.core.parts import Part

    default = option.default
    if default is REQUIRED or default is None:
        return option.name + (f"={'|'.join(option.choices)}" if option.choices else "")
    return f"{option.name}={default.name if isinstance(default, Part) else spell(default)}"


def _indented(text: str, indent: int) -> str:
    return textwrap.fill(
        text, width(), initial_indent=" " * indent, subsequent_indent=" " * max(indent, 4)
    )
