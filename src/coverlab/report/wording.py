"""How tables and figures put factors, measures and their values into words."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from coverlab.core.options import spell
from coverlab.report.rounding import listed, percent, range_text, rounded_up
from coverlab.spec.kind import in_words
from coverlab.spec.layouts import MEASURE, Arranged, part_and_option
from coverlab.spec.names import marked

ShownNames = Mapping[str, str]  # display names that replace the defaults
_NO_NAMES: ShownNames = {}
_SUMMARIES = {"mean": "mean", "min": "minimum", "max": "maximum"}


def names_of(arranged: Arranged) -> ShownNames:
    """Return a layout's names with their formulas marked, and the unit of each percentage."""
    names = {key: marked(name) for key, name in arranged.layout.names.items()}
    for measure in arranged.long.loc[arranged.long["_scale"] > 1, MEASURE].unique():
        if "%" not in (title := title_of(measure, names)):
            names[measure] = f"{title} (%)"
    return names


def title_of(name: str, names: ShownNames = _NO_NAMES) -> str:
    """Return a measure's or factor's title: `model_se` is model SE, and `population.p` is p."""
    return names.get(name, part_and_option(name)[1] or in_words(name))


def value_text(factor: str, value: Any, names: ShownNames = _NO_NAMES) -> str:
    if pd.isna(value):
        return "-"
    if factor == "level":
        return percent(value)
    return title_of(value, names) if factor == MEASURE else names.get(value, spell(value))


def setting_text(factor: str, value: Any, names: ShownNames = _NO_NAMES) -> str:
    """Write a number with its factor's name, or a label alone."""
    text, title = value_text(factor, value, names), title_of(factor, names)
    if factor == "side" and value not in names:
        return "two-sided" if value == "two" else f"{value} bound"
    is_label = isinstance(value, str) and ("." not in factor or value in names)
    return text if factor == "level" or is_label or not title else f"{title} = {text}"


def constants_text(constants: Mapping[str, Any], names: ShownNames = _NO_NAMES) -> str:
    """List the labels that all rows share, except for empty ones and "two-sided"."""
    return ", ".join(
        setting_text(name, value, names)
        for name, value in constants.items()
        if pd.notna(value) and value != "" and (name, value) != ("side", "two")
    )


def measures_text(arranged: Arranged) -> str:
    """List the measures at the start of a sentence."""
    names = names_of(arranged)
    text = listed([title_of(name, names) for name in arranged.layout.measures])
    return text[:1].upper() + text[1:]


def summary_notes(arranged: Arranged) -> Iterator[str]:
    """Say what `over` has summarised, and what that means for the errors."""
    over, names = arranged.layout.over, names_of(arranged)
    steps = (
        f"the {_SUMMARIES[how]} over {title_of(factor, names) or title_of(factor)} "
        f"({range_text(arranged.long[f'_count {factor}'])} values)".replace("(1 values", "(1 value")
        for factor, how in over.items()
    )
    if over:
        yield f"Each value is {', and then '.join(steps)}."
    if {"min", "max"} & set(over.values()):
        yield (
            "A minimum or maximum has the Monte Carlo error of the row that it comes from. Monte "
            "Carlo noise tends to make it slightly too extreme."
        )
    if arranged.has_bounds:
        yield "Some errors are upper bounds, since the rows that are averaged share samples."


def largest_errors(arranged: Arranged) -> str:
    """State each measure's largest Monte Carlo error, in a sentence with no full stop."""
    long, names = arranged.long.dropna(subset="mcse"), names_of(arranged)
    largest = (long["mcse"] * long["_scale"]).groupby(long[MEASURE], sort=False).max()
    has_several = len(arranged.layout.measures) > 1
    bounds = [
        rounded_up(error) + f" for {title_of(str(name), names)}" * has_several
        for name, error in largest.items()
    ]
    return f"Monte Carlo standard errors are at most {listed(bounds)}"
