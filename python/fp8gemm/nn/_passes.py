"""The forward and the backward pass of one weight, with the block recipe.

Activations and gradients have a scale for each 128 along the axis that is summed, and weights one
for each 128 x 128. The weight gradient sums over tokens, so its operands are quantized a second
time in the same pass, transposed, from the values that were not yet rounded.
"""

from typing import Any, NamedTuple

import torch

from fp8gemm._ops import _chain, _projection
from fp8gemm._ops._both_ways import Options, Quantized, Source
from fp8gemm._ops._call import WEIGHT_BLOCK, Unquantized
from fp8gemm._ops._chain import Ops
from fp8gemm._ops._projection import TOKEN_BLOCK
from fp8gemm._ops._quantize import quantize
from fp8gemm._ops._recipes import Made
from fp8gemm._tensors._checks import is_traced
from fp8gemm._tensors._groups import ALIGNMENT, Groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled, unchecked_scaled
from fp8gemm.nn import _main_grad, _weights
from fp8gemm.nn._frozen import Form, Frozen

_E4M3 = torch.float8_e4m3fn
# An older Dynamo cannot trace `statically_known_true`.
_TRACES_STATIC_TESTS = torch.__version__ >= "2.8"
Tensors = tuple[torch.Tensor | None, ...]


class Recipe(NamedTuple):
    """How one call quantizes."""

    scale_format: ScaleFormat
    gradient_dtype: torch.dtype
    # By default that of x.
    out_dtype: torch.dtype | None
    # A trainable weight, if it has been quantized for several calls.
    kept: Quantized | None = None


class Weight(NamedTuple):
    """[N, K], or [G, N, K] for rows that come with the counts of their groups."""

    tensor: torch.Tensor
    # Set if the tensor is quantized already.
    frozen: Frozen | None
    # Its layer's, if the gradient is added to `tensor.main_grad`.
    handle: torch.Tensor | None
    recipe: Recipe

    def operand(self) -> torch.Tensor | Scaled:
        if self.frozen:
            return self.frozen.weights(self.tensor)
        return self.recipe.kept.plain if self.recipe.kept else self.tensor

    def save(self, x: Scaled | None) -> tuple["Saved", Tensors]:
        """What the backward pass needs. An FP8 copy of experts' weights would outweigh x."""
        tensor, frozen, handle, recipe = self
        # Not among the saved tensors, which may come back as copies without their attributes.
        parameter = None if handle is None or torch.compiler.is_compiling() else tensor
        scales = (frozen.scale, frozen.global_scale) if frozen else (None, None)
        saved = Saved(frozen.form if frozen else None, handle, parameter, recipe)
        return saved, (tensor, *scales, *((None, None) if x is None else (x.data, x.scale)))


class Saved(NamedTuple):
    form: Form | None
    handle: torch.Tensor | None
    parameter: torch.Tensor | None
    recipe: Recipe


class Wanted(NamedTuple):
    """The gradients to compute."""

    # The type of the input's, or None.
    x: torch.dtype | None
    weight: bool
    bias: bool


class Gradients(NamedTuple):
    x: Any
    weight: Any
    bias: Any
    # Those of the result's gradient, if its source has any.
    row_sums: Any


def is_worth_saving(rows: int, counts: torch.Tensor | None) -> bool:
    """Whether the transposed rows, with their padding and scales, take less room than in 16 bits.

    If they do not, the backward pass quantizes them again.
    """
    if counts is None:
        return True
    is_larger = (rows + (ALIGNMENT - 1) * counts.shape[0]) * 33 > rows * 64
    if not is_traced():
        return not is_larger
    # This puts no guard on a symbolic size. The module is slow to import.
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return not (_TRACES_STATIC_TESTS and statically_known_true(is_larger))


def forward(
    x: Source,
    weight: Weight,
    bias: torch.Tensor | None,
    counts: torch.Tensor | None,
    dtype: torch.dtype,
    transposes: bool,
) -> tuple[torch.Tensor, Scaled | None]:
    """The result, and x transposed if that is asked for."""
    options = Options(TOKEN_BLOCK, _E4M3, weight.recipe.scale_format, transposes)
    return _chain.run(forward_pass, x, weight.operand(), bias, counts, options, dtype)


def forward_pass(
    ops: Ops,
    x: Source,
    weight: torch.Tensor | Scaled,
    bias: torch.Tensor | None,
    counts: torch.Tensor | None,
    options: Options,
    dtype: torch.dtype,
) -> tuple[Made, ...]:
    rows: Scaled | torch.Tensor = x.tensor
    transposed = None
    if not isinstance(weight, Scaled) or _projection.takes_fp8(weight):
        rows, transposed, *_ = _quantize_rows(ops, x, options, counts)
    b = _quantize_weight(ops, weight, options.scale_format, counts, transpose=False)
    return ops.matmul(rows, b, groups=_group(counts), bias=bias, out_dtype=dtype), transposed


def backward(
    dy: Source,
    x: Source,
    saved: Saved,
    tensors: Tensors,
    counts: torch.Tensor | None,
    wanted: Wanted,
) -> Gradients:
    """`saved` and `tensors` are from `Weight.save`. x is read only if that had no transposed x."""
    weight, scale, global_scale, x_data, x_scale = tensors
    assert weight is not None
    form, b = saved.recipe.scale_format, None
    transposed: Scaled | Source | None = None
    if wanted.x:
        frozen = None if scale is None else Frozen(saved.form, scale, global_scale, None)  # type: ignore[arg-type]
        b = _transpose_weight(weight, frozen, saved.recipe)
    if x_data is not None and x_scale is not None:
        transposed = (Scaled if is_traced() else unchecked_scaled)(x_data, x_scale, TOKEN_BLOCK)
    elif wanted.weight:
        # Within the chain, its results need no tensors of their own.
        transposed = x if saved.handle is None else _transpose_rows(Ops(), x, form, counts)

    # A group's sums follow the windows of its transposed rows.
    transposes = wanted.weight or (wanted.bias and counts is not None)
    options = Options(TOKEN_BLOCK, saved.recipe.gradient_dtype, form, transposes, wanted.bias)
    is_fused = wanted.weight and saved.handle is not None
    dtypes = wanted.x, weight.dtype if wanted.weight and not is_fused else None
    dx, dw, dbias, row_sums, a, padded = _chain.run(
        backward_pass, dy, b, transposed, counts, options, *dtypes
    )
    if is_fused:
        assert isinstance(transposed, Scaled)
        spans = _chain.span_all(a) if counts is None else Groups.along_k(padded)
        dw = _accumulate(saved, weight, a, transposed, spans)
    return Gradients(dx, dw, dbias[0] if wanted.bias and counts is None else dbias, row_sums)


def backward_pass(
    ops: Ops,
    dy: Source,
    weight: torch.Tensor | Scaled | None,
    x: Scaled | Source | None,
    counts: torch.Tensor | None,
    options: Options,
    dx_dtype: torch.dtype | None,
    dw_dtype: torch.dtype | None,
) -> tuple[Made, ...]:
    """Without a `dw_dtype`, it leaves the last matmul to its caller, and gives the operands."""
    rows, transposed, padded, *sums = _quantize_rows(ops, dy, options, counts)
    dx = None
    if weight is not None:
        b = _quantize_weight(ops, weight, options.scale_format, counts, transpose=True)
        dx = ops.matmul(rows, b, groups=_group(counts), out_dtype=dx_dtype)
    if x is None or dw_dtype is None:
        return dx, None, *sums, transposed, padded
    if isinstance(x, Source):
        x = _transpose_rows(ops, x, options.scale_format, counts)
    if counts is None:
        return dx, ops.sum_tokens(transposed, x, dw_dtype), *sums, None, None
    spans = Groups.along_k(padded)
    return dx, ops.matmul(transposed, x, groups=spans, out_dtype=dw_dtype), *sums, None, None


def _quantize_weight(
    ops: Ops,
    weight: torch.Tensor | Scaled,
    form: ScaleFormat,
    counts: torch.Tensor | None,
    transpose: bool,
) -> Scaled | Unquantized:
    """Experts have few rows for each weight, so their matmul may do it faster than a quantizer."""
    if isinstance(weight, Scaled):
        return weight
    if counts is None:
        return ops.quantize(weight, WEIGHT_BLOCK, _E4M3, form, transpose)
    return Unquantized(weight.mT if transpose else weight, form)


def _transpose_rows(ops: Ops, x: Source, form: ScaleFormat, counts: torch.Tensor | None) -> Scaled:
    transposed: Scaled = ops.both_ways(x, Options(TOKEN_BLOCK, _E4M3, form), counts).transposed
    return transposed


def _quantize_rows(ops: Ops, x: Source, options: Options, counts: torch.Tensor | None) -> Quantized:
    if options.transposes:
        return ops.both_ways(x, options, counts)
    if options.sums_columns or x.function or x.gather is not None:
        return ops.both_ways(x, options, None)
    plain = ops.quantize(x.tensor, options.block, options.dtype, options.scale_format)
    return Quantized(plain, None, None, None, None)


def _group(counts: torch.Tensor | None) -> Groups | None:
    return None if counts is None else Groups.counts(counts)


def _transpose_weight(
    weight: torch.Tensor, frozen: Frozen | None, recipe: Recipe
) -> torch.Tensor | Scaled:
    """A tensor is yet to be transposed, as it is quantized."""
    if not frozen:
        return recipe.kept.transposed if recipe.kept else weight
    stored = frozen.weights(weight)
    rows, k = stored.block
    # Transposed, the scale of a single row would change at every step of the sum.
    if rows != 1 and stored.scale_layout == "plain":
        return Scaled(stored.data.mT, stored.scale.mT, (k, rows))
    source = _weights.dequantize(stored, torch.bfloat16) if stored.element else stored
    return quantize(source, WEIGHT_BLOCK, transpose=True, scale_format=recipe.scale_format)


def _accumulate(
    saved: Saved, weight: torch.Tensor, dy: Scaled, x: Scaled, spans: Groups
) -> torch.Tensor | None:
    assert saved.handle is not None
    if saved.parameter is None:
        _main_grad.accumulate_by_handle(saved.handle, dy, x, spans)
        return _main_grad.dummy_gradient(weight)
    _main_grad.accumulate(saved.parameter, dy, x, spans)
    return _main_grad.dummy_gradient(saved.parameter)
