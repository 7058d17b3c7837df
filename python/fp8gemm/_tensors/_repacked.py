"""NVFP4 in the order of bits that takes the fewest instructions to decode.

`fp8gemm.matmul` in docs/reference/ops.md defines it.
"""

from collections.abc import Sequence

import torch

# The scales of so much of K are one word.
WORD_K = 64
# Of each of a word's four pairs, where the first element's bits lie.
_PAIRS = (6, 7, 8, 15), (9, 10, 11, 18), (12, 13, 14, 21), (3, 4, 0, 1)
_PLACES = [(place + half) % 32 for pair in _PAIRS for half in (0, 16) for place in pair]
# Bounds the temporaries, in bytes of data.
_CHUNK = 2**24


def repack(data: torch.Tensor, scale: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    words = scale.view(torch.uint8).clone(memory_format=torch.contiguous_format).view(torch.int32)
    return _move_bits(data, _PLACES, is_repacked=False), words


def restore_data(data: torch.Tensor) -> torch.Tensor:
    return _move_bits(data, [_PLACES.index(bit) for bit in range(32)], is_repacked=True)


def restore_scale(words: torch.Tensor) -> torch.Tensor:
    return words.clone(memory_format=torch.contiguous_format).view(torch.float8_e4m3fn)


def _move_bits(data: torch.Tensor, places: Sequence[int], is_repacked: bool) -> torch.Tensor:
    """Each thread has every fourth of 16 bytes as checkpoints store them, or four in a row."""
    moved = torch.empty(data.shape, dtype=torch.uint8, device=data.device)
    if data.is_meta or not data.numel():
        return moved.view(data.dtype)
    # For each of a word's bytes, what each of its values contributes.
    bits = torch.arange(256, device=data.device)[:, None] >> torch.arange(8, device=data.device) & 1
    tables = (bits << torch.tensor(places, device=data.device).view(4, 1, 8)).sum(-1).int()
    height = max(_CHUNK // data.shape[-1], 1)
    stacks = (each if data.ndim == 3 else each[None] for each in (data.view(torch.uint8), moved))
    for matrices in zip(*stacks, strict=True):
        for old, new in zip(*(each.split(height) for each in matrices), strict=True):
            squares = old.reshape(-1, 4, 4)
            parts = squares.unbind(2 if is_repacked else 1)
            words = torch.zeros_like(parts[0], dtype=torch.int32)
            for table, part in zip(tables, parts, strict=True):
                words |= table[part.int()]
            squares = words.view(torch.uint8).view(-1, 4, 4)
            new.view(-1, 4, 4).copy_(squares.mT if is_repacked else squares)
    return moved.view(data.dtype)
