"""What `fp8gemm-lower-to-linalg` gives computes what PyTorch does, under mlir-runner."""

import math

import pytest
import torch

import four_bit
import fp8gemm
import quantized
import upstream
from fp8gemm import Groups, Scaled, testing
from fp8gemm._ops import _moe
from fp8gemm._ops._prepare import repack
from sparse import two_of_four
from support import E4M3, E8M0, TOKENS, bits, group_values, integers, scale_shape, stacked_rows

pytestmark = upstream.required

E5M2, BF16, F32, I8 = torch.float8_e5m2, torch.bfloat16, torch.float32, torch.int8
SUBTRACT = """epilogue {
^bb0(%x: f32, %y: f32):
  %z = arith.subf %x, %y : f32
  fp8gemm.yield %z : f32
}"""
GATE = """epilogue {
^bb0(%gate: f32, %up: f32, %offset: f32):
  %x = math.absf %gate : f32
  %z = math.fma %x, %up, %offset : f32
  fp8gemm.yield %z : f32
}"""


def assert_call_comes_back(source):
    """An op that lowers to a call is raised exactly, whatever clean-up comes between."""
    lowered = upstream.fp8_opt(source, "--fp8gemm-lower-to-linalg")
    if "call @" not in lowered:
        return
    for passes in ([], ["--cse"], ["--canonicalize"], ["--canonicalize", "--cse"]):
        cleaned = upstream.pipe(lowered, upstream.llvm_prefix() / "bin/mlir-opt", *passes)
        assert upstream.fp8_opt(cleaned, "--fp8gemm-raise-linalg") == upstream.fp8_opt(source)


@pytest.fixture(params=["static", "dynamic"])
def run(request, tmp_path):
    """Runs one op. In its text `%x` is the tensor passed as x, and `!x` is that tensor's type."""

    def type_of(tensor):
        # Only a static size of 1 is broadcast.
        sizes = [n if n == 1 or request.param == "static" else "?" for n in tensor.shape]
        return upstream.tensor_type(sizes, upstream.NAMES[tensor.dtype])

    def run(op, results, **tensors):
        aliases = "".join(f"!{name} = {type_of(tensor)}\n" for name, tensor in tensors.items())
        arguments = ", ".join(f"%{name}: !{name}" for name in tensors)
        types = ", ".join(f"!{name}" for name in results)
        values = ", ".join(f"%r#{i}" for i in range(len(results)))
        source = f"""{aliases}func.func @f({arguments}) -> ({types}) {{
            %r:{len(results)} = fp8gemm.{op}
            return {values} : {types}
        }}"""
        assert_call_comes_back(source)
        return upstream.run(source, "f", list(tensors.values()), tmp_path)

    return run


def block_text(block, layout="plain"):
    return f"block = [{block[0] or '*'}, {block[1] or '*'}], {layout}"


def matmul(a, b, clauses="outs(%d)", types="-> !d"):
    """The text of a matmul of two `Scaled`, and its tensors."""
    left, right = (block_text(x.block, x.scale_layout) for x in (a, b))
    text = f"matmul %a scale(%sa, {left}), %b scale(%sb, {right}) {clauses}"
    return f"{text} : !a, !sa, !b, !sb {types}", {
        "a": a.data,
        "sa": a.scale,
        "b": b.data,
        "sb": b.scale,
    }


def small(*shape, dtype=F32):
    return torch.randint(-9, 10, shape).to(dtype)


def assert_bits(actual, expected):
    assert actual.dtype == expected.dtype
    torch.testing.assert_close(bits(actual), bits(expected), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("stack", "dtype", "a_block", "b_block", "scale_dtype", "result"),
    [
        ((), E4M3, (1, 128), (32, 64), F32, BF16),
        ((2,), E5M2, (None, 32), (1, None), E8M0, F32),
        ((), I8, (1, None), (32, None), BF16, torch.float16),
        ((), I8, (1, 64), (None, None), F32, F32),
    ],
)
def test_scales_and_accumulation(run, stack, dtype, a_block, b_block, scale_dtype, result):
    a = integers((*stack, 3), 150, a_block, "cpu", dtype, scale_dtype)
    b = integers((*stack, 35), 150, b_block, "cpu", dtype, scale_dtype)
    d = small(*stack, 3, 35, dtype=result)
    op, tensors = matmul(a, b, "outs(%d) accumulate")
    [actual] = run(op, ["d"], **tensors, d=d)
    assert torch.equal(actual, (testing.reference(a, b) + d).to(result))


def test_exact_integers(run):
    a, b = (torch.randint(-128, -100, (rows, 2001), dtype=I8) for rows in (2, 3))
    d = small(2, 3, dtype=torch.int32)
    [actual] = run("matmul %a, %b outs(%d) : !a, !b -> !d", ["d"], a=a, b=b, d=d)
    assert torch.equal(actual, a.int() @ b.int().T)


def test_gating_and_softmax(run):
    a, b = integers(3, 40, TOKENS, "cpu"), integers(10, 40, (1, None), "cpu")
    a = Scaled(a.data, a.scale / 32, TOKENS)
    bias, d = torch.randn(1, 5).to(BF16), torch.randn(3, 5)
    op, tensors = matmul(a, b, "ins(%i) outs(%d) gated softmax accumulate", f", !i -> !d {GATE}")
    [actual] = run(op, ["d"], **tensors, i=bias, d=d)
    gate, up = testing.reference(a, b).chunk(2, dim=1)
    torch.testing.assert_close(actual, ((gate.abs() * up + bias).softmax(1) + d).float())


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [("counts", E4M3), ("ends", I8), ("row_ids", E4M3), ("masked", I8), ("along_k", E4M3)],
)
def test_groups(run, kind, dtype):
    m, k = (131 if kind == "row_ids" else 7), (400 if kind == "along_k" else 8)
    sizes = [128, 0, 256] if kind == "along_k" else [3, 0, 2]
    values = torch.tensor(group_values(kind, sizes, m), dtype=torch.int32)
    groups, block = getattr(Groups, kind)(values), (1, None) if dtype is I8 else TOKENS
    a, b = (integers(rows, k, block, "cpu", dtype) for rows in stacked_rows(kind, 3, m, 4))
    bias = small(3, 1, 4)
    expected = testing.reference(a, b, groups, epilogue=lambda x: x - bias)
    d = small(*expected.shape)
    if kind != "along_k":
        expected = torch.where(testing.row_groups(groups, 3, m)[..., None] < 0, d, expected)
    clauses = f"groups({kind} %g) ins(%i) outs(%d)"
    op, tensors = matmul(a, b, clauses, f", !g, !i -> !d {SUBTRACT}")
    [actual] = run(op, ["d"], **tensors, g=values, i=bias, d=d)
    assert torch.equal(actual, expected.float())


def test_zero_padding_clears_a_result_and_its_scales(run):
    a, b = (integers(rows, 8, TOKENS, "cpu") for rows in stacked_rows("counts", 2, 7, 4))
    counts = torch.tensor([3, 2], dtype=torch.int32)
    expected = fp8gemm.matmul(
        a, b, groups=Groups.counts(counts), out_dtype=E4M3, out_scale_format="ue8m0"
    )
    clauses = "groups(counts %g) outs(%d scale(%s, block = [1, 128])) zero_padding"
    op, tensors = matmul(a, b, clauses, ", !g -> !d, !s")
    d, s = small(7, 4, dtype=E4M3), torch.ones(7, 1).to(E8M0)
    data, scale = run(op, ["d", "s"], **tensors, g=counts, d=d, s=s)
    assert_bits(data, expected.data)
    assert_bits(scale, expected.scale)


def test_gathered_and_scattered_rows(run):
    a, b = integers(4, 150, TOKENS, "cpu", scale_dtype=E8M0), integers((2, 3), 150, TOKENS, "cpu")
    ids = {"from": torch.tensor([3, -1, 3, 0, 1]), "to": torch.tensor([5, 0, 9, 2, 4]).int()}
    counts, d = torch.tensor([1, 3]), small(6, 3)
    clauses = "groups(counts %g) gather(%from) scatter(%to) outs(%d)"
    op, tensors = matmul(a, b, clauses, ", !g, !from, !to -> !d")
    [actual] = run(op, ["d"], **tensors, g=counts, **ids, d=d)
    rows, weights = testing.dequantize(a), testing.dequantize(b)
    d[5], d[0], d[2] = weights[0] @ rows[3], 0, weights[1] @ rows[0]
    assert torch.equal(actual, d)


def test_a_layer_of_experts(tmp_path):
    x, gate_up, down = (
        small(3, 40, dtype=BF16),
        *(integers((2, rows), k, TOKENS, "cpu") for rows, k in ((12, 40), (40, 6))),
    )
    ids, weights = torch.tensor([[0, 2], [-1, 3], [1, 0]]), small(3, 2)
    weights[1] = torch.nan
    options = {"gate_up_bias": small(2, 12), "down_bias": small(2, 40, dtype=BF16)}
    options |= {"expert_map": torch.tensor([1, -1, 0])}
    sources = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_moe, "launch", lambda layer, *_: sources.append(layer.to_mlir()))
        fp8gemm.moe(x, gate_up, down, ids, weights, out=small(3, 40), **options)
    assert_call_comes_back(sources[0])
    tensors = [x, gate_up.data, gate_up.scale, down.data, down.scale, ids, weights]
    [actual] = upstream.run(
        sources[0], "moe", [*tensors, *options.values(), small(3, 40)], tmp_path
    )
    expected = testing.moe_reference(x, gate_up, down, ids, weights, **options)
    assert testing.relative_error(actual, expected) < 1e-6


def test_groups_are_clamped(run):
    a, b, d = small(5, 8, dtype=I8), small(3, 4, 8, dtype=I8), small(5, 4, dtype=torch.int32)
    op = "matmul %a, %b groups(counts %g) outs(%d) accumulate : !a, !b, !g -> !d"
    [actual] = run(op, ["d"], a=a, b=b, g=torch.tensor([-4, 2, 2**63 - 1]), d=d)
    assert torch.equal(
        actual, d + torch.cat([a[:2].int() @ b[1].int().T, a[2:].int() @ b[2].int().T])
    )


@pytest.mark.parametrize("dtype", [E4M3, I8])
def test_compress_and_multiply(run, dtype):
    dense = two_of_four(small(11, 150, dtype=dtype))
    dense[4, 40:44] = dense[4, 80:84] = torch.tensor([1, -3, 2, -2]).to(dtype)
    expected = testing.compress(dense)
    outputs = {
        "b": torch.zeros_like(expected.data),
        "e": torch.zeros_like(expected.metadata, dtype=I8),
        "v": torch.zeros(11, 1, dtype=torch.int32),
    }
    op = "compress %x outs(%b, %e, %v) : !x -> !b, !e, !v"
    b, e, violations = run(op, list(outputs), x=dense, **outputs)
    assert_bits(b, expected.data)
    assert_bits(e, expected.metadata.view(I8))
    assert violations.flatten().tolist() == [-1] * 4 + [40] + [-1] * 6

    a = small(2, 150, dtype=dtype)
    op = "matmul %a, %b sparse(%e) outs(%d) : !a, !b, !e -> !d"
    [actual] = run(op, ["d"], a=a, b=b, e=e, d=small(2, 11))
    assert torch.equal(actual, a.float() @ testing.prune(dense).float().T)


@pytest.mark.parametrize("layout", ["packed", "swizzled"])
def test_pack_and_multiply(run, layout):
    a, b = integers(2, 150, (1, 32), "cpu", E4M3, E8M0), integers(131, 150, (64, 32), "cpu")
    shape, dtype = ((131, 2), torch.int32) if layout == "packed" else ((2, 1024), E8M0)
    blank = torch.full((*shape, dtype.itemsize), 77, dtype=torch.uint8).view(dtype).squeeze(-1)
    op = f"pack_scales %b scale(%s, {block_text(b.block)}) outs(%p, {block_text((1, 32), layout)})"
    [words] = run(f"{op} : !b, !s -> !p", ["p"], b=b.data, s=b.scale, p=blank)
    packed = Scaled(b.data, words, (1, 32), layout)
    assert torch.equal(testing.dequantize(packed), testing.dequantize(b))
    assert (words.view(torch.uint8) != 77).sum() == 131 * 5

    op, tensors = matmul(a, packed)
    [actual] = run(op, ["d"], **tensors, d=small(2, 131))
    assert torch.equal(actual, testing.reference(a, b).float())


def test_inexact_scales_become_nan(run):
    scales = torch.tensor([[4.0], [3.0], [0.0], [-1.0], [2.0**-127], [math.inf]])
    op = "pack_scales %b scale(%s, block = [1, *]) outs(%p, block = [1, *]) : !b, !s -> !p"
    [actual] = run(op, ["p"], b=small(6, 4, dtype=E4M3), s=scales, p=torch.ones(6, 1).to(E8M0))
    assert actual.view(torch.uint8).flatten().tolist() == [129, 255, 255, 255, 0, 255]


def destination(shape, block, dtype=E4M3, scale_dtype=F32):
    scale = torch.ones(scale_shape(shape[:-1], shape[-1], block)).to(scale_dtype)
    return {"q": torch.ones(shape).to(dtype), "s": scale}


@pytest.mark.parametrize(
    ("block", "dtype", "scale_dtype"), [((32, 64), E4M3, F32), ((1, None), I8, E8M0)]
)
def test_quantize_a_stack(run, block, dtype, scale_dtype):
    x, y = (quantized.varied(70, 35, device="cpu") for _ in range(2))
    op = f"quantize %x, %y transpose outs(%q scale(%s, {block_text(block)})) : !x -> !q, !s"
    results = run(op, ["q", "s"], x=x, y=y, **destination((2, 35, 70), block, dtype, scale_dtype))
    values, scale_format = quantized.values_of([x, y]).mT, "ue8m0" if scale_dtype is E8M0 else None
    quantized.assert_quantized(Scaled(*results, block), values, block, dtype, scale_format)


def test_quantize_groups(run):
    x, counts = testing.quantize(torch.randn(9, 5), TOKENS), [2, 0, 6]
    spans = testing.group_spans(Groups.counts(counts), 9)
    values, padded = quantized.padded_groups(quantized.values_of(x), spans)
    op = """quantize %x scale(%sx, block = [1, 128]) transpose groups(counts %g)
        outs(%q scale(%s, block = [1, 128]), %p) : !x, !sx, !g -> !q, !s, !p"""
    outputs = destination(tuple(values.shape), TOKENS) | {"p": torch.zeros(3, dtype=torch.int32)}
    *results, p = run(op, list(outputs), x=x.data, sx=x.scale, g=torch.tensor(counts), **outputs)
    quantized.assert_quantized(Scaled(*results, TOKENS), values, TOKENS)
    assert p.tolist() == padded


def test_quantized_result(run):
    a, b = integers(3, 40, TOKENS, "cpu"), integers(50, 40, TOKENS, "cpu")
    op, tensors = matmul(a, b, "outs(%q scale(%s, block = [1, 32]))", "-> !q, !s")
    results = run(op, ["q", "s"], **tensors, **destination((3, 50), (1, 32)))
    quantized.assert_quantized(Scaled(*results, (1, 32)), testing.reference(a, b).float(), (1, 32))


def packed_text(name, w):
    """How an op names a 4-bit operand, its types and its tensors."""
    tensors = {name: w.data.view(I8), f"s{name}": w.scale}
    text = f"%{name} as {'i4' if w.element == 'int4' else 'f4E2M1FN'}"
    text += f" scale(%s{name}, {block_text(w.block, w.scale_layout)})"
    if w.global_scale is not None:
        text += f" global(%g{name})"
        tensors[f"g{name}"] = w.global_scale.reshape(-1, 1)
    return text, ", ".join(f"!{each}" for each in tensors), tensors


@pytest.mark.parametrize(
    ("form", "repacks"), [("mxfp4", False), ("nvfp4", False), ("nvfp4", True), ("int4-64", False)]
)
def test_weights_of_4_bits(run, form, repacks):
    a, b = small(5, 128, dtype=BF16), four_bit.codes(7, 128, form, "cpu")
    text, types, tensors = packed_text("b", repack(b) if repacks else b)
    op = f"matmul %a, {text} outs(%d) : !a, {types} -> !d"
    (result,) = run(op, ["d"], a=a, **tensors, d=small(5, 7))
    assert_bits(result, testing.reference(a, b).float())


@pytest.mark.parametrize("form", ["mxfp4", "nvfp4", "int4-64"])
def test_quantizing_to_4_bits(run, form):
    x = torch.randn(5, 128)
    expected = four_bit.quantized(x, form)
    text, types, tensors = packed_text("q", expected)
    empty = {name: torch.zeros_like(each) for name, each in tensors.items()}
    data, scale, *rest = run(f"quantize %x outs({text}) : !x -> {types}", list(empty), x=x, **empty)
    packing = {"element": expected.element, "global_scale": rest[0].view(()) if rest else None}
    assert_bits(scale, expected.scale)
    result = Scaled(data, scale, expected.block, **packing)
    assert torch.equal(testing.dequantize(result), testing.dequantize(expected))
