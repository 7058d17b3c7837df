"""Runs another compiler's PTX on the simulator.

Our compiler and our simulator could share a misreading of the ISA. Triton's kernels are proven on
the real chips, so a layout or a descriptor bit that the simulator has wrong gives a wrong result
here. The data is made of small integers and powers of two, so results are exact.
"""

import re

import pytest
import torch

import four_bit
import triton_kernels as kernels
from fp8gemm import Scaled, testing
from triton_program import Tiled, TritonProgram

E4M3, E5M2, INT8 = torch.float8_e4m3fn, torch.float8_e5m2, torch.int8
F16, BF16 = torch.float16, torch.bfloat16
HALVES = {F16: "f16", BF16: "bf16"}
SEEDS = range(8)

TMA_LOAD = "cp.async.bulk.tensor.2d.shared::cluster.global"
WARP_MMA = "mma.sync.aligned.m16n8k32.row.col."
SCALED_MMA = {
    100: "tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale",
    120: WARP_MMA + "kind::mxf8f6f4.block_scale.scale_vec::1X.f32.e4m3.e5m2.f32.ue8m0",
}


@pytest.fixture(autouse=True)
def _triton_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))


def operand(rows, k, dtype):
    if dtype in (INT8, F16, BF16):
        return torch.randint(-128, 128, (rows, k)).to(dtype)
    return torch.randint(-4, 5, (rows, k)).to(dtype)


def scales_for(values):
    """UE8M0 scales for each 32 of K, and the values that they stand for."""
    scales = torch.randint(125, 130, (len(values), values.shape[1] // 32), dtype=torch.uint8)
    return scales, values.double() * torch.exp2(scales.double() - 127).repeat_interleave(32, 1)


def result_for(a, b):
    dtype = torch.int32 if a.dtype == INT8 else torch.float32
    return torch.randint(-1000, 1000, (len(a), len(b))).to(dtype)


def check(program, programs, d, expected, instructions):
    for instruction in instructions:
        assert instruction in program.ptx, "this kernel no longer covers the instruction"
    before = d.clone()
    for seed in SEEDS:
        d.copy_(before)
        program.run(programs, seed)
        torch.testing.assert_close(d.double(), expected, rtol=0, atol=0)


@pytest.mark.parametrize("capability", [89, 120])
@pytest.mark.parametrize(
    ("a_type", "b_type", "form"),
    [
        (E4M3, E5M2, "f32.e4m3.e5m2.f32"),
        (E5M2, E4M3, "f32.e5m2.e4m3.f32"),
        (INT8, INT8, "satfinite.s32.s8.s8.s32"),
    ],
    ids=["e4m3", "e5m2", "int8"],
)
def test_mma_sync(capability, a_type, b_type, form):
    a, b = operand(128, 256, a_type), operand(64, 256, b_type)
    d = result_for(a, b)
    program = TritonProgram(kernels.dot, capability, [a, b, d], n=64, k=256, tile_m=64, tile_k=64)
    check(program, 2, d, a.double() @ b.double().T, [WARP_MMA + form, "ldmatrix", "cp.async.cg"])


def test_int8_on_sm_100():
    """Triton keeps int8 on mma.sync there."""
    a, b = operand(128, 256, INT8), operand(64, 256, INT8)
    d = result_for(a, b)
    program = TritonProgram(kernels.dot, 100, [a, b, d], n=64, k=256, tile_m=128, tile_k=128)
    check(program, 1, d, a.double() @ b.double().T, [WARP_MMA + "satfinite.s32.s8.s8.s32"])


@pytest.mark.parametrize(
    ("tile_m", "n", "tile_k", "shape"),
    [(64, 64, 64, "16x32bx2"), (128, 16, 32, "32x32b"), (128, 256, 128, "32x32b")],
)
def test_tcgen05_from_plain_loads(tile_m, n, tile_k, shape):
    a, b = operand(2 * tile_m, 256, E5M2), operand(n, 256, E4M3)
    d = result_for(a, b)
    # With more stages Triton uses cp.async, and omits the proxy fence that the ISA asks for.
    program = TritonProgram(
        kernels.dot, 100, [a, b, d], n=n, k=256, tile_m=tile_m, tile_k=tile_k, num_stages=1
    )
    instructions = ["tcgen05.mma.cta_group::1.kind::f8f6f4", f"tcgen05.ld.sync.aligned.{shape}"]
    check(program, 2, d, a.double() @ b.double().T, instructions)


@pytest.mark.parametrize(("capability", "tile_k"), [(100, 32), (100, 64), (100, 128), (120, 128)])
def test_tma(capability, tile_k):
    a, b = operand(250, 640, E4M3), operand(64, 640, E4M3)
    d = result_for(a, b)
    arguments = [Tiled(a, [128, tile_k]), Tiled(b, [64, tile_k]), Tiled(d, [128, 64])]
    program = TritonProgram(kernels.dot_by_tma, capability, arguments, k=640)
    instructions = [TMA_LOAD, "tcgen05.mma" if capability == 100 else WARP_MMA]
    check(program, 2, d, a.double() @ b.double().T, instructions)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_halves_by_mma_sync(dtype):
    a, b = operand(64, 128, dtype), operand(32, 128, dtype)
    d = result_for(a, b)
    program = TritonProgram(kernels.dot, 89, [a, b, d], n=32, k=128, tile_m=64, tile_k=32)
    instruction = f"mma.sync.aligned.m16n8k16.row.col.f32.{HALVES[dtype]}.{HALVES[dtype]}.f32"
    check(program, 1, d, a.double() @ b.double().T, [instruction])


@pytest.mark.parametrize("capability", [90, 100])
@pytest.mark.parametrize(("dtype", "tile_k"), [(BF16, 16), (F16, 32), (BF16, 64)], ids=str)
def test_halves_by_tma(capability, dtype, tile_k):
    a, b = operand(250, 320, dtype), operand(64, 320, dtype)
    d = result_for(a, b)
    arguments = [Tiled(a, [128, tile_k]), Tiled(b, [64, tile_k]), Tiled(d, [128, 64])]
    program = TritonProgram(kernels.dot_by_tma, capability, arguments, k=320)
    mma = {
        90: f"wgmma.mma_async.sync.aligned.m64n64k16.f32.{HALVES[dtype]}",
        100: "tcgen05.mma.cta_group::1.kind::f16",
    }
    check(program, 2, d, a.double() @ b.double().T, [TMA_LOAD, mma[capability]])


@pytest.mark.parametrize(("a_type", "b_type"), [(E4M3, F16), (INT8, BF16)], ids=str)
def test_wgmma_from_registers(a_type, b_type):
    a, b = operand(64, 256, a_type), operand(16, 256, b_type)
    d = result_for(a, b)
    program = TritonProgram(kernels.dot_of_converted, 90, [a, b, d], n=16, k=256, num_stages=1)
    assert re.search(r"wgmma\.mma_async\S* \{[^}]*\}, \{", program.ptx), "A is not in registers"
    check(program, 1, d, a.double() @ b.double().T, [f"m64n16k16.f32.{HALVES[b_type]}"])


@pytest.mark.parametrize(("capability", "n"), [(100, 128), (100, 256), (120, 64)])
def test_block_scales_from_registers(capability, n):
    a, b = operand(256, 256, E4M3), operand(n, 256, E5M2)
    (a_scales, exact_a), (b_scales, exact_b) = scales_for(a), scales_for(b)
    d = result_for(a, b)
    arguments = [a, b, a_scales, b_scales, d]
    program = TritonProgram(kernels.dot_scaled, capability, arguments, n=n, k=256, num_stages=1)
    check(program, 2, d, exact_a @ exact_b.T, [SCALED_MMA[capability]])


def scaled_operand(rows, k, form):
    """Triton's name for its elements, its data and scales, and the values that they stand for."""
    if form == "mxfp8":
        data = operand(rows, k, E4M3)
        return "e4m3", data, *scales_for(data)
    w = four_bit.codes(rows, k, form, "cpu")
    w = Scaled(w.data, w.scale, w.block, element=w.element)
    scales = w.scale.view(torch.uint8) if form == "mxfp4" else w.scale
    return "e2m1", w.data, scales, testing.dequantize(w)


@pytest.mark.parametrize(
    ("capability", "n", "a_form", "b_form", "kind"),
    [
        (100, 128, "mxfp4", "mxfp4", "kind::mxf4."),
        (100, 256, "nvfp4", "nvfp4", "kind::mxf4nvf4"),
        (100, 128, "mxfp8", "mxfp4", "kind::mxf8f6f4"),
        (100, 256, "mxfp4", "mxfp8", "kind::mxf8f6f4"),
        (120, 64, "mxfp4", "mxfp4", "scale_vec::2X"),
        (120, 64, "nvfp4", "nvfp4", "scale_vec::4X"),
    ],
)
def test_block_scales_of_4_bits(capability, n, a_form, b_form, kind):
    a_format, a, a_scales, exact_a = scaled_operand(128, 256, a_form)
    b_format, b, b_scales, exact_b = scaled_operand(n, 256, b_form)
    d = result_for(a, b)
    program = TritonProgram(
        kernels.dot_scaled_in_one_step,
        capability,
        [a, b, a_scales, b_scales, d],
        a_format=a_format,
        b_format=b_format,
        sizes=(n, a.shape[1], b.shape[1], a_scales.shape[1]),
    )
    check(program, 1, d, exact_a @ exact_b.T, [kind])


def in_tiles(scales, blocks):
    """The layout that tcgen05.cp takes: row r, step j is byte 16 (r % 32) + 4 (r // 32) + j."""
    tiles = scales.view(len(scales) // 128, 4, 32, -1, 4).permute(0, 3, 2, 1, 4).contiguous()
    return Tiled(tiles.view(1, *tiles.shape[:2], 2, 256), [1, blocks, 1, 2, 256])


@pytest.mark.parametrize(("capability", "n"), [(100, 128), (100, 256), (120, 128)])
def test_block_scales_by_tma(capability, n):
    a, b = operand(256, 640, E4M3), operand(n, 640, E5M2)
    (a_scales, exact_a), (b_scales, exact_b) = scales_for(a), scales_for(b)
    d = result_for(a, b)
    arguments = [
        Tiled(a, [128, 128]),
        Tiled(b, [n, 128]),
        in_tiles(a_scales, 1),
        in_tiles(b_scales, n // 128),
        Tiled(d, [128, n]),
    ]
    stages = 3 if capability == 100 else 2
    program = TritonProgram(
        kernels.dot_scaled_by_tma, capability, arguments, k=640, num_stages=stages
    )
    instructions = [TMA_LOAD, SCALED_MMA[capability]]
    if capability == 100:
        instructions.append("tcgen05.cp.cta_group::1.warpx4.32x128b")
    check(program, 2, d, exact_a @ exact_b.T, instructions)


@pytest.mark.parametrize(
    ("ctas", "m", "n", "dtype", "swizzle", "shape"),
    [
        (1, 128, 64, E4M3, 0, "16x256b"),
        (1, 64, 64, E4M3, 32, "16x256b"),
        (1, 128, 32, E5M2, 64, "16x128b"),
        (1, 128, 32, E4M3, 128, "16x64b"),
        (2, 256, 128, E4M3, 128, "16x256b"),
        (2, 256, 256, E5M2, 64, "32x32b"),
        (2, 128, 128, E4M3, 128, "32x32b"),
        (1, 64, 32, F16, 64, "16x256b"),
        (2, 256, 64, BF16, 128, "32x32b"),
    ],
    ids=str,
)
def test_tcgen05_forms(ctas, m, n, dtype, swizzle, shape):
    a, b = operand(m, 128, dtype), operand(n, 128, dtype)
    d = result_for(a, b)
    settings = {"m": m, "n": n, "k": 128, "swizzle": swizzle, "shape": shape, "num_ctas": ctas}
    program = TritonProgram(kernels.tcgen05_dot, 100, [a, b, d], **settings)
    instructions = [
        f"tcgen05.mma.cta_group::{ctas}.kind::{'f16' if dtype in HALVES else 'f8f6f4'}",
        f"tcgen05.st.sync.aligned.{shape}",
        f"tcgen05.ld.sync.aligned.{shape}",
    ]
    check(program, 1, d, d + a.double() @ b.double().T, instructions)


@pytest.mark.parametrize(
    ("columns", "swizzle", "shape"),
    [(4, 0, "128x128b"), (8, 32, "128x256b"), (32, 128, "128x256b")],
)
def test_tcgen05_copy(columns, swizzle, shape):
    a = torch.randint(-(2**31), 2**31, (128, columns), dtype=torch.int32)
    d = torch.zeros_like(a)
    program = TritonProgram(kernels.tcgen05_copy, 100, [a, d], columns=columns, swizzle=swizzle)
    check(program, 1, d, a.double(), [f"tcgen05.cp.cta_group::1.{shape}"])
