"""One plan serves every M, and gives the bits and the layout that a first call gives."""

import pytest
import torch
from torch.nn.utils import parametrize

import fp8gemm
from fp8gemm import Groups, Scaled
from fp8gemm._ops import _plans
from fp8gemm._tensors import _memory
from support import E4M3, E8M0, PER_ROW, PER_TENSOR, TOKENS, WEIGHTS, bits, in_layout, integers

N, K = 64, 256


@pytest.fixture(autouse=True)
def checks(monkeypatch):
    """Grows with each call that takes the long way."""
    seen, check = [], _memory.to_read
    monkeypatch.setattr(_plans, "_known", {})
    monkeypatch.setattr(_memory, "to_read", lambda *args: seen.append(1) or check(*args))
    return seen


@pytest.fixture(params=["exchange", "attributes"])
def _reader(request, monkeypatch):
    """PyTorch 2.7 has no C exchange for DLPack, so there plans read a tensor's attributes."""
    if request.param == "attributes":
        monkeypatch.setattr(torch.Tensor, "__dlpack_c_exchange_api__", None, raising=False)
    _plans._native.cache_clear()
    yield
    _plans._native.cache_clear()


def frozen(device, **options):
    layer = fp8gemm.nn.Linear(K, N, device=device, **options)
    layer.quantize_weight()
    return layer.requires_grad_(False)


def calls(device):
    """By its name, a function that makes the arguments for an M, and a call that takes them."""
    w, experts = integers(N, K, WEIGHTS, device), integers((2, N), K, WEIGHTS, device)
    gate_up, down = integers((2, 256), K, WEIGHTS, device), integers((2, K), 128, WEIGHTS, device)
    mx = in_layout(integers(N, K, (1, 32), device, scale_dtype=E8M0), "swizzled")
    counts = Groups.counts(torch.tensor([1, 1], dtype=torch.int32, device=device))
    layer, unbiased = frozen(device), frozen(device, bias=False, scale_format="ue8m0")
    unfrozen = fp8gemm.nn.Linear(K, N, device=device)

    def randn(*shape):
        return torch.randn(shape, device=device)

    def tokens(rows, block=TOKENS):
        return integers(rows, K, block, device)

    def row_scales(m):
        a = tokens(m, PER_ROW)
        return Scaled(a.data, a.scale[:, 0], PER_ROW)

    def swizzled(m):
        return in_layout(integers(m, K, (1, 32), device, scale_dtype=E8M0), "swizzled")

    def routed(m):
        return randn(m, K).bfloat16(), torch.randint(2, (m, 2), device=device), randn(m, 2)

    def with_ids(m):
        return tokens(m + 3), torch.randperm(m, device=device)

    def matmul(a, b=w, **options):
        return fp8gemm.matmul(a, b, **options)

    return {
        "dense": (tokens, matmul),
        "scales by columns": (lambda m: fp8gemm.quantize(randn(m, K)), matmul),
        "one scale": (lambda m: tokens(m, PER_TENSOR), matmul),
        "tall blocks": (lambda m: tokens(m, WEIGHTS), matmul),
        "row scales": (row_scales, matmul),
        "swizzled": (swizzled, lambda a: matmul(a, mx)),
        "16 bits": (lambda m: randn(m, K).bfloat16(), matmul),
        "leading": (lambda m: tokens((2, m)), matmul),
        "leading, copied": (lambda m: fp8gemm.quantize(randn(2, m, K)), matmul),
        "quantized": (tokens, lambda a: matmul(a, out_dtype=E4M3)),
        "leading, quantized": (lambda m: tokens((2, m)), lambda a: matmul(a, out_dtype=E4M3)),
        "residual": (lambda m: (tokens(m), randn(m, N)), lambda p: matmul(p[0], bias=p[1])),
        "out": (lambda m: (tokens(m), randn(m, N)), lambda p: matmul(p[0], out=p[1].clone())),
        "groups": (tokens, lambda a: matmul(a, experts, groups=counts)),
        "batched": (lambda m: tokens((2, m)), lambda a: matmul(a, experts)),
        "gather": (with_ids, lambda p: matmul(p[0], gather=p[1])),
        "scatter": (with_ids, lambda p: matmul(p[0], gather=p[1], scatter=p[1])),
        "quantize": (lambda m: randn(m, K), fp8gemm.quantize),
        "quantize a stack": (lambda m: randn(m % 3 + 2, m, K), fp8gemm.quantize),
        "quantize blocks": (lambda m: randn(m, K), lambda x: fp8gemm.quantize(x, WEIGHTS)),
        "transpose": (lambda m: randn(m, K), lambda x: fp8gemm.quantize(x, transpose=True)),
        "moe": (routed, lambda p: fp8gemm.moe(p[0], gate_up, down, p[1], p[2])),
        "Linear": (lambda m: randn(m, K), layer),
        "Linear, leading": (lambda m: randn(2, m, K), unbiased),
        "Linear, trained": (lambda m: randn(2, m, K), unfrozen),
        "Linear, not frozen": (lambda m: randn(2, m, K), torch.no_grad()(unfrozen)),
        "Linear, last tokens": (lambda m: randn(m, m, K)[:, -1:], layer),
        "Linear, copied": (lambda m: randn(m, 2, K).transpose(0, 1), layer),
    }


def assert_same(actual, expected):
    if isinstance(expected, Scaled):
        assert actual.block == expected.block
        assert_same(actual.data, expected.data)
        assert_same(actual.scale, expected.scale)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    strides = zip(actual.shape, actual.stride(), expected.stride(), strict=True)
    assert all(size == 1 or one == other for size, one, other in strides)
    assert torch.equal(bits(actual), bits(expected))


def without_plans(call, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_plans, "_known", {})
        return call(*arguments)


@pytest.mark.usefixtures("_reader")
@pytest.mark.parametrize("name", calls("cpu"))
def test_a_plan_serves_values_of_m_that_it_has_not_met(device, checks, name):
    make, call = calls(device)[name]
    arguments = [make(m) for m in (5, 2, 7, 30, 131)]
    # These load the variants.
    expected = [without_plans(call, each) for each in arguments]
    call(make(6))
    checks.clear()
    for each, result in zip(arguments, expected, strict=True):
        assert_same(call(each), result)
    assert not checks


@pytest.mark.parametrize("name", ["dense", "residual", "leading", "quantize", "Linear, leading"])
def test_one_row_and_none(device, name):
    make, call = calls(device)[name]
    for m in (1, 3, 1, 0, 2):
        argument = make(m)
        assert_same(call(argument), without_plans(call, argument))


def test_a_new_variant_replaces_the_plan_that_lacked_it(device, empty_cache):
    make, call = calls(device)["dense"]
    _plans._known.clear()
    for m in (2, 40, 300):
        call(make(m))
    assert [len(plans) for plans in _plans._known.values()] == [1]


def test_sizes_that_disagree_are_still_refused(device):
    w, a = integers(N, K, WEIGHTS, device), integers((2, 3), K, TOKENS, device)
    fp8gemm.matmul(a, w, out=torch.empty(2, 3, N, device=device))
    with pytest.raises(ValueError, match="out must have shape"):
        fp8gemm.matmul(a, w, out=torch.empty(3, 2, N, device=device))

    for block in (TOKENS, WEIGHTS):
        a = integers(130, K, block, device)
        fp8gemm.matmul(a, w)
        a.data.resize_(100, K)
        with pytest.raises(ValueError, match="needs a scale of shape"):
            fp8gemm.matmul(a, w)

    a = integers((3, 1), K, PER_TENSOR, device)
    fp8gemm.matmul(a, w)
    a.data.resize_(2, 1, K)
    a.scale.resize_(2, 2, 1)
    with pytest.raises(ValueError, match="needs a scale of shape"):
        fp8gemm.matmul(a, w)


def test_a_list_that_holds_itself_is_refused(device):
    make, call = calls(device)["dense"]
    call(make(2))
    steps = []
    steps.append(steps)
    with pytest.raises(TypeError, match="epilogue must be"):
        call(make(2), epilogue=steps)


@pytest.mark.parametrize("leading", [(), (5,), (2, 3), (1, 2, 1, 2)], ids=str)
def test_a_frozen_layer_is_a_quantize_and_a_matmul(device, checks, leading):
    layer = frozen(device)
    for _ in range(2):
        x = torch.randn(*leading, K, device=device)
        a, w = fp8gemm.quantize(x.view(-1, K)), Scaled(layer.weight, layer.weight_scale_inv)
        expected = fp8gemm.matmul(a, w, bias=layer.bias, out_dtype=x.dtype).view(*leading, N)
        checks.clear()
        assert_same(layer(x), expected)
    assert not checks


@pytest.mark.parametrize("has_bias", [False, True])
def test_a_layer_that_is_not_frozen_quantizes_its_present_weight(device, checks, has_bias):
    layer = fp8gemm.nn.Linear(K, N, has_bias, device).requires_grad_(False)
    for _ in range(2):
        layer.reset_parameters()
        x = torch.randn(3, K, device=device)
        a, w = fp8gemm.quantize(x), fp8gemm.quantize(layer.weight, WEIGHTS)
        expected = fp8gemm.matmul(a, w, bias=layer.bias, out_dtype=x.dtype)
        checks.clear()
        assert_same(layer(x), expected)
    assert not checks


def test_a_plan_works_under_a_function_mode(device, checks):
    make, call = calls(device)["Linear"]
    x = make(3)
    expected = call(x)
    checks.clear()
    with torch.device("meta"):
        assert_same(call(x), expected)
    assert not checks


def test_a_frozen_layer_follows_what_changes(device):
    class Doubled(torch.nn.Module):
        def forward(self, bias):
            return 2 * bias

    layer, x = frozen(device), torch.randn(2, 3, K, device=device)
    changes = [
        lambda: None,
        lambda: layer.bias.add_(1),
        lambda: layer.load_state_dict(frozen(device).state_dict(), assign=True),
        lambda: setattr(layer, "scale_format", "ue8m0"),
        lambda: parametrize.register_parametrization(layer, "bias", Doubled()),
    ]
    previous = torch.zeros(2, 3, N, device=device)
    for change in changes:
        change()
        assert not torch.equal(layer(x), previous)
        previous = without_plans(layer, x)
        assert_same(layer(x), previous)


def test_a_frozen_layer_follows_autocast_and_autograd(device):
    layer, x = frozen(device), torch.randn(3, K, device=device)
    assert layer(x).dtype is torch.float32
    with torch.autocast(device.type, torch.bfloat16):
        assert layer(x).dtype is torch.bfloat16
    for tensor in (x, layer.bias):
        tensor.requires_grad_()
        with torch.no_grad():
            assert not layer(x).requires_grad
        assert layer(x).requires_grad
        tensor.requires_grad_(False)
    layer.weight_scale_inv.requires_grad_()
    with pytest.raises(ValueError, match="cannot be trained"):
        layer(x)
    with pytest.raises(ValueError, match="x must have shape"):
        layer(x[:, :128])
