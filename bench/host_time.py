"""What a warm eager call costs the host, and what it costs when M changes in every call.

    python -m bench.host_time
    python -m bench.host_time --driver build/test/unit/Runtime/FakeDriver/libcuda.so.1

The second needs no GPU: the tensors stay on the CPU, and the driver does nothing.
"""

import argparse
import contextlib
import ctypes
import itertools
import os
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from unittest import mock

import torch

import fp8gemm
from fp8gemm import Groups, Scaled
from fp8gemm._core import _devices

Call = Callable[[], object]

# Small, so that the GPU keeps up with the host.
M, N, K, GROUPS = 32, 1024, 512, 4
MOST_ROWS = 1024
# Weights of one shape, which take turns as in a model.
LAYERS = 64
# Few enough that the driver's queue never fills.
CALLS_IN_A_BATCH = 100


def microseconds(batches: Iterable[Sequence[Call]], device: torch.device) -> float:
    """The lower quartile over batches, each of which starts with an idle GPU."""
    times = []
    for batch in batches:
        if device.type == "cuda":
            torch.cuda.synchronize()
        start = time.perf_counter()
        for call in batch:
            call()
        times.append((time.perf_counter() - start) / len(batch) * 1e6)
    return statistics.quantiles(times, method="inclusive")[0]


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
    layer = fp8gemm.nn.Linear(K, N, bias=False, device=device, dtype=x.dtype)
    layer.quantize_weight()
    return {
        "matmul": lambda: fp8gemm.matmul(a, b),
        f"matmul, {LAYERS} weights": lambda: fp8gemm.matmul(a, next(layers)),
        "matmul, out=": lambda: fp8gemm.matmul(a, b, out=out),
        "matmul, bias, gelu": lambda: fp8gemm.matmul(a, b, bias=bias, epilogue="gelu"),
        "matmul, groups, out=": lambda: fp8gemm.matmul(a, experts, groups=groups, out=out),
        "matmul, [B, T, K]": lambda: fp8gemm.matmul(viewable, b),
        "matmul, scales copied": lambda: fp8gemm.matmul(batch, b),
        "quantize": lambda: fp8gemm.quantize(x),
        "Linear, frozen": lambda: layer(x),
    }


def calls_of_any_m(device: torch.device) -> Iterator[tuple[str, Callable[[int], Call]]]:
    """Each makes a call for an M. Grad mode is on, but nothing needs a gradient."""
    x = torch.zeros(MOST_ROWS, K, dtype=torch.bfloat16, device=device)
    b, a = operand((N, K), (128, 128), device), fp8gemm.quantize(x)

    def rows_of_a(m: int) -> Scaled:
        return Scaled(a.data[:m], a.scale[:m], a.block)

    yield "matmul", lambda m: partial(fp8gemm.matmul, rows_of_a(m), b)
    yield "quantize", lambda m: partial(fp8gemm.quantize, x[:m])

    gate_up = operand((GROUPS, 256, K), (128, 128), device)
    down = operand((GROUPS, K, 128), (128, 128), device)
    ids = torch.randint(GROUPS, (MOST_ROWS, 2), dtype=torch.int32, device=device)
    weights = torch.ones(MOST_ROWS, 2, device=device)
    yield "moe", lambda m: partial(fp8gemm.moe, x[:m], gate_up, down, ids[:m], weights[:m])

    ours = fp8gemm.nn.Linear(K, N, bias=False, device=device, dtype=x.dtype)
    ours.quantize_weight()
    layers: dict[str, torch.nn.Module] = {"Linear": ours}
    if device.type == "cuda":
        theirs = torch.nn.Linear(K, N, bias=False, device=device, dtype=x.dtype)
        layers["torch.nn.Linear"] = theirs.requires_grad_(False)

    def call_layer(layer: torch.nn.Module, leading: tuple[int, ...], m: int) -> Call:
        return partial(layer, x[:m].view(*leading, m, K))

    for name, layer in layers.items():
        yield name, partial(call_layer, layer, ())
        yield f"{name}, [B, T, K]", partial(call_layer, layer, (1,))


def compare_changing_m(
    call_for: Callable[[int], Call], device: torch.device, batches: int
) -> tuple[float, float, float]:
    """The time for one M; for another in each call; and for values that no call has had."""
    # These load the kernels for all ranges of M, which end at multiples of 8.
    known = [*range(1, 9), *range(16, MOST_ROWS + 1, 8)]
    for m in known:
        call_for(m)()
    shuffle = random.Random(0).sample
    others = [m for m in range(1, MOST_ROWS) if m not in known]
    calls = [call_for(m) for m in shuffle(others, len(others))]
    starts = range(0, len(calls) - CALLS_IN_A_BATCH + 1, CALLS_IN_A_BATCH)
    mixed = [calls[start : start + CALLS_IN_A_BATCH] for start in starts]
    new = microseconds(mixed, device)
    # The same values of M, as a larger result may take longer to allocate.
    same = [[call] * CALLS_IN_A_BATCH for call in calls[:batches]]
    changing = itertools.islice(itertools.cycle(mixed), batches)
    return microseconds(same, device), microseconds(changing, device), new


def peer_calls(device: torch.device) -> Iterator[tuple[str, Call]]:
    a, b = operand((M, K), (1, 128), device), operand((N, K), (128, 128), device)
    weights, one, other = b.data.t(), torch.ones((), device=device), torch.ones((), device=device)
    out = torch.empty(M, N, dtype=torch.bfloat16, device=device)
    x = torch.zeros(M, K, dtype=out.dtype, device=device)
    layer = torch.nn.Linear(K, N, bias=False, device=device, dtype=x.dtype).requires_grad_(False)
    yield "torch.nn.Linear", lambda: layer(x)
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

    with cpu_tensors_sent_to(options.driver) if options.driver else contextlib.nullcontext():
        print(f"Microseconds of host time for each call, at {M} x {N} x {K}")
        peers = dict(peer_calls(device)) if device.type == "cuda" else {}
        for name, call in (our_calls(device) | peers).items():
            call()
            whole = microseconds([[call] * CALLS_IN_A_BATCH] * options.batches, device)
            print(f"{name:28}{whole:8.1f}", flush=True)

        print(f"\nWith M from 1 to {MOST_ROWS}")
        print(f"{'':28}{'same M':>8}{'M changes':>11}{'new M':>8}{'worst ratio':>13}")
        for name, call_for in calls_of_any_m(device):
            same, changing, new = compare_changing_m(call_for, device, options.batches)
            ratio = max(changing, new) / same
            print(f"{name:28}{same:8.1f}{changing:11.1f}{new:8.1f}{ratio:13.2f}", flush=True)


if __name__ == "__main__":
    main()
