"""Mixed kernels, launched from several threads and streams, change no bit and leak nothing."""

import contextlib
import functools
import gc
import mmap
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import fp8gemm
from cases import CPU, Case, layer
from four_bit import quantized
from fp8gemm import Scaled, testing
from sparse import compressed, two_of_four
from support import PER_ROW, TOKENS, WEIGHTS, bits, device_groups, gaussian, restrided

THREADS, STREAMS_OF_A_THREAD = 4, 2
# A leak of the smallest block that malloc gives, 32 bytes, in each of 100,000 launches is more.
HOST_SLACK_BYTES = 2 << 20
# So small that each of a GPU's SMs gets several tiles.
HELD = "#fp8gemm.schedule<tile = [64, 8], hold_stores = true>"


def make_calls(device, n):
    """Gaussian data, whose sums depend on their order. Each call allocates its result."""
    a, b = gaussian(150, 512, TOKENS, device), gaussian(n, 512, WEIGHTS, device)
    few = gaussian(16, 512, TOKENS, device)
    kernels = Case(layer(TOKENS, WEIGHTS, n, 512), 16).kernels(device)
    splits = [
        each.schedule for each in kernels.schedules(16) if "split_k = 1," not in each.schedule
    ]
    can_hold = any("hold_stores = true" in each.schedule for each in kernels.schedules(16384))
    groups = device_groups("counts", [1, 0, 130, 9], device)
    int8 = [gaussian(rows, 128, PER_ROW, device, torch.int8) for rows in (40, 600)]
    matmuls = {
        "dense": (a, b, {}),
        "split": (few, b, {"schedule": splits[0]} if splits else {}),  # Ada has none.
        "held": (a, b, {"schedule": HELD} if can_hold else {}),
        "grouped": (a, gaussian((4, n), 512, WEIGHTS, device), {"groups": groups}),
        "sparse": (a, compressed(two_of_four(b)), {}),
        "softmax": (*int8, {"epilogue": "softmax"}),
        "decoded": (few, fp8gemm.prepare(quantized(torch.randn(n, 512).to(device), "mxfp4")), {}),
        "copied": (few, Scaled(restrided(b.data, (1, n)), b.scale), {}),
    }
    calls = {}
    for name, (left, right, options) in matmuls.items():
        calls[name] = functools.partial(fp8gemm.matmul, left, right, **options)
        expected = testing.reference(
            left, right, options.get("groups"), epilogue=options.get("epilogue")
        )
        assert testing.relative_error(calls[name](), expected) < 2 * testing.tolerance(
            torch.bfloat16
        )
    x = torch.randn(152, 512).bfloat16().to(device)
    return calls | {"quantize": functools.partial(fp8gemm.quantize, x)}


def parts_of(result):
    return (
        (bits(result.data), bits(result.scale)) if isinstance(result, Scaled) else (bits(result),)
    )


class Client:
    """What one thread launches. Its data is its own, so that a mix-up of threads shows."""

    def __init__(self, device, n, batch):
        self.calls, self.batch, self.launches = make_calls(device, n), batch, 0
        self.first = [parts_of(call()) for call in self.calls.values()]
        on_gpu = device.type == "cuda"
        self.streams = [torch.cuda.Stream() if on_gpu else None for _ in range(STREAMS_OF_A_THREAD)]
        self.changed = torch.zeros(len(self.streams), len(self.calls), dtype=int, device=device)

    def run(self, rounds):
        for _ in range(rounds):
            for stream, changed in zip(self.streams, self.changed, strict=True):
                with torch.cuda.stream(stream) if stream is not None else contextlib.nullcontext():
                    self.launch_and_compare(changed)

    def launch_and_compare(self, changed):
        """Nothing waits for the device."""
        batch = [[call() for call in self.calls.values()] for _ in range(self.batch)]
        self.launches += self.batch * len(self.calls)
        for index, results in enumerate(zip(*batch, strict=True)):
            by_part = zip(*map(parts_of, results), strict=True)
            for first, later in zip(self.first[index], by_part, strict=True):
                changed[index].add_((torch.stack(later) != first).sum())
                # The allocator reuses these, so a launch that wrote nothing would look right.
                torch._foreach_zero_(later)

    def names_of_changed(self):
        counts = self.changed.sum(0).tolist()
        return [name for name, count in zip(self.calls, counts, strict=True) if count]


def run_all(pool, clients, rounds, device):
    """Gives the bytes in use afterwards."""
    synchronize = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    synchronize()
    list(pool.map(lambda client: client.run(rounds), clients))
    synchronize()
    gc.collect()
    used = {"host": int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE}
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info()
        used["tensors"], used["allocator"] = (
            torch.cuda.memory_allocated(),
            torch.cuda.memory_reserved(),
        )
        used["device"] = total - free
    return used


@pytest.mark.gpu
def test_100000_launches():
    device = torch.empty(0, device="cuda").device
    clients = [Client(device, n=1024, batch=20) for _ in range(THREADS)]
    with ThreadPoolExecutor(THREADS) as pool:
        # Loads every kernel, and fills the allocators' pools and the driver's queues.
        before = run_all(pool, clients, 10, device)
        launches, start = sum(client.launches for client in clients), time.monotonic()
        after = run_all(pool, clients, 90, device)
    launches = sum(client.launches for client in clients) - launches
    growth = {name: after[name] - before[name] for name in before}
    changed = [name for client in clients for name in client.names_of_changed()]
    print(f"{launches} launches in {time.monotonic() - start:.1f} s; changed: {changed}")
    print("growth in bytes:", growth)

    assert launches >= 100_000
    assert not changed
    assert growth["host"] <= HOST_SLACK_BYTES
    assert growth["tensors"] <= 0
    assert growth["allocator"] <= 0
    # The driver counts the memory of other processes too.
    assert growth["device"] <= 0 or "PYTEST_XDIST_WORKER" in os.environ


@pytest.mark.hopper
def test_the_soak_notices_a_changed_bit():
    sound, faulty = clients = [Client(CPU, n=128, batch=2) for _ in range(2)]
    grouped, countdown = faulty.calls["grouped"], iter([0, 0, 1, 0])

    def flip_once():
        result = grouped()
        bits(result)[7, 7] ^= next(countdown)
        return result

    faulty.calls["grouped"] = flip_once
    with ThreadPoolExecutor(len(clients)) as pool:
        assert run_all(pool, clients, 1, CPU)["host"] > 0
    assert sound.launches == 36
    assert all("schedule" in sound.calls[name].keywords for name in ("split", "held"))
    assert (sound.names_of_changed(), faulty.names_of_changed()) == ([], ["grouped"])
