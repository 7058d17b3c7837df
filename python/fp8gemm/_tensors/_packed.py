"""Checks and views of the tensors that hold a matrix of 4 bits."""

from collections.abc import Sequence

import torch
from torch.compiler import is_dynamo_compiling

from fp8gemm._core._problem import Format
from fp8gemm._core._shapes import packed_scale_columns
from fp8gemm._core._types import PACKED_TYPES
from fp8gemm._tensors._checks import check_has_rows, check_type, example_size

# PyTorch has the last from 2.8 on.
_BYTE_TYPES = torch.uint8, torch.int8, getattr(torch, "float4_e2m1fn_x2", torch.uint8)


def check_element(element: object) -> None:
    if element is not None and (not isinstance(element, str) or element not in PACKED_TYPES):
        raise ValueError(f"element must be one of {(*PACKED_TYPES, None)}, not {element!r}")


def check_data(data: torch.Tensor, element: str) -> None:
    check_type("data", data, dict.fromkeys(_BYTE_TYPES if element == "e2m1" else _BYTE_TYPES[:2]))
    check_has_rows("data", data.shape)


def check_scale(scale: torch.Tensor, data: torch.Tensor, form: Format) -> None:
    # Dynamo cannot trace a call of the verifier. The custom op that takes these makes it.
    if is_dynamo_compiling():
        return
    *rows, columns = data.shape
    expected = [*rows, packed_scale_columns(form, example_size(columns))(columns)]
    if scale.ndim != data.ndim or list(scale.shape) != expected:
        raise ValueError(
            f"data of shape {list(data.shape)} has a K of {2 * columns}, so in blocks of "
            f"{form.block} it needs a scale of shape {expected}, not {list(scale.shape)}"
        )


def is_by_columns(scale: torch.Tensor) -> bool:
    strides = [example_size(stride) for stride in scale.stride()[-2:]]
    return len(strides) == 2 and strides[0] == 1 and strides[1] not in (0, 1)


def as_bytes(data: torch.Tensor) -> torch.Tensor:
    """Few of PyTorch's ops take its type of 4 bits."""
    return data.view(torch.uint8) if data.is_floating_point() else data


def view_global_scale(scale: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """One for each row of data of this shape, as [..., rows, 1]."""
    if scale.numel() == 1:
        return scale.view(()).expand(*shape[:-1], 1)
    sizes = [*scale.shape, *[1] * (len(shape) - scale.ndim)]
    fits = len(sizes) == len(shape) and sizes[-1] == 1
    if not fits or sizes[:-2] != list(shape[:-2]) or sizes[-2] not in (1, shape[-2]):
        raise ValueError(
            f"data of shape {list(shape)} needs a global_scale for each matrix or for each row, "
            f"of shape {list(shape[:-2])} or {list(shape[:-1])}, not {list(scale.shape)}"
        )
    return scale.view(sizes).expand(*shape[:-1], 1)
