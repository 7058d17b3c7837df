"""`fp8gemm.convert`."""

import sys
from collections.abc import Iterable
from typing import Any, TypeVar

import torch
from torch.nn import Module

from fp8gemm._core._progress import DELAY_SECONDS, Progress
from fp8gemm.nn import _foreign
from fp8gemm.nn._convertible import adopt, list_convertible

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
