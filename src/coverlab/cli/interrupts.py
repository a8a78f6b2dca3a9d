"""Ctrl-C and SIGTERM: stopping at once, and saying how to go on."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import typer

RESUME = "What is done is stored: run the same command again to resume."
_STATUS = 130
_advice = [""]  # a stack; the last entry applies


@contextmanager
def if_interrupted(advice: str) -> Iterator[None]:
    _advice.append(f" {advice}")
    try:
        yield
    except KeyboardInterrupt as interruption:
        print(_message(), *getattr(interruption, "__notes__", []), sep="", file=sys.stderr)
        raise typer.Exit(_STATUS) from None
    finally:
        _advice.pop()


def interrupt(_signal: int, frame: FrameType | None) -> None:
    """Raise KeyboardInterrupt, except in Numba's compiler, which would swallow it or crash."""
    modules = {each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame)}
    if not any(name.startswith(("numba", "llvmlite")) for name in modules):
        raise KeyboardInterrupt
    cursor = "\x1b[?25h" if sys.stderr.isatty() else ""  # a progress bar hides it
    os.write(2, f"{cursor}{_message()}\n".encode())
    os._exit(_STATUS)  # the store is written file by file, whole or not at all


def _message() -> str:
    return f"\nInterrupted.{_advice[-1]}"
