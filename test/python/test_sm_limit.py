"""No matmul has more CTAs than the SM limit allows."""

import asyncio
import json
import operator
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch

import fp8gemm
from fp8gemm._core import _devices, _kernels, _runtime
from fp8gemm._ops import _plans
from support import assert_exact, device_groups, exact_pair, grouped_pair

FUNCTIONS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "mod", "lt", "le")},
    "div": operator.floordiv,
    "ceildiv": lambda x, y: -(-x // y),
}


@pytest.fixture
def launches(monkeypatch):
    """The matmul kernel of each description that the launcher was given, with its limit."""
    loaded = []
    load = _runtime.Function.__init__

    def record(function, device, artifact, name, limit=None):
        (variant,) = json.loads(artifact.description)["functions"][0]["variants"]
        # It alone has shared memory.
        matmuls = [launch for launch in variant["launches"] if launch["shared_bytes"]]
        loaded.extend(launch | {"limit": limit} for launch in matmuls)
        load(function, device, artifact, name, limit)

    monkeypatch.setattr(_runtime.Function, "__init__", record)
    monkeypatch.setattr(_kernels, "_known", {})
    monkeypatch.setattr(_plans, "_known", {})
    return loaded


def grid(launch, *a_shape):
    """Evaluates the grid, with `sm_count` as the launcher has it on an H100."""
    a = SimpleNamespace(**{f"size{d}": size for d, size in enumerate(a_shape)})
    return eval(launch["grid"], {**FUNCTIONS, "arg0": a, "sm_count": launch["limit"] or 132})


@pytest.mark.parametrize(
    ("m", "n", "k", "limit"), [(300, 520, 256, 2), (300, 520, 256, 5), (1, 64, 2048, 3)]
)
@pytest.mark.hopper
def test_a_matmul_that_would_exceed_the_limit_keeps_to_it(device, launches, m, n, k, limit):
    a, b = exact_pair(m, n, k, device)
    assert_exact(a, b)
    with fp8gemm.sm_limit(limit):
        assert_exact(a, b)
    assert_exact(a, b)
    free, limited = launches
    assert grid(free, m, k) > limit >= grid(limited, m, k)
    assert (free["limit"], limited["limit"]) == (None, limit)


@pytest.mark.hopper
def test_k_is_still_split_where_that_fits(device, launches):
    a, b = exact_pair(1, 64, 8192, device)
    with fp8gemm.sm_limit(6):
        fp8gemm.matmul(a, b)
    (launch,) = launches
    # There is one tile, so a cluster can only be a split.
    assert 1 < launch["cluster"] == grid(launch, 1, 8192) <= 6


@pytest.mark.parametrize(
    ("kind", "sizes"), [("counts", [1, 130, 69]), ("masked", [1, 0, 200]), ("along_k", [128, 128])]
)
def test_groups_keep_to_the_limit(device, launches, kind, sizes):
    a, b = grouped_pair(kind, len(sizes), 200, 256, 256, device)
    with fp8gemm.sm_limit(3):
        assert_exact(a, b, groups=device_groups(kind, sizes, device))
    (launch,) = launches
    assert grid(launch, *a.data.shape) <= 3


@pytest.mark.parametrize("fields", ["split_k = 4", "ctas_per_sm = 2"])
@pytest.mark.hopper
def test_a_given_schedule_cannot_exceed_the_limit(device, fields):
    a, b = exact_pair(64, 128, 512, device)
    schedule = f"#fp8gemm.schedule<tile = [64, 16], {fields}>"
    with fp8gemm.sm_limit(32):
        assert_exact(a, b, schedule=schedule)
    with fp8gemm.sm_limit(7), pytest.raises(ValueError, match="more CTAs than the SM limit of 7"):
        fp8gemm.matmul(a, b, schedule=schedule)


def test_one_limit_serves_every_range_of_m(device):
    with fp8gemm.sm_limit(8):
        for m in (1, 600, 1):
            assert_exact(*exact_pair(m, 64, 1024, device))


def test_a_limit_above_the_count_changes_nothing(device, launches):
    a, b = exact_pair(300, 520, 256, device)
    assert_exact(a, b)
    with fp8gemm.sm_limit(10_000):
        assert_exact(a, b)
    assert launches[0] == launches[-1]


def test_the_limit_holds_for_other_threads_and_ends_with_its_block():
    seen = []
    with fp8gemm.sm_limit(100):
        thread = threading.Thread(target=lambda: seen.append(fp8gemm.get_sm_limit()))
        thread.start()
        thread.join()
    assert seen == [100]
    assert fp8gemm.get_sm_limit() is None


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_blocks_of_two_threads_may_overlap(order):
    counts = [8, 16]
    blocks = [fp8gemm.sm_limit(count) for count in counts]
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        threads = [first, second]
        for thread, block in zip(threads, blocks, strict=True):
            thread.submit(block.__enter__).result()
        seen = [thread.submit(fp8gemm.get_sm_limit).result() for thread in threads]
        # This thread is in no block, like one that runs a backward pass.
        seen.append(fp8gemm.get_sm_limit())
        for index in order:
            threads[index].submit(blocks[index].__exit__, None, None, None).result()
            seen.append(fp8gemm.get_sm_limit())
    assert seen == [8, 16, 8, counts[order[1]], None]


def test_blocks_of_two_tasks_may_overlap():
    async def task(count):
        with fp8gemm.sm_limit(count), fp8gemm.simulator(sm_count=count):
            await asyncio.sleep(0)
            return fp8gemm.get_sm_limit(), _devices.whole_device(torch.device("cpu")).sm_count

    async def both():
        return await asyncio.gather(task(8), task(16))

    assert asyncio.run(both()) == [(8, 8), (16, 16)]
    assert fp8gemm.get_sm_limit() is None


def test_a_backward_pass_has_the_innermost_limit(device):
    x, seen = torch.ones(1, device=device, requires_grad=True), []
    x.register_hook(lambda _: seen.append(fp8gemm.get_sm_limit()))
    with fp8gemm.sm_limit(8):
        for inner in (16, None):
            with fp8gemm.sm_limit(inner):
                (2 * x).backward()
        (2 * x).backward()
    assert seen == [16, None, 8]


def test_a_limit_that_another_thread_sets_outlasts_a_block():
    with ThreadPoolExecutor(1) as pool:
        with fp8gemm.sm_limit(16):
            pool.submit(fp8gemm.set_sm_limit, 8).result()
            seen = [fp8gemm.get_sm_limit()]
        seen.append(fp8gemm.get_sm_limit())
    fp8gemm.set_sm_limit(None)
    assert seen == [8, 8]


@pytest.mark.parametrize(
    ("error", "count"),
    [(ValueError, 1), (ValueError, -8), (TypeError, 8.0), (TypeError, torch.tensor(8))],
)
def test_a_bad_limit_is_refused(error, count):
    with pytest.raises(error, match="SM limit"):
        fp8gemm.set_sm_limit(count)
    assert fp8gemm.get_sm_limit() is None
