"""vLLM makes and loads the weights, and these classes multiply by them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional
from vllm.model_executor.layers import linear
from vllm.model_executor.layers.quantization import fp8, mxfp4
from vllm.model_executor.layers.quantization.utils import fp8_utils
from vllm.model_executor.parameter import BlockQuantScaleParameter
from vllm.model_executor.utils import replace_parameter

from fp8gemm._ops import _moe_call
from fp8gemm._ops._moe import moe
from fp8gemm._ops._prepare import prepare
from fp8gemm._tensors._scaled import Scaled
from fp8gemm.nn import _linear, _weights
from fp8gemm.nn._expert_formats import regroup_rows
from fp8gemm.nn._frozen import Form, Frozen
from fp8gemm.nn._passes import Recipe, Weight


@linear.register_weight_loader_v2_supported_method
class BlockLinear(linear.LinearMethodBase):
    def __init__(self, block: Sequence[int]) -> None:
        self._block = block[0], block[1]

    def create_weights(
        self,
        layer: Any,
        input_size_per_partition: int,
        output_partition_sizes: list[int],
        input_size: int,
        output_size: int,
        params_dtype: torch.dtype,
        **attributes: Any,
    ) -> None:
        k, widths, loader = (
            input_size_per_partition,
            output_partition_sizes,
            attributes["weight_loader"],
        )
        layer.weight_block_size = block = list(self._block)
        fp8_utils.validate_fp8_block_shape(layer, input_size, output_size, k, widths, block)
        layer.weight = fp8_utils.create_fp8_weight_parameter(sum(widths), k, loader)
        layer.weight_scale_inv = fp8_utils.create_fp8_scale_parameter(
            BlockQuantScaleParameter, widths, k, block, loader
        )

    def process_weights_after_loading(self, layer: Any) -> None:
        # Plain parameters, which our calls and `torch.compile` take in less time.
        for name in ("weight", "weight_scale_inv"):
            replace_parameter(layer, name, getattr(layer, name).data)

    def apply(self, layer: Any, x: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        frozen = Frozen(Form(layer.weight.dtype, self._block), layer.weight_scale_inv, None, None)
        recipe = Recipe("f32", torch.float8_e4m3fn, None)
        return _linear.linear(x, Weight(layer.weight, frozen, None, recipe), bias)


class _Experts:
    """Goes before one of vLLM's own methods, and replaces all that depends on its kernels."""

    is_monolithic = skip_forward_padding = has_unpadded_output = False
    accepts_quantized_input = supports_eplb = supports_pre_processed_weights = False

    def maybe_roundup_sizes(
        self, hidden_size: int, intermediate_size_per_partition: int, *_: Any, **__: Any
    ) -> tuple[int, int]:
        return hidden_size, intermediate_size_per_partition

    def get_fused_moe_quant_config(self, layer: Any) -> None:
        return None

    def process_weights_after_loading(self, layer: Any) -> None:
        if layer.apply_router_weight_on_input:
            raise ValueError("fp8gemm cannot apply the routing weights to the experts' input")
        self._activation = _moe_call.trace_once(_find_activation(layer))
        if layer.activation.value == "swigluoai":  # The even rows are the gate's.
            for name, tensor in list(layer.named_parameters(recurse=False)):
                if name.startswith("w13_"):
                    replace_parameter(layer, name, regroup_rows(tensor.data, (-1, 2)))
        self._gate_up, self._down = (self._read(layer, name) for name in ("w13", "w2"))

    def apply(
        self,
        layer: Any,
        x: torch.Tensor,
        topk_weights: torch.Tensor,
        topk_ids: torch.Tensor,
        **_: Any,
    ) -> torch.Tensor:
        return moe(
            x,
            self._gate_up,
            self._down,
            topk_ids,
            topk_weights,
            activation=self._activation,
            gate_up_bias=getattr(layer, "w13_bias", None),
            down_bias=getattr(layer, "w2_bias", None),
            expert_map=layer.expert_map,
        )

    def _read(self, layer: Any, name: str) -> Scaled:
        data, scale = (getattr(layer, f"{name}_weight{suffix}").data for suffix in ("", "_scale"))
        prepared = prepare(Scaled(data, scale, (1, 32), element="e2m1"))
        replace_parameter(layer, f"{name}_weight_scale", prepared.scale)
        return prepared


class Fp8Experts(_Experts, fp8.Fp8MoEMethod):
    def _read(self, layer: Any, name: str) -> Scaled:
        data, scale = (getattr(layer, f"{name}_weight{end}").data for end in ("", "_scale_inv"))
        rows, k = self.scale_block_size
        if name == "w2" or data.shape[1] // 2 % rows == 0:
            return Scaled(data, scale, (rows, k))
        halves = zip(data.chunk(2, 1), scale.chunk(2, 1), strict=True)
        joined = _weights.join([Scaled(*half, (rows, k)) for half in halves])
        return Scaled(data, joined.scale, joined.block)


class Mxfp4Experts(_Experts, mxfp4.Mxfp4MoEMethod):
    pass


class GptOssExperts(_Experts, mxfp4.GptOssMxfp4MoEMethod):
    pass


def _find_activation(layer: Any) -> _moe_call.Activation:
    name, limit = layer.activation.value, layer.swiglu_limit
    if name == "gelu":
        return "geglu"
    if name == "silu" and limit is None:
        return "swiglu"
    if name == "silu":
        return lambda gate, up: functional.silu(gate.clamp(max=limit)) * up.clamp(-limit, limit)
    if name != "swigluoai":
        raise ValueError(f"fp8gemm does not run experts with vLLM's activation {name!r}")

    def of_gpt_oss(gate: Any, up: Any) -> Any:
        gate = gate.clamp(max=7.0)
        return gate * torch.sigmoid(1.702 * gate) * (up.clamp(-7.0, 7.0) + 1)

    return of_gpt_oss
