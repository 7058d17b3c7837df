"""The tuner, and the calls that find what it has stored."""

import json

import pytest
import torch

import fp8gemm
from cases import layer, schedules_for
from fp8gemm._cli import _commands as command_line
from fp8gemm._cli import _tune
from fp8gemm._core import _capi, _compiler, _kernels, _tuned
from fp8gemm._core._problem import Grouping
from fp8gemm._ops import _epilogue, _plans
from support import TOKENS, WEIGHTS, assert_exact, exact_pair

CPU = torch.device("cpu")
PROBLEM = layer(TOKENS, WEIGHTS, 128, 256)


def third_is_fastest(launches):
    for each in launches:
        each[0]()
    return [5.0, 6.0, 3.0, 4.0][: len(launches)]


@pytest.fixture
def sources(monkeypatch, empty_cache):
    """Forgets all kernels, as a new process has, and gives what is compiled from then on."""

    def start_over():
        compiled, compile_variant = [], _compiler.compile_variant

        def record(source, options, m):
            compiled.append(source)
            return compile_variant(source, options, m)

        for path in empty_cache.glob("v*/*/*.kernel"):
            path.unlink()
        monkeypatch.setattr(_kernels, "_known", {})
        monkeypatch.setattr(_plans, "_known", {})
        monkeypatch.setattr(_compiler, "compile_variant", record)
        return compiled

    return start_over


def test_later_calls_use_the_winner_for_its_range_alone(sources):
    outcome = _tune.tune(PROBLEM, 20, CPU, 4, third_is_fastest)
    assert outcome == ((range(17, 33), schedules_for(PROBLEM, 20)[2]), 3.0, 5.0)

    compiled = sources()
    assert_exact(*exact_pair(32, 128, 256, CPU))
    assert outcome.winner.schedule in compiled[-1]
    assert_exact(*exact_pair(33, 128, 256, CPU))
    assert "schedule" not in compiled[-1]


def test_a_plan_for_other_rows_leaves_the_winner_its_range(sources):
    schedule = schedules_for(PROBLEM, 20)[2]
    options = _compiler.Options("sm_90a", _capi.PTX, 132)
    _tuned.store(PROBLEM.to_mlir(), options, _tuned.Winner(range(20, 22), schedule))
    compiled = sources()
    for m in (19, 22):
        assert_exact(*exact_pair(m, 128, 256, CPU))
    assert not any(schedule in source for source in compiled)
    assert_exact(*exact_pair(21, 128, 256, CPU))
    assert schedule in compiled[-1]


def test_a_winner_serves_only_its_own_problem_and_gpu(empty_cache):
    def after(*steps):
        return PROBLEM._replace(epilogue=_epilogue.prepare(None, steps, None)[0])

    problems = [
        PROBLEM,
        layer(TOKENS, WEIGHTS, 256, 128),
        layer(TOKENS, (None, 128), 128, 256),
        PROBLEM._replace(result_dtype=torch.float16),
        PROBLEM._replace(batch_invariant=True),
        *(after(name) for name in ("relu", "gelu", "silu", "softmax")),
        *(PROBLEM._replace(grouping=Grouping(kind, 3)) for kind in ("counts", "ends")),
        *(PROBLEM._replace(grouping=Grouping("masked", 3, expected_m=m)) for m in (6, 12)),
    ]
    gpus = [
        _compiler.Options(*each)
        for each in [("sm_90a", 0, 132), ("sm_90a", 0, 64), ("sm_89", 0, 132)]
    ]
    subjects = [(problem.to_mlir(), gpu) for problem in problems for gpu in gpus]
    winners = [_tuned.Winner(range(m, m + 1), "#fp8gemm.schedule<>") for m in range(len(subjects))]
    for subject, winner in zip(subjects, winners, strict=True):
        _tuned.store(*subject, winner)
    assert [_tuned.load(*subject) for subject in subjects] == [[winner] for winner in winners]


@pytest.mark.hopper
@pytest.mark.parametrize(("experts", "fuses"), [(256, True), (4, False)])
def test_a_winner_does_not_replace_a_fused_quantizer(sources, experts, fuses):
    schedule = "#fp8gemm.schedule<tile = [64, 64]>"
    problem = layer(TOKENS, WEIGHTS, 256, 256)._replace(grouping=Grouping("counts", experts))
    options = _compiler.Options("sm_90a", _capi.PTX, 132)
    _tuned.store(problem.to_mlir(), options, _tuned.Winner(range(17, 33), schedule))
    linear = fp8gemm.nn.GroupedLinear(experts, 256, 256, False, CPU, torch.bfloat16)
    x, counts = torch.randn(24, 256, dtype=torch.bfloat16), [24, *[0] * (experts - 1)]
    compiled = sources()
    linear(x, counts)
    assert (schedule in compiled[-1]) != fuses
    linear(x, counts, is_first_microbatch=True)
    assert schedule in compiled[-1]


def test_a_gain_within_the_noise_keeps_the_default(empty_cache):
    outcome = _tune.tune(PROBLEM, 1, CPU, 2, lambda launches: [5.0, 4.99])
    assert outcome.winner == (range(1, 2), schedules_for(PROBLEM, 1)[0])


@pytest.mark.parametrize("kind", ["counts", "ends", "row_ids", "masked"])
def test_experts(empty_cache, kind):
    problem = PROBLEM._replace(grouping=Grouping(kind, 3))
    assert _tune.tune(problem, 200, CPU, 3, third_is_fastest).us == 3.0


def test_a_wrong_result_stores_nothing(empty_cache, monkeypatch):
    launch, wrong = _tune.launch, schedules_for(PROBLEM, 20)[1]
    monkeypatch.setattr(
        _tune, "launch", lambda trial, *rest: trial.schedule == wrong or launch(trial, *rest)
    )
    with pytest.raises(RuntimeError, match="differs from the default"):
        _tune.tune(PROBLEM, 20, CPU, 2, third_is_fastest)
    assert not (empty_cache / "tuned").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"schedule": "#fp8gemm.schedule<tile = [64, 64], bygone = 1>"}, "no longer applies"),
        ({"schedule": "#fp8gemm.schedule<tile = [72, 64]>"}, "no longer applies"),
        ({"version": 2}, "not of version 1"),
        ({"first_m": "17"}, "needs the integers"),
        (None, "ignoring the tuning result"),
    ],
)
def test_a_result_that_cannot_be_used_is_dropped(sources, empty_cache, change, message):
    _tune.tune(PROBLEM, 20, CPU, 1, third_is_fastest)
    (path,) = empty_cache.glob("tuned/*/17-32.json")
    text = path.read_text()
    path.write_text(json.dumps(json.loads(text) | change) if change else text[:40])
    sources()
    with pytest.warns(RuntimeWarning, match=message):
        assert_exact(*exact_pair(20, 128, 256, CPU))
    assert path.exists()


@pytest.mark.gpu
def test_the_command(sources, capsys):
    stream = torch.cuda.current_stream()
    assert command_line.main(["tune", "512x1024", "--m", "16", "--top", "3"]) == 0
    torch.cuda.set_stream(stream)
    schedule = capsys.readouterr().out.partition("for M of 9-16, ")[2].strip()
    assert schedule.startswith("#fp8gemm.schedule")
    compiled = sources()
    fp8gemm.matmul(*exact_pair(9, 512, 1024, "cuda"))
    assert schedule in compiled[-1]
