"""Finds the memory behind a tensor, which is all that a kernel sees, or says why there is none.

Kernels bypass PyTorch's dispatcher, and so all that it does for a tensor that is not plain memory.
"""

from collections.abc import Iterable

import torch
from torch._C import DispatchKey, DispatchKeySet
from torch._subclasses.fake_tensor import FakeTensor
from torch.compiler import is_dynamo_compiling
from torch.distributed._functional_collectives import AsyncCollectiveTensor

count_pending_collectives = torch._C._distributed_c10d._get_work_registry_size

_TRANSFORMS = {
    DispatchKey.FuncTorchBatched: "torch.vmap",
    DispatchKey.FuncTorchGradWrapper: "torch.func.grad, vjp or jvp",
    DispatchKey.Functionalize: "torch.func.functionalize",
}
_WRAPPER_BITS = sum(DispatchKeySet(key).raw_repr() for key in (*_TRANSFORMS, DispatchKey.Python))


def to_read(device: torch.device, tensors: Iterable[torch.Tensor]) -> tuple[torch.Tensor, ...]:
    """Plain tensors that hold the values of a call's inputs, or its fake ones as they are."""
    # PyTorch gives some gradients, such as that of sgn, as zeros that have no memory.
    return tuple(_unwrap(t.clone() if t._is_zerotensor() else t, device) for t in tensors)


def with_results(
    inputs: tuple[torch.Tensor, ...], results: Iterable[torch.Tensor]
) -> tuple[torch.Tensor, ...]:
    """A launch's tensors, given what `to_read` gave. A transform may wrap even new results."""
    tensors = inputs + tuple(_unwrap(result, inputs[0].device) for result in results)
    if len({isinstance(tensor, FakeTensor) for tensor in tensors}) > 1:
        raise TypeError("a FakeTensor cannot be used with real tensors, or outside its mode")
    return tensors


def make_ready(name: str, tensor: torch.Tensor) -> None:
    """Makes a strided tensor safe for PyTorch's own ops, which neither wait nor check storage."""
    if isinstance(tensor, AsyncCollectiveTensor):
        tensor = tensor.elem
    if _is_plain(tensor):
        _check_storage(name, tensor)
        if count_pending_collectives():
            await_collectives(tensor)


def check_writable_in_graph(tensor: torch.Tensor) -> None:
    """PyTorch drops a graph's write to a collective's wrapper. On an error, Dynamo goes eager."""
    if is_dynamo_compiling() and isinstance(tensor, AsyncCollectiveTensor):
        raise TypeError(
            "a compiled graph cannot write to an AsyncCollectiveTensor; pass the graph its wait()"
        )


def await_collectives(*tensors: torch.Tensor) -> None:
    """Only PyTorch's registry knows the result of a `_c10d_functional` op from another tensor."""
    with torch._C._AutoDispatchBelowAutograd():
        for tensor in tensors:
            torch.ops._c10d_functional.wait_tensor.default(tensor)


def _unwrap(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    if tensor.device != device:
        raise ValueError(f"all tensors must be on one device, not {device} and {tensor.device}")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            "a tensor requires grad, and fp8gemm has no backward; "
            "detach it or make the call under torch.no_grad()"
        )
    if isinstance(tensor, FakeTensor):
        return tensor
    if isinstance(tensor, AsyncCollectiveTensor):
        result: torch.Tensor = tensor.trigger_wait()  # type: ignore[no-untyped-call]
        if (result.dtype, result.shape) != (tensor.dtype, tensor.shape):
            raise ValueError("an AsyncCollectiveTensor was changed in place; call wait() first")
        return _unwrap(result, device)
    if not _is_plain(tensor):
        raise TypeError(_explain(tensor))
    if tensor.is_meta:
        raise ValueError("tensors must be on a CUDA device or the CPU, not on meta")
    make_ready("a tensor", tensor)
    return tensor


def _is_plain(tensor: torch.Tensor) -> bool:
    is_wrapper = torch._C._dispatch_keys(tensor).raw_repr() & _WRAPPER_BITS
    return not is_wrapper and not tensor._is_zerotensor() and torch._C._has_storage(tensor)


def _explain(tensor: torch.Tensor) -> str:
    keys = torch._C._dispatch_keys(tensor)
    if keys.has(DispatchKey.Python):
        return (
            f"fp8gemm cannot take a {type(tensor).__name__}, whose values only its "
            "__torch_dispatch__ knows; pass a plain tensor, such as a DTensor's to_local()"
        )
    for key, transform in _TRANSFORMS.items():
        if keys.has(key):
            return f"fp8gemm cannot run under {transform}"
    if tensor._is_zerotensor():
        return "out is a ZeroTensor, which has no memory to write"
    return "fp8gemm cannot take a tensor that has no storage, such as a batched gradient"


def _check_storage(name: str, tensor: torch.Tensor) -> None:
    """A storage can be resized under its views, as FSDP does to free a parameter."""
    count = tensor.numel()
    if not count:
        return
    if not tensor.is_contiguous():
        count = 1 + sum((n - 1) * s for n, s in zip(tensor.shape, tensor.stride(), strict=True))
    needed = (int(tensor.storage_offset()) + count) * tensor.itemsize
    size = tensor.untyped_storage().nbytes()
    if not size:
        raise ValueError(f"the storage of {name} has been freed, so its address is null")
    if size < needed:
        raise ValueError(f"the storage of {name} has shrunk to {size} bytes, but it needs {needed}")
