"""Checks of the caller's tensors, each raising an error that names the argument.

Addresses, strides and overlaps are the launcher's to check.
"""

from collections.abc import Collection, Iterable

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.compiler import is_dynamo_compiling


def is_fake(tensor: torch.Tensor) -> bool:
    """Whether it has no memory, and only stands for a tensor while PyTorch traces."""
    return isinstance(tensor, FakeTensor)


def check_dtype(name: str, dtype: object, legal: Collection[torch.dtype]) -> None:
    if not isinstance(dtype, torch.dtype) or dtype not in legal:
        raise TypeError(f"{name} must be one of {', '.join(map(str, legal))}, not {dtype!r}")


def check_flag(name: str, flag: object) -> None:
    if not isinstance(flag, bool):
        raise TypeError(f"{name} must be a bool, not {type(flag).__name__}")


def check_text(name: str, text: object) -> None:
    """Checks that `text` is None or a string that C can take."""
    if text is None:
        return
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    if not text or "\0" in text:
        raise ValueError(f"{text!r} is not a {name}")


def check_tensor(name: str, tensor: object, dtypes: Collection[torch.dtype]) -> None:
    """Checks that `tensor` is strided memory that holds its values as one of `dtypes`."""
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.dtype not in dtypes:
        check_dtype(f"the dtype of {name}", tensor.dtype, dtypes)
    # Dynamo cannot trace these questions in a backward pass. The custom op asks them again.
    if is_dynamo_compiling():
        return
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise TypeError(f"{name} must be a plain strided tensor, not a sparse or nested one")
    if tensor.is_neg():
        raise ValueError(f"{name} is a lazily negated view; call resolve_neg() on it")


def check_matrices(name: str, tensor: torch.Tensor, dtypes: Collection[torch.dtype]) -> None:
    """Checks that `tensor` is a matrix, or a stack of one matrix for each group."""
    check_tensor(name, tensor, dtypes)
    if tensor.ndim not in (2, 3):
        raise ValueError(
            f"{name} must have two dimensions, or three with the groups first, "
            f"but has shape {list(tensor.shape)}"
        )


def check_usable_on(device: torch.device, tensors: Iterable[torch.Tensor]) -> None:
    for tensor in tensors:
        if tensor.device != device:
            raise ValueError(f"all tensors must be on one device, not {device} and {tensor.device}")
        if tensor.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                "a tensor requires grad, and fp8gemm has no backward; "
                "detach it or make the call under torch.no_grad()"
            )
