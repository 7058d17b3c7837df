"""`fp8gemm.moe`: from the caller's tensors to the launches of a whole layer."""

import functools
from typing import Any

import torch

from fp8gemm._core._devices import device_for
from fp8gemm._core._layer import Array, Layer
from fp8gemm._core._problem import Epilogue, Format
from fp8gemm._ops import _moe_call, _op_calls, _plans, _result
from fp8gemm._ops._arguments import Unpacked, unpack_operand
from fp8gemm._ops._epilogue import Composed, hold_numbers
from fp8gemm._ops._launch import launch
from fp8gemm._ops._moe_call import Activation, MoeCall
from fp8gemm._ops._recipes import Record, Step
from fp8gemm._tensors import _checks, _memory
from fp8gemm._tensors._scaled import Scaled

_trace_name = functools.cache(_moe_call.trace_activation)


def moe(
    x: Scaled | torch.Tensor,
    gate_up: Scaled | torch.Tensor,
    down: Scaled | torch.Tensor,
    topk_ids: torch.Tensor,
    topk_weights: torch.Tensor,
    *,
    activation: Activation = "swiglu",
    gate_up_bias: torch.Tensor | None = None,
    down_bias: torch.Tensor | None = None,
    expert_map: torch.Tensor | None = None,
    out: torch.Tensor | None = None,
    quantize_activations: bool | None = None,
    target: str | None = None,
) -> torch.Tensor:
    """Sums the weighted results of each token's experts. See docs/reference/moe.md.

    Args:
        x: The tokens, [T, H]: bfloat16, float16, or a `Scaled` with scales for each row or for all.
        gate_up: The experts' first weights, [E, 2I, H], with the gate's rows first.
        down: Their second weights, [E, H, I].
        topk_ids: The expert of each of a token's k slots, [T, k], as int32 or int64. A slot whose
            id names no expert adds nothing.
        topk_weights: The weight of each slot, [T, k].
        activation: "swiglu", "geglu", or an elementwise function of (gate, up) in PyTorch ops.
        gate_up_bias: [E, 2I].
        down_bias: [E, H].
        expert_map: For each id, its index among these E experts, or -1.
        out: The [T, H] tensor to write. By default one is allocated, in the type of `x`, or in
            bfloat16 if `x` has 8 bits.
        quantize_activations: Whether activations are quantized in blocks of 1 x 128, or stay in
            16 bits. By default the layer does what is faster for this many tokens.
        target: Such as "sm_90a". By default the tensors' GPU, or sm_90a on the simulator.

    Raises:
        TypeError, ValueError: An argument is wrong. Nothing was launched.
        RuntimeError: The library or the driver is missing, or the device failed.
    """
    arguments = (
        x, gate_up, down, topk_ids, topk_weights, gate_up_bias, down_bias, expert_map, activation,
        out, quantize_activations, target,
    )  # fmt: skip
    if _checks.is_traced():
        return _op_calls.moe(MoeCall(*arguments))
    return run_layer(arguments)


def run_layer(arguments: tuple[Any, ...]) -> torch.Tensor:
    """The eager `moe` of a `MoeCall`'s fields."""
    result: torch.Tensor | None = _plans.repeat("moe", arguments)
    if result is not None:
        return result

    call = MoeCall(*arguments)
    _moe_call.check_kinds(call)
    arrays = [None if each is None else unpack_operand(each) for each in arguments[:8]]
    activation, numbers = _prepare_activation(call.activation)
    layer = _describe(call, arrays, activation)
    given = tuple(tensor for array in arrays if array for tensor in array.tensors)
    (shape,) = layer.verify().infer([tensor.shape for tensor in given + numbers])

    location = given[0].device
    inputs = _memory.to_read(location, given) + numbers
    if not _checks.is_fake(inputs[0]):
        device_for(location)  # Refuses a device that has no kernels before anything is allocated.
    result = call.out
    if result is None:
        result = torch.empty(shape, dtype=layer.result_dtype, device=location)
    _result.check_shape(result, shape, None)
    tensors = _memory.with_results(inputs, (result,))
    # Lets autograd notice that a tensor which it saved has been overwritten.
    torch.autograd.graph.increment_version((result,))
    if shape[0] and (launched := launch(layer, tensors, call.target, shape[0])):
        _plans.remember("moe", arguments, result, Record([Step(launched, layer.verify())]))
    return result


def _prepare_activation(
    activation: Activation | Composed,
) -> tuple[Epilogue, tuple[torch.Tensor, ...]]:
    if isinstance(activation, Composed):
        count = len(activation.numbers)
        return Epilogue(activation.region, gated=True, number_count=count), activation.numbers
    # A function is traced on every call, since nothing else shows that its numbers changed.
    trace = _trace_name if isinstance(activation, str) else _moe_call.trace_activation
    fused, bits = trace(activation)
    return fused, hold_numbers(bits)


def _describe(call: MoeCall, arrays: list[Unpacked | None], activation: Epilogue) -> Layer:
    def describe(array: Unpacked | None, first_static: int | None = None) -> Any:
        if array is None:
            return None
        sizes = [_checks.example_size(size) for size in array.shape]
        count = len(sizes) if first_static is None else first_static
        return Array(array.form, (None,) * count + tuple(sizes[count:]))

    x, gate_up, down, ids, weights, gate_up_bias, down_bias, expert_map = arrays
    assert x is not None
    return Layer(
        describe(x),
        describe(gate_up, first_static=0),
        describe(down),
        describe(ids, first_static=1),
        describe(weights),
        describe(gate_up_bias),
        describe(down_bias),
        describe(expert_map, first_static=0),
        activation,
        _choose_result_dtype(call, x.form),
        {None: None, True: 8, False: 16}[call.quantize_activations],
    )


def _choose_result_dtype(call: MoeCall, x: Format) -> torch.dtype:
    if call.out is not None:
        return call.out.dtype
    return torch.float16 if x.dtype is torch.float16 else torch.bfloat16
