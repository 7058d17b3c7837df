"""What `quantize` must give, bit for bit: its formula in plain PyTorch, on the CPU."""

import math

import torch

from fp8gemm import Scaled, testing
from support import E4M3, bits, scale_shape


def values_of(x):
    """The float32 values of anything that `quantize` takes."""
    if isinstance(x, list):
        return torch.stack([values_of(each) for each in x])
    return (testing.dequantize(x) if isinstance(x, Scaled) else x).float().cpu()


def expected(values, block, dtype=E4M3, scale_format=None):
    """The data and the float32 scales."""
    *stack, rows, k = values.shape
    down, across = scale_shape(rows, k, block)
    height, width = block[0] or max(rows, 1), block[1] or max(k, 1)
    padded = torch.nn.functional.pad(values, (0, across * width - k, 0, down * height - rows))
    blocks = padded.reshape(*stack, down, height, across, width)
    peaks = blocks.abs().amax(dim=(-3, -1), keepdim=True)

    limit = 127 if dtype is torch.int8 else torch.finfo(dtype).max
    scale = (peaks * torch.tensor(1 / limit)).clamp(min=2.0**-126)
    if scale_format == "ue8m0":
        scale = torch.exp2(torch.log2(scale.double()).ceil()).float()
    scale = torch.where(peaks.isfinite(), scale, math.nan)

    scaled = (blocks * scale.reciprocal()).view_as(padded)[..., :rows, :k]
    if dtype is torch.int8:
        data = scaled.nan_to_num(0).round().to(dtype)
    else:
        data = scaled.clamp(-limit, limit).to(dtype)
        data = torch.where(scaled.isnan(), 0x7F, bits(data)).view(dtype)
    return data, scale.view(*stack, down, across)


def scale_values(result):
    """One float32 for each block, on the CPU."""
    scale = testing.plain_scale(result).cpu()
    return (scale.view(torch.float8_e8m0fnu) if scale.itemsize == 1 else scale).float()


def assert_quantized(result, values, block, dtype=E4M3, scale_format=None):
    data, scale = expected(values, block, dtype, scale_format)
    assert (result.block, result.data.dtype) == (block, dtype)
    torch.testing.assert_close(scale_values(result), scale, rtol=0, atol=0, equal_nan=True)
    torch.testing.assert_close(bits(result.data).cpu(), bits(data), rtol=0, atol=0)


def varied(*shape, device, dtype=torch.bfloat16):
    """Gaussian values whose size changes from row to row and from column to column."""
    *stack, rows, k = shape
    sizes = torch.rand(*stack, rows, 1) * 4 + torch.rand(*stack, 1, k) * 4
    return (torch.randn(shape) * 2**sizes).to(dtype).to(device)


def padded_groups(values, spans):
    """The transpose of each span of rows, padded to 128, in the room that `quantize` allots."""
    k = (len(values) + 127 * len(spans)) // 128 * 128
    result, counts = values.new_zeros(values.shape[1], k), []
    for span in spans:
        start, size = sum(counts), span.stop - span.start
        result[:, start : start + size] = values[span].T
        counts.append(math.ceil(size / 128) * 128)
    return result, counts
