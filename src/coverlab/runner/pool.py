"""Running work on any joblib backend. No statistical code is imported, so workers start early.

coverlab has its own backend for a Dask cluster. joblib's Dask backend waits for ever for a task
that has killed its workers, and it computes on this machine if the cluster has only one worker.
"""

import copy
import importlib
import itertools
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import cloudpickle
import joblib
from joblib.parallel import BACKENDS, get_active_backend

from coverlab.core import watchdog
from coverlab.core.memory import ONE_ALLOCATOR, importing_libraries
from coverlab.errors import CoverlabError, InputError, RunError
from coverlab.runner.deadline import NEVER
from coverlab.usercode.environment import ProcessState, Versions, core_versions, versions_of
from coverlab.usercode.pickling import pickled_with_user_code

if TYPE_CHECKING:
    from coverlab.usercode.calling import UserFunction

_CONNECT_SECONDS = 5
MOST_JOBS = 1024
_MAX_ON_WINDOWS = 60  # the most processes that Windows can wait for
_LOCAL_WORKERS = threading.RLock()  # joblib shares one set of workers among all threads

T = TypeVar("T")
R = TypeVar("R")


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


class DaskBackend(joblib.ParallelBackendBase):  # type: ignore[misc]
    """Tasks include their plugins and return their results, so no shared files are needed."""

    supports_retrieve_callback = True

    def __init__(self, address: str) -> None:
        super().__init__(nesting_level=0)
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
        # coverlab reports a lost scheduler itself. Dask would add tracebacks as it reconnects.
        logging.getLogger("distributed.client").addFilter(_has_no_traceback)
        self._executor = self._client.get_executor(pure=False)
        self._killed = distributed.KilledWorker

    @property
    def workers(self) -> int:
        with self._errors_translated():
            return int(sum(self._client.nthreads().values()))

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[Future[Any]], None]) -> Any:
        future: Future[Any] = Future()
        try:
            future = self._executor.submit(func)
        except Exception as error:  # if raised here, inside a callback, the error would be lost
            future.set_exception(error)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        with self._errors_translated():
            return future.result()

    def close(self) -> None:
        with suppress(OSError):  # the scheduler has already stopped
            self._client.close(timeout=1)
        logging.getLogger("distributed.client").removeFilter(_has_no_traceback)

    @contextmanager
    def _errors_translated(self) -> Iterator[None]:
        try:
            yield
        except (CoverlabError, MemoryError):
            raise
        except self._killed:
            raise BrokenExecutor from None
        except Exception as error:  # Dask has no single exception type for this
            raise RunError(
                f"the Dask cluster failed ({error!r:.200}): the scheduler was lost, or a worker "
                "does not have this version of coverlab. The stored results are safe. Run the same "
                "command again to continue."
            ) from None


class Runnable(Protocol):
    @property
    def user_functions(self) -> Sequence["UserFunction"]: ...

    def __call__(self) -> Any: ...


W = TypeVar("W", bound=Runnable)


class WorkerLostError(Exception):
    """A worker died. All the work in progress is lost."""

    def __init__(self, work: list[Any], activities: list[watchdog.Activity]) -> None:
        self.work, self.activities = work, activities


class Pool(ExitStack):
    """A pool of `jobs` workers, or a cluster. By default, joblib's configuration or all cores.

    Local workers serve all the studies of a command, and stop when the command ends.
    """

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        super().__init__()
        if jobs is not None and jobs != -1 and not 1 <= jobs <= MOST_JOBS:  # -1 is joblib's "all"
            raise InputError(f"--jobs must be from 1 to {MOST_JOBS}, not {jobs}.")
        self._backend, configured = get_active_backend()
        if isinstance(self._backend, BACKENDS["multiprocessing"]):  # it hangs if a worker dies
            self._backend = BACKENDS["loky"](nesting_level=0)
        if scheduler is not None:
            self._backend, jobs = DaskBackend(scheduler), -1
            self.callback(self._backend.close)
        self._is_local = isinstance(self._backend, BACKENDS["loky"])
        self._jobs = jobs or configured or -1
        # Unless they were requested, local workers start only if there is enough work.
        self.is_wanted = bool(jobs or configured) or not self._is_local
        self._first_call: Any = None  # an open call that keeps the local workers running
        self._inherited = ProcessState()
        self.deadline = NEVER  # when `results` abandons its work and raises OutOfTime

    @property
    def workers(self) -> int:
        if self._jobs == 1 or not self.is_wanted:
            return 1
        if isinstance(self._backend, DaskBackend):
            return self._backend.workers
        count = int(self._backend.effective_n_jobs(self._jobs))
        return min(count, _MAX_ON_WINDOWS) if sys.platform == "win32" and self._is_local else count

    @property
    def slots(self) -> int:
        """How many tasks are submitted at once, so that no worker waits for its next task."""
        return 1 if self._runs_in_process else 2 * max(self.workers, 1)

    @property
    def readers(self) -> int:
        """The number of running workers that can read this machine's files."""
        return self.workers if self._first_call else 1

    @property
    def is_on_this_machine(self) -> bool:
        return self._is_local or self._runs_in_process

    @property
    def _runs_in_process(self) -> bool:
        return not isinstance(self._backend, DaskBackend) and self.workers == 1

    @cached_property
    def watchdog(self) -> watchdog.Watchdog:
        started = watchdog.Watchdog()
        self.callback(started.close)
        return started

    def __str__(self) -> str:
        return f"{self.workers} worker{'' if self.workers == 1 else 's'}"

    def start_early(self) -> None:
        """Let the workers run their imports while this process runs its own imports."""
        # More workers than cores would slow this process down.
        if self._is_local and 1 < self.workers <= joblib.cpu_count():
            self._start_local_workers()

    def results(
        self, work: Iterable[W], meanwhile: Callable[[], object] = lambda: None
    ) -> Iterator[tuple[W, Any]]:
        """Yield each piece of work with its result, as results arrive. `work` is read lazily."""
        work = iter(work)
        if not (first := list(itertools.islice(work, 1))):
            return
        if self._inherited != ProcessState():  # a plugin changed the state as it loaded
            self._stop_local_workers()
        under_way: dict[int, W] = {}
        in_process = self._runs_in_process or getattr(self._backend, "uses_threads", False)

        def calls() -> Iterator[Callable[[], Any]]:
            for number, each in enumerate(itertools.chain(first, work)):
                under_way[number] = each
                yield partial(_numbered, number, each if in_process else _packed(each))

        try:
            with self._calling(calls()) as outcomes:
                meanwhile()
                for number, result in self._until_deadline(iter(outcomes)):
                    yield under_way.pop(number), result
        except BrokenExecutor:
            activities = watchdog.activities(self.watchdog.folder)
            self.watchdog.forget_workers()
            raise WorkerLostError(list(under_way.values()), activities) from None

    def _until_deadline(self, outcomes: Iterator[T]) -> Iterator[T]:
        """Interrupt only the wait for an outcome, never the caller's processing of an outcome."""
        while True:
            with self.deadline.enforced():
                outcome = next(outcomes, None)
            if outcome is None:
                return
            yield outcome

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Call a coverlab function on each item, in processes that can read the local files."""
        calls = [partial(_numbered, i, partial(function, each)) for i, each in enumerate(items)]
        if self.readers > 1 and len(calls) > 1:
            # If a worker dies, perhaps for lack of memory, process the items one at a time here.
            with suppress(BrokenExecutor), self._calling(calls) as outcomes:
                return [result for _, result in sorted(outcomes, key=lambda each: each[0])]
        return [function(each) for each in items]

    @contextmanager
    def _calling(self, calls: Iterable[Callable[[], Any]]) -> Iterator[Iterable[Any]]:
        if self._runs_in_process:
            yield (each() for each in calls)
            return
        if self._is_local:
            self._start_local_workers()
        outcomes = self._parallel(calls)
        try:
            yield outcomes
        except BaseException:
            _cancel(outcomes)
            self._stop_local_workers()
            raise

    def _parallel(self, calls: Iterable[Callable[[], Any]]) -> Iterable[Any]:
        backend, local, threads = self._backend, {}, None
        if not backend.supports_return_generator:
            raise InputError(
                f"joblib's {type(backend).__name__} returns no results until all tasks are done, "
                "so nothing could be stored during the run. Use joblib's default backend, or "
                "`scheduler=`."
            )
        if self._is_local:
            local = {"initializer": _prepare, "initargs": (self.watchdog.folder,)}
            backend, threads = copy.copy(backend), backend.inner_max_num_threads or 1
        with joblib.parallel_config(backend, inner_max_num_threads=threads), _interrupts_blocked():
            parallel = joblib.Parallel(
                max(self.workers, 2),  # with 1, joblib would do a cluster's work locally
                return_as="generator_unordered",
                batch_size=1,
                **local,
            )
            outcomes: Iterable[Any] = parallel((each, (), {}) for each in calls)
        return outcomes

    def _start_local_workers(self) -> None:
        if self._first_call is None:
            self.enter_context(_LOCAL_WORKERS)
            self._inherited, self._first_call = ProcessState(), self._parallel([os.getpid])
            self.callback(self._stop_local_workers)

    def _stop_local_workers(self) -> None:
        """joblib keeps its workers unless a call fails, so cancel the call that was left open."""
        _cancel(self._first_call)
        self._first_call = None


def _cancel(outcomes: object) -> None:
    if isinstance(outcomes, Generator):
        with suppress(CancelledError):
            outcomes.throw(CancelledError())


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Block Ctrl-C in new workers, so that they print no tracebacks. The parent stops them."""
    if sys.platform == "win32":
        yield
        return
    multiprocessing.get_context("spawn").Lock()  # creating the first lock would unblock Ctrl-C
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prepare(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        watchdog.register(folder)
    except FileNotFoundError:  # the parent has already exited
        os._exit(1)
    os.environ.update(ONE_ALLOCATOR, PYTHONFAULTHANDLER=os.environ.get("PYTHONFAULTHANDLER", ""))
    with importing_libraries():
        for name in ("coverlab.runner.tasks", "coverlab.report.scores"):
            importlib.import_module(name)
        importlib.import_module("coverlab.spec.kind").kinds()


def _numbered(number: int, call: Callable[[], R]) -> tuple[int, R]:
    return number, call()


def _packed(work: Runnable) -> Callable[[], Any]:
    modules = {k: v for each in work.user_functions for k, v in each.dependencies.modules.items()}
    try:
        content = (pickled_with_user_code if work.user_functions else cloudpickle.dumps)(work)
    except Exception as error:
        raise InputError(
            f"a plugin cannot be sent to the workers: {error}. Create open files and similar "
            "objects inside the plugin's function, or use --jobs 1."
        ) from None
    return partial(_unpack_and_call, content, core_versions(), modules)


def _unpack_and_call(content: bytes, core: Versions, modules: dict[str, Versions]) -> Any:
    _refuse_if_different(core, core_versions())
    for name, versions in modules.items():
        try:
            module = importlib.import_module(name)
        except ImportError as error:
            raise RunError(f"a worker cannot import {name}: {error}. Install it there.") from None
        _refuse_if_different(versions, versions_of(module))
    try:
        return pickle.loads(content)()
    finally:
        sys.stdout.flush()  # flush a plugin's output, since workers are stopped without warning


def _refuse_if_different(wanted: Versions, installed: Versions) -> None:
    for name, version in wanted.items():
        if installed.get(name) != version:
            raise RunError(
                f"a worker cannot be used: its {name} is {installed.get(name, 'different')}, but "
                f"this process has {version}. Install the same version everywhere, then restart "
                "the workers and this process."
            )
