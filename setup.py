"""Installs a CMake build into the wheel. All else is in pyproject.toml.

FP8GEMM_BUILD_DIR   a CMake build folder to use, or to go on with, instead of a temporary one
FP8GEMM_JOBS        how many jobs to run at once, instead of one for each core
CMAKE_ARGS          more options for a new build folder, such as -DMLIR_DIR=...
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py
from setuptools.errors import SetupError

ROOT = Path(__file__).resolve().parent
TARGETS = ("fp8gemm-runtime", "fp8-opt", "fp8-run")
COMPONENTS = ("Runtime", "CAPI", "Tools")
REQUIREMENTS = """\
Building fp8gemm from source needs CMake, a C++ compiler, and LLVM 22 with MLIR; a wheel needs none.
On Debian 12:
    apt-get install cmake ninja-build clang-22 lld-22 llvm-22-dev libmlir-22-dev mlir-22-tools \\
        libzstd-dev nlohmann-json3-dev zlib1g-dev
For an LLVM elsewhere, set CMAKE_ARGS=-DMLIR_DIR=<prefix>/lib/cmake/mlir"""


def configure(folder: Path) -> None:
    options = ["-DFP8GEMM_BUILD_TESTS=OFF"]
    if shutil.which("ninja"):
        options.append("-GNinja")
    # Clang compiles this several times as fast as GCC does.
    if "CXX" not in os.environ and shutil.which("clang++-22"):
        options += ["-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_CXX_COMPILER=clang++-22"]
        if shutil.which("ld.lld-22"):
            options.append("-DCMAKE_SHARED_LINKER_FLAGS=-fuse-ld=lld")
    options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
    if subprocess.run(["cmake", "-S", ROOT, "-B", folder, *options], check=False).returncode:
        raise SetupError(f"CMake failed, as it says above.\n{REQUIREMENTS}")


def install(folder: Path, destination: Path) -> None:
    if not shutil.which("cmake"):
        raise SetupError(f"cmake is not on PATH.\n{REQUIREMENTS}")
    if not any((folder / name).is_file() for name in ("build.ninja", "Makefile")):
        configure(folder)
    jobs = os.environ.get("FP8GEMM_JOBS") or str(len(os.sched_getaffinity(0)))
    subprocess.run(["cmake", "--build", folder, "-j", jobs, "--target", *TARGETS], check=True)
    for component in COMPONENTS:
        options = ["--strip", "--prefix", destination, "--component", component]
        subprocess.run(["cmake", "--install", folder, *options], check=True)
    # The plugin works only with the libMLIR.so that it was built against.
    for path in list(destination.glob("lib/**/*[Pp]lugin*")):
        path.unlink()


class BuildWithLibrary(build_py):
    def run(self) -> None:
        super().run()
        # An editable install finds the library in the checkout's build folder.
        if not self.editable_mode:
            folder = os.environ.get("FP8GEMM_BUILD_DIR") or Path(self.build_lib).parent / "cmake"
            install(Path(folder).resolve(), Path(self.build_lib, "fp8gemm"))


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        """The platform is the oldest glibc that has every symbol that the libraries use."""
        platform = super().get_tag()[2]
        versions = [
            int(minor)
            for path in Path(self.get_finalized_command("build").build_lib).glob("*/lib/*.so")
            for minor in re.findall(rb"\0GLIBC_2\.(\d+)", path.read_bytes())
        ]
        if versions:
            platform = re.sub("^linux", f"manylinux_2_{max(versions)}", platform)
        return "py3", "none", platform


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


# By default setuptools would work in build/, which is CMake's, and pack what it left there before.
with tempfile.TemporaryDirectory() as scratch:
    setup(
        cmdclass={"build_py": BuildWithLibrary, "bdist_wheel": WheelForAnyPython},
        distclass=NativeDistribution,
        options={"build": {"build_base": scratch}},
    )
