"""Resamples much smaller than the sample, which work where the iid bootstrap is inconsistent."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

from coverlab.core.arrays import whole_part
from coverlab.core.options import Positive
from coverlab.core.parts import part
from coverlab.core.samples import Indexed, Resamples, Samples
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.kernels.blocks import RAW, fill_subsamples
from coverlab.schemes.base import Need, Scheme
from coverlab.schemes.iid import Iid


@dataclass(frozen=True, kw_only=True)
class SmallResamples(Scheme):
    offers: ClassVar[tuple[Need, ...]] = (Need.SAMPLES,)
    recentres: ClassVar[bool] = True
    replaces: ClassVar[bool]

    m: Positive = 0.5
    rate: Positive | None = None

    def __post_init__(self) -> None:
        if self.m >= 1 and (self.m < 2 or self.m % 1):
            raise ValueError(
                "m must be a whole number of at least 2, or an exponent of n below 1, not "
                f"{self.m:g}."
            )

    def _count(self, n: int) -> int:
        return int(self.m) if self.m > 1 else max(int(whole_part(n**self.m)), 2)

    def _sizes(self, sizes: tuple[int, ...]) -> list[int]:
        """The smallest group gets m, and the others proportionally more, so all share one scale."""
        n = min(sizes)
        return [round(self._count(n) * size / n) for size in sizes]

    def _sized(self, setting: Setting) -> "SmallResamples":
        n = min(setting.sizes)
        m = self._count(n)
        if m > n or (m == n and not self.replaces):
            bound = "at most" if self.replaces else "below"
            raise NotApplicableError(f"{self.name} needs m {bound} n, and m is {m} with n = {n}")
        try:
            setting.estimand.check(setting.population, max(setting.sizes[0] * m // n, 2))
        except NotApplicableError as reason:
            raise NotApplicableError(f"with m = {m}, {reason}") from None
        return replace(self, m=m)

    def bind(self, setting: Setting) -> Scheme:
        sized = self._sized(setting)
        try:
            return replace(sized, rate=self.rate or setting.rate())
        except NotApplicableError as reason:
            raise NotApplicableError(f"{reason}, so {self.name} needs a `rate`") from None

    def bind_for_pivots(self, setting: Setting) -> Scheme:
        with suppress(NotApplicableError):  # with the rate, all rules share one set of trials
            return self.bind(setting)
        return self._sized(setting)

    @property
    def stream_name(self) -> str:
        return replace(self, rate=None).identity

    def scale(self, sizes: tuple[int, ...]) -> float:
        return float((self._count(min(sizes)) / min(sizes)) ** (self.rate or 0))

    def numbers_each(self, samples: Samples) -> int:
        return samples.numbers_each * sum(self._sizes(samples.sizes)) // sum(samples.sizes)

    def draw(self, samples: Samples, streams: Streams, span: range) -> Indexed:
        indices = []
        for group, (n, m) in enumerate(zip(samples.sizes, self._sizes(samples.sizes), strict=True)):
            indices.append(streams.child(group).indices(span, m, n if self.replaces else RAW))
            if not self.replaces:
                fill_subsamples(indices[-1], n)
        return Indexed(samples, tuple(indices))

    def within(self, resamples: Resamples) -> tuple[Samples, Scheme]:
        return resamples.as_samples(), Iid()


@part
@dataclass(frozen=True, kw_only=True)
class MOutOfN(SmallResamples):
    """The m-out-of-n bootstrap: draw only `m` observations, with replacement.

    See Bickel, Götze and van Zwet (1997). An `m` below 1 is an exponent: 0.5 means √n observations.
    For a method that is not studentised, each replicate t* is rescaled to
    t + (m/n)^rate × (t* - t), where t is the estimate. `rate` is the estimator's convergence rate.
    The default is the usual rate for the estimand, and `rate` must be given if the usual rate does
    not hold.
    """

    replaces: ClassVar[bool] = True


@part
@dataclass(frozen=True, kw_only=True)
class Subsampling(SmallResamples):
    """Subsampling: draw only `m` observations, without replacement (Politis and Romano 1994).

    `m` and `rate` are as in `m_out_of_n`.
    """

    replaces: ClassVar[bool] = False
