"""Converts and checks the positions of a 2:4 sparse matrix, in plain PyTorch."""

import itertools
from collections.abc import Sequence

import torch

from fp8gemm._core._shapes import sparse_shapes
from fp8gemm._core._types import count_blocks

# A tile of metadata has a byte for each 8 of K in each of these rows.
METADATA_ROWS, METADATA_K = 8, 128
_TILE_ROW_BYTES = METADATA_K // METADATA_ROWS
# The positions 0 and 1.
_PADDING = 0x4
_NIBBLE_BY_MASK = {1 << i | 1 << j: i | j << 2 for i, j in itertools.combinations(range(4), 2)}


def to_nibbles(metadata: torch.Tensor) -> torch.Tensor:
    """A uint8 for each four of K in each row, the padding included."""
    *stack, down, columns = metadata.shape
    across = columns // METADATA_K
    tiles = metadata.reshape(*stack, down, across, METADATA_ROWS, _TILE_ROW_BYTES)
    by_row = tiles.transpose(-3, -2).reshape(*stack, down * METADATA_ROWS, across * _TILE_ROW_BYTES)
    return _split_bytes(by_row)


def from_bitmask(bitmask: torch.Tensor, dense_shape: Sequence[int]) -> torch.Tensor:
    """The metadata that keeps the elements whose bits are set."""
    *stack, rows, k = dense_shape
    expected = [*stack, rows, count_blocks(k, 8)]
    if list(bitmask.shape) != expected:
        raise ValueError(
            f"a matrix of shape {list(dense_shape)} needs a bitmask of shape {expected}, "
            f"not {list(bitmask.shape)}"
        )
    masks = _split_bytes(bitmask)
    if masks[..., k // 4 :].any():
        raise ValueError(f"the bitmask has a bit set past its {k} columns")
    table = bitmask.new_tensor([_NIBBLE_BY_MASK.get(mask, 0) for mask in range(16)])
    nibbles = table[masks[..., : k // 4].int()]
    if index := _find_first(nibbles == 0):
        raise ValueError(
            f"the bitmask must have two bits set in each four, but has "
            f"{int(masks[index]).bit_count()} in {describe_four(index)}"
        )

    *_, down, columns = shape = sparse_shapes(dense_shape)[1]
    padded = nibbles.new_full((*stack, down * METADATA_ROWS, columns // 4), _PADDING)
    padded[..., :rows, : k // 4] = nibbles
    by_row = padded[..., 0::2] | padded[..., 1::2] << 4
    tiles = by_row.reshape(*stack, down, METADATA_ROWS, columns // METADATA_K, _TILE_ROW_BYTES)
    return tiles.transpose(-3, -2).reshape(shape).contiguous()


def check(metadata: torch.Tensor, data: torch.Tensor, k: int) -> None:
    """Checks the contents of tensors whose shapes are right."""
    nibbles = to_nibbles(metadata)
    rows, fours = data.shape[-2], data.shape[-1] // 2
    is_wrong = nibbles != _PADDING
    inside = nibbles[..., :rows, :fours]
    is_wrong[..., :rows, :fours] = inside & 3 >= inside >> 2
    if index := _find_first(is_wrong):
        first, second = int(nibbles[index]) & 3, int(nibbles[index]) >> 2
        is_padding = index[-2] >= rows or index[-1] >= fours
        raise ValueError(
            f"the metadata of {describe_four(index)} holds the positions {first} and {second}, but "
            + ("padding must hold 0 and 1" if is_padding else "the first must be the lower")
        )
    if k % 4:
        positions = torch.stack((inside[..., -1] & 3, inside[..., -1] >> 2), dim=-1)
        if index := _find_first((positions >= k % 4) & (data.view(torch.uint8)[..., -2:] != 0)):
            raise ValueError(
                f"{describe_four((*index[:-1], fours - 1))} holds a value past the K of {k}"
            )


def describe_four(index: Sequence[int]) -> str:
    """Names four elements, given their matrix if there is a stack, their row, and column / 4."""
    *stack, row, four = index
    matrix = f"matrix {stack[0]}, " if stack else ""
    return f"{matrix}row {row}, columns {4 * four} to {4 * four + 3}"


def _split_bytes(pairs: torch.Tensor) -> torch.Tensor:
    return torch.stack((pairs & 0xF, pairs >> 4), dim=-1).flatten(-2)


def _find_first(flags: torch.Tensor) -> tuple[int, ...]:
    """The index of the first that is set, or () for none."""
    if not flags.any():
        return ()
    first = flags.flatten().byte().argmax()
    return tuple(map(int, torch.unravel_index(first, flags.shape)))
