"""A call that repeats an earlier one skips its checks, yet notices all that has changed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import fp8gemm
from fp8gemm import Groups, Scaled, testing
from fp8gemm._ops import _plans
from fp8gemm._tensors import _memory
from support import (
    E4M3,
    E5M2,
    TOKENS,
    WEIGHTS,
    assert_equal,
    bits,
    device_groups,
    exact_pair,
    grouped_pair,
    integers,
    restrided,
)

M, N, K = 8, 64, 256


@pytest.fixture(autouse=True)
def checks(monkeypatch):
    """Grows with each call that takes the long way."""
    seen, check = [], _memory.to_read
    monkeypatch.setattr(_plans, "_known", {})
    monkeypatch.setattr(_memory, "to_read", lambda *args: seen.append(1) or check(*args))
    return seen


@pytest.fixture
def warm(device):
    a, b = exact_pair(M, N, K, device)
    fp8gemm.matmul(a, b)
    return a, b


@pytest.mark.parametrize("given_out", [False, True])
@pytest.mark.parametrize("form", ["dense", "bias", "groups", "sparse", "copied"])
def test_new_tensors_follow_the_plan(device, checks, form, given_out):
    for _ in range(2):
        a, b = exact_pair(M, N, K, device)
        options = {}
        if form == "bias":
            options = {"bias": torch.randint(9, (N,), device=device).float(), "epilogue": ["relu"]}
        elif form == "groups":
            a, b = grouped_pair("counts", 2, M, N, K, device)
            options = {"groups": device_groups("counts", torch.randint(4, (2,)).tolist(), device)}
        elif form == "sparse":
            b = fp8gemm.compress(b, prune=True)
        elif form == "copied":
            b = Scaled(restrided(b.data, (1, N)), b.scale, WEIGHTS)
        out = torch.zeros(M, N, dtype=torch.bfloat16, device=device) if given_out else None
        checks.clear()
        assert_equal(fp8gemm.matmul(a, b, out=out, **options), testing.reference(a, b, **options))
    assert not checks


def test_quantized_results_are_new_each_time(device, checks):
    def both(x):
        a = fp8gemm.quantize(x)
        return a, fp8gemm.matmul(a, b, out_dtype=E4M3)

    b, x = integers(N, K, WEIGHTS, device), torch.randn(M + 1, K, device=device)
    expected = both(x)
    checks.clear()
    actual, _ = both(x.clone()), both(-x)
    assert not checks
    for one, other in zip(actual, expected, strict=True):
        assert (one.block, one.scale_layout) == (other.block, other.scale_layout)
        assert one.scale.stride() == other.scale.stride()
        assert torch.equal(bits(one.data), bits(other.data))
        assert torch.equal(one.scale, other.scale)


@pytest.mark.parametrize("strides_and_offset", [((K, 1), 1), ((K + 16, 1), 0), ((1, M), 0)])
def test_another_layout_or_alignment(warm, strides_and_offset):
    a, b = warm
    a = Scaled(restrided(a.data, *strides_and_offset), a.scale, TOKENS)
    assert_equal(fp8gemm.matmul(a, b), testing.reference(a, b))


def test_a_tensor_that_is_changed_in_place(device):
    a, b = integers(K, K, None, device), integers(N, K, None, device)
    fp8gemm.matmul(a, b)
    a.t_()
    assert_equal(fp8gemm.matmul(a, b), testing.reference(a, b))
    a.data = integers(K, K, None, device, E5M2).t()
    assert_equal(fp8gemm.matmul(a, b), testing.reference(a, b))


def test_each_option_has_its_own_plan(device):
    a, b = grouped_pair("counts", 2, M, N, K, device)
    values = torch.tensor([2, 5], dtype=torch.int32, device=device)
    for options in (
        {"groups": Groups.counts(values)},
        {"groups": Groups.ends(values)},
        {"groups": Groups.ends(values), "epilogue": "relu"},
    ):
        assert_equal(fp8gemm.matmul(a, b, **options), testing.reference(a, b, **options))


def test_a_function_is_traced_every_time(warm):
    def scale(x):
        return x * factor

    for factor in (2, 4):
        assert_equal(fp8gemm.matmul(*warm, epilogue=scale), testing.reference(*warm) * factor)


def test_bad_arguments_are_still_refused(warm):
    a, b = warm
    with pytest.raises(TypeError, match="must be a bool"):
        fp8gemm.matmul(a, b, accumulate=0)
    with pytest.raises(TypeError, match="must be a str"):
        fp8gemm.matmul(a, b, target=[])
    a.scale.requires_grad_()
    with torch.no_grad():
        fp8gemm.matmul(a, b)
    with pytest.raises(ValueError, match="requires grad"):
        fp8gemm.matmul(a, b)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"block": (True, 128)}, "must be an int"), ({"transpose": 0}, "must be a bool")],
)
def test_quantize_still_refuses_values_that_only_equal_legal_ones(device, options, message):
    x = torch.randn(M, K, device=device)
    fp8gemm.quantize(x)
    with pytest.raises(TypeError, match=message):
        fp8gemm.quantize(x, **options)


def test_a_list_that_is_changed_in_place(warm):
    steps = ["relu"]
    fp8gemm.matmul(*warm, epilogue=steps)
    steps.clear()
    assert_equal(fp8gemm.matmul(*warm, epilogue=steps), testing.reference(*warm))


def test_a_quantized_out_is_given_back(warm, checks):
    expected = fp8gemm.matmul(*warm, out_dtype=E4M3)
    for _ in range(2):
        checks.clear()
        out = Scaled(torch.zeros_like(expected.data), torch.zeros_like(expected.scale), TOKENS)
        version = out.scale._version
        assert fp8gemm.matmul(*warm, out=out) is out
        assert torch.equal(bits(out.data), bits(expected.data))
        assert out.scale._version > version
    assert not checks


def test_a_tensor_that_has_lost_its_memory(warm):
    a, b = warm
    a.data.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="address is null"):
        fp8gemm.matmul(a, b)


def test_a_tensor_that_withholds_its_address(warm):
    a, b = warm
    torch._C._set_throw_on_mutable_data_ptr(a.data)
    with pytest.raises(RuntimeError, match="data pointer"):
        fp8gemm.matmul(a, b)


def test_a_negated_view_is_still_refused(warm, device):
    bias = torch.ones(N, device=device)
    fp8gemm.matmul(*warm, bias=bias)
    with pytest.raises(ValueError, match="negated"):
        fp8gemm.matmul(*warm, bias=torch._neg_view(bias))


def test_out_is_still_checked_and_marked_as_written(warm, device):
    bias, out = torch.zeros(2, M, N, device=device)
    fp8gemm.matmul(*warm, bias=bias, out=out)
    version = out._version
    fp8gemm.matmul(*warm, bias=bias, out=out)
    assert out._version > version
    with pytest.raises(ValueError, match="shares memory"):
        fp8gemm.matmul(*warm, bias=out.view(M, N), out=out)


def test_another_simulator_or_sm_limit(warm, checks):
    for setting in (fp8gemm.simulator(seed=3), fp8gemm.sm_limit(4)):
        checks.clear()
        with setting:
            fp8gemm.matmul(*warm)
        assert checks


@pytest.mark.skipif("FP8GEMM_BUILD_DIR" not in os.environ, reason="needs the build's fake driver")
def test_the_benchmark_drives_plans_through_the_cuda_device():
    driver = Path(os.environ["FP8GEMM_BUILD_DIR"], "test/unit/Runtime/FakeDriver/libcuda.so.1")
    command = [sys.executable, "-m", "bench.host_time", "--batches", "4", "--driver", driver]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    warm, changing = (part.splitlines() for part in output.split("\n\n"))
    assert [float(line.split()[-1]) > 0 for line in warm[1:]] == [True] * 9
    assert [min(map(float, line.split()[-4:])) > 0 for line in changing[2:]] == [True] * 5


@pytest.mark.gpu
def test_a_plan_follows_the_current_stream_into_a_graph(checks):
    x, b = torch.randn(M, K, device="cuda"), integers(N, K, WEIGHTS, "cuda")
    fp8gemm.matmul(fp8gemm.quantize(x), b)
    checks.clear()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = fp8gemm.matmul(fp8gemm.quantize(x), b)
    assert not checks
    x.normal_()
    graph.replay()
    assert torch.equal(y, fp8gemm.matmul(fp8gemm.quantize(x), b))
