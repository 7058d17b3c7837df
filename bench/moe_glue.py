"""Triton kernels for what Humming leaves to the serving engine: sorting slots and summing rows."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl

_SLOTS_PER_PROGRAM = 256
_COLUMNS_PER_PROGRAM = 1024


@triton.jit
def _count(
    ids: tl.tensor, counts: tl.tensor, ranks: tl.tensor, slots: int, size: tl.constexpr
) -> None:
    slot = tl.program_id(0) * size + tl.arange(0, size)
    expert = tl.load(ids + slot, slot < slots, 0)
    tl.store(ranks + slot, tl.atomic_add(counts + expert, 1, slot < slots, "relaxed"), slot < slots)


@triton.jit
def _place(
    ids: tl.tensor,
    counts: tl.tensor,
    ranks: tl.tensor,
    sorted_slots: tl.tensor,
    block_experts: tl.tensor,
    padded_rows: tl.tensor,
    slots: int,
    block: int,
    experts: tl.constexpr,
    size: tl.constexpr,
) -> None:
    """Program p places its share of the slots, and pads expert p to whole blocks."""
    program, offsets, expert = tl.program_id(0), tl.arange(0, size), tl.arange(0, experts)
    count = tl.load(counts + expert)
    padded = tl.cdiv(count, block) * block
    first = tl.cumsum(padded, 0) - padded
    slot = program * size + offsets
    row = tl.gather(first, tl.load(ids + slot, slot < slots, 0), 0)
    tl.store(sorted_slots + row + tl.load(ranks + slot, slot < slots), slot, slot < slots)

    is_own = expert == program
    begin, used, length = tl.sum(is_own * first), tl.sum(is_own * count), tl.sum(is_own * padded)
    tl.store(sorted_slots + begin + used + offsets, slots, used + offsets < length)
    index = offsets
    while tl.min(index) < length // block:
        tl.store(block_experts + begin // block + index, program, index < length // block)
        index += size
    if program == 0:
        tl.store(padded_rows, tl.sum(padded))


@triton.jit
def _sum(
    rows: tl.tensor,
    weights: tl.tensor,
    result: tl.tensor,
    counts: tl.tensor,
    hidden: int,
    top: tl.constexpr,
    experts: tl.constexpr,
    size: tl.constexpr,
) -> None:
    token, column = tl.program_id(0).to(tl.int64), tl.program_id(1) * size + tl.arange(0, size)
    total = tl.zeros([size], tl.float32)
    for index in tl.static_range(top):
        slot = token * top + index
        total += tl.load(weights + slot) * tl.load(rows + slot * hidden + column, column < hidden)
    tl.store(result + token * hidden + column, total, column < hidden)
    if token + tl.program_id(1) == 0:  # This saves the next call a launch.
        tl.store(counts + tl.arange(0, experts), 0)


class Glue:
    """For calls that follow each other on one stream, each a `sort` and then a `combine`."""

    def __init__(self, experts: int, device: torch.device) -> None:
        self._experts = triton.next_power_of_2(experts)
        self._counts = torch.zeros(self._experts, dtype=torch.int32, device=device)

    def sort(self, ids: torch.Tensor, blocks: Sequence[int]) -> list[dict[str, torch.Tensor]]:
        """For each size of block, the experts' slots in whole blocks, as Humming's arguments."""
        slots, size = ids.numel(), _SLOTS_PER_PROGRAM
        programs, ranks = triton.cdiv(slots, size), torch.empty_like(ids)
        _count[programs,](ids, self._counts, ranks, slots, size)
        tables = {}
        for block in set(blocks):
            most = slots // block + self._experts
            tables[block] = {
                "sorted_ids": ids.new_empty(most * block),
                "expert_ids": ids.new_empty(most),
                "num_tokens_padded": ids.new_empty(()),
            }
            _place[max(programs, self._experts),](
                ids, self._counts, ranks, *tables[block].values(), slots, block, self._experts, size
            )
        return [tables[block] for block in blocks]

    def combine(self, rows: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        (tokens, top), hidden = weights.shape, rows.shape[1]
        result = rows.new_empty(tokens, hidden)
        _sum[tokens, triton.cdiv(hidden, _COLUMNS_PER_PROGRAM)](
            rows, weights, result, self._counts, hidden, top, self._experts, _COLUMNS_PER_PROGRAM
        )
        return result
