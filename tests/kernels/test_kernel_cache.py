"""The cache of compiled kernels."""

import os
import subprocess
import sys
from pathlib import Path

SEEDS = "import numpy\nfrom coverlab.kernels.custom import seed_numba as f\n"
SEEDS += "f({}); print(len(f.dispatcher.stats.cache_hits))"


def cache_hits(seed="1", **environment):
    variables = os.environ | {"NUMBA_CACHE_DIR": "cache"} | environment
    arguments = [sys.executable, "-c", SEEDS.format(seed)]
    return int(subprocess.check_output(arguments, env=variables))


def test_processors_and_signatures_share_no_file():
    other_type = "numpy.int32(1)"
    hits = cache_hits(), cache_hits(), cache_hits(NUMBA_CPU_NAME="generic"), cache_hits(other_type)
    assert hits == (0, 1, 0, 0)
    files = [path for path in Path("cache").rglob("*") if path.is_file()]
    assert (len(files), len({path.parent for path in files})) == (3, 2)


def test_kernels_run_where_nothing_can_be_written():
    refuses = "import os\ndef mkdir(*_): raise PermissionError\nos.mkdir = mkdir\n"
    Path("sitecustomize.py").write_text(refuses + "os.makedirs = lambda *_, **__: mkdir()")
    path = os.pathsep.join([".", os.environ.get("PYTHONPATH", "")])
    assert cache_hits(PYTHONPATH=path) == 0
