"""A piece of the store: some procedures of consecutive replications of a cell, as Parquet."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from coverlab.core.samples import Samples
from coverlab.spec.cells import Columns
from coverlab.usercode.fingerprint import Inputs

NAME = re.compile(r"(?P<cell>[0-9a-f]{20})-(?P<start>\d+)-(?P<stop>\d+)-[0-9a-f]{16}\.parquet")


@dataclass(frozen=True)
class About:
    """A piece's metadata. Format 1 has none, and format 2 has no times."""

    samples: str = ""  # a digest of the samples
    inputs: Mapping[str, Inputs] = field(default_factory=dict)  # by procedure: what plugins read
    seconds: Mapping[str, float] = field(default_factory=dict)  # by procedure: per replication


@dataclass(frozen=True)
class Piece:
    name: str
    span: range
    columns: Mapping[str, list[str]]  # by procedure
    about: About
    size: int  # in bytes


class SampleDigest:
    """A digest of consecutive samples that does not depend on how they were batched."""

    def __init__(self) -> None:
        self._groups: dict[int, Any] = defaultdict(hashlib.sha256)

    def update(self, samples: Samples) -> None:
        for number, group in enumerate(samples.contents):
            self._groups[number].update(group)
        for values in samples.true_numbers:
            self._groups[-1].update(values)

    def __str__(self) -> str:
        return "".join(each.hexdigest()[:32] for _, each in sorted(self._groups.items()))


def as_table(columns: Columns) -> pa.Table:
    return pa.table(
        {k: pa.array(x, pa.string() if x.dtype == object else None) for k, x in columns.items()}
    )


def encode(results: Mapping[str, Columns], about: About) -> bytes:
    """Write each procedure's columns, named `<procedure>.<column>`."""
    named = {f"{key}.{k}": x for key, columns in results.items() for k, x in columns.items()}
    return as_parquet(as_table(named), about)


def as_parquet(table: pa.Table, about: About) -> bytes:
    texts = [each.name for each in table.schema if each.type == pa.string()]
    sink = pa.BufferOutputStream()
    # Random doubles do not compress, and trying costs more than a cheap method does.
    plain = {"compression": "none", "write_statistics": False, "store_schema": False}
    with pq.ParquetWriter(sink, table.schema, use_dictionary=texts, **plain) as writer:
        writer.write_table(table)
        encoded = {"inputs": json.dumps(about.inputs), "seconds": json.dumps(about.seconds)}
        writer.add_key_value_metadata({"samples": about.samples, **encoded})
    return bytes(sink.getvalue())


def name_for(cell: str, span: range, content: bytes) -> str:
    """Name a piece by its cell, span and checksum, so that damage can be detected."""
    place = f"{cell}-{span.start}-{span.stop}"
    checksum = hashlib.sha256(place.encode())
    checksum.update(content)
    return f"{place}-{checksum.hexdigest()[:16]}.parquet"


def piece_from(name: str, span: range, content: bytes) -> Piece:
    columns: dict[str, list[str]] = {}
    footer = pq.read_metadata(pa.BufferReader(content))
    for column in footer.schema.names:
        columns.setdefault(column.partition(".")[0], []).append(column)
    notes = footer.metadata or {}
    inputs, seconds = (json.loads(notes.get(key, "{}")) for key in (b"inputs", b"seconds"))
    about = About(notes.get(b"samples", b"").decode(), inputs, seconds)
    return Piece(name, span, columns, about, len(content))
