"""Code that the commands share: options, printing, and handling of Ctrl-C and SIGTERM."""

import codecs
import io
import os
import shutil
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from coverlab.errors import InputError
from coverlab.runner.deadline import COMPILER, is_inside

if TYPE_CHECKING:
    import pandas as pd

    from coverlab.report.table import Document

Studies = Annotated[
    list[Path],
    typer.Argument(
        metavar="STUDY", help="Read the study from this YAML file. You can give several."
    ),
]
# These two are strings, so that 1e4 is parsed as in a study file.
Replications = Annotated[
    str | None,
    typer.Option(metavar="N", help="Use this number of replications, overriding the study file."),
]
Seed = Annotated[
    str | None, typer.Option(metavar="N", help="Use this random seed, overriding the study file.")
]
Jobs = Annotated[
    int | None,
    typer.Option(metavar="N", help="Use this number of worker processes. [default: all cores]"),
]
Report = Annotated[
    bool, typer.Option(help="Write the figures and report.html as well as the tables.")
]
Separator = Annotated[
    str | None,
    typer.Option(
        metavar="CHAR",
        help="Split each line of the file at this character. You can also give the word `tab` or "
        "`space`. [default: detected from the file]",
    ),
]
Decimal = Annotated[
    str | None,
    typer.Option(
        metavar=".|,",
        help="Read numbers with this decimal mark, a point or a comma. [default: detected from "
        "the file]",
    ),
]
Header = Annotated[
    int | None,
    typer.Option(
        metavar="ROW",
        help="Read the column names from this row, counting from 1. Give 0 if the file has no "
        "column names. [default: detected from the file]",
    ),
]
Sheet = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Read this sheet of an xlsx workbook. [default: the only sheet that contains numbers]",
    ),
]
Missing = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CODE",
        help="Treat this code as a missing value, in addition to empty cells and common codes "
        "such as NA. Repeat the option for several codes.",
    ),
]
_SYMBOLS = {"−": "-", "√": "sqrt", "∞": "inf", "≥": ">=", "≤": "<=", "Σ": "sum "}
RESUME = "The completed work is stored: run the same command again to resume."
_INTERRUPTED_STATUS = 130
_hints = [""]  # a stack; the last entry applies


class OutputFormat(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    CSV = "csv"
    LATEX = "latex"


Format = Annotated[
    OutputFormat,
    typer.Option(
        "--format",
        metavar="|".join(OutputFormat),
        case_sensitive=False,
        help="Print the results in this format.",
    ),
]


class Command(TyperCommand):
    """A command that refuses a repeated single-value option. Typer would keep the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (
                option.multiple or getattr(option, "is_flag", False)
            ):
                raise InputError(f"{option.opts[0]} takes one value. Give it only once.")
        return super().parse_args(ctx, args)


def spell_out_symbols() -> None:
    """Keep the output readable in an encoding such as cp1252, which has few symbols."""
    codecs.register_error("coverlab", _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="coverlab")


def _spelled_out(error: Any) -> tuple[str, int]:
    """Return a symbol in ASCII, the name of a Greek letter, or an escape such as \\u6771."""
    character = error.object[error.start]
    name = unicodedata.name(character, "")
    if name.startswith("GREEK"):
        return name.partition("LETTER ")[2].lower() or name, error.start + 1
    text = "".join(_SYMBOLS.get(x, x) for x in unicodedata.normalize("NFKC", character))
    return text.encode("ascii", "backslashreplace").decode(), error.start + 1


def width() -> int:
    """Return the terminal's width, limited to between 60 and 120, or 80 for a file or a pipe."""
    return min(max(shutil.get_terminal_size().columns, 60), 120) if sys.stdout.isatty() else 80


def show(form: OutputFormat, document: "Document", frame: "pd.DataFrame") -> None:
    from coverlab.report.export import as_csv

    writers = {
        OutputFormat.TEXT: lambda: document.text(width()),
        OutputFormat.MARKDOWN: document.markdown,
        OutputFormat.CSV: lambda: as_csv(frame),
        OutputFormat.LATEX: document.latex,
    }
    print(writers[form](), end="")


@contextmanager
def if_interrupted(hint: str) -> Iterator[None]:
    _hints.append(f" {hint}")
    try:
        yield
    except KeyboardInterrupt as interruption:
        print(
            _interruption_message(),
            *getattr(interruption, "__notes__", []),
            sep="",
            file=sys.stderr,
        )
        raise typer.Exit(_INTERRUPTED_STATUS) from None
    finally:
        _hints.pop()


def interrupt(_signal: int, frame: FrameType | None) -> None:
    """Raise KeyboardInterrupt, except in Numba's compiler, which would ignore it or crash."""
    if not is_inside(frame, COMPILER):
        raise KeyboardInterrupt
    cursor = "\x1b[?25h" if sys.stderr.isatty() else ""  # a progress bar hides the cursor
    os.write(2, f"{cursor}{_interruption_message()}\n".encode())
    os._exit(_INTERRUPTED_STATUS)  # safe, because each file of the store is written atomically


def _interruption_message() -> str:
    return f"\nInterrupted.{_hints[-1]}"
