"""A time by which work must stop, even in the middle of a user's function."""

import math
import re
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

from coverlab.errors import InputError, RunError

_UNITS = {"d": 86_400, "h": 3600, "min": 60, "m": 60, "s": 1}
_TERM = rf"(\d{{1,6}}(?:\.\d+)?) ?({'|'.join(_UNITS)}) ?"
_RETRY_SECONDS = 0.05
_LONGEST_ALARM = 1e8  # the most seconds that the system's timer accepts
COMPILER = ("numba", "llvmlite")  # these would swallow an exception from a signal, or crash


class OutOfTime(KeyboardInterrupt):
    """The deadline has passed. Like Ctrl-C, it is never counted as a method's failure."""


def is_inside(frame: FrameType | None, packages: tuple[str, ...]) -> bool:
    """Whether a signal arrived during a call into one of these packages."""
    modules = (each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame))
    return any(name.startswith(packages) for name in modules)


def seconds_in(text: str) -> float:
    """Read a time such as `2h`, `90m`, `30s` or `1h30m`."""
    spelled = text.strip().lower()
    seconds = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_TERM, spelled))
    if not re.fullmatch(f"({_TERM})+", spelled) or not seconds:
        raise InputError(f'--max-time must be a time such as 2h, 90m or 30s, not "{text[:60]}".')
    return seconds


@dataclass(frozen=True)
class Deadline:
    end: float = math.inf  # by time.monotonic

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def is_set(self) -> bool:
        return self.end < math.inf

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    def earlier(self, seconds: float) -> "Deadline":
        return Deadline(self.end - seconds)

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Raise OutOfTime at the deadline. Windows has no alarm, so there the block completes."""
        if (left := self.left) <= 0:
            raise OutOfTime
        if not self.is_set or sys.platform == "win32":
            yield
            return
        raised = False

        def ring(_signal: int, frame: FrameType | None) -> None:
            nonlocal raised
            is_stopping = raised and sys.exception() is not None
            # An exception in an import would leave its module half initialised.
            if not (is_stopping or is_inside(frame, (*COMPILER, "importlib"))):
                raised = True
                raise OutOfTime

        before = signal.signal(signal.SIGALRM, ring)
        try:
            signal.setitimer(signal.ITIMER_REAL, min(left, _LONGEST_ALARM), _RETRY_SECONDS)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)
        if raised:  # a bare `except` in a plugin caught OutOfTime, so the result is unreliable
            raise OutOfTime


@contextmanager
def required_before_deadline(step: str) -> Iterator[None]:
    """Turn OutOfTime into an error, for a step that must finish before anything is reported."""
    try:
        yield
    except OutOfTime:
        raise RunError(
            f"the time limit was reached before {step}. The stored results are kept. Use a longer "
            "--max-time."
        ) from None


NEVER = Deadline()
