"""What the kernels that only training needs are compiled for, and their spelling in MLIR."""

import functools
from typing import NamedTuple

from fp8gemm._core import _signature
from fp8gemm._core._problem import Grouping, Parameters, spell_types, with_static_sizes
from fp8gemm._core._signature import Rule, Signature
from fp8gemm._core._types import (
    Block,
    DType,
    element_type,
    scale_element_type,
    spell_block,
    tensor_type,
)

_GROUP_ALIGNMENT = 128


class BothWays(NamedTuple):
    """An `fp8gemm.quantize_both_ways` but for its run-time values: the rows and the strides."""

    source_dtype: DType
    rank: int
    columns: int | None
    # The type of each further input, and whether it has only one column.
    inputs: tuple[tuple[DType, bool], ...]
    gather: DType | None
    grouping: Grouping | None
    function: str | None
    dtype: DType
    scale_dtype: DType
    block: Block
    transposes: bool
    sums_columns: bool
    sums_rows: bool

    @property
    def name(self) -> str:
        return "quantize_both_ways"

    def verify(self) -> Signature:
        return _verify(self)

    def to_mlir(self) -> str:
        """A function of the op's operands, in their order."""
        return self._spell(with_static_sizes(self._parameters(), self.verify()))

    def _parameters(self) -> Parameters:
        shape, matrix = (None,) * self.rank, (None, None)
        parameters: Parameters = {
            "%source": ((*shape[1:], self.columns), element_type(self.source_dtype))
        }
        for index, (dtype, is_column) in enumerate(self.inputs):
            parameters[f"%in{index}"] = (None, 1 if is_column else None), element_type(dtype)
        if self.gather is not None:
            parameters["%ids"] = (None,), element_type(self.gather)
        if self.grouping:
            parameters["%g"] = (self.grouping.group_count,), self.grouping.index_element
        for prefix in ("%", "%transposed_")[: 1 + self.transposes]:
            parameters[f"{prefix}data"] = shape, element_type(self.dtype)
            parameters[f"{prefix}scale"] = shape, scale_element_type(self.scale_dtype)
        if self.grouping:
            parameters["%padded"] = (None,), "i32"
        for name, is_wanted in (("%column_sums", self.sums_columns), ("%row_sums", self.sums_rows)):
            if is_wanted:
                parameters[name] = matrix, "f32"
        return parameters

    def _spell(self, parameters: Parameters) -> str:
        types = spell_types(parameters)

        def clause(keyword: str, start: str, words: str = "") -> str:
            names = ", ".join(name for name in types if name.startswith(start))
            return f" {keyword}({words}{names})" if names else ""

        op = "%source" + clause("ins", "%in") + clause("gather", "%ids")
        op += clause("groups", "%g", "counts ") + " outs(%data, %scale)"
        for keyword in ("transposed", "padded", "column_sums", "row_sums"):
            op += clause(keyword, f"%{keyword}")
        header = ", ".join(f"{name}: {spelling}" for name, spelling in types.items())
        outs = [*types.values()][[*types].index("%data") :]
        results, result_types = ", ".join(f"%r{i}" for i in range(len(outs))), ", ".join(outs)
        function = f"  function {self.function}\n" if self.function else ""
        return (
            f"func.func @{self.name}({header}) -> ({result_types}) {{\n"
            f"  {results} = fp8gemm.{self.name} {op} {spell_block(self.block)}\n"
            f"     : ({', '.join(types.values())}) -> ({result_types})\n"
            f"{function}"
            f"  return {results} : {result_types}\n"
            "}\n"
        )


@functools.lru_cache(maxsize=4096)
def _verify(problem: BothWays) -> Signature:
    parameters = problem._parameters()
    signature = _signature.verify(problem.name, problem._spell(parameters))
    if not problem.grouping:
        return signature
    # The op takes any K that has room for the padding of any counts. This is the least.
    padding = (_GROUP_ALIGNMENT - 1) * (problem.grouping.group_count or 0)

    def pad(rows: int) -> int:
        return (rows + padding) // _GROUP_ALIGNMENT * _GROUP_ALIGNMENT

    names = [*parameters]
    rows = 0 if problem.gather is None else names.index("%ids")
    rule = Rule(names.index("%transposed_data"), 1, rows, 0, pad, ("", "", ""))
    return signature._replace(rules=(rule, *signature.rules))


class Combination(NamedTuple):
    """Sums the `top_k` rows of each token, which have this many columns."""

    source_dtype: DType
    columns: int
    top_k: int
    dtype: DType

    @property
    def name(self) -> str:
        return "combine"

    def signature(self) -> Signature:
        matrix = None, self.columns
        rules = (Rule(2, d, 1 - d, d, lambda size: size, ("", "", "")) for d in range(2))
        return Signature(self.name, (matrix, (None, self.top_k), matrix), tuple(rules))

    def to_mlir(self) -> str:
        source, init = (
            tensor_type((None, self.columns), element_type(each))
            for each in (self.source_dtype, self.dtype)
        )
        rows = tensor_type((None, self.top_k), "i32")
        return f"""func.func @combine(%source: {source}, %rows: {rows}, %init: {init}) -> {init} {{
  %sum = fp8gemm.combine %source[%rows] outs(%init) : {source}, {rows} -> {init}
  return %sum : {init}
}}
"""
