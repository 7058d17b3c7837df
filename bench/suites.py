"""What each suite compares. A suite of cases.csv runs once it has an entry here."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch

from bench.cases import Case
from bench.work import Work


@dataclass(frozen=True)
class Comparison:
    """Some work, and the peers that do exactly that work."""

    name: str
    work: Work
    peers: tuple[str, ...]


_DEEPGEMM = ("deepgemm", "deepgemm-pdl")
_CUBLASLT = ("cublaslt",)
_BLOCKWISE = Work(a_block=(1, 128), b_block=(128, 128))
_WGRAD = Work(a_block=(1, 128), b_block=(1, 128), result_dtype=torch.float32)
_ROWWISE = Work(a_block=(1, None), b_block=(1, None))

SUITES: dict[str, tuple[Comparison, ...]] = {
    "decode": (Comparison("decode", _BLOCKWISE, _DEEPGEMM + _CUBLASLT),),
    "mid": (Comparison("mid", _BLOCKWISE, _DEEPGEMM + _CUBLASLT),),
    "prefill": (Comparison("prefill", _BLOCKWISE, _DEEPGEMM + _CUBLASLT),),
    "wgrad": (
        Comparison("wgrad-accumulate", replace(_WGRAD, accumulate=True), _DEEPGEMM),
        Comparison("wgrad-store", _WGRAD, _CUBLASLT),
    ),
    "rowwise": (
        Comparison("rowwise-fast", replace(_ROWWISE, fast_accumulation=True), _CUBLASLT),
        Comparison("rowwise-promoted", _ROWWISE, _CUBLASLT),
    ),
}


def with_comparisons(
    cases: Iterable[Case], pattern: re.Pattern[str]
) -> list[tuple[Case, Comparison]]:
    """Pairs each case with those of its suite's comparisons whose names match `pattern`."""
    return [
        (case, comparison)
        for case in cases
        for comparison in SUITES[case.suite]
        if pattern.search(comparison.name)
    ]
