"""The benchmark of the ordinary call, with the simulator for a GPU."""

import pytest
import torch

from bench import cases, in_model
from bench.cases import Case
from bench.in_model import BEST_LAYOUT, ORDINARY, Row
from fp8gemm._cli import _timing as timing
from test_bench import fake_gpu  # noqa: F401

pytestmark = pytest.mark.usefixtures("fake_gpu")


def test_the_seeded_shapes_are_in_no_suite():
    seeded = list(in_model.seeded_cases())
    assert seeded == list(in_model.seeded_cases())
    assert len(seeded) == 100
    assert {(c.m, c.n, c.k) for c in seeded}.isdisjoint((c.m, c.n, c.k) for c in cases.load_cases())


@pytest.mark.parametrize("ue8m0", [False, True])
@pytest.mark.parametrize(
    "case", [Case("mid", "dense", 40, 128, 256), Case("moe-small", "groups", 40, 128, 256, (9, 31))]
)
def test_our_calls_are_checked_and_the_other_kernel_is_subtracted(monkeypatch, case, ue8m0):
    monkeypatch.setattr(in_model, "installed_peers", list)
    monkeypatch.setattr(timing, "measure", lambda graphs, *_, **__: [3 * len(graphs)] * len(graphs))
    inputs = in_model.make_inputs(case, torch.device("cpu"), ue8m0)
    row = in_model.time_case(case, in_model.contenders_for(case, ue8m0), inputs, rounds=2)
    others = [in_model.BY_COLUMNS] if ue8m0 else [in_model.CONSTANT, in_model.DROP_IN]
    names = [ORDINARY, BEST_LAYOUT, *others]
    assert row.times == dict.fromkeys(names, 3 * len(names) - 3)


def test_a_ratio_is_over_the_fastest_peer():
    rows = [
        Row(Case("mid", "", 1, 1, 1), {ORDINARY: us, BEST_LAYOUT: 1, "one": 4, "other": 5})
        for us in (1, 4)
    ]
    assert in_model.summarize(rows).endswith("| mid | 2 | 2.000 | 1.000 | 4.000 | - | - | - |")
