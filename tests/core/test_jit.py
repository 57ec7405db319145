"""Each check needs a process of its own, since compiled code stays loaded."""

import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info

KERNEL = "from sre.core.jit import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


def python(code, folder=None):
    return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=folder, text=True)


def test_the_cache_is_used_until_a_module_that_a_kernel_depends_on_changes(tmp_path):
    (package := tmp_path / "pack").mkdir()
    (package / "__init__.py").touch()
    (package / "top.py").write_text(KERNEL.format("from pack import low", "top", "low.low()"))
    (package / "low.py").write_text(KERNEL.format("from pack.sizes import SIZE", "low", "SIZE"))
    code = "from pack.top import top; print(top(), len(top.stats.cache_hits))"
    results = []
    for size in 1, 1, 2:
        (package / "sizes.py").write_text(f"SIZE = {size}")
        results.append(python(code, tmp_path).strip())
    assert results == ["1 0", "1 1", "2 0"]


ON_ILP64 = """
import ctypes
import numpy as np
from llvmlite.binding import add_symbol
from sre.core import blas

library = ctypes.CDLL({!r})
for name in "sgemm", "spotrf":
    add_symbol(f"sre_{{name}}", ctypes.cast(library[f"scipy_{{name}}_64_"], ctypes.c_void_p).value)
rows, out = np.arange(6, dtype="f").reshape(3, 2), np.zeros((2, 2), "f")
blas.add_cross._compiled(out, rows, rows)
print(out.tolist(), *map(blas.cholesky._compiled, (out, -np.eye(2, dtype="f"))))
"""


def test_kernels_can_call_a_blas_with_64_bit_integers():
    """NumPy's wheels have one, which stands in for such a build of SciPy."""
    import numpy  # noqa: F401

    wide = [it["filepath"] for it in threadpool_info() if "scipy_openblas64" in it["filepath"]]
    if not wide:
        pytest.skip("needs NumPy's own OpenBLAS")
    assert python(ON_ILP64.format(wide[0])) == "[[20.0, 26.0], [26.0, 35.0]] True False\n"
