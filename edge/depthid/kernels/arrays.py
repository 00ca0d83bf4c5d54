"""Array types whose annotation is also a kernel's signature: element type, then number of dimensions."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

F32x1 = Annotated[NDArray[np.float32], "float32", 1]
F32x2 = Annotated[NDArray[np.float32], "float32", 2]
F32x3 = Annotated[NDArray[np.float32], "float32", 3]
F64x1 = Annotated[NDArray[np.float64], "float64", 1]
F64x2 = Annotated[NDArray[np.float64], "float64", 2]
I8x1 = Annotated[NDArray[np.int8], "int8", 1]
I8x2 = Annotated[NDArray[np.int8], "int8", 2]
I8x3 = Annotated[NDArray[np.int8], "int8", 3]
I16x3 = Annotated[NDArray[np.int16], "int16", 3]
I32x1 = Annotated[NDArray[np.int32], "int32", 1]
I32x2 = Annotated[NDArray[np.int32], "int32", 2]
U8x1 = Annotated[NDArray[np.uint8], "uint8", 1]
U8x2 = Annotated[NDArray[np.uint8], "uint8", 2]
U16x2 = Annotated[NDArray[np.uint16], "uint16", 2]

# Casts that keep a kernel in single precision, and spare it the test for negative indices.
# To the type checker their results are plain numbers.
f32: Callable[[Any], float] = np.float32  # type: ignore[assignment]
u32: Callable[[Any], int] = np.uint32  # type: ignore[assignment]
u64: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
i64: Callable[[Any], int] = np.int64  # type: ignore[assignment]  # numba adds signed and unsigned as floats
