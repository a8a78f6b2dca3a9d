"""Time this checkout against a commit: `python studies/bench/against.py COMMIT [WORD ...]`.

If words are given, only the cases whose names contain one are timed. The two versions alternate.
"""

import compileall
import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from ours import own_data_commands, study

from coverlab.report.table import Table, as_text

HERE = Path(__file__).parent
REPEATS = 3
JACKKNIFE = [{"name": "bootstrap_t", "se": "jackknife"}]
PAIRS = {"name": "bivariate_normal", "rho": 0.5}
BCA = study(n=40, methods=["bca"])
PLAIN = BCA | {"plugins": [str(HERE / "estimands.py")]}
STUDIES = {
    "mean": BCA,
    **{
        f"plain {name}": PLAIN | {"estimand": name}
        for name in ("skewness", "gini", "iqr", "mad", "variation")
    },
    "jackknife errors, sd": BCA | {"estimand": "sd", "methods": JACKKNIFE},
    "jackknife errors, correlation": BCA
    | {"population": PAIRS, "estimand": "correlation", "methods": JACKKNIFE},
    "bootstrap-t, trimmed mean": BCA | {"estimand": "trimmed_mean", "methods": ["bootstrap_t"]},
    "median, n = 1,000": BCA | {"estimand": "median", "n": 1000},
    "bayesian mean": BCA | {"methods": [{"name": "percentile", "scheme": "bayesian"}]},
    "six methods, n = 16": study(),
    "student_t alone, n = 16": study(methods=["student_t"]),
}


def replication_seconds(content, **environment):
    script = f"import ours; print(ours.marginal_seconds({content!r}))"
    arguments = [sys.executable, "-c", script]
    return float(subprocess.check_output(arguments, cwd=HERE, env=os.environ | environment))


def compared(commit, words, folder):
    archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=HERE.parents[1])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    sources = folder / "src", HERE.parents[1] / "src"
    for source in sources:
        compileall.compile_dir(source, quiet=1)
    rows = []
    studies = [(name, partial(replication_seconds, x)) for name, x in STUDIES.items()]
    for name, timer in [*studies, *own_data_commands(folder)]:
        if not words or any(word in name for word in words):
            times = [[timer(PYTHONPATH=str(x)) for x in sources] for _ in range(REPEATS)]
            before, now = map(statistics.median, zip(*times, strict=True))
            rows.append([name, f"{before * 1e3:,.4g}", f"{now * 1e3:,.4g}", f"{before / now:.2f}×"])
            print(*rows[-1], file=sys.stderr)
    return Table(f"Against {commit}", ["case", "before, ms", "now, ms", "faster by"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(as_text(compared(sys.argv[1], sys.argv[2:], Path(temporary)), 110))
