"""A method, which is a rule with its options and scheme, and the decorator that declares one."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self, TypeVar, overload

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.options import Option, Resamples, options_of
from coverlab.core.parts import Definition, Part, mark
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.methods.fit import guarded_limits
from coverlab.methods.limits import Intervals, Limits, checked
from coverlab.schemes.base import Need, Scheme
from coverlab.schemes.iid import Iid
from coverlab.trials.ranks import fewest_resamples
from coverlab.trials.trials import SharedTrials, Trials
from coverlab.usercode.calling import UserFunction, call

Function = TypeVar("Function", bound=Callable[..., Any])
Prepare = Callable[..., Mapping[str, Any] | None]
OwnError = Literal["formula", "bootstrap", "returned"]


@dataclass(frozen=True)
class Facts:
    """What the catalogue says of a rule, besides its docstring."""

    applies_to: str
    accuracy: str  # of a tail's miss rate: "exact", "first order", "second order", ...
    respects_transformations: bool = False
    respects_range: bool = False


@dataclass(frozen=True)
class Rule:
    """A function from trials to limits, and what it declares about itself."""

    function: Callable[..., Any]
    batched: bool = False
    resampling: bool = True
    cuts: bool = False
    fewest_resamples: int = 1
    needs: tuple[Need, ...] = ()
    studentized: bool = False
    is_erratic: bool = False  # whether its answer on one sample is mostly the seed's
    takes_units: bool = False  # whether it reads the rows' clusters itself
    prepare: Prepare | None = None
    facts: Facts | None = None
    own_se: OwnError | None = None
    se_option: str | None = None
    inner_option: str | None = None
    scheme: Scheme | None = Iid()  # noqa: RUF009  # its default; None if it resamples in its own way


@dataclass(frozen=True, kw_only=True)
class Method(Part):
    category: ClassVar[str] = "method"

    rule: Rule
    options: dict[str, Any]
    scheme: Scheme
    resamples: int | None  # None until the study gives its default
    user_code: UserFunction | None
    selects: bool = False  # whether it sees only the variable that the design takes from rows

    @property
    def name(self) -> str:
        return self.rule.function.__name__

    @property
    def part_options(self) -> Mapping[str, Any]:
        resampling = {"scheme": self.scheme, "resamples": self.resamples}
        return self.options | resampling if self.rule.resampling else self.options

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return (*filter(None, [self.user_code]), *super().user_functions)

    @property
    def is_nested(self) -> bool:
        """Whether it draws resamples of each resample."""
        return bool(self.rule.inner_option and self.options[self.rule.inner_option])

    def resamples_needed(self, level: float) -> int:
        """Return the fewest resamples with which it can work at a level."""
        if not self.rule.resampling:
            return 0
        return fewest_resamples(level) if self.rule.cuts else self.rule.fewest_resamples

    def prepare(self, setting: Setting, resamples: int) -> Self:
        """Fill in the options that follow from the setting, or raise NotApplicableError."""
        self.check(setting)
        selects = self._selects(setting)
        setting = setting.selected if selects else setting
        self.scheme.require(*self.rule.needs)
        changes = self._options_from(setting)
        options = self.options | dict(changes or {})
        code = self.user_code
        return replace(
            self,
            selects=selects,
            options=options,
            scheme=self.scheme_for(setting),
            resamples=(self.resamples or resamples) if self.rule.resampling else None,
            user_code=replace(code, options=options) if changes and code else code,
        )

    def _selects(self, setting: Setting) -> bool:
        """Whether to see only the variable that an estimand takes, so that its own rules apply."""
        needs_rows = (
            setting.estimand.user_functions
            or self.user_functions
            or self.rule.takes_units
            or self.scheme.takes_units
        )
        return bool(setting.design.select) and not needs_rows

    def check(self, setting: Setting) -> None:
        setting.require_scalar() if self.user_code else setting.require_estimator()

    def scheme_for(self, setting: Setting) -> Scheme:
        prepare = self.scheme.bind_for_pivots if self.rule.studentized else self.scheme.bind
        return prepare(setting)

    def _options_from(self, setting: Setting) -> Mapping[str, Any] | None:
        if self.rule.prepare is None:
            return None
        asks = "scheme" in inspect.signature(self.rule.prepare).parameters
        options = self.options | ({"scheme": self.scheme} if asks else {})
        found: Mapping[str, Any] | None = call(self.name, self.rule.prepare, setting, **options)
        return found

    def trials(self, shared: SharedTrials) -> Trials:
        shared = shared.selected if self.selects else shared
        return shared.using(self.scheme, self.resamples or 0)

    def intervals(self, trials: Trials, level: float) -> Intervals:
        if self.user_code:
            limits = guarded_limits(self.user_code, trials, level)
        else:
            limits = Limits(*self.rule.function(trials, level, **self.options))
        remarks = {"the sample is constant": trials.batch.constant}
        if trials.setting.estimator:
            remarks = {
                "the estimator has no value on the sample": np.isnan(trials.estimate)
            } | remarks
        if self.rule.resampling and self.rule.scheme and not self.user_code:
            limits = limits._replace(
                lower=np.where(np.isnan(trials.estimate), np.nan, limits.lower)
            )
            remarks["resamples with no estimate were left out"] = trials.degenerate
            unfitted = np.isnan(trials.raw_centre) & ~np.isnan(trials.estimate)
            remarks["the model has no fit, or its fit has no value of the estimand"] = unfitted
        if self.rule.own_se and not limits.own:
            limits = limits._replace(own={"se": self.standard_error(trials)})
        return checked(limits, remarks)

    def standard_error(self, trials: Trials) -> Floats:
        """Return the standard error that is its own, if its rule declares one."""
        kind: Any = (self.rule.se_option and self.options[self.rule.se_option]) or self.rule.own_se
        return trials.bootstrap_se if kind == "bootstrap" else trials.standard_error(kind)


@overload
def method(function: Function, /) -> Function: ...
@overload
def method(
    *,
    batched: bool = False,
    resampling: bool = True,
    cuts: bool = False,
    resamples: int | None = None,
    fewest_resamples: int = 1,
    needs: tuple[Need, ...] = (),
    studentized: bool = False,
    prepare: Prepare | None = None,
    facts: Facts | None = None,
    own_se: OwnError | None = None,
    se_option: str | None = None,
    inner_option: str | None = None,
) -> Callable[[Function], Function]: ...
def method(function: Any = None, /, *, resamples: int | None = None, **traits: Any) -> Any:
    """Make `function(trial, level, *, options)`, which returns (lower, upper), a method.

    With `batched=True` it gets many replications on a leading axis, and returns two arrays.
    `resampling=False` says that it uses no resamples, so it has no `scheme` or `resamples` option.
    `cuts=True` says that each tail needs a replicate, so that too few resamples are refused.
    `resamples` is its default number of them, in place of the study's, and `fewest_resamples` the
    least that it can work with.
    `prepare(setting, **options)` runs once per cell: it may raise `NotApplicableError`, or return
    options that follow from the setting. It also gets `scheme`, if it names that argument.
    `needs` is what the rule needs of its scheme, and `studentized=True` says that it uses the
    replicates only through their pivots, so that a scheme of small resamples needs no rate.
    `own_se` names the standard error that is the rule's own, to be stored beside its limits: the
    estimand's formula, that of its replicates, or one in its `Limits`. `se_option` names an option
    that chooses another, and `inner_option` one that counts the resamples of each resample."""
    if function is None:
        return partial(method, resamples=resamples, **traits)
    return defined(Method, Rule(function, **traits), resamples, is_raw=False)


def raw_method(
    sort: type[Method] = Method, *, resamples: int | None = None, **traits: Any
) -> Callable[[Function], Function]:
    """Like `method`, for a built-in rule, which takes the raw `Trials` and returns `Limits`."""
    return lambda rule: defined(sort, Rule(rule, batched=True, **traits), resamples, is_raw=True)


def only_for(targets: Collection[str], description: str) -> Callable[[Setting], None]:
    """Return a `prepare` that refuses all other estimands."""

    def check(setting: Setting) -> None:
        if setting.target not in targets:
            raise NotApplicableError(f"it is an interval for {description}")

    return check


def defined(sort: type[Method], rule: Rule, resamples: int | None, is_raw: bool) -> Any:
    """Put a rule's function in the catalogue, as a part of some sort of method."""
    function, own = rule.function, options_of(rule.function)
    shared = [Option("scheme", Scheme, rule.scheme)] if rule.scheme else []
    shared.append(Option("resamples", Resamples | None, resamples))
    options = own | {each.name: each for each in shared if rule.resampling}
    if reserved := sorted(own.keys() & {"name", "label", "scheme", "resamples", "replications"}):
        raise ValueError(f'"{reserved[0]}" is an option of every method: name yours otherwise')
    if unknown := sorted(filter(None, {rule.se_option, rule.inner_option} - own.keys())):
        raise ValueError(f'"{unknown[0]}" is not an option of {function.__name__}')

    def build(**given: Any) -> Method:
        values = {name: given.get(name, option.default) for name, option in own.items()}
        return sort(
            rule=rule,
            options=values,
            scheme=given.get("scheme", rule.scheme or Iid()),
            resamples=given.get("resamples", resamples),
            user_code=None
            if is_raw
            else UserFunction(function.__name__, function, values, rule.batched),
        )

    doc = inspect.getdoc(function) or ""
    return mark(function, Definition(sort.category, function.__name__, doc, options, build))
