"""What the kernels that make operands are compiled for, and its spelling in MLIR."""

import functools
from typing import NamedTuple

from fp8gemm._core import _signature
from fp8gemm._core._problem import Grouping
from fp8gemm._core._signature import Rule, Signature
from fp8gemm._core._types import (
    PACKED_TYPES,
    Block,
    DType,
    Element,
    ScaleLayout,
    Shape,
    element_type,
    scale_element_type,
    spell_block,
    tensor_type,
)


class Scales(NamedTuple):
    """How scales are stored."""

    dtype: DType
    block: Block
    layout: ScaleLayout

    def spell(self, value: str) -> str:
        return f"{value}, {spell_block(self.block)}, {self.layout}"

    def spell_type(self, rank: int) -> str:
        return tensor_type((None,) * rank, scale_element_type(self.dtype))


class Quantization(NamedTuple):
    """A call of `quantize` but for its run-time values: the rows, the matrices and the strides."""

    source_dtype: DType
    source_rank: int
    columns: int | None
    dtype: DType
    scales: Scales
    source_scales: Scales | None = None
    by_columns: bool = False
    transpose: bool = False
    grouping: Grouping | None = None
    # How many separate sources are stacked.
    stacked: int | None = None
    element: Element | None = None
    has_global_scale: bool = False

    @property
    def name(self) -> str:
        return "quantize"

    def to_mlir(self) -> str:
        """A function of the sources, their scale, the groups and the destinations, as present."""
        stack: Shape = (None,) * (self.source_rank - 2)
        element = element_type(self.source_dtype)
        source = tensor_type((*stack, None, self.columns), element)
        sources = {f"%x{i}": source for i in range(self.stacked or 1)}
        clauses, inputs = [", ".join(sources)], {}
        if self.by_columns:
            clauses.append("layout(columns)")
        if self.source_scales:
            clauses.append(f"scale({self.source_scales.spell('%sx')})")
            inputs["%sx"] = self.source_scales.spell_type(self.source_rank)
        if self.transpose:
            clauses.append("transpose")

        stack = stack if self.stacked is None else (self.stacked,)
        columns = self.columns and -(-self.columns // 2) if self.element else self.columns
        matrix = (self.columns, None) if self.transpose else (None, columns)
        outputs = {
            "%data": tensor_type((*stack, *matrix), element_type(self.dtype)),
            "%scale": self.scales.spell_type(len(stack) + 2),
        }
        packing = f" as {PACKED_TYPES[self.element]}" if self.element else ""
        destinations = f"%data{packing} scale({self.scales.spell('%scale')})"
        if self.has_global_scale:
            outputs["%global"] = tensor_type((*stack, 1, 1), "f32")
            destinations += " global(%global)"
        if self.grouping:
            length = (self.grouping.group_count,)
            clauses.append(f"groups({self.grouping.kind} %g)")
            inputs["%g"] = tensor_type(length, self.grouping.index_element)
            outputs["%padded"] = tensor_type(length, "i32")
            destinations += ", %padded"
        types = ", ".join([source, *inputs.values()])
        op = f"{' '.join(clauses)} outs({destinations}) : {types}"
        return _spell_function(self.name, op, sources | inputs, outputs)


class Packing(NamedTuple):
    """A call of `pack_scales`, for data of any size."""

    data_dtype: DType
    rank: int
    source: Scales
    result: Scales

    @property
    def name(self) -> str:
        return "pack_scales"

    def to_mlir(self) -> str:
        """A function of the data, its scale and the destination."""
        inputs = {
            "%data": tensor_type((None,) * self.rank, element_type(self.data_dtype)),
            "%scale": self.source.spell_type(self.rank),
        }
        op = (
            f"%data scale({self.source.spell('%scale')}) outs({self.result.spell('%init')}) "
            f": {', '.join(inputs.values())}"
        )
        return _spell_function(self.name, op, inputs, {"%init": self.result.spell_type(self.rank)})


class Compression(NamedTuple):
    """A call of `compress`, for a source of any size."""

    dtype: DType
    rank: int
    prune: bool

    @property
    def name(self) -> str:
        return "compress"

    def to_mlir(self) -> str:
        """A function of the source and the destinations."""
        shape, element = (None,) * self.rank, element_type(self.dtype)
        source = tensor_type(shape, element)
        outputs = {"%data": source, "%metadata": tensor_type(shape, "i8")}
        if not self.prune:
            outputs["%violations"] = tensor_type((*shape[:-1], 1), "i32")
        op = f"%x {'prune ' * self.prune}outs({', '.join(outputs)}) : {source}"
        return _spell_function(self.name, op, {"%x": source}, outputs)


class Division(NamedTuple):
    """Quantizes rows of K elements to e4m3 with one given scale. What is too large saturates."""

    dtype: DType
    k: int

    @property
    def name(self) -> str:
        return "divide"

    def signature(self) -> Signature:
        matrix = None, self.k
        rules = (Rule(2, d, 0, d, lambda size: size, ("", "", "")) for d in range(2))
        return Signature(self.name, (matrix, (1, 1), matrix), tuple(rules))

    def to_mlir(self) -> str:
        elements = element_type(self.dtype), "f8E4M3FN"
        x, data = (tensor_type((None, self.k), each) for each in elements)
        return f"""func.func @divide(%x: {x}, %scale: tensor<1x1xf32>, %init: {data}) -> {data} {{
  %data = fp8gemm.map ins(%x, %scale : {x}, tensor<1x1xf32>) outs(%init : {data}) {{
  ^bb0(%value: f32, %divisor: f32):
    %quotient = arith.divf %value, %divisor fastmath<afn> : f32
    fp8gemm.yield %quotient : f32
  }}
  return %data : {data}
}}
"""


@functools.lru_cache(maxsize=4096, typed=True)
def verify_quantizer(problem: Quantization | Packing | Compression) -> Signature:
    """Raises what the verifier finds wrong."""
    return _signature.verify(problem.name, problem.to_mlir())


def _spell_function(name: str, op: str, inputs: dict[str, str], outputs: dict[str, str]) -> str:
    """A function of one op of its own name. The dictionaries give each value's type."""
    results = ", ".join(f"%r{i}" for i in range(len(outputs)))
    parameters = ", ".join(f"{value}: {spelling}" for value, spelling in (inputs | outputs).items())
    types = ", ".join(outputs.values())
    return (
        f"func.func @{name}({parameters}) -> ({types}) {{\n"
        f"  {results} = fp8gemm.{name} {op} -> {types}\n"
        f"  return {results} : {types}\n"
        "}\n"
    )
