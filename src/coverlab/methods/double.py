"""The double bootstrap: a percentile interval whose levels a second bootstrap calibrates.

Each inner loop stops as soon as the rest of it cannot matter. Only the k-th smallest and k-th
largest u are used. So the resamples are taken in waves, those likely to be extreme first, and the
u's found so far fence in the two that are wanted. A loop stops once its u must end between the
fences whatever its remaining replicates are. Its share so far lies between them too, and stands in
for u.

A quantile needs no inner loop. Sort the sample, and let F be the share of a resample that lies
among its first r values. An iid resample of that resample has a Binomial(n, F) number of draws
there, so the chance that one of its order statistics is below a point is a binomial tail. A
quantile between two neighbouring order statistics is not below the point if the lower of them is
not, or else if the lower is the r-th value and all the draws above it are far enough up: a sum over
r of products of powers.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import betainc, gammaln, xlogy

from coverlab.core.arrays import Floats, Ints, whole_part
from coverlab.core.options import InnerResamples
from coverlab.core.samples import Indexed
from coverlab.estimands.estimator import Estimator
from coverlab.estimands.moments import as_moment
from coverlab.estimands.order import OrderEstimand
from coverlab.estimands.paired import Correlation
from coverlab.estimands.setting import Setting
from coverlab.kernels import inner as kernels
from coverlab.kernels.inner import chances_below, first_partners
from coverlab.kernels.selection import select_ends
from coverlab.kernels.summaries import count_numbers
from coverlab.methods.base import Facts, Rule
from coverlab.methods.intervals import INTERVAL
from coverlab.methods.result import AT_LAST_REPLICATE, Result
from coverlab.schemes.base import Need, Scheme
from coverlab.trials.ranks import Ranked, fewest_for_tails
from coverlab.trials.trials import Resampling, Tile, Trials

_SHORTEST_STAGE = 16


# Runs the loops of some of a tile's resamples, numbered sample by sample, given each sample's
# two fences (NaN while too few u's are known). It returns each loop's share when it stops.
Run = Callable[[Ints, Floats], Floats]


def simulated_shares(trials: Trials, inner: int, depth: int) -> Floats:
    """Return each resample's u. The `depth` smallest and largest are those of the full loops."""
    shares, sort_keys = np.full(trials.replicates.shape, np.nan), _sort_keys(trials)
    ties = trials.raw_centre[:, None] + trials.tolerance[:, None] * np.array([-1, 1])
    is_small = max(trials.samples.sizes) <= kernels.LARGEST_MOMENT_SAMPLE
    has_kernel = Need.IID in trials.scheme.offers and _kernel_for(trials.estimator) is not None
    runner = _in_one_kernel if is_small and has_kernel else _in_stages

    def of_tile(tile: Tile) -> Floats:
        run, known = runner(trials, tile, inner, ties[tile.rows]), shares[tile.rows]
        columns, depths = slice(tile.span.start, tile.span.stop), np.full(len(known), depth)
        for rows, places in _rounds(sort_keys[tile.rows, columns], depth):
            fences = select_ends(known, count_numbers(known), depths, depths).T.copy()
            known[rows, columns.start + places] = run(rows * len(tile.span) + places, fences)
        return known[:, columns]

    return trials.resampling().each(of_tile)


def _sort_keys(trials: Trials) -> Floats:
    """Return a number for each resample that is extreme where u is likely to be."""
    if trials.default_error_kind != "formula":
        return trials.replicates
    pivots = trials.deviations / trials.replicate_errors("formula")
    return np.where(np.isnan(pivots), np.sign(trials.replicates), pivots)


def _rounds(keys: Floats, depth: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield the rows and columns of the numbers in `keys`, from both ends inward."""
    order, counts = np.argsort(keys, axis=1), count_numbers(keys)[:, None]
    start, stop = 0, 2 * depth
    while start < keys.shape[1]:
        turns = np.arange(start, min(stop, keys.shape[1]))
        ranks = np.where(turns % 2, counts - 1 - turns // 2, turns // 2)
        there = turns < counts
        yield np.nonzero(there)[0], np.take_along_axis(order, ranks, axis=1)[there]
        start, stop = stop, 2 * stop


def _in_stages(trials: Trials, tile: Tile, inner: int, ties: Floats) -> Run:
    """For any estimand and scheme: all running loops take a stage, then the settled ones stop."""
    nested = trials.resampling().within(tile, trials.streams("double"), inner)
    samples = nested.scheme.fit(nested.samples)
    signs = np.ones((len(samples), 1))
    if orientation := trials.estimator.orientation:
        signs = orientation(nested.samples, trials.samples[tile.rows])[:, None]

    def run(chosen: Ints, fences: Floats) -> Floats:
        rows, halves = chosen // len(tile.span), np.zeros((len(chosen), 2), np.int64)
        running, done, own_ties, own_fences = np.arange(len(rows)), 0, ties[rows], fences[rows]
        while running.size and done < inner:
            span, some = nested.span[done : done + max(done // 2, _SHORTEST_STAGE)], chosen[running]
            stage = Resampling(samples[some], nested.scheme, nested.streams[some], span)
            values, done = stage.replicates(trials.estimator).values * signs[some], span.stop
            running = kernels.add_halves(
                values, running, own_ties, own_fences, inner - done, halves
            )
        return np.asarray(halves[:, 0] / halves.sum(axis=1))

    return run


def _kernel_for(estimator: Estimator) -> int | None:
    """Return the kind of compiled inner loop that serves an estimator, if one does."""
    if moment := as_moment(estimator):
        return kernels.VARIANCE if moment.is_spread else kernels.MEAN
    kinds = {"mean_difference": kernels.DIFFERENCE, "correlation": kernels.CORRELATION}
    return kinds.get(estimator.target)


def _in_one_kernel(trials: Trials, tile: Tile, inner: int, ties: Floats) -> Run:
    """For an increasing function of a moment, the ties are mapped back."""
    assert isinstance(tile.resamples, Indexed)
    estimator, source, kind = trials.estimator, tile.resamples.source, _kernel_for(trials.estimator)
    assert kind is not None
    values, indices = source.groups, tile.resamples.indices
    if isinstance(estimator, Correlation):
        rows = estimator.rows(source)
        values = tuple((rows - np.median(rows, axis=1, keepdims=True)).transpose(2, 0, 1).copy())
    if moment := as_moment(estimator):
        ties = moment.inverse(ties) * (1 - moment.ddof / trials.n)
    keys = trials.streams("double")[tile.rows].children(tile.span).keys
    return lambda chosen, fences: kernels.moment_shares(
        (values[0], values[-1]), (indices[0], indices[-1]), keys, chosen, ties, fences, inner, kind
    )


def exact_shares(trials: Trials) -> Floats:
    """Return each iid resample's u, as an infinite inner loop would give it."""
    assert isinstance(trials.estimator, OrderEstimand)
    place, weight = trials.estimator.position(trials.n)
    order = np.argsort(trials.samples.values, axis=1)
    ordered, ranks = np.take_along_axis(trials.samples.values, order, axis=1), np.argsort(order)
    # Ties count half: u is the mean of the chances of being below two points.
    low, high = trials.estimate - trials.tolerance, trials.estimate + trials.tolerance
    points = np.stack([low, np.nextafter(high, np.inf)], axis=1)
    below: Ints = np.sum(ordered[:, None] < points[:, :, None], axis=2)
    partners, tables = first_partners(ordered, points, weight), _tables(trials.n, place + 1)

    def of_tile(tile: Tile) -> Floats:
        assert isinstance(tile.resamples, Indexed)
        rows, (indices,) = tile.rows, tile.resamples.indices
        return chances_below(ranks[rows], indices, below[rows], partners[rows], tables)

    return trials.resampling().each(of_tile)


def _tables(n: int, k: int) -> Floats:
    """Tabulate, for F = 0, 1/n, ..., 1, what `chances_below` needs of the k-th order statistic."""
    shares = np.arange(n + 1) / n
    log_ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    at_least_k = betainc(k, n - k + 1, shares)
    log_rest = xlogy(n - k, 1 - shares) if k < n else np.full(n + 1, -np.inf)  # none above the top
    return np.stack([at_least_k, log_ways + xlogy(k, shares), log_rest])


def _choose_inner(setting: Setting, scheme: Scheme, inner: int) -> dict[str, Any]:
    is_exact = setting.target in ("median", "quantile", "maximum") and Need.IID in scheme.offers
    return {"inner": None if is_exact else inner}


@Rule(
    INTERVAL,
    fewest=fewest_for_tails,
    needs=Need.FULL_SIZE,
    prepare=_choose_inner,
    facts=Facts("any estimand", "second order", respects_transformations=True, respects_range=True),
)
def double(trials: Trials, level: float, *, inner: InnerResamples = 999) -> Result:
    """The percentile interval, calibrated tail by tail (Davison and Hinkley 1997, ch. 5).

    For each resample, u is the share of its `inner` replicates below the original estimate, ties
    counting half. With p = (1 - level)/2, the outer replicates are cut below at the p-quantile
    of u, and above at the p-quantile of 1 - u. An inner loop stops once it cannot change either.
    For a quantile or the maximum under `iid`, u is a probability worked out exactly, as if
    `inner` were infinite.
    """
    tail = (1 - level) / 2
    if inner is None:
        shares = Ranked(trials.once("exact shares", lambda: exact_shares(trials)))
    else:
        # Shares that are right to some depth from each end serve all smaller depths too.
        depths: set[int] = trials.once(("depths", inner), set)
        depths.add(int(whole_part((trials.count + 1) * tail)))
        key = "shares", inner, max(depths)
        shares = Ranked(trials.once(key, lambda: simulated_shares(trials, inner, max(depths))))
    below, up_to = shares.cut(below=tail, above=tail)
    low, high, at_last = trials.ranked.cut_adjusted(below, 1 - up_to)
    notes = {
        AT_LAST_REPLICATE: at_last,
        "resamples with no inner estimate were left out": shares.counts < trials.ranked.counts,
    }
    return Result(low, high, notes, se=trials.bootstrap_se)
