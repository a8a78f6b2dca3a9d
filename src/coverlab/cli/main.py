"""The `coverlab` command, and its exit statuses."""

import os
import signal
import sys
import warnings
from functools import partial
from typing import Annotated

import typer

import coverlab
from coverlab.cli import own_data, results, running, studies
from coverlab.cli.common import Command, interrupt, spell_out_symbols
from coverlab.core.memory import ONE_ALLOCATOR, skip_last_collections
from coverlab.errors import CoverlabError, InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_command = partial(app.command, cls=Command)
_command()(running.run)
_command()(running.merge)
_command()(running.solve)
_command()(studies.check)
_command("list")(studies.list_parts)
_command()(studies.init)
_command()(results.report)
_command()(results.compare)
_command()(results.score)
_command()(results.replay)
_command()(results.export)
_command()(own_data.interval)
_command()(own_data.pvalue)
_command()(own_data.advise)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"coverlab {coverlab.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Measure by simulation how often confidence intervals cover the true value.

    Run `coverlab COMMAND --help` for the options of a command and for examples.

    \b
    To get started:
      coverlab init mine
      coverlab run mine.yaml
    """


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 on success, 2 for bad input, 1 for a failed run, or 130 if interrupted."""
    spell_out_symbols()
    os.environ.update(ONE_ALLOCATOR)
    skip_last_collections()
    # joblib warns when it replaces a worker or cleans up after a kill. Neither loses any results.
    os.environ.setdefault("PYTHONWARNINGS", "ignore::UserWarning")
    warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
    before = {each: signal.signal(each, interrupt) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        app(arguments, prog_name="coverlab")
    except MemoryError as error:
        print(
            f"out of memory. {error}\nReduce --jobs, or use a machine with more memory.",
            file=sys.stderr,
        )
        sys.exit(1)
    except CoverlabError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
