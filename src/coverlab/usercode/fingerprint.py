"""A digest of all the user's code and data that a function can reach.

It is part of the key under which results are stored. So editing a function, a helper that it
calls or a constant that it reads recomputes its results, while editing a comment, a docstring or
another function in the same file does not. Libraries count by their versions. Any other object
counts by what pickling would keep of it, and one that cannot be pickled is opaque.
"""

import dis
import functools
import hashlib
import inspect
import random
import sys
import threading
import types
from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coverlab.usercode.inputs import Inputs, variables_named, watch
from coverlab.usercode.libraries import Versions, is_library, versions_of
from coverlab.usercode.pickling import Pickler, global_object_reduced, is_users_cache

_ATOMS = {type(None), bool, int, float, complex, str}
_LOCKS = {type(threading.Lock()), type(threading.RLock())}  # they hold no data
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_BOOKKEEPING = {"coverlab_definition", "__dict__", "__weakref__", "__doc__", "__module__"}
_BOOKKEEPING |= {"__firstlineno__", "__slotnames__", "_abc_impl"}
_LOOKUPS_BY_TEXT = {"globals", "eval", "exec"}


@dataclass
class Dependencies:
    """The code and data that a user's function depends on."""

    fingerprint: str = ""
    opaque: set[str] = field(default_factory=set)  # the types of objects that cannot be pickled
    generators: list[Any] = field(default_factory=list)  # of random numbers, made by the user
    modules: dict[str, Versions] = field(default_factory=dict)  # that a worker must import
    codes: set[types.CodeType] = field(default_factory=set)  # of the user's functions
    inputs: Inputs = field(default_factory=dict)  # the environment variables that it names
    # Functions that look names up by text, each with all of its globals.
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
    seen: MutableMapping[int, tuple[int, Any]]  # objects are held, so that no id is used again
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
        """Return a label for a thing, and the simpler things that decide its behaviour."""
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
            if is_users_cache(thing):  # it may hold a file's earlier contents
                thing.cache_clear()
            return reduced, wrapped or sys.modules[getattr(thing, "__module__", kind.__module__)]
        items = (tuple(each) if isinstance(each, Iterator) else each for each in reduced)
        # A class of the user's may keep attributes that its base does not pickle.
        own = None if is_library(sys.modules.get(kind.__module__)) else object.__getstate__(thing)
        return kind, *items, own


def _attributes(namespace: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(item for item in namespace.items() if item[0] not in _BOOKKEEPING)


@functools.cache
def _steps(code: types.CodeType) -> tuple[bytes, tuple[Any, ...]]:
    """Return the instructions, and the constants that they use. A docstring is not among those."""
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
    """Return each import's level, the names that it takes, and its module."""
    steps = list(_instructions(code))
    places = (i for i, each in enumerate(steps) if each.opname == "IMPORT_NAME")
    return [tuple(each.argval for each in steps[i - 2 : i + 1]) for i in places]
