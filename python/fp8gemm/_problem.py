"""What a kernel is compiled for, and its spelling in MLIR."""

from typing import NamedTuple

import torch

FUNCTION_NAME = "matmul"

OPERAND_TYPES = {torch.float8_e4m3fn: "f8E4M3FN", torch.float8_e5m2: "f8E5M2"}
SCALE_TYPES = {
    torch.float32: "f32",
    torch.bfloat16: "bf16",
    torch.float8_e8m0fnu: "f8E8M0FNU",
    torch.uint8: "f8E8M0FNU",
}
RESULT_TYPES = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32"}

# The rows and the K that one scale covers. None is the whole extent.
Block = tuple[int | None, int | None]


def count_blocks(extent: int, block: int | None) -> int:
    return 1 if block is None else -(-extent // block)


class Format(NamedTuple):
    """How an operand is quantized."""

    dtype: torch.dtype
    scale_dtype: torch.dtype | None = None
    block: Block = (None, None)


class Problem(NamedTuple):
    """A matmul but for its M and its strides, which are run-time values."""

    a: Format
    b: Format
    n: int
    k: int
    result_dtype: torch.dtype
    accumulate: bool = False
    fast_accumulation: bool = False
    schedule: str | None = None

    def to_mlir(self) -> str:
        """A function that takes A, A's scale if any, B, B's scale if any, and the destination."""
        a_clause, a_types = _spell_operand("a", self.a, None, self.k)
        b_clause, b_types = _spell_operand("b", self.b, self.n, self.k)
        types = a_types | b_types
        result = _tensor_type(None, self.n, RESULT_TYPES[self.result_dtype])
        parameters = ", ".join(f"{value}: {spelling}" for value, spelling in types.items())

        clauses = [f"{a_clause}, {b_clause}", "outs(%init)"]
        if self.accumulate:
            clauses.append("accumulate")
        if self.fast_accumulation:
            clauses.append("fast_accumulation")
        if self.schedule is not None:
            clauses.append(f"schedule({self.schedule})")
        return (
            f"func.func @{FUNCTION_NAME}({parameters}, %init: {result}) -> {result} {{\n"
            f"  %d = fp8gemm.matmul {' '.join(clauses)}\n"
            f"     : {', '.join(types.values())} -> {result}\n"
            f"  return %d : {result}\n"
            "}\n"
        )


def _spell_operand(
    name: str, operand: Format, rows: int | None, k: int
) -> tuple[str, dict[str, str]]:
    """The operand's clause, and the type of each value in it. `rows` is None if dynamic."""
    types = {f"%{name}": _tensor_type(rows, k, OPERAND_TYPES[operand.dtype])}
    if operand.scale_dtype is None:
        return f"%{name}", types

    block_rows, block_k = operand.block
    dynamic = None if block_rows else 1
    scale_rows = dynamic if rows is None else count_blocks(rows, block_rows)
    element = SCALE_TYPES[operand.scale_dtype]
    types[f"%s{name}"] = _tensor_type(scale_rows, count_blocks(k, block_k), element)
    return f"%{name} scale(%s{name}, block = [{block_rows or '*'}, {block_k or '*'}])", types


def _tensor_type(rows: int | None, columns: int, element: str) -> str:
    return f"tensor<{'?' if rows is None else rows}x{columns}x{element}>"
