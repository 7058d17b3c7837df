"""How long a model that started with an empty kernel cache waits at a new prompt length."""

import os
import tempfile
import time

import torch

import fp8gemm

LAYERS, HIDDEN, WIDTH, QKV = 4, 4096, 14336, 6144
FIRST_LENGTH, PAUSE_SECONDS = 37, 10
LENGTHS = (1, 12, 24, 60, 100, 150, 230, 300, 450, 700, 1000, 1500, 2200, 3000, 4000, 6000, 8192)


def make_model() -> list[fp8gemm.nn.Linear]:
    """The linears of Llama-3-8B's layers."""
    shapes = (HIDDEN, QKV), (HIDDEN, HIDDEN), (HIDDEN, 2 * WIDTH), (WIDTH, HIDDEN)
    model = [
        fp8gemm.nn.Linear(k, n, bias=False, device="cuda", dtype=torch.bfloat16)
        for k, n in shapes * LAYERS
    ]
    for linear in model:
        linear.quantize_weight()
    return model


def time_pass(model: list[fp8gemm.nn.Linear], length: int) -> float:
    x = torch.zeros(length, WIDTH, dtype=torch.bfloat16, device="cuda")
    torch.cuda.synchronize()
    start = time.perf_counter()
    for linear in model:
        linear(x[:, : linear.in_features])
    torch.cuda.synchronize()
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["FP8GEMM_CACHE_DIR"] = folder
        model = make_model()
        print(f"With {len(os.sched_getaffinity(0))} cores")
        print(f"The first pass: {time_pass(model, FIRST_LENGTH):.2f} s")
        time.sleep(PAUSE_SECONDS)
        seconds, length = max((time_pass(model, length), length) for length in LENGTHS)
        print(f"The slowest from {PAUSE_SECONDS} s later: {seconds:.3f} s, at {length} tokens")


if __name__ == "__main__":
    main()
