"""Divides experts among two processes, and checks them against one process that has all.

For inference, each rank runs `fp8gemm.moe` with an expert map, and the ranks add their results. For
training, they exchange the tokens of a `GroupedLinear`.

The ranks use gloo on this machine's loopback interface. They use its GPUs, sharing one if need
be, and else the simulator.
"""

import datetime
import os
import tempfile
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

import fp8gemm
from fp8gemm.nn import GroupedLinear
from fp8gemm.testing import moe_reference, relative_error, tolerance

RANKS, EXPERTS_PER_RANK = 2, 3
EXPERTS = RANKS * EXPERTS_PER_RANK
TOKENS, IN_FEATURES, OUT_FEATURES = 100, 256, 192
SMS_FOR_COMMUNICATION = 20


def all_to_all(rows: torch.Tensor, sent: list[int], received: list[int]) -> torch.Tensor:
    """Goes through the host, for gloo. With NCCL, the rows would stay on the GPU."""
    result = torch.empty(sum(received), *rows.shape[1:], dtype=rows.dtype)
    dist.all_to_all_single(result, rows.cpu().contiguous(), received, sent)
    return result.to(rows.device)


class Exchange(torch.autograd.Function):
    """An all-to-all, whose gradients travel the opposite way."""

    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, sent: list[int], received: list[int]) -> torch.Tensor:
        ctx.sent, ctx.received = sent, received
        return all_to_all(rows, sent, received)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return all_to_all(gradient, ctx.received, ctx.sent), None, None


def apply_experts(layer: GroupedLinear, x: torch.Tensor, experts: torch.Tensor) -> torch.Tensor:
    """Applies expert `experts[i]` of `layer` to row i."""
    order = experts.argsort(stable=True)
    return layer(x[order], experts.bincount(minlength=layer.num_gemms))[order.argsort()]


class ExpertParallelLinear(torch.nn.Module):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.local = GroupedLinear(
            EXPERTS_PER_RANK, IN_FEATURES, OUT_FEATURES, bias=False, device=device
        )

    def forward(self, x: torch.Tensor, experts: torch.Tensor) -> torch.Tensor:
        owners = experts // EXPERTS_PER_RANK
        order = owners.argsort(stable=True)
        counts = owners.bincount(minlength=RANKS)
        sent, received = counts.tolist(), all_to_all(counts, [1] * RANKS, [1] * RANKS).tolist()
        local_experts = all_to_all(experts[order] % EXPERTS_PER_RANK, sent, received)
        y = apply_experts(self.local, Exchange.apply(x[order], sent, received), local_experts)
        return Exchange.apply(y, received, sent)[order.argsort()]


def check_inference(rank: int, device: torch.device) -> None:
    """Every rank has all tokens, as after attention with tensor parallelism."""
    torch.manual_seed(0)
    gate_up = torch.randn(EXPERTS, 2 * OUT_FEATURES, IN_FEATURES).to(device) * IN_FEATURES**-0.5
    down = torch.randn(EXPERTS, IN_FEATURES, OUT_FEATURES).to(device) * OUT_FEATURES**-0.5
    x = torch.randn(TOKENS, IN_FEATURES).to(device, torch.bfloat16)
    weights, ids = torch.randn(TOKENS, EXPERTS).to(device).softmax(dim=1).topk(2)

    local = slice(rank * EXPERTS_PER_RANK, (rank + 1) * EXPERTS_PER_RANK)
    expert_map = torch.full((EXPERTS,), -1, dtype=torch.int32)
    expert_map[local] = torch.arange(EXPERTS_PER_RANK)
    own = [fp8gemm.quantize(each[local], (128, 128)) for each in (gate_up, down)]
    y = fp8gemm.moe(x, own[0], own[1], ids, weights, expert_map=expert_map.to(device)).float().cpu()
    dist.all_reduce(y)

    whole = [fp8gemm.quantize(each, (128, 128)) for each in (gate_up, down)]
    assert relative_error(y, moe_reference(x, whole[0], whole[1], ids, weights).cpu()) <= 0.05


def check_training(rank: int, device: torch.device) -> None:
    # Every rank draws the whole problem, and solves it alone for comparison.
    torch.manual_seed(0)
    whole = GroupedLinear(EXPERTS, IN_FEATURES, OUT_FEATURES, bias=False).to(device)
    all_x = torch.randn(RANKS * TOKENS, IN_FEATURES).to(device).requires_grad_()
    all_dy = torch.randn(RANKS * TOKENS, OUT_FEATURES).to(device)
    # The last expert gets no token.
    all_experts = torch.randint(EXPERTS - 1, (RANKS * TOKENS,)).to(device)
    all_y = apply_experts(whole, all_x, all_experts)
    all_y.backward(all_dy)

    tokens = slice(rank * TOKENS, (rank + 1) * TOKENS)
    experts = slice(rank * EXPERTS_PER_RANK, (rank + 1) * EXPERTS_PER_RANK)
    layer = ExpertParallelLinear(device)
    layer.local.load_state_dict({"weight": whole.weight[experts]})
    x = all_x[tokens].detach().requires_grad_()
    y = layer(x, all_experts[tokens])
    y.backward(all_dy[tokens])

    for divided, alone in [
        (y.detach(), all_y[tokens].detach()),
        (x.grad, all_x.grad[tokens]),
        (layer.local.weight.grad, whole.weight.grad[experts]),
    ]:
        assert relative_error(divided, alone) <= tolerance(torch.float32)


def run_rank(rank: int, store: str) -> None:
    timeout = datetime.timedelta(minutes=5)
    dist.init_process_group("gloo", store, timeout, world_size=RANKS, rank=rank)
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", rank % torch.cuda.device_count())
        torch.cuda.set_device(device)
        sms = torch.cuda.get_device_properties(device).multi_processor_count
        fp8gemm.set_sm_limit(max(sms - SMS_FOR_COMMUNICATION, 2))

    check_inference(rank, device)
    check_training(rank, device)
    print(f"Rank {rank} on {device}: the results and both gradients match.", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(run_rank, (f"file://{Path(folder, 'store')}",), RANKS)
