"""A store: a manifest, and every replication's results in pieces."""

import itertools
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from coverlab.errors import InputError
from coverlab.spec.cells import Columns, Procedure
from coverlab.store import pieces
from coverlab.store.manifest import Manifest
from coverlab.store.pieces import Piece


class Store:
    """Keeps its pieces in memory and writes nothing. A `FolderStore` keeps them in files."""

    folder: Path | None = None  # of the study's results

    def __init__(self) -> None:
        self.damaged: list[str] = []  # pieces found so far whose checksum is wrong
        self._pieces: dict[str, list[Piece]] = {}
        self._contents: dict[str, bytes] = {}

    def __str__(self) -> str:
        return str(self.folder or "the study")

    def locked(self) -> AbstractContextManager[None]:
        """Lock the store against other writers."""
        return nullcontext()

    def manifest(self) -> Manifest | None:
        """Return the manifest that an earlier run saved, if there is one."""
        return None

    def save(self, manifest: Manifest) -> None:
        """Keep a manifest for later runs."""

    def publish(self, files: Mapping[str, bytes]) -> None:
        """Write the study's tables and figures, and remove any others that earlier runs wrote."""

    def published_files(self) -> dict[str, bytes]:
        return {}

    def owns(self, path: Path) -> bool:
        """Whether a path is in the store, or is one of the tables and figures."""
        return False

    def tidy(self) -> None:
        """Remove damaged pieces, and the half-written files of a killed run."""

    def clear(self) -> None:
        """Remove every piece."""
        self._pieces.clear()
        self._contents.clear()

    def pieces(self, cell: str) -> list[Piece]:
        """Return a cell's pieces that are intact."""
        return self._pieces.setdefault(cell, [])

    def only(self, cells: Iterable[str]) -> "Store":
        """Return a store for reading these cells, to send to a worker."""
        part = Store()
        part._pieces = {cell: self.pieces(cell) for cell in cells}
        names = (piece.name for some in part._pieces.values() for piece in some)
        part._contents = {name: self._contents[name] for name in names}
        return part

    def _write(self, name: str, content: bytes) -> None:
        self._contents[name] = content

    def _delete(self, name: str) -> None:
        del self._contents[name]

    def _open(self, name: str) -> pq.ParquetFile:
        return pq.ParquetFile(pa.BufferReader(self._contents[name]))

    def add(self, cell: str, span: range, content: bytes) -> None:
        known, name = self.pieces(cell), pieces.name_for(cell, span, content)
        self._write(name, content)
        if all(each.name != name for each in known):
            known.append(pieces.piece_from(name, span, content))

    def missing(self, cell: str, procedure: str, span: range) -> list[range]:
        """Return the ranges within `span` for which a procedure is not stored."""
        covered = [each for _, each in self._cover(cell, procedure, span)]
        starts = [span.start, *(each.stop for each in covered)]
        stops = [*(each.start for each in covered), span.stop]
        return [gap for gap in map(range, starts, stops) if gap]

    def stored(self, cell: str, procedure: str) -> tuple[range, ...]:
        """Return the ranges of replications for which a procedure is stored."""
        gaps = self.missing(cell, procedure, range(-1, sys.maxsize - 1))
        return tuple(range(one.stop, other.start) for one, other in itertools.pairwise(gaps))

    def seconds(self, cell: str, procedure: str, span: range) -> float:
        """Return the mean processor time of a replication, or NaN if no time was stored."""
        cover = self._cover(cell, procedure, span)
        times = (x.about.seconds.get(procedure, math.nan) * len(used) for x, used in cover)
        return sum(times) / len(span)

    def columns(
        self, cell: str, procedures: Sequence[Procedure], spans: Sequence[range]
    ) -> list[tuple[range, dict[str, Columns]]]:
        """Return the procedures' columns for each of some short spans, as they were computed."""
        files: dict[str, pa.Table] = {}
        by_span = {}
        for span in sorted(spans, key=lambda each: each.start):
            tables = self.read(cell, {each.key: span for each in procedures}, files=files)
            by_span[span] = {
                key: {name: table[name].to_numpy().copy() for name in table.column_names}
                for key, table in tables.items()
            }
        return [(span, by_span[span]) for span in spans]

    def forget(self, cell: str, procedures: Collection[str]) -> None:
        """Remove some procedures from a cell's pieces."""
        for piece in [each for each in self.pieces(cell) if each.columns.keys() & procedures]:
            kept = [
                x for key, names in piece.columns.items() if key not in procedures for x in names
            ]
            if kept:
                table = self._read_piece(piece.name, kept)
                self.add(cell, piece.span, pieces.as_parquet(table, piece.about))
            self.remove(cell, piece)

    def remove(self, cell: str, piece: Piece) -> None:
        self._delete(piece.name)
        self._pieces[cell].remove(piece)

    def read(
        self,
        cell: str,
        spans: Mapping[str, range],
        is_wanted: Callable[[str], object] = bool,
        files: dict[str, pa.Table] | None = None,
    ) -> dict[str, pa.Table]:
        """Return a table for each procedure, with a row for each replication in its span.

        `is_wanted` picks columns by name. `files` keeps the pieces that were read, for the next
        call with the same procedures.
        """
        if any(self.missing(cell, procedure, span) for procedure, span in spans.items()):
            raise InputError(
                f"some results are missing from {self}. Run the study again to restore them."
            )
        covers = {
            procedure: self._cover(cell, procedure, span) for procedure, span in spans.items()
        }
        columns: dict[str, list[str]] = defaultdict(list)
        own: dict[tuple[str, str], list[str]] = {}
        for procedure, cover in covers.items():
            for piece, _ in cover:
                names = [x for x in piece.columns[procedure] if is_wanted(x.partition(".")[2])]
                own[piece.name, procedure] = names
                columns[piece.name] += names
        files = {} if files is None else files
        for name in files.keys() - columns.keys():
            del files[name]
        for name, wanted in columns.items():
            if name not in files or files[name].column_names != wanted:
                files[name] = self._read_piece(name, wanted)
        return {
            procedure: pa.concat_tables(
                (
                    files[piece.name]
                    .select(own[piece.name, procedure])
                    .rename_columns([name.partition(".")[2] for name in own[piece.name, procedure]])
                    .slice(used.start - piece.span.start, len(used))
                    for piece, used in cover
                ),
                promote_options="default",
            )  # format 1 has more columns
            for procedure, cover in covers.items()
        }

    def _cover(self, cell: str, procedure: str, span: range) -> list[tuple[Piece, range]]:
        """Return the pieces that contain a procedure within `span`, each with the range to use."""
        holding = (piece for piece in self.pieces(cell) if procedure in piece.columns)
        cover, reached = [], span.start
        for piece in sorted(holding, key=lambda piece: piece.span.start):
            if used := range(max(reached, piece.span.start), min(piece.span.stop, span.stop)):
                cover.append((piece, used))
                reached = used.stop
        return cover

    def _read_piece(self, name: str, columns: list[str]) -> pa.Table:
        with self._open(name) as file:
            return file.read(columns, use_threads=False)
