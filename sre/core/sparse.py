"""A sparse matrix times a wide, dense table, at the speed of a dense product for each nonzero.

The table is stored in strips of a few columns. A block of one strip stays in the fastest cache
while every sparse row takes its share of it, and a row's sums stay in vector registers meanwhile.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from sre.core.jit import intrinsic, kernel, lanes, light_kernel
from sre.core.linalg import aligned_zeros
from sre.core.model import Array

STRIP = 64  # columns; they fill half of AVX2's or NEON's registers
BLOCK = 64  # rows of a strip, which take 16 kB, since two threads may share a cache
FEW_ROWS = 2  # take as long as reading the table does, so BLAS serves, with nothing to compile
LINE = 16  # entries in a cache line
FUSE = ["contract"]  # lets a product and a sum be one instruction


def empty_table(rows: int, columns: int) -> Array:
    """(strips, rows, STRIP), for `set_row` to fill."""
    return aligned_zeros(-(-columns // STRIP), rows, STRIP)


@light_kernel
def set_row(values: Array, table: Array, row: int) -> None:
    """`values` is padded to a whole number of strips."""
    strips = values.reshape(-1, STRIP)
    for strip in lanes(len(table)):
        for column in lanes(STRIP):
            table[strip, row, column] = strips[strip, column]


def sparse_product(sparse: Array, table: Array, out: Array) -> None:
    """out = sparse @ table, where `sparse` is an ordinary array with many zeros.

    `out` is (rows of `sparse`, strips * STRIP).
    """
    sparse = np.require(sparse, np.float32, ["C", "W"])
    if len(sparse) <= FEW_ROWS:
        np.matmul(sparse, table, out=out.reshape(len(sparse), len(table), STRIP).swapaxes(0, 1))
        return
    starts = np.zeros(-(-sparse.shape[1] // BLOCK) * len(sparse) + 1, np.intp)
    places, weights = np.empty(sparse.size + 1, np.int32), np.empty(sparse.size + 1, np.float32)
    _list_nonzeros(sparse, starts, places, weights)
    _multiply(starts, places, weights, table, aligned_zeros(len(sparse), STRIP), out)


@kernel
def _list_nonzeros(sparse: Array, starts: Array, places: Array, weights: Array) -> None:
    """By block, and within a block by row."""
    rows, columns = sparse.shape
    found = 0
    for run in range(len(starts) - 1):
        row, first = run % rows, run // rows * BLOCK
        for column in range(first, min(first + BLOCK, columns)):
            places[found], weights[found] = column, sparse[row, column]
            found += sparse[row, column] != 0
        starts[run + 1] = found


@kernel
def _multiply(
    starts: Array, places: Array, weights: Array, table: Array, sums: Array, out: Array
) -> None:
    rows = len(sums)
    share = min(BLOCK * STRIP // LINE // rows + 1, 16)
    for strip in range(len(table)):
        for row in range(rows):
            for column in range(STRIP):
                sums[row, column] = 0
        for first in range(0, len(starts) - 1, rows):
            # Memory is slow, so each row asks for a share of the next block.
            ahead = (strip * table.shape[1] + (first // rows + 1) * BLOCK) * STRIP
            for row in range(rows):
                for line in range(share):
                    _prefetch(table, ahead + (row * share + line) * LINE)
                start, stop = starts[first + row], starts[first + row + 1]
                _add_rows(sums[row], table[strip], places[start:stop], weights[start:stop])
        for row in range(rows):
            for column in range(STRIP):
                out[row, np.uint64(strip * STRIP + column)] = sums[row, column]


@intrinsic
def _prefetch(_: Any, array: Any, place: Any) -> Any:
    """Only a hint, so `place` may lie past the end."""

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, code, arguments[0]).data
        address = code.bitcast(code.gep(data, [arguments[1]]), cgutils.voidptr_t)
        hints = [cgutils.int32_t(it) for it in (0, 2, 1)]  # to read, in the second cache, data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(it.type for it in hints)])
        code.call(code.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [address, *hints])

    return types.void(array, place), generate


@intrinsic
def _add_rows(_: Any, total: Any, strip: Any, places: Any, weights: Any) -> Any:
    """total += weights @ strip[places]

    Numba would keep `total` in memory, which halves the speed. As one LLVM vector it gets
    registers, on any processor.
    """

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        total, strip, places, weights = (
            context.make_array(kind)(context, code, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        vector, index = ir.VectorType(ir.FloatType(), STRIP), ir.IntType(32)
        target, rows = (code.bitcast(it.data, vector.as_pointer()) for it in (total, strip))
        running = cgutils.alloca_once_value(code, code.load(target, align=4))
        with cgutils.for_range(code, places.nitems) as loop:
            place, weight = (code.load(code.gep(it.data, [loop.index])) for it in (places, weights))
            first = code.insert_element(vector(None), weight, index(0))
            spread = code.shuffle_vector(first, first, ir.VectorType(index, STRIP)(None))
            term = code.fmul(spread, code.load(code.gep(rows, [place]), align=4), flags=FUSE)
            code.store(code.fadd(code.load(running), term, flags=FUSE), running)
        code.store(code.load(running), target, align=4)

    return types.void(total, strip, places, weights), generate
