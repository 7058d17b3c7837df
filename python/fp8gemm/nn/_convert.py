"""`fp8gemm.convert`."""

import collections
import sys
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, TypeVar

import torch
from torch.nn import Module

from fp8gemm._core._progress import DELAY_SECONDS, Progress
from fp8gemm._tensors._checks import FLOAT_TYPES
from fp8gemm.nn import _foreign
from fp8gemm.nn._experts import Experts
from fp8gemm.nn._layer import Layer
from fp8gemm.nn._modules import Linear

# Output heads and routers, whose small errors would change which token or expert wins.
_SENSITIVE = ("lm_head", "gate", "router", "shared_expert_gate")
# These read the weights of their linear layers themselves.
_OPAQUE = torch.nn.MultiheadAttention, torch.nn.TransformerEncoderLayer

_Model = TypeVar("_Model", bound=Module)


def convert(model: _Model, *, skip: Iterable[str] = ()) -> _Model:
    """Quantizes a model's linear layers and experts to FP8 in place, and returns the model.

    See docs/reference/models.md.

    Args:
        skip: Names of further modules to leave as they are, with all that they hold. `*` stands
            for any text, as in "model.layers.0" or "*.down_proj".
    """
    if not isinstance(model, Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    transformers = sys.modules.get("transformers")
    is_pretrained = transformers is not None and isinstance(model, transformers.PreTrainedModel)
    if is_pretrained and getattr(model.config, "quantization_config", None):
        raise ValueError("the model is quantized already")
    places = list_convertible(model, skip)
    # Whatever may be refused comes before the first change.
    experts = {
        place: _foreign.make_experts(each)
        for place in places
        if _foreign.is_experts(each := model.get_submodule(place))
    }
    if "" in experts:
        raise ValueError(
            "convert replaces a layer of experts, so it needs the module that holds it"
        )
    with Progress(len(places), "layers quantized", DELAY_SECONDS) as progress, torch.no_grad():
        for place in places:
            module: Any = model.get_submodule(place)
            if place in experts:
                tensors = _foreign.arrange_experts(module, module.state_dict())
                module = experts[place].train(module.training)
                module.load_state_dict(tensors, assign=True)
                model.set_submodule(place, module)
                del tensors
            elif type(module) is torch.nn.Linear:
                adopt(module)
            module.quantize_weight()
            progress.advance()
    _foreign.fuse(model)
    if is_pretrained:
        from fp8gemm.transformers._quantizer import mark_as_converted

        mark_as_converted(model)
    return model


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
