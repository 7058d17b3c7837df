"""What a suite computes, as the runner and the sweep see it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import torch

from bench.cases import Case
from fp8gemm._core._kernels import Kernels

# Four times an H100's L2 cache, so that the operands of each launch come from memory.
ROTATED_BYTES = 200_000_000
MAX_INPUT_SETS = 64

# Measured on an H100 80GB HBM3: kernels that only read, and that only multiply from shared memory.
BYTES_PER_US = 3.14e6
DENSE_OPERATIONS_PER_US = 1850e6
SPARSE_OPERATIONS_PER_US = 3300e6

InputSetT = TypeVar("InputSetT")


class Call(NamedTuple):
    """A contender's work on one input set. Only `launch` is timed."""

    launch: Callable[[], object]
    # What the last launch wrote, without the contender's own padding.
    read_result: Callable[[], torch.Tensor]
    # Of a peer that rounds its inputs, in place of the work's.
    tolerance: float | None = None


# Runs a call and gives its relative error.
Check = Callable[[Call], float]
# Takes a `Work` and one of its input sets, and prepares the layouts that it prefers.
Contender = Callable[[Any, Any], Call]


class Work(ABC, Generic[InputSetT]):
    """A computation of any shape: its inputs, its cost, our call and the check of a result."""

    # Whether the sweep has anything to try.
    has_schedules = True
    operations_per_us = DENSE_OPERATIONS_PER_US

    @property
    @abstractmethod
    def precision(self) -> str:
        """What the tolerance depends on, for a table."""

    @property
    @abstractmethod
    def tolerance(self) -> float: ...

    @abstractmethod
    def operations(self, case: Case) -> int:
        """Twice the useful multiply-adds."""

    @abstractmethod
    def input_bytes(self, case: Case) -> int:
        """The least that a call reads, not counting scales or the result."""

    @abstractmethod
    def bytes_moved(self, case: Case) -> int:
        """The least traffic to memory, not counting scales."""

    def floor_us(self, case: Case) -> float:
        """The time that an H100's tensor cores or its memory need, whichever is longer."""
        computing = self.operations(case) / self.operations_per_us
        return max(computing, self.bytes_moved(case) / BYTES_PER_US)

    @abstractmethod
    def make_input_set(self, case: Case, device: torch.device) -> InputSetT: ...

    @abstractmethod
    def make_check(self, inputs: InputSetT) -> Check: ...

    @abstractmethod
    def call(self, inputs: InputSetT, schedule: str | None) -> Call:
        """How fp8gemm does the work."""

    @abstractmethod
    def kernels(self, case: Case, device: torch.device, schedule: str | None) -> Kernels:
        """What `call` launches, so that it can be compiled ahead."""


class Inputs:
    """The input sets that all the contenders of one case rotate through."""

    def __init__(self, work: Work[Any], case: Case, device: torch.device) -> None:
        torch.manual_seed(0)
        count = min(MAX_INPUT_SETS, ROTATED_BYTES // max(work.input_bytes(case), 1) + 1)
        self.work = work
        self.sets = [work.make_input_set(case, device) for _ in range(count)]
        self.check_first = work.make_check(self.sets[0])
