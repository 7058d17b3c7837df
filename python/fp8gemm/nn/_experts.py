"""`Experts`."""

from collections.abc import Sequence
from typing import Any

import torch

from fp8gemm._ops import _moe_call
from fp8gemm._ops._derivatives import trace_both_passes
from fp8gemm._ops._moe import moe
from fp8gemm._ops._moe_call import Activation
from fp8gemm._tensors import _checks
from fp8gemm._tensors._checks import FLOAT_TYPES, is_traced
from fp8gemm.nn import _expert_formats
from fp8gemm.nn._expert_passes import Gate, run_experts
from fp8gemm.nn._gated_mlp import GATES
from fp8gemm.nn._layer import check_count, quantize_blocks
from fp8gemm.nn._modules import GroupedLinear

_TORCH_GATES = {name: lambda gate, up, f=f: f(gate) * up for name, f in GATES.items()}


class Experts(torch.nn.Module):
    """A layer of gated experts, which computes what `fp8gemm.moe` does.

    Its weights are in two `GroupedLinear`s, to which the other keywords are passed on:
    `gate_up_proj`, with the gate's rows first, and `down_proj`.

    Args:
        activation: "swiglu", "geglu", or an elementwise function of (gate, up) that never changes.
        first_expert: The id that this layer's first expert has, in a checkpoint and in calls.
    """

    __module__ = "fp8gemm.nn"

    def __init__(
        self,
        num_experts: int,
        hidden_size: int,
        intermediate_size: int,
        bias: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        activation: Activation = "swiglu",
        first_expert: int = 0,
        **options: Any,
    ) -> None:
        super().__init__()
        check_count("num_experts", num_experts, least=1)
        check_count("intermediate_size", intermediate_size, least=1)
        if isinstance(activation, str) and activation not in GATES:
            raise ValueError(f"activation must be a function or in {(*GATES,)}, not {activation!r}")
        self.num_experts, self.first_expert = num_experts, first_expert
        # In a list, so that one which is a module does not become a child.
        self._activation: list[Any] = [activation]
        self._traced = _moe_call.trace_once(activation)
        self._functions = trace_both_passes(activation)

        def project(k: int, n: int) -> GroupedLinear:
            common = bias, device, dtype
            return GroupedLinear(num_experts, k, n, *common, first_expert=first_expert, **options)

        self.gate_up_proj = project(hidden_size, 2 * intermediate_size)
        self.down_proj = project(intermediate_size, hidden_size)

    def forward(
        self,
        hidden_states: torch.Tensor,
        top_k_index: torch.Tensor,
        top_k_weights: torch.Tensor,
        is_first_microbatch: bool | None = None,
    ) -> torch.Tensor:
        """[T, H], and ids and weights of [T, k] -> [T, H]. An id of no expert here adds nothing."""
        x, first, second = hidden_states, self.gate_up_proj, self.down_proj
        if x.is_meta:
            return torch.empty_like(x)
        ids = top_k_index - self.first_expert if self.first_expert else top_k_index
        gate_up, down = first._frozen(), second._frozen()
        biases = first.bias, second.bias
        is_differentiated = torch.is_grad_enabled() and any(
            each is not None and each.requires_grad for each in (x, top_k_weights, *biases)
        )
        if not gate_up or not down or is_differentiated:
            return self._run_with_gradients(x, ids, top_k_weights, is_first_microbatch)
        out_dtype = first._recipe(x).out_dtype or x.dtype
        y = moe(
            x
            if x.itemsize == 2
            else x.to(out_dtype if out_dtype.itemsize == 2 else torch.bfloat16),
            gate_up.weights(first.weight),
            down.weights(second.weight),
            ids,
            top_k_weights,
            activation=self._activation[0] if is_traced() else self._traced,
            gate_up_bias=biases[0],
            down_bias=biases[1],
        )
        return y if y.dtype is out_dtype else y.to(out_dtype)

    def quantize_weight(self) -> None:
        """Freezes the weights as FP8, with the blocks and the names that checkpoints have."""
        state = {}
        first, second = self.gate_up_proj, self.down_proj
        names = _expert_formats.PROJECTIONS[0]
        for layer, parts in ((first, names[:2]), (second, names[2:])):
            if layer._form:
                continue
            for name, weight in zip(parts, layer.weight.detach().chunk(len(parts), 1), strict=True):
                w = quantize_blocks(weight, layer.scale_format)
                for leaf, stack in (("weight", w.data), ("weight_scale_inv", w.scale)):
                    for expert, tensor in enumerate(stack, self.first_expert):
                        state[f"{expert}.{name}.{leaf}"] = tensor
        self.load_state_dict(state, strict=False)

    def dequantize_weight(self, dtype: torch.dtype = torch.bfloat16) -> None:
        """Makes the weights trainable again, as `dtype`."""
        self.gate_up_proj.dequantize_weight(dtype)
        self.down_proj.dequantize_weight(dtype)

    def _rename_projections(self, names: Sequence[str]) -> None:
        """For the weights of `quantize_weight`, in a model whose checkpoints have other names."""
        for layer, parts in ((self.gate_up_proj, names[:2]), (self.down_proj, names[2:])):
            if isinstance(origin := layer._origin, _expert_formats.OneByOne):
                renamed = dict(zip(parts, origin.parts.values(), strict=True))
                layer._origin = origin._replace(parts=renamed)

    def _run_with_gradients(
        self, x: torch.Tensor, ids: torch.Tensor, weights: torch.Tensor, is_first: bool | None
    ) -> torch.Tensor:
        first, second = self.gate_up_proj, self.down_proj
        _checks.check_tensor("hidden_states", x, FLOAT_TYPES)
        _checks.check_tensor("top_k_index", ids, (torch.int32, torch.int64))
        _checks.check_tensor("top_k_weights", weights, FLOAT_TYPES)
        if x.ndim != 2 or x.shape[1] != first.in_features:
            raise ValueError(f"x must have shape [T, {first.in_features}], not {list(x.shape)}")
        if (
            ids.ndim != 2
            or ids.shape != weights.shape
            or ids.shape[0] != x.shape[0]
            or not ids.shape[1]
        ):
            raise ValueError(
                f"the ids and the weights must both have shape [{x.shape[0]}, k], "
                f"not {list(ids.shape)} and {list(weights.shape)}"
            )
        (activation,) = self._activation
        apply = _TORCH_GATES[activation] if isinstance(activation, str) else activation
        both = first._describe_weight(x, is_first), second._describe_weight(x, is_first)
        return run_experts(
            x, ids, weights, both, (first.bias, second.bias), Gate(apply, self._functions)
        )

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Renames a checkpoint's tensors to those of the two projections, which load next."""
        experts = range(self.first_expert, self.first_expert + self.num_experts)
        is_assigned = local_metadata.get("assign_to_params_buffers", False)
        device = None if is_assigned else self.down_proj.weight.device
        reader = _expert_formats.Reader(state_dict, prefix, experts, device)
        for name in ("gate_up_proj", "down_proj"):
            layer = getattr(self, name)
            try:
                tensors = reader.read(name, (len(experts), layer.out_features, layer.in_features))
            except (TypeError, ValueError) as error:
                error_msgs.append(f"cannot load {prefix}{name}: {error}")
            else:
                state_dict |= {f"{prefix}{name}.{leaf}": each for leaf, each in tensors.items()}
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )
