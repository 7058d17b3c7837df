"""Kernels order their accesses across proxies and launches, and the simulator sees if not."""

import json
import re

import pytest
import torch

import fp8gemm
import randomized
from cases import RefusedError
from fp8gemm import Scaled
from fp8gemm._core import _devices, _kernels
from fp8gemm._ops import _plans
from sparse import two_of_four
from support import TOKENS, WEIGHTS, assert_exact, integers, restrided

FENCE = b"fence.proxy.async.shared::cta;"


def edited(artifact, image, **fields):
    """An artifact with another image, and a description that accepts it."""
    digest = 0xCBF29CE484222325
    for byte in image:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    description = json.loads(artifact.description) | fields | {"image_hash": f"{digest:016x}"}
    return artifact._replace(image=image, description=json.dumps(description).encode())


@pytest.fixture
def edit_on_load(monkeypatch):
    """A function that passes each artifact from now on through `edit`, on either device."""

    def install(edit):
        monkeypatch.setattr(_kernels, "_known", {})
        monkeypatch.setattr(_plans, "_known", {})
        for kind in (_devices.Simulator, _devices.Gpu):
            monkeypatch.setattr(
                kind, "load", lambda self, x, *rest, load=kind.load: load(self, edit(x), *rest)
            )

    return install


def tma_friendly(operand):
    """With the columns of its scales contiguous, so that TMA loads them."""
    return Scaled(operand.data, operand.scale.T.contiguous().T, operand.block)


def scaled_pair(b_block):
    a, b = (integers(64, 1024, block, "cpu") for block in (TOKENS, b_block))
    return tma_friendly(a), tma_friendly(b)


def plain_pair():
    return integers(64, 1024, None, "cpu"), integers(64, 1024, None, "cpu")


def sparse_pair():
    a, b = plain_pair()
    return a, fp8gemm.compress(two_of_four(b))


@pytest.mark.parametrize(
    ("target", "make", "fields"),
    [
        ("sm_120a", plain_pair, "tile = [64, 64]"),
        ("sm_90a", lambda: scaled_pair(WEIGHTS), "tile = [128, 64]"),
        ("sm_90a", lambda: scaled_pair(TOKENS), "tile = [128, 128]"),
        ("sm_90a", sparse_pair, "tile = [64, 64], swap = true"),
        ("sm_100a", lambda: scaled_pair(WEIGHTS), "tile = [128, 64]"),
    ],
    ids=["operands", "scales", "scales-of-both", "metadata", "scales-beside-tensor-memory"],
)
def test_a_stage_that_threads_read_needs_its_fence(edit_on_load, target, make, fields):
    a, b = make()
    options = {"target": target, "schedule": f"#fp8gemm.schedule<{fields}, stages = 2>"}
    assert_exact(a, b, **options)
    edit_on_load(lambda artifact: edited(artifact, artifact.image.replace(FENCE, b"")))
    with pytest.raises(RuntimeError, match=r"overwrites .* no fence\.proxy\.async after the read"):
        fp8gemm.matmul(a, b, **options)


@pytest.mark.parametrize("strides", [(504, 1), (1, 64)], ids=["unaligned", "by-columns"])
def test_a_copy_of_constant_weights_may_not_be_read_early(edit_on_load, strides):
    a, b = (integers(rows, 504, None, "cpu") for rows in (4, 64))
    b = restrided(b, strides)
    options = {"constant_weights": True, "target": "sm_90a"}
    assert_exact(a, b, **options)

    def assume_unwritten(artifact):
        text, count = re.subn(rb'"select\([^"]*, 1, 0\)"', b'"1"', artifact.description)
        assert count == 1
        return artifact._replace(description=text)

    edit_on_load(assume_unwritten)
    with pytest.raises(RuntimeError, match="reads what an earlier kernel may still write"):
        fp8gemm.matmul(a, b, **options)


def test_a_layer_may_not_read_the_groups_of_the_kernel_just_before_it_early(edit_on_load):
    x, ids = torch.ones(2, 128, dtype=torch.bfloat16), torch.zeros(2, 1, dtype=torch.int32)
    weights = [integers((2, rows), 128, None, "cpu") for rows in (256, 128)]

    def call(quantizes):
        fp8gemm.moe(x, *weights, ids, ids.float(), quantize_activations=quantizes, target="sm_90a")

    def assume_settled(artifact):
        text, count = re.subn(rb'"value": "or\([^"]*"', b'"value": "1"', artifact.description)
        assert count > 0
        return artifact._replace(description=text)

    edit_on_load(assume_settled)
    call(quantizes=True)  # The quantizer has waited for the sort.
    with pytest.raises(RuntimeError, match="reads what an earlier kernel may still write"):
        call(quantizes=False)


def test_operands_are_read_early_only_behind_a_kernel_that_repacks_scales(edit_on_load):
    a, b = integers(256, 8192, TOKENS, "cpu"), integers(32, 8192, WEIGHTS, "cpu")
    options = {"target": "sm_90a", "schedule": "#fp8gemm.schedule<tile = [128, 16]>"}

    def assume_settled(artifact):
        description = json.loads(artifact.description)
        *_, matmul = description["functions"][0]["variants"][0]["launches"]
        # Whether the scales were repacked follows from their strides.
        settled = re.compile(r"(and|or)\(.*arg1\.stride")
        asked = [each for each in matmul["parameters"] if settled.match(each.get("value", ""))]
        assert len(asked) == 2
        for each in asked:
            each["value"] = "1"
        return artifact._replace(description=json.dumps(description).encode())

    edit_on_load(assume_settled)
    with fp8gemm.simulator(sm_count=2):
        assert_exact(a, b, **options)
        with pytest.raises(RuntimeError, match="reads what an earlier kernel may still write"):
            fp8gemm.matmul(tma_friendly(a), b, **options)


def test_only_weights_that_are_declared_constant_may_be_read_early(edit_on_load):
    a, b = plain_pair()
    edit_on_load(
        lambda artifact: artifact._replace(
            description=re.sub(rb'"constant": ?true', b'"constant": false', artifact.description)
        )
    )
    assert_exact(a, b, target="sm_90a")
    with pytest.raises(RuntimeError, match="reads what an earlier kernel may still write"):
        fp8gemm.matmul(a, b, constant_weights=True, target="sm_90a")


# Blackwell widens a half as it adds, and Hopper needs two instructions for that.
MIXED_ADD = re.compile(rb"((?:add|sub)(?:\.rn)?)\.f32\.(b?f16)\s+(\S+), (\S+), (\S+);")
SCALED_MMA = rb"\.kind::mxf8f6f4\.block_scale\.scale_vec::1X(\S+)\.ue8m0 ([^;]*)"


class BlockScaledMmaError(Exception):
    """Hopper has nothing that could stand in for this instruction."""


def without_unit_scales(ptx):
    """Gives the plain form to each MMA whose scales are a register of ones."""

    def edit(kernel):
        for ones in re.findall(rb"mov\.b32\s+(%r\d+), 2139062143;", kernel):
            scales = rb", %s, \{0, 0\}" % ones
            kernel = re.sub(SCALED_MMA + 2 * scales, rb"\1 \2", kernel)
        return kernel

    return b".entry".join(map(edit, ptx.split(b".entry")))


@pytest.fixture
def sm_120a_on_hopper(edit_on_load):
    """Relabels sm_120a's PTX, so that its `mma.sync` and TMA meet on real hardware."""

    def relabel(artifact):
        image = without_unit_scales(artifact.image)
        if b".block_scale" in image:
            raise BlockScaledMmaError
        image = image.replace(b".target sm_120a", b".target sm_90a")
        image = MIXED_ADD.sub(
            rb"{ .reg .f32 wide; cvt.f32.\2 wide, \4; \1.f32 \3, wide, \5; }", image
        )
        return edited(artifact, image, target="sm_90a", compute_capability=90)

    edit_on_load(lambda x: relabel(x) if b".target sm_120a" in x.image else x)


@pytest.mark.hopper
@pytest.mark.usefixtures("sm_120a_on_hopper")
def test_sm_120a_runs_on_hopper_without_its_unit_scales(device):
    a, b = (integers(64, 256, block, device) for block in (TOKENS, WEIGHTS))
    assert_exact(a, b, target="sm_120a")


@pytest.mark.gpu
@pytest.mark.hopper
@pytest.mark.usefixtures("sm_120a_on_hopper")
@pytest.mark.parametrize("tile", ["[64, 64]", "[64, 32]"])
def test_sm_120a_with_few_stages_and_crowded_sms(tile):
    a, b = torch.randint(-128, 128, (2, 2048, 4096), dtype=torch.int8, device="cuda")
    expected = torch._int_mm(a, b.T)
    schedule = f"#fp8gemm.schedule<tile = {tile}, stages = 2, ctas_per_sm = 2>"
    for _ in range(500):
        result = fp8gemm.matmul(a, b, out_dtype=torch.int32, target="sm_120a", schedule=schedule)
        assert torch.equal(result, expected)


@pytest.mark.gpu
@pytest.mark.hopper
@pytest.mark.usefixtures("sm_120a_on_hopper")
@pytest.mark.filterwarnings("ignore:(?s).*a kernel will be slow")
@pytest.mark.parametrize("first", range(0, 256, 32))
def test_sm_120a_randomized(first):
    gpu, right = torch.device("cuda", 0), 0
    for seed in range(first, first + 32):
        case = randomized.make_case(seed, gpu, ("sm_120a",))
        print(case)
        try:
            case.run(gpu)
            right += 1
        except (RefusedError, BlockScaledMmaError) as error:
            print(repr(error))
    assert right >= 16
