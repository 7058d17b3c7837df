"""Recognizes the experts, gated MLPs and attention modules of other libraries."""

import copy
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.nn import Module

from fp8gemm._ops._moe_call import Activation
from fp8gemm.nn import _expert_formats
from fp8gemm.nn._experts import Experts
from fp8gemm.nn._formats import Tensors
from fp8gemm.nn._gated_mlp import GATES, Gate, GatedMLP
from fp8gemm.nn._modules import Linear
from fp8gemm.nn._siblings import Siblings

# The projections that an attention module of transformers applies to its hidden states.
_SIBLINGS = (
    ("q_proj", "k_proj", "v_proj"),
    ("q_a_proj", "kv_a_proj_with_mqa"),
    ("q_proj", "kv_a_proj_with_mqa"),
)


def is_experts(module: Any) -> bool:
    """Whether it is a layer of gated experts, as transformers defines those."""
    weights = [getattr(module, name, None) for name in ("gate_up_proj", "down_proj")]
    return (
        all(isinstance(each, torch.Tensor) and each.ndim == 3 for each in weights)
        and hasattr(module, "_apply_gate")
        and not getattr(module, "has_post_expert_norm", False)
    )


def make_experts(module: Any) -> Experts:
    """Ours with the same sizes and activation, on the meta device."""
    count, *sizes = module.down_proj.shape
    hidden, width = reversed(sizes) if module.is_transposed else sizes
    options = module.has_bias, "meta", module.down_proj.dtype
    return Experts(count, hidden, width, *options, activation=find_activation(module))


def arrange_experts(module: Any, tensors: Tensors) -> Tensors:
    """Tensors that are laid out as the module's own are, in the layout that `Experts` loads."""
    tensors = dict(tensors)
    for name in tensors.keys() & ("gate_up_proj", "down_proj") if module.is_transposed else ():
        tensors[name] = tensors[name].mT
    if not module.is_concatenated and "gate_up_proj" in tensors:
        if tensors["gate_up_proj"].itemsize == 1:
            raise ValueError("fp8gemm does not run FP8 experts whose gate and up are interleaved")
        for name in tensors.keys() & ("gate_up_proj", "gate_up_proj_bias"):
            tensors[name] = _expert_formats.regroup_rows(tensors[name], (-1, 2))
    return tensors


class _Halves:
    """Stands for the product of gate and up, in either of the ways in which modules divide it."""

    def __init__(self, gate: Any, up: Any) -> None:
        self._halves = gate, up

    def chunk(self, *_: object, **__: object) -> tuple[Any, Any]:
        return self._halves

    def __getitem__(self, index: tuple[Any, slice]) -> Any:
        if index[-1].step != 2:
            raise TypeError("its activation divides gate and up in an unknown way")
        return self._halves[index[-1].start or 0]


class _OwnGate:
    """A module's activation as a function of gate and up. It keeps none of the weights."""

    def __init__(self, module: Module) -> None:
        self._shell: Any = copy.copy(module)
        self._shell._parameters = {}

    def __call__(self, gate: Any, up: Any) -> Any:
        return self._shell._apply_gate(_Halves(gate, up))


def find_activation(module: Module) -> Activation:
    gate = _OwnGate(module)
    return _name_gate(gate) or gate


def _name_gate(function: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]) -> Gate | None:
    """By its values, which go far enough to show any clamp."""
    powers = torch.logspace(-3, 6, 64, device="cpu", dtype=torch.float32)
    gate, up = torch.cartesian_prod(*[torch.cat([powers, -powers])] * 2).T.contiguous()
    result = function(gate.clone(), up)
    return next((name for name, act in GATES.items() if torch.equal(result, act(gate) * up)), None)


def fuse(model: Module) -> None:
    """Lets our linear layers that take the same input run as one matmul."""
    for module in list(model.modules()):
        if gate := _match_mlp(module):
            module.__class__ = GatedMLP
            assert isinstance(module, GatedMLP)
            module._adopt(gate)
        elif type(module).__module__.startswith("transformers") and vars(module).get("is_causal"):
            for names in _SIBLINGS:
                layers: list[Any] = [getattr(module, name, None) for name in names]
                if all(type(each) is Linear and not each._siblings for each in layers):
                    hook = Siblings(*layers).multiply_ahead
                    module.register_forward_pre_hook(hook, with_kwargs=True)


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: Module, module_qualified_name: str) -> bool:
        return True


def _match_mlp(module: Module) -> Gate | None:
    """The activation of a module that does nothing but what a `GatedMLP` does."""
    children = [getattr(module, f"{name}_proj", None) for name in ("gate", "up", "down")]
    methods = {name for name in dir(type(module)) if callable(getattr(type(module), name))}
    if any(type(each) is not Linear for each in children) or methods.difference(dir(Module)):
        return None
    try:
        x, *steps, down, _ = _Tracer().trace(module).nodes
    except Exception:  # A forward pass that cannot be traced may raise anything.
        return None
    by_target = {node.target: node for node in steps}
    gate, up, product = (by_target.pop(key, None) for key in ("gate_proj", "up_proj", operator.mul))
    if len(steps) != 4 or not (gate and up and product) or down.target != "down_proj":
        return None
    (activation,) = by_target.values()
    is_wired = (
        gate.args == up.args == (x,)
        and activation.args == (gate,)
        and set(product.args) == {activation, up}
        and down.args == (product,)
    )
    if not is_wired or activation.op not in ("call_module", "call_function"):
        return None
    function = activation.target
    if activation.op == "call_module":
        function = module.get_submodule(function)
        if function.state_dict():
            return None
    return _name_gate(lambda gate, up: function(gate, **activation.kwargs) * up)
