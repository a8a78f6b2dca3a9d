"""Measure coverlab against its peers, and rewrite the figures in docs/performance.md.

`python studies/bench peers` measures and prints only the named parts, and writes nothing.
"""

import compileall
import contextlib
import platform
import re
import sys
from pathlib import Path

import psutil
import scale
import speed
import sweep

import coverlab
from coverlab.kernels.compiler import has_avx512
from coverlab.report.table import as_markdown, as_text
from coverlab.store.manifest import versions

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
MARKS = "<!-- make bench writes from here -->", "<!-- to here -->"
PARTS = {
    "peers": speed.against_peers,
    "sweep": sweep.sweep,
    "plugins": speed.doing_nothing,
    "stages": speed.where_time_goes,
    "sizes": speed.ten_times,
    "jobs": scale.two_jobs,
    "growth": scale.growth,
    "memory": scale.memory,
    "start": scale.start_up,
}


def machine():
    processor = platform.machine()
    with contextlib.suppress(OSError, TypeError):
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    used = {
        name: version
        for name, version in versions().items()
        if name in ("python", "numpy", "scipy", "numba")
    }
    software = ", ".join(f"{name} {version}" for name, version in used.items())
    hardware = f"{processor} {'with' if has_avx512() else 'without'} AVX-512"
    return f"Measured on {platform.system()}, {hardware}, {psutil.cpu_count()} cores; {software}."


# Compile as `pip install` does. An editable install may otherwise compile at every start.
compileall.compile_dir(Path(coverlab.__file__).parent, quiet=1)
tables = []
for part in sys.argv[1:] or PARTS:
    tables.append(PARTS[part]())
    print(as_text(tables[-1], 110), end="\n\n", flush=True)
if not sys.argv[1:]:
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(MARKS[0])
    figures = "\n\n".join([MARKS[0], machine(), *map(as_markdown, tables), MARKS[1]])
    PAGE.write_text(before + figures + rest.partition(MARKS[1])[2], encoding="utf-8")
