"""In-place BLAS and LAPACK, callable from kernels and without the GIL, which SciPy's wrappers hold.

Arrays are C-contiguous float32. Of a symmetric matrix only the upper triangle is read or written.
Fortran sees each array transposed, which explains the order of the arguments.
"""

import ctypes
from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from sre.core.jit import light_kernel
from sre.core.model import Array


class _Routine:
    """A Fortran routine, which takes only pointers, for compiled and interpreted callers."""

    def __init__(self, library: str, name: str, arguments: int) -> None:
        address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
        self._call = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)
        # Linked by name, since a kernel that held an address could not be cached.
        add_symbol(f"sre_{name}", address)
        signature = types.void(*[types.voidptr] * arguments)
        self._numba_type_ = types.ExternalFunction(f"sre_{name}", signature)

    def __call__(self, *pointers: Any) -> None:
        self._call(*[it.data for it in pointers])


_gemm = _Routine("blas", "sgemm", 13)
_syrk = _Routine("blas", "ssyrk", 10)
_potrf = _Routine("lapack", "spotrf", 5)
_potrs = _Routine("lapack", "spotrs", 8)
_potri = _Routine("lapack", "spotri", 5)
_trsv = _Routine("blas", "strsv", 8)

_L, _N, _T = (np.array([ord(flag)], np.uint8) for flag in "LNT")
_ZERO, _ONE = np.zeros(1, np.float32), np.ones(1, np.float32)


@light_kernel
def _int(value: int) -> Array:
    """SciPy may be built for 32-bit or 64-bit integers. The low half comes first, to suit both."""
    return np.full(1, value, np.int64)


@light_kernel
def add_gram(out: Array, rows: Array) -> None:
    """out += rows.T @ rows"""
    n, k, one = _int(len(out)).ctypes, _int(len(rows)).ctypes, _ONE.ctypes
    _syrk(_L.ctypes, _N.ctypes, n, k, one, rows.ctypes, n, one, out.ctypes, n)


@light_kernel
def add_cross(out: Array, left: Array, right: Array) -> None:
    """out += left.T @ right"""
    m, n, k = _int(out.shape[1]).ctypes, _int(len(out)).ctypes, _int(len(left)).ctypes
    one = _ONE.ctypes
    _gemm(_N.ctypes, _T.ctypes, m, n, k, one, right.ctypes, m, left.ctypes, n, one, out.ctypes, m)


@light_kernel
def multiply(out: Array, left: Array, right: Array) -> None:
    """out = left @ right"""
    m, n, k = _int(out.shape[1]).ctypes, _int(len(out)).ctypes, _int(len(right)).ctypes
    one, zero = _ONE.ctypes, _ZERO.ctypes
    _gemm(_N.ctypes, _N.ctypes, m, n, k, one, right.ctypes, m, left.ctypes, k, zero, out.ctypes, m)


@light_kernel
def cholesky(matrix: Array) -> bool:
    """Replace the matrix by U, where UᵀU was the matrix. False if it is not positive definite."""
    n, status = _int(len(matrix)).ctypes, _int(0)
    _potrf(_L.ctypes, n, matrix.ctypes, n, status.ctypes)
    return bool(status[0] == 0)


@light_kernel
def cholesky_solve(factor: Array, rows: Array) -> None:
    """Replace each row b by the x that solves UᵀU x = b."""
    n, count, status = _int(len(factor)).ctypes, _int(len(rows)).ctypes, _int(0).ctypes
    if len(rows) > 1:
        _potrs(_L.ctypes, n, count, factor.ctypes, n, rows.ctypes, n, status)
    else:  # several times faster than the blocked routine
        _trsv(_L.ctypes, _N.ctypes, _N.ctypes, n, factor.ctypes, n, rows.ctypes, count)
        _trsv(_L.ctypes, _T.ctypes, _N.ctypes, n, factor.ctypes, n, rows.ctypes, count)


@light_kernel
def cholesky_invert(factor: Array) -> None:
    """Replace U by the inverse of UᵀU."""
    n = _int(len(factor)).ctypes
    _potri(_L.ctypes, n, factor.ctypes, n, _int(0).ctypes)
