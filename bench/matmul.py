"""The work of the dense and the grouped suites."""

import functools
import math
from dataclasses import dataclass, replace

import torch

import fp8gemm
from bench.cases import Case
from bench.operands import gaussian_operand, select_rows
from bench.work import Call, Check, Work
from fp8gemm import Groups, Scaled, testing
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import Kernels, kernels_for
from fp8gemm._core._problem import STACKED, Format, Problem
from fp8gemm._core._types import Block, GroupKind

# With a B of this many elements, one column of the result is checked in each stretch.
SAMPLED_B_ELEMENTS = 2**26
STRETCH_COLUMNS = 32
# The norm of fewer outputs varies too much to be held to the contract.
MIN_SAMPLED_OUTPUTS = 2**14

_TYPE_NAMES = {torch.bfloat16: "bf16", torch.float32: "f32", torch.float8_e4m3fn: "e4m3"}


@dataclass(frozen=True)
class InputSet:
    a: Scaled
    b: Scaled
    out: torch.Tensor
    groups: Groups | None = None
    # What `groups` holds on the device, for the peers that need it on the host.
    group_sizes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Matmul(Work[InputSet]):
    """A matmul with float32 scales. A `kind` of groups must be one that takes counts."""

    a_block: Block
    b_block: Block
    result_dtype: torch.dtype = torch.bfloat16
    accumulate: bool = False
    fast_accumulation: bool = False
    kind: GroupKind | None = None
    operand_dtype: torch.dtype = torch.float8_e4m3fn
    constant_weights: bool = False
    batch_invariant: bool = False

    @property
    def precision(self) -> str:
        return _TYPE_NAMES[self.result_dtype] + ", fast accumulation" * self.fast_accumulation

    @property
    def tolerance(self) -> float:
        return testing.tolerance(self.result_dtype, self.fast_accumulation)

    def operations(self, case: Case) -> int:
        rows, k = self._useful_rows_and_k(case)
        return 2 * rows * case.n * k

    def input_bytes(self, case: Case) -> int:
        rows, k = self._useful_rows_and_k(case)
        weights = sum(map(bool, case.group_sizes)) if self.kind in ("counts", "masked") else 1
        return (rows + weights * case.n) * k

    def bytes_moved(self, case: Case) -> int:
        rows, _ = self._useful_rows_and_k(case)
        results = len(case.group_sizes) if self.kind == "along_k" else 1
        result_bytes = results * rows * case.n * self.result_dtype.itemsize
        return self.input_bytes(case) + (2 if self.accumulate else 1) * result_bytes

    def make_input_set(self, case: Case, device: torch.device) -> InputSet:
        stacked = STACKED[self.kind] if self.kind else (False, False, False)
        a_stack, b_stack, out_stack = ([len(case.group_sizes)] * each for each in stacked)
        return InputSet(
            gaussian_operand((*a_stack, case.m, case.k), self.a_block, device, self.operand_dtype),
            gaussian_operand((*b_stack, case.n, case.k), self.b_block, device, self.operand_dtype),
            torch.zeros(*out_stack, case.m, case.n, dtype=self.result_dtype, device=device),
            self._groups(case, device),
            case.group_sizes,
        )

    def make_check(self, inputs: InputSet) -> Check:
        """Every row of every group must be finite, and right in the chosen columns."""
        out = inputs.out
        rows = rows_with_a_group(inputs)
        columns = choose_columns(inputs.b, int(rows.sum()))
        expected = testing.reference(inputs.a, select_rows(inputs.b, columns), inputs.groups)[rows]
        deviation = float(expected.square().mean().sqrt())

        def check(call: Call) -> float:
            initial: torch.Tensor | float = 0.0
            if self.accumulate:
                # As large as the product but unlike it, so that neither can hide the other.
                initial = out.normal_(std=deviation)[..., columns][rows].double()
            else:
                out.fill_(math.nan)
            call.launch()
            result = call.read_result()
            if not result.sum(dim=-1, dtype=torch.float32)[rows].isfinite().all():
                return math.inf
            return testing.relative_error(result[..., columns][rows].double() - initial, expected)

        return check

    def call(self, inputs: InputSet, schedule: str | None) -> Call:
        launch = functools.partial(
            fp8gemm.matmul,
            inputs.a,
            inputs.b,
            groups=inputs.groups,
            out=inputs.out,
            accumulate=self.accumulate,
            fast_accumulation=self.fast_accumulation,
            schedule=schedule,
            constant_weights=self.constant_weights,
            batch_invariant=self.batch_invariant,
        )
        return Call(launch, lambda: inputs.out)

    def kernels(self, case: Case, device: torch.device, schedule: str | None) -> Kernels:
        return kernels_for(self.problem(case, schedule), device_for(device), None)

    def problem(self, case: Case, schedule: str | None) -> Problem:
        groups = self._groups(case, torch.device("cpu"))
        return Problem(
            Format(self.operand_dtype, torch.float32, self.a_block),
            Format(self.operand_dtype, torch.float32, self.b_block),
            case.n,
            None if self.kind == "along_k" else case.k,
            self.result_dtype,
            self.accumulate,
            self.fast_accumulation,
            schedule,
            groups._grouping(len(case.group_sizes)) if groups else None,
            constant_weights=self.constant_weights,
            batch_invariant=self.batch_invariant,
        )

    def _groups(self, case: Case, device: torch.device) -> Groups | None:
        if self.kind is None:
            return None
        sizes = torch.tensor(case.group_sizes, dtype=torch.int32, device=device)
        if self.kind == "masked":
            return Groups.masked(sizes, expected_m=expected_rows(case.group_sizes))
        return Groups(self.kind, sizes)

    def _useful_rows_and_k(self, case: Case) -> tuple[int, int]:
        if self.kind is None:
            return case.m, case.k
        total = sum(case.group_sizes)
        return (case.m, total) if self.kind == "along_k" else (total, case.k)


def our_default(work: Matmul, inputs: InputSet) -> Call:
    """Shows what batch invariance costs."""
    return replace(work, batch_invariant=False).call(inputs, None)


def expected_rows(group_sizes: tuple[int, ...]) -> int:
    """The hint that every contender gets for masked groups."""
    return max(1, round(sum(group_sizes) / len(group_sizes)))


def rows_with_a_group(inputs: InputSet) -> torch.Tensor:
    out = inputs.out
    if inputs.groups is None:
        return out.new_ones(len(out), dtype=torch.bool)
    owners = testing.row_groups(inputs.groups, len(inputs.group_sizes), out.shape[-2])
    return (owners >= 0).to(out.device)


def choose_columns(b: Scaled, rows: int) -> torch.Tensor:
    n = b.data.shape[-2]
    if b.data.numel() < SAMPLED_B_ELEMENTS or rows * n < MIN_SAMPLED_OUTPUTS * STRETCH_COLUMNS:
        return torch.arange(n, device=b.data.device)
    starts = torch.arange(0, n, STRETCH_COLUMNS)
    offsets = torch.randint(
        STRETCH_COLUMNS, starts.shape, generator=torch.Generator().manual_seed(0)
    )
    return (starts + offsets).clamp(max=n - 1).to(b.data.device)
