"""`python -m fp8gemm` lists, clears and fills the disk cache."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import fp8gemm
from fp8gemm import Groups, testing
from fp8gemm._cli._commands import main
from fp8gemm._core import _cache, _compiler, _devices
from support import E4M3, WEIGHTS, gaussian

# Picks the kernel of every M, runs a few, and fails if it compiles.
SERVER = """
import sys, torch, fp8gemm
from fp8gemm._core import _compiler, _kernels, _runtime

_compiler.compile_variant = None
device, target, n, k = sys.argv[1], sys.argv[2] or None, 128, 256
w = fp8gemm.Scaled(
    torch.ones(n, k, device=device).to(torch.float8_e4m3fn), torch.ones(1, 2, device=device)
)
for m in (1, 83, 300):
    x = torch.ones(m, k, dtype=torch.bfloat16, device=device)
    assert (fp8gemm.matmul(fp8gemm.quantize(x, target=target), w, target=target) == k).all()
(kernels,) = [each for key, each in _kernels._known.items() if key[0].name == "matmul"]
a, scale, out = (torch.empty(16384, columns, device="meta") for columns in (k, 2, n))
used = set()
for m in range(1, 16385):
    used.add(kernels.select(_runtime.pack((a[:m], scale[:m], w.data, w.scale, out[:m])), m)[0])
print(len(used))
"""


@pytest.fixture
def run(empty_cache, capsys):
    def command(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return command


def multiply(m=8):
    x = torch.ones(m, 128).to(E4M3)
    fp8gemm.matmul(x, torch.ones(16, 128).to(E4M3))


def test_a_filled_cache_serves_every_m_in_another_process(device, run, compilations, pytestconfig):
    output = run(f"fill 128x256 --device {device.type}")
    assert len(compilations) <= 12
    assert f"100%  {len(compilations)} kernels" in output.err
    assert f"{len(compilations)} kernels (0 stale)" in run("list").out
    target = pytestconfig.getoption("--target") or ""
    used = subprocess.check_output(
        [sys.executable, "-c", SERVER, device.type, target], cwd=Path(fp8gemm.__file__).parents[1]
    )
    assert int(used) == len(compilations) - 1  # The other one is the quantizer.


def test_the_options_match_those_of_a_call(device, run, compilations):
    options = "--epilogue swiglu --bias-dtype float32 --out-dtype float8_e4m3fn --groups ends"
    options += " --batch-invariant --constant-weights"
    run(f"fill 2x256x128 --max-m 8 --sm-limit 64 --device {device.type} {options}")
    compilations.clear()
    with fp8gemm.sm_limit(64):
        fp8gemm.matmul(
            fp8gemm.quantize(torch.ones(5, 128, dtype=torch.bfloat16, device=device)),
            gaussian((2, 256), 128, WEIGHTS, device),
            groups=Groups.ends([2, 5]),
            bias=torch.ones(2, 256, device=device),
            epilogue="swiglu",
            out_dtype=E4M3,
            batch_invariant=True,
            constant_weights=True,
        )
    assert compilations == []


def test_filling_for_a_gpu_that_is_elsewhere_and_again(run, compilations):
    for _ in range(2):
        run("fill 64x128 --max-m 8 --capability 9.0 --sm-count 132")
    assert len(compilations) == 2
    for entry in _cache.entries():
        options = _devices.gpu_options(90, 132, None)
        assert _cache.DiskCache(entry.label.source, options).read(1) == entry.artifact


def test_filling_more_than_the_cache_holds_fails(run, empty_cache, monkeypatch):
    run("fill 64x128 --max-m 1 --device cpu")
    sizes = [path.stat().st_size for path in empty_cache.rglob("*.kernel")]
    run("clear")
    monkeypatch.setenv("FP8GEMM_CACHE_MAX_SIZE", str(sum(sizes) - 1))
    assert "FP8GEMM_CACHE_MAX_SIZE" in run("fill 64x128 --max-m 1 --device cpu", status=1).err


def test_list(run):
    multiply(8)
    multiply(2**15)
    listing = run("list").out
    assert "matmul, PTX for sm_90a with 132 SMs\n  ?x128xf8E4M3FN, 16x128xf8E4M3FN" in listing
    small_end, large_begin = map(int, re.search(r"M: 0-(\d+), (\d+)", listing).groups())
    assert 8 <= small_end < large_begin <= 2**15
    assert "fp8gemm.matmul %a, %b" in run("list --source").out


def test_clear_removes_only_kernels(run, empty_cache, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_cache, "_library_identity", lambda: "an older build")
        multiply()
    fp8gemm.quantize(torch.ones(8, 128))
    others = [empty_cache / "notes.txt", empty_cache / "venv/lib/1.kernel"]
    others[1].parent.mkdir(parents=True)
    for path in others:
        path.touch()
    assert "2 kernels (1 stale)" in run("list").out
    run("clear --stale")
    assert "1 kernels (0 stale)" in run("list").out
    run("clear")
    assert sorted(path for path in empty_cache.rglob("*") if path.is_file()) == others


def test_a_folder_that_cannot_be_written_is_an_error(run, empty_cache):
    empty_cache.touch()
    assert "cannot write" in run("fill 64x128 --max-m 1 --device cpu", status=1).err


@pytest.mark.parametrize(
    ("options", "words"),
    [("--epilogue tanh", "must be one of"), ("--capability 9.0", "together")],
)
def test_bad_options(run, options, words):
    assert words in run(f"fill 64x128 {options}", status=1).err


@pytest.mark.parametrize("line", ["fill 64", "fill 0x64", "fill 64x64 --a-block 3x3", ""])
def test_bad_syntax(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert "error:" in capsys.readouterr().err


@pytest.fixture
def no_ptxas(monkeypatch):
    def fail(target):
        raise RuntimeError("cannot find ptxas")

    monkeypatch.setattr(_compiler, "find_assembler", fail)


def test_without_ptxas_a_gpu_gets_ptx(run, no_ptxas):
    run("fill 64x128 --max-m 1 --capability 9.0 --sm-count 132")
    assert "matmul, PTX for 9.0" in run("list").out


@pytest.mark.gpu
def test_the_driver_compiles_ptx(run, no_ptxas):
    a = fp8gemm.quantize(torch.randn(300, 512, device="cuda"))
    b = gaussian(576, 512, WEIGHTS, "cuda")
    error = testing.relative_error(fp8gemm.matmul(a, b), testing.reference(a, b))
    assert error <= testing.tolerance(torch.bfloat16)
    assert "cubin" not in run("list").out
