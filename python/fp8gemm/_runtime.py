"""Calls the runtime: opens devices, loads programs and launches them.

Nothing here is ever closed or unloaded, because a captured CUDA graph may replay it at any time.
"""

import ctypes
import struct
from collections.abc import Iterable
from typing import NewType

import torch

from fp8gemm import _capi
from fp8gemm._compiler import Artifact

DeviceHandle = NewType("DeviceHandle", ctypes.c_void_p)

# Fp8gemmTensor, with its third size and stride left zero.
_TENSOR = struct.Struct("Pq qq8x qq8x")


def open_gpu(ordinal: int) -> DeviceHandle:
    handle = ctypes.c_void_p()
    _check(_capi.library().fp8gemmOpenGpu(ordinal, handle))
    return DeviceHandle(handle)


def open_simulator(capability: int, sm_count: int, seed: int) -> DeviceHandle:
    handle = ctypes.c_void_p()
    _check(_capi.library().fp8gemmOpenSimulator(capability, sm_count, seed, handle))
    return DeviceHandle(handle)


def compute_capability(device: DeviceHandle) -> int:
    """Major * 10 + minor."""
    return int(_capi.library().fp8gemmDeviceComputeCapability(device))


def sm_count(device: DeviceHandle) -> int:
    return int(_capi.library().fp8gemmDeviceSmCount(device))


def pack(tensors: Iterable[torch.Tensor]) -> bytes:
    """The arguments of a `Function`, as matrices: a vector or a single value is one column."""
    packed = b""
    for tensor in tensors:
        strides = tensor.stride()
        if len(strides) == 2:
            packed += _TENSOR.pack(tensor.data_ptr(), 2, *tensor.shape, *strides)
        else:
            row_stride = strides[0] if strides else 1
            packed += _TENSOR.pack(tensor.data_ptr(), 2, tensor.numel(), 1, row_stride, 1)
    return packed


class Function:
    """A function of a program that is loaded on one device."""

    def __init__(self, device: DeviceHandle, artifact: Artifact, name: str) -> None:
        self._library = _capi.library()
        self._handle = ctypes.c_void_p()
        program = ctypes.c_void_p()
        image, description = map(_capi.Bytes.borrow, artifact)
        _check(self._library.fp8gemmProgramLoad(device, image, description, program))
        _check(self._library.fp8gemmProgramFunction(program, name.encode(), self._handle))

    def workspace_bytes(self, arguments: bytes) -> int | None:
        """The scratch memory that a launch needs, or None if it was compiled for other sizes."""
        size = ctypes.c_size_t()
        count = len(arguments) // _TENSOR.size
        status = self._library.fp8gemmWorkspaceBytes(self._handle, arguments, count, size)
        if status == _capi.NO_VARIANT:
            return None
        _check(status)
        return size.value

    def launch(self, arguments: bytes, workspace: torch.Tensor | None, stream: int) -> None:
        count = len(arguments) // _TENSOR.size
        address, size = (0, 0) if workspace is None else (workspace.data_ptr(), workspace.nbytes)
        _check(self._library.fp8gemmLaunch(self._handle, arguments, count, address, size, stream))


def _check(status: int) -> None:
    if status != _capi.OK:
        message = _capi.library().fp8gemmLastError().decode(errors="replace")
        raise _capi.error_for(status, message)
