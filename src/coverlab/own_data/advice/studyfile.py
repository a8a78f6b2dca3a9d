"""The study behind some advice, as a file that the user can read, change and run."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from coverlab.core.parts import Part, definition_of
from coverlab.errors import InputError
from coverlab.own_data.advice.design import Design, Effort
from coverlab.own_data.advice.margins import Margin
from coverlab.own_data.advice.panel import PanelMember
from coverlab.spec.draft import Draft
from coverlab.spec.plan import Plan, plan_of

_TABLES = "panel"
_HEADING = """\
# Written by `coverlab advise`, which overwrites it: to change it, work on a copy in this folder.
# The tables in panel/ stand for populations that have no name.
"""
_NO_FILE = "# Parts that were passed as Python functions need a file under `plugins`.\n"


def written_study(design: Design, effort: Effort, path: Path) -> Plan:
    """Write the study file and its tables, and plan it."""
    writer = _Writer(design, path.parent)
    study, functions = writer.study(effort), _functions(design)
    text = yaml.safe_dump(
        study, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )
    try:
        (path.parent / _TABLES).mkdir(parents=True, exist_ok=True)
        for name, values in writer.tables.items():
            rows = values.reshape(len(values), -1).tolist()
            header = "\t".join(f"x{i + 1}" for i in range(len(rows[0])))
            lines = [header, *("\t".join(map(repr, row)) for row in rows), ""]
            (path.parent / name).write_text("\n".join(lines), encoding="utf-8")
        path.write_text(_HEADING + (_NO_FILE if functions else "") + text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Give another --out.") from None
    study["plugins"] = [*study.get("plugins", []), *functions]
    return replace(plan_of(Draft(study, path) if functions else path), has_own_files=True)


def _functions(design: Design) -> list[Any]:
    return [each for each in design.problem.request.plugins if definition_of(each)]


class _Writer:
    def __init__(self, design: Design, folder: Path) -> None:
        self._design, self._problem, self._folder = design, design.problem, folder
        self.tables: dict[str, Any] = {}

    def study(self, effort: Effort) -> dict[str, Any]:
        problem = self._problem
        files = [each for each in problem.request.plugins if not definition_of(each)]
        plugins = [
            Path(os.path.relpath(Path(x).resolve(), self._folder.resolve())).as_posix()
            for x in files
        ]
        methods = [k for k in self._design.methods if k not in effort.left_out]
        return {
            "title": f"Which interval for the {problem}",
            **({"plugins": plugins} if plugins else {}),
            "population": [self._population(member) for member in self._design.panel],
            "n": effort.n,
            "estimand": self._labelled(problem.unbound, problem.estimand.label),
            "methods": [self._method(label, effort) for label in methods],
            "level": problem.request.level,
            **({} if problem.request.side == "two" else {"side": problem.request.side}),
            "replications": effort.replications,
            "resamples": effort.resamples,
            "seed": problem.request.seed,
        }

    def _population(self, member: PanelMember) -> dict[str, Any]:
        entries = [self._margin(each) for each in member.margins]
        entry = self._entry(member.population, of=entries) if len(entries) > 1 else entries[0]
        entry["label"] = member.label
        with np.errstate(all="ignore"):
            if self._design.setting(self._problem.n).estimand.truth(member.population) is None:
                entry["truth"] = {self._problem.estimand.label: member.truth}
        return entry

    def _margin(self, margin: Margin) -> dict[str, Any]:
        if margin.table is None:
            entry = self._entry(margin.source)
        else:
            entry = {"name": "data", "file": f"{_TABLES}/{len(self.tables) + 1}.tsv"}
            self.tables[entry["file"]] = margin.table
            if self._problem.data.units:
                entry["cluster"] = "x1"
        return self._entry(margin.population, of=entry) if margin.mildest else entry

    def _method(self, label: str, effort: Effort) -> Any:
        method = self._design.methods[label]
        if label not in effort.reduced:
            return self._labelled(method, label)
        replications, resamples = effort.reduced[label]
        own = {"resamples": method.resamples or resamples} if method.rule.resampling else {}
        return self._entry(method) | own | {"replications": replications, "label": label}

    def _labelled(self, part: Part, label: str) -> Any:
        entry = self._entry(part)
        return label if entry == {"name": label} else entry | {"label": label}

    def _entry(self, part: Part, of: Any = None) -> dict[str, Any]:
        """Spell a part with the options that are not at their defaults. `of` is already spelled."""
        definition = self._problem.catalogue.find(part.category, part.name)
        assert definition is not None
        entry = {"name": part.name}
        for name, value in part.part_options.items():
            if name in definition.options and value != definition.options[name].default:
                entry[name] = of if of and name == "of" else self._plain(value)
        return entry

    def _plain(self, value: Any) -> Any:
        if isinstance(value, Part):
            return self._entry(value)
        if isinstance(value, tuple | list):
            return [self._plain(each) for each in value]
        return value.item() if isinstance(value, np.generic) else value
