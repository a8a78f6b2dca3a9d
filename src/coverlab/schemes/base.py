"""The interface of a resampling scheme, and what a rule may need from a scheme."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum
from typing import ClassVar

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.core.parts import Part
from coverlab.core.samples import FittedSamples, Replicates, Resamples, Samples
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError
from coverlab.estimands.estimator import Estimator, replicates_of
from coverlab.estimands.setting import Setting

# A drawn value or weight passes through several float arrays, which should all fit in the cache.
FLOAT_MEMORY = 4
Noise = Callable[[Floats, Streams, range], Floats]


class Need(Enum):
    """What a rule may need from its scheme. The value is the description used in messages."""

    SAMPLES = "resamples that are samples themselves"
    FULL_SIZE = "resamples that are samples of the full size"
    IID = "independent draws of n observations with replacement"


class Scheme(Part, ABC):
    category: ClassVar[str] = "scheme"
    offers: ClassVar[tuple[Need, ...]] = (Need.SAMPLES, Need.FULL_SIZE)
    # Whether unstudentised rules see t + scale × (t* - centre) in place of t*.
    recentres: ClassVar[bool] = False
    takes_clusters: ClassVar[bool] = False  # whether it needs rows with their clusters
    memory_per_number: ClassVar[int] = 1  # memory per number in a tile, in units of one index
    noise: Noise | None = None  # for schemes that keep the predictors and draw only noise

    def require(self, need: Need | None) -> None:
        if need and need not in self.offers:
            raise NotApplicableError(f"it needs {need.value}, which {self.name} does not provide")

    def bind(self, setting: Setting) -> "Scheme":
        """Fill in the options that follow from the setting, or raise NotApplicableError."""
        return self

    def bind_for_pivots(self, setting: Setting) -> "Scheme":
        """Like `bind`, for a studentised rule, which needs no `scale`."""
        return self.bind(setting)

    @property
    def stream_name(self) -> str:
        """A name that contains everything on which the resamples' random numbers depend."""
        return self.identity

    def observations(self, samples: Samples, setting: Setting) -> tuple[Samples, Setting]:
        """Return the samples and their setting, with the units that are drawn as observations."""
        return samples, setting

    def enumerating(self, samples: Samples, count: int) -> tuple["Scheme", int]:
        """Return the scheme and the number of resamples, changed to enumerate all if possible."""
        return self, count

    def fit(self, samples: Samples) -> Samples:
        """Compute once what `draw` needs from each sample."""
        return samples

    @abstractmethod
    def draw(self, samples: Samples, streams: Streams, span: range) -> Resamples:
        """Draw the resamples numbered `span` of each sample, from that sample's own stream.

        A resample must be the same whichever span it is drawn in.
        """

    def within(self, resamples: Resamples) -> tuple[Samples, "Scheme"]:
        """Return resamples as samples, and the scheme that draws resamples of them."""
        return resamples.as_samples(), self

    def centre(self, samples: Samples, setting: Setting) -> Floats | None:
        """Return the estimand's value in the resampling distribution; None means the estimate."""
        return None

    def scale(self, sizes: tuple[int, ...]) -> float:
        """Return the factor that brings t* - centre to the scale of t - θ."""
        return 1.0

    def numbers_each(self, samples: Samples) -> int:
        """Return the memory that one resample takes in a tile, in units of one index."""
        return self.memory_per_number * samples.numbers_each

    def has_formula(self, estimator: Estimator) -> bool:
        return estimator.se is not None

    def evaluate(self, estimator: Estimator, resamples: Resamples, with_errors: bool) -> Replicates:
        return replicates_of(estimator, resamples, with_errors)

    def fused(
        self, estimator: Estimator, samples: Samples, streams: Streams, span: range
    ) -> Replicates | None:
        """Draw and evaluate in one kernel, with the same result. Return None if not supported."""
        return None

    def formula_se(self, samples: Samples, estimator: Estimator) -> Floats | None:
        """Return the scheme's own form of the formula standard error, if it has one."""
        return None

    def score_cumulants(self, samples: Samples, setting: Setting) -> Floats | None:
        """Return the variance and third cumulant of a fitted model's least favourable score.

        Both are NaN if the model has no score. A scheme without a model returns None.
        """
        return None

    def spread_correction(self, samples: Samples, estimator: Estimator) -> Floats | float:
        """Return the factor that corrects the scheme's bias in the spread of the replicates."""
        return 1.0

    def drawn_effects(self, samples: Samples, effects: Floats) -> tuple[Floats, Floats | float]:
        """Return the effects of the drawn units, and each unit's expected count in a resample."""
        return effects, 1.0

    def error_from(self, samples: Samples, effects: Floats) -> Floats:
        """Return the standard error computed from the observations' effects."""
        inflation = np.repeat([n / (n - 1) for n in samples.sizes], samples.sizes)
        return np.asarray(np.sqrt((effects**2 * inflation).sum(axis=1)))


class FittedScheme(Scheme):
    """A scheme that estimates something from a sample before it draws."""

    @abstractmethod
    def parameters(self, samples: Samples) -> Floats:
        """Return an array with a row for each sample."""

    def fit(self, samples: Samples) -> FittedSamples:
        if isinstance(samples, FittedSamples):
            return samples
        return samples.with_parameters(self.parameters(samples))
