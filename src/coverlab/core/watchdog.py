"""A small process that kills the workers when their parent has ended, for any reason.

A thread in each worker could not do this, because compiled code that hangs keeps the interpreter's
lock. For the same reason, each process writes what it is computing to a file, which can be read
after a crash.
"""

import mmap
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_RECORD_BYTES = 1024
_GRACE_SECONDS = 4  # for the parent to act on a signal
_ENDING = threading.Lock()
_records: list[mmap.mmap] = []  # this process's record, if the process is watched


class Activity(NamedTuple):
    what: str
    span: range = range(0)

    def __str__(self) -> str:
        first, last = self.span.start + 1, self.span.stop
        which = f"replication {first}" if first == last else f"replications {first} to {last}"
        return f"{self.what}, {which}" if self.span else self.what


@contextmanager
def recorded(activity: Activity) -> Iterator[None]:
    """Record what this process is computing. After an exception, the record is kept."""
    _write(f"{activity.span.start} {activity.span.stop} {activity.what}")
    yield
    _write("")


def _write(text: str) -> None:
    for record in _records:
        record[:] = text.encode(errors="replace")[:_RECORD_BYTES].ljust(_RECORD_BYTES)


def register(folder: Path) -> None:
    """Register this process with the watchdog that owns this folder."""
    with (folder / _name_of(psutil.Process())).open("w+b", buffering=0) as file:
        file.write(b" " * _RECORD_BYTES)
        _records[:] = [mmap.mmap(file.fileno(), _RECORD_BYTES)]


def _name_of(process: psutil.Process) -> str:
    return f"{process.pid}-{process.create_time():.0f}"  # the system reuses process ids


def activities(folder: Path) -> list[Activity]:
    """Return what the watched processes are computing, or were computing when they ended."""
    texts = (path.read_text("utf-8", "replace").strip() for path in sorted(folder.iterdir()))
    fields = (text.split(" ", 2) for text in texts if text)
    return [Activity(what, range(int(start), int(stop))) for start, stop, what in fields]


def activity_report(folder: Path) -> str:
    return "".join(f"\nIt was computing {each}." for each in activities(folder))


class Watchdog:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="coverlab-"))
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,  # so that Ctrl-C does not reach it
        )

    @contextmanager
    def watching_this_process(self) -> Iterator[None]:
        """Also watch this process: report where it crashed, and kill it if it ignores a signal."""
        assert self._process.stdin is not None
        register(self.folder)
        if sys.platform != "win32":
            os.set_blocking(self._process.stdin.fileno(), False)
            signal.set_wakeup_fd(self._process.stdin.fileno())
        try:
            yield
        except KeyboardInterrupt as interruption:
            interruption.add_note(activity_report(self.folder))
            raise
        finally:
            signal.set_wakeup_fd(-1)
            _records.pop().close()

    def forget_workers(self) -> None:
        for path in self.folder.iterdir():
            if path.name != _name_of(psutil.Process()):
                path.unlink()

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)


def _watch(folder: Path) -> None:
    """Standard input delivers the parent's signal numbers, and closes when the parent ends."""
    while received := os.read(0, 64):
        if {signal.SIGINT, signal.SIGTERM} & set(received):
            threading.Timer(_GRACE_SECONDS, _end_all, [folder]).start()
    _end_all(folder)


def _end_all(folder: Path) -> None:
    _ENDING.acquire()
    with suppress(OSError):  # if the system allows the rename, no more workers can register
        folder = folder.rename(f"{folder}-ended")
    with suppress(OSError):
        if running := activity_report(folder):
            print(f"\ncoverlab stopped abruptly.{running}", file=sys.stderr, flush=True)
    for path in folder.iterdir():
        with suppress(psutil.Error):
            process = psutil.Process(int(path.name.partition("-")[0]))
            if _name_of(process) == path.name:
                process.kill()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    _watch(Path(sys.argv[1]))
