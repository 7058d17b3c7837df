"""A linear layer as a function, with its gradients."""

from typing import Any

import torch
from torch.autograd.function import once_differentiable

from fp8gemm._ops import _op_calls, _projection
from fp8gemm._ops._both_ways import Source
from fp8gemm._tensors._checks import is_traced
from fp8gemm._tensors._scaled import Scaled
from fp8gemm.nn import _passes
from fp8gemm.nn._passes import Wanted, Weight


def linear(
    x: torch.Tensor, weight: Weight, bias: torch.Tensor | None, counts: torch.Tensor | None = None
) -> torch.Tensor:
    """x[..., K] times the transpose of the weight."""
    is_differentiated = needs_gradient(x, weight.tensor, bias)
    # A projection takes any leading dimensions in less time than a view does.
    is_projection = not (is_differentiated or weight.recipe.kept or is_traced()) and counts is None
    if x.ndim != 2 and not is_projection:
        y = linear(x.reshape(-1, x.shape[-1]), weight, bias, counts)
        return y.view(*x.shape[:-1], y.shape[-1])
    if not is_differentiated:
        return _forward(x, weight, bias, counts)
    result: torch.Tensor = _Linear.apply(x, bias, counts, *weight)  # type: ignore[no-untyped-call]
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
        bias: torch.Tensor | None,
        counts: torch.Tensor | None,
        tensor: torch.Tensor,
        frozen: Any,
        handle: torch.Tensor | None,
        recipe: _passes.Recipe,
    ) -> torch.Tensor:
        weight, transposed, trains = (
            Weight(tensor, frozen, handle, recipe),
            None,
            ctx.needs_input_grad[3],
        )
        if trains:
            dtype, saves = recipe.out_dtype or x.dtype, _passes.is_worth_saving(x.shape[0], counts)
            result, transposed = _passes.forward(Source(x), weight, bias, counts, dtype, saves)
        else:
            result = _forward(x, weight, bias, counts)
        ctx.saved, tensors = weight.save(transposed)
        ctx.save_for_backward(x if trains and transposed is None else None, counts, *tensors)
        ctx.x_dtype = x.dtype
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (x, counts, *tensors), needs = ctx.saved_tensors, ctx.needs_input_grad
        wanted = Wanted(ctx.x_dtype if needs[0] else None, needs[3], needs[1])
        dx, dw, dbias, _ = _passes.backward(
            Source(dy), Source(x), ctx.saved, (*tensors,), counts, wanted
        )
        return dx, dbias, None, dw, None, None, None


def _forward(
    x: torch.Tensor, weight: Weight, bias: torch.Tensor | None, counts: torch.Tensor | None
) -> torch.Tensor:
    form, _, out_dtype, kept = weight.recipe
    b, dtype = weight.operand(), out_dtype or x.dtype
    # A kept weight has its input quantized whatever the rows, as when it is not kept.
    if counts is None and not kept:
        input_scale = weight.frozen.input_scale if weight.frozen else None
        if not is_traced():
            return _projection.project((x, b, bias, input_scale, form, out_dtype, x.shape[-1]))
        if isinstance(b, Scaled):
            return _op_calls.project(x, b, bias, input_scale, form, dtype)
    if isinstance(b, Scaled) and not _projection.takes_fp8(b) and x.dtype is torch.float32:
        x = x.bfloat16()
    return _passes.forward(Source(x), weight, bias, counts, dtype, transposes=False)[0]
