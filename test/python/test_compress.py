"""`fp8gemm.compress`, against plain PyTorch and against bytes that were worked out by hand."""

import math
from pathlib import Path

import pytest
import torch

import fp8gemm
from fp8gemm import Compressed, Scaled, testing
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import Kernels
from fp8gemm._core._quantizers import Compression
from fp8gemm._core._shapes import sparse_shapes
from fp8gemm._ops._launch import launch
from sparse import POSITION_PAIRS, assert_same, sparse_integers, two_of_four
from support import (
    E4M3,
    E5M2,
    E8M0,
    NAN_BYTE,
    TOKENS,
    WEIGHTS,
    among_nans,
    assert_exact,
    bits,
    gaussian,
    integers,
    restrided,
)

DTYPES = [E4M3, E5M2, torch.int8]
SHAPES = [(1, 1), (1, 4), (7, 6), (8, 128), (9, 131), (19, 644), (3, 10, 260)]


def random_bytes(shape, dtype, device):
    return torch.randint(256, shape, dtype=torch.uint8).view(dtype).to(device)


def matrix(rows, device, dtype=E4M3):
    return torch.tensor(rows, dtype=torch.float32).to(dtype).to(device)


def first_nibble(compressed):
    return int(compressed.metadata[0, 0]) & 0xF


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_any_bytes_are_pruned_like_the_reference(device, shape, dtype):
    x = random_bytes(shape, dtype, device)
    result = fp8gemm.compress(x, prune=True)
    assert_same(result, testing.compress(x))
    assert torch.equal(bits(result.decompress()), bits(testing.prune(x)))
    result.validate()


@pytest.mark.parametrize("dtype", DTYPES)
def test_pruning_keeps_the_largest_magnitudes(device, dtype):
    x = random_bytes((64, 256), dtype, device)
    pruned = fp8gemm.compress(x, prune=True).decompress()
    before, after = (
        each.double().abs().nan_to_num(2e9, 1e9).view(-1, 4).sort().values for each in (x, pruned)
    )
    assert torch.equal(after[:, 2:], before[:, 2:])
    assert not after[:, :2].any()


@pytest.mark.parametrize(
    ("four", "kept", "positions"),
    [
        ([0, 0, 0, 0], [0, 0], (0, 1)),
        ([5, 0, 0, 0], [5, 0], (0, 1)),
        ([0, 5, 0, 0], [0, 5], (0, 1)),
        ([0, 0, 5, 0], [0, 5], (0, 2)),
        ([0, 0, 0, -5], [0, -5], (0, 3)),
        ([-0.0, 3, -0.0, 5], [3, 5], (1, 3)),
        ([-0.0, -0.0, -0.0, -0.0], [0, 0], (0, 1)),
    ],
)
@pytest.mark.parametrize("dtype", DTYPES)
def test_fewer_than_two_non_zeros(device, dtype, four, kept, positions):
    result = fp8gemm.compress(matrix([four], device, dtype))
    assert torch.equal(bits(result.data), bits(matrix([kept], device, dtype)))
    assert first_nibble(result) == positions[0] | positions[1] << 2


@pytest.mark.parametrize(
    ("dtype", "four", "kept", "nibble"),
    [
        (E4M3, [1, 2, 3, 4], [3, 4], 0xE),
        (E4M3, [2, -2, 2, -2], [2, -2], 0x4),
        (E4M3, [448, 1, -448, math.nan], [448, math.nan], 0xC),
        (E5M2, [1, -math.inf, math.inf, math.nan], [-math.inf, math.nan], 0xD),
        (torch.int8, [127, -127, -128, 1], [127, -128], 0x8),
    ],
)
def test_ties_and_extremes(device, dtype, four, kept, nibble):
    result = fp8gemm.compress(matrix([four], device, dtype), prune=True)
    assert torch.equal(bits(result.data), bits(matrix([kept], device, dtype)))
    assert first_nibble(result) == nibble


def test_the_layout_of_the_metadata(device):
    rows, k = 11, 140
    choices = torch.randint(len(POSITION_PAIRS), (rows, k // 4)).tolist()
    x, expected = torch.zeros(rows, k), [[0x44] * 256 for _ in range(2)]
    for r, row in enumerate(choices):
        for column, choice in zip(range(0, k, 4), row, strict=True):
            first, second = POSITION_PAIRS[choice]
            x[r, column + first], x[r, column + second] = 1, 2
            byte = column // 128 * 128 + r % 8 * 16 + column % 128 // 8
            expected[r // 8][byte] ^= (0x4 ^ (first | second << 2)) << column % 8
    result = fp8gemm.compress(x.to(E4M3).to(device))
    assert result.metadata.tolist() == expected
    assert result.data.float().tolist() == [[1, 2] * (k // 4)] * rows


@pytest.mark.parametrize(
    ("strides", "offset"), [((1400, 140, 1), 0), ((1500, 1, 11), 0), ((1, 700, 3), 5)], ids=str
)
def test_any_strides(device, strides, offset):
    x = two_of_four(random_bytes((2, 10, 134), E4M3, device))
    assert_same(fp8gemm.compress(restrided(x, strides, offset)), testing.compress(x))


def test_a_broadcast_source(device):
    x = two_of_four(random_bytes((1, 40), E5M2, device)).expand(3, 9, 40)
    assert_same(fp8gemm.compress(x), testing.compress(x))


@pytest.mark.parametrize("shape", [(0, 8), (5, 0), (0, 5, 8), (2, 0, 8)], ids=str)
def test_empty(device, shape):
    result = fp8gemm.compress(random_bytes(shape, E4M3, device))
    assert result.decompress().shape == result.shape == shape
    assert_same(Compressed.from_state_dict(result.state_dict()), result)


@pytest.mark.parametrize("shape", [(9, 131), (2, 3, 6)], ids=str)
def test_the_kernel_writes_all_of_its_results_and_nothing_else(device, shape):
    x = two_of_four(random_bytes(shape, E4M3, device))
    shapes = (*sparse_shapes(shape), (*shape[:-1], 1))
    outputs = [
        among_nans(each, [3 * s for s in torch.empty(each).stride()], dtype, device)
        for each, dtype in zip(shapes, (E4M3, torch.uint8, torch.int32), strict=True)
    ]
    data, metadata, violations = (view for view, _ in outputs)
    violations.fill_(7)
    launch(Compression(E4M3, len(shape), prune=False), (x, data, metadata, violations), None)
    assert_same(Compressed(data, metadata, shape[-1]), testing.compress(x))
    assert bool((violations == -1).all())
    for view, memory in outputs:
        bits(view).fill_(-1)
        assert bool((memory == NAN_BYTE).all())


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dense_matrix_is_an_error(device, dtype):
    with pytest.raises(ValueError, match=r"not 2:4.* in row 0, columns 0 to 3; pass prune=True"):
        fp8gemm.compress(matrix([[1, 2, 3, 4]], device, dtype))


def test_nan_is_a_non_zero(device):
    assert fp8gemm.compress(matrix([[0, math.nan, 0, 1]], device)).data.float()[0, 0].isnan()
    with pytest.raises(ValueError, match="row 0, columns 4 to 7"):
        fp8gemm.compress(matrix([[0, 0, 0, 0, 1, math.nan, 0, 1]], device))


@pytest.mark.parametrize("column", [0, 4, 252, 256, 516, 700])
def test_the_error_names_the_first_violation(device, column):
    x = torch.zeros(3, 20, 703)
    x[1, 13, column:], x[1, 14:], x[2] = 1, 1, 1
    with pytest.raises(ValueError, match=f"in matrix 1, row 13, columns {column} to {column + 3};"):
        fp8gemm.compress(x.to(E4M3).to(device))


def test_without_the_check_a_dense_matrix_is_pruned(device):
    x = random_bytes((9, 40), E4M3, device)
    assert_same(fp8gemm.compress(x, check=False), testing.compress(x))


def test_scales_are_shared(device):
    x = two_of_four(gaussian(130, 200, WEIGHTS, device))
    result = fp8gemm.compress(x)
    assert result.scale is x.scale
    assert torch.equal(testing.dequantize(result), testing.dequantize(x))


@pytest.mark.parametrize("layout", ["packed", "swizzled"])
def test_other_scale_layouts_become_plain(device, layout):
    x = two_of_four(gaussian(130, 200, TOKENS, device, scale_dtype=E8M0))
    result = fp8gemm.compress(fp8gemm.pack_scales(x, scale_layout=layout))
    assert_same(result, testing.compress(x))


def test_a_matmul_need_not_copy_the_result(device):
    result = sparse_integers((2, 9), 100, None, device)
    for tensor in (result.data, result.metadata):
        assert (tensor.data_ptr() % 16, tensor.stride(0) % 16, tensor.stride(1) % 16) == (0, 0, 0)


@pytest.mark.parametrize("prune", [False, True])
@pytest.mark.hopper
def test_the_next_kernel_is_not_released_early(prune):
    ptx = Kernels(Compression(E4M3, 2, prune), device_for(torch.device("cpu"))).build(0).image
    assert b"griddepcontrol.wait" in ptx
    assert b"launch_dependents" not in ptx


def test_the_example(device):
    class Example:
        name = "compress"

        def to_mlir(self):
            return (Path(__file__).parents[2] / "examples/compress.mlir").read_text()

    x = two_of_four(random_bytes((5, 7168), E4M3, device))
    expected = testing.compress(x)
    data, metadata = (torch.empty_like(each) for each in (expected.data, expected.metadata))
    violations = torch.zeros(5, 1, dtype=torch.int32, device=device)
    launch(Example(), (x, data, metadata, violations), None)
    assert_same(Compressed(data, metadata, 7168), expected)
    assert violations.tolist() == [[-1]] * 5
    with pytest.raises(ValueError, match="the metadata must have 1 row for each 8"):
        launch(Example(), (x, data, metadata.repeat(2, 1), violations), None)


ZEROS = torch.zeros(8, 64).to(E4M3)


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        ([ZEROS], {}, TypeError, "x must be a Scaled or a tensor, not list"),
        (testing.compress(ZEROS), {}, TypeError, "not Compressed"),
        (ZEROS.float(), {}, TypeError, "source must hold .* 'f32'"),
        (ZEROS[0], {}, ValueError, "x must have two dimensions"),
        (ZEROS.to("meta"), {}, ValueError, "CUDA device or the CPU"),
        (Scaled(ZEROS, torch.ones(8, 2), (1, 32)), {}, ValueError, "use blocks of 64 or 128"),
        (ZEROS, {"prune": 1}, TypeError, "prune must be a bool"),
        (ZEROS, {"check": None}, TypeError, "check must be a bool"),
        (ZEROS, {"target": "sm_70"}, ValueError, "sm_70"),
        (ZEROS, {"target": "sm_80"}, ValueError, "sm_80"),
    ],
)
def test_bad_arguments(x, options, error, message):
    with pytest.raises(error, match=message):
        fp8gemm.compress(x, **options)


@pytest.mark.gpu
def test_a_graph_captures_it_only_without_the_check():
    a, b = integers(16, 256, None, "cuda"), two_of_four(integers(64, 256, None, "cuda"))
    out = assert_exact(a, fp8gemm.compress(b, check=False), torch.float32)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(ValueError, match="pass check=False"):
            fp8gemm.compress(b)
        fp8gemm.matmul(a, fp8gemm.compress(b, check=False), out=out)
    for _ in range(20):
        b.copy_(two_of_four(integers(64, 256, None, "cuda")))
        graph.replay()
        assert torch.equal(out.double(), testing.reference(a, b))


@pytest.mark.gpu
def test_offsets_past_32_bits():
    x = torch.zeros(3, 32768, 65536, dtype=torch.int8, device="cuda")
    x[2, -8:] = two_of_four(random_bytes((8, 65536), torch.int8, "cuda"))
    result = fp8gemm.compress(x)
    last = Compressed(result.data[2, -8:], result.metadata[2, -1:], 65536)
    assert_same(last, testing.compress(x[2, -8:]))
