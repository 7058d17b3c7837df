"""Gives a parameter other contents, so that an optimizer which holds it goes on updating it."""

import gc
import sys
from collections.abc import Mapping, Sequence

import torch
from torch.nn import Module, Parameter

from fp8gemm.nn._weights import concatenate


def refill(module: Module, name: str, value: torch.Tensor, requires_grad: bool) -> None:
    """`value` may be of any type. Another module that shares the parameter keeps what it has."""
    is_replaced = module._parameters.get(name) is None or _is_shared(module, name)
    parameter = getattr(module, name)
    # One that was made in inference mode can neither be changed outside it nor be trained.
    if is_replaced or parameter.is_inference():
        setattr(module, name, Parameter(value, requires_grad))
        return
    if value.is_inference():
        with torch.inference_mode(False):
            value = value.clone()
    parameter.requires_grad, parameter.grad = False, None
    parameter.data = value
    parameter.requires_grad = requires_grad
    # A backward pass that saved the old contents must fail.
    torch.autograd.graph.increment_version(parameter)


def materialize(module: Module, prefix: str, state: Mapping[str, torch.Tensor]) -> None:
    """Gives the module's own tensors on the meta device memory, and their values in `state`.

    PyTorch's own load skips them, or with `assign=True` unties them and changes their types.
    """
    held = (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False))
    for name, tensor in held:
        source = state.get(prefix + name)
        if source is None or source.is_meta or not tensor.is_meta or source.shape != tensor.shape:
            continue
        value = source.detach().to(tensor.dtype, copy=True)
        if isinstance(tensor, Parameter):
            value = Parameter(value, tensor.requires_grad)
        vars(value).update(vars(tensor))
        torch.utils.swap_tensors(tensor, value)  # type: ignore[no-untyped-call]


def fetch(
    source: torch.Tensor | Sequence[torch.Tensor], device: torch.device | None
) -> torch.Tensor:
    """A checkpoint's tensor, or the stack of several, on the device if that has memory."""
    if isinstance(source, torch.Tensor):
        return source if device is None or device.type == "meta" else source.to(device)
    if len({(each.dtype, each.shape) for each in source}) > 1:
        raise ValueError("the experts' tensors differ in type or in shape")
    return concatenate([fetch(each, device)[None] for each in source], 0)


def _is_shared(module: Module, name: str) -> bool:
    """As an embedding and a head share a weight. Only the collector knows who else holds it."""
    own = module._parameters
    # The search takes tens of milliseconds. These two references are `own`'s and the argument.
    if sys.getrefcount(own[name]) <= 2:
        return False
    tables = [each for each in gc.get_referrers(own[name]) if isinstance(each, dict)]
    others = {id(table) for table in tables if table is not own}
    return bool(others) and any(
        issubclass(type(each), Module) and id(vars(each).get("_parameters")) in others
        for each in gc.get_objects()
    )
