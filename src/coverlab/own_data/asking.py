"""From the arguments of `interval`, `advise` and `pvalue` to checked problems."""

import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from coverlab.core import caps
from coverlab.core.parts import definition_of
from coverlab.core.samples import Names, Shape
from coverlab.datafiles.dataset import Dataset
from coverlab.datafiles.source import Dialect
from coverlab.errors import InputError, NotApplicableError
from coverlab.estimands.base import Estimand
from coverlab.estimands.coefficients import Coefficient
from coverlab.estimands.custom import CustomEstimand
from coverlab.estimands.differences import MeanDifference
from coverlab.own_data.arguments import as_estimand, catalogue_with, entries_of
from coverlab.own_data.dependence import with_doubts
from coverlab.own_data.problem import Observed, Problem
from coverlab.own_data.reading import Wanted, read_data
from coverlab.own_data.roles import Roles, as_list
from coverlab.runner.progress import say
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.entries import Entry
from coverlab.spec.study import GRIDS, NO_ESTIMAND, SETTINGS, read_argument

_LARGE_FILE = 2_000_000  # bytes
# Within these the eighth powers of the data are numbers, and their differences keep some digits.
_LARGEST, _LEAST_SPREAD, _LEAST_RELATIVE_SPREAD = 1e36, 1e-36, 1e-12
_HOW = {
    Shape.VECTOR: "Give one --column; for the difference of pairs, --estimand paired_difference",
    Shape.ROWS: "Give --column once for each variable, or match two groups' rows with --paired",
    Shape.GROUPS: "Name a column of labels with --by, and pick two of several with --group",
}


def read_problem(*arguments: Any, **options: Any) -> Problem:
    problem, *others = read_problems(*arguments, **options)
    if others:
        raise InputError(
            "only `coverlab interval` takes each group on its own. Compare two with --group and an "
            "estimand of groups, or leave out --by."
        )
    return problem


def read_problems(
    data: Any,
    estimand: Any = None,
    *,
    methods: Any = None,
    level: Any = 0.95,
    side: Any = "two",
    resamples: Any = None,
    seed: Any = 0,
    plugins: Any = None,
    all: bool = False,
    quiet: bool = True,
    category: str = "method",
    **options: Any,
) -> list[Problem]:
    """Return one problem, or one for each group, or raise InputError.

    `methods` are of this `category`. The other options are those of `Roles` and of `Dialect`.
    """
    roles = Roles(**{x.name: options.pop(x.name) for x in fields(Roles) if x.name in options})
    estimand, shapes = as_estimand(estimand)
    # A function that is passed as a part joins the catalogue, as if from a plugin.
    named = [x.get("name") if isinstance(x, Mapping) else x for x in (estimand, *as_list(methods))]
    plugins = list(dict.fromkeys([*as_list(plugins), *filter(definition_of, named)]))
    catalogue = catalogue_with(plugins)
    target = None if estimand is None else _only_estimand(catalogue, estimand)
    if roles.has_pairs:
        target = _for_pairs(catalogue, target)
    settings = {
        "asked": entries_of(catalogue, category, as_list(methods)),
        "level": read_argument(GRIDS["level"], level),
        "side": read_argument(GRIDS["side"], side),
        "resamples": None if resamples is None else read_argument(SETTINGS["resamples"], resamples),
        "seed": read_argument(SETTINGS["seed"], seed),
        **{"catalogue": catalogue, "plugins": plugins, "wants_all": all},
        "roles": roles,
    }
    if settings["side"] != "two" and settings["level"] <= 0.5:
        raise InputError("a one-sided bound needs a --level above 0.5.")
    # A table may hold columns that are not meant, but all of a tuple's are.
    unasked = (Shape.VECTOR, Shape.ROWS) if isinstance(data, tuple) else (Shape.VECTOR,)
    shapes = shapes or (target.part.shapes if target else unasked)
    _say_reading(data, quiet)
    reading = read_data(data, *_wanted(roles, target, shapes, Dialect.of(options)))
    _check_scale(reading.data)
    groups = len(reading.data.groups)
    is_each = (
        groups > (2 if target is None else 1) and Shape.GROUPS not in shapes and category != "test"
    )
    datasets = (
        dict(zip(reading.data.labels, reading.data.by_group(), strict=False))
        if is_each
        else {"": reading.data}
    )
    problems = [_problem(x, target, category, group=k, **settings) for k, x in datasets.items()]
    return [with_doubts(each, reading, len(problems)) for each in problems]


def _only_estimand(catalogue: Catalogue, item: Any) -> Entry[Estimand]:
    first, *others = entries_of(catalogue, "estimand", [item])
    if others:
        raise InputError("--estimand takes one value of each option. Ask for one at a time.")
    return first


def _for_pairs(catalogue: Catalogue, target: Entry[Estimand] | None) -> Entry[Estimand]:
    if target is None or isinstance(target.part, MeanDifference):
        return _only_estimand(catalogue, "paired_difference")
    if target.part.shapes == (Shape.GROUPS,):
        raise InputError(
            f"{target.label} compares independent groups, and not pairs. For the mean difference "
            "within pairs, change it to --estimand paired_difference."
        )
    if Shape.ROWS not in target.part.shapes:
        raise InputError(
            f"{target.label} is not an estimand of pairs. For that of their differences, put "
            "those in a column of their own."
        )
    return target


def _wanted(
    roles: Roles, target: Entry[Estimand] | None, shapes: tuple[Shape, ...], dialect: Dialect
) -> tuple[Roles, Dialect, Wanted]:
    """Columns that the estimand names need not be named again."""
    options = target.part.part_options if target and not target.part.user_functions else {}
    names = [*(options.get("columns") or ()), options.get("column")]
    columns = roles.columns or [each for each in names if isinstance(each, str)]
    response = options.get("response")
    if columns and isinstance(response, str) and response.lower() not in map(str.lower, columns):
        columns = [*columns, response]
    is_fit = bool(target and isinstance(getattr(target.part, "first", target.part), Coefficient))
    named = [x for x in (options.get("term"), response) if is_fit and isinstance(x, str)]
    return replace(roles, column=columns), dialect, Wanted(shapes, is_fit, named)


def _say_reading(data: Any, quiet: bool) -> None:
    if not isinstance(data, str | os.PathLike):
        return
    if str(data) == "-":
        say("reading standard input", quiet)
    with suppress(OSError):  # the reader says what is wrong
        if (size := Path(data).stat().st_size) > _LARGE_FILE:
            say(f"reading {data} ({size / 1e6:,.0f} MB)", quiet)


def _problem(
    data: Dataset, target: Entry[Estimand] | None, category: str, **settings: Any
) -> Problem:
    variables = len(data.columns) - bool(data.names.unit)
    usual = "mean_difference" if data.labels else "mean" if variables == 1 else "correlation"
    is_unasked = target is None and category == "test" and not data.names.unit
    is_unasked &= not any(each.part.rule.takes_units for each in settings["asked"])
    target = NO_ESTIMAND if is_unasked else target or _only_estimand(settings["catalogue"], usual)
    part, subject = target.part, _subject(data, target)
    if data.labels and data.names.unit:
        data, part = _as_regression(data, target), Coefficient()
    elif "column" in part.part_options and data.samples.shape is Shape.VECTOR:
        part = replace(part, column=None)  # type: ignore[call-arg]
    elif isinstance(part, CustomEstimand) and data.units and part.column is None:
        part = replace(part, column=tuple(range(2, len(data.columns) + 1)))  # all but the clusters
    if sum(data.sizes) > caps.SAMPLE_SIZE:
        raise InputError(f"the data may have at most {caps.SAMPLE_SIZE:,} rows.")
    population = Observed(data=data)
    try:
        part = part.bound(data.samples)
        part.check(population, data.sizes[0])
        part = part.as_vector(population, data.samples) if category == "band" else part
        part = part.probed(data.samples)
    except NotApplicableError as reason:
        is_shape = population.shape not in part.shapes or len(data.groups) > 2
        fix = f" {_HOW[part.shapes[0]]}." if is_shape else ""
        raise InputError(f"{target.label} does not fit these data: {reason}.{fix}") from None
    if not isinstance(target.part, MeanDifference):
        subject = part.described(data.samples) or subject
    problem = Problem(data=data, estimand=replace(target, part=part), subject=subject, **settings)
    problem = replace(problem, asked=list(map(problem.resampled_by_design, problem.asked)))
    _check_estimate(problem, category)
    _check_methods(problem)
    return problem


def _subject(data: Dataset, target: Entry[Estimand]) -> str:
    columns = ", ".join(each for each in data.columns if each != data.names.unit)
    groups = f", {f' {target.part.relation} '.join(data.labels)}" if data.labels else ""
    return f"{target.label and f'{target.label} of '}{columns}{groups}"


def _as_regression(data: Dataset, target: Entry[Estimand]) -> Dataset:
    """A cluster may lie in both groups, so they become rows with a column for the first."""
    if (
        not isinstance(target.part, MeanDifference)
        or len(data.groups) != 2
        or len(data.columns) != 2
    ):
        raise InputError("--cluster compares two groups of one --column by mean_difference alone.")
    (unit, column), in_first = data.columns, np.repeat([1, 0], data.sizes)
    rows = np.insert(np.concatenate(data.groups), 1, in_first, axis=1)
    names = Names((unit, f"in {data.labels[0]}", column), unit)
    return Dataset((rows,), names, (), data.notes, (np.concatenate(data.rows),))


def _check_scale(data: Dataset) -> None:
    for group in data.groups:
        for name, values in zip(data.columns, group.reshape(len(group), -1).T, strict=True):
            size = np.abs(values).max()
            if size > _LARGEST:
                raise InputError(
                    f"{name}: a value of size {size:.3g} is above the limit of {_LARGEST:g}. "
                    "Rescale the data, or remove it if it stands for a missing value."
                )
            spread = np.ptp(values)
            if 0 < spread < _LEAST_RELATIVE_SPREAD * size:
                raise InputError(
                    f"{name}: values near {size:.3g} differ by only {spread:.3g}, so rounding "
                    "would decide the result. Subtract a constant, and rescale the data."
                )
            if 0 < spread < _LEAST_SPREAD:
                raise InputError(
                    f"{name}: a range of {spread:.3g} is below the limit of {_LEAST_SPREAD:g}. "
                    "Rescale the data."
                )


def _check_estimate(problem: Problem, category: str) -> None:
    estimand, label = problem.estimand.part, problem.estimand.label
    if category == "method" and not estimand.is_scalar:
        raise InputError(
            f"{label} is a vector, and a method is for one number. Use `coverlab interval` with "
            "--band, such as sup_t, or for a cdf kolmogorov."
        )
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        if not estimand.is_scalar or np.isfinite(problem.estimate):
            return
    if raised := estimand.traceback_on(problem.samples):
        raise InputError(f"{label} raised on these data, which it gets as NumPy arrays:\n{raised}")
    cause = f": {estimand.fails_where}." if estimand.fails_where else "."
    raise InputError(f"{label} has no finite value on these data{cause}")


def _check_methods(problem: Problem) -> None:
    for entry in problem.asked:
        if reason := problem.objection(entry.part):
            raise InputError(f"--{entry.part.category} {entry.label} does not apply: {reason}.")
    # Resamples that were asked for must serve the methods that are left to us, too.
    usual = problem.methods(["percentile"]) if problem.resamples else []
    for entry in problem.asked or usual:
        given = entry.part.resamples or problem.resamples or caps.RESAMPLES
        if given < (needed := entry.part.resamples_needed(problem.two_sided)):
            raise InputError(
                f"{given:,} resamples are too few for {entry.label} at level "
                f"{problem.level:.12g}, which needs {needed:,}. Change --resamples or --level."
            )
