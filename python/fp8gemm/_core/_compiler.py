"""Calls the compiler: MLIR text in, an image and its launch description out."""

import contextlib
import ctypes
import functools
import importlib.util
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fp8gemm._core import _capi


class Options(NamedTuple):
    """What to compile for."""

    target: str
    image_kind: int
    sm_count: int


class Artifact(NamedTuple):
    image: bytes
    description: bytes


class Candidate(NamedTuple):
    """A schedule that the selector weighs."""

    schedule: str
    estimated_us: float


class Assembler(NamedTuple):
    path: Path | None  # None lets the compiler search.
    identity: str


def compile_variant(source: str, options: Options, m: int) -> Artifact:
    """Compiles the one variant of `source` that serves `m` rows."""
    library = _capi.library()
    text = _capi.Bytes.borrow(source.encode())
    handle = ctypes.c_void_p()
    c_options = _to_c(options, m)
    if options.image_kind == _capi.CUBIN and (ptxas := find_assembler(options.target).path):
        c_options.ptxas = os.fsencode(ptxas)
    messages = _call(c_options, lambda: library.fp8gemmCompile(text, c_options, handle))
    try:
        for message in messages:
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        return Artifact(
            library.fp8gemmArtifactImage(handle).copy(),
            library.fp8gemmArtifactDescription(handle).copy(),
        )
    finally:
        library.fp8gemmArtifactDestroy(handle)


def infer_shapes(
    source: str, visit: Callable[[_capi.Dimension, _capi.SizeRule | None], None]
) -> None:
    """Verifies `source`, and visits each dimension of its arguments."""
    visitor = _capi.SizeVisitor(lambda size, rule, _: visit(size[0], rule[0] if rule else None))
    text = _capi.Bytes.borrow(source.encode())
    c_options = _capi.CompileOptions(structSize=ctypes.sizeof(_capi.CompileOptions))
    _call(c_options, lambda: _capi.library().fp8gemmInferShapes(text, c_options, visitor, None))


def list_variants(source: str, options: Options) -> list[list[range]]:
    """The ranges of M that each variant serves, in order."""
    variants: dict[int, list[range]] = {}
    visit = _capi.VariantVisitor(
        lambda index, first, last, _: variants.setdefault(index, []).append(range(first, last + 1))
    )
    text = _capi.Bytes.borrow(source.encode())
    c_options = _to_c(options, m=0)
    _call(c_options, lambda: _capi.library().fp8gemmListVariants(text, c_options, visit, None))
    return list(variants.values())


def list_schedules(source: str, options: Options, m: int) -> list[Candidate]:
    """The selector's candidates for `m` rows, best first."""
    candidates: list[Candidate] = []
    visit = _capi.ScheduleVisitor(
        lambda schedule, estimate, _: candidates.append(Candidate(schedule.decode(), estimate))
    )
    text = _capi.Bytes.borrow(source.encode())
    c_options = _to_c(options, m)
    _call(c_options, lambda: _capi.library().fp8gemmListSchedules(text, c_options, visit, None))
    return candidates


@functools.cache
def find_assembler(target: str) -> Assembler:
    """The ptxas that the compiler finds, or else one in NVIDIA's wheels that fits the driver."""
    try:
        return _identify_assembler(target, None)
    except RuntimeError:
        for path in _ptxas_in_wheels():
            with contextlib.suppress(RuntimeError):
                return _identify_assembler(target, path)
        raise


def has_assembler(target: str) -> bool:
    try:
        find_assembler(target)
    except RuntimeError:
        return False
    return True


def _identify_assembler(target: str, path: Path | None) -> Assembler:
    identities: list[bytes] = []
    visit = _capi.IdentityVisitor(lambda identity, _: identities.append(identity))
    c_options = _to_c(Options(target, _capi.CUBIN, sm_count=0), m=0)
    c_options.ptxas = os.fsencode(path) if path else None
    identify = _capi.library().fp8gemmIdentifyAssembler
    # The compiler only warns of a named ptxas whose cubins this machine's driver would not load.
    if misfits := _call(c_options, lambda: identify(c_options, visit, None)):
        raise RuntimeError(misfits[0])
    return Assembler(path, os.fsdecode(identities[0]))


def _ptxas_in_wheels() -> list[Path]:
    namespace = importlib.util.find_spec("nvidia")
    roots = (namespace and namespace.submodule_search_locations) or []
    # The wheels of CUDA 13 and of CUDA 12 unpack into different folders.
    paths = (Path(root, wheel, "bin/ptxas") for wheel in ("cu13", "cuda_nvcc") for root in roots)
    return [path for path in paths if path.is_file()]


def _to_c(options: Options, m: int) -> _capi.CompileOptions:
    return _capi.CompileOptions(
        structSize=ctypes.sizeof(_capi.CompileOptions),
        target=options.target.encode(),
        imageKind=options.image_kind,
        smCount=options.sm_count,
        onlyM=m,
    )


def _call(options: _capi.CompileOptions, entry_point: Callable[[], int]) -> list[str]:
    """Calls the compiler. Returns its warnings, and raises its errors."""
    diagnostics: list[tuple[int, str]] = []
    options.onDiagnostic = _capi.DiagnosticHandler(
        lambda severity, text, _: diagnostics.append((severity, text.decode(errors="replace")))
    )
    status = entry_point()
    if status != _capi.OK:
        errors = (text for severity, text in diagnostics if severity == _capi.ERROR)
        raise _capi.error_for(status, "\n".join(errors))
    return [text for severity, text in diagnostics if severity == _capi.WARNING]
