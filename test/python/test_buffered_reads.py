"""An epilogue's matrices, which are fetched ahead into registers or into the stores' buffers."""

from dataclasses import replace

import pytest
import torch

from cases import Case, Fusion, layer
from fp8gemm._core._problem import Grouping
from support import E4M3, TOKENS, WEIGHTS

pytestmark = pytest.mark.hopper

MATRIX = (False, True, True)
# `Fusion` gives its first input each of its three types for one of these.
WIDTHS = [264, 520, 272]


def reading(fields, n=264, k=384, m=300, matrices=1, ending=(), **options):
    """Two SMs, so that each CTA has several tiles."""
    problem = layer(TOKENS, WEIGHTS, n, k, schedule=f"#fp8gemm.schedule<{fields}>", **options)
    fusion = Fusion((MATRIX,) * matrices, ending, shrinks=matrices > 0)
    return Case(problem, m, fusion=fusion, sm_count=2, is_limited="split_k" not in fields)


@pytest.mark.parametrize("n", WIDTHS)
@pytest.mark.parametrize(
    "fields",
    [
        "tile = [128, 256], cluster = [2, 1], stages = 3",
        "tile = [128, 256], store_buffers = 3, hold_stores = true",
        "tile = [128, 112]",
        "tile = [128, 120], store_buffers = 1",
        "tile = [128, 64], swap = true",
        "tile = [128, 64], split_k = 3",
        "tile = [64, 16], swap = true, split_k = 2",
        "tile = [64, 32], hold_stores = true",
    ],
)
def test_each_element_is_added_in_its_place(device, fields, n):
    reading(fields, n).run(device)


@pytest.mark.parametrize("k", [0, 128, 1152, 4224])
def test_the_matrix_arrives_however_many_steps_there_are(device, k):
    reading("tile = [128, 128]", k=k).run(device)


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("matrices", [0, 1, 2, 3])
def test_several_matrices_share_the_buffers(device, matrices, accumulate):
    fields = "tile = [128, 128], hold_stores = true"
    reading(fields, matrices=matrices, accumulate=accumulate).run(device)


@pytest.mark.parametrize("swap", ["false", "true"])
@pytest.mark.parametrize("seed", range(4))
def test_a_matrix_may_have_any_strides(device, swap, seed):
    case = reading(f"tile = [128, 128], swap = {swap}", k=1152)
    replace(case, seed=seed, untidiness=0.7).run(device)


@pytest.mark.parametrize("n", WIDTHS)
def test_a_reduction_follows_the_reads(device, n):
    quantized = {"result_block": (1, 128), "result_scale_dtype": torch.float32}
    reading("tile = [128, 128]", n, dtype=E4M3, **quantized).run(device)
    reading("tile = [128, 128]", n, ending=("softmax",)).run(device)


@pytest.mark.parametrize("swap", ["false", "true"])
@pytest.mark.parametrize("kind", ["counts", "row_ids", "masked", "along_k"])
def test_a_group_reads_its_own_rows(device, kind, swap):
    sizes = (256, 0, 128, 0) if kind == "along_k" else (70, 0, 129, 16)
    fields = f"tile = [128, 128], swap = {swap}"
    m = 220 if kind == "counts" else 130
    case = reading(fields, m=m, accumulate=True, grouping=Grouping(kind, 4, torch.int32, None))
    replace(case, group_sizes=sizes).run(device)
