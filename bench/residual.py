"""The work of the suite that adds a residual, and its peer."""

import functools
from dataclasses import dataclass

import torch

import fp8gemm
from bench.cases import Case
from bench.matmul import InputSet, Matmul
from bench.work import Call, Check
from fp8gemm._core._problem import Problem
from fp8gemm._ops import _epilogue


@dataclass(frozen=True, kw_only=True)
class ResidualInputSet(InputSet):
    residual: torch.Tensor


@dataclass(frozen=True)
class Residual(Matmul):
    """A matmul whose epilogue adds a matrix of the result's type."""

    def input_bytes(self, case: Case) -> int:
        return super().input_bytes(case) + case.m * case.n * self.result_dtype.itemsize

    def make_input_set(self, case: Case, device: torch.device) -> ResidualInputSet:
        plain = super().make_input_set(case, device)
        # Large enough that a wrong element shows, but not so large that its rounding does.
        residual = torch.randn_like(plain.out) * case.k**0.5 / 8
        return ResidualInputSet(plain.a, plain.b, plain.out, residual=residual)

    def make_check(self, inputs: InputSet) -> Check:
        assert isinstance(inputs, ResidualInputSet)
        check_product = super().make_check(inputs)
        return lambda call: check_product(
            Call(call.launch, lambda: call.read_result().float() - inputs.residual)
        )

    def call(self, inputs: InputSet, schedule: str | None) -> Call:
        assert isinstance(inputs, ResidualInputSet)
        launch = functools.partial(
            fp8gemm.matmul,
            inputs.a,
            inputs.b,
            epilogue=lambda product: product + inputs.residual,
            out=inputs.out,
            schedule=schedule,
        )
        return Call(launch, lambda: inputs.out)

    def problem(self, case: Case, schedule: str | None) -> Problem:
        residual = torch.empty(case.m, case.n, dtype=self.result_dtype, device="meta")
        product = _epilogue.Product(None, case.m, case.n)
        fused, _ = _epilogue.prepare(None, lambda x: x + residual, product)
        return super().problem(case, schedule)._replace(epilogue=fused)


def without_residual(work: Residual, inputs: ResidualInputSet) -> Call:
    """Our own matmul with no epilogue, which shows what the residual costs."""
    call = Matmul(work.a_block, work.b_block).call(inputs, None)
    return Call(call.launch, lambda: inputs.out.float() + inputs.residual)
