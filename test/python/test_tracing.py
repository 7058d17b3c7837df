"""Functions as epilogues: what they may hold, how exact each op is, and when they compile."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional

import fp8gemm
from epilogues import assert_fused, small_integers
from support import exact_pair

ROWS, COLUMNS = 16, 128


def evaluate(function, values):
    """`function` of each value, by way of the bias of an empty product."""
    a, b = exact_pair(*values.shape, 0, values.device)
    return fp8gemm.matmul(a, b, bias=values, epilogue=function, out_dtype=torch.float32)


def spread(low, high, device):
    """Evenly, or by their logarithms if all are positive."""
    if low > 0:
        values = torch.logspace(math.log10(low), math.log10(high), ROWS * COLUMNS)
    else:
        values = torch.linspace(low, high, ROWS * COLUMNS)
    return values.view(ROWS, COLUMNS).to(device)


# The range of each function's argument, and its relative and absolute error there.
ACCURACY = {
    **dict.fromkeys(["abs", "floor", "ceil", "trunc", "round", "neg"], (-9, 9, 0, 0)),
    "reciprocal": (1e-30, 1e30, 2**-24, 0),
    "sqrt": (1e-30, 1e30, 1e-6, 0),
    "rsqrt": (1e-30, 1e30, 1e-6, 0),
    "exp": (-10, 10, 1e-6, 0),
    "exp2": (-100, 100, 1e-6, 0),
    "log": (1e-30, 1e30, 1e-6, 3e-7),
    "log2": (1e-30, 1e30, 1e-6, 3e-7),
    "tanh": (-12, 12, 1e-6, 3e-7),
    "sigmoid": (-10, 10, 1e-6, 0),
    "erf": (-6, 6, 0, 2e-6),
    "erfc": (-4, 4, 1e-5, 0),
    "log1p": (1e-10, 1e10, 1e-6, 3e-7),
    "expm1": (-10, 10, 1e-6, 3e-7),
    "sin": (-10, 10, 0, 2e-6),
    "cos": (-10, 10, 0, 2e-6),
    "atan": (-100, 100, 4e-6, 0),
}


@pytest.mark.parametrize("name", ACCURACY)
def test_accuracy(device, name):
    low, high, rtol, atol = ACCURACY[name]
    function, values = getattr(torch, name), spread(low, high, device)
    result = evaluate(function, values).double()
    torch.testing.assert_close(result, function(values.double()), rtol=rtol, atol=atol)


@pytest.mark.parametrize("name", sorted(ACCURACY))
def test_special_values(device, name):
    values = torch.tensor([[0, math.inf, -math.inf, math.nan, -2, 1]], device=device)
    function = getattr(torch, name)
    torch.testing.assert_close(evaluate(function, values), function(values), equal_nan=True)


def aliased(x):
    same = x
    x += 1
    functional.relu(x, inplace=True)
    return same * 2


FUNCTIONS = {
    "identity": lambda x, t: x,
    "operators": lambda x, t: (1 - x) * 3 + x / 4 - (-x) + abs(+x) * np.float32(2),
    "tensor-first": lambda x, t: (t + x) * (t - x) + t * x + t / (x * x + 1),
    "alpha": lambda x, t: torch.add(x, t, alpha=3) * torch.sub(t, x, alpha=2),
    "whole-powers": lambda x, t: x**0 + x**2 + x.pow(3) ** 2 + (x * x + 1) ** -2 + x.square(),
    "other-powers": lambda x, t: x.abs() ** 0.5 + (x * x + 1) ** -0.5 + x.abs() ** 1.5 + 3**x,
    "comparisons": lambda x, t: sum(
        2**i * mask for i, mask in enumerate([x < t, x <= t, x > t, x >= t, x == t, x != t, t < x])
    ),
    "logic": lambda x, t: ((x > 0) & (t > 0) | ~(x < 2) ^ (x > t)) + ((t > 1) & (x > 1)) * 2,
    "where": lambda x, t: torch.where(x > 0, x, t) + x.where(t > 0, 5) * t.where(x > 1, x),
    "masked-fill": lambda x, t: x.masked_fill(t > 0, -math.inf).clamp(min=-9) + x.sign(),
    "bounds": lambda x, t: x.clamp(-1, 2) + torch.clamp(x, max=t) * 2 + x.clamp_min(1) * 4,
    "extremes": lambda x, t: torch.maximum(x, t) - 3 * torch.min(t, x) + torch.copysign(t, x),
    "classes": lambda x, t: (t / x).isnan() + 2 * (t / x).isinf() + 4 * (t / x).isfinite(),
    "rounding": lambda x, t: (x * 1001).bfloat16().float() + (x * 1001).half().to(x.dtype),
    "rectifiers": lambda x, t: (
        functional.leaky_relu(x, 0.25) + functional.relu6(x * 2) + functional.hardtanh(x)
    ),
    "smooth": lambda x, t: functional.elu(x, 2.0) + functional.softplus(x, 2.0, 6.0) + 4,
    "modules": lambda x, t: torch.nn.Sequential(torch.nn.SiLU(), torch.nn.GELU("tanh"))(x),
    "in-place": lambda x, t: aliased(x.clone()) + x,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_traced_function(device, name):
    x, t = (small_integers(ROWS, COLUMNS, device=device) / 2 for _ in range(2))
    result = evaluate(lambda x: FUNCTIONS[name](x, t), x)
    expected = FUNCTIONS[name](x.double(), t.double()).double()
    torch.testing.assert_close(result.double(), expected, rtol=2e-6, atol=0)


def test_new_tensors_and_numbers_reuse_the_kernel(device, empty_cache, compilations):
    a, b = exact_pair(8, 16, 128, device)
    for factor in (2.0, 2.0, 3.0):
        shift = small_integers(16, device=device)
        assert_fused(a, b, epilogue=lambda x, factor=factor, shift=shift: x * factor + shift)
    assert len(compilations) == 1


def test_one_function_sees_that_its_state_changed(device):
    state = {"factor": 0.0}

    def scale(x):
        return 1 / (x * state["factor"])

    ones = torch.ones(1, 8, device=device)
    assert bool((evaluate(scale, ones) == math.inf).all())
    state["factor"] = -0.0
    assert bool((evaluate(scale, ones) == -math.inf).all())


UNTRACEABLE = {
    "branch": ("cannot branch", lambda x: x if x > 0 else -x),
    "builtin-max": ("cannot branch", lambda x: max(x, 0)),
    "math": ("use torch, not math", lambda x: math.exp(x)),
    "reduction": ("cannot trace sum", lambda x: x / x.sum()),
    "max-over-columns": ("would reduce", lambda x: torch.max(x, 1)),
    "softmax": ("end the epilogue with 'softmax'", lambda x: torch.softmax(x, -1)),
    "index": ("cannot trace indexing", lambda x: x[:, 0]),
    "shape": ("cannot trace shape", lambda x: x / x.shape[1]),
    "random": ("cannot trace dropout", lambda x: functional.dropout(x)),
    "keyword": ("call of div", lambda x: torch.div(x, 2, rounding_mode="floor")),
    "integers": ("can only be rounded", lambda x: x.to(torch.int32)),
    "integer-tensor": ("in the epilogue must hold", lambda x: x + torch.ones(8, dtype=torch.int64)),
    "power": ("needs a number", lambda x: x**x),
    "number-as-mask": ("needs a comparison", lambda x: torch.where(x, x, x)),
    "sum-of-masks": ("ambiguous", lambda x: (x > 0) + (x > 1)),
    "list": ("not with list", lambda x: x + [1.0]),  # noqa: RUF005
    "no-result": ("not NoneType", lambda x: None),
    "two-results": ("not tuple", lambda x: (x, x)),
}


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_untraceable_function(name):
    message, function = UNTRACEABLE[name]
    with pytest.raises(TypeError, match=message):
        evaluate(function, torch.ones(1, 8))


def test_a_value_from_an_earlier_call_is_refused():
    kept = []

    def add_the_first(x):
        kept.append(x)
        return x + kept[0]

    assert bool((evaluate(add_the_first, torch.ones(1, 8)) == 2).all())
    with pytest.raises(ValueError, match="earlier call"):
        evaluate(add_the_first, torch.ones(1, 8))
