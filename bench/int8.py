"""The work of the int8 suite, and its peer."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import torch

import fp8gemm
from bench.cases import Case
from bench.operands import gaussian_operand
from bench.work import Call, Check, Work
from fp8gemm import testing
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import Kernels, kernels_for
from fp8gemm._core._problem import Format, Problem


class Int8InputSet(NamedTuple):
    a: torch.Tensor
    b: torch.Tensor
    out: torch.Tensor


@dataclass(frozen=True)
class Int8(Work[Int8InputSet]):
    """The exact product of int8 operands, in int32."""

    @property
    def precision(self) -> str:
        return "i32"

    @property
    def tolerance(self) -> float:
        return testing.tolerance(torch.int32)

    def operations(self, case: Case) -> int:
        return 2 * case.m * case.n * case.k

    def input_bytes(self, case: Case) -> int:
        return (case.m + case.n) * case.k

    def bytes_moved(self, case: Case) -> int:
        return self.input_bytes(case) + case.m * case.n * torch.int32.itemsize

    def make_input_set(self, case: Case, device: torch.device) -> Int8InputSet:
        a, b = (
            gaussian_operand((rows, case.k), (1, None), device, torch.int8).data
            for rows in (case.m, case.n)
        )
        return Int8InputSet(a, b, torch.empty(case.m, case.n, dtype=torch.int32, device=device))

    def make_check(self, inputs: Int8InputSet) -> Check:
        expected = testing.reference(inputs.a, inputs.b)

        def check(call: Call) -> float:
            inputs.out.fill_(torch.iinfo(torch.int32).min)
            call.launch()
            return testing.relative_error(call.read_result(), expected)

        return check

    def call(self, inputs: Int8InputSet, schedule: str | None) -> Call:
        a, b, out = inputs
        launch = functools.partial(fp8gemm.matmul, a, b, out=out, schedule=schedule)
        return Call(launch, lambda: out)

    def kernels(self, case: Case, device: torch.device, schedule: str | None) -> Kernels:
        operand = Format(torch.int8)
        problem = Problem(operand, operand, case.n, case.k, torch.int32, schedule=schedule)
        return kernels_for(problem, device_for(device), None)


def int_mm(_work: Int8, inputs: Int8InputSet) -> Call:
    """torch._int_mm, which calls cuBLASLt."""
    a, b, out = inputs
    return Call(lambda: torch._int_mm(a, b.T, out=out), lambda: out)
