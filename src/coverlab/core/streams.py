"""Random streams, named by their purpose and never by the process or method that uses them."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np

from coverlab.core.arrays import Flags, Floats, Indices, Ints, Words
from coverlab.kernels import generator

Key = tuple[str | int, ...]


def digest(*key: object) -> bytes:
    """Hash a key. JSON separates its items, so (7, 1) differs from (7, 1, 0) and from (71,)."""
    return hashlib.sha256(json.dumps(key).encode()).digest()


def numpy_generator(*key: object) -> np.random.Generator:
    """Return the NumPy generator of a key. Creating one takes microseconds: use one per block."""
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest(*key), "little")))


@dataclass(frozen=True)
class Streams:
    """Many independent SplitMix64 streams, each with a 128-bit key."""

    keys: Words  # (streams, 2): seed and increment

    @classmethod
    def named(cls, *key: object) -> "Streams":
        """Return the single stream of a key, from which child streams are derived."""
        keys = np.frombuffer(digest(*key), dtype="<u8", count=2).astype(np.uint64)
        keys[1] |= np.uint64(1)
        return cls(keys.reshape(1, 2))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice | Ints | Flags) -> "Streams":
        return Streams(self.keys[rows])

    def children(self, span: range) -> "Streams":
        """Return these children of each stream, parent by parent.

        Children are derived from their parent's words, so either draw from a stream or split it,
        never both.
        """
        out = np.empty((len(self), len(span), 2), np.uint64)
        generator.fill_children(self.keys, span.start, out)
        return Streams(out.reshape(-1, 2))

    def child(self, number: int) -> "Streams":
        return self.children(range(number, number + 1))

    def indices(self, span: range, size: int, bound: int) -> Indices:
        """Return (streams, span, size) whole numbers below `bound`, for the resamples in `span`."""
        out = np.empty((len(self), len(span) * size), np.uint32)
        generator.fill_indices(self.keys, span.start * size, bound, out)
        return out.reshape(len(self), len(span), size)

    def uniforms(self, span: range, size: int) -> Floats:
        """Return (streams, span, size) uniform numbers strictly between 0 and 1."""
        values = generator.uniforms(self.keys, span.start * size, len(span) * size)
        return values.reshape(len(self), len(span), size)
