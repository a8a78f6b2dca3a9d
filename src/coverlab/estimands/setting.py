"""An estimand bound to a population and a sample size, which determines the form of the data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coverlab.core.samples import Samples
from coverlab.errors import NotApplicableError
from coverlab.estimands.base import Estimand
from coverlab.estimands.design import Design, OnRows, UnknownVariable
from coverlab.estimands.drawn import DrawnTruth
from coverlab.estimands.estimator import Estimator
from coverlab.populations.base import Population
from coverlab.populations.objects import Objects


@dataclass(frozen=True)
class Setting:
    """The information about a cell that a rule or a scheme may use."""

    population: Population
    n: int  # the number of rows, even if the study's n counts clusters
    estimand: Estimand
    design: Design
    estimator: Estimator | None  # takes samples in the form in which they are drawn
    drawn_truth: DrawnTruth | None = None

    @classmethod
    def bind(cls, population: Population, estimand: Estimand, n: int = 0) -> "Setting":
        """Determine the form of the data, or raise NotApplicableError."""
        example = population.example()
        if isinstance(example, Objects) and not estimand.reads_samples:
            return cls(population, n, estimand, Design(), None)
        design = Design.of(example, estimand.selection(example))
        if not design.select and example.shape not in estimand.shapes:
            needs = " or ".join(shape.value for shape in estimand.shapes)
            raise NotApplicableError(f"it needs {needs}, not {example.shape.value}")
        return cls(population, n, estimand, design, None).with_estimand(estimand.bind(example))

    def with_estimand(self, estimand: Estimand) -> "Setting":
        estimator = estimand.estimator
        if estimator and self.design.select:
            estimator = OnRows(estimator, self.design.select)
        return replace(self, estimand=estimand, estimator=estimator)

    def adapted(self, samples: Samples, as_vector: bool) -> "Setting":
        """Return the setting adapted to the cell's samples. A selected variable is not a vector."""
        as_vector &= not self.design.select
        selected = self.design.selected(samples)
        return self.with_estimand(self.estimand.adapted(self.population, selected, as_vector))

    @cached_property
    def selected(self) -> "Setting":
        """The setting of the selected variable. It has a family only if rows are independent."""
        select, known = self.design.select, None
        if select is None:
            return self
        if self.design.structure != "clusters":
            known = self._distribution(self.population)
        population = known or UnknownVariable(rows_of=self.population, select=select)
        return Setting(population, self.sizes[0], self.estimand, Design(), self.estimand.estimator)

    def _distribution(self, population: Population) -> Population | None:
        select = self.design.select
        if select is None or select.keeps_clusters:
            return population
        return None if self.estimand.user_functions else select.distribution(population)

    @property
    def target(self) -> str:
        return self.estimator.target if self.estimator else ""

    @property
    def targets(self) -> int:
        """The approximate number of true values per replication, or 0 for a single number."""
        return self.drawn_truth.targets if self.drawn_truth else 0

    @property
    def sizes(self) -> tuple[int, ...]:
        """The size of each group."""
        return self.population.sizes(self.n)

    def truth_in(self, population: Population) -> float | None:
        """Return the exact true value in any population of this form, such as a fitted one."""
        known, select = self._distribution(population), self.design.select
        if known is None and select and self.estimand.is_moment:
            known = select.normal_like(population)
        return None if known is None else self.estimand.truth(known)

    def exact_truth(self) -> float | None:
        """Return the true value from a formula, or otherwise from a whole finite population."""
        with np.errstate(all="ignore"):
            exact = self.truth_in(self.population)
            if exact is None and self.estimator:
                is_plug_in = not self.estimand.user_functions
                return self.population.value_of(self.estimator.estimate, is_plug_in)
        return exact

    def rate(self) -> float:
        return self.estimand.rate(self._distribution(self.population) or self.population)

    def described(self) -> str:
        """Describe the role of each column, if the estimand's label may not make it clear."""
        example, select = self.population.example(), self.design.select
        if select is None:
            return self.estimand.described(example)
        name = "mean" if select.is_difference else self.estimand.name
        return f"{name} of {select.described(example)}"

    def traceback_on(self, samples: Samples) -> str | None:
        return self.estimand.traceback_on(self.design.selected(samples))

    def require_scalar(self) -> None:
        if not self.estimand.is_scalar:
            raise NotApplicableError(
                f"it applies to a single number, and {self.estimand.name} is a vector, which "
                "needs `bands`"
            )

    def require_estimator(self) -> Estimator:
        self.require_scalar()
        if self.estimator is None:
            raise NotApplicableError(
                f"it needs an estimator, and a {self.estimand.name} has none: use methods of your "
                "own that return a coverlab.Fit"
            )
        return self.estimator

    def require_clusters(self, name: str) -> None:
        if self.design.structure != "clusters":
            raise NotApplicableError(f"{name} needs rows with a column of cluster labels")

    def require_numbers(self, name: str) -> None:
        if self.design.has_text:
            raise NotApplicableError(
                f"{name} draws new values, which is not possible for a column of text"
            )
        if self.estimand.reads_clusters:
            raise NotApplicableError(f"{name} draws new rows, which belong to no cluster")
