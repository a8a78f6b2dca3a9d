"""What every scheme offers, what a rule may need of one, and what both may know of a cell."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum
from typing import ClassVar

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.parts import Part
from coverlab.core.samples import Fitted, Resamples, Samples, Shape
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError
from coverlab.estimands.base import Estimand, Replicates
from coverlab.estimands.reduced import Reduced
from coverlab.populations.base import Population

# A drawn value or weight passes through several arrays of doubles, which should all stay in cache.
FLOAT_ROOM = 4


@dataclass(frozen=True)
class Setting:
    """A cell of a study. Parts see it while the study is planned, never while it runs."""

    population: Population
    n: int  # rows, where a study's n counts clusters
    estimand: Estimand

    def require_scalar(self) -> None:
        if not self.estimand.is_scalar:
            raise NotApplicableError(
                f"it is for one number, and {self.estimand.name} is a vector, which takes `bands`"
            )

    def require_estimator(self) -> None:
        self.require_scalar()
        if not self.estimand.has_estimator:
            raise NotApplicableError(
                f"it needs an estimator, and a {self.estimand.name} has none: each of its methods "
                "is your own, and returns a coverlab.Fit"
            )

    def require_units(self, name: str) -> None:
        if not self.population.example().names.unit:
            raise NotApplicableError(f"{name} needs rows with a column that names their clusters")

    def require_numbers(self, name: str) -> None:
        if self.population.shape is Shape.ROWS and self.population.example().names.levels:
            raise NotApplicableError(f"{name} draws new values, which a column of text cannot take")

    @property
    def sizes(self) -> tuple[int, ...]:
        """The size of each group."""
        return self.population.sizes(self.n)

    @property
    def reduced(self) -> "Setting":
        """The setting of the one variable that an estimand takes from rows."""
        assert isinstance(self.estimand, Reduced)
        return Setting(self.estimand.source(self.population), self.sizes[0], self.estimand.inner)


class Need(Enum):
    """What a rule may need of its scheme. The value describes it in messages."""

    SAMPLES = "resamples that are samples themselves"
    FULL_SIZE = "resamples that are samples of the full size"
    IID = "independent draws of n of the n observations"


class Scheme(Part, ABC):
    category: ClassVar[str] = "scheme"
    offers: ClassVar[tuple[Need, ...]] = (Need.SAMPLES, Need.FULL_SIZE)
    # Whether unstudentised rules see t + scale × (t* - centre) in place of t*.
    recentres: ClassVar[bool] = False
    takes_units: ClassVar[bool] = False  # whether it needs rows with their clusters
    room_per_number: ClassVar[int] = 1  # in a tile, counted in indices

    def require(self, *needs: Need) -> None:
        """Raise NotApplicableError unless the scheme meets these needs."""
        for need in needs:
            if need not in self.offers:
                raise NotApplicableError(f"it needs {need.value}, which {self.name} does not give")

    def prepare(self, setting: Setting) -> "Scheme":
        """Fill in the options that follow from the setting, or raise NotApplicableError."""
        return self

    def prepare_for_pivots(self, setting: Setting) -> "Scheme":
        """Like `prepare`, for a studentised rule, which needs no `scale`."""
        return self.prepare(setting)

    @property
    def stream_name(self) -> str:
        """All that the resamples' random numbers depend on."""
        return self.identity

    def units(self, samples: Samples, estimand: Estimand) -> tuple[Samples, Estimand]:
        """Return the samples and the estimand in terms of what it draws."""
        return samples, estimand

    def enumerating(self, samples: Samples, count: int) -> tuple["Scheme", int]:
        """Return it, and how many resamples to take, if they can go through all that there are."""
        return self, count

    def fit(self, samples: Samples) -> Samples:
        """Work out once what `draw` needs of each sample."""
        return samples

    @abstractmethod
    def draw(self, samples: Samples, streams: Streams, span: range) -> Resamples:
        """Draw the resamples numbered `span` of each sample, from that sample's own stream.

        A resample must be the same whichever span it is drawn in.
        """

    def within(self, resamples: Resamples) -> tuple[Samples, "Scheme"]:
        """Return resamples as samples, and the scheme that draws resamples of them."""
        return resamples.as_samples(), self

    def centre(self, samples: Samples, estimand: Estimand) -> Floats | None:
        """Return the estimand's value in what resamples are drawn from; None for the estimate."""
        return None

    def scale(self, sizes: tuple[int, ...]) -> float:
        """Return the factor that gives t* - centre the size of t - θ."""
        return 1.0

    def numbers_each(self, samples: Samples) -> int:
        """Return the room that one resample takes in a tile, counted in indices."""
        return self.room_per_number * samples.numbers_each

    def has_formula(self, estimand: Estimand) -> bool:
        return estimand.has_formula

    def evaluate(self, estimand: Estimand, resamples: Resamples, with_errors: bool) -> Replicates:
        return estimand.resampled(resamples, with_errors)

    def fused(
        self, estimand: Estimand, samples: Samples, streams: Streams, span: range
    ) -> Replicates | None:
        """Draw and evaluate in one kernel, with the same result; or return None."""
        return None

    def formula_se(self, samples: Samples, estimand: Estimand) -> Floats | None:
        """Return the scheme's own form of the formula standard error, if it has one."""
        return None

    def score_cumulants(self, samples: Samples, estimand: Estimand) -> Floats | None:
        """Return the variance and third cumulant of a fitted model's least favourable score.

        They are NaN where the model has no score, and None for a scheme that has no model.
        """
        return None

    def spread_correction(self, samples: Samples, estimand: Estimand) -> Floats | float:
        """Return the factor that rids the replicates' spread of a bias that the scheme gives it."""
        return 1.0

    def unit_effects(self, samples: Samples, effects: Floats) -> tuple[Floats, Floats | float]:
        """Return the effects of the units that are drawn, and how often a resample holds each."""
        return effects, 1.0

    def error_from(self, samples: Samples, effects: Floats) -> Floats:
        """Return the standard error that the observations' effects add up to."""
        inflation = np.repeat([n / (n - 1) for n in samples.sizes], samples.sizes)
        return np.asarray(np.sqrt((effects**2 * inflation).sum(axis=1)))


class FittedScheme(Scheme):
    """A scheme that estimates something from a sample before it draws."""

    @abstractmethod
    def parameters(self, samples: Samples) -> Floats:
        """Return an array with a row for each sample."""

    def fit(self, samples: Samples) -> Fitted:
        if isinstance(samples, Fitted):
            return samples
        return samples.with_parameters(self.parameters(samples))
