"""The smoothed bootstrap, with the variance restored (Silverman and Young 1987)."""

from dataclasses import dataclass

import numpy as np

from coverlab.core.arrays import Floats, Indices
from coverlab.core.options import Positive
from coverlab.core.parts import part
from coverlab.core.samples import Materialised, Names, Samples
from coverlab.core.streams import Streams
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.kernels.variates import jittered, normal_quantiles
from coverlab.schemes.base import FLOAT_MEMORY, Scheme
from coverlab.schemes.even import check_memory, even_uniforms, large_sample_values, variables_of

_POINTS = 32  # per variable, to approximate the kernel


@part
@dataclass(frozen=True, kw_only=True)
class Smoothed(Scheme):
    """The smoothed bootstrap: draw with replacement and add Gaussian noise.

    The values are then shrunk towards the mean, to restore the sample's variance. `bandwidth` is
    the standard deviation of the noise, as a multiple of the sample's standard deviation. The
    default is the normal reference rule, which is 1.06 n^(-1/5) for one variable. For rows, the
    noise has the same correlations as the sample.
    """

    memory_per_number = FLOAT_MEMORY

    bandwidth: Positive | None = None

    def bind(self, setting: Setting) -> Scheme:
        if setting.target == "maximum":
            raise NotApplicableError("a smoothed distribution has no upper end")
        if setting.target == "odds_ratio":
            raise NotApplicableError("smoothed values are no longer zeros and ones")
        setting.require_numbers(self.name)
        check_memory(setting, _POINTS * variables_of(setting))
        return self

    def draw(self, samples: Samples, streams: Streams, span: range) -> Materialised:
        groups = []
        for number, group in enumerate(samples.groups):
            own, n = streams.child(number), group.shape[1]
            noise = normal_quantiles(own.child(1).uniforms(span, group[0].size))
            groups.append(
                self._smooth(group, own.child(0).indices(span, n, n), noise, samples.names)
            )
        return Materialised(samples, Samples(tuple(groups)))

    def _smooth(self, group: Floats, indices: Indices, noise: Floats, names: Names) -> Floats:
        rows = group.reshape(*group.shape[:2], -1)
        _, n, variables = rows.shape
        h = self.bandwidth or (4 / ((variables + 2) * n)) ** (1 / (variables + 4))
        shrink, shifted = 1 / np.hypot(1, h), rows - rows[:, :1]
        centred = shifted - shifted.mean(axis=1, keepdims=True)
        pulled_in, roots = rows - (1 - shrink) * centred, shrink * h * _covariance_roots(centred)
        if (place := names.cluster_place) is not None:  # a row stays in its cluster
            pulled_in[:, :, place], roots[:, place] = rows[:, :, place], 0
        drawn = jittered(pulled_in, indices, roots, noise.reshape(*indices.shape, variables))
        return drawn.reshape(-1, indices.shape[2], *group.shape[2:])

    def centre(self, samples: Samples, setting: Setting) -> Floats:
        """Surround each observation by points that have the kernel's mean and covariance."""
        variables = samples.groups[0][0, 0].size
        times = _POINTS * variables

        def enlarged(group: Floats) -> Floats:
            count, n = group.shape[:2]
            indices = np.tile(np.repeat(np.arange(n, dtype=np.uint32), times), (count, 1, 1))
            normals = normal_quantiles(even_uniforms(times, group[0, 0].size))
            left, _, right = np.linalg.svd(normals - normals.mean(axis=0), full_matrices=False)
            points = np.sqrt(times) * left @ right
            return self._smooth(group, indices, np.tile(points, (count * n, 1)), samples.names)

        return large_sample_values(
            samples, setting, lambda some: Samples(tuple(map(enlarged, some.groups))), times
        )


def _covariance_roots(centred: Floats) -> Floats:
    """Return each sample's L with covariance L Lᵀ, in a way that does not depend on the units."""
    sds = np.sqrt(np.mean(centred**2, axis=1))[:, :, None]
    if centred.shape[2] == 1:
        return np.asarray(sds)
    standard = np.nan_to_num(centred / np.where(sds > 0, sds, 1).transpose(0, 2, 1))
    correlations = np.mean(standard[..., None] * standard[..., None, :], axis=1)
    values, vectors = np.linalg.eigh(correlations)
    stretched = vectors * np.sqrt(np.maximum(values, 0))[:, None]
    return np.asarray(sds * np.sum(stretched[:, :, None] * vectors[:, None], axis=3))
