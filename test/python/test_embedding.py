"""A compiled MLIR program launches a whole function in its caller's memory."""

import subprocess
import sys

import upstream
from upstream import BUILD, ROOT


@upstream.required
def test_the_mlp_on_a_stream_gives_the_bits_of_the_python_api(tmp_path):
    tools, example, library = (
        upstream.llvm_prefix() / "bin",
        ROOT / "examples/mlp",
        tmp_path / "libmlp.so",
    )
    text = upstream.fp8_opt((example / "on_stream.mlir").read_text(), "--fp8gemm-lower-to-runtime")
    passes = "--expand-strided-metadata", "--gpu-to-llvm", "--reconcile-unrealized-casts"
    text = upstream.pipe(text, tools / "mlir-opt", *passes)
    text = upstream.pipe(text, tools / "mlir-translate", "--mlir-to-llvmir")
    link = f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lfp8gemm-runtime"
    upstream.pipe(text, tools / "clang", "-xir", "-", "-shared", "-fPIC", "-o", library, *link)
    output = subprocess.check_output([sys.executable, example / "on_stream.py", library], text=True)
    assert "the results are equal" in output
