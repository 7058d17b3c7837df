"""A kernel that is compiled from linalg computes what the linalg says."""

import json
import re
from typing import NamedTuple

import pytest
import torch

import upstream
from fp8gemm import testing
from fp8gemm._core import _capi, _compiler
from fp8gemm._ops import _launch
from support import E4M3, E8M0, TOKENS, WEIGHTS, integers

SPELLINGS = ("raise-linalg/spellings.mlir", "fuse-epilogue/fused.mlir")
DYNAMIC_SIZE = 37


class Program(NamedTuple):
    name: str
    source: str

    def to_mlir(self):
        return self.source

    def __call__(self, *tensors):
        _launch.launch(self, tensors, target=None, m=tensors[-1].shape[-2])


def example(name):
    return Program(name, (upstream.ROOT / "examples" / f"{name}.mlir").read_text())


def split_functions(path):
    text = (upstream.ROOT / "test/Linalg" / path).read_text()
    aliases = "".join(re.findall(r"^[!#].*\n", text, re.M))
    for function, name in re.findall(r"^(func.func @(\w+).*?^}\n)", text, re.M | re.S):
        yield pytest.param(Program(name, aliases + function), id=name)


def draw(shape, element):
    """Small multiples of 1/4, so that sums are exact in any order."""
    if element == "f8E8M0FNU":
        return (2.0 ** torch.randint(-2, 3, shape)).to(E8M0)
    values = torch.randint(-7, 8, shape)
    return (values if element.startswith("i") else values / 4).to(upstream.DTYPES[element])


@upstream.required
@pytest.mark.parametrize("program", [p for path in SPELLINGS for p in split_functions(path)])
def test_agrees_with_upstream(program, tmp_path):
    listed = re.search(r"sizes = (\[.*\])", program.source)
    sizes = iter(json.loads(listed[1]) if listed else [])
    arguments, _ = upstream.signature(upstream.fp8_opt(program.source), program.name)
    tensors = [
        draw([next(sizes, DYNAMIC_SIZE) if n == "?" else int(n) for n in shape], element)
        for shape, element in arguments
    ]
    [expected] = upstream.run(program.source, program.name, tensors, tmp_path)

    options = _compiler.Options("sm_90a", _capi.PTX, 0)
    artifact = _compiler.compile_variant(program.source, options, DYNAMIC_SIZE)
    described = json.loads(artifact.description)["functions"][0]["arguments"]
    tensors += [torch.empty_like(expected) for _ in described[len(tensors) :]]
    program(*tensors)
    [actual] = (t for t, argument in zip(tensors, described, strict=True) if argument["written"])
    assert expected.any()
    torch.testing.assert_close(actual, expected)


def test_block_scales(device):
    a, b = integers(5, 7168, TOKENS, device), integers(576, 7168, WEIGHTS, device)
    d = torch.empty(5, 576, dtype=torch.bfloat16, device=device)
    example("linalg")(a.data, a.scale, b.data, b.scale, d)
    assert torch.equal(d, testing.reference(a, b).bfloat16())


def test_layer(device):
    x, w = integers(5, 2048, (1, None), device), integers(1024, 2048, (1, None), device)
    # A vector may have any stride.
    bias = torch.randint(-99, 99, (1024, 3), device=device).float()[:, 1]
    y = torch.empty(5, 1024, dtype=torch.bfloat16, device=device)
    example("linalg_layer")(x.data, x.scale[:, 0], w.data, w.scale[:, 0], bias, y)
    assert torch.equal(y, (testing.reference(x, w) + bias).relu().bfloat16())


def test_split_k(device):
    a, b = (integers(rows, 2048, (1, 32), device, E4M3, E8M0) for rows in (5, 512))
    d = torch.empty(5, 512, device=device)
    blocks = [x.data.view(-1, 64, 32) for x in (a, b)]
    example("linalg_mxfp8")(blocks[0], a.scale, blocks[1], b.scale, d)
    assert torch.equal(d, testing.reference(a, b).float())

    apart = torch.empty(5, 64, 48, dtype=E4M3, device=device)[..., :32]
    with pytest.raises(ValueError, match="must be contiguous with each other"):
        example("linalg_mxfp8")(apart, a.scale, blocks[1], b.scale, d)


@pytest.mark.parametrize("by_columns", [False, True])
def test_softmax(device, by_columns):
    a, b = (integers(rows, 1024, None, device, torch.int8) for rows in (5, 256))
    scale, p = torch.tensor(1 / 64, device=device), torch.empty(5, 256, device=device)
    example("linalg_softmax")(a, b.T if by_columns else b.T.contiguous(), scale, p)
    expected = (testing.reference(a, b) / 64).softmax(1)
    assert testing.relative_error(p, expected) < 1e-5
