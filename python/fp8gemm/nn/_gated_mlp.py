"""`GatedMLP`."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch.nn import functional

from fp8gemm._ops import _projection
from fp8gemm._ops._chain import Chain, Ops
from fp8gemm._ops._projection import TOKEN_BLOCK
from fp8gemm._tensors._checks import is_traced
from fp8gemm.nn._layer import find_autocast_dtype
from fp8gemm.nn._modules import Linear
from fp8gemm.nn._siblings import Siblings

Gate = Literal["swiglu", "geglu"]
_E4M3 = torch.float8_e4m3fn
_OPS = Ops()
GATES: dict[Any, Callable[[torch.Tensor], torch.Tensor]] = {
    "swiglu": functional.silu,
    "geglu": functional.gelu,
}


class GatedMLP(torch.nn.Module):
    """Computes `down_proj(activation(gate_proj(x)) * up_proj(x))` with three `Linear`s.

    While they are frozen and nothing needs a gradient, the first two and the activation are one
    matmul. The keywords are passed on to each `Linear`.
    """

    __module__ = "fp8gemm.nn"
    _has_run = False

    def __init__(
        self,
        hidden_size: int,
        intermediate_size: int,
        bias: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        activation: Gate = "swiglu",
        **options: Any,
    ) -> None:
        super().__init__()
        if activation not in GATES:
            raise ValueError(f"activation must be one of {tuple(GATES)}, not {activation!r}")
        common = bias, device, dtype
        self.gate_proj = Linear(hidden_size, intermediate_size, *common, **options)
        self.up_proj = Linear(hidden_size, intermediate_size, *common, **options)
        self.down_proj = Linear(intermediate_size, hidden_size, *common, **options)
        self._adopt(activation)

    def quantize_weight(self) -> None:
        """Freezes the three weights as FP8."""
        for layer in self._layers:
            layer.quantize_weight()

    def dequantize_weight(self, dtype: torch.dtype = torch.bfloat16) -> None:
        """Makes the three weights trainable again, as `dtype`."""
        for layer in self._layers:
            layer.dequantize_weight(dtype)

    def forward(self, x: torch.Tensor, **options: bool | None) -> torch.Tensor:
        """The one keyword is `is_first_microbatch`, as for a `Linear`."""
        if not is_traced() and (fused := self._run_fused(x)) is not None:
            return fused
        hidden = GATES[self.activation](self.gate_proj(x, **options)) * self.up_proj(x, **options)
        y: torch.Tensor = self.down_proj(hidden, **options)
        return y

    def extra_repr(self) -> str:
        return f"activation={self.activation}"

    def _adopt(self, activation: Gate) -> None:
        self.activation = activation
        self._layers = self.gate_proj, self.up_proj, self.down_proj
        self._siblings = Siblings(self.gate_proj, self.up_proj)

    def _run_fused(self, x: torch.Tensor) -> torch.Tensor | None:
        gate, _, down = layers = self._layers
        for name, layer in zip(("gate_proj", "up_proj", "down_proj"), layers, strict=True):
            # An adapter may have taken its place, and a hook must see its call.
            if self._modules[name] is not layer or layer._forward_hooks or layer._forward_pre_hooks:
                return None
        is_usual = type(x) is torch.Tensor and x.dtype in (torch.bfloat16, torch.float16)
        if not is_usual or (joined := self._siblings.joined(x)) is None:
            return None
        frozen, bias = down._frozen(), down.bias
        if not frozen or (bias is not None and bias.requires_grad and torch.is_grad_enabled()):
            return None

        first, second = joined.weights, frozen.weights(down.weight)
        form, out_dtype = gate.scale_format, find_autocast_dtype(x)

        def run(ops: Ops, x: torch.Tensor) -> Any:
            rows = x.shape[:-1].numel()
            a: Any = x
            if rows not in _projection.rows_in_16_bits(x.dtype, first):
                a = ops.quantize(x.reshape(rows, x.shape[-1]), TOKEN_BLOCK, _E4M3, form)
            options: dict[str, Any] = {"out_dtype": x.dtype}
            if rows not in _projection.rows_in_16_bits(x.dtype, second):
                options = {"out_dtype": _E4M3, "out_scale_format": form}
            hidden = ops.matmul(a, first, bias=joined.bias, epilogue=self.activation, **options)
            dtype = out_dtype or x.dtype
            return ops.matmul(hidden, second, bias=bias, out_dtype=dtype, constant_weights=True)

        y = run(_OPS, x)
        if not self._has_run:
            self._has_run = True
            _projection.compile_other_way(lambda other: run(Chain(), other), x)
        return y if y.ndim == x.ndim else y.view(*x.shape[:-1], y.shape[-1])  # type: ignore[no-any-return]
