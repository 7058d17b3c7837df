"""How the package finds its library and ptxas."""

import os
import shutil
import subprocess
import sys
import types
from importlib.machinery import ModuleSpec
from pathlib import Path

import pytest
import torch

import fp8gemm
from fp8gemm._core import _capi, _compiler
from fp8gemm._core._problem import Format, Problem
from support import E4M3
from upstream import BUILD

IMPORTER = """
import torch, fp8gemm
assert not torch.cuda.is_initialized()
assert "libfp8gemm" not in open("/proc/self/maps").read()
x = torch.zeros(8, 128, dtype=torch.float8_e4m3fn)
try:
    fp8gemm.matmul(x, x)
except RuntimeError as error:
    print(error)
"""


def test_importing_loads_nothing_and_a_missing_library_is_named(tmp_path):
    missing = tmp_path / "libfp8gemm.so"
    output = subprocess.check_output(
        [sys.executable, "-c", IMPORTER],
        cwd=Path(fp8gemm.__file__).parent.parent,
        env=os.environ | {"FP8GEMM_LIBRARY": str(missing)},
        text=True,
    )
    assert f"library is not at {missing}" in output


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """Hides every ptxas from the compiler, and gives the path of the one in a stand-in wheel."""
    identity = _compiler.find_assembler("sm_90a").identity
    ptxas = next(Path(word) for word in identity.split() if Path(word).name == "ptxas")
    path = tmp_path / "nvidia/cu13/bin/ptxas"
    path.parent.mkdir(parents=True)
    shutil.copy(ptxas, path)

    namespace = types.ModuleType("nvidia")
    namespace.__spec__ = ModuleSpec("nvidia", None)
    namespace.__spec__.submodule_search_locations = [str(tmp_path / "nvidia")]
    monkeypatch.setitem(sys.modules, "nvidia", namespace)

    identify = _compiler._identify_assembler
    monkeypatch.setattr(
        _compiler,
        "_identify_assembler",
        lambda target, path: identify(target, path or tmp_path / "nowhere/ptxas"),
    )
    _compiler.find_assembler.cache_clear()
    yield path
    _compiler.find_assembler.cache_clear()


def compile_to_cubin():
    source = Problem(Format(E4M3), Format(E4M3), 128, 128, torch.bfloat16).to_mlir()
    return _compiler.compile_variant(source, _compiler.Options("9.0", _capi.CUBIN, 132), m=8)


def test_ptxas_comes_from_the_wheel_when_there_is_no_other(wheel):
    assert compile_to_cubin().image.startswith(b"\x7fELF")
    assert str(wheel) in _compiler.find_assembler("9.0").identity


def test_no_ptxas_at_all(wheel):
    wheel.unlink()
    with pytest.raises(RuntimeError, match="ptxas"):
        compile_to_cubin()


# The compiler's own search finds nothing, so that only the stand-in wheels count.
CHOOSER = """
import sys, types
from importlib.machinery import ModuleSpec
from pathlib import Path

sys.path.insert(0, sys.argv[1])
sys.modules["nvidia"] = types.ModuleType("nvidia")
sys.modules["nvidia"].__spec__ = ModuleSpec("nvidia", None)
sys.modules["nvidia"].__spec__.submodule_search_locations = ["."]
from fp8gemm._core import _compiler

identify = _compiler._identify_assembler
_compiler._identify_assembler = lambda target, path: identify(target, path or Path("nowhere"))
print(_compiler.has_assembler("9.0") and _compiler.find_assembler("9.0").path.parts[0])
"""


@pytest.mark.parametrize(
    ("driver", "wheels", "chosen"),
    [
        (13000, {"cu13": "13.0", "cuda_nvcc": "12.9"}, "cu13"),
        (13000, {"cuda_nvcc": "12.9"}, "cuda_nvcc"),
        (12040, {"cu13": "13.0", "cuda_nvcc": "12.9"}, "cuda_nvcc"),
        (12040, {"cu13": "13.0"}, "False"),
    ],
)
def test_the_wheel_fits_the_driver_or_is_not_used(driver, wheels, chosen, tmp_path):
    for wheel, version in wheels.items():
        ptxas = tmp_path / wheel / "bin/ptxas"
        ptxas.parent.mkdir(parents=True)
        ptxas.write_text(f"#!/bin/sh\necho release {version}\n")
        ptxas.chmod(0o755)
    fake = {
        "LD_LIBRARY_PATH": str(BUILD / "test/unit/Runtime/FakeDriver"),
        "FAKE_CUDA_VERSION": str(driver),
    }
    command = [sys.executable, "-c", CHOOSER, Path(fp8gemm.__file__).parents[1]]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | fake, text=True)
    assert output.strip() == chosen
