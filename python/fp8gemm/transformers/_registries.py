"""Runs transformers' own modules of experts, in bf16 or FP8, through `fp8gemm.moe`."""

import functools
from typing import Any

import torch
from transformers.integrations.finegrained_fp8 import ALL_FP8_EXPERTS_FUNCTIONS
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS

from fp8gemm._ops._moe import moe
from fp8gemm._tensors._scaled import Scaled
from fp8gemm.nn import _foreign


def register_experts() -> None:
    for registry in (ALL_EXPERTS_FUNCTIONS, ALL_FP8_EXPERTS_FUNCTIONS):
        registry.register("fp8gemm", functools.partial(_run_experts, registry))


def _run_experts(
    registry: Any,
    module: Any,
    hidden_states: torch.Tensor,
    top_k_index: torch.Tensor,
    top_k_weights: torch.Tensor,
) -> torch.Tensor:
    arguments = hidden_states, top_k_index, top_k_weights
    if not _foreign.is_experts(module) or module.is_transposed or not module.is_concatenated:
        raise ValueError(
            f'experts_implementation="fp8gemm" cannot run a {type(module).__name__} as it stores '
            "its weights; load the model with fp8gemm.transformers.from_pretrained"
        )
    is_quantized = module.down_proj.itemsize == 1
    trained = arguments if is_quantized else (*arguments, *module.parameters())
    if torch.is_grad_enabled() and any(each.requires_grad for each in trained):
        return registry["grouped_mm"](module, *arguments)  # type: ignore[no-any-return]
    if "_fp8gemm_activation" not in vars(module):
        vars(module)["_fp8gemm_activation"] = _foreign.find_activation(module)
    with torch.no_grad():
        return moe(
            hidden_states,
            _get_weights(module, "gate_up_proj"),
            _get_weights(module, "down_proj"),
            top_k_index,
            top_k_weights,
            activation=vars(module)["_fp8gemm_activation"],
            gate_up_bias=getattr(module, "gate_up_proj_bias", None),
            down_bias=getattr(module, "down_proj_bias", None),
        )


def _get_weights(module: Any, name: str) -> Scaled | torch.Tensor:
    data: torch.Tensor = getattr(module, name)
    if data.itemsize > 1:
        return data
    scale = getattr(module, f"{name}_scale_inv")
    if data.dtype is torch.int8:
        return Scaled(data, scale, (1, 32), element="e2m1")
    if module.block_size is None:
        # The gate and up have one scale each.
        rows = scale.repeat_interleave(data.shape[1] // scale.shape[1], dim=1)
        return Scaled(data, rows, (1, None))
    return Scaled(data, scale, (module.block_size[0], module.block_size[1]))
