"""The three matmuls of a linear layer, with the block recipe.

Activations and gradients have a scale for each 128 along the axis that is summed, and weights one
for each 128 x 128. The weight gradient sums over tokens, so its operands are quantized a second
time, transposed, from the values that were not yet rounded.
"""

from typing import Any, NamedTuple

import torch
from torch.autograd.function import once_differentiable
from torch.nn import functional

from fp8gemm._core._types import Block
from fp8gemm._ops import _plans, _projection
from fp8gemm._ops._matmul import matmul
from fp8gemm._ops._projection import TOKEN_BLOCK
from fp8gemm._ops._quantize import quantize
from fp8gemm._tensors._checks import is_traced
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled
from fp8gemm.nn import _main_grad

WEIGHT_BLOCK = (128, 128)


class Recipe(NamedTuple):
    """How one call quantizes."""

    weight_block: Block
    scale_format: ScaleFormat
    gradient_dtype: torch.dtype
    out_dtype: torch.dtype


def linear(
    x: torch.Tensor,
    weight: torch.Tensor,
    weight_scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    groups: Groups | None,
    handle: torch.Tensor | None,
    recipe: Recipe,
) -> torch.Tensor:
    """x[M, K] times the transpose of weight[N, K], or of weight[G, N, K] with `Groups.counts`.

    The weight is FP8 if it has a scale. With its layer's `handle`, its gradient is added to
    `weight.main_grad`.
    """
    if not needs_gradient(x, weight, bias):
        return _forward(x, weight, weight_scale, bias, groups, recipe)
    result: torch.Tensor = _Linear.apply(  # type: ignore[no-untyped-call]
        x, weight, weight_scale, bias, groups, handle, recipe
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
        weight_scale: torch.Tensor | None,
        bias: torch.Tensor | None,
        groups: Groups | None,
        handle: torch.Tensor | None,
        recipe: Recipe,
    ) -> torch.Tensor:
        result = _forward(x, weight, weight_scale, bias, groups, recipe)
        x_data = x_scale = None
        if ctx.needs_input_grad[1]:
            # This is half the size of x, which is then not kept.
            transposed, _ = _along_tokens(x, groups, torch.float8_e4m3fn, recipe)
            x_data, x_scale = transposed.data, transposed.scale
        counts = None if groups is None else groups.tensor
        ctx.save_for_backward(x_data, x_scale, weight, weight_scale, counts)
        ctx.listed = None if groups is None else groups.listed
        # Not among the saved tensors, which may come back as copies without their attributes.
        ctx.handle = handle
        ctx.parameter = None if handle is None or torch.compiler.is_compiling() else weight
        ctx.recipe, ctx.x_dtype = recipe, x.dtype
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        x_data, x_scale, weight, weight_scale, counts = ctx.saved_tensors
        recipe: Recipe = ctx.recipe
        groups = None if counts is None else Groups.counts(ctx.listed or counts)
        dx = dw = dbias = None
        if ctx.needs_input_grad[0]:
            a = quantize(
                dy, TOKEN_BLOCK, dtype=recipe.gradient_dtype, scale_format=recipe.scale_format
            )
            b = _transposed_weight(weight, weight_scale, recipe)
            dx = _product(a, b, groups=groups, out_dtype=ctx.x_dtype)
        if ctx.needs_input_grad[1]:
            a, spans = _along_tokens(dy, groups, recipe.gradient_dtype, recipe)
            b = Scaled(x_data, x_scale, TOKEN_BLOCK)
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
    weight_scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    groups: Groups | None,
    recipe: Recipe,
) -> torch.Tensor:
    if groups is None and not is_traced():
        block, form, _, out_dtype = recipe
        call = x, weight, weight_scale, block, bias, form, out_dtype, x.shape[1]
        result: torch.Tensor | None = _plans.repeat(_projection.NAME, call)
        return _projection.project(call) if result is None else result
    a = quantize(x, TOKEN_BLOCK, scale_format=recipe.scale_format)
    if weight_scale is None:
        b = quantize(weight, WEIGHT_BLOCK, scale_format=recipe.scale_format)
    else:
        # An eager matmul checks its operands, or finds that an earlier one has.
        b = (Scaled if is_traced() else unchecked_scaled)(weight, weight_scale, recipe.weight_block)
    return _product(a, b, groups=groups, bias=bias, out_dtype=recipe.out_dtype)


def _product(a: Scaled, b: Scaled, **options: Any) -> torch.Tensor:
    result = matmul(a, b, **options)
    assert isinstance(result, torch.Tensor)
    return result


def _transposed_weight(weight: torch.Tensor, scale: torch.Tensor | None, recipe: Recipe) -> Scaled:
    if scale is None:
        return quantize(weight, WEIGHT_BLOCK, transpose=True, scale_format=recipe.scale_format)
    rows, k = recipe.weight_block
    if rows != 1:
        return Scaled(weight.mT, scale.mT, (k, rows))
    # Transposed, the scale of a single row would change at every step of the sum.
    stored = Scaled(weight, scale, recipe.weight_block)
    return quantize(stored, WEIGHT_BLOCK, transpose=True, scale_format=recipe.scale_format)


def _along_tokens(
    x: torch.Tensor, groups: Groups | None, dtype: torch.dtype, recipe: Recipe
) -> tuple[Scaled, Groups]:
    """An operand of the weight gradient, and each group's part of its K."""
    form = recipe.scale_format
    if groups is not None:
        return quantize(x, dtype=dtype, scale_format=form, transpose=True, groups=groups)
    # As one group, K is a run-time size, and so one kernel serves any number of tokens.
    tokens = torch.full((1,), x.shape[0], dtype=torch.int32, device=x.device)
    return quantize(x, dtype=dtype, scale_format=form, transpose=True), Groups.along_k(tokens)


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
