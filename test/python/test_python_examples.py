"""Runs copies of the Python examples, outside the source tree."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fp8gemm
from fp8gemm._core import _capi

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("train_moe.py", "On {}, the losses differ"),
        ("expert_parallel.py", "Rank 1 on {}"),
        ("from_deep_gemm.py", "masked:"),
        ("compiled_mlp.py", "On {},"),
        ("unmodified_model.py", "On {},"),
    ],
)
def test_example(device, tmp_path, name, words):
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(
            filter(None, [str(Path(fp8gemm.__file__).parents[1]), os.environ.get("PYTHONPATH")])
        ),
        "FP8GEMM_LIBRARY": str(_capi.library_path()),
        "OMP_NUM_THREADS": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    if device.type == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = ""
    command = [sys.executable, shutil.copy(ROOT / "examples/python" / name, tmp_path)]
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
    )
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    assert words.format(device.type) in result.stdout
