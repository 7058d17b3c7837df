"""Keeps matmuls off some of the SMs, to leave room for communication."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass

# The selector may pair CTAs in a cluster, however few SMs there are.
_FEWEST_SMS = 2


@dataclass(eq=False)
class _Block:
    """A `with sm_limit` block."""

    count: int | None
    outer: "_Block | None"


# It holds while no block is open.
_limit: int | None = None
# Of all threads, whose blocks may end in any order.
_open_blocks: list[_Block] = []
_own_block = ContextVar[_Block | None]("fp8gemm.sm_limit", default=None)


def get_sm_limit() -> int | None:
    """The limit that a matmul of this thread would have now."""
    if not _open_blocks:
        return _limit
    if own := _innermost_block():
        return own.count
    # Autograd runs a backward pass on threads of its own, which may work for any open block.
    blocks = _open_blocks.copy()
    enclosing = [block.outer for block in blocks]
    counts = [block.count for block in blocks if block not in enclosing]
    return min(filter(None, counts), default=None) if blocks else _limit


def set_sm_limit(count: int | None) -> None:
    """Makes every later matmul of this process occupy at most `count` SMs. None lifts the limit.

    Within an `sm_limit` block, it changes that block's limit. Kernels are compiled for each limit,
    and a CUDA graph keeps the one that it was captured under.
    """
    global _limit
    _check_count(count)
    if own := _innermost_block():
        own.count = count
        return
    _limit = count
    for block in _open_blocks.copy():
        block.count = count


@contextlib.contextmanager
def sm_limit(count: int | None) -> Iterator[None]:
    """Sets the limit for a `with` block: for this thread, and for those that are in no block."""
    _check_count(count)
    block = _Block(count, _innermost_block())
    _open_blocks.append(block)
    _own_block.set(block)
    try:
        yield
    finally:
        _open_blocks.remove(block)


def _innermost_block() -> _Block | None:
    """Of those that this thread or task has opened, and that have not ended."""
    block = _own_block.get()
    while block and block not in _open_blocks:
        block = block.outer
    return block


def _drop_other_threads_blocks() -> None:
    """A forked child lacks the threads that would end them."""
    own, block = [], _own_block.get()
    while block:
        own.append(block)
        block = block.outer
    _open_blocks[:] = [each for each in _open_blocks if each in own]


os.register_at_fork(after_in_child=_drop_other_threads_blocks)


def _check_count(count: int | None) -> None:
    if count is None:
        return
    if type(count) is not int:
        raise TypeError(f"the SM limit must be an int or None, not {type(count).__name__}")
    if count < _FEWEST_SMS:
        raise ValueError(f"the SM limit must be at least {_FEWEST_SMS}, not {count}")
