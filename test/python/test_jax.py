"""`fp8gemm.jax`, against JAX's own float32 arithmetic."""

import functools
import os
import subprocess
import sys

import jax
import numpy
import pytest
from jax import numpy as jnp
from jax.sharding import PartitionSpec

import fp8gemm.jax as fp8

BF16, F32, WEIGHTS = jnp.bfloat16, jnp.float32, (128, 128)


@pytest.fixture(autouse=True)
def _on_device(device):
    with jax.default_device(jax.devices(device.type)[0]), jax.default_matmul_precision("highest"):
        yield


def normal(*shape, seed=0, dtype=BF16):
    values = numpy.random.default_rng([seed, *shape]).normal(size=shape)
    return jnp.asarray(values, dtype)


def weights(*shape):
    return normal(*shape) * shape[-1] ** -0.5


def error(result, expected):
    assert result.shape == expected.shape
    return float(jnp.linalg.norm(result.astype(F32) - expected) / jnp.linalg.norm(expected))


def reference(x, w, bias=None, group_sizes=None, epilogue=lambda y: y):
    x, w = (
        each.dequantize() if isinstance(each, fp8.Scaled) else each.astype(F32) for each in (x, w)
    )
    if group_sizes is None:
        return epilogue(x @ w.mT + (0 if bias is None else bias[..., None, :]))
    groups = (jnp.arange(len(x))[:, None] >= group_sizes.cumsum()).sum(axis=1)
    y = jnp.einsum("mk,mnk->mn", x, w[groups]) + (0 if bias is None else bias[groups])
    return epilogue(y) * (groups < len(w))[:, None]


def swiglu(y):
    gate, up = jnp.split(y, 2, axis=-1)
    return jax.nn.silu(gate) * up


@pytest.mark.parametrize(
    ("shape", "block", "options"),
    [
        ((2, 3, 5, 300), (1, 128), {}),
        ((2, 200, 130), WEIGHTS, {"transpose": True}),
        ((70, 64), (1, 32), {"scale_format": "ue8m0"}),
        ((70, 64), (None, None), {"dtype": jnp.int8}),
    ],
)
def test_quantize(shape, block, options):
    x = normal(*shape)
    result = jax.jit(functools.partial(fp8.quantize, block=block, **options))(x)
    expected = x.mT if options.get("transpose") else x
    assert error(result.dequantize(), expected.astype(F32)) < 0.03


@pytest.mark.parametrize(
    ("name", "function"),
    [
        (None, lambda y: y),
        ("gelu", functools.partial(jax.nn.gelu, approximate=False)),
        ("gelu_tanh", jax.nn.gelu),
        ("swiglu", swiglu),
        2 * (lambda y: jnp.where(y > 0, jnp.square(y), jnp.clip(y, -0.5, 0)),),
    ],
)
def test_a_layer_under_jit(name, function):
    x, w, bias = normal(2, 20, 384), fp8.quantize(weights(200, 384), WEIGHTS), normal(200)
    result = jax.jit(lambda x, w: fp8.matmul(fp8.quantize(x), w, bias=bias, epilogue=name))(x, w)
    assert result.dtype == BF16
    assert error(result, reference(fp8.quantize(x), w, bias, epilogue=function)) < 3e-3


@pytest.mark.parametrize(
    ("shape", "options", "calls"),
    [
        ((16, 256), {}, 1),
        ((2, 3, 300), {"block": (1, 32), "scale_format": "ue8m0"}, 1),
        ((200,), {"block": (1, None), "dtype": jnp.float8_e5m2}, 1),
        ((65, 256), {}, 2),
    ],
    ids=str,
)
def test_few_rows_are_quantized_in_the_matmuls_own_call(shape, options, calls):
    x, w = normal(*shape), fp8.quantize(weights(64, shape[-1]), WEIGHTS)

    def layer(x, w):
        return fp8.matmul(fp8.quantize(x, **options), w, epilogue="gelu")

    compiled = jax.jit(layer).lower(x, w).compile()
    assert compiled.as_text().count('custom_call_target="fp8gemmXla') == calls
    assert jnp.array_equal(compiled(x, w), layer(x, w))
    # What leaves a trace is an ordinary `Scaled`.
    quantized = jax.jit(functools.partial(fp8.quantize, **options))(x)
    assert type(quantized) is fp8.Scaled
    assert set(vars(quantized)) == set(vars(w))


def test_groups_batches_and_vmap():
    x, w, sizes = (
        normal(90, 256),
        fp8.quantize(weights(3, 64, 256), WEIGHTS),
        jnp.array([50, 0, 30]),
    )
    bias = normal(3, 64, dtype=F32)
    result = fp8.matmul(x, w, group_sizes=sizes, bias=bias, out_dtype=F32)
    assert error(result, reference(x, w, bias, sizes)) < 1e-5
    stack = x.reshape(3, 30, 256)
    for result in (fp8.matmul(stack, w), jax.vmap(fp8.matmul)(stack, w)):
        assert error(result, reference(stack, w)) < 3e-3
    assert fp8.matmul(x[:0], w.data[0]).shape == (0, 64)


@pytest.mark.parametrize(("quantize", "bound"), [(False, 6e-3), (True, 0.07)])
@pytest.mark.parametrize("is_grouped", [False, True])
def test_gradients(quantize, bound, is_grouped):
    stack, sizes = ((3,), jnp.array([130, 0, 50])) if is_grouped else ((), None)
    x, w, bias, g = (
        normal(200, 256),
        weights(*stack, 256, 256),
        normal(*stack, 256),
        normal(200, 128),
    )

    def ours(x, w, bias):
        options = {"group_sizes": sizes, "quantize": quantize, "epilogue": "swiglu"}
        return (fp8.matmul(x, w, bias=bias, **options) * g).astype(F32).sum()

    def exact(x, w, bias):
        return (reference(x, w, bias, sizes, swiglu) * g).sum()

    expected = jax.grad(exact, (0, 1, 2))(*(each.astype(F32) for each in (x, w, bias)))
    for result, right in zip(jax.jit(jax.grad(ours, (0, 1, 2)))(x, w, bias), expected, strict=True):
        assert result.dtype == BF16
        assert error(result, right) < bound


def test_frozen_weights_pass_a_gradient_and_take_none():
    x, w = normal(8, 128), fp8.quantize(weights(64, 128), WEIGHTS)
    result = jax.grad(lambda x: fp8.matmul(x, w, out_dtype=F32).sum())(x)
    assert error(result, jnp.ones((8, 64)) @ w.dequantize()) < 4e-3
    with pytest.raises(TypeError, match="b is a Scaled, which has no gradient"):
        jax.grad(lambda w: fp8.matmul(x, w, out_dtype=F32).sum())(w)
    with pytest.raises(TypeError, match="quantize has no gradient"):
        jax.grad(lambda x: fp8.matmul(fp8.quantize(x), w, out_dtype=F32).sum())(x)


@pytest.mark.parametrize(("quantizes", "bound"), [(False, 4e-3), (True, 0.05)])
def test_moe(quantizes, bound):
    x, shares = normal(33, 256), jax.nn.softmax(normal(33, 2, dtype=F32))
    gate_up, down = (fp8.quantize(weights(*s), WEIGHTS) for s in ((4, 384, 256), (4, 256, 192)))
    ids = jnp.arange(66).reshape(33, 2) % 5 - 1
    layer = jax.jit(functools.partial(fp8.moe, quantize_activations=quantizes))
    rows = reference(reference(x, gate_up, epilogue=swiglu), down)
    expected = jnp.einsum("tse,ts,eth->th", jax.nn.one_hot(ids, 4), shares, rows)
    assert error(layer(x, gate_up, down, ids, shares), expected) < bound


@pytest.mark.parametrize(
    ("message", "change"),
    [
        ("must be a JAX array, not list", {"a": [1.0]}),
        ("cannot hold uint16", {"out_dtype": jnp.uint16}),
        (r"bias has shape \(3,\)", {"bias": jnp.ones(3)}),
        ("must be a function or one of", {"epilogue": "tanh"}),
        ("reads no array", {"epilogue": lambda y: (y * numpy.ones(2, "f")).sum()}),
        ("cannot hold pow", {"epilogue": lambda y: y**y}),
        (
            "the 2 dimensions of its data",
            {"a": fp8.Scaled(jnp.ones((8, 128), jnp.float8_e4m3fn), jnp.ones(8), (1, None))},
        ),
        ("K", {"a": jnp.ones((8, 64), BF16)}),
    ],
)
def test_a_bad_call_names_its_cause(message, change):
    with pytest.raises((TypeError, ValueError), match=message):
        fp8.matmul(**{"a": normal(8, 128), "b": normal(16, 128)} | change)


def check_sharded():
    mesh = jax.make_mesh((jax.device_count(),), ("k",), (jax.sharding.AxisType.Auto,))
    x, w, spec = normal(16, 512), weights(64, 512), PartitionSpec(None, "k")

    @jax.shard_map(mesh=mesh, in_specs=(spec, spec), out_specs=PartitionSpec())
    def layer(x, w):
        return jax.lax.psum(fp8.matmul(x, w, quantize=True, out_dtype=F32), "k")

    assert error(jax.jit(layer)(x, w), reference(x, w)) < 0.05
    gradient = jax.jit(jax.grad(lambda w: layer(x, w).sum()))(w)
    assert error(gradient, jnp.ones((64, 16)) @ x.astype(F32)) < 0.05

    # Weights that all devices share get the sum of their gradients.
    rows = PartitionSpec("k")
    apply = jax.shard_map(
        functools.partial(fp8.matmul, out_dtype=F32),
        mesh=mesh,
        in_specs=(rows, PartitionSpec()),
        out_specs=rows,
    )
    gradient = jax.jit(jax.grad(lambda w: apply(x, w).sum()))(w)
    assert error(gradient, jnp.ones((64, 16)) @ x.astype(F32)) < 0.01


def test_shard_map_without_pytorch(device):
    program = "import sys; sys.modules['torch'] = None; import test_jax; test_jax.check_sharded()"
    settings = {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": device.type}
    environment = os.environ | settings | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
