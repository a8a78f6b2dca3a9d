"""`coverlab.interval`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from coverlab.own_data import show
from coverlab.own_data.bands import bands_frame, check_band_options
from coverlab.own_data.planning import read_problems
from coverlab.own_data.request import Request, dialect_of
from coverlab.own_data.side_by_side import side_by_side
from coverlab.runner.progress import say


def interval(
    data: Any,
    estimand: Any = None,
    *,
    methods: Any = None,
    bands: Any = None,
    figure: str | Path | None = None,
    column: str | int | Sequence[str | int] | None = None,
    by: Any = None,
    group: Sequence[str] | None = None,
    paired: Any = None,
    cluster: Any = None,
    count: Any = None,
    series: bool = False,
    independent: bool = False,
    level: float = 0.95,
    side: str = "two",
    all: bool = False,
    resamples: int | None = None,
    seed: int = 0,
    plugins: Any = None,
    quiet: bool = False,
    **dialect: Any,
) -> pd.DataFrame:
    """Compute the recommended interval for your data, and a few others.

    Parameters
    ----------
    data : list, array, Series, DataFrame or path
        A tuple of sequences holds columns, or groups for an estimand of groups.
    estimand : str, dict or function, optional
        As in a study. By default the mean, the correlation of two columns, or the mean difference.
    methods, all : optional
        The methods, as in a study; or every method that applies.
    bands, figure : optional
        For a vector estimand: the bands, and a .pdf or .png file to draw them in.
    column : str, int or list, optional
        The variables, by name or by number from 1.
    by, cluster, paired, count : str or sequence, optional
        A column's name, or a value for each row: its group, cluster, pair or frequency. For a
        tuple of sequences, `paired` is True or False.
    group : pair of str, optional
        Two labels of `by`, in the order of the comparison.
    series, independent : bool
        Treat the rows as a time series; or as independent, whatever the data suggest.
    level, side, resamples, seed, plugins, quiet : optional
        As in a study, and in `run`.
    **dialect
        `separator`, `decimal`, `header` and `sheet` for an ambiguous file, and `missing` codes.

    Returns
    -------
    DataFrame
        The columns are method, estimate, lower, upper, note and recommended. Its `attrs` hold
        title, standard_error, bias, z0, acceleration, resamples, n and notes. With `bands` there
        is a row for each band and component.

    Examples
    --------
    >>> coverlab.interval([1, 0], count=[4, 36]).loc[0, ["method", "estimate"]].tolist()
    ['wilson', np.float64(0.1)]
    """
    has_bands = bool(bands or figure)
    if has_bands:
        check_band_options(bands, methods, side)
    request = Request(
        data,
        estimand,
        methods=bands if has_bands else methods,
        category="band" if has_bands else "method",
        column=column,
        by=by,
        group=group,
        paired=paired,
        cluster=cluster,
        count=count,
        series=series,
        independent=independent,
        level=level,
        side=side,
        all=all,
        resamples=resamples,
        seed=seed,
        plugins=plugins,
        quiet=quiet,
        dialect=dialect_of(interval, dialect),
    )
    if has_bands:
        result = bands_frame(request, figure)
    else:
        result = show.frame([side_by_side(each) for each in read_problems(request)])
    for line in (result.attrs["title"], *result.attrs["notes"]):
        say(line, quiet)
    return result
