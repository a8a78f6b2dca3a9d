"""Write docs/reference/commands.md from the commands' own help."""

import inspect
import re
from pathlib import Path

import typer

from coverlab.cli.main import app

PAGE = Path(__file__).parent.parent / "docs" / "reference" / "commands.md"

INTRODUCTION = """\
# Commands

<!-- Written by `python studies/commands.py` from the commands' help. Do not edit. -->

`coverlab COMMAND --help` prints the same text, and `coverlab --version` prints the version. Results
go to standard output, and messages to standard error. The exit status is 0 on success, 2 for bad
input, 1 for a failure while running, and 130 after an interruption.
"""


def as_markdown(text):
    """Put options in code spans, and escape what Markdown would interpret."""
    pieces = re.split(r"(`[^`]+`|(?<![\w-])--\w[\w-]*)", " ".join(text.split()))
    pieces[::2] = [re.sub(r"([*<\\$])", r"\\\1", each) for each in pieces[::2]]
    pieces[1::2] = [f"`{each.strip('`')}`" for each in pieces[1::2]]
    return "".join(pieces)


def paragraph(text):
    if not text.startswith("\b"):  # which marks lines that are printed as they are
        return as_markdown(text)
    _, heading, lines = text.split("\n", 2)
    return f"{heading}\n\n```text\n{inspect.cleandoc(chr(10) + lines)}\n```"


def section(name, command):
    context = command.context_class(command, info_name=f"coverlab {name}")
    usage = " ".join([context.info_name, *command.collect_usage_pieces(context)])
    records = filter(None, (each.get_help_record(context) for each in command.params))
    options = "\n".join(f"- `{x.partition(' <')[0]}`: {as_markdown(text)}" for x, text in records)
    summary, *details = map(paragraph, command.help.split("\n\n"))
    blocks = [f"## coverlab {name}", summary, f"```text\n{usage}\n```", *details]
    return "\n\n".join([*blocks, "Arguments and options:", options])


def page():
    commands = typer.main.get_command(app).commands
    rows = [
        f"| [`{name}`](#coverlab-{name}) | {as_markdown(command.help.splitlines()[0])} |"
        for name, command in commands.items()
    ]
    table = "\n".join(["| Command | Purpose |", "|---|---|", *rows])
    sections = (section(name, command) for name, command in commands.items())
    return "\n\n".join([INTRODUCTION.strip(), table, *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
