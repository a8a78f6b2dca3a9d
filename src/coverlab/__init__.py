"""Find out by simulation how often confidence intervals really cover.

A study draws many samples from known populations, applies each method to each sample, and
compares the intervals with the true value. Every rate comes with its Monte Carlo error.

Running studies
    `run`, `load`, `score`, `solve`, `assert_covers`, `Results`, `Replay`
Analysing your own data
    `interval`, `pvalue`, `advise`, `Advice`
Adding your own methods and populations
    `method`, `estimand`, `population`, `scheme`, `hypothesis_test`, `band`,
    `Trial`, `Fit`, `Draw`
Exceptions
    `InputError`, `RunError`, `NotApplicableError`

The shell command `coverlab list` shows the built-in populations, estimands and methods.

Examples
--------
How often do two 95% intervals cover the mean of a skewed population?

>>> import coverlab
>>> study = {"population": "exponential", "n": [10, 40], "estimand": "mean",
...          "methods": ["student_t", "percentile"]}
>>> results = coverlab.run(study, replications=200, out=None, jobs=1, quiet=True)
>>> results.table("coverage", rows="method", columns="n")
n              10     40
method
student_t   0.885  0.945
percentile  0.820  0.930
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coverlab.api import load as load
    from coverlab.api import run as run
    from coverlab.assertions import assert_covers as assert_covers
    from coverlab.errors import InputError as InputError
    from coverlab.errors import NotApplicableError as NotApplicableError
    from coverlab.errors import RunError as RunError
    from coverlab.estimands.custom import estimand as estimand
    from coverlab.external_replications import score as score
    from coverlab.kinds.bands.band import band as band
    from coverlab.kinds.tests.rules import hypothesis_test as hypothesis_test
    from coverlab.methods.fits import Fit as Fit
    from coverlab.methods.intervals import method as method
    from coverlab.own_data.advice.advise import Advice as Advice
    from coverlab.own_data.advice.advise import advise as advise
    from coverlab.own_data.interval import interval as interval
    from coverlab.own_data.pvalue import pvalue as pvalue
    from coverlab.populations.custom import population as population
    from coverlab.populations.draw import Draw as Draw
    from coverlab.results import Results as Results
    from coverlab.runner.replay import Replay as Replay
    from coverlab.schemes.custom import scheme as scheme
    from coverlab.solving.solve import solve as solve
    from coverlab.trials.view import Trial as Trial

    __version__: str

# Each name is imported on first use, so that `coverlab --help` does not wait for Numba and pandas.
_MODULES = {
    "Advice": "own_data.advice.advise",
    "Draw": "populations.draw",
    "Fit": "methods.fits",
    "band": "kinds.bands.band",
    "hypothesis_test": "kinds.tests.rules",
    "pvalue": "own_data.pvalue",
    "InputError": "errors",
    "NotApplicableError": "errors",
    "Replay": "runner.replay",
    "Results": "results",
    "RunError": "errors",
    "Trial": "trials.view",
    "advise": "own_data.advice.advise",
    "assert_covers": "assertions",
    "estimand": "estimands.custom",
    "interval": "own_data.interval",
    "load": "api",
    "method": "methods.intervals",
    "population": "populations.custom",
    "run": "api",
    "scheme": "schemes.custom",
    "score": "external_replications",
    "solve": "solving.solve",
}
__all__ = sorted(_MODULES)


def _public_object(name: str) -> object:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("coverlab")
    if name not in _MODULES:
        raise AttributeError(f"module 'coverlab' has no attribute '{name}'")
    return getattr(importlib.import_module(f"coverlab.{_MODULES[name]}"), name)


if not TYPE_CHECKING:  # so that type checkers report a misspelled name
    __getattr__ = _public_object


def __dir__() -> list[str]:
    return __all__
