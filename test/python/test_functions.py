"""A function of many ops keeps its intermediates in one workspace."""

import pytest
import torch

import fp8gemm
import upstream
from fp8gemm import testing
from fp8gemm._core import _runtime
from functions import Program
from support import WEIGHTS, gaussian

HIDDEN, BYTES, SCALES = "tensor<?x256xbf16>", "tensor<?x256xf8E4M3FN>", "tensor<?x2xf32>"
WEIGHT_TYPES = "tensor<256x256xf8E4M3FN>, tensor<2x2xf32>"


def chain(layers):
    """Each layer quantizes and multiplies, and writes to its own tensor.empty."""
    parameters = "".join(
        f", %w{i}: tensor<256x256xf8E4M3FN>, %s{i}: tensor<2x2xf32>" for i in range(layers)
    )
    body = "".join(
        f"""
  %data{i} = tensor.empty(%m) : {BYTES}
  %scales{i} = tensor.empty(%m) : {SCALES}
  %init{i} = tensor.empty(%m) : {HIDDEN}
  %q{i}:2 = fp8gemm.quantize %x{i} outs(%data{i} scale(%scales{i}, block = [1, 128]))
     : {HIDDEN} -> {BYTES}, {SCALES}
  %x{i + 1} = fp8gemm.matmul %q{i}#0 scale(%q{i}#1, block = [1, 128]),
       %w{i} scale(%s{i}, block = [128, 128]) outs(%init{i})
     : {BYTES}, {SCALES}, {WEIGHT_TYPES} -> {HIDDEN}"""
        for i in range(layers)
    )
    return f"""func.func @f(%x0: {HIDDEN}{parameters}) -> {HIDDEN} {{
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x0, %c0 : {HIDDEN}{body}
  return %x{layers} : {HIDDEN}
}}"""


def make_weights(count, device):
    weights = [gaussian(256, 256, WEIGHTS, device) for _ in range(count)]
    for each in weights:
        each.scale.div_(16)
    return weights, [tensor for each in weights for tensor in (each.data, each.scale)]


@pytest.mark.parametrize(("layers", "passes"), [(24, []), (3, ["--cse", "--canonicalize"])])
def test_a_chain_gives_the_bits_of_its_ops_in_the_room_of_one_layer(device, layers, passes):
    program = Program("f", upstream.fp8_opt(chain(layers), *passes))
    weights, tensors = make_weights(layers, device)
    x = torch.randn(40, 256).to(device, torch.bfloat16)
    result = torch.empty_like(x)
    launched = program(x, *tensors, result, m=40)
    (variant,) = launched.variants
    assert 0 < variant.workspace_bytes(_runtime.pack(launched.tensors)) <= 40 * 256 * 3 + 512
    for each in weights:
        x = fp8gemm.matmul(fp8gemm.quantize(x), each)
    assert torch.equal(result, x)


def test_one_image_serves_any_m_of_each_matmul():
    source = """
!x = tensor<?x128xi8>
!y = tensor<?x128xi32>
func.func @f(%a: !x, %b: !x, %w: tensor<128x128xi8>, %first: !y, %second: !y) -> (!y, !y) {
  %0 = fp8gemm.matmul %a, %w outs(%first) : !x, tensor<128x128xi8> -> !y
  %1 = fp8gemm.matmul %b, %w outs(%second) : !x, tensor<128x128xi8> -> !y
  return %0, %1 : !y, !y
}"""
    w = torch.randint(-9, 9, (128, 128), dtype=torch.int8)
    for sizes in ((1, 300), (700, 0)):
        operands = [torch.randint(-9, 9, (m, 128), dtype=torch.int8) for m in sizes]
        results = [torch.zeros(m, 128, dtype=torch.int32) for m in sizes]
        Program("f", source)(*operands, w, *results)
        assert all(map(torch.equal, results, (each.int() @ w.int().T for each in operands)))


def test_tensors_keep_their_values(device):
    source = """
!x = tensor<40x128xi8>
!y = tensor<40x40xf32>
func.func @f(%a: !x, %start: !y) -> (!y, !y, !y, tensor<1600xf32>) {
  %once = fp8gemm.matmul %a, %a outs(%start) accumulate : !x, !x -> !y
  %twice = fp8gemm.matmul %a, %a outs(%once) accumulate : !x, !x -> !y
  %other = fp8gemm.matmul %a, %a outs(%start) accumulate : !x, !x -> !y
  %thrice = fp8gemm.matmul %a, %a outs(%twice) accumulate : !x, !x -> !y
  %flat = tensor.collapse_shape %thrice [[0, 1]] : !y into tensor<1600xf32>
  return %other, %once, %once, %flat : !y, !y, !y, tensor<1600xf32>
}"""
    a = torch.randint(-9, 9, (40, 128), dtype=torch.int8)
    start, square = torch.ones(40, 40, device=device), (a.float() @ a.float().T).to(device)
    (once, again, flat), _ = Program("f", source).run(a.to(device), start)
    assert all(torch.equal(each, square + 1) for each in (start, once, again))
    assert torch.equal(flat, (3 * square + 1).flatten())


def test_an_intermediate_is_reshaped_and_sizes_are_computed(device):
    source = """
func.func @f(%a: tensor<?x64xbf16>, %w: tensor<40x64xbf16>, %v: tensor<8x20xbf16>)
    -> tensor<?x2x1x8xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : tensor<?x64xbf16>
  %rows = affine.apply affine_map<()[m] -> ((m * 4 + 1) floordiv 2)>()[%m]
  %wide = tensor.empty(%m) : tensor<?x40xbf16>
  %0 = fp8gemm.matmul %a, %w outs(%wide)
     : tensor<?x64xbf16>, tensor<40x64xbf16> -> tensor<?x40xbf16>
  %1 = tensor.expand_shape %0 [[0], [1, 2]] output_shape [%m, 2, 20]
     : tensor<?x40xbf16> into tensor<?x2x20xbf16>
  %2 = tensor.collapse_shape %1 [[0, 1], [2]] : tensor<?x2x20xbf16> into tensor<?x20xbf16>
  %tall = tensor.empty(%rows) : tensor<?x8xf32>
  %3 = fp8gemm.matmul %2, %v outs(%tall) : tensor<?x20xbf16>, tensor<8x20xbf16> -> tensor<?x8xf32>
  %4 = tensor.expand_shape %3 [[0, 1, 2], [3]] output_shape [%m, 2, 1, 8]
     : tensor<?x8xf32> into tensor<?x2x1x8xf32>
  return %4 : tensor<?x2x1x8xf32>
}"""
    a, w, v = (
        torch.randn(shape).to(device, torch.bfloat16) for shape in ((5, 64), (40, 64), (8, 20))
    )
    program, result = Program("f", source), torch.empty(5, 2, 1, 8, device=device)
    program(a, w, v, result)
    expected = (a.double() @ w.double().T).view(5, 2, 1, 20) @ v.double().T
    assert testing.relative_error(result, expected) < 4e-3
    with pytest.raises(ValueError, match="a result must have the sizes"):
        program(a, w, v, result[:4])
