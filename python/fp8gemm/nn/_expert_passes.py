"""A layer of experts as a function, with its gradients.

The quantizers gather the rows, apply the activation and its derivative, and sum the gradients of
the bias and of the routing weights. A row is multiplied by its routing weight before the second
matmul, so that gradient needs the hidden rows, and not the wider results.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.autograd.function import once_differentiable

from fp8gemm._ops import _projection
from fp8gemm._ops._both_ways import Source
from fp8gemm._ops._combine import combine
from fp8gemm._ops._derivatives import Functions
from fp8gemm._tensors._scaled import Scaled
from fp8gemm.nn import _passes
from fp8gemm.nn._passes import Wanted, Weight


class Gate(NamedTuple):
    """An activation of (gate, up), in PyTorch's ops and for the kernels."""

    apply: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    functions: Functions


def run_experts(
    x: torch.Tensor,
    ids: torch.Tensor,
    shares: torch.Tensor,
    weights: tuple[Weight, Weight],
    biases: tuple[torch.Tensor | None, torch.Tensor | None],
    gate: Gate,
) -> torch.Tensor:
    """What `fp8gemm.moe` computes. `shares` are the routing weights."""
    (gate_up, *of_gate_up), (down, *of_down) = weights
    arguments = x, shares, biases[0], gate_up, down, ids, of_gate_up, of_down, gate
    y: torch.Tensor = _Experts.apply(*arguments, torch.is_grad_enabled())  # type: ignore[no-untyped-call]
    if (bias := biases[1]) is None:
        return y
    # Each token's share of each expert's bias. It is a small matmul, and has no atomics.
    is_chosen = ids[..., None] == torch.arange(bias.shape[0], device=ids.device)
    by_expert = shares[..., None].where(is_chosen, 0).sum(1)
    return torch.addmm(y, by_expert.to(y.dtype), bias.to(y.dtype))


def _sort(ids: torch.Tensor, experts: int) -> tuple[torch.Tensor, ...]:
    """The rows of each expert, the slot of each row, and the row of each slot or -1.

    The sort is stable, since the order of the rows decides the bits of the weights' gradients. The
    slots of no expert come last.
    """
    is_local = (ids >= 0) & (ids < experts)
    keys, slots = ids.where(is_local, experts).flatten().short().sort(stable=True)
    edges = torch.arange(experts + 1, dtype=keys.dtype, device=ids.device)
    numbers = torch.arange(ids.numel(), dtype=torch.int32, device=ids.device)
    rows = numbers.scatter(0, slots, numbers).view(ids.shape).where(is_local, -1)
    return torch.searchsorted(keys, edges, out_int32=True).diff(), slots, rows


def _takes_16_bits(weight: Weight) -> bool:
    operand = weight.operand()
    return isinstance(operand, Scaled) and not _projection.takes_fp8(operand)


class _Experts(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: torch.Tensor,
        shares: torch.Tensor,
        bias: torch.Tensor | None,
        gate_up: torch.Tensor,
        down: torch.Tensor,
        ids: torch.Tensor,
        of_gate_up: list[Any],
        of_down: list[Any],
        gate: Gate,
        is_grad_enabled: bool,
    ) -> torch.Tensor:
        first, second = Weight(gate_up, *of_gate_up), Weight(down, *of_down)
        out_dtype = first.recipe.out_dtype or x.dtype
        wide = out_dtype if out_dtype.itemsize == 2 else torch.bfloat16
        counts, slots, rows = _sort(ids, gate_up.shape[0])
        tokens, factors = slots // ids.shape[1], shares.flatten()[slots][:, None]
        saves = is_grad_enabled and _passes.is_worth_saving(ids.numel(), counts)
        trains = ctx.needs_input_grad[3:5]

        source = Source(x[tokens].to(wide)) if _takes_16_bits(first) else Source(x, gather=tokens)
        products, x_t = _passes.forward(source, first, bias, counts, wide, saves and trains[0])
        source = Source(products, (factors,), function=gate.functions.forward)
        if _takes_16_bits(second):
            source = Source((gate.apply(*products.chunk(2, 1)) * factors).to(wide))
        results, hidden_t = _passes.forward(source, second, None, counts, wide, saves and trains[1])

        ctx.first, of_first = first.save(x_t)
        ctx.second, of_second = second.save(hidden_t)
        kept_x = x if trains[0] and x_t is None else None
        ctx.save_for_backward(
            kept_x, products, factors, counts, tokens, rows, *of_first, *of_second
        )
        ctx.functions, ctx.x_dtype = gate.functions, x.dtype
        return combine(results, rows, out_dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        x, products, factors, counts, tokens, rows, *tensors = ctx.saved_tensors
        of_first, of_second = (*tensors[: len(tensors) // 2],), (*tensors[len(tensors) // 2 :],)
        needs, wide = ctx.needs_input_grad, products.dtype
        goes_on = needs[0] or needs[1] or needs[2] or needs[3]

        hidden = Source(products, (factors,), function=ctx.functions.forward)
        wanted = Wanted(wide if goes_on else None, needs[4], bias=False)
        second = _passes.backward(
            Source(dy, gather=tokens), hidden, ctx.second, of_second, counts, wanted
        )
        if not goes_on:
            return None, None, None, None, second.weight, *[None] * 5

        source = Source(products, (factors, second.x), None, ctx.functions.backward, sums_rows=True)
        wanted = Wanted(wide if needs[0] else None, needs[3], needs[2])
        first = _passes.backward(
            source, Source(x, gather=tokens), ctx.first, of_first, counts, wanted
        )
        dx = combine(first.x, rows, ctx.x_dtype) if needs[0] else None
        dshares = first.row_sums[0][rows].where(rows >= 0, 0) if needs[1] else None
        return dx, dshares, first.bias, first.weight, second.weight, *[None] * 5
