"""Running a plugin file, the only code that a study file can name."""

import os
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coverlab.core.memory import keep_last_collections
from coverlab.core.parts import Definition, check_not_covered, definition_of, definitions_in
from coverlab.usercode.calling import USER_CODE, user_traceback
from coverlab.usercode.environment import is_library, modules_under


def plugin_parts(plugin: object, study_folder: Path | None = None) -> list[Definition]:
    """Return the parts that a file defines, or a decorated function's part, or raise ValueError."""
    if definition := definition_of(plugin):
        return [definition]
    if not isinstance(plugin, str | os.PathLike):
        raise ValueError("must be the path of a Python file.")
    path = Path(study_folder or "", plugin)
    try:
        source = path.read_bytes()
    except OSError as error:
        hint = " Paths are relative to the study file." if study_folder else ""
        raise ValueError(f"cannot read {path}: {error.strerror}.{hint}") from None
    return _parts_defined(path, source)


def _parts_defined(path: Path, source: bytes) -> list[Definition]:
    module = types.ModuleType(f"coverlab_plugin_{path.stem}")
    module.__file__ = str(path.resolve())
    keep_last_collections()  # the final collections flush the files that a plugin leaves open
    try:
        with USER_CODE, _temporarily_imported(module, path.resolve().parent):
            exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise ValueError(f"{path} raised an error:\n{user_traceback(error)}") from None
    for each in vars(module).values():
        check_not_covered(each, vars(module).values())
    definitions = list(definitions_in(module))
    if any(each.name == "<lambda>" for each in definitions):
        raise ValueError(f"{path} uses a lambda as a part, but a part needs a name. Use `def`.")
    if not definitions:
        raise ValueError(
            f"{path} defines no part. Put a decorator on each function that the study names, such "
            "as @coverlab.method, @coverlab.estimand or @coverlab.population."
        )
    return definitions


@contextmanager
def _temporarily_imported(module: types.ModuleType, folder: Path) -> Iterator[None]:
    """Let a plugin import the modules in its folder, and unload them all afterwards.

    The next load then sees edits to those modules, and workers receive their functions by value.
    """
    before, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True  # a cached file misses an edit within the same second
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        del sys.modules[module.__name__]
        neighbours = modules_under([folder]).keys() - before  # before the folder leaves the path
        sys.path.remove(str(folder))
        sys.path_importer_cache.pop(str(folder), None)
        for name in [each for each in neighbours if not is_library(sys.modules[each])]:
            del sys.modules[name]
