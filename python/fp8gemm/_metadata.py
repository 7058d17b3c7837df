"""Converts between the tiles of 2:4 metadata and a plain matrix of its nibbles."""

import torch

from fp8gemm._problem import METADATA_K, METADATA_ROWS

_TILE_ROW_BYTES = METADATA_K // METADATA_ROWS


def to_nibbles(metadata: torch.Tensor) -> torch.Tensor:
    """A uint8 for each four of K in each row, the padding included."""
    *stack, down, columns = metadata.shape
    across = columns // METADATA_K
    tiles = metadata.reshape(*stack, down, across, METADATA_ROWS, _TILE_ROW_BYTES)
    by_row = tiles.transpose(-3, -2).reshape(*stack, down * METADATA_ROWS, across * _TILE_ROW_BYTES)
    return torch.stack((by_row & 0xF, by_row >> 4), dim=-1).flatten(-2)
