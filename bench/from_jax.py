"""Times the same calls from JAX and from PyTorch, beside XLA's own in bf16."""

import functools
import itertools
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax
import torch
from jax import numpy as jnp

import fp8gemm
import fp8gemm.jax
from fp8gemm import Groups
from fp8gemm._cli import _timing as timing

ROUNDS = 7
# The difference between a short run and a long one leaves out what starting and waiting take.
REPLAYS = 2, 8
# The weights rotate through so many copies, which do not fit in L2.
COPIES = 4


# Runs a chain of calls so many times, and waits for the end.
Run = Callable[[int], None]


class Case(NamedTuple):
    name: str
    calls: int
    x: tuple[int, ...]
    weights: list[tuple[int, ...]]
    others: list[torch.Tensor]
    ours: Callable[..., Any]
    xla: Callable[..., Any] | None = None


def _dense(library: ModuleType, x: Any, w: Any) -> Any:
    return library.matmul(library.quantize(x), w)


def _grouped(library: ModuleType, x: Any, w: Any, sizes: Any) -> Any:
    groups = {"groups": Groups.counts(sizes)} if library is fp8gemm else {"group_sizes": sizes}
    return library.matmul(library.quantize(x), w, **groups)


def _layer(library: ModuleType, *arguments: Any) -> Any:
    return library.moe(*arguments)


def _dot(x: jax.Array, w: jax.Array) -> jax.Array:
    return jax.lax.dot_general(x, w, (((1,), (1,)), ((), ())))


def _ragged_dot(x: jax.Array, w: jax.Array, sizes: jax.Array) -> jax.Array:
    return jax.lax.ragged_dot(x, w.mT, sizes)


def make_cases() -> Iterator[Case]:
    """Each result has the shape of the activations, so that it can be the next call's."""
    for m, calls in ((16, 256), (4096, 4)):
        yield Case(f"matmul {m} x 7168 x 7168", calls, (m, 7168), [(7168, 7168)], [], _dense, _dot)
    sizes = [torch.full([8], 512, dtype=torch.int32)]
    yield Case("8 groups of 512", 4, (4096, 7168), [(8, 7168, 7168)], sizes, _grouped, _ragged_dot)
    for tokens in (16, 2048):
        weights, ids = torch.rand(tokens, 128).topk(8)
        shapes: list[tuple[int, ...]] = [(128, 1536, 2048), (128, 2048, 768)]
        yield Case(f"moe, {tokens} tokens", 4, (tokens, 2048), shapes, [ids.int(), weights], _layer)


def _chain(case: Case, call: Callable[..., Any], x: Any, copies: Sequence[Any], others: Any) -> Any:
    for index in range(case.calls):
        x = call(x, *copies[index % COPIES], *others)
    return x


def from_torch(case: Case, device: torch.device) -> Run:
    normal = functools.partial(torch.randn, dtype=torch.bfloat16, device=device)
    copies = [
        [fp8gemm.quantize(normal(shape) * shape[-1] ** -0.5, (128, 128)) for shape in case.weights]
        for _ in range(COPIES)
    ]
    ours, others = functools.partial(case.ours, fp8gemm), [each.to(device) for each in case.others]
    chain = functools.partial(_chain, case, ours, normal(case.x), copies, others)
    chain()
    graph = timing.Graph([chain], 1)

    def run(replays: int) -> None:
        for _ in range(replays):
            graph.replay()
        torch.cuda.synchronize()

    return run


def from_jax(case: Case, call: Callable[..., Any], prepare: Callable[[jax.Array], Any]) -> Run:
    seeds = itertools.count()

    def normal(shape: tuple[int, ...]) -> jax.Array:
        return jax.random.normal(jax.random.key(next(seeds)), shape, jnp.bfloat16)

    chain = jax.jit(functools.partial(_chain, case, call))
    copies = [
        [prepare(normal(shape) * shape[-1] ** -0.5) for shape in case.weights]
        for _ in range(COPIES)
    ]
    arrays = normal(case.x), copies, [jnp.asarray(each.numpy()) for each in case.others]

    def run(replays: int) -> None:
        for _ in range(replays - 1):
            chain(*arrays)
        jax.block_until_ready(chain(*arrays))

    run(2)
    return run


def measure(runs: Sequence[Run], calls: int) -> list[float]:
    """The median µs of a call, on the host's clock."""

    def seconds(run: Run, replays: int) -> float:
        time.sleep(timing.IDLE_SECONDS)
        start = time.perf_counter()
        run(replays)
        return time.perf_counter() - start

    few, many = REPLAYS
    rounds = [[seconds(run, many) - seconds(run, few) for run in runs] for _ in range(ROUNDS)]
    return [
        1e6 * statistics.median(each) / ((many - few) * calls) for each in zip(*rounds, strict=True)
    ]


def main() -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    device = timing.open_gpu()
    quantize = functools.partial(fp8gemm.jax.quantize, block=(128, 128))
    prepared = []
    for case in make_cases():
        ours = functools.partial(case.ours, fp8gemm.jax)
        runs = [from_torch(case, device), from_jax(case, ours, quantize)]
        if case.xla:
            runs.append(from_jax(case, case.xla, jnp.asarray))
        prepared.append((case, runs))
    print("| Call | From PyTorch µs | From JAX | XLA in bf16 |\n|---|---:|---:|---:|")
    for case, runs in prepared:
        times = [f"{us:.1f}" for us in measure(runs, case.calls)]
        print("|", " | ".join([case.name, *times, "-"][:4]), "|")


if __name__ == "__main__":
    main()
