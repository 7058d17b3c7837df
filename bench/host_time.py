"""What a warm eager call costs the host, and where that time goes.

    python -m bench.host_time
    python -m bench.host_time --driver build/test/unit/Runtime/FakeDriver/libcuda.so.1

The second needs no GPU: the tensors stay on the CPU, and the driver does nothing.
"""

import argparse
import contextlib
import ctypes
import itertools
import os
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

import fp8gemm
from fp8gemm import Groups, Scaled
from fp8gemm._core import _devices
from fp8gemm._core._runtime import Function
from fp8gemm._ops import _plans

Call = Callable[[], object]

# Small, so that the GPU keeps up with the host.
M, N, K, GROUPS = 32, 1024, 512, 4
# Weights of one shape, which take turns as in a model.
LAYERS = 64
# Few enough that the driver's queue never fills.
CALLS_IN_A_BATCH = 100


def microseconds(call: Call, device: torch.device, batches: int) -> float:
    """The lower quartile over batches, each of which starts with an idle GPU."""
    call()
    times = []
    for _ in range(batches):
        if device.type == "cuda":
            torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS_IN_A_BATCH):
            call()
        times.append((time.perf_counter() - start) / CALLS_IN_A_BATCH * 1e6)
    return statistics.quantiles(times)[0]


@contextlib.contextmanager
def launcher_replaced(
    bind: Callable[[Function, bytes, int], Callable[..., object]],
) -> Iterator[None]:
    with mock.patch.object(Function, "bind", bind), mock.patch.object(_plans, "_known", {}):
        yield


def split(call: Call, device: torch.device, batches: int) -> tuple[float, float, float]:
    """The whole call; Python; and the launcher with the driver. Each is timed."""
    # A built-in function that ignores its arguments and gives something true.
    nothing = "launched".format
    bind = Function.bind
    recorded: list[tuple[Any, tuple[object, ...]]] = []

    def bind_recorder(function: Function, examples: bytes, reader: int) -> Callable[..., bool]:
        def record(*arguments: object) -> bool:
            recorded.append((bind(function, examples, reader), arguments))
            return True

        return record

    whole = microseconds(call, device, batches)
    with launcher_replaced(lambda *_: nothing):
        python = microseconds(call, device, batches)
    with launcher_replaced(bind_recorder):
        call()
        call()
    ((launch, arguments),) = recorded
    native = microseconds(lambda: launch(*arguments), device, batches)
    native -= microseconds(lambda: nothing(*arguments), device, batches)
    return whole, python, native


def operand(shape: tuple[int, ...], block: tuple[int, int], device: torch.device) -> Scaled:
    return fp8gemm.quantize(torch.randn(shape, dtype=torch.bfloat16, device=device), block)


def our_calls(device: torch.device) -> dict[str, Call]:
    a, b = operand((M, K), (1, 128), device), operand((N, K), (128, 128), device)
    experts = operand((GROUPS, N, K), (128, 128), device)
    layers = itertools.cycle([operand((N, K), (128, 128), device) for _ in range(LAYERS)])
    groups = Groups.counts(torch.full((GROUPS,), M // GROUPS, dtype=torch.int32, device=device))
    x, out, bias = (
        torch.zeros(shape, dtype=torch.bfloat16, device=device) for shape in ((M, K), (M, N), (N,))
    )
    batch = operand((GROUPS, M // GROUPS, K), (1, 128), device)
    viewable = Scaled(batch.data, batch.scale.contiguous(), batch.block)
    return {
        "matmul": lambda: fp8gemm.matmul(a, b),
        f"matmul, {LAYERS} weights": lambda: fp8gemm.matmul(a, next(layers)),
        "matmul, out=": lambda: fp8gemm.matmul(a, b, out=out),
        "matmul, bias, gelu": lambda: fp8gemm.matmul(a, b, bias=bias, epilogue="gelu"),
        "matmul, groups, out=": lambda: fp8gemm.matmul(a, experts, groups=groups, out=out),
        "matmul, [B, T, K]": lambda: fp8gemm.matmul(viewable, b),
        "matmul, scales copied": lambda: fp8gemm.matmul(batch, b),
        "quantize": lambda: fp8gemm.quantize(x),
    }


def layer_calls(device: torch.device) -> Iterator[tuple[str, Call]]:
    """Grad mode is on, but nothing needs a gradient."""
    x = torch.zeros(M, K, dtype=torch.bfloat16, device=device)
    ours = fp8gemm.nn.Linear(K, N, bias=False, device=device, dtype=x.dtype)
    ours.quantize_weight()
    yield "Linear, frozen", lambda: ours(x)
    batch = x.view(1, M, K)
    yield "Linear, [B, T, K]", lambda: ours(batch)
    if device.type == "cuda":
        theirs = torch.nn.Linear(K, N, bias=False, device=device, dtype=x.dtype)
        theirs.requires_grad_(False)
        yield "torch.nn.Linear", lambda: theirs(x)


def peer_calls(device: torch.device) -> Iterator[tuple[str, Call]]:
    a, b = operand((M, K), (1, 128), device), operand((N, K), (128, 128), device)
    weights, one, other = b.data.t(), torch.ones((), device=device), torch.ones((), device=device)
    out = torch.empty(M, N, dtype=torch.bfloat16, device=device)
    yield (
        "torch._scaled_mm",
        lambda: torch._scaled_mm(a.data, weights, one, other, out_dtype=out.dtype),
    )
    try:
        import deep_gemm
    except ImportError:
        return
    pairs = (a.data, a.scale), (b.data, b.scale)
    yield "DeepGEMM, out=", lambda: deep_gemm.fp8_gemm_nt(*pairs, out)


@contextlib.contextmanager
def cpu_tensors_sent_to(driver: str) -> Iterator[None]:
    """Once it is loaded, the runtime finds this library by the driver's name."""
    ctypes.CDLL(driver)
    gpu = _devices.Gpu(0)
    with mock.patch.object(_devices, "whole_device", return_value=gpu):
        yield


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--driver", help="a stand-in for libcuda.so.1")
    parser.add_argument("--batches", type=int, default=100, help="how many times to time each call")
    options = parser.parse_args()
    if options.batches < 2:
        parser.error("--batches must be at least 2")
    if not options.driver and not torch.cuda.is_available():
        parser.error("there is no GPU; pass --driver")
    device = torch.device("cpu" if options.driver else "cuda")
    os.environ["FP8GEMM_COMPILE_THREADS"] = "0"  # They would take the host's time.

    print(f"Microseconds of host time for each call, at {M} x {N} x {K}")
    print(f"{'':24}{'whole':>8}{'Python':>8}{'launcher and driver':>21}")
    with cpu_tensors_sent_to(options.driver) if options.driver else contextlib.nullcontext():
        for name, call in our_calls(device).items():
            whole, python, native = split(call, device, options.batches)
            print(f"{name:24}{whole:8.1f}{python:8.1f}{native:21.1f}", flush=True)
        for name, call in layer_calls(device):
            print(f"{name:24}{microseconds(call, device, options.batches):8.1f}", flush=True)
    if device.type == "cuda":
        for name, call in peer_calls(device):
            print(f"{name:24}{microseconds(call, device, options.batches):8.1f}", flush=True)


if __name__ == "__main__":
    main()
