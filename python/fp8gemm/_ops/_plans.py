"""Repeats an eager call whose arguments have been checked, with none of that work.

A plan is a function that is generated for one such call. It compares the options itself. PyTorch's
guards, as in `torch.compile`, compare the tensors in one native call: class, dtype, device, sizes,
strides, dispatch keys and `requires_grad`. Their addresses and the sizes of their storages are
left for the launcher to check.
"""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from types import CodeType
from typing import Any

import torch
from torch.autograd import forward_ad

from fp8gemm._core import _runtime
from fp8gemm._core._devices import current_settings
from fp8gemm._ops import _leading, _result
from fp8gemm._ops._launch import Launched, stream_reader
from fp8gemm._ops._pattern import Pattern
from fp8gemm._tensors import _memory
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled

# Takes a call's arguments and gives its result. It gives None, with nothing launched, if they do
# not fit or if the launcher refuses their memory.
Plan = Callable[[tuple[object, ...]], Any]

_MAX_KEYS = 4096
_MAX_PLANS_OF_A_KEY = 16
_guards: Any = torch._C._dynamo.guards

_known: dict[Hashable, tuple[Plan, ...]] = {}

# Straight code for each form of call, because loops and helpers would double the time.
_SOURCE = """
def plan(arguments):
    {arguments}, = arguments
    if {conditions}:
        {fetch}
        if fits({given}):
            if count_pending_collectives():
                await_collectives({given})
            {prepare}
            if launch(current_stream(), {tensors}):
                {finish}
"""


def repeat(key: Hashable, arguments: tuple[object, ...]) -> Any:
    """What the first plan that fits gives, or None. The key only spreads the plans out."""
    try:
        plans = _known.get(key, ())
    except TypeError:  # The size of a fake tensor may have no hash.
        return None
    for plan in plans:
        if (result := plan(arguments)) is not None:
            return result
    return None


def remember(
    key: Hashable,
    arguments: tuple[object, ...],
    result: torch.Tensor | Scaled,
    launched: Launched | None,
    *,
    zeroed: bool = False,
    flattened: int = 0,
) -> None:
    """Makes a plan if the launch took a view from the start of each tensor, in their order.

    Args:
        key: As for `repeat`.
        arguments: Likewise.
        result: The last of the arguments that holds tensors, or else something new.
        launched: The call's only launch.
        zeroed: Whether a new result starts as zeros.
        flattened: How many of the first tensors the launch may instead have taken a reshaped
            copy of, which the plan then makes too.
    """
    # No pattern can compare a function, such as an epilogue, and making one takes a while.
    if not launched or any(map(callable, arguments)):
        return
    named = {f"argument{i}": argument for i, argument in enumerate(arguments)}
    pattern = Pattern(named)
    if not pattern.is_complete:
        return
    given, outputs = list(pattern.tensors.values()), _result.tensors_of(result)
    out = next((name for name, argument in named.items() if argument is result), None)
    # A plan would mark the tensor within a collective's wrapper as written, and not the wrapper.
    if out and any(map(operator.is_not, given[-len(outputs) :], outputs)):
        return
    tensors = given if out else [*given, *outputs]
    copies = _find_copies(tensors, launched.tensors, flattened)
    if copies is None:
        return
    # The guards refuse a tensor that is given twice.
    if len(set(map(id, given))) != len(given):
        return
    read_address = _guards._torchinductor_pyobject_tensor_data_ptr
    launch = launched.function.bind(_runtime.pack(launched.tensors), read_address)
    if launch is None:
        return
    pattern.require("current_settings() ==", current_settings())
    # No guard sees a tangent.
    pattern.require("forward_ad._current_level <", 0)

    scratch, location = launched.workspace_bytes, given[0].device
    guards = _guards.TensorGuards(*given, dynamic_dims_sizes=None, dynamic_dims_strides=None)
    names: dict[str, Any] = pattern.constants | {
        "current_settings": current_settings,
        "is_grad_enabled": torch.is_grad_enabled,
        "forward_ad": forward_ad,
        "count_pending_collectives": _memory.count_pending_collectives,
        "await_collectives": _memory.await_collectives,
        "fits": guards.check,
        "current_stream": stream_reader(location),
        "launch": launch,
        "mark_written": torch._C._increment_version,
        "zero": _result.zero,
        "scaled": unchecked_scaled,
        "block": result.block if isinstance(result, Scaled) else None,
        "allocate_workspace": _allocator((scratch,), (1,), torch.uint8, location),
    }
    for i, new in enumerate(tensors[len(given) :], start=len(given)):
        names[f"allocate_t{i}"] = _allocator(new.shape, new.stride(), new.dtype, location)
    for i in copies:
        shape = launched.tensors[i].shape
        names[f"flatten_t{i}"] = functools.partial(_leading.flatten, "a tensor", shape=shape)
    source = _spell(list(named), pattern, copies, out, len(outputs), scratch > 0, zeroed)
    exec(_compile(source), names)

    if len(_known) >= _MAX_KEYS:
        _known.clear()
    _known[key] = (names.pop("plan"), *_known.get(key, ())[: _MAX_PLANS_OF_A_KEY - 1])


def _find_copies(
    tensors: Sequence[torch.Tensor], views: Sequence[torch.Tensor], flattened: int
) -> list[int] | None:
    """Which of `views` are reshaped copies, or None if a plan cannot get them all again."""
    if len(tensors) != len(views):
        return None
    copies = [i for i, view in enumerate(views) if view.data_ptr() != tensors[i].data_ptr()]
    for i in copies:
        if i >= flattened or views[i].numel() != tensors[i].numel() or tensors[i]._is_zerotensor():
            return None
    return copies


def _spell(
    arguments: list[str],
    pattern: Pattern,
    copies: list[int],
    out: str | None,
    output_count: int,
    has_workspace: bool,
    zeroed: bool,
) -> str:
    given = [f"t{i}" for i in range(len(pattern.tensors))]
    new = [] if out else [f"t{len(given) + i}" for i in range(output_count)]
    if out:
        finish = f"mark_written(({', '.join(given[-output_count:])},)); return {out}"
    else:
        finish = f"return {new[0]}" if len(new) == 1 else f"return scaled({', '.join(new)}, block)"
    steps = [f"t{i} = flatten_t{i}(t{i})" for i in copies]
    steps += [f"{t} = allocate_{t}()" + f"; zero({t})" * zeroed for t in new]
    return _SOURCE.format(
        arguments=", ".join(arguments),
        conditions=" and ".join(pattern.conditions),
        fetch="; ".join(map("{} = {}".format, given, pattern.tensors)),
        given=", ".join(given),
        prepare="; ".join(steps),
        tensors=", ".join(given + new + ["allocate_workspace()"] * has_workspace),
        finish=finish,
    )


@functools.lru_cache(maxsize=256)
def _compile(source: str) -> CodeType:
    return compile(source, "<fp8gemm plan>", "exec")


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
