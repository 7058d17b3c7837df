"""Runs copies of the examples of torch.compile, outside the source tree."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fp8gemm
from fp8gemm import _capi

EXAMPLES = Path(__file__).parents[2] / "examples/python"


@pytest.mark.parametrize("name", ["compiled_mlp.py", "unmodified_model.py"])
def test_example(device, tmp_path, name):
    paths = [str(Path(fp8gemm.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "FP8GEMM_LIBRARY": str(_capi.library_path()),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    if device.type == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = ""
    command = [sys.executable, shutil.copy(EXAMPLES / name, tmp_path)]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert f"On {device.type}," in output
