"""A problem's other variants are compiled in the background, and are those that calls would get."""

import os
import subprocess
import sys

import pytest
import torch

import fp8gemm
from fp8gemm._core import _ahead, _cache, _kernels
from fp8gemm._ops import _plans
from support import TOKENS, WEIGHTS, gaussian

EXITS_AT_ONCE = """
import torch, fp8gemm
fp8gemm._core._kernels.is_simulated = lambda _: False
for n in (256, 512, 768):
    fp8gemm.matmul(*(torch.ones(rows, 512).to(torch.float8_e4m3fn) for rows in (8, n)))
"""


@pytest.fixture
def finish(monkeypatch):
    """Compiles ahead for the simulator too. The function waits for that."""
    monkeypatch.setenv("FP8GEMM_COMPILE_THREADS", "2")
    monkeypatch.setattr(_kernels, "is_simulated", lambda _: False)
    return _ahead._workers(2, os.getpid()).jobs.join


def test_later_sizes_compile_nothing(device, empty_cache, compilations, finish, monkeypatch):
    w = gaussian(64, 256, WEIGHTS, device)
    xs = [gaussian(m, 256, TOKENS, device) for m in (20, 1, 100, 700, 5000)]
    fp8gemm.matmul(xs[0], w)
    finish()
    compilations.clear()
    results = [fp8gemm.matmul(x, w) for x in xs]
    assert not compilations

    monkeypatch.setenv("FP8GEMM_COMPILE_THREADS", "0")
    monkeypatch.setenv("FP8GEMM_CACHE_MAX_SIZE", "0")
    ahead = {entry.artifact for entry in _cache.entries()}
    monkeypatch.setenv("FP8GEMM_CACHE_DIR", str(empty_cache / "other"))
    _kernels._known.clear()
    _plans._known.clear()
    for x, result in zip(xs, results, strict=True):
        assert torch.equal(fp8gemm.matmul(x, w), result)
    (kernels,) = _kernels._known.values()
    assert {kernels.build(len(x.data)) for x in xs} <= ahead


@pytest.mark.parametrize(("kind", "first"), [("Linear", 5), ("Linear", 37), ("GatedMLP", 37)])
def test_a_layer_compiles_for_few_rows_and_for_many(
    device, empty_cache, compilations, finish, monkeypatch, kind, first
):
    layer = getattr(fp8gemm.nn, kind)(128, 128, device=device, dtype=torch.bfloat16)
    for each in layer.modules():
        if isinstance(each, fp8gemm.nn.Linear):
            each.quantize_weight()
    x = torch.randn(700, 128, dtype=torch.bfloat16, device=device)
    with torch.no_grad():
        result = layer(x[:first])
        finish()
        monkeypatch.setenv("FP8GEMM_COMPILE_THREADS", "0")
        compilations.clear()
        for rows in (1, 32, 33, 700):
            layer(x[:rows])
        assert not compilations
        assert torch.equal(layer(x[:first]), result)


def test_nothing_is_compiled_that_cannot_be_stored(empty_cache, compilations, finish, monkeypatch):
    monkeypatch.setenv("FP8GEMM_CACHE_MAX_SIZE", "0")
    fp8gemm.matmul(gaussian(8, 256, TOKENS, "cpu"), gaussian(64, 256, WEIGHTS, "cpu"))
    finish()
    assert compilations == [8]


def test_a_process_may_end_while_it_compiles(empty_cache):
    environment = os.environ | {
        "FP8GEMM_COMPILE_THREADS": "4",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    result = subprocess.run(
        [sys.executable, "-c", EXITS_AT_ONCE], env=environment, capture_output=True
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert all(entry.is_current for entry in _cache.entries())


def test_a_bad_count_is_named(monkeypatch):
    monkeypatch.setenv("FP8GEMM_COMPILE_THREADS", "all")
    with pytest.raises(
        ValueError, match="FP8GEMM_COMPILE_THREADS must be a whole number, not 'all'"
    ):
        _ahead.count_threads()
