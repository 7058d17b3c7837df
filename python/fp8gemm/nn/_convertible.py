"""Which modules of a model become our layers."""

import collections
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch.nn import Module

from fp8gemm._tensors._checks import FLOAT_TYPES
from fp8gemm.nn import _foreign
from fp8gemm.nn._experts import Experts
from fp8gemm.nn._layer import Layer
from fp8gemm.nn._modules import Linear

# Output heads and routers, whose small errors would change which token or expert wins.
_SENSITIVE = ("lm_head", "gate", "router", "shared_expert_gate")
# These read the weights of their linear layers themselves.
_OPAQUE = torch.nn.MultiheadAttention, torch.nn.TransformerEncoderLayer


def adopt(linear: torch.nn.Linear) -> None:
    """Makes it ours in place, so that its hooks, its parameters and all references to it last."""
    ours = Linear(linear.in_features, linear.out_features, False, "meta", linear.weight.dtype)
    ours._parameters.update(linear._parameters)
    vars(linear).update(vars(ours) | vars(linear) | {"_parameters": ours._parameters})
    linear.__class__ = Linear


def list_convertible(model: Module, skip: Iterable[str] = ()) -> list[str]:
    """The names of the modules to quantize."""
    patterns = [skip] if isinstance(skip, str) else list(skip)
    modules = dict(model.named_modules())
    for pattern in patterns:
        if not any(fnmatchcase(place, pattern) for place in modules):
            raise ValueError(f"skip has {pattern!r}, which names no module of the model")
    owners = collections.Counter(
        id(each) for module in modules.values() for each in module.parameters(recurse=False)
    )
    head = getattr(model, "get_output_embeddings", lambda: None)()
    places: list[str] = []
    passed: tuple[str, ...] = ()
    for place, module in modules.items():
        if place.startswith(passed):
            continue
        is_skipped = (
            any(fnmatchcase(place, pattern) for pattern in patterns)
            or place.rpartition(".")[2] in _SENSITIVE
            or isinstance(module, _OPAQUE)
            or module is head
            or any(owners[id(each)] > 1 for each in module.parameters(recurse=False))
        )
        is_known = isinstance(module, (Layer, Experts)) or _is_foreign(module)
        if is_skipped or is_known:
            passed += (f"{place}." if place else "",)
        if is_known and not is_skipped:
            places.append(place)
    return places


def _is_foreign(module: Any) -> bool:
    if _foreign.is_experts(module):
        return module.down_proj.dtype in FLOAT_TYPES
    # A subclass may compute anything, and a weight that is no parameter is made by a hook.
    return (
        type(module) is torch.nn.Linear
        and isinstance(module.weight, torch.nn.Parameter)
        and module.weight.dtype in FLOAT_TYPES
        and module.weight.numel() > 0
    )
