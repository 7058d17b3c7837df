"""What a kernel is compiled for, and its spelling in MLIR."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch

DATA_TYPES = {torch.float8_e4m3fn: "f8E4M3FN", torch.float8_e5m2: "f8E5M2", torch.int8: "i8"}
SCALE_TYPES = {
    torch.float32: "f32",
    torch.bfloat16: "bf16",
    torch.float8_e8m0fnu: "f8E8M0FNU",
    torch.uint8: "f8E8M0FNU",
}
RESULT_TYPES = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32"}
UNSCALED_RESULT_TYPES = RESULT_TYPES | {torch.int32: "i32"}
INDEX_TYPES = {torch.int32: "i32", torch.int64: "i64"}

ScaleLayout = Literal["plain", "packed", "swizzled"]
SCALES_PER_WORD = 4
SWIZZLED_ROWS = 128

GroupKind = Literal["counts", "ends", "row_ids", "masked", "along_k"]
# The sizes of a tensor. None is a run-time size.
Shape = tuple[int | None, ...]

# The rows and the K that one scale covers. None is the whole extent.
Block = tuple[int | None, int | None]


def count_blocks(extent: int, block: int | None) -> int:
    return 1 if block is None else (extent + block - 1) // block


# A tile of sparse metadata has a byte for each 8 of K in each of these rows.
METADATA_ROWS, METADATA_K = 8, 128


def sparse_shapes(dense: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shapes of the data and of the metadata of a 2:4 sparse matrix or stack."""
    *stack, rows, k = dense
    tiles = count_blocks(rows, METADATA_ROWS), count_blocks(k, METADATA_K)
    return (*stack, rows, 2 * count_blocks(k, 4)), (*stack, tiles[0], tiles[1] * METADATA_K)


class Format(NamedTuple):
    """How an operand or a result is stored."""

    dtype: torch.dtype
    scale_dtype: torch.dtype | None = None
    block: Block = (None, None)
    sparse: bool = False
    scale_layout: ScaleLayout = "plain"


class Grouping(NamedTuple):
    """How a matmul is divided among groups."""

    kind: GroupKind | Literal["batched"]
    group_count: int
    index_dtype: torch.dtype = torch.int32
    expected_m: int | None = None


# Whether A, B and the result have a leading dimension of groups.
STACKED = {
    "counts": (False, True, False),
    "ends": (False, True, False),
    "row_ids": (False, True, False),
    "masked": (True, True, True),
    "batched": (True, True, True),
    "along_k": (False, False, True),
}


class Input(NamedTuple):
    """A tensor that an epilogue reads. It is broadcast along each axis that it lacks."""

    dtype: torch.dtype
    has_groups: bool
    has_rows: bool
    has_columns: bool


class Epilogue(NamedTuple):
    """What becomes of the product before it is stored.

    The region's arguments are the products, the inputs and then the run-time numbers.
    """

    region: str | None = None
    inputs: tuple[Input, ...] = ()
    gated: bool = False
    softmax: bool = False
    number_count: int = 0


class Problem(NamedTuple):
    """A matmul but for its run-time values: M, the strides, and K where that is None.

    `n` counts the rows of B, which are twice the columns of a gated result.
    """

    a: Format
    b: Format
    n: int
    k: int | None
    result_dtype: torch.dtype
    accumulate: bool = False
    fast_accumulation: bool = False
    schedule: str | None = None
    grouping: Grouping | None = None
    epilogue: Epilogue = Epilogue()
    result_scale_dtype: torch.dtype | None = None
    result_block: Block = (None, None)
    batch_invariant: bool = False
    constant_weights: bool = False

    @property
    def name(self) -> str:
        return "matmul"

    def to_mlir(self) -> str:
        """A function of A, B, the groups, the inputs and the destination; scales follow data."""
        a_stack, b_stack, result_stack = self._leading_sizes()
        a_clause, a_types = _spell_operand("a", self.a, (*a_stack, None, self.k))
        b_clause, b_types = _spell_operand("b", self.b, (*b_stack, self.n, self.k))
        clauses, types = [f"{a_clause}, {b_clause}"], a_types | b_types
        if self.grouping and self.grouping.kind != "batched":
            groups_clause, types["%g"] = _spell_groups(self.grouping)
            clauses.append(groups_clause)
        columns = self.n // 2 if self.epilogue.gated else self.n
        if inputs := self._spell_inputs(columns):
            clauses.append(f"ins({', '.join(inputs)})")
            types |= inputs
        form = Format(self.result_dtype, self.result_scale_dtype, self.result_block)
        outs_clause, outs = _spell_operand("init", form, (*result_stack, None, columns))
        clauses += [f"outs({outs_clause})", *self._spell_options()]

        parameters = ", ".join(f"{value}: {spelling}" for value, spelling in (types | outs).items())
        results, result_types = ", ".join(["%d", "%sd"][: len(outs)]), ", ".join(outs.values())
        region = f"  epilogue {self.epilogue.region}\n" if self.epilogue.region else ""
        return (
            f"func.func @{self.name}({parameters}) -> ({result_types}) {{\n"
            f"  {results} = fp8gemm.matmul {' '.join(clauses)}\n"
            f"     : {', '.join(types.values())} -> {result_types}\n"
            f"{region}"
            f"  return {results} : {result_types}\n"
            "}\n"
        )

    def _spell_inputs(self, columns: int) -> dict[str, str]:
        types = {}
        for index, form in enumerate(self.epilogue.inputs):
            stack = (self.grouping.group_count,) if self.grouping and form.has_groups else ()
            shape = (*stack, None if form.has_rows else 1, columns if form.has_columns else 1)
            types[f"%in{index}"] = tensor_type(shape, RESULT_TYPES[form.dtype])
        return types | {f"%number{index}": "f32" for index in range(self.epilogue.number_count)}

    def _spell_options(self) -> list[str]:
        options = {
            "accumulate": self.accumulate,
            "fast_accumulation": self.fast_accumulation,
            "batch_invariant": self.batch_invariant,
            "constant_weights": self.constant_weights,
            "gated": self.epilogue.gated,
            "softmax": self.epilogue.softmax,
            f"schedule({self.schedule})": self.schedule is not None,
        }
        return [option for option, is_set in options.items() if is_set]

    def _leading_sizes(self) -> list[Shape]:
        if self.grouping is None:
            return [(), (), ()]
        stack = (self.grouping.group_count,)
        return [stack if stacked else () for stacked in STACKED[self.grouping.kind]]


def _spell_operand(name: str, operand: Format, shape: Shape) -> tuple[str, dict[str, str]]:
    """The operand's clause, and the type of each value in it."""
    element = (DATA_TYPES | UNSCALED_RESULT_TYPES)[operand.dtype]
    clause, types = f"%{name}", {f"%{name}": tensor_type(shape, element)}
    if operand.sparse:
        data, metadata = sparse_types(shape, element)
        clause, types = f"%{name} sparse(%m{name})", {f"%{name}": data, f"%m{name}": metadata}
    if operand.scale_dtype is None:
        return clause, types

    block_rows, block_k = operand.block
    block = f"block = [{block_rows or '*'}, {block_k or '*'}]"
    layout = "" if operand.scale_layout == "plain" else f", {operand.scale_layout}"
    types[f"%s{name}"] = scale_type(shape, operand.scale_dtype, operand.block, operand.scale_layout)
    return f"{clause} scale(%s{name}, {block}{layout})", types


def scale_type(data: Shape, dtype: torch.dtype, block: Block, layout: ScaleLayout) -> str:
    """The type in which a kernel takes the scales of a matrix or a stack."""
    *stack, rows, k = data
    columns = _scale_size(k, block[1])
    if layout == "plain":
        return tensor_type((*stack, _scale_size(rows, block[0]), columns), SCALE_TYPES[dtype])
    words = _scale_size(columns, SCALES_PER_WORD)
    if layout == "packed":
        return tensor_type((*stack, rows, words), "i32")
    tile_bytes = None if words is None else words * SCALES_PER_WORD * SWIZZLED_ROWS
    return tensor_type((*stack, _scale_size(rows, SWIZZLED_ROWS), tile_bytes), SCALE_TYPES[dtype])


def sparse_types(dense: Shape, element: str) -> tuple[str, str]:
    """The types of the data and of the metadata, whose sizes are static where `dense`'s are."""
    data, metadata = (
        tuple(None if whole is None else size for whole, size in zip(dense, shape, strict=True))
        for shape in sparse_shapes([size or 0 for size in dense])
    )
    return tensor_type(data, element), tensor_type(metadata, "i8")


def _scale_size(extent: int | None, block: int | None) -> int | None:
    if extent is None:
        return None if block else 1
    return count_blocks(extent, block)


def _spell_groups(grouping: Grouping) -> tuple[str, str]:
    """The clause, and the type of the value in it."""
    hint = "" if grouping.expected_m is None else f", expected_m = {grouping.expected_m}"
    length = None if grouping.kind == "row_ids" else grouping.group_count
    spelling = tensor_type((length,), INDEX_TYPES[grouping.index_dtype])
    return f"groups({grouping.kind} %g{hint})", spelling


def tensor_type(shape: Shape, element: str) -> str:
    sizes = "".join("?x" if size is None else f"{size}x" for size in shape)
    return f"tensor<{sizes}{element}>"
