"""Trains a small mixture of experts in FP8 and in bfloat16, and checks that the losses agree.

It uses the GPU if there is one, and else the simulator.
"""

import argparse

import torch
from torch.nn import functional

import fp8gemm

WIDTH, EXPERTS, TOP_K = 128, 4, 2
TOKENS, STEPS = 96, 40
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class LoopedLinear(torch.nn.Module):
    """What `GroupedLinear` computes, in plain PyTorch."""

    def __init__(self, count: int, in_features: int, out_features: int, bias: bool) -> None:
        super().__init__()
        assert not bias
        self.weight = torch.nn.Parameter(torch.empty(count, out_features, in_features))

    def forward(self, x: torch.Tensor, m_splits: torch.Tensor) -> torch.Tensor:
        parts = zip(x.split(m_splits.tolist()), self.weight, strict=True)
        return torch.cat([functional.linear(rows, weight) for rows, weight in parts])


class MixtureOfExperts(torch.nn.Module):
    def __init__(self, linear: type[torch.nn.Module], grouped: type[torch.nn.Module]) -> None:
        super().__init__()
        self.router = torch.nn.Linear(WIDTH, EXPERTS)
        self.shared = linear(WIDTH, WIDTH)
        self.gate_and_up = grouped(EXPERTS, WIDTH, 2 * WIDTH, bias=False)
        self.down = grouped(EXPERTS, WIDTH, WIDTH, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        shares, chosen = self.router(x).softmax(-1).topk(TOP_K)
        order = chosen.flatten().argsort(stable=True)
        # The counts stay on the device.
        m_splits = functional.one_hot(chosen.flatten(), EXPERTS).sum(0)
        gate, up = self.gate_and_up(x[order // TOP_K], m_splits).chunk(2, dim=-1)
        routed = self.down(functional.silu(gate) * up, m_splits)
        by_token = routed[order.argsort()].view(-1, TOP_K, WIDTH)
        return self.shared(x) + (shares[..., None] * by_token).sum(1)


def train(model: torch.nn.Module, inputs: torch.Tensor, targets: torch.Tensor) -> list[float]:
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 100 / max(step, 100))
    losses = []
    for x, target in zip(inputs, targets, strict=True):
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = functional.mse_loss(model(x).float(), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=STEPS)
    steps = parser.parse_args().steps
    torch.manual_seed(0)
    fp8 = MixtureOfExperts(fp8gemm.nn.Linear, fp8gemm.nn.GroupedLinear).to(DEVICE)
    bf16 = MixtureOfExperts(torch.nn.Linear, LoopedLinear).to(DEVICE)
    bf16.load_state_dict(fp8.state_dict())

    # Each step has new tokens. Most of the target is a product, which only the experts can fit.
    basis, first, second, mix = torch.randn(4, 8, WIDTH).to(DEVICE) / 8**0.5
    latent = torch.randn(steps, TOKENS, 8).to(DEVICE)
    inputs = latent @ basis
    targets = (latent @ first) * (latent @ second) + 0.3 * latent @ mix

    losses = torch.tensor([train(fp8, inputs, targets), train(bf16, inputs, targets)])
    print("Mean losses\n up to step     fp8    bf16")
    done = 0
    for part in losses.chunk(10, dim=1):
        done += part.shape[1]
        print(f"{done:11} {part[0].mean():7.4f} {part[1].mean():7.4f}")
    # The targets have no noise, so much later the rounding to FP8 is most of the loss.
    ours, theirs = losses[:, :STEPS]
    gap = (ours - theirs).abs().sum() / theirs.sum()
    print(f"On {DEVICE}, the losses differ by {gap:.2%} over the first {len(ours)} steps.")
    assert ours[-1] < ours[0] / 4, "the model did not learn"
    assert gap < 0.03, "the FP8 loss does not follow bfloat16's"


if __name__ == "__main__":
    main()
