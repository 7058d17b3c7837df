"""Checks of the caller's tensors, each raising an error that names the argument."""

import math
from collections.abc import Collection, Iterable

import torch

from fp8gemm._runtime import Matrix


def check_dtype(name: str, dtype: object, legal: Collection[torch.dtype]) -> None:
    if not isinstance(dtype, torch.dtype) or dtype not in legal:
        raise TypeError(f"{name} must be one of {', '.join(map(str, legal))}, not {dtype!r}")


def check_tensor(name: str, tensor: object, dtypes: Collection[torch.dtype]) -> None:
    """Checks that `tensor` is strided memory that holds its values as one of `dtypes`."""
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.dtype not in dtypes:
        check_dtype(f"the dtype of {name}", tensor.dtype, dtypes)
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise TypeError(f"{name} must be a plain strided tensor, not a sparse or nested one")
    if tensor.is_neg():
        raise ValueError(f"{name} is a lazily negated view; call resolve_neg() on it")


def check_matrix(name: str, tensor: torch.Tensor, dtypes: Collection[torch.dtype]) -> None:
    check_tensor(name, tensor, dtypes)
    if tensor.ndim != 2:
        raise ValueError(f"{name} must have two dimensions, but has shape {list(tensor.shape)}")


def check_usable_on(device: torch.device, tensors: Iterable[torch.Tensor]) -> None:
    for tensor in tensors:
        if tensor.device != device:
            raise ValueError(f"all tensors must be on one device, not {device} and {tensor.device}")
        if tensor.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                "a tensor requires grad, and matmul has no backward; "
                "detach it or call matmul under torch.no_grad()"
            )


def check_writable(out: Matrix, inputs: Iterable[Matrix]) -> None:
    """Checks that no element of `out` shares memory with another or with an input."""
    start, rows, columns, row_stride, column_stride, _ = out
    # The shortest step that returns to the same element goes column_stride / divisor rows down
    # and row_stride / divisor columns back.
    divisor = math.gcd(row_stride, column_stride) or 1
    if rows * columns > 1 and column_stride // divisor < rows and row_stride // divisor < columns:
        raise ValueError(f"out overlaps itself: its strides are {row_stride} and {column_stride}")
    end = _end_address(out)
    for matrix in inputs:
        if matrix[0] < end and start < _end_address(matrix):
            raise ValueError("out overlaps an operand or a scale")


def _end_address(matrix: Matrix) -> int:
    """The address past the last element; for an empty matrix, one that nothing comes before."""
    start, rows, columns, row_stride, column_stride, element_bytes = matrix
    if rows == 0 or columns == 0:
        return 0
    return start + ((rows - 1) * row_stride + (columns - 1) * column_stride + 1) * element_bytes
