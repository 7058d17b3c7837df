"""2:4 sparse operands for the tests."""

import itertools
from dataclasses import replace

import torch

import fp8gemm
from fp8gemm import Scaled
from support import E4M3, bits, integers

POSITION_PAIRS = list(itertools.combinations(range(4), 2))


def data_of(operand):
    return operand if isinstance(operand, torch.Tensor) else operand.data


def two_of_four(operand):
    """Zeroes all but a random one of the six pairs in each four."""
    data = data_of(operand)
    *leading, k = data.shape
    masks = torch.tensor([[i in pair for i in range(4)] for pair in POSITION_PAIRS])
    keep = masks[torch.randint(len(masks), (*leading, -(-k // 4)))].flatten(-2)[..., :k]
    masked = (bits(data) * keep.to(data.device)).view(data.dtype)
    return replace(operand, data=masked) if isinstance(operand, Scaled) else masked


def sparse_integers(rows, k, block, device, dtype=E4M3, scale_dtype=torch.float32):
    """Like `support.integers`, and compressed by the kernel."""
    return compressed(two_of_four(integers(rows, k, block, device, dtype, scale_dtype)))


def compressed(dense):
    """Also checks the way back, on which the float64 reference relies."""
    result = fp8gemm.compress(dense)
    assert torch.equal(data_of(result.decompress()).float(), data_of(dense).float())
    return result


def assert_same(actual, expected):
    """Two `Compressed` hold the same bytes."""
    assert (actual.shape, actual.block) == (expected.shape, expected.block)
    assert actual.data.dtype == expected.data.dtype
    assert torch.equal(bits(actual.data).cpu(), bits(expected.data).cpu())
    assert torch.equal(actual.metadata.cpu(), expected.metadata.cpu())
    if expected.scale is not None:
        grids = (bits(each.decompress().scale_grid).cpu() for each in (actual, expected))
        assert torch.equal(*grids)
