"""The commands for writing a study: `check`, `init` and `list`."""

import json
import shlex
import sys
import textwrap
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Annotated

import typer

from coverlab.cli.common import Replications, Seed, Studies, width
from coverlab.cli.running import plans_of
from coverlab.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from coverlab.core.options import Option
    from coverlab.core.parts import Definition
    from coverlab.spec.plan import Plan

_PACKAGE = Path(__file__).parent.parent
_RESAMPLING_CATEGORIES = ("method", "band")
_TO_COMPARE = {"intervals": "stretched bca", "estimators": "adjusted crude"}  # per starter


def check(studies: Studies, replications: Replications = None, seed: Seed = None) -> None:
    """Check study files for mistakes, and estimate the running time.

    For each study, the command shows the cells, their true values, the expected Monte Carlo error
    and the estimated running time. It stores no results.

    \b
    Example:
      coverlab check costs.yaml
    """
    from coverlab.report.documents import plan_text

    for plan in plans_of(studies, {"replications": replications, "seed": seed}):
        with plan.entered():
            print(plan_text(plan, width()), flush=True)
            _flag_contradictions(plan)


def _flag_contradictions(plan: "Plan") -> None:
    from coverlab.spec.plan import planned_replications

    count = planned_replications(plan.study)
    largest = {str(each.target): each for each in sorted(plan.cells, key=lambda each: each.cell.n)}
    for planned in largest.values():
        is_given = planned.truth.source == "given"
        if is_given and (text := planned.target.contradiction(planned.cell.n, count)):
            print(f"{plan.study.draft.path}: warning: {text}", file=sys.stderr)


def init(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="Give the study this name. The name may include a folder, as in studies/mine.",
        ),
    ],
    estimators: Annotated[
        bool,
        typer.Option(
            "--estimators", help="Write a study that compares estimators instead of intervals."
        ),
    ] = False,
    benchmark: Annotated[
        bool,
        typer.Option(
            "--benchmark",
            help="Write a study that ranks your interval method on 130 populations of real data.",
        ),
    ] = False,
) -> None:
    """Create a starter study and a plugin file to edit.

    The command writes NAME.yaml and NAME_plugin.py, and never overwrites a file. By default, the
    study compares a method from the plugin with three bootstrap intervals.

    \b
    Examples:
      coverlab init mine
      coverlab init --estimators adjustment
    """
    stem = Path(name.removesuffix(".yaml").removesuffix(".yml"))
    if stem.name in ("", "..") or name.endswith("/") or not name.isprintable():
        raise InputError(
            f"{name!r} is not a valid name for a study. Give a name, as in `coverlab init mine`."
        )
    study, plugin = (stem.with_name(stem.name + end) for end in (".yaml", "_plugin.py"))
    if estimators and benchmark:
        raise InputError(
            "the benchmark is for intervals only. Give either --benchmark or --estimators, not "
            "both."
        )
    topic = "benchmark" if benchmark else "estimators" if estimators else "intervals"
    text = Template(_starter(f"{topic}.yaml")).substitute(
        schema=(_PACKAGE / "study.schema.json").resolve().as_uri(),
        title=json.dumps(stem.name, ensure_ascii=False),  # a JSON string is a YAML string
        plugin=json.dumps(plugin.name, ensure_ascii=False),
    )
    _write_new({plugin: _starter(f"{topic}.py.txt"), study: text})
    path = f"./{study}" if str(study).startswith("-") else str(study)
    print(f"Wrote {study} and {plugin}. Next:\n  coverlab run {shlex.quote(path)}")
    if pair := _TO_COMPARE.get(topic):
        print(f"  coverlab compare {shlex.quote(str(Path('results', stem.name)))} {pair}")


def _starter(name: str) -> str:
    return (_PACKAGE / "cli" / "starter" / name).read_text("utf-8")


def _write_new(texts: dict[Path, str]) -> None:
    """Write all the files or none of them. Never overwrite a file."""
    written: list[Path] = []
    try:
        for path, text in texts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                written.append(path)
                file.write(text)
    except OSError as error:
        for each in written:
            each.unlink()
        if isinstance(error, FileExistsError):
            raise InputError(f"{error.filename} already exists. Choose another name.") from None
        raise InputError(f"cannot write {path}: {error.strerror}.") from None


def list_parts(
    what: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME",
            help="List only this category, such as methods, or show the full description of this "
            "part, such as bca.",
        ),
    ] = None,
) -> None:
    """List the populations, estimands, methods and other parts.

    The list shows the name of each part, as it is written in a study file, with its options and a
    short description.

    \b
    Examples:
      coverlab list
      coverlab list populations
      coverlab list bca
    """
    from coverlab.core.options import canonical
    from coverlab.spec.catalogue import Catalogue
    from coverlab.spec.kind import kinds
    from coverlab.spec.study import entry_options_of

    catalogue, word = Catalogue(), canonical(what or "")
    categories = [
        category for category in catalogue.categories if word in ("", category, f"{category}s")
    ]
    for category in categories:
        own = catalogue.own(category)
        print(f"{category.replace('_', ' ').capitalize()}s")
        for definition in own.values():
            print(_entry(definition, definition.summary))
        if others := [each for name, each in catalogue.all(category).items() if name not in own]:
            names = " ".join(
                _signature(each, skip=("loc", "scale")).replace(", ", ",") for each in others
            )
            print(
                _indented(
                    "From scipy.stats. All take `loc`, and the continuous ones also take `scale`:",
                    2,
                )
            )
            print(_indented(names, 6))
        for kind in (each for each in kinds() if each.category == category):
            entry_options = " and ".join(f"`{each.name}`" for each in entry_options_of(kind))
            print(_indented(f"Under `{kind.key}`, each entry also takes {entry_options}.", 2))
        if category in _RESAMPLING_CATEGORIES:
            print(_indented(f"A {category} that resamples also takes `scheme` and `resamples`.", 2))
        print()
    if not categories:
        matches = [
            each for category in catalogue.categories if (each := catalogue.find(category, word))
        ]
        if not matches:
            known = [
                name
                for category in catalogue.categories
                for name in (f"{category}s", *catalogue.all(category))
            ]
            raise InputError(f'there is no part or category "{what}".{did_you_mean(word, known)}')
        print("\n\n".join(_entry(each, " ".join(each.doc.split())) for each in matches))


def _entry(definition: "Definition", text: str) -> str:
    call = _signature(
        definition,
        skip=("scheme", "resamples") if definition.category in _RESAMPLING_CATEGORIES else (),
    )
    return f"{_indented(call, 2)}\n{_indented(text, 6)}"


def _signature(definition: "Definition", skip: tuple[str, ...]) -> str:
    options = [_option(each) for name, each in definition.options.items() if name not in skip]
    return definition.name + (f"({', '.join(options)})" if options else "")


def _option(option: "Option") -> str:
    from coverlab.core.options import REQUIRED, spell
    from coverlab.core.parts import Part

    default = option.default
    if default is REQUIRED or default is None:
        return option.name + (f"={'|'.join(option.choices)}" if option.choices else "")
    return f"{option.name}={default.name if isinstance(default, Part) else spell(default)}"


def _indented(text: str, indent: int) -> str:
    return textwrap.fill(
        text, width(), initial_indent=" " * indent, subsequent_indent=" " * max(indent, 4)
    )
