"""Reads safetensors checkpoints, whose tensors may be spread over files and over experts."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from fp8gemm._core._shapes import check_block
from fp8gemm._tensors._scaled import checked_block

_METHODS = ("fp8", "mxfp8", "mxfp4", "compressed-tensors", "modelopt")
# As compressed-tensors and ModelOpt name them.
_FORMATS = (
    *("float-quantized", "naive-quantized", "pack-quantized", "mxfp8-quantized"),
    *("mxfp4-pack-quantized", "nvfp4-pack-quantized", "mixed-precision", "dense"),
)
_ALGORITHMS = ("FP8", "FP8_PER_CHANNEL_PER_TOKEN", "FP8_PB_WO", "MXFP8", "NVFP4", "W4A16_NVFP4")
_LFS_POINTER = b"version https://git-lfs"


class Checkpoint:
    """The tensors of a file, or of a folder of them. Only those that are asked for are read."""

    def __init__(self, path: Path, files: Sequence[Path] | None = None) -> None:
        """`files` are those of the folder to read, by default all that its index names."""
        folder = path if path.is_dir() else path.parent
        self.quantization = read_quantization(folder)
        self._files: dict[str, Any] = {}
        for file in files or (_list_files(path) if path.is_dir() else [path]):
            opened = _open(file)
            for name in opened.keys():  # noqa: SIM118
                if self._files.setdefault(name, opened) is not opened:
                    raise ValueError(f"more than one file in {folder} has {name}")

    def names(self) -> Iterable[str]:
        return self._files.keys()

    def read(self, name: str) -> torch.Tensor:
        tensor: torch.Tensor = self._files[name].get_tensor(name)
        return tensor

    def read_experts(self, names: list[str]) -> list[torch.Tensor]:
        if absent := [name for name in names if name not in self._files]:
            raise ValueError(f"the checkpoint has only some experts: it lacks {', '.join(absent)}")
        tensors = [self.read(name) for name in names]
        for name, tensor in zip(names, tensors, strict=True):
            if (tensor.dtype, tensor.shape) != (tensors[0].dtype, tensors[0].shape):
                raise ValueError(f"{name} and {names[0]} differ in type or in shape")
        return tensors


def _open(file: Path) -> Any:
    # Imported here, so that the rest of the package works without it.
    from safetensors import SafetensorError, safe_open

    try:
        return safe_open(file, framework="pt")
    except SafetensorError as error:
        _check_is_no_pointer(file)
        raise ValueError(f"{file} is incomplete or is no safetensors file: {error}") from None


def _check_is_no_pointer(file: Path) -> None:
    with file.open("rb") as opened:
        if opened.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise ValueError(f"{file} is only a Git LFS pointer; run `git lfs pull` in its folder")


def read_json(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except ValueError as error:
        _check_is_no_pointer(file)
        raise ValueError(f"{file} is not valid JSON: {error}") from None
    if not isinstance(content, dict):
        raise ValueError(f"{file} must hold a JSON object")
    return content


def _list_files(folder: Path) -> list[Path]:
    # A folder may hold a second copy of the model, which its index does not name.
    index = folder / "model.safetensors.index.json"
    if index.is_file():
        if not isinstance(places := read_json(index).get("weight_map"), dict):
            raise ValueError(f"{index} has no weight_map")
        return [folder / name for name in sorted(set(places.values()))]
    if files := sorted(folder.glob("*.safetensors")):
        return files
    raise FileNotFoundError(f"{folder} has no .safetensors file")


def read_quantization(folder: Path) -> dict[str, Any]:
    """The `quantization_config`, once it is known to describe weights that the layers run."""
    file = folder / "config.json"
    config = read_json(file) if file.is_file() else {}
    quantization: dict[str, Any] = config.get("quantization_config") or {}
    if not quantization and (other := folder / "hf_quant_config.json").is_file():
        file = other
        quantization = {"quant_method": "modelopt"} | read_json(file).get("quantization", {})
    check_quantization(quantization, file)
    return quantization


def check_quantization(quantization: dict[str, Any], file: object) -> None:
    for feature in _find_unsupported(quantization):
        raise ValueError(f"fp8gemm does not run {feature}, which {file} asks for")
    # A layer finds its block from the shapes, and could mistake one that it lacks for another.
    schemes = [quantization, *_list_weight_schemes(quantization)]
    for block in (each.get("weight_block_size") or each.get("block_structure") for each in schemes):
        try:
            for size in block or ():
                check_block(checked_block((size, None)))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{file} has blocks of {block}: {error}") from None


def _list_weight_schemes(quantization: dict[str, Any]) -> list[dict[str, Any]]:
    groups = (quantization.get("config_groups") or {}).values()
    return [group["weights"] for group in groups if group.get("weights")]


def _find_unsupported(quantization: dict[str, Any]) -> Iterator[str]:
    for key, known in (
        ("quant_method", _METHODS),
        ("format", _FORMATS),
        ("quant_algo", _ALGORITHMS),
    ):
        if quantization.get(key) not in (None, *known):
            yield f"the format {quantization[key]!r}"
    if quantization.get("transform_config"):
        yield "weights that are rotated (transform_config)"
    for scheme in _list_weight_schemes(quantization):
        kind = f"{scheme.get('type', 'int')}{scheme.get('num_bits', 8)}"
        if kind not in ("float8", "float4", "int4"):
            yield f"{kind} weights"
        if not scheme.get("symmetric", True):
            yield f"asymmetric {kind} weights"
        if scheme.get("actorder") in ("group", "dynamic", True):
            yield "weights whose groups are reordered (actorder)"
