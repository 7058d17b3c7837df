"""Adds a weight's gradient to `weight.main_grad`, as Megatron-LM expects of a layer.

The buffer is looked up in the backward pass, since its owner may make or replace it until then.
"""

from collections.abc import Mapping
from typing import Any

import torch

from fp8gemm._ops._matmul import matmul
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._scaled import Scaled

_ADDED = "grad_added_to_main_grad"


def accumulate(weight: Any, dy: Scaled, x: Scaled, spans: Groups) -> None:
    """`weight` is the parameter itself, and the operands have the tokens as their K."""
    # Megatron's FSDP allocates the buffer when it is asked for.
    if hasattr(weight, "get_main_grad"):
        weight.main_grad = weight.get_main_grad()
    main_grad = getattr(weight, "main_grad", None)
    if not isinstance(main_grad, torch.Tensor) or main_grad.shape != weight.shape:
        raise ValueError(
            "fuse_wgrad_accumulation needs weight.main_grad, "
            f"a tensor of shape {list(weight.shape)}"
        )
    stack = main_grad if main_grad.ndim == 3 else main_grad[None]
    overwrite = getattr(weight, "overwrite_main_grad", False)
    matmul(dy, x, groups=spans, out=stack, accumulate=not overwrite)
    if hasattr(weight, _ADDED):
        setattr(weight, _ADDED, True)


def dummy_gradient(weight: torch.Tensor) -> torch.Tensor | None:
    """Megatron's hook waits for `weight.grad`. It is zero, as the hook adds a tied weight's."""
    return torch.zeros_like(weight) if hasattr(weight, _ADDED) else None


def make_handle(parameters: Mapping[str, torch.Tensor | None]) -> torch.Tensor:
    """What leads a compiled backward pass to a layer's weight when it runs.

    A graph takes only tensors, and checkpointing gives it aliases of parameters, which lack their
    attributes. A copy of the layer gets a handle that leads to the copy's weight.
    """
    handle: Any = torch.zeros(1, device="cpu")
    handle.parameters = parameters
    return handle  # type: ignore[no-any-return]


def accumulate_by_handle(handle: torch.Tensor, dy: Scaled, x: Scaled, spans: Groups) -> None:
    """`accumulate` as one op, so that a graph does not fix the buffer when it is traced."""
    import fp8gemm.nn._main_grad_effect  # noqa: F401

    tensors = [dy.data, dy.scale, x.data, x.scale, spans.tensor]
    torch.ops.fp8gemm.add_to_main_grad(tensors, dy.block, handle)


# A CUDA graph would replay it into the buffer that it first saw. PyTorch 2.7 lacks the tag.
_TAGS = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []

_NAME = "fp8gemm::add_to_main_grad"
torch.library.define(_NAME, "(Tensor[] tensors, SymInt[] block, Tensor handle) -> ()", tags=_TAGS)


@torch.library.impl(_NAME, "default")
def _add_op(tensors: list[torch.Tensor], block: list[int], handle: torch.Tensor) -> None:
    dy, x = (Scaled(tensors[i], tensors[i + 1], (block[0], block[1])) for i in (0, 2))
    accumulate(vars(handle)["parameters"]["weight"], dy, x, Groups.along_k(tensors[4]))


torch.library.register_fake(_NAME, lambda *_: None)
