"""Linear layers whose forward and backward matmuls are FP8. See docs/reference/layers.md."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import is_autocast_enabled

from fp8gemm._ops import _plans, _projection
from fp8gemm._tensors._checks import is_traced
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm.nn import _parameters
from fp8gemm.nn._checkpoint import Checkpoint
from fp8gemm.nn._layer import Layer, check_count

__all__ = ["GroupedLinear", "Linear", "load_checkpoint"]

_get_registered: Callable[..., Any] = torch.nn.Module.__getattr__


class Linear(Layer):
    """Computes what `torch.nn.Linear` does, and takes its arguments first.

    Each call quantizes the weight, unless that is FP8 from a checkpoint or `quantize_weight`.

    Args:
        gradient_dtype: What the gradient of the result is quantized to: e4m3 or e5m2.
        scale_format: The scales that the layer computes: "f32", or "ue8m0" for powers of two.
        fuse_wgrad_accumulation: Add the weight's gradient to `weight.main_grad`, which the caller
            provides before the backward pass, as Megatron-LM does.
    """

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

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """[..., in_features] -> [..., out_features], of x's type or of autocast's."""
        # Every line up to the plan counts against the time of a `torch.nn.Linear`.
        if is_traced():
            return self._multiply(x, None)
        try:
            # `self.weight` comes here too, but only after a failed lookup that takes longer.
            scale = _get_registered(self, "weight_scale_inv")
            weight, bias = _get_registered(self, "weight"), _get_registered(self, "bias")
        except AttributeError:  # It is no longer a parameter, as after a parametrization.
            return self._multiply(x, None)
        kind = "cuda" if weight.is_cuda else "cpu"
        out_dtype = torch.get_autocast_dtype(kind) if is_autocast_enabled(kind) else None
        block, k = self.weight_block, self.in_features
        call = x, weight, scale, block, bias, self.scale_format, out_dtype, k
        result: torch.Tensor | None = _plans.repeat(_projection.NAME, call)
        return self._multiply(x, None, call) if result is None else result


class GroupedLinear(Layer):
    """A `Linear` for each of `num_gemms` experts, in one launch. The parameters have a leading G.

    Args:
        first_expert: The number that this layer's first expert has in a checkpoint.
    """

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

    def forward(self, x: torch.Tensor, m_splits: torch.Tensor | Sequence[int]) -> torch.Tensor:
        """Applies expert g to the next `m_splits[g]` rows of x. Rows that are left give zeros.

        `m_splits` is a list or an integer tensor. Only the kernels read one that is on x's device.
        """
        if isinstance(m_splits, torch.Tensor) and m_splits.device != self.weight.device:
            # A list is uploaded with no wait, but a compiled graph cannot read the values.
            is_compiling = torch.compiler.is_compiling()
            m_splits = m_splits.to(self.weight.device) if is_compiling else m_splits.tolist()
        return self._multiply(x, Groups.counts(m_splits))

    def extra_repr(self) -> str:
        return f"num_gemms={self.num_gemms}, {super().extra_repr()}"


def load_checkpoint(
    model: torch.nn.Module, path: str | os.PathLike[str], *, prefix: str = "", strict: bool = True
) -> tuple[list[str], list[str]]:
    """Loads a safetensors file, or a folder of them, keeping FP8 weights and scales as they are.

    A `GroupedLinear` named `experts.up` takes `experts.up.*`, or stacks `experts.0.up.*` or
    `experts.up.0.*` and the following. Experts that it does not hold are not read. Tensors on the
    meta device are loaded onto the CPU.

    Args:
        prefix: The name of `model` in the checkpoint, with its dot. Nothing else is read.
        strict: As for `load_state_dict`.

    Returns:
        The missing and the unexpected keys.
    """
    checkpoint = Checkpoint(Path(path))
    names = {name.removeprefix(prefix) for name in checkpoint.names() if name.startswith(prefix)}
    state = {}
    modules = dict(model.named_modules(remove_duplicate=False))
    for place, module in modules.items():
        if isinstance(module, GroupedLinear):
            for key, parts in _take_experts(names, place, module).items():
                state[key] = checkpoint.stack([prefix + part for part in parts])
    state |= {name: checkpoint.read(prefix + name) for name in names}

    if state.keys().isdisjoint(model.state_dict()):
        raise ValueError(f"{path} has none of the model's tensors under the prefix {prefix!r}")

    layers = {place for place, module in modules.items() if isinstance(module, Layer)}
    _check_types(model, layers, state)
    # A layer does this itself, once its weight has the checkpoint's type.
    for place in modules.keys() - layers:
        _parameters.materialize(modules[place], f"{place}." if place else "", state)
    result = model.load_state_dict(state, strict=strict)
    return result.missing_keys, result.unexpected_keys


def _check_types(model: torch.nn.Module, layers: set[str], state: dict[str, torch.Tensor]) -> None:
    """PyTorch would cast quantized values as if they had no scales, and others as if they had."""
    for name, held in model.state_dict(keep_vars=True).items():
        place, _, leaf = name.rpartition(".")
        if name not in state or (place in layers and leaf != "bias"):
            continue
        given = state[name].dtype
        # A buffer of integers is a mask or a count, which a cast does not harm.
        is_weight = isinstance(held, torch.nn.Parameter) or leaf == "weight"
        is_quantized = any(
            dtype.itemsize == 1 if dtype.is_floating_point else is_weight
            for dtype in (given, held.dtype)
        )
        if is_quantized and given != held.dtype:
            raise ValueError(
                f"{name} is {given} in the checkpoint and {held.dtype} in the model, and it is no "
                "fp8gemm layer's weight, so a cast would ignore its scales"
            )


def _take_experts(names: set[str], place: str, layer: GroupedLinear) -> dict[str, list[str]]:
    """Removes the names of single experts, and lists those that make up each of `layer`'s keys."""
    parent, dot, leaf = place.rpartition(".")
    own = f"{place}." if place else ""
    experts = range(layer.first_expert, layer.first_expert + layer.num_gemms)
    parts = {}
    for before, after in ((parent + dot, f".{leaf}."), (own, ".")):
        pattern = re.compile(rf"{re.escape(before)}\d+{re.escape(after)}(\w+)")
        for match in list(filter(None, map(pattern.fullmatch, names))):
            names.remove(match[0])
            parts[own + match[1]] = [f"{before}{expert}{after}{match[1]}" for expert in experts]
    return parts
