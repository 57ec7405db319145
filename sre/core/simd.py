"""Rows of float32 that a light kernel can add and multiply whole.

To NumPy such a row is an array of any length. Compiled, it is one LLVM vector, which stays in
registers on any processor, where Numba's own loops would take every step through memory.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.lib.stride_tricks import as_strided

from sre.core.model import Array

COMPILED_LENGTH = 16  # a cache line
MOST_INTERPRETED = 2048


def row_length(wanted: int) -> int:
    """How many of the `wanted` values go side by side. Compiled, it is always the same."""
    return min(max(wanted, 1), MOST_INTERPRETED)


def as_rows(array: Array) -> Any:
    """A view of a contiguous (rows, `row_length`) array, whose entries are whole rows.

    To NumPy an entry is a view too, so use a row before you overwrite its place.
    """
    return array


def gather_frames(rows: Any, samples: Array, hop: int) -> None:
    """rows[n][lane] = samples[lane * hop + n]. The rows number a multiple of four."""
    rows[:] = as_strided(samples, rows.shape, (samples.itemsize, hop * samples.itemsize))


class _RowType(types.Type):
    pass


_ROW = _RowType("row")
_ROWS = types.Array(_ROW, 1, "C", aligned=False)
_VECTOR = ir.VectorType(ir.FloatType(), COMPILED_LENGTH)


@register_model(_RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _shuffle(code: Any, first: Any, second: Any, places: list[int]) -> Any:
    return code.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(places))(places))


def _as_vector(code: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = code.insert_element(_VECTOR(None), value, cgutils.int32_t(0))
    return _shuffle(code, first, first, [0] * COMPILED_LENGTH)


def _define_arithmetic(operation: Any, instruction: str) -> None:
    """Between rows, or a row and a float32. Nothing is fused, so the bits are NumPy's."""
    pairs = (_ROW, _ROW), (_ROW, types.float32), (types.float32, _ROW)
    type_callable(operation)(lambda _: lambda left, right: _ROW if (left, right) in pairs else None)

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        return getattr(code, instruction)(*(_as_vector(code, it) for it in arguments))

    for pair in pairs:
        lower_builtin(operation, *pair)(generate)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")

type_callable(row_length)(lambda _: lambda wanted: types.intp)
lower_builtin(row_length, types.Integer)(lambda *_: cgutils.intp_t(COMPILED_LENGTH))
type_callable(as_rows)(lambda _: lambda array: _ROWS)
type_callable(gather_frames)(lambda _: lambda rows, samples, hop: types.none)


@lower_builtin(as_rows, types.Array)
def _as_rows(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, code, arguments[0])
    rows, size = context.make_array(_ROWS)(context, code), cgutils.intp_t(4 * COMPILED_LENGTH)
    data, count = code.bitcast(array.data, _VECTOR.as_pointer()), code.extract_value(array.shape, 0)
    context.populate_array(
        rows, data=data, shape=[count], strides=[size], itemsize=size, meminfo=array.meminfo
    )
    context.nrt.incref(code, _ROWS, view := rows._getvalue())
    return view


@lower_builtin(gather_frames, types.Array, types.Array, types.intp)
def _gather_frames(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
    """Four samples of four frames are transposed at a time, which every processor does quickly."""
    rows, samples = (
        context.make_array(signature.args[at])(context, code, arguments[at]) for at in (0, 1)
    )
    number, four = cgutils.intp_t, ir.VectorType(ir.FloatType(), 4).as_pointer()

    def side_by_side(start: Any, frames: range) -> Any:
        if len(frames) == 1:
            place = code.add(start, code.mul(arguments[2], number(frames[0])))
            return code.load(code.bitcast(code.gep(samples.data, [place]), four), align=4)
        halves = frames[: len(frames) // 2], frames[len(frames) // 2 :]
        left, right = (side_by_side(start, it) for it in halves)
        return _shuffle(code, left, right, list(range(4 * len(frames))))

    def zipped(left: Any, right: Any, first: int) -> Any:
        pattern = first, first + COMPILED_LENGTH, first + 1, first + 1 + COMPILED_LENGTH
        places = [group + it for group in range(0, COMPILED_LENGTH, 4) for it in pattern]
        return _shuffle(code, left, right, places)

    with cgutils.for_range_slice(code, number(0), rows.nitems, number(4)) as (start, _):
        square = [side_by_side(start, range(it, COMPILED_LENGTH, 4)) for it in range(4)]
        for _ in range(2):
            square = [zipped(square[it // 2], square[it // 2 + 2], it % 2 * 2) for it in range(4)]
        for offset, row in enumerate(square):
            code.store(row, code.gep(rows.data, [code.add(start, number(offset))]), align=4)
    return context.get_dummy_value()
