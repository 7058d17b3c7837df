"""DeepGEMM's FP8 GEMM and layout calls, on fp8gemm's kernels. See docs/reference/deep-gemm.md.

An operand is a pair (data, scales), and the caller allocates the result `d`. `compiled_dims`,
`expected_m_for_psum_layout` and a GEMM's `disable_ue8m0_cast` change nothing here.
"""

from collections.abc import Sequence

import torch

from fp8gemm._core._devices import whole_device
from fp8gemm._core._sm_limit import get_sm_limit, set_sm_limit
from fp8gemm._ops._matmul import matmul
from fp8gemm._tensors import _checks, _memory
from fp8gemm._tensors._checks import FLOAT_TYPES
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._scaled import Scaled
from fp8gemm.deep_gemm._layout import (
    Recipe,
    get_mk_alignment_for_contiguous_layout,
    get_mn_major_tma_aligned_packed_ue8m0_tensor,
    get_mn_major_tma_aligned_tensor,
    get_theoretical_mk_alignment_for_contiguous_layout,
    get_tma_aligned_size,
    ids_from_ends,
    is_in_graph,
    require,
    set_mk_alignment_for_contiguous_layout,
    split_recipe,
    transform_sf_into_required_layout,
)

__all__ = [
    "fp8_gemm_nt",
    "fp8_m_grouped_gemm_nt_masked",
    "get_mk_alignment_for_contiguous_layout",
    "get_mn_major_tma_aligned_packed_ue8m0_tensor",
    "get_mn_major_tma_aligned_tensor",
    "get_num_sms",
    "get_pdl",
    "get_theoretical_mk_alignment_for_contiguous_layout",
    "get_tma_aligned_size",
    "k_grouped_fp8_gemm_nt_contiguous",
    "m_grouped_fp8_gemm_nt_contiguous",
    "m_grouped_fp8_gemm_nt_masked",
    "set_mk_alignment_for_contiguous_layout",
    "set_num_sms",
    "set_pdl",
    "transform_sf_into_required_layout",
]

Pair = tuple[torch.Tensor, torch.Tensor]

# Not int8, which to DeepGEMM is a pair of FP4 values.
_DATA_TYPES = (torch.float8_e4m3fn, torch.float8_e5m2)

_pdl = False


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
    matmul(left, right, out=d, accumulate=_start_from(c, d))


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
    the row after each group's last. Padding is zeroed, unless `ensure_zero_padding` is false.
    """
    layout = m_indices if grouped_layout is None else grouped_layout
    if layout is None or (grouped_layout is not None and m_indices is not None):
        raise TypeError("give one of grouped_layout and m_indices")
    left, right = _operands(a, b, (2, 3), recipe, recipe_a, recipe_b)
    m, (group_count, n, _) = left.data.shape[0], right.data.shape
    _check_result(d, m, n)
    _check_vector("grouped_layout", layout, group_count if use_psum_layout else m)
    groups = Groups.row_ids(ids_from_ends(layout, m) if use_psum_layout else layout)
    if ensure_zero_padding:
        d.zero_()
    matmul(left, right, groups=groups, out=d)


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
) -> None:
    """Multiplies the first `masked_m[g]` rows of a[g] by b[g], into those rows of d[G, M, N]."""
    left, right = _operands(a, b, (3, 3), recipe, recipe_a, recipe_b)
    matmul(left, right, groups=Groups.masked(masked_m, expected_m=expected_m), out=d)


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
    if not is_in_graph(grouped_layout):
        ks = listed._tensor_for(grouped_layout.device)
        require(grouped_layout == ks, "grouped_layout differs from ks_cpu")
    matmul(left, right, groups=Groups.along_k(grouped_layout), out=d, accumulate=_start_from(c, d))


def get_num_sms() -> int:
    """The SMs that a GEMM may occupy on the current GPU, or on the simulator if there is none."""
    count = _count_sms()
    return min(get_sm_limit() or count, count)


def set_num_sms(new_num_sms: int) -> None:
    """Sets the limit of `fp8gemm.set_sm_limit`, which 0 lifts."""
    count = _count_sms()
    if new_num_sms > count:
        raise ValueError(f"the device has {count} SMs, not {new_num_sms}")
    set_sm_limit(None if new_num_sms in (0, count) else new_num_sms)


def get_pdl() -> bool:
    """What `set_pdl` last set."""
    return _pdl


def set_pdl(new_enable_pdl: bool) -> None:
    """Only recorded: the kernels use dependent launch whenever there is no SM limit."""
    global _pdl
    _pdl = bool(new_enable_pdl)


def _count_sms() -> int:
    location = torch.empty(0, device="cuda" if torch.cuda.is_available() else "cpu").device
    return whole_device(location).options(None).sm_count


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
    if (a_data.ndim, b_data.ndim) != ranks or a_data.shape[-1] != b_data.shape[-1]:
        raise ValueError(
            f"a and b must have {ranks[0]} and {ranks[1]} dimensions and share K, "
            f"but have shapes {list(a_data.shape)} and {list(b_data.shape)}"
        )
    if recipe_a is None and recipe_b is None:
        recipe_a, recipe_b = split_recipe((1, 128, 128) if recipe is None else recipe)
    elif recipe is not None or recipe_a is None or recipe_b is None:
        raise ValueError("give either recipe, or both recipe_a and recipe_b")
    return _scaled(a_data, a_scale, recipe_a), _scaled(b_data, b_scale, recipe_b)


def _scaled(data: torch.Tensor, scale: torch.Tensor, recipe: Recipe) -> Scaled:
    rows, k = recipe
    # Packed scales have been repeated for every row, whatever the block was.
    if scale.dtype == torch.int32:
        return Scaled(data, scale, (1, k), "packed")
    return Scaled(data, scale, (rows, k))


def _side_by_side(name: str, pair: Pair, rows: int, ks: Sequence[int]) -> Pair:
    """Copies a flat buffer of [rows, k] blocks into one matrix."""
    data, scale = _unpack(name, pair)
    _checks.check_tensor(f"{name}[0]", data, _DATA_TYPES)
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
    if c is not d:
        _memory.check_writable_in_graph(d)
        d.copy_(c)
    return True
