"""The benchmark's logic, with the simulator for a GPU and a stand-in for its clock."""

import csv
import itertools
import os
import sys
import types
import warnings
from pathlib import Path

import pytest
import torch

from bench import __main__ as runner
from bench import (
    cases,
    compile_time,
    contenders,
    defaults,
    fused,
    layouts,
    matmul,
    operands,
    sparse,
    sustained,
    sweep,
    tables,
    work,
)
from bench.race import Outcome, race
from bench.results import Result
from bench.scores import scores
from bench.suites import SUITES, Comparison
from bench.sweep_log import SweepLog, Trial
from fp8gemm import Groups, Scaled, testing
from fp8gemm._cli import _timing as timing
from fp8gemm._core import _compiler
from support import TOKENS, WEIGHTS

CPU = torch.device("cpu")
SMALL = cases.Case("mid", "small", 40, 256, 256)
GROUPED = {
    "moe-small": cases.Case("moe-small", "small", 70, 128, 512, (33, 0, 32, 5)),
    "moe-masked": cases.Case("moe-masked", "small", 40, 128, 256, (33, 0, 40)),
    "moe-wgrad": cases.Case("moe-wgrad", "small", 64, 128, 384, (128, 0, 256)),
}
FUSED = {
    "bias-gelu": cases.Case("bias-gelu", "small", 40, 256, 256),
    "residual": cases.Case("residual", "small", 40, 256, 256),
    "moe-swiglu": cases.Case("moe-swiglu", "small", 70, 512, 256, (33, 0, 32, 5)),
    "softmax": cases.Case("softmax", "small", 40, 320, 128),
    "int8": cases.Case("int8", "small", 40, 256, 256),
}
SPARSE = [cases.Case(suite, "small", 40, 256, 256) for suite in ("sparse", "sparse-blockwise")]
COMPARISONS = {each.name: each for suite in SUITES.values() for each in suite}


class FakeGraph:
    """Runs its first call once, and says that a launch takes 50 µs."""

    def __init__(self, calls, launches):
        self.launches = launches
        calls[0]()

    def replay(self):
        return types.SimpleNamespace(us_per_launch=lambda: 50.0)


@pytest.fixture
def fake_gpu(monkeypatch):
    monkeypatch.setattr(work, "MAX_INPUT_SETS", 2)
    monkeypatch.setattr(timing, "IDLE_SECONDS", 0)
    monkeypatch.setattr(timing, "Graph", FakeGraph)
    monkeypatch.setattr(timing, "open_gpu", lambda: CPU)
    monkeypatch.setattr(timing, "gpu_is_lost", lambda: False)
    monkeypatch.setattr(timing, "allocated_bytes", lambda _: 1_500_000)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Simulator")


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_quantize_suite_checks_its_contenders(fake_gpu, empty_cache, compilations):
    quantize = COMPARISONS["quantize"].work
    quantize.kernels(SMALL, CPU, None).build(SMALL.m)
    entrants = {"ours": contenders.ours, "zeros": lambda _, x: work.Call(list, lambda: 0 * x)}
    outcomes = race(entrants, work.Inputs(quantize, SMALL, CPU), rounds=2, idle_seconds=0)
    assert (outcomes["ours"].failure, outcomes["zeros"].failure[:12]) == ("", "wrong result")
    assert len(compilations) == 1


def test_every_suite_has_cases():
    assert set(SUITES) <= {case.suite for case in cases.load_cases()}


@pytest.mark.parametrize(("n", "sets"), [(576, 49), (16, 64), (32768, 1)])
def test_input_sets_exceed_200_mb(monkeypatch, n, sets):
    tiny = COMPARISONS["mid"].work.make_input_set(SMALL, CPU)
    monkeypatch.setattr(matmul.Matmul, "make_input_set", lambda *_: tiny)
    inputs = work.Inputs(COMPARISONS["mid"].work, cases.Case("mid", "", 1, n, 7168), CPU)
    assert len(inputs.sets) == sets


def test_a_graph_lasts_2_ms(fake_gpu):
    assert timing.capture([lambda: None]).launches == 40


def test_the_first_round_is_dropped():
    def graph(*times):
        replays = (types.SimpleNamespace(us_per_launch=lambda us=us: us) for us in times)
        return types.SimpleNamespace(replay=lambda: next(replays))

    assert timing.measure([graph(99, 1, 2, 9), graph(0, 5, 7, 6)], 4, idle_seconds=0) == [2, 6]


@pytest.mark.parametrize("name", ["mid", "wgrad-accumulate"])
def test_wrong_and_broken_contenders_are_reported_and_not_timed(fake_gpu, name):
    def broken(*_):
        raise OSError("no such\nlibrary")

    entrants = {"broken": broken, "idle": lambda _, inputs: work.Call(list, lambda: inputs.out)}
    inputs = work.Inputs(COMPARISONS[name].work, SMALL, CPU)
    outcomes = race(entrants | {"ours": contenders.ours}, inputs, rounds=2, idle_seconds=0)
    assert outcomes["broken"] == Outcome(failure="OSError: no such library")
    assert (outcomes["idle"].us, outcomes["idle"].failure[:12]) == (None, "wrong result")
    assert (outcomes["ours"].us, outcomes["ours"].failure) == (50, "")


def test_score_is_the_geometric_mean_against_the_fastest_peer():
    def result(ours, *peers):
        names = [contenders.OURS, "deepgemm", "cublaslt"]
        outcomes = {name: Outcome(us) for name, us in zip(names, (ours, *peers), strict=True)}
        return Result(SMALL, COMPARISONS["mid"], outcomes)

    results = [result(10, 80, 90), result(10, None, 5), result(None, 1, 1)]
    assert "| 2 of 3 | 2.000 | 0.500 |" in tables.score_table(results)


def test_a_baseline_has_a_score_of_its_own():
    outcomes = {
        contenders.OURS: Outcome(10, extra_bytes=2_000_000),
        "deepgemm": Outcome(11),
        "cublaslt-4-streams": Outcome(13),
    }
    result = Result(GROUPED["moe-small"], COMPARISONS["moe-small"], outcomes)
    table = tables.score_table([result])
    assert "96 rows | 1 | 1.100 | 1.100 | 2.00 |" in table
    assert "| moe-small | The same, against cuBLASLt, 4 streams | 1 | 1.300 |" in table


def test_constant_weights_have_a_score_of_their_own():
    case = cases.Case("decode", "small", 8, 256, 256)
    results = [
        Result(case, COMPARISONS[name], {contenders.OURS: Outcome(us), "cublaslt": Outcome(12)})
        for name, us in (("decode", 10), ("decode-constant", 8))
    ]
    assert [(each.name, each.ratios) for each in scores(results)] == [
        ("decode", [1.2]),
        ("decode-constant", [1.5]),
    ]


def test_promises_reach_the_kernel(fake_gpu, empty_cache, compilations):
    for name in ("decode", "decode-constant", "decode-invariant"):
        its_work = COMPARISONS[name].work
        its_work.kernels(SMALL, CPU, None).build(SMALL.m)
        outcomes = race({"ours": contenders.ours}, work.Inputs(its_work, SMALL, CPU), 2, 0)
        assert (outcomes["ours"].us, outcomes["ours"].failure) == (50, "")
    assert len(compilations) == 3


def test_runner_writes_its_tables(fake_gpu, tmp_path):
    table, page = tmp_path / "times.csv", tmp_path / "times.md"
    flags = ["--suite", "wgrad", "--shape", "40x256x256", "--peers"]
    assert runner.main([*flags, "--csv", str(table), "--markdown", str(page)]) == 0
    rows = [(row["suite"], row["us"], row["extra_bytes"]) for row in read_csv(table)]
    assert rows == [("wgrad-accumulate", "50.00", "1500000"), ("wgrad-store", "50.00", "1500000")]
    assert "| wgrad-store | 40x256x256 | 0.04 | 50.00 | - |" in page.read_text()


def faulting_peer(*_):
    timing.gpu_is_lost = lambda: True  # In the child process only.
    raise RuntimeError("illegal address")


def crashing_peer(*_):
    os._exit(1)


@pytest.mark.parametrize(
    ("peer", "failure"),
    [(faulting_peer, "faulted: RuntimeError: illegal address"), (crashing_peer, "crashed")],
    ids=["fault", "crash"],
)
def test_the_run_outlives_a_peer(fake_gpu, monkeypatch, tmp_path, peer, failure):
    monkeypatch.setitem(
        SUITES, "mid", (Comparison("mid", "", SUITES["mid"][0].work, {"cublaslt": peer}),)
    )
    table = tmp_path / "times.csv"
    assert (
        runner.main(["--suite", "mid", "--shape", "8x64x128", "9x64x128", "--csv", str(table)]) == 0
    )
    rows = read_csv(table)
    assert [row["us"] for row in rows] == ["50.00", "", "50.00", ""]
    assert all(failure in row["failure"] for row in rows[1::2])


@pytest.mark.parametrize(
    "case", [SMALL, *GROUPED.values(), *FUSED.values(), *SPARSE], ids=lambda case: case.suite
)
def test_the_kernel_compiled_ahead_is_the_one_that_runs(fake_gpu, empty_cache, compilations, case):
    its_work = COMPARISONS[case.suite].work
    its_work.kernels(case, CPU, None).build(case.m)
    outcomes = race({"ours": contenders.ours}, work.Inputs(its_work, case, CPU), 2, idle_seconds=0)
    assert (outcomes["ours"].us, outcomes["ours"].failure) == (50, "")
    assert compilations == [case.m]


@pytest.mark.parametrize(
    ("name", "operations", "bytes_moved"),
    [
        ("moe-small", 2 * 70 * 128 * 512, (70 + 3 * 128) * 512 + 70 * 128 * 2),
        ("moe-masked", 2 * 73 * 128 * 256, (73 + 2 * 128) * 256 + 73 * 128 * 2),
        ("moe-wgrad", 2 * 64 * 128 * 384, (64 + 128) * 384 + 2 * 3 * 64 * 128 * 4),
    ],
)
def test_only_useful_work_counts(name, operations, bytes_moved):
    its_work, case = COMPARISONS[name].work, GROUPED[name]
    assert (its_work.operations(case), its_work.bytes_moved(case)) == (operations, bytes_moved)


@pytest.mark.parametrize("fault", [None, "wrong-group", "one-unwritten"])
def test_a_sample_of_columns_finds_faults(monkeypatch, fault):
    monkeypatch.setattr(matmul, "SAMPLED_B_ELEMENTS", 0)
    monkeypatch.setattr(operands, "CHUNK_ELEMENTS", 128 * 128)
    its_work = COMPARISONS["moe-small"].work
    inputs = its_work.make_input_set(cases.Case("", "", 600, 1000, 128, (599, 1)), CPU)
    assert len(matmul.choose_columns(inputs.b, 600)) == 32
    counts = [600, 0] if fault == "wrong-group" else [599, 1]
    result = testing.reference(inputs.a, inputs.b, Groups.counts(counts)).bfloat16()
    if fault == "one-unwritten":
        result[7, 1] = torch.nan
    error = its_work.make_check(inputs)(work.Call(list, lambda: result))
    assert (error <= its_work.tolerance) == (fault is None)


class FakeDeepGemm:
    """DeepGEMM's grouped functions, as the reference computes them from DeepGEMM's layouts."""

    def set_pdl(self, on):
        assert isinstance(on, bool)

    def m_grouped_fp8_gemm_nt_contiguous(self, a, b, d, ids):
        assert a[1].stride() == (1, len(d))
        groups = Groups.row_ids(ids.tolist())
        d.copy_(testing.reference(Scaled(*a, TOKENS), Scaled(*b, WEIGHTS), groups))

    def fp8_m_grouped_gemm_nt_masked(self, a, b, d, counts, expected_m):
        assert (expected_m, a[1].stride()) == (24, (80, 1, 40))
        d.copy_(testing.reference(Scaled(*a, TOKENS), Scaled(*b, WEIGHTS), Groups.masked(counts)))

    def k_grouped_fp8_gemm_nt_contiguous(self, a, b, d, sizes, counts, c):
        assert counts.tolist() == sizes

        def unflatten(data, scale):
            blocks = data.split([len(scale) * size for size in sizes])
            matrices = [x.view(len(scale), size) for x, size in zip(blocks, sizes, strict=True)]
            return Scaled(torch.cat(matrices, dim=1), scale, TOKENS)

        d.copy_(c + testing.reference(unflatten(*a), unflatten(*b), Groups.along_k(sizes)))


@pytest.mark.parametrize("name", GROUPED)
def test_deepgemm_gets_its_layouts(fake_gpu, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "deep_gemm", FakeDeepGemm())
    comparison = COMPARISONS[name]
    inputs = work.Inputs(comparison.work, GROUPED[name], CPU)
    outcome = race({"peer": comparison.peers["deepgemm-pdl"]}, inputs, 2, idle_seconds=0)["peer"]
    assert (outcome.us, outcome.failure) == (50, "")


@pytest.mark.parametrize("name", FUSED)
def test_the_peers_of_fused_work_are_right(fake_gpu, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "deep_gemm", FakeDeepGemm())
    monkeypatch.setattr(fused, "_compiled", lambda function: function)
    comparison = COMPARISONS[name]
    inputs = work.Inputs(comparison.work, FUSED[name], CPU)
    outcomes = race(comparison.peers, inputs, 2, idle_seconds=0)
    assert {(outcome.us, outcome.failure) for outcome in outcomes.values()} == {(50, "")}


@pytest.mark.parametrize("name", FUSED)
def test_the_check_of_fused_work_notices_an_idle_kernel(name):
    its_work = COMPARISONS[name].work
    inputs = its_work.make_input_set(FUSED[name], CPU)
    call, check = its_work.call(inputs, None), its_work.make_check(inputs)
    assert check(call) <= its_work.tolerance < check(call._replace(launch=list))


@pytest.mark.parametrize("case", SPARSE, ids=lambda case: case.suite)
def test_the_peers_of_sparse_work_are_right(fake_gpu, monkeypatch, case):
    def sparse_mm(weights, tokens, bias, alpha, dtype, transpose, *algorithm):
        assert (bias, alpha, transpose, algorithm) == (None, None, False, (3, 2, 1))
        assert tokens.T.is_contiguous()
        return (weights.float() @ tokens.float()).to(dtype)

    search = types.SimpleNamespace(mm_search=lambda *_: (3, 2, 1, 9))
    monkeypatch.setattr(torch._C, "_cusparselt", search, raising=False)
    monkeypatch.setattr(torch, "_cslt_compress", torch.clone)
    monkeypatch.setattr(torch, "_cslt_sparse_mm", sparse_mm)
    monkeypatch.setattr(sparse, "_algorithms", {})
    comparison = COMPARISONS[case.suite]
    outcomes = race(comparison.peers, work.Inputs(comparison.work, case, CPU), 2, idle_seconds=0)
    assert [(outcome.us, outcome.failure) for outcome in outcomes.values()] == [(50, "")]


def test_sweep_runs_sparse_cases(fake_gpu, tmp_path):
    log = tmp_path / "sweep.csv"
    flags = ["--suite", "sparse", "--shape", "16x256x256", "--top", "2", "--jobs", "1"]
    assert sweep.main([*flags, "--csv", str(log)]) == 0
    assert [row["failure"] for row in read_csv(log)] == ["", ""]


def test_sweep_runs_grouped_cases(fake_gpu, tmp_path):
    log = tmp_path / "sweep.csv"
    flags = ["--suite", "moe-small", "--shape", "40x128x128", "--top", "2", "--csv", str(log)]
    with pytest.raises(SystemExit):
        sweep.main(flags)
    assert sweep.main([*flags, "--group-sizes", "7", "33"]) == 0
    assert [(row["us"], row["failure"]) for row in read_csv(log)] == 2 * [("50.00", "")]


def test_sweep_logs_each_schedule_once(fake_gpu, tmp_path):
    listed, log = tmp_path / "schedules.txt", tmp_path / "sweep.csv"
    listed.write_text(
        "// Too short a tile.\n#fp8gemm.schedule<tile = [8, 64]>\n"
        "^40x #fp8gemm.schedule<tile = [64, 64]>\n"
        "^41x #fp8gemm.schedule<tile = [64, 128]>\n"
    )
    for top in ("1", "2"):
        flags = ["--suite", "mid", "--shape", "40x256x256", "--top", top, "--jobs", "1"]
        assert sweep.main([*flags, "--schedules", str(listed), "--csv", str(log)]) == 0
    rows = {}
    for row in read_csv(log):
        rows.setdefault(row["suite"], []).append((row["rank"], row["us"], bool(row["failure"])))
    expected = [("", "", True), *((rank, "50.00", False) for rank in ("", "0", "1"))]
    assert rows == {"mid": expected, "mid-invariant": expected}


def test_sweep_logs_a_warning_beside_its_schedule(fake_gpu, empty_cache, tmp_path, monkeypatch):
    compile_variant = _compiler.compile_variant

    def spill(source, options, m):
        warnings.warn(f"spills at M={m}", RuntimeWarning, stacklevel=1)
        return compile_variant(source, options, m)

    monkeypatch.setattr(_compiler, "compile_variant", spill)
    log = tmp_path / "sweep.csv"
    assert (
        sweep.main(
            ["--suite", "mid", "--shape", "8x256x256", "9x256x256", "--top", "2", "--csv", str(log)]
        )
        == 0
    )
    assert [(row["suite"], row["warning"]) for row in read_csv(log)] == [
        (suite, f"spills at M={m}")
        for m in (8, 9)
        for suite in ("mid", "mid-invariant")
        for _ in range(2)
    ]


def test_sweep_shares_its_time_among_the_cases(fake_gpu, tmp_path, monkeypatch):
    clock = itertools.count()  # Each look at it takes a second.
    monkeypatch.setattr(
        sweep, "time", types.SimpleNamespace(monotonic=lambda: next(clock), perf_counter=lambda: 0)
    )
    log = tmp_path / "sweep.csv"
    flags = [
        "--suite",
        "mid",
        "--shape",
        "8x256x256",
        "9x256x256",
        "--top",
        "4",
        "--seconds",
        "5",
        "--jobs",
        "1",
    ]
    assert sweep.main([*flags, "--csv", str(log)]) == 0
    assert [row["m"] for row in read_csv(log)] == ["8", "8", "8", "9", "9"]


def test_a_sweep_spends_tens_of_milliseconds_on_a_schedule():
    for case in cases.load_cases(defaults.SHAPES):
        comparison = COMPARISONS[case.suite]
        pace = sweep.Pace.for_trial(Trial(case, comparison, ""))
        assert pace.launches * comparison.work.floor_us(case) < 1000
        assert 0.001 < pace.idle_seconds < 0.004


def test_the_other_models_share_no_weights_with_the_suites():
    others = cases.load_cases(defaults.SHAPES)
    assert len({case.name for case in others}) == 30
    assert not {(c.n, c.k) for c in others} & {(c.n, c.k) for c in cases.load_cases()}


@pytest.fixture
def run_defaults(fake_gpu, tmp_path, monkeypatch):
    shapes = tmp_path / "shapes.csv"
    shapes.write_text("suite,case,m,n,k,group_sizes\ndecode,one,8,256,320,\nmid,two,9,256,320,\n")
    monkeypatch.setattr(defaults, "SHAPES", shapes)
    return lambda: defaults.main(["--top", "2", "--jobs", "1", "--csv", str(tmp_path / "log.csv")])


def test_a_gap_comes_from_timing_the_two_again(run_defaults, tmp_path, monkeypatch, capsys):
    # For each case: the default, the other schedule, and then both. The second gain was noise.
    times = iter([[12], [8], [11, 10], [20], [19], [20, 21]])
    monkeypatch.setattr(timing, "measure", lambda *_: next(times))
    assert run_defaults() == 0
    assert "takes 5.0% longer than the best of 2 on average, and 10.0%" in capsys.readouterr().out
    rows = [(row["suite"], row["rank"], row["us"]) for row in read_csv(tmp_path / "log.csv")]
    assert rows[1:3] == [("decode", "1", "8.00"), ("mid", "0", "20.00")]


def test_a_schedule_that_lost_the_gpu_is_left_out(run_defaults, tmp_path):
    first, _ = cases.load_cases(defaults.SHAPES)
    fatal = sweep.rank_trials(first, COMPARISONS["decode"], CPU)[1]
    SweepLog(tmp_path / "log.csv").record_loss_of_gpu(fatal, "the kernel hangs")
    assert run_defaults() == 0
    assert [row["rank"] for row in read_csv(tmp_path / "log.csv")] == ["1", "0", "0", "1"]


def test_only_the_last_second_of_a_load_counts(monkeypatch):
    now = 0

    def finish():
        nonlocal now
        now += 0.25
        return 7 if now > 2 else 5

    monkeypatch.setattr(sustained, "time", types.SimpleNamespace(monotonic=lambda: now))
    graph = types.SimpleNamespace(replay=lambda: types.SimpleNamespace(us_per_launch=finish))
    assert sustained.sustain(graph, seconds=3) == 7


def test_sustained_load_gives_a_row_for_each_contender(fake_gpu, capsys):
    assert (
        sustained.main(["--shape", "8x256x256", "--seconds", "0.01", "--rest", "0", "--peers"]) == 0
    )
    assert capsys.readouterr().out.endswith("|---|\n| fp8gemm | 0 | 0 |\n")


def test_every_layout_gives_the_same_product(fake_gpu, capsys):
    assert layouts.main(["--shape", "24x128x256"]) == 0
    assert capsys.readouterr().out.count("| 50.0 |\n") == 12


@pytest.mark.skipif("FP8GEMM_BUILD_DIR" not in os.environ, reason="needs the build's fp8-opt")
def test_compile_time_is_split_among_its_steps():
    fp8_opt = Path(os.environ["FP8GEMM_BUILD_DIR"], "bin/fp8-opt")
    seconds = compile_time.measure(SMALL, fp8_opt, "sm_90a")
    assert min(seconds.start_up, seconds.mlir, seconds.llvm) > 0
    assert seconds.start_up + seconds.mlir < seconds.whole


@pytest.mark.gpu
@pytest.mark.parametrize("name", COMPARISONS)
def test_contenders_are_right_and_can_be_captured(name):
    comparison = COMPARISONS[name]
    dense = cases.Case(name, name, 1 if name.startswith("decode") else 128, 4096, 512)
    case = (GROUPED | FUSED).get(name.replace("moe-prefill", "moe-small"), dense)
    slow_to_compile = [n for n in comparison.peers if "deepgemm" in n or "+inductor" in n]
    entrants = {n: each for n, each in comparison.contenders.items() if n not in slow_to_compile}
    with torch.cuda.stream(torch.cuda.Stream()):
        inputs = work.Inputs(comparison.work, case, torch.device("cuda"))
        outcomes = race(entrants, inputs, 2, idle_seconds=0)
    assert {n: outcome.failure for n, outcome in outcomes.items()} == dict.fromkeys(entrants, "")
    assert outcomes[contenders.OURS].extra_bytes <= 16_000_000


@pytest.mark.gpu
def test_load_and_defaults_are_timed_on_a_gpu(tmp_path):
    log = tmp_path / "log.csv"
    # Both commands change the current stream, which this restores.
    with torch.cuda.stream(torch.cuda.Stream()):
        assert sustained.main(["--seconds", "0.1", "--rest", "0", "--peers"]) == 0
        assert defaults.main(["--case", "gpt-oss-out-2x", "--top", "2", "--csv", str(log)]) == 0
    assert [float(row["us"]) > 0 for row in read_csv(log)] == [True, True]
