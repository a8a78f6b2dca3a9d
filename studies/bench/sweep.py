"""The cost of a draw for every estimand, scheme and kind of standard error in the catalogue."""

import functools
import itertools
import math
import time
from contextlib import suppress
from pathlib import Path

import estimands as users_estimands
import numpy as np
import pandas as pd

from coverlab.core.memory import reuse_freed_blocks
from coverlab.core.parts import definitions_in
from coverlab.core.samples import Shape
from coverlab.errors import NotApplicableError
from coverlab.estimands.setting import Setting
from coverlab.report.table import Table
from coverlab.runner.tasks import compute
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.cells import procedure_of
from coverlab.spec.draft import Draft
from coverlab.spec.entries import EntryReader
from coverlab.spec.plan import bound_cell
from coverlab.trials.trials import INNER

CSV = Path(__file__).with_name("sweep.csv")
SIZES = 40, 400
# Each estimand and scheme is timed on the first of these that both accept.
POPULATIONS = [
    "exponential",
    {"name": "bivariate_normal", "rho": 0.5},
    {"name": "groups", "of": ["normal", "exponential"]},
    {"name": "groups", "of": ["bernoulli", "bernoulli"]},
    {"name": "mediation", "a": 0.39, "b": 0.39},
    {"name": "clustered", "size": 5, "icc": 0.5},
]
FITS = [{}, {"fit": "loess"}, {"fit": "kernel", "bandwidth": 1}]
OPTIONS = {
    "quantile": [{"p": 0.3}],
    "quantile_difference": [{"p": 0.3}],
    "curve_value": [{"at": 0.5} | fit for fit in FITS],
    "curve_contrast": [{"at": [0, 1], "weights": [-1, 1]}],
    "curve": [{"at": {"from": -1, "to": 1, "by": 0.25}} | fit for fit in FITS],
    "parameter": [{"truth": 0}],
    "corrcoef": [{"column": ["x", "y"]}],
}
ERRORS = "none", "formula", "jackknife", "nested"
# Resamples and replications, tried in turn until a timing lasts long enough.
EFFORTS = (39, 1), (399, 1), (1999, 1), (1999, 8), (1999, 64)
LONG_ENOUGH = 0.01


@functools.cache
def catalogue():
    parts = Catalogue()
    parts.add(definitions_in(users_estimands))
    return parts


def build(category, entry):
    draft = Draft(None)
    entries = EntryReader(draft, catalogue()).entry(category, entry, ())
    draft.raise_mistakes()
    return entries[0].part


def bind(estimand, scheme, errors, n):
    """Return a cell and a method or band for it, or None if no population suits them."""
    on_clusters = {"column": "y"} if "column" in estimand.part_options else {}
    for population in (build("population", each) for each in POPULATIONS):
        if population.example().names.cluster and estimand.is_scalar:
            estimand = build("estimand", on_clusters | catalogue().entry_of(estimand))
        is_one_sample = population.shape is Shape.VECTOR or estimand.part_options.get("column")
        if estimand.user_functions and not is_one_sample:
            continue  # a plain function does not declare the data that it accepts
        with suppress(NotApplicableError):
            size = n // 5 if population.example().names.cluster else n
            cell = bound_cell(0, Setting.bind(population, estimand), size, "", as_vector=True)
            if errors != "none":
                category, rule = "method", {"name": "bootstrap_t", "se": errors}
            elif estimand.is_scalar:
                category, rule = "method", {"name": "percentile"}
            else:
                category, rule = "band", {"name": "sup_t"}
            method = build(category, rule | {"scheme": scheme})
            method.bind(cell.setting, EFFORTS[0][0])
            return cell, method
    return None


def seconds_a_resample(cell, method):
    def timed(resamples, replications):
        procedure = procedure_of(method.bind(cell.setting, resamples), 0.95)
        began = time.perf_counter()
        compute(cell, (procedure,), range(replications))
        return time.perf_counter() - began

    for effort in EFFORTS:
        seconds = timed(*effort)
        if seconds > LONG_ENOUGH and (seconds := min(seconds, timed(*effort))) > LONG_ENOUGH:
            break  # the second timing leaves out any loading of kernels
    return seconds / math.prod(effort)


def measured(names=()):
    """Return a row for each combination that applies, of the named estimands or of all."""
    reuse_freed_blocks()
    rows = []
    for name in names or catalogue().own("estimand"):
        for options in OPTIONS.get(name, [{}]):
            estimand = build("estimand", {"name": name} | options)
            label = f"{name}, {options['fit']}" if "fit" in options else name
            author = "user" if estimand.user_functions else "built in"
            for scheme, errors, n in itertools.product(catalogue().own("scheme"), ERRORS, SIZES):
                if bound := bind(estimand, scheme, errors, n):
                    draws = sum(bound[0].setting.sizes) * (1 + INNER * (errors == "nested"))
                    cost = seconds_a_resample(*bound) / draws * 1e9
                    rows.append([author, label, scheme, errors, n, float(f"{cost:.3g}")])
    table = pd.DataFrame(rows, columns=["author", "estimand", "scheme", "errors", "n", "ns"])
    return table.sort_values("ns", ascending=False, kind="stable")


def sweep():
    table = measured()
    table.to_csv(CSV, index=False)
    rows = []
    for (errors, author), some in table.groupby(["errors", "author"], sort=False):
        worst = some.iloc[0]
        medians = [f"{np.median(some.ns[some.n == n]):,.1f}" for n in SIZES]
        name = f"{worst.estimand}, {worst.scheme}, n = {worst.n}"
        rows.append([errors, author, str(len(some)), *medians, f"{worst.ns:,.0f}", name])
    medians = [f"median at n = {n}" for n in SIZES]
    header = ["standard errors", "estimand", "cases", *medians, "worst", "worst case"]
    return Table("Nanoseconds per draw", header, rows, text_columns=(0, 1, 6))
