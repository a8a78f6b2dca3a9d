"""Simultaneous bands on a user's data."""

from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from coverlab.errors import InputError
from coverlab.estimands.least_squares import Coefficient
from coverlab.estimands.vectors import Cdf
from coverlab.kinds.bands.band import Curves, components_in, vector_of
from coverlab.own_data.planning import read_problem
from coverlab.own_data.problem import Problem
from coverlab.own_data.recommend import LOCAL_BIAS, remarks_on_data
from coverlab.own_data.request import Request
from coverlab.report.rounding import listed, percent, resolved
from coverlab.report.table import Document, Table

COLUMNS = ["method", "component", "at", "estimate", "lower", "upper", "note"]
_RESAMPLES, _MOST_DRAWS = range(9999, 498, -1), 10**9
_CLUSTERS = (
    "Some rows appear to form clusters. No band accounts for clusters, so these bands may be too "
    "narrow."
)
_BIAS = f"{LOCAL_BIAS}, and only hardle_marron accounts for this bias."


def check_band_options(bands: Any, methods: Any, side: str) -> None:
    if methods or side != "two" or not bands:
        raise InputError(
            "--band and --figure are for a vector estimand, and cannot be combined with --method "
            "or --side, which are for a single number. --figure also needs --band."
        )


def bands_frame(request: Request, figure: str | Path | None) -> pd.DataFrame:
    problem = read_problem(request)
    frame = _bands_of(problem)
    if figure:
        from coverlab.own_data.band_figure import save_band_figure  # Matplotlib is slow to load

        save_band_figure(problem, frame, Path(figure))
    return frame


def _bands_of(problem: Problem) -> pd.DataFrame:
    """Return a row for each band and component."""
    vector, setting = vector_of(problem.setting), problem.setting
    draws = setting.n * components_in(setting)
    shared, frames, notes = problem.trials(), [], remarks_on_data(problem)
    if problem.data.clusters:
        raise InputError(
            "no band accounts for clusters, so --cluster cannot be combined with --band."
        )
    question = problem.question
    doubts = [_CLUSTERS if "--cluster" in question else question] if question else []
    notes += doubts
    components, seed = range(1, vector.at.size + 1), problem.request.seed
    for entry in problem.requested:
        band = problem.prepared(entry.part, _RESAMPLES, lambda k: k * draws <= _MOST_DRAWS)
        trials = band.trials(shared)
        with np.errstate(all="ignore"):
            result = band.apply(trials, problem.request.level)
        lower, upper = result.limits
        columns = {"method": entry.label, "component": components, "at": vector.at}
        curves = {"estimate": Curves(trials).estimate, "lower": lower, "upper": upper}
        for name, values in curves.items():
            if problem.target == "cdf":
                values = cast(Cdf, vector).at_points(np.sort(problem.samples.values), values)
            columns[name] = values[0]
        columns["note"] = "; ".join(filter(None, [result.note_of(0), *doubts]))
        frames.append(pd.DataFrame(columns))
        if band.resamples:
            notes.append(f"{entry.label} is based on {band.resamples:,} resamples, seed {seed}.")
    if problem.target == "coefficients":
        terms = cast(Coefficient, problem.fit).terms(problem.samples)
        notes.append(f"The components are, in order: {', '.join(terms)}.")
    if problem.fit and not problem.is_linear:
        notes.append(_BIAS)
    if problem.target == "curve":
        x = problem.rows[:, 0]
        if beyond := [f"{at:g}" for at in vector.at if not x.min() <= at <= x.max()]:
            notes.append(f"At {listed(beyond)} the fit is extrapolated beyond the data.")
    frame = pd.concat(frames, ignore_index=True)
    level = percent(problem.request.level)
    frame.attrs = {"title": f"{level} bands for the {problem}", "notes": notes}
    return frame


def document(frame: pd.DataFrame) -> Document:
    tables = []
    for method, own in frame.groupby("method", sort=False):
        rows = [
            [f"{at:.10g}", *(resolved(x, upper - lower) for x in (estimate, lower, upper))]
            for at, estimate, lower, upper in own[COLUMNS[2:6]].to_numpy()
        ]
        notes = [f"{note.capitalize()}." for note in own["note"][:1] if note]
        tables.append(Table(str(method), COLUMNS[2:6], rows, notes, text_columns=()))
    return Document(frame.attrs["title"], frame.attrs["notes"], tables)
