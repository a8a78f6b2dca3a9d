"""Writing numbers with the digits that their Monte Carlo errors support."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from coverlab.core.options import spell
from coverlab.scoring import mcse, wilson

_MOST_DECIMALS = 6
_ROUNDING = 1e-12  # a smaller relative error is only rounding error


def rate_decimals(level: float | None, replications: int) -> int:
    """Return the decimal place of the first digit of a nominal tail rate's error."""
    tail = (1 - (level or 0.95)) / 2
    return max(math.ceil(-math.log10(mcse(tail, replications or 1))), 2)


def significant(value: float, digits: int = 3) -> str:
    """Write a number to the given digits, trailing zeros included, or a dash for NaN."""
    if math.isnan(value):
        return "-"
    return f"{value:#.{digits}g}".replace(".e", "e").removesuffix(".")


def with_error(value: float, error: float, sign: str = "") -> str:
    """Write `0.412±.003`, down to the first digit of the error. `sign` may be "+"."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return "0" if value == 0 else (sign if value > 0 else "") + significant(value)
    error = max(error, abs(value) * 1e-6)
    decimals = _decimals(error)
    if 0 <= decimals <= _MOST_DECIMALS:
        return f"{value:{sign}z.{decimals}f}±{_fraction(error, decimals)}"
    if -3 <= decimals < 0:
        return f"{round(value, decimals):{sign}z.0f}±{round(error, decimals):.0f}"
    power = _place(max(abs(value), error))
    return f"({with_error(value / 10.0**power, error / 10.0**power, sign)})e{power:+03d}"


def column_with_errors(
    values: Sequence[Any],
    errors: Sequence[float],
    trials: Sequence[int],
    decimals: int | None = None,
    whole: int = 1,
    shows_errors: bool = True,
) -> list[str]:
    """Write a measure's values with equal decimals, set by default by their median error.

    `whole` is 100 for rates in percent.
    """
    pairs = zip(values, errors, strict=True)
    errors = [
        0.0 if isinstance(x, float) and error < _ROUNDING * abs(x) else error for x, error in pairs
    ]
    known = sorted(error for error in errors if 0 < error < math.inf)
    sizes = [abs(x) for x in values if isinstance(x, float) and 0 < abs(x) < math.inf]
    scale = known[(len(known) - 1) // 2] if known else max(sizes, default=1) / 1000
    if decimals is None:
        decimals = max(_decimals(scale), 0) if whole > 1 else _decimals(scale)
    entries = zip(values, errors if shows_errors else [math.nan] * len(errors), trials, strict=True)
    return [_entry(value, error, decimals, count, whole) for value, error, count in entries]


def rounded_up(error: float) -> str:
    """Write a bound on errors to two digits, never below its value."""
    unit = 10.0 ** (_place(error) - 1) if error else 1
    return f"{math.ceil(error / unit * (1 - _ROUNDING)) * unit:.2g}"


def score_text(line: Mapping[str, Any], name: str) -> str:
    """Write a measure of a line down to the first digit of its Monte Carlo error."""
    return with_error(line[name], line[f"{name}_mcse"], "+" if name.endswith("bias") else "")


def rate_text(line: Mapping[str, Any], name: str) -> str:
    """Write a rate of a line to the decimals that suit its level and replications."""
    count, error = line["replications"], line[f"{name}_mcse"]
    points = round(count * line["targets"]) if line.get("targets", 0) > 1 else count
    return _entry(line[name], error, rate_decimals(line["level"], points), count)


def text_without_error(line: Mapping[str, Any], name: str) -> str:
    """Write only a measure's value, down to the first digit of its error (at most 3 digits)."""
    value, error = line[name], line[f"{name}_mcse"]
    if not (math.isfinite(value) and value and 0 < error < math.inf):
        return significant(value)
    digits = min(max(_place(value) - _place(error) + 1, 1), 3)
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:.0f}" if 10**digits <= abs(rounded) < 1e6 else significant(value, digits)


def truth_text(value: float, source: str, error: float) -> str:
    if source == "drawn":
        return (
            "drawn" if math.isnan(value) else f"drawn for each replication, with mean {value:.4g}"
        )
    if math.isnan(value):
        return "-"
    return f"{value:.10g}" if source != "estimated" else f"{value:.6g} ± {error:.2g} (estimated)"


def _entry(value: Any, error: float, decimals: int, trials: int, whole: int = 1) -> str:
    """Write any entry of a table, such as `0.0817±.0009`. An error above 0 is never shown as 0.

    A rate of 0 or 1 over some `trials` gets its 95% limit instead: `1.000 (>.987)`.
    """
    if value is None:
        return "-"
    if not isinstance(value, float):
        return f"{value:,}" if type(value) is int else spell(value)
    if not (math.isfinite(value) and 0 <= decimals <= _MOST_DECIMALS):
        return with_error(value, error)
    text = f"{value:z.{decimals}f}"
    if math.isnan(error):
        return text
    if trials and value in (0, whole):
        margin = math.ceil(wilson(0, trials)[1] * whole * 10**decimals) / 10**decimals
        return f"{text} ({'>' if value else '<'}{_fraction(abs(value - margin), decimals)})"
    margin = max(error, 10.0**-decimals) if error else 0.0
    return f"{text}±{_fraction(margin, decimals)}"


def _fraction(value: float, decimals: int) -> str:
    return f"{value:.{decimals}f}".removeprefix("0" if decimals else "")


def _decimals(error: float) -> int:
    """Return the decimal place of an error that is rounded to one digit."""
    return -_place(float(f"{error:.0e}"))


def resolved(value: float, scale: float) -> str:
    """Write a number down to a hundredth of `scale`, however far from zero it lies."""
    if not (math.isfinite(value) and 0 < scale < math.inf):
        return "-" if math.isnan(value) else f"{value:.10g}"
    place = math.floor(math.log10(scale)) - 2
    if -9 <= place <= 6:
        return f"{value:z.{max(-place, 0)}f}"
    digits = math.floor(math.log10(max(abs(value), scale))) - place
    return f"{value:.{min(digits, 16)}e}"


def _place(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def range_text(counts: Collection[int]) -> str:
    """Write `100 to 2,000`, or one number if all are equal."""
    return " to ".join(dict.fromkeys(f"{int(x):,}" for x in (min(counts), max(counts))))


def listed(items: Sequence[str], most: int = 8) -> str:
    """Write `a, b and c`, cut short after `most` items."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most + 1 else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"
