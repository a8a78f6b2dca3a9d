"""The largest gap between two distribution functions, each given by its sorted values."""

import numpy as np

from coverlab.core.arrays import Floats
from coverlab.kernels.compiler import kernel

_COARSE_STEP = 32


@kernel
def _widest_gap(row: Floats, law: Floats, tolerance: float) -> tuple[float, float]:
    """Look at both sides of each step of `row`; search `law` only where the gap can grow."""
    widest, height = 0.0, 0.0
    for step in (_COARSE_STEP, 1):  # after the coarse pass, few steps need a search
        for i in range(0, row.size, step):
            above, below = (i + 1) / row.size, i / row.size
            rank = int((above - widest) * law.size)
            if rank >= law.size or (rank >= 0 and law[rank] > row[i] + tolerance):
                share = np.searchsorted(law, row[i] + tolerance, side="right") / law.size
                if above - share > widest:
                    widest, height = above - share, -share
            rank = max(int((below + widest) * law.size) - 1, 0)
            if rank < law.size and law[rank] < row[i] - tolerance:
                share = np.searchsorted(law, row[i] - tolerance, side="left") / law.size
                if share - below > widest:
                    widest, height = share - below, share
    return widest, height


@kernel
def kolmogorov_distances(ordered: Floats, law: Floats, tolerances: Floats) -> tuple[Floats, Floats]:
    """Return each row's distance from the law, and the law's height where the gap is widest.

    The height is negative where the law is the lower of the two. Values within a row's tolerance
    count as equal. NaNs, which sort last, are ignored.
    """
    distances, heights = np.full(len(ordered), np.nan), np.full(len(ordered), np.nan)
    for s in range(len(ordered)):
        count = ordered.shape[1]
        while count and np.isnan(ordered[s, count - 1]):
            count -= 1
        if count and law.size:
            distances[s], heights[s] = _widest_gap(ordered[s, :count], law, tolerances[s])
    return distances, heights
