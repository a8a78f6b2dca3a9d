"""The Python environment of a user's code: its libraries, their versions, and the process's state.

A plugin may change that state as it loads. Each study keeps its own state, and restores the
previous state afterwards.
"""

import functools
import hashlib
import importlib
import os
import platform
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from types import ModuleType

Versions = dict[str, str]

PACKAGE = Path(__file__).parent.parent
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve().parent


def is_library(module: ModuleType | None) -> bool:
    """Whether a module belongs to Python, coverlab or an installed distribution."""
    return module is not None and _library_versions(module) is not None


def versions_of(module: ModuleType) -> Versions:
    """Return the versions of a library and its requirements, or a digest for other code."""
    if (versions := _library_versions(module)) is not None:
        return versions
    file = _file_of(module)
    return {module.__name__: _digest([file])} if file and file.is_file() else {}


@functools.cache
def core_versions() -> Versions:
    """Return the versions of the code that every study uses. Checkouts of coverlab may differ."""
    libraries = ("numpy", "scipy")
    return {
        "python": ".".join(platform.python_version_tuple()[:2]),
        "coverlab": _digest(sorted(PACKAGE.rglob("*.py"), key=Path.as_posix)),
        **{name: importlib.import_module(name).__version__ for name in libraries},
        "numba": metadata.version("numba"),  # from metadata, since Numba is slow to import
    }


def _digest(files: Iterable[Path]) -> str:
    content = b"".join(file.read_bytes() for file in files).replace(b"\r\n", b"\n")
    return f"source {hashlib.sha256(content).hexdigest()[:12]}"


def _file_of(module: ModuleType) -> Path | None:
    file = vars(module).get("__file__")
    return Path(file).absolute() if isinstance(file, str) else None


@functools.cache  # keyed by the loaded module, which an upgrade on disk does not change
def _library_versions(module: ModuleType) -> Versions | None:
    package, file = module.__name__.partition(".")[0], _file_of(module)
    if package == "coverlab" or (
        package in sys.stdlib_module_names
        and (file is None or file.resolve().is_relative_to(_STANDARD_LIBRARY))
    ):
        return {}
    if file is None:
        parent = sys.modules.get(module.__name__.rpartition(".")[0])
        return _library_versions(parent) if parent else None
    for root in filter(file.is_relative_to, (Path(entry).absolute() for entry in sys.path)):
        if root.is_dir():
            owners = _owners(root, root.stat().st_mtime_ns)
            if owner := owners.get(file.relative_to(root).as_posix()) or owners.get(package):
                return _with_requirements(owner)
    return None


@functools.cache
def _owners(root: Path, _changed: int) -> dict[str, metadata.Distribution]:
    """Map each file in an import folder to its distribution. Editable installs own no files."""
    owners: dict[str, metadata.Distribution] = {}
    for each in metadata.distributions(path=[str(root)]):
        if record := each.read_text("RECORD"):  # `files` would take ten times as long
            owners |= {line.partition(",")[0]: each for line in record.splitlines()}
        elif root.name.endswith("-packages"):  # a system's package manager lists only packages
            owners |= dict.fromkeys((each.read_text("top_level.txt") or each.name).split(), each)
    return owners


@functools.cache
def _with_requirements(distribution: metadata.Distribution) -> Versions:
    versions, waiting = Versions(), [distribution]
    for each in waiting:
        if each.name not in versions:
            versions[each.name] = each.version
            needed = (line for line in each.requires or [] if "extra" not in line.partition(";")[2])
            for line in needed:
                waiting += list(metadata.distributions(name=re.split(r"[^\w.-]", line)[0]))[:1]
    return versions


@dataclass(frozen=True)
class ProcessState:
    """The working directory, import path, environment and modules at one moment."""

    folder: Path = field(default_factory=Path.cwd)
    path: list[str] = field(default_factory=lambda: list(sys.path))
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    modules: dict[str, ModuleType] = field(
        default_factory=lambda: sys.modules.copy(), compare=False
    )

    def restore(self) -> None:
        """Restore this state, and unload modules that came from folders added to the path."""
        added = [Path(entry).absolute() for entry in sys.path if entry not in self.path]
        for name in modules_under(added).keys() - self.modules.keys():
            del sys.modules[name]
        sys.modules.update(self.modules)
        sys.path[:] = self.path
        for name in os.environ.keys() - self.environment.keys():
            del os.environ[name]
        os.environ.update(self.environment)
        os.chdir(self.folder)

    @contextmanager
    def entered(self) -> Iterator[None]:
        before = ProcessState()
        self.restore()
        try:
            yield
        finally:
            before.restore()


def modules_under(folders: Iterable[Path]) -> dict[str, ModuleType]:
    """Return the modules loaded from these folders, including packages without `__init__`."""
    places = set(folders)
    packages = set()
    for name, module in sys.modules.copy().items():
        own = getattr(module, "__dict__", {})
        homes = () if "." in name else own.get("__path__") or [own.get("__file__")]
        if any(home and Path(home).absolute().parent in places for home in homes):
            packages.add(name)
    return {k: v for k, v in sys.modules.copy().items() if k.partition(".")[0] in packages}
