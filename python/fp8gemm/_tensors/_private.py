"""All that the import and eager calls use of PyTorch's private names.

PyTorch has no public way to do these things. Each has a stand-in, so a version that lacks a name
breaks neither the import nor a call.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch


def _find(path: str) -> Any:
    """What `torch` has there, or None."""
    with contextlib.suppress(AttributeError):
        return functools.reduce(getattr, path.split("."), torch)
    return None


# Without it only a tracer's mode is noticed, and any other mode sees just a call's allocations.
count_dispatch_modes: Callable[[], int] = _find("_C._len_torch_dispatch_stack") or int

# Only PyTorch's registry knows the result of a `_c10d_functional` op from another tensor. If it
# cannot be asked, every call waits.
_wait_tensor = _find("ops._c10d_functional.wait_tensor.default")
_count_works = _find("_C._distributed_c10d._get_work_registry_size")
count_pending_collectives: Callable[[], int] = (
    (_count_works or functools.partial(int, 1)) if _wait_tensor else int
)

_assert_async = _find("_assert_async")
_eval_frame = _find("_C._dynamo.eval_frame")


def await_collectives(tensors: Iterable[torch.Tensor]) -> None:
    if _wait_tensor:
        for tensor in tensors:
            _wait_tensor(tensor.detach())


def is_collective_class(kind: type) -> bool:
    """Whether it is the wrapper of a functional collective's result, whose module is private."""
    return kind.__name__ == "AsyncCollectiveTensor"


def open_collective(wrapper: Any) -> torch.Tensor:
    """Waits, and gives the tensor within."""
    result: torch.Tensor = wrapper.trigger_wait()
    return result


def assert_on_device(holds: torch.Tensor, message: str) -> None:
    """Stops the device if the flag is false, with no wait. The stand-in waits."""
    if _assert_async:
        _assert_async(holds, message)
    elif not holds:
        raise ValueError(message)


def hide_from_dynamo(*functions: Callable[..., object]) -> None:
    """After a graph break it would trace them and all that they call, which is slow and warns.

    Unlike `torch.compiler.disable`, this neither imports Dynamo nor adds to the time of a call.
    """
    with contextlib.suppress(AttributeError, TypeError):
        skip = _eval_frame._FrameAction.SKIP
        for function in functions:
            strategy = _eval_frame._FrameExecStrategy(skip, skip)
            _eval_frame.set_code_exec_strategy(function.__code__, strategy)
