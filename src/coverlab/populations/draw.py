"""A sample with its own true values: `coverlab.Draw`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

DrawnTruths = dict[str, Any] | None  # of one sample


@dataclass(frozen=True)
class Draw:
    """A sample together with its own true values.

    A population returns a `Draw` if the true values differ between replications, as they do for
    a parameter drawn from a prior, or for new observations that an interval should predict.
    Methods see only the sample.

    Parameters
    ----------
    sample : object
        The sample, in any form that a population may return.
    truth : mapping of str to float or array_like
        The true values in this replication, by the label or name of the estimand. An array
        contains many targets, such as new observations. For a batched population, the first
        axis of each value runs over the replications.

    See Also
    --------
    population : Define a population.

    Examples
    --------
    The coverage of two intervals for a proportion, averaged over a uniform prior:

    >>> import coverlab
    >>> @coverlab.population
    ... def questions(rng, n):
    ...     accuracy = rng.uniform()
    ...     return coverlab.Draw(rng.random(n) < accuracy, truth={"mean": accuracy})
    >>> study = {"population": questions, "n": 10, "estimand": "mean",
    ...          "methods": ["wald", "wilson"]}
    >>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
    >>> results.summary[["method", "truth_source", "coverage"]]
       method truth_source  coverage
    0    wald        drawn     0.745
    1  wilson        drawn     0.970
    """

    sample: object
    truth: Mapping[str, ArrayLike]


def sample_and_truths(drawn: Any) -> tuple[Any, DrawnTruths]:
    """Return a sample, and a copy of its true values if it has any."""
    if not isinstance(drawn, Draw):
        return drawn, None
    if not isinstance(drawn.truth, Mapping):
        raise TypeError('the `truth` of a Draw must be a dict by label, as in {"mean": value}')
    truths: dict[str, Any] = {}
    for key, value in drawn.truth.items():
        array = np.array(value)
        if array.dtype.kind not in "biuf":
            raise TypeError(f'the true value "{key}" is not a number or an array of numbers')
        truths[str(key)] = array.astype(float, copy=False) if array.ndim else float(array)
    return drawn.sample, truths


def truths_by_sample(truths: DrawnTruths, count: int) -> list[DrawnTruths]:
    """Split the true values of a batched population. A single number applies to all samples."""
    if truths is None:
        return [None] * count
    columns = {}
    for key, values in truths.items():
        if np.shape(values)[:1] not in ((), (count,)):
            raise TypeError(f'the true value "{key}" has {len(values)} rows for {count} samples')
        columns[key] = values if np.ndim(values) > 1 else np.broadcast_to(values, count).tolist()
    return [{key: values[row] for key, values in columns.items()} for row in range(count)]
