"""Programs as JAX, through IREE, and torch-mlir emit them compile to few kernels, and are right."""

import subprocess
import sys
from pathlib import Path

import jax
import numpy
import pytest
import torch
from jax import numpy as jnp

from fp8gemm import testing
from functions import Program

BF16, E4M3, E5M2, F32, I8 = jnp.bfloat16, jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.float32, jnp.int8
CPU = jax.devices("cpu")[0]


def product(x, w, dtype=F32):
    return jnp.matmul(x, w.T, preferred_element_type=dtype)


def dequantize(data, scale, dtype=F32):
    for axis in (-2, -1):
        scale = jnp.repeat(scale, data.shape[axis] // scale.shape[axis], axis)
    return data.astype(dtype) * scale.astype(dtype)


def to_fp8(x, dtype=E4M3):
    limit = float(jnp.finfo(dtype).max)
    return jnp.clip(x, -limit, limit).astype(dtype)


def quantize(x, shape, axes):
    blocks = x.astype(F32).reshape(shape)
    scale = jnp.maximum(jnp.abs(blocks).max(axes, keepdims=True), 1e-4) / 448
    return to_fp8(blocks / scale), scale


def in_blocks(x, shape, axes):
    data, scale = quantize(x, shape, axes)
    return (data.astype(F32) * scale).reshape(x.shape)


def by_rows(x, w, sw):
    data, scale = quantize(x, x.shape, -1)
    return (product(data, w) * scale * sw).astype(BF16)


def int8_by_rows(x, w):
    scale = jnp.abs(x).max(-1, keepdims=True) / 127
    return product(jnp.clip(jnp.round(x / scale), -127, 127).astype(I8), w, jnp.int32) * scale


def two_layers(x, w1, w2):
    hidden = jax.nn.gelu(product(in_blocks(x, (128, 2, 128), -1), w1.astype(F32)) / 16).astype(BF16)
    return product(in_blocks(hidden, (128, 2, 128), -1), w2.astype(F32))


def shared_product(x, w):
    y = product(x, w)
    return jnp.tanh(y), y


def attention(q, k, v):
    logits = jnp.einsum("abcqd,abckd->abcqk", q, k, preferred_element_type=F32) / 16
    weights = jax.nn.softmax(logits.reshape(2, 6, 16, 32)).astype(BF16)
    return jnp.einsum("bhqk,bhdk->bhqd", weights, v, preferred_element_type=F32)


def ragged(x, w, sizes):
    return jax.lax.ragged_dot(x, w, sizes, preferred_element_type=F32)


TABLE, SIZES = numpy.random.default_rng(1).normal(size=(40, 256)).astype(F32), (jnp.int32, 4)
X, W, SCALAR = (E4M3, 64, 256), (E4M3, 256, 256), (F32,)
# Each has its function, its arguments, its kernels, and the relative error that it may have.
SAVED = {
    "jax-bf16-result": (lambda x, w: product(x, w.T, BF16), [X, W], "matmul", 4e-3),
    "jax-bf16-scales": (
        lambda x, w, s, t: product(
            x.astype(BF16) * s.astype(BF16), w.astype(BF16) * t.astype(BF16), BF16
        ),
        [X, W, SCALAR, SCALAR],
        "map map matmul",
        6e-3,
    ),
    "jax-four-dimensions": (
        lambda q, k: jnp.einsum("bhqd,bhkd->bhqk", q, k, preferred_element_type=F32),
        [(E4M3, 2, 2, 64, 128)] * 2,
        "matmul",
        1e-3,
    ),
    "jax-mlp": (
        lambda x, w1, w2, s: product(to_fp8(jax.nn.relu(product(x, w1)) / s), w2).astype(BF16),
        [X, W, W, SCALAR],
        "matmul matmul",
        0.01,
    ),
    "jax-quantized-input": (
        lambda x, w, s, t: (product(to_fp8(x / s), w) * (s * t)).astype(BF16),
        [(F32, 64, 256), W, SCALAR, SCALAR],
        "map matmul",
        4e-3,
    ),
    "jax-repeated-scales": (
        lambda x, w, s, t: product(dequantize(x, s), dequantize(w, t)).astype(BF16),
        [X, W, (F32, 64, 2), (F32, 2, 2)],
        "matmul",
        4e-3,
    ),
    "jax-softmax": (
        lambda x, w, s: jax.nn.softmax(product(x, w, jnp.int32).astype(F32) * s),
        [(I8, 64, 256), (I8, 256, 256), SCALAR],
        "matmul",
        1e-4,
    ),
    "jax-three-dimensions": (
        lambda x, w: product(x, w.T).astype(BF16),
        [(E4M3, 2, 32, 256), W],
        "matmul",
        4e-3,
    ),
    "torch-mlir": (
        lambda x, w, s: product(x, w).astype(BF16) * s,
        [X, (E4M3, 128, 256), (BF16, 128)],
        "matmul",
        4e-3,
    ),
}
TRACED = {
    "repeated-scales": SAVED["jax-repeated-scales"],
    "softmax": SAVED["jax-softmax"],
    "static-mlp": SAVED["jax-mlp"],
    "bf16": (lambda x, w: x @ w.T, [(BF16, 64, 256), (BF16, 200, 256)], "matmul", 4e-3),
    "f16": (lambda x, w: x @ w.T, [(jnp.float16, 64, 256), (jnp.float16, 8, 256)], "matmul", 1e-3),
    "weights-only": (
        lambda x, w, s: x @ dequantize(w, s, BF16).T,
        [(BF16, 5, 256), W, (BF16, 2, 2)],
        "matmul",
        6e-3,
    ),
    "layer-of-sequences": (
        lambda x, w, bias: x + jax.nn.silu(product(x, w) + bias).astype(BF16),
        [(BF16, 3, 20, 256), W, (F32, 256)],
        "matmul",
        4e-3,
    ),
    "computed-activations": (
        lambda x, y, w: product(jnp.tanh(x) * y, w.astype(BF16)),
        [(BF16, 3, 20, 256), (BF16, 256), W],
        "map matmul",
        6e-3,
    ),
    "rows": (by_rows, [(BF16, 2, 30, 256), W, (F32, 256)], "quantize matmul", 0.01),
    "int8-rows": (int8_by_rows, [(F32, 64, 256), (I8, 256, 256)], "quantize matmul", 2e-3),
    "whole-tensors": (
        lambda x, w: product(in_blocks(x, x.shape, None), in_blocks(w, (2, 128, 2, 128), (1, 3))),
        [(F32, 64, 256), (F32, 256, 256)],
        "clear find quantize quantize matmul",
        2e-3,
    ),
    "two-layers": (two_layers, [(BF16, 128, 256), W, W], "quantize matmul matmul", 0.015),
    "e5m2-result": (lambda x, w: to_fp8(product(x, w) * 4000, E5M2), [X, W], "matmul", 0.02),
    "int8-result": (lambda x, w: (product(x, w) * 5).astype(I8), [X, W], "matmul", 2e-3),
    "two-results": (shared_product, [X, W], "matmul map", 2e-3),
    "transposed-result": (lambda x, w: product(x, w).T * 2, [X, W], "matmul map", 1e-3),
    "constants": (
        lambda x: (
            product(x, TABLE.astype(E4M3)) * TABLE[:, 0] + product(x, jnp.ones((40, 256), E4M3))
        ),
        [X],
        "map matmul matmul",
        1e-3,
    ),
    "ragged": (ragged, [X, (E4M3, 4, 256, 72), SIZES], "matmul", 1e-3),
    "ragged-scales": (
        lambda x, s, w, t, sizes: ragged(dequantize(x, s), dequantize(w, t), sizes).astype(BF16),
        [X, (F32, 64, 2), (E4M3, 4, 256, 128), (F32, 4, 2, 1), SIZES],
        "matmul map",
        4e-3,
    ),
    "attention": (
        attention,
        [(E4M3, 2, 2, 3, 16, 64), (E4M3, 2, 2, 3, 32, 64), (BF16, 2, 6, 64, 32)],
        "matmul matmul",
        4e-3,
    ),
}


def draw(rng, dtype, *shape):
    if dtype is jnp.int32:
        return jax.device_put(numpy.array([20, 0, 33, 7], dtype), CPU)
    values = rng.normal(size=shape) if shape else rng.uniform(0.5, 1)
    return jax.device_put(numpy.asarray(values * (3 if dtype is I8 else 1)).astype(dtype), CPU)


def to_torch(array):
    raw = numpy.array(array).reshape(-1).view(numpy.uint8)
    return torch.from_numpy(raw).view(getattr(torch, array.dtype.name)).view(array.shape)


def to_linalg(function, *arguments):
    command = [
        Path(sys.executable).with_name("iree-opt"),
        "--iree-stablehlo-input-transformation-pipeline",
    ]
    stablehlo = (
        jax.jit(function)
        .lower(*(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in arguments))
        .as_text()
    )
    return subprocess.run(
        command, input=stablehlo, text=True, capture_output=True, check=True
    ).stdout


def check(program, case, device):
    function, types, kernels, bound = case
    rng = numpy.random.default_rng(0)
    arguments = [draw(rng, *each) for each in types]
    program = program or Program("main", to_linalg(function, *arguments))
    results, launched = program.run(*(to_torch(each).to(device) for each in arguments))
    assert launched == kernels.split()
    for result, expected in zip(results, jax.tree.leaves(function(*arguments)), strict=True):
        expected = to_torch(expected)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert testing.relative_error(result.cpu().double(), expected.double()) <= bound


@pytest.mark.parametrize("name", SAVED)
def test_saved_programs(name, device):
    source = Path(__file__).with_name("front_ends").joinpath(f"{name}.mlir").read_text()
    check(Program("forward" if name == "torch-mlir" else "main", source), SAVED[name], device)


def test_torch_mlir_keeps_weights_as_resources(device):
    w = (
        torch.arange(-64, 64, dtype=torch.int8).repeat(8, 1)
        + torch.arange(8, dtype=torch.int8)[:, None]
    )
    source = f"""
    func.func @forward(%x: tensor<?x128xi8>, %y: tensor<?x8xi32>) -> tensor<?x8xi32> {{
      %w = arith.constant dense_resource<weight> : tensor<8x128xi8>
      %d = fp8gemm.matmul %x, %w outs(%y) : tensor<?x128xi8>, tensor<8x128xi8> -> tensor<?x8xi32>
      return %d : tensor<?x8xi32>
    }}
    {{-# dialect_resources: {{builtin: {{weight: "0x01000000{w.numpy().tobytes().hex()}"}}}} #-}}
    """
    x = torch.randint(-128, 128, (5, 128), dtype=torch.int8)
    y = torch.empty(5, 8, dtype=torch.int32, device=device)
    Program("forward", source).run(x.to(device), y)
    assert torch.equal(y.cpu(), x.int() @ w.int().T)
    with pytest.raises(ValueError, match="the file must hold all of its elements"):
        Program("forward", source.split("{-#")[0]).describe()


@pytest.mark.parametrize("name", TRACED)
def test_what_jax_emits_today(name):
    check(None, TRACED[name], "cpu")


def test_a_cast_without_a_clamp_overflows_to_nan():
    def function(x, w):
        return (product(x, w) * 16).astype(E4M3)

    x = jnp.zeros((8, 128), E4M3).at[:4, 0].set(jnp.array([1, 28, 30, -32], E4M3))
    w = jnp.ones((16, 128), E4M3)
    (result,), _ = Program("main", to_linalg(function, x, w)).run(to_torch(x), to_torch(w))
    expected = torch.tensor([16, 448, torch.nan, torch.nan])
    torch.testing.assert_close(result[:4, 0].float(), expected, equal_nan=True)


def test_stablehlo_is_sent_to_iree():
    x = jnp.ones((8, 128), E4M3)
    with pytest.raises(ValueError, match=r"this is StableHLO.*iree-opt.*docs/guides/mlir\.md"):
        Program("main", jax.jit(product).lower(x, x).as_text()).describe()
