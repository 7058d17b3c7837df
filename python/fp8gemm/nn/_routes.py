"""Copies tokens to their rows and sums them back. Each is the other's gradient.

PyTorch's own gradient of indexing would add with atomics, since it lacks the inverse order.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch


class Routes(NamedTuple):
    # The token of each row, [T * k], and the rows of each token, [T, k].
    tokens: torch.Tensor
    rows: torch.Tensor

    def dispatch(self, x: torch.Tensor) -> torch.Tensor:
        return _route(x, *self, False)

    def combine(self, y: torch.Tensor) -> torch.Tensor:
        return _route(y, *self, True)


def _move(x: torch.Tensor, tokens: torch.Tensor, rows: torch.Tensor, sums: bool) -> torch.Tensor:
    if not sums:
        return x.index_select(0, tokens)
    # Autocast would give the sum another type.
    return x.index_select(0, rows.flatten()).view(*rows.shape, x.shape[1]).sum(1, dtype=x.dtype)


class _Route(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, tokens: torch.Tensor, rows: torch.Tensor, sums: bool
    ) -> torch.Tensor:
        ctx.save_for_backward(tokens, rows)
        ctx.sums = sums
        return _move(x, tokens, rows, sums)

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        tokens, rows = ctx.saved_tensors
        return _move(dy, tokens, rows, not ctx.sums), None, None, None


_route: Callable[..., torch.Tensor] = _Route.apply
