"""What several commands share."""

import codecs
import io
import shutil
import sys
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from coverlab.errors import InputError

if TYPE_CHECKING:
    from coverlab.spec.plan import Plan

Studies = Annotated[list[Path], typer.Argument(metavar="STUDY...", help="Study files (YAML).")]
Folder = Annotated[Path, typer.Argument(metavar="FOLDER", help="A study's results folder.")]
TableName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Only this kind of result, named as its CSV file."),
]
# Text, so that 1e4 is read as in a study file.
Replications = Annotated[str | None, typer.Option(metavar="N", help="In place of the study's.")]
Seed = Annotated[str | None, typer.Option(metavar="N", help="In place of the study's.")]
_SYMBOLS = {"−": "-", "√": "sqrt", "∞": "inf", "≥": ">=", "≤": "<=", "Σ": "sum "}


class Command(TyperCommand):
    """Refuses a second value for an option that takes one, where Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (
                option.multiple or getattr(option, "is_flag", False)
            ):
                raise InputError(f"{option.opts[0]} takes one value. Give it only once.")
        return super().parse_args(ctx, args)


def spell_out_symbols() -> None:
    """Keep the output readable in an encoding such as cp1252, which lacks some characters."""
    codecs.register_error("coverlab", _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="coverlab")


def _spelled_out(error: Any) -> tuple[str, int]:
    """Return a symbol in ASCII, a Greek letter's name, or else an escape such as \\u6771."""
    character = error.object[error.start]
    name = unicodedata.name(character, "")
    if name.startswith("GREEK"):
        return name.partition("LETTER ")[2].lower() or name, error.start + 1
    text = "".join(_SYMBOLS.get(x, x) for x in unicodedata.normalize("NFKC", character))
    return text.encode("ascii", "backslashreplace").decode(), error.start + 1


def width() -> int:
    """Return the terminal's width within reason; 80 for a file or a pipe."""
    return min(max(shutil.get_terminal_size().columns, 60), 120) if sys.stdout.isatty() else 80


def plans_of(paths: list[Path], overrides: Mapping[str, Any]) -> list["Plan"]:
    """Plan every study, or raise the mistakes of all of them."""
    from coverlab.spec.plan import plan_of

    plans, mistakes = [], []
    for path in paths:
        try:
            plans.append(plan_of(path, overrides))
        except InputError as error:
            mistakes.append(str(error))
    if mistakes:
        raise InputError("\n".join(dict.fromkeys(mistakes)))
    return plans
