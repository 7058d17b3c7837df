"""Bytecode as input: whole, damaged and past the limits."""

import ctypes
import subprocess

import pytest

from fp8gemm import _capi, _compiler
from fp8gemm._compiler import Options
from upstream import BUILD, ROOT, llvm_prefix, required

FP8_OPT = BUILD / "bin/fp8-opt"
pytestmark = pytest.mark.skipif(not FP8_OPT.exists(), reason="needs fp8-opt")


def run(data, *flags, tool=FP8_OPT):
    return subprocess.run([tool, *flags], input=data, capture_output=True, timeout=120, check=False)


def output(data, *flags, tool=FP8_OPT):
    result = run(data, *flags, tool=tool)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def dense():
    return output((ROOT / "examples/dense.mlir").read_bytes(), "--emit-bytecode")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.mlir")), ids=lambda path: path.stem)
def test_an_example_reads_back_the_same_with_its_locations(path):
    text, flag = path.read_bytes(), "--mlir-print-debuginfo"
    assert output(output(text, "--emit-bytecode"), flag) == output(text, flag)


def test_flags_for_the_output_do_not_change_the_input():
    text = b"""
        module attributes {a.list = dense<[1, 2]> : tensor<2xi8>,
                           a.blob = dense_resource<blob> : tensor<2xi8>} { module {} }
        {-# dialect_resources: {builtin: {blob: "0x010000000304"}} #-}"""
    bytecode = output(text, "--emit-bytecode")
    flags = [
        "--mlir-elide-elementsattrs-if-larger=1",
        "--mlir-elide-resource-strings-if-larger=1",
        "--mlir-print-skip-regions",
    ]
    assert output(output(bytecode, "--emit-bytecode", *flags)) == output(text)


def test_no_damaged_byte_crashes_or_hangs(dense):
    errors = []
    for position in range(4, len(dense)):
        damaged = bytearray(dense)
        damaged[position] ^= 2
        result = run(damaged)
        assert result.returncode == int(b"error" in result.stderr), position
        errors.append(result.stderr)
    # Some must have been too much for MLIR's reader, or this would prove nothing.
    assert any(b"it is damaged, or nests too deep" in error for error in errors)


def test_bytecode_that_is_cut_short_is_refused(dense):
    for size in range(4, len(dense), 37):
        result = run(dense[:size])
        assert result.returncode == 1
        assert b"cannot read the bytecode in '<stdin>'" in result.stderr


@required
def test_the_limits_apply_to_its_text():
    text = b"module attributes {a.b = " + b"[" * 300 + b"]" * 300 + b"} {}"
    result = run(output(text, "--emit-bytecode", tool=llvm_prefix() / "bin/mlir-opt"))
    assert result.returncode == 1
    assert b"in the bytecode's text, line 3 nests brackets more than 256 deep" in result.stderr


def test_only_a_whole_program_may_be_large():
    weights = bytes(range(256)).hex().encode() * 2048
    text = b'module attributes {a.b = dense<"0x%s"> : tensor<524288xi8>} {}' % weights
    bytecode = output(text, "--emit-bytecode")
    assert output(bytecode) == output(text)
    result = run(bytecode, "--emit=ptx")
    assert result.returncode == 1
    assert b"bytecode to compile may have at most 512 KiB" in result.stderr


@required
@pytest.mark.parametrize(
    ("depth", "message"), [(250, b""), (6000, b"it is damaged, or nests too deep")]
)
def test_the_reader_is_stopped_only_far_past_the_limit(depth, message):
    aliases = b"".join(b"#a%d = [#a%d]\n" % (i + 1, i) for i in range(depth))
    text = b"#a0 = []\n%smodule attributes {a.b = #a%d} {}" % (aliases, depth)
    result = run(output(text, "--emit-bytecode", tool=llvm_prefix() / "bin/mlir-opt"))
    assert result.returncode == int(bool(message))
    assert message in result.stderr


def test_the_library_takes_only_text(dense):
    source, options = _capi.Bytes.borrow(dense), _compiler._to_c(Options("sm_90a", _capi.PTX, 0), 1)
    artifact = ctypes.c_void_p()
    with pytest.raises(ValueError, match="must be text, not bytecode"):
        _compiler._call(options, lambda: _capi.library().fp8gemmCompile(source, options, artifact))
