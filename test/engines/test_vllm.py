"""Drives the installed vLLM's own layers and loaders with CPU tensors, on the simulator.

vLLM needs a PyTorch of its own, so this is not part of `utils/test.sh`. See
docs/internals/testing.md.
"""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional
from vllm import config, distributed, platforms
from vllm.platforms.cpu import CpuPlatform

platforms.current_platform = CpuPlatform()
sys.path.append(str(Path(__file__).parents[1] / "python"))

from vllm.model_executor.layers import fused_moe, linear, quantization  # noqa: E402
from vllm.model_executor.layers.quantization import fp8, mxfp4  # noqa: E402

import fp8gemm.vllm  # noqa: E402
from fp8gemm import testing  # noqa: E402
from stored_formats import BF16, store  # noqa: E402

H, WIDTH, EXPERTS = 256, 128, 3
BLOCK_FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}


@pytest.fixture(scope="module", autouse=True)
def _engine(tmp_path_factory):
    fp8gemm.vllm.register()
    settings = config.VllmConfig(device_config=config.DeviceConfig("cpu"))
    with config.set_current_vllm_config(settings), pytest.MonkeyPatch.context() as patch:
        file = tmp_path_factory.mktemp("vllm") / "store"
        distributed.init_distributed_environment(1, 0, f"file://{file}", 0, "gloo")
        distributed.initialize_model_parallel()
        # Its own methods, from which ours derive, look for kernels of a GPU when they are made.
        patch.setattr(fp8.Fp8LinearMethod, "__init__", lambda *_: None)
        patch.setattr(fp8, "select_fp8_moe_backend", lambda **_: (None, None))
        for name in ("select_mxfp4_moe_backend", "select_deepseek_v4_mxfp4_moe_backend"):
            patch.setattr(mxfp4, name, lambda *_: (None, None))
        yield


def configure(stored, model="qwen3_moe"):
    method = quantization.get_quantization_config("fp8gemm")
    hf_config = SimpleNamespace(model_type=model)
    assert method.override_quantization_method(stored, None, hf_config) is None
    assert method.override_quantization_method(stored, "fp8gemm", hf_config) == "fp8gemm"
    return method.from_config(stored)


def test_another_format_is_refused():
    with pytest.raises(ValueError, match="but not llama in awq"):
        configure({"quant_method": "awq"}, "llama")


@pytest.mark.parametrize("rows", [3, 40])
def test_a_merged_linear_layer(rows):
    layer = linear.MergedColumnParallelLinear(
        H, [WIDTH] * 2, bias=False, params_dtype=BF16, quant_config=configure(BLOCK_FP8)
    )
    parts, values = zip(*(store("blocks", WIDTH, H) for _ in range(2)), strict=True)
    for shard, tensors in enumerate(parts):
        for name, tensor in tensors.items():
            parameter = getattr(layer, name)
            parameter.weight_loader(parameter, tensor, shard)
    layer.quant_method.process_weights_after_loading(layer)
    x = torch.randn(rows, H, dtype=BF16)
    y, _ = layer(x)
    assert testing.relative_error(y, x.double() @ torch.cat(values).T) <= 0.04
    assert torch.equal(torch.compile(layer, fullgraph=True, backend="aot_eager")(x)[0], y)


def make_experts(quant_config, prefix, **options):
    sizes = EXPERTS, 2, H, WIDTH
    runner = fused_moe.FusedMoEFactory(
        *sizes, params_dtype=BF16, quant_config=quant_config, prefix=prefix, **options
    )
    return runner.routed_experts


def check(layer, expert):
    layer.quant_method.process_weights_after_loading(layer)
    x, weights = 4 * torch.randn(9, H, dtype=BF16), torch.rand(9, 2)
    ids = torch.randint(-1, EXPERTS, (9, 2), dtype=torch.int32)
    expected = sum(
        expert(e, x.double()) * (weights * (ids == e)).sum(1, True) for e in range(EXPERTS)
    )
    assert testing.relative_error(layer.forward_modular(x, weights, ids), expected) <= 0.05


@pytest.mark.parametrize(("form", "limit"), [("blocks", None), ("mxfp4", 2.0)])
def test_experts(form, limit):
    stored = BLOCK_FP8 | ({"expert_dtype": "mxfp4"} if form == "mxfp4" else {})
    layer, values = make_experts(configure(stored), form, swiglu_limit=limit), {}
    for e in range(EXPERTS):
        for shard, shape in {"w1": (WIDTH, H), "w3": (WIDTH, H), "w2": (H, WIDTH)}.items():
            tensors, values[e, shard] = store(form, *shape)
            for leaf, tensor in tensors.items():
                name = f"{'w2' if shard == 'w2' else 'w13'}_{leaf.removesuffix('_packed')}"
                parameter = getattr(layer, name)
                parameter.weight_loader(parameter, tensor, name, shard, e)

    def expert(e, x):
        bound = limit or torch.inf
        gate, up = (x @ values[e, "w1"].T).clamp(max=bound), x @ values[e, "w3"].T
        return (functional.silu(gate) * up.clamp(-bound, bound)) @ values[e, "w2"].T

    check(layer, expert)


def test_gpt_oss():
    quant_config = configure({"quant_method": "mxfp4"}, "gpt_oss")
    layer, values = make_experts(quant_config, "oss", has_bias=True, activation="swigluoai"), {}
    for name, shape in {"w13": (2 * WIDTH, H), "w2": (H, WIDTH)}.items():
        parts, values[name] = zip(*(store("mxfp4", *shape) for _ in range(EXPERTS)), strict=True)
        stacks = {
            leaf.removesuffix("_packed"): torch.stack([p[leaf] for p in parts]) for leaf in parts[0]
        }
        values[f"{name}_bias"] = stacks["bias"] = torch.randn(EXPERTS, shape[0], dtype=BF16)
        for leaf, tensor in stacks.items():
            getattr(layer, f"{name}_{leaf}").data.copy_(tensor)

    def expert(e, x):
        both = x @ values["w13"][e].T + values["w13_bias"][e]
        gate, up = both[:, ::2].clamp(max=7), both[:, 1::2].clamp(-7, 7)
        return (gate * (1.702 * gate).sigmoid() * (up + 1)) @ values["w2"][e].T + values["w2_bias"][
            e
        ]

    check(layer, expert)
