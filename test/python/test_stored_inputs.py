"""Replays the inputs of the fuzzer of the cache and of tuning results."""

import runpy
from pathlib import Path

import pytest

FUZZ = Path(__file__).parents[1] / "fuzz"
try_input = runpy.run_path(str(FUZZ / "stored.py"))["try_input"]


@pytest.mark.parametrize("path", sorted(FUZZ.glob("Inputs/stored/*")), ids=lambda path: path.name)
def test_only_a_valid_file_is_accepted(path, tmp_path, monkeypatch):
    monkeypatch.setenv("FP8GEMM_CACHE_DIR", str(tmp_path))
    assert try_input(path.read_bytes()) == path.name.startswith("valid")
