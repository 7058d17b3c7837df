"""Weights that are declared constant are loaded early, and are still the right ones."""

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from support import TOKENS, WEIGHTS, assert_exact, exact_pair, grouped_pair, restrided


@pytest.mark.parametrize("m", [1, 40, 300])
@pytest.mark.parametrize("k", [0, 128, 2576])
def test_any_size(device, m, k):
    assert_exact(*exact_pair(m, 330, k, device), constant_weights=True)


@pytest.mark.hopper
@pytest.mark.parametrize(
    "fields",
    [
        "tile = [64, 32], stages = 2",
        "tile = [64, 32], stages = 16",
        "tile = [64, 32], cluster = [2, 1], stages = 3",
        "tile = [64, 32], swap = true, cluster = [1, 2]",
        "tile = [64, 32], swap = true, split_k = 8",
    ],
)
def test_schedules(device, fields):
    """There are more tiles than CTAs, and more steps than stages or fewer."""
    a, b = exact_pair(140, 330, 640, device)
    with fp8gemm.sm_limit(None if "split_k" in fields else 8):
        assert_exact(a, b, constant_weights=True, schedule=f"#fp8gemm.schedule<{fields}>")


def test_a_batch(device):
    assert_exact(*grouped_pair("batched", 3, 20, 200, 384, device), constant_weights=True)


def test_weights_that_the_call_itself_copies(device):
    for _ in range(20 if device.type == "cuda" else 1):
        a, b = exact_pair(4, 2048, 1024, device)
        by_columns = Scaled(restrided(b.data, (1, 2048)), b.scale, b.block)
        assert_exact(a, by_columns, constant_weights=True)


@pytest.mark.gpu
@pytest.mark.parametrize("constant_weights", [False, True])
def test_weights_that_were_just_quantized(constant_weights):
    """In a graph, so that the three kernels follow each other as closely as they can."""
    x, w = (torch.randn(rows, 2048, dtype=torch.bfloat16, device="cuda") for rows in (4, 4096))

    def layer():
        b, a = fp8gemm.quantize(w, block=WEIGHTS), fp8gemm.quantize(x, block=TOKENS)
        return a, b, fp8gemm.matmul(a, b, constant_weights=constant_weights)

    layer()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        a, b, result = layer()
    for _ in range(1000):
        w.normal_(), x.normal_()
        graph.replay()
        assert torch.equal(result, fp8gemm.matmul(a, b, constant_weights=constant_weights))
    assert testing.relative_error(result, testing.reference(a, b)) < 2e-3
