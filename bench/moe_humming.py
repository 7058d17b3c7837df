"""A layer of experts from Humming's kernels, in the order in which vLLM launches them."""

import torch
from humming.forward import may_process_input
from humming.layer import HummingLayer
from humming.schema import HummingInputSchema, HummingWeightSchema
from humming.tune import get_heuristics_config

from bench.moe_glue import Glue
from fp8gemm import Scaled

_SWIGLU = "__fdividef(a, 1.0f + __expf(-a)) * b"


def _load(weights: Scaled) -> HummingLayer:
    experts, n, k = weights.data.shape
    with weights.data.device:
        layer = HummingLayer(
            n,
            k,
            HummingWeightSchema(
                b_dtype="float8e4m3", weight_scale_group_size=128, weight_scale_group_size_n=128
            ),
            HummingInputSchema(a_dtype="float8e4m3", input_scale_group_size=128),
            num_experts=experts,
            torch_dtype=torch.bfloat16,
        )
    layer.load_from_tensors(
        {"weight": weights.data.view(torch.int32), "weight_scale": weights.scale}
    )
    layer.transform()
    return layer


class Layer:
    """Weights with scales for blocks of 128 x 128, repacked as Humming wants them."""

    def __init__(self, gate_up: Scaled, down: Scaled) -> None:
        self._gate_up, self._down = _load(gate_up), _load(down)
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
