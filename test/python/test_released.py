"""Files that a released version wrote still load, and give the values that it computed.

Their data is exact in every type and order, so all devices agree. Never write these files again.
"""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

import fp8gemm
from fp8gemm import Compressed, Groups, Scaled, nn, testing
from fp8gemm._core import _cache, _compiler, _devices, _runtime
from fp8gemm._core._problem import Problem
from fp8gemm._ops import _launch
from support import TOKENS, assert_equal, bits, exact_pair, grouped_pair
from upstream import BUILD

RELEASED = Path(__file__).parent / "released/0.1.0"


@dataclass(frozen=True)
class Source:
    name: str

    def to_mlir(self):
        return (RELEASED / f"{self.name}.mlir").read_text()


def load(name, device):
    return torch.load(RELEASED / f"{name}.pt", map_location=device)


def check_call(name, device, launch):
    call = load("calls", device)[name]
    results = [(~bits(expected)).view(expected.dtype) for expected in call["results"]]
    launch([*call["inputs"], *results])
    for actual, expected in zip(results, call["results"], strict=True):
        assert torch.equal(bits(actual), bits(expected))


@pytest.mark.parametrize("op", ["matmul", "quantize", "pack_scales", "compress"])
def test_an_mlir_file(device, op):
    check_call(op, device, lambda tensors: _launch.launch(Source(op), tensors, None, m=8))


@pytest.mark.parametrize("name", ["matmul.generic.mlir", "matmul.mlirbc"])
def test_a_matmul_that_counts_fewer_kinds_of_operand(name):
    """These forms store how many operands of each kind an op has."""

    def reprint(file):
        return subprocess.check_output([BUILD / "bin/fp8-opt", RELEASED / file])

    assert reprint(name) == reprint("matmul.mlir")


@pytest.mark.hopper
@pytest.mark.parametrize(
    ("kind", "location"),
    [
        ("ptx", "cpu"),
        pytest.param("ptx", "cuda:0", marks=pytest.mark.gpu),
        pytest.param("cubin", "cuda:0", marks=pytest.mark.gpu),
    ],
)
def test_an_image_and_its_description(kind, location):
    def launch(tensors):
        device = _devices.device_for(tensors[0].device)
        files = (RELEASED / f"{kind}.{suffix}" for suffix in (kind, "json"))
        function = device.load(_compiler.Artifact(*map(Path.read_bytes, files)), "matmul")
        function.launch(_runtime.pack(tensors), None, _launch.current_stream(tensors[0].device))

    check_call("image", location, launch)


def test_a_compressed_matrix(device):
    stored = load("compressed", device)
    a, b = (
        Scaled(stored["a"], stored["a_scale"], TOKENS),
        Compressed.from_state_dict(stored["state"]),
    )
    assert torch.equal(fp8gemm.matmul(a, b, out_dtype=torch.float32), stored["y"])


@pytest.mark.parametrize("state", ["trainable", "frozen"])
@pytest.mark.parametrize("kind", ["linear", "grouped"])
def test_a_layers_state(device, kind, state):
    stored = load("layers", device)[f"{kind}_{state}"]
    make, stack, splits = (
        (nn.Linear, (), ()) if kind == "linear" else (nn.GroupedLinear, (2,), ([3, 5],))
    )
    layer = make(*stack, 128, 16, device=device, dtype=torch.bfloat16)
    layer.load_state_dict(stored["state"])
    assert layer.weight.requires_grad == (state == "trainable")
    assert torch.equal(layer(stored["x"], *splits), stored["y"])


def test_pickled_operands_and_layers(device):
    stored = torch.load(RELEASED / "objects.pt", map_location=device, weights_only=False)
    a, b, groups = stored["a"], stored["b"], stored["groups"]
    assert (type(a), type(b), type(groups)) == (Scaled, Compressed, Groups)
    assert torch.equal(fp8gemm.matmul(a, b, groups=groups), stored["y"])
    stored["layer"].fuse_wgrad_accumulation = True
    assert torch.equal(stored["layer"](stored["x"]), stored["z"])


def test_a_pickle_names_the_classes_as_the_release_did():
    """`torch.serialization.safe_globals` compares those names."""
    with torch.serialization.safe_globals([Scaled, Compressed, Groups]):
        unknown = torch.serialization.get_unsafe_globals_in_checkpoint(RELEASED / "objects.pt")
    assert {name.rpartition(".")[2] for name in unknown if "fp8gemm" in name} == {
        "Format",
        "Linear",
    }


def respell(source):
    text = source.replace(", %", " ,\n%").replace("%", "%the_").replace("0x00000000", "0.0")
    return f"// A comment.\nmodule {{\n{text}}}"


@pytest.mark.hopper
@pytest.mark.parametrize("respelled", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_tuning_result(empty_cache, monkeypatch, grouped, respelled):
    if respelled:  # As by a later version.
        to_mlir = Problem.to_mlir
        monkeypatch.setattr(Problem, "to_mlir", lambda problem: respell(to_mlir(problem)))
        monkeypatch.setattr(_cache, "_library_identity", lambda: "a later build")
    shutil.copytree(RELEASED / "tuned", empty_cache / "tuned")
    records = [json.loads(path.read_text()) for path in RELEASED.glob("tuned/*/*.json")]
    (record,) = [each for each in records if ("groups" in each["source"]) == grouped]
    compiled, compile_variant = [], _compiler.compile_variant

    def note(source, options, m):
        compiled.append(source)
        return compile_variant(source, options, m)

    monkeypatch.setattr(_compiler, "compile_variant", note)
    a, b = (
        grouped_pair("counts", 2, 20, 128, 256, "cpu")
        if grouped
        else exact_pair(20, 128, 256, "cpu")
    )
    options = {"groups": Groups.counts([7, 13]), "bias": torch.ones(2, 128), "epilogue": "relu"}
    options = options if grouped else {}
    result = fp8gemm.matmul(a, b, batch_invariant=grouped, **options)
    assert_equal(result, testing.reference(a, b, **options))
    (source,) = compiled
    assert record["schedule"] in source
