"""Checks of the caller's tensors, each raising an error that names the argument.

Addresses, strides and overlaps are the launcher's to check.
"""

from collections.abc import Collection

import torch
from torch._C import _is_torch_function_mode_enabled, _len_torch_dispatch_stack
from torch._ops import _len_torch_dispatch_stack_pre_dispatch
from torch._subclasses.fake_tensor import FakeTensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.nn.parameter import is_lazy

from fp8gemm import _memory


def is_traced() -> bool:
    """Whether Dynamo or a dispatch mode, such as that of fake tensors, must see this call."""
    if is_dynamo_compiling() or _len_torch_dispatch_stack():
        return True
    # Tracing before dispatch has a stack of its own. Its function mode is quicker to ask for.
    return _is_torch_function_mode_enabled() and _len_torch_dispatch_stack_pre_dispatch() > 0  # type: ignore[no-untyped-call]


def is_fake(tensor: torch.Tensor) -> bool:
    """Whether it has no memory, and only stands for a tensor while PyTorch traces."""
    return isinstance(tensor, FakeTensor)


def check_dtype(name: str, dtype: object, legal: Collection[torch.dtype]) -> None:
    if not isinstance(dtype, torch.dtype) or dtype not in legal:
        raise TypeError(f"{name} must be one of {', '.join(map(str, legal))}, not {dtype!r}")


def check_flag(name: str, flag: object) -> None:
    if not isinstance(flag, bool):
        raise TypeError(f"{name} must be a bool, not {type(flag).__name__}")


def check_text(name: str, text: object) -> None:
    """Checks that `text` is None or a string that C can take."""
    if text is None:
        return
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    if not text or "\0" in text:
        raise ValueError(f"{text!r} is not a {name}")


def check_type(name: str, tensor: object, dtypes: Collection[torch.dtype]) -> None:
    """Checks that `tensor` is a strided tensor of one of `dtypes`. Its memory may come later."""
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.dtype not in dtypes:
        check_dtype(f"the dtype of {name}", tensor.dtype, dtypes)
    # Dynamo cannot trace these questions in a backward pass. The custom op asks them again.
    if is_dynamo_compiling():
        return
    if torch._C._is_tracing():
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
    if forward_ad._current_level >= 0 and _has_tangent(tensor):
        raise ValueError(f"{name} is a dual of forward-mode AD, whose tangent fp8gemm would drop")


def _has_tangent(tensor: torch.Tensor) -> bool:
    # A dispatch mode runs a custom op below autograd, where PyTorch cannot be asked.
    if torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.ADInplaceOrView):
        return False
    return forward_ad.unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]


def check_tensor(name: str, tensor: torch.Tensor, dtypes: Collection[torch.dtype]) -> None:
    """Checks the type of a tensor that is about to be used, and that its values are there."""
    check_type(name, tensor, dtypes)
    if not is_dynamo_compiling():
        _memory.make_ready(name, tensor)


def check_matrices(name: str, tensor: torch.Tensor, dtypes: Collection[torch.dtype]) -> None:
    """Checks that `tensor` is a matrix, or a stack of one matrix for each group."""
    check_tensor(name, tensor, dtypes)
    check_matrix_rank(name, tensor)


def check_matrix_rank(name: str, tensor: torch.Tensor) -> None:
    if tensor.ndim not in (2, 3):
        raise ValueError(
            f"{name} must have two dimensions, or three with the groups first, "
            f"but has shape {list(tensor.shape)}"
        )


def check_vector(name: str, tensor: torch.Tensor, dtypes: Collection[torch.dtype]) -> None:
    check_tensor(name, tensor, dtypes)
    if tensor.ndim != 1:
        raise ValueError(f"{name} must have one dimension, but has shape {list(tensor.shape)}")
