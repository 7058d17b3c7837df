"""Matmuls and layers of experts from Humming's kernels, launched as vLLM launches them."""

from typing import Any

import torch
from humming.forward import may_process_input
from humming.layer import HummingLayer
from humming.schema import HummingInputSchema, HummingWeightSchema
from humming.tune import get_heuristics_config

from bench.moe_glue import Glue
from fp8gemm import Scaled
from fp8gemm._core._types import Block

_SWIGLU = "__fdividef(a, 1.0f + __expf(-a)) * b"


def _describe(w: Scaled) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """Humming's names for the weights' format and for their tensors."""
    rows, k = w.block
    schema: dict[str, Any] = {"weight_scale_group_size": k, "b_dtype": "float4e2m1"}
    tensors = {"weight": w.data.view(torch.int32), "weight_scale": w.scale}
    if w.element is None:
        schema |= {"b_dtype": "float8e4m3", "weight_scale_group_size_n": rows}
    elif w.element == "int4":
        schema["b_dtype"] = "uint4"
        tensors["weight"] = (w.data ^ 0x88).view(torch.int32)
    elif w.global_scale is None:
        schema["bs_dtype"] = "float8e8m0"
    else:
        schema |= {"bs_dtype": "float8e4m3", "weight_scale_2_type": "tensor"}
        tensors["weight_scale_2"] = w.global_scale[..., None]
    return schema, tensors


def load(w: Scaled, block: Block | None) -> HummingLayer:
    """Repacks the weights. The layer quantizes its input to FP8 if there is a `block` for that."""
    *stack, n, k = w.data.shape
    schema, tensors = _describe(w.unprepared() if w.element else w)
    inputs = {"a_dtype": "float8e4m3", "input_scale_group_size": block[1] or 0} if block else {}
    with w.data.device:
        layer = HummingLayer(
            n,
            2 * k if w.element else k,
            HummingWeightSchema(**schema),
            HummingInputSchema(**inputs),
            num_experts=stack[0] if stack else None,
            torch_dtype=torch.bfloat16,
        )
    layer.load_from_tensors(tensors)
    layer.transform()
    return layer


class Experts:
    def __init__(self, gate_up: Scaled, down: Scaled, block: Block | None) -> None:
        self._gate_up, self._down = load(gate_up, block), load(down, block)
        self._glue = Glue(len(down.data), down.data.device)

    def __call__(self, x: torch.Tensor, ids: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        slots, top = ids.numel(), ids.shape[1]
        first, second = (
            get_heuristics_config(layer.humming_config, slots, gemm_type="indexed")
            for layer in (self._gate_up, self._down)
        )
        tables = self._glue.sort(ids, [tile["block_shape"][0] for tile in (first, second)])
        common = {"valid_shape_m": slots, "compute_config": {"gemm_type": "indexed"}}
        products = self._gate_up(x, top_k=top, tuning_config=first, **tables[0], **common)
        hidden, scales, _ = may_process_input(
            self._down.humming_config,
            products,
            activation_type="binary_split",
            activation_impl=_SWIGLU,
        )
        rows = self._down(hidden, input_scale=scales, tuning_config=second, **tables[1], **common)
        return self._glue.combine(rows, weights)
