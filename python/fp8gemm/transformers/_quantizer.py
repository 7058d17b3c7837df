"""What transformers calls before and after it loads a model, and when it saves one.

It loads all but our layers. Those wait as placeholders, so that its device map counts them, and
then read the checkpoint one at a time.
"""

import re
from pathlib import Path
from typing import Any

import torch
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightConverter
from transformers.quantizers import HfQuantizer, register_quantization_config, register_quantizer
from transformers.utils import logging
from transformers.utils.quantization_config import QuantizationConfigMixin

from fp8gemm._ops._call import WEIGHT_BLOCK
from fp8gemm.nn import Experts, Linear, _convertible, _expert_formats, _foreign, _formats
from fp8gemm.nn._checkpoint import Checkpoint, check_quantization
from fp8gemm.nn._formats import Tensors
from fp8gemm.nn._layer import Layer

_METHOD = "fp8gemm"


@register_quantization_config(_METHOD)
class Request(QuantizationConfigMixin):
    """Carries the checkpoint's own `quantization_config` through `from_pretrained`."""

    def __init__(self, stored: dict[str, Any] | None) -> None:
        self.quant_method, self.stored = _METHOD, stored


class _Placeholder(torch.nn.Module):
    room: torch.Tensor

    def __init__(self, original: torch.nn.Module, tensors: Tensors, is_stored: bool) -> None:
        super().__init__()
        self._contents = original, tensors  # In a tuple, so that it is no child.
        size = sum(each.nbytes if is_stored else each.numel() for each in tensors.values())
        self.register_buffer("room", torch.empty(size, dtype=torch.uint8), persistent=False)

    def load(self, place: str) -> Linear | Experts:
        original: Any
        (original, tensors), device = self._contents, self.room.device
        del self.room
        layer: Linear | Experts
        if _foreign.is_experts(original):
            layer = _foreign.make_experts(original)
            tensors = _foreign.arrange_experts(original, tensors)
        else:
            _convertible.adopt(layer := original)
        # The layers stay on meta until they know their format, so no weight is allocated twice.
        dtype = next(original.parameters()).dtype
        state = {
            name: each.to(device, dtype if name.endswith("bias") else None, copy=True)
            for name, each in tensors.items()
        }
        try:
            layer.load_state_dict(state, assign=True)
        except RuntimeError as error:
            raise ValueError(f"cannot load {place}: {error}") from None
        return layer.eval()


@register_quantizer(_METHOD)
class Quantizer(HfQuantizer):
    def __init__(self, request: Request, **keywords: Any) -> None:
        super().__init__(request, **keywords)
        self._stored: dict[str, Any] | None = request.stored
        self._quantizes = False

    @property
    def is_trainable(self) -> bool:
        return True

    @property
    def is_compileable(self) -> bool:
        return True

    def is_serializable(self) -> bool:
        return True

    def validate_environment(self, *_: Any, **__: Any) -> None:
        check_quantization(self._stored or {}, "its config.json")

    def _process_model_before_weight_loading(self, model: Any, **keywords: Any) -> None:
        files = [Path(each) for each in keywords["checkpoint_files"]]
        checkpoint = Checkpoint(files[0].parent, files)
        self._stored = self._stored or checkpoint.quantization or None
        found = _assign_tensors(model, checkpoint)
        places = [place for place, tensors in found.items() if _is_quantized(tensors)]
        self._quantizes = not places
        if self._quantizes:
            places = [place for place in _convertible.list_convertible(model) if place in found]
        for place in places:
            module = model.get_submodule(place)
            if type(module) is not torch.nn.Linear and not _foreign.is_experts(module):
                kind = type(module).__name__
                raise ValueError(f"{place} is quantized, and fp8gemm has no layer for a {kind}")
            with torch.device("meta"):
                model.set_submodule(place, _Placeholder(module, found[place], not self._quantizes))
        patterns = {rf"(^|\.){re.escape(_without_prefix(model, place))}\." for place in places}
        known = model._keys_to_ignore_on_load_unexpected or ()
        model._keys_to_ignore_on_load_unexpected = {*known, *patterns}

    def _process_model_after_weight_loading(self, model: Any, **_: Any) -> None:
        devices = set(getattr(model, "hf_device_map", {}).values())
        if len(devices) > 1 and devices & {"cpu", "disk"}:
            raise ValueError("the model does not fit on its GPUs, and fp8gemm cannot offload it")
        places = [place for place, each in model.named_modules() if isinstance(each, _Placeholder)]
        for place in logging.tqdm(places, desc="Loading quantized layers"):
            layer = model.get_submodule(place).load(place)
            if self._quantizes:
                layer.quantize_weight()
            model.set_submodule(place, layer)
        _foreign.fuse(model)
        if self._quantizes:
            mark_as_converted(model)
        else:
            _mark(model, self, self._stored or _describe_fp8(model))

    def get_state_dict_and_metadata(self, model: Any) -> tuple[Tensors, dict[str, str]]:
        """Our tensors may be views of one another, which transformers would copy on the GPU."""
        ours = tuple(
            f"{place}."
            for place, each in model.named_modules()
            if isinstance(each, (Layer, Experts))
        )
        state = model.state_dict()
        return {
            k: v.to("cpu", copy=True) if k.startswith(ours) else v for k, v in state.items()
        }, {}


def mark_as_converted(model: Any) -> None:
    """Makes `save_pretrained` write a standard FP8 checkpoint."""
    converters = [each for each in get_model_conversion_mapping(model) if _joins_experts(each)]
    patterns = " ".join(pattern for each in converters for pattern in each.source_patterns)
    for names in _expert_formats.PROJECTIONS:
        if names[0] in patterns:
            for module in model.modules():
                if isinstance(module, Experts):
                    module._rename_projections(names)
    _mark(model, Quantizer(Request(None), pre_quantized=True), _describe_fp8(model))


def _describe_fp8(model: Any) -> dict[str, Any]:
    """Engines give each linear layer, router and head that is not listed here FP8 weights."""
    left = [
        place
        for place, module in model.named_modules()
        if not isinstance(module, (Layer, torch.nn.Embedding))
        and (_foreign.is_experts(module) or _has_matrix(module))
    ]
    return {
        "quant_method": "fp8",
        "fmt": "e4m3",
        "activation_scheme": "dynamic",
        "weight_block_size": list(WEIGHT_BLOCK),
        "modules_to_not_convert": left,
    }


def _has_matrix(module: torch.nn.Module) -> bool:
    weight = module._parameters.get("weight")
    return weight is not None and weight.ndim == 2


def _mark(model: Any, quantizer: Quantizer, quantization: dict[str, Any]) -> None:
    model.hf_quantizer, model.is_quantized, model.quantization_method = quantizer, True, _METHOD
    model.config.quantization_config = quantization
    # Our layers give their tensors the checkpoint's names themselves.
    conversions = getattr(model, "_weight_conversions", None)
    if conversions is None:
        conversions = get_model_conversion_mapping(model, add_legacy=False)
    if not any(map(_foreign.is_experts, model.modules())):
        model._weight_conversions = [each for each in conversions if not _joins_experts(each)]


def _joins_experts(conversion: object) -> bool:
    return isinstance(conversion, WeightConverter) and "experts" in conversion.target_patterns[0]


def _is_quantized(tensors: Tensors) -> bool:
    return any(
        name.rpartition(".")[2] == "weight_packed"
        or (each.itemsize == 1 and each.dtype is not torch.bool and each.ndim > 1)
        for name, each in tensors.items()
    )


def _without_prefix(model: Any, name: str) -> str:
    return name.removeprefix(f"{model.base_model_prefix}.")


def _assign_tensors(model: Any, checkpoint: Checkpoint) -> dict[str, Tensors]:
    """For each module of the model, the checkpoint's tensors under their names within it."""
    conversions = get_model_conversion_mapping(model)
    renamings = [each for each in conversions if not isinstance(each, WeightConverter)]
    modules = {
        _without_prefix(model, place): (place, each) for place, each in model.named_modules()
    }
    found: dict[str, Tensors] = {}
    for key in checkpoint.names():
        start, _, leaf = key.rpartition(".")
        # The renamings know a weight, but not its scales.
        name = f"{start}.weight" if leaf in _formats.NAMES else key
        for renaming in renamings:
            name, _ = renaming.rename_source_key(name)
        words = _without_prefix(model, name).split(".")
        if leaf in _formats.NAMES and words[-1] == "weight":
            words[-1] = leaf
        for count in (1, 3):
            place, module = modules.get(".".join(words[:-count]), (None, None))
            if place is not None and (count == 1 or _foreign.is_experts(module)):
                found.setdefault(place, {})[".".join(words[-count:])] = checkpoint.read(key)
                break
    return found
