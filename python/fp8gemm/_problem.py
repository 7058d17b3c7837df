"""What a kernel is compiled for, and its spelling in MLIR."""

from typing import Literal, NamedTuple

import torch

OPERAND_TYPES = {torch.float8_e4m3fn: "f8E4M3FN", torch.float8_e5m2: "f8E5M2"}
DATA_TYPES = OPERAND_TYPES | {torch.int8: "i8"}
SCALE_TYPES = {
    torch.float32: "f32",
    torch.bfloat16: "bf16",
    torch.float8_e8m0fnu: "f8E8M0FNU",
    torch.uint8: "f8E8M0FNU",
}
RESULT_TYPES = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32"}
INDEX_TYPES = {torch.int32: "i32", torch.int64: "i64"}

GroupKind = Literal["counts", "ends", "row_ids", "masked", "along_k"]
# The sizes of a tensor. None is a run-time size.
Shape = tuple[int | None, ...]

# The rows and the K that one scale covers. None is the whole extent.
Block = tuple[int | None, int | None]


def count_blocks(extent: int, block: int | None) -> int:
    return 1 if block is None else -(-extent // block)


class Format(NamedTuple):
    """How an operand is quantized."""

    dtype: torch.dtype
    scale_dtype: torch.dtype | None = None
    block: Block = (None, None)


class Grouping(NamedTuple):
    """How a matmul is divided among groups."""

    kind: GroupKind | Literal["batched"]
    group_count: int
    index_dtype: torch.dtype = torch.int32
    expected_rows: int | None = None


# Whether A, B and the result have a leading dimension of groups.
STACKED = {
    "counts": (False, True, False),
    "ends": (False, True, False),
    "row_ids": (False, True, False),
    "masked": (True, True, True),
    "batched": (True, True, True),
    "along_k": (False, False, True),
}


class Problem(NamedTuple):
    """A matmul but for its run-time values: M, the strides, and K where that is None."""

    a: Format
    b: Format
    n: int
    k: int | None
    result_dtype: torch.dtype
    accumulate: bool = False
    fast_accumulation: bool = False
    schedule: str | None = None
    grouping: Grouping | None = None

    @property
    def name(self) -> str:
        return "matmul"

    def to_mlir(self) -> str:
        """A function of A, its scale, B, its scale, the groups and the destination, as present."""
        a_stack, b_stack, result_stack = self._leading_sizes()
        a_clause, a_types = _spell_operand("a", self.a, (*a_stack, None, self.k))
        b_clause, b_types = _spell_operand("b", self.b, (*b_stack, self.n, self.k))
        clauses, types = [f"{a_clause}, {b_clause}"], a_types | b_types
        if self.grouping and self.grouping.kind != "batched":
            groups_clause, types["%g"] = _spell_groups(self.grouping)
            clauses.append(groups_clause)
        result = tensor_type((*result_stack, None, self.n), RESULT_TYPES[self.result_dtype])
        parameters = ", ".join(f"{value}: {spelling}" for value, spelling in types.items())

        clauses.append("outs(%init)")
        if self.accumulate:
            clauses.append("accumulate")
        if self.fast_accumulation:
            clauses.append("fast_accumulation")
        if self.schedule is not None:
            clauses.append(f"schedule({self.schedule})")
        return (
            f"func.func @{self.name}({parameters}, %init: {result}) -> {result} {{\n"
            f"  %d = fp8gemm.matmul {' '.join(clauses)}\n"
            f"     : {', '.join(types.values())} -> {result}\n"
            f"  return %d : {result}\n"
            "}\n"
        )

    def _leading_sizes(self) -> list[Shape]:
        if self.grouping is None:
            return [(), (), ()]
        stack = (self.grouping.group_count,)
        return [stack if stacked else () for stacked in STACKED[self.grouping.kind]]


def _spell_operand(name: str, operand: Format, shape: Shape) -> tuple[str, dict[str, str]]:
    """The operand's clause, and the type of each value in it."""
    types = {f"%{name}": tensor_type(shape, OPERAND_TYPES[operand.dtype])}
    if operand.scale_dtype is None:
        return f"%{name}", types

    block_rows, block_k = operand.block
    grid = (*shape[:-2], _scale_size(shape[-2], block_rows), _scale_size(shape[-1], block_k))
    types[f"%s{name}"] = tensor_type(grid, SCALE_TYPES[operand.scale_dtype])
    return f"%{name} scale(%s{name}, block = [{block_rows or '*'}, {block_k or '*'}])", types


def _scale_size(extent: int | None, block: int | None) -> int | None:
    if extent is None:
        return None if block else 1
    return count_blocks(extent, block)


def _spell_groups(grouping: Grouping) -> tuple[str, str]:
    """The clause, and the type of the value in it."""
    hint = "" if grouping.expected_rows is None else f", expected_rows = {grouping.expected_rows}"
    length = None if grouping.kind == "row_ids" else grouping.group_count
    spelling = tensor_type((length,), INDEX_TYPES[grouping.index_dtype])
    return f"groups({grouping.kind} %g{hint})", spelling


def tensor_type(shape: Shape, element: str) -> str:
    sizes = "".join("?x" if size is None else f"{size}x" for size in shape)
    return f"tensor<{sizes}{element}>"
