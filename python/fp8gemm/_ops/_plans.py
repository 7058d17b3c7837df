"""Repeats an eager call whose arguments have been checked, with none of that work.

A plan serves the calls that have the same options, and tensors of the same kinds whose sizes and
strides meet the conditions of its recipe. lib/CAPI/Python.cpp finds it and runs it.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch.autograd.forward_ad import unpack_dual
from torch.overrides import handle_torch_function, has_torch_function_unary

from fp8gemm._core import _capi
from fp8gemm._core._devices import current_settings
from fp8gemm._core._runtime import Function
from fp8gemm._ops import _recipes, _result
from fp8gemm._ops._epilogue import Composed
from fp8gemm._ops._recipes import Made, Recipe, Record
from fp8gemm._tensors import _memory, _private
from fp8gemm._tensors._checks import PLAIN, is_jit_traced
from fp8gemm._tensors._compressed import Compressed
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._private import count_pending_collectives
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled

_MAX_KEYS = 4096
_MAX_PLANS_OF_A_KEY = 64


class _Plan(NamedTuple):
    # What the arguments come to, but for the tensors' addresses, sizes and strides.
    words: tuple[int, ...]
    values: tuple[object, ...]
    settings: Hashable
    recipe: Recipe
    # For each step, the handles of the variants that it may launch.
    functions: tuple[tuple[int | None, ...], ...]
    # Each takes sizes and strides, and gives a new result.
    allocators: tuple[Callable[..., torch.Tensor], ...]
    # Takes each new result before the launch.
    zero: Callable[[torch.Tensor], None] | None
    # Takes the arguments and a tuple of the new results, and gives what the call does.
    # By default that is the first result.
    finish: Callable[..., object] | None
    # The ordinal, or -1 for the CPU.
    gpu: int


class _Entry(NamedTuple):
    parsed: object
    # A later plan that has the same one knows more variants, and takes this one's place.
    identity: tuple[object, ...]
    # A simulator's program is unloaded once nothing refers to it.
    functions: list[tuple[Function, ...]]


class _Kinds(dict[type, object]):
    """How a plan looks at the objects of each class.

    True is for a tensor, and False for a value that is compared, as an int or a str is. A function
    gives a tuple of an object's parts, with the tensors in the order in which a kernel takes them.
    A call that has an object whose kind is None, such as a function, has no plan.
    """

    def __missing__(self, kind: type) -> object:
        found: object = None
        if kind in (Scaled, Compressed, Groups, Composed):
            found = operator.attrgetter(*(field.name for field in dataclasses.fields(kind)))
        elif issubclass(kind, tuple):
            found = tuple
        elif _private.is_collective_class(kind):
            found = _open_collective
        elif issubclass(kind, torch.Tensor) and not _memory.has_own_dispatch(kind):
            found = True
        return self.setdefault(kind, found)


def _open_collective(wrapper: torch.Tensor) -> tuple[bool, torch.Tensor]:
    return wrapper.requires_grad and torch.is_grad_enabled(), _private.open_collective(wrapper)


_known: dict[int, tuple[_Entry, ...]] = {}


@functools.cache
def _native() -> _capi.PlanFunctions | None:
    kinds = _Kinds({torch.dtype: False, list: tuple})
    exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    return _capi.plan_functions(kinds, exchange, PLAIN)


def repeat(name: str, arguments: tuple[object, ...]) -> Any:
    """What the first plan that fits gives, or else None. Any weights are the second argument."""
    if not _known or not (native := _native()):
        return None
    # A function mode, such as that of `set_default_device`, would see each question about a tensor.
    if has_torch_function_unary(PLAIN):
        return handle_torch_function(repeat, (PLAIN,), name, arguments)
    try:
        # While forward-mode AD is on, any tensor may have a tangent, and a primal is a new view.
        if is_jit_traced() or unpack_dual(PLAIN)[0] is not PLAIN:  # type: ignore[no-untyped-call]
            return None
    except (RuntimeError, AssertionError):  # It is on, and a dispatch mode has refused that view.
        return None
    wait = _private.await_collectives if count_pending_collectives() else None
    return native.repeat(name, arguments, _known, current_settings(), wait)


def remember(
    name: str,
    arguments: tuple[object, ...],
    result: Made | tuple[Made, ...],
    record: Record,
    *,
    zeroed: bool = False,
) -> None:
    """Makes a plan if each launch took views from the starts of tensors.

    Args:
        name: As for `repeat`.
        arguments: Likewise.
        result: The last of the arguments that holds tensors, or else what is new.
        record: The call's launches.
        zeroed: Whether a new result starts as zeros.
    """
    native = _native()
    if not native or not (reading := native.read(name, arguments)):
        return
    key, words, values, given = reading
    places = [i for i, argument in enumerate(arguments) if argument is result]
    results = () if places else result if isinstance(result, tuple) else (result,)
    recipe = _recipes.derive(given, results, record)
    if recipe is None:
        return

    finish: Callable[..., object] | None = None
    if places:
        finish = functools.partial(_give_out, places[-1])
    elif isinstance(result, Scaled):
        finish = functools.partial(_give_scaled, result.block)
    elif isinstance(result, tuple):
        kinds = [each.block if isinstance(each, Scaled) else each is not None for each in result]
        finish = functools.partial(_give_tuple, kinds)
    location = given[0].device
    new = [tensor for each in results if each is not None for tensor in _result.tensors_of(each)]
    functions = [step.launched.variants for step in record.steps]
    plan = _Plan(
        words,
        values,
        current_settings(),
        recipe,
        tuple(tuple(function.handle.value for function in each) for each in functions),
        tuple(_allocator(tensor.dtype, location) for tensor in new),
        _result.zero if zeroed else None,
        finish,
        location.index if location.type == "cuda" else -1,
    )
    entry = _Entry(native.parse(plan, len(given)), plan[:4], functions)
    if len(_known) >= _MAX_KEYS:
        _known.clear()
    others = [other for other in _known.get(key, ()) if other.identity != entry.identity]
    _known[key] = (entry, *others[: _MAX_PLANS_OF_A_KEY - 1])


def _give_out(place: int, arguments: tuple[Any, ...], _: object) -> object:
    out = arguments[place]
    torch.autograd.graph.increment_version(_result.tensors_of(out))
    return out


def _give_scaled(block: Any, _: object, tensors: tuple[torch.Tensor, ...]) -> Scaled:
    return unchecked_scaled(tensors[0], tensors[1], block)


def _give_tuple(kinds: list[Any], _: object, tensors: tuple[torch.Tensor, ...]) -> tuple[Made, ...]:
    """A kind is the block of a `Scaled`, True for a tensor and False for None."""
    take = iter(tensors).__next__
    results: list[Made] = []
    for kind in kinds:
        if kind is True or kind is False:
            results.append(take() if kind else None)
        else:
            results.append(unchecked_scaled(take(), take(), kind))
    return tuple(results)


def _allocator(dtype: torch.dtype, location: torch.device) -> Callable[..., torch.Tensor]:
    """It takes less time than `torch.empty_strided`, which has keywords to parse."""
    return torch.empty(0, dtype=dtype, device=location).new_empty_strided
