"""A true value with no estimator of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from coverlab.core.options import options_of
from coverlab.core.parts import define
from coverlab.core.samples import Shape
from coverlab.estimands.base import Estimand


@dataclass(frozen=True, kw_only=True)
class Parameter(Estimand):
    shapes = tuple(Shape)
    reads_samples = False

    value: float | None
    label: str = "parameter"

    @property
    def part_options(self) -> Mapping[str, Any]:
        return {"label": self.label}  # methods see the label, but never the value

    def labelled(self, label: str) -> "Parameter":
        return replace(self, label=label)


@dataclass(frozen=True, kw_only=True)
class NoEstimand(Parameter):
    """A placeholder for a study that needs no estimand."""

    is_scalar: ClassVar[bool] = False

    value: None = None


def parameter(*, truth: float | None = None) -> Parameter:
    """A parameter that each method estimates in its own way, by returning a `coverlab.Fit`.

    The true value is `truth`. If `truth` is not given, the parameter's label is looked up in the
    population's `truth`.
    """
    return Parameter(value=truth)


define("estimand", parameter, options_of(parameter), lambda options: parameter(**options))
