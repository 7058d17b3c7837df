"""What a layer of experts is compiled for, and its spelling in MLIR."""

import functools
from typing import NamedTuple

from fp8gemm._core import _signature
from fp8gemm._core._problem import (
    Epilogue,
    Format,
    Parameters,
    operand_parameters,
    spell_header,
    spell_operand,
    spell_types,
    with_static_sizes,
)
from fp8gemm._core._signature import Signature
from fp8gemm._core._types import DType, Shape, element_type

# In the order in which the op lists their types.
_TYPED = (
    *("%x", "%sx", "%gate_up", "%sgate_up", "%ggate_up", "%gate_up_bias"),
    *("%down", "%sdown", "%gdown", "%down_bias", "%ids", "%weights", "%map"),
)


class Array(NamedTuple):
    """An argument, with the sizes that define the layer. The verifier works out the others."""

    form: Format
    shape: Shape


class Layer(NamedTuple):
    """A `moe` but for its run-time values. The arrays are in the order of its parameters."""

    x: Array
    gate_up: Array
    down: Array
    ids: Array
    weights: Array
    gate_up_bias: Array | None
    down_bias: Array | None
    map: Array | None
    activation: Epilogue
    result_dtype: DType
    activation_bits: int | None = None

    @property
    def name(self) -> str:
        return "moe"

    def verify(self) -> Signature:
        return _verify(self)

    def to_mlir(self) -> str:
        return self._spell(with_static_sizes(self._parameters(), self.verify()))

    def _parameters(self) -> Parameters:
        parameters: Parameters = {}
        for name, array in zip(self._fields, self, strict=True):
            if isinstance(array, Array):
                parameters |= operand_parameters(name, *array)
        for index in range(self.activation.number_count):
            parameters[f"%number{index}"] = (), "f32"
        return parameters | {"%init": ((None, None), element_type(self.result_dtype))}

    def _spell(self, parameters: Parameters) -> str:
        types = spell_types(parameters)
        header = spell_header(types, {"gate_up": self.gate_up.form, "down": self.down.form})
        operands = [spell_operand("x", self.x.form)]
        for name, weights in (("gate_up", self.gate_up), ("down", self.down)):
            bias = f" bias(%{name}_bias)" if f"%{name}_bias" in types else ""
            operands.append(spell_operand(name, weights.form) + bias)

        clauses = [", ".join(operands), "route(%ids, %weights)"]
        if self.map:
            clauses.append("map(%map)")
        if numbers := [name for name in types if name.startswith("%number")]:
            clauses.append(f"ins({', '.join(numbers)})")
        clauses.append("outs(%init)")
        if self.activation_bits:
            clauses.append(f"{{activation_bits = {self.activation_bits}}}")

        listed, result = ", ".join(types[name] for name in _TYPED if name in types), types["%init"]
        return (
            f"func.func @{self.name}({header}) -> {result} {{\n"
            f"  %y = fp8gemm.moe {' '.join(clauses)}\n"
            f"     : {listed} -> {result}\n"
            f"  activation {self.activation.region}\n"
            f"  return %y : {result}\n"
            "}\n"
        )


@functools.lru_cache(maxsize=1024)
def _verify(layer: Layer) -> Signature:
    return _signature.verify(layer.name, layer._spell(layer._parameters()))
