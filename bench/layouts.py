"""Times a matmul whose tensors are not stored in the fastest way."""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch

import fp8gemm
from bench import cases
from bench.matmul import InputSet, Matmul
from bench.operands import round_up
from bench.race import Outcome, race
from bench.work import Contender, Inputs
from fp8gemm import Scaled
from fp8gemm._cli import _timing as timing
from fp8gemm._core._types import ScaleLayout

Storage = Callable[[InputSet], InputSet]


@dataclass(frozen=True)
class PowersOfTwo(Matmul):
    """Its scales are the same in every type, and start out in the fastest layout."""

    def make_input_set(self, case: cases.Case, device: torch.device) -> InputSet:
        inputs = super().make_input_set(case, device)
        for operand in (inputs.a, inputs.b):
            operand.scale.log2_().round_().exp2_()
        return replace(inputs, a=fp8gemm.pack_scales(inputs.a), b=fp8gemm.pack_scales(inputs.b))


def _as_made(inputs: InputSet) -> InputSet:
    return inputs


def _scales_by_rows(inputs: InputSet) -> InputSet:
    a = inputs.a
    return replace(inputs, a=Scaled(a.data, a.scale.contiguous(), a.block))


def _ue8m0(layout: ScaleLayout) -> Storage:
    def pack(operand: Scaled) -> Scaled:
        return fp8gemm.pack_scales(operand, scale_format="ue8m0", scale_layout=layout)

    return lambda inputs: replace(inputs, a=pack(inputs.a), b=pack(inputs.b))


def _prepared(inputs: InputSet) -> InputSet:
    weights = fp8gemm.pack_scales(inputs.b, scale_format="ue8m0")
    return replace(inputs, b=fp8gemm.prepare(weights))


def _weights_by_columns(inputs: InputSet) -> InputSet:
    b = inputs.b
    return replace(inputs, b=Scaled(b.data.T.contiguous().T, b.scale, b.block))


def _padded_result(inputs: InputSet) -> InputSet:
    m, n = inputs.out.shape
    return replace(inputs, out=inputs.out.new_empty(m, round_up(n, 8))[:, :n])


_BLOCKWISE = PowersOfTwo((1, 128), (128, 128))
# The work, the columns that it lacks, and the ways to store its tensors.
LAYOUTS: list[tuple[Matmul, int, dict[str, Storage]]] = [
    (
        _BLOCKWISE,
        0,
        {
            "1x128 by 128x128, f32": _as_made,
            "A's scales by rows": _scales_by_rows,
            "UE8M0, plain": _ue8m0("plain"),
            "UE8M0, packed": _ue8m0("packed"),
            "B stored [K, N]": _weights_by_columns,
        },
    ),
    (_BLOCKWISE, 1, {"One column fewer": _as_made, "The same, rows padded": _padded_result}),
    (PowersOfTwo((1, 128), (32, 32)), 0, {"1x128 by 32x32, UE8M0, prepared": _prepared}),
    (PowersOfTwo((1, 128), (1, 32)), 0, {"1x128 by 1x32, UE8M0, prepared": _prepared}),
    (
        PowersOfTwo((1, 32), (1, 32)),
        0,
        {
            "1x32 by 1x32, f32": _as_made,
            "The same, UE8M0, plain": _ue8m0("plain"),
            "The same, UE8M0, swizzled": _ue8m0("swizzled"),
        },
    ),
]


def _contender(store: Storage) -> Contender:
    return lambda work, inputs: work.call(store(inputs), None)


def time_layouts(m: int, n: int, k: int, gpu: torch.device) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    for work, lacking, storages in LAYOUTS:
        inputs = Inputs(work, cases.Case("layouts", "layouts", m, n - lacking, k), gpu)
        contenders = {name: _contender(store) for name, store in storages.items()}
        outcomes |= race(contenders, inputs, rounds=6, idle_seconds=timing.IDLE_SECONDS)
    return outcomes


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.layouts", description=__doc__)
    usual = [(m, 4096, 7168) for m in (32, 512, 4096)]
    parser.add_argument("--shape", type=cases.parse_shape, nargs="+", default=usual, help="MxNxK")
    shapes = parser.parse_args(arguments).shape
    gpu = timing.open_gpu()
    columns = [time_layouts(m, n, k, gpu) for m, n, k in shapes]

    print("| µs |", " | ".join("x".join(map(str, shape)) for shape in shapes), "|")
    print("|---" * (1 + len(shapes)) + "|")
    for name in columns[0]:
        cells = (column[name].failure or f"{column[name].us:.1f}" for column in columns)
        print(f"| {name} |", " | ".join(cells), "|")
    return int(any(outcome.failure for column in columns for outcome in column.values()))


if __name__ == "__main__":
    sys.exit(main())
