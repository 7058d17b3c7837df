"""FP8 matmuls on PyTorch tensors, compiled on first use. See docs/python.md."""

from fp8gemm._compress import compress
from fp8gemm._compressed import Compressed
from fp8gemm._devices import simulator
from fp8gemm._groups import Groups
from fp8gemm._matmul import matmul
from fp8gemm._pack_scales import pack_scales
from fp8gemm._quantize import quantize
from fp8gemm._scaled import Scaled

__all__ = [
    "Compressed",
    "Groups",
    "Scaled",
    "compress",
    "matmul",
    "pack_scales",
    "quantize",
    "simulator",
]
