"""Launches a problem's kernel on PyTorch's tensors, stream and allocator."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import NamedTuple

import torch

from fp8gemm._core import _runtime
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import Compilable, kernels_for
from fp8gemm._core._runtime import Function
from fp8gemm._tensors import _checks

_rehearsed_rows: ContextVar[range | None] = ContextVar("rehearsed_rows", default=None)


class Launched(NamedTuple):
    """What a launch came to."""

    tensors: Sequence[torch.Tensor]
    # For an M among `rows`, the launch would have taken the first of `variants` that serves it.
    rows: range
    variants: tuple[Function, ...]


def launch(
    problem: Compilable, tensors: Sequence[torch.Tensor], target: str | None, m: int = 0
) -> Launched | None:
    """Enqueues the function where `tensors` are. A matmul or layer has variants for `m`."""
    if _checks.is_fake(tensors[0]):
        return None
    location = tensors[0].device
    kernels = kernels_for(problem, device_for(location), target)
    if rows := _rehearsed_rows.get():
        kernels.expect(rows)
        return None
    arguments = _runtime.pack(tensors)
    function, scratch = kernels.select(arguments, m)
    # PyTorch's allocator reuses memory in stream order, so this may be freed while the kernel runs.
    workspace = torch.empty(scratch, dtype=torch.uint8, device=location) if scratch else None
    function.launch(arguments, workspace, current_stream(location))
    return Launched(tensors, *kernels.list_loaded(m))


def rehearse(call: Callable[[], object], rows: range) -> None:
    """Makes a call whose kernels do not run, but are compiled in the background for those rows.

    The call must go through a `Chain`, since a plan would launch.
    """
    token = _rehearsed_rows.set(rows)
    try:
        call()
    finally:
        _rehearsed_rows.reset(token)


def current_stream(location: torch.device) -> int:
    """Its handle, which on the CPU is 0."""
    return torch.cuda.current_stream(location).cuda_stream if location.type == "cuda" else 0
