"""Tiny models, as transformers and compressed-tensors write them, against their own logits."""

import copy
import json

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import four_bit
import fp8gemm
import fp8gemm.transformers
from fp8gemm import testing
from stored_formats import BF16, assert_same_state

COMMON = {
    "vocab_size": 64,
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.08,
    "pad_token_id": 0,
    "eos_token_id": None,
    "bos_token_id": None,
}
# Each token takes every expert, so that no small error changes the routing.
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 128}
MODELS = {
    "llama": {"tie_word_embeddings": True},
    "qwen3": {"head_dim": 64},
    "qwen3_moe": {"num_experts": 2, **EXPERTS},
    "mixtral": {"num_local_experts": 2, "num_experts_per_tok": 2},
    "gpt_oss": {"num_local_experts": 2, "num_experts_per_tok": 2, "swiglu_limit": 1.0},
    "deepseek_v3": {
        **{"n_routed_experts": 2, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 0},
        **{"q_lora_rank": 128, "kv_lora_rank": 128, "qk_nope_head_dim": 64, "v_head_dim": 64},
        **{"qk_rope_head_dim": 128, **EXPERTS},
    },
}
TOKENS = torch.tensor([[5, 9, 33, 2, 61, 17]])
Auto = transformers.AutoModelForCausalLM


def make(kind, **changes):
    config = transformers.AutoConfig.for_model(kind, **COMMON | MODELS[kind] | changes)
    model = Auto.from_config(config, dtype=BF16).eval()
    for name, each in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(each, std=0.3)
    for module in model.modules():
        if hasattr(module, "e_score_correction_bias"):  # Loading makes it float32.
            module.e_score_correction_bias = module.e_score_correction_bias.float()
    return model


@torch.no_grad()
def logits(model):
    return model(TOKENS.to(model.device)).logits.cpu()


def error(model, reference):
    return testing.relative_error(logits(model), logits(reference).double())


def load(folder, device):
    model, info = fp8gemm.transformers.from_pretrained(
        folder, device_map=device, output_loading_info=True
    )
    assert not any(info.values()), info
    return model


def read(folder):
    return {k: v for file in folder.glob("*.safetensors") for k, v in load_file(file).items()}


def check_round_trip(model, folder):
    model.save_pretrained(folder / "again")
    assert_same_state(read(folder / "again"), read(folder))
    assert torch.equal(logits(load(folder / "again", model.device)), logits(model))


@pytest.mark.parametrize("kind", MODELS)
def test_a_converted_model_is_saved_as_others_read_it(device, tmp_path, kind):
    original = make(kind).to(device)
    original.save_pretrained(tmp_path / "bf16")
    model = fp8gemm.convert(copy.deepcopy(original))
    assert [n for n, m in model.named_modules() if type(m) is torch.nn.Linear] == ["lm_head"]
    assert error(model, original) <= 0.1
    assert torch.equal(logits(load(tmp_path / "bf16", device)), logits(model))

    model.save_pretrained(tmp_path, max_shard_size="100KB")
    loaded = load(tmp_path, device)
    assert torch.equal(logits(loaded), logits(model))
    check_round_trip(loaded, tmp_path)
    assert loaded.generate(TOKENS.to(device), max_new_tokens=2, do_sample=False).shape == (1, 8)
    # Its own FP8 experts have no biases.
    if kind != "gpt_oss":
        dequantize = transformers.FineGrainedFP8Config(dequantize=True)
        theirs, info = Auto.from_pretrained(
            tmp_path, quantization_config=dequantize, output_loading_info=True
        )
        assert not info["missing_keys"]
        assert error(loaded, theirs) <= 0.05


def write_compressed(model, preset, folder):
    """Also leaves the dequantized weights in the model."""
    from compressed_tensors import ModelCompressor, quantization
    from compressed_tensors.quantization import utils

    written = copy.deepcopy(model)
    scheme = quantization.preset_name_to_scheme(preset, ["Linear"])
    config = quantization.QuantizationConfig(config_groups={"all": scheme}, ignore=["lm_head"])
    quantization.apply_quantization_config(written, config)
    arguments = scheme.weights
    for name, layer in written.named_modules():
        if not hasattr(layer, "weight_scale"):
            continue
        grid = layer.weight_scale.shape if layer.weight_scale.ndim == 2 else (1, 1)
        blocks = layer.weight.unflatten(1, (grid[1], -1)).unflatten(0, (grid[0], -1))
        least, most, global_scale = blocks.amin((1, 3)), blocks.amax((1, 3)), None
        if hasattr(layer, "weight_global_scale"):
            global_scale = utils.generate_gparam(least.min(), most.max())
            layer.weight_global_scale.copy_(global_scale)
        scale, _ = utils.calculate_qparams(least, most, arguments, global_scale)
        layer.weight_scale.copy_(scale.view_as(layer.weight_scale))
        for each, value in (("input_scale", 0.02), ("input_global_scale", 9.0)):
            if hasattr(layer, each):
                getattr(layer, each).fill_(value)
        values = quantization.fake_quantize(
            layer.weight, layer.weight_scale, None, arguments, global_scale=global_scale
        )
        model.get_submodule(name).weight.copy_(values)
    compressor = ModelCompressor.from_pretrained_model(written)
    compressor.compress_model(written)
    written.save_pretrained(folder)
    compressor.update_config(folder)


@pytest.mark.parametrize(
    "preset", ["FP8", "FP8_DYNAMIC", "FP8_BLOCK", "MXFP8", "MXFP4A16", "NVFP4", "W4A16"]
)
def test_what_compressed_tensors_writes(tmp_path, preset):
    reference = make("llama")
    with torch.no_grad():
        write_compressed(reference, preset, tmp_path)
    model = load(tmp_path, "cpu")
    assert model.model.layers[0].mlp.up_proj.weight.itemsize == 1
    assert model.lm_head.weight is model.model.embed_tokens.weight
    assert error(model, reference) <= 0.02
    check_round_trip(model, tmp_path)


def test_gpt_oss_in_mxfp4(device, tmp_path):
    make("gpt_oss").save_pretrained(tmp_path)
    tensors = read(tmp_path)
    for name in [name for name in tensors if name.endswith("_proj")]:
        w = four_bit.quantized(tensors.pop(name).mT.float(), "mxfp4")
        tensors[f"{name}_blocks"] = w.data.unflatten(-1, (-1, 16)).contiguous()
        tensors[f"{name}_scales"] = w.scale.view(torch.uint8).contiguous()
    save_file(tensors, tmp_path / "model.safetensors", {"format": "pt"})
    set_quantization(tmp_path, {"quant_method": "mxfp4", "modules_to_not_convert": ["lm_head"]})
    dequantize = transformers.Mxfp4Config(dequantize=True)
    model = load(tmp_path, device)
    assert error(model, Auto.from_pretrained(tmp_path, quantization_config=dequantize)) <= 0.05
    check_round_trip(model, tmp_path)


def set_quantization(folder, quantization):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": quantization}))


def test_what_cannot_be_run_is_refused(tmp_path):
    model = fp8gemm.convert(make("qwen3"))
    with pytest.raises(ValueError, match="quantized already"):
        fp8gemm.convert(model)
    model.save_pretrained(tmp_path)
    tensors, name = read(tmp_path), "model.embed_tokens.weight"
    save_file(
        tensors | {name: tensors[name].to(torch.float8_e4m3fn)}, tmp_path / "model.safetensors"
    )
    with pytest.raises(ValueError, match="embed_tokens is quantized, and fp8gemm has no layer"):
        load(tmp_path, "cpu")
    set_quantization(tmp_path, {"quant_method": "gptq"})
    with pytest.raises(ValueError, match="the format 'gptq'"):
        load(tmp_path, "cpu")


def test_attention_and_the_mlp_take_four_matmuls(device, monkeypatch):
    model = fp8gemm.convert(make("qwen3")).to(device)
    from fp8gemm._ops import _matmul, _plans

    widths, run = [], _matmul.run
    monkeypatch.setattr(_plans, "repeat", lambda *_: None)
    monkeypatch.setattr(
        _matmul, "run", lambda call, *rest: widths.append(len(call.b.data)) or run(call, *rest)
    )
    logits(model)
    assert widths == [384, 128, 256, 128]


def test_lora_trains_on_frozen_layers():
    import peft

    model = fp8gemm.convert(make("llama"))
    before = logits(model)
    model = peft.get_peft_model(model, peft.LoraConfig(target_modules=["v_proj", "up_proj"]))
    assert testing.relative_error(logits(model), before.double()) <= 0.02
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=0.02)
    losses = []
    for _ in range(4):
        losses.append(model(TOKENS, labels=TOKENS).loss)
        losses[-1].backward()
        optimizer.step()
        optimizer.zero_grad()
    assert losses[-1] < 0.8 * losses[0]
    assert testing.relative_error(logits(model), before.double()) > 0.1


@pytest.mark.parametrize("is_fp8", [False, True])
def test_its_own_experts_run_through_the_registry(device, is_fp8):
    from transformers.integrations import finegrained_fp8

    model = make("qwen3_moe")
    reference, block = copy.deepcopy(model), model.model.layers[0].mlp
    if is_fp8:
        weights = {
            name: testing.quantize(w.float(), (128, 128))
            for name, w in block.experts.state_dict().items()
        }
        finegrained_fp8.replace_with_fp8_linear(
            model, ["lm_head", ".*self_attn"], transformers.FineGrainedFP8Config()
        )
        state = {name: w.data for name, w in weights.items()}
        state |= {f"{name}_scale_inv": w.scale for name, w in weights.items()}
        block.experts.load_state_dict(state, assign=True)
    model.config._experts_implementation = "fp8gemm"
    assert 0 < error(model.to(device), reference) <= (0.1 if is_fp8 else 0.02)
