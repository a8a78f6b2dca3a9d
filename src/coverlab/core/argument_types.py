"""Names for the types of arguments that several public functions share."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


class SciPyDistribution(Protocol):
    """A frozen SciPy distribution, such as `scipy.stats.gamma(2)`."""

    @property
    def rvs(self) -> Callable[..., object]: ...


# Studies and their parts
StudyLike = str | Path | Mapping[str, object]
PartLike = str | Mapping[str, object] | Callable[..., object]  # a name, an entry or a function
PopulationLike = PartLike | SciPyDistribution | NDArray[np.generic] | pd.Series | pd.DataFrame
PluginLike = str | Path | Callable[..., object]
Side = Literal["two", "lower", "upper"]

# The user's data
DataLike = str | Path | ArrayLike | pd.DataFrame | Mapping[str, object] | Sequence[object]
ColumnOrValues = str | int | ArrayLike | Sequence[object]  # a column, or a value for each row
MissingCodes = str | float | Sequence[str | float]

# Tables and figures
Names = str | Sequence[str]
Among = Literal["all", "successful", "common"]
