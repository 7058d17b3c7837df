"""Parameters that FSDP or tensor parallelism has turned into `DTensor`s."""

import sys
from typing import Any

import torch
from torch.nn import Parameter

from fp8gemm.nn import _linear, _weights
from fp8gemm.nn._frozen import Form, Frozen
from fp8gemm.nn._passes import Recipe, Weight

_MODULE = "torch.distributed.tensor"


def is_sharded(tensor: object) -> bool:
    if type(tensor) is Parameter or _MODULE not in sys.modules:
        return False
    return isinstance(tensor, sys.modules[_MODULE].DTensor)


def gather(tensor: Any) -> torch.Tensor:
    """All of it. Every rank must ask."""
    if not is_sharded(tensor):
        return tensor  # type: ignore[no-any-return]
    whole: Any = _weights.as_bytes(tensor)
    return whole.full_tensor().view(tensor.dtype)  # type: ignore[no-any-return]


def copy_whole(tensor: torch.Tensor) -> torch.Tensor:
    return gather(tensor).detach().clone()


def like(value: torch.Tensor, held: Any) -> torch.Tensor:
    """This rank's part of a value that every rank has, if its parameter is divided."""
    if not is_sharded(held) or is_sharded(value):
        return value
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(value, held.device_mesh, held.placements, src_data_rank=None)


def linear(x: Any, weight: Any, whole: Frozen | None, bias: Any, recipe: Recipe) -> torch.Tensor:
    """Multiplies this rank's rows or columns of the weight. x and the result are `DTensor`s too."""
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

    mesh = weight.device_mesh
    if not is_sharded(x) or mesh.ndim != 1:
        raise TypeError(
            "a sharded weight needs a DTensor on its mesh of one dimension, as parallelize_module "
            "gives; under FSDP, call the module that fully_shard was given"
        )
    (placement,), last = weight.placements, Shard(x.ndim - 1)
    given, gradient, result = {
        Shard(0): (Replicate(), Partial(), last),
        Shard(1): (last, last, Partial()),
        Replicate(): (Replicate(),) * 3,
    }[placement]
    local_x = x.redistribute(mesh, [given]).to_local(grad_placements=[gradient])
    local_weight, frozen = weight.to_local(), whole
    if whole and isinstance(placement, Shard):
        frozen = _take_part(whole, weight, placement.dim)
    # A bias would be summed once for each rank.
    is_added_later = bias is not None and placement == Shard(1)
    local_bias = None if bias is None or is_added_later else bias.to_local()
    local = _linear.linear(local_x, Weight(local_weight, frozen, None, recipe), local_bias)
    shape = torch.Size((*x.shape[:-1], weight.shape[0]))
    stride = torch.empty(shape, device="meta").stride()
    y: torch.Tensor = DTensor.from_local(local, mesh, [result], shape=shape, stride=stride)
    return y + bias.to(y.dtype) if is_added_later else y


def _take_part(whole: Frozen, weight: Any, dim: int) -> Frozen:
    """The scales of this rank's part, whose edges may fall inside their blocks."""
    mesh, count = weight.device_mesh, weight.to_local().shape[dim]
    start = min(-(-weight.shape[dim] // mesh.size()) * mesh.get_local_rank(), weight.shape[dim])
    data = whole.scale.new_empty((), dtype=whole.form.dtype).expand(weight.shape)
    take = _weights.take_columns if dim else _weights.take_rows
    part = take(whole.weights(data), start, count)
    form = Form(data.dtype, part.block, part.scale_layout, part.element)
    return Frozen(form, part.scale, part.global_scale, whole.input_scale)
