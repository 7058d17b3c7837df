"""The work of the suites with an epilogue, and their peers."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

import fp8gemm
from bench import contenders
from bench.cases import Case
from bench.matmul import InputSet, Matmul, choose_columns, rows_with_a_group
from bench.operands import PaddedRows, by_columns, select_rows
from bench.quantize import BLOCK, quantize_in_pytorch
from bench.work import Call, Check
from fp8gemm import Scaled, testing
from fp8gemm._core._problem import Problem
from fp8gemm._ops import _epilogue


@dataclass(frozen=True)
class FusedInputSet(InputSet):
    bias: torch.Tensor | None = None
    out_scale: torch.Tensor | None = None


@dataclass(frozen=True)
class Fused(Matmul):
    """A matmul of unit variance, an optional bias and a named epilogue. N counts the rows of B."""

    epilogue: str | None = None
    has_bias: bool = False

    def bytes_moved(self, case: Case) -> int:
        rows, _ = self._useful_rows_and_k(case)
        return self.input_bytes(case) + rows * self._columns(case.n) * self.result_dtype.itemsize

    def make_input_set(self, case: Case, device: torch.device) -> FusedInputSet:
        plain = super().make_input_set(case, device)
        plain.b.scale.mul_(case.k**-0.5)
        columns = self._columns(case.n)
        bias = torch.randn(case.n, dtype=torch.bfloat16, device=device) if self.has_bias else None
        out, out_scale = plain.out, None
        if self._is_quantized:
            out = out.new_empty(case.m, columns)
            out_scale = by_columns(torch.ones(case.m, math.ceil(columns / BLOCK[1]), device=device))
        return FusedInputSet(
            plain.a, plain.b, out, plain.groups, plain.group_sizes, bias, out_scale
        )

    def make_check(self, inputs: InputSet) -> Check:
        """Every row must be finite, and right in the chosen columns."""
        assert isinstance(inputs, FusedInputSet)
        rows, width = rows_with_a_group(inputs), inputs.out.shape[1]
        if self.epilogue == "softmax":
            columns = torch.arange(width, device=rows.device)
        else:
            columns = choose_columns(inputs.b, int(rows.sum()))
            columns = columns[columns < width]
        of_b = torch.cat([columns, columns + width]) if self.epilogue == "swiglu" else columns
        expected = testing.reference(
            inputs.a,
            select_rows(inputs.b, of_b),
            inputs.groups,
            bias=None if inputs.bias is None else inputs.bias[of_b],
            epilogue=self.epilogue,
        )[rows]

        def check(call: Call) -> float:
            inputs.out.fill_(math.nan)
            call.launch()
            result = call.read_result()
            if not result.sum(dim=-1, dtype=torch.float32)[rows].isfinite().all():
                return math.inf
            return testing.relative_error(result[:, columns][rows], expected)

        return check

    def call(self, inputs: InputSet, schedule: str | None) -> Call:
        assert isinstance(inputs, FusedInputSet)
        out = (
            inputs.out if inputs.out_scale is None else Scaled(inputs.out, inputs.out_scale, BLOCK)
        )
        launch = functools.partial(
            fp8gemm.matmul,
            inputs.a,
            inputs.b,
            groups=inputs.groups,
            bias=inputs.bias,
            epilogue=self.epilogue,
            out=out,
            schedule=schedule,
        )
        return Call(launch, lambda: testing.dequantize(out) if isinstance(out, Scaled) else out)

    def problem(self, case: Case, schedule: str | None) -> Problem:
        bias = torch.empty(case.n, dtype=torch.bfloat16, device="meta") if self.has_bias else None
        fused, _ = _epilogue.prepare(bias, self.epilogue, _epilogue.Product(None, case.m, case.n))
        problem = super().problem(case, schedule)._replace(epilogue=fused)
        if self._is_quantized:
            return problem._replace(result_scale_dtype=torch.float32, result_block=BLOCK)
        return problem

    @property
    def _is_quantized(self) -> bool:
        return self.result_dtype.itemsize == 1

    def _columns(self, n: int) -> int:
        return n // 2 if self.epilogue == "swiglu" else n


def plain_matmul(work: Fused, inputs: FusedInputSet) -> Call:
    """Our own matmul with no epilogue, which shows what bias and GELU cost. They are not timed."""
    call = replace(work, epilogue=None).call(replace(inputs, bias=None), None)
    bias = 0 if inputs.bias is None else inputs.bias
    return Call(call.launch, lambda: torch.nn.functional.gelu(inputs.out.float() + bias))


def deepgemm_then_inductor(_work: Matmul, inputs: InputSet) -> Call:
    """SwiGLU and quantizing are one kernel, over DeepGEMM's padded rows."""
    import deep_gemm

    device, n = inputs.out.device, inputs.b.data.shape[-2]
    rows = PaddedRows(inputs.group_sizes, contenders.DEEPGEMM_ALIGNMENT, device)
    padded = rows.pad(inputs.a)
    a, b = (padded.data, by_columns(padded.scale)), (inputs.b.data, inputs.b.scale)
    hidden = torch.zeros(len(rows.ids), n, dtype=torch.bfloat16, device=device)
    activate = _compiled(_swiglu_and_quantize)

    def launch() -> Scaled:
        deep_gemm.m_grouped_fp8_gemm_nt_contiguous(a, b, hidden, rows.ids)
        data, scale = activate(hidden)
        return Scaled(data, scale, BLOCK)

    return Call(launch, lambda: rows.unpad(testing.dequantize(launch())))


def int_mm_then_inductor(_work: Matmul, inputs: InputSet) -> Call:
    a, b, normalize = inputs.a, inputs.b, _compiled(_scale_and_softmax)
    sums = torch.empty_like(inputs.out, dtype=torch.int32)

    def launch() -> torch.Tensor:
        result: torch.Tensor = normalize(
            torch._int_mm(a.data, b.data.T, out=sums), a.scale, b.scale
        )
        return result

    return Call(launch, launch)


def _swiglu_and_quantize(hidden: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    gate, up = hidden.float().chunk(2, dim=1)
    return quantize_in_pytorch(torch.nn.functional.silu(gate) * up)


def _scale_and_softmax(
    sums: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor
) -> torch.Tensor:
    return (sums * rows * columns.T).softmax(dim=1).bfloat16()


@functools.cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, dynamic=False, fullgraph=True)
