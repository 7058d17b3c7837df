"""Low-precision matmuls on PyTorch tensors, compiled on first use. See docs/reference/python.md."""

import importlib.util
import sys
from typing import TYPE_CHECKING

from fp8gemm._core import _problem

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

# Pickles name our classes by these modules, as release 0.1.0 did.
for _module in ("_compressed", "_groups", "_scaled"):
    sys.modules[f"{__name__}.{_module}"] = sys.modules[__name__]
sys.modules[f"{__name__}._problem"] = _problem

# `_core` works where PyTorch is not installed, and importing it runs this file too.
if TYPE_CHECKING or importlib.util.find_spec("torch"):
    from fp8gemm._api import *

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "transformers":  # It takes seconds to import.
            return importlib.import_module(f"{__name__}.{name}")
        if name in __all__:
            raise ImportError(f"fp8gemm.{name} needs PyTorch, which is not installed")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
