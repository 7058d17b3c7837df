"""The ways in which checkpoints arrange the tensors of a layer's experts."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from fp8gemm._tensors._scaled import Scaled
from fp8gemm.nn import _formats, _parameters, _weights
from fp8gemm.nn._formats import Loaded, Stored, Tensors

# What checkpoints call the gate, up and down projections of one expert.
PROJECTIONS = (("gate_proj", "up_proj", "down_proj"), ("w1", "w3", "w2"))
_OF_ONE_EXPERT = re.compile(r"(\d+)\.(\w+)\.(\w+)")
# What follows `gate_up_proj` or `down_proj` in the name of a tensor of all experts.
_SUFFIXES = {"": "weight", "_scale_inv": "weight_scale_inv", "_scale": "weight_scale"} | {
    f"_{name}": name
    for name in ("blocks", "scales", "bias", "activation_scale", "input_scale", "weight_scale_2")
}


class OneByOne(NamedTuple):
    """The origin of weights that had tensors for each expert and projection."""

    layer_name: str
    parts: dict[str, Stored]
    first_expert: int

    def write(self, prefix: str, data: torch.Tensor, held: Mapping[str, torch.Tensor]) -> Tensors:
        prefix, count, tensors = prefix.removesuffix(f"{self.layer_name}."), len(self.parts), {}
        for index, (name, stored) in enumerate(self.parts.items()):
            bias = {"bias": held["bias"].chunk(count, -1)[index]} if "bias" in held else {}
            for leaf, stack in stored.write("", data.chunk(count, -2)[index], bias).items():
                for expert, tensor in enumerate(stack, self.first_expert):
                    tensors[f"{prefix}{expert}.{name}.{leaf}"] = tensor
        return tensors


class _Stacked(NamedTuple):
    """The origin of weights that had one tensor for all experts."""

    stored: Stored
    is_interleaved: bool

    def write(self, prefix: str, data: torch.Tensor, held: Mapping[str, torch.Tensor]) -> Tensors:
        tensors = self.stored.write("", data, held)
        suffixes = {leaf: suffix for suffix, leaf in _SUFFIXES.items()}
        return {
            prefix.removesuffix(".") + suffixes[leaf]: (
                regroup_rows(tensor, (2, -1)) if self.is_interleaved else tensor
            )
            for leaf, tensor in tensors.items()
        }


def regroup_rows(stack: torch.Tensor, sizes: tuple[int, int]) -> torch.Tensor:
    """(-1, 2) gathers the even rows of each matrix before the odd ones, and (2, -1) undoes that."""
    rows = torch.unflatten(_weights.as_bytes(stack), 1, sizes).transpose(1, 2).flatten(1, 2)
    return rows.view(stack.dtype)


def is_known(name: str) -> bool:
    """Whether a tensor that has this name within a layer of experts is one of its weights."""
    return bool(_OF_ONE_EXPERT.fullmatch(name)) or name.startswith(("gate_up_proj", "down_proj"))


class Reader:
    """Takes a layer's tensors out of a state dict, and gives what its two projections load."""

    def __init__(
        self, state: dict[str, Any], prefix: str, experts: range, device: torch.device | None
    ) -> None:
        self._state, self._prefix, self._experts, self._device = state, prefix, experts, device
        # By projection, by the last part of their names, and by expert.
        self._single: dict[str, dict[str, dict[int, torch.Tensor]]] = {}
        for key in [key for key in state if key.startswith(prefix)]:
            match = _OF_ONE_EXPERT.fullmatch(key.removeprefix(prefix))
            if match and any(match[2] in names for names in PROJECTIONS):
                leaves = self._single.setdefault(match[2], {})
                leaves.setdefault(match[3], {})[int(match[1])] = state.pop(key)

    def read(self, name: str, shape: Sequence[int]) -> dict[str, Any]:
        """The weight and any bias of "gate_up_proj" or "down_proj", as far as there are any."""
        for names in PROJECTIONS:
            parts = names[2:] if name == "down_proj" else names[:2]
            if any(part in self._single for part in parts):
                return self._read_one_by_one(name, parts, shape)
        return self._read_stacked(name, shape)

    def _read_one_by_one(
        self, layer_name: str, names: Sequence[str], shape: Sequence[int]
    ) -> dict[str, Any]:
        parts = [self._stack(name) for name in names]
        if any(part.keys() != parts[0].keys() for part in parts):
            raise ValueError(f"{' and '.join(names)} do not have the same tensors")
        result: dict[str, Any] = {}
        if "bias" in parts[0]:
            result["bias"] = torch.cat([part.pop("bias") for part in parts], -1)
        if not any(map(_formats.is_quantized, parts)):
            return result | {leaf: torch.cat([p[leaf] for p in parts], -2) for leaf in parts[0]}

        weights: list[Scaled] = []
        origin = OneByOne(layer_name, {}, self._experts.start)
        for name, part in zip(names, parts, strict=True):
            weight, _, stored = _formats.read(part, (shape[0], shape[1] // len(names), shape[2]))
            weights.append(weight)
            origin.parts[name] = stored.keeping(weight.scale)
        if not _weights.can_join(weights):
            raise ValueError(f"{' and '.join(names)} are quantized in different ways")
        joined = _weights.join(weights) if len(weights) > 1 else weights[0]
        return result | {"weight": Loaded(joined, None, origin)}

    def _stack(self, name: str) -> Tensors:
        stacks = {}
        for leaf, tensors in self._single.get(name, {}).items():
            if absent := [expert for expert in self._experts if expert not in tensors]:
                raise ValueError(
                    "the checkpoint has only some experts: "
                    f"it lacks {self._prefix}{absent[0]}.{name}.{leaf}"
                )
            if leaf not in (*_formats.NAMES, "bias"):
                raise ValueError(f"fp8gemm does not run experts that have a {name}.{leaf}")
            stacks[leaf] = _parameters.fetch([tensors[e] for e in self._experts], self._device)
        return stacks

    def _read_stacked(self, name: str, shape: Sequence[int]) -> dict[str, Any]:
        tensors = {}
        for suffix, leaf in _SUFFIXES.items():
            if (tensor := self._state.pop(self._prefix + name + suffix, None)) is not None:
                if tensor.ndim and len(tensor) > len(self._experts):
                    tensor = tensor[self._experts.start : self._experts.stop]
                tensors[leaf] = _parameters.fetch(tensor, self._device)
        # In gpt-oss, whose format this is, the even rows are the gate's.
        is_interleaved = "blocks" in tensors and name == "gate_up_proj"
        if is_interleaved:
            tensors = {leaf: regroup_rows(each, (-1, 2)) for leaf, each in tensors.items()}
        result: dict[str, Any] = {"bias": tensors.pop("bias")} if "bias" in tensors else {}
        if not _formats.is_quantized(tensors):
            return result | tensors
        weight, _, stored = _formats.read(tensors, shape)
        origin = _Stacked(stored.keeping(weight.scale), is_interleaved)
        return result | {"weight": Loaded(weight, None, origin)}
