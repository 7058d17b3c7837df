"""The commands `fp8-opt` and `fp8-run`. Outside `fp8gemm`, they start without importing PyTorch."""

import os
import sys
from pathlib import Path


def _run(name: str) -> None:
    packages = Path(__file__).resolve().parents[1]
    tool = packages / "fp8gemm/bin" / name
    if not tool.exists():  # An editable install uses the checkout's build.
        tool = Path(os.environ.get("FP8GEMM_BUILD_DIR", packages.parent / "build"), "bin", name)
    os.execv(tool, [name, *sys.argv[1:]])


def opt() -> None:
    _run("fp8-opt")


def run() -> None:
    _run("fp8-run")
