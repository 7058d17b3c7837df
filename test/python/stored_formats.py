"""One matrix as each kind of checkpoint stores it, with the values that it stands for."""

import torch

import four_bit
from fp8gemm import testing
from support import E4M3, E8M0

BF16, F16, F32 = torch.bfloat16, torch.float16, torch.float32


def fp8(block, name, dtype=F32, reshape=lambda scale: scale, **more):
    def store(values):
        w = testing.quantize(values, block, E4M3, E8M0 if dtype.itemsize == 1 else F32)
        scale = w.scale.view(dtype) if dtype.itemsize == 1 else w.scale.to(dtype)
        if dtype.itemsize == 2:
            w = type(w)(w.data, scale.float(), block)
        tensors = {"weight": w.data, name: reshape(scale.contiguous())}
        return tensors | {k: torch.tensor(v) for k, v in more.items()}, testing.dequantize(w)

    return store


def packed(form, name_tensors):
    def store(values):
        w = four_bit.quantized(values, form)
        return name_tensors(w), testing.dequantize(w)

    return store


def int4(w):
    shape = torch.tensor([len(w.data), 2 * w.data.shape[1]])
    data = (w.data ^ 0x88).view(torch.int32)
    return {"weight_packed": data, "weight_scale": w.scale, "weight_shape": shape}


FORMATS = {
    "blocks": fp8((128, 128), "weight_scale_inv"),
    "blocks-bf16": fp8((128, 128), "weight_scale_inv", BF16),
    "blocks-f16": fp8((128, 128), "weight_scale_inv", F16),
    "deepseek-v4": fp8((128, 128), "scale", E8M0),
    "deepseek-v4.1": fp8((32, 32), "scale", E8M0),
    "deepseek-v4-experts": packed(
        "mxfp4", lambda w: {"weight": w.data.view(torch.int8), "scale": w.scale}
    ),
    "tensor": fp8((None, None), "weight_scale", reshape=lambda s: s.view(())),
    "static": fp8((None, None), "weight_scale", reshape=torch.flatten, input_scale=[0.0125]),
    "rows": fp8((1, None), "weight_scale", reshape=torch.flatten),
    "columns": fp8((1, None), "weight_scale", BF16),
    "modelopt-blocks": fp8((128, 128), "weight_scale", reshape=lambda s: s[:, None, :, None]),
    "mxfp8": fp8((1, 32), "weight_scale", torch.uint8),
    "mxfp4": packed(
        "mxfp4", lambda w: {"weight_packed": w.data, "weight_scale": w.scale.view(torch.uint8)}
    ),
    "int4-32": packed("int4-32", int4),
    "int4-128": packed("int4-128", int4),
    "modelopt-nvfp4": packed(
        "nvfp4",
        lambda w: {"weight": w.data, "weight_scale": w.scale, "weight_scale_2": w.global_scale},
    ),
    "nvfp4": packed(
        "nvfp4",
        lambda w: {
            "weight_packed": w.data,
            "weight_scale": w.scale,
            "weight_global_scale": 1 / w.global_scale.view(1),
        },
    ),
}


def store(form, n, k, prefix="", size=1):
    tensors, values = FORMATS[form](torch.randn(n, k) * size * k**-0.5)
    return {prefix + name: tensor for name, tensor in tensors.items()}, values


def assert_same_state(actual, expected):
    assert actual.keys() == expected.keys()
    for name, tensor in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (tensor.dtype, tensor.shape), name
        as_bytes = [each.cpu().reshape(-1).view(torch.uint8) for each in (actual[name], tensor)]
        assert torch.equal(*as_bytes), name
