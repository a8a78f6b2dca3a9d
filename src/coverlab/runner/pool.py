"""Where work is done: any backend of joblib. No statistics are imported, so workers start early.

A Dask cluster has a backend of ours. joblib's own does not serve: it waits for ever for a task that
has killed its workers, and on a cluster of one worker it computes on this machine instead.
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
_MOST_ON_WINDOWS = 60  # processes that one can wait for
_LOCAL_WORKERS = threading.RLock()  # joblib has one set of them for all threads

T = TypeVar("T")
R = TypeVar("R")


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


class DaskBackend(joblib.ParallelBackendBase):  # type: ignore[misc]
    """Tasks carry their plugins and results come back, so no files are shared."""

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
        # We say when the scheduler is lost. Dask would add the tracebacks of its reconnecting.
        logging.getLogger("distributed.client").addFilter(_has_no_traceback)
        self._executor = self._client.get_executor(pure=False)
        self._killed = distributed.KilledWorker

    @property
    def workers(self) -> int:
        with self._explained():
            return int(sum(self._client.nthreads().values()))

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[Future[Any]], None]) -> Any:
        future: Future[Any] = Future()
        try:
            future = self._executor.submit(func)
        except Exception as error:  # raised here, in a callback, it would be dropped
            future.set_exception(error)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        with self._explained():
            return future.result()

    def close(self) -> None:
        with suppress(OSError):  # the scheduler is gone already
            self._client.close(timeout=1)
        logging.getLogger("distributed.client").removeFilter(_has_no_traceback)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (CoverlabError, MemoryError):
            raise
        except self._killed:
            raise BrokenExecutor from None
        except Exception as error:  # Dask has no one type for it
            raise RunError(
                f"the Dask cluster failed ({error!r:.200}): the scheduler was lost, or a worker "
                "lacks this coverlab. What was stored is safe, and the same command carries on."
            ) from None


class Runnable(Protocol):
    @property
    def user_functions(self) -> Sequence["UserFunction"]: ...

    def __call__(self) -> Any: ...


W = TypeVar("W", bound=Runnable)


class WorkerLostError(Exception):
    """A worker died. All the work that was under way is lost with it."""

    def __init__(self, work: list[Any], activities: list[watchdog.Activity]) -> None:
        self.work, self.activities = work, activities


class Pool(ExitStack):
    """So many `jobs`, or a cluster; else what `joblib.parallel_config` says, or else all cores.

    Local workers serve all the studies of a command, and none outlasts it.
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
        # Without being asked for, local workers start only where there is enough for them to do.
        self.is_wanted = bool(jobs or configured) or not self._is_local
        self._first_call: Any = None  # to the local workers, while they run
        self._inherited = ProcessState()
        self.deadline = NEVER  # at which `results` abandons its work, and raises OutOfTime

    @property
    def workers(self) -> int:
        if self._jobs == 1 or not self.is_wanted:
            return 1
        if isinstance(self._backend, DaskBackend):
            return self._backend.workers
        count = int(self._backend.effective_n_jobs(self._jobs))
        return min(count, _MOST_ON_WINDOWS) if sys.platform == "win32" and self._is_local else count

    @property
    def slots(self) -> int:
        """How much work is handed out at once, so that no worker waits for its next."""
        return 1 if self._is_here else 2 * max(self.workers, 1)

    @property
    def readers(self) -> int:
        """How many workers are running that can read this machine's files."""
        return self.workers if self._first_call else 1

    @property
    def is_on_this_machine(self) -> bool:
        return self._is_local or self._is_here

    @property
    def _is_here(self) -> bool:
        return not isinstance(self._backend, DaskBackend) and self.workers == 1

    @cached_property
    def watchdog(self) -> watchdog.Watchdog:
        started = watchdog.Watchdog()
        self.callback(started.close)
        return started

    def __str__(self) -> str:
        return f"{self.workers} worker{'' if self.workers == 1 else 's'}"

    def start_early(self) -> None:
        """Let the workers do their imports while this process does its own."""
        if self._is_local and 1 < self.workers <= joblib.cpu_count():  # more would hold it up
            self._start_local_workers()

    def results(
        self, work: Iterable[W], meanwhile: Callable[[], object] = lambda: None
    ) -> Iterator[tuple[W, Any]]:
        """Yield each piece of work with its result, as they come. `work` is read as needed."""
        work = iter(work)
        if not (first := list(itertools.islice(work, 1))):
            return
        if self._inherited != ProcessState():  # a plugin changed them as it loaded
            self._stop_local_workers()
        under_way: dict[int, W] = {}
        is_here = self._is_here or getattr(self._backend, "uses_threads", False)

        def calls() -> Iterator[Callable[[], Any]]:
            for number, each in enumerate(itertools.chain(first, work)):
                under_way[number] = each
                yield partial(_numbered, number, each if is_here else _packed(each))

        try:
            with self._calling(calls()) as outcomes:
                meanwhile()
                for number, result in self._in_time(iter(outcomes)):
                    yield under_way.pop(number), result
        except BrokenExecutor:
            activities = watchdog.activities(self.watchdog.folder)
            self.watchdog.forget_workers()
            raise WorkerLostError(list(under_way.values()), activities) from None

    def _in_time(self, outcomes: Iterator[T]) -> Iterator[T]:
        """Interrupt only the wait for an outcome, and never what the caller does with one."""
        while True:
            with self.deadline.enforced():
                outcome = next(outcomes, None)
            if outcome is None:
                return
            yield outcome

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Call one of coverlab's functions on each item, where this machine's files can be read."""
        calls = [partial(_numbered, i, partial(function, each)) for i, each in enumerate(items)]
        if self.readers > 1 and len(calls) > 1:
            # If a worker dies, perhaps for lack of memory, they are tried one at a time.
            with suppress(BrokenExecutor), self._calling(calls) as outcomes:
                return [result for _, result in sorted(outcomes, key=lambda each: each[0])]
        return [function(each) for each in items]

    @contextmanager
    def _calling(self, calls: Iterable[Callable[[], Any]]) -> Iterator[Iterable[Any]]:
        if self._is_here:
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
                f"joblib's {type(backend).__name__} returns no result until all are done, so "
                "none could be stored on the way. Use its default backend, or `scheduler=`."
            )
        if self._is_local:
            local = {"initializer": _prepare, "initargs": (self.watchdog.folder,)}
            backend, threads = copy.copy(backend), backend.inner_max_num_threads or 1
        with joblib.parallel_config(backend, inner_max_num_threads=threads), _interrupts_held():
            parallel = joblib.Parallel(
                max(self.workers, 2),  # with one, joblib would do a cluster's work here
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
        """joblib keeps workers for later calls, unless a call fails. So one is left open."""
        _cancel(self._first_call)
        self._first_call = None


def _cancel(outcomes: object) -> None:
    if isinstance(outcomes, Generator):
        with suppress(CancelledError):
            outcomes.throw(CancelledError())


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Start workers deaf to Ctrl-C: the parent stops them, and they print no tracebacks."""
    if sys.platform == "win32":
        yield
        return
    multiprocessing.get_context("spawn").Lock()  # Python's first lock would lift the hold
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prepare(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        watchdog.register(folder)
    except FileNotFoundError:  # the parent is gone already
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
            f"a plugin cannot be sent to the workers: {error}. Open files and the like inside "
            "its function, or use --jobs 1."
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
        sys.stdout.flush()  # what a plugin printed; workers are stopped with no warning


def _refuse_if_different(wanted: Versions, installed: Versions) -> None:
    for name, version in wanted.items():
        if installed.get(name) != version:
            raise RunError(
                f"a worker is refused: its {name} is {installed.get(name, 'another')}, and this "
                f"process's is {version}. Install the same everywhere, and start both again."
            )
