"""The first randomized tests, and proof that they can fail. `run_randomized.py` runs others."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import fp8gemm
import randomized
from cases import CPU, Case, Fusion, RefusedError, layer, schedules_for
from fp8gemm._core import _runtime
from fp8gemm._core._problem import Grouping
from support import E4M3, GUARD_BYTES, TOKENS, WEIGHTS, bits

SHARDS, SHARD = 40, 32


@pytest.mark.filterwarnings("ignore:(?s).*a kernel will be slow")
@pytest.mark.parametrize("first", range(0, SHARDS * SHARD, SHARD))
def test_each_case_is_right_or_refused(device, first, pytestconfig):
    target = pytestconfig.getoption("--target")
    targets, refused = (target,) if target else randomized.targets_for(device), 0
    for seed in range(first, first + SHARD):
        case = randomized.make_case(seed, device, targets)
        print(case)
        try:
            case.run(device)
        except RefusedError as error:
            print(error)
            refused += 1
    assert refused <= SHARD // 4


def test_those_cases_meet_every_feature_on_every_family_of_targets():
    targets = randomized.targets_for(CPU)
    count = SHARDS * SHARD // randomized.CASES_PER_KERNEL
    cases = [randomized.make_unscheduled(number, targets) for number in range(count)]
    assert {case.target for case in cases} == set(targets)
    assert {case.fusion.ending for case in cases} == set(randomized.ENDINGS)
    for target in ["sm_90a", *randomized.MAIN_TARGETS]:
        problems = [case.problem for case in cases if case.target == target]
        operands = [form for problem in problems for form in (problem.a, problem.b)]
        assert {each.grouping.kind for each in problems if each.grouping} == set(randomized.KINDS)
        assert {form.scale_layout for form in operands} == set(randomized.LAYOUTS)
        assert len({(form.dtype, form.sparse) for form in operands}) == 8
        assert any(each.result_scale_dtype for each in problems)


def test_every_field_of_a_schedule_is_varied():
    rng, candidates = random.Random(0), schedules_for(DENSE.problem, 64)
    varied = " ".join(randomized.vary_schedule(rng, candidates[0], candidates) for _ in range(200))
    for name in re.findall(r"(\w+) = ", candidates[0]):
        assert len(set(re.findall(rf"\b{name} = (\[.*?\]|\w+)", varied))) > 1, name


DENSE = Case(layer(TOKENS, WEIGHTS, 64, 256, torch.float32), 5)
GROUPED = Case(DENSE.problem._replace(grouping=Grouping("counts", 2)), 5, group_sizes=(1, 2))
SILU = Case(DENSE.problem, 5, fusion=Fusion(ending=("silu",)))
QUANTIZED = SILU.with_problem(
    result_dtype=E4M3, result_block=(1, 32), result_scale_dtype=torch.float32
)


def before(tensor):
    return bits(tensor).as_strided((1,), (1,), tensor.storage_offset() - 1)


@pytest.mark.parametrize(
    ("case", "damage", "words"),
    [
        (DENSE, lambda a, out: bits(out)[4, 63].add_(1), "1 of 320 elements"),
        (DENSE, lambda a, out: out[0, 0].fill_(torch.nan), "1 of 320 elements"),
        (DENSE, lambda a, out: before(out).zero_(), "around the result"),
        (DENSE, lambda a, out: before(a.scale).zero_(), "around a's scales"),
        (DENSE, lambda a, out: bits(a.data)[0, 0].add_(1), "around a"),
        (GROUPED, lambda a, out: out[3, 0].zero_(), "around the result"),
        (SILU, lambda a, out: out.mul_(1.0001), "elements are wrong"),
        (QUANTIZED, lambda a, out: out.scale.mul_(1.0001), "scales are wrong"),
        (QUANTIZED, lambda a, out: bits(out.data)[0].add_(1), "quantized elements"),
    ],
)
def test_a_fault_is_noticed(monkeypatch, case, damage, words):
    case.run(CPU)
    matmul = fp8gemm.matmul

    def faulty(a, b, *, out, **options):
        damage(a, matmul(a, b, out=out, **options))
        return out

    monkeypatch.setattr(fp8gemm, "matmul", faulty)
    with pytest.raises(AssertionError, match=words):
        case.run(CPU)


def test_a_write_past_the_workspace_is_noticed(monkeypatch, empty_cache):
    launch = _runtime.Function.launch

    def faulty(function, arguments, workspace, stream):
        launch(function, arguments, workspace, stream)
        workspace.as_strided((1,), (1,), GUARD_BYTES + len(workspace)).zero_()

    monkeypatch.setattr(_runtime.Function, "launch", faulty)
    with pytest.raises(AssertionError, match="around the workspace"):
        Case(DENSE.problem._replace(n=2100), 5, fusion=Fusion(ending=("softmax",))).run(CPU)


def test_only_known_errors_are_refusals():
    with pytest.raises(RefusedError, match="illegal schedule"):
        DENSE.with_problem(schedule="#fp8gemm.schedule<tile = [8, 8]>").run(CPU)
    with pytest.raises(ValueError, match="no field"):
        DENSE.with_problem(schedule="#fp8gemm.schedule<tiles = 1>").run(CPU)


def test_the_script_counts_cases_and_names_those_that_fail():
    script = [sys.executable, Path(__file__).with_name("run_randomized.py"), "2", "18", "--jobs=2"]
    result = subprocess.run(
        [*script, "--target=sm_90a", "--target=sm_1"], capture_output=True, text=True, timeout=300
    )
    seeds = range(2, 18)
    numbers = (seed // randomized.CASES_PER_KERNEL for seed in seeds)
    targets = [randomized.make_unscheduled(number, ("sm_90a", "sm_1")).target for number in numbers]
    failing = [str(seed) for seed, target in zip(seeds, targets, strict=True) if target == "sm_1"]
    assert 0 < len(failing) < len(seeds)
    assert result.returncode == 1
    assert re.search(rf"16 cases of [1-9] .* refused, {len(failing)} failed", result.stdout)
    assert result.stdout.endswith(f"failing seeds: {' '.join(failing)}\n")
