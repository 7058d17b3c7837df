"""Makes the benchmark's operands, and copies them into the peers' layouts."""

import itertools
from collections.abc import Sequence

import torch

import fp8gemm
from fp8gemm import Scaled, testing
from fp8gemm._core._types import Block, Element, count_blocks

# Bounds the float32 temporaries of quantizing.
CHUNK_ELEMENTS = 2**26
FOUR_BITS: dict[str, tuple[Element, Block]] = {
    "mxfp4": ("e2m1", (1, 32)),
    "nvfp4": ("e2m1", (1, 16)),
    "int4": ("int4", (1, 128)),
}


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def gaussian_operand(
    shape: tuple[int, ...],
    block: Block,
    device: torch.device,
    dtype: torch.dtype = torch.float8_e4m3fn,
) -> Scaled:
    """A quantized matrix, or a stack of them, made a few rows at a time."""
    *stack, rows, k = shape
    data = torch.empty(shape, dtype=dtype, device=device)
    grid = (count_blocks(rows, block[0]), count_blocks(k, block[1]))
    scale = torch.empty(*stack, *grid, device=device)
    block_rows = block[0] or rows
    chunk = round_up(max(CHUNK_ELEMENTS // k, 1), block_rows)
    for matrix, scales in zip(data.view(-1, rows, k), scale.view(-1, *grid), strict=True):
        for part, its_scales in zip(
            matrix.split(chunk), scales.split(chunk // block_rows), strict=True
        ):
            quantized = testing.quantize(torch.randn(part.shape, device=device), block, dtype)
            part.copy_(quantized.data)
            its_scales.copy_(quantized.scale)
    return Scaled(data, by_columns(scale) if block == (1, 128) else scale, block)


def gaussian_4bit(shape: tuple[int, ...], name: str, device: torch.device) -> Scaled:
    """Weights as a checkpoint stores them, which keep the variance of their input."""
    element, block = FOUR_BITS[name]
    values = torch.empty(shape, dtype=torch.bfloat16, device=device).normal_(std=shape[-1] ** -0.5)
    return fp8gemm.quantize(values, block, element=element)


def by_columns(scale: torch.Tensor) -> torch.Tensor:
    """A copy with contiguous columns aligned to 16 bytes, which every contender reads fastest."""
    *stack, rows, columns = scale.shape
    return scale.new_ones(*stack, columns, round_up(rows, 4)).mT[..., :rows, :].copy_(scale)


def select_rows(operand: Scaled, rows: torch.Tensor) -> Scaled:
    """These rows of each matrix, with a scale for each."""
    block_rows = operand.block[0] or operand.data.shape[-2]
    data = operand.data.view(torch.uint8)[..., rows, :].view(operand.data.dtype)
    return Scaled(data, operand.scale[..., rows // block_rows, :], (1, operand.block[1]))


class PaddedRows:
    """Moves rows so that each group starts at a multiple of `alignment`."""

    def __init__(self, sizes: Sequence[int], alignment: int, device: torch.device) -> None:
        padded_sizes = (round_up(size, alignment) for size in sizes)
        starts = list(itertools.accumulate(padded_sizes, initial=0))
        self.spans = [slice(*pair) for pair in itertools.pairwise(starts)]
        ids = torch.full((starts[-1],), -1, dtype=torch.int32)
        for group, size in enumerate(sizes):
            ids[starts[group] : starts[group] + size] = group
        # The group of each padded row, or -1.
        self.ids = ids.to(device)
        self._places = (ids >= 0).nonzero().flatten().to(device)

    def pad(self, operand: Scaled) -> Scaled:
        """Adds rows of zeros to an operand that has scales for each row."""
        data = self._spread(operand.data.view(torch.uint8), 0).view(operand.data.dtype)
        return Scaled(data, self._spread(operand.scale, 1), operand.block)

    def padded_result(self, out: torch.Tensor) -> torch.Tensor:
        return out.new_full((len(self.ids), out.shape[1]), torch.nan)

    def unpad(self, padded: torch.Tensor) -> torch.Tensor:
        return padded[self._places]

    def _spread(self, matrix: torch.Tensor, fill: int) -> torch.Tensor:
        padded = matrix.new_full((len(self.ids), matrix.shape[1]), fill)
        padded[self._places] = matrix
        return padded
