"""The layers load block-FP8 checkpoints with no change to a bit."""

import copy
import json

import pytest
import torch

import fp8gemm
from fp8gemm import Groups, Scaled, nn, testing
from support import E8M0, WEIGHTS, bits, gaussian

save_file = pytest.importorskip("safetensors.torch").save_file

K, N = 320, 192


def stored(prefix="", block=WEIGHTS, scale_dtype=torch.float32, scale_name="weight_scale_inv"):
    weight = gaussian(N, K, block, "cpu", scale_dtype=scale_dtype)
    return weight, {f"{prefix}weight": weight.data, prefix + scale_name: weight.scale}


def assert_holds(layer, weight, scale_name="weight_scale_inv"):
    state = layer.state_dict()
    for name, expected in (("weight", weight.data), (scale_name, weight.scale)):
        assert state[name].dtype == expected.dtype
        assert torch.equal(bits(state[name]).cpu(), bits(expected))


@pytest.mark.parametrize(
    ("block", "scale_dtype", "scale_name"),
    [
        (WEIGHTS, torch.float32, "weight_scale_inv"),
        (WEIGHTS, torch.bfloat16, "weight_scale"),
        ((32, 32), E8M0, "scale"),
        ((1, None), torch.float32, "weight_scale"),
    ],
)
def test_linear_computes_with_the_stored_values(device, tmp_path, block, scale_dtype, scale_name):
    weight, tensors = stored("", block, scale_dtype, scale_name)
    save_file(tensors, tmp_path / "layer.safetensors")
    layer = nn.Linear(K, N, bias=False)
    nn.load_checkpoint(layer, tmp_path / "layer.safetensors")
    layer.to(device, torch.float16)
    assert_holds(layer, weight, scale_name)

    x = torch.randn(40, K, dtype=torch.bfloat16, device=device, requires_grad=True)
    y = layer(x)
    dy = torch.randn_like(y)
    y.backward(dy)
    values = testing.dequantize(weight).to(device)
    expected = testing.dequantize(fp8gemm.quantize(x.detach())) @ values.T
    assert testing.relative_error(y.detach(), expected) <= testing.tolerance(y.dtype)
    # Scales of single rows cannot be transposed, so that weight is rounded a second time.
    bound = testing.tolerance(weight.data.dtype if block[0] == 1 else y.dtype)
    expected = testing.dequantize(fp8gemm.quantize(dy)) @ values
    assert testing.relative_error(x.grad, expected) <= bound

    layer.dequantize_weight(torch.float32)
    assert torch.equal(layer.weight, values.float())
    assert [name for name, p in layer.named_parameters() if p.requires_grad] == ["weight"]


@pytest.mark.parametrize("pattern", ["mlp.experts.{}.up.", "mlp.experts.up.{}."])
def test_a_rank_takes_its_experts_from_several_files(device, tmp_path, pattern):
    weights, parts = zip(*(stored(pattern.format(e)) for e in range(12)), strict=True)
    items = [item for part in parts for item in part.items()]
    # Each weight is in another file than its scales.
    save_file(dict(items[0::2]) | {"mlp.norm.weight": torch.zeros(K)}, tmp_path / "1.safetensors")
    save_file(dict(items[1::2]) | {"head.weight": torch.zeros(1)}, tmp_path / "2.safetensors")
    layer = nn.GroupedLinear(3, K, N, bias=False, device=device, first_expert=9)
    model = torch.nn.ModuleDict(
        {"experts": torch.nn.ModuleDict({"up": layer}), "norm": torch.nn.RMSNorm(K)}
    )
    assert nn.load_checkpoint(model, tmp_path, prefix="mlp.") == ([], [])
    own = weights[9:]
    stack = Scaled(torch.stack([w.data for w in own]), torch.stack([w.scale for w in own]))
    assert_holds(layer, stack)
    assert not model["norm"].weight.any()

    x = torch.randn(40, K, dtype=torch.bfloat16, device=device, requires_grad=True)
    y = layer(x, [7, 0, 33])
    y.backward(y.detach())
    values, groups = testing.dequantize(stack).to(device), Groups.counts([7, 0, 33])
    for actual, source, matrices in ((y.detach(), x, values), (x.grad, y, values.mT)):
        expected = testing.reference(fp8gemm.quantize(source.detach()), matrices, groups)
        assert testing.relative_error(actual, expected) <= testing.tolerance(y.dtype)


def test_a_state_dict_goes_from_either_kind_of_weight_to_the_other():
    trainable, frozen = nn.Linear(K, N), nn.Linear(K, N)
    frozen.quantize_weight()
    for source, target in ((frozen, trainable), (trainable, frozen)):
        layer = copy.deepcopy(target)
        layer.load_state_dict(source.state_dict())
        for (name, ours), theirs in zip(layer.named_parameters(), source.parameters(), strict=True):
            assert torch.equal(bits(ours), bits(theirs)), name
            assert ours.requires_grad == theirs.requires_grad


def test_a_layer_on_the_meta_device_is_assigned_and_then_reloaded_in_place():
    layer = nn.Linear(K, N, bias=False, device="meta")
    layer.load_state_dict(stored()[1], assign=True)
    address = layer.weight.data_ptr()
    weight, tensors = stored()
    layer.load_state_dict(tensors)
    assert_holds(layer, weight)
    assert layer.weight.data_ptr() == address


def test_a_model_on_the_meta_device_is_loaded(tmp_path):
    weight, tensors = stored("layer.")
    tensors |= {"layer.bias": torch.randn(N), "embedding.weight": torch.randn(4, K)}
    tensors |= {
        f"norm.{name}": each + 3 for name, each in torch.nn.BatchNorm1d(4).state_dict().items()
    }
    save_file(tensors, tmp_path / "model.safetensors")
    with torch.device("meta"):
        layer = nn.Linear(K, N, dtype=torch.bfloat16)
        embedding, head = torch.nn.Embedding(4, K), torch.nn.Linear(K, 4, bias=False)
        modules = {"embedding": embedding, "head": head, "norm": torch.nn.BatchNorm1d(4)}
    head.weight = embedding.weight
    model = torch.nn.ModuleDict({"layer": layer, **modules})
    before = dict(model.named_parameters())

    assert nn.load_checkpoint(model, tmp_path, strict=False) == ([], [])
    assert_holds(layer, weight)
    assert layer.bias.dtype == torch.bfloat16
    for name, held in model.state_dict().items():
        expected = tensors[name.replace("head", "embedding")]
        assert torch.equal(bits(held), bits(expected.to(held.dtype))), name
    assert all(model.get_parameter(name) is each for name, each in before.items())
    assert layer(embedding(torch.tensor([1]))).isfinite().all()


@pytest.mark.parametrize(
    ("given", "held"),
    [
        (torch.int8, torch.float32),
        (torch.uint8, torch.bfloat16),
        (torch.int32, torch.float32),
        (torch.float8_e4m3fnuz, torch.float32),
        (torch.float8_e5m2, torch.float8_e4m3fn),
        (torch.float32, torch.int8),
    ],
    ids=str,
)
def test_quantized_values_are_never_cast(tmp_path, given, held):
    tensors = {"0.bias": torch.ones(N), "1.weight": torch.ones(N, K).to(given)}
    save_file(tensors | {"1.weight_scale": torch.ones(N, 1)}, tmp_path / "model.safetensors")
    model = torch.nn.Sequential(nn.Linear(K, N), torch.nn.Linear(K, N))
    model[1].weight = torch.nn.Parameter(torch.zeros(N, K).to(held), requires_grad=False)
    with pytest.raises(ValueError, match=f"1.weight is {given} in the checkpoint and {held} in"):
        nn.load_checkpoint(model, tmp_path, strict=False)
    assert not bits(model[1].weight).any()
    assert (model[0].bias != 1).all()


@pytest.mark.parametrize("prefix", ["", "mlp", "attention."])
def test_a_prefix_under_which_nothing_is_loaded_is_refused(tmp_path, prefix):
    save_file(stored("mlp.")[1], tmp_path / "model.safetensors")
    with pytest.raises(
        ValueError, match=f"none of the model's tensors under the prefix '{prefix}'"
    ):
        nn.load_checkpoint(nn.Linear(K, N), tmp_path, prefix=prefix, strict=False)


def test_an_index_names_the_files(tmp_path):
    weight, tensors = stored()
    save_file(tensors, tmp_path / "model.safetensors")
    save_file(stored()[1], tmp_path / "other.safetensors")
    layer = nn.Linear(K, N, bias=False)
    with pytest.raises(ValueError, match="more than one file"):
        nn.load_checkpoint(layer, tmp_path)
    index = {"weight_map": dict.fromkeys(tensors, "model.safetensors")}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    nn.load_checkpoint(layer, tmp_path)
    assert_holds(layer, weight)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"weight_scale_inv": None}, "loaded together"),
        ({"weight": None}, "loaded together"),
        ({"weight": torch.ones(N, K)}, "loaded together"),
        ({"scale": torch.ones(2, 3)}, "loaded together"),
        ({"weight_scale_inv": torch.ones(3, 2)}, r"no block gives scales of shape \[3, 2\]"),
        ({"weight_scale_inv": torch.ones(2, 3).long()}, "the scale must hold"),
        ({"weight": torch.ones(N, K).char(), "weight_scale_inv": None}, "int8"),
    ],
)
def test_a_weight_is_never_loaded_without_its_scales(change, words):
    tensors = {key: value for key, value in (stored()[1] | change).items() if value is not None}
    layer = nn.Linear(K, N, bias=False)
    before = layer.weight.detach().clone()
    with pytest.raises(RuntimeError, match=words):
        layer.load_state_dict(tensors, strict=False)
    assert torch.equal(layer.weight, before)


def test_checkpoints_that_would_be_misread_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError):
        nn.load_checkpoint(nn.Linear(K, N), tmp_path)
    save_file(stored("0.")[1], tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match="no fp8gemm layer"):
        nn.load_checkpoint(torch.nn.Sequential(torch.nn.Linear(K, N)), tmp_path, strict=False)
    with pytest.raises(ValueError, match=r"lacks 1\.weight"):
        nn.load_checkpoint(nn.GroupedLinear(2, K, N), tmp_path)
    config = {"quantization_config": {"weight_block_size": [96, 128]}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match=r"blocks of \[96, 128\]"):
        nn.load_checkpoint(nn.Linear(K, N, bias=False), tmp_path, prefix="0.")
