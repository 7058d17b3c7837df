"""The training benchmark's contenders compute the same gradients."""

import pytest
import torch

from bench import training


@pytest.mark.parametrize(
    "case",
    [
        training.Case(0, 200, 256, 128),
        training.Case(3, 200, 256, 128),
        training.Case(3, 100, 256, 128, top=2),
    ],
    ids=["dense", "grouped", "layer"],
)
def test_the_gradients_agree(device, case):
    calls = training.make_calls(case, torch.device(device))
    assert 0 < training.find_error(calls) <= training.ERROR_BOUND
