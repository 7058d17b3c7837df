"""Each pass, alone, on valid IR of a level that it does not expect."""

import re
import subprocess

import pytest

from upstream import BUILD, ROOT

EXAMPLES = ROOT / "examples"
PIPELINE = "--fp8gemm-lower-to-nvvm=target={} only-m=64"


def optimize(text, *flags):
    tool = BUILD / "bin/fp8-opt"
    return subprocess.run([tool, *flags], input=text, capture_output=True, text=True, timeout=120)


def find_fault(name, level):
    result = optimize(level, f"--{name}")
    if result.returncode == 0:
        return None
    error = re.search("error: .*", result.stderr)
    if result.returncode != 1 or not error:
        return f"exit status {result.returncode}"
    # An error that goes away with the verifier is not the pass's own.
    if optimize(level, f"--{name}", "--verify-each=false").returncode != 1:
        return f"invalid IR: {error[0]}"
    return None


@pytest.mark.parametrize(
    ("example", "target"),
    [
        ("swiglu", "sm_90a"),
        ("sparse_e8m0", "sm_100a"),
        ("bf16_activations", "sm_100a"),
        ("mxfp4", "sm_90a"),
        ("softmax", "sm_89"),
    ],
)
def test_a_pass_reports_an_error_or_gives_valid_ir(example, target):
    source = (EXAMPLES / f"{example}.mlir").read_text()
    dump = optimize(source, PIPELINE.format(target), "--mlir-print-ir-after-all").stderr
    _, *parts = re.split(r"// -----// IR Dump After \w+ \((\S+)\) //----- //\n", dump)
    passes = list(dict.fromkeys(parts[::2]))
    # A remark follows the IR of the pass before the one that made it.
    levels = list(dict.fromkeys(text.partition("<stdin>:")[0] for text in parts[1::2]))
    assert len(passes) > 20
    assert len(levels) > 10

    for level in levels:
        assert optimize(level).returncode == 0

    faults = [
        f"{name} on level {index}: {fault}"
        for name in [*passes, "fp8gemm-lower-to-linalg"]
        for index, level in enumerate(levels)
        if (fault := find_fault(name, level))
    ]
    assert not faults, "\n".join(faults)
