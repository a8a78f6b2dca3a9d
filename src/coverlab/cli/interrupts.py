"""Ctrl-C: stopping at once, and saying how to go on."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import typer

RESUME = "What is done is stored: run the same command again to resume."
_advice = [""]  # the last one holds now


@contextmanager
def if_interrupted(advice: str) -> Iterator[None]:
    _advice.append(f" {advice}")
    try:
        yield
    except KeyboardInterrupt:
        print(_message(), file=sys.stderr)
        raise typer.Exit(130) from None
    finally:
        _advice.pop()


def interrupt(_signal: int, frame: FrameType | None) -> None:
    """Raise KeyboardInterrupt, except in Numba's compiler, which would swallow it or crash."""
    modules = {each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame)}
    if not any(name.startswith(("numba", "llvmlite")) for name in modules):
        raise KeyboardInterrupt
    cursor = "\x1b[?25h" if sys.stderr.isatty() else ""  # a progress bar hides it
    os.write(2, f"{cursor}{_message()}\n".encode())
    os._exit(130)  # the store is written file by file, whole or not at all


def _message() -> str:
    return f"\nInterrupted.{_advice[-1]}"
