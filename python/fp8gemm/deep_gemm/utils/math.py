"""DeepGEMM's quantizers, on `fp8gemm.quantize`. Each gives contiguous data and scales."""

import torch

from fp8gemm._ops._quantize import quantize
from fp8gemm._tensors._layouts import round_up as align
from fp8gemm.deep_gemm._gemms import Pair
from fp8gemm.deep_gemm._layout import as_ue8m0

__all__ = [
    "align",
    "ceil_div",
    "pack_ue8m0_to_int",
    "per_block_cast_to_fp8",
    "per_token_cast_to_fp8",
]


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)


def pack_ue8m0_to_int(x: torch.Tensor) -> torch.Tensor:
    """float32 powers of two, four to an int32."""
    return as_ue8m0(x).contiguous().view(torch.int32)


def per_token_cast_to_fp8(
    x: torch.Tensor, use_ue8m0: bool, gran_k: int = 128, use_packed_ue8m0: bool = False
) -> Pair:
    """With a scale for each `gran_k` of each row."""
    data, scale = _cast(x, (1, gran_k), use_ue8m0)
    return data, pack_ue8m0_to_int(scale) if use_packed_ue8m0 else scale


def per_block_cast_to_fp8(x: torch.Tensor, use_ue8m0: bool, gran_k: int = 128) -> Pair:
    """With a scale for each square of `gran_k`."""
    return _cast(x, (gran_k, gran_k), use_ue8m0)


def _cast(x: torch.Tensor, block: tuple[int, int], use_ue8m0: bool) -> Pair:
    result = quantize(x.detach(), block, scale_format="ue8m0" if use_ue8m0 else "f32")
    return result.data.contiguous(), result.scale.float().contiguous()
