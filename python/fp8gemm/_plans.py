"""Repeats an eager call whose arguments have been checked, with none of that work.

A key holds all of a call but its tensors. PyTorch's guards, as in `torch.compile`, compare those in
one native call: class, dtype, device, sizes, strides, dispatch keys and `requires_grad`. What is
left is their addresses, which the launcher checks every time.
"""

import ctypes
import functools
from collections.abc import Callable, Hashable, Sequence
from types import CodeType
from typing import Any

import torch

from fp8gemm import _capi, _result, _runtime
from fp8gemm._kernels import Launched
from fp8gemm._scaled import Scaled, unchecked_scaled

# Takes the caller's tensors, and gives the result that it allocated, or else True. It gives None,
# with nothing launched, if they do not fit or if the launcher refuses their addresses.
Plan = Callable[[Sequence[object]], Any]

_MAX_KEYS = 4096
_MAX_PLANS_OF_A_KEY = 8
_guards: Any = torch._C._dynamo.guards

_known: dict[Hashable, tuple[Plan, ...]] = {}

# Unrolled for each number of tensors, because loops and helpers would double the time.
_SOURCE = """
def plan(given):
    if not fits(*given):
        return None
    {given}, = given
    {prepare}
    stream = current_stream()
    status = launch(
        function, pack({fields}), count, {workspace}, size, pointer(stream) if stream else None
    )
    return fail(status) if status else {result}
"""


def repeat(key: Hashable, given: Sequence[object]) -> Any:
    """What the first plan that fits gives, or None."""
    try:
        plans = _known.get(key, ())
    except TypeError:  # An argument has no hash.
        return None
    for plan in plans:
        if (result := plan(given)) is not None:
            return result
    return None


def remember(
    key: Hashable,
    given: Sequence[torch.Tensor],
    created: torch.Tensor | Scaled | None,
    launched: Launched | None,
    *,
    zeroed: bool = False,
) -> None:
    """Makes a plan if the launch took a view from the start of each tensor, in that order."""
    new = () if created is None else _result.tensors_of(created)
    addresses = [tensor.data_ptr() for tensor in (*given, *new)] if launched else None
    if not launched or addresses != [view.data_ptr() for view in launched.tensors]:
        return
    # The guards refuse a tensor that is given twice.
    if len(set(map(id, given))) != len(given):
        return
    try:
        older = _known.get(key, ())
    except TypeError:
        return

    scratch, location = launched.workspace_bytes, given[0].device
    pack, layouts = _runtime.packer_like(launched.tensors)
    guards = _guards.TensorGuards(*given, dynamic_dims_sizes=None, dynamic_dims_strides=None)
    names: dict[str, Any] = {
        "fits": guards.check,
        "current_stream": launched.device.current_stream,
        "launch": _capi.bare_launch(),
        "function": ctypes.c_void_p.from_param(launched.function.handle.value),
        "pack": pack,
        "count": ctypes.c_size_t.from_param(len(layouts)),
        "size": ctypes.c_size_t.from_param(scratch),
        "pointer": ctypes.c_void_p,
        "fail": _fail,
        "zero": _result.zero,
        "scaled": unchecked_scaled,
        "form": created._format if isinstance(created, Scaled) else None,
        "allocate_workspace": _allocator((scratch,), (1,), torch.uint8, location),
    }
    names |= {f"layout{i}": layout for i, layout in enumerate(layouts)}
    for i, tensor in enumerate(new, start=len(given)):
        names[f"allocate{i}"] = _allocator(tensor.shape, tensor.stride(), tensor.dtype, location)
    exec(_compile(len(given), len(new), scratch > 0, zeroed), names)

    if len(_known) >= _MAX_KEYS:
        _known.clear()
    _known[key] = (names.pop("plan"), *older[: _MAX_PLANS_OF_A_KEY - 1])


@functools.cache
def _compile(given: int, created: int, has_workspace: bool, zeroed: bool) -> CodeType:
    tensors = [f"t{i}" for i in range(given + created)]
    prepare = [f"{name} = allocate{name[1:]}()" for name in tensors[given:]]
    prepare += [f"zero({name})" for name in tensors[given:] if zeroed]
    prepare += ["workspace = allocate_workspace()"] * has_workspace
    source = _SOURCE.format(
        given=", ".join(tensors[:given]),
        prepare="; ".join(prepare),
        fields=", ".join(f"{name}.data_ptr(), layout{i}" for i, name in enumerate(tensors)),
        workspace="pointer(workspace.data_ptr())" if has_workspace else "None",
        result=("True", f"t{given}", f"scaled(t{given}, t{given + 1}, form)")[created],
    )
    return compile(source, "<fp8gemm plan>", "exec")


def _fail(status: int) -> None:
    """Leaves a refusal to the checked call, which may only need a larger workspace."""
    if status not in (_capi.INVALID_ARGUMENT, _capi.NO_VARIANT):
        _runtime.check(status)


def _allocator(
    sizes: Sequence[int], strides: tuple[int, ...], dtype: torch.dtype, location: torch.device
) -> Callable[[], torch.Tensor]:
    """It allocates as Inductor's code does, in a quarter of the time that `torch.empty` takes."""
    layout = tuple(sizes), strides, dtype
    if location.type == "cpu":
        return functools.partial(_guards._empty_strided_cpu, *layout)
    on_current_gpu = functools.partial[torch.Tensor](_guards._empty_strided_cuda, *layout)
    if torch.cuda.device_count() == 1:
        return on_current_gpu
    ordinal, current = location.index, torch._C._cuda_getDevice

    def allocate() -> torch.Tensor:
        if current() == ordinal:
            return on_current_gpu()
        return torch.empty_strided(layout[0], strides, dtype=dtype, device=location)

    return allocate
