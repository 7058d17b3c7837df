"""pip installs the package from a wheel and from git, and it then works outside the checkout.

Both take the library from the finished build in FP8GEMM_BUILD_DIR, which utils/test.sh sets.
"""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = ("python", "cmake", "include", "lib", "tools")
FILES = ("CMakeLists.txt", "LICENSE", "MANIFEST.in", "README.md", "pyproject.toml", "setup.py")
MAX_WHEEL_BYTES = 30_000_000

# Each brings an LLVM of its own, and here both compile before and after the other.
WITH_TRITON = """
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def store(pointer, value: tl.constexpr):
    tl.store(pointer, value)

def compile_with_triton(value):
    source = triton.compiler.ASTSource(
        store, {{"pointer": "*fp32", "value": "constexpr"}}, {{"value": value}}
    )
    assert "st.global" in triton.compile(source, GPUTarget("cuda", 90, 32)).asm["ptx"]

compile_with_triton(1.0)
{example}
compile_with_triton(2.0)
"""
CHECK = """
from fp8gemm._core import _capi
from fp8gemm import testing
expected = testing.reference(a, b, epilogue="gelu")
assert testing.relative_error(y, expected) <= testing.tolerance(y.dtype)
print(_capi.library_path())
"""

pytestmark = pytest.mark.skipif(
    "FP8GEMM_BUILD_DIR" not in os.environ, reason="needs FP8GEMM_BUILD_DIR, a finished build"
)


def pip(*arguments, check=True, **variables):
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments, "--no-deps"]
    environment = os.environ | variables
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert not (check and result.returncode), result.stdout + result.stderr
    return result


@pytest.fixture
def sources(tmp_path):
    """A copy of the working tree, since a clone would lack what is not committed."""
    copy = tmp_path / "sources"
    for name in SOURCES:
        ignore = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / name, copy / name, ignore=ignore)
    for name in FILES:
        shutil.copy(ROOT / name, copy)
    return copy


def run_readme_example(folder, template="{example}"):
    """With no tool on the path, and so neither LLVM nor nvcc."""
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    (folder / "example.py").write_text(template.format(example=example + CHECK))
    environment = {
        "HOME": str(folder),
        "PATH": "",
        "PYTHONPATH": str(folder / "site"),
        "CUDA_VISIBLE_DEVICES": "",
    }
    output = subprocess.check_output([sys.executable, "example.py"], cwd=folder, env=environment)
    assert Path(output.decode().strip()) == folder / "site/fp8gemm/lib/libfp8gemm.so"


def run_tools(folder):
    shutil.copy(ROOT / "examples/dense.mlir", folder)
    environment = os.environ | {"PYTHONPATH": str(folder / "site"), "FP8GEMM_BUILD_DIR": ""}

    def run(tool, *flags):
        command = [folder / "site/bin" / tool, "dense.mlir", *flags]
        return subprocess.check_output(command, cwd=folder, env=environment, text=True)

    run("fp8-opt", "--only-m=1", "--emit=cubin", "-o", "dense.cubin")
    assert (folder / "dense.cubin").read_bytes().startswith(b"\x7fELF")
    assert "correct" in run("fp8-run", "--device=sim", "--m=2")


def test_a_wheel(sources, tmp_path):
    pip("wheel", sources, "--wheel-dir", tmp_path)
    (wheel,) = tmp_path.glob("fp8gemm-*-py3-none-manylinux_*.whl")
    assert wheel.stat().st_size <= MAX_WHEEL_BYTES
    with zipfile.ZipFile(wheel) as archive:
        assert "fp8gemm/py.typed" in archive.namelist()
    report = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", wheel], text=True)
    tag = re.search(
        r'consistent with the following platform tag: "(\w+)"', " ".join(report.split())
    )[1]
    assert wheel.stem.endswith(tag)
    assert int(tag.split("_")[2]) <= 34

    pip("install", wheel, "--target", tmp_path / "site")
    libraries = subprocess.check_output(
        ["ldd", tmp_path / "site/fp8gemm/lib/libfp8gemm.so"], text=True
    )
    assert not re.search(r"lib(LLVM|MLIR|cuda|torch|python)", libraries)
    run_readme_example(tmp_path, WITH_TRITON)
    run_tools(tmp_path)

    project = shutil.copytree(ROOT / "examples/c-ahead-of-time", tmp_path / "project")
    prefix = f"-DCMAKE_PREFIX_PATH={tmp_path}/site/fp8gemm"
    for command in (
        ["cmake", "-B", "build", prefix],
        ["cmake", "--build", "build"],
        ["ctest", "--test-dir", "build", "--no-tests=error"],
    ):
        subprocess.run(command, cwd=project, check=True)


def test_a_git_url(sources, tmp_path):
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run(["git", *arguments], cwd=sources, check=True, capture_output=True)
    pip("install", f"git+{sources.as_uri()}", "--target", tmp_path / "site")
    run_readme_example(tmp_path)
    run_tools(tmp_path)


def test_a_missing_llvm_is_explained(sources, tmp_path):
    result = pip(
        *("wheel", sources, "--wheel-dir", tmp_path),
        check=False,
        FP8GEMM_BUILD_DIR="",
        CMAKE_ARGS="-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON",
    )
    assert result.returncode != 0
    assert "needs CMake, a C++ compiler, and LLVM 22" in result.stdout + result.stderr
