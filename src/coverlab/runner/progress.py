"""Messages and progress on standard error: a bar on a terminal, plain lines elsewhere."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from importlib.util import find_spec

from rich import progress as bars
from rich.console import Console

_LINE_SECONDS = 10
_BAR_SECONDS = 0.2
_LONG_STEP = 1  # seconds


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _console(quiet: bool) -> Console:
    """Return a console that prints the user's text as it is."""
    return Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)


def say(message: str, quiet: bool = False) -> None:
    _console(quiet).print(message, soft_wrap=True)


class Progress:
    def __init__(self, name: str, quiet: bool = False) -> None:
        self._name, self._console = name, _console(quiet)
        has_widgets = self._console.is_jupyter and find_spec("ipywidgets")  # a bar needs them
        self._is_live = bool(self._console.is_terminal or has_widgets)
        text = bars.TextColumn("{task.description}", markup=False)
        columns = bars.BarColumn(), bars.TaskProgressColumn(), text
        self._bar = bars.Progress(*columns, console=self._console, transient=True)
        self._task = self._bar.add_task("", total=1)
        self.start()

    def say(self, message: str) -> None:
        self._console.print(f"{self._name}: {message}", soft_wrap=True)

    def start(self) -> None:
        self._began = self._shown = time.monotonic()

    def update(self, share_done: Callable[[], float]) -> None:
        """Show the share done and the time left, if an update is due."""
        now = time.monotonic()
        if now - self._shown >= (_BAR_SECONDS if self._is_live else _LINE_SECONDS):
            self._shown, share = now, share_done()
            self._show(self._name, share, (now - self._began) * (1 / share - 1))

    def steps(self, seconds: Mapping[str, float]) -> Iterator[str]:
        """Yield the names of steps, given their expected times. Show progress for long steps."""
        left = total = sum(seconds.values())
        with closing(self):
            for name, cost in seconds.items():
                if cost > _LONG_STEP:
                    self._show(name, 1 - left / total, left)
                yield name
                left -= cost

    def _show(self, name: str, share: float, seconds: float) -> None:
        left = f"about {duration(seconds)} left"
        if self._is_live:
            self._bar.update(self._task, completed=share, description=f"{name}: {left}")
            self._bar.start()
        else:
            self._console.print(f"{name}: {share:.0%} done, {left}", soft_wrap=True)

    def close(self) -> None:
        if self._is_live:
            self._bar.stop()
