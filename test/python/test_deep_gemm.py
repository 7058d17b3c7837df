"""`fp8gemm.deep_gemm`, against float64 and, on a GPU that has it, against DeepGEMM."""

import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest
import torch

import four_bit
import fp8gemm
from fp8gemm import Groups, deep_gemm, testing
from support import TOKENS, WEIGHTS, assert_equal, bits, gaussian, group_values, integers

N, K = 256, 512
ROW_IDS = group_values("row_ids", [100, 0, 129], 512)


def pair(operand):
    return operand.data, operand.scale


def nans(*shape, device, dtype=torch.bfloat16):
    return torch.full(shape, torch.nan, dtype=dtype, device=device)


def int32(values, device):
    return torch.tensor(values, dtype=torch.int32, device=device)


def dense(library, device, make):
    a, b = make(83, K, TOKENS, device), make(576, K, WEIGHTS, device)
    d = nans(83, 576, device=device)
    scale = library.get_mn_major_tma_aligned_tensor(by_columns(a.scale))
    library.fp8_gemm_nt((a.data, scale), pair(b), d)
    return d, testing.reference(a, b)


def accumulating(library, device, make):
    a, b = make(128, K, TOKENS, device), make(N, K, TOKENS, device)
    c = torch.randint(-9, 9, (128, N)).float().to(device)
    d = nans(128, N, device=device, dtype=torch.float32)
    operands = [(x.data, by_columns(x.scale)) for x in (a, b)]
    library.fp8_gemm_nt(*operands, d, c=c, recipe=(1, 1, 128))
    return d, testing.reference(a, b) + c


def contiguous(library, device, make):
    a, b = make(512, K, TOKENS, device), make((3, N), K, WEIGHTS, device)
    ids, d = int32(ROW_IDS, device), nans(512, N, device=device)
    bits(a.data)[ids < 0] = 0
    library.m_grouped_fp8_gemm_nt_contiguous((a.data, by_columns(a.scale)), pair(b), d, ids)
    # The last 128 rows are no group's padding, and DeepGEMM promises nothing about them.
    return d[:384], testing.reference(a, b, Groups.row_ids(ids))[:384]


def masked(library, device, make):
    a, b = make((3, 128), K, TOKENS, device), make((3, N), K, WEIGHTS, device)
    counts, d = int32([1, 0, 127], device), nans(3, 128, N, device=device)
    library.fp8_m_grouped_gemm_nt_masked((a.data, by_columns(a.scale)), pair(b), d, counts, 64)
    live = torch.arange(128, device=device) < counts[:, None]
    return d[live], testing.reference(a, b, Groups.masked(counts))[live]


def along_k(library, device, make):
    a, b, ks = make(128, K, TOKENS, device), make(N, K, TOKENS, device), [128, 0, 384]
    c = torch.randint(-9, 9, (3, 128, N)).float().to(device)
    expected = testing.reference(a, b, Groups.along_k(ks)) + c
    operands = [(flat_blocks(x.data, ks), by_columns(x.scale)) for x in (a, b)]
    library.k_grouped_fp8_gemm_nt_contiguous(*operands, c, ks, int32(ks, device), c)
    return c, expected


def flat_blocks(data, ks):
    return torch.cat([block.flatten() for block in bits(data).split(ks, dim=1)]).view(data.dtype)


def by_columns(scale):
    """This spares DeepGEMM from compiling a transpose."""
    return scale.mT.contiguous().mT


CALLS = [dense, accumulating, contiguous, masked, along_k]


@pytest.fixture
def real():
    return pytest.importorskip("deep_gemm")


@pytest.mark.parametrize("call", CALLS)
def test_calls_are_exact(device, call):
    assert_equal(*call(deep_gemm, device, integers))


@pytest.mark.gpu
@pytest.mark.parametrize("call", CALLS)
def test_calls_agree_with_deepgemm(real, call):
    torch.manual_seed(1)
    ours, _ = call(deep_gemm, "cuda", gaussian)
    torch.manual_seed(1)
    theirs, _ = call(real, "cuda", gaussian)
    # Each is within the tolerance of the exact result.
    assert testing.relative_error(ours, theirs.double()) <= 2 * testing.tolerance(ours.dtype)


@pytest.mark.gpu
def test_layouts_agree_with_deepgemm(real):
    # It compiles no kernel for these, since they are not contiguous.
    for shape in [(83, 5), (3, 6, 9)]:
        sf = by_columns(torch.exp2(torch.randint(-20, 20, shape).float()).cuda())
        sf[..., 2, 1] = 0
        mn, k, groups = shape[-2], 128 * shape[-1], shape[0] if len(shape) == 3 else None
        for name, arguments in {
            "get_mn_major_tma_aligned_tensor": (sf,),
            "get_mn_major_tma_aligned_packed_ue8m0_tensor": (sf,),
            "transform_sf_into_required_layout": (sf, mn, k, (1, 128, 128), groups, True),
        }.items():
            ours, theirs = (getattr(library, name)(*arguments) for library in (deep_gemm, real))
            torch.testing.assert_close(ours, theirs, rtol=0, atol=0, check_stride=True)
    assert deep_gemm.get_tma_aligned_size(83, 2) == real.get_tma_aligned_size(83, 2)
    assert deep_gemm.get_num_sms() == real.get_num_sms()
    # Only forks have a compile mode.
    own = {"install", "get_compile_mode", "set_compile_mode"}
    names = {name for name, each in vars(deep_gemm).items() if callable(each)} - own
    assert [name for name in names if not hasattr(real, name)] == []


def test_scales_are_stored_by_aligned_columns(device):
    sf = torch.rand(3, 83, 5, device=device)
    aligned = deep_gemm.get_mn_major_tma_aligned_tensor(sf)
    assert torch.equal(aligned, sf)
    assert aligned.stride() == (420, 1, 84)
    assert deep_gemm.get_mn_major_tma_aligned_tensor(aligned[1]).data_ptr() == aligned[1].data_ptr()
    assert [deep_gemm.get_tma_aligned_size(83, size) for size in (1, 2, 4)] == [96, 88, 84]


def test_scales_are_packed(device):
    sf = torch.tensor([[1, 2, 4, 8, 0.5], [0, 1, torch.nan, 2**-127, 1]], device=device)
    packed = deep_gemm.get_mn_major_tma_aligned_packed_ue8m0_tensor(sf)
    assert (packed.long() % 2**32).tolist() == [[0x8281807F, 0x7E], [0x00FF7F00, 0x7F]]
    assert (packed.dtype, packed.stride()) == (torch.int32, (1, 4))


@pytest.mark.parametrize("scale", [0.0123, -2.0, torch.inf, 2.0**-128])
def test_packing_refuses_other_scales(scale):
    with pytest.raises(ValueError, match="no power of two"):
        deep_gemm.get_mn_major_tma_aligned_packed_ue8m0_tensor(torch.tensor([[1, scale]]))


def test_the_padding_of_packed_scales_may_hold_anything(device):
    sf = torch.full((256, 4), 0.0123, device=device)
    sf[:100] = sf[128:130] = 1
    packed = deep_gemm.get_mn_major_tma_aligned_packed_ue8m0_tensor(sf, int32([100, 130], device))
    assert torch.equal(packed[:, 0] == 0x7F7F7F7F, sf[:, 0] == 1)


# A capture would fail if the check waited for the device.
CAPTURED_PACKING = """
import torch
from fp8gemm.deep_gemm import get_mn_major_tma_aligned_packed_ue8m0_tensor as pack

sf, graph = torch.ones(8, 4, device="cuda"), torch.cuda.CUDAGraph()
pack(sf)
with torch.cuda.graph(graph):
    pack(sf)
for scale in (0.5, 0.0123):
    sf[3, 1] = scale
    graph.replay()
    torch.cuda.synchronize()
    print("packed", scale, flush=True)
"""


@pytest.mark.gpu
def test_packing_other_scales_on_a_gpu_is_a_device_side_assertion():
    """It ends the CUDA context, so it needs a process of its own."""
    command, folder = [sys.executable, "-c", CAPTURED_PACKING], Path(fp8gemm.__file__).parents[1]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "packed 0.5" in result.stdout, result.stderr
    assert "packed 0.0123" not in result.stdout
    assert "device-side assert" in result.stderr


@pytest.mark.parametrize("scale", [0.0123, 0.0])
def test_the_transform_keeps_scales_that_cannot_be_packed(scale):
    a, b = integers(83, 256, TOKENS, "cpu"), integers(200, 256, WEIGHTS, "cpu")
    b.scale[1, 0] = scale
    d = nans(83, 200, device="cpu", dtype=torch.float32)
    with fp8gemm.simulator(target="sm_100a"):
        sfa = deep_gemm.transform_sf_into_required_layout(a.scale, 83, 256, (1, 128))
        sfb = deep_gemm.transform_sf_into_required_layout(b.scale, 200, 256, (128, 128))
        deep_gemm.fp8_gemm_nt((a.data, sfa), (b.data, sfb), d)
    assert torch.equal(sfb, b.scale)
    assert testing.relative_error(d, testing.reference(a, b)) <= testing.tolerance(d.dtype)


@pytest.mark.parametrize(("target", "dtype"), [("sm_90a", torch.float32), ("sm_100a", torch.int32)])
def test_transformed_scales_are_the_chips_and_give_the_same_product(target, dtype):
    a, b = integers(83, 640, TOKENS, "cpu"), integers(200, 640, WEIGHTS, "cpu")
    d = nans(83, 200, device="cpu")
    with fp8gemm.simulator(target=target):
        transform = deep_gemm.transform_sf_into_required_layout
        sfa = transform(sf=a.scale, mn=83, k=640, recipe=(1, 128, 128), is_sfa=True)
        sfb = transform(b.scale, 200, 640, (128, 128))
        assert transform(b.scale, 200, 640, (128, 128), disable_ue8m0_cast=True) is b.scale
        assert transform(sfa, 83, 640, (1, 128)) is sfa
        deep_gemm.fp8_gemm_nt((a.data, sfa), (b.data, sfb), d)
    assert sfa.dtype == sfb.dtype == dtype
    assert sfa.stride() == (1, 84)
    assert_equal(d, testing.reference(a, b))


def test_each_operand_may_have_its_own_recipe_and_require_grad(device):
    a, b = integers(5, K, (1, 32), device), integers(N, K, WEIGHTS, device)
    d = nans(5, N, device=device)
    expected = testing.reference(a, b)
    b.scale.requires_grad_()
    deep_gemm.fp8_gemm_nt(pair(a), pair(b), d, recipe_a=(1, 32), recipe_b=(128, 128))
    assert_equal(d, expected)


@pytest.mark.parametrize(
    "layout",
    [
        {"m_indices": ROW_IDS},
        {"grouped_layout": [100, 128, 257], "use_psum_layout": True},
        {"grouped_layout": [100, 100, 257], "use_psum_layout": True},
    ],
    ids=["ids", "ends", "repeated-end"],
)
def test_padding_is_zeroed_or_left_whatever_it_holds(device, layout):
    a, b = integers(512, K, TOKENS, device), integers((3, N), K, WEIGHTS, device)
    expected, padding = testing.reference(a, b, Groups.row_ids(ROW_IDS)), int32(ROW_IDS, device) < 0
    bits(a.data)[padding] = -1
    layout = {k: int32(v, device) if isinstance(v, list) else v for k, v in layout.items()}
    d = nans(512, N, device=device)
    call = deep_gemm.m_grouped_fp8_gemm_nt_contiguous
    call(pair(a), pair(b), d, ensure_zero_padding=False, **layout)
    assert torch.equal(d.isnan().any(1), padding & ("use_psum_layout" in layout))
    call(pair(a), pair(b), d, **layout)
    assert_equal(d, expected)


@pytest.mark.parametrize("ends", [[200, 100], [100, 120], [-1, 128], [100, 257]], ids=str)
def test_invalid_ends_are_refused(ends):
    a, b = integers(256, K, TOKENS, "cpu"), integers((2, N), K, WEIGHTS, "cpu")
    d = nans(256, N, device="cpu")
    with pytest.raises(ValueError, match="psum layout has a group that ends"):
        deep_gemm.m_grouped_fp8_gemm_nt_contiguous(
            pair(a), pair(b), d, int32(ends, "cpu"), use_psum_layout=True
        )
    assert d.isnan().all()


def test_the_two_forms_of_the_groups_along_k_must_agree():
    a, d = pair(integers(8, K, TOKENS, "cpu")), nans(2, 8, 8, device="cpu")
    with pytest.raises(ValueError, match="grouped_layout differs from ks_cpu"):
        deep_gemm.k_grouped_fp8_gemm_nt_contiguous(a, a, d, [128, 384], int32([384, 128], "cpu"))


def test_an_empty_k_gives_c_or_zeros(device):
    a, b = pair(integers(8, 0, TOKENS, device)), pair(integers(8, 0, TOKENS, device))
    c, d = torch.ones(8, 8, device=device), nans(8, 8, device=device, dtype=torch.float32)
    deep_gemm.fp8_gemm_nt(a, b, d, recipe=(1, 1, 128))
    assert not d.any()
    flat = [(data.flatten(), scale) for data, scale in (a, b)]
    deep_gemm.k_grouped_fp8_gemm_nt_contiguous(*flat, d[None], [0], int32([0], device), c[None])
    assert torch.equal(c, d)


def test_settings():
    count = deep_gemm.get_num_sms()
    with fp8gemm.sm_limit(None):
        deep_gemm.set_num_sms(8)
        assert deep_gemm.get_num_sms() == fp8gemm.get_sm_limit() == 8
        with pytest.raises(ValueError, match=f"has {count} SMs"):
            deep_gemm.set_num_sms(count + 1)
        deep_gemm.set_num_sms(0)
        assert (deep_gemm.get_num_sms(), fp8gemm.get_sm_limit()) == (count, None)
    for alignment in (256, 128):
        deep_gemm.set_mk_alignment_for_contiguous_layout(alignment)
        assert deep_gemm.get_mk_alignment_for_contiguous_layout() == alignment
    with pytest.raises(ValueError, match="multiple of 128"):
        deep_gemm.set_mk_alignment_for_contiguous_layout(64)
    for is_on in (True, False):
        deep_gemm.set_pdl(is_on)
        assert deep_gemm.get_pdl() is is_on


@pytest.mark.parametrize(
    ("error", "words", "change"),
    [
        (TypeError, "a must be a pair", {"a": torch.ones(2, K)}),
        (ValueError, "int8 data is FP4", {"b": (torch.ones(N, K // 2).char(), torch.ones(2, 4))}),
        (ValueError, "needs a scale of shape", {"recipe": (1, 1, 128)}),
        (TypeError, "recipe must be", {"recipe": (1, 128)}),
        (ValueError, "both recipe_a and recipe_b", {"recipe_a": (1, 128)}),
        (ValueError, "share K", {"a": pair(integers(8, 128, TOKENS, "cpu"))}),
        (ValueError, "c must have", {"c": torch.ones(1, N)}),
        (TypeError, "dtype of c", {"c": torch.ones(8, N).half()}),
    ],
)
def test_a_refused_call_leaves_d_alone(error, words, change):
    a, b, d = integers(8, K, TOKENS, "cpu"), integers(N, K, WEIGHTS, "cpu"), torch.zeros(8, N)
    with pytest.raises(error, match=words):
        deep_gemm.fp8_gemm_nt(**{"a": pair(a), "b": pair(b), "d": d, "c": d + 1} | change)
    assert not d.any()


@pytest.mark.parametrize("form", ["nn", "tn", "tt"])
def test_transposed_forms(device, form):
    a, b = integers(40, K, TOKENS, device), integers(N, K, WEIGHTS, device)
    operands = [
        tuple(each.T.contiguous() if is_transposed else each for each in pair(x))
        for x, is_transposed in ((a, form[0] == "t"), (b, form[1] == "n"))
    ]
    getattr(deep_gemm, f"fp8_fp4_gemm_{form}")(*operands, d := nans(40, N, device=device))
    assert_equal(d, testing.reference(a, b))


@pytest.mark.parametrize("is_packed", [False, True])
def test_fp4_weights(device, is_packed):
    a, b = integers(40, K, TOKENS, device), four_bit.codes(N, K, "mxfp4", device)
    scale, d = b.scale.float(), nans(40, N, device=device)
    if is_packed:
        scale = deep_gemm.utils.layout.get_mn_major_tma_aligned_packed_ue8m0_tensor(scale)
    weights = b.data.view(torch.int8), scale
    deep_gemm.fp8_fp4_gemm_nt(pair(a), weights, d, recipe_a=(1, 128), recipe_b=(1, 32))
    assert_equal(d, testing.reference(a, b))


@pytest.mark.parametrize("use_ue8m0", [False, True])
def test_the_casts_make_operands(device, use_ue8m0):
    x, w = torch.randn(40, K, device=device), torch.randn(N, K, device=device)
    a = deep_gemm.utils.per_token_cast_to_fp8(x, use_ue8m0, use_packed_ue8m0=use_ue8m0)
    b = deep_gemm.per_block_cast_to_fp8(w, use_ue8m0)
    assert all(each.is_contiguous() for each in (*a, *b))
    deep_gemm.fp8_gemm_nt(a, b, d := nans(40, N, device=device))
    assert testing.relative_error(d, x.double() @ w.double().T) <= 0.05


def test_a_warm_up_only_compiles(device, empty_cache, compilations):
    a, b = integers(512, K, TOKENS, device), integers((3, N), K, WEIGHTS, device)
    call, d = deep_gemm.m_grouped_fp8_gemm_nt_contiguous, nans(512, N, device=device)
    deep_gemm.set_compile_mode(1)
    try:
        call(pair(a), pair(b), d, int32([99, -7] * 256, device))
    finally:
        deep_gemm.set_compile_mode(0)
    assert d.isnan().all()
    count = len(compilations)
    call(pair(a), pair(b), d, int32(ROW_IDS, device))
    assert len(compilations) == count > 0


def test_sglang_gets_its_signals(device):
    a, b = integers((3, 128), K, TOKENS, device), integers((3, N), K, WEIGHTS, device)
    arguments = pair(a), pair(b), nans(3, 128, N, device=device), int32([1, 0, 127], device), 64
    signal = int32([0] * 6, device)
    rows, threshold = deep_gemm.fp8_m_grouped_gemm_nt_masked(
        *arguments, enable_overlap=True, signal=signal, max_block_n=256
    )
    assert signal.tolist() == [threshold] * (3 * 128 // rows)


def test_install_leaves_deepgemm_what_we_do_not_cover():
    module, calls = ModuleType("deep_gemm"), []
    names = "fp8_gemm_nt", "m_grouped_fp8_fp4_gemm_nt_contiguous", "bf16_gemm_nt", "set_num_sms"
    for name in names:
        setattr(module, name, lambda *_, name=name, **__: calls.append(name))
    module.get_mk_alignment_for_contiguous_layout = lambda: 32
    module.get_mn_major_tma_aligned_tensor = lambda scale: scale
    for _ in range(2):
        deep_gemm.install(module)
    assert_equal(*dense(module, "cpu", integers))
    assert not calls
    for name in names[:3]:
        getattr(module, name)(**{"alpha": 2} if name == "fp8_gemm_nt" else {})
    module.set_num_sms(2)
    assert fp8gemm.get_sm_limit() == 2
    module.set_num_sms(0)
    assert calls == [*names, "set_num_sms"]
