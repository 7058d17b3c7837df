"""A matmul gathers the rows of A and scatters those of its result."""

import itertools
import random

import pytest
import torch

import fp8gemm
from fp8gemm import Groups, Scaled, testing
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import kernels_for
from fp8gemm._ops import _matmul
from randomized import targets_for
from support import (
    E4M3,
    E8M0,
    MXFP8,
    NAN_BYTE,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    among_nans,
    assert_equal,
    bits,
    device_groups,
    group_values,
    in_layout,
    integers,
    restrided,
)

BF16, F32 = torch.bfloat16, torch.float32


def gathered(a, ids):
    """The values of the rows that the ids name, in float64."""
    values = testing.dequantize(a)
    is_named = (ids >= 0) & (ids < len(values))
    return torch.where(is_named[:, None], values[ids * is_named], 0.0)


def random_ids(m, rows, device, dtype=torch.int32):
    """They repeat, and some name no row."""
    return torch.randint(-1, rows + 1, (m,), dtype=dtype).to(device)


def assert_scattered(out, memory, ids, expected, is_live=None):
    """Checks the rows that the ids name, and that nothing else was written."""
    is_named = (ids >= 0) & (ids < len(out))
    is_named = is_named if is_live is None else is_named & is_live.to(ids.device)
    rows = ids[is_named].long()
    assert_equal(out[rows], expected[is_named])
    bits(out)[rows] = -1
    assert bool((memory == NAN_BYTE).all()), "the kernel wrote a row that no id names"


@pytest.mark.parametrize("m", [3, 150])
@pytest.mark.parametrize(
    ("dtype", "block", "scale_dtype", "layout"),
    [
        (E4M3, TOKENS, F32, "plain"),
        (E4M3, PER_ROW, BF16, "plain"),
        (E4M3, PER_TENSOR, F32, "plain"),
        (E4M3, MXFP8, E8M0, "swizzled"),
        (BF16, None, None, "plain"),
    ],
    ids=str,
)
def test_each_kind_of_row_is_gathered(device, m, dtype, block, scale_dtype, layout):
    a = in_layout(integers(70, 400, block, device, dtype, scale_dtype), layout)
    b, ids = integers(200, 400, WEIGHTS, device), random_ids(m, 70, device)
    assert_equal(fp8gemm.matmul(a, b, gather=ids), testing.reference(gathered(a, ids), b))


@pytest.mark.parametrize("scale_dtype", [F32, BF16], ids=str)
def test_an_id_of_no_row_gives_zeros_beside_rows_of_nan(device, scale_dtype):
    a, b = integers(4, 256, TOKENS, device, E4M3, scale_dtype), integers(64, 256, WEIGHTS, device)
    ids = torch.tensor([-1, 4, 2**32 + 1, -(2**63), 2], device=device)
    expected = testing.reference(gathered(a, ids), b)
    for row in (0, 1, 3):
        bits(a.data)[row], a.scale[row] = -1, torch.nan
    assert_equal(fp8gemm.matmul(a, b, gather=restrided(ids, (3,))), expected)


def test_a_new_scattered_result_has_zeros_where_no_id_points(device):
    a, b = integers(5, 256, TOKENS, device), integers(64, 256, WEIGHTS, device)
    ids = torch.tensor([4, -1, 0, 5, 1], device=device)
    expected = gathered(testing.reference(a, b), torch.tensor([2, 4, -1, -1, 0], device=device))
    for _ in range(2):
        result = fp8gemm.matmul(a, b, scatter=ids)
        assert_equal(result, expected)
        result.fill_(torch.nan)


@pytest.mark.parametrize("m", [9, 140])
@pytest.mark.parametrize(
    "options",
    [{"epilogue": "softmax"}, {"epilogue": "swiglu", "out_dtype": E4M3}],
    ids=["softmax", "quantized"],
)
def test_epilogues_that_reduce_move_with_their_rows(device, m, options):
    a, b = integers(m, 128, TOKENS, device), integers(2304, 128, WEIGHTS, device)
    order = torch.randperm(m).to(device)
    options = options | {"batch_invariant": True}
    moved = fp8gemm.matmul(a, b, gather=order, scatter=order, **options)
    plain = fp8gemm.matmul(a, b, **options)
    assert torch.equal(testing.dequantize(moved), testing.dequantize(plain))


def test_one_graph_serves_all_counts_of_ids(device):
    a, b = integers(20, 256, TOKENS, device), integers(64, 256, WEIGHTS, device)
    torch._dynamo.reset()
    call = torch.compile(fp8gemm.matmul, fullgraph=True, dynamic=True)
    for m in (5, 7):
        ids, order = random_ids(m, 20, device), torch.randperm(m).to(device)
        with torch._dynamo.config.patch(error_on_recompile=True):
            result = call(a, b, gather=ids, scatter=order)
        assert_equal(result[order], testing.reference(gathered(a, ids), b))


def random_call(rng, device):
    rows, m = rng.randint(1, 200), rng.choice([rng.randint(1, 20), rng.randint(1, 400)])
    n, k = (rng.choice([1, 16, 16]) * rng.randint(1, most) for most in (24, 70))
    kind, count = rng.choice([None, "counts", "counts", "ends", "row_ids"]), rng.choice([2, 5, 40])
    a_block, b_block, scale_dtype = rng.choice(
        [(TOKENS, WEIGHTS, F32), (None, WEIGHTS, F32), (PER_ROW, PER_ROW, BF16)] * 2
        + [(MXFP8, MXFP8, E8M0), (TOKENS, WEIGHTS, E8M0)]
    )
    gathers, scatters = rng.choice([(True, False), (True, False), (False, True), (True, True)])
    a = integers(rows if gathers else m, k, a_block, device, E4M3 if a_block else BF16, scale_dtype)
    b = integers((count, n) if kind else n, k, b_block, device, E4M3, scale_dtype)
    bias = torch.randint(-4, 5, (1, m, n) if kind else (m, n)).float().to(device)
    options = {"bias": bias} if rng.random() < 0.3 else {}
    if kind:
        ends = [0, *sorted(rng.randint(0, m) for _ in range(count))]
        sizes = [end - start for start, end in itertools.pairwise(ends)]
        options["groups"] = device_groups(kind, group_values(kind, sizes, m), device)
    gather = (
        random_ids(m, rows, device, rng.choice([torch.int32, torch.int64])) if gathers else None
    )
    scatter = (torch.randperm(m + 9)[:m] - 2).to(device) if scatters else None
    return a, b, gather, scatter, options


def list_schedules(monkeypatch, call):
    """What the selector weighs for the matmul that `call` makes."""
    found = []

    def record(problem, tensors, target, m):
        found.extend(kernels_for(problem, device_for(tensors[0].device), target).schedules(m))

    with monkeypatch.context() as patch:
        patch.setattr(_matmul, "launch", record)
        call(None)
    return [candidate.schedule for candidate in found]


@pytest.mark.filterwarnings("ignore:(?s).*a kernel will be slow")
@pytest.mark.parametrize("seed", range(60))
def test_random_calls_with_random_schedules(device, monkeypatch, seed):
    rng = random.Random(seed)
    a, b, gather, scatter, options = random_call(rng, device)
    target = rng.choice(targets_for(device))
    expected = testing.reference(a if gather is None else gathered(a, gather), b, **options)
    m, n = expected.shape
    out, memory = among_nans((m + 5 * (scatter is not None), n), (n + 8, 1), BF16, device)

    def call(schedule):
        ids = {"gather": gather, "scatter": scatter}
        fp8gemm.matmul(a, b, out=out, schedule=schedule, target=target, **ids, **options)

    with fp8gemm.simulator(sm_count=rng.choice([4, 132]), seed=seed):
        schedules = list_schedules(monkeypatch, call)
        splits = [each for each in schedules if "split_k = 1," not in each]
        schedule = rng.choice(splits if splits and rng.random() < 0.3 else schedules)
        print(target, schedule)
        call(schedule)
    groups = options.get("groups")
    is_live = testing.row_groups(groups, len(b.data), m) >= 0 if groups else None
    rows = torch.arange(m, device=device) if scatter is None else scatter
    assert_scattered(out, memory, rows, expected, is_live)


A, B = integers(8, 256, TOKENS, "cpu"), integers(64, 256, WEIGHTS, "cpu")
STACK, IDS = integers((2, 64), 256, WEIGHTS, "cpu"), torch.arange(8)
BAD_CALLS = {
    "floats": ("ids must hold i32 or i64", {"gather": IDS.float()}),
    "matrix-of-ids": ("gather must have one dimension", {"gather": IDS[None]}),
    "list": ("scatter must be a tensor", {"scatter": [0]}),
    "too-few": ("an id for each row", {"scatter": IDS[:3]}),
    "short-out": (r"shape \[3, 64\]", {"gather": IDS[:3], "out": torch.ones(8, 64)}),
    "tall-blocks": ("scales for each row or for all", {"a": B, "gather": IDS}),
    "sparse": ("dense matrix", {"a": testing.compress(A), "gather": IDS}),
    "stack": ("a must be a matrix", {"a": STACK, "b": STACK, "gather": IDS}),
    "along-k": ("groups along K", {"gather": IDS, "groups": Groups.along_k([256])}),
    "no-rows": ("A that has rows", {"a": Scaled(A.data[:0], A.scale[:0], TOKENS), "gather": IDS}),
    "added": ("cannot accumulate", {"scatter": IDS, "out": torch.ones(8, 64), "accumulate": True}),
}


@pytest.mark.parametrize("name", BAD_CALLS)
def test_bad_call(name):
    message, change = BAD_CALLS[name]
    with pytest.raises((TypeError, ValueError), match=message):
        fp8gemm.matmul(**{"a": A, "b": B} | change)
