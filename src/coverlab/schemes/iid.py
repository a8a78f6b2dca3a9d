"""Efron's bootstrap."""

from dataclasses import dataclass
from typing import ClassVar

from coverlab.core.parts import part
from coverlab.core.samples import Deferred, Indexed, Replicates, Samples
from coverlab.core.streams import Streams
from coverlab.estimands.estimator import Estimator
from coverlab.kernels.undrawn import Undrawn
from coverlab.schemes.base import Need, Scheme


@part
@dataclass(frozen=True, kw_only=True)
class Iid(Scheme):
    """The ordinary bootstrap: draw n observations with replacement.

    Rows are drawn whole (the pairs bootstrap), and each group is resampled separately.
    """

    offers: ClassVar[tuple[Need, ...]] = tuple(Need)

    def draw(self, samples: Samples, streams: Streams, span: range) -> Indexed:
        sizes = enumerate(samples.sizes)
        return Indexed(samples, tuple(streams.child(g).indices(span, n, n) for g, n in sizes))

    def fused(
        self, estimator: Estimator, samples: Samples, streams: Streams, span: range
    ) -> Replicates | None:
        draws = Undrawn(streams.child(0).keys, len(span), samples.sizes[0])
        can_fuse = span.start == 0 and draws.can_fuse
        kernel = estimator.kernel if can_fuse else None
        return kernel(Deferred(samples, (draws,)), False) if kernel else None
