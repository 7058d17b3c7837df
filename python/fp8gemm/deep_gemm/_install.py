"""`install`, which puts our GEMMs into the real DeepGEMM."""

import functools
import importlib
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from fp8gemm._tensors._groups import ALIGNMENT
from fp8gemm.deep_gemm import _gemms, _layout, _settings

# Forks of DeepGEMM have more, such as `alpha` and `epilogue`.
_KEYWORDS = {
    name
    for function in (
        _gemms.fp8_gemm_nt,
        _gemms.m_grouped_fp8_gemm_nt_contiguous,
        _gemms.m_grouped_fp8_gemm_nt_masked,
    )
    for name in inspect.signature(function).parameters
}
# Those along K stay DeepGEMM's, since ours must copy its flat operands.
_GEMMS = [name for name in vars(_gemms) if "gemm_" in name and not name.startswith("k_grouped")]


def install(module: ModuleType | None = None) -> None:
    """Replaces the FP8 and FP4 GEMMs of `module`, by default `deep_gemm`, and leaves all else.

    Call it before an engine looks the functions up. A call that ours do not cover still goes to
    DeepGEMM's own.
    """
    module = module or importlib.import_module("deep_gemm")
    if vars(module).get("_has_fp8gemm") or module.__name__ == __package__:
        return
    vars(module)["_has_fp8gemm"] = True
    for our_name in _GEMMS:
        for name in (our_name, our_name.replace("fp8_gemm", "fp8_fp4_gemm")):
            if theirs := getattr(module, name, None):
                setattr(module, name, _prefer(getattr(_gemms, our_name), theirs, module))
    for name in ("set_num_sms", "set_compile_mode"):
        if theirs := getattr(module, name, None):
            setattr(module, name, _call_both(getattr(_settings, name), theirs))


def _prefer(
    ours: Callable[..., Any], theirs: Callable[..., Any], module: Any
) -> Callable[..., Any]:
    has_aligned_groups = "contiguous" in ours.__name__

    @functools.wraps(ours)
    def call(*arguments: Any, **options: Any) -> Any:
        known = {name: value for name, value in options.items() if name in _KEYWORDS}
        # Only DeepGEMM's own signals a block as soon as it is done.
        is_covered = not options.get("enable_overlap") and all(
            name in known or value is None for name, value in options.items()
        )
        if is_covered and has_aligned_groups:
            alignment = module.get_mk_alignment_for_contiguous_layout()
            if is_covered := alignment % ALIGNMENT == 0:
                _layout.set_mk_alignment_for_contiguous_layout(alignment)
        return ours(*arguments, **known) if is_covered else theirs(*arguments, **options)

    return call


def _call_both(ours: Callable[..., None], theirs: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(ours)
    def call(*arguments: Any, **options: Any) -> None:
        ours(*arguments, **options)
        theirs(*arguments, **options)

    return call
