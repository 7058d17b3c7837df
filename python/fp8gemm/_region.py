"""Builds the text of an epilogue's scalar region."""

import math
import struct
from collections.abc import Iterable

import torch

from fp8gemm._problem import Epilogue, Input

MAX_INPUTS = 8
_ROUNDS_TO_INFINITY = 2.0**128 - 2.0**103


class Region:
    """Each method that makes a value gives its name in MLIR."""

    def __init__(self, gated: bool, inputs: Iterable[Input] = ()) -> None:
        self.products = ["%gate", "%up"] if gated else ["%x"]
        self._inputs: list[Input] = []
        self.inputs: list[str] = []
        # The name of each expression, so that a repeated one is computed once.
        self._names: dict[str, str] = {}
        for form in inputs:
            self.add_input(form)

    def add_input(self, form: Input) -> str:
        if len(self.inputs) == MAX_INPUTS:
            raise ValueError(
                f"an epilogue may read at most {MAX_INPUTS} tensors, with the bias; "
                "one that precedes 'swiglu' counts twice"
            )
        self._inputs.append(form)
        self.inputs.append(f"%e{len(self.inputs)}")
        return self.inputs[-1]

    def emit(self, expression: str) -> str:
        return self._names.setdefault(expression, f"%v{len(self._names)}")

    def constant(self, number: float) -> str:
        if torch.compiler.is_dynamo_compiling():
            # Dynamo may have made it symbolic. This module is slow to import.
            from torch.fx.experimental.symbolic_shapes import guard_scalar

            number = guard_scalar(number)
        if abs(number) >= _ROUNDS_TO_INFINITY:
            number = math.copysign(math.inf, number)
        (bits,) = struct.unpack(">I", struct.pack(">f", number))
        return self.emit(f"arith.constant 0x{bits:08x} : f32")

    def round_to(self, value: str, element: str) -> str:
        narrow = self.emit(f"arith.truncf {value} : f32 to {element}")
        return self.emit(f"arith.extf {narrow} : {element} to f32")

    def finish(self, result: str, softmax: bool) -> Epilogue:
        if result == "%x" and not self.inputs:
            return Epilogue(softmax=softmax)
        arguments = ", ".join(f"{name}: f32" for name in self.products + self.inputs)
        body = "".join(f"    {name} = {expression}\n" for expression, name in self._names.items())
        text = f"{{\n  ^bb0({arguments}):\n{body}    fp8gemm.yield {result} : f32\n  }}"
        return Epilogue(text, tuple(self._inputs), len(self.products) == 2, softmax)
