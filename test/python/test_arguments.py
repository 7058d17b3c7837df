"""What `Scaled`, `matmul` and `simulator` accept, and how they refuse the rest."""

import itertools

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled, testing
from fp8gemm._core import _kernels
from support import (
    E4M3,
    E8M0,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    assert_equal,
    exact_pair,
    in_layout,
    integers,
    ones,
)

M, N, K = 8, 256, 640
BLOCK_ROWS, BLOCK_KS = (1, 32, 64, 128, None), (32, 64, 128, None)


def fp8(*shape):
    return torch.zeros(shape, dtype=E4M3)


BAD_OPERANDS = {
    "list": (TypeError, "data must be a tensor", [[1.0]], torch.ones(1, 1), TOKENS),
    "f32-data": (
        TypeError,
        "data must hold .* 'f32'",
        fp8(8, 128).float(),
        torch.ones(8, 1),
        TOKENS,
    ),
    "scalar-data": (ValueError, "one dimension or more", fp8(), torch.ones(1), TOKENS),
    "vector-data": (ValueError, r"shape \[1\], not", fp8(128), torch.ones(1, 1), TOKENS),
    "number-scale": (TypeError, "scale must be a tensor", fp8(8, 128), 0.5, PER_TENSOR),
    "f16-scale": (
        TypeError,
        "scale must hold .* 'f16'",
        fp8(8, 128),
        torch.ones(8, 1).half(),
        TOKENS,
    ),
    "sparse-scale": (TypeError, "sparse", fp8(8, 128), torch.ones(8, 1).to_sparse(), TOKENS),
    "negated-scale": (ValueError, "negated", fp8(8, 1), (torch.ones(8) * 1j).conj().imag, PER_ROW),
    "transposed-scale": (
        ValueError,
        r"\[8, 2\], not \[2, 8\]",
        fp8(8, 256),
        torch.ones(2, 8),
        TOKENS,
    ),
    "rounded-down": (ValueError, r"shape \[5, 2\]", fp8(576, 129), torch.ones(4, 1), WEIGHTS),
    "flat-scale": (ValueError, r"not \[16\]", fp8(8, 256), torch.ones(16), TOKENS),
    "scalar-for-rows": (ValueError, r"shape \[8, 1\]", fp8(8, 256), torch.ones(()), PER_ROW),
    "two-devices": (ValueError, "meta", fp8(8, 128), torch.ones(8, 1, device="meta"), TOKENS),
    "one-number-block": (TypeError, "pair", fp8(8, 128), torch.ones(1, 1), 128),
    "three-number-block": (TypeError, "pair", fp8(8, 128), torch.ones(8, 1), (1, 1, 128)),
    "float-block": (TypeError, "int or None", fp8(8, 128), torch.ones(8, 1), (1, 128.0)),
    "block-rows": (
        ValueError,
        "128 or None rows, but has 16",
        fp8(8, 128),
        torch.ones(1, 1),
        (16, 128),
    ),
    "zero-block": (ValueError, "must be positive", fp8(8, 128), torch.ones(1, 1), (0, 128)),
    "block-k": (ValueError, "blocks that span 16 of K", fp8(8, 128), torch.ones(8, 8), (1, 16)),
}


@pytest.mark.parametrize("layout", ["packed", "swizzled"])
def test_a_block_that_the_shape_cannot_confirm_is_required(layout):
    x = in_layout(integers(8, 512, TOKENS, "cpu", scale_dtype=E8M0), layout)
    with pytest.raises(ValueError, match=f"{layout} scales need a block"):
        Scaled(x.data, x.scale, scale_layout=layout)


@pytest.mark.parametrize("block", list(itertools.product(BLOCK_ROWS, BLOCK_KS)), ids=str)
def test_plain_scales_refute_a_wrong_default_block(block):
    for rows, k in itertools.product([1, 32, 33, 64, 65, 128, 129, 257], repeat=2):
        x = integers(rows, k, block, "cpu")
        if x.scale.shape == ones(rows, k, WEIGHTS, "cpu").scale.shape:
            assert torch.equal(testing.dequantize(Scaled(x.data, x.scale)), testing.dequantize(x))
        else:
            with pytest.raises(ValueError, match="needs a scale of shape"):
                Scaled(x.data, x.scale)


@pytest.mark.parametrize("kind", BAD_OPERANDS)
def test_bad_scaled(kind):
    error, message, *arguments = BAD_OPERANDS[kind]
    with pytest.raises(error, match=message):
        Scaled(*arguments)


def test_scaled_keeps_its_tensors_and_cannot_change():
    data, scale = fp8(N, K), torch.ones(2, 5)
    weights = Scaled(data, scale, block=[128, 128])
    assert (weights.data is data, weights.scale is scale, weights.block) == (True, True, WEIGHTS)
    with pytest.raises(AttributeError):
        weights.block = TOKENS


def scale_requiring_grad(operand):
    return Scaled(operand.data, operand.scale.clone().requires_grad_(), operand.block)


# Each changes one argument of a good call, whose a and out it is given.
BAD_CALLS = {
    "pair": (TypeError, "a must be a Scaled", lambda a, out: {"a": (a.data, a.scale)}),
    "f32": (TypeError, "A .*holds 'f32'", lambda a, out: {"a": a.data.float()}),
    "f64": (TypeError, "dtype of a is torch.float64", lambda a, out: {"a": a.data.double()}),
    "batch-of-one-operand": (ValueError, "rank 3 in a batch", lambda a, out: {"b": a.data[None]}),
    "vector-of-weights": (ValueError, "b must have two", lambda a, out: {"b": a.data[0]}),
    "other-k": (ValueError, "the same K", lambda a, out: {"a": a.data[:, :128]}),
    "two-devices": (ValueError, "one device", lambda a, out: {"b": fp8(N, K).to("meta")}),
    "grad": (ValueError, "requires grad", lambda a, out: {"a": scale_requiring_grad(a)}),
    "out-grad": (ValueError, "requires grad", lambda a, out: {"out": out.clone().requires_grad_()}),
    "out-list": (TypeError, "out must be a tensor", lambda a, out: {"out": []}),
    "out-shape": (ValueError, r"shape \[8, 256\]", lambda a, out: {"out": out.T}),
    "out-f64": (TypeError, "dtype of out", lambda a, out: {"out": out.double()}),
    "out-device": (ValueError, "one device", lambda a, out: {"out": out.to("meta")}),
    "out-broadcast": (ValueError, "overlap", lambda a, out: {"out": out[:1].expand(M, N)}),
    "out-is-scale": (
        ValueError,
        "shares memory",
        lambda a, out: {"a": Scaled(a.data, out.view(torch.float32)[:, :5], TOKENS)},
    ),
    "two-dtypes": (ValueError, "out_dtype is", lambda a, out: {"out_dtype": torch.float32}),
    "int-result": (
        TypeError,
        "cannot hold i32",
        lambda a, out: {"out": None, "out_dtype": torch.int32},
    ),
    "dtype-name": (TypeError, "out_dtype", lambda a, out: {"out": None, "out_dtype": "bf16"}),
    "add-to-none": (ValueError, "needs out", lambda a, out: {"out": None, "accumulate": True}),
    "tensor-flag": (TypeError, "must be a bool", lambda a, out: {"accumulate": out}),
    "number-target": (TypeError, "must be a str", lambda a, out: {"target": 90}),
    "empty-target": (ValueError, "not a target", lambda a, out: {"target": ""}),
    "unknown-target": (ValueError, "sm_12z", lambda a, out: {"target": "sm_12z"}),
    "garbled-schedule": (ValueError, "expected", lambda a, out: {"schedule": "128 by 128"}),
    "more-than-a-schedule": (
        ValueError,
        "expected a schedule",
        lambda a, out: {"schedule": "#fp8gemm.schedule<tile = [64, 64]>) softmax //"},
    ),
    "illegal-schedule": (
        ValueError,
        "schedule",
        lambda a, out: {"schedule": "#fp8gemm.schedule<tile = [100, 128]>"},
    ),
}


@pytest.mark.parametrize("kind", BAD_CALLS)
def test_bad_call_writes_nothing(device, kind):
    error, message, change = BAD_CALLS[kind]
    a, b = exact_pair(M, N, K, device)
    out = torch.full((M, N), 7.0, dtype=torch.bfloat16, device=device)
    with pytest.raises(error, match=message):
        fp8gemm.matmul(**{"a": a, "b": b, "out": out} | change(a, out))
    assert bool((out == 7).all())


def test_unsupported_device():
    with pytest.raises(ValueError, match="CUDA device or the CPU"):
        fp8gemm.matmul(fp8(M, K).to("meta"), fp8(N, K).to("meta"))


@pytest.mark.gpu
def test_cpu_weights_with_cuda_activations():
    with pytest.raises(ValueError, match="one device"):
        fp8gemm.matmul(fp8(M, K).cuda(), fp8(N, K))


def test_problem_too_large_to_simulate():
    huge = fp8(1, 8192).expand(8192, 8192)
    with pytest.raises(ValueError, match="simulat"):
        fp8gemm.matmul(huge, huge)


@pytest.mark.parametrize(
    ("options", "dtype"),
    [({}, torch.bfloat16), ({"out_dtype": torch.float32, "target": "sm_90a"}, torch.float32)],
    ids=["default", "explicit"],
)
def test_allocated_result(device, options, dtype):
    a, b = exact_pair(M, N, K, device)
    result = fp8gemm.matmul(a, b, **options)
    assert (result.dtype, result.device, result.stride()) == (dtype, device, (N, 1))
    assert_equal(result, testing.reference(a, b))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_parameters_are_fine_without_autograd(device, mode):
    a, b = exact_pair(M, N, K, device)
    parameter = scale_requiring_grad(b)
    with mode():
        out = torch.empty(M, N, dtype=torch.bfloat16, device=device)
        assert_equal(fp8gemm.matmul(a, parameter, out=out), testing.reference(a, b))


def test_autograd_notices_that_out_was_overwritten():
    out = torch.ones(M, N, dtype=torch.bfloat16)
    loss = (torch.ones(M, N, requires_grad=True) * out).sum()
    fp8gemm.matmul(*exact_pair(M, N, K, "cpu"), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("error", "settings"),
    [(ValueError, {"sm_count": 0}), (ValueError, {"seed": -1}), (TypeError, {"seed": 0.5})],
)
def test_bad_simulator_settings(error, settings):
    with pytest.raises(error, match=next(iter(settings))), fp8gemm.simulator(**settings):
        pass


def test_simulator_settings_nest_and_end(empty_cache):
    a, b = ones(1, 128, TOKENS, "cpu"), ones(8, 128, WEIGHTS, "cpu")
    with fp8gemm.simulator(sm_count=3), fp8gemm.simulator(seed=5):
        fp8gemm.matmul(a, b)
    fp8gemm.matmul(a, b)
    assert [device[:2] for _, device, _ in _kernels._known] == [(3, 5), (132, 0)]
