"""The versioned, stored form of a compressed matrix. docs/reference/sparsity.md defines it."""

from collections.abc import Mapping
from typing import NamedTuple

import torch

from fp8gemm._core._shapes import sparse_shapes
from fp8gemm._core._types import Block
from fp8gemm._tensors import _checks, _layouts

VERSION = 1
_WHOLE_EXTENT = -1
# The block is always stored, so that a matrix which has lost its scale is noticed.
_NO_BLOCK = [0, 0]


class Fields(NamedTuple):
    """The arguments of `Compressed`."""

    data: torch.Tensor
    metadata: torch.Tensor
    k: int
    scale: torch.Tensor | None
    block: Block | None


def pack(fields: Fields, prefix: str) -> dict[str, torch.Tensor]:
    _check_prefix(prefix)
    data, metadata, k, scale, block = fields
    integers = {
        "version": [VERSION],
        "shape": [*data.shape[:-1], k],
        "block": _NO_BLOCK if block is None else [size or _WHOLE_EXTENT for size in block],
    }
    tensors = {name: data.new_tensor(each, dtype=torch.int64) for name, each in integers.items()}
    tensors["data"] = data.view(torch.uint8).contiguous().view(data.dtype)
    tensors["metadata"] = metadata.contiguous()
    if scale is not None:
        # Not every file format has E8M0, or takes two tensors that share their memory.
        storable = scale.view(torch.uint8) if scale.itemsize == 1 else scale.detach()
        tensors["scale"] = storable.clone(memory_format=torch.contiguous_format)
    return {prefix + name: tensor for name, tensor in tensors.items()}


def unpack(tensors: Mapping[str, torch.Tensor], prefix: str) -> Fields:
    """Leaves the checks of the data, the metadata and the scale to `Compressed`."""
    if not isinstance(tensors, Mapping):
        raise TypeError(f"tensors must be a dictionary, not {type(tensors).__name__}")
    _check_prefix(prefix)
    (version,) = _read_integers(tensors, f"{prefix}version", 1)
    if version != VERSION:
        advice = "; upgrade fp8gemm" if version > VERSION else ""
        raise ValueError(
            f"{prefix}version is {version}, but this fp8gemm reads version {VERSION}{advice}"
        )

    data, metadata = _read(tensors, f"{prefix}data"), _read(tensors, f"{prefix}metadata")
    _checks.check_matrices(f"{prefix}data", data)
    sparse_shapes(data.shape, data.dtype)  # Verifies its type and rank.
    _checks.check_matrices(f"{prefix}metadata", metadata, (torch.uint8,))
    if metadata.ndim != data.ndim:
        raise ValueError(
            f"{prefix}metadata has {metadata.ndim} dimensions, but the data {data.ndim}"
        )
    shape = _read_integers(tensors, f"{prefix}shape", data.ndim)
    if shape[:-1] != list(data.shape[:-1]):
        raise ValueError(f"{prefix}shape is {shape}, but the data has shape {list(data.shape)}")
    data, metadata = _layouts.with_aligned_rows(data), _layouts.with_aligned_rows(metadata)

    sizes = _read_integers(tensors, f"{prefix}block", 2)
    if sizes == _NO_BLOCK:
        if f"{prefix}scale" in tensors:
            raise ValueError(f"there is a {prefix}scale, but {prefix}block says that there is none")
        return Fields(data, metadata, shape[-1], None, None)
    block_rows, block_k = (None if size == _WHOLE_EXTENT else size for size in sizes)
    scale = _read(tensors, f"{prefix}scale")
    return Fields(data, metadata, shape[-1], scale, (block_rows, block_k))


def _check_prefix(prefix: object) -> None:
    if not isinstance(prefix, str):
        raise TypeError(f"prefix must be a str, not {type(prefix).__name__}")


def _read(tensors: Mapping[str, torch.Tensor], name: str) -> torch.Tensor:
    if name not in tensors:
        raise ValueError(f"there is no tensor {name!r}, which a compressed matrix needs")
    if not isinstance(tensors[name], torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensors[name]).__name__}")
    return tensors[name]


def _read_integers(tensors: Mapping[str, torch.Tensor], name: str, count: int) -> list[int]:
    tensor = _read(tensors, name)
    _checks.check_tensor(name, tensor, (torch.int64,))
    if tensor.shape != (count,):
        raise ValueError(f"{name} must have shape [{count}], not {list(tensor.shape)}")
    return tensor.tolist()
