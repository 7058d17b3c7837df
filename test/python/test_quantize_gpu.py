"""Faults of the quantizers that only a GPU can show: threads, graphs and sizes of gigabytes."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import fp8gemm
from fp8gemm import Groups, Scaled, testing
from quantized import assert_quantized, padded_groups, values_of, varied
from support import PER_ROW, PER_TENSOR, TOKENS, WEIGHTS, bits

pytestmark = pytest.mark.gpu

GPU = torch.device("cuda")


def replay(step, change):
    """Captures `step`, calls `change`, and gives the result of a replay."""
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()
    change()
    graph.replay()
    torch.cuda.synchronize()
    return result


def test_the_first_call_on_a_new_thread(empty_cache):
    x = varied(64, 128, device=GPU)
    # The first thread also loads the kernel, and the second only launches it.
    for _ in range(2):
        with ThreadPoolExecutor(1) as pool:
            assert_quantized(pool.submit(fp8gemm.quantize, x).result(), values_of(x), TOKENS)


@pytest.mark.parametrize(
    ("block", "transpose"), [(TOKENS, False), (TOKENS, True), (PER_ROW, False)], ids=str
)
def test_offsets_past_32_bits(block, transpose):
    x = torch.randn(61682, 34816, dtype=torch.bfloat16, device=GPU)
    result = fp8gemm.quantize(x, block, transpose=transpose)
    source = x.T if transpose else x
    for start in (0, len(source) // 2 - 8, len(source) - 16):
        rows = slice(start, start + 16)
        part = Scaled(result.data[rows], result.scale[rows], block)
        assert_quantized(part, values_of(source[rows]), block)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("block", [TOKENS, WEIGHTS, PER_ROW, PER_TENSOR], ids=str)
def test_many_waves_give_the_same_bits(block, transpose):
    x = varied(4100, 7168, device=GPU)
    results = [fp8gemm.quantize(x, block, transpose=transpose) for _ in range(20)]
    assert_quantized(results[0], values_of(x.T if transpose else x), block)
    for result in results[1:]:
        assert torch.equal(bits(result.data), bits(results[0].data))
        assert torch.equal(result.scale, results[0].scale)


def test_a_graph_of_quantize_and_a_grouped_matmul():
    x = varied(512, 256, device=GPU)
    weights = fp8gemm.quantize(varied(4, 128, 256, device=GPU), WEIGHTS)
    counts = torch.tensor([128] * 4, dtype=torch.int32, device=GPU)

    def step():
        return fp8gemm.matmul(fp8gemm.quantize(x), weights, groups=Groups.counts(counts))

    def change():
        counts.copy_(torch.tensor([0, 384, 1, 0]))
        x.copy_(varied(512, 256, device=GPU))

    result = replay(step, change)
    assert torch.equal(bits(result), bits(step()))
    expected = testing.reference(fp8gemm.quantize(x), weights, Groups.counts(counts))
    assert testing.relative_error(result, expected) <= testing.tolerance(torch.bfloat16)


def test_a_graph_of_a_weight_gradient():
    x, dy = varied(512, 256, device=GPU), varied(512, 128, device=GPU)
    counts = torch.tensor([128] * 4, device=GPU)
    groups = Groups.counts(counts)

    def step():
        a, padded = fp8gemm.quantize(dy, transpose=True, groups=groups)
        b, _ = fp8gemm.quantize(x, transpose=True, groups=groups)
        return a, fp8gemm.matmul(a, b, groups=padded)

    a, result = replay(step, lambda: counts.copy_(torch.tensor([0, 384, 1, 0])))
    values, _ = padded_groups(values_of(dy), testing.group_spans(groups, 512))
    assert_quantized(a, values, TOKENS)
    assert torch.equal(bits(result), bits(step()[1]))


def test_a_graph_forgets_the_last_amax():
    x = varied(300, 256, device=GPU)
    result = replay(lambda: fp8gemm.quantize(x, PER_TENSOR), lambda: x.div_(8))
    assert_quantized(result, values_of(x), PER_TENSOR)


def test_a_graph_cannot_check_scales():
    x = fp8gemm.quantize(varied(8, 512, device=GPU))
    powers = Scaled(x.data, torch.ones_like(x.scale), TOKENS)

    def step():
        if torch.cuda.is_current_stream_capturing():
            with pytest.raises(ValueError, match="pass check=False"):
                fp8gemm.pack_scales(powers, scale_layout="packed")
        return fp8gemm.pack_scales(powers, scale_layout="packed", check=False)

    assert replay(step, lambda: powers.scale.fill_(0.5)).scale.tolist() == [[0x7E7E7E7E]] * 8


def test_a_matmul_sees_freshly_quantized_weights():
    x, w = varied(8, 2048, device=GPU), varied(2, 4096, 2048, device=GPU)

    def step(i):
        weights = fp8gemm.quantize(w[i % 2], WEIGHTS)
        return fp8gemm.matmul(fp8gemm.quantize(x), weights)

    # In a graph the kernels follow each other closely enough to overlap.
    results = replay(lambda: [step(i) for i in range(1000)], x.neg_)
    for i in range(2):
        weights, tokens = fp8gemm.quantize(w[i], WEIGHTS), fp8gemm.quantize(x)
        torch.cuda.synchronize()
        assert (bits(torch.stack(results[i::2])) == bits(fp8gemm.matmul(tokens, weights))).all()
