"""The kernels as a processor without AVX-512 runs them. The test starts this file as a script."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from coverlab.kernels import selection
from coverlab.kernels.compiler import has_avx512
from support import intervals

METHODS = [
    "bca",
    {"name": "bootstrap_t", "se": "nested", "inner": 9},
    {"name": "double", "inner": 77},
]


def uses_avx512():
    """Look at a kernel's machine code. It is compiled again, since cached code cannot be shown."""
    copy = numba.njit(selection._copy_flagged.function)
    copy(np.zeros(64), 64, np.zeros(1, np.uint64), np.zeros(128))
    return "zmm" in copy.inspect_asm(copy.signatures[0])


def digests():
    """The sizes reach each look-up of the fused kernel, and the tiles beyond it."""
    hashes = {}
    for n in (10, 37, 64, 100):
        data = np.random.default_rng(n).exponential(size=(3, n))
        for estimand in ("mean", "variance", "median", "trimmed_mean"):
            for method in METHODS:
                limits = np.array(intervals(data, method, estimand, resamples=199)[:2])
                assert np.isfinite(limits).all()
                hashes[f"{n} {estimand} {method}"] = hashlib.sha256(limits.tobytes()).hexdigest()
    return hashes


@pytest.mark.skipif(not has_avx512(), reason="the other tests already run without AVX-512")
@pytest.mark.slow
def test_kernels_pass_their_tests_and_give_the_same_bytes_without_avx512():
    avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}
    environment = os.environ | avx2 | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, __file__], env=environment, check=True)
    assert uses_avx512()
    assert json.loads(Path("digests.json").read_text()) == digests()


if __name__ == "__main__":
    assert not has_avx512()
    assert not uses_avx512()
    Path("digests.json").write_text(json.dumps(digests()))
    tests = Path(__file__).with_name("test_kernels.py")
    sys.exit(pytest.main([str(tests), "-q", "-p", "no:cacheprovider"]))
