"""The benchmark of 4-bit weights, with the simulator for a GPU."""

import pytest

from bench import four_bit
from test_bench import fake_gpu  # noqa: F401


@pytest.mark.usefixtures("fake_gpu")
@pytest.mark.parametrize("is_wrong", [False, True])
def test_each_recipe_is_checked_and_timed(monkeypatch, capsys, is_wrong):
    for name, value in {"K": 512, "NS": (64,), "MS": (16,)}.items():
        monkeypatch.setattr(four_bit, name, value)
    if is_wrong:
        monkeypatch.setattr(four_bit, "multiply", lambda x, *_: x[:, :64])
    assert four_bit.main([]) == is_wrong
    assert capsys.readouterr().out.count("| 16 | 64 | 50.0 |") == len(four_bit.RECIPES)
