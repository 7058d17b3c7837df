"""`Linear` and `GroupedLinear`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import is_autocast_enabled

from fp8gemm._ops import _plans, _projection
from fp8gemm._tensors._checks import FLOAT_TYPES, is_traced
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import unchecked_scaled
from fp8gemm.nn import _dense_training, _sharded
from fp8gemm.nn._frozen import SCALES, Frozen
from fp8gemm.nn._layer import Layer, check_count


class Linear(Layer, torch.nn.Linear):
    """Computes what `torch.nn.Linear` does, and takes its arguments first.

    Each call quantizes the weight, unless a checkpoint or `quantize_weight` has done that.

    Args:
        gradient_dtype: What the gradient of the result is quantized to: e4m3 or e5m2.
        scale_format: The scales that the layer computes: "f32", or "ue8m0" for powers of two.
        fuse_wgrad_accumulation: Add the weight's gradient to `weight.main_grad`, which the caller
            provides before the backward pass, as Megatron-LM does.
    """

    __module__ = "fp8gemm.nn"  # Where pickles find it.

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        gradient_dtype: torch.dtype = torch.float8_e4m3fn,
        scale_format: ScaleFormat = "f32",
        fuse_wgrad_accumulation: bool = False,
    ) -> None:
        options = (gradient_dtype, scale_format, fuse_wgrad_accumulation)
        super().__init__((), in_features, out_features, bias, device, dtype, *options)

    def forward(self, x: torch.Tensor, is_first_microbatch: bool | None = None) -> torch.Tensor:
        """[..., in_features] -> [..., out_features], of x's type or of autocast's.

        With `is_first_microbatch`, a trainable weight is quantized only when that is true.
        """
        # Every line up to the plan counts against the time of a `torch.nn.Linear`.
        if is_traced():
            return self._forward(x, is_first_microbatch)
        if is_first_microbatch is not None or self._kept:
            return self._train(x, is_first_microbatch)
        if self._ready:
            for given, y in self._ready[:1]:  # Another thread may have taken it.
                self._ready.clear()
                if given is x:
                    return y
        held: dict[str, Any] = self._parameters
        form, weight = self._form, held.get("weight")
        # It is no parameter after a parametrization, and FSDP may have cast it.
        if weight is None or "bias" not in held or (form and weight.dtype is not form.dtype):
            return self._forward(x)
        if not form and weight.requires_grad and torch.is_grad_enabled():
            return self._train(x, None)
        kind = "cuda" if weight.is_cuda else "cpu"
        out_dtype = torch.get_autocast_dtype(kind) if is_autocast_enabled(kind) else None
        if form and form.layout == "plain" and not form.element:
            weight = unchecked_scaled(weight, held["weight_scale_inv"], form.block)
        elif form:
            weight = Frozen(form, *(held[name] for name in SCALES)).weights(weight)
        bias, input_scale, k = held["bias"], held["input_scale"], self.in_features
        call = x, weight, bias, input_scale, self.scale_format, out_dtype, k
        result: torch.Tensor | None = _plans.repeat(_projection.NAME, call)
        return self._forward(x) if result is None else result

    def _train(self, x: torch.Tensor, is_first_microbatch: bool | None) -> torch.Tensor:
        """The short way, for plain tensors and a weight that gets its own gradient."""
        held = self._parameters
        weight = held.get("weight")
        if (
            type(weight) is not torch.nn.Parameter
            or not (weight.requires_grad and torch.is_grad_enabled() and "bias" in held)
            or self._form
            or self.fuse_wgrad_accumulation
            or type(x) is not torch.Tensor
            or x.dtype not in FLOAT_TYPES
            or x.is_meta
            or x.is_nested
            or x.layout is not torch.strided
            or x.shape[-1:] != weight.shape[1:]
            # Flattening would copy it, before its storage has been checked.
            or (x.ndim != 2 and not x.is_contiguous())
        ):
            return self._forward(x, is_first_microbatch)
        recipe = self._recipe(x, self._keep(weight, is_first_microbatch))
        return _dense_training.linear(x, weight, held["bias"], recipe)

    def _forward(self, x: torch.Tensor, is_first_microbatch: bool | None = None) -> torch.Tensor:
        weight: Any = self.weight
        if not _sharded.is_sharded(weight):
            return self._multiply(x, None, is_first_microbatch)
        kept = None if self._form else self._keep(weight.to_local(), is_first_microbatch)
        return _sharded.linear(x, weight, self._frozen(), self.bias, self._recipe(x, kept))


class GroupedLinear(Layer):
    """A `Linear` for each of `num_gemms` experts, in one launch. The parameters have a leading G.

    Args:
        first_expert: The number that this layer's first expert has in a checkpoint.
    """

    __module__ = "fp8gemm.nn"

    def __init__(
        self,
        num_gemms: int,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        gradient_dtype: torch.dtype = torch.float8_e4m3fn,
        scale_format: ScaleFormat = "f32",
        fuse_wgrad_accumulation: bool = False,
        first_expert: int = 0,
    ) -> None:
        check_count("num_gemms", num_gemms, least=1)
        check_count("first_expert", first_expert, least=0)
        options = (gradient_dtype, scale_format, fuse_wgrad_accumulation)
        super().__init__((num_gemms,), in_features, out_features, bias, device, dtype, *options)
        self.num_gemms, self.first_expert = num_gemms, first_expert

    def forward(
        self,
        x: torch.Tensor,
        m_splits: torch.Tensor | Sequence[int],
        is_first_microbatch: bool | None = None,
    ) -> torch.Tensor:
        """Applies expert g to the next `m_splits[g]` rows of x. Rows that are left give zeros.

        `m_splits` is a list or an integer tensor. Only the kernels read one that is on x's device.
        """
        if isinstance(m_splits, torch.Tensor) and m_splits.device != self.weight.device:
            # A list is uploaded with no wait, but a compiled graph cannot read the values.
            is_compiling = torch.compiler.is_compiling()
            m_splits = m_splits.to(self.weight.device) if is_compiling else m_splits.tolist()
        return self._multiply(x, Groups.counts(m_splits), is_first_microbatch)

    def extra_repr(self) -> str:
        return f"num_gemms={self.num_gemms}, {super().extra_repr()}"
