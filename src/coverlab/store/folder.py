"""The `store/` folder: a manifest, and every replication's results in checksummed pieces."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from coverlab.errors import InputError, RunError
from coverlab.store import pieces
from coverlab.store.base import Store
from coverlab.store.manifest import FORMAT, Manifest, migrated
from coverlab.store.pieces import Piece

SHARDS = "shards"  # a subfolder of a study's folder, with a folder of results for each shard
_UNFINISHED = ".coverlab-part"


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that it appears whole or not at all."""
    unfinished = path.with_name(path.name + _UNFINISHED)
    try:
        with _os_errors_reported("write", path):
            path.parent.mkdir(exist_ok=True)
            unfinished.write_bytes(content)
            unfinished.replace(path)
    finally:
        with suppress(OSError):
            unfinished.unlink()


def _remove(path: Path) -> None:
    with _os_errors_reported("remove", path):
        path.unlink(missing_ok=True)


@contextmanager
def _os_errors_reported(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = (
            "Close any program that has it open"
            if isinstance(error, PermissionError)
            else "Fix the problem"
        )
        raise RunError(
            f"cannot {verb} {path}: {error.strerror}. {fix}, and run the same command again. The "
            "stored results are safe."
        ) from None


def _content_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None


class FolderStore(Store):
    folder: Path

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self._folder = folder.absolute()  # a plugin may change the working directory
        self._root = self._folder / "store"
        self._pieces_folder = self._root / "replications"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when the process ends, even after a crash."""
        lock = FileLock(self._root / "lock", timeout=0)
        try:
            self._pieces_folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            message = f"another run is writing to {self.folder}. Wait for it, or use another --out."
            raise InputError(message) from None
        except OSError as error:
            raise InputError(f"cannot write to {self.folder}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def manifest(self) -> Manifest | None:
        """Return the manifest, or None if it is missing or damaged. Reject a newer format."""
        try:
            content = json.loads((self._root / "manifest.json").read_bytes())
        except (OSError, ValueError):
            return None
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"{self.folder} contains a store of format {version}, but this version of coverlab "
                f"reads only formats up to {FORMAT}. Upgrade coverlab, or use another --out."
            )
        try:
            return Manifest.model_validate(migrated(content))
        except (ValueError, LookupError, TypeError, AttributeError):
            return None

    def save(self, manifest: Manifest) -> None:
        write_atomically(self._root / "manifest.json", manifest.model_dump_json(indent=1).encode())

    def only(self, cells: Iterable[str]) -> Store:
        part = FolderStore(self._folder)
        part._pieces = {cell: self.pieces(cell) for cell in cells}  # already checked
        return part

    def tidy(self) -> None:
        for path in [*self._root.rglob(f"*{_UNFINISHED}"), *self._folder.glob(f"*{_UNFINISHED}")]:
            _remove(path)
        for name in self.damaged:
            _remove(self._pieces_folder / name)

    def clear(self) -> None:
        """Remove every piece, but no other file."""
        for names in self._names.values():
            for name in names:
                _remove(self._pieces_folder / name)
        self._names.clear()
        super().clear()

    def publish(self, files: Mapping[str, bytes]) -> None:
        earlier = self._published()
        self._record([*earlier, *files])  # first, so that an interruption leaves no unlisted files
        for name in earlier:
            if name not in files:
                _remove(self._folder / name)
        for name, content in files.items():
            write_atomically(self._folder / name, content)
        self._record(files)

    def published_files(self) -> dict[str, bytes]:
        return {name: _content_of(self._folder / name) for name in self._published()}

    def owns(self, path: Path) -> bool:
        published = {(self._folder / name).resolve() for name in self._published()}
        return path.resolve() in published or path.resolve().is_relative_to(self._root.resolve())

    def _published(self) -> list[str]:
        try:
            names = (self._root / "published.txt").read_text("utf-8", "replace").splitlines()
        except FileNotFoundError:
            return []
        inside = self._folder.resolve()
        paths = {name: self._folder / name for name in names if name.isprintable()}
        return [k for k, v in paths.items() if v.is_file() and v.resolve().is_relative_to(inside)]

    def _record(self, names: Iterable[str]) -> None:
        write_atomically(
            self._root / "published.txt", "".join(f"{name}\n" for name in names).encode()
        )

    @cached_property
    def _names(self) -> dict[str, dict[str, range]]:
        """The pieces' names and spans, by cell."""
        names: dict[str, dict[str, range]] = defaultdict(dict)
        for path in sorted(self._pieces_folder.glob("*.parquet")):
            if match := pieces.NAME.fullmatch(path.name):
                names[match["cell"]][path.name] = range(int(match["start"]), int(match["stop"]))
        return names

    def pieces(self, cell: str) -> list[Piece]:
        if cell not in self._pieces:
            self._pieces[cell] = []
            for name, span in self._names[cell].items():
                path = self._pieces_folder / name
                content = _content_of(path) if path.is_file() else b""  # it may be a broken link
                if pieces.name_for(cell, span, content) == name:
                    self._pieces[cell].append(pieces.piece_from(name, span, content))
                else:
                    self.damaged.append(name)
        return self._pieces[cell]

    def copy_to(self, other: Store, cells: Iterable[str]) -> None:
        """Copy to another store the pieces of these cells that it does not have."""
        for cell in cells:
            known = {piece.name for piece in other.pieces(cell)}
            for piece in (each for each in self.pieces(cell) if each.name not in known):
                other.add(cell, piece.span, _content_of(self._pieces_folder / piece.name))

    def _write(self, name: str, content: bytes) -> None:
        write_atomically(self._pieces_folder / name, content)

    def _delete(self, name: str) -> None:
        _remove(self._pieces_folder / name)

    def _open(self, name: str) -> pq.ParquetFile:
        try:
            return pq.ParquetFile(self._pieces_folder / name)
        except FileNotFoundError:
            raise InputError(
                f"these results are no longer in {self.folder}: a later run replaced them, or they "
                "were deleted. Give each study its own `name`, and run this study again."
            ) from None
