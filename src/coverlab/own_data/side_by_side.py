"""Computing the recommended interval and alternatives, with the same code that studies use.

The number of resamples is chosen from an operation count, so that a command gives the same result
on any machine. Measured time is used only if that count is far too low, as for a slow plugin.
"""

import math
import time
import warnings
from dataclasses import dataclass, replace

import numpy as np

from coverlab.core import caps
from coverlab.core.arrays import Floats
from coverlab.kinds.intervals.scores import rounding_slack
from coverlab.methods.base import Method
from coverlab.own_data.problem import Problem
from coverlab.own_data.recommend import Choice, block_method, choice_for
from coverlab.runner.progress import Progress, duration, say
from coverlab.spec.entries import Entry
from coverlab.trials.batch import Batch
from coverlab.trials.trials import SharedTrials, Trials

_TRIAL_RESAMPLES = 40
_TRIAL_SECONDS = 0.02
_SMALLEST_TRIAL = 256
RESAMPLES = (99_999, 19_999, 9_999, 1_999, 999)
MOST_SECONDS = 10  # for a method that the user did not request
_CHEAP_SECONDS = 2
_QUICK_SECONDS = 0.05  # by operation count; so far below the limits that no timing is needed
_MANY_ROWS = 100_000
_VISIBLE_MOVE = 0.02  # as a fraction of the interval's width
_FIRST_STEP = "the standard error"  # this step draws the ordinary resamples
PILE_UP_WARNING = (
    "The replicates pile up at their smallest or largest value, as they do for a maximum. The "
    "bootstrap fails in this situation."
)


def timed_seconds(method: Method, problem: Problem) -> tuple[float, float]:
    """Return a prepared method's fixed cost on the data, and its cost for each resample.

    The method is timed on growing subsets of the data until the time is long enough to be reliable.
    The cost of a jackknife grows as the square of the size, so the growth rate is measured too.
    """
    n = max(problem.data.sizes)
    size = min(n, _SMALLEST_TRIAL)
    _measured_seconds(method, problem, size, 1)  # loads the kernels
    earlier, seconds = math.inf, _measured_seconds(method, problem, size, 1)
    while size < n and (seconds < _TRIAL_SECONDS or (earlier == math.inf and seconds < 1)):
        size = min(2 * size, n)
        earlier, seconds = seconds, _measured_seconds(method, problem, size, 1)
    doubled = _measured_seconds(method, problem, size, 2) if method.resamples else seconds
    resampling = min(max(doubled - seconds, 0), seconds)
    power = 2 if seconds > 3 * earlier else 1
    return (seconds - resampling) * (n / size) ** power, resampling / _TRIAL_RESAMPLES * n / size


def _measured_seconds(method: Method, problem: Problem, size: int, times: int) -> float:
    largest = max(problem.data.sizes)
    sizes = [max(each * size // largest, min(each, 16)) for each in problem.data.sizes]
    # Evenly spaced rows, because the first rows of a sorted file may all be equal.
    picks = [
        np.linspace(0, n - 1, k).astype(int) for n, k in zip(problem.data.sizes, sizes, strict=True)
    ]
    groups = tuple(x[i] for x, i in zip(problem.data.groups, picks, strict=True))
    samples = replace(problem.data, groups=groups).renumbered().samples
    trial = replace(method, resamples=_TRIAL_RESAMPLES * times) if method.resamples else method
    shared = SharedTrials(Batch(samples, problem.setting, ("timing",), range(1)))
    began = time.thread_time()
    with warnings.catch_warnings(action="ignore"):
        limits_of(trial, 0.9, shared)
    return time.thread_time() - began


@dataclass(frozen=True)
class Interval:
    method: str
    lower: float
    upper: float
    resamples: int | None
    note: str
    flaw: str = ""  # a problem that makes the interval unfit to report
    # Whether the limits change visibly with the seed, other than from too few requested resamples.
    moves: bool = False
    rule: str = ""  # the method's name, as opposed to its label


@dataclass(frozen=True)
class SideBySide:
    problem: Problem
    standard_error: float
    bias: float
    z0: float
    acceleration: float  # NaN where the jackknife would take too long
    resamples: int
    lines: list[Interval]
    recommended: str | None  # may be absent from `lines` if other methods were requested
    why: str
    left_out: list[str]  # sentences


@dataclass(frozen=True)
class TimedMethod:
    """A prepared method, and its approximate running time on the data."""

    method: Method
    seconds: float


def timed(problem: Problem, method: Method) -> TimedMethod:
    """Prepare a method with the requested number of resamples, or the largest cheap number."""
    fixed = per_resample = 0.0
    if not _needs_no_timing(method, problem):
        fixed, per_resample = timed_seconds(method.bind(problem.setting, RESAMPLES[0]), problem)

    def is_affordable(count: int) -> bool:
        seconds = fixed + per_resample * (method.resamples or count)
        return (
            _predicted_seconds(method, problem, count) <= _CHEAP_SECONDS and seconds <= MOST_SECONDS
        )

    prepared = problem.prepared(method, RESAMPLES, is_affordable)
    return TimedMethod(prepared, fixed + per_resample * (prepared.resamples or 0))


def _needs_no_timing(method: Method, problem: Problem) -> bool:
    """Whether a method needs no timing, because it is a default method and the sample is small."""
    is_default = not (problem.requested or problem.request.all or method.user_functions)
    is_small = max(problem.data.sizes) <= _SMALLEST_TRIAL
    if not (is_default and is_small and problem.target):
        return False
    return (
        _predicted_seconds(method, problem, problem.request.resamples or RESAMPLES[0])
        <= _QUICK_SECONDS
    )


def _predicted_seconds(method: Method, problem: Problem, resamples: int) -> float:
    procedure = problem.procedure(method, problem.setting, resamples)
    return procedure.seconds(problem.estimand, problem.samples.numbers_each)


def shortlist(problem: Problem, choice: Choice) -> list[Entry[Method]]:
    """Return the requested methods, or the default ones plus a plugin's (all of them for --all)."""
    if problem.requested:
        return problem.requested
    chosen = problem.methods([x for x in (choice.best, *choice.others) if x])
    more = problem.every_method() if problem.request.all or problem.request.plugins else []
    more = [x for x in more if problem.request.all or x.part.user_functions]
    distinct: dict[str, Entry[Method]] = {}
    for entry in (*chosen, *more):
        if entry.part.resamples_needed(problem.two_sided) <= caps.RESAMPLES:
            distinct.setdefault(entry.part.identity, entry)
    return list(distinct.values())


def side_by_side(problem: Problem) -> SideBySide:
    choice, quiet, rows = choice_for(problem), problem.request.quiet, sum(problem.data.sizes)
    if problem.group:
        choice = choice._replace(others=())
    elif problem.lag:
        choice = choice._replace(others=(*choice.others, block_method(problem)))
    best, why = choice.label_in(problem), choice.why

    say(f"read {rows:,} rows; timing the methods on some of them", quiet or rows < _MANY_ROWS)
    standard, bca = (entry.part for entry in problem.methods(["standard", "bca"]))
    plain = timed(problem, standard)
    # Only the jackknife's time matters here, so fix the resamples to stop the level raising them.
    jackknife = timed(problem, replace(bca, resamples=RESAMPLES[-1]))
    # The ordinary resamples are always drawn, so other methods can use them at no cost.
    allowed = MOST_SECONDS + plain.seconds
    kept, slow = {}, []
    for entry in shortlist(problem, choice):
        plan = timed(problem, entry.part)
        if problem.requested or entry.label == best or plan.seconds <= allowed:
            kept[entry.label] = plan
        else:
            slow.append(f"{entry.label} (about {duration(plan.seconds)})")

    shared, again = problem.trials(), problem.trials(repeat=1)
    trials, lines = plain.method.trials(shared), []
    steps = {_FIRST_STEP: plain.seconds} | {k: _extra_seconds(x, plain) for k, x in kept.items()}
    with np.errstate(all="ignore"):
        for label in Progress("intervals", quiet).steps(steps):
            if label in kept:
                lines.append(interval_of(label, kept[label], problem, shared, again))
            else:
                error = trials.bootstrap_se.item()
        finite = trials.replicates[np.isfinite(trials.replicates)] - trials.estimate
        bias = float(finite.mean()) if finite.size else math.nan
        z0 = trials.bias_correction.item()
        acceleration = trials.acceleration.item() if jackknife.seconds <= allowed else math.nan

    flaws = {line.method: line.flaw for line in lines if line.flaw}
    if piles_up(problem, trials):
        best, why = None, PILE_UP_WARNING
        flaws = {line.method: line.flaw or "it fails here" for line in lines}
    elif best and best in flaws:
        why = (
            f"The usual choice is {best}, but its interval has a problem on these data: "
            f"{flaws[best]}."
        )
        best = None
        flaws = {line.method: line.flaw or "it is also unreliable here" for line in lines}
    if problem.question:
        best, why = None, problem.question
    left_out = []
    if slow:
        names = ", ".join(slow)
        left_out.append(
            f"Left out because each would take more than {MOST_SECONDS} seconds: {names}. To run "
            "such a method, name it with --method."
        )
    if flaws and not (problem.requested or problem.request.all):
        reasons = "; ".join(f"{method} ({flaw})" for method, flaw in flaws.items())
        left_out.append(f"Left out: {reasons}. Give --all to show these methods.")
        lines = [line for line in lines if line.method not in flaws]
    return SideBySide(
        problem, error, bias, z0, acceleration, trials.count, lines, best, why, left_out
    )


def piles_up(problem: Problem, trials: Trials) -> bool:
    """Whether over 5% of the replicates of a user's estimator equal their minimum or maximum."""
    if problem.target:
        return False
    values = trials.replicates[np.isfinite(trials.replicates)]
    return not values.size or max(np.mean(values == x) for x in (values.min(), values.max())) > 0.05


def _extra_seconds(plan: TimedMethod, plain: TimedMethod) -> float:
    """Return a method's approximate cost once the ordinary resamples have been drawn."""
    shares = plan.method.resamples == plain.method.resamples
    return max(plan.seconds - shares * plain.seconds, 0.0)


def interval_of(
    label: str, plan: TimedMethod, problem: Problem, shared: SharedTrials, again: SharedTrials
) -> Interval:
    """Apply a method. A cheap method is also applied to `again`, to measure Monte Carlo noise."""
    method, move = plan.method, 0.0
    both, note = limits_of(method, problem.two_sided, shared)
    shown = np.array([problem.request.side != "upper", problem.request.side != "lower"])
    flaws, width = _flaws(both[shown], both, problem, method), float(both[1]) - float(both[0])
    notes = [note, *flaws]
    is_random = method.resamples or method.rule.facts.is_erratic or method.user_functions
    may_move = is_random or not problem.target  # a user's estimand may draw random numbers
    if may_move and plan.seconds <= _CHEAP_SECONDS and 0 < width < math.inf:
        with warnings.catch_warnings(action="ignore"):
            other, _ = limits_of(method, problem.two_sided, again)
        if (move := float(np.abs(other - both)[shown].max()) / width) > _VISIBLE_MOVE:
            amount = f", by {move:.0%} of the width" if move < math.inf else ""
            notes.append(f"moves with the seed{amount}")
    if _ignores_design(method, problem):
        notes.append("treats the rows as independent")
    lower, upper = np.where(shown, both, [-math.inf, math.inf])
    text = "; ".join(filter(None, notes))
    flaw = text if flaws or np.isnan(both).any() else ""
    moves = method.rule.facts.is_erratic or (move > _VISIBLE_MOVE and not problem.request.resamples)
    return Interval(label, lower, upper, method.resamples, text, flaw, moves, method.name)


def _ignores_design(method: Method, problem: Problem) -> bool:
    if problem.data.clusters:
        by_rows = str(method.options.get("errors")).startswith(("hc", "classical"))
        takes_clusters = method.rule.takes_rows or method.scheme.takes_clusters
        return by_rows or not (takes_clusters or method.user_functions)
    return problem.is_series and method.scheme.name == "iid" and not method.user_functions


def _flaws(shown: Floats, both: Floats, problem: Problem, method: Method) -> list[str]:
    (low, high), estimate, (lower, upper) = problem.valid_range, problem.estimate, both
    slack = rounding_slack(estimate, both)
    varies = any(np.ptp(group, axis=0).any() for group in problem.variables)
    is_point = math.isfinite(lower) and abs(upper - lower) <= slack
    is_point = is_point and method.name != "order_statistic"
    flaws = {
        "unbounded": np.isinf(shown).any(),
        "out of range": any(math.isfinite(x) and not low <= x <= high for x in shown),
        "excludes the estimate": estimate < lower - slack or upper + slack < estimate,
        "zero width, though the data vary" if varies else "zero width": is_point,
    }
    return [flaw for flaw, is_present in flaws.items() if is_present]


def limits_of(method: Method, level: float, shared: SharedTrials) -> tuple[Floats, str]:
    with np.errstate(all="ignore"):
        result = method.apply(method.trials(shared), level)
    return np.ravel(result.limits), result.note_of(0)
