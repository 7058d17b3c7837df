"""Runs the models of Hugging Face's transformers on our layers. See docs/reference/models.md.

Importing this also registers `experts_implementation="fp8gemm"`.
"""

import copy
import os
from pathlib import Path
from typing import Any

import torch
import transformers

from fp8gemm.nn._checkpoint import Checkpoint
from fp8gemm.transformers import _registries
from fp8gemm.transformers._quantizer import Request
from fp8gemm.transformers._warm_up import warm_up

__all__ = ["from_pretrained"]

_registries.register_experts()
# The keywords that say where and how to find a model's files.
_OF_THE_HUB = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


def from_pretrained(
    path: str | os.PathLike[str], *, auto_class: Any = None, **keywords: Any
) -> Any:
    """Loads a model whose linear layers and experts are ours.

    A quantized checkpoint keeps its format. Any other is quantized to FP8, a layer at a time.

    Args:
        path: A folder, or the name of a model on the Hugging Face Hub.
        auto_class: By default `transformers.AutoModelForCausalLM`.
        keywords: As for that class's `from_pretrained`. `device_map` is "cuda" if there is a GPU.
    """
    if "quantization_config" in keywords:
        raise TypeError("the checkpoint decides the format, so there is no quantization_config")
    folder = Path(path, keywords.get("subfolder", ""))
    if folder.is_dir():
        Checkpoint(folder)  # Its errors name the file that is damaged.
    config = keywords.pop("config", None)
    if not isinstance(config, transformers.PreTrainedConfig):
        kept = {key: keywords[key] for key in keywords.keys() & (*_OF_THE_HUB, "trust_remote_code")}
        config, keywords = transformers.AutoConfig.from_pretrained(
            config or path, return_unused_kwargs=True, **keywords
        )
        keywords = {key: value for key, value in keywords.items() if key != "name_or_path"} | kept
    # Otherwise transformers would pick its own quantizer for the format.
    config = copy.deepcopy(config)
    stored = None
    for each in (config.get_text_config(decoder=True), config):
        stored = vars(each).pop("quantization_config", stored)
    if torch.cuda.is_available():
        keywords.setdefault("device_map", "cuda")
    loaded = (auto_class or transformers.AutoModelForCausalLM).from_pretrained(
        path, config=config, quantization_config=Request(stored), use_safetensors=True, **keywords
    )
    warm_up(loaded[0] if isinstance(loaded, tuple) else loaded)
    return loaded
