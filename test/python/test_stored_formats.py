"""Layers load each kind of checkpoint, compute with its values, and give it back unchanged."""

import copy
import json

import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

import four_bit
from fp8gemm import nn, testing
from fp8gemm.nn import _weights
from stored_formats import BF16, FORMATS, assert_same_state, store

K = 256
# Rounding the result and any intermediates; quantizing the activations too.
ROUNDED, QUANTIZED = 6e-3, 6e-2


def error(actual, expected):
    return testing.relative_error(actual.detach().cpu(), expected.detach())


@pytest.mark.parametrize("form", FORMATS)
def test_linear(device, form):
    tensors, values = store(form, 160, K)
    layer = nn.Linear(K, 160, bias=False, dtype=BF16)
    layer.load_state_dict(tensors)
    layer.to(device, torch.float16)
    assert_same_state(layer.state_dict(), tensors)
    # Each size twice, for the plan, and on both sides of the limit for 16 bits.
    for rows in (16, 17, 16, 17):
        x = torch.randn(1, rows, K, dtype=BF16)
        y = layer(x.to(device))
        assert error(y, x.double() @ values.T) <= (ROUNDED if rows == 16 else QUANTIZED)

    x = torch.randn(5, K, device=device, requires_grad=True)
    dy = torch.randn(5, 160)
    layer(x).backward(dy.to(device))
    assert error(x.grad, dy.double() @ values) <= QUANTIZED
    layer.dequantize_weight(torch.float32)
    assert error(layer.weight, values) <= 1e-5
    assert list(layer.state_dict()) == ["weight"]


def test_repacked_nvfp4_is_joined_reloaded_and_given_back(device):
    def store_all():
        parts = {name: store("nvfp4", 512, 512, f"{name}_proj.") for name in ("gate", "up", "down")}
        tensors = {key: value for part, _ in parts.values() for key, value in part.items()}
        return tensors, [values for _, values in parts.values()]

    mlp, x = nn.GatedMLP(512, 512, device=device, dtype=BF16), torch.randn(3, 512, dtype=BF16)
    for tensors, (gate, up, down) in (store_all(), store_all()):
        mlp.load_state_dict(tensors)
        assert mlp.up_proj._form.layout == "repacked"
        assert_same_state(copy.deepcopy(mlp).state_dict(), tensors)
        hidden = functional.silu(x.double() @ gate.T) * (x.double() @ up.T)
        assert error(mlp(x.to(device)), hidden @ down.T) <= ROUNDED
    compiled = torch.compile(mlp.up_proj, fullgraph=True, backend="aot_eager")
    assert error(compiled(x.to(device)), x.double() @ up.T) <= ROUNDED
    trained = x.to(device).requires_grad_()
    mlp.up_proj(trained).sum().backward()
    assert error(trained.grad, up.sum(0).expand(3, -1)) <= QUANTIZED
    mlp.dequantize_weight(torch.float32)
    assert error(mlp.down_proj.weight, down) <= 1e-5


def test_repacked_experts_are_given_back(device, monkeypatch):
    monkeypatch.setattr(_weights, "_REPACKED_K", 64)
    parts, references = zip(*(store_mlp("nvfp4", 192, f"{e}.") for e in range(2)), strict=True)
    experts = nn.Experts(2, K, 192, device=device, dtype=BF16)
    experts.load_state_dict(parts[0] | parts[1])
    assert experts.down_proj._form.layout == "repacked"
    assert_same_state(experts.state_dict(), parts[0] | parts[1])
    x, (ids, weights) = torch.randn(9, K, dtype=BF16), route(9, 2)
    y = experts(*(each.to(device) for each in (x, ids, weights)))
    assert error(y, combine(references, x, ids, weights)) <= ROUNDED


def test_a_static_scale_quantizes_the_input(device):
    tensors, values = store("static", 64, K)
    layer = nn.Linear(K, 64, bias=False, device=device)
    layer.load_state_dict(tensors)
    for rows in (40, 47):
        x = 4 * torch.randn(rows, K)  # Some of it saturates.
        rounded = (x / 0.0125).clamp(-448, 448).to(torch.float8_e4m3fn).double() * 0.0125
        assert error(layer(x.to(device)), rounded @ values.T) <= 2e-3


def test_shared_scales_give_back_the_bits_that_they_lost():
    tensors, _ = store("deepseek-v4.1", 128, K)
    tensors["weight"].view(torch.uint8)[0, :8] = torch.arange(8)
    tensors["scale"].view(torch.uint8)[0, 0] -= 2
    layer = nn.Linear(K, 128, bias=False)
    layer.load_state_dict(tensors)
    assert layer.weight_block == (128, 128)
    assert_same_state(layer.state_dict(), tensors)


def store_mlp(form, width, prefix="", names=("gate_proj", "up_proj", "down_proj")):
    """The gate and up have scales of different sizes."""
    sizes = (width, K, 1), (width, K, 10), (K, width, 0.1)
    parts = [
        store(form, n, k, f"{prefix}{name}.", s)
        for name, (n, k, s) in zip(names, sizes, strict=True)
    ]
    gate, up, down = (values for _, values in parts)
    tensors = {name: each for part, _ in parts for name, each in part.items()}
    return tensors, lambda x: (functional.silu(x @ gate.T) * (x @ up.T)) @ down.T


def width_for(form):
    """The edge between gate and up falls inside a block of 128, where the format allows."""
    return 128 if form == "int4-128" else 96


@pytest.mark.parametrize("form", FORMATS)
def test_gated_mlp(device, monkeypatch, form):
    tensors, reference = store_mlp(form, width_for(form))
    mlp = nn.GatedMLP(K, width_for(form), dtype=BF16)
    mlp.load_state_dict(tensors)
    mlp = copy.deepcopy(mlp).to(device)
    assert_same_state(mlp.state_dict(), tensors)
    monkeypatch.delattr(nn.Linear, "forward")  # All of it must be fused.
    for rows, bound in ((3, ROUNDED), (40, QUANTIZED)):
        x = torch.randn(1, rows, K, dtype=BF16)
        assert error(mlp(x.to(device)), reference(x.double())) <= bound

    tensors, reference = store_mlp(form, width_for(form))
    address = mlp.up_proj.weight.data_ptr()
    mlp.load_state_dict(tensors)
    assert mlp.up_proj.weight.data_ptr() == address
    assert error(mlp(x.to(device)), reference(x.double())) <= QUANTIZED
    assert_same_state(mlp.state_dict(), tensors)


def route(tokens, experts):
    return torch.randint(-1, experts + 1, (tokens, 2)), torch.rand(tokens, 2)


def combine(references, x, ids, weights, first=0):
    results = (
        f(x.double()) * (weights * (ids == e)).sum(1, True) for e, f in enumerate(references, first)
    )
    return sum(results)


@pytest.mark.parametrize("form", FORMATS)
def test_experts_one_by_one(device, tmp_path, form):
    names = ("w1", "w3", "w2") if "deepseek" in form else ("gate_proj", "up_proj", "down_proj")
    parts, references = zip(
        *(store_mlp(form, width_for(form), f"{e}.", names) for e in range(3)), strict=True
    )
    for index, part in enumerate(parts):
        save_file(
            {f"experts.{k}": v.contiguous() for k, v in part.items()},
            tmp_path / f"{index}.safetensors",
        )
    experts = nn.Experts(2, K, width_for(form), device="meta", dtype=BF16, first_expert=1)
    assert nn.load_checkpoint(torch.nn.ModuleDict({"experts": experts}), tmp_path) == ([], [])
    experts.to(device)
    assert_same_state(experts.state_dict(), parts[1] | parts[2])
    x, (ids, weights) = torch.randn(9, K, dtype=BF16), route(9, 3)
    y = experts(*(each.to(device) for each in (x, ids, weights)))
    assert error(y, combine(references[1:], x, ids, weights, first=1)) <= QUANTIZED


def test_experts_in_one_tensor(device):
    shapes = {"gate_up_proj": (3, 192, K), "down_proj": (3, K, 96)}
    stacks = {name: testing.quantize(torch.randn(s) / 16, (128, 128)) for name, s in shapes.items()}
    tensors = {name: w.data for name, w in stacks.items()}
    tensors |= {f"{name}_scale_inv": w.scale for name, w in stacks.items()}
    experts = nn.Experts(3, K, 96, device=device)
    experts.load_state_dict(tensors)
    assert_same_state(experts.state_dict(), tensors)
    x, (ids, weights) = torch.randn(9, K), route(9, 3)
    y = experts(*(each.to(device) for each in (x, ids, weights)))
    assert y.dtype == x.dtype
    assert error(y, testing.moe_reference(x, *stacks.values(), ids, weights)) <= QUANTIZED


def test_the_even_rows_of_gpt_oss_are_the_gate(device):
    tensors, values = {}, {}
    for name, shape in {"gate_up_proj": (2, 192, K), "down_proj": (2, K, 96)}.items():
        w = four_bit.quantized(torch.randn(shape) / 16, "mxfp4")
        tensors[f"{name}_blocks"] = w.data.unflatten(-1, (-1, 16))
        tensors[f"{name}_scales"] = w.scale.view(torch.uint8)
        tensors[f"{name}_bias"] = torch.randn(shape[:2], dtype=BF16)
        values[name] = testing.dequantize(w), tensors[f"{name}_bias"].double()

    def activation(gate, up):
        return gate.clamp(max=0.5) * (up + 1)

    def reference(e, x):
        both = functional.linear(x, *(each[e] for each in values["gate_up_proj"]))
        hidden = activation(both[:, ::2], both[:, 1::2])
        return functional.linear(hidden, *(each[e] for each in values["down_proj"]))

    experts = nn.Experts(2, K, 96, True, device, BF16, activation=activation)
    experts.load_state_dict(tensors)
    assert_same_state(experts.state_dict(), tensors)
    x, (ids, weights) = torch.randn(9, K, dtype=BF16), route(9, 2)
    expected = combine([lambda x, e=e: reference(e, x) for e in range(2)], x, ids, weights)
    for needs_gradient in (False, True):
        with torch.set_grad_enabled(needs_gradient):
            y = experts(*(each.to(device) for each in (x, ids, weights)))
        assert error(y, expected) <= QUANTIZED


def scheme(**weights):
    group = {"weights": {"type": "int", "num_bits": 4} | weights}
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": group}}


@pytest.mark.parametrize(
    ("quantization", "words"),
    [
        ({"quant_method": "awq"}, "the format 'awq'"),
        ({"quant_method": "modelopt", "quant_algo": "W4A8_AWQ"}, "the format 'W4A8_AWQ'"),
        (scheme() | {"format": "marlin-24"}, "the format 'marlin-24'"),
        (scheme(num_bits=8), "int8 weights"),
        (scheme(symmetric=False), "asymmetric int4"),
        (scheme(actorder="group"), "reordered"),
    ],
)
def test_a_format_that_does_not_run_is_named(tmp_path, quantization, words):
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": quantization}))
    with pytest.raises(ValueError, match=f"{words}.*config.json"):
        nn.load_checkpoint(nn.Linear(K, 8), tmp_path)


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("1.safetensors", lambda good: good[:-9], "is incomplete"),
        ("1.safetensors", lambda _: b"", "is incomplete"),
        ("1.safetensors", lambda _: POINTER, "is only a Git LFS pointer"),
        ("config.json", lambda good: good[:-1], "is not valid JSON"),
        ("model.safetensors.index.json", lambda _: POINTER, "is only a Git LFS pointer"),
        ("model.safetensors.index.json", lambda _: b"{}", "has no weight_map"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, damage, words):
    tensors, _ = store("blocks", 8, K)
    save_file(tensors, tmp_path / "1.safetensors")
    index = {"weight_map": dict.fromkeys(tensors, "1.safetensors")}
    for file, content in (("model.safetensors.index.json", index), ("config.json", {})):
        (tmp_path / file).write_text(json.dumps(content, indent=1), "utf-8-sig", newline="\r\n")
    layer = nn.Linear(K, 8, bias=False)
    assert nn.load_checkpoint(layer, tmp_path) == ([], [])
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(ValueError, match=f"{name} {words}"):
        nn.load_checkpoint(layer, tmp_path)
