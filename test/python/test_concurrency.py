"""Threads, streams, CUDA graphs, and kernels that overlap the one before them."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from fp8gemm._core import _devices, _runtime
from support import TOKENS, WEIGHTS, assert_equal, bits, exact_pair, integers, restrided


@pytest.mark.parametrize("compiled_before", [False, True])
def test_a_new_threads_first_call(device, empty_cache, compiled_before):
    a, b = exact_pair(64, 256, 640, device)
    out = torch.empty(64, 256, dtype=torch.bfloat16, device=device)
    if compiled_before:
        fp8gemm.matmul(a, b)
    # With `out` given, PyTorch makes no CUDA call that would give the thread a context.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(fp8gemm.matmul, a, b, out=out).result()
    assert_equal(out, testing.reference(a, b))


def test_threads_share_one_compilation(device, empty_cache, compilations):
    pairs = [exact_pair(8, 256, 640, device) for _ in range(8)]
    with ThreadPoolExecutor(len(pairs)) as pool:
        results = list(pool.map(lambda pair: fp8gemm.matmul(*pair), pairs))
    for pair, result in zip(pairs, results, strict=True):
        assert_equal(result, testing.reference(*pair))
    assert compilations == [8]


def test_threads_that_make_the_first_call_together_share_one_gpu(monkeypatch):
    opened = []

    def open_slowly(ordinal):
        opened.append(ordinal)
        time.sleep(0.1)

    monkeypatch.setattr(_runtime, "open_gpu", open_slowly)
    # No real GPU has this ordinal, so no other test meets the stand-in.
    gpu = torch.device("cuda", 100)
    with ThreadPoolExecutor(8) as pool:
        devices = set(pool.map(_devices.device_for, [gpu] * 8))
    assert (len(devices), opened) == (1, [100])


def run_chain(x, weights, scales, after_each):
    """Each matmul writes the scales that the next one reads, with no other kernel between."""
    for step, w in enumerate(weights):
        a = Scaled(x, scales[step % 2][:, :4], TOKENS)
        fp8gemm.matmul(a, w, out=scales[(step + 1) % 2])
        after_each()
    return scales[len(weights) % 2].clone()


@pytest.mark.parametrize("m", [8, 300])
def test_chain_of_dependent_matmuls(device, m):
    on_gpu = device.type == "cuda"
    x = integers(m, 512, None, device)
    weights = [integers(128, 512, WEIGHTS, device) for _ in range(32 if on_gpu else 3)]
    for w in weights:
        w.scale.div_(64)  # Keeps the values in range.
    start = torch.randn(2, m, 128).to(device)

    expected = start[0].double()
    for w in weights:
        expected = testing.reference(Scaled(x, expected[:, :4].float(), TOKENS), w)
    serial = run_chain(
        x, weights, start.clone(), torch.cuda.synchronize if on_gpu else lambda: None
    )
    assert testing.relative_error(serial, expected) <= testing.tolerance(torch.float32)
    if not on_gpu:
        return

    # Python launches too slowly for these kernels to overlap, but a graph does not.
    scales, graph = start.clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = run_chain(x, weights, scales, lambda: None)
    for _ in range(20):
        scales.copy_(start)
        graph.replay()
        assert torch.equal(bits(result), bits(serial))


@pytest.mark.gpu
@pytest.mark.parametrize("m", [8, 1000])
def test_back_to_back_accumulation(m):
    a, b = exact_pair(m, 256, 640, "cuda")
    out, graph = torch.zeros(m, 256, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(32):
            fp8gemm.matmul(a, b, out=out, accumulate=True)
    graph.replay()
    assert_equal(out, 32 * testing.reference(a, b))


@pytest.mark.gpu
@pytest.mark.parametrize("compiled_before", [False, True])
@pytest.mark.parametrize("b_strides", [(640, 1), (1, 256)], ids=["in-place", "via-workspace"])
def test_graph_replays_with_new_data(empty_cache, b_strides, compiled_before):
    a, b = exact_pair(83, 256, 640, "cuda")
    b = Scaled(restrided(b.data, b_strides), b.scale, WEIGHTS)
    if compiled_before:
        fp8gemm.matmul(a, b)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = fp8gemm.matmul(a, b)
    for _ in range(3):
        for old, new in zip((a, b), exact_pair(83, 256, 640, "cuda"), strict=True):
            old.data.copy_(new.data)
            old.scale.copy_(new.scale)
        graph.replay()
        assert_equal(result, testing.reference(a, b))


@pytest.mark.gpu
def test_runs_on_the_current_stream():
    a, b = exact_pair(83, 256, 640, "cuda")
    expected = 2 * testing.reference(a, b)
    out = fp8gemm.matmul(a, b)
    a.scale.mul_(1)  # Loads this kernel now; loading it below would synchronize.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        a.scale.mul_(2)
        fp8gemm.matmul(a, b, out=out)
    torch.cuda.synchronize()
    assert_equal(out, expected)
