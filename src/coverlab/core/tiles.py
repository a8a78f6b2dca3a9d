"""Cutting samples times resamples into pieces that fit a processor's cache."""

from collections.abc import Iterator

TILE_DRAWS = 2**19
_FEWEST_RESAMPLES = 32  # even of a huge sample, so that preparing it is not most of the work
_MOST_DRAWS = 2**24  # unless that many take too much memory


def tiles(samples: int, resamples: int, draws_each: int) -> Iterator[tuple[slice, range]]:
    """Yield which samples, and which resamples of them, each tile holds."""
    each = max(draws_each, 1)
    room = max(TILE_DRAWS // each, min(_FEWEST_RESAMPLES, _MOST_DRAWS // each), 1)
    rows = max(room // resamples, 1)
    for row in range(0, samples, rows):
        for start in range(0, resamples, room):
            yield slice(row, row + rows), range(start, min(start + room, resamples))
