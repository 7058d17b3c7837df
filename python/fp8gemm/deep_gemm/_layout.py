"""How DeepGEMM lays out scales and groups."""

from collections.abc import Sequence

import torch

from fp8gemm._core._devices import compute_capability
from fp8gemm._core._types import count_blocks
from fp8gemm._ops._pack_scales import pack_scales
from fp8gemm._tensors import _checks, _private
from fp8gemm._tensors._groups import ALIGNMENT, PADDING_ID
from fp8gemm._tensors._layouts import round_up
from fp8gemm._tensors._scaled import Scaled

# What one scale covers: (rows, k) of one operand, or (rows of A, rows of B, k).
Recipe = Sequence[int]

_TMA_ALIGNMENT_BYTES = 16
_SCALES_PER_WORD = 4
_SMALLEST_UE8M0 = 2.0**-127
_MANTISSA_MASK = 2**23 - 1
# The compute capability from which DeepGEMM's scales are packed.
_FIRST_PACKING_CHIP = 100

_group_alignment = ALIGNMENT


def get_mk_alignment_for_contiguous_layout() -> int:
    """What the first row of each contiguous group is a multiple of."""
    return _group_alignment


def set_mk_alignment_for_contiguous_layout(new_value: int) -> None:
    """Sets that alignment, which must be a multiple of 128."""
    global _group_alignment
    if type(new_value) is not int or new_value <= 0 or new_value % ALIGNMENT:
        raise ValueError(f"the alignment must be a multiple of {ALIGNMENT}, not {new_value!r}")
    _group_alignment = new_value


def get_theoretical_mk_alignment_for_contiguous_layout(expected_m: int | None = None) -> int:
    """The best alignment, which is the smallest for any `expected_m`."""
    return ALIGNMENT


def get_tma_aligned_size(x: int, element_size: int) -> int:
    """`x` rounded up so that as many elements fill a multiple of 16 bytes."""
    if element_size <= 0 or _TMA_ALIGNMENT_BYTES % element_size:
        raise ValueError(f"element_size must divide {_TMA_ALIGNMENT_BYTES}, but is {element_size}")
    return round_up(x, _TMA_ALIGNMENT_BYTES // element_size)


def get_mn_major_tma_aligned_tensor(sf: torch.Tensor) -> torch.Tensor:
    """float32 scales, stored by columns that start on 16 bytes. It copies only if it must."""
    _check_scales(sf, (torch.float32,))
    return _by_aligned_columns(sf)


def get_mn_major_tma_aligned_packed_ue8m0_tensor(
    sf: torch.Tensor, psum_layout: torch.Tensor | None = None
) -> torch.Tensor:
    """float32 powers of two as UE8M0, four to an int32, stored by columns that start on 16 bytes.

    Any other scale but zero and NaN is an error, except in the padding that `psum_layout` gives.
    """
    _check_scales(sf, (torch.float32,))
    # UE8M0 has no zero, which callers give to blocks of zeros.
    sf = _fill_padding(torch.where(sf == 0, _SMALLEST_UE8M0, sf.detach()), psum_layout)
    require(
        _fits_ue8m0(sf),
        "sf has a scale that is no power of two, which UE8M0 cannot hold; "
        "pass the float32 scales to the GEMM, or quantize with scale_format='ue8m0'",
    )
    return _pack(sf, sf.shape[-2], block_rows=1)


def as_ue8m0(sf: torch.Tensor) -> torch.Tensor:
    """The exponents of float32 powers of two, as bytes. Any other scale is an error."""
    require(_fits_ue8m0(sf), "the scales must be powers of two, which UE8M0 can hold")
    return (sf.view(torch.int32) >> _MANTISSA_MASK.bit_length()).to(torch.uint8)


def transform_sf_into_required_layout(
    sf: torch.Tensor,
    mn: int,
    k: int,
    recipe: Recipe,
    num_groups: int | None = None,
    is_sfa: bool | None = None,
    disable_ue8m0_cast: bool = False,
    psum_layout: torch.Tensor | None = None,
) -> torch.Tensor:
    """The scales of an [mn, k] operand, or of `num_groups` of them, as DeepGEMM stores them.

    From Blackwell on they are packed as UE8M0 if that changes none, and finding that out waits for
    the device. They stay float32 with `disable_ue8m0_cast`, and in a graph, which cannot wait.
    """
    _check_scales(sf, (torch.float32, torch.int32))
    if (len(recipe) == 2) != (is_sfa is None):
        raise ValueError("a recipe of three sizes needs is_sfa, and one of two cannot have it")
    block_rows, block_k = recipe if is_sfa is None else split_recipe(recipe)[0 if is_sfa else 1]
    if min(block_rows, block_k) < 1:
        raise ValueError(f"a recipe's sizes must be positive, not {recipe}")
    is_packed = sf.dtype == torch.int32
    shape = [] if num_groups is None else [num_groups]
    if is_packed:
        shape += [mn, count_blocks(k, block_k * _SCALES_PER_WORD)]
    else:
        shape += [count_blocks(mn, block_rows), count_blocks(k, block_k)]
    if list(sf.shape) != shape:
        raise ValueError(f"sf must have shape {shape} for this recipe, not {list(sf.shape)}")

    may_pack = not is_packed and not disable_ue8m0_cast and not is_in_graph(sf)
    if may_pack and compute_capability(sf.device) >= _FIRST_PACKING_CHIP:
        live = _fill_padding(sf.detach(), psum_layout if block_rows == 1 else None)
        if _fits_ue8m0(live).all():
            return _pack(live, mn, block_rows)
    return _by_aligned_columns(sf) if is_packed or block_rows == 1 else sf


def split_recipe(recipe: Recipe) -> tuple[Recipe, Recipe]:
    """The recipes of A and of B."""
    if not isinstance(recipe, (tuple, list)) or len(recipe) != 3:
        raise TypeError(f"recipe must be (rows of A, rows of B, k), not {recipe!r}")
    return (recipe[0], recipe[2]), (recipe[1], recipe[2])


def ids_from_ends(ends: torch.Tensor, m: int) -> torch.Tensor:
    """The group of each of `m` rows, where a group starts at the aligned end of the one before."""
    rows = torch.arange(m, dtype=ends.dtype, device=ends.device)
    next_starts = (ends + (_group_alignment - 1)) // _group_alignment * _group_alignment
    # An empty group may end where the one before it does, or where it starts itself.
    before, starts = (torch.nn.functional.pad(each, (1, 0))[:-1] for each in (ends, next_starts))
    require(
        ((ends == before) | (ends >= starts)) & (ends <= m),
        "the psum layout has a group that ends before its aligned start, or after the last row",
    )
    ids = torch.searchsorted(next_starts, rows, right=True)
    # The rows after the last group look up a zero.
    limits = torch.nn.functional.pad(ends, (0, 1))[ids]
    return torch.where(rows < limits, ids, PADDING_ID).int()


def require(holds: torch.Tensor, message: str) -> None:
    """Raises ValueError on the CPU unless all are true. A GPU asserts it, with no wait."""
    if holds.is_cuda or is_in_graph(holds):
        _private.assert_on_device(holds.all(), message)
    elif not holds.all():
        raise ValueError(message)


def is_in_graph(tensor: torch.Tensor) -> bool:
    """Whether work on it is being traced or captured, so that the host cannot read its values."""
    if torch.compiler.is_compiling() or _checks.is_fake(tensor):
        return True
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


def _check_scales(sf: torch.Tensor, dtypes: Sequence[torch.dtype]) -> None:
    _checks.check_tensor("sf", sf, dtypes)
    if sf.ndim not in (2, 3):
        raise ValueError(f"sf must have two dimensions or three, but has shape {list(sf.shape)}")


def _fits_ue8m0(sf: torch.Tensor) -> torch.Tensor:
    is_power = (sf.view(torch.int32) & _MANTISSA_MASK == 0) & (sf > 0) & sf.isfinite()
    return is_power | (sf == _SMALLEST_UE8M0) | sf.isnan()


def _fill_padding(sf: torch.Tensor, psum_layout: torch.Tensor | None) -> torch.Tensor:
    """The rows between groups may hold anything, so they get a scale that can be packed."""
    if psum_layout is None:
        return sf
    _checks.check_tensor("psum_layout", psum_layout, (torch.int32, torch.int64))
    if sf.ndim != 2 or psum_layout.ndim != 1:
        raise ValueError("psum_layout must be a vector, and needs an sf of two dimensions")
    is_padding = ids_from_ends(psum_layout, len(sf)) == PADDING_ID
    return sf.masked_fill(is_padding[:, None], _SMALLEST_UE8M0)


def _by_aligned_columns(sf: torch.Tensor) -> torch.Tensor:
    pitch = get_tma_aligned_size(sf.shape[-2], sf.itemsize)
    strides = (pitch * sf.shape[-1], 1, pitch)[-sf.ndim :]
    if sf.stride() == strides:
        return sf
    return torch.empty_strided(sf.shape, strides, dtype=sf.dtype, device=sf.device).copy_(sf)


def _pack(sf: torch.Tensor, rows: int, block_rows: int) -> torch.Tensor:
    # Only the data's shape is read, and any K of a block packs alike.
    data = torch.empty((), dtype=torch.float8_e4m3fn, device=sf.device)
    scaled = Scaled(data.expand(*sf.shape[:-2], rows, sf.shape[-1] * 128), sf, (block_rows, 128))
    return pack_scales(scaled, scale_layout="packed", check=False).scale
