"""Writing numbers with the digits that their Monte Carlo errors support."""

import math
from collections.abc import Sequence
from typing import Any

from coverlab.core.options import spell
from coverlab.scoring.rates import mcse, wilson

AT_THE_EDGE = "A rate of 0 or 1 is shown with its 95% limit."
_ROUNDING = 1e-12  # a relative error below this is that of a constant


def rate_decimals(level: float, replications: int) -> int:
    """Return the decimal place of the first digit of a nominal tail rate's error."""
    return max(math.ceil(-math.log10(mcse((1 - level) / 2, replications or 1))), 2)


def rate_with_error(rate: float, error: float, decimals: int, replications: int = 0) -> str:
    """Write `0.0817±.0009`. An error that is not 0 is never shown as 0.

    A rate of 0 or 1 over some `replications` gets its 95% limit instead: `1.000 (>.987)`.
    """
    if replications and rate in (0, 1):
        reach = math.ceil(wilson(0, replications)[1] * 10**decimals) / 10**decimals
        limit = f"{abs(rate - reach):.{decimals}f}".removeprefix("0")
        return f"{rate:.{decimals}f} ({'>' if rate else '<'}{limit})"
    shown = max(error, 10.0**-decimals) if error else 0.0
    return f"{rate:z.{decimals}f}±{f'{shown:.{decimals}f}'.removeprefix('0')}"


def significant(value: float, digits: int = 3) -> str:
    """Write a number to so many digits, trailing zeros included; a dash if there is none."""
    if math.isnan(value):
        return "-"
    return f"{value:#.{digits}g}".replace(".e", "e").removesuffix(".")


def supported(value: float, error: float) -> str:
    """Write a number down to the first digit of its error, with 3 digits at most."""
    if not (math.isfinite(value) and value and 0 < error < math.inf):
        return significant(value)
    digits = min(max(_place(value) - _place(error) + 1, 1), 3)
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:.0f}" if 10**digits <= abs(rounded) < 1e6 else significant(value, digits)


def with_error(value: float, error: float, sign: str = "") -> str:
    """Write `0.412±.003`, down to the first digit of the error. `sign` may be "+"."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return "0" if value == 0 else (sign if value > 0 else "") + significant(value)
    error = max(error, abs(value) * 1e-6)
    decimals = -_place(float(f"{error:.0e}"))
    if 0 <= decimals <= 6:
        return f"{value:{sign}z.{decimals}f}±{f'{error:.{decimals}f}'.removeprefix('0')}"
    if -3 <= decimals < 0:
        return f"{round(value, decimals):{sign}z.0f}±{round(error, decimals):.0f}"
    power = _place(max(abs(value), error))
    return f"({with_error(value / 10.0**power, error / 10.0**power, sign)})e{power:+03d}"


def column_with_errors(
    values: Sequence[Any], errors: Sequence[float], replications: Sequence[int] = ()
) -> list[str]:
    """Write a measure's values to the same decimals: those of their median Monte Carlo error.

    For a rate, give each value's `replications`.
    """
    pairs = zip(values, errors, strict=True)
    errors = [
        0.0 if isinstance(x, float) and error < _ROUNDING * abs(x) else error for x, error in pairs
    ]
    known = sorted(error for error in errors if 0 < error < math.inf)
    sizes = [abs(x) for x in values if isinstance(x, float) and 0 < abs(x) < math.inf]
    scale = known[(len(known) - 1) // 2] if known else max(sizes, default=1) / 1000
    decimals = -_place(float(f"{scale:.0e}"))

    def text(value: Any, error: float, count: int) -> str:
        if not isinstance(value, float):
            return "-" if value is None else spell(value)
        if not (math.isfinite(value) and 0 <= decimals <= 6):
            return with_error(value, error)
        if math.isnan(error):
            return f"{value:z.{decimals}f}"
        return rate_with_error(value, error, decimals, count)

    return list(map(text, values, errors, replications or [0] * len(values)))


def _place(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 8) -> str:
    """Write `a, b and c`, cut short after `most` items."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most + 1 else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"
