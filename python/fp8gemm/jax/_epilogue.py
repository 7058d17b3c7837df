"""Turns an elementwise function of JAX arrays into an epilogue's region."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import numpy as jnp
from jax.extend import core

from fp8gemm._core._problem import Epilogue, Input
from fp8gemm._core._region import Region
from fp8gemm._core._types import element_type

Function = Callable[..., jax.Array]


def _gelu(x: jax.Array) -> jax.Array:
    return x * 0.5 * (1 + jax.lax.erf(x * math.sqrt(0.5)))


ACTIVATIONS: dict[str, Function] = {
    "relu": jax.nn.relu,
    "gelu": _gelu,
    "gelu_tanh": jax.nn.gelu,
    "silu": jax.nn.silu,
}
GATES: dict[str, Function] = {
    "swiglu": lambda gate, up: jax.nn.silu(gate) * up,
    "geglu": lambda gate, up: _gelu(gate) * up,
}
_OPS = {
    "add": "arith.addf",
    "sub": "arith.subf",
    "mul": "arith.mulf",
    "div": "arith.divf",
    "neg": "arith.negf",
    "max": "arith.maximumf",
    "min": "arith.minimumf",
    "abs": "math.absf",
    **{name: f"math.{name}" for name in ("exp", "exp2", "expm1", "log", "log1p", "sqrt", "rsqrt")},
    **{name: f"math.{name}" for name in ("tanh", "erf", "erfc", "sin", "cos", "floor", "ceil")},
}
_PREDICATES = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge"}


def look_up(what: str, function: str | Function, names: dict[str, Function]) -> Function:
    if callable(function):
        return function
    if not isinstance(function, str) or function not in names:
        raise ValueError(f"{what} must be a function or one of {tuple(names)}, not {function!r}")
    return names[function]


def trace(function: Function, gated: bool, inputs: Sequence[Input] = ()) -> Epilogue:
    """`function` takes the products, and then an element of each input."""
    region = Region(gated, inputs)
    names = region.products + region.inputs
    traced = jax.make_jaxpr(function)(*[jax.ShapeDtypeStruct((), jnp.float32)] * len(names))
    if [(each.shape, each.dtype) for each in traced.out_avals] != [((), jnp.float32)]:
        raise TypeError(f"an epilogue must give one float32, but gives {traced.out_avals}")
    (result,) = _emit(region, traced, names)
    return region.finish(result, softmax=False)[0]


def _emit(region: Region, traced: core.ClosedJaxpr, arguments: Sequence[str]) -> list[str]:
    if traced.consts:
        raise TypeError("an epilogue computes with its arguments and numbers, and reads no array")
    names = dict(zip(traced.jaxpr.invars, arguments, strict=True))

    def read(atom: Any) -> str:
        return region.constant(float(atom.val)) if isinstance(atom, core.Literal) else names[atom]

    for step in traced.jaxpr.eqns:
        operands = [read(atom) for atom in step.invars]
        inner = step.params.get("jaxpr") or step.params.get("call_jaxpr")
        if step.primitive.name in ("jit", "pjit", "custom_jvp_call", "custom_vjp_call"):
            results = _emit(region, inner, operands)
        else:
            results = [_emit_step(region, step, operands)]
        names.update(zip(step.outvars, results, strict=True))
    return [read(atom) for atom in traced.jaxpr.outvars]


def _emit_step(region: Region, step: core.JaxprEqn, operands: Sequence[str]) -> str:
    def apply(op: str, *values: str, flags: str = "") -> str:
        return region.emit(f"{op} {', '.join(values)}{flags} : f32")

    name, dtype = step.primitive.name, jnp.dtype(step.outvars[0].aval.dtype)  # type: ignore[attr-defined]
    takes_mask = any(atom.aval.dtype == jnp.bool_ for atom in step.invars)  # type: ignore[attr-defined]
    if name in _PREDICATES and not takes_mask:
        return apply(f"arith.cmpf {_PREDICATES[name]},", *operands)
    if name == "select_n" and takes_mask:
        return apply("arith.select", operands[0], operands[2], operands[1])
    if name == "convert_element_type" and dtype.name in ("bfloat16", "float16"):
        return region.round_to(operands[0], element_type(dtype))
    if dtype != jnp.float32 or takes_mask:
        raise TypeError(f"an epilogue computes in float32, and cannot hold this {name} to {dtype}")
    if name in ("convert_element_type", "copy"):
        return operands[0]
    if name == "logistic":
        one, slope = region.constant(1), region.constant(-math.log2(math.e))
        denominator = apply(
            "arith.addf", apply("math.exp2", apply("arith.mulf", *operands, slope)), one
        )
        return apply("arith.divf", one, denominator, flags=" fastmath<afn>")
    if name == "square" or (name == "integer_pow" and step.params["y"] >= 1):
        power = operands[0]
        for _ in range(step.params.get("y", 2) - 1):
            power = apply("arith.mulf", power, operands[0])
        return power
    if name not in _OPS:
        raise TypeError(f"an epilogue cannot hold {name}")
    return apply(_OPS[name], *operands)
