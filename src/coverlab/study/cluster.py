"""A Dask cluster as a pool."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from coverlab.errors import InputError, RunError
from coverlab.study.pools import Pool, packed, perform_packed

if TYPE_CHECKING:
    from coverlab.study.tasks import Done, Task

_CONNECT_SECONDS = 5


class Cluster(Pool):
    """Tasks carry their plugins and results come back, so no files are shared."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            message = '--scheduler needs Dask. In coverlab\'s folder, run: pip install ".[cluster]"'
            raise InputError(message) from None
        try:
            self._client: Any = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {address}: {error}. "
                "Start one with `dask scheduler`, and give the address that it prints."
            ) from None
        self.lost = (distributed.KilledWorker,)
        self._executor = self._client.get_executor(pure=False)

    @property
    def workers(self) -> int:
        with _while_connected():
            return int(sum(self._client.nthreads().values()))

    def submit(self, task: Task, seconds: float) -> Future[Done]:
        parcel = packed(task)
        with _while_connected():
            future: Future[Done] = self._executor.submit(perform_packed, parcel, seconds)
        return future

    def close(self) -> None:
        with suppress(OSError):  # the scheduler is gone already
            self._client.close(timeout=1)


@contextmanager
def _while_connected() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Dask has no one type for it
        raise RunError(
            f"the Dask scheduler was lost ({type(error).__name__}). What was stored is safe, and "
            "the same command carries on."
        ) from None
