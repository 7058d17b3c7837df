"""The arguments of one `moe`, and what its eager and traced paths both read from them."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import torch

from fp8gemm._core._problem import Epilogue
from fp8gemm._core._region import Region
from fp8gemm._core._text import check_text
from fp8gemm._ops._epilogue import GATES, Composed, hold_numbers
from fp8gemm._ops._tracing import Trace, Value
from fp8gemm._tensors import _checks
from fp8gemm._tensors._scaled import Scaled

Activation = str | Callable[[Any, Any], Any]


class MoeCall(NamedTuple):
    """As the caller gave them, unchecked. The tensors are in the order of the kernels' own."""

    x: Scaled | torch.Tensor
    gate_up: Scaled | torch.Tensor
    down: Scaled | torch.Tensor
    topk_ids: torch.Tensor
    topk_weights: torch.Tensor
    gate_up_bias: torch.Tensor | None
    down_bias: torch.Tensor | None
    expert_map: torch.Tensor | None
    activation: Activation | Composed
    out: torch.Tensor | None
    quantize_activations: bool | None
    target: str | None


def check_kinds(call: MoeCall) -> None:
    """Checks that each argument is the right kind of object."""
    for name, operand in (("x", call.x), ("gate_up", call.gate_up), ("down", call.down)):
        if isinstance(operand, torch.Tensor):
            _check_array(name, operand)
        elif not isinstance(operand, Scaled):
            raise TypeError(f"{name} must be a Scaled or a tensor, not {type(operand).__name__}")
    _check_array("topk_ids", call.topk_ids)
    _check_array("topk_weights", call.topk_weights)
    for name in ("gate_up_bias", "down_bias", "expert_map", "out"):
        if getattr(call, name) is not None:
            _check_array(name, getattr(call, name))
    if call.quantize_activations is not None:
        _checks.check_flag("quantize_activations", call.quantize_activations)
    check_text("target", call.target)

    activation = call.activation
    if isinstance(activation, str):
        if activation not in GATES:
            raise ValueError(f"activation must be one of {tuple(GATES)}, not {activation!r}")
    elif not callable(activation) and not isinstance(activation, Composed):
        raise TypeError(f"activation must be a name or a function, not {type(activation).__name__}")


def _check_array(name: str, tensor: torch.Tensor) -> None:
    _checks.check_tensor(name, tensor)
    _checks.check_has_k(name, tensor)


def trace_activation(activation: Any) -> tuple[Epilogue, tuple[int, ...]]:
    """Its region, and the bits of each of its run-time numbers."""
    result = apply_activation(activation, fixes_numbers=False)
    return result.trace.region.finish(result.name)


def apply_activation(activation: Any, fixes_numbers: bool) -> Value:
    """Its result as a number, in a new region."""
    region = Region(gated=True)
    trace = Trace(region, _refuse_tensor, fixes_numbers)
    function = GATES[activation] if isinstance(activation, str) else activation
    result = function(Value(trace, region.products[0]), Value(trace, region.products[1]))
    if not isinstance(result, Value):
        raise TypeError(
            "an activation must return one value that it computed from its arguments, "
            f"not {type(result).__name__}"
        )
    return Value(trace, trace.number(result))


def trace_once(activation: Activation) -> Any:
    """What eager calls of `moe` take in place of a function whose numbers never change."""
    if isinstance(activation, str):
        return activation
    fused, bits = trace_activation(activation)
    return Composed(str(fused.region), True, False, (), hold_numbers(bits))


def _refuse_tensor(_: torch.Tensor) -> NoReturn:
    raise TypeError("an activation computes with gate, up and numbers, and cannot read a tensor")
