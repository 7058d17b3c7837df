"""Checks of the caller's tensors, each raising an error that names the argument.

Which types and sizes an op takes is the verifier's to check. Addresses, strides and overlaps are
the launcher's.
"""

import sys
from collections.abc import Collection, Sequence

import torch
from torch.autograd.forward_ad import unpack_dual
from torch.compiler import is_dynamo_compiling
from torch.nn.parameter import is_lazy
from torch.overrides import has_torch_function_unary

from fp8gemm._core._types import ELEMENT_TYPES
from fp8gemm._tensors import _memory
from fp8gemm._tensors._memory import is_fake as is_fake
from fp8gemm._tensors._private import count_dispatch_modes

# Those that MLIR can spell.
DTYPES: dict[torch.dtype, str] = {getattr(torch, name): name for name in ELEMENT_TYPES}
# What layers and epilogues compute in.
FLOAT_TYPES = (torch.bfloat16, torch.float16, torch.float32)

# What a question about it shows is the state of the thread.
PLAIN = torch.empty(0, device="cpu")


def is_traced() -> bool:
    """Whether Dynamo or a dispatch mode, such as that of fake tensors, must see this call."""
    if is_dynamo_compiling() or count_dispatch_modes():
        return True
    # Tracing before dispatch has a stack of its own. Its function mode is quicker to ask for.
    if not has_torch_function_unary(PLAIN):
        return False
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return proxies is not None and proxies.get_proxy_mode() is not None


def is_jit_traced() -> bool:
    """Whether `torch.jit.trace` is recording, in which a size is a tensor."""
    return type(PLAIN.numel()) is not int


def example_size(size: int | torch.SymInt) -> int | None:
    """The value that a size has in the call that is traced, if it has one. This adds no guard."""
    return size.node.hint if isinstance(size, torch.SymInt) else size


def check_dtype(name: str, dtype: object, legal: Collection[torch.dtype] | None = None) -> None:
    """Without `legal`, it takes any type that the verifier can be asked about."""
    if legal is not None:
        if not isinstance(dtype, torch.dtype) or dtype not in legal:
            raise TypeError(f"{name} must be one of {', '.join(map(str, legal))}, not {dtype!r}")
    elif not isinstance(dtype, torch.dtype):
        raise TypeError(f"{name} must be a torch.dtype, not {dtype!r}")
    elif dtype not in DTYPES:
        raise TypeError(f"{name} is {dtype}, which fp8gemm does not support")


def check_flag(name: str, flag: object) -> None:
    if not isinstance(flag, bool):
        raise TypeError(f"{name} must be a bool, not {type(flag).__name__}")


def check_type(name: str, tensor: object, dtypes: Collection[torch.dtype] | None = None) -> None:
    """Checks that `tensor` is a strided tensor of one of `dtypes`. Its memory may come later."""
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.dtype not in (dtypes or DTYPES):
        check_dtype(f"the dtype of {name}", tensor.dtype, dtypes)
    # Dynamo cannot trace these questions in a backward pass. The custom op asks them again.
    if is_dynamo_compiling():
        return
    if is_jit_traced():
        raise RuntimeError(
            "torch.jit.trace cannot record fp8gemm's kernels; use torch.export or torch.compile"
        )
    if is_lazy(tensor):
        raise ValueError(f"{name} is an uninitialized parameter or buffer of a lazy module")
    if tensor.is_nested or tensor.layout is not torch.strided:
        kind = "nested" if tensor.is_nested else tensor.layout
        raise TypeError(f"{name} must be a plain strided tensor, not a {kind} one")
    if tensor.is_neg():
        raise ValueError(f"{name} is a lazily negated view; call resolve_neg() on it")
    if _has_tangent(tensor):
        raise ValueError(f"{name} is a dual of forward-mode AD, whose tangent fp8gemm would drop")


def _has_tangent(tensor: torch.Tensor) -> bool:
    try:
        return unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]
    except RuntimeError:  # A dispatch mode runs a custom op below autograd, where none can ask.
        return False


def check_tensor(
    name: str, tensor: torch.Tensor, dtypes: Collection[torch.dtype] | None = None
) -> None:
    """Checks the type of a tensor that is about to be used, and that its values are there."""
    check_type(name, tensor, dtypes)
    if not is_dynamo_compiling():
        _memory.make_ready(name, tensor)


def check_matrices(
    name: str, tensor: torch.Tensor, dtypes: Collection[torch.dtype] | None = None
) -> None:
    check_tensor(name, tensor, dtypes)
    check_has_rows(name, tensor.shape)


def check_has_rows(name: str, shape: Sequence[int]) -> None:
    if len(shape) < 2:
        raise ValueError(f"{name} must have two dimensions or more, but has shape {list(shape)}")


def check_has_k(name: str, tensor: torch.Tensor) -> None:
    if not tensor.ndim:
        raise ValueError(f"{name} must have one dimension or more, but is a scalar")


def check_vector(name: str, tensor: torch.Tensor) -> None:
    check_tensor(name, tensor)
    if tensor.ndim != 1:
        raise ValueError(f"{name} must have one dimension, but has shape {list(tensor.shape)}")
