"""Times four layers of transformers' models after `fp8gemm.convert`, beside the same in bf16."""

import argparse
import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers

import fp8gemm
from bench import eager
from fp8gemm._cli import _timing as timing

ATTENTION = {"num_hidden_layers": 4, "num_attention_heads": 32, "head_dim": 128, "vocab_size": 8}
MODELS: dict[str, dict[str, Any]] = {
    "Qwen3-8B": {
        **{"model_type": "qwen3", "hidden_size": 4096, "num_key_value_heads": 8},
        "intermediate_size": 12288,
    },
    "Qwen3-30B-A3B": {
        **{"model_type": "qwen3_moe", "hidden_size": 2048, "num_key_value_heads": 4},
        **{"moe_intermediate_size": 768, "num_experts": 128, "num_experts_per_tok": 8},
    },
}
# The batch and the tokens of a call, and whether a CUDA graph replays it.
WORK = {
    "Decode 1, graph": (1, 1, True),
    "Decode 32, graph": (32, 1, True),
    "Prefill 4096": (1, 4096, False),
    "Decode 1, eager": (1, 1, False),
    "Decode 32, eager": (32, 1, False),
}
EXPERTS_IMPLEMENTATIONS = ("grouped_mm", "batched_mm")
# `batched_mm` copies the weights of each slot.
MAX_BATCHED_TOKENS = 32
ROUNDS = 10

Call = Callable[[], object]


def make_models(name: str, device: torch.device) -> tuple[Any, Any]:
    """In bf16 and converted, with random weights and no output head."""
    config = transformers.AutoConfig.for_model(**ATTENTION | MODELS[name])
    with device:
        plain = transformers.AutoModel.from_config(config, dtype=torch.bfloat16).eval()
    return plain, fp8gemm.convert(copy.deepcopy(plain))


def make_calls(plain: Any, ours: Any, batch: int, tokens: int) -> list[Call]:
    """Ours, and then bf16 with each of its implementations of experts."""
    x = torch.randn(batch, tokens, plain.config.hidden_size, dtype=plain.dtype, device=plain.device)

    def call(model: Any, experts: str | None = None) -> object:
        if experts:
            model.config._experts_implementation = experts
        return model(inputs_embeds=x, use_cache=True)

    choices: Sequence[str | None] = [None]
    if hasattr(plain.config, "num_experts"):
        choices = EXPERTS_IMPLEMENTATIONS[: 1 + (batch * tokens <= MAX_BATCHED_TOKENS)]
    return [functools.partial(call, ours), *(functools.partial(call, plain, c) for c in choices)]


def measure(calls: Sequence[Call], is_captured: bool) -> list[float]:
    if not is_captured:
        return eager.measure(calls)
    return timing.measure([timing.capture([call]) for call in calls], ROUNDS, timing.IDLE_SECONDS)


def count_megabytes(model: torch.nn.Module) -> float:
    return sum(each.nbytes for each in model.parameters()) / 1e6


@torch.no_grad()
def main(arguments: Sequence[str] | None = None) -> None:
    argparse.ArgumentParser(prog="python -m bench.models", description=__doc__).parse_args(
        arguments
    )
    device = timing.open_gpu()
    cases = []
    for name in MODELS:
        plain, ours = make_models(name, device)
        for work, (batch, tokens, is_captured) in WORK.items():
            calls = make_calls(plain, ours, batch, tokens)
            calls[0]()
            calls[-1]()
            peaks = [timing.allocated_bytes(call) / 1e6 for call in calls]
            memory = count_megabytes(ours) + peaks[0], count_megabytes(plain) + min(peaks[1:])
            cases.append((name, work, calls, is_captured, memory))

    print("| Model | Work | Ours µs | bf16 | Ratio | Our MB | bf16's |")
    print("|---|---|---:|---:|---:|---:|---:|")
    for name, work, calls, is_captured, (our_mb, plain_mb) in cases:
        us, *others = measure(calls, is_captured)
        times = f"{us:.0f} | {min(others):.0f} | {min(others) / us:.2f}"
        print(f"| {name} | {work} | {times} | {our_mb:.0f} | {plain_mb:.0f} |")


if __name__ == "__main__":
    main()
