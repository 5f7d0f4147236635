"""Fixed-width vectors for Numba, whose own vectoriser gives up on selection networks and short rows.

They are LLVM's portable vectors: one AVX-512 register, or several AVX2 or NEON ones. Arithmetic works between two
vectors or a vector and a scalar. Loads and stores are not bounds checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

from ..interface import GENE_PADDING
from ..jit import data_pointer, inlined, llvm_function
from ..networks import middle_network

LANES = GENE_PADDING

intrinsic: Any = extending.intrinsic  # Callers omit the first argument, which Numba's own annotations do not know.


class Vector(types.Type):
    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


_FLOATS = Vector(types.float32, LANES)


def _as_vector(context: Any, builder: Any, value: Any, kind: types.Type, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), vector.width), None))


def _lanewise(emit: Callable[..., Any], *kinds: types.Type) -> tuple[Any, Any]:
    """Signature and code for `emit(builder, *vectors)`, with scalars spread over the lanes."""
    vector = next((kind for kind in kinds if isinstance(kind, Vector)), _FLOATS)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = (_as_vector(context, builder, *pair, vector) for pair in zip(values, signature.args, strict=True))
        return emit(builder, *operands)

    return vector(*kinds), generate


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, vector: Vector) -> Any:
    data = data_pointer(context, builder, kind, array)
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(vector).as_pointer())


def _loader(width: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        vector = Vector(array.dtype, width)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, array, values[0], values[1], vector), align=4)

        return vector(array, types.intp), generate

    return load


load = _loader(LANES)  # load(array, offset): the offset counts elements of a C-contiguous array of any shape
load8 = _loader(8)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector), align=4)

    return types.void(array, types.intp, vector), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start reading a cache line. Any offset is safe."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(_address(context, builder, array, values[0], values[1], _FLOATS), byte)
        kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        function = llvm_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), generate


@intrinsic
def spread(_: Any, value: Any) -> Any:
    return _lanewise(lambda _, lanes: lanes, value)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    def emit(builder: Any, lanes: Any) -> Any:
        kind = ir.FunctionType(lanes.type, [lanes.type])
        return builder.call(llvm_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32"), [lanes])

    return _lanewise(emit, a)


def _choose(builder: Any, comparison: str, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b), then, otherwise)


@intrinsic
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _lanewise(lambda builder, *lanes: _choose(builder, ">", *lanes), a, b, then, otherwise)


@intrinsic
def if_equal(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _lanewise(lambda builder, *lanes: _choose(builder, "==", *lanes), a, b, then, otherwise)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, x, y: _choose(builder, ">", x, y, x, y), a, b)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, x, y: _choose(builder, "<", x, y, x, y), a, b)


@intrinsic
def lanes_at_least(_: Any, a: Any, b: Any) -> Any:
    """An integer with a bit set for each lane in which a ≥ b."""

    def emit(builder: Any, x: Any, y: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", x, y), ir.IntType(LANES)), ir.IntType(64))

    return types.int64(a, b), _lanewise(emit, a, b)[1]


@intrinsic
def first_lane(_: Any, lanes: Any) -> Any:
    """The lowest bit set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(0))


def _reducer(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def reduce(_: Any, vector: Any) -> Any:
        def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
            lanes = values[0]
            for shift in (8, 4, 2, 1):
                swap = ir.Constant(ir.VectorType(ir.IntType(32), LANES), [lane ^ shift for lane in range(LANES)])
                lanes = combine(builder, lanes, builder.shuffle_vector(lanes, lanes, swap))
            return builder.extract_element(lanes, ir.IntType(32)(0))

        return vector.dtype(vector), generate

    return reduce


lowest = _reducer(lambda builder, a, b: _choose(builder, "<", a, b, a, b))
total = _reducer(lambda builder, a, b: builder.fadd(a, b))


def _converter(dtype: types.Type, instruction: str) -> Any:
    @intrinsic
    def convert(_: Any, vector: Any) -> Any:
        target = Vector(dtype, vector.width)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            is_done = vector.dtype == dtype
            return values[0] if is_done else getattr(builder, instruction)(values[0], context.get_value_type(target))

        return target(vector), generate

    return convert


narrow = _converter(types.float32, "fptrunc")
widen = _converter(types.float64, "fpext")


@intrinsic
def middle_pair(_: Any, array: Any, slots: Any) -> Any:
    """Lane by lane, the two middle values of the first `len(slots)` vectors of an array, found in registers."""
    result = types.UniTuple(_FLOATS, 2)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        offsets = (context.get_constant(types.intp, slot * LANES) for slot in range(slots.count))
        held = [builder.load(_address(context, builder, array, values[0], at, _FLOATS), align=4) for at in offsets]
        for i, j in middle_network(slots.count):
            a, b = held[i], held[j]
            held[i], held[j] = _choose(builder, "<", a, b, a, b), _choose(builder, ">", a, b, a, b)
        return context.make_tuple(builder, result, held[slots.count // 2 - 1 :][:2])

    return result(array, slots), generate


def _define_operator(symbol: Any, in_place: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y, flags=("contract",)), a, b)

    def implement(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202 (Numba wants equal signatures)
        if isinstance(a, Vector) or isinstance(b, Vector):
            return lambda a, b: apply(a, b)
        return None

    overload(symbol)(implement)
    overload(in_place)(implement)


_define_operator(operator.add, operator.iadd, "fadd")
_define_operator(operator.sub, operator.isub, "fsub")
_define_operator(operator.mul, operator.imul, "fmul")
_define_operator(operator.truediv, operator.itruediv, "fdiv")


@inlined
def kth_lowest(vector: Any, k: int, spare: np.ndarray, at: int) -> Any:
    """Infinity if there are fewer lanes. `spare[at:]` may be overwritten with the vector."""
    if k == 1:
        return lowest(vector)
    store(spare, at, vector)
    n_not_above = spread(0)
    for lane in range(LANES):
        n_not_above += if_greater(spare[at + lane], vector, 0, 1)
    return lowest(if_greater(k, n_not_above, np.inf, vector))
