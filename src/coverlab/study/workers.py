"""The pool that `--jobs` and `--scheduler` ask for."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from coverlab.errors import InputError
from coverlab.study.cluster import Cluster
from coverlab.study.pools import InProcess, Pool
from coverlab.study.processes import Processes

MOST_JOBS = 1024


@contextmanager
def workers_for(jobs: int | None, scheduler: str | None = None) -> Iterator[Pool]:
    jobs = None if jobs == -1 else jobs  # joblib's word for all cores
    if jobs is not None and not 1 <= jobs <= MOST_JOBS:
        raise InputError(f"--jobs must be from 1 to {MOST_JOBS}, not {jobs}.")
    local = InProcess() if jobs == 1 else Processes(jobs)
    with closing(local if scheduler is None else Cluster(scheduler)) as pool:
        yield pool
