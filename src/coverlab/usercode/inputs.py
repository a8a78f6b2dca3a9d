"""What a user's code reads from outside itself: files, and environment variables.

Python's audit hook shows each file that is opened. It is recorded for the user's functions that
are then running, and so also counts for another function that calls the same cached helper.
"""

import functools
import hashlib
import os
import sys
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

Inputs = dict[str, str]  # a digest of each file and variable

_VARIABLE = "environment variable "
_EVENTS = {"open", "os.listdir", "os.scandir", "sqlite3.connect", "ctypes.dlopen"}
_EVENTS |= {"subprocess.Popen", "tempfile.mkdtemp"}
_WRITING = os.O_WRONLY | os.O_CREAT
_READS_CODE = ("coverlab", "importlib", "linecache", "numba")  # which the fingerprint covers

_read: dict[CodeType, Inputs] = {}
_written: set[Path] = set()  # files and temporary folders, which hold results and not inputs


def watch(codes: Iterable[CodeType]) -> None:
    """Record what these functions open from now on. Forget earlier reads of changed files."""
    _install_hook()
    _written.clear()
    for code in codes:
        _read[code] = {k: x for k, x in _read.get(code, {}).items() if x == _file_digest(k)}


def files_read(codes: Iterable[CodeType]) -> Inputs:
    return {k: x for code in codes for k, x in _read[code].items() if not _is_written(k)}


def variables_named(texts: Container[str]) -> Inputs:
    """Return the environment variables that some texts name, whole or up to an underscore."""
    variables = {}
    for name, value in os.environ.items():
        prefixes = (name[: i + 1] for i, letter in enumerate(name) if i and letter == "_")
        if name != "_" and any(each in texts for each in (name, *prefixes)):  # a shell sets `_`
            variables[_VARIABLE + name] = _digest(value)
    return variables


def first_change(recorded: Inputs, now: Inputs) -> str | None:
    """Name an input that is no longer as recorded. `now` has the variables that are named now."""
    variables = {name for name in (*recorded, *now) if name.startswith(_VARIABLE)}
    changed = [name for name in variables if recorded.get(name) != now.get(name)]
    changed += [f"file {x}" for x in recorded.keys() - variables if recorded[x] != _file_digest(x)]
    return min(changed, default=None)


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_record)


def _record(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not (readers := list(_records_of_callers(sys._getframe().f_back))):
        return
    names = [arguments[0] or ""]
    if event == "subprocess.Popen":  # such as a script for R
        names = list(filter(os.path.isfile, arguments[1]))
    # A number stands for a file that is open already.
    for path in (str(Path(os.fsdecode(each))) for each in names if not isinstance(each, int)):
        if event == "tempfile.mkdtemp" or (event == "open" and arguments[2] & _WRITING):
            _written.add(Path(path).absolute())
        elif not _is_written(path):
            now = _file_digest(path)
            for files in readers:
                files[path] = now if files.get(path, now) == now else "changed during the run"


def _is_written(name: str) -> bool:
    path = Path(name).absolute()
    return not _written.isdisjoint([path, *path.parents])


def _records_of_callers(frame: FrameType | None) -> Iterator[Inputs]:
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] not in _READS_CODE:
        if frame.f_code in _read:
            yield _read[frame.f_code]
        frame = frame.f_back


def _digest(thing: object) -> str:
    return hashlib.sha256(ascii(thing).encode()).hexdigest()[:16]


def _file_digest(name: str) -> str:
    try:
        status = Path(name).stat()
        version = status.st_ino, status.st_ctime_ns, status.st_mtime_ns
        return _content_digest(Path(name), status.st_size, version)
    except (OSError, ValueError):
        return "absent"


@functools.lru_cache(4096)
def _content_digest(path: Path, size: int, _version: object) -> str:
    if path.is_dir():
        return _digest(sorted(each.name for each in path.iterdir()))
    if not size:  # or a device or a pipe, which must not be read
        return "empty"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
