"""The calls on PyTorch's tensors, eager and traced."""

from fp8gemm._ops import _custom_ops  # noqa: F401 (importing it registers them)
