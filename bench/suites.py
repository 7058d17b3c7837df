"""What each suite compares. A suite of cases.csv runs once it has an entry here."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from bench import contenders, fused
from bench.cases import Case
from bench.contenders import OURS, deepgemm_settings
from bench.fused import Fused
from bench.int8 import Int8, int_mm
from bench.matmul import Matmul
from bench.quantize import Quantize, inductor
from bench.sparse import Sparse, cusparselt, our_dense
from bench.work import Contender, Work


@dataclass(frozen=True, eq=False)
class Comparison:
    """Some work, and the peers that do exactly that work."""

    name: str
    work: Work[Any]
    peers: Mapping[str, Contender]
    # A peer that we are also scored against by itself.
    baseline: str | None = None

    @property
    def contenders(self) -> dict[str, Contender]:
        return {OURS: contenders.ours, **self.peers}


_DEEPGEMM = deepgemm_settings(contenders.deepgemm_dense)
_CUBLASLT: dict[str, Contender] = {"cublaslt": contenders.cublaslt}
_ON_STREAMS = f"cublaslt-{contenders.STREAMS}-streams"
_RAGGED_M_PEERS = {
    **deepgemm_settings(contenders.deepgemm_contiguous),
    _ON_STREAMS: contenders.cublaslt_on_streams,
}

_BLOCKWISE = Matmul(a_block=(1, 128), b_block=(128, 128))
_WGRAD = Matmul(a_block=(1, 128), b_block=(1, 128), result_dtype=torch.float32)
_ROWWISE = Matmul(a_block=(1, None), b_block=(1, None))
_RAGGED_M = replace(_BLOCKWISE, kind="counts")
_BIAS_GELU = Fused((1, 128), (128, 128), epilogue="gelu", has_bias=True)
_SWIGLU = Fused((1, 128), (128, 128), torch.float8_e4m3fn, kind="counts", epilogue="swiglu")
_SOFTMAX = Fused((1, None), (1, None), operand_dtype=torch.int8, epilogue="softmax")
_SPARSE_PER_TENSOR = Sparse((None, None), (None, None), fast_accumulation=True)

SUITES: dict[str, tuple[Comparison, ...]] = {
    "decode": (Comparison("decode", _BLOCKWISE, _DEEPGEMM | _CUBLASLT),),
    "mid": (Comparison("mid", _BLOCKWISE, _DEEPGEMM | _CUBLASLT),),
    "prefill": (Comparison("prefill", _BLOCKWISE, _DEEPGEMM | _CUBLASLT),),
    "wgrad": (
        Comparison("wgrad-accumulate", replace(_WGRAD, accumulate=True), _DEEPGEMM),
        Comparison("wgrad-store", _WGRAD, _CUBLASLT),
    ),
    "rowwise": (
        Comparison("rowwise-fast", replace(_ROWWISE, fast_accumulation=True), _CUBLASLT),
        Comparison("rowwise-promoted", _ROWWISE, _CUBLASLT),
    ),
    "moe-prefill": (Comparison("moe-prefill", _RAGGED_M, _RAGGED_M_PEERS, _ON_STREAMS),),
    "moe-small": (Comparison("moe-small", _RAGGED_M, _RAGGED_M_PEERS, _ON_STREAMS),),
    "moe-masked": (
        Comparison(
            "moe-masked",
            replace(_BLOCKWISE, kind="masked"),
            deepgemm_settings(contenders.deepgemm_masked),
        ),
    ),
    "moe-wgrad": (
        Comparison(
            "moe-wgrad",
            replace(_WGRAD, accumulate=True, kind="along_k"),
            deepgemm_settings(contenders.deepgemm_along_k),
        ),
    ),
    "bias-gelu": (Comparison("bias-gelu", _BIAS_GELU, {"no-epilogue": fused.plain_matmul}),),
    "moe-swiglu": (
        Comparison(
            "moe-swiglu", _SWIGLU, deepgemm_settings(fused.deepgemm_then_inductor, "+inductor")
        ),
    ),
    "sparse": (Comparison("sparse", _SPARSE_PER_TENSOR, {"cusparselt": cusparselt}),),
    "sparse-blockwise": (
        Comparison("sparse-blockwise", Sparse((1, 128), (128, 128)), {"our-dense": our_dense}),
    ),
    "softmax": (
        Comparison("softmax", _SOFTMAX, {"cublaslt+inductor": fused.int_mm_then_inductor}),
    ),
    "int8": (Comparison("int8", Int8(), {"cublaslt": int_mm}),),
    "quantize": (Comparison("quantize", Quantize(), {"inductor": inductor}),),
}

PEERS = sorted({peer for suite in SUITES.values() for each in suite for peer in each.peers})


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
