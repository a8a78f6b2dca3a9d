"""A user's own population: `@coverlab.population`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, overload

import numpy as np
import pandas as pd

from coverlab.core.irregular import Frames, Irregular, names_in, own_copy
from coverlab.core.options import options_of
from coverlab.core.parts import Function, define
from coverlab.core.samples import Names, Samples, Shape
from coverlab.core.streams import numpy_generator
from coverlab.errors import RunError
from coverlab.populations.base import Blocks, Population, Truths, block_size, stated_truths
from coverlab.populations.draw import DrawnTruths, sample_and_truths, truths_by_sample
from coverlab.populations.objects import Objects, Pickled, copied_sample, why_unusable
from coverlab.usercode.calling import (
    UserFunction,
    global_rngs_restored,
    seed_globals,
    user_traceback,
)

_PILOT = 64  # samples
_Drawn = tuple[list[Any], list[DrawnTruths]]  # samples (or one batch), and their true values


@dataclass(frozen=True, kw_only=True)
class CustomPopulation(Population):
    sampler: UserFunction
    truths: Truths
    cluster: str | None = None
    _names: dict[int, Names] = field(default_factory=dict, compare=False)  # of DataFrames, by n
    _drawn: list[Samples] = field(default_factory=list, compare=False)  # two rows of one sample

    @property
    def name(self) -> str:
        return self.sampler.name

    @property
    def part_options(self) -> Mapping[str, Any]:
        return self.sampler.options

    @property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return (self.sampler,)

    @property
    def fingerprint(self) -> str:
        return super().fingerprint + (self.cluster or "")

    def sizes(self, n: int) -> tuple[int, ...]:
        return self.replications(0, n, range(1)).sizes

    @property
    def draws_sequentially(self) -> bool:
        return not self.sampler.batched

    @property
    def family(self) -> None:
        return None

    @property
    def given_truths(self) -> Truths:
        return self.truths

    @property
    def shape(self) -> Shape:
        return self.example().shape

    def example(self) -> Samples:
        """Reuse an earlier sample, because the function may work only at the study's sizes."""
        return self._drawn[0] if self._drawn else super().example()

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        samples = self.draw_blocks([(rng, count)], n)
        if isinstance(samples, Objects):  # only a study's replications may be arbitrary objects
            list(samples.split_by_size())
        return samples

    def draw_blocks(self, blocks: Blocks, n: int) -> Samples:
        try:
            with global_rngs_restored():
                samples = self._call(blocks, n)
        except (RunError, MemoryError):
            raise
        except Exception as error:
            raise RunError(f"{self._source} failed:\n{user_traceback(error)}") from None
        if self.cluster and not isinstance(samples, Frames):
            raise RunError(
                f'{self._source} has the cluster column "{self.cluster}", so it must return a '
                "DataFrame, one sample at a time."
            )
        if isinstance(samples, Irregular):
            self._drawn[:] = [samples[:1]]
        else:
            small = Samples(tuple(group[:1, :2].copy() for group in samples.groups))
            self._drawn[:] = [small.with_truths(samples.truths, [0])]
        return samples

    @property
    def _source(self) -> str:
        return f"population {self.name}"

    def _call(self, blocks: Blocks, n: int) -> Samples:
        draw = self._draw_batch if self.sampler.batched else self._draw_one_by_one
        drawn, truths = list[Any](), list[DrawnTruths]()
        for rng, count in blocks:
            seed_globals(rng.bytes(16).hex())
            some, their_truths = draw(rng, count, n)
            drawn += some
            truths += their_truths
        samples = Samples.joined(drawn) if self.sampler.batched else self._as_samples(drawn, n)
        return samples.with_truths(np.array(truths) if truths.count(None) < len(truths) else None)

    def _draw_batch(self, rng: np.random.Generator, count: int, n: int) -> _Drawn:
        drawn, truths = sample_and_truths(self.sampler(rng, (count, n)))
        groups = tuple(np.array(x, float) for x in (drawn if isinstance(drawn, tuple) else [drawn]))
        if flaw := why_unusable(groups, n, count):
            raise RunError(f"{self._source} returned {flaw}")
        return [Samples.of(*groups)], truths_by_sample(truths, count)

    def _draw_one_by_one(self, rng: np.random.Generator, count: int, n: int) -> _Drawn:
        samples, truths = [], []
        with self.sampler.checked():
            for _ in range(count):
                sample, own = sample_and_truths(self.sampler.unchecked(rng, n))
                is_frame = isinstance(sample, pd.DataFrame)
                samples.append(own_copy(sample) if is_frame else copied_sample(sample, rng))
                truths.append(own)
        return samples, truths

    def _as_samples(self, drawn: list[Any], n: int) -> Samples:
        """Join single samples into arrays if they are regular, or into frames or objects."""
        if all(isinstance(each, pd.DataFrame) for each in drawn):
            return Frames(drawn, self._names_at(n, drawn[0]), self._source)
        if all(isinstance(each, tuple) for each in drawn):
            with suppress(ValueError):  # if their shapes differ
                groups = tuple(map(np.stack, zip(*drawn, strict=True)))
                if not why_unusable(groups, n, len(drawn)):
                    return Samples.of(*groups)
        items = [Pickled(x) if isinstance(x, pd.DataFrame) else x for x in drawn]
        return Objects(items, n, self._source)

    def _names_at(self, n: int, frame: pd.DataFrame) -> Names:
        """Find the levels of text columns in pilot samples, so that all replications share them."""
        if n not in self._names:
            names = names_in([frame], self.cluster)
            if self.cluster not in (None, *names.columns):
                raise RunError(
                    f'{self._source} returns no column "{self.cluster}" to identify its '
                    f"clusters. The columns are: {', '.join(names.columns)}."
                )
            if names.levels:
                seed_globals("levels")
                pilot, _ = self._draw_one_by_one(
                    numpy_generator("levels"), min(block_size(n), _PILOT), n
                )
                names = names_in(pilot, self.cluster)
            self._names[n] = names
        return self._names[n]


@overload
def population(function: Function, /) -> Function: ...
@overload
def population(
    *, truth: Truths | None = None, batched: bool = False, cluster: str | None = None
) -> Callable[[Function], Function]: ...
def population(
    function: Function | None = None,
    /,
    *,
    truth: Truths | None = None,
    batched: bool = False,
    cluster: str | None = None,
) -> Function | Callable[[Function], Function]:
    """Define a population from a function that draws a sample.

    The function has the signature `function(rng, n, *, options)`, where `rng` is a
    `numpy.random.Generator` and `n` is the sample size. It returns `n` values, `n` rows, a tuple
    with an array for each group, or a DataFrame. If every estimand is a `parameter`, the sample
    may be any object that can be pickled. To draw the true values too, return a `Draw`.
    The keyword-only arguments become options, which a study can set and vary.

    Parameters
    ----------
    function : callable, optional
        The function to decorate. Omit it to pass the other arguments, as in
        `@coverlab.population(batched=True)`.
    truth : mapping, optional
        The true values, by the label or name of the estimand. Each is a number, or a function
        whose arguments are named after options of the population or the estimand, or `n`. A
        true value that is neither given nor known is estimated from large samples.
    batched : bool, default False
        If True, the second argument is the tuple `(count, n)`, and the function returns
        `count` samples, stacked along the first axis.
    cluster : str, optional
        The column of the returned DataFrame that identifies each row's cluster.

    Returns
    -------
    callable
        The same function, which a study can now use as a population. If `function` is
        omitted, a decorator.

    See Also
    --------
    Draw : A sample with its own true values.

    Examples
    --------
    >>> import coverlab
    >>> @coverlab.population(truth={"mean": lambda shape: shape})
    ... def waiting_times(rng, n, *, shape=2.0):
    ...     return rng.gamma(shape, size=n)
    >>> study = {"population": {"name": waiting_times, "shape": [0.5, 4]}, "n": 10,
    ...          "estimand": "mean", "methods": "student_t"}
    >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
    >>> results.summary[["population", "truth", "coverage"]]
                     population  truth  coverage
    0  waiting_times(shape=0.5)    0.5     0.895
    1    waiting_times(shape=4)    4.0     0.905
    """
    if function is None:
        return partial(population, truth=truth, batched=batched, cluster=cluster)

    def build(options: dict[str, Any]) -> CustomPopulation:
        sampler = UserFunction(function.__name__, function, options, batched)
        return CustomPopulation(sampler=sampler, truths=stated_truths(truth), cluster=cluster)

    return define("population", function, options_of(function), build)
