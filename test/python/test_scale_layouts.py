"""Scales for each row that TMA cannot copy: one warp loads them, or a kernel repacks them."""

import pytest
import torch

import fp8gemm
from cases import layer
from fp8gemm import Scaled, testing
from fp8gemm._core import _runtime
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import kernels_for
from fp8gemm._core._problem import Grouping
from fp8gemm._ops import _plans
from support import (
    E8M0,
    TOKENS,
    WEIGHTS,
    assert_equal,
    assert_exact,
    bits,
    device_groups,
    integers,
    restrided,
)

# A window holds up to 16 steps. K ends within one, and a K split starts within one.
K = 11 * 128 - 16
SCHEDULES = [
    "tile = [64, 8], swap = true",
    "tile = [64, 32], swap = true, split_k = 3",
    "tile = [64, 64]",
    "tile = [128, 256]",
    "tile = [192, 64], math_groups = 3",
    "tile = [256, 128]",
    "tile = [128, 64], tile_k = 64",
]


def by_rows(operand):
    """With NaN between the rows of scales, and no alignment."""
    scale = restrided(operand.scale, (operand.scale.shape[1] + 2, 1), offset=1)
    return Scaled(operand.data, scale, operand.block)


@pytest.mark.hopper
@pytest.mark.parametrize("fields", SCHEDULES)
@pytest.mark.parametrize("scale_dtype", [torch.float32, E8M0], ids=str)
def test_each_size_of_window(device, fields, scale_dtype):
    a = by_rows(integers(267, K, TOKENS, device, scale_dtype=scale_dtype))
    b = integers(40, K, WEIGHTS, device)
    with fp8gemm.sm_limit(None if "split_k" in fields else 2):
        assert_exact(a, b, schedule=f"#fp8gemm.schedule<{fields}>")


def in_words(operand, order):
    """Each row or each column of the scales starts at a word, with NaN between them."""
    if order == "packed":
        return fp8gemm.pack_scales(operand, scale_format="ue8m0", scale_layout="packed")
    rows, columns = operand.scale.shape
    strides = (columns + 4, 1) if order == "rows" else (1, rows // 4 * 4 + 4)
    return Scaled(operand.data, restrided(operand.scale, strides), operand.block)


@pytest.mark.hopper
@pytest.mark.parametrize("fields", SCHEDULES)
@pytest.mark.parametrize(
    ("order", "rows"), [("rows", 259), ("columns", 259), ("columns", 132), ("packed", 131)]
)
def test_ue8m0_scales_that_load_in_words(device, fields, order, rows):
    k = 20 * 128 - 16
    a = in_words(integers(rows, k, TOKENS, device, scale_dtype=E8M0), order)
    assert_exact(a, integers(16, k, WEIGHTS, device), schedule=f"#fp8gemm.schedule<{fields}>")


@pytest.mark.hopper
@pytest.mark.parametrize("fields", SCHEDULES[1:4])
@pytest.mark.parametrize("order", ["rows", "columns"])
def test_groups_start_within_a_word(device, fields, order):
    a = in_words(integers(210, 1536, TOKENS, device, scale_dtype=E8M0), order)
    b, groups = (
        integers((3, 24), 1536, WEIGHTS, device),
        device_groups("counts", [3, 141, 66], device),
    )
    result = fp8gemm.matmul(a, b, groups=groups, schedule=f"#fp8gemm.schedule<{fields}>")
    assert_equal(result, testing.reference(a, b, groups))


@pytest.mark.hopper
@pytest.mark.parametrize("fields", SCHEDULES[1:4])
@pytest.mark.parametrize("order", ["rows", "columns", "packed"])
def test_gathered_rows_load_their_own_words(device, fields, order):
    plain = integers(90, 2560, TOKENS, device, scale_dtype=E8M0)
    # An id that names no row must not get this scale.
    bits(plain.scale)[-1] = -1
    b, ids = integers(16, 2560, WEIGHTS, device), torch.randint(-9, 89, [140]).to(device)
    schedule = f"#fp8gemm.schedule<{fields}>"
    result = fp8gemm.matmul(in_words(plain, order), b, gather=ids, schedule=schedule)
    assert_equal(result, testing.reference(plain, b)[ids.clamp(min=0)] * (ids >= 0)[:, None])


@pytest.mark.parametrize("order", ["rows", "columns", "packed"])
def test_each_byte_of_a_word_keeps_every_ue8m0_value(device, order):
    """Row i has the byte i for one step, and the other steps multiply zeros."""
    steps = torch.arange(256) // 2 % 4
    is_own = steps[:, None] == torch.arange(4)
    codes = torch.where(is_own, torch.arange(256)[:, None], 127).to(torch.uint8)
    data = is_own[:, :, None] & (torch.arange(128) == 0)
    e4m3 = torch.float8_e4m3fn
    a = Scaled(data.flatten(1).to(device, e4m3), codes.view(E8M0).to(device), TOKENS)
    b = torch.ones(8, 512, device=device).to(e4m3)
    result = fp8gemm.matmul(in_words(a, order), b, out_dtype=torch.float32)
    expected = torch.arange(256).to(torch.uint8).view(E8M0).float()[:, None].expand(-1, 8)
    torch.testing.assert_close(result.cpu(), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("scale_dtype", [torch.float32, torch.bfloat16], ids=str)
def test_both_operands_have_scales_by_rows(device, scale_dtype):
    a, b = (by_rows(integers(n, K, TOKENS, device, scale_dtype=scale_dtype)) for n in (130, 150))
    assert_exact(a, b)


@pytest.mark.hopper
@pytest.mark.parametrize("fields", SCHEDULES[:4])
@pytest.mark.parametrize("gathers", [False, True])
def test_groups_start_at_any_row(device, fields, gathers):
    a = by_rows(integers(210, K, TOKENS, device, scale_dtype=torch.bfloat16))
    b = integers((3, 24), K, WEIGHTS, device)
    groups, schedule = device_groups("counts", [3, 141, 66], device), f"#fp8gemm.schedule<{fields}>"
    ids = torch.randint(-5, 215, [210]).to(device) if gathers else torch.arange(210, device=device)
    result = fp8gemm.matmul(a, b, groups=groups, gather=ids if gathers else None, schedule=schedule)
    rows = ids.clamp(0, 209)
    taken = Scaled(bits(a.data)[rows].view(a.data.dtype), a.scale[rows], a.block)
    assert_equal(result, testing.reference(taken, b, groups) * (ids == rows)[:, None])


@pytest.mark.hopper
@pytest.mark.parametrize("rows", [300, (2, 150)], ids=str)
def test_only_a_long_matmul_repacks_f32_scales_and_only_if_they_lie_apart(device, rows):
    a = integers(rows, K, TOKENS, device)
    b = integers(40 if rows == 300 else (2, 40), K, WEIGHTS, device)
    schedule = "#fp8gemm.schedule<tile = [128, 16]>"

    def count_workspace_bytes(a, sms):
        with fp8gemm.sm_limit(sms):
            out = assert_exact(a, b, schedule=schedule)
            problem = layer(TOKENS, WEIGHTS, 40, K, schedule=schedule)
            problem = problem._replace(grouping=Grouping("batched", 2) if out.ndim == 3 else None)
            arguments = _runtime.pack([a.data, a.scale, b.data, b.scale, out])
            return kernels_for(problem, device_for(device), None).select(arguments, 300)[1]

    assert count_workspace_bytes(a, 2) >= a.scale.nbytes
    assert count_workspace_bytes(a, 8) == 0
    assert count_workspace_bytes(fp8gemm.pack_scales(a), 2) == 0


@pytest.mark.gpu
def test_operands_that_skip_the_wait_come_from_the_quantizer_just_before():
    """It lets the repacking kernel start early, which in turn lets the matmul."""
    xs = torch.randn(8, 2048, 4096, dtype=torch.bfloat16, device="cuda")
    b = fp8gemm.quantize(xs[0], WEIGHTS)
    expected = torch.stack([fp8gemm.matmul(fp8gemm.quantize(x), b) for x in xs])
    by_rows = [fp8gemm.quantize(x).scale.contiguous() for x in xs]
    outs = torch.empty_like(expected)

    def run():
        # Each call's data takes the memory of the last one's.
        for x, scale, out in zip(xs, by_rows, outs, strict=True):
            fp8gemm.matmul(Scaled(fp8gemm.quantize(x).data, scale, TOKENS), b, out=out)

    run()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        run()
    for _ in range(50):
        outs.zero_()
        graph.replay()
        assert torch.equal(outs, expected)


@pytest.mark.hopper
def test_a_caller_may_pass_no_workspace_for_that(device, monkeypatch):
    launch, sizes = _runtime.Function.launch, []

    def launch_without(function, arguments, workspace, stream):
        sizes.append(workspace.nbytes)
        launch(function, arguments, None, stream)

    monkeypatch.setattr(_runtime.Function, "launch", launch_without)
    monkeypatch.setattr(_plans, "_known", {})
    a, b = integers(300, K, TOKENS, device), integers(40, K, WEIGHTS, device)
    with fp8gemm.sm_limit(2):
        assert_exact(a, b, schedule="#fp8gemm.schedule<tile = [128, 16]>")
        assert sizes[0] >= a.scale.nbytes
        unaligned = Scaled(restrided(a.data, (K + 1, 1)), a.scale, a.block)
        with pytest.raises(ValueError, match="workspace"):
            fp8gemm.matmul(unaligned, b, schedule="#fp8gemm.schedule<tile = [128, 16]>")
