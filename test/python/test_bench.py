"""The benchmark's logic, with the simulator for a GPU and a stand-in for its clock."""

import csv
import itertools
import types
import warnings

import pytest
import torch

from bench import __main__ as runner
from bench import cases, contenders, report, sweep, timing, work
from bench.race import Outcome, race
from bench.suites import SUITES
from fp8gemm import _compiler

CPU = torch.device("cpu")
SMALL = cases.Case("mid", "small", 40, 256, 256)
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
    monkeypatch.setattr(runner, "IDLE_SECONDS", 0)
    monkeypatch.setattr(timing, "Graph", FakeGraph)
    monkeypatch.setattr(timing, "open_gpu", lambda: CPU)
    monkeypatch.setattr(timing, "gpu_is_lost", lambda: False)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Simulator")


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_every_suite_has_cases_and_known_peers():
    assert set(SUITES) <= {case.suite for case in cases.load_cases()}
    for comparison in COMPARISONS.values():
        assert set(comparison.peers) <= set(contenders.CONTENDERS)


@pytest.mark.parametrize(("n", "sets"), [(576, 49), (16, 64), (32768, 1)])
def test_input_sets_exceed_200_mb(monkeypatch, n, sets):
    tiny = COMPARISONS["mid"].work.make_input_set(SMALL, CPU)
    monkeypatch.setattr(work.Work, "make_input_set", lambda *_: tiny)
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
    def broken(work, inputs):
        raise OSError("no such\nlibrary")

    entrants = {"broken": broken, "idle": lambda work, inputs: lambda: inputs.out}
    inputs = work.Inputs(COMPARISONS[name].work, SMALL, CPU)
    outcomes = race(entrants | {"ours": contenders.ours}, inputs, rounds=2, idle_seconds=0)
    assert outcomes["broken"] == Outcome(failure="OSError: no such library")
    assert (outcomes["idle"].us, outcomes["idle"].failure[:12]) == (None, "wrong result")
    assert (outcomes["ours"].us, outcomes["ours"].failure) == (50, "")


def test_score_is_the_geometric_mean_against_the_fastest_peer():
    def result(ours, *peers):
        names = [contenders.OURS, "deepgemm", "cublaslt"]
        outcomes = {name: Outcome(us) for name, us in zip(names, (ours, *peers), strict=True)}
        return report.Result(SMALL, COMPARISONS["mid"], outcomes)

    results = [result(10, 80, 90), result(10, None, 5), result(None, 1, 1)]
    assert "| mid | 2.000 | 0.500 | 2 of 3 |" in report.score_table(results)


def test_runner_compiles_ahead_and_writes_its_tables(fake_gpu, empty_cache, compilations, tmp_path):
    table, page = tmp_path / "times.csv", tmp_path / "times.md"
    flags = ["--suite", "wgrad", "--shape", "40x256x256", "--peers"]
    assert runner.main([*flags, "--csv", str(table), "--markdown", str(page)]) == 0
    rows = [(row["suite"], row["us"], row["failure"]) for row in read_csv(table)]
    assert rows == [("wgrad-accumulate", "50.00", ""), ("wgrad-store", "50.00", "")]
    assert "| wgrad-store | 40x256x256 | 50.00 | - |" in page.read_text()
    assert compilations == [40, 40]


def test_sweep_logs_each_schedule_once(fake_gpu, tmp_path):
    listed, log = tmp_path / "schedules.txt", tmp_path / "sweep.csv"
    listed.write_text(
        "// Too short a tile.\n#fp8gemm.schedule<tile = [8, 64]>\n"
        "^40x #fp8gemm.schedule<tile = [64, 64]>\n"
        "^41x #fp8gemm.schedule<tile = [64, 128]>\n"
    )
    for top in ("1", "2"):
        flags = ["--shape", "40x256x256", "--top", top, "--jobs", "1"]
        assert sweep.main([*flags, "--schedules", str(listed), "--csv", str(log)]) == 0
    rows = [(row["rank"], row["us"], bool(row["failure"])) for row in read_csv(log)]
    good = [(rank, "50.00", False) for rank in ("", "0", "1")]
    assert rows == [("", "", True), *good]


def test_sweep_logs_a_warning_beside_its_schedule(fake_gpu, empty_cache, tmp_path, monkeypatch):
    compile_variant = _compiler.compile_variant

    def spill(source, options, m):
        warnings.warn(f"spills at M={m}", RuntimeWarning, stacklevel=1)
        return compile_variant(source, options, m)

    monkeypatch.setattr(_compiler, "compile_variant", spill)
    log = tmp_path / "sweep.csv"
    assert sweep.main(["--shape", "8x256x256", "9x256x256", "--top", "2", "--csv", str(log)]) == 0
    assert [row["warning"] for row in read_csv(log)] == 2 * ["spills at M=8"] + 2 * [
        "spills at M=9"
    ]


def test_sweep_shares_its_time_among_the_cases(fake_gpu, tmp_path, monkeypatch):
    clock = itertools.count()  # Each look at it takes a second.
    monkeypatch.setattr(sweep, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))
    log = tmp_path / "sweep.csv"
    flags = ["--shape", "8x256x256", "9x256x256", "--top", "4", "--seconds", "5.5", "--jobs", "1"]
    assert sweep.main([*flags, "--csv", str(log)]) == 0
    assert [row["m"] for row in read_csv(log)] == ["8", "8", "8", "9"]


@pytest.mark.gpu
@pytest.mark.parametrize("name", COMPARISONS)
def test_contenders_are_right_and_can_be_captured(name):
    comparison = COMPARISONS[name]
    case = cases.Case(name, name, 1 if name == "decode" else 128, 4096, 512)
    names = [contenders.OURS, *(peer for peer in comparison.peers if peer == "cublaslt")]
    with torch.cuda.stream(torch.cuda.Stream()):
        inputs = work.Inputs(comparison.work, case, torch.device("cuda"))
        outcomes = race({n: contenders.CONTENDERS[n] for n in names}, inputs, 2, idle_seconds=0)
    assert {n: outcome.failure for n, outcome in outcomes.items()} == dict.fromkeys(names, "")
