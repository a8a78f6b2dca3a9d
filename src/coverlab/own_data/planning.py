"""Turning a request into validated problems."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from coverlab.core import caps
from coverlab.core.parts import definition_of
from coverlab.core.samples import Names, Shape
from coverlab.datafiles.dataset import Dataset
from coverlab.errors import InputError, NotApplicableError
from coverlab.estimands.base import Estimand
from coverlab.estimands.least_squares import Coefficient
from coverlab.estimands.setting import Setting
from coverlab.methods.base import Method
from coverlab.own_data.dependence import with_design_question
from coverlab.own_data.problem import Observed, Problem, target_of
from coverlab.own_data.reading import DataNeeds, read_data
from coverlab.own_data.request import Request, as_list, catalogue_with, entries_of
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.entries import Entry
from coverlab.spec.plain_parts import as_estimand
from coverlab.spec.plan import bound_cell
from coverlab.spec.study import NO_ESTIMAND

# Within these limits, eighth powers neither overflow nor underflow, and differences stay accurate.
_LARGEST, _LEAST_SPREAD, _LEAST_RELATIVE_SPREAD = 1e36, 1e-36, 1e-12
_SHAPE_HINTS = {
    Shape.VECTOR: "Give one --column. For the mean difference within pairs, give "
    "--estimand paired_difference",
    Shape.ROWS: "Give --column once for each variable, or pair the rows of two groups with "
    "--paired",
    Shape.GROUPS: "Name the column of group labels with --by. If there are more than two groups, "
    "choose two with --group",
}


def read_problem(request: Request) -> Problem:
    problem, *others = read_problems(request)
    if others:
        raise InputError(
            "only `coverlab interval` can analyse each group separately. Choose two groups with "
            "--group and use an estimand that compares groups, or leave out --by."
        )
    return problem


def read_problems(request: Request) -> list[Problem]:
    """Return one problem, or one for each group, or raise InputError."""
    given, shapes = as_estimand(request.estimand, prefix="your_")
    methods = as_list(request.methods)
    # A function that is passed as a part is added to the catalogue, like a plugin's part.
    named = [x.get("name") if isinstance(x, Mapping) else x for x in (given, *methods)]
    plugins = list(dict.fromkeys([*as_list(request.plugins), *filter(definition_of, named)]))
    request = replace(request, plugins=plugins)
    catalogue = catalogue_with(plugins)
    estimand = None if given is None else _only_estimand(catalogue, given)
    if request.has_pairs:
        estimand = _for_pairs(catalogue, estimand)
    requested = entries_of(catalogue, request.category, methods)
    # A table may contain unrelated columns, but every column of a tuple is meant to be used.
    default = (Shape.VECTOR, Shape.ROWS) if isinstance(request.data, tuple) else (Shape.VECTOR,)
    shapes = shapes or (estimand.part.shapes if estimand else default)
    loaded = read_data(request, _data_needs(request, estimand, shapes))
    _check_scale(loaded.data)
    datasets = {"": loaded.data}
    most_groups = 2 if estimand is None else 1
    takes_groups = Shape.GROUPS in shapes or request.category == "test"
    if len(loaded.data.groups) > most_groups and not takes_groups:
        datasets = dict(zip(loaded.data.labels, loaded.data.by_group(), strict=True))
    problems = [
        _problem(request, catalogue, x, estimand, requested, k) for k, x in datasets.items()
    ]
    return [with_design_question(each, loaded, len(problems)) for each in problems]


def _only_estimand(catalogue: Catalogue, item: Any) -> Entry[Estimand]:
    first, *others = entries_of(catalogue, "estimand", [item])
    if others:
        raise InputError(
            "--estimand must describe a single estimand, so its options cannot have several "
            "values. Ask for the estimands one at a time."
        )
    return first


def _for_pairs(catalogue: Catalogue, estimand: Entry[Estimand] | None) -> Entry[Estimand]:
    if estimand is None or target_of(estimand.part) == "mean_difference":
        return _only_estimand(catalogue, "paired_difference")
    if estimand.part.shapes == (Shape.GROUPS,):
        raise InputError(
            f"{estimand.label} compares independent groups, not pairs. For the mean difference "
            "within pairs, use --estimand paired_difference instead."
        )
    if Shape.ROWS not in estimand.part.shapes:
        raise InputError(
            f"{estimand.label} does not apply to pairs. To apply it to the differences within "
            "pairs, compute the differences and put them in one column."
        )
    return estimand


def _data_needs(
    request: Request, estimand: Entry[Estimand] | None, shapes: tuple[Shape, ...]
) -> DataNeeds:
    """Return what the estimand needs. Columns that its options name need no --column."""
    target = target_of(estimand.part) if estimand else ""
    options = estimand.part.part_options if estimand and target else {}
    names = [*(options.get("columns") or ()), options.get("column")]
    columns = request.columns or [each for each in names if isinstance(each, str)]
    response = options.get("response")
    if columns and isinstance(response, str) and response.lower() not in map(str.lower, columns):
        columns = [*columns, response]
    is_fit = target in ("coefficient", "coefficients")
    named = [x for x in (options.get("term"), response) if is_fit and isinstance(x, str)]
    return DataNeeds(shapes, columns, is_fit, named)


def _problem(
    request: Request,
    catalogue: Catalogue,
    data: Dataset,
    estimand: Entry[Estimand] | None,
    requested: list[Entry[Method]],
    group: str,
) -> Problem:
    variables = len(data.columns) - bool(data.names.cluster)
    usual = "mean_difference" if data.labels else "mean" if variables == 1 else "correlation"
    has_no_estimand = estimand is None and request.category == "test" and not data.names.cluster
    has_no_estimand &= not any(each.part.rule.takes_rows for each in requested)
    estimand = NO_ESTIMAND if has_no_estimand else estimand or _only_estimand(catalogue, usual)
    part, subject = estimand.part, _subject(data, estimand)
    if data.labels and data.names.cluster:
        data, part = _as_regression(data, estimand), Coefficient()
    elif "column" in part.part_options and data.samples.shape is Shape.VECTOR:
        part = replace(part, column=None)  # type: ignore[call-arg]
    elif data.clusters and not target_of(part) and "column" not in part.part_options:
        all_but_clusters = tuple(range(2, len(data.columns) + 1))
        part = replace(part, column=all_but_clusters)  # type: ignore[call-arg]
    if sum(data.sizes) > caps.SAMPLE_SIZE:
        raise InputError(f"the data may have at most {caps.SAMPLE_SIZE:,} rows.")
    population = Observed(data=data)
    try:
        setting = Setting.bind(population, part)
        cell = bound_cell(request.seed, setting, data.sizes[0], "", request.category == "band")
    except NotApplicableError as reason:
        is_shape = population.shape not in part.shapes or len(data.groups) > 2
        fix = f" {_SHAPE_HINTS[part.shapes[0]]}." if is_shape else ""
        raise InputError(f"{estimand.label} does not apply to these data: {reason}.{fix}") from None
    if target_of(estimand.part) != "mean_difference":
        subject = cell.setting.described() or subject
    problem = Problem(request, catalogue, data, cell, estimand.label, subject, requested, group)
    problem = replace(problem, requested=list(map(problem.resampled_by_design, requested)))
    _check_estimate(problem)
    _check_methods(problem)
    return problem


def _subject(data: Dataset, estimand: Entry[Estimand]) -> str:
    columns = ", ".join(each for each in data.columns if each != data.names.cluster)
    subject = f"{estimand.label} of {columns}" if estimand.label else columns
    groups = f" {estimand.part.relation} ".join(data.labels)
    return f"{subject}, {groups}" if data.labels else subject


def _as_regression(data: Dataset, estimand: Entry[Estimand]) -> Dataset:
    """Stack two groups, with an indicator for the first, because a cluster may span both."""
    has_two_groups = len(data.groups) == 2 and len(data.columns) == 2
    if not has_two_groups or target_of(estimand.part) != "mean_difference":
        raise InputError(
            "with --cluster, groups can be compared only by mean_difference, for exactly two "
            "groups and one --column."
        )
    (cluster, column), in_first = data.columns, np.repeat([1, 0], data.sizes)
    rows = np.insert(np.concatenate(data.groups), 1, in_first, axis=1)
    names = Names((cluster, f"in {data.labels[0]}", column), cluster)
    return Dataset((rows,), names, (), data.notes, (np.concatenate(data.rows),))


def _check_scale(data: Dataset) -> None:
    for group in data.groups:
        for name, values in zip(data.columns, group.reshape(len(group), -1).T, strict=True):
            size = np.abs(values).max()
            if size > _LARGEST:
                raise InputError(
                    f"{name}: a value of magnitude {size:.3g} is above the limit of {_LARGEST:g}. "
                    "Rescale the data, or remove the value if it is a code for a missing value."
                )
            spread = np.ptp(values)
            if 0 < spread < _LEAST_RELATIVE_SPREAD * size:
                raise InputError(
                    f"{name}: values near {size:.3g} differ by only {spread:.3g}, so rounding "
                    "error would dominate the result. Subtract a constant, and rescale the data."
                )
            if 0 < spread < _LEAST_SPREAD:
                raise InputError(
                    f"{name}: a range of {spread:.3g} is below the limit of {_LEAST_SPREAD:g}. "
                    "Rescale the data."
                )


def _check_estimate(problem: Problem) -> None:
    estimand, label = problem.estimand, problem.label
    if problem.request.category == "method" and not estimand.is_scalar:
        raise InputError(
            f"{label} is a vector, but interval methods apply to a single number. Use `coverlab "
            "interval` with --band, for example --band sup_t, or --band kolmogorov for a cdf."
        )
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        if not estimand.is_scalar or np.isfinite(problem.estimate):
            return
    if raised := problem.setting.traceback_on(problem.samples):
        raise InputError(
            f"{label} raised an exception on these data, which it receives as NumPy "
            f"arrays:\n{raised}"
        )
    cause = f": {estimand.undefined_when}." if estimand.undefined_when else "."
    raise InputError(f"{label} has no finite value on these data{cause}")


def _check_methods(problem: Problem) -> None:
    for entry in problem.requested:
        if reason := problem.why_not_applicable(entry.part):
            raise InputError(
                f"--{problem.request.category} {entry.label} does not apply: {reason}."
            )
    # A requested number of resamples must also be enough for the default methods.
    usual = problem.methods(["percentile"]) if problem.request.resamples else []
    for entry in problem.requested or usual:
        given = entry.part.resamples or problem.request.resamples or caps.RESAMPLES
        if given < (needed := entry.part.resamples_needed(problem.two_sided)):
            raise InputError(
                f"{given:,} resamples are too few for {entry.label} at level "
                f"{problem.request.level:.12g}, which needs {needed:,}. Increase --resamples, or "
                "lower --level."
            )
