"""Launches a problem's kernel on PyTorch's tensors, stream and allocator."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from fp8gemm._core import _runtime
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import Compilable, kernels_for
from fp8gemm._core._runtime import Function
from fp8gemm._tensors import _checks


class Launched(NamedTuple):
    """What a launch came to."""

    function: Function
    tensors: Sequence[torch.Tensor]
    workspace_bytes: int


def launch(
    problem: Compilable, tensors: Sequence[torch.Tensor], target: str | None, m: int = 0
) -> Launched | None:
    """Enqueues the function where `tensors` are. A matmul or layer has variants for `m`."""
    if _checks.is_fake(tensors[0]):
        return None
    location = tensors[0].device
    arguments = _runtime.pack(tensors)
    function, scratch = kernels_for(problem, device_for(location), target).select(arguments, m)
    # PyTorch's allocator reuses memory in stream order, so this may be freed while the kernel runs.
    workspace = torch.empty(scratch, dtype=torch.uint8, device=location) if scratch else None
    function.launch(arguments, workspace, stream_reader(location)())
    return Launched(function, tensors, scratch)


def stream_reader(location: torch.device) -> Callable[[], int]:
    """A function that gives the handle of the current stream there, which on the CPU is 0."""
    if location.type != "cuda":
        return int
    # torch.cuda.current_stream() spends microseconds on building a Python object.
    return functools.partial(torch._C._cuda_getCurrentRawStream, location.index)
