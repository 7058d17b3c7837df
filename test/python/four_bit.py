"""Operands of 4 bits."""

import torch

from fp8gemm import Scaled, testing
from support import E4M3, E8M0, shape_of

BF16, F16, F32 = torch.bfloat16, torch.float16, torch.float32
# The element, the K of a block and the type of the scales.
FORMATS = {
    "mxfp4": ("e2m1", 32, E8M0),
    "nvfp4": ("e2m1", 16, E4M3),
    "int4-32": ("int4", 32, BF16),
    "int4-64": ("int4", 64, F16),
    "int4-128": ("int4", 128, BF16),
    "int4-f32": ("int4", 32, F32),
}


def codes(rows, k, form, device):
    """Every code, with scales of 1/2 to 2. Products with small integers are exact."""
    element, span, dtype = FORMATS[form]
    *leading, _ = shape_of(rows, k)
    data = torch.randint(256, (*leading, k // 2), dtype=torch.uint8)
    scale = 2.0 ** torch.randint(-1, 2, (*leading, k // span))
    scale = testing.encode_scale(scale, dtype) if dtype is E8M0 else scale.to(dtype)
    global_scale = None
    if form == "nvfp4":
        global_scale = (2.0 ** torch.randint(-2, 3, leading)).to(device)
    data, scale = data.to(device), scale.to(device)
    return Scaled(data, scale, (1, span), element=element, global_scale=global_scale)


def quantized(values, form):
    element, span, dtype = FORMATS[form]
    return testing.quantize_4bit(values, (1, span), element, dtype)
