"""`fp8gemm.matmul`: from the caller's tensors to a launch."""

import torch

from fp8gemm import _checks, _runtime
from fp8gemm._devices import device_for
from fp8gemm._kernels import kernels_for
from fp8gemm._problem import OPERAND_TYPES, RESULT_TYPES, Format, Problem
from fp8gemm._scaled import Scaled


def matmul(
    a: Scaled | torch.Tensor,
    b: Scaled | torch.Tensor,
    *,
    out: torch.Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    accumulate: bool = False,
    target: str | None = None,
    fast_accumulation: bool = False,
    schedule: str | None = None,
) -> torch.Tensor:
    """Multiplies a[M, K] by the transpose of b[N, K].

    CUDA tensors run on their GPU's current stream, and CPU tensors on the simulator. Every tensor
    may have any strides. The first call for an N, a K and a range of M compiles a kernel.

    Args:
        a: A `Scaled`, or an FP8 tensor that has no scale.
        b: Likewise.
        out: The [M, N] tensor to write. By default one is allocated.
        out_dtype: bfloat16, float16 or float32. By default `out`'s, or else bfloat16.
        accumulate: Add the product to `out`.
        target: Such as "sm_90a". By default the tensors' GPU, or sm_90a on the simulator.
        fast_accumulation: Leave partial sums in the tensor cores' narrow accumulator for as long
            as the scales allow, which is faster and less exact.
        schedule: A `#fp8gemm.schedule<...>` to use in place of the cost model's choice.

    Raises:
        TypeError, ValueError: An argument is wrong. Nothing was launched.
        RuntimeError: The driver or ptxas is missing, or the device failed.
    """
    _check_settings(accumulate, fast_accumulation, target, schedule)
    a_format, a_tensors = _unpack_operand("a", a)
    b_format, b_tensors = _unpack_operand("b", b)
    (m, k), (n, b_k) = a_tensors[0].shape, b_tensors[0].shape
    if k != b_k:
        raise ValueError(f"a[M, K] and b[N, K] must share K, but have shapes {[m, k]}, {[n, b_k]}")

    location = a_tensors[0].device
    inputs = a_tensors + b_tensors
    _checks.check_usable_on(location, inputs)
    device = device_for(location)

    if out is None:
        if accumulate:
            raise ValueError("accumulate=True needs out, the tensor to add to")
        out = _allocate_result(m, n, out_dtype, location)
    else:
        _check_destination(out, m, n, out_dtype)
        _checks.check_usable_on(location, (out,))
        # Lets autograd notice that a tensor which it saved has been overwritten.
        torch.autograd.graph.increment_version(out)
    if m == 0 or n == 0:
        return out

    problem = Problem(a_format, b_format, n, k, out.dtype, accumulate, fast_accumulation, schedule)
    arguments = _runtime.pack((*inputs, out))
    function, scratch = kernels_for(problem, device, target).select(arguments, m)
    # PyTorch's allocator reuses memory in stream order, so this may be freed while the kernel runs.
    workspace = torch.empty(scratch, dtype=torch.uint8, device=location) if scratch else None
    function.launch(arguments, workspace, device.current_stream())
    return out


def _check_settings(
    accumulate: object, fast_accumulation: object, target: object, schedule: object
) -> None:
    for name, flag in (("accumulate", accumulate), ("fast_accumulation", fast_accumulation)):
        if not isinstance(flag, bool):
            raise TypeError(f"{name} must be a bool, not {type(flag).__name__}")
    for name, text in (("target", target), ("schedule", schedule)):
        if text is None:
            continue
        if not isinstance(text, str):
            raise TypeError(f"{name} must be a str, not {type(text).__name__}")
        if not text or "\0" in text:
            raise ValueError(f"{text!r} is not a {name}")


def _unpack_operand(
    name: str, operand: Scaled | torch.Tensor
) -> tuple[Format, tuple[torch.Tensor, ...]]:
    if isinstance(operand, Scaled):
        return operand._format, (operand.data, operand.scale)
    if not isinstance(operand, torch.Tensor):
        raise TypeError(f"{name} must be a Scaled or an FP8 tensor, not {type(operand).__name__}")
    _checks.check_matrix(name, operand, OPERAND_TYPES)
    return Format(operand.dtype), (operand,)


def _allocate_result(
    m: int, n: int, dtype: torch.dtype | None, location: torch.device
) -> torch.Tensor:
    if dtype is None:
        dtype = torch.bfloat16
    _checks.check_dtype("out_dtype", dtype, RESULT_TYPES)
    return torch.empty(m, n, dtype=dtype, device=location)


def _check_destination(out: torch.Tensor, m: int, n: int, dtype: torch.dtype | None) -> None:
    _checks.check_tensor("out", out, RESULT_TYPES)
    if out.shape != (m, n):
        raise ValueError(f"out must have shape {[m, n]}, not {list(out.shape)}")
    if dtype is not None and dtype != out.dtype:
        raise ValueError(f"out_dtype is {dtype!r}, but out is {out.dtype}")
