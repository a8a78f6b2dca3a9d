"""A digest of all the user's code and data that a function can reach, and of its inputs.

The digest is part of the key under which results are stored. So results are recomputed after an
edit to the function, to a helper that it calls or to a constant that it reads. They are not
recomputed after an edit to a comment, a docstring or another function in the same file. A library
is represented by its version, and any other object by its pickled state. An object that cannot be
pickled is called opaque.

A function's inputs are files and environment variables. Python's audit hook reports each file that
is opened. The file is recorded for the user's functions that are running at that time, so it also
counts for any other function that calls the same cached helper.
"""

import dis
import functools
import hashlib
import inspect
import os
import random
import sys
import threading
import types
from collections import ChainMap
from collections.abc import Container, Iterable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import numpy as np

from coverlab.usercode.environment import Versions, is_library, versions_of
from coverlab.usercode.pickling import Pickler, global_object_reduced, is_users_cache

_ATOMS = {type(None), bool, int, float, complex, str}
_LOCKS = {type(threading.Lock()), type(threading.RLock())}  # they hold no data
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_BOOKKEEPING = {"coverlab_definition", "__dict__", "__weakref__", "__doc__", "__module__"}
Inputs = dict[str, str]  # a digest of each file and variable

_VARIABLE = "environment variable "
_EVENTS = {"open", "os.listdir", "os.scandir", "sqlite3.connect", "ctypes.dlopen"}


_BOOKKEEPING |= {"__firstlineno__", "__slotnames__", "_abc_impl"}
_LOOKUPS_BY_TEXT = {"globals", "eval", "exec"}


@dataclass
class Dependencies:
    """The code and data that a user's function depends on."""

    fingerprint: str = ""
    opaque: set[str] = field(default_factory=set)  # the types of objects that cannot be pickled
    # Random number generators that the user created.
    generators: list[Any] = field(default_factory=list)
    # The modules that a worker must import.
    modules: dict[str, Versions] = field(default_factory=dict)
    codes: set[types.CodeType] = field(default_factory=set)  # of the user's functions
    inputs: Inputs = field(default_factory=dict)  # the environment variables that it names
    # Functions that look up names by string, each with all of its globals.
    namespaces: list[tuple[types.FunctionType, dict[str, Any]]] = field(default_factory=list)


def dependencies_of(function: Any, *things: Any) -> Dependencies:
    dependencies, texts = Dependencies(), set[str]()
    dependencies.fingerprint = _Walk(dependencies, {}, texts).digest((function, *things))
    dependencies.inputs = variables_named(texts)
    if inspect.isfunction(function):  # even if it is a library's
        dependencies.codes.add(function.__code__)
    watch(dependencies.codes)
    return dependencies


@dataclass
class _Walk:
    dependencies: Dependencies
    seen: MutableMapping[int, tuple[int, Any]]  # keeps the objects, so that no id is reused
    texts: set[str]
    count: int = 0

    def digest(self, thing: Any) -> str:
        digest, waiting = hashlib.sha256(), [thing]
        while waiting:
            label, content = self._expand(waiting.pop())
            digest.update(b"%d %d %b" % (len(label), len(content), label))
            waiting += content
        return digest.hexdigest()[:24]

    def _expand(self, thing: Any) -> tuple[bytes, tuple[Any, ...]]:
        """Return a label for an object, and the simpler objects that determine its behaviour."""
        kind = type(thing)
        if kind is str:
            self.texts.add(thing)
        if kind in _ATOMS:
            return (hex(thing) if kind is int else ascii(thing)).encode(), ()
        if kind is bytes:
            return b"b" + thing, ()
        if kind is tuple:
            return b"()", thing
        if id(thing) in self.seen:
            return b"again %d" % self.seen[id(thing)][0], ()
        self.count += 1
        self.seen[id(thing)] = self.count, thing
        try:
            return kind.__name__.encode(), tuple(self._content(thing))
        except Exception:
            self.dependencies.opaque.add(kind.__name__)
            return b"opaque", ()

    def _content(self, thing: Any) -> Any:
        kind = type(thing)
        if kind is list:
            return thing
        if kind is dict:
            return thing.items()
        if kind in (set, frozenset):
            return sorted(thing, key=self._independent_digest)
        if kind in _LOCKS:
            return ()
        if isinstance(thing, types.ModuleType):
            return self._of_module(thing)
        if isinstance(thing, types.CodeType):
            self.dependencies.codes.add(thing)
            names = ascii((thing.co_names, thing.co_varnames, thing.co_freevars))
            gathers = thing.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
            arguments = thing.co_argcount, thing.co_kwonlyargcount, gathers
            return *_steps(thing), thing.co_exceptiontable, names, arguments
        if kind is types.FunctionType:
            return self._of_function(thing)
        if isinstance(thing, type):
            home = sys.modules.get(thing.__module__)
            if is_library(home) and "<locals>" not in thing.__qualname__:
                return home, thing.__qualname__
            return kind, thing.__bases__, _attributes(vars(thing))
        return self._of_instance(thing)

    def _independent_digest(self, thing: Any) -> str:
        return _Walk(Dependencies(), ChainMap({}, self.seen), set(), self.count).digest(thing)

    def _of_module(self, module: types.ModuleType) -> tuple[Any, ...]:
        if is_library(module) or not str(vars(module).get("__file__") or ".py").endswith(".py"):
            return module.__name__, *sorted(self._imported_by_workers(module).items())
        return _attributes({k: v for k, v in vars(module).items() if not k.startswith("__")})

    def _imported_by_workers(self, module: types.ModuleType) -> Versions:
        if versions := versions_of(module):
            self.dependencies.modules[module.__name__] = versions
        return versions

    def _of_function(self, function: types.FunctionType) -> tuple[Any, ...]:
        namespace = function.__globals__
        home = sys.modules.get(namespace.get("__name__", ""))  # `wraps` overwrites `__module__`
        if is_library(home) and vars(home).get(function.__qualname__) is function:
            return home, function.__qualname__
        state = function.__defaults__, function.__kwdefaults__, function.__closure__
        if is_library(home):
            return home, function.__code__.co_qualname, *state, vars(function).get("__wrapped__")
        names = _global_names(function.__code__)
        if names & _LOOKUPS_BY_TEXT:
            everything = {k: v for k, v in namespace.items() if not k.startswith("__")}
            self.dependencies.namespaces.append((function, everything))
            names = frozenset(everything)
        reads = tuple((name, namespace.get(name)) for name in sorted(names))
        return (
            function.__code__,
            *state,
            reads,
            _attributes(vars(function)),
            *self._imports(function),
        )

    def _imports(self, function: types.FunctionType) -> Iterator[types.ModuleType]:
        for level, names, name in _import_statements(function.__code__):
            with suppress(Exception, SystemExit):  # the error is raised when the function runs
                module = __import__(name, function.__globals__, None, names, level)
                self._imported_by_workers(module)
                yield module

    def _of_instance(self, thing: Any) -> tuple[Any, ...]:
        kind = type(thing)
        if reduced := global_object_reduced(thing):
            return tuple(reduced)
        if isinstance(thing, _GENERATORS):
            self.dependencies.generators.append(thing)
        if kind.__module__.startswith("numba.") and hasattr(thing, "__wrapped__"):
            return thing.__wrapped__, getattr(thing, "targetoptions", None)  # its pickle is random
        reducer = Pickler.dispatch_table.get(kind)
        reduced = reducer(thing) if reducer else thing.__reduce_ex__(4)
        if isinstance(reduced, str):  # a global's name: compiled code, or a wrapper such as a cache
            wrapped = getattr(thing, "__wrapped__", None)
            if is_users_cache(thing):  # the cache may have a file's earlier contents
                thing.cache_clear()
            return reduced, wrapped or sys.modules[getattr(thing, "__module__", kind.__module__)]
        items = (tuple(each) if isinstance(each, Iterator) else each for each in reduced)
        # A user's class may have attributes that its base class does not pickle.
        own = None if is_library(sys.modules.get(kind.__module__)) else object.__getstate__(thing)
        return kind, *items, own


def _attributes(namespace: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(item for item in namespace.items() if item[0] not in _BOOKKEEPING)


@functools.cache
def _steps(code: types.CodeType) -> tuple[bytes, tuple[Any, ...]]:
    """Return the instructions, and the constants that they use. This excludes the docstring."""
    steps = list(dis.get_instructions(code))
    plain = [(x.opcode, None if x.opcode in dis.hasconst else x.arg) for x in steps]
    constants = tuple(code.co_consts[x.arg or 0] for x in steps if x.opcode in dis.hasconst)
    return ascii(plain).encode(), constants


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _instructions(inner)


@functools.cache
def _global_names(code: types.CodeType) -> frozenset[str]:
    loads = ("LOAD_GLOBAL", "LOAD_NAME")
    return frozenset(each.argval for each in _instructions(code) if each.opname in loads)


@functools.cache
def _import_statements(code: types.CodeType) -> list[tuple[Any, ...]]:
    """Return each import's level, imported names and module."""
    steps = list(_instructions(code))
    places = (i for i, each in enumerate(steps) if each.opname == "IMPORT_NAME")
    return [tuple(each.argval for each in steps[i - 2 : i + 1]) for i in places]


_EVENTS |= {"subprocess.Popen", "tempfile.mkdtemp"}
_WRITING = os.O_WRONLY | os.O_CREAT
# These read code, which is fingerprinted.
_READS_CODE = ("coverlab", "importlib", "linecache", "numba")

_read: dict[CodeType, Inputs] = {}
_written: set[Path] = set()  # files and temporary folders that are outputs, not inputs


def watch(codes: Iterable[CodeType]) -> None:
    """Record what these functions open from now on. Forget earlier reads of changed files."""
    _install_hook()
    _written.clear()
    for code in codes:
        _read[code] = {k: x for k, x in _read.get(code, {}).items() if x == _file_digest(k)}


def files_read(codes: Iterable[CodeType]) -> Inputs:
    return {k: x for code in codes for k, x in _read[code].items() if not _is_written(k)}


def variables_named(texts: Container[str]) -> Inputs:
    """Return the environment variables named in `texts`, in full or up to an underscore."""
    variables = {}
    for name, value in os.environ.items():
        prefixes = (name[: i + 1] for i, letter in enumerate(name) if i and letter == "_")
        if name != "_" and any(each in texts for each in (name, *prefixes)):  # a shell sets `_`
            variables[_VARIABLE + name] = _digest(value)
    return variables


def first_change(recorded: Inputs, now: Inputs) -> str | None:
    """Name an input that has changed. `now` has the variables that the code currently names."""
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
    # A number is the descriptor of a file that is already open.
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
