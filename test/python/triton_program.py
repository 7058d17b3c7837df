"""Compiles a Triton kernel without a GPU, and runs its PTX on the simulator."""

import json
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource

from fp8gemm._core import _runtime
from fp8gemm._core._compiler import Artifact

# How Triton, a launch description and a tensor map spell each type.
_TYPES = {
    torch.float8_e4m3fn: ("fp8e4nv", "f8E4M3FN", "u8"),
    torch.float8_e5m2: ("fp8e5", "f8E5M2", "u8"),
    torch.float16: ("fp16", "f16", "f16"),
    torch.bfloat16: ("bf16", "bf16", "bf16"),
    torch.int8: ("i8", "i8", "u8"),
    torch.uint8: ("u8", "i8", "u8"),
    torch.int32: ("i32", "i32", "i32"),
    torch.float32: ("fp32", "f32", "f32"),
}
# By the value of CUtensorMapSwizzle.
_SWIZZLE_BYTES = (0, 32, 64, 128)


class Tiled(NamedTuple):
    """A contiguous tensor that the kernel takes as a descriptor, and reads or writes by TMA."""

    tensor: torch.Tensor
    block: Sequence[int]


class TritonProgram:
    """A kernel bound to contiguous tensors, of which it writes the last.

    `settings` holds the kernel's constants and Triton's options, such as `num_warps`.
    """

    def __init__(self, kernel, capability, arguments, **settings):
        self._capability = capability
        self._arguments = arguments
        self._tensors = [(a.tensor if isinstance(a, Tiled) else a).view(-1) for a in arguments]

        constants = {name: settings.pop(name) for name in kernel.arg_names[len(arguments) :]}
        types = [*map(_signature, arguments), *["constexpr"] * len(constants)]
        aligned = {
            (index,): [["tt.divisibility", 16]]
            for index, argument in enumerate(arguments)
            if not isinstance(argument, Tiled)
        }
        source = (GluonASTSource if kernel.is_gluon() else ASTSource)(
            kernel, dict(zip(kernel.arg_names, types, strict=True)), constants, aligned
        )
        compiled = triton.compile(source, GPUTarget("cuda", capability, 32), settings)
        self._metadata = compiled.metadata
        # Triton 3.6 lets TMA overwrite the address that tcgen05.alloc gave, with no proxy fence.
        self.ptx = re.sub(
            r"(tcgen05\.relinquish_alloc_permit\S*;)",
            r"\1 fence.proxy.async.shared::cta;",
            compiled.asm["ptx"],
        )

    def run(self, programs, seed):
        """Runs a grid of that many of Triton's programs, each of which is a cluster."""
        image = self.ptx.encode()
        artifact = Artifact(image, json.dumps(self._describe(image, programs)).encode())
        device = _runtime.open_simulator(self._capability, 1, seed)
        _runtime.Function(device, artifact, "main").launch(_runtime.pack(self._tensors), None, 0)

    def _describe(self, image, programs):
        metadata = self._metadata
        launch = {
            "symbol": metadata.name,
            "when": "1",
            "grid": str(programs * metadata.num_ctas),
            "block": 32 * metadata.num_warps,
            "cluster": metadata.num_ctas,
            "shared_bytes": metadata.shared,
            "dependent": False,
            "parameters": list(self._parameters()),
        }
        arguments = [
            {
                "type": _TYPES[tensor.dtype][1],
                "shape": [tensor.numel()],
                "layout": "rows",
                "written": tensor is self._tensors[-1],
            }
            for tensor in self._tensors
        ]
        function = {
            "name": "main",
            "arguments": arguments,
            "operations": "0",
            "preconditions": [],
            "variants": [{"when": "1", "workspace_bytes": "0", "launches": [launch]}],
        }
        return {
            "format": "fp8gemm-launch",
            "version": 1,
            "target": f"sm_{self._capability}",
            "compute_capability": self._capability,
            "image_hash": _fnv1a(image),
            "functions": [function],
        }

    def _parameters(self):
        boxes = iter(self._metadata.tensordesc_meta or ())
        for index, argument in enumerate(self._arguments):
            address = f"arg{index}.address"
            if not isinstance(argument, Tiled):
                yield {"type": "pointer", "value": address}
                continue
            tensor = argument.tensor
            yield _tensor_map(tensor, address, next(boxes))
            yield from ({"type": "i32", "value": str(size)} for size in tensor.shape)
            yield from ({"type": "i64", "value": str(stride)} for stride in tensor.stride())
        # Triton appends two scratch buffers, which these kernels do not use.
        yield from 2 * [{"type": "pointer", "value": "0"}]


def _signature(argument):
    if isinstance(argument, Tiled):
        return f"tensordesc<{_TYPES[argument.tensor.dtype][0]}{list(argument.block)}>"
    return "*" + _TYPES[argument.dtype][0]


def _tensor_map(tensor, address, box):
    sizes = tensor.shape[::-1]
    return {
        "type": "tensor_map",
        "when": "1",
        "element": _TYPES[tensor.dtype][2],
        "address": address,
        "sizes": [str(size) for size in sizes],
        "byte_strides": [str(tensor.itemsize * math.prod(sizes[:d])) for d in range(1, len(sizes))],
        "box": box["block_size"][::-1],
        "swizzle_bytes": _SWIZZLE_BYTES[box["swizzle"]],
        "l2_promotion_bytes": 128,
    }


def _fnv1a(data):
    state = 0xCBF29CE484222325
    for byte in data:
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return f"{state:016x}"
