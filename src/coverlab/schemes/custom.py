"""A user's own scheme: `@coverlab.scheme`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from coverlab.core.irregular import Frames, Irregular, own_copy
from coverlab.core.options import options_of
from coverlab.core.parts import Function, define
from coverlab.core.samples import Materialised, Replicates, Resamples, Samples
from coverlab.core.streams import Streams
from coverlab.errors import RunError
from coverlab.estimands.estimator import Estimator, replicates_of
from coverlab.schemes.base import FLOAT_MEMORY, Scheme
from coverlab.usercode.calling import (
    UserFunction,
    global_rngs_restored,
    result_if_deterministic,
    seed_globals,
    user_traceback,
)

_INCREMENT = 0x5851F42D4C957F2D14057B7EF767814F  # PCG's own default


@dataclass(frozen=True, kw_only=True)
class CustomScheme(Scheme):
    memory_per_number = FLOAT_MEMORY

    resampler: UserFunction

    @property
    def name(self) -> str:
        return self.resampler.name

    @property
    def part_options(self) -> Mapping[str, Any]:
        return self.resampler.options

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return (self.resampler,)

    def draw(self, samples: Samples, streams: Streams, span: range) -> Materialised:
        keys = streams.children(span).keys.reshape(len(samples), -1, 2).tolist()
        try:
            with global_rngs_restored(), self.resampler.checked():
                drawn = result_if_deterministic(
                    lambda: self._draw_one_by_one(samples, keys, seeded=False)
                )
                drawn = drawn or self._draw_one_by_one(samples, keys, seeded=True)
        except (RunError, MemoryError):
            raise
        except Exception as error:
            raise RunError(f"scheme {self.name} failed:\n{user_traceback(error)}") from None
        return Materialised(samples, self._as_samples(drawn, samples))

    def _draw_one_by_one(
        self, samples: Samples, keys: list[list[list[int]]], seeded: bool
    ) -> list[Any]:
        """Reset one generator for each resample, which is faster than creating a new generator."""
        bit_generator = np.random.PCG64(0)
        rng, state, drawn = np.random.Generator(bit_generator), bit_generator.state, []
        for row, own in enumerate(keys):
            sample = samples.as_drawn(row)
            is_frame = isinstance(sample, pd.DataFrame)
            for high, low in own:
                state["state"] = {"state": high << 64 | low, "inc": _INCREMENT}
                bit_generator.state = state
                if seeded:
                    seed_globals(high, low)
                drawn.append(
                    _copied(self.resampler.unchecked(rng, own_copy(sample) if is_frame else sample))
                )
        return drawn

    def _as_samples(self, drawn: list[Any], source: Samples) -> Samples:
        if isinstance(drawn[0], pd.DataFrame):
            return Frames(drawn, source.names, f"scheme {self.name}")
        wanted = [group.shape[2:] for group in source[:1].groups]
        shapes = {tuple(x.shape for x in groups) for groups in drawn}
        for each in shapes:
            if [x[1:] for x in each] != wanted or not all(x and x[0] for x in each):
                raise RunError(
                    f"scheme {self.name} returned shape {', '.join(map(str, each))}. It must "
                    "return one resample, with the same groups and columns as the sample."
                )
        if len(shapes) > 1:
            return Irregular(drawn, source.names)
        return Samples.of(*map(np.array, zip(*drawn, strict=True)))

    def evaluate(self, estimator: Estimator, resamples: Resamples, with_errors: bool) -> Replicates:
        drawn, shape = resamples.as_samples(), resamples.shape
        if not isinstance(drawn, Irregular):
            return replicates_of(estimator, resamples, with_errors)
        formula = estimator.se if with_errors else None
        errors = drawn.mapped(formula).reshape(shape) if formula else None
        return Replicates(drawn.mapped(estimator.estimate).reshape(shape), errors)


def _copied(drawn: Any) -> Any:
    """Copy a resample, because a scheme may reuse one buffer for every call."""
    if isinstance(drawn, pd.DataFrame):
        return own_copy(drawn)
    return tuple([np.array(x, float) for x in (drawn if isinstance(drawn, tuple) else [drawn])])


def scheme(function: Function, /) -> Function:
    """Define a resampling scheme from a function that draws one resample.

    The function has the signature `function(rng, sample, *, options)`, where `rng` is a
    `numpy.random.Generator` and `sample` is read-only. It returns one resample in the same form
    as the sample. The resample is treated as a new sample of the full size, so its replicate is
    not rescaled. The keyword-only arguments become options, which a study can set and vary.

    Parameters
    ----------
    function : callable
        The function to decorate.

    Returns
    -------
    callable
        The same function, which a study can now use as the `scheme` of a method.

    See Also
    --------
    method : Define a method.

    Examples
    --------
    A scheme for symmetric populations, which flips the sign of each deviation at random:

    >>> import coverlab
    >>> @coverlab.scheme
    ... def sign_flips(rng, sample):
    ...     signs = rng.choice([-1, 1], size=len(sample))
    ...     return sample.mean() + signs * (sample - sample.mean())
    >>> study = {"population": "normal", "n": 20, "estimand": "mean", "resamples": 99,
    ...          "methods": {"name": "percentile", "scheme": sign_flips}}
    >>> results = coverlab.run(study, replications=50, out=None, jobs=1, quiet=True)
    >>> results.summary[["method", "coverage"]]
                              method  coverage
    0  percentile(scheme=sign_flips)      0.94
    """

    def build(options: dict[str, Any]) -> CustomScheme:
        return CustomScheme(resampler=UserFunction(function.__name__, function, options, False))

    return define("scheme", function, options_of(function), build)
