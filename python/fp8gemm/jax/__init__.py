"""Low-precision matmuls and layers of experts on JAX arrays. See docs/guides/jax.md."""

from fp8gemm.jax._matmul import matmul
from fp8gemm.jax._moe import moe
from fp8gemm.jax._quantize import quantize
from fp8gemm.jax._scaled import Scaled

__all__ = ["Scaled", "matmul", "moe", "quantize"]
