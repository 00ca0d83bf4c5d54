"""Vectors of eight floats for kernels: one register on x86, and two on ARM.

The compiler vectorises only plain loops. These serve where a loop looks values up, or must keep its sums in registers.
A vector takes + - * / with another or with a number, and < <= > >= give 1 or 0 in each lane. Positions count through
a contiguous array of any shape, and are not checked. Each function's body here states what its machine code does.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

WIDTH = 8
Vector = NDArray[Any]


def lanes() -> Vector:
    """0, 1, 2 and so on."""
    return np.arange(WIDTH, dtype=np.float32)


def zeros() -> Vector:
    return np.zeros(WIDTH, np.float32)


def load(array: NDArray[Any], start: int) -> Vector:
    return array.reshape(-1)[start : start + WIDTH].astype(np.float32)


def store(array: NDArray[Any], start: int, vector: Vector) -> None:
    """An array of integers gets the values rounded towards zero."""
    array.reshape(-1)[start : start + WIDTH] = vector


def gather(array: NDArray[Any], start: int, offsets: Vector) -> Vector:
    """The offsets are rounded down. None may be negative, and they are exact only up to 2 ** 24."""
    return array.reshape(-1)[start + offsets.astype(np.int64)].astype(np.float32)


def total(vector: Vector) -> float:
    return float(vector.sum())


def sqrt(vector: Vector) -> Vector:
    return np.asarray(np.sqrt(vector))


def floor(vector: Vector) -> Vector:
    return np.asarray(np.floor(vector))


def absolute(vector: Vector) -> Vector:
    return np.asarray(np.abs(vector))


def minimum(vector: Vector, limit: Vector | float) -> Vector:
    """The limit, where the vector is not a number. So a clipped value is always safe to look up."""
    return np.where(vector < limit, vector, limit)


def maximum(vector: Vector, limit: Vector | float) -> Vector:
    """The limit, where the vector is not a number."""
    return np.where(vector > limit, vector, limit)


def clip(vector: Vector, low: float, high: float) -> Vector:
    return minimum(maximum(vector, low), high)


@cache
def teach_numba() -> None:
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils
    from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

    class VectorType(types.Type):  # type: ignore[misc]
        """numba's name for a vector."""

    # A cached kernel's types are unpickled by name, but none of them is a vector.
    kind, single, whole = VectorType("simd.Vector"), ir.FloatType(), ir.IntType(32)
    floats, integers = ir.VectorType(single, WIDTH), ir.VectorType(whole, WIDTH)
    register_model(VectorType)(lambda manager, _: models.PrimitiveModel(manager, kind, floats))

    def spread(context: Any, builder: Any, value: Any, of: Any) -> Any:
        if of == kind:
            return value
        first = builder.insert_element(floats(None), context.cast(builder, value, of, types.float32), whole(0))
        return builder.shuffle_vector(first, first, integers(None))

    def arithmetic(function: Callable[..., Any], emit: Callable[..., Any], result: Any = kind) -> None:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(
                builder, *(spread(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
            )

        def typer(a: Any, b: Any = None) -> Any:
            return result if kind in (a, b) else None

        type_callable(function)(lambda _: typer)
        for arguments in ((VectorType,), (VectorType,) * 2, (VectorType, types.Number), (types.Number, VectorType)):
            lower_builtin(function, *arguments)(lower)

    def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
        shape = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, values, fastmath=("reassoc", "nsz"))

    for name, instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
        for function in (getattr(operator, name), getattr(operator, f"i{name}")):
            arithmetic(function, lambda builder, a, b, i=instruction: getattr(builder, i)(a, b, flags=("contract",)))
    ones, none = floats([1.0] * WIDTH), floats(None)
    for compare, sign in ((operator.lt, "<"), (operator.le, "<="), (operator.gt, ">"), (operator.ge, ">=")):
        arithmetic(compare, lambda builder, a, b, s=sign: builder.select(builder.fcmp_ordered(s, a, b), ones, none))
    for choose, sign in ((minimum, "<"), (maximum, ">")):
        arithmetic(choose, lambda builder, a, b, s=sign: builder.select(builder.fcmp_ordered(s, a, b), a, b))
    for unary, name in ((sqrt, "sqrt"), (floor, "floor"), (absolute, "fabs")):
        arithmetic(unary, lambda builder, a, n=name: call(builder, n, floats, a))
    arithmetic(total, lambda builder, a: call(builder, "vector.reduce.fadd", single, single(0), a), types.float32)
    register_jitable(forceinline=True)(clip)

    for constant, values in ((lanes, floats([float(lane) for lane in range(WIDTH)])), (zeros, none)):
        type_callable(constant)(lambda _: lambda: kind)
        lower_builtin(constant)(lambda *_, v=values: v)

    def address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (array, start), data = (
            signature.args[:2],
            context.make_array(signature.args[0])(context, builder, values[0]).data,
        )
        if array.layout != "C":
            raise TypeError("a vector needs a contiguous array")
        return builder.gep(data, [context.cast(builder, values[1], start, types.intp)], inbounds=True)

    def as_floats(builder: Any, vector: Any, dtype: Any) -> Any:
        if dtype == types.float32:
            return vector
        return (builder.sitofp if dtype.signed else builder.uitofp)(vector, floats)

    def whole_vector(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        packed = ir.VectorType(context.get_data_type(signature.args[0].dtype), WIDTH)
        return builder.bitcast(address(context, builder, signature, values), packed.as_pointer()), packed

    def lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, _ = whole_vector(context, builder, signature, values)
        return as_floats(builder, builder.load(pointer, align=1), signature.args[0].dtype)

    def lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, packed = whole_vector(context, builder, signature, values)
        builder.store(values[2] if packed == floats else builder.fptosi(values[2], packed), pointer, align=1)
        return context.get_dummy_value()

    def lower_gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, offsets = address(context, builder, signature, values), builder.fptosi(values[2], integers)
        dtype = signature.args[0].dtype
        found = ir.VectorType(context.get_data_type(dtype), WIDTH)(None)
        for lane in map(whole, range(WIDTH)):
            offset = builder.zext(builder.extract_element(offsets, lane), ir.IntType(64))
            found = builder.insert_element(found, builder.load(builder.gep(start, [offset], inbounds=True)), lane)
        return as_floats(builder, found, dtype)

    type_callable(load)(lambda _: lambda array, start: kind)
    type_callable(store)(lambda _: lambda array, start, vector: types.none)
    type_callable(gather)(lambda _: lambda array, start, offsets: kind)
    lower_builtin(load, types.Array, types.Integer)(lower_load)
    lower_builtin(store, types.Array, types.Integer, VectorType)(lower_store)
    lower_builtin(gather, types.Array, types.Integer, VectorType)(lower_gather)
