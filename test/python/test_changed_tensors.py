"""`Scaled`, `Compressed` and `Groups` follow tensors that change in place, or are refused."""

import pytest
import torch

import fp8gemm
from fp8gemm import Compressed, Groups, Scaled, testing
from fp8gemm._ops import _plans
from support import E5M2, PER_ROW, TOKENS, assert_equal, exact_pair, grouped_pair, integers

M, N, K = 8, 64, 256


@pytest.fixture(params=["cold", "warm"])
def multiply_before(request, monkeypatch):
    monkeypatch.setattr(_plans, "_known", {})
    return fp8gemm.matmul if request.param == "warm" else lambda *operands, **options: None


@pytest.fixture(params=["dense", "sparse"])
def operands(request, device, multiply_before):
    """int8, which a module's casts leave alone, and the module that holds the scale of `b`."""
    a, b = (integers(rows, K, PER_ROW, device, torch.int8) for rows in (M, N))
    module = torch.nn.Module()
    module.scale = torch.nn.Parameter(b.scale.flatten(), requires_grad=False)
    b = Scaled(b.data, module.scale, PER_ROW)
    b = testing.compress(b) if request.param == "sparse" else b
    multiply_before(a, b)
    return a, b, module


def test_scales_of_another_legal_type(operands):
    a, b, module = operands
    expected = testing.reference(a, b)
    module.bfloat16()
    for _ in range(2):
        assert_equal(fp8gemm.matmul(a, b), expected)


def test_scales_in_other_memory(operands):
    a, b, module = operands
    expected = testing.reference(a, b)
    module.scale.data = 2 * module.scale
    assert_equal(fp8gemm.matmul(a, b), 2 * expected)
    module.scale.set_(2 * module.scale)
    assert_equal(fp8gemm.matmul(a, b), 4 * expected)


def test_scales_of_an_illegal_type(operands):
    a, b, module = operands
    module.half()
    with pytest.raises(TypeError, match=r"scale must hold .* 'f16'"):
        fp8gemm.matmul(a, b)


def test_scales_of_another_shape(operands):
    a, b, module = operands
    module.scale.resize_(1)
    with pytest.raises(ValueError, match="needs a scale of shape"):
        fp8gemm.matmul(a, b)


def test_transposed_data(operands):
    a, b, _ = operands
    b.data.t_()
    with pytest.raises(ValueError, match=r"needs (a scale|data) of shape"):
        fp8gemm.matmul(a, b)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_data_of_another_legal_type(device, multiply_before, is_sparse):
    a, b = exact_pair(M, N, K, device)
    b = testing.compress(b) if is_sparse else b
    multiply_before(a, b)
    expected = testing.reference(a, b)
    b.data.data = b.data.float().to(E5M2)
    assert_equal(fp8gemm.matmul(a, b), expected)


@pytest.mark.parametrize(
    "call",
    [
        fp8gemm.quantize,
        fp8gemm.pack_scales,
        fp8gemm.compress,
        lambda x: x.scale_grid,
        lambda x: fp8gemm.matmul(*exact_pair(M, N, K, "cpu"), out=x),
    ],
)
def test_every_call_checks_a_scaled_again(call):
    x = integers(M, N, TOKENS, "cpu")
    x.scale.data = x.scale.half()
    with pytest.raises(TypeError, match="scale must hold"):
        call(x)


def test_a_stored_compressed_matrix_has_the_present_scales():
    dense = integers(N, K, PER_ROW, "cpu")
    sparse = testing.compress(Scaled(dense.data, dense.scale.flatten(), PER_ROW))
    sparse.scale.data = 2 * sparse.scale
    assert torch.equal(Compressed.from_state_dict(sparse.state_dict()).scale, 2 * dense.scale)


def test_changed_groups(device, multiply_before):
    a, b = grouped_pair("counts", 2, M, N, K, device)
    groups = Groups.counts(torch.tensor([3, 5], dtype=torch.int32, device=device))
    multiply_before(a, b, groups=groups)
    groups.tensor.data = torch.tensor([6, 1], device=device)
    assert_equal(fp8gemm.matmul(a, b, groups=groups), testing.reference(a, b, groups))
    for call in (
        lambda: fp8gemm.matmul(a, b, groups=groups),
        lambda: fp8gemm.quantize(a, transpose=True, groups=groups),
    ):
        groups.tensor.data = torch.ones(2, device=device)
        with pytest.raises(TypeError, match="must hold i32 or i64"):
            call()
        groups.tensor.data = torch.ones(2, 1, dtype=torch.int32, device=device)
        with pytest.raises(ValueError, match="one dimension"):
            call()
