"""A model that calls torch._scaled_mm, and knows nothing of fp8gemm, gets its kernels."""

import torch

import fp8gemm.inductor

device = "cuda" if torch.cuda.is_available() else "cpu"  # CPU tensors run on the simulator


class Fp8Block(torch.nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight = torch.nn.Buffer(torch.randn(size, size).to(torch.float8_e4m3fn))
        self.weight_scale = torch.nn.Buffer(torch.tensor(size**-0.5))
        self.input_scale = torch.nn.Buffer(torch.tensor(0.5))
        self.bias = torch.nn.Parameter(torch.randn(size, dtype=torch.bfloat16))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows = (x.flatten(0, 1) / self.input_scale).to(torch.float8_e4m3fn)
        y = torch._scaled_mm(
            rows, self.weight.t(), self.input_scale, self.weight_scale, out_dtype=torch.bfloat16
        )
        return x + torch.nn.functional.gelu(y.view(x.shape) + self.bias)


model = Fp8Block(256).to(device)
compiled = torch.compile(model, fullgraph=True, options=fp8gemm.inductor.options())

x = torch.randn(2, 48, 256, dtype=torch.bfloat16, device=device)
with torch.no_grad():
    expected = model(x).float()
    compiled(x)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        y = compiled(x)

ops = {event.name for event in profile.events()}
assert "fp8gemm::matmul" in ops
assert "aten::_scaled_mm" not in ops
# The eager model rounds to bfloat16 after each op, and the fused kernel less often.
difference = float((y - expected).norm() / expected.norm())
assert difference < 1e-2
print(f"On {device}, fp8gemm ran the matmul; it differs from eager by {difference:.1e}")
