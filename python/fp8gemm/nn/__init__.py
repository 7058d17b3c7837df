"""Layers whose matmuls are FP8, or have weights of 4 bits. See docs/reference/layers.md."""

from fp8gemm.nn._experts import Experts
from fp8gemm.nn._gated_mlp import GatedMLP
from fp8gemm.nn._loading import load_checkpoint
from fp8gemm.nn._modules import GroupedLinear, Linear

__all__ = ["Experts", "GatedMLP", "GroupedLinear", "Linear", "load_checkpoint"]
