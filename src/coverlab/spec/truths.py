"""Each cell's true value: drawn with each sample, exact, given or estimated."""

import inspect
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, TypeVar

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.options import canonical
from coverlab.core.parts import Part
from coverlab.errors import RunError, did_you_mean
from coverlab.estimands.base import Estimand
from coverlab.estimands.drawn import DrawnTruth
from coverlab.estimands.parameter import Parameter
from coverlab.estimands.setting import Setting
from coverlab.estimands.vectors import VectorEstimand
from coverlab.populations.base import Population
from coverlab.spec.cells import cell_name
from coverlab.spec.entries import Entry
from coverlab.spec.study import Study
from coverlab.theory.large_samples import LargeSamples, NotConvergedError
from coverlab.usercode.calling import call, global_rngs_restored, options_asked_by, user_traceback

TruthSource = Literal["exact", "given", "estimated", "drawn"]
T = TypeVar("T")
_REPEATS, _REPEAT_SECONDS = 64, 0.05  # calls of a truth function; discrete draws often agree
_PARAMETER_ADVICE = (
    "To study an estimator that is meant to miss its target, use the estimand `parameter`."
)


@dataclass(frozen=True)
class Truth:
    value: float
    source: TruthSource
    error: float = 0.0


def _one_number(truth: Any) -> float:
    if np.size(truth) > 1:
        raise ValueError(
            f"the true value has {np.size(truth)} numbers, but one is needed. For a vector, use "
            "`bands`. For a separate interval for each number, make the population return the "
            "numbers in a coverlab.Draw."
        )
    return float(truth)


@dataclass(frozen=True)
class Target:
    """An estimand of a population. Its methods raise ValueError with the cause and the fix."""

    study: Study
    population: Entry[Population]
    estimand: Entry[Estimand]
    _given_by_size: dict[int, float | None] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"the {self.estimand.label} of {self.population.label}"

    def cell_name(self, n: int) -> str:
        return cell_name(self.population.label, n, self.estimand.label)

    @cached_property
    def setting(self) -> Setting:
        """The estimand bound to the population, for any size. Raises NotApplicableError."""
        return Setting.bind(self.population.part, self.estimand.part)

    @cached_property
    def description(self) -> str:
        return self.setting.described()

    def setting_at(self, n: int) -> Setting:
        """Return the setting, including the drawn true value if the population draws one."""
        population, label = self.population.part, self.estimand.label
        if not population.user_functions:
            return self.setting
        # This also finds the population's shape, at a sample size that is known to be valid.
        samples = population.replications(self.study.seed, n, range(1))
        _check_no_inner_drawn_truths(population)
        if samples.truths is None or not label:
            return self.setting
        truths = samples.truths[0]
        key = self._look_up({key: key for key in truths})
        if key is not None and self._stated is not None:
            raise ValueError(
                f"{self} is both drawn with each sample and given as a `truth`. Keep only one of "
                "the two."
            )
        if key is None and self._stated is None:
            raise ValueError(
                f'"{label}" is missing from the `truth` of the Draws of {self.population.label}, '
                f"which contains: {', '.join(truths) or 'nothing'}.{did_you_mean(label, truths)}"
            )
        if key is None:
            return self.setting
        targets = max(np.size(truths[key]), 1) if np.ndim(truths[key]) else 0
        drawn = DrawnTruth(population.name, key, targets)
        drawn.values(samples, range(1))
        return replace(self.setting, drawn_truth=drawn)

    def truth(self, n: int, replications: int, below: float = math.inf) -> Truth:
        """Return the true value. `below` is an additional upper bound on an estimate's error."""
        if known := self._known(n):
            return known
        if self.setting.estimator is None:
            raise ValueError(
                f"{self} has no true value. Give the value on the population, as "
                f'`truth: {{"{self.estimand.part.part_options["label"]}": ...}}`, or as the '
                f"estimand's own `truth`.{self._draw_advice}"
            )
        self._raise_if_broken(n)
        try:
            value, error = self.large_samples.limit(n, replications, below)
        except NotConvergedError as reason:
            raise self.not_estimable(str(reason)) from None
        return Truth(value, "estimated", error)

    def not_estimable(self, reason: str) -> ValueError:
        return ValueError(
            f"{self} cannot be estimated precisely enough: {reason}. Give its value on the "
            f'population, as `truth: {{"{self.estimand.label}": ...}}`.{self._draw_advice}'
        )

    @property
    def _draw_advice(self) -> str:
        advice = (
            " If the true value differs between samples, return it with each sample in a "
            "coverlab.Draw(sample, truth)."
        )
        return advice if self.population.part.user_functions else ""

    def contradiction(self, n: int, replications: int) -> str | None:
        """Return a message if large samples contradict a given true value, or cannot check it."""
        known, estimator = self._known(n), self.setting.estimator
        # A true value that depends on n is not a large-sample limit. Also, a method's own estimator
        # may be meant to miss its target.
        if not known or known.source != "given" or self._depends_on_n or estimator is None:
            return None
        try:
            value, error = self.large_samples.limit(n, replications)
        except NotConvergedError as reason:
            return (
                f"{self} is given as {known.value:.6g}, and cannot be checked by simulation: "
                f"{reason}. Make sure that this value is correct."
            )
        if math.isclose(value, known.value, rel_tol=1e-9, abs_tol=5 * error):
            return None
        return (
            f"{self} is given as {known.value:.6g}, but large samples contradict that value: their "
            f"estimate is {value:.6g} ± {error:.2g}. {_PARAMETER_ADVICE}"
        )

    @cached_property
    def large_samples(self) -> LargeSamples:
        return LargeSamples(self.population.part, self.setting.require_estimator())

    @cached_property
    def _exact(self) -> float | None:
        return self.setting.exact_truth()

    def truths(self, vector: VectorEstimand, n: int) -> Floats:
        """Return the true values of a vector's components: exact or given, never estimated."""
        values = vector.truths(self.setting)
        values = self._given(n, partial(np.array, dtype=float)) if values is None else values
        if values is None or (values.shape != vector.at.shape and self._stated is not None):
            raise ValueError(
                f"{self} needs a true value for each of its {vector.at.size} components. Give them "
                f'on the population, as `truth: {{"{vector.name}": [...]}}`.'
            )
        if not np.isfinite(values).all():
            raise ValueError(
                f"{self} does not exist, or is not finite. Change the estimand or the population."
            )
        return values

    def _known(self, n: int) -> Truth | None:
        size = n if self._depends_on_n else 0
        if size not in self._given_by_size:
            self._given_by_size[size] = self._given(n)
        exact, given = self._exact, self._given_by_size[size]
        value = given if exact is None else exact
        if value is None:
            return None
        if not math.isfinite(value):
            raise ValueError(
                f"{self} does not exist, or is not finite. Change the estimand or the population."
            )
        if given is not None and not math.isclose(given, value, rel_tol=1e-3, abs_tol=1e-9):
            raise ValueError(
                f"{self} is exactly {value:.10g}, not {given:g}. Remove that `truth`. "
                f"{_PARAMETER_ADVICE}"
            )
        low, high = self.estimand.part.valid_range
        if exact is None and not low <= value <= high:
            raise ValueError(
                f"{self} is given as {value:g}, which is outside the estimand's valid range, "
                f"{low:g} to {high:g}. Correct that `truth`."
            )
        return Truth(value, "given" if exact is None else "exact")

    @cached_property
    def _stated(self) -> float | Callable[..., float] | None:
        population, estimand = self.population.part, self.estimand.part
        stated = (
            estimand.value if isinstance(estimand, Parameter) else None,
            self._look_up(self.population.entry_options.get("truth") or {}),
            self._look_up(population.given_truths),
            self._stated_by_estimand(),
        )
        return next((each for each in stated if each is not None), None)

    @cached_property
    def _depends_on_n(self) -> bool:
        """Whether the truth function takes the sample size `n`. An option `n` takes precedence."""
        options = {*self.population.part.part_options, *self.estimand.part.part_options}
        names = inspect.signature(self._stated).parameters if callable(self._stated) else {}
        return "n" in names and "n" not in options

    def _given(self, n: int, convert: Callable[[Any], Any] = _one_number) -> Any:
        population, estimand, stated = self.population.part, self.estimand.part, self._stated
        try:
            if callable(stated):
                own = {**population.part_options, **({"n": n} if self._depends_on_n else {})}
                stated = _call_truth_function(stated, estimand.part_options, own)
            return None if stated is None else convert(stated)
        except Exception as error:
            raise ValueError(
                f"the `truth` given for {self} failed:\n{user_traceback(error)}"
            ) from None

    def _stated_by_estimand(self) -> float | Callable[..., float] | None:
        """A plain number is valid only if neither the population nor the estimand has options."""
        truths, population = self.estimand.part.given_truths, self.population
        stated = truths.get(population.definition.name)
        is_plain = not (population.has_options or self.estimand.has_options)
        return stated if is_plain or callable(stated) else None

    @cached_property
    def _has_unique_name(self) -> bool:
        """Whether the estimand's name is unique in the study, ignoring differences in `ddof`."""
        variants = {
            repr({k: v for k, v in each.part.part_options.items() if k != "ddof"})
            for each in self.study.estimands
            if each.part.name == self.estimand.part.name
        }
        return len(variants) == 1

    @property
    def labels(self) -> tuple[str, ...]:
        """The keys by which a method's mapping may name the estimand."""
        estimand = self.estimand.part
        name = estimand.name if self._has_unique_name else None
        labels = self.estimand.label, estimand.part_options.get("label", name)
        return tuple(dict.fromkeys(filter(None, labels)))

    def _look_up(self, truths: Mapping[str, T]) -> T | None:
        """Look up the estimand by label, or by name if no other estimand would match too."""
        by_key = {canonical(key): value for key, value in truths.items()}
        by_name = by_key.get(canonical(self.estimand.part.name))
        fallback = by_name if callable(by_name) or self._has_unique_name else None
        label = self.estimand.label
        return truths.get(label, by_key.get(canonical(label), fallback))

    def _raise_if_broken(self, n: int) -> None:
        estimand = self.estimand.part
        if estimand.user_functions:
            samples = self.population.part.replications(self.study.seed, n, range(16))
            errors = (self.setting.traceback_on(samples[i : i + 1]) for i in range(len(samples)))
            if (first := next(errors)) and all(errors):
                raise RunError(
                    f"estimand {estimand.name} raises an error on every sample:\n{first}"
                )


def _check_no_inner_drawn_truths(population: Part) -> None:
    for inner in population.inner_parts:
        if isinstance(inner, Population) and inner.example().truths is not None:
            raise ValueError(
                f"{inner.name} draws its true values, so it cannot be part of {population.name}. "
                "Draw the whole sample in one function."
            )
        _check_no_inner_drawn_truths(inner)


def check_truth_keys(study: Study, population: Entry[Population]) -> None:
    known = [*study.catalogue.all("estimand"), *(canonical(each.label) for each in study.estimands)]
    for key in population.entry_options.get("truth") or {}:
        if canonical(key) not in known and canonical(key.partition("(")[0]) not in known:
            message = f'unknown estimand "{key}".{did_you_mean(key, known)}'
            study.draft.complain((*population.where, "truth", key), message)


def _call_truth_function(
    function: Callable[..., float], first: Mapping[str, Any], second: Mapping[str, Any]
) -> Any:
    """Call a function with the options of two parts, passing only the options that it accepts."""
    options = options_asked_by(function, {**first, **second})
    if clashes := [name for name in options if first.get(name) is not None and name in second]:
        raise ValueError(f"the population and the estimand both have `{clashes[0]}`. Rename one.")
    values, deadline = list[Any](), time.perf_counter() + _REPEAT_SECONDS
    with global_rngs_restored():
        while len(values) < 2 or (len(values) < _REPEATS and time.perf_counter() < deadline):
            values.append(call("the truth function", function, **options))
    if len({repr(np.asarray(each).tolist()) for each in values}) > 1:
        raise ValueError(
            "the function draws random numbers, so each call returns a different value. A true "
            "value must be fixed. If you simulate it, create a generator with a fixed seed inside "
            "the function."
        )
    return values[0]
