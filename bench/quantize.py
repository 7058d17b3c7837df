"""The work of the quantize suite, and its peer."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

import fp8gemm
from bench.cases import Case
from bench.work import Call, Check, Work
from fp8gemm import Scaled, testing
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import Kernels, kernels_for
from fp8gemm._core._quantizers import Quantization, Scales

BLOCK = (1, 128)
DTYPE = torch.float8_e4m3fn


@dataclass(frozen=True)
class Quantize(Work[torch.Tensor]):
    """M x K of bfloat16 to e4m3, with a float32 scale for each 1 x 128."""

    has_schedules = False

    @property
    def precision(self) -> str:
        return "e4m3"

    @property
    def tolerance(self) -> float:
        """The numerical contract's bound for e4m3."""
        return 3e-2

    def operations(self, case: Case) -> int:
        return 0

    def input_bytes(self, case: Case) -> int:
        return 2 * case.m * case.k

    def bytes_moved(self, case: Case) -> int:
        return 3 * case.m * case.k

    def make_input_set(self, case: Case, device: torch.device) -> torch.Tensor:
        return torch.randn(case.m, case.k, dtype=torch.bfloat16, device=device)

    def make_check(self, inputs: torch.Tensor) -> Check:
        def check(call: Call) -> float:
            return testing.relative_error(call.read_result(), inputs.double())

        return check

    def call(self, inputs: torch.Tensor, schedule: str | None) -> Call:
        return _call_allocating(lambda: fp8gemm.quantize(inputs, BLOCK))

    def kernels(self, case: Case, device: torch.device, schedule: str | None) -> Kernels:
        scales = Scales(torch.float32, BLOCK, "plain")
        problem = Quantization(torch.bfloat16, 2, case.k, DTYPE, scales)
        return kernels_for(problem, device_for(device), None)


def inductor(_work: Quantize, inputs: torch.Tensor) -> Call:
    """Its scales are stored by rows, which is easier than by columns."""
    compiled = _compiled()
    return _call_allocating(lambda: Scaled(*compiled(inputs), block=BLOCK))


def quantize_in_pytorch(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    blocks = x.float().reshape(len(x), -1, BLOCK[1])
    amaxes = blocks.abs().amax(dim=-1, keepdim=True)
    scale = (amaxes / torch.finfo(DTYPE).max).clamp(min=math.ldexp(1, -126))
    return (blocks * scale.reciprocal()).to(DTYPE).flatten(1), scale.squeeze(-1)


@functools.cache
def _compiled() -> Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]:
    return torch.compile(quantize_in_pytorch, dynamic=False, fullgraph=True)


def _call_allocating(quantize: Callable[[], Scaled]) -> Call:
    """Each launch's result is freed at once, so that every contender reuses one buffer."""
    return Call(quantize, lambda: testing.dequantize(quantize()))
