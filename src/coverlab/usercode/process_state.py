"""What a plugin may set up as it loads. Each study keeps its own, and leaves none behind."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType


@dataclass(frozen=True)
class ProcessState:
    """The working directory, import path, environment and modules when this was created."""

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
    """Return the modules that were found in these folders, packages without `__init__` too."""
    places = set(folders)
    packages = set()
    for name, module in sys.modules.copy().items():
        own = getattr(module, "__dict__", {})
        homes = () if "." in name else own.get("__path__") or [own.get("__file__")]
        if any(home and Path(home).absolute().parent in places for home in homes):
            packages.add(name)
    return {k: v for k, v in sys.modules.copy().items() if k.partition(".")[0] in packages}
