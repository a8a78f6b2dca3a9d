"""Python objects as parts of a study: plain functions, SciPy's distributions, arrays and frames."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import Parameter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coverlab.core.parts import Definition, check_not_covered, definition_of
from coverlab.core.samples import Shape
from coverlab.estimands.custom import estimand
from coverlab.populations.custom import population
from coverlab.populations.data import data_definition
from coverlab.populations.scipy_family import scipy_definitions, shape_names
from coverlab.schemes.custom import scheme
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.kind import kinds

AnyFunction = Callable[..., Any]

_BUILT_IN: list[tuple[AnyFunction, str]] = [
    *((np.mean, "mean"), (np.median, "median"), (np.var, "variance"), (np.std, "sd")),
    *((each, "maximum") for each in (np.max, np.amax, max)),
]
# An entry uses these keys itself, so a function's parameters with these names keep their defaults.
_ENTRY_KEYS = {"name", "label", "scheme", "resamples", "replications", "truth"}
_LEVELS = ("level", "confidence_level", "conf_level", "confidence")
_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class PlainPart(NamedTuple):
    definition: Definition
    options: Mapping[str, Any] = {}  # the object's options, treated as if the study gave them


def is_data(value: Any) -> bool:
    is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim > 0
    return is_numbers or isinstance(value, pd.DataFrame | pd.Series)


def plain_part(category: str, given: Any, catalogue: Catalogue) -> PlainPart | None:
    """Return the part that an object represents, or None. A bad function raises ValueError."""
    if category == "population" and is_data(given):
        return PlainPart(data_definition(given))
    if category == "population" and hasattr(given, "rvs"):
        return _distribution(given, catalogue)
    if not callable(given):
        return None
    function, keywords = given, {}
    if isinstance(given, partial):
        function, keywords = given.func, given.keywords
    if definition := definition_of(function):
        if getattr(given, "args", ()):
            raise ValueError(f"give the options of {definition.name} by keyword.")
        return PlainPart(definition, keywords)
    check_not_covered(function)
    declared = _decorated(category, given)
    definition = (
        catalogue.find(category, declared) if isinstance(declared, str) else definition_of(declared)
    )
    if definition is None:
        return None
    # The other keywords stay bound in the partial. They are only left out of the label.
    shown = (k for k, x in keywords.items() if np.isscalar(x) or callable(x))
    return PlainPart(definition, {k: keywords[k] for k in shown if k in definition.options})


def _distribution(given: Any, catalogue: Catalogue) -> PlainPart | None:
    """Return a SciPy family by its name, or wrap any other distribution as a sampler."""
    family = getattr(given, "dist", given)
    named = scipy_definitions().get(getattr(family, "name", ""))
    if named is None or type(family) is not type(named.target):

        def distribution(rng: np.random.Generator, n: int) -> Any:
            return given.rvs(size=n, random_state=rng)

        definition = definition_of(population(distribution))
        return PlainPart(definition) if definition else None
    names = [*shape_names(family), "loc", "scale"]
    options = dict(zip(names, getattr(given, "args", ()), strict=False))
    options |= getattr(given, "kwds", {})
    ours = catalogue.own("population").get(named.name)  # such as `t`, which has no `scale`
    return PlainPart(ours if ours and options.keys() <= ours.options.keys() else named, options)


def _decorated(category: str, given: AnyFunction) -> AnyFunction | str | None:
    """Apply the category's decorator to a function, or return the equivalent built-in's name."""
    if category == "estimand":
        declared: AnyFunction | str = as_estimand(given)[0]
        return declared
    if category in ("population", "scheme"):

        def function(*arguments: Any, **options: Any) -> Any:
            return given(*arguments, **options)

        _copy_signature(given, function, [])
        return population(function) if category == "population" else scheme(function)
    decorator = next((x.decorator for x in kinds() if x.category == category), None)
    return _as_rule(given, decorator) if decorator else None


def _as_rule(given: AnyFunction, decorator: AnyFunction) -> AnyFunction:
    """Make a rule from `function(sample, level)` or `function(trial, level)`."""
    parameters = _parameters(given)
    bound, receiver = getattr(given, "keywords", {}), _level_parameter(parameters)
    if receiver and receiver.name in bound:
        raise ValueError(
            "the study passes each level to the method. Remove the level from the partial."
        )
    takes_trial = next(iter(parameters), "") == "trial"
    takes_rng = "rng" in parameters and "rng" not in bound
    keyword = receiver.name if receiver and receiver.kind in _BY_NAME else None

    def rule(trial: Any, *level: float, **options: Any) -> Any:
        if takes_rng:
            options["rng"] = trial.rng
        if keyword and level:
            options[keyword], level = level[0], ()
        return given(trial if takes_trial else trial.sample, *level, **options)

    _copy_signature(given, rule, ["trial", "level"] if receiver else ["trial"], "rng", *_LEVELS)
    declared: AnyFunction = decorator(resampling=takes_trial)(rule)
    return declared


def _level_parameter(parameters: dict[str, Parameter]) -> Parameter | None:
    """Return the parameter named like a level, or otherwise the second if it can be a level."""
    if named := next((parameters[name] for name in _LEVELS if name in parameters), None):
        return named
    positional = [each for each in parameters.values() if each.kind <= each.VAR_POSITIONAL]
    if len(positional) < 2 or (second := positional[1]).name == "rng":
        return next((each for each in positional if each.kind is each.VAR_POSITIONAL), None)
    if second.name == "alpha" and second.default is second.empty:
        raise ValueError(
            "a method's second argument is the level, such as 0.95, but this function names it "
            "alpha. For example, write `lambda sample, level: function(sample, alpha=1 - level)`."
        )
    is_like_a_level = isinstance(second.default, float) and 0.5 <= second.default < 1
    return second if second.default is second.empty or is_like_a_level else None


def as_estimand(given: Any, prefix: str = "") -> tuple[Any, tuple[Shape, ...] | None]:
    """Convert a plain function to an estimand, and return it with the shapes that it accepts.

    Other values are returned unchanged. A function with several arguments receives one group or
    column in each argument, as in SciPy.
    """
    if not callable(given) or definition_of(given):
        return given, None
    if name := next((name for function, name in _BUILT_IN if function is given), None):
        return name, None
    parameters = _parameters(given)
    axis = parameters.pop("axis", None)
    required = [
        x for x in parameters.values() if x.default is x.empty and x.kind < x.VAR_POSITIONAL
    ]
    takes_several = len(required) > 1

    def function(sample: Any, **options: Any) -> Any:
        if not takes_several:
            return given(sample, **options)
        return given(*(sample if isinstance(sample, tuple) else sample.T), **options)

    along = (
        [Parameter("axis", Parameter.POSITIONAL_OR_KEYWORD, default=axis.default)] if axis else []
    )
    _copy_signature(given, function, ["sample", *along]).__name__ = prefix + name_of(given)
    return estimand(function), (Shape.ROWS, Shape.GROUPS if takes_several else Shape.VECTOR)


def name_of(given: Any) -> str:
    name: str = getattr(given.func if isinstance(given, partial) else given, "__name__", "")
    return name if name.isidentifier() else "function"


def _parameters(function: AnyFunction) -> dict[str, Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # as for `min`
        return {}


def _copy_signature(
    given: AnyFunction, wrapper: AnyFunction, leading: Sequence[str | Parameter], *hidden: str
) -> AnyFunction:
    """Give a wrapper a function's name, some leading parameters, and that function's options.

    The annotations are dropped, because a library's annotations may name types that it never
    imports.
    """
    first = [
        Parameter(x, Parameter.POSITIONAL_OR_KEYWORD) if isinstance(x, str) else x for x in leading
    ]
    taken = {*(each.name for each in first), *hidden, *_ENTRY_KEYS}
    options = [
        each.replace(annotation=each.empty)
        for name, each in _parameters(given).items()
        if each.kind is each.KEYWORD_ONLY and name not in taken
    ]
    wrapper.__name__ = name_of(given)
    vars(wrapper)["__signature__"] = inspect.Signature([*first, *options])
    return wrapper
