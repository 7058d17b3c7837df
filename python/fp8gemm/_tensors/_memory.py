"""Finds the memory behind a tensor, which is all that a kernel sees, or says why there is none.

Kernels bypass PyTorch's dispatcher, and so all that it does for a tensor that is not plain memory.
"""

import operator
from collections.abc import Iterable

import torch
from torch._C import DispatchKey, DispatchKeySet
from torch._subclasses.fake_tensor import FakeTensor
from torch.compiler import is_dynamo_compiling
from torch.distributed._functional_collectives import AsyncCollectiveTensor

count_pending_collectives = torch._C._distributed_c10d._get_work_registry_size

# By the dispatch key that marks it, each kind of tensor that is not plain memory.
_REFUSALS = {
    DispatchKey.Python: (
        "fp8gemm cannot take a {}, whose values only its __torch_dispatch__ knows; "
        "pass a plain tensor, such as a DTensor's to_local()"
    ),
    DispatchKey.FuncTorchBatched: "fp8gemm cannot run under torch.vmap",
    DispatchKey.FuncTorchGradWrapper: "fp8gemm cannot run under torch.func.grad, vjp or jvp",
    DispatchKey.Functionalize: "fp8gemm cannot run under torch.func.functionalize",
    DispatchKey.ZeroTensor: "out is a ZeroTensor, which has no memory to write",
    torch._C._dispatch_key_parse("Batched"): "fp8gemm cannot take a batched gradient",
}
_REFUSED_BITS = sum(DispatchKeySet(key).raw_repr() for key in _REFUSALS)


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
    if is_plain(tensor):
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
    if not is_plain(tensor):
        key = next(filter(torch._C._dispatch_keys(tensor).has, _REFUSALS))
        raise TypeError(_REFUSALS[key].format(type(tensor).__name__))
    if tensor.is_meta:
        raise ValueError("tensors must be on a CUDA device or the CPU, not on meta")
    _check_storage("a tensor", tensor)
    if count_pending_collectives():
        await_collectives(tensor)
    return tensor


def is_plain(tensor: torch.Tensor) -> bool:
    return not torch._C._dispatch_keys(tensor).raw_repr() & _REFUSED_BITS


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
