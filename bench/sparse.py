"""The work of the 2:4 sparse suites, and their peers."""

import functools
from dataclasses import dataclass, field, replace

import torch

import fp8gemm
from bench.cases import Case
from bench.matmul import InputSet, Matmul
from bench.work import SPARSE_OPERATIONS_PER_US, Call
from fp8gemm import Compressed, testing
from fp8gemm._core._problem import Problem

# What cuSPARSELt's search chose for each shape: the algorithm, its K split and that split's mode.
_algorithms: dict[tuple[int, ...], tuple[int, int, int]] = {}


@dataclass(frozen=True)
class SparseInputSet(InputSet):
    """`b` is the dense form of `compressed`."""

    compressed: Compressed = field(kw_only=True)


@dataclass(frozen=True)
class Sparse(Matmul):
    """A matmul whose weights are pruned to 2:4. Its operations are those of the dense product."""

    operations_per_us = SPARSE_OPERATIONS_PER_US

    def input_bytes(self, case: Case) -> int:
        # Half of the values, and a byte of metadata for each eight.
        return case.m * case.k + case.n * case.k * 5 // 8

    def make_input_set(self, case: Case, device: torch.device) -> SparseInputSet:
        dense = super().make_input_set(case, device)
        pruned = replace(dense.b, data=testing.prune(dense.b.data))
        return SparseInputSet(dense.a, pruned, dense.out, compressed=testing.compress(pruned))

    def call(self, inputs: InputSet, schedule: str | None) -> Call:
        assert isinstance(inputs, SparseInputSet)
        launch = functools.partial(
            fp8gemm.matmul,
            inputs.a,
            inputs.compressed,
            out=inputs.out,
            fast_accumulation=self.fast_accumulation,
            schedule=schedule,
        )
        return Call(launch, lambda: inputs.out)

    def problem(self, case: Case, schedule: str | None) -> Problem:
        dense = super().problem(case, schedule)
        return dense._replace(b=dense.b._replace(sparse=True))


def our_dense(work: Sparse, inputs: SparseInputSet) -> Call:
    return Matmul.call(work, inputs, None)


def cusparselt(work: Sparse, inputs: SparseInputSet) -> Call:
    """It writes the transpose of the result.

    PyTorch reads a scalar alpha back from the device, which a graph cannot capture. So the kernel
    multiplies by an alpha of 1, and the scales are applied when the result is read.
    """
    weights, tokens = torch._cslt_compress(inputs.b.data), inputs.a.data.T
    arguments = (weights, tokens, None, None, work.result_dtype, False)
    shape = (*inputs.b.data.shape, len(inputs.out))
    if shape not in _algorithms:
        search = torch._C._cusparselt.mm_search  # type: ignore[attr-defined]
        _algorithms[shape] = search(*arguments)[:3]
    product = torch.empty(0)

    def launch() -> None:
        nonlocal product
        product = torch._cslt_sparse_mm(*arguments, *_algorithms[shape])

    return Call(launch, lambda: product.T.float() * (inputs.a.scale * inputs.b.scale))
