"""Grouped matmuls: the kinds of fault that other libraries have had, layouts and limits.

As in test_faults.py, a case with a value that can be worked out by hand also runs on random data.
"""

import pytest
import torch

import fp8gemm
from fp8gemm import Groups, Scaled, testing
from fp8gemm._ops import _plans, _result
from support import (
    TOKENS,
    WEIGHTS,
    assert_equal,
    assert_exact,
    bits,
    device_groups,
    gaussian,
    group_values,
    grouped_pair,
    guarded_matmul,
    integers,
    live_rows,
    ones,
    restrided,
    result_shape,
)

KINDS = ["counts", "ends", "row_ids", "masked", "along_k"]
ALL_KINDS = [*KINDS, "batched"]
INT32_MAX, INT64_MAX = 2**31 - 1, 2**63 - 1


@pytest.fixture(params=[ones, integers])
def make(request):
    return request.param


@pytest.fixture(autouse=True)
def _few_sms():
    """Gives each simulated CTA tiles of several groups."""
    with fp8gemm.simulator(sm_count=3):
        yield


def small_problem(kind, device, make=integers):
    """Three groups, of which the second is empty, and sizes that leave partial tiles."""
    sizes = [128, 0, 256] if kind == "along_k" else [70, 0, 9]
    m, k = {"counts": 83, "ends": 83, "row_ids": 140}.get(kind, 75), 400
    a, b = grouped_pair(kind, 3, m, 136, k, device, make)
    return a, b, device_groups(kind, group_values(kind, sizes, m), device)


@pytest.mark.hopper
@pytest.mark.parametrize("kind", ["counts", "ends", "row_ids", "masked"])
@pytest.mark.parametrize(("rows", "raster"), [(64, 16), (64, 3), (128, 16), (128, 1)])
def test_a_pivoting_cluster_covers_odd_and_even_numbers_of_tiles(device, kind, rows, raster):
    sizes = [rows + 1, 0, 5 * rows - 3, 7, 4 * rows, 3 * rows]
    m = max(sizes) if kind == "masked" else sum(size + -size % 128 for size in sizes)
    # The third column of tiles is partial, and the fourth lies outside.
    a, b = grouped_pair(kind, len(sizes), m, 136, 256, device)
    groups = device_groups(kind, group_values(kind, sizes, m), device)
    fields = f"tile = [{rows}, 64], cluster = [1, 2], pivot = true, raster = {raster}"
    assert_exact(a, b, groups=groups, schedule=f"#fp8gemm.schedule<{fields}>")


@pytest.mark.hopper
@pytest.mark.parametrize("m", [100, 256, 300, 640, 700])
@pytest.mark.parametrize("raster", [2, 3])
def test_a_cluster_pivots_without_groups_too(device, m, raster):
    a, b = integers(m, 384, TOKENS, device), integers(400, 384, WEIGHTS, device)
    fields = f"tile = [128, 160], cluster = [1, 2], pivot = true, raster = {raster}"
    options = {"schedule": f"#fp8gemm.schedule<{fields}>", "constant_weights": raster == 3}
    assert_exact(a, b, **options)


@pytest.mark.parametrize("kind", ["counts", "masked"])
@pytest.mark.parametrize("across", [16, 17, 33])
def test_a_cta_has_more_tiles_than_a_warp_has_lanes(device, kind, across):
    sizes = [129, 0, 5]
    a, b = grouped_pair(kind, len(sizes), 134, 16 * across, 128, device)
    groups = device_groups(kind, sizes, device)
    with fp8gemm.sm_limit(2):
        assert_exact(a, b, groups=groups, schedule="#fp8gemm.schedule<tile = [64, 16]>")


@pytest.mark.parametrize("dirt", [torch.nan, -1.0])
@pytest.mark.parametrize("kind", ["masked", "row_ids"])
def test_dirty_padding(device, make, kind, dirt):
    m = 128 if kind == "masked" else 384
    a, b = grouped_pair(kind, 4, m, 128, 256, device, make)
    groups = device_groups(kind, group_values(kind, [0, 1, 127, 128], m), device)
    live = live_rows(b, groups, a.data)
    bits(a.data)[~live] = -1
    a.scale[~live] = dirt
    result = assert_exact(a, b, groups=groups)
    assert make is not ones or bool((result[live] == 256).all())


@pytest.mark.parametrize("kind", ["counts", "along_k"])
def test_nan_stays_in_its_group(device, kind):
    sizes = [5, 7, 9] if kind == "counts" else [128, 128, 128]
    a, b = grouped_pair(kind, 3, 21, 64, 384, device)
    groups = device_groups(kind, sizes, device)
    expected = testing.reference(a, b, groups)
    middle = slice(5, 12) if kind == "counts" else 1
    expected[middle] = torch.nan
    if kind == "counts":
        bits(a.data)[middle], bits(b.data)[1] = -1, -1
        a.scale[middle], b.scale[1] = torch.nan, torch.nan
    else:
        bits(a.data)[:, 128:256], a.scale[:, 1] = -1, torch.nan
    result = guarded_matmul(a, b, groups=groups)
    torch.testing.assert_close(result, expected.bfloat16(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("initial", [None, 8.0], ids=["store", "accumulate"])
def test_empty_k_group(device, make, initial, dtype):
    sizes = [128, 0, 256, 0]
    a, b = grouped_pair("along_k", 4, 72, 136, 384, device, make)
    before = initial and torch.full((4, 72, 136), initial, device=device)
    result = assert_exact(
        a, b, dtype, initial=before, groups=device_groups("along_k", sizes, device)
    )
    for group, size in enumerate(sizes):
        if make is ones or size == 0:
            assert bool((result[group] == size + (initial or 0)).all())


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_empty_k_gives_zero(device, kind):
    a, b = grouped_pair(kind, 2, 8, 64, 0, device)
    sizes = [0, 0] if kind == "along_k" else [8, 0]
    groups = device_groups(kind, group_values(kind, sizes, 8), device)
    assert not assert_exact(a, b, groups=groups)[0].any()
    assert_exact(a, b, groups=groups, initial=torch.ones(result_shape(a, b, groups), device=device))


def test_rows_after_the_last_group(device, make, monkeypatch):
    a, b = grouped_pair("ends", 2, 512, 128, 128, device, make)
    groups = device_groups("ends", [128, 256], device)
    assert_exact(a, b, groups=groups)
    # Memory that happens to be zero would hide a row that nothing wrote.
    monkeypatch.setattr(torch, "empty", lambda size, **how: torch.ones(size, **how))
    result = fp8gemm.matmul(a, b, groups=groups)
    assert_equal(result, testing.reference(a, b, groups))
    assert not result[256:].any()


@pytest.mark.parametrize("out_dtype", [torch.bfloat16, torch.float8_e4m3fn], ids=str)
@pytest.mark.parametrize("listed", [False, True], ids=["tensor", "list"])
def test_masked_rows_of_a_new_result_are_zero(device, listed, out_dtype):
    a, b = grouped_pair("masked", 2, 8, 128, 128, device, ones)
    groups = Groups.masked([3, 5]) if listed else device_groups("masked", [3, 5], device)
    # Each result is spoilt and freed, so that the next one may get its memory.
    for _ in range(3):
        result = fp8gemm.matmul(a, b, groups=groups, out_dtype=out_dtype)
        for part in (result.data, result.scale) if isinstance(result, Scaled) else (result,):
            is_written = bits(part).ne(0).any(-1)
            assert is_written.tolist() == [[True] * n + [False] * (8 - n) for n in (3, 5)]
            bits(part).fill_(-1)
        del result, part


@pytest.mark.parametrize("kind", ["counts", "ends", "row_ids", "masked"])
@pytest.mark.parametrize(
    ("n", "out_dtype", "fields"),
    [
        (136, torch.bfloat16, None),
        (37, torch.float32, "tile = [128, 16], swap = true, split_k = 2"),
        (160, torch.float8_e4m3fn, None),
    ],
)
def test_the_kernel_itself_clears_the_rows_of_no_group(
    device, monkeypatch, kind, n, out_dtype, fields
):
    # There are more such rows than the lanes of three CTAs test at once.
    a, b = grouped_pair(kind, 3, 300, n, 256, device)
    groups = device_groups(kind, group_values(kind, [70, 0, 9], 300), device)
    options = {"out_dtype": out_dtype, "schedule": fields and f"#fp8gemm.schedule<{fields}>"}
    out = fp8gemm.matmul(a, b, groups=groups, **options)
    parts = (out.data, out.scale) if isinstance(out, Scaled) else (out,)
    expected = [bits(part).clone() for part in parts]
    for part in expected:
        part[~live_rows(b, groups, parts[0])] = 0
    for part in parts:
        bits(part).fill_(-1)
    monkeypatch.setattr(_plans, "_known", {})
    monkeypatch.setattr(_result, "allocate", lambda *_: out)
    monkeypatch.delattr(_result, "zero")
    monkeypatch.setattr(_plans, "remember", lambda *_, **__: None)
    assert fp8gemm.matmul(a, b, groups=groups, **options) is out
    assert all(map(torch.equal, map(bits, parts), expected))


@pytest.mark.parametrize("m", [0, 5])
def test_no_tokens(device, m):
    a, b = grouped_pair("counts", 4, m, 128, 128, device)
    result = fp8gemm.matmul(a, b, groups=device_groups("counts", [0] * 4, device))
    assert result.shape == (m, 128)
    assert not result.any()


@pytest.mark.parametrize("kind", ["counts", "ends"])
def test_unaligned_groups_equal_a_loop_over_experts(device, make, kind):
    sizes = [1, 0, 33, 127, 129]
    a, b = grouped_pair(kind, 5, 290, 136, 256, device, make)
    result = assert_exact(a, b, groups=device_groups(kind, group_values(kind, sizes, 290), device))
    parts = zip(a.data.split(sizes), a.scale.split(sizes), b.data, b.scale, strict=True)
    loop = [fp8gemm.matmul(Scaled(x, sx, TOKENS), Scaled(w, sw, WEIGHTS)) for x, sx, w, sw in parts]
    assert torch.equal(result, torch.cat(loop))


@pytest.mark.parametrize(
    ("dtype", "bad"),
    [(torch.int32, bad) for bad in (3, -2, INT32_MAX, -INT32_MAX - 1)]
    + [(torch.int64, bad) for bad in (2**32 + 1, -(2**32), INT64_MAX)],
    ids=str,
)
def test_ids_out_of_range_are_padding(device, dtype, bad):
    ids = [bad] * 128 + [2] * 50 + [bad] * 78 + [0] * 9 + [bad] * 3
    a, b = grouped_pair("row_ids", 3, len(ids), 64, 128, device)
    assert_exact(a, b, groups=device_groups("row_ids", ids, device, dtype))


@pytest.mark.parametrize("kind", KINDS)
def test_4096_groups_that_are_mostly_empty(device, kind):
    sizes = [0] * 4096
    for group, size in {0: 3, 31: 1, 32: 8, 1000: 2, 4095: 5}.items():
        sizes[group] = 128 if kind == "along_k" else size
    m, k = {"row_ids": (520, 32), "masked": (8, 32), "along_k": (8, 640)}.get(kind, (20, 32))
    a, b = grouped_pair(kind, 4096, m, 8, k, device)
    assert_exact(a, b, groups=device_groups(kind, group_values(kind, sizes, m), device))


def test_hundreds_of_groups_with_a_few_rows_each(device):
    sizes = torch.randint(0, 4, (300,)).tolist()
    a, b = grouped_pair("counts", 300, sum(sizes), 16, 32, device)
    assert_exact(a, b, groups=device_groups("counts", sizes, device))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_strided_group_values(device, kind, dtype):
    a, b, groups = small_problem(kind, device)
    values = restrided(groups.tensor.to(dtype), (3,), offset=1)
    assert_exact(a, b, groups=getattr(Groups, kind)(values))


def test_one_count_broadcast_to_every_group(device):
    a, b, _ = small_problem("counts", device)
    assert_exact(a, b, groups=Groups.counts(torch.tensor(27, device=device).expand(3)))


def stack_strides(tensor, row, column, gap=0):
    """These strides for each matrix, and `gap` elements between one matrix and the next."""
    rows, columns = tensor.shape[-2:]
    return (max(rows * row, columns * column) + gap, row, column)[-tensor.ndim :]


def interleaved_strides(tensor):
    """The groups vary faster than the rows, as in a transposed [rows, G, columns]."""
    columns = tensor.shape[-1]
    return (columns, len(tensor) * columns, 1) if tensor.ndim == 3 else (2 * columns, 1)


# Each gives strides and an offset.
LAYOUTS = {
    "padded": lambda x: (stack_strides(x, 448, 1, gap=64), 0),
    "transposed": lambda x: (stack_strides(x, 1, x.shape[-2]), 0),
    "unaligned-base": lambda x: (stack_strides(x, x.shape[-1], 1), 1),
    "unaligned-pitch": lambda x: (stack_strides(x, x.shape[-1] + 3, 1), 0),
    "unaligned-groups": lambda x: (stack_strides(x, x.shape[-1], 1, gap=1), 0),
    "interleaved": lambda x: (interleaved_strides(x), 0),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", ALL_KINDS)
def test_strided_operands_and_scales(device, kind, layout):
    *operands, groups = small_problem(kind, device)
    a, b = (
        Scaled(*(restrided(t, *LAYOUTS[layout](t)) for t in (x.data, x.scale)), x.block)
        for x in operands
    )
    assert_exact(a, b, groups=groups)


@pytest.mark.parametrize("accumulate", [False, True], ids=["store", "accumulate"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", ["counts", "masked", "along_k"])
def test_strided_results(device, kind, layout, accumulate):
    a, b, groups = small_problem(kind, device)
    initial = torch.randint(-99, 100, result_shape(a, b, groups)).to(device)
    strides, offset = LAYOUTS[layout](initial)
    dtype, initial = (torch.float32, initial) if accumulate else (torch.bfloat16, None)
    assert_exact(a, b, dtype, groups=groups, initial=initial, strides=strides, offset=offset)


@pytest.mark.parametrize("kind", ["counts", "batched"])
def test_weights_broadcast_to_every_group(device, kind):
    a, b, groups = small_problem(kind, device)
    shared = Scaled(b.data[:1].expand_as(b.data), b.scale[:1].expand_as(b.scale), b.block)
    assert_exact(a, shared, groups=groups)


@pytest.mark.parametrize("far", ["data", "scale", "out"])
def test_groups_that_are_over_4_gib_apart(device, far):
    """The host commits only the pages that are touched."""

    def spread(name, tensor):
        if name != far:
            return tensor
        strides = ((2**32 + 2**16) // tensor.itemsize, *tensor.stride()[1:])
        view = torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype, device=device)
        bits(view).copy_(bits(tensor))
        return view

    a, b = grouped_pair("masked", 2, 20, 64, 256, device)
    expected = testing.reference(a, b)
    b = Scaled(spread("data", b.data), b.scale, b.block)
    a = Scaled(a.data, spread("scale", a.scale), a.block)
    out = spread("out", torch.zeros(2, 20, 64, device=device))
    fp8gemm.matmul(a, b, groups=device_groups("masked", [20, 20], device), out=out)
    assert_equal(out, expected)


@pytest.mark.parametrize("expected_m", [0, 16, 100, 10**6])
def test_any_count_is_right_with_any_hint(device, expected_m):
    a, b = grouped_pair("masked", 3, 200, 64, 128, device)
    assert_exact(a, b, groups=device_groups("masked", [200, 1, 77], device, expected_m=expected_m))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_gaussian_data_is_within_the_contract(device, kind, dtype):
    a, b, groups = small_problem(kind, device, gaussian)
    result = guarded_matmul(a, b, dtype, groups=groups)
    live = live_rows(b, groups, result)
    error = testing.relative_error(result[live], testing.reference(a, b, groups)[live])
    assert error <= testing.tolerance(dtype)


@pytest.mark.parametrize("kind", KINDS)
def test_every_order_of_events_gives_the_same_bits(device, kind):
    a, b, groups = small_problem(kind, device, gaussian)
    first = guarded_matmul(a, b, torch.float32, groups=groups)
    for seed in range(1, 20 if device.type == "cuda" else 3):
        with fp8gemm.simulator(seed=seed):
            assert torch.equal(
                bits(guarded_matmul(a, b, torch.float32, groups=groups)), bits(first)
            )
