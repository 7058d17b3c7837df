"""Finds libfp8gemm.so and declares its C API, as include/fp8gemm-c has it."""

import ctypes
import functools
import os
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from fp8gemm._core import _forks

# Fp8gemmStatus
OK, INVALID_ARGUMENT, NO_VARIANT, UNAVAILABLE, DEVICE_ERROR = range(5)
# Fp8gemmSeverity
REMARK, WARNING, ERROR = range(3)
# Fp8gemmImageKind
CUBIN, PTX = range(2)

DiagnosticHandler = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)
ScheduleVisitor = ctypes.CFUNCTYPE(None, c_char_p, c_double, c_void_p)
VariantVisitor = ctypes.CFUNCTYPE(None, c_size_t, c_int64, c_int64, c_void_p)
IdentityVisitor = ctypes.CFUNCTYPE(None, c_char_p, c_void_p)


class Bytes(ctypes.Structure):
    """Fp8gemmBytes."""

    _fields_ = (("data", POINTER(ctypes.c_char)), ("size", c_size_t))

    @classmethod
    def borrow(cls, content: bytes) -> "Bytes":
        return cls(ctypes.cast(c_char_p(content), POINTER(ctypes.c_char)), len(content))

    def copy(self) -> bytes:
        return ctypes.string_at(self.data, self.size)


class CompileOptions(ctypes.Structure):
    """Fp8gemmCompileOptions."""

    _fields_ = (
        ("structSize", c_size_t),
        ("target", c_char_p),
        ("imageKind", c_int),
        ("smCount", c_int32),
        ("onlyM", c_int64),
        ("ptxas", c_char_p),
        ("explainSchedule", c_int32),
        ("onDiagnostic", DiagnosticHandler),
        ("userData", c_void_p),
    )


class Dimension(ctypes.Structure):
    """Fp8gemmDimension."""

    _fields_ = (("argument", c_int32), ("index", c_int32), ("size", c_int64))


class SizeRule(ctypes.Structure):
    """Fp8gemmSizeRule."""

    _fields_ = (
        ("source", Dimension),
        ("block", c_int64),
        ("factor", c_int64),
        ("message", c_char_p),
        ("name", c_char_p),
        ("sourceName", c_char_p),
    )


SizeVisitor = ctypes.CFUNCTYPE(None, POINTER(Dimension), POINTER(SizeRule), c_void_p)

_Status = c_int
_Handle = c_void_p
_Options = POINTER(CompileOptions)
_Tensors = c_char_p  # An array of Fp8gemmTensor; `struct` packs one faster than ctypes does.

_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "fp8gemmCompile": (_Status, [Bytes, _Options, POINTER(_Handle)]),
    "fp8gemmArtifactImage": (Bytes, [_Handle]),
    "fp8gemmArtifactDescription": (Bytes, [_Handle]),
    "fp8gemmArtifactDestroy": (None, [_Handle]),
    "fp8gemmInferShapes": (_Status, [Bytes, _Options, SizeVisitor, c_void_p]),
    "fp8gemmListVariants": (_Status, [Bytes, _Options, VariantVisitor, c_void_p]),
    "fp8gemmListSchedules": (_Status, [Bytes, _Options, ScheduleVisitor, c_void_p]),
    "fp8gemmIdentifyAssembler": (_Status, [_Options, IdentityVisitor, c_void_p]),
    "fp8gemmLastError": (c_char_p, []),
    "fp8gemmDeviceOpenGpu": (_Status, [c_int32, POINTER(_Handle)]),
    "fp8gemmDeviceOpenSimulator": (_Status, [c_int32, c_int32, ctypes.c_uint64, POINTER(_Handle)]),
    "fp8gemmDeviceComputeCapability": (c_int32, [_Handle]),
    "fp8gemmDeviceSmCount": (c_int32, [_Handle]),
    "fp8gemmProgramLoadWithSmLimit": (_Status, [_Handle, Bytes, Bytes, c_int32, POINTER(_Handle)]),
    "fp8gemmProgramFunction": (_Status, [_Handle, c_char_p, POINTER(_Handle)]),
    "fp8gemmProgramDestroy": (None, [_Handle]),
    "fp8gemmWorkspaceBytesV2": (_Status, [_Handle, _Tensors, c_size_t, POINTER(c_size_t)]),
    "fp8gemmLaunchV2": (_Status, [_Handle, _Tensors, c_size_t, c_void_p, c_size_t, c_void_p]),
}


@functools.cache
def library_path() -> Path:
    if override := os.environ.get("FP8GEMM_LIBRARY"):
        candidates = [Path(override).absolute()]
    else:
        package = Path(__file__).resolve().parents[1]
        candidates = [
            root / "lib/libfp8gemm.so" for root in (package, package.parents[1] / "build")
        ]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise RuntimeError(
        f"fp8gemm's library is not at {' or '.join(map(str, candidates))}; "
        "build it with utils/build.sh, or set FP8GEMM_LIBRARY to its path"
    )


@functools.cache
def library() -> ctypes.CDLL:
    """The loaded library. Its calls release the GIL, so threads compile in parallel."""
    loaded = ctypes.CDLL(str(library_path()))
    for name, (result, parameters) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, parameters
        # Any of them may take a lock, if only that of a static variable's first use.
        setattr(loaded, name, _forks.postponed()(function))
    return loaded


class PlanFunctions(NamedTuple):
    """The built-in functions of lib/CAPI/Python.cpp."""

    read: Callable[..., Any]
    parse: Callable[..., object]
    repeat: Callable[..., Any]


def plan_functions(
    kinds: dict[type, object], exchange: object, example: object
) -> PlanFunctions | None:
    # It is no part of the C API, so a library that FP8GEMM_LIBRARY names may lack it.
    if not hasattr(library(), "fp8gemmPlansForPython"):
        return None
    prototype = ctypes.PYFUNCTYPE(*[ctypes.py_object] * 4)
    return PlanFunctions(*prototype(("fp8gemmPlansForPython", library()))(kinds, exchange, example))


def error_for(status: int, message: str) -> Exception:
    return ValueError(message) if status == INVALID_ARGUMENT else RuntimeError(message)
