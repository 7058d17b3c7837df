"""Importing this keeps `add_to_main_grad`, which has no result, from being dropped from a graph.

It needs PyTorch's private names, so only code that is being traced imports it.
"""

import torch
from torch._higher_order_ops import effects

effects._register_effectful_op(
    torch.ops.fp8gemm.add_to_main_grad.default, effects._EffectType.ORDERED
)
