"""Tensor parallelism, FSDP2 and DDP, on two ranks of the CPU."""

import copy

import torch
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import Replicate
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel

from fp8gemm import nn, testing
from stored_formats import BF16, assert_same_state, store

H, WIDTH = 128, 192  # Half of it ends inside a block.


def make_mlp(form, dtype, bias=True):
    torch.manual_seed(0)
    mlp = nn.GatedMLP(H, WIDTH, bias, dtype=dtype)
    for layer in mlp.children() if form else ():
        layer.load_state_dict(store(form, layer.out_features, layer.in_features)[0], strict=False)
    return mlp


def both_passes(model):
    torch.manual_seed(1)
    x = torch.randn(2, 3, H, dtype=BF16, requires_grad=True)
    y = model(x)
    y.backward(torch.randn_like(y))
    return y.detach(), x.grad


def check_tensor_parallelism(mesh, form):
    whole = make_mlp(form, BF16)
    plan = {"gate_proj": ColwiseParallel(), "up_proj": ColwiseParallel()}
    plan["down_proj"] = RowwiseParallel()
    # Gloo cannot scatter FP8, so each rank takes its part of its own copy.
    sharded = parallelize_module(copy.deepcopy(whole), mesh, plan, src_data_rank=None)
    (y, dx), (expected_y, expected_dx) = both_passes(sharded), both_passes(whole)
    # Each rank quantizes blocks of its own.
    assert testing.relative_error(y, expected_y.double()) <= (0.01 if form else 0.06)
    assert testing.relative_error(dx, expected_dx.double()) <= 0.08
    for actual, expected in zip(sharded.parameters(), whole.parameters(), strict=True):
        if expected.requires_grad:
            assert testing.relative_error(actual.grad.full_tensor(), expected.grad.double()) <= 0.08


def check_repacked_weights_are_divided(mesh):
    tensors, values = store("nvfp4", 64, 512)
    x = torch.randn(3, 512, dtype=BF16)
    layer = nn.Linear(512, 64, bias=False, dtype=BF16)
    layer.load_state_dict(tensors)
    assert layer._form.layout == "repacked"
    style = RowwiseParallel(input_layouts=Replicate())
    sharded = parallelize_module(layer, mesh, style, src_data_rank=None)
    assert testing.relative_error(sharded(x), x.double() @ values.T) <= 0.01
    assert_same_state(sharded.state_dict(), tensors)


def check_fsdp(mesh, form):
    whole, sharded = (make_mlp(form, torch.float32, bias=False) for _ in range(2))
    fully_shard(sharded, mesh=mesh, mp_policy=MixedPrecisionPolicy(param_dtype=BF16))
    torch.testing.assert_close(both_passes(sharded), both_passes(whole), rtol=0, atol=0)
    sharded.reshard()
    tensors = {f"up_proj.{k}": v for k, v in store(form, WIDTH, H, size=3)[0].items()}
    for model in (whole, sharded):
        model.load_state_dict(tensors, strict=False)
    state = {k: v for k, v in sharded.state_dict().items() if k in tensors}
    assert_same_state(state, tensors)
    torch.testing.assert_close(both_passes(sharded), both_passes(whole), rtol=0, atol=0)


def check_training_of_experts(mesh):
    torch.manual_seed(0)
    whole = nn.Experts(4, H, WIDTH, bias=True, dtype=BF16)
    sharded = fully_shard(copy.deepcopy(whole), mesh=mesh)
    replicated = DistributedDataParallel(copy.deepcopy(whole))
    # The ranks have the same tokens, so the mean of their gradients is exact. Expert 3 has none.
    inputs = torch.randn(9, H, dtype=BF16), torch.randint(3, (9, 2)), torch.rand(9, 2)
    for model in (whole, sharded, replicated):
        for is_first_microbatch in (True, False):
            model(*inputs, is_first_microbatch).sum().backward()
    expected = [each.grad for each in whole.parameters()]
    gathered = [each.grad.full_tensor() for each in sharded.parameters()]
    for actual in (gathered, [each.grad for each in replicated.parameters()]):
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def run_rank(rank, folder):
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=rank)
    mesh = init_device_mesh("cpu", (2,))
    for form in (None, "blocks", "static", "mxfp4"):
        check_tensor_parallelism(mesh, form)
    for form in ("blocks", "nvfp4"):
        check_fsdp(mesh, form)
    torch.manual_seed(0)
    check_repacked_weights_are_divided(mesh)
    check_training_of_experts(mesh)
    distributed.destroy_process_group()


def test_two_ranks(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    torch.multiprocessing.spawn(run_rank, (tmp_path,), nprocs=2)
