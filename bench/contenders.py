"""How to call fp8gemm and each peer. A contender prepares its layouts before it is timed."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from bench.matmul import InputSet, Matmul, expected_rows
from bench.operands import PaddedRows, by_columns
from bench.work import Call, Contender, Work
from fp8gemm import Scaled

OURS = "fp8gemm"
STREAMS = 4
DEEPGEMM_ALIGNMENT = 128
# cuBLASLt wants the columns of 1 x 128 scales both dense and aligned to 16 bytes.
CUBLASLT_ALIGNMENT = 4


def ours(work: Work[Any], inputs: object, schedule: str | None = None) -> Call:
    return work.call(inputs, schedule)


def deepgemm_dense(work: Matmul, inputs: InputSet, module: str = "deep_gemm") -> Call:
    deep_gemm = importlib.import_module(module)
    a, b, out = _pair(inputs.a), _pair(inputs.b), inputs.out
    recipe = (work.a_block[0], *work.b_block)
    addend = out if work.accumulate else None
    return Call(lambda: deep_gemm.fp8_gemm_nt(a, b, out, c=addend, recipe=recipe), lambda: out)


def deepgemm_contiguous(work: Matmul, inputs: InputSet, module: str = "deep_gemm") -> Call:
    deep_gemm = importlib.import_module(module)
    rows = PaddedRows(inputs.group_sizes, DEEPGEMM_ALIGNMENT, inputs.out.device)
    padded, out = rows.pad(inputs.a), rows.padded_result(inputs.out)
    a, b = (padded.data, by_columns(padded.scale)), _pair(inputs.b)
    return Call(
        lambda: deep_gemm.m_grouped_fp8_gemm_nt_contiguous(a, b, out, rows.ids),
        lambda: rows.unpad(out),
    )


def drop_in(work: Matmul, inputs: InputSet) -> Call:
    """What DeepGEMM is given, through our module of the same calls."""
    call = deepgemm_contiguous if inputs.group_sizes else deepgemm_dense
    return call(work, inputs, "fp8gemm.deep_gemm")


def deepgemm_masked(work: Matmul, inputs: InputSet) -> Call:
    import deep_gemm

    a, b, out = _pair(inputs.a), _pair(inputs.b), inputs.out
    counts, hint = _device_sizes(inputs), expected_rows(inputs.group_sizes)
    return Call(
        lambda: deep_gemm.fp8_m_grouped_gemm_nt_masked(a, b, out, counts, hint), lambda: out
    )


def deepgemm_along_k(work: Matmul, inputs: InputSet) -> Call:
    """It takes flat buffers that hold one contiguous block for each group, and always adds."""
    import deep_gemm

    sizes, counts, out = list(inputs.group_sizes), _device_sizes(inputs), inputs.out

    def flatten(operand: Scaled) -> tuple[torch.Tensor, torch.Tensor]:
        blocks = torch.split(operand.data.view(torch.uint8), sizes, dim=1)
        flat = torch.cat([block.flatten() for block in blocks])
        return flat.view(operand.data.dtype), operand.scale

    a, b = flatten(inputs.a), flatten(inputs.b)
    return Call(
        lambda: deep_gemm.k_grouped_fp8_gemm_nt_contiguous(a, b, out, sizes, counts, out),
        lambda: out,
    )


def deepgemm_settings(contender: Contender, suffix: str = "") -> dict[str, Contender]:
    """One of the DeepGEMM contenders, without dependent launch and with it."""
    return {
        f"deepgemm{suffix}": functools.partial(_with_dependent_launch, contender, False),
        f"deepgemm-pdl{suffix}": functools.partial(_with_dependent_launch, contender, True),
    }


def cublaslt(work: Matmul, inputs: InputSet) -> Call:
    a, out, m = inputs.a, inputs.out, len(inputs.out)
    if work.a_block == (1, 128) and m % CUBLASLT_ALIGNMENT:
        rows = PaddedRows([m], CUBLASLT_ALIGNMENT, out.device)
        padded, out = rows.pad(a), rows.padded_result(out)
        a = Scaled(padded.data, by_columns(padded.scale), a.block)
    data, scale = _pair(inputs.b)
    if work.b_block == (128, 128):
        # It reads each row of scales as if that were padded, which PyTorch does not know.
        wide = functional.pad(scale, (0, -scale.shape[1] % CUBLASLT_ALIGNMENT))
        scale = wide.flatten()[: scale.numel()].view(scale.shape)
    return Call(_scaled_mm(work, _pair(a), (data, scale), out), lambda: out[:m])


def cublaslt_on_streams(work: Matmul, inputs: InputSet) -> Call:
    """A matmul for each group, dealt to streams that fork from the current one and join it."""
    rows = PaddedRows(inputs.group_sizes, CUBLASLT_ALIGNMENT, inputs.out.device)
    a, out = rows.pad(inputs.a), rows.padded_result(inputs.out)
    matmuls = [
        _scaled_mm(work, (a.data[span], by_columns(a.scale[span])), (b, b_scale), out[span])
        for span, b, b_scale in zip(rows.spans, inputs.b.data, inputs.b.scale, strict=True)
        if span.stop > span.start
    ]

    def launch() -> None:
        current, streams = torch.cuda.current_stream(), _side_streams()[: len(matmuls)]
        for stream in streams:
            stream.wait_stream(current)
        try:
            for index, matmul in enumerate(matmuls):
                with torch.cuda.stream(streams[index % STREAMS]):
                    matmul()
        finally:
            # A capture that has a stream left unjoined cannot be ended.
            for stream in streams:
                current.wait_stream(stream)

    return Call(launch, lambda: rows.unpad(out))


def _with_dependent_launch(contender: Contender, on: bool, work: Matmul, inputs: InputSet) -> Call:
    import deep_gemm

    call = contender(work, inputs)

    def launch() -> None:
        # The setting is global, and a graph keeps the one in force while it was captured.
        deep_gemm.set_pdl(on)
        call.launch()

    return call._replace(launch=launch)


def _scaled_mm(
    work: Matmul,
    a: tuple[torch.Tensor, torch.Tensor],
    b: tuple[torch.Tensor, torch.Tensor],
    out: torch.Tensor,
) -> Callable[[], object]:
    """torch._scaled_mm, which calls cuBLASLt. It infers the recipe from the scales' strides."""
    tensors = (a[0], b[0].T, a[1], b[1].T)
    return lambda: torch._scaled_mm(
        *tensors, None, None, out.dtype, work.fast_accumulation, out=out
    )


@functools.cache
def _side_streams() -> list[torch.cuda.Stream]:
    """Always the same ones, because PyTorch keeps a cuBLASLt workspace for each stream."""
    return [torch.cuda.Stream() for _ in range(STREAMS)]  # type: ignore[no-untyped-call]


def _pair(operand: Scaled) -> tuple[torch.Tensor, torch.Tensor]:
    return operand.data, operand.scale


def _device_sizes(inputs: InputSet) -> torch.Tensor:
    return torch.tensor(inputs.group_sizes, dtype=torch.int32, device=inputs.out.device)
