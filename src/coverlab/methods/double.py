"""The double bootstrap: a percentile interval whose levels are calibrated by a second bootstrap.

Each inner loop stops as soon as its remaining replicates cannot change the interval. Only the k-th
smallest and the k-th largest u are used. The resamples are therefore processed in rounds, starting
with those likely to be extreme, and the values of u known so far give bounds ("fences") for these
two order statistics. A loop stops once its u is certain to lie between the fences. Its proportion
so far also lies between the fences, and is used instead of u.

A quantile needs no inner loop. Sort the sample, and let F be the fraction of a resample that lies
among the first r values. An iid resample of that resample has a Binomial(n, F) number of draws
there, so the probability that one of its order statistics is below a point is a binomial tail. A
quantile between two adjacent order statistics is at or above the point in two cases: the lower
order statistic is at or above the point, or it is the r-th value and all draws above it are large
enough. The probability of the second case is a sum over r of products of powers.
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


# Runs the inner loops of some of a tile's resamples, numbered sample by sample, given each sample's
# two fences (NaN while too few values of u are known). It returns each loop's proportion at the
# time the loop stops.
Run = Callable[[Ints, Floats], Floats]


def simulated_shares(trials: Trials, inner: int, depth: int) -> Floats:
    """Return each resample's u. The `depth` smallest and largest equal those from full loops."""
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
    """Return a sort key for each resample, which is extreme if u is likely to be extreme."""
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
    """For any estimand and scheme: advance all loops in stages, and stop those that are decided."""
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
    """Return the kind of compiled inner loop for an estimator, if there is one."""
    if moment := as_moment(estimator):
        return kernels.VARIANCE if moment.is_spread else kernels.MEAN
    kinds = {"mean_difference": kernels.DIFFERENCE, "correlation": kernels.CORRELATION}
    return kinds.get(estimator.target)


def _in_one_kernel(trials: Trials, tile: Tile, inner: int, ties: Floats) -> Run:
    """Run compiled loops. For a function of a moment, the tie limits are mapped to the moment."""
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
    """Return each iid resample's u, as if the inner loop were infinite."""
    assert isinstance(trials.estimator, OrderEstimand)
    place, weight = trials.estimator.position(trials.n)
    order = np.argsort(trials.samples.values, axis=1)
    ordered, ranks = np.take_along_axis(trials.samples.values, order, axis=1), np.argsort(order)
    # Ties count half: u is the mean of the probabilities of being below two points.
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
    """Tabulate, for F = 0, 1/n, ..., 1, what `chances_below` needs for the k-th order statistic."""
    shares = np.arange(n + 1) / n
    log_ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    at_least_k = betainc(k, n - k + 1, shares)
    # None above the maximum.
    log_rest = xlogy(n - k, 1 - shares) if k < n else np.full(n + 1, -np.inf)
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
    """The double bootstrap: a percentile interval with each tail calibrated separately.

    See Davison and Hinkley (1997, ch. 5). Each resample is itself resampled `inner` times, and u is
    the proportion of these inner replicates that are below the original estimate, with ties counted
    as one half. Let p = (1 - level)/2. The p-quantile of u is the fraction of the outer replicates
    that is cut off below, and the p-quantile of 1 - u is the fraction cut off above.

    An inner loop stops as soon as it cannot change either quantile. For a quantile or the maximum
    under `iid`, u is computed exactly as a probability, as if `inner` were infinite.
    """
    tail = (1 - level) / 2
    if inner is None:
        shares = Ranked(trials.once("exact shares", lambda: exact_shares(trials)))
    else:
        # Values of u that are exact to some depth from each end also serve all smaller depths.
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
