"""The ways in which checkpoints store one quantized matrix, or a stack of them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import torch

from fp8gemm._core._shapes import scale_shape
from fp8gemm._core._types import Block
from fp8gemm._tensors import _checks
from fp8gemm._tensors._scaled import Scaled

Tensors = dict[str, torch.Tensor]

FP8_TYPES = (torch.float8_e4m3fn, torch.float8_e5m2)
DATA_NAMES = ("weight", "weight_packed", "blocks")
# All are multipliers. The first is the name in a layer.
SCALE_NAMES = ("weight_scale_inv", "weight_scale", "scale", "scales")
_INPUT_SCALE_NAMES = ("input_scale", "activation_scale")
_UNSUPPORTED = {"weight_zero_point": "zero points", "weight_g_idx": "reordered groups"}
NAMES = (
    *DATA_NAMES,
    *SCALE_NAMES,
    *_INPUT_SCALE_NAMES,
    *_UNSUPPORTED,
    *("weight_scale_2", "weight_global_scale", "input_global_scale", "weight_shape"),
)
# Turns q + 8 into two's complement, and back.
_INT4_OFFSETS = 0x88


class Origin(Protocol):
    """Remembers how a checkpoint stored a layer's weights."""

    def write(self, prefix: str, data: torch.Tensor, held: Mapping[str, torch.Tensor]) -> Tensors:
        """The checkpoint's tensors, from the data that `read` gave and the layer's parameters."""


class Stored(NamedTuple):
    """The origin of a matrix whose tensors' names all start with its layer's."""

    data_name: str
    data_dtype: torch.dtype
    # After the rows.
    data_sizes: tuple[int, ...]
    scale_name: str
    # On the CPU, all tensors but the data. The scale is left out if the layer holds it unchanged.
    rest: Tensors

    def write(self, prefix: str, data: torch.Tensor, held: Mapping[str, torch.Tensor]) -> Tensors:
        if self.data_dtype is torch.int32:
            data = data ^ _INT4_OFFSETS
        if data.dtype is not self.data_dtype or len(self.data_sizes) > 1:
            data = torch.unflatten(data.view(self.data_dtype), -1, self.data_sizes)
        tensors = {self.data_name: data}
        if self.scale_name not in self.rest:
            tensors[self.scale_name] = held[SCALE_NAMES[0]]
        tensors |= {name: each.to(data.device, copy=True) for name, each in self.rest.items()}
        if "bias" in held:
            tensors["bias"] = held["bias"]
        return {prefix + name: tensor for name, tensor in tensors.items()}

    def keeping(self, scale: torch.Tensor) -> "Stored":
        """For a layer that no longer holds the checkpoint's scale."""
        return self._replace(rest={self.scale_name: _keep(scale)} | self.rest)


class Loaded(NamedTuple):
    weight: Scaled
    input_scale: torch.Tensor | None
    origin: Origin | None


def is_quantized(tensors: Mapping[str, torch.Tensor]) -> bool:
    return any(
        name != "weight" or each.itemsize == 1 or not each.is_floating_point()
        for name, each in tensors.items()
    )


def read(
    tensors: Mapping[str, torch.Tensor], shape: Sequence[int]
) -> tuple[Scaled, torch.Tensor | None, Stored]:
    """Weights of this shape, any static scale of their input, and how all that was stored."""
    for name, feature in _UNSUPPORTED.items():
        if name in tensors and tensors[name].any():
            raise ValueError(f"fp8gemm does not run weights with {feature} ({name})")
    data_names = [name for name in DATA_NAMES if name in tensors]
    scale_names = [name for name in SCALE_NAMES if name in tensors]
    dtypes = [tensors[name].dtype for name in data_names]
    if len(dtypes) != 1 or len(scale_names) != 1 or dtypes[0] in _checks.FLOAT_TYPES:
        raise ValueError(
            f"a quantized weight and one of {', '.join(SCALE_NAMES)} must be loaded together, "
            "but there is " + ", ".join(f"{name} of {each.dtype}" for name, each in tensors.items())
        )
    (data_name,), (scale_name,) = data_names, scale_names
    data, scale = tensors[data_name], tensors[scale_name]
    _checks.check_tensor("its scale", scale)
    input_scale = None
    if data.dtype in FP8_TYPES:
        weight = _read_fp8(data, scale, shape)
        for name in tensors.keys() & _INPUT_SCALE_NAMES:
            input_scale = tensors[name].float().amax().view(1, 1)
    else:
        weight = _read_4_bits(data, scale, tensors, shape)
    rest = {name: _keep(tensors[name]) for name in tensors if name not in (data_name, scale_name)}
    stored = Stored(data_name, data.dtype, tuple(data.shape[len(shape) - 1 :]), scale_name, rest)
    return weight, input_scale, stored if weight.scale is scale else stored.keeping(scale)


def _keep(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.is_meta else tensor.detach().to("cpu", copy=True)


def _read_fp8(data: torch.Tensor, scale: torch.Tensor, shape: Sequence[int]) -> Scaled:
    if data.shape != tuple(shape):
        raise ValueError(f"its shape is {list(data.shape)}, not {list(shape)}")
    stack = data.shape[:-2]
    if scale.itemsize == 2:
        scale = scale.float()
    if scale.ndim == data.ndim + 2:  # ModelOpt has [rows, 1, columns, 1].
        scale = scale.squeeze(-1).squeeze(-2)
    elif scale.ndim < data.ndim and scale.shape[: len(stack)] == stack:
        scale = scale.reshape(*stack, -1, 1)
    for rows in (128, 64, 32, 1, None):
        # Two blocks give one shape of scales only if both cover the whole extent, and so agree.
        for k in (128, 64, 32, None):
            if scale.shape == scale_shape(data.shape, data.dtype, scale.dtype, (rows, k), "plain"):
                return Scaled(data, scale, (rows, k))
    raise ValueError(f"no block gives scales of shape {list(scale.shape)} for {list(data.shape)}")


def _read_4_bits(
    data: torch.Tensor,
    scale: torch.Tensor,
    tensors: Mapping[str, torch.Tensor],
    shape: Sequence[int],
) -> Scaled:
    *rows, k = shape
    is_int4 = data.dtype is torch.int32
    if data.itemsize != 1 and not is_int4:
        raise ValueError(f"a weight of {data.dtype} cannot have scales")
    pairs = data.contiguous().view(torch.uint8).flatten(min(len(rows), data.ndim - 1))
    if pairs.shape == tuple(shape):
        raise ValueError("fp8gemm's layers do not run int8 weights")
    if pairs.shape != (*rows, k / 2):
        raise ValueError(f"its shape is {list(data.shape)}, which is not {list(shape)} in 4 bits")
    if scale.ndim != len(shape) or not scale.numel():
        raise ValueError(f"weights of 4 bits need a scale for each block, not {list(scale.shape)}")
    block: Block = 1, k // scale.shape[-1]
    if is_int4:
        # A scale for a whole row, or for a long group, is the same as several.
        if (repeats := k // scale.shape[-1] / 128) > 1 and repeats.is_integer():
            scale, block = scale.repeat_interleave(int(repeats), -1), (1, 128)
        return Scaled(pairs ^ _INT4_OFFSETS, scale, block, element="int4")

    global_scale = tensors.get("weight_scale_2")
    if "weight_global_scale" in tensors:
        global_scale = 1 / tensors["weight_global_scale"].float()
    if global_scale is not None:
        global_scale = global_scale.float().reshape(*rows[:-1], -1, 1).expand(*rows, 1)
    return Scaled(pairs, scale, block, element="e2m1", global_scale=global_scale)
