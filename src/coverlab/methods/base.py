"""A rule of any kind, and a method, which is a rule with its options and scheme."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from coverlab.core.options import Option, Resamples, options_of
from coverlab.core.parts import Function, Part, define
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.methods.result import Result
from coverlab.schemes.base import Need, Scheme
from coverlab.schemes.iid import Iid
from coverlab.trials.trials import SharedTrials, Trials
from coverlab.usercode.calling import UserFunction, call_in_planning, options_asked_by

Prepare = Callable[..., Mapping[str, object] | None]
NullTrue = bool | Callable[..., bool | None] | None
IID = Iid()
_VARIADIC = inspect.Parameter.VAR_POSITIONAL


@dataclass(frozen=True)
class Facts:
    """The properties that a rule declares. They do not affect any result."""

    applies_to: str = ""
    accuracy: str = ""  # of a tail's miss rate: "exact", "first order", "second order", ...
    respects_transformations: bool = False
    respects_range: bool = False
    is_erratic: bool = False  # whether its answer on one sample depends mostly on the seed
    null_hypothesis: str = ""  # of a test, in words, with the placeholders $subject and $option
    null_true: NullTrue = None


class RuleKind:
    """What the rules of one kind share: intervals, tests, bands or standard errors."""

    category: ClassVar[str]
    gives_limits: ClassVar[bool] = False

    def check(self, method: "Method", setting: Setting) -> None:
        """Raise NotApplicableError if rules of this kind do not apply to the cell."""

    def bound_scheme(self, method: "Method", setting: Setting) -> Scheme:
        scheme = method.scheme
        return scheme.bind_for_pivots(setting) if method.rule.studentized else scheme.bind(setting)

    def users_result(self, method: "Method", trials: Trials, level: float) -> Result:
        """Call a user's rule through a `Guard`, and read its answers."""
        raise NotImplementedError

    def finished(self, method: "Method", trials: Trials, result: Result) -> Result:
        """Check a rule's result, and join its notes."""
        return result


@dataclass(frozen=True)
class Rule:
    """Declares a rule, which is a function `(trials, level, *, options)` that returns a `Result`.

    As a decorator it puts a built-in rule in the catalogue.

    Attributes
    ----------
    fewest
        The minimum number of resamples, or 0 if the rule does not resample. It may be a function
        that takes `level` and any of the options by name.
    resamples
        The default number of resamples, which overrides that of the study.
    scheme
        The default scheme, or None if the rule resamples in its own way.
    needs
        What the rule needs from its scheme.
    studentized
        Whether the rule uses the replicates only through their pivots, and so needs no rate.
    takes_rows
        Whether the rule receives whole rows with their clusters, even if one variable is selected.
    prepare
        `prepare(setting, **options)` may raise NotApplicableError, or return the options that
        follow from a cell. It also receives `scheme` if it has an argument of that name.
    """

    kind: RuleKind
    _: KW_ONLY
    fewest: int | Callable[..., int] = 0
    resamples: int | None = None
    scheme: Scheme | None = IID
    needs: Need | None = None
    studentized: bool = False
    takes_rows: bool = False
    prepare: Prepare | None = None
    facts: Facts = Facts()

    @property
    def resampling(self) -> bool:
        return self.fewest != 0

    def __call__(self, function: Function) -> Function:
        return self._defined(function, lambda options: None)

    def of_user(
        self, function: Function | None, batched: bool
    ) -> Function | Callable[[Function], Function]:
        """Declare a user's function, which the kind calls through a guard.

        Without a function, return a decorator.
        """

        def declare(function: Function) -> Function:
            if list(_arguments(function))[1:2] == ["alpha"]:
                raise ValueError(
                    f"the second argument of {function.__name__} receives the level, such as 0.95, "
                    "but it is named alpha. Name it level, and compute alpha = 1 - level."
                )
            return self._defined(
                function, lambda x: UserFunction(function.__name__, function, x, batched)
            )

        return declare if function is None else declare(function)

    def _defined(
        self, function: Function, user_code: Callable[[dict[str, Any]], UserFunction | None]
    ) -> Function:
        own = options_of(function)
        if reserved := sorted(
            own.keys() & {"name", "label", "scheme", "resamples", "replications"}
        ):
            raise ValueError(
                f'"{reserved[0]}" is an option of every method: give your option another name'
            )
        shared = {}
        if self.resampling and self.scheme:
            shared["scheme"] = Option("scheme", Scheme, self.scheme)
        if self.resampling:
            shared["resamples"] = Option("resamples", Resamples | None, self.resamples)

        def build(options: dict[str, Any]) -> Method:
            scheme, resamples = options.pop("scheme", IID), options.pop("resamples", None)
            return Method(
                rule=self,
                function=function,
                options=options,
                scheme=scheme,
                resamples=resamples,
                user_code=user_code(options),
            )

        return define(self.kind.category, function, own | shared, build)


@dataclass(frozen=True, kw_only=True)
class Method(Part):
    category: ClassVar[str] = "method"

    rule: Rule
    function: Callable[..., Any]
    options: dict[str, Any]
    scheme: Scheme
    resamples: int | None  # None until the study gives its default
    user_code: UserFunction | None
    selects: bool = False  # whether it receives only the variable selected from the rows
    # For a user's rule that returns several results in one call: the levels and estimand labels.
    levels: tuple[float, ...] = ()
    labels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def part_options(self) -> Mapping[str, Any]:
        resampling = {"scheme": self.scheme, "resamples": self.resamples}
        return self.options | resampling if self.rule.resampling else self.options

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return (*filter(None, [self.user_code]), *super().user_functions)

    @cached_property
    def takes_level(self) -> bool:
        """Whether the function takes a level as second argument. If not, one call serves all."""
        function = inspect.unwrap(
            self.function, stop=lambda x: _VARIADIC not in _arguments(x).values()
        )
        arguments = _arguments(function).values()
        return len(arguments) > 1 or _VARIADIC in arguments

    @property
    def is_nested(self) -> bool:
        """Whether the method is known to draw resamples of each resample."""
        return bool(self.options.get("inner")) and not self.user_code

    def resamples_needed(self, level: float) -> int:
        """Return the minimum number of resamples at a level."""
        if isinstance(fewest := self.rule.fewest, int):
            return fewest
        return fewest(**options_asked_by(fewest, {**self.options, "level": level}))

    def bind(self, setting: Setting, resamples: int) -> Self:
        """Fill in the options that follow from the setting, or raise NotApplicableError."""
        rule, code = self.rule, self.user_code
        counted = replace(
            self, resamples=(self.resamples or resamples) if rule.resampling else None
        )
        rule.kind.check(counted, setting)
        # A rule for one variable applies to a selected one, unless something needs the whole rows.
        is_users = setting.estimand.user_functions or self.user_functions
        needs_clusters = self.scheme.takes_clusters or setting.estimand.reads_clusters
        needs_rows = is_users or needs_clusters or rule.takes_rows
        selects = setting.design.select is not None and not needs_rows
        setting = setting.selected if selects else setting
        self.scheme.require(rule.needs)
        changes = self._options_from(setting)
        options = self.options | dict(changes or {})
        return replace(
            counted,
            selects=selects,
            options=options,
            scheme=rule.kind.bound_scheme(self, setting),
            user_code=replace(code, options=options) if changes and code else code,
        )

    def _options_from(self, setting: Setting) -> Mapping[str, Any] | None:
        if self.rule.prepare is None:
            return None
        asks = "scheme" in inspect.signature(self.rule.prepare).parameters
        options = self.options | ({"scheme": self.scheme} if asks else {})
        changes: Mapping[str, Any] | None = call_in_planning(
            f"`prepare` of {self.name}", self.rule.prepare, setting, **options
        )
        return changes

    def trials(self, shared: SharedTrials) -> Trials:
        shared = shared.selected if self.selects else shared
        return shared.using(self.scheme, self.resamples or 0)

    def apply(self, trials: Trials, level: float) -> Result:
        rule = self.rule
        if self.user_code:
            result = rule.kind.users_result(self, trials, level)
        else:
            result = self.function(trials, *([level] if self.takes_level else []), **self.options)
        return rule.kind.finished(self, trials, result)

    def traceback(self, trials: Trials, level: float) -> str | None:
        """Return the traceback if a user's rule raises an exception on the first replication."""
        return (
            self.rule.kind.users_result(self, trials, level).traceback if self.user_code else None
        )


def _arguments(function: Callable[..., Any]) -> dict[str, object]:
    """Return the kinds of a function's own positional parameters, by name."""
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    return {each.name: each.kind for each in parameters if each.kind <= _VARIADIC}


def only_for(targets: Collection[str], description: str) -> Callable[[Setting], None]:
    """Return a `prepare` that refuses all other estimands."""

    def check(setting: Setting) -> None:
        if setting.target not in targets:
            raise NotApplicableError(f"it is an interval for {description}")

    return check
