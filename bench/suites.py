"""What each suite compares. A suite of cases.csv runs once it has an entry here."""

import importlib.util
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
from bench.matmul import Matmul, our_default
from bench.quantize import Quantize, inductor
from bench.residual import Residual, without_residual
from bench.sparse import Sparse, cusparselt, our_dense
from bench.unquantized import Unquantized, cublas_bf16, our_quantized
from bench.work import Contender, Work

_OWN_PEERS = {"no-epilogue", "our-default", "our-dense", "our-quantized"}
_PEER_TITLES = {
    "cublas-bf16": "cuBLAS, bf16 weights",
    "cublaslt": "cuBLASLt",
    f"cublaslt-{contenders.STREAMS}-streams": f"cuBLASLt, {contenders.STREAMS} streams",
    "cusparselt": "cuSPARSELt",
    "deepgemm": "DeepGEMM",
    "deepgemm-pdl": "DeepGEMM, PDL",
    "inductor": "Inductor",
    "no-epilogue": "Ours, no epilogue",
    "our-default": "Our default",
    "our-dense": "Our dense",
    "our-quantized": "Our quantize and matmul",
}


@dataclass(frozen=True, eq=False)
class Comparison:
    """Some work, and the peers that do exactly that work."""

    name: str
    description: str
    work: Work[Any]
    peers: Mapping[str, Contender]
    # A peer that we are also scored against by itself.
    baseline: str | None = None
    # Whether it is left out of its suite's score.
    stands_alone: bool = False

    @property
    def is_against_us(self) -> bool:
        """Whether its peer is another call of fp8gemm."""
        return not _OWN_PEERS.isdisjoint(self.peers)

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


def _batch_invariant(suite: str) -> Comparison:
    return Comparison(
        f"{suite}-invariant",
        "The same, batch-invariant, against our default",
        replace(_BLOCKWISE, batch_invariant=True),
        {"our-default": our_default},
        stands_alone=True,
    )


SUITES: dict[str, tuple[Comparison, ...]] = {
    "decode": (
        Comparison("decode", "Block scales, M = 1 and 32", _BLOCKWISE, _DEEPGEMM | _CUBLASLT),
        Comparison(
            "decode-constant",
            "The same, weights declared constant",
            replace(_BLOCKWISE, constant_weights=True),
            _DEEPGEMM | _CUBLASLT,
            stands_alone=True,
        ),
        _batch_invariant("decode"),
    ),
    "decode-bf16": (
        Comparison(
            "decode-bf16",
            "bf16 activations, M = 1 and 16, against quantizing them",
            Unquantized((None, None), (128, 128)),
            {"our-quantized": our_quantized, "cublas-bf16": cublas_bf16},
        ),
    ),
    "mid": (
        Comparison("mid", "Block scales, M = 128 and 512", _BLOCKWISE, _DEEPGEMM | _CUBLASLT),
        _batch_invariant("mid"),
    ),
    "prefill": (
        Comparison("prefill", "Block scales, M = 4096", _BLOCKWISE, _DEEPGEMM | _CUBLASLT),
    ),
    "wgrad": (
        Comparison(
            "wgrad-accumulate",
            "Weight gradients, added to f32",
            replace(_WGRAD, accumulate=True),
            _DEEPGEMM,
        ),
        Comparison("wgrad-store", "Weight gradients, stored as f32", _WGRAD, _CUBLASLT),
    ),
    "rowwise": (
        Comparison(
            "rowwise-fast",
            "Row scales, fast accumulation",
            replace(_ROWWISE, fast_accumulation=True),
            _CUBLASLT,
        ),
        Comparison("rowwise-promoted", "Row scales", _ROWWISE, _CUBLASLT),
    ),
    "moe-prefill": (
        Comparison(
            "moe-prefill", "Experts of about 1024 rows", _RAGGED_M, _RAGGED_M_PEERS, _ON_STREAMS
        ),
    ),
    "moe-small": (
        Comparison(
            "moe-small", "Experts of about 96 rows", _RAGGED_M, _RAGGED_M_PEERS, _ON_STREAMS
        ),
    ),
    "moe-masked": (
        Comparison(
            "moe-masked",
            "Masked experts",
            replace(_BLOCKWISE, kind="masked"),
            deepgemm_settings(contenders.deepgemm_masked),
        ),
    ),
    "moe-wgrad": (
        Comparison(
            "moe-wgrad",
            "Experts' weight gradients",
            replace(_WGRAD, accumulate=True, kind="along_k"),
            deepgemm_settings(contenders.deepgemm_along_k),
        ),
    ),
    "bias-gelu": (
        Comparison(
            "bias-gelu",
            "Bias and GELU, against ours without",
            _BIAS_GELU,
            {"no-epilogue": fused.plain_matmul},
        ),
    ),
    "residual": (
        Comparison(
            "residual",
            "A bf16 residual, against ours without",
            Residual((1, 128), (128, 128)),
            {"no-epilogue": without_residual},
        ),
    ),
    "moe-swiglu": (
        Comparison(
            "moe-swiglu",
            "Experts, SwiGLU, e4m3 result",
            _SWIGLU,
            deepgemm_settings(fused.deepgemm_then_inductor, "+inductor"),
        ),
    ),
    "sparse": (
        Comparison(
            "sparse", "2:4 weights, tensor scales", _SPARSE_PER_TENSOR, {"cusparselt": cusparselt}
        ),
    ),
    "sparse-blockwise": (
        Comparison(
            "sparse-blockwise",
            "2:4, block scales, against our dense",
            Sparse((1, 128), (128, 128)),
            {"our-dense": our_dense},
        ),
    ),
    "softmax": (
        Comparison(
            "softmax",
            "int8 with a row softmax",
            _SOFTMAX,
            {"cublaslt+inductor": fused.int_mm_then_inductor},
        ),
    ),
    "int8": (Comparison("int8", "int32 result", Int8(), {"cublaslt": int_mm}),),
    "quantize": (Comparison("quantize", "bf16 to e4m3", Quantize(), {"inductor": inductor}),),
}

# Of the suites whose score pools several comparisons.
SUITE_DESCRIPTIONS = {
    "wgrad": "Weight gradients, added and stored",
    "rowwise": "Row scales, both accumulations",
}

PEERS = sorted({peer for suite in SUITES.values() for each in suite for peer in each.peers})


def installed_peers() -> list[str]:
    has_deepgemm = importlib.util.find_spec("deep_gemm") is not None
    return [name for name in PEERS if has_deepgemm or not name.startswith("deepgemm")]


def peer_title(name: str) -> str:
    return " + ".join(_PEER_TITLES.get(part, part) for part in name.split("+"))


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
