"""Compiling and caching what `compiler` declares. Only this file uses Numba's private names."""

import functools
import hashlib
import os
import pickle
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba import types
from numba.core import caching, compiler, event, registry, serialize
from numba.core.runtime import rtsys
from numba.extending import intrinsic, register_jitable, typeof_impl

from coverlab.kernels.compiler import Emitter, Jitable, Kernel, compiling
from coverlab.kernels.vectors import Array, Value

njit = numba.njit
_KERNELS = Path(__file__).parent


def cached_dispatcher(kernel: Kernel) -> Any:
    function = kernel.function
    dispatcher: Any = njit(nogil=True, no_cfunc_wrapper=True, **kernel.options)(function)
    dispatcher._cache = _Cache(f"{function.__module__}.{function.__qualname__}")
    return dispatcher


@functools.cache
def _type_within_kernels(called: Jitable) -> Any:
    """Register a function that a kernel calls. Without a Python wrapper it compiles faster."""
    if isinstance(called, Emitter):
        registered = _intrinsic(called)
    else:
        registered = register_jitable(no_cfunc_wrapper=True, **called.options)(called.function)
    context = registry.cpu_target.typing_context
    context.refresh()
    return context.resolve_value_type(registered)


typeof_impl.register(Jitable, lambda called, _: _type_within_kernels(called))


def _intrinsic(emitter: Emitter) -> Any:
    dtype, count = emitter.options["returns"], emitter.options["count"]
    returns = numba.from_dtype(dtype) if dtype else types.void
    returns = types.UniTuple(returns, count) if count else returns

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        arguments = [_argument(context, kind, Value(builder, each)) for kind, each in pairs]
        result = emitter(builder, *arguments)
        if count:
            return context.make_tuple(builder, returns, [each.llvm for each in result])
        return result.llvm if dtype else None

    typing = functools.wraps(emitter.function)(lambda _context, *kinds: (returns(*kinds), generate))
    return intrinsic(prefer_literal=True)(typing)


def _argument(context: Any, kind: Any, value: Value) -> Any:
    if isinstance(kind, types.IntegerLiteral):
        return kind.literal_value
    if isinstance(kind, types.BaseTuple):
        return [value.emit("extract_value", i) for i in range(len(kind))]
    if isinstance(kind, types.Array):
        assert kind.is_c_contig
        array = context.make_array(kind)(context, value.builder, value.llvm)
        data, shape = Value(value.builder, array.data), Value(value.builder, array.shape)
        return Array(data, [shape.emit("extract_value", i) for i in range(kind.ndim)])
    return value


def processor() -> tuple[str, str, str]:
    """Return the triple, name and features of the processor that Numba compiles for."""
    return cast(tuple[str, str, str], registry.cpu_target.target_context.codegen().magic_tuple())


@functools.cache
def _cache_folders() -> list[Path]:
    """Return the cache folders for this version of the kernels and this processor, best first."""
    sources = [path.read_bytes() for path in sorted(_KERNELS.glob("*.py"))]
    key = _digest((sources, processor(), numba.__version__, sys.version))
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "coverlab", key)]
    return [_KERNELS / "__pycache__" / key, platformdirs.user_cache_path("coverlab") / key]


def _digest(thing: object) -> str:
    return hashlib.sha256(repr(thing).encode()).hexdigest()[:20]


class _Cache(caching.NullCache):  # type: ignore[misc]
    """A cache with one file per signature, named by a digest of everything the code depends on.

    Numba's own cache misses edits in other files, fails where nothing can be written, and numbers
    its files, so that two processes that compile at once can swap their code.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def _paths(self, signature: Any) -> list[Path]:
        return [folder / f"{self._name}-{_digest(signature)}" for folder in _cache_folders()]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # running compiled code needs only this setup
        for path in self._paths(sig):
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                parts = pickle.loads(path.read_bytes())
                return compiler.CompileResult._rebuild(target_context, *parts)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        for path in self._paths(sig):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                unfinished = path.with_name(uuid.uuid4().hex)
                unfinished.write_bytes(serialize.dumps(cres._reduce()))
                unfinished.replace(path)
                return


class _CompileClock(event.Listener):  # type: ignore[misc]
    """Adds up the processor time that Numba spends on compiling and loading code."""

    _depth, _began = 0, 0.0

    def on_start(self, _: Any) -> None:
        if not self._depth:
            self._began = time.process_time()
        self._depth += 1

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if not self._depth:
            compiling.seconds += time.process_time() - self._began


event.register("numba:compiler_lock", _CompileClock())
