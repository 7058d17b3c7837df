"""The compiler's verifier judges every call, in the same words eagerly and when it is traced."""

import re

import pytest
import torch
from torch._dynamo.testing import CompileCounter
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import fp8gemm
from fp8gemm import Groups, Scaled, testing
from fp8gemm._core import _compiler, _problem
from fp8gemm._core._problem import Epilogue, Format, Input, Problem
from fp8gemm._core._quantizers import Quantization, Scales, verify_quantizer
from fp8gemm._core._region import MAX_NUMBERS
from fp8gemm._ops import _result
from fp8gemm._ops._call import Call
from fp8gemm._ops._quantize import MAX_SOURCES
from fp8gemm.inductor._fx_epilogue import MAX_INPUTS
from support import E4M3, PER_TENSOR, TOKENS, WEIGHTS, assert_equal, exact_pair, integers

OVERFLOWING_K = 2**17


def zeros(*shape, dtype=E4M3):
    return torch.zeros(shape, dtype=dtype)


def with_options(**options):
    return lambda a, b: fp8gemm.matmul(a, b, **options)


LONG, X = zeros(8, OVERFLOWING_K, dtype=torch.int8), zeros(8, 128)
# What the error says, the call, and its tensors.
REFUSED = {
    "overflow": ("could overflow", fp8gemm.matmul, LONG, LONG.clone()),
    "types": ("'i8'.*'f8E4M3FN'", fp8gemm.matmul, X.view(torch.int8), X.clone()),
    "odd-gate": ("is gated", with_options(epilogue="swiglu"), X, zeros(7, 128)),
    "whole-block": (
        "block must be",
        with_options(out_dtype=E4M3, out_block=PER_TENSOR),
        X,
        X.clone(),
    ),
    "schedule": ("expected", with_options(schedule="128 by 128"), X, X.clone()),
    "batch": ("at most 4096", fp8gemm.matmul, zeros(4097, 2, 16), zeros(4097, 2, 16)),
    "block": ("span 16", lambda x: fp8gemm.quantize(x, (1, 16)), X.float()),
    "scale": ("scale must hold", lambda a, s: fp8gemm.quantize(Scaled(a, s)), X, X[:1, :1].half()),
    "source": ("source must hold", fp8gemm.compress, X.float()),
}


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch._dynamo.reset()


@pytest.mark.parametrize("name", REFUSED)
def test_tracing_refuses_what_an_eager_call_does(compilations, name):
    words, call, *tensors = REFUSED[name]
    with pytest.raises(ValueError, match=words) as eager:
        call(*tensors)
    assert isinstance(eager.value, TypeError)
    assert re.match(r"[a-zA-Z]+: [^'\d]", str(eager.value)), "it shows a place in our source"
    for mode in ("fake", "symbolic"):
        with pytest.raises(ValueError, match=f"^{re.escape(str(eager.value))}"):
            make_fx(lambda given: call(*given), tracing_mode=mode)(tensors)
    assert compilations == []


def test_dynamo_refuses_a_k_that_could_overflow():
    counter = CompileCounter()
    compiled = torch.compile(fp8gemm.matmul, fullgraph=True, dynamic=True, backend=counter)
    with pytest.raises(RuntimeError, match="K is 131072"):
        compiled(LONG, LONG.clone())
    assert counter.frame_count == 0


def test_tracing_refuses_a_run_time_k_that_could_overflow():
    with FakeTensorMode():
        a, counts = zeros(8, OVERFLOWING_K, dtype=torch.int8), torch.zeros(1, dtype=torch.int32)
        with pytest.raises(ValueError, match="K is 131072"):
            fp8gemm.matmul(a, a, groups=Groups.along_k(counts))


def test_verifying_specializes_no_size():
    counter = CompileCounter()
    compiled = torch.compile(fp8gemm.matmul, fullgraph=True, dynamic=True, backend=counter)
    for m, n, k in ((5, 300, 400), (9, 520, 600)):
        a, b = integers(m, k, TOKENS, "cpu"), integers(n, k, WEIGHTS, "cpu")
        assert_equal(compiled(a, b), testing.reference(a, b))
    assert counter.frame_count == 1


def test_a_size_that_tracing_passed_is_verified_when_the_graph_runs():
    short = zeros(8, 256, dtype=torch.int8)
    traced = make_fx(lambda a, b: fp8gemm.matmul(a, b), tracing_mode="symbolic")(
        short, short.clone()
    )
    with pytest.raises(ValueError, match="K is 131072"):
        traced(LONG, LONG.clone())


def test_a_problem_is_verified_once_for_every_m(monkeypatch):
    operands = [exact_pair(m, 24, 128, "cpu") for m in (2, 3, 5)]
    sources, infer = [], _compiler.infer_shapes
    monkeypatch.setattr(
        _compiler,
        "infer_shapes",
        lambda source, visit: sources.append(source) or infer(source, visit),
    )
    _problem._verify.cache_clear()
    for a, b in operands:
        fp8gemm.matmul(a, b)
    assert len(sources) == 1


@pytest.mark.parametrize(
    ("a_dtype", "expected"),
    [(torch.float16, torch.float16), (torch.bfloat16, torch.bfloat16), (E4M3, torch.bfloat16)],
)
def test_the_default_type_of_a_result(a_dtype, expected):
    call = Call(*[None] * len(Call._fields))
    assert _result.choose_format(call, a_dtype) == Format(expected)


def reading(inputs, numbers):
    arguments = ", ".join(f"%v{i}: f32" for i in range(1 + inputs + numbers))
    region = f"{{ ^bb0({arguments}): fp8gemm.yield %v0 : f32 }}"
    forms = (Input(torch.float32, False, True, True),) * inputs
    fused = Epilogue(region, forms, number_count=numbers)
    return Problem(Format(E4M3), Format(E4M3), 8, 8, torch.float32, epilogue=fused).verify()


def stacking(count):
    scales = Scales(torch.float32, TOKENS, "plain")
    return verify_quantizer(Quantization(torch.float32, 2, 128, E4M3, scales, stacked=count))


@pytest.mark.parametrize(
    ("most", "verify"),
    [
        (MAX_INPUTS, lambda count: reading(count, 0)),
        (MAX_NUMBERS, lambda count: reading(0, count)),
        (MAX_SOURCES, stacking),
    ],
    ids=["inputs", "numbers", "sources"],
)
def test_python_splits_its_work_at_the_verifiers_limits(most, verify):
    assert len(verify(most).shapes) > most
    with pytest.raises(ValueError, match=rf"(at most|1 to) {most}"):
        verify(most + 1)
