"""`fp8gemm.jax.matmul` and its gradient."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax import numpy as jnp
from jax.typing import DTypeLike

from fp8gemm._core._problem import Epilogue, Grouping, Input, Problem
from fp8gemm.jax import _epilogue, _quantize
from fp8gemm.jax._call import Argument, Tensor, call, vary_alike
from fp8gemm.jax._scaled import (
    Operand,
    Scaled,
    WithSource,
    as_matrix,
    check_array,
    check_dtype,
    recall_source,
    unpack,
)

_TOKENS, _WEIGHTS = (1, 128), (128, 128)


class _Options(NamedTuple):
    activation: _epilogue.Function | None
    gated: bool
    dtype: str
    quantize: bool


def matmul(
    a: Operand,
    b: Operand,
    *,
    group_sizes: jax.Array | None = None,
    bias: jax.Array | None = None,
    epilogue: str | _epilogue.Function | None = None,
    out_dtype: DTypeLike | None = None,
    quantize: bool = False,
) -> jax.Array:
    """Computes `epilogue(a @ b.T + bias)`.

    Args:
        a: [..., K], or [M, K] with groups, or [G, M, K] for a batch: a `Scaled`, or an array of 8
            or 16 bits.
        b: [N, K], or [G, N, K] with groups or for a batch.
        group_sizes: How many rows of `a` each matrix of `b` takes, as for `jax.lax.ragged_dot`.
            The rows after the last group give zeros.
        bias: [N], or [G, N] with groups or for a batch.
        epilogue: "relu", "gelu", "gelu_tanh", "silu" or an elementwise function. "swiglu" and
            "geglu" take the first half of the columns as the gate for the second.
        out_dtype: By default float16 for an `a` of that type, and else bfloat16.
        quantize: Quantizes each operand that is not yet, in blocks of 1 x 128 and 128 x 128. The
            gradient then multiplies in FP8 too.
    """
    a_form, _ = unpack("a", a)
    unpack("b", b)
    if out_dtype is None:
        out_dtype = jnp.float16 if a_form.dtype == jnp.float16 else jnp.bfloat16
    names = _epilogue.ACTIVATIONS | _epilogue.GATES
    activation = None if epilogue is None else _epilogue.look_up("epilogue", epilogue, names)
    gated = isinstance(epilogue, str) and epilogue in _epilogue.GATES
    options = _Options(activation, gated, check_dtype("out_dtype", out_dtype), quantize)
    if group_sizes is not None:
        check_array("group_sizes", group_sizes)
    if bias is not None and check_array("bias", bias).shape not in (b.shape[:-1], b.shape[-2:-1]):
        raise ValueError(f"bias has shape {bias.shape}, but b has shape {b.shape}")
    a, b, bias, group_sizes = vary_alike((recall_source(a), b, bias, group_sizes))
    if len(b.shape) != 2:
        return _fused(a, b, bias, group_sizes, options)
    result = _fused(as_matrix(a), b, bias, group_sizes, options)
    return result.reshape(*a.shape[:-1], result.shape[-1])


def _launch(
    a: Operand,
    b: Operand,
    grouping: Grouping | None,
    others: list[jax.Array],
    dtype: DTypeLike,
    epilogue: Epilogue,
) -> jax.Array:
    """`others` are the groups' sizes and the epilogue's inputs."""
    (a_form, first), (b_form, second) = unpack("a", a), unpack("b", b)
    arguments = [*first, *second, *map(Argument, others)]
    n, k = (None, *b.shape)[-2:]
    problem = Problem(a_form, b_form, n, k, dtype, grouping=grouping, epilogue=epilogue)
    problem = problem._replace(zero_padding=grouping is not None and grouping.kind == "counts")
    signature = problem.verify((len(a.shape), len(b.shape)))
    (shape,) = signature.infer([each.array.shape for each in arguments])
    if 0 in shape:
        return jnp.zeros(shape, dtype)
    if isinstance(a, WithSource) and len(a.shape) == 2:
        problem = problem._replace(source_dtype=a.source.dtype)
        arguments[: len(first)] = [Argument(a.source)]
    return call(problem, arguments, [Tensor(shape, dtype)], a.shape[-2])[0]


def _quantized(operand: Operand, block: tuple[int, int]) -> Operand:
    is_wide = not isinstance(operand, Scaled) and operand.dtype.itemsize > 1
    return _quantize.quantize(operand, block) if is_wide else operand  # type: ignore[arg-type]


def _multiply(
    a: Operand, b: Operand, bias: jax.Array | None, sizes: jax.Array | None, options: _Options
) -> jax.Array:
    if options.quantize:
        a, b = recall_source(_quantized(a, _TOKENS)), _quantized(b, _WEIGHTS)
    grouping, others = None, []
    if sizes is not None:
        grouping, others = Grouping("counts", len(sizes), sizes.dtype), [sizes]
    elif len(b.shape) == 3:
        grouping = Grouping("batched", b.shape[0])

    parts, activation = 1 + options.gated, options.activation or (lambda x: x)
    rows = [] if bias is None else jnp.split(bias[..., None, :], parts, axis=-1)
    inputs = [Input(each.dtype, each.ndim == 3, False, True) for each in rows]

    def function(*values: jax.Array) -> jax.Array:
        biased = [x + offset for x, offset in zip(values[:parts], values[parts:], strict=False)]
        return activation(*(biased or values))

    epilogue = _epilogue.trace(function, options.gated, inputs)
    return _launch(a, b, grouping, others + rows, options.dtype, epilogue)


def _multiply_with_xla(a: jax.Array, b: jax.Array, sizes: jax.Array | None) -> jax.Array:
    if sizes is None:
        return jnp.matmul(a, b.mT, preferred_element_type=jnp.float32)
    return jax.lax.ragged_dot(a, b.mT, sizes.astype(jnp.int32), preferred_element_type=jnp.float32)


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def _product(
    a: Operand, b: Operand, sizes: jax.Array | None, quantize: bool, dtype: str
) -> jax.Array:
    return _multiply(a, b, None, sizes, _Options(None, False, dtype, quantize))


def _product_forward(
    a: Operand, b: Operand, sizes: jax.Array | None, quantize: bool, dtype: str
) -> tuple[jax.Array, Any]:
    return _product(a, b, sizes, quantize, dtype), (a, b, sizes)


def _product_backward(quantize: bool, _dtype: str, saved: Any, g: jax.Array) -> tuple[Any, ...]:
    """XLA drops a gradient that nothing reads. A `Scaled` gets none."""
    a, b, sizes = saved
    x, w = (each.dequantize(jnp.bfloat16) if isinstance(each, Scaled) else each for each in (a, b))
    if quantize and sizes is None:
        quantize_across = functools.partial(_quantize.quantize, transpose=True)
        dx = _product(g, quantize_across(w, _WEIGHTS), None, True, x.dtype.name)
        dw = _product(quantize_across(g), quantize_across(x), None, False, w.dtype.name)
    elif quantize:
        dx = _product(g, _quantize.quantize(w, _WEIGHTS, transpose=True), sizes, True, x.dtype.name)
        (g_t, padded), (x_t, _) = (_quantize.quantize_groups(each, sizes) for each in (g, x))
        along_k = Grouping("along_k", len(sizes))
        dw = _launch(g_t, x_t, along_k, [padded], w.dtype, Epilogue())
    else:
        wide = jnp.float16 if x.dtype == jnp.float16 else jnp.bfloat16
        dx, dw = jax.vjp(
            lambda x, w: _multiply_with_xla(x.astype(wide), w.astype(wide), sizes).astype(g.dtype),
            x,
            w,
        )[1](g)
    return None if isinstance(a, Scaled) else dx, None if isinstance(b, Scaled) else dw, None


_product.defvjp(_product_forward, _product_backward)


def _unfused(
    a: Operand, b: Operand, bias: jax.Array | None, sizes: jax.Array | None, options: _Options
) -> jax.Array:
    """The same values, with the epilogue left to JAX, which knows its derivative."""
    if bias is None and options.activation is None:
        return _product(a, b, sizes, options.quantize, options.dtype)
    y = _product(a, b, sizes, options.quantize, "float32")
    if bias is not None and sizes is not None and bias.ndim == 2:
        y += jnp.repeat(bias.astype(y.dtype), sizes, axis=0, total_repeat_length=len(y))
    elif bias is not None:
        y += bias[..., None, :]
    if options.activation:
        y = options.activation(*jnp.split(y, 1 + options.gated, axis=-1))
    if sizes is not None:
        y = jnp.where(jnp.arange(len(y))[:, None] < sizes.sum(), y, 0)
    return y.astype(options.dtype)


@functools.partial(jax.custom_vjp, nondiff_argnums=(4,))
def _fused(
    a: Operand, b: Operand, bias: jax.Array | None, sizes: jax.Array | None, options: _Options
) -> jax.Array:
    return _multiply(a, b, bias, sizes, options)


def _fused_forward(*arguments: Any) -> tuple[jax.Array, Callable[[jax.Array], Any]]:
    *traced, options = arguments
    for name, operand in zip("ab", traced, strict=False):
        if isinstance(operand, Scaled) and any(each.perturbed for each in jax.tree.leaves(operand)):
            raise TypeError(f"{name} is a Scaled, which has no gradient: use quantize=True")
    a, b, bias, sizes = jax.tree.map(lambda each: each.value, traced)
    return jax.vjp(lambda *some: _unfused(*some, sizes, options), a, b, bias)  # type: ignore[call-arg]


def _fused_backward(_: _Options, pull_back: Callable[[jax.Array], Any], g: Any) -> tuple[Any, ...]:
    if isinstance(g, jax.custom_derivatives.SymbolicZero):
        return (None,) * 4
    return (*pull_back(g), None)


_fused.defvjp(_fused_forward, _fused_backward, symbolic_zeros=True)
