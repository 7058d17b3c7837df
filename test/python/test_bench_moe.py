"""The benchmark of whole layers, with the simulator for a GPU."""

import pytest
import torch

from bench import moe
from test_bench import fake_gpu  # noqa: F401

pytestmark = pytest.mark.usefixtures("fake_gpu")


def test_few_slots_share_no_expert_with_the_next_call():
    ids = moe.route(moe.Case("", 32, 8, 8, top=4, tokens=4), calls=5).flatten(1)
    assert [len(ids[i : i + 2].unique()) for i in range(4)] == [32] * 4


def test_a_floor_counts_the_active_weights_or_the_operations():
    floors = {case.name: case.floor_us() for case in moe.load_cases()}
    assert floors["qwen3-30b-1"] == pytest.approx(12.0, abs=0.05)
    assert floors["deepseek-v3-ep8-8192"] == pytest.approx(3775.3, abs=0.05)
    assert moe.load_cases("mxfp4")[0].floor_us() == pytest.approx(6.4, abs=0.05)


@pytest.mark.parametrize(("weights", "is_wrong"), [("fp8", False), ("mxfp4", False), ("fp8", True)])
def test_a_layer_is_checked_timed_and_scored(monkeypatch, capsys, weights, is_wrong):
    case = moe.Case("small", 4, 256, 128, 2, 16, "P", 75, weights=weights)
    monkeypatch.setattr(moe, "load_cases", lambda _: [case])
    if is_wrong:
        monkeypatch.setattr(moe.fp8gemm, "moe", lambda x, *_, **__: torch.zeros_like(x))
    assert moe.main([]) == is_wrong
    assert "| 50.0 | - | P 75.0 | 1.50 |" in capsys.readouterr().out


@pytest.mark.parametrize(("humming_us", "ratio"), [(102, "1.50"), (90, "1.35")])
def test_humming_corrects_for_a_gpu_of_another_speed(capsys, humming_us, ratio):
    case = moe.Case("small", 4, 256, 128, 2, 16, "P", peer_us=75, humming_us=100)
    moe.report([moe.Result(case, [0.01], megabytes=1, us=50, humming_us=humming_us)])
    assert f"| P 75.0 | {ratio} |" in capsys.readouterr().out
