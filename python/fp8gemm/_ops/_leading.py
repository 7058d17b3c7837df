"""Turns the leading dimensions of activations, and of a result, into a kernel's rows.

Each tensor is viewed as a matrix if its strides allow that, and is copied if not.
"""

from collections.abc import Sequence

import torch

from fp8gemm._core._problem import Format
from fp8gemm._tensors import _memory
from fp8gemm._tensors._scaled import Scaled


def flatten_activations(
    form: Format, tensors: tuple[torch.Tensor, ...], m: int
) -> tuple[Format, tuple[torch.Tensor, ...]]:
    """The format and the tensors of a matrix of `m` rows."""
    data = tensors[0]
    if form.sparse:
        raise ValueError("with one matrix of weights, a sparse a must have two dimensions")
    _memory.make_ready("a", data)
    matrix = data.reshape(m, data.shape[-1])
    if form.scale_dtype is None:
        return form, (matrix,)

    scale, (block_rows, block_k) = tensors[1], form.block
    _memory.make_ready("the scale of a", scale)
    columns = scale.shape[-1]
    if form.element:
        return form, (matrix, *(each.reshape(m, each.shape[-1]) for each in tensors[1:]))
    if data.ndim == 1:
        return form, (matrix, scale.unsqueeze(0))
    if form.scale_layout == "plain" and block_rows is None:
        leading = zip(scale.shape[:-2], scale.stride()[:-2], strict=True)
        if m and all(stride == 0 or size == 1 for size, stride in leading):
            return form, (matrix, scale[(0,) * (scale.ndim - 2)])
        # Each matrix has scales of its own, which its rows repeat.
        scale, form = scale.expand(*data.shape[:-1], columns), form._replace(block=(1, block_k))
    elif form.scale_layout == "swizzled" or block_rows != 1:
        raise ValueError(
            "activations with leading dimensions need plain or packed scales for each row, or "
            f"plain ones for the tensor, not {form.scale_layout} ones in blocks of {form.block}"
        )
    return form, (matrix, scale.reshape(m, columns))


def has_scales_of_matrices(a: Scaled) -> bool:
    """Whether the shape of the scale depends on the leading dimensions, but not on the rows."""
    return a.block[0] is None and (a.block[1] is not None or a.scale.numel() > 1)


def flatten_results(results: Sequence[torch.Tensor], m: int) -> tuple[torch.Tensor, ...]:
    """Matrices of `m` rows for a kernel to write, and then for `write_back`."""
    for result in results:
        # The launcher would see only the copy.
        sizes = zip(result.shape, result.stride(), strict=True)
        if any(size > 1 and stride == 0 for size, stride in sizes):
            raise ValueError(f"out overlaps itself, as its strides are {list(result.stride())}")
    return tuple(result.reshape(m, result.shape[-1]) for result in results)


def write_back(results: Sequence[torch.Tensor], matrices: Sequence[torch.Tensor]) -> None:
    for result, matrix in zip(results, matrices, strict=True):
        if matrix.data_ptr() != result.data_ptr():
            result.copy_(matrix.view(result.shape))
