"""An MLP under torch.compile: one graph for any number of tokens, and CUDA graphs on a GPU."""

import torch

import fp8gemm

HIDDEN, INNER = 256, 384
device = "cuda" if torch.cuda.is_available() else "cpu"  # CPU tensors run on the simulator


def weights(rows: int, k: int) -> fp8gemm.Scaled:
    return fp8gemm.quantize(torch.randn(rows, k, device=device) / k**0.5, block=(128, 128))


gate_and_up, down = weights(2 * INNER, HIDDEN), weights(HIDDEN, INNER)


def mlp(x: torch.Tensor) -> torch.Tensor:
    a = fp8gemm.quantize(x)
    h = fp8gemm.matmul(a, gate_and_up, epilogue="swiglu", out_dtype=torch.float8_e4m3fn)
    return fp8gemm.matmul(h, down, epilogue=lambda y: x + 0.5 * y)


mode = "reduce-overhead" if device == "cuda" else None
compiled = torch.compile(mlp, fullgraph=True, dynamic=True, mode=mode)
# A CUDA graph is recorded by the second call with a size, and replayed from the third.
for tokens in (5, 83, 83, 83):
    x = torch.randn(tokens, HIDDEN, dtype=torch.bfloat16, device=device)
    assert torch.equal(compiled(x), mlp(x))
print(f"On {device}, the compiled MLP gives the same bits as the eager one")
