"""Groups that a tensor states wrongly are reported, with the first value that is at fault."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import fp8gemm
from support import assert_exact, device_groups, grouped_pair, result_shape

M, K = 140, 400
INT32_MAX, INT64_MAX = 2**31 - 1, 2**63 - 1

# The form, its values, and the start of the reason.
INVALID = {
    "too-many-rows": ("counts", [500, 78], "counts[0] is 500"),
    "one-row-too-many": ("counts", [100, 0, 41], "counts[2] is 41"),
    "negative-count": ("counts", [5, -1], "counts[1] is -1"),
    "sum-overflows": ("counts", [3, INT32_MAX, INT32_MAX], f"counts[1] is {INT32_MAX}"),
    "count-wraps": ("counts", [1, 2**32 + 1], f"counts[1] is {2**32 + 1}"),
    "count-wraps-from-below": ("counts", [9 - 2**32, 1], f"counts[0] is {9 - 2**32}"),
    "after-32-groups": ("counts", [2] * 69 + [3, 3], "counts[69] is 3"),
    "after-256-groups": ("counts", [0] * 299 + [141], "counts[299] is 141"),
    "falling-ends": ("ends", [50, 20], "ends[1] is 20"),
    "negative-end": ("ends", [-1, 20], "ends[0] is -1"),
    "end-past-m": ("ends", [50, INT64_MAX], f"ends[1] is {INT64_MAX}"),
    "slab-overflows": ("masked", [140, 141], "counts[1] is 141"),
    "negative-slab": ("masked", [-3, 5], "counts[0] is -3"),
    "unaligned-k": ("along_k", [200, 312], "counts[0] is 200"),
    "unaligned-last-k": ("along_k", [128, 200], "counts[1] is 200"),
    "past-k": ("along_k", [512, 128], "counts[1] is 128"),
    "ids-change": ("row_ids", [0] * 50 + [1] * 90, "group 1 starts at row 50"),
    "ids-after-padding": ("row_ids", [0] * 128 + [-1] * 11 + [0], "group 0 starts at row 139"),
}


def problem(name, device):
    kind, values, _ = INVALID[name]
    dtype = torch.int64 if max(map(abs, values)) > INT32_MAX else torch.int32
    a, b = grouped_pair(kind, 2 if kind == "row_ids" else len(values), M, 16, K, device)
    return a, b, device_groups(kind, values, device, dtype)


@pytest.mark.parametrize("name", INVALID)
def test_the_cpu_raises_and_writes_nothing(name):
    a, b, groups = problem(name, "cpu")
    out = torch.ones(result_shape(a, b, groups))
    invalid = groups.tensor.clone()
    # A valid call first, so that the invalid one is a warm one.
    groups.tensor.fill_(-1 if groups.kind == "row_ids" else 0)
    fp8gemm.matmul(a, b, groups=groups, out=out, accumulate=True)
    groups.tensor.copy_(invalid)
    with pytest.raises(ValueError, match=re.escape(INVALID[name][2])):
        fp8gemm.matmul(a, b, groups=groups, out=out, accumulate=True)
    assert bool((out == 1).all())


@pytest.mark.parametrize("target", ["sm_89", "sm_90a", "sm_100a", "sm_120a"])
@pytest.mark.parametrize("name", ["too-many-rows", "ids-change", "ids-after-padding"])
def test_the_kernel_itself_checks(monkeypatch, name, target):
    monkeypatch.setattr(fp8gemm.Groups, "_has_ids_on_host", lambda _: False)
    a, b, groups = problem(name, "cpu")
    with pytest.raises(ValueError, match=re.escape(f"invalid groups: {INVALID[name][2]}")):
        fp8gemm.matmul(a, b, groups=groups, target=target)


def test_ids_are_checked_in_every_row(monkeypatch):
    monkeypatch.setattr(fp8gemm.Groups, "_has_ids_on_host", lambda _: False)
    a, b = grouped_pair("row_ids", 2, 3000, 16, 128, "cpu")
    for row in (1, 383, 1793, 2999):
        ids = [-1] * row + [1] + [-1] * (2999 - row)
        with fp8gemm.simulator(sm_count=2), pytest.raises(ValueError, match=f"at row {row},"):
            fp8gemm.matmul(a, b, groups=device_groups("row_ids", ids, "cpu"))


@pytest.mark.parametrize("kind", ["counts", "ends"])
def test_quantize_checks_too(kind):
    groups = device_groups(kind, [5, 41], "cpu")
    with pytest.raises(ValueError, match=rf"{kind}\[1\] is 41.* M = 40"):
        fp8gemm.quantize(torch.ones(40, 16), transpose=True, groups=groups)


@pytest.mark.parametrize("counts", [[128, 272], [128, 384], [0, 400], [256, 0]], ids=str)
def test_k_may_end_within_the_last_block(device, counts):
    a, b = grouped_pair("along_k", 2, 20, 16, K, device)
    assert_exact(a, b, groups=device_groups("along_k", counts, device))


SCRIPT = """
import sys, torch, fp8gemm
from test_invalid_groups import problem
a, b, groups = problem(sys.argv[1], "cuda")
fp8gemm.matmul(a, b, groups=groups)
print("enqueued", flush=True)
torch.cuda.synchronize()
print("finished")
"""


@pytest.mark.gpu
def test_a_gpu_stops_and_says_why():
    """In processes of their own, since the GPU is lost to them."""

    def run(name):
        command = [sys.executable, "-c", SCRIPT, name]
        return subprocess.run(
            command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=300
        )

    names = ["too-many-rows", "end-past-m", "slab-overflows", "unaligned-k", "ids-change"]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(run, names))
    for name, result in zip(names, results, strict=True):
        assert (result.returncode, result.stdout) == (1, "enqueued\n"), result.stderr
        assert f"device-side assertion failed: invalid groups: {INVALID[name][2]}" in result.stderr
