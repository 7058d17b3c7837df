"""What takes the place of `torch._scaled_grouped_mm`. The pass traces these functions."""

import torch

from fp8gemm._ops._matmul import matmul
from fp8gemm._tensors._groups import ALIGNMENT, Groups
from fp8gemm._tensors._scaled import Scaled

# PyTorch asks that each group along K is a multiple of this.
_RUN = 16
_PER_ROW, _PER_TENSOR = (1, None), (None, None)


def multiply_groups(
    a: torch.Tensor,
    b: torch.Tensor,
    a_scale: torch.Tensor,
    b_scale: torch.Tensor,
    ends: torch.Tensor | None = None,
    *,
    dtype: torch.dtype,
    is_fast: bool,
) -> torch.Tensor | Scaled:
    """The tensors are the op's own, so b is [K, N] or [G, K, N]."""
    if b.ndim == 2:
        assert ends is not None
        return _multiply_along_k(a, b.mT, a_scale, b_scale, ends, dtype, is_fast)
    return matmul(
        Scaled(a, a_scale[..., None], _PER_ROW),
        Scaled(b.mT, b_scale[..., None], _PER_ROW),
        groups=None if ends is None else Groups.ends(ends),
        out_dtype=dtype,
        fast_accumulation=is_fast,
    )


def _multiply_along_k(
    a: torch.Tensor,
    b: torch.Tensor,
    a_scale: torch.Tensor,
    b_scale: torch.Tensor,
    ends: torch.Tensor,
    dtype: torch.dtype,
    is_fast: bool,
) -> torch.Tensor | Scaled:
    """Each group has its own scale for each row, which only an epilogue can apply."""
    spans, columns, is_inside = _pad_groups(ends, a.shape[1])
    one, groups = a_scale.new_ones(1, 1), ends.shape[0]

    def pad(x: torch.Tensor) -> Scaled:
        padded = x.view(torch.uint8)[:, columns].where(is_inside, 0)
        return Scaled(padded.view(x.dtype), one, _PER_TENSOR)

    return matmul(
        pad(a),
        pad(b),
        groups=Groups.along_k(spans),
        epilogue=lambda y: y * a_scale.view(groups, -1, 1) * b_scale.view(groups, 1, -1),
        out_dtype=dtype,
        fast_accumulation=is_fast,
    )


def _pad_groups(ends: torch.Tensor, k: int) -> tuple[torch.Tensor, ...]:
    """The padded K of each group, and the source of each padded column, if it has one."""
    begins = torch.nn.functional.pad(ends[:-1], (1, 0))
    counts = ends - begins
    spans = (counts + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
    padded_ends = spans.cumsum(0)
    pieces = (k + (ALIGNMENT - _RUN) * ends.shape[0] + ALIGNMENT - 1) // ALIGNMENT
    starts = torch.arange(pieces, device=ends.device)[:, None] * ALIGNMENT
    group = (padded_ends[:-1] <= starts).sum(1, keepdim=True)
    # In this form Inductor can see that a run is contiguous and aligned.
    first_run = (starts - (padded_ends - spans - begins)[group]) // _RUN
    runs = (first_run + torch.arange(ALIGNMENT // _RUN, device=ends.device))[..., None]
    lanes = torch.arange(_RUN, device=ends.device)
    is_inside = (runs * _RUN < ends[group][..., None]).expand(-1, -1, _RUN)
    columns = runs.clamp(0, k // _RUN - 1) * _RUN + lanes
    # The matmul reports a negative K.
    is_valid = (counts >= 0) & (counts % _RUN == 0) & (ends <= k)
    return spans.where(is_valid, -1), columns.flatten(), is_inside.flatten()
