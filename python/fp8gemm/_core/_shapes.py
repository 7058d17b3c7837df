"""The shapes of an operand's parts. The verifier gives their rules, once for each format."""

import functools
from collections.abc import Callable, Sequence

from fp8gemm._core import _signature
from fp8gemm._core._problem import Format, Problem
from fp8gemm._core._quantizers import Compression, Packing, Scales, verify_quantizer
from fp8gemm._core._types import Block, DType, ScaleLayout

# What the verifier calls the weights of a matmul is all that a `Scaled` has.
_WORDS = {r"\bB\b": "data"}


def scale_shape(
    data_shape: Sequence[int], dtype: DType, scale_dtype: DType, block: Block, layout: ScaleLayout
) -> tuple[int, ...]:
    """In which a kernel takes the scales of matrices. A vector's are those of one row."""
    rows, columns = _scale_rules(dtype, scale_dtype, block, layout)
    if len(data_shape) == 2:  # Most operands, for which slicing would take longer than the rest.
        return rows(data_shape[0]), columns(data_shape[1])
    *leading, k = data_shape
    return (*leading[:-1], *map(rows, leading[-1:]), columns(k))


@functools.cache
def _scale_rules(
    dtype: DType, scale_dtype: DType, block: Block, layout: ScaleLayout
) -> tuple[Callable[[int], int], ...]:
    scales = Scales(scale_dtype, block, layout)
    packing = Packing(dtype, 2, scales, Scales("float32", block, "plain"))
    rules = _signature.verify("Scaled", packing.to_mlir()).rules
    return tuple(rule.size_for for rule in rules if rule.argument == 1)


@functools.lru_cache(maxsize=1024)
def packed_scale_columns(form: Format, columns: int | None) -> Callable[[int], int]:
    """Checks a 4-bit format, and gives the columns of its scales for those of its bytes."""
    problem = Problem(Format("bfloat16"), form, None, columns and 2 * columns, "float32")
    rules = _signature.verify("Scaled", problem._spell(problem._parameters((2, 2))), _WORDS).rules
    return next(rule.size_for for rule in rules if (rule.argument, rule.dimension) == (2, 1))


def check_block(block: Block) -> None:
    """Checks that some scales may have this block."""
    _scale_rules("int8", "float32", block, "plain")


def sparse_shapes(dense: Sequence[int], dtype: DType = "int8") -> list[tuple[int, ...]]:
    """Those of the data and of the metadata of a 2:4 sparse matrix or stack."""
    return verify_quantizer(Compression(dtype, len(dense), prune=True)).infer([dense])


def check_sparse_weights(weights: Format) -> None:
    """Checks that some matmul can take them."""
    Problem(Format(weights.dtype), weights, None, None, "float32").verify()
