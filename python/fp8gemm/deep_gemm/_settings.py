"""What DeepGEMM lets a process set."""

import torch

from fp8gemm._core._devices import whole_device
from fp8gemm._core._sm_limit import get_sm_limit, set_sm_limit

_pdl = False
_compile_mode = 0


def get_num_sms() -> int:
    """The SMs that a GEMM may occupy on the current GPU, or on the simulator if there is none."""
    count = _count_sms()
    return min(get_sm_limit() or count, count)


def set_num_sms(new_num_sms: int) -> None:
    """Sets the limit of `fp8gemm.set_sm_limit`, which 0 lifts."""
    count = _count_sms()
    if new_num_sms > count:
        raise ValueError(f"the device has {count} SMs, not {new_num_sms}")
    set_sm_limit(None if new_num_sms in (0, count) else new_num_sms)


def get_pdl() -> bool:
    """What `set_pdl` last set."""
    return _pdl


def set_pdl(new_enable_pdl: bool) -> None:
    """Only recorded: the kernels use dependent launch whenever there is no SM limit."""
    global _pdl
    _pdl = bool(new_enable_pdl)


def get_compile_mode() -> int:
    """What `set_compile_mode` last set."""
    return _compile_mode


def set_compile_mode(new_compile_mode: int) -> None:
    """With 1, a GEMM only compiles its kernels, so that its tensors may hold anything."""
    global _compile_mode
    if new_compile_mode not in (0, 1):
        raise ValueError(f"the compile mode must be 0 or 1, not {new_compile_mode!r}")
    _compile_mode = new_compile_mode


def _count_sms() -> int:
    location = torch.empty(0, device="cuda" if torch.cuda.is_available() else "cpu").device
    return whole_device(location).options(None).sm_count
