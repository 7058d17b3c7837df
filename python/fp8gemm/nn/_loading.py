"""`load_checkpoint`."""

import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from fp8gemm._core._progress import DELAY_SECONDS, Progress
from fp8gemm.nn import _expert_formats, _formats, _parameters
from fp8gemm.nn._checkpoint import Checkpoint
from fp8gemm.nn._experts import Experts
from fp8gemm.nn._layer import Layer
from fp8gemm.nn._modules import GroupedLinear


def load_checkpoint(
    model: torch.nn.Module, path: str | os.PathLike[str], *, prefix: str = "", strict: bool = True
) -> tuple[list[str], list[str]]:
    """Loads a safetensors file, or a folder of them, keeping quantized weights as they are.

    A `GroupedLinear` named `experts.up` takes `experts.up.*`, or stacks `experts.0.up.*` or
    `experts.up.0.*` and the following. Experts that it does not hold are not read. Tensors on the
    meta device are loaded onto the CPU.

    Args:
        prefix: The name of `model` in the checkpoint, with its dot. Nothing else is read.
        strict: As for `load_state_dict`.

    Returns:
        The missing and the unexpected keys.
    """
    checkpoint = Checkpoint(Path(path))
    names = {name.removeprefix(prefix) for name in checkpoint.names() if name.startswith(prefix)}
    modules = dict(model.named_modules(remove_duplicate=False))
    # The tensors only map their files. Each layer reads and stacks its own when its turn comes.
    state: dict[str, Any] = {}
    for place, module in modules.items():
        parent = modules[place.rpartition(".")[0]]
        if isinstance(module, GroupedLinear) and not isinstance(parent, Experts):
            for key, parts in _take_experts(names, place, module).items():
                tensors = checkpoint.read_experts([prefix + part for part in parts])
                state[key] = torch.stack(tensors) if key.endswith("bias") else tensors
    state |= {name: checkpoint.read(prefix + name) for name in names}

    layers = {place for place, module in modules.items() if isinstance(module, Layer)}
    held = dict(model.named_buffers(remove_duplicate=False))
    held |= model.named_parameters(remove_duplicate=False)
    if not any(key in held or _is_taken(key, modules) for key in state):
        raise ValueError(f"{path} has none of the model's tensors under the prefix {prefix!r}")
    _check_types(held, layers, state)
    # Checkpoints store a tensor that is tied to another only once.
    stored = {id(held[key]): state[key] for key in state.keys() & held.keys()}
    state |= {key: stored[id(held[key])] for key in held.keys() - state if id(held[key]) in stored}
    held.clear()  # A layer would take these references for ties.

    # A layer does this itself, once its weight has the checkpoint's type.
    for place in modules.keys() - layers:
        _parameters.materialize(modules[place], f"{place}." if place else "", state)
    with (
        Progress(len(layers), "layers loaded", delay=DELAY_SECONDS) as progress,
        ExitStack() as hooks,
    ):
        for layer in {modules[place] for place in layers}:
            hook = layer.register_load_state_dict_post_hook(lambda *_: progress.advance())
            hooks.enter_context(hook)
        result = model.load_state_dict(state, strict=strict)
    return result.missing_keys, result.unexpected_keys


def _is_taken(key: str, modules: dict[str, torch.nn.Module]) -> bool:
    """Whether one of our layers loads this tensor, though it has none of this name."""
    words = key.split(".")
    for count in (1, 3) if all(words) else ():
        module, name = modules.get(".".join(words[:-count])), ".".join(words[-count:])
        if isinstance(module, Experts) and _expert_formats.is_known(name):
            return True
        if isinstance(module, Layer) and name in _formats.NAMES:
            return True
    return False


def _check_types(tensors: dict[str, torch.Tensor], layers: set[str], state: dict[str, Any]) -> None:
    """PyTorch would cast quantized values as if they had no scales, and others as if they had."""
    for name, held in tensors.items():
        place, _, leaf = name.rpartition(".")
        if name not in state or (place in layers and leaf != "bias"):
            continue
        given = state[name].dtype
        # A buffer of integers is a mask or a count, which a cast does not harm.
        is_weight = isinstance(held, torch.nn.Parameter) or leaf == "weight"
        is_quantized = any(
            dtype.itemsize == 1 if dtype.is_floating_point else is_weight
            for dtype in (given, held.dtype)
        )
        if is_quantized and given != held.dtype:
            raise ValueError(
                f"{name} is {given} in the checkpoint and {held.dtype} in the model, and it is no "
                "fp8gemm layer's weight, so a cast would ignore its scales"
            )


def _take_experts(names: set[str], place: str, layer: GroupedLinear) -> dict[str, list[str]]:
    """Removes the names of single experts, and lists those that make up each of `layer`'s keys."""
    parent, dot, leaf = place.rpartition(".")
    own = f"{place}." if place else ""
    experts = range(layer.first_expert, layer.first_expert + layer.num_gemms)
    parts = {}
    for before, after in ((parent + dot, f".{leaf}."), (own, ".")):
        pattern = re.compile(rf"{re.escape(before)}\d+{re.escape(after)}(\w+)")
        for match in list(filter(None, map(pattern.fullmatch, names))):
            names.remove(match[0])
            parts[own + match[1]] = [f"{before}{expert}{after}{match[1]}" for expert in experts]
    return parts
