"""The eager passes of a plain trainable `Linear`, which the host's time would otherwise limit.

They launch what `_passes` does. But all choices are made within the chains, so a warm call skips
them.
"""

from typing import Any

import torch
from torch.autograd.function import once_differentiable

from fp8gemm._ops import _chain
from fp8gemm._ops._both_ways import Options, Source
from fp8gemm._ops._call import WEIGHT_BLOCK
from fp8gemm._ops._chain import Ops
from fp8gemm._ops._projection import TOKEN_BLOCK
from fp8gemm._ops._recipes import Made
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled
from fp8gemm.nn._passes import Recipe, backward_pass, forward_pass

_E4M3 = torch.float8_e4m3fn


def linear(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, recipe: Recipe
) -> torch.Tensor:
    if x.ndim == 2:
        return _Linear.apply(x, weight, bias, recipe)  # type: ignore[no-untyped-call, no-any-return]
    y = linear(x.reshape(-1, x.shape[-1]), weight, bias, recipe)
    return y.view(*x.shape[:-1], y.shape[-1])


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor, bias: Any, recipe: Recipe) -> Any:
        form, _, out_dtype, kept = ctx.recipe = recipe
        ctx.x_dtype = x.dtype
        # Saving x in FP8 frees a byte for each element, less its scales. That may hold the weight.
        has_room = 31 * x.shape[0] >= 33 * weight.shape[0]
        transposes = has_room and not kept and ctx.needs_input_grad[0]
        y, x_t, weight_t = _chain.run(
            _dense_forward, x, kept.plain if kept else weight, bias, form, out_dtype, transposes
        )
        of_weight = (weight_t.data, weight_t.scale) if transposes else ()
        ctx.save_for_backward(weight, x_t.data, x_t.scale, *of_weight)
        return y

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> Any:
        return (_guarded_backward if torch.is_grad_enabled() else _backward)(ctx, dy)


def _backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    weight, x_data, x_scale, *of_weight = ctx.saved_tensors
    (form, dtype, _, kept), needs = ctx.recipe, ctx.needs_input_grad
    b = weight if needs[0] else None
    if of_weight:
        b = unchecked_scaled(of_weight[0], of_weight[1], WEIGHT_BLOCK)
    elif kept and needs[0]:
        b = kept.transposed
    options = form, dtype, needs[2], ctx.x_dtype, weight.dtype
    dx, dw, dbias = _chain.run(_dense_backward, dy, b, x_data, x_scale, *options)
    return dx, dw, dbias[0] if needs[2] else None, None


_guarded_backward = once_differentiable(_backward)


def _dense_forward(
    ops: Ops,
    x: torch.Tensor,
    weight: torch.Tensor | Scaled,
    bias: torch.Tensor | None,
    form: ScaleFormat,
    dtype: torch.dtype | None,
    transposes_weight: bool,
) -> tuple[Made, ...]:
    transposed = None
    if transposes_weight:
        assert isinstance(weight, torch.Tensor)
        options = Options(WEIGHT_BLOCK, _E4M3, form)
        weight, transposed, *_ = ops.both_ways(Source(weight), options, None)
    options = Options(TOKEN_BLOCK, _E4M3, form)
    return *forward_pass(ops, Source(x), weight, bias, None, options, dtype or x.dtype), transposed


def _dense_backward(
    ops: Ops,
    dy: torch.Tensor,
    weight: torch.Tensor | Scaled | None,
    x_data: torch.Tensor,
    x_scale: torch.Tensor,
    form: ScaleFormat,
    gradient_dtype: torch.dtype,
    has_bias: bool,
    *dtypes: torch.dtype,
) -> tuple[Made, ...]:
    x = Scaled(x_data, x_scale, TOKEN_BLOCK)
    options = Options(TOKEN_BLOCK, gradient_dtype, form, sums_columns=has_bias)
    return backward_pass(ops, Source(dy), weight, x, None, options, *dtypes)[:3]
