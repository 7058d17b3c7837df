"""Compiles a model's kernels before its first call, side by side."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import torch
from transformers.utils import logging

from fp8gemm._ops._projection import FEW_ROWS
from fp8gemm.nn import Experts, GatedMLP, Linear
from fp8gemm.nn._layer import Layer


def warm_up(model: Any) -> None:
    """One layer stands for all that print alike. Other numbers of rows follow in the background."""
    layers: dict[object, torch.nn.Module] = {}
    fused: set[torch.nn.Module] = set()
    top = getattr(model.config.get_text_config(), "num_experts_per_tok", None)
    for module in model.modules():
        is_runnable = isinstance(module, (Linear, GatedMLP)) or (
            isinstance(module, Experts) and top
        )
        if is_runnable and module not in fused and (weight := next(module.parameters())).is_cuda:
            fused.update(module.children())
            layers.setdefault((repr(module), weight.device), module)
    if not layers:
        return
    with ThreadPoolExecutor() as pool:
        calls = [
            pool.submit(_run, layer, rows, model.dtype, top)
            for layer in layers.values()
            for rows in (1, FEW_ROWS + 1)
        ]
        for call in logging.tqdm(as_completed(calls), total=len(calls), desc="Compiling kernels"):
            call.result()


@torch.no_grad()
def _run(layer: Any, rows: int, dtype: Any, top: Any) -> None:
    first = next(each for each in layer.modules() if isinstance(each, Layer))
    x = torch.zeros(rows, first.in_features, dtype=dtype, device=first.weight.device)
    if isinstance(layer, Experts):
        layer(x, x.new_zeros(rows, top, dtype=torch.int64), x.new_zeros(rows, top))
    elif not (isinstance(layer, Linear) and layer._siblings and layer._siblings.multiply(x)):
        layer(x)
