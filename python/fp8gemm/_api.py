"""The names that the package exports."""

import fp8gemm.deep_gemm as deep_gemm
import fp8gemm.nn as nn
from fp8gemm._convert import convert
from fp8gemm._core._devices import simulator
from fp8gemm._core._sm_limit import get_sm_limit, set_sm_limit, sm_limit
from fp8gemm._ops._compress import compress
from fp8gemm._ops._matmul import matmul
from fp8gemm._ops._moe import moe
from fp8gemm._ops._pack_scales import pack_scales
from fp8gemm._ops._prepare import prepare
from fp8gemm._ops._quantize import quantize
from fp8gemm._tensors._compressed import Compressed
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._scaled import Scaled

__all__ = [
    "Compressed",
    "Groups",
    "Scaled",
    "compress",
    "convert",
    "deep_gemm",
    "get_sm_limit",
    "matmul",
    "moe",
    "nn",
    "pack_scales",
    "prepare",
    "quantize",
    "set_sm_limit",
    "simulator",
    "sm_limit",
]
