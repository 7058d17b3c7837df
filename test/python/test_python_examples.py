"""Runs copies of the Python examples, outside the source tree."""

import os
import re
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
    assert words.format(device.type) in run_example(device.type, tmp_path, name)


def test_converting_a_real_model(tmp_path):
    """It downloads the model."""
    output = run_example("cpu", tmp_path, "convert_model.py", "--tokens=2", "--prompt=Hi")
    assert 0 < float(re.search(r"from bf16 is (\S+)", output)[1]) < 0.1


def run_example(device_type, tmp_path, name, *arguments):
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(
            filter(None, [str(Path(fp8gemm.__file__).parents[1]), os.environ.get("PYTHONPATH")])
        ),
        "FP8GEMM_LIBRARY": str(_capi.library_path()),
        "OMP_NUM_THREADS": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    if device_type == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = ""
    command = [sys.executable, shutil.copy(ROOT / "examples/python" / name, tmp_path), *arguments]
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
    )
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    return result.stdout
