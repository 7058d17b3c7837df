"""`fp8gemm.jax.moe`."""

import jax
from jax import numpy as jnp

from fp8gemm._core._layer import Array, Layer
from fp8gemm.jax import _epilogue
from fp8gemm.jax._call import Argument, Tensor, call
from fp8gemm.jax._scaled import Operand, unpack


def moe(
    x: Operand,
    gate_up: Operand,
    down: Operand,
    topk_ids: jax.Array,
    topk_weights: jax.Array,
    *,
    activation: str | _epilogue.Function = "swiglu",
    gate_up_bias: jax.Array | None = None,
    down_bias: jax.Array | None = None,
    expert_map: jax.Array | None = None,
    quantize_activations: bool | None = None,
) -> jax.Array:
    """Sums the weighted results of each token's experts. See docs/reference/moe.md."""
    arguments: list[Argument] = []

    def describe(name: str, operand: Operand | None, first_static: int = 3) -> Array | None:
        if operand is None:
            return None
        form, parts = unpack(name, operand)
        arguments.extend(parts)
        return Array(
            form, tuple(n if i >= first_static else None for i, n in enumerate(operand.shape))
        )

    arrays = (
        describe("x", x),
        describe("gate_up", gate_up, first_static=0),
        describe("down", down),
        describe("topk_ids", topk_ids, first_static=1),
        describe("topk_weights", topk_weights),
        describe("gate_up_bias", gate_up_bias),
        describe("down_bias", down_bias),
        describe("expert_map", expert_map, first_static=0),
    )
    gate = _epilogue.look_up("activation", activation, _epilogue.GATES)
    dtype = "float16" if arguments[0].array.dtype == jnp.float16 else "bfloat16"
    bits = {None: None, True: 8, False: 16}[quantize_activations]
    layer = Layer(*arrays, _epilogue.trace(gate, gated=True), dtype, bits)  # type: ignore[arg-type]
    (shape,) = layer.verify().infer([each.array.shape for each in arguments])
    if shape[0] == 0:
        return jnp.zeros(shape, dtype)
    return call(layer, arguments, [Tensor(shape, dtype)], shape[0])[0]
