"""`fp8gemm.matmul`: from the caller's tensors to a launch."""

from typing import Any

import torch

from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import kernels_for
from fp8gemm._core._types import Block
from fp8gemm._ops import _arguments, _epilogue, _leading, _op_calls, _plans, _result
from fp8gemm._ops._arguments import Arguments
from fp8gemm._ops._call import Call, Operand
from fp8gemm._ops._launch import Launched, launch
from fp8gemm._ops._recipes import Record, Step
from fp8gemm._tensors import _checks, _memory
from fp8gemm._tensors._checks import is_traced
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled


def matmul(
    a: Operand,
    b: Operand,
    *,
    groups: Groups | None = None,
    gather: torch.Tensor | None = None,
    scatter: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    epilogue: _epilogue.Steps = None,
    out: torch.Tensor | Scaled | None = None,
    out_dtype: torch.dtype | None = None,
    out_block: Block | None = None,
    out_scale_format: ScaleFormat | None = None,
    accumulate: bool = False,
    target: str | None = None,
    fast_accumulation: bool = False,
    schedule: str | None = None,
    batch_invariant: bool = False,
    constant_weights: bool = False,
    zero_padding: bool = False,
) -> torch.Tensor | Scaled:
    """Multiplies a[M, K] by the transpose of b[N, K].

    With `groups`, or with a[G, M, K] and b[G, N, K], it does one such product for each group.
    CUDA tensors run on their GPU's current stream, and CPU tensors on the simulator. Every tensor
    may have any strides. The first call for an N, a K and a range of M compiles a kernel.

    Args:
        a: A `Scaled`, a `Compressed`, or a tensor that has no scale: FP8, int8, bfloat16 or
            float16. With a b[N, K] and no groups it may be [..., K], and the result is [..., N].
        b: Likewise. At most one is `Compressed`. docs/reference/python.md lists the pairs of types.
        groups: How the rows, or K, are divided among groups. See `Groups` for the shapes.
        gather: A vector of M ids. Row m of the product takes row `gather[m]` of `a`, or zeros if
            there is no such row.
        scatter: A vector of M ids that differ. Row m goes to row `scatter[m]` of the result, or
            nowhere if there is no such row.
        bias: Added to the product: [N], or [G, N] with groups. See docs/reference/epilogues.md.
        epilogue: Applied after that: "relu", "gelu", "gelu_tanh", "silu", "swiglu", "geglu",
            "softmax", an elementwise function of x or of (gate, up), or a sequence of them.
        out: The tensor or `Scaled` to write, in which rows of no group stay as they are. By
            default one is allocated, in which they are zero.
        out_dtype: bfloat16, float16 or float32; int32 for the exact product of int8; FP8 or int8
            for a `Scaled`. By default `out`'s, or float16 if `a` is, or else bfloat16.
        out_block: The block of a `Scaled` result: (1, 32), (1, 64) or, by default, (1, 128).
        out_scale_format: Its scales: "f32", by default, or "ue8m0".
        accumulate: Add the epilogue's result to `out`.
        target: Such as "sm_90a". By default the tensors' GPU, or sm_90a on the simulator.
        fast_accumulation: Leave partial sums in the tensor cores' narrow accumulator for as long
            as the scales allow, which is faster and less exact.
        schedule: A `#fp8gemm.schedule<...>` to use in place of the cost model's choice.
        batch_invariant: Make the bits of a row independent of M and of the other rows.
        constant_weights: Promise that the kernels just before this call do not write `b`, so
            that it may be read while they end.
        zero_padding: Make the rows of no group zero in `out` too.

    Raises:
        TypeError, ValueError: An argument is wrong. Nothing was launched.
        RuntimeError: The library or the driver is missing, or the device failed.
    """
    # Every line up to the plan counts against a budget of a few microseconds.
    arguments = (
        a, b, groups, gather, scatter, bias, epilogue, out, out_dtype, out_block, out_scale_format,
        accumulate, target, fast_accumulation, schedule, batch_invariant, constant_weights,
        zero_padding,
    )  # fmt: skip
    if is_traced():
        return _op_calls.matmul(Call(*arguments))
    return multiply(arguments)


def multiply(arguments: tuple[Any, ...]) -> torch.Tensor | Scaled:
    """The eager `matmul` of a `Call`'s fields, which a plain tuple holds in less time."""
    result: torch.Tensor | Scaled | None = _plans.repeat("matmul", arguments)
    if result is not None:
        return result
    call = Call(*arguments)
    result, record = run(call)
    if record:
        _plans.remember("matmul", arguments, result, record, zeroed=call.scatter is not None)
    return result


def run(call: Call, is_k_dynamic: bool = False) -> tuple[torch.Tensor | Scaled, Record | None]:
    """With all checks. It also gives what a plan needs, if one can repeat the call."""
    arguments = _arguments.unpack(call, is_k_dynamic)
    result, launched = _launch(call, arguments)
    groups, a, leading = call.groups, call.a, arguments.product.leading
    # No plan uploads or checks the groups' values.
    if not launched or (groups and (groups.listed is not None or groups._has_ids_on_host())):
        return result, None
    # With one row, such an input is broadcast, and another kernel runs.
    if any(each.has_rows for each in arguments.problem.epilogue.inputs):
        launched = launched._replace(rows=range(max(2, launched.rows.start), launched.rows.stop))
    step = Step(launched, arguments.signature, arguments.rows)
    if leading is None:
        return result, Record([step])
    step = step._replace(is_exact=isinstance(a, Scaled) and _leading.has_scales_of_matrices(a))
    return result, Record([step], len(leading), copyable=1 + isinstance(a, Scaled))


def compile_only(a: Operand, b: Operand, **options: Any) -> None:
    """Has the kernels for this call ready, and reads none of its tensors' values."""
    defaults = matmul.__kwdefaults__ or {}
    problem, _, product, given, *_ = _arguments.unpack(Call(a, b, **defaults | options))
    if 0 not in (product.group_count, product.m, product.n):
        kernels_for(problem, device_for(given[0].device), None).build(product.m)


def _launch(call: Call, arguments: Arguments) -> tuple[torch.Tensor | Scaled, Launched | None]:
    """Finds the memory of the inputs and of the result, and launches the kernel."""
    problem, _, product, given, form, shape, _ = arguments
    location = given[0].device
    # The epilogue's numbers come last, and stay on the host.
    end = len(given) - problem.epilogue.number_count
    inputs = _memory.to_read(location, given[:end]) + given[end:]
    if not _checks.is_fake(inputs[0]):
        device_for(location)  # Refuses a device that has no kernels before anything is allocated.

    if call.out is None:
        out = _result.allocate(shape, form, location, product.leading)
    else:
        out = call.out
        _result.check_shape(out, shape, product.leading)
    outputs = _result.tensors_of(out)
    results = _memory.with_results(inputs, outputs)[len(inputs) :]
    if call.out is not None:
        # Lets autograd notice that a tensor which it saved has been overwritten.
        torch.autograd.graph.increment_version(outputs)
    # Otherwise the kernel clears the rows that it does not compute.
    is_cleared = call.out is None or call.zero_padding
    if is_cleared and (call.scatter is not None or product.group_count == 0):
        _result.zero(out)
    if _checks.is_fake(inputs[0]) or 0 in (product.group_count, product.m, product.n):
        return out, None

    if product.leading is None:
        return out, launch(problem, inputs + results, call.target, product.m)
    matrices = _leading.flatten_results(results, product.m)
    launched = launch(problem, inputs + matrices, call.target, product.m)
    _leading.write_back(results, matrices)
    return out, launched
