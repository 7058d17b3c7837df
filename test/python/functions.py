"""Runs a whole MLIR function as a caller of the C API would."""

import json
from typing import NamedTuple

import torch

import upstream
from fp8gemm._core import _capi, _compiler
from fp8gemm._ops import _launch


class Program(NamedTuple):
    name: str
    source: str

    def to_mlir(self):
        return self.source

    def describe(self, m=0):
        options = _compiler.Options("sm_90a", _capi.PTX, 0)
        description = _compiler.compile_variant(self.source, options, m).description
        return json.loads(description)["functions"][0]

    def __call__(self, *tensors, m=0):
        return _launch.launch(self, tensors, target=None, m=m)

    def run(self, *tensors, m=0):
        """Allocates the results, with `m` for each dynamic size. Gives them and the kernels."""
        described = self.describe(m)
        results = [
            torch.empty(
                [size or m for size in argument["shape"]],
                dtype=upstream.DTYPES[argument["type"]],
                device=tensors[0].device,
            )
            for argument in described["arguments"][len(tensors) :]
        ]
        self(*tensors, *results, m=m)
        symbols = [launch["symbol"] for launch in described["variants"][0]["launches"]]
        labels = [each.partition(f"_{self.name}_")[2].split("_")[0] for each in symbols]
        return results, [label for label in labels if label != "align"]
