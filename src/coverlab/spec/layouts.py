"""Tables and figures of any measure: which factor goes where."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from coverlab.core.options import as_number, spell
from coverlab.errors import InputError, did_you_mean
from coverlab.spec.cells import CELL_COLUMNS
from coverlab.spec.entries import as_factor, is_list
from coverlab.spec.kind import Kind, kinds

TABLE, FIGURE = ("rows", "columns"), ("x", "by", "facet")  # their axes
MEASURE = "measure"  # a factor too, where several are shown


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


@dataclass(frozen=True)
class Layout:
    """Some measures, and the factors along each axis of a table or figure."""

    measures: list[str]
    axes: dict[str, list[str]]
    where: dict[str, list[Any]] = field(default_factory=dict)  # the values to keep of some factors
    title: str | None = None
    y_range: list[float] = field(default_factory=list)  # of a figure; empty to show all

    @classmethod
    def of(cls, axes: Sequence[str], given: Mapping[str, Any]) -> "Layout":
        keys = [MEASURE, *axes, "where", "title", *(["y_range"] if axes == FIGURE else [])]
        for key in given.keys() - set(keys):
            hint = did_you_mean(str(key), keys)
            raise InputError(f'unknown key "{key}".{hint} There are: {", ".join(keys)}.')
        if not (measures := as_names(given.get(MEASURE))):
            raise InputError("a `measure` is needed, as in {measure: coverage}.")
        if not isinstance(where := given.get("where") or {}, Mapping):
            raise InputError("`where` must map factors to values, as in {level: 0.95}.")
        y_range = _values(given.get("y_range") or [])
        if y_range and not ({*map(type, y_range)} <= {int, float} and _is_finite_range(y_range)):
            raise InputError("`y_range` must be a lower and an upper limit, as in [0.8, 1].")
        return cls(
            list(dict.fromkeys(measures)),
            {axis: as_names(given.get(axis)) for axis in axes},
            {str(name): _values(each) for name, each in where.items()},
            None if given.get("title") is None else str(given["title"]),
            y_range,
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
        raise InputError(f"{' and '.join(self.measures)} are of different kinds of result.")

    def arrange(self, kind: Kind, frame: pd.DataFrame, factors: list[str]) -> "Arranged":
        """Assign each value its own position on the axes, or raise InputError.

        `frame` is the kind's table, or only its names. `factors` are its columns of options.
        """
        labels = [*CELL_COLUMNS, kind.label_column, *kind.variants]
        known = [*labels, *factors, MEASURE]
        for name in (*self.factors, *self.where):
            if name not in known:
                hint = did_you_mean(name, known)
                raise InputError(f'unknown factor "{name}".{hint} There are: {", ".join(known)}.')
            if self.factors.count(name) > 1:
                raise InputError(f"{name} is given twice. Keep one.")
        long = pd.concat([with_values(frame, known, each, kind) for each in self.measures])
        long = long.sort_index(kind="stable").reset_index(names="source")
        long = _without_options(chosen_rows(long, self.where), self.factors)
        layout = self._completed(kind, long, [*factors, *labels])
        long = _without_options(long, layout.factors)
        if missing := _distinguishing_factors(long, layout.factors, [*factors, *labels]):
            *others, last = self.axes
            raise InputError(
                f"one place would hold several results, which differ in {' and '.join(missing)}. "
                f"Add that to {', '.join(others)} or {last}, or choose a value with `where`."
            )
        constant = [
            name for name in labels if name not in layout.factors and len(set(long[name])) == 1
        ]
        return Arranged(kind, layout, long, {name: long[name].iloc[0] for name in constant})

    def _completed(self, kind: Kind, long: pd.DataFrame, candidates: list[str]) -> "Layout":
        """With no factor given, the methods go along one axis and all else along the other."""
        axes = {axis: list(names) for axis, names in self.axes.items()}
        is_table = TABLE[0] in axes
        if not self.factors:
            axes["rows" if is_table else "by"] = [kind.label_column]
            others = _distinguishing_factors(long, [kind.label_column, MEASURE], candidates)
            axes["columns" if is_table else "x"] = others or ([] if is_table else ["n"])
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
    long: pd.DataFrame  # as from `with_values`, with the `source` row in the kind's table
    constants: dict[str, Any]  # the labels that all rows share


def check_measures(names: Sequence[str], kinds: Sequence[Kind]) -> None:
    known = list(dict.fromkeys(name for kind in kinds for name in kind.measure_names))
    for name in names:
        if name.removesuffix("_mcse") not in known:
            hint = did_you_mean(name, known)
            raise InputError(f'unknown measure "{name}".{hint} There are: {", ".join(known)}.')


def chosen_rows(rows: pd.DataFrame, choice: Mapping[str, Any]) -> pd.DataFrame:
    """Keep the rows that have one of the given values in each of some columns."""
    for name, wanted in choice.items():
        values = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
        known = rows[name].dropna().unique()
        if not values or not set(values) <= set(known):
            there = ", ".join(map(spell, known[:20]))
            raise InputError(f"no rows have {name} {wanted!r}. There are {there}.")
        rows = rows[rows[name].isin(values)]
    return rows


def count_distinct(rows: pd.DataFrame, columns: list[str]) -> int:
    """Return the number of combinations of values that some columns have."""
    return len(rows.drop_duplicates(columns)) if columns else 1


def with_values(frame: pd.DataFrame, names: list[str], measure: str, kind: Kind) -> pd.DataFrame:
    """Return some columns of a table, and a measure as `measure`, `value`, `mcse` and `_trials`.

    `_trials` is the number of replications behind a rate, and 0 for any other measure.
    """
    numbers = frame.reindex(columns=[measure, f"{measure}_mcse", "replications"])
    numbers = numbers.set_axis(["value", "mcse", "_trials"], axis=1)
    is_rate = kind.measure(measure).statistic == "rate"
    numbers["_trials"] = numbers["_trials"].fillna(0).astype(int) if is_rate else 0
    return pd.concat([frame.reindex(columns=names).assign(measure=measure), numbers], axis=1)


def _without_options(long: pd.DataFrame, shown: list[str]) -> pd.DataFrame:
    """Remove from the labels the options that are shown as factors: gamma(a=2) becomes gamma."""
    for name in shown:
        label, path = part_and_option(name)
        if path and label in long:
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
    """Return a small set of further factors that makes every row distinct."""
    needed: list[str] = []
    for name in candidates:
        # An option that only some rows have tells them apart, but their labels say more.
        is_partial = long[name].isna().any() and long[name].nunique() < 2
        used = [*shown, *needed]
        if not is_partial and count_distinct(long, [*used, name]) > count_distinct(long, used):
            needed.append(name)
    return needed
