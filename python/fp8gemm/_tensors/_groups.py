"""How the rows or the K of a matmul are divided among groups."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from fp8gemm._core._problem import Grouping
from fp8gemm._core._types import GroupKind
from fp8gemm._tensors._checks import check_vector, is_traced
from fp8gemm._tensors._memory import is_plain

GroupValues = torch.Tensor | Sequence[int]

# Groups start at multiples of this where they are given by row ids or lie along K.
ALIGNMENT = 128
PADDING_ID = -1
_INT32_MAX = 2**31 - 1
# A hint is rounded up to one of these, so that one which changes compiles only a few kernels.
_EXPECTED_ROWS = (8, 16, 32, 64, 128, 256)


@dataclass(frozen=True, eq=False, slots=True)
class Groups:
    """The groups of a grouped matmul. Make one with the method that is named after its form.

    Each method takes a vector of int32 or int64 on the operands' device, or a list. A list is
    copied and checked. Only the kernel reads a tensor on a GPU, and it stops the GPU if the values
    are invalid; on the CPU the call raises `ValueError`.

    Attributes:
        kind: The name of the method.
        tensor: The caller's tensor, or the list as a CPU tensor.
        listed: The list, or None for a tensor.
        expected_m: The hint of `masked`.
    """

    __module__ = "fp8gemm._groups"  # Where pickles find it.

    kind: GroupKind
    tensor: torch.Tensor
    listed: tuple[int, ...] | None = None
    expected_m: int | None = None

    @classmethod
    def counts(cls, counts: GroupValues) -> "Groups":
        """a[M, K], b[G, N, K] -> [M, N]. The rows of each group, which sum to at most M."""
        return cls("counts", *_unpack("counts", counts))

    @classmethod
    def ends(cls, ends: GroupValues) -> "Groups":
        """a[M, K], b[G, N, K] -> [M, N]. The row after each group's last."""
        tensor, listed = _unpack("ends", ends)
        for group, (start, end) in enumerate(itertools.pairwise(listed or ()), start=1):
            if end < start:
                raise ValueError(f"ends must not decrease, but ends[{group}] = {end} < {start}")
        return cls("ends", tensor, listed)

    @classmethod
    def row_ids(cls, ids: GroupValues, *, alignment: int = ALIGNMENT) -> "Groups":
        """a[M, K], b[G, N, K] -> [M, N]. Each row's group, or -1 for padding.

        Each aligned run of `alignment` rows, a multiple of 128, holds the rows of one group and
        then padding.
        """
        if _checked_int("alignment", alignment, least=1) % ALIGNMENT:
            raise ValueError(f"alignment must be a multiple of {ALIGNMENT}, not {alignment}")
        tensor, listed = _unpack("ids", ids, least=PADDING_ID)
        _check_runs(listed or (), alignment, _INT32_MAX + 1)
        return cls("row_ids", tensor, listed)

    @classmethod
    def masked(cls, counts: GroupValues, *, expected_m: int | None = None) -> "Groups":
        """a[G, M, K], b[G, N, K] -> [G, M, N]. The valid rows of each group, at most M.

        `expected_m` is a typical count. It picks the schedule, and any count is right with it.
        """
        if expected_m is not None:
            expected_m = _checked_int("expected_m", expected_m, least=0)
        return cls("masked", *_unpack("counts", counts), expected_m)

    @classmethod
    def along_k(cls, counts: GroupValues) -> "Groups":
        """a[M, K], b[N, K] -> [G, M, N]. Each group's K: multiples of 128, at most K in all."""
        tensor, listed = _unpack("counts", counts)
        for group, count in enumerate(listed or ()):
            if count % ALIGNMENT:
                raise ValueError(f"counts[{group}] must be a multiple of {ALIGNMENT}, not {count}")
        return cls("along_k", tensor, listed)

    def _check_values(self, group_count: int, extent: int) -> None:
        """Checks the values that the host has against `extent`: K for `along_k`, else M."""
        if self._has_ids_on_host():
            # The kernel checks these while it multiplies, and so might first overwrite `out`.
            _check_runs(self.tensor.tolist(), ALIGNMENT, group_count)
        if not self.listed:
            return
        if self.kind == "row_ids":
            if (last := max(self.listed)) >= group_count:
                raise ValueError(f"a row has the id {last}, but there are {group_count} groups")
            return
        reach = sum(self.listed) if self.kind in ("counts", "along_k") else max(self.listed)
        if reach > extent:
            axis = "K" if self.kind == "along_k" else "M"
            raise ValueError(f"Groups.{self.kind} reaches {reach}, but {axis} is {extent}")

    def _has_ids_on_host(self) -> bool:
        """Whether these are row ids in a tensor that the host can read without waiting."""
        if self.kind != "row_ids" or self.listed is not None or is_traced():
            return False
        return self.tensor.is_cpu and is_plain(self.tensor)

    def _grouping(self, group_count: int | None) -> Grouping:
        """What a kernel for these groups is compiled for."""
        hint = self.expected_m
        if hint is not None:
            # The middle of its range, so that few kernels serve all hints.
            hint = next((end * 3 // 4 for end in _EXPECTED_ROWS if hint <= end), None)
        return Grouping(self.kind, group_count, self.tensor.dtype, hint)

    def _tensor_for(self, location: torch.device) -> torch.Tensor:
        """What a kernel at `location` reads. A list is uploaded in stream order, with no wait."""
        if self.listed is None:
            return self.tensor
        # Not `self.tensor`, which a caller could have changed since the list was checked.
        values = torch.tensor(self.listed, dtype=torch.int32, device="cpu")
        if location.type != "cuda":
            return values
        with torch.cuda.device(location):
            if torch.cuda.is_current_stream_capturing():
                # A replay would read the staging buffer after it has been reused.
                raise ValueError("a CUDA graph cannot capture a list of groups; pass a CUDA tensor")
            return values.pin_memory().to(location, non_blocking=True)


def check_is_groups(groups: object) -> None:
    if not isinstance(groups, Groups):
        raise TypeError(
            f"groups must be a Groups, such as Groups.counts(...), not {type(groups).__name__}"
        )


def _check_runs(ids: Sequence[int], alignment: int, group_count: int) -> None:
    for row, (above, group) in enumerate(itertools.pairwise(ids), start=1):
        if row % alignment and group != above and 0 <= group < group_count:
            raise ValueError(
                f"group {group} starts at row {row}, which is no multiple of {alignment}"
            )


def _unpack(
    name: str, values: GroupValues, least: int = 0
) -> tuple[torch.Tensor, tuple[int, ...] | None]:
    if isinstance(values, torch.Tensor):
        check_vector(name, values)
        return values, None
    if not isinstance(values, (list, tuple)):
        raise TypeError(f"{name} must be a tensor or a list, not {type(values).__name__}")
    listed = tuple(_checked_int(f"{name}[{i}]", value, least) for i, value in enumerate(values))
    return torch.tensor(listed, dtype=torch.int32, device="cpu"), listed


def _checked_int(name: str, value: int, least: int) -> int:
    # Dynamo's symbolic ints pass for ints, and converting one would fix its value.
    if type(value) is not int:
        # A tensor would convert too, but by waiting for its device.
        if isinstance(value, (bool, torch.Tensor)) or not hasattr(value, "__index__"):
            raise TypeError(f"{name} must be an int, not {type(value).__name__}")
        value = operator.index(value)
    if not least <= value <= _INT32_MAX:
        raise ValueError(f"{name} must be from {least} to {_INT32_MAX}, not {value}")
    return value
