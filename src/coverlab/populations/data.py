"""A table as the population itself: samples are drawn from its rows."""

import dataclasses
import hashlib
import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from coverlab.core.arrays import Floats, Ints
from coverlab.core.clusters import ClusterRows
from coverlab.core.options import options_of
from coverlab.core.parts import Definition, mark
from coverlab.core.samples import UNNAMED, Names, Samples, Shape
from coverlab.datafiles.source import Dialect, Mark
from coverlab.errors import InputError
from coverlab.populations.base import Population, Univariate

if TYPE_CHECKING:
    from coverlab.datafiles.table import DataTable

Column = str | int
Columns = Column | tuple[Column, ...]
Codes = str | int | float | tuple[str | int | float, ...]

_MANY_ROWS = 2**12


@dataclass(frozen=True, kw_only=True, eq=False)
class Finite(Population):
    """A table of equally likely rows. It is identified by its values, not by its file."""

    name = "data"

    values: Floats
    names: Names = UNNAMED
    notes: tuple[str, ...] = ()  # on how the file was read
    replace: bool = True

    @cached_property
    def part_options(self) -> Mapping[str, Any]:
        content = hashlib.sha256(self.values.astype("<f8").tobytes()).hexdigest()[:32]
        clusters = {"cluster": self.names.cluster_place} if self.names.cluster else {}
        drawing = {} if self.replace else {"replace": False}
        return {"shape": self.values.shape, "content": content, **clusters, **drawing}

    @property
    def fingerprint(self) -> str:
        """Include a DataFrame's column names, since a user's method may read them."""
        return repr(self.names) if self.names.is_frame else ""

    @property
    def shape(self) -> Shape:
        return Shape.VECTOR if self.values.ndim == 1 else Shape.ROWS

    @property
    def family(self) -> str | None:
        return family_of(self.values)

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        return Samples.of(self.values[self._chosen(rng, count, n)], names=self.names)

    @property
    def units(self) -> tuple[int, str]:
        """The number of sampling units, and their name for messages."""
        return len(self.values), "rows"

    def _chosen(self, rng: np.random.Generator, count: int, n: int) -> Ints:
        total, _ = self.units
        if self.replace or n > total:  # n > total only in the probes made during planning
            return rng.integers(total, size=(count, n))
        return np.array([rng.choice(total, n, replace=False) for _ in range(count)])

    def check_size(self, n: int) -> None:
        total, what = self.units
        if n > total and not self.replace:
            raise ValueError(
                f"{n:,} {what} cannot be drawn without replacement from {total:,}. "
                "Use a smaller n, or leave out `replace: false`."
            )

    def value_of(self, statistic: Callable[[Samples], Floats], plug_in: bool) -> float | None:
        """Return an estimator's value on the whole population, or None if that is not its limit.

        An estimator that is not known to be a plug-in estimator must keep its value when the number
        of copies of each row is doubled. Without replacement, the largest sample is the table.
        """

        def on_copies(copies: int) -> float:
            rows = np.repeat(self.values, copies, axis=0)
            return float(statistic(Samples.of(rows[None], names=self.names)).item())

        if plug_in or not self.replace:
            return on_copies(1)
        copies = max(_MANY_ROWS // len(self.values), 2) * 2
        first, second = on_copies(copies), on_copies(2 * copies)
        return first if math.isclose(first, second, rel_tol=1e-10) or math.isnan(first) else None


class FiniteClusters(Finite):
    """A table whose clusters are all equally likely. n counts clusters."""

    @cached_property
    def _clusters(self) -> ClusterRows:
        return ClusterRows.of(Samples.of(self.values[None], names=self.names))

    def rows(self, n: int) -> int:
        return round(n * len(self.values) / self._clusters.count)

    def draw(self, rng: np.random.Generator, count: int, n: int) -> Samples:
        return self._clusters.joined(self._chosen(rng, count, n))

    @property
    def units(self) -> tuple[int, str]:
        return self._clusters.count, "clusters"


class FiniteColumn(Finite, Univariate):
    @property
    def is_independent(self) -> bool:
        return self.replace

    def true_mean(self) -> float:
        return float(self.values[0] + np.mean(self.values - self.values[0]))

    def true_variance(self) -> float:
        return float(np.var(self.values - self.values[0]))

    def true_quantile(self, p: float) -> float:
        rank = max(math.ceil(p * len(self.values) * (1 - 1e-12)), 1)  # 0.07 × 100 is above 7
        return float(np.partition(self.values, rank - 1)[rank - 1])

    def true_cdf(self, x: Floats) -> Floats:
        return np.asarray(np.searchsorted(np.sort(self.values), x, "right") / len(self.values))

    def true_trimmed_mean(self, trim: float) -> float:
        ordered = np.sort(self.values)
        shares = np.diff(np.clip(np.linspace(0, 1, len(ordered) + 1), trim, 1 - trim))
        middle = ordered[len(ordered) // 2]
        return float(middle + np.sum(shares * (ordered - middle)) / (1 - 2 * trim))

    def support(self) -> tuple[float, float]:
        return float(self.values.min()), float(self.values.max())


def finite(
    values: Floats, names: Names = UNNAMED, notes: tuple[str, ...] = (), replace: bool = True
) -> Finite:
    cls = FiniteColumn if values.ndim == 1 else FiniteClusters if names.cluster else Finite
    return cls(values=values, names=names, notes=notes, replace=replace)


def family_of(values: Floats) -> str | None:
    """Return "bernoulli" for zeros and ones. No other data determine their family."""
    return "bernoulli" if values.ndim == 1 and np.isin(values, (0, 1)).all() else None


def data(
    *,
    file: Path,
    column: Columns = (),
    cluster: Column | None = None,
    separator: str | None = None,
    decimal: Mark | None = None,
    header: Annotated[int, Field(ge=0)] | None = None,
    sheet: str | int | None = None,
    missing: Codes = (),
    replace: bool = True,
) -> Finite:
    """The rows of a CSV or xlsx `file`, drawn with replacement unless `replace` is false.

    `column` is the name or number of a column, or a list of columns for rows of several variables.
    The default is all numeric columns. A listed column of text is a factor. If `cluster` names a
    column, n whole clusters are drawn. If that column is also listed in `column`, a regression has
    a fixed effect for each cluster.

    `missing` is an additional code for missing values, or a list of codes. `separator`, `decimal`,
    `header` and `sheet` say how to read a file that can be read in more than one way.
    """
    from coverlab.datafiles.files import errors_in, read_table  # see `_population_of`

    tab = None if sheet is None else str(sheet)
    dialect = Dialect(
        separator=separator, decimal=decimal, header=header, sheet=tab, missing=_codes(missing)
    )
    labels = [] if cluster is None else [str(cluster)]
    with errors_in(file), _errors_in_study_syntax():
        table = read_table(file, dialect, _texts(column), labels)
        return _population_of(table, column, cluster, replace)


def data_definition(given: Any) -> Definition:
    """Return the population `data` for an array, a Series or a DataFrame in place of a file."""
    from coverlab.datafiles.table import table_of  # see `_population_of`

    def build(
        *,
        column: Columns = (),
        cluster: Column | None = None,
        missing: Codes = (),
        replace: bool = True,
    ) -> Finite:
        with _errors_in_study_syntax():
            table = table_of(given, Dialect(missing=_codes(missing)))
            drawn = _population_of(table, column, cluster, replace)
        is_frame = hasattr(given, "columns") and drawn.shape is Shape.ROWS
        return dataclasses.replace(drawn, names=dataclasses.replace(drawn.names, is_frame=is_frame))

    return Definition("population", "data", "", options_of(build), build)


def _population_of(
    table: "DataTable", column: Columns, cluster: Column | None, replace: bool
) -> Finite:
    # This imports pandas, which a worker does not need.
    from coverlab.datafiles.dataset import chosen_columns, dataset_of

    place = None if cluster is None else table.find(str(cluster))
    chosen = chosen_columns(table, _texts(column), [place], several=True, for_fit=())
    read = dataset_of(table, chosen, cluster=place, factors=True)
    return finite(read.groups[0], read.names, tuple(map(_in_study_syntax, read.notes)), replace)


@contextmanager
def _errors_in_study_syntax() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(_in_study_syntax(str(error))) from None


def _codes(missing: Codes) -> tuple[str, ...]:
    return tuple(code.strip().lower() for code in _texts(missing))


def _texts(given: Any) -> tuple[str, ...]:
    return tuple(map(str, given if isinstance(given, tuple) else [given]))


def _in_study_syntax(message: str) -> str:
    """Rewrite command-line options as study-file options: `--decimal ,` becomes `decimal: ","`."""
    message = re.sub(r"--(decimal|separator) ([.,])", r'\1: "\2"', message)
    return re.sub(r"--([a-z]+)\.", r"`\1`.", re.sub(r"--([a-z]+) ", r"\1: ", message))


mark(data, Definition("population", "data", inspect.getdoc(data) or "", options_of(data), data))
