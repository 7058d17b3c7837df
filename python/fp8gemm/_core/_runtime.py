"""Calls the runtime: opens devices, loads programs and launches them.

A GPU's programs are never unloaded, because a captured CUDA graph may replay them at any time.
"""

import ctypes
import struct
import weakref
from collections.abc import Iterable, Sequence
from typing import NewType, Protocol

from fp8gemm._core import _capi
from fp8gemm._core._compiler import Artifact

DeviceHandle = NewType("DeviceHandle", ctypes.c_void_p)

# Fp8gemmTensor for each rank, with the sizes and strides past it left zero.
_TENSORS = [struct.Struct("Pq" + 2 * f"{rank}q{8 * (5 - rank)}x") for rank in range(6)]
_TENSOR_BYTES = _TENSORS[0].size
_NO_SM_LIMIT = 2**31 - 1


class Buffer(Protocol):
    """Strided memory, as a `torch.Tensor` describes it."""

    @property
    def shape(self) -> Sequence[int]: ...

    @property
    def nbytes(self) -> int: ...

    def stride(self) -> Sequence[int]: ...

    def data_ptr(self) -> int: ...


def open_gpu(ordinal: int) -> DeviceHandle:
    handle = ctypes.c_void_p()
    check(_capi.library().fp8gemmDeviceOpenGpu(ordinal, handle))
    return DeviceHandle(handle)


def open_simulator(capability: int, sm_count: int, seed: int) -> DeviceHandle:
    handle = ctypes.c_void_p()
    check(_capi.library().fp8gemmDeviceOpenSimulator(capability, sm_count, seed, handle))
    return DeviceHandle(handle)


def compute_capability(device: DeviceHandle) -> int:
    """Major * 10 + minor."""
    return int(_capi.library().fp8gemmDeviceComputeCapability(device))


def sm_count(device: DeviceHandle) -> int:
    return int(_capi.library().fp8gemmDeviceSmCount(device))


def pack(tensors: Iterable[Buffer]) -> bytes:
    """The arguments of a `Function`."""
    packed = b""
    for tensor in tensors:
        strides = tensor.stride()
        rank = len(strides)
        packed += _TENSORS[rank].pack(tensor.data_ptr(), rank, *tensor.shape, *strides)
    return packed


class Function:
    """A function of a program that is loaded on one device."""

    def __init__(
        self, device: DeviceHandle, artifact: Artifact, name: str, sm_limit: int | None = None
    ) -> None:
        self._library = _capi.library()
        self.handle = ctypes.c_void_p()
        self._program = program = ctypes.c_void_p()
        image, description = map(_capi.Bytes.borrow, artifact)
        limit = sm_limit or _NO_SM_LIMIT
        check(
            self._library.fp8gemmProgramLoadWithSmLimit(device, image, description, limit, program)
        )
        check(self._library.fp8gemmProgramFunction(program, name.encode(), self.handle))

    def workspace_bytes(self, arguments: bytes) -> int | None:
        """The scratch memory that a launch needs, or None if it was compiled for other sizes."""
        size = ctypes.c_size_t()
        count = len(arguments) // _TENSOR_BYTES
        status = self._library.fp8gemmWorkspaceBytesV2(self.handle, arguments, count, size)
        if status == _capi.NO_VARIANT:
            return None
        check(status)
        return size.value

    def launch(self, arguments: bytes, workspace: Buffer | None, stream: int) -> None:
        count = len(arguments) // _TENSOR_BYTES
        address, size = (0, 0) if workspace is None else (workspace.data_ptr(), workspace.nbytes)
        check(self._library.fp8gemmLaunchV2(self.handle, arguments, count, address, size, stream))


class SimulatedFunction(Function):
    """No graph can replay it, so its program is unloaded when nothing refers to it."""

    def __init__(
        self, device: DeviceHandle, artifact: Artifact, name: str, sm_limit: int | None = None
    ) -> None:
        super().__init__(device, artifact, name, sm_limit)
        # At exit, a daemon thread may still be running it.
        weakref.finalize(self, self._library.fp8gemmProgramDestroy, self._program).atexit = False


def check(status: int) -> None:
    if status != _capi.OK:
        message = _capi.library().fp8gemmLastError().decode(errors="replace")
        raise _capi.error_for(status, message)
