"""Differentiates a traced activation, op by op and in forward mode."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from fp8gemm._core._problem import Input
from fp8gemm._ops._moe_call import Activation, apply_activation
from fp8gemm._ops._tracing import Value, over_one_plus_exp2

_LN_2 = math.log(2)
_ERF_SLOPE = 2 / math.sqrt(math.pi)
# A region sees each input as f32, whatever its form.
_INPUT = Input(torch.float32, False, True, True)

# An op's derivative by each of its operands, given its result and those operands.
_SLOPES: dict[str, Callable[..., Sequence[Value | float]]] = {
    "addf": lambda r, x, y: (1, 1),
    "subf": lambda r, x, y: (1, -1),
    "mulf": lambda r, x, y: (y, x),
    "divf": lambda r, x, y: (1 / y, -r / y),
    "fma": lambda r, x, y, z: (y, x, 1),
    "copysign": lambda r, x, y: (x.sign() * r.sign(), 0),
    "negf": lambda r, x: (-1,),
    "absf": lambda r, x: (x.sign(),),
    "sqrt": lambda r, x: (0.5 / r,),
    "rsqrt": lambda r, x: (r * r * r * -0.5,),
    "exp": lambda r, x: (r,),
    "exp2": lambda r, x: (r * _LN_2,),
    "expm1": lambda r, x: (r + 1,),
    "log": lambda r, x: (1 / x,),
    "log2": lambda r, x: (1 / _LN_2 / x,),
    "log1p": lambda r, x: (1 / (x + 1),),
    "tanh": lambda r, x: (1 - r * r,),
    "erf": lambda r, x: ((-x * x).exp() * _ERF_SLOPE,),
    "erfc": lambda r, x: ((-x * x).exp() * -_ERF_SLOPE,),
    "sin": lambda r, x: (x.cos(),),
    "cos": lambda r, x: (-x.sin(),),
    "atan": lambda r, x: (1 / (x * x + 1),),
    **dict.fromkeys(("truncf", "extf"), lambda r, x: (1,)),
    "sigmoid": lambda r, sigmoid: (sigmoid, r * (sigmoid - 1) * _LN_2),
}
# Whether an op takes the first of its two choices. The other's derivative may be NaN.
_CHOICES: dict[str, Callable[..., Value]] = {
    "select": lambda mask, x, y: Value(mask.trace, mask.name, is_mask=True),
    "maximumf": lambda x, y: x > y,
    "minimumf": lambda x, y: x < y,
}
# These are constant almost everywhere.
_STEPS = ("cmpf", "floor", "ceil", "trunc", "roundeven")


class Functions(NamedTuple):
    """Regions for `fp8gemm.quantize_both_ways`. Each row has a share: its routing weight."""

    # (gate, up, share) -> the activation times the share.
    forward: str
    # (gate, up, share, the gradient of that) -> those of gate and up, and the terms of the share's.
    backward: str


def trace_both_passes(activation: Activation) -> Functions:
    result = apply_activation(activation, fixes_numbers=True)
    trace, region = result.trace, result.trace.region
    steps = region.list_expressions()
    share = Value(trace, region.add_input(_INPUT))
    forward, _ = region.finish((result * share).name)

    gradient = Value(trace, region.add_input(_INPUT))
    slopes = (_differentiate(result, steps, by) for by in region.products)
    values = [*(gradient * share * slope for slope in slopes), gradient * result]
    backward, _ = region.finish(*(value.name for value in values))
    return Functions(str(forward.region), str(backward.region))


def _differentiate(result: Value, steps: Sequence[tuple[str, str]], by: str) -> Value | float:
    trace = result.trace
    operands = {name: re.findall(r"%\w+", expression) for name, expression in steps}
    # A value that does not depend on `by` has none, so that no infinity is multiplied by zero.
    tangents: dict[str, Value | float] = {by: 1}
    for name, expression in steps:
        op, names = expression.split()[0].partition(".")[2], operands[name]
        if op in _STEPS or tangents.keys().isdisjoint(names):
            continue
        r, *values = (Value(trace, each) for each in (name, *names))
        if op in _CHOICES:
            first, second = (trace.lift(tangents.get(each, 0)) for each in names[-2:])
            tangents[name] = first.where(_CHOICES[op](*values), second)
            continue
        if "fastmath" in expression:
            # It is x / (1 + exp2(e)). The chain rule would multiply 0 by an exp2 that overflowed.
            (exponent,) = operands[operands[names[1]][0]]
            op, names = "sigmoid", [names[0], exponent]
            values = [over_one_plus_exp2(1, Value(trace, exponent))]
        first, *rest = (
            trace.lift(slope) * tangents[each]
            for each, slope in zip(names, _SLOPES[op](r, *values), strict=True)
            if each in tangents
        )
        tangents[name] = sum(rest, first)
    return tangents.get(result.name, 0)
