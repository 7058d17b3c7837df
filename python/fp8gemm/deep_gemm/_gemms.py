"""DeepGEMM's GEMMs of FP8 and FP4.

An operand is a pair (data, scales), and the caller allocates the result `d`. `compiled_dims`,
`expected_m_for_psum_layout` and `disable_ue8m0_cast` change nothing here.
"""

from collections.abc import Sequence
from typing import Any

import torch

from fp8gemm._ops._matmul import compile_only, matmul
from fp8gemm._tensors import _checks, _memory
from fp8gemm._tensors._checks import FLOAT_TYPES
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._scaled import Scaled
from fp8gemm.deep_gemm._layout import (
    Recipe,
    as_ue8m0,
    ids_from_ends,
    is_in_graph,
    require,
    split_recipe,
)
from fp8gemm.deep_gemm._settings import get_compile_mode

Pair = tuple[torch.Tensor, torch.Tensor]

_FP8_TYPES = (torch.float8_e4m3fn, torch.float8_e5m2)
# To DeepGEMM, an int8 is a pair of FP4 values.
_DATA_TYPES = (*_FP8_TYPES, torch.int8)
_FP4_BLOCK = 1, 32
# SGLang's combining kernel waits until the signal of each block of so many rows has this value.
_SIGNALED_ROWS, _SIGNAL = 64, 1


@torch.no_grad()
def fp8_gemm_nt(
    a: Pair,
    b: Pair,
    d: torch.Tensor,
    c: torch.Tensor | None = None,
    recipe: Recipe | None = None,
    recipe_a: Recipe | None = None,
    recipe_b: Recipe | None = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
) -> None:
    """Sets d[M, N] to a[M, K] times the transpose of b[N, K], plus `c`, which may be `d`."""
    left, right = _operands(a, b, (2, 2), recipe, recipe_a, recipe_b)
    _check_result(d, left.data.shape[0], right.data.shape[0])
    _multiply(left, right, out=d, accumulate=_start_from(c, d))


def fp8_gemm_nn(a: Pair, b: Pair, d: torch.Tensor, *rest: Any, **options: Any) -> None:
    """`fp8_gemm_nt` for a b[K, N], whose scales are transposed too."""
    fp8_gemm_nt(a, _transposed("b", b), d, *rest, **options)


def fp8_gemm_tn(a: Pair, b: Pair, d: torch.Tensor, *rest: Any, **options: Any) -> None:
    """`fp8_gemm_nt` for an a[K, M] and a b[K, N]."""
    fp8_gemm_nt(_transposed("a", a), _transposed("b", b), d, *rest, **options)


def fp8_gemm_tt(a: Pair, b: Pair, d: torch.Tensor, *rest: Any, **options: Any) -> None:
    """`fp8_gemm_nt` for an a[K, M]."""
    fp8_gemm_nt(_transposed("a", a), b, d, *rest, **options)


@torch.no_grad()
def m_grouped_fp8_gemm_nt_contiguous(
    a: Pair,
    b: Pair,
    d: torch.Tensor,
    grouped_layout: torch.Tensor | None = None,
    recipe: Recipe | None = None,
    recipe_a: Recipe | None = None,
    recipe_b: Recipe | None = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    use_psum_layout: bool = False,
    ensure_zero_padding: bool = True,
    expected_m_for_psum_layout: int | None = None,
    *,
    m_indices: torch.Tensor | None = None,
) -> None:
    """Multiplies each row of a[M, K] by its group's matrix of b[G, N, K], into d[M, N].

    `grouped_layout`, once named `m_indices`, has each row's group or -1; with `use_psum_layout`,
    the row after each group's last. Padding is zeroed, but in a psum layout only if
    `ensure_zero_padding` asks for that.
    """
    layout = m_indices if grouped_layout is None else grouped_layout
    if layout is None or (grouped_layout is not None and m_indices is not None):
        raise TypeError("give one of grouped_layout and m_indices")
    left, right = _operands(a, b, (2, 3), recipe, recipe_a, recipe_b)
    m, (group_count, n, _) = left.data.shape[0], right.data.shape
    _check_result(d, m, n)
    _check_vector("grouped_layout", layout, group_count if use_psum_layout else m)
    if use_psum_layout:
        layout = layout.new_zeros(m).int() if get_compile_mode() else ids_from_ends(layout, m)
    zero_padding = bool(ensure_zero_padding) or not use_psum_layout
    _multiply(left, right, groups=Groups.row_ids(layout), out=d, zero_padding=zero_padding)


def m_grouped_fp8_gemm_nn_contiguous(
    a: Pair, b: Pair, d: torch.Tensor, *rest: Any, **options: Any
) -> None:
    """`m_grouped_fp8_gemm_nt_contiguous` for a b[G, K, N]."""
    m_grouped_fp8_gemm_nt_contiguous(a, _transposed("b", b), d, *rest, **options)


@torch.no_grad()
def m_grouped_fp8_gemm_nt_masked(
    a: Pair,
    b: Pair,
    d: torch.Tensor,
    masked_m: torch.Tensor,
    expected_m: int,
    recipe: Recipe | None = None,
    recipe_a: Recipe | None = None,
    recipe_b: Recipe | None = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    *,
    enable_overlap: bool = False,
    signal: torch.Tensor | None = None,
    max_block_n: int | None = None,
) -> tuple[int, int] | None:
    """Multiplies the first `masked_m[g]` rows of a[g] by b[g], into those rows of d[G, M, N].

    With SGLang's `enable_overlap`, all of `signal` is set once the whole GEMM has ended. The result
    is then the rows that each signal stands for, and the value that it gets.
    """
    left, right = _operands(a, b, (3, 3), recipe, recipe_a, recipe_b)
    if enable_overlap and signal is None:
        raise ValueError("enable_overlap needs a signal")
    _multiply(left, right, groups=Groups.masked(masked_m, expected_m=expected_m), out=d)
    if not enable_overlap or signal is None:
        return None
    signal.fill_(_SIGNAL)
    return _SIGNALED_ROWS, _SIGNAL


fp8_m_grouped_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked


@torch.no_grad()
def k_grouped_fp8_gemm_nt_contiguous(
    a: Pair,
    b: Pair,
    d: torch.Tensor,
    ks_cpu: Sequence[int],
    grouped_layout: torch.Tensor,
    c: torch.Tensor | None = None,
    recipe: Recipe = (1, 1, 128),
    compiled_dims: str = "mn",
    use_psum_layout: bool = False,
) -> None:
    """Sets each matrix of d[G, M, N] to the product over its group's K, plus that of `c`.

    The data of `a` is one contiguous [M, k] block after another, and its scales are [M, K / 128]
    for the sum K of `ks_cpu`; `b` is alike. `grouped_layout` is `ks_cpu` on the device.
    """
    if use_psum_layout:
        raise ValueError("groups along K cannot have use_psum_layout")
    _checks.check_tensor("d", d, FLOAT_TYPES)
    if not isinstance(ks_cpu, (list, tuple)):
        raise TypeError(f"ks_cpu must be a list, not {type(ks_cpu).__name__}")
    listed = Groups.along_k(ks_cpu)
    if not ks_cpu or d.ndim != 3 or len(d) != len(ks_cpu):
        raise ValueError(f"d must be [G, M, N] for {len(ks_cpu)} groups, not {list(d.shape)}")
    _check_vector("grouped_layout", grouped_layout, len(ks_cpu))
    a, b = _side_by_side("a", a, d.shape[1], ks_cpu), _side_by_side("b", b, d.shape[2], ks_cpu)
    left, right = _operands(a, b, (2, 2), recipe, None, None)
    # The list has cut the data, and the tensor cuts the sums. A graph cannot upload the list.
    if not is_in_graph(grouped_layout) and not get_compile_mode():
        ks = listed._tensor_for(grouped_layout.device)
        require(grouped_layout == ks, "grouped_layout differs from ks_cpu")
    _multiply(
        left, right, groups=Groups.along_k(grouped_layout), out=d, accumulate=_start_from(c, d)
    )


def _multiply(a: Scaled, b: Scaled, **options: Any) -> None:
    (compile_only if get_compile_mode() else matmul)(a, b, **options)


def _transposed(name: str, pair: Pair) -> Pair:
    data, scale = _unpack(name, pair)
    if data.dtype is torch.int8:
        raise ValueError(f"{name} is FP4, whose pairs must lie along K; use the nt form")
    return data.mT, scale.mT


def _unpack(name: str, pair: Pair) -> Pair:
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise TypeError(f"{name} must be a pair (data, scales)")
    _checks.check_type(f"{name}[0]", pair[0], _DATA_TYPES)
    _checks.check_type(f"{name}[1]", pair[1], (torch.float32, torch.int32))
    return pair[0], pair[1]


def _operands(
    a: Pair,
    b: Pair,
    ranks: tuple[int, int],
    recipe: Recipe | None,
    recipe_a: Recipe | None,
    recipe_b: Recipe | None,
) -> tuple[Scaled, Scaled]:
    (a_data, a_scale), (b_data, b_scale) = _unpack("a", a), _unpack("b", b)
    if (a_data.ndim, b_data.ndim) != ranks or _count_k(a_data) != _count_k(b_data):
        raise ValueError(
            f"a and b must have {ranks[0]} and {ranks[1]} dimensions and share K, "
            f"but have shapes {list(a_data.shape)} and {list(b_data.shape)}"
        )
    if recipe_a is None and recipe_b is None:
        recipe_a, recipe_b = split_recipe((1, 128, 128) if recipe is None else recipe)
    elif recipe is not None or recipe_a is None or recipe_b is None:
        raise ValueError("give either recipe, or both recipe_a and recipe_b")
    return _scaled(a_data, a_scale, recipe_a), _scaled(b_data, b_scale, recipe_b)


def _count_k(data: torch.Tensor) -> int:
    return data.shape[-1] * (2 if data.dtype is torch.int8 else 1)


def _scaled(data: torch.Tensor, scale: torch.Tensor, recipe: Recipe) -> Scaled:
    rows, k = recipe
    if data.dtype is torch.int8:
        if (rows, k) != _FP4_BLOCK:
            raise ValueError(f"int8 data is FP4, whose recipe must be {_FP4_BLOCK}, not {recipe}")
        if scale.dtype is torch.float32:
            scale = scale.to(torch.uint8) if get_compile_mode() else as_ue8m0(scale)
        else:
            words = scale.flatten().view(torch.uint8).view(*scale.shape[:-1], -1)
            scale = words[..., : _count_k(data) // k]
        return Scaled(data, scale, _FP4_BLOCK, element="e2m1")
    # Packed scales have been repeated for every row, whatever the block was.
    if scale.dtype == torch.int32:
        return Scaled(data, scale, (1, k), "packed")
    return Scaled(data, scale, (rows, k))


def _side_by_side(name: str, pair: Pair, rows: int, ks: Sequence[int]) -> Pair:
    """Copies a flat buffer of [rows, k] blocks into one matrix."""
    data, scale = _unpack(name, pair)
    _checks.check_tensor(f"{name}[0]", data, _FP8_TYPES)
    if scale.dtype != torch.float32:
        raise TypeError(f"the scales of groups along K must be float32, not {scale.dtype}")
    if data.numel() != rows * sum(ks) or not data.is_contiguous():
        raise ValueError(f"{name}[0] must be {rows} * {sum(ks)} contiguous elements")
    blocks = torch.split(data.view(torch.uint8).flatten(), [rows * k for k in ks])
    matrices = [block.view(rows, k) for block, k in zip(blocks, ks, strict=True)]
    return torch.cat(matrices, dim=1).view(data.dtype), scale


def _check_result(d: torch.Tensor, m: int, n: int) -> None:
    _checks.check_tensor("d", d, FLOAT_TYPES)
    if d.shape != (m, n):
        raise ValueError(f"d must have shape {[m, n]}, not {list(d.shape)}")


def _check_vector(name: str, vector: torch.Tensor, length: int) -> None:
    _checks.check_tensor(name, vector, (torch.int32, torch.int64))
    if vector.shape != (length,):
        raise ValueError(f"{name} must have shape {[length]}, not {list(vector.shape)}")


def _start_from(c: torch.Tensor | None, d: torch.Tensor) -> bool:
    """Puts `c` into `d`, and says whether there is anything to add to."""
    if c is None:
        return False
    _checks.check_tensor("c", c, (d.dtype,))
    if c.shape != d.shape:
        raise ValueError(f"c must have d's shape, {list(d.shape)}, not {list(c.shape)}")
    if c is not d and not get_compile_mode():
        _memory.check_writable_in_graph(d)
        d.copy_(c)
    return True
