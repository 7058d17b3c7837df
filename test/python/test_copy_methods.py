"""TMA and cp.async fill one stage between them, if the loads say so."""

import re
import subprocess

import pytest
import torch

from fp8gemm._core import _compiler
from support import E4M3, TOKENS, WEIGHTS, assert_exact, integers
from upstream import BUILD

PASSES = ("normalize", "select-schedule", "swap-operands", "tile", "place-scales")


@pytest.fixture
def first_load_by_cp_async(monkeypatch, empty_cache):
    """Gives the PTX or cubin of each compilation."""
    compile_variant, images = _compiler.compile_variant, []

    def edit_and_compile(source, options, m):
        flags = [f"--fp8gemm-set-target=target={options.target}"]
        flags += [f"--fp8gemm-{name}" for name in PASSES]
        tiles = subprocess.check_output([BUILD / "bin/fp8-opt", *flags], input=source, text=True)
        edited, count = re.subn(r"tile\.load %\w+\[.*?\]", r"\g<0> by cp_async", tiles, count=1)
        assert count == 1
        artifact = compile_variant(edited, options, m)
        images.append(artifact.image)
        return artifact

    monkeypatch.setattr(_compiler, "compile_variant", edit_and_compile)
    return images


@pytest.mark.parametrize("dtype", [E4M3, torch.bfloat16], ids=str)
def test_the_result_is_right(device, first_load_by_cp_async, dtype):
    a = integers(150, 1200, TOKENS if dtype is E4M3 else None, device, dtype)
    b = integers(200, 1200, WEIGHTS, device)
    assert_exact(a, b, schedule="#fp8gemm.schedule<tile = [128, 64], stages = 2>")
    (image,) = first_load_by_cp_async
    assert device.type == "cuda" or b"cp.async.cg" in image
