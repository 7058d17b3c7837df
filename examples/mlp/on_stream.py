"""Calls the library that is compiled from on_stream.mlir, and compares it with the Python API."""

import ctypes
import functools
import sys
from collections.abc import Callable

import torch

import fp8gemm


def memref(tensor: torch.Tensor) -> ctypes.Array[ctypes.c_int64]:
    """MLIR's descriptor: two addresses, an offset, the sizes and the strides."""
    words = [tensor.data_ptr(), tensor.data_ptr(), 0, *tensor.shape, *tensor.stride()]
    return (ctypes.c_int64 * len(words))(*words)


def embedded(library: ctypes.CDLL, *tensors: torch.Tensor) -> torch.Tensor:
    x, y = tensors[0], torch.empty_like(tensors[0])
    buffers = [memref(each) for each in (*tensors, y)]
    workspace = x.new_empty(library._mlir_ciface_workspace_bytes(*buffers), dtype=torch.uint8)
    stream = torch.cuda.current_stream().cuda_stream if x.is_cuda else 0
    library._mlir_ciface_forward(*buffers, memref(workspace), ctypes.c_void_p(stream))
    return y


def from_python(x: torch.Tensor, w1: fp8gemm.Scaled, w2: fp8gemm.Scaled) -> torch.Tensor:
    hidden = fp8gemm.matmul(fp8gemm.quantize(x), w1, epilogue="relu", out_dtype=w1.data.dtype)
    return fp8gemm.matmul(hidden, w2)


def time_in_graph(call: Callable[[], object], calls: int = 50) -> float:
    """The median µs of a call."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            call()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(10)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    times = sorted(map(torch.cuda.Event.elapsed_time, events, events[1:]))
    return 1000 * times[len(times) // 2] / calls


def main(path: str) -> None:
    library = ctypes.CDLL(path)
    library._mlir_ciface_workspace_bytes.restype = ctypes.c_int64
    device = "cuda" if torch.cuda.is_available() else "cpu"
    w1, w2 = (
        fp8gemm.quantize(torch.randn(shape, device=device) / 32, (128, 128))
        for shape in ((4096, 1024), (1024, 4096))
    )
    for tokens in (16, 512, 4096) if device == "cuda" else (5,):
        x = torch.randn(tokens, 1024, dtype=torch.bfloat16, device=device)
        ours = functools.partial(embedded, library, x, w1.data, w1.scale, w2.data, w2.scale)
        theirs = functools.partial(from_python, x, w1, w2)
        assert torch.equal(ours(), theirs())
        print(f"{tokens} tokens: the results are equal")
        if device == "cuda":
            print(f"  embedded {time_in_graph(ours):.1f} µs, Python {time_in_graph(theirs):.1f} µs")


if __name__ == "__main__":
    main(sys.argv[1])
