"""`fp8gemm.compress`: from the caller's tensors to a launch."""

import torch

from fp8gemm._core._quantizers import Compression
from fp8gemm._core._shapes import check_sparse_weights, sparse_shapes
from fp8gemm._core._text import check_text
from fp8gemm._ops._launch import launch
from fp8gemm._ops._pack_scales import pack_scales
from fp8gemm._tensors import _checks, _layouts, _memory
from fp8gemm._tensors._compressed import Compressed
from fp8gemm._tensors._metadata import describe_four
from fp8gemm._tensors._scaled import Scaled


def compress(
    x: Scaled | torch.Tensor, *, prune: bool = False, check: bool = True, target: str | None = None
) -> Compressed:
    """Keeps two of each four elements along K. See docs/reference/sparsity.md.

    Args:
        x: A `Scaled`, or an FP8 or int8 tensor: a matrix or a [G, rows, K] stack, with any strides.
            -0 is a zero, and NaN is not. Plain scales are shared; others are converted to plain.
        prune: Keep the two largest magnitudes of each four, whatever the others are.
        check: Whether `x` is checked to be 2:4, which waits for the device. If not, a matrix that
            is not 2:4 is pruned.
        target: Such as "sm_90a". By default the tensors' GPU, or sm_90a on the simulator.

    Raises:
        TypeError, ValueError: An argument is wrong, or `x` is not 2:4.
        RuntimeError: The library or the driver is missing, or the device failed.
    """
    _checks.check_flag("prune", prune)
    _checks.check_flag("check", check)
    check_text("target", target)
    if not isinstance(x, (Scaled, torch.Tensor)):
        raise TypeError(f"x must be a Scaled or a tensor, not {type(x).__name__}")
    source = x.data if isinstance(x, Scaled) else x
    _checks.check_matrices("x", source)
    if isinstance(x, Scaled):
        x._check()
        x._check_has_8_bits("x")
        # Dynamo cannot trace a call of the verifier. The matmul that takes the result makes it.
        if not torch.compiler.is_dynamo_compiling():
            check_sparse_weights(x._format._replace(sparse=True))
    keep = torch.ops.fp8gemm.compress if _checks.is_traced() else compress_eagerly
    data, metadata = keep(source, check and not prune, target)
    if not isinstance(x, Scaled):
        return Compressed(data, metadata, source.shape[-1], check=False)
    if x.scale_layout != "plain":
        x = pack_scales(x, scale_format="ue8m0", target=target)
    return Compressed(data, metadata, source.shape[-1], x.scale, x.block, check=False)


def compress_eagerly(
    source: torch.Tensor, check: bool, target: str | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """The data and the metadata. Without the check, it prunes."""
    location = source.device
    inputs = _memory.to_read(location, (source,))
    check = check and not _checks.is_fake(source)
    if check and source.is_cuda and torch.cuda.is_current_stream_capturing():
        raise ValueError("a CUDA graph cannot capture the check that x is 2:4; pass check=False")

    data_shape, metadata_shape = sparse_shapes(source.shape, source.dtype)
    data = _layouts.allocate_data(data_shape, source.dtype, location)
    metadata = _layouts.allocate_data(metadata_shape, torch.uint8, location)
    tensors = _memory.with_results(inputs, (data, metadata))
    problem = Compression(source.dtype, source.ndim, prune=not check)
    if not check:
        launch(problem, tensors, target)
        return data, metadata
    violations = torch.empty(*source.shape[:-1], 1, dtype=torch.int32, device=location)
    launch(problem, (*tensors, violations), target)
    _report_first(violations.cpu()[..., 0])
    return data, metadata


def _report_first(violations: torch.Tensor) -> None:
    """Each row has the column at which it first breaks 2:4, or -1."""
    rows = (violations >= 0).nonzero()
    if len(rows):
        row = tuple(rows[0].tolist())
        place = describe_four((*row, int(violations[row]) // 4))
        raise ValueError(
            f"x is not 2:4 sparse: there are more than two non-zeros in {place}; "
            "pass prune=True to keep the two largest of each four"
        )
