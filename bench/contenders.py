"""How to call fp8gemm and each peer. A contender prepares its layouts before it is timed."""

import functools
from collections.abc import Callable

import torch

import fp8gemm
from bench.work import Call, InputSet, Work, by_columns, round_up

Contender = Callable[[Work, InputSet], Call]

OURS = "fp8gemm"


def ours(work: Work, inputs: InputSet, schedule: str | None = None) -> Call:
    return functools.partial(
        fp8gemm.matmul,
        inputs.a,
        inputs.b,
        out=inputs.out,
        accumulate=work.accumulate,
        fast_accumulation=work.fast_accumulation,
        schedule=schedule,
    )


def deepgemm(work: Work, inputs: InputSet, dependent_launch: bool) -> Call:
    import deep_gemm

    a, b = (inputs.a.data, inputs.a.scale), (inputs.b.data, inputs.b.scale)
    recipe = (work.a_block[0], *work.b_block)
    addend = inputs.out if work.accumulate else None

    def call() -> torch.Tensor:
        # The setting is global, and a graph keeps the one in force while it was captured.
        deep_gemm.set_pdl(dependent_launch)
        deep_gemm.fp8_gemm_nt(a, b, inputs.out, c=addend, recipe=recipe)
        return inputs.out

    return call


def scaled_mm(work: Work, inputs: InputSet) -> Call:
    """torch._scaled_mm, which calls cuBLASLt. It infers the recipe from the scales' strides."""
    a, a_scale, out = inputs.a.data, inputs.a.scale, inputs.out
    m = a.shape[0]
    if work.a_block == (1, 128) and m % 4:
        # cuBLASLt wants these scales' columns both dense and aligned to 16 bytes: pad the rows.
        padding = (0, 0, 0, round_up(m, 4) - m)
        a = torch.nn.functional.pad(a.view(torch.uint8), padding).view(a.dtype)
        a_scale = by_columns(torch.nn.functional.pad(a_scale, padding, value=1.0), a.shape[0])
        out = torch.nn.functional.pad(out, padding)
    b, b_scale, result = inputs.b.data.T, inputs.b.scale.T, out[:m]

    def call() -> torch.Tensor:
        torch._scaled_mm(
            a, b, a_scale, b_scale, None, None, out.dtype, work.fast_accumulation, out=out
        )
        return result

    return call


CONTENDERS: dict[str, Contender] = {
    OURS: ours,
    "deepgemm": functools.partial(deepgemm, dependent_launch=False),
    "deepgemm-pdl": functools.partial(deepgemm, dependent_launch=True),
    "cublaslt": scaled_mm,
}
