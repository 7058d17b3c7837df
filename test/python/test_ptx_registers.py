"""No path through a kernel reads a register before writing it.

ptxas 13.0 takes a register with a single assignment to have a single value. If a loop copies such a
register before assigning it, later uses of the copy may get the new value. The simulator runs the
PTX as written, and so cannot show that.
"""

import contextlib
import re

import pytest
import torch

import randomized
from cases import CPU, Case, layer
from fp8gemm import nn
from fp8gemm._core._kernels import Kernels
from fp8gemm._ops import _plans
from support import TOKENS, WEIGHTS

REGISTER = re.compile(r"%(?:r|rs|rd|p)\d+")
STATEMENT = re.compile(r"(\$\w+):|(@!?%p\d+ )?\s*([a-z][\w.:]*)\s*([^;]*);")
FIRST_OPERAND = re.compile(r"\{.*?\}|[^,]*", re.DOTALL)
ONLY_READS = re.compile(r"bar|nanosleep|tcgen05\.(dealloc|st)")


def split_into_blocks(body):
    """Each has its name, what it reads first, what it surely writes, and where it may go."""
    blocks = [("entry", set(), set(), [])]
    for label, guard, opcode, operands in STATEMENT.findall(body):
        _, reads, writes, successors = blocks[-1]
        first = FIRST_OPERAND.match(operands)[0]
        result = "" if first.startswith("[") or ONLY_READS.match(opcode) else first
        reads |= set(REGISTER.findall(guard + operands.removeprefix(result))) - writes
        if not guard:
            writes.update(REGISTER.findall(result))
        if opcode.startswith("bra"):
            successors.append(operands)
        ends = opcode.startswith(("bra", "ret", "exit", "trap"))
        if label or ends:
            name = label or len(blocks)
            if label or guard:
                successors.append(name)
            blocks.append((name, set(), set(), []))
    return blocks


def read_before_written(ptx):
    found = set()
    for kernel in re.sub(r"//.*|\.(reg|pragma) .*?;", "", ptx).split(".entry")[1:]:
        blocks = split_into_blocks(kernel[kernel.index("{") :])
        live, before = {name: set() for name, *_ in blocks}, None
        while live != before:
            before = live.copy()
            for name, reads, writes, successors in reversed(blocks):
                live[name] = reads | (set().union(*(live[each] for each in successors)) - writes)
        found |= live["entry"]
    return found


def test_a_copy_from_the_previous_iteration_is_noticed():
    loop = """$L: mov.b32 %r2, %r1; add.s32 %r1, %r3, 1; st.global.b32 [%rd1], %r2;
              setp.eq.b32 %p1, %r1, 0; @%p1 bra $L; ret; }"""
    start = ".entry k() { mov.b32 %r3, 0; mov.b64 %rd1, 0;"
    assert read_before_written(start + loop) == {"%r1"}
    assert not read_before_written(start + "mov.b32 %r1, 0;" + loop)


def ptx_of(case):
    return case.kernels().build(case.m).image.decode()


@pytest.mark.hopper
@pytest.mark.parametrize("tile", ["[64, 32]", "[128, 256]"])
def test_deferred_stores(tile):
    schedule = f"#fp8gemm.schedule<tile = {tile}, hold_stores = true>"
    case = Case(layer(TOKENS, WEIGHTS, 330, 640, schedule=schedule), 140)
    assert not read_before_written(ptx_of(case))


@pytest.mark.parametrize("width", [128, 200])
def test_training_kernels(monkeypatch, width):
    images, select = set(), Kernels.select

    def note(kernels, arguments, m):
        images.add(kernels.build(m).image.decode())
        return select(kernels, arguments, m)

    monkeypatch.setattr(Kernels, "select", note)
    monkeypatch.setattr(_plans, "repeat", lambda *_: None)
    layer = nn.Experts(3, width + 16, width, bias=True, dtype=torch.bfloat16)
    x = torch.randn(300, width + 16, dtype=torch.bfloat16, requires_grad=True)
    layer(x, torch.randint(3, (300, 2)), torch.rand(300, 2, requires_grad=True)).sum().backward()
    assert sum("quantize_both_ways" in image for image in images) == 3
    assert not read_before_written("".join(images))


@pytest.mark.parametrize("first", range(0, 100, 20))
def test_random_kernels(first):
    found = {}
    for number in range(first, first + 20):
        case = randomized.make_case(
            number * randomized.CASES_PER_KERNEL, CPU, randomized.targets_for(CPU)
        )
        with contextlib.suppress(ValueError):  # test_randomized.py checks the refusals.
            found[case.seed] = read_before_written(ptx_of(case))
    assert len(found) >= 15
    assert {seed: registers for seed, registers in found.items() if registers} == {}
