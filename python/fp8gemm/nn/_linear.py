"""The three matmuls of a linear layer, with the block recipe.

Activations and gradients have a scale for each 128 along the axis that is summed, and weights one
for each 128 x 128. The weight gradient sums over tokens, so its operands are quantized a second
time in the same pass, transposed, from the values that were not yet rounded.
"""

from typing import Any, NamedTuple

import torch
from torch.autograd.function import once_differentiable
from torch.nn import functional

from fp8gemm._ops import _op_calls, _projection
from fp8gemm._ops._both_ways import Quantized, quantize_both_ways
from fp8gemm._ops._matmul import matmul
from fp8gemm._ops._projection import TOKEN_BLOCK, WEIGHT_BLOCK
from fp8gemm._ops._quantize import quantize
from fp8gemm._tensors._checks import is_traced
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled
from fp8gemm.nn import _main_grad, _weights
from fp8gemm.nn._frozen import Frozen


class Recipe(NamedTuple):
    """How one call quantizes."""

    scale_format: ScaleFormat
    gradient_dtype: torch.dtype
    # By default that of x.
    out_dtype: torch.dtype | None
    # A trainable weight, if it has been quantized for several calls.
    kept: Quantized | None = None


def linear(
    x: torch.Tensor,
    weight: torch.Tensor,
    frozen: Frozen | None,
    bias: torch.Tensor | None,
    groups: Groups | None,
    handle: torch.Tensor | None,
    recipe: Recipe,
) -> torch.Tensor:
    """x[..., K] times the transpose of weight[N, K], or of weight[G, N, K] with `Groups.counts`.

    The weight is quantized already if it is `frozen`. With its layer's `handle`, its gradient is
    added to `weight.main_grad`.
    """
    is_differentiated = needs_gradient(x, weight, bias)
    if x.ndim != 2 and (is_differentiated or groups is not None or is_traced()):
        y = linear(x.reshape(-1, x.shape[-1]), weight, frozen, bias, groups, handle, recipe)
        return y.view(*x.shape[:-1], y.shape[-1])
    if not is_differentiated:
        return _forward(x, weight, frozen, bias, groups, recipe)
    result: torch.Tensor = _Linear.apply(  # type: ignore[no-untyped-call]
        x, weight, frozen, bias, groups, handle, recipe
    )
    return result


def needs_gradient(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> bool:
    is_trained = (
        x.requires_grad or weight.requires_grad or (bias is not None and bias.requires_grad)
    )
    return is_trained and torch.is_grad_enabled()


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: torch.Tensor,
        weight: torch.Tensor,
        frozen: Frozen | None,
        bias: torch.Tensor | None,
        groups: Groups | None,
        handle: torch.Tensor | None,
        recipe: Recipe,
    ) -> torch.Tensor:
        x_data = x_scale = None
        if ctx.needs_input_grad[1]:
            form = recipe.scale_format
            a, transposed, _ = quantize_both_ways(x, TOKEN_BLOCK, torch.float8_e4m3fn, form, groups)
            # This is half the size of x, which is then not kept.
            x_data, x_scale = transposed.data, transposed.scale
            b = (
                recipe.kept.plain
                if recipe.kept
                else quantize(weight, WEIGHT_BLOCK, scale_format=form)
            )
            result = _product(a, b, groups=groups, bias=bias, out_dtype=recipe.out_dtype or x.dtype)
        else:
            result = _forward(x, weight, frozen, bias, groups, recipe)
        counts = None if groups is None else groups.tensor
        ctx.form, scales = (frozen.form, frozen[1:3]) if frozen else (None, (None, None))
        ctx.save_for_backward(x_data, x_scale, weight, *scales, counts)
        ctx.listed = None if groups is None else groups.listed
        # Not among the saved tensors, which may come back as copies without their attributes.
        ctx.handle = handle
        ctx.parameter = None if handle is None or torch.compiler.is_compiling() else weight
        ctx.recipe, ctx.x_dtype = recipe, x.dtype
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        x_data, x_scale, weight, weight_scale, global_scale, counts = ctx.saved_tensors
        recipe: Recipe = ctx.recipe
        groups = None if counts is None else Groups.counts(ctx.listed or counts)
        dx = dw = dbias = None
        form, dtype = recipe.scale_format, recipe.gradient_dtype
        if ctx.needs_input_grad[1]:
            rows, a, padded = quantize_both_ways(dy, TOKEN_BLOCK, dtype, form, groups)
        elif ctx.needs_input_grad[0]:
            rows = quantize(dy, TOKEN_BLOCK, dtype=dtype, scale_format=form)
        if ctx.needs_input_grad[0]:
            frozen = (
                None if ctx.form is None else Frozen(ctx.form, weight_scale, global_scale, None)
            )
            b = _transposed_weight(weight, frozen, recipe)
            dx = _product(rows, b, groups=groups, out_dtype=ctx.x_dtype)
        if ctx.needs_input_grad[1]:
            # As one group, K is a run-time size, and so one kernel serves any number of tokens.
            if padded is None:
                padded = torch.full((1,), dy.shape[0], dtype=torch.int32, device=dy.device)
            spans = Groups.along_k(padded)
            b = (Scaled if is_traced() else unchecked_scaled)(x_data, x_scale, TOKEN_BLOCK)
            if ctx.handle is None:
                dw = _product(a, b, groups=spans, out_dtype=weight.dtype).view(weight.shape)
            elif ctx.parameter is None:
                _main_grad.accumulate_by_handle(ctx.handle, a, b, spans)
                dw = _main_grad.dummy_gradient(weight)
            else:
                _main_grad.accumulate(ctx.parameter, a, b, spans)
                dw = _main_grad.dummy_gradient(ctx.parameter)
        if ctx.needs_input_grad[3]:
            dbias = _sum_rows(dy, groups)
        return dx, dw, None, dbias, None, None, None


def _forward(
    x: torch.Tensor,
    weight: torch.Tensor,
    frozen: Frozen | None,
    bias: torch.Tensor | None,
    groups: Groups | None,
    recipe: Recipe,
) -> torch.Tensor:
    form, _, out_dtype, kept = recipe
    b = frozen.weights(weight) if frozen else weight
    if kept:  # With its input quantized whatever the rows, as when the weight is not kept.
        a = quantize(x.reshape(-1, x.shape[-1]), TOKEN_BLOCK, scale_format=form)
        y = _product(a, kept.plain, groups=groups, bias=bias, out_dtype=out_dtype or x.dtype)
        return y.view(*x.shape[:-1], y.shape[-1])
    input_scale = frozen.input_scale if frozen else None
    if groups is None and not is_traced():
        return _projection.project((x, b, bias, input_scale, form, out_dtype, x.shape[-1]))
    out_dtype = out_dtype or x.dtype
    if not isinstance(b, Scaled):
        b = quantize(weight, WEIGHT_BLOCK, scale_format=form)
    elif groups is None:
        return _op_calls.project(x, b, bias, input_scale, form, out_dtype)
    if _projection.takes_fp8(b):
        rows: Scaled | torch.Tensor = quantize(x, TOKEN_BLOCK, scale_format=form)
    else:
        rows = x.bfloat16() if x.dtype is torch.float32 else x
    return _product(rows, b, groups=groups, bias=bias, out_dtype=out_dtype)


def _product(a: Scaled | torch.Tensor, b: Scaled, **options: Any) -> torch.Tensor:
    result = matmul(a, b, **options)
    assert isinstance(result, torch.Tensor)
    return result


def _transposed_weight(weight: torch.Tensor, frozen: Frozen | None, recipe: Recipe) -> Scaled:
    if recipe.kept:
        return recipe.kept.transposed
    # It is not saved by the forward pass, which would undo the savings of a sharded weight.
    source: torch.Tensor | Scaled = weight
    if frozen:
        source = stored = frozen.weights(weight)
        rows, k = stored.block
        # Transposed, the scale of a single row would change at every step of the sum.
        if rows != 1 and stored.scale_layout == "plain":
            return Scaled(stored.data.mT, stored.scale.mT, (k, rows))
        if stored.element:
            source = _weights.dequantize(stored, torch.bfloat16)
    return quantize(source, WEIGHT_BLOCK, transpose=True, scale_format=recipe.scale_format)


def _sum_rows(dy: torch.Tensor, groups: Groups | None) -> torch.Tensor:
    """The sum of each group's rows, in a fixed order."""
    if groups is None:
        return dy.sum(0, dtype=torch.float32)
    m = dy.shape[0]
    counts = groups.tensor.to(dy.device, non_blocking=True)
    # The kernels report invalid counts. The clamps only keep this sum inside dy.
    ends = counts.long().clamp(0, m).cumsum(0).clamp(max=m)
    offsets = functional.pad(ends, (1, 0))
    return torch.segment_reduce(dy.float(), "sum", offsets=offsets, unsafe=True, initial=0)
