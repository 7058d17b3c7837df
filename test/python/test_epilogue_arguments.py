"""How `matmul` refuses a bad bias, epilogue, type or quantized result."""

import pytest
import torch

import fp8gemm
from fp8gemm import Groups, Scaled
from support import E4M3, E5M2, PER_ROW, TOKENS, WEIGHTS, exact_pair, grouped_pair, integers, ones

M, N, K = 8, 256, 128


def int8(rows, block=None):
    return integers(rows, K, block, "cpu", torch.int8)


def result(block=TOKENS, **options):
    return ones(M, N, block, "cpu", **options)


def add_many(x):
    return sum((torch.ones(N) for _ in range(9)), x)


INT32 = {"a": int8(M), "b": int8(N), "out_dtype": torch.int32}
BAD_CALLS = {
    "bias-number": (TypeError, "bias must be a tensor", {"bias": 2.0}),
    "bias-f64": (TypeError, "dtype of bias", {"bias": torch.ones(N).double()}),
    "bias-short": (ValueError, r"\[255\], which does not broadcast", {"bias": torch.ones(N - 1)}),
    "bias-of-rows": (ValueError, r"broadcast to \[8, 256\]", {"bias": torch.ones(M)}),
    "bias-no-groups": (ValueError, "broadcast", {"bias": torch.ones(2, 1, N)}),
    "bias-half": (ValueError, "broadcast", {"bias": torch.ones(N // 2), "epilogue": "swiglu"}),
    "bias-device": (ValueError, "one device", {"bias": torch.ones(N, device="meta")}),
    "bias-grad": (ValueError, "requires grad", {"bias": torch.ones(N, requires_grad=True)}),
    "name": (ValueError, "must be one of", {"epilogue": "GELU"}),
    "number": (TypeError, "a name, a function", {"epilogue": 3}),
    "nested": (TypeError, "a name, a function", {"epilogue": [["relu"]]}),
    "after-softmax": (ValueError, "must be the last", {"epilogue": ["softmax", "relu"]}),
    "two-gates": (ValueError, "only one", {"epilogue": ["swiglu", "swiglu"]}),
    "odd-gate": (
        ValueError,
        "gated.* B is 7x128",
        {"b": ones(7, K, WEIGHTS, "cpu"), "epilogue": "swiglu"},
    ),
    "gated-out": (ValueError, r"\[8, 128\]", {"out": torch.ones(M, N), "epilogue": "swiglu"}),
    "wide-after-gate": (
        ValueError,
        "broadcast",
        {"epilogue": ["swiglu", lambda x: x + torch.ones(N)]},
    ),
    "nine-inputs": (ValueError, "at most 8", {"epilogue": add_many}),
    "mixed": (TypeError, "'i8'.*'f8E4M3FN'", {"a": int8(M)}),
    "fp8-to-int32": (TypeError, "cannot hold i32", {"out_dtype": torch.int32}),
    "int32-scale": (ValueError, "i32 result is the exact", INT32 | {"a": int8(M, PER_ROW)}),
    "int32-bias": (ValueError, "i32 result is the exact", INT32 | {"bias": torch.ones(N)}),
    "int32-softmax": (ValueError, "i32 result is the exact", INT32 | {"epilogue": "softmax"}),
    "bare-fp8-out": (TypeError, "must be a Scaled", {"out": result().data}),
    "quantized-sum": (ValueError, "cannot accumulate", {"out": result(), "accumulate": True}),
    "tall-block": (ValueError, "block must be", {"out": result(WEIGHTS)}),
    "whole-row": (ValueError, "block must be", {"out_dtype": E4M3, "out_block": PER_ROW}),
    "other-block": (ValueError, "out_block is", {"out": result(), "out_block": (1, 32)}),
    "other-dtype": (ValueError, "out_dtype is", {"out": result(), "out_dtype": E5M2}),
    "other-format": (
        ValueError,
        "out_scale_format is",
        {"out": result(), "out_scale_format": "ue8m0"},
    ),
    "bf16-scales": (
        TypeError,
        "scale of the result .* 'bf16'",
        {"out": result(scale_dtype=torch.bfloat16)},
    ),
    "unknown-format": (
        ValueError,
        "'f32' or 'ue8m0'",
        {"out_dtype": E4M3, "out_scale_format": "e4m3"},
    ),
    "format-of-bf16": (ValueError, "FP8 or int8 result", {"out_scale_format": "f32"}),
    "packed-out": (
        ValueError,
        "plain scales",
        {"out": Scaled(result().data, torch.ones(M, 1, dtype=torch.int32), TOKENS, "packed")},
    ),
}


@pytest.mark.parametrize("kind", BAD_CALLS)
def test_bad_call(kind):
    error, message, change = BAD_CALLS[kind]
    a, b = exact_pair(M, N, K, "cpu")
    with pytest.raises(error, match=message):
        fp8gemm.matmul(**{"a": a, "b": b} | change)


def test_a_bias_matrix_with_groups_has_a_row_for_each_group():
    a, b = grouped_pair("counts", 2, M, N, K, "cpu")
    with pytest.raises(ValueError, match=r"must be \[G, N\]"):
        fp8gemm.matmul(a, b, groups=Groups.counts([3, 5]), bias=torch.ones(M, N))


def test_an_input_may_not_overlap_the_result(device):
    out = torch.full((M, N), 7.0, device=device)
    with pytest.raises(ValueError, match="shares memory"):
        fp8gemm.matmul(*exact_pair(M, N, K, device), bias=out[0], out=out)
    assert bool((out == 7).all())


def test_a_results_scale_may_not_overlap_its_data(device):
    data = ones(M, N, TOKENS, device).data
    out = Scaled(data, data.view(torch.float32)[:, :2], TOKENS)
    with pytest.raises(ValueError, match="shares memory"):
        fp8gemm.matmul(*exact_pair(M, N, K, device), out=out)
