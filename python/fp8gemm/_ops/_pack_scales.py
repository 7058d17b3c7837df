"""`fp8gemm.pack_scales`: from the caller's tensors to a launch."""

import torch

from fp8gemm._core._quantizers import Packing, Scales, verify_quantizer
from fp8gemm._core._text import check_text
from fp8gemm._core._types import Block, ScaleLayout
from fp8gemm._ops import _op_calls
from fp8gemm._ops._launch import launch
from fp8gemm._tensors import _checks, _layouts, _memory
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, checked_block

_MANTISSA_BITS = 23
# 2^-127, the smallest E8M0, is a subnormal float32.
_SMALLEST_E8M0_BITS = 1 << (_MANTISSA_BITS - 1)


def pack_scales(
    x: Scaled,
    *,
    scale_format: ScaleFormat | None = None,
    scale_layout: ScaleLayout = "plain",
    block: Block | None = None,
    out: torch.Tensor | None = None,
    check: bool = True,
    target: str | None = None,
) -> Scaled:
    """Gives the same data and the same values, with the scales stored in another way.

    Args:
        x: What to convert. Its data is shared, not copied.
        scale_format: "f32" or "ue8m0". By default "f32" if the layout has it.
        scale_layout: "plain", "packed" or "swizzled".
        block: One that divides `x.block`, for which the scales are repeated. By default `x.block`.
        out: The tensor to write the scales to, whose padding stays as it is. By default one is
            allocated, with the strides that `matmul` reads fastest and zeros as padding.
        check: Whether floating-point scales are checked before they become "ue8m0", which waits
            for the device. If not, one that is no power of two becomes NaN.
        target: Such as "sm_90a". By default the tensors' GPU, or sm_90a on the simulator.

    Raises:
        TypeError, ValueError: An argument is wrong, or a scale is not exact in "ue8m0".
        RuntimeError: The library or the driver is missing, or the device failed.
    """
    if not isinstance(x, Scaled):
        raise TypeError(f"x must be a Scaled, not {type(x).__name__}")
    x._check()
    x._check_has_8_bits("x")
    _checks.check_flag("check", check)
    check_text("target", target)
    block = x.block if block is None else checked_block(block)
    pack = _op_calls.pack_scales if _checks.is_traced() else pack_eagerly
    return pack(x, scale_format, scale_layout, block, out, check, target)


def pack_eagerly(
    x: Scaled,
    scale_format: ScaleFormat | None,
    scale_layout: ScaleLayout,
    block: Block,
    out: torch.Tensor | None,
    check: bool,
    target: str | None,
) -> Scaled:
    dtype = _layouts.scale_dtype(scale_format, scale_layout)
    source = Scales(x.scale.dtype, x.block, x.scale_layout)
    problem = Packing(x.data.dtype, x.data.ndim, source, Scales(dtype, block, scale_layout))
    verify_quantizer(problem)

    if out is None:
        out = _layouts.allocate_scale(x.data, block, dtype, scale_layout)
    else:
        is_bytes = dtype is torch.float8_e8m0fnu
        _checks.check_tensor("out", out, (dtype, torch.uint8) if is_bytes else (dtype,))
    result = Scaled(x.data, out, block, scale_layout)
    # Only the shape of the data is read, so it may require grad.
    inputs = _memory.to_read(x.data.device, (x.data.detach(), x._scale_argument()))
    tensors = _memory.with_results(inputs, (result._scale_argument(),))
    if check and dtype is not torch.float32 and x.scale.dtype in (torch.float32, torch.bfloat16):
        _check_powers_of_two(x.scale)

    # Lets autograd notice that a tensor which it saved has been overwritten.
    torch.autograd.graph.increment_version(out)
    launch(problem, tensors, target)
    return result


def _check_powers_of_two(scale: torch.Tensor) -> None:
    if _checks.is_fake(scale):
        return
    if scale.is_cuda and torch.cuda.is_current_stream_capturing():
        raise ValueError("a CUDA graph cannot capture the check of the scales; pass check=False")
    bits = scale.float().view(torch.int32)
    is_power = (bits > 0) & (bits % (1 << _MANTISSA_BITS) == 0) & scale.isfinite()
    is_exact = is_power | (bits == _SMALLEST_E8M0_BITS) | scale.isnan()
    if not is_exact.all():
        index = (~is_exact).nonzero()[0].tolist()
        raise ValueError(
            f"scale{index} is {float(scale[tuple(index)]):.9g}, which 'ue8m0' cannot hold; "
            "to get powers of two, call quantize(x, x.block, scale_format='ue8m0')"
        )
