"""Layouts of tables and figures: which factor goes on which axis."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field

from coverlab.core.options import Option, as_number, spell
from coverlab.errors import InputError, did_you_mean
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.spec.draft import one_line
from coverlab.spec.entries import as_factor, is_list
from coverlab.spec.kind import Kind, kinds
from coverlab.spec.names import read_names

TABLE, FIGURE = ("rows", "columns"), ("x", "by", "facet")  # their axes
MEASURE = "measure"  # also a factor, if several measures are shown

_DIGITS = Option("digits", Annotated[int, Field(ge=0, le=6)])
_PERCENT = Option("percent", bool)
_MCSE = Option("mcse", Literal["beside", "note"])
_OVER = Option("over", Literal["mean", "min", "max"])
_PERCENT_THRESHOLD = 5  # a limit this large must have been meant as a percentage


def as_names(value: Any) -> list[str]:
    return [] if value is None else [str(x) for x in (value if is_list(value) else [value])]


def part_and_option(factor: str) -> tuple[str, str]:
    """Split `population.p`. Any other name, such as R's `n.obs`, has no option."""
    label, _, path = factor.partition(".")
    is_part = label in ("population", "estimand", *(kind.label_column for kind in kinds()))
    return (label, path) if is_part else (factor, "")


def _values(given: Any) -> list[Any]:
    return [as_factor(as_number(each)) for each in (given if is_list(given) else [given])]


def _is_finite_range(pair: list[float]) -> bool:
    return len(pair) == 2 and -math.inf < pair[0] < pair[1] < math.inf


def _read(option: Option, value: Any) -> Any:
    return option.read_or_refuse(value, f"`{option.name}`")


def _digits(given: Any, measures: list[str]) -> dict[str, int]:
    by_measure = given if isinstance(given, Mapping) else dict.fromkeys(measures, given)
    for name in by_measure.keys() - set(measures):
        raise InputError(f'`digits` names "{name}", but the measures are: {", ".join(measures)}.')
    return {name: _read(_DIGITS, value) for name, value in by_measure.items()}


def _over(given: Any) -> dict[str, str]:
    if not isinstance(given, Mapping) or MEASURE in given:
        raise InputError("`over` must map factors to mean, min or max, as in {population: mean}.")
    return {str(name): _read(_OVER, how) for name, how in given.items()}


@dataclass(frozen=True)
class Layout:
    """Some measures, and the factors along each axis of a table or figure."""

    measures: list[str]
    axes: dict[str, list[str]]
    # For some factors, the values to keep.
    where: dict[str, list[Any]] = field(default_factory=dict)
    title: str | None = None
    y_range: list[float] = field(default_factory=list)  # of a figure; empty to show all
    # Display names of factors, measures, labels.
    names: dict[str, str] = field(default_factory=dict)
    digits: dict[str, int] = field(default_factory=dict)  # decimal places, by measure
    percent: bool = False
    mcse: str = "beside"
    over: dict[str, str] = field(default_factory=dict)  # how to summarise factors, in order

    @classmethod
    def of(cls, axes: Sequence[str], given: Mapping[str, Any]) -> "Layout":
        keys = [MEASURE, *axes, "where", "over", "title", "names", "digits", "percent", "mcse"]
        keys += ["y_range"] if axes == FIGURE else []
        for key in given.keys() - set(keys):
            hint = did_you_mean(str(key), keys)
            raise InputError(f'unknown key "{key}".{hint} The keys are: {", ".join(keys)}.')
        if not (measures := as_names(given.get(MEASURE))):
            raise InputError("a `measure` is needed, as in {measure: coverage}.")
        if not isinstance(where := given.get("where") or {}, Mapping):
            raise InputError("`where` must map factors to values, as in {level: 0.95}.")
        y_range = _values(given.get("y_range") or [])
        if y_range and not ({*map(type, y_range)} <= {int, float} and _is_finite_range(y_range)):
            raise InputError("`y_range` must be a lower and an upper limit, as in [0.8, 1].")
        given = {key: value for key, value in given.items() if value is not None}
        percent = _read(_PERCENT, given.get("percent", False))
        if percent and y_range and y_range[1] >= _PERCENT_THRESHOLD:
            raise InputError(
                "`y_range` must be given as proportions, even with `percent`, as in [0.8, 1]."
            )
        return cls(
            list(dict.fromkeys(measures)),
            {axis: as_names(given.get(axis)) for axis in axes},
            {str(name): _values(each) for name, each in where.items()},
            one_line(given["title"]) if "title" in given else None,
            y_range,
            read_names(given.get("names", {})),
            _digits(given.get("digits", {}), measures),
            percent,
            _read(_MCSE, given.get("mcse", "beside")),
            _over(given.get("over", {})),
        )

    @property
    def factors(self) -> list[str]:
        return [name for names in self.axes.values() for name in names]

    def kind_among(self, kinds: Sequence[Kind]) -> Kind:
        """Return the first kind that has all the measures."""
        check_measures(self.measures, kinds)
        for kind in kinds:
            if {name.removesuffix("_mcse") for name in self.measures} <= set(kind.measure_names):
                return kind
        raise InputError(f"{' and '.join(self.measures)} belong to different kinds of result.")

    def arrange(self, kind: Kind, frame: pd.DataFrame, factors: list[str]) -> "Arranged":
        """Assign each value its own position on the axes, or raise InputError.

        `frame` is the kind's table, or only its labels and factors. `factors` are the columns that
        contain options.
        """
        labels = [*CELL_COLUMNS, kind.label_column, *kind.variants]
        known = [*labels, *factors, MEASURE]
        placed = [*self.factors, *self.over]
        for name in (*placed, *self.where):
            if name not in known:
                raise unknown_factor("factor", name, known)
            if placed.count(name) > 1:
                raise InputError(f"{name} is given twice. Keep one.")
        # A summary's error is not the summary of the errors, so start from the measure itself.
        sources = (x.removesuffix("_mcse") if self.over else x for x in self.measures)
        long = pd.concat(
            with_values(frame, known, source, kind).assign(
                measure=name, _scale=self._scale(kind, name)
            )
            for name, source in zip(self.measures, sources, strict=True)
        )
        long = long.sort_index(kind="stable").reset_index(names="source")
        self._check_names(kind, long, known)
        long = without_options(chosen_rows(long, self.where), placed)
        long = long.assign(_weights=long["source"].map(lambda source: {source: 1.0}))
        long = self._summarised(long, known)
        layout = self._completed(kind, long, [*factors, *labels])
        long = without_options(long, layout.factors)
        if missing := _distinguishing_factors(long, layout.factors, [*factors, *labels]):
            *others, last = self.axes
            raise InputError(
                "several results would share one position, because they differ in "
                f"{' and '.join(missing)}. Add the factor to {', '.join(others)} or {last}, choose "
                "a value with `where`, or summarise with `over`."
            )
        constant = [
            name for name in labels if name not in layout.factors and len(set(long[name])) == 1
        ]
        return Arranged(kind, layout, long, {name: long[name].iloc[0] for name in constant})

    def _scale(self, kind: Kind, measure: str) -> int:
        """Return 100 for a measure shown in percent: the shares, or otherwise the extras."""
        scaled = list(filter(kind.is_share, self.measures))
        scaled = scaled or [x for x in self.measures if x.removesuffix("_mcse") in kind.extras]
        if self.percent and not scaled:
            raise InputError(
                f"`percent` applies only to rates and other proportions, and {measure} is neither."
            )
        return 100 if self.percent and measure in scaled else 1

    def _check_names(self, kind: Kind, long: pd.DataFrame, factors: list[str]) -> None:
        if not self.names:
            return
        known = [*factors, *kind.measure_names]
        for rows in (long, without_options(long, [*self.factors, *self.over])):
            for factor in factors:
                labels = [x for x in rows[factor].unique() if isinstance(x, str)]
                shown = [self.names.get(x, x) for x in labels]
                if factor in self.factors and len(set(shown)) < len(shown):
                    raise InputError(f"`names` gives two values of {factor} the same name.")
                known += labels
        for name in self.names.keys() - set(known):
            raise unknown_factor("factor, measure or label in `names`:", name, known, factors)

    def _summarised(self, long: pd.DataFrame, known: list[str]) -> pd.DataFrame:
        """Combine the rows that differ only in a factor of `over`, or in that factor's options."""
        if self.over and long["value"].map(lambda value: isinstance(value, str)).any():
            raise InputError(f"{' and '.join(self.measures)} must be numbers to be summarised.")
        kept = [*self.factors, *self.over]
        for factor, how in self.over.items():
            kept.remove(factor)
            gone = [x for x in known if f"{x}.".startswith(f"{factor}.") and x not in kept]
            groups = long.groupby([x for x in known if x not in gone], sort=False, dropna=False)
            long = long.assign(_group=groups.ngroup())
            summaries = (_summary(rows, how) for _, rows in long.groupby("_group"))
            long = pd.DataFrame(summaries).assign(**dict.fromkeys(gone, math.nan))
            long = long.rename(columns={"_count": f"_count {factor}"})
        return long

    def _completed(self, kind: Kind, long: pd.DataFrame, candidates: list[str]) -> "Layout":
        """Fill in the axes. By default, methods go on one axis and other factors on the other."""
        axes = {axis: list(names) for axis, names in self.axes.items()}
        is_table = TABLE[0] in axes
        if not self.factors:
            methods, sizes = ([] if x in self.over else [x] for x in (kind.label_column, "n"))
            axes["rows" if is_table else "by"] = methods
            others = _distinguishing_factors(long, [kind.label_column, MEASURE], candidates)
            axes["columns" if is_table else "x"] = others or ([] if is_table else sizes)
        elif not (is_table or axes["by"] or kind.label_column in self.factors):
            axes["by"] = [kind.label_column] if long[kind.label_column].nunique() > 1 else []
        if not is_table and not axes["x"]:
            raise InputError("a figure needs a factor for `x`.")
        lacks_columns = is_table and not axes["columns"]
        if MEASURE not in self.factors and (len(self.measures) > 1 or lacks_columns):
            axes["columns" if is_table else "facet"].append(MEASURE)
        return replace(self, axes=axes)


@dataclass(frozen=True)
class Arranged:
    kind: Kind
    layout: Layout  # with every axis filled in
    # The output of `with_values`. `source` is the row in the kind's table, and `_weights` has all
    # the source rows of a summary. `_scale` is 100 for a measure that is shown in percent.
    long: pd.DataFrame
    constants: dict[str, Any]  # the labels that all rows share
    has_bounds: bool = False  # whether some errors are only upper bounds


def unknown_factor(
    what: str, name: str, known: list[str], listed: Sequence[str] = ()
) -> InputError:
    in_full = next((x for x in known if x.endswith(f".{name}")), name)  # an option's full name
    hint, there = did_you_mean(in_full, known), ", ".join(listed or known)
    return InputError(f'unknown {what} "{name}".{hint} The factors are: {there}.')


def _summary(rows: pd.DataFrame, how: str) -> dict[Any, Any]:
    """Summarise several rows in one, whose `_weights` has the weight of each source row."""
    values, count = rows["value"].to_numpy(float), len(rows)
    if how != "mean":  # a NaN counts as the extreme, so that no row is silently ignored
        place = values.argmin() if how == "min" else values.argmax()
        return {**rows.iloc[int(place)].to_dict(), "_count": count}
    weights = {k: x / count for each in rows["_weights"] for k, x in each.items()}
    summary = {"value": values.mean(), "_trials": rows["_trials"].min(), "_weights": weights}
    return {**rows.iloc[0].to_dict(), **summary, "_count": count}


_MEASURE_SYNONYMS = {"power": "rejection", "size": "rejection", "width": "width_median"}


def check_measures(names: Sequence[str], kinds: Sequence[Kind]) -> None:
    known = list(dict.fromkeys(name for kind in kinds for name in kind.measure_names))
    for name in names:
        if name.removesuffix("_mcse") not in known:
            hint = did_you_mean(_MEASURE_SYNONYMS.get(name, name), known)
            raise InputError(
                f'unknown measure "{name}".{hint} The measures are: {", ".join(known)}.'
            )


def chosen_rows(rows: pd.DataFrame, choice: Mapping[str, Any]) -> pd.DataFrame:
    """Keep the rows that have one of the given values in each of some columns."""
    for name, wanted in choice.items():
        values = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
        known = rows[name].dropna().unique()
        if not values or not set(values) <= set(known):
            there = ", ".join(map(spell, known[:20]))
            raise InputError(
                f"no rows have {name} {', '.join(map(repr, values))}. The values are: {there}."
            )
        rows = rows[rows[name].isin(values)]
    return rows


def count_distinct(rows: pd.DataFrame, columns: list[str]) -> int:
    """Return the number of distinct combinations of values in some columns."""
    return len(rows.drop_duplicates(columns)) if columns else 1


def with_values(frame: pd.DataFrame, names: list[str], measure: str, kind: Kind) -> pd.DataFrame:
    """Return some columns of a table, and a measure as `measure`, `value`, `mcse` and `_trials`.

    `_trials` is the number of replications that a rate is based on, and 0 for any other measure.
    """
    numbers = frame.reindex(columns=[measure, f"{measure}_mcse", "replications"])
    numbers = numbers.set_axis(["value", "mcse", "_trials"], axis=1)
    is_rate = kind.measure(measure).statistic == "rate"
    numbers["_trials"] = numbers["_trials"].fillna(0).astype(int) if is_rate else 0
    return pd.concat([frame.reindex(columns=names).assign(measure=measure), numbers], axis=1)


def without_options(long: pd.DataFrame, shown: list[str]) -> pd.DataFrame:
    """Remove from the labels the options that are shown as factors: gamma(a=2) becomes gamma."""
    for name in shown:
        label, path = part_and_option(name)
        if path and label in long and long[label].notna().all():  # otherwise `over` summarised it
            pairs = zip(long[label], long[name], strict=True)
            option = path.rpartition(".")[2]
            long = long.assign(
                **{label: [_without_detail(x, f"{option}={spell(v)}") for x, v in pairs]}
            )
    return long


def _without_detail(label: str, detail: str) -> str:
    for around, left in (("(%s)", ""), (", %s)", ")"), ("(%s, ", "("), (", %s, ", ", ")):
        before, match, after = label.rpartition(around % detail)
        if match:
            return before + left + after
    return label


def _distinguishing_factors(
    long: pd.DataFrame, shown: list[str], candidates: list[str]
) -> list[str]:
    """Return a small set of additional factors that makes every row distinct."""
    needed: list[str] = []
    for name in candidates:
        # An option that only some rows have also distinguishes the rows, but their labels are more
        # informative.
        is_partial = long[name].isna().any() and long[name].nunique() < 2
        used = [*shown, *needed]
        if not is_partial and count_distinct(long, [*used, name]) > count_distinct(long, used):
            needed.append(name)
    return needed
