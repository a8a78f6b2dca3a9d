"""Splitting samples × resamples into tiles that fit in a processor's cache."""

from collections.abc import Iterator

TILE_DRAWS = 2**19
_FEWEST_RESAMPLES = 32  # even for a huge sample, so that preparing the sample does not dominate
_MOST_DRAWS = 2**24  # fewer resamples are used if they would need more draws than this


def tiles(samples: int, resamples: int, draws_each: int) -> Iterator[tuple[slice, range]]:
    """Yield the samples, and the resamples of them, that each tile contains."""
    each = max(draws_each, 1)
    room = max(TILE_DRAWS // each, min(_FEWEST_RESAMPLES, _MOST_DRAWS // each), 1)
    rows = max(room // resamples, 1)
    for row in range(0, samples, rows):
        for start in range(0, resamples, room):
            yield slice(row, row + rows), range(start, min(start + room, resamples))
