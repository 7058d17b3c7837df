"""FP8 matmuls on PyTorch tensors, compiled on first use. See docs/python.md."""

from fp8gemm import _ops, deep_gemm, nn  # noqa: F401 (importing _ops registers them)
from fp8gemm._compress import compress
from fp8gemm._compressed import Compressed
from fp8gemm._devices import simulator
from fp8gemm._groups import Groups
from fp8gemm._matmul import matmul
from fp8gemm._pack_scales import pack_scales
from fp8gemm._quantize import quantize
from fp8gemm._scaled import Scaled
from fp8gemm._sm_limit import get_sm_limit, set_sm_limit, sm_limit

__all__ = [
    "Compressed",
    "Groups",
    "Scaled",
    "compress",
    "deep_gemm",
    "get_sm_limit",
    "matmul",
    "nn",
    "pack_scales",
    "quantize",
    "set_sm_limit",
    "simulator",
    "sm_limit",
]
