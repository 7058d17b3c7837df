"""Finds the kernel for a call: in memory, else on disk, else by compiling it."""

import threading
import warnings
from collections.abc import Iterator
from typing import Protocol

from fp8gemm._core import _ahead, _compiler, _forks, _tuned
from fp8gemm._core._cache import DiskCache
from fp8gemm._core._compiler import Artifact, Candidate
from fp8gemm._core._devices import Device, is_simulated
from fp8gemm._core._problem import Problem
from fp8gemm._core._runtime import Function

_ANY_M = 2**62


class Compilable(Protocol):
    """A hashable description of one MLIR function."""

    @property
    def name(self) -> str: ...

    def to_mlir(self) -> str: ...


class Kernels:
    """The variants of one problem on one device, each of which serves some ranges of M.

    Only the launcher knows those ranges, so each variant is asked in turn.
    """

    def __init__(self, problem: Compilable, device: Device, target: str | None = None) -> None:
        self._device = device
        self._name = problem.name
        self._source = problem.to_mlir()
        self._options = device.options(target)
        self._disk = DiskCache(self._source, self._options)
        self._lock = threading.Lock()
        # By the M that each was compiled for. Replaced and never changed, so readers need no lock.
        self._loaded: dict[int, Function] = {}
        self._is_expected = False
        self._has_quantizer = isinstance(problem, Problem) and problem.b.quantizer is not None
        # A given schedule serves every M, so each tuned one has kernels of its own.
        self._tuned: list[tuple[range, Kernels]] = []
        if isinstance(problem, Problem) and problem.schedule is None:
            self._tuned = [
                (rows, Kernels(problem._replace(schedule=schedule), device, target))
                for rows, schedule in _tuned.load(self._source, self._options)
            ]

    def select(self, arguments: bytes, m: int) -> tuple[Function, int]:
        """The variant that serves `arguments`, and the bytes of workspace that it needs."""
        if tuned := self._find_tuned(m):
            return tuned.select(arguments, m)
        if selection := self._select_loaded(arguments):
            return selection
        with _forks.postponed(), self._lock:
            if selection := self._select_loaded(arguments):
                return selection
            for compiled_m, artifact in self._unloaded(m):
                function = self._device.load(artifact, self._name)
                if not self._loaded and compiles_ahead(self._device):
                    _ahead.compile_other_variants(self._disk)
                self._loaded = self._loaded | {compiled_m: function}
                if selection := self._select_loaded(arguments):
                    return selection
        raise RuntimeError(f"the kernel that was compiled for M={m} does not serve it")

    def list_loaded(self, m: int) -> tuple[range, tuple[Function, ...]]:
        """A range of M around `m`, and the variants among which `select` first looks in it."""
        start, stop = 0, _ANY_M
        for rows, kernels in self._tuned:
            if m in rows:
                loaded = tuple(kernels._loaded.values())
                return range(max(start, rows.start), min(stop, rows.stop)), loaded
            if rows.stop <= m:
                start = max(start, rows.stop)
            else:
                stop = min(stop, rows.start)
        return range(start, stop), tuple(self._loaded.values())

    def expect(self, rows: range) -> None:
        """Has the background compile the variants for such an M, unless a call has begun that."""
        if not self._loaded and not self._is_expected:
            self._is_expected = True
            _ahead.compile_variants(self._disk, rows)

    def build(self, m: int) -> Artifact:
        """Makes sure that the disk cache holds the variant for `m`. It leaves the device alone."""
        return self._disk.read_or_compile(m)

    def schedules(self, m: int) -> list[Candidate]:
        """The schedules that the selector weighs for `m` rows: its pick, then the best first."""
        return _compiler.list_schedules(self._source, self._options, m)

    def _find_tuned(self, m: int) -> "Kernels | None":
        for entry in self._tuned:
            rows, kernels = entry
            if m not in rows:
                continue
            if kernels._loaded:
                return kernels
            try:
                # The tuner times the matmul alone, so its winner may lose to a fused quantizer.
                if not self._fuses_quantizer(max(rows.start, 1)):
                    kernels.build(m)
                    return kernels
            except ValueError as error:
                message = f"dropping a tuned schedule that no longer applies: {error}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            self._tuned = [other for other in self._tuned if other is not entry]
        return None

    def _fuses_quantizer(self, m: int) -> bool:
        return self._has_quantizer and "fuse_quantizer" in self.schedules(m)[0].schedule

    def _select_loaded(self, arguments: bytes) -> tuple[Function, int] | None:
        for function in self._loaded.values():
            workspace_bytes = function.workspace_bytes(arguments)
            if workspace_bytes is not None:
                return function, workspace_bytes
        return None

    def _unloaded(self, m: int) -> Iterator[tuple[int, Artifact]]:
        """Variants that may serve `m`: the stored ones, from the nearest on, then a new one."""
        stored = [size for size in self._disk.stored_sizes() if size not in self._loaded]
        # A range is named by its start unless a call has compiled it.
        for size in sorted(stored, key=lambda size: (size > m, abs(size - m))):
            if artifact := self._disk.read(size):
                yield size, artifact
        yield m, self.build(m)


def compiles_ahead(device: Device) -> bool:
    """The simulator is for tests, which meet few sizes of each problem."""
    return not is_simulated(device) and _ahead.count_threads() > 0


# Each seed of the simulator loads its own copy of a program, so only the latest are kept.
_MAX_SIMULATED = 256

_known: dict[tuple[Compilable, Device, str | None], Kernels] = {}


def kernels_for(problem: Compilable, device: Device, target: str | None) -> Kernels:
    key = (problem, device, target)
    if kernels := _known.get(key):
        return kernels
    # setdefault is atomic, so threads that race here share one object and compile once.
    kernels = _known.setdefault(key, Kernels(problem, device, target))
    for old in [each for each in _known.copy() if is_simulated(each[1])][:-_MAX_SIMULATED]:
        _known.pop(old, None)
    return kernels
