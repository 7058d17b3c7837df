"""Faults of grouped matmuls that only a GPU can show: races, graphs and sizes of gigabytes."""

import pytest
import torch

import fp8gemm
from bench.operands import gaussian_operand
from fp8gemm import Groups, Scaled, testing
from support import (
    E4M3,
    TOKENS,
    WEIGHTS,
    assert_equal,
    bits,
    device_groups,
    gaussian,
    group_values,
    grouped_pair,
    integers,
)

pytestmark = pytest.mark.gpu

KINDS = ["counts", "ends", "row_ids", "masked", "along_k"]
GPU = torch.device("cuda")

# Lets the next kernel start at once, and writes what that one reads only 5 ms later.
LATE_WRITER = r"""
extern "C" __global__ void write_late(int *destination, const int *source) {
  asm volatile("griddepcontrol.launch_dependents;");
  for (long long start = clock64(); clock64() - start < 10000000;) {
  }
  destination[threadIdx.x] = source[threadIdx.x];
}
"""


def routing(kind, sizes, m):
    """The values for these sizes, which are rounded up to 128 along K."""
    if kind == "along_k":
        sizes = [-(-size // 128) * 128 for size in sizes]
    return torch.tensor(group_values(kind, sizes, m), dtype=torch.int32, device=GPU)


def test_no_race_at_a_group_switch():
    a, b = grouped_pair("along_k", 8, 768, 2048, 1024, GPU, gaussian)
    groups = device_groups("along_k", [128] * 8, GPU)

    def run():
        out = torch.zeros(8, 768, 2048, device=GPU)
        return fp8gemm.matmul(a, b, groups=groups, out=out, accumulate=True)

    first = run()
    error = testing.relative_error(first, testing.reference(a, b, groups))
    assert error <= testing.tolerance(torch.float32)
    assert not torch.stack([(bits(run()) != bits(first)).any() for _ in range(100)]).any()


@pytest.mark.parametrize("sizes", [[128, 0, 0, 0] * 32, [4096] * 128], ids=["in-all", "each"])
def test_128_groups_along_a_k_of_4096(sizes):
    a, b = (gaussian_operand((rows, sum(sizes)), TOKENS, GPU) for rows in (2048, 768))
    result = fp8gemm.matmul(a, b, groups=Groups.along_k(sizes), out_dtype=torch.float32)
    blocks = [size // 128 for size in sizes]
    a_parts, b_parts = (
        [
            Scaled(*part, TOKENS)
            for part in zip(x.data.split(sizes, 1), x.scale.split(blocks, 1), strict=True)
        ]
        for x in (a, b)
    )
    for actual, left, right in zip(result, a_parts, b_parts, strict=True):
        error = testing.relative_error(actual, testing.reference(left, right))
        assert error <= testing.tolerance(torch.float32)


@pytest.fixture(scope="module")
def write_late():
    if not hasattr(torch.cuda, "_compile_kernel"):
        pytest.skip("needs PyTorch 2.8 or later, to compile a kernel")
    return torch.cuda._compile_kernel(LATE_WRITER, "write_late")


@pytest.mark.parametrize("kind", KINDS)
def test_groups_are_read_after_the_dependency_wait(write_late, kind):
    a, b = grouped_pair(kind, 2, 256, 128, 256, GPU)
    values, new_values = routing(kind, [0, 0], 256), routing(kind, [128, 5], 256)
    groups = getattr(Groups, kind)(values)
    out = fp8gemm.matmul(a, b, groups=groups).zero_()
    write_late(grid=(1, 1, 1), block=(len(values), 1, 1), args=[values, new_values])
    fp8gemm.matmul(a, b, groups=groups, out=out)
    assert torch.equal(values, new_values)
    assert_equal(out, testing.reference(a, b, groups))


@pytest.mark.parametrize("kind", KINDS)
def test_a_graph_replays_with_new_routing(kind):
    a, b = grouped_pair(kind, 4, 512, 256, 512, GPU, gaussian)
    groups = getattr(Groups, kind)(routing(kind, [128] * 4, 512))
    out = fp8gemm.matmul(a, b, groups=groups)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        # A result that we allocate must be zeroed again by each replay.
        replayed = fp8gemm.matmul(a, b, groups=groups)
    graph.replay()
    groups.tensor.copy_(routing(kind, [0, 384, 1, 0], 512))
    graph.replay()
    eager = fp8gemm.matmul(a, b, groups=groups, out=torch.zeros_like(out))
    assert torch.equal(bits(replayed), bits(eager))
    error = testing.relative_error(eager, testing.reference(a, b, groups))
    assert error <= testing.tolerance(eager.dtype)


def test_a_graph_cannot_capture_a_list():
    a, b = grouped_pair("counts", 2, 8, 64, 128, GPU)
    marker = torch.zeros(1, device=GPU)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        marker.add_(1)  # PyTorch warns about an empty graph.
        with pytest.raises(ValueError, match="cannot capture a list"):
            fp8gemm.matmul(a, b, groups=Groups.counts([3, 5]))


@pytest.mark.parametrize("listed", [False, True], ids=["tensor", "list"])
@pytest.mark.parametrize("kind", KINDS)
def test_no_call_waits_for_the_gpu(kind, listed):
    a, b = grouped_pair(kind, 2, 256, 128, 256, GPU)
    values = routing(kind, [128, 5], 256)
    groups = getattr(Groups, kind)(values.tolist() if listed else values)
    fp8gemm.matmul(a, b, groups=groups)
    torch.cuda.synchronize()
    torch.cuda._sleep(200_000_000)
    asleep = torch.cuda.current_stream().record_event()
    fp8gemm.matmul(a, b, groups=groups)
    assert not asleep.query()


def test_experts_past_32_bit_offsets_use_their_own_weights():
    experts, sizes = [86, 171, 255], [70, 130, 3]
    a, used = integers(203, 6144, TOKENS, GPU), gaussian_operand((3, 4096, 6144), WEIGHTS, GPU)
    weights = torch.full((256, 4096, 6144), -1, dtype=torch.int8, device=GPU)
    scales = torch.full((256, 32, 48), torch.nan, device=GPU)
    counts = torch.zeros(256, dtype=torch.int64, device=GPU)
    for expert, size, data, scale in zip(experts, sizes, used.data, used.scale, strict=True):
        weights[expert], scales[expert], counts[expert] = bits(data), scale, size
    result = fp8gemm.matmul(a, Scaled(weights.view(E4M3), scales), groups=Groups.counts(counts))
    expected = testing.reference(a, used, Groups.counts(sizes))
    assert testing.relative_error(result, expected) <= testing.tolerance(result.dtype)


@pytest.mark.parametrize("kind", KINDS)
def test_many_tiles_on_every_sm(kind):
    sizes = torch.randint(0, 400, (24,)).tolist()
    sizes[5] = sizes[6] = 0
    m = 400 if kind in ("masked", "along_k") else 24 * 512
    k = 24 * 512 if kind == "along_k" else 512
    a, b = grouped_pair(kind, 24, m, 1096, k, GPU)
    groups = getattr(Groups, kind)(routing(kind, sizes, m))
    expected = testing.reference(a, b, groups)
    out = torch.zeros_like(expected, dtype=torch.bfloat16)
    assert_equal(fp8gemm.matmul(a, b, groups=groups, out=out), expected)
