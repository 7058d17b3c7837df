"""The two places where kernels run: a GPU for its own memory, the simulator for the host's."""

import contextlib
import functools
import json
import re
import threading
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import NamedTuple, Protocol, TypeVar

from fp8gemm._core import _capi, _compiler, _forks, _runtime, _sm_limit
from fp8gemm._core._compiler import Artifact, Options
from fp8gemm._core._text import check_text


class Location(Protocol):
    """Where a tensor's memory is, as a `torch.device` says it."""

    @property
    def type(self) -> str: ...

    @property
    def index(self) -> int: ...


def gpu_options(capability: int, sm_count: int, target: str | None) -> Options:
    major, minor = divmod(capability, 10)
    target = f"{major}.{minor}" if target is None else target
    # The driver compiles PTX: an older generation's, whose cubin would not load, or without ptxas.
    is_own = re.sub(r"\D", "", target)[:-1] == str(major)
    kind = _capi.CUBIN if is_own and _compiler.has_assembler(target) else _capi.PTX
    return Options(target, kind, sm_count)


class Gpu:
    def __init__(self, ordinal: int) -> None:
        self._handle = _runtime.open_gpu(ordinal)

    def options(self, target: str | None) -> Options:
        capability = _runtime.compute_capability(self._handle)
        return gpu_options(capability, _runtime.sm_count(self._handle), target)

    def load(self, artifact: Artifact, name: str, sm_limit: int | None = None) -> _runtime.Function:
        return _runtime.Function(self._handle, artifact, name, sm_limit)


class Simulator(NamedTuple):
    sm_count: int
    seed: int
    target: str

    def options(self, target: str | None) -> Options:
        return Options(self.target if target is None else target, _capi.PTX, self.sm_count)

    def load(self, artifact: Artifact, name: str, sm_limit: int | None = None) -> _runtime.Function:
        capability = json.loads(artifact.description)["compute_capability"]
        handle = _open_simulator(capability, self.sm_count, self.seed)
        return _runtime.SimulatedFunction(handle, artifact, name, sm_limit)


class Limited(NamedTuple):
    """A device of whose SMs a matmul may occupy only some."""

    whole: Gpu | Simulator
    sm_count: int

    def options(self, target: str | None) -> Options:
        return self.whole.options(target)._replace(sm_count=self.sm_count)

    def load(self, artifact: Artifact, name: str) -> _runtime.Function:
        return self.whole.load(artifact, name, self.sm_count)


Device = Gpu | Simulator | Limited
_Opened = TypeVar("_Opened")


def _once_each(open_device: Callable[..., _Opened]) -> Callable[..., _Opened]:
    """Under `functools.cache` alone, threads that race each get a device, and so each compile."""
    cached, lock = functools.cache(open_device), threading.Lock()

    @functools.cache
    def open_once(*arguments: int) -> _Opened:
        with _forks.postponed(), lock:
            return cached(*arguments)

    return open_once


_DEFAULT_SIMULATOR = Simulator(sm_count=132, seed=0, target="sm_90a")
_current_simulator = ContextVar("fp8gemm.simulator", default=_DEFAULT_SIMULATOR)
_open_simulator = _once_each(_runtime.open_simulator)
_open_gpu = _once_each(Gpu)


def current_settings() -> Hashable:
    """All that `device_for` depends on besides its argument."""
    return _current_simulator.get(), _sm_limit.get_sm_limit()


def device_for(location: Location) -> Device:
    """Where to run a matmul whose tensors are on `location`."""
    whole, limit = whole_device(location), _sm_limit.get_sm_limit()
    if limit is None or limit >= whole.options(None).sm_count:
        return whole
    return Limited(whole, limit)


def is_simulated(device: Device) -> bool:
    return isinstance(device.whole if isinstance(device, Limited) else device, Simulator)


def whole_device(location: Location) -> Gpu | Simulator:
    """The same, whatever the SM limit is."""
    kind = location.type
    if kind == "cuda":
        return _open_gpu(location.index)
    if kind == "cpu":
        return _current_simulator.get()
    raise ValueError(f"tensors must be on a CUDA device or the CPU, not on {location}")


def compute_capability(location: Location, target: str | None = None) -> int:
    """Of the chip that calls there compile for, as major * 10 + minor."""
    return int(re.sub(r"\D", "", whole_device(location).options(target).target) or 0)


@contextlib.contextmanager
def simulator(
    *, sm_count: int | None = None, seed: int | None = None, target: str | None = None
) -> Iterator[None]:
    """Configures the simulator that runs this thread's matmuls of CPU tensors.

    Args:
        sm_count: How many SMs it has; 132 by default, like an H100. With a few, even a small
            problem gives each CTA several tiles.
        seed: Picks the order in which warps run and asynchronous work completes; 0 by default.
        target: The chip, for calls that name none; "sm_90a" by default.
    """
    check_text("target", target)
    outer = _current_simulator.get()
    inner = Simulator(
        outer.sm_count if sm_count is None else _checked("sm_count", sm_count, range(1, 2**31)),
        outer.seed if seed is None else _checked("seed", seed, range(2**64)),
        outer.target if target is None else target,
    )
    token = _current_simulator.set(inner)
    try:
        yield
    finally:
        _current_simulator.reset(token)


def _checked(name: str, value: int, legal: range) -> int:
    if type(value) is not int:
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if value not in legal:
        raise ValueError(f"{name} must be from {legal.start} to {legal.stop - 1}, not {value}")
    return value
