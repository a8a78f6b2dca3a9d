"""Run the advice on many samples from known populations, and store the outcomes."""

import hashlib
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import coverlab
from coverlab.own_data.advice.study import simulation_for
from coverlab.own_data.advice.verdict import Rates, verdict_on
from coverlab.own_data.planning import read_problem
from coverlab.own_data.recommend import choice_for
from coverlab.own_data.request import Request
from coverlab.own_data.side_by_side import TimedMethod, interval_of
from coverlab.runner.tasks import compute
from coverlab.spec.cells import Cell, procedure_of
from coverlab.spec.plan import plan_of

# The reduced replications and resamples on the panel, and the resamples of each scored interval.
REPLICATIONS, RESAMPLES, FINAL_RESAMPLES = 1000, 199, 19_999


def sample_as_user_data(cell, number):
    samples = cell.batch(range(number, number + 1)).samples
    data, name = samples.as_drawn(0), cell.estimand.name
    if samples.names.cluster:
        frame = pd.DataFrame(data, columns=samples.names.columns)
        return read_problem(Request(frame, name, cluster=samples.names.cluster, seed=number))
    return read_problem(Request(data, name, seed=number))


def rates_on_panel(simulation):
    """Simulate as `advise` does, but with no files."""
    rows = []
    for place, member in enumerate(simulation.panel):
        setting, truth = simulation.setting(simulation.problem.n, place), member.truth
        cell = Cell(simulation.problem.request.seed, setting, simulation.problem.n)
        prepared = (each.bind(setting, RESAMPLES) for each in simulation.methods.values())
        procedures = tuple(procedure_of(each, 0.95) for each in prepared)
        results = compute(cell, procedures, range(REPLICATIONS)).values()
        lower, upper = (np.array([x[end] for x in results]) for end in ("lower", "upper"))
        half = np.isnan(lower).mean(axis=1) / 2
        misses = np.mean(upper < truth, axis=1) + half, np.mean(lower > truth, axis=1) + half
        rows.append([*misses, np.nanmedian(upper - lower, axis=1)])
    labels = [each.label for each in simulation.panel]
    return Rates(labels, list(simulation.methods), 0.95, *np.swapaxes(rows, 0, 1))


def advise_on(cell, number):
    """Do what `advise` and `interval` do on one sample."""
    try:
        simulation = simulation_for(problem := sample_as_user_data(cell, number))
    except coverlab.InputError:
        return {"reliable": False, "recommended": False}
    shared, again = problem.trials(), problem.trials(repeat=1)

    def apply(label):
        method = simulation.methods[label].bind(problem.setting, FINAL_RESAMPLES)
        return interval_of(label, TimedMethod(method, 0.0), problem, shared, again)

    verdict = verdict_on(simulation, rates_on_panel(simulation), apply)
    usual = apply(simulation.usual) if simulation.usual else None
    is_recommended = usual and choice_for(problem).best and not (usual.flaw or problem.question)
    return {
        "method": verdict.line.method,
        "reliable": verdict.reliable,
        "lower": verdict.line.lower,
        "upper": verdict.line.upper,
        "recommended": bool(is_recommended),
        **({"usual_lower": usual.lower, "usual_upper": usual.upper} if is_recommended else {}),
    }


def _store_round(cells, number, path):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        rows = [names | advise_on(cell, number) for names, cell in cells]
    path.with_suffix(".part").write_text(json.dumps(rows))
    path.with_suffix(".part").replace(path)
    print(f"advice: sample {number + 1} of each cell", file=sys.stderr)


def _version(study):
    """Hash the code and the study, so that records from other versions are not reused."""
    files = [*sorted(Path(coverlab.__file__).parent.rglob("*.[pj][ys]*")), Path(__file__)]
    content = b"".join(each.read_bytes() for each in files if each.suffix in (".py", ".json"))
    return hashlib.sha256(content + json.dumps(study, default=list).encode()).hexdigest()[:12]


def records(study, store, samples):
    """Return a row for each sample of each cell. Each round over the cells is stored in turn."""
    cells = [(_names(x), x.cell) for x in plan_of(study | {"methods": "percentile"}).cells]
    (folder := store / _version(study)).mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number}.json" for number in range(samples)]
    Parallel(-1)(delayed(_store_round)(cells, i, x) for i, x in enumerate(paths) if not x.exists())
    return pd.DataFrame([row for path in paths for row in json.loads(path.read_text())])


def _names(planned):
    population, cell = planned.target.population.label, planned.cell
    names = {"estimand": cell.estimand.name, "population": population, "n": cell.n}
    return names | {
        "truth": planned.truth.value,
        "band": planned.factors.get("population.skewness"),
    }
