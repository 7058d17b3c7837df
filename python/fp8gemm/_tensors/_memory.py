"""Finds the memory behind a tensor, which is all that a kernel sees, or says why there is none.

Kernels bypass PyTorch's dispatcher, and so all that it does for a tensor that is not plain memory.
"""

import operator
from collections.abc import Iterable

import torch
from torch.compiler import is_dynamo_compiling

from fp8gemm._tensors import _private


def has_own_dispatch(kind: type[torch.Tensor]) -> bool:
    return kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def is_fake(tensor: torch.Tensor) -> bool:
    """Whether it has no memory, and only stands for a tensor while PyTorch traces."""
    if not has_own_dispatch(type(tensor)) or tensor.is_meta:
        return False
    return tensor.untyped_storage().device.type == "meta"


def to_read(device: torch.device, tensors: Iterable[torch.Tensor]) -> tuple[torch.Tensor, ...]:
    """Plain tensors that hold the values of a call's inputs, or its fake ones as they are."""
    return tuple(_unwrap(tensor, device, is_read=True) for tensor in tensors)


def with_results(
    inputs: tuple[torch.Tensor, ...], results: Iterable[torch.Tensor]
) -> tuple[torch.Tensor, ...]:
    """A launch's tensors, given what `to_read` gave. A transform may wrap even new results."""
    tensors = inputs + tuple(_unwrap(result, inputs[0].device, is_read=False) for result in results)
    if len(set(map(is_fake, tensors))) > 1:
        raise TypeError("a FakeTensor cannot be used with real tensors, or outside its mode")
    return tensors


def make_ready(name: str, tensor: torch.Tensor) -> None:
    """Makes a strided tensor safe for PyTorch's own ops, which neither wait nor check storage."""
    if _private.is_collective_class(type(tensor)):
        tensor = _private.open_collective(tensor)
    if is_plain(tensor):
        _make_plain_ready(name, tensor)


def check_writable_in_graph(tensor: torch.Tensor) -> None:
    """PyTorch drops a graph's write to a collective's wrapper. On an error, Dynamo goes eager."""
    if is_dynamo_compiling() and _private.is_collective_class(type(tensor)):
        raise TypeError(
            "a compiled graph cannot write to an AsyncCollectiveTensor; pass the graph its wait()"
        )


def _unwrap(tensor: torch.Tensor, device: torch.device, *, is_read: bool) -> torch.Tensor:
    if tensor.device != device:
        raise ValueError(f"all tensors must be on one device, not {device} and {tensor.device}")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            "a tensor requires grad, and fp8gemm has no backward; "
            "detach it or make the call under torch.no_grad()"
        )
    if is_fake(tensor):
        return tensor
    if _private.is_collective_class(type(tensor)):
        result = _private.open_collective(tensor)
        if (result.dtype, result.shape) != (tensor.dtype, tensor.shape):
            raise ValueError("an AsyncCollectiveTensor was changed in place; call wait() first")
        return _unwrap(result, device, is_read=is_read)
    if not is_plain(tensor):
        # PyTorch gives some gradients, such as that of sgn, as zeros that have no memory.
        if is_read and _is_zero_tensor(tensor):
            return tensor.clone()
        raise TypeError(_explain(tensor))
    if tensor.is_meta:
        raise ValueError("tensors must be on a CUDA device or the CPU, not on meta")
    _make_plain_ready("a tensor", tensor)
    return tensor


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether its storage, if that has not been freed, holds its values."""
    if has_own_dispatch(type(tensor)) or not _has_storage(tensor):
        return False
    if not (tensor.is_cuda or tensor.is_cpu) or not tensor.numel():
        return True
    # A ZeroTensor or a wrapper has a storage of the right size at address 0.
    start = tensor.data_ptr() - tensor.storage_offset() * tensor.itemsize
    return start != 0 or not tensor.untyped_storage().nbytes()


def _has_storage(tensor: torch.Tensor) -> bool:
    try:
        tensor.untyped_storage()
    except NotImplementedError:
        return False
    return True


def _is_zero_tensor(tensor: torch.Tensor) -> bool:
    """Of the tensors that are not plain, only this kind has a copy that is."""
    return not has_own_dispatch(type(tensor)) and _has_storage(tensor) and is_plain(tensor.clone())


def _explain(tensor: torch.Tensor) -> str:
    """Why a tensor that is not plain is refused."""
    if has_own_dispatch(type(tensor)):
        return (
            f"fp8gemm cannot take a {type(tensor).__name__}, whose values only its "
            "__torch_dispatch__ knows; pass a plain tensor, such as a DTensor's to_local()"
        )
    if _is_zero_tensor(tensor):
        return "out is a ZeroTensor, which has no memory to write"
    if _has_storage(tensor):
        return "fp8gemm cannot run under torch.func.functionalize"
    if torch.func.debug_unwrap(tensor, recurse=False) is tensor:
        return "fp8gemm cannot take a batched gradient"
    return "fp8gemm cannot run under torch.vmap, or torch.func.grad, vjp or jvp"


def _make_plain_ready(name: str, tensor: torch.Tensor) -> None:
    _check_storage(name, tensor)
    if _private.count_pending_collectives():
        _private.await_collectives((tensor,))


def _check_storage(name: str, tensor: torch.Tensor) -> None:
    """A storage can be resized under its views, as FSDP does to free a parameter."""
    if not tensor.numel():
        return
    strides = tensor.stride()
    last = tensor.storage_offset() + sum(map(operator.mul, tensor.shape, strides)) - sum(strides)
    needed = (last + 1) * tensor.itemsize
    size = tensor.untyped_storage().nbytes()
    if not size:
        raise ValueError(f"the storage of {name} has been freed, so its address is null")
    if size < needed:
        raise ValueError(f"the storage of {name} has shrunk to {size} bytes, but it needs {needed}")
