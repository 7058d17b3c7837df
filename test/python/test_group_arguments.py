"""What `Groups` and a grouped `matmul` accept, and how they refuse the rest."""

import pytest
import torch

import fp8gemm
from fp8gemm import Groups, Scaled, testing
from support import (
    E4M3,
    PER_ROW,
    PER_TENSOR,
    WEIGHTS,
    assert_equal,
    assert_exact,
    device_groups,
    grouped_pair,
    integers,
    result_shape,
)

G, M, N, K = 3, 8, 64, 256
INDICES = torch.zeros(G, dtype=torch.int32)

BAD_GROUPS = {
    "int16": (TypeError, "dtype of ends", lambda: Groups.ends(INDICES.short())),
    "matrix": (ValueError, "one dimension", lambda: Groups.counts(INDICES[None])),
    "number": (TypeError, "tensor or a list", lambda: Groups.counts(3)),
    "listed-float": (TypeError, r"counts\[1\] must be an int", lambda: Groups.counts([1, 2.0])),
    "listed-bool": (TypeError, "must be an int", lambda: Groups.counts([True])),
    "listed-tensors": (TypeError, "must be an int", lambda: Groups.counts(list(INDICES))),
    "negative": (ValueError, r"counts\[1\] must be from 0", lambda: Groups.counts([1, -1])),
    "huge": (ValueError, "must be from 0", lambda: Groups.masked([2**31])),
    "falling-ends": (ValueError, "must not decrease", lambda: Groups.ends([4, 3])),
    "negative-id": (ValueError, "must be from -1", lambda: Groups.row_ids([-2])),
    "unaligned-ids": (ValueError, "starts at row 2", lambda: Groups.row_ids([0, 0, 1])),
    "id-after-padding": (ValueError, "starts at row 2", lambda: Groups.row_ids([0, -1, 0])),
    "alignment": (ValueError, "multiple of 128", lambda: Groups.row_ids([0], alignment=64)),
    "unaligned-k": (ValueError, "multiple of 128", lambda: Groups.along_k([128, 64])),
    "negative-hint": (ValueError, "expected_m", lambda: Groups.masked([1], expected_m=-1)),
    "float-hint": (TypeError, "expected_m", lambda: Groups.masked([1], expected_m=1.5)),
}


@pytest.mark.parametrize("name", BAD_GROUPS)
def test_bad_groups(name):
    error, message, make = BAD_GROUPS[name]
    with pytest.raises(error, match=message):
        make()


def schedule(fields):
    return f"#fp8gemm.schedule<{fields}>"


# The kind of groups whose operands the call is given, and its keywords.
BAD_CALLS = {
    "bare-list": (TypeError, "must be a Groups", "counts", {"groups": [1, 2, 3]}),
    "floats": (TypeError, "i32 or i64", "counts", {"groups": Groups.counts(INDICES.float())}),
    "no-groups": (ValueError, "A must have rank 3 in a batch", "counts", {}),
    "masked-matrix": (
        ValueError,
        "A must have rank 3",
        "counts",
        {"groups": Groups.masked([0] * G)},
    ),
    "counted-stack": (
        ValueError,
        "A must have rank 2",
        "masked",
        {"groups": Groups.counts([0] * G)},
    ),
    "k-of-a-stack": (
        ValueError,
        "B must have rank 2",
        "counts",
        {"groups": Groups.along_k([0] * G)},
    ),
    "few-counts": (ValueError, "as many groups as B", "counts", {"groups": Groups.counts([1, 2])}),
    "few-ids": (ValueError, "id for each row", "counts", {"groups": Groups.row_ids([0] * G)}),
    "long-counts": (ValueError, "9, but M is 8", "counts", {"groups": Groups.counts([3] * G)}),
    "long-ends": (ValueError, "9, but M is 8", "counts", {"groups": Groups.ends([0, 0, 9])}),
    "long-slab": (ValueError, "9, but M is 8", "masked", {"groups": Groups.masked([0, 9, 0])}),
    "long-k": (ValueError, "but K is 256", "along_k", {"groups": Groups.along_k([128] * G)}),
    "large-id": (ValueError, "the id 3", "counts", {"groups": Groups.row_ids([G] * M)}),
    "too-many": (ValueError, "at most 4096", "along_k", {"groups": Groups.along_k([0] * 4097)}),
    "out-shape": (ValueError, r"\[2, 8, 64\]", "along_k", {"groups": Groups.along_k([0, 0])}),
    "elsewhere": (ValueError, "one device", "counts", {"groups": Groups.ends(INDICES.to("meta"))}),
    "other-g": (
        ValueError,
        "as many groups as A",
        "masked",
        {"b": torch.zeros(2, N, K, dtype=E4M3)},
    ),
    "tile-across-ids": (
        ValueError,
        "128",
        "counts",
        {"groups": Groups.row_ids([0] * M), "schedule": schedule("tile = [256, 64]")},
    ),
}


@pytest.mark.parametrize("name", BAD_CALLS)
def test_bad_call_writes_nothing(device, name):
    error, message, kind, keywords = BAD_CALLS[name]
    a, b = grouped_pair(kind, G, M, N, K, device)
    shape = (M, N) if kind == "counts" else (G, M, N)
    out = torch.full(shape, 7.0, dtype=torch.bfloat16, device=device)
    with pytest.raises(error, match=message):
        fp8gemm.matmul(**{"a": a, "b": b, "out": out} | keywords)
    assert bool((out == 7).all())


def test_result_must_not_overlap_the_groups_or_itself(device):
    a, b = grouped_pair("masked", G, M, N, K, device)
    out = torch.zeros(G, M, N, device=device)
    with pytest.raises(ValueError, match="shares memory"):
        fp8gemm.matmul(a, b, groups=Groups.masked(out.view(torch.int32)[2, 0, :G]), out=out)
    with pytest.raises(ValueError, match="overlap"):
        fp8gemm.matmul(a, b, out=out[:1].expand(G, M, N))


@pytest.mark.gpu
def test_counts_on_the_cpu_with_cuda_operands():
    with pytest.raises(ValueError, match="one device"):
        fp8gemm.matmul(*grouped_pair("counts", G, M, N, K, "cuda"), groups=Groups.counts(INDICES))


@pytest.mark.parametrize(
    ("data", "scale", "block"),
    [((G, N, K), (1, 2), WEIGHTS), ((G, N, K), (N,), PER_ROW), ((G, N, K), (2,), PER_TENSOR)],
)
def test_a_stack_needs_scales_for_each_group(data, scale, block):
    with pytest.raises(ValueError, match=r"scale of shape \[3, "):
        Scaled(torch.zeros(data, dtype=E4M3), torch.ones(scale), block)


@pytest.mark.parametrize("shape", [(), (1,), (G,), (G, 1), (G, 1, 1)], ids=str)
def test_short_scales_of_a_stack(device, shape):
    a, b = integers((G, M), K, PER_ROW, device), integers((G, N), K, None, device)
    scale = torch.tensor([2.0, 0.5, 4.0][: G if G in shape else 1], device=device)
    result = fp8gemm.matmul(
        Scaled(a.data, a.scale[..., 0], PER_ROW), Scaled(b, scale.view(shape), PER_TENSOR)
    )
    assert_equal(result, testing.reference(a, b) * scale.view(-1, 1, 1))


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("counts", [3, 0, 5]),
        ("counts", (3, 0, 4)),
        ("ends", [3, 3, 8]),
        ("ends", [3, 3, 7]),
        ("row_ids", [1] * 8),
        ("row_ids", [1] * 7 + [-1]),
        ("masked", [3, 0, 8]),
        ("along_k", [128, 0, 128]),
    ],
    ids=str,
)
def test_lists_and_allocated_results(device, monkeypatch, kind, values):
    a, b = grouped_pair(kind, G, M, N, K, device)
    groups = getattr(Groups, kind)(values)
    # Memory that happens to be zero would hide a row that nothing wrote.
    monkeypatch.setattr(torch, "empty", lambda size, **how: torch.ones(size, **how))
    result, expected = fp8gemm.matmul(a, b, groups=groups), testing.reference(a, b, groups)
    assert (result.shape, result.dtype) == (result_shape(a, b, groups), torch.bfloat16)
    assert_equal(result, expected)


@pytest.mark.parametrize("kind", ["counts", "ends", "masked", "batched", "along_k"])
def test_no_groups_need_no_kernel(device, empty_cache, compilations, kind):
    a, b = grouped_pair(kind, 0, M, N, K, device)
    result = fp8gemm.matmul(a, b, groups=device_groups(kind, [], device))
    assert result.shape == ((M, N) if kind in ("counts", "ends") else (0, M, N))
    assert not result.any()
    assert compilations == []


def test_new_sizes_compile_nothing(device, empty_cache, compilations):
    for counts in ([1, 2, 3], [0, 8, 0]):
        a, b = grouped_pair("counts", G, M, N, K, device)
        assert_exact(a, b, groups=device_groups("counts", counts, device))
    for counts in ([128, 0, 0], [256, 128, 384]):
        a, b = grouped_pair("along_k", G, M, N, sum(counts), device)
        assert_exact(a, b, groups=device_groups("along_k", counts, device))
    assert compilations == [M, M]


def test_hints_fall_into_few_buckets():
    hints = {Groups.masked(INDICES, expected_m=m)._grouping(G).expected_m for m in range(5000)}
    assert hints == {6, 12, 24, 48, 96, 192, None}
