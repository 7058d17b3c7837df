"""Turns `bias=` and `epilogue=` into a region and the tensors that it reads."""

import functools
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from fp8gemm._core._problem import Epilogue, Input
from fp8gemm._core._region import Region
from fp8gemm._ops import _tracing
from fp8gemm._ops._tracing import Trace, Value
from fp8gemm._tensors import _checks

Step = str | Callable[..., Any]
Steps = Step | Sequence[Step] | None

_ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "relu": _tracing.relu,
    "gelu": _tracing.gelu,
    "gelu_tanh": functools.partial(_tracing.gelu, approximate="tanh"),
    "silu": _tracing.silu,
}
GATES: dict[str, Callable[[Value, Value], Value]] = {
    "swiglu": lambda gate, up: _tracing.silu(gate) * up,
    "geglu": lambda gate, up: _tracing.gelu(gate) * up,
}
_NAMES = (*_ACTIVATIONS, *GATES, "softmax")
_GATE, _UP = 0, 1


class Product(NamedTuple):
    """The sizes of the matmul that an epilogue follows. `n` counts the rows of B."""

    group_count: int | None
    m: int
    n: int
    # The sizes that make up M, if the activations have more or fewer dimensions than a matrix.
    leading: tuple[int, ...] | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Composed:
    """An epilogue that was traced beforehand, with its bias. `inputs` have the product's rank."""

    region: str
    gated: bool
    softmax: bool
    inputs: tuple[torch.Tensor, ...]
    numbers: tuple[torch.Tensor, ...]


def list_steps(epilogue: Steps) -> tuple[Step, ...]:
    if epilogue is None:
        return ()
    steps = tuple(epilogue) if isinstance(epilogue, (list, tuple)) else (epilogue,)
    for step in steps:
        if isinstance(step, str):
            if step not in _NAMES:
                raise ValueError(f"an epilogue's name must be one of {_NAMES}, not {step!r}")
        elif not callable(step):
            raise TypeError(
                f"epilogue must be a name, a function or a list of them, not {type(step).__name__}"
            )
    if "softmax" in _names_of(steps)[:-1]:
        raise ValueError("'softmax' must be the last step of an epilogue")
    if len(_find_gates(steps)) > 1:
        raise ValueError("an epilogue may have only one 'swiglu' or other gate")
    return steps


def is_gate(step: Step) -> bool:
    """Whether it takes the gate and the up product, as a function of two parameters does."""
    if isinstance(step, str):
        return step in GATES
    if not isinstance(step, types.FunctionType):
        return False
    return step.__code__.co_argcount - len(step.__defaults__ or ()) == 2


def _find_gates(steps: Sequence[Step]) -> list[int]:
    return [i for i, step in enumerate(steps) if is_gate(step)]


def _names_of(steps: Sequence[Step]) -> list[str | None]:
    """Dynamo cannot compare a function with a name."""
    return [step if isinstance(step, str) else None for step in steps]


def prepare(
    bias: torch.Tensor | None, epilogue: Steps | Composed, product: Product
) -> tuple[Epilogue, tuple[torch.Tensor, ...]]:
    """What to compile, and its arguments: a view for each input, and then its numbers."""
    if isinstance(epilogue, Composed):
        forms, numbers = tuple(map(_form, epilogue.inputs)), epilogue.numbers
        fused = Epilogue(epilogue.region, forms, epilogue.gated, epilogue.softmax, len(numbers))
        return fused, epilogue.inputs + numbers
    fused, views, bits = compose(bias, epilogue, product)
    return fused, views + hold_numbers(bits)


def hold_numbers(bits: Sequence[int]) -> tuple[torch.Tensor, ...]:
    """The launcher reads each number from the host's memory, and passes it by value."""
    return tuple(torch.scalar_tensor(each, dtype=torch.uint32, device="cpu") for each in bits)


def compose(
    bias: torch.Tensor | None, epilogue: Steps, product: Product
) -> tuple[Epilogue, tuple[torch.Tensor, ...], tuple[int, ...]]:
    """What to compile, a view for each of its inputs, and the bits of each of its numbers."""
    steps = list_steps(epilogue)
    gated = bool(_find_gates(steps))
    views = []
    if bias is not None:
        whole = _broadcast("bias", _bias_by_group(bias, product), product)
        views = [_half(whole, _GATE), _half(whole, _UP)] if gated else [whole]
    biases = tuple(map(_form, views))
    if all(isinstance(step, str) for step in steps):
        return _compose_names(steps, biases), tuple(views), ()
    # A function is traced on every call, since nothing else shows that what it captures changed.
    composer = _Composer(steps, biases, product)
    fused, bits = composer.compose()
    return fused, (*views, *composer.captured), bits


@functools.lru_cache(maxsize=1024)
def _compose_names(steps: tuple[Step, ...], biases: tuple[Input, ...]) -> Epilogue:
    return _Composer(steps, biases, Product(None, 0, 0)).compose()[0]


class _Composer:
    """Runs the steps on symbolic values, and collects the tensors that they capture."""

    def __init__(self, steps: tuple[Step, ...], biases: Sequence[Input], product: Product) -> None:
        self.captured: list[torch.Tensor] = []
        self._softmax = _names_of(steps)[-1:] == ["softmax"]
        self._steps = steps[:-1] if self._softmax else steps
        self._product = product
        self._region = Region(bool(_find_gates(steps)), biases)
        self._biases = self._region.inputs.copy()

    def compose(self) -> tuple[Epilogue, tuple[int, ...]]:
        steps = self._steps
        if gates := _find_gates(steps):
            at, step = gates[0], steps[gates[0]]
            halves = [self._start(half, steps[:at]) for half in (_GATE, _UP)]
            trace = self._trace(self._product._replace(n=self._product.n // 2), None)
            gate, up = (Value(trace, half.name) for half in halves)
            combine = GATES[step] if isinstance(step, str) else step
            result = _run([lambda x: combine(x, up), *steps[at + 1 :]], gate)
        else:
            result = self._start(None, steps)
        return self._region.finish(result.name, softmax=self._softmax)

    def _start(self, half: int | None, steps: Sequence[Step]) -> Value:
        """Adds the bias to the product, or to one half of it, and runs `steps` on that."""
        trace, index = self._trace(self._product, half), half or 0
        x = Value(trace, self._region.products[index])
        if self._biases:
            x += Value(trace, self._biases[index])
        return _run(steps, x)

    def _trace(self, product: Product, half: int | None) -> Trace:
        # Not by id, on which Dynamo would specialize a graph.
        known: list[tuple[torch.Tensor, str]] = []

        def capture(tensor: torch.Tensor) -> str:
            for earlier, name in known:
                if earlier is tensor:
                    return name
            _checks.check_tensor("a tensor in the epilogue", tensor, (*_checks.DTYPES, torch.bool))
            numbers = tensor.bfloat16() if tensor.dtype is torch.bool else tensor
            view = _broadcast("a tensor in the epilogue", numbers, product)
            self.captured.append(view if half is None else _half(view, half))
            known.append((tensor, self._region.add_input(_form(self.captured[-1]))))
            return known[-1][1]

        return Trace(self._region, capture)


def _run(steps: Sequence[Step], x: Value) -> Value:
    trace = x.trace
    for step in steps:
        result = (_ACTIVATIONS[step] if isinstance(step, str) else step)(x)
        if not isinstance(result, Value):
            raise TypeError(
                "an epilogue must return one value that it computed from its argument, "
                f"not {type(result).__name__}"
            )
        x = Value(trace, trace.number(result))
    return x


def _bias_by_group(bias: torch.Tensor, product: Product) -> torch.Tensor:
    """With groups, a matrix always means [G, N], so its meaning cannot depend on whether M = G."""
    _checks.check_tensor("bias", bias)
    if product.group_count is None or bias.ndim != 2:
        return bias
    if len(bias) not in (1, product.group_count):
        raise ValueError(
            f"with {product.group_count} groups, a bias of two dimensions must be [G, N], but has "
            f"shape {list(bias.shape)}; one for each row needs three, as in bias[None]"
        )
    return bias.unsqueeze(1)


def _broadcast(name: str, tensor: torch.Tensor, product: Product) -> torch.Tensor:
    """A matrix, or one for each group, whose sizes are the product's or 1."""
    _checks.check_tensor(name, tensor)
    shape = tensor.shape
    rows = (product.m,) if product.leading is None else product.leading
    stack = () if product.group_count is None else (product.group_count,)
    full = (*stack, *rows, product.n)
    sizes = zip(reversed(shape), reversed(full), strict=False)
    if len(shape) > len(full) or any(size not in (1, extent) for size, extent in sizes):
        raise ValueError(
            f"{name} has shape {list(shape)}, which does not broadcast to {list(full)}"
        )
    if len(shape) < 2:
        return tensor.unsqueeze(0) if shape else tensor.view(1, 1)
    if product.leading is not None:
        if all(size == 1 for size in shape[:-1]):
            return tensor.view(1, shape[-1])
        return tensor.expand(*rows, shape[-1]).reshape(product.m, shape[-1])
    return tensor[0] if len(shape) == 3 and shape[0] == 1 else tensor


def _half(view: torch.Tensor, half: int) -> torch.Tensor:
    columns = view.shape[-1] // 2
    return view.narrow(-1, half * columns, columns) if columns else view


def _form(view: torch.Tensor) -> Input:
    shape = view.shape
    return Input(view.dtype, len(shape) == 3, bool(shape[-2] != 1), bool(shape[-1] != 1))
