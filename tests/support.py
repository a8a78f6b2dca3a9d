"""Short ways for tests to build parts, apply them to given samples, and run commands."""

import contextlib
import io
import math
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import coverlab
from coverlab.cli.main import main
from coverlab.core.parts import Part
from coverlab.core.samples import Samples
from coverlab.estimands.estimator import written_out
from coverlab.estimands.setting import Setting
from coverlab.populations.base import Population
from coverlab.spec.catalogue import Catalogue
from coverlab.spec.draft import Draft
from coverlab.spec.entries import EntryReader
from coverlab.trials.batch import Batch
from coverlab.trials.trials import SharedTrials

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"


def build(kind, entry):
    """Build a part from what a study file would say."""
    draft = Draft(None)
    found = EntryReader(draft, Catalogue()).entry(kind, entry, ())
    draft.raise_mistakes()
    (only,) = found
    return only.part


@dataclass(frozen=True, kw_only=True, eq=False)
class Given(Population):
    """The unknown source of some samples."""

    samples: Samples

    def example(self):
        return self.samples[:1]

    def draw(self, rng, count, n):
        raise NotImplementedError


def setting_of(population, estimand, n):
    """Bind an estimand to a population. Each is a part, or what a study file would say."""
    population, estimand = (
        each if isinstance(each, Part) else build(kind, each)
        for kind, each in (("population", population), ("estimand", estimand))
    )
    return Setting.bind(population, estimand, n)


def plainly(estimator, resamples, with_errors=False):
    """Evaluate resamples by writing them out, with no kernel."""
    if hasattr(estimator, "written"):
        return estimator.written(resamples, with_errors)
    return written_out(estimator, resamples, with_errors)


def shared_trials(data, estimand="mean", seed=0):
    """`data` is Samples, one vector, or a vector a row."""
    samples = data if isinstance(data, Samples) else Samples.of(np.atleast_2d(data))
    setting = setting_of(Given(samples=samples), estimand, samples.sizes[0])
    return SharedTrials(Batch(samples, setting, (seed,), range(len(samples))))


def trials_of(data, estimand="mean", resamples=1999, seed=0, scheme="iid"):
    return shared_trials(data, estimand, seed).using(build("scheme", scheme), resamples)


def intervals(data, method, estimand="mean", level=0.95, resamples=1999, seed=0, family="normal"):
    """Return a method's lower limits, upper limits and notes on given samples."""
    shared = shared_trials(data, estimand, seed)
    setting = replace(shared.batch.setting, population=build("population", family))
    prepared = build("method", method).bind(setting, resamples)
    with np.errstate(all="ignore"):
        return prepared.apply(prepared.trials(shared), level)


def on_samples(samples, population, estimand, method, level=0.95, resamples=999):
    """Return a method's intervals and trials on samples that are like a population's."""
    setting = replace(shared_trials(samples, estimand).batch.setting, population=population)
    shared = SharedTrials(Batch(samples, setting, (0,), range(len(samples))))
    prepared = build("method", method).bind(setting, resamples)
    with np.errstate(all="ignore"):
        return prepared.apply(prepared.trials(shared), level), prepared.trials(shared)


def limits(*arguments, **options):
    """Like `intervals`, for one sample: (lower, upper)."""
    found = intervals(*arguments, **options)
    return found.lower.item(), found.upper.item()


def z_score(rate, replications, expected, expected_replications=math.inf):
    """How many combined Monte Carlo errors a rate lies from an expected one."""
    variance = expected * (1 - expected) * (1 / replications + 1 / expected_replications)
    return (rate - expected) / math.sqrt(variance)


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def command(*arguments):
    """Run `coverlab` in this process."""
    out, err, status = io.StringIO(), io.StringIO(), None
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(each) for each in arguments])
        except SystemExit as stop:
            status = stop.code
    return Ran(status, out.getvalue(), err.getvalue())


def run(study, **options):
    """Run a study quietly in this process."""
    return coverlab.run(study, **{"jobs": 1, "quiet": True, "report": False, **options})


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text), encoding="utf-8")


def in_new_process(*arguments, **environment):
    """Run `coverlab` as a user does. A PYTHONPATH goes before the one that there is."""
    paths = filter(None, [environment.get("PYTHONPATH"), os.environ.get("PYTHONPATH")])
    ran = subprocess.run(
        [sys.executable, "-B", "-m", "coverlab", *map(str, arguments)],
        env=os.environ | environment | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    return Ran(ran.returncode, ran.stdout, ran.stderr)


def distribution(folder, name, version, source):
    """Return the files of a module as an installer leaves them."""
    info = f"{folder}/{name}.dist-info"
    return {
        f"{folder}/{name}.py": source,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/RECORD": f"{name}.py,,\n",
    }


def words_of(keys, count):
    """The first words of SplitMix64 streams, in plain NumPy."""
    z = keys[:, :1] + keys[:, 1:] * np.arange(1, count + 1, dtype=np.uint64)
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    return z ^ z >> 31
