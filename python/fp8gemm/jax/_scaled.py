"""A quantized array and its scales."""

import dataclasses
import math

import jax
from jax import numpy as jnp
from jax.typing import DTypeLike

from fp8gemm._core._problem import Format
from fp8gemm._core._types import ELEMENT_TYPES, Block
from fp8gemm.jax._call import Argument


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Scaled:
    """`data` times `scale`, which has an element for each block of the last two dimensions.

    `block` has the rows and the K that one scale covers, or None for all. `scales_by_columns` asks
    XLA to store the scales so, which is faster for blocks of one row.
    """

    data: jax.Array
    scale: jax.Array
    block: Block = dataclasses.field(default=(128, 128), metadata={"static": True})
    scales_by_columns: bool = dataclasses.field(default=False, metadata={"static": True})

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    def dequantize(self, dtype: DTypeLike = jnp.float32) -> jax.Array:
        scale = self.scale.astype(jnp.float32)
        for axis, size in zip((-2, -1), self.block, strict=True):
            if size not in (None, 1):
                scale = jnp.repeat(scale, size, axis, total_repeat_length=self.shape[axis])
        return (self.data.astype(jnp.float32) * scale).astype(dtype)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class WithSource(Scaled):
    """Few rows, and the matrix that they were quantized from.

    XLA keeps the kernels of two calls from overlapping. So a matmul quantizes such rows again in
    its own call, and JAX drops the first call unless something else reads its result.
    """

    source: jax.Array = dataclasses.field(kw_only=True)


Operand = Scaled | jax.Array
_FEW_ROWS = 64


def note_source(scaled: Scaled, source: jax.Array) -> Scaled:
    """The note is no part of the pytree, and so stays within the trace."""
    if isinstance(scaled.data, jax.core.Tracer) and len(source) <= _FEW_ROWS:
        vars(scaled)["_source"] = source
    return scaled


def recall_source(operand: Operand) -> Operand:
    if not isinstance(operand, Scaled) or (source := vars(operand).get("_source")) is None:
        return operand
    fields = operand.data, operand.scale, operand.block, operand.scales_by_columns
    return WithSource(*fields, source=source)


def check_array(name: str, array: object) -> jax.Array:
    if not isinstance(array, jax.Array):
        raise TypeError(f"{name} must be a JAX array, not {type(array).__name__}")
    check_dtype(name, array.dtype)
    if array.ndim == 0:
        raise ValueError(f"{name} must have dimensions, but is a scalar")
    return array


def check_dtype(name: str, dtype: DTypeLike) -> str:
    """Gives its name."""
    if (spelling := jnp.dtype(dtype).name) not in ELEMENT_TYPES:
        raise TypeError(f"{name} cannot hold {spelling}")
    return spelling


def unpack(name: str, operand: Operand) -> tuple[Format, list[Argument]]:
    """Its format, and the arguments of a kernel that hold it."""
    if not isinstance(operand, Scaled):
        return Format(check_array(name, operand).dtype), [Argument(operand)]
    data, scale = check_array(name, operand.data), check_array(f"{name}.scale", operand.scale)
    if scale.ndim != data.ndim:
        raise ValueError(
            f"{name}.scale must have the {data.ndim} dimensions of its data, "
            f"but has shape {list(scale.shape)}"
        )
    arguments = [Argument(data), Argument(scale, operand.scales_by_columns)]
    return Format(data.dtype, scale.dtype, operand.block), arguments


def as_matrix(operand: Operand) -> Operand:
    """With all leading dimensions as its rows."""

    def flatten(array: jax.Array) -> jax.Array:
        return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])

    if len(operand.shape) == 2:
        return operand
    if not isinstance(operand, Scaled):
        return flatten(operand)
    if operand.block[0] != 1:
        raise ValueError(f"rows with leading dimensions need blocks of 1 row, not {operand.block}")
    return dataclasses.replace(operand, data=flatten(operand.data), scale=flatten(operand.scale))
