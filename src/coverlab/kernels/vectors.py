"""Writing LLVM vector code with Python's operators, for loops that Numba does not vectorise.

A function under `@emitter` runs once, while the kernel that calls it is compiled. Its operators
emit instructions, a `for` statement in it is unrolled, and `with loop(...)` emits a real loop.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from coverlab.kernels.compiler import Emitter

LANES = 8  # words or floats in a 512-bit vector
PAGE = 16  # entries that one AVX-512 permutation picks from
WORDS, FLOATS = ir.VectorType(ir.IntType(64), LANES), ir.VectorType(ir.DoubleType(), LANES)
_INT = ir.IntType(32)


def _operator(for_integers: str, for_floats: str = "") -> Callable[["Value", Any], "Value"]:
    return lambda x, y: x.emit(for_floats if x.is_float else for_integers, x.like(y))


def _comparison(relation: str) -> Callable[["Value", Any], "Value"]:
    def compare(left: "Value", right: Any) -> "Value":
        emit = left.builder.fcmp_ordered if left.is_float else left.builder.icmp_unsigned
        return Value(left.builder, emit(relation, left.llvm, left.like(right).llvm))

    return compare


@dataclass
class Value:
    """A number or a vector in compiled code. Integers are unsigned."""

    builder: Any
    llvm: Any

    __add__, __sub__ = _operator("add", "fadd"), _operator("sub", "fsub")
    __mul__, __lshift__, __rshift__ = _operator("mul", "fmul"), _operator("shl"), _operator("lshr")
    __truediv__ = _operator("udiv", "fdiv")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lt__, __le__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">=")

    @property
    def is_float(self) -> bool:
        return isinstance(getattr(self.llvm.type, "element", self.llvm.type), ir.DoubleType)

    def emit(self, instruction: str, *operands: Any) -> "Value":
        """Apply a method of llvmlite's builder, with this value as its first operand."""
        rest = [each.llvm if isinstance(each, Value) else each for each in operands]
        return Value(self.builder, getattr(self.builder, instruction)(self.llvm, *rest))

    def like(self, other: Any) -> "Value":
        """Give a constant this value's type, or repeat a number in each of its lanes."""
        kind = self.llvm.type
        if not isinstance(other, Value):
            return Value(self.builder, kind(float(other) if self.is_float else int(other)))
        if other.llvm.type == kind:
            return other
        first = self.emit("insert_element", other, _INT(0))
        return first.shuffle(first, [0] * kind.count)

    def view(self, kind: Any) -> "Value":
        return self.emit("bitcast", kind)

    def shuffle(self, other: "Value", places: Iterable[int]) -> "Value":
        """Pick lanes from this vector followed by the other."""
        picks = list(places)
        return self.emit("shuffle_vector", other, ir.VectorType(_INT, len(picks))(picks))

    def avx512(self, name: str, *operands: "Value") -> "Value":
        """Call an AVX-512 intrinsic whose first operand and result have this value's type."""
        arguments = [each.llvm for each in (self, *operands)]
        signature = ir.FunctionType(self.llvm.type, [each.type for each in arguments])
        function = self.builder.module.declare_intrinsic(f"llvm.x86.avx512.{name}", fnty=signature)
        return Value(self.builder, self.builder.call(function, arguments))


class Variable:
    """A value that changes in a loop. LLVM keeps it in a register."""

    def __init__(self, initial: Value) -> None:
        with initial.builder.goto_entry_block():
            self._slot = Value(initial.builder, initial.builder.alloca(initial.llvm.type))
        self.value = initial

    @property
    def value(self) -> Value:
        return self._slot.emit("load")

    @value.setter
    def value(self, new: Value) -> None:
        new.emit("store", self._slot)


@dataclass
class Array:
    """A contiguous array, whose offsets count its elements in memory order."""

    data: Value
    shape: list[Value]

    def _address(self, offset: Value | int, kind: Any) -> Value:
        return self.data.emit("gep", [self.shape[0].like(offset).llvm]).view(kind.as_pointer())

    def load(self, offset: Value | int, kind: Any) -> Value:
        return self._address(offset, kind).emit("load", "", 1)  # no name, and no alignment

    def store(self, offset: Value | int, value: Value) -> None:
        value.emit("store", self._address(offset, value.llvm.type), 1)

    @classmethod
    def on_stack(cls, like: Value, element: Any, size: int) -> "Array":
        with like.builder.goto_entry_block():
            data = like.builder.alloca(element, size)
            data.align = 64
        return cls(Value(like.builder, data), [like.like(size)])


def lanes_of(vector: Value) -> list[Value]:
    return [vector.emit("extract_element", _INT(i)) for i in range(vector.llvm.type.count)]


def folded(vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
    """Combine a vector's two halves repeatedly, until one number remains."""
    size = vector.llvm.type.count
    while size := size // 2:
        vector = combine(*(vector.shuffle(vector, range(x, x + size)) for x in (0, size)))
    return lanes_of(vector)[0]


def vector_of(numbers: Sequence[Value]) -> Value:
    vector = Value(numbers[0].builder, ir.VectorType(numbers[0].llvm.type, len(numbers))(None))
    for lane, number in enumerate(numbers):
        vector = vector.emit("insert_element", number, _INT(lane))
    return vector


@contextmanager
def loop(stop: Value, start: int = 0, step: int = 1) -> Iterator[Value]:
    """Emit a loop over `range(start, stop, step)`."""
    builder, index = stop.builder, Variable(stop.like(start))
    test, body, end = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    (index.value < stop).emit("cbranch", body, end)
    builder.position_at_end(body)
    yield index.value
    index.value += step
    builder.branch(test)
    builder.position_at_end(end)


def cases(value: Value, options: Iterable[int]) -> Iterator[int]:
    """Emit the body of a `for` once for each option, to run where `value` equals it."""
    for option in options:
        with value.builder.if_then(_comparison("==")(value, option).llvm):
            yield option


def emitter(returns: Any = None, count: int = 0) -> Callable[[Callable[..., Any]], Emitter]:
    """Let kernels call `function(builder, ...)`, without the builder.

    The function receives an array as an `Array`, a tuple as a list, a literal integer as an `int`,
    and any other number as a `Value`. It returns nothing, a `Value` of dtype `returns`, or a list
    of `count` such values.
    """
    return functools.partial(Emitter, returns=returns, count=count)


@emitter(np.int64)
def count_bits(_builder: Any, word: Value) -> Value:
    return word.emit("ctpop")


@emitter(np.uint64)
def trailing_zeros(_builder: Any, word: Value) -> Value:
    return word.emit("cttz", ir.IntType(1)(False))
