"""Reads safetensors checkpoints, whose tensors may be spread over files and over experts."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from fp8gemm._core._shapes import check_block
from fp8gemm._tensors._scaled import checked_block


class Checkpoint:
    """The tensors of a file, or of a folder of them. Only those that are asked for are read."""

    def __init__(self, path: Path) -> None:
        # Imported here, so that the rest of the package works without it.
        from safetensors import safe_open

        folder = path if path.is_dir() else path.parent
        _check_block_size(folder / "config.json")
        self._files: dict[str, Any] = {}
        for file in _list_files(path) if path.is_dir() else [path]:
            opened: Any = safe_open(file, framework="pt")
            for name in opened.keys():  # noqa: SIM118
                if self._files.setdefault(name, opened) is not opened:
                    raise ValueError(f"more than one file in {folder} has {name}")

    def names(self) -> Iterable[str]:
        return self._files.keys()

    def read(self, name: str) -> torch.Tensor:
        tensor: torch.Tensor = self._files[name].get_tensor(name)
        return tensor

    def stack(self, names: list[str]) -> torch.Tensor:
        if absent := [name for name in names if name not in self._files]:
            raise ValueError(f"the checkpoint has only some experts: it lacks {', '.join(absent)}")
        tensors = [self.read(name) for name in names]
        for name, tensor in zip(names, tensors, strict=True):
            if (tensor.dtype, tensor.shape) != (tensors[0].dtype, tensors[0].shape):
                raise ValueError(f"{name} and {names[0]} differ in type or in shape")
        return torch.stack(tensors)


def _list_files(folder: Path) -> list[Path]:
    # A folder may hold a second copy of the model, which its index does not name.
    index = folder / "model.safetensors.index.json"
    if index.is_file():
        names = set(json.loads(index.read_text())["weight_map"].values())
        return [folder / name for name in sorted(names)]
    if files := sorted(folder.glob("*.safetensors")):
        return files
    raise FileNotFoundError(f"{folder} has no .safetensors file")


def _check_block_size(config: Path) -> None:
    """A layer finds its block from the shapes, and could mistake one that it lacks for another."""
    if not config.is_file():
        return
    quantization = json.loads(config.read_text()).get("quantization_config") or {}
    block = quantization.get("weight_block_size") or ()
    try:
        for size in block:
            check_block(checked_block((size, None)))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{config} has blocks of {block}: {error}") from None
