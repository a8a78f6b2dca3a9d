"""Where tasks run. Pools import none of the statistics, so that workers can start early."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar

import cloudpickle

from coverlab.errors import InputError
from coverlab.pickling import pickled_with_user_code

if TYPE_CHECKING:
    from coverlab.study.tasks import Done, Task

T = TypeVar("T")
R = TypeVar("R")


class Pool(ABC):
    lost: tuple[type[BaseException], ...] = ()  # what a task raises when its worker died

    @property
    @abstractmethod
    def workers(self) -> int: ...

    @property
    def slots(self) -> int:
        """How many tasks to hand out at once, so that no worker waits for its next."""
        return 2 * max(self.workers, 1)

    @abstractmethod
    def submit(self, task: Task, seconds: float) -> Future[Done]: ...

    def start_early(self) -> None:  # noqa: B027
        """Let the workers do their imports while this process does its own."""

    def for_tasks(self, tasks: Sequence[Task]) -> Pool:
        """Return the pool that should compute these tasks."""
        return self

    @property
    def workers_at_hand(self) -> int:
        """How many calls `map` would make at once."""
        return 1

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Call one of coverlab's functions on each item, where this machine's files can be read."""
        return [function(each) for each in items]

    def close(self) -> None:  # noqa: B027
        """Stop at once, leaving no process behind."""

    def __str__(self) -> str:
        return f"{self.workers} worker{'s' * (self.workers != 1)}"


class InProcess(Pool):
    @property
    def workers(self) -> int:
        return 1

    @property
    def slots(self) -> int:
        return 1

    def submit(self, task: Task, seconds: float) -> Future[Done]:
        future: Future[Done] = Future()
        future.set_result(task.perform(seconds))
        return future


def packed(task: Task) -> bytes:
    try:
        return pickled_with_user_code(task) if task.runs_user_code else cloudpickle.dumps(task)
    except Exception as error:
        raise InputError(
            f"a plugin cannot be sent to the workers: {error}. Open files and the like inside "
            "its function, or use --jobs 1."
        ) from None


def perform_packed(parcel: bytes, seconds: float) -> Done:
    task: Task = cloudpickle.loads(parcel)
    try:
        return task.perform(seconds)
    finally:
        sys.stdout.flush()  # what a plugin printed; workers are stopped with no warning
