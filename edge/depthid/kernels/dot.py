"""The int8 dot product as one vector operation: `sdot` on a Pi 5, `smull` on a Pi 4, `vpmaddwd` on x86.

Left to itself the compiler makes a loop for long arrays, which a code of 32 bytes never enters: three times slower.
"""

from functools import cache
from typing import Any

import numpy as np

from depthid.kernels.arrays import I8x1

LANES = 32


def dot(a: I8x1, b: I8x1) -> np.int32:
    """Of two contiguous arrays of `LANES` values."""
    return np.int32(a.astype(np.int32) @ b.astype(np.int32))


@cache
def teach_numba() -> None:
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils
    from numba.extending import lower_builtin, type_callable

    def lower(context: Any, builder: Any, signature: Any, arrays: Any) -> Any:
        narrow, wide = (ir.VectorType(ir.IntType(bits), LANES) for bits in (8, 32))
        starts = (
            context.make_array(kind)(context, builder, a).data for kind, a in zip(signature.args, arrays, strict=True)
        )
        vectors = (builder.load(builder.bitcast(start, narrow.as_pointer()), align=1) for start in starts)
        products = builder.mul(*(builder.sext(vector, wide) for vector in vectors))
        total = ir.FunctionType(ir.IntType(32), [wide])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, total, f"llvm.vector.reduce.add.v{LANES}i32"), [products]
        )

    type_callable(dot)(lambda context: lambda a, b: types.int32)
    lower_builtin(dot, types.Array, types.Array)(lower)
