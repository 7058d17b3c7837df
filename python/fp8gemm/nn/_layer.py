"""What `Linear` and `GroupedLinear` share: a weight that is either trainable or stored as FP8."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import Parameter

from fp8gemm._core._shapes import scale_shape
from fp8gemm._core._types import Block
from fp8gemm._ops import _projection
from fp8gemm._ops._projection import Projection
from fp8gemm._ops._quantize import quantize
from fp8gemm._tensors import _checks, _layouts
from fp8gemm._tensors._checks import FLOAT_TYPES
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm.nn import _linear, _main_grad, _parameters

FP8_TYPES = (torch.float8_e4m3fn, torch.float8_e5m2)
# What checkpoints call a weight's scales. All are multipliers. The first is the name in a layer.
SCALE_NAMES = ("weight_scale_inv", "weight_scale", "scale")
_INTEGERS_OF_SIZE = {1: torch.uint8, 2: torch.int16, 4: torch.int32}


class Layer(torch.nn.Module):
    weight: Parameter
    weight_scale_inv: Parameter | None
    bias: Parameter | None

    def __init__(
        self,
        stack: tuple[int, ...],
        in_features: int,
        out_features: int,
        bias: bool,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
        gradient_dtype: torch.dtype,
        scale_format: ScaleFormat,
        fuse_wgrad_accumulation: bool,
    ) -> None:
        super().__init__()
        check_count("in_features", in_features, least=1)
        check_count("out_features", out_features, least=1)
        _checks.check_flag("bias", bias)
        _checks.check_dtype("dtype", dtype or torch.get_default_dtype(), FLOAT_TYPES)
        _checks.check_dtype("gradient_dtype", gradient_dtype, FP8_TYPES)
        _checks.check_flag("fuse_wgrad_accumulation", fuse_wgrad_accumulation)
        _layouts.scale_dtype(scale_format, "plain")
        self.in_features, self.out_features = in_features, out_features
        self.gradient_dtype = gradient_dtype
        self.scale_format = scale_format
        self.fuse_wgrad_accumulation = fuse_wgrad_accumulation
        self.weight_block: Block = _linear.WEIGHT_BLOCK

        def parameter(*shape: int) -> Parameter:
            return Parameter(torch.empty(*stack, *shape, dtype=dtype, device=device))

        self.weight = parameter(out_features, in_features)
        self.register_parameter("weight_scale_inv", None)
        self.register_parameter("bias", parameter(out_features) if bias else None)
        self._handle = _main_grad.make_handle(self._parameters)
        self.reset_parameters()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "_handle" not in state:  # Release 0.1.0 pickled a layer without one.
            self._handle = _main_grad.make_handle(self._parameters)

    def reset_parameters(self) -> None:
        """Draws the weight and the bias from the distribution that `torch.nn.Linear` uses."""
        if self.weight_scale_inv is not None:
            raise ValueError("the weight is FP8; call dequantize_weight() first")
        bound = 1 / math.sqrt(self.in_features)
        for parameter in self.parameters(recurse=False):
            torch.nn.init.uniform_(parameter, -bound, bound)

    def quantize_weight(self) -> None:
        """Freezes the weight as FP8, so that calls no longer quantize it."""
        if self.weight_scale_inv is None:
            block = _linear.WEIGHT_BLOCK
            stored = quantize(self.weight.detach(), block, scale_format=self.scale_format)
            self._hold(stored.data.contiguous(), stored.scale, block)

    def dequantize_weight(self, dtype: torch.dtype = torch.bfloat16) -> None:
        """Makes an FP8 weight trainable again, as `dtype`."""
        _checks.check_dtype("dtype", dtype, FLOAT_TYPES)
        if self.weight_scale_inv is None:
            return
        scale = self.weight_scale_inv.detach()
        scale = (scale.view(torch.float8_e8m0fnu) if scale.itemsize == 1 else scale).float()
        for axis, size in zip((-2, -1), self.weight_block, strict=True):
            if size is not None:
                scale = scale.repeat_interleave(size, axis).narrow(axis, 0, self.weight.size(axis))
        self._hold((self.weight.detach().float() * scale).to(dtype), None, _linear.WEIGHT_BLOCK)

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}, weight={self.weight.dtype}"
        )

    def _multiply(
        self, x: torch.Tensor, groups: Groups | None, call: Projection | None = None
    ) -> torch.Tensor:
        """`call` describes an eager call of a `Linear`, for which no plan was found."""
        _checks.check_tensor("x", x, FLOAT_TYPES)
        if x.ndim == 0 or x.shape[-1] != self.in_features:
            raise ValueError(f"x must have shape [..., {self.in_features}], not {list(x.shape)}")
        weight, scale, bias = self.weight, self.weight_scale_inv, self.bias
        is_trained = scale is not None and (weight.requires_grad or scale.requires_grad)
        if is_trained and torch.is_grad_enabled():
            raise ValueError("an FP8 weight cannot be trained; call dequantize_weight() first")
        handle = self._handle if self.fuse_wgrad_accumulation else None
        if x.is_meta:
            raise ValueError("x must be on a CUDA device or the CPU, not on meta")
        if call and not _linear.needs_gradient(x, weight, bias):
            return _projection.project(call)
        kind = "cuda" if x.is_cuda else "cpu"  # In a tenth of the time of `x.device.type`.
        out_dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else x.dtype
        recipe = _linear.Recipe(
            self.weight_block, self.scale_format, self.gradient_dtype, out_dtype
        )
        if x.ndim == 2:
            return _linear.linear(x, weight, scale, bias, groups, handle, recipe)
        rows = x.reshape(-1, self.in_features)
        y = _linear.linear(rows, weight, scale, bias, groups, handle, recipe)
        return y.view(*x.shape[:-1], self.out_features)

    def _hold(self, weight: torch.Tensor, scale: torch.Tensor | None, block: Block) -> None:
        _parameters.refill(self, "weight", weight, requires_grad=scale is None)
        if scale is None:
            self.weight_scale_inv = None
        else:
            _parameters.refill(self, "weight_scale_inv", scale, requires_grad=False)
        self.weight_block = block

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        """Hides an FP8 weight and its scales from casts such as `model.bfloat16()`."""

        def convert(tensor: torch.Tensor) -> torch.Tensor:
            if self.weight_scale_inv is None or not (
                tensor is self.weight or tensor is self.weight_scale_inv
            ):
                return fn(tensor)
            bits = tensor.view(_INTEGERS_OF_SIZE[tensor.itemsize])
            converted = fn(bits)
            if converted.dtype != bits.dtype:  # `model.type()` casts integers too.
                converted = bits.to(converted.device)
            return converted.view(tensor.dtype)

        return super()._apply(convert, recurse)  # type: ignore[no-untyped-call]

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
        weight = state_dict.get(prefix + "weight")
        # The dictionary is PyTorch's own copy.
        scales = [
            state_dict.pop(key) for name in SCALE_NAMES if (key := prefix + name) in state_dict
        ]
        try:
            self._make_room(weight, scales)
        except (TypeError, ValueError) as error:
            error_msgs.append(f"cannot load {prefix}weight: {error}")
            return
        if scales:
            state_dict[prefix + SCALE_NAMES[0]] = scales[0]
        if not local_metadata.get("assign_to_params_buffers"):
            _parameters.materialize(self, prefix, state_dict)
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )

    def _make_room(self, weight: torch.Tensor | None, scales: list[torch.Tensor]) -> None:
        """Gives the parameters the types of a checkpoint's, so that copying changes no value."""
        is_fp8 = weight is not None and weight.dtype in FP8_TYPES
        if len(scales) != is_fp8:
            raise ValueError(
                f"an FP8 weight and one of {', '.join(SCALE_NAMES)} must be loaded together"
            )
        if weight is None:
            return
        if weight.shape != self.weight.shape:
            raise ValueError(f"its shape is {list(weight.shape)}, not {list(self.weight.shape)}")

        def like(tensor: torch.Tensor) -> torch.Tensor:
            return torch.empty(tensor.shape, dtype=tensor.dtype, device=self.weight.device)

        held = self.weight_scale_inv
        if not is_fp8:
            _checks.check_tensor("it", weight, (*FLOAT_TYPES, torch.float64))
            if held is not None:
                narrowed = weight.float() if weight.dtype is torch.float64 else weight
                self._hold(like(narrowed), None, _linear.WEIGHT_BLOCK)
            return
        (scale,) = scales
        _checks.check_tensor("its scale", scale)
        block = _find_block(weight, scale)
        # Tensors that fit stay where they are, since a CUDA graph may read them.
        form = (weight.dtype, scale.dtype, scale.shape)
        if held is None or form != (self.weight.dtype, held.dtype, held.shape):
            self._hold(like(weight), like(scale), block)


def check_count(name: str, value: object, least: int) -> None:
    if type(value) is not int:
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")


def _find_block(weight: torch.Tensor, scale: torch.Tensor) -> Block:
    """Two blocks give one shape of scales only if both cover the whole extent, and so agree."""
    for rows in (128, 64, 32, 1, None):
        for k in (128, 64, 32, None):
            if scale.shape == scale_shape(
                weight.shape, weight.dtype, scale.dtype, (rows, k), "plain"
            ):
                return rows, k
    raise ValueError(f"no block gives scales of shape {list(scale.shape)} for {list(weight.shape)}")
