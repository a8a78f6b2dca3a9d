"""Worker processes on this machine, from joblib. They serve all the studies of a command."""

from __future__ import annotations

import functools
import importlib
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import joblib
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.backend import resource_tracker as loky_tracker

from coverlab.memory import ONE_ALLOCATOR, importing_libraries
from coverlab.study.pools import InProcess, Pool, packed, perform_packed

if TYPE_CHECKING:
    from coverlab.study.tasks import Done, Task

_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1"
    for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
} | {"VECLIB_MAXIMUM_THREADS": "1"}
_FEW_DRAWS = 5e8  # less work than starting the workers
_DRAWS_A_TASK = 5e6  # what a task costs before its first replication
_DRAWS_A_RESULT = 500

T = TypeVar("T")
R = TypeVar("R")


class Processes(Pool):
    """So many workers; or without `jobs`, one on each core once there is enough work for them."""

    lost = (BrokenExecutor,)

    def __init__(self, jobs: int | None) -> None:
        self._asked_for, self._jobs = jobs is not None, jobs or int(joblib.cpu_count())
        self._executor: Any = None
        self._inherited = _heritage()

    @property
    def workers(self) -> int:
        return self._jobs

    def start_early(self) -> None:
        if self._asked_for and self._jobs <= joblib.cpu_count():  # more would hold this one up
            self._call(os.getpid)

    def for_tasks(self, tasks: Sequence[Task]) -> Pool:
        draws = sum(
            _DRAWS_A_TASK + len(task.span) * (task.draws + _DRAWS_A_RESULT * len(task.measures))
            for task in tasks
        )
        runs_user_code = any(task.runs_user_code for task in tasks)
        if runs_user_code and self._inherited != _heritage():  # a plugin changed it as it loaded
            self.close()
        wanted = self._asked_for or self._executor or runs_user_code or draws >= _FEW_DRAWS
        return self if wanted and self._jobs > 1 else InProcess()

    def submit(self, task: Task, seconds: float) -> Future[Done]:
        return self._call(perform_packed, packed(task), seconds)

    @property
    def workers_at_hand(self) -> int:
        return self._jobs if self._executor else 1

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        if len(items) > 1:
            with suppress(BrokenExecutor):  # perhaps for lack of memory, so try one at a time
                return [each.result() for each in [self._call(function, x) for x in items]]
        return super().map(function, items)

    def _call(self, function: Callable[..., R], *arguments: object) -> Future[R]:
        with _interrupts_held():
            try:
                future: Future[R] = self._started().submit(function, *arguments)
            except BrokenExecutor:
                self.close()
                future = self._started().submit(function, *arguments)
        return future

    def _started(self) -> Any:
        if not self._executor:
            # joblib replaces a worker that has grown by 300 MB, which loses nothing.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
            self._inherited = _heritage()
            self._executor = ProcessPoolExecutor(
                self._jobs,
                env=_ONE_THREAD | ONE_ALLOCATOR,
                initializer=_prepare_worker,
                initargs=(os.getpid(),),
            )
        return self._executor

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
            self._executor = None


def _heritage() -> object:
    """Return what a worker would take over from this process if it started now."""
    return Path.cwd(), list(sys.path), dict(os.environ)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Start workers deaf to Ctrl-C: the parent stops them, and they print no tracebacks."""
    if sys.platform == "win32":
        yield
        return
    _start_trackers()  # first, since starting one lifts the hold
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@functools.cache
def _start_trackers() -> None:
    """Start the processes that tidy up after an abrupt exit, and have them do it in silence."""
    before = os.environ.get("PYTHONWARNINGS")
    os.environ["PYTHONWARNINGS"] = "ignore"
    try:
        for each in (resource_tracker, loky_tracker):
            each.ensure_running()
    finally:
        del os.environ["PYTHONWARNINGS"]
        if before is not None:
            os.environ["PYTHONWARNINGS"] = before


def _prepare_worker(parent: int) -> None:
    _follow_parent(parent)
    with importing_libraries():
        for name in ("tasks", "scores"):
            importlib.import_module(f"coverlab.study.{name}")


def _follow_parent(parent: int) -> None:
    """End this worker when its parent is gone, even by `kill -9`."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
