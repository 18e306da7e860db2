"""Vectors of float32 that stay in registers, for use inside kernels.

LLVM splits a vector into whatever registers the CPU has, so this runs on any x86-64 or Arm. Written
as plain loops the same sums go through memory, and are two to three times slower. An `offset`
counts elements from the start of a C-contiguous array, and is not checked.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

_CACHE_LINE_BYTES = 64
_FUSE = ["contract"]
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)


def _aligned(allocate: Callable[..., NDArray[np.float32]], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = allocate(size + _CACHE_LINE_BYTES // 4, np.float32)
    skip = -spare.ctypes.data % _CACHE_LINE_BYTES // 4
    return spare[skip : skip + size].reshape(shape)


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    return _aligned(np.zeros, shape)


def aligned_empty(*shape: int) -> NDArray[np.float32]:
    return _aligned(np.empty, shape)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.width))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, vector_type: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector_type.as_pointer())


def _load(builder: Any, address: Any, vector_type: Any) -> Any:
    return builder.load(address, align=4, typ=vector_type)


def _spread(builder: Any, scalar: Any, vector_type: Any) -> Any:
    first = builder.insert_element(vector_type(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector_type.count)(None))


def _multiply_add(builder: Any, total: Any, weight: Any, vector: Any) -> Any:
    return builder.fadd(total, builder.fmul(_spread(builder, weight, vector.type), vector, flags=_FUSE), flags=_FUSE)


@_intrinsic
def filled(typing_context: Any, value: Any, width: Any) -> Any:
    """A vector with `value` in each lane. `width` must be a constant."""
    result = _Vector(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(builder, args[0], context.get_value_type(result))

    return result(types.float32, width), generate


@_intrinsic
def plus(typing_context: Any, first: Any, second: Any) -> Any:
    return first(first, second), lambda context, builder, signature, args: builder.fadd(*args)


@_intrinsic
def gather(typing_context: Any, total: Any, weight: Any, array: Any, offset: Any) -> Any:
    """total + weight * array[offset:]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[2], args[3], args[0].type)
        return _multiply_add(builder, args[0], args[1], _load(builder, address, args[0].type))

    return total(total, types.float32, array, types.intp), generate


@_intrinsic
def scatter(typing_context: Any, vector: Any, weight: Any, array: Any, offset: Any) -> Any:
    """array[offset:] += weight * vector"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[2], args[3], args[0].type)
        builder.store(_multiply_add(builder, _load(builder, address, args[0].type), args[1], args[0]), address, align=4)

    return types.void(vector, types.float32, array, types.intp), generate


@_intrinsic
def store(typing_context: Any, vector: Any, array: Any, offset: Any) -> Any:
    """array[offset:] = vector"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[0], _address(context, builder, array, args[1], args[2], args[0].type), align=4)

    return types.void(vector, array, types.intp), generate


@_intrinsic
def ratio(typing_context: Any, array: Any, offset: Any, divisor: Any, least: Any) -> Any:
    """array[offset:] / divisor, but 0 in lanes where the divisor is not above `least`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector_type = args[2].type
        dividend = _load(builder, _address(context, builder, array, args[0], args[1], vector_type), vector_type)
        is_usable = builder.fcmp_ordered(">", args[2], _spread(builder, args[3], vector_type))
        return builder.select(is_usable, builder.fdiv(dividend, args[2]), vector_type(None))

    return divisor(array, types.intp, divisor, types.float32), generate
