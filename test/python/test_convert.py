"""`convert`, and the fused layers among PyTorch's other tools."""

import copy
import io

import pytest
import torch
from torch.nn import functional

import fp8gemm
from fp8gemm import nn, testing
from stored_formats import BF16, store

H, WIDTH = 128, 96


class Mlp(torch.nn.Module):
    def __init__(self, combine=lambda gate, up: up * functional.silu(gate)):
        super().__init__()
        self.gate_proj, self.up_proj = torch.nn.Linear(H, WIDTH), torch.nn.Linear(H, WIDTH)
        self.down_proj, self.combine = torch.nn.Linear(WIDTH, H), combine

    def forward(self, x):
        return self.down_proj(self.combine(self.gate_proj(x), self.up_proj(x)))


def error(actual, expected):
    return testing.relative_error(actual.detach(), expected.detach().double())


@pytest.mark.parametrize(
    ("combine", "is_fused"),
    [
        (lambda gate, up: up * functional.silu(gate), True),
        (lambda gate, up: functional.gelu(gate) * up, True),
        (lambda gate, up: functional.gelu(gate, approximate="tanh") * up, False),
        (lambda gate, up: functional.silu(up) * gate, False),
        (lambda gate, up: functional.silu(gate) * up * 2, False),
    ],
)
def test_only_what_a_gated_mlp_computes_becomes_one(device, combine, is_fused):
    model, x = Mlp(combine).to(device, BF16), torch.randn(5, H, dtype=BF16, device=device)
    with torch.no_grad():
        expected = model(x)
        assert fp8gemm.convert(model) is model
        assert isinstance(model, nn.GatedMLP) == is_fused
        assert error(model(x), expected) <= 0.06


def test_heads_routers_ties_and_what_is_skipped_stay():
    names = "a", "b", "lm_head", "gate", "tied", "twin"
    model = torch.nn.ModuleDict({name: torch.nn.Linear(H, H) for name in names})
    model["twin"].weight, model["attention"] = (
        model["tied"].weight,
        torch.nn.MultiheadAttention(H, 2),
    )
    seen = []
    model["a"].register_forward_hook(lambda *_: seen.append(1))
    with pytest.raises(ValueError, match="'c', which names no module"):
        fp8gemm.convert(model, skip=["c"])
    fp8gemm.convert(model, skip=["b"])
    assert [name for name, each in model.named_modules() if isinstance(each, nn.Linear)] == ["a"]
    assert isinstance(model["a"], torch.nn.Linear)
    model["a"](torch.zeros(H))
    assert seen == [1]


def frozen_mlp(device):
    mlp = nn.GatedMLP(H, WIDTH, device=device, dtype=BF16)
    mlp.quantize_weight()
    return mlp, torch.randn(5, H, dtype=BF16, device=device)


def test_a_fused_mlp_notices_hooks_and_new_parameters(device):
    mlp, x = frozen_mlp(device)
    y = mlp(x)
    torch.save(mlp, file := io.BytesIO())
    assert torch.equal(torch.load(io.BytesIO(file.getvalue()), weights_only=False)(x), y)
    with mlp.up_proj.register_forward_hook(lambda _, __, up: 0 * up):
        assert not mlp(x).any()
    mlp.up_proj.weight_scale_inv.mul_(2)
    assert torch.equal(mlp(x), 2 * y)
    mlp.up_proj.weight_scale_inv.data = 2 * mlp.up_proj.weight_scale_inv
    assert error(mlp(x), 4 * y) <= 0.01


def test_frozen_layers_pass_gradients_on(device):
    mlp, x = frozen_mlp(device)
    plain = Mlp().to(device)
    for name, layer in copy.deepcopy(mlp).named_children():
        layer.dequantize_weight(torch.float32)
        plain.get_submodule(name).weight, plain.get_submodule(name).bias = layer.weight, None
    x.requires_grad_()
    actual, expected = (torch.autograd.grad(y.sum(), x)[0] for y in (mlp(x), plain(x.float())))
    assert error(actual, expected) <= 0.06


@pytest.mark.parametrize("tokens", [0, 40])
def test_experts_have_every_gradient(device, tokens):
    experts = nn.Experts(3, H, WIDTH, bias=True, device=device)
    x, weights = (torch.randn(tokens, n, device=device, requires_grad=True) for n in (H, 2))
    ids = torch.randint(-1, 2, (tokens, 2), device=device)  # The last expert gets none.
    first, second = experts.gate_up_proj, experts.down_proj
    y = experts(x, ids, weights)
    dy, wanted = torch.randn_like(y), [x, weights, *experts.parameters()]
    gradients = torch.autograd.grad(y, wanted, dy)
    expected = 0
    for e in range(3):
        gate, up = functional.linear(x, first.weight[e], first.bias[e]).chunk(2, 1)
        rows = functional.linear(functional.silu(gate) * up, second.weight[e], second.bias[e])
        expected = expected + rows * (weights * (ids == e)).sum(1, keepdim=True)
    for actual, each in zip(gradients, torch.autograd.grad(expected, wanted, dy), strict=True):
        assert error(actual, each) <= 0.08


class Block(torch.nn.Module):
    def __init__(self, device):
        super().__init__()
        self.linear = nn.Linear(H, H, False, device, BF16)
        self.mlp = nn.GatedMLP(H, WIDTH, device=device, dtype=BF16)
        self.experts = nn.Experts(
            2, H, WIDTH, False, device, BF16, activation=lambda g, u: g * u * 9
        )
        fp8gemm.convert(self)

    def forward(self, x):
        weights, ids = x[:, :2].topk(1)
        return self.experts(self.mlp(self.linear(x)), ids, weights)


def test_on_the_meta_device():
    block = Block("meta")
    assert block.linear.weight.dtype == block.experts.down_proj.weight.dtype == torch.float8_e4m3fn
    y = block(torch.empty(7, H, dtype=BF16, device="meta"))
    assert (y.shape, y.dtype, y.is_meta) == ((7, H), BF16, True)


def test_export_with_any_number_of_rows(device):
    block = Block(device)
    block.linear.load_state_dict(store("int4-32", H, H)[0])
    few, many = (torch.randn(rows, H, dtype=BF16, device=device) for rows in (5, 50))
    program = torch.export.export(block, (few,), dynamic_shapes=[{0: torch.export.Dim("rows")}])
    compiled = torch.compile(block, fullgraph=True, backend="aot_eager")
    for x in (few, many):
        assert torch.equal(program.module()(x), compiled(x))
        assert error(compiled(x), block(x)) <= 0.06


@pytest.mark.parametrize(("delay", "lines"), [(0, 3), (1000, 0)])
def test_only_long_work_shows_its_progress(monkeypatch, capsys, delay, lines):
    monkeypatch.setattr("fp8gemm._convert.DELAY_SECONDS", delay)
    fp8gemm.convert(torch.nn.Sequential(torch.nn.Linear(H, H), torch.nn.Linear(H, H)))
    assert capsys.readouterr().err.count("layers quantized") == lines
