"""The work of the suite with 16-bit activations, and its peers."""

import functools
from dataclasses import dataclass, replace

import torch

import fp8gemm
from bench.cases import Case
from bench.matmul import InputSet, Matmul
from bench.quantize import BLOCK, Quantize
from bench.work import Call
from fp8gemm import testing
from fp8gemm._core._problem import Format, Problem


@dataclass(frozen=True)
class Unquantized(Matmul):
    """Gaussian bfloat16 activations, as they are, by FP8 weights."""

    def input_bytes(self, case: Case) -> int:
        return super().input_bytes(case) + case.m * case.k

    def make_input_set(self, case: Case, device: torch.device) -> InputSet:
        a = torch.randn(case.m, case.k, dtype=torch.bfloat16, device=device)
        return replace(super().make_input_set(case, device), a=a)  # type: ignore[arg-type]

    def problem(self, case: Case, schedule: str | None) -> Problem:
        return super().problem(case, schedule)._replace(a=Format(torch.bfloat16))


def our_quantized(work: Unquantized, inputs: InputSet) -> Call:
    """Quantizing the activations is part of the work, and of the error."""

    def launch() -> None:
        fp8gemm.matmul(fp8gemm.quantize(inputs.a, BLOCK), inputs.b, out=inputs.out)

    return Call(launch, lambda: inputs.out, Quantize().tolerance)


def cublas_bf16(work: Unquantized, inputs: InputSet) -> Call:
    """The weights are rounded to bfloat16 beforehand, which adds as much error as the result's."""
    weights = testing.dequantize(inputs.b).bfloat16()
    launch = functools.partial(torch.mm, inputs.a, weights.T, out=inputs.out)
    return Call(launch, lambda: inputs.out, 2 * work.tolerance)
