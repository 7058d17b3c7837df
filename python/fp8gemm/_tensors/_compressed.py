"""A 2:4 sparse matrix, with its scales if it has any."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, InitVar, dataclass

import torch
from torch.compiler import is_dynamo_compiling

from fp8gemm._core._problem import Format
from fp8gemm._core._shapes import check_sparse_weights, sparse_shapes
from fp8gemm._core._types import Block
from fp8gemm._tensors import _checks, _memory, _metadata, _stored
from fp8gemm._tensors._checks import check_has_rows, check_matrices, check_tensor, check_type
from fp8gemm._tensors._layouts import allocate_data, scale_view, with_aligned_rows
from fp8gemm._tensors._scaled import Scaled, check_scale, checked_block


@dataclass(frozen=True, eq=False, slots=True)
class Compressed:
    """A [rows, K] matrix, or a [G, rows, K] stack, that keeps two of each four elements along K.

    Get one from `compress`. The constructor copies nothing. It calls `validate`, which waits for
    the device, unless `check` is false. See docs/reference/sparsity.md for the format.

    Attributes:
        data: The kept values, [rows, 2 ceil(K / 4)]: float8_e4m3fn, float8_e5m2 or int8.
        metadata: Their positions, [ceil(rows / 8), 128 ceil(K / 128)] of uint8.
        k: The K of the matrix.
        scale: None, or plain scales as for a `Scaled` of the dense matrix.
        block: What one scale covers, or None. Its K is 64, 128 or None.
    """

    __module__ = "fp8gemm._compressed"  # Where pickles find it.

    data: torch.Tensor
    metadata: torch.Tensor
    k: int
    scale: torch.Tensor | None = None
    block: Block | None = None
    _: KW_ONLY
    check: InitVar[bool] = True

    def __post_init__(self, check: bool) -> None:
        _checks.check_flag("check", check)
        if self.block is not None:
            object.__setattr__(self, "block", checked_block(self.block))
        self._check()
        if check and _can_wait_for(self.metadata):
            self.validate()

    @classmethod
    def from_bitmask(
        cls,
        values: torch.Tensor,
        bitmask: torch.Tensor,
        scale: torch.Tensor | None = None,
        block: Block | None = None,
    ) -> "Compressed":
        """Converts and checks the 2:4 form of compressed-tensors, which waits for the device.

        Args:
            values: The checkpoint's `compressed`, [rows, K / 2]. K is a multiple of 4.
            bitmask: uint8 [rows, ceil(K / 8)], lowest bit first, with two bits set in each four.
            scale: As for the constructor.
            block: Likewise: (1, None) for a scale for each channel, (None, None) for one in all.
        """
        check_matrices("values", values)
        sparse_shapes(values.shape, values.dtype)  # Verifies its type and rank.
        check_tensor("bitmask", bitmask, (torch.uint8,))
        if values.shape[-1] % 2:
            raise ValueError(f"values must have 2 columns for each 4 of K, not {values.shape[-1]}")
        k = 2 * values.shape[-1]
        metadata = _metadata.from_bitmask(bitmask, (*values.shape[:-1], k))
        return cls(with_aligned_rows(values), metadata, k, scale, block, check=False)

    @classmethod
    def from_state_dict(cls, tensors: Mapping[str, torch.Tensor], prefix: str = "") -> "Compressed":
        """Loads and validates what `state_dict` gave, on the device where the tensors are.

        Raises:
            TypeError, ValueError: The form is damaged, or is of a newer version.
        """
        loaded = cls(*_stored.unpack(tensors, prefix), check=False)
        loaded.validate()
        return loaded

    def state_dict(self, prefix: str = "") -> dict[str, torch.Tensor]:
        """The versioned form for storage: contiguous tensors, whose names start with `prefix`."""
        self._make_ready()
        grid = None if self.scale is None else self._arguments[-1]
        fields = _stored.Fields(self.data, self.metadata, self.k, grid, self.block)
        return _stored.pack(fields, prefix)

    def validate(self) -> None:
        """Raises ValueError if a position or the padding is wrong. It waits for the device."""
        self._make_ready()
        _metadata.check(self.metadata, self.data, self.k)

    @property
    def shape(self) -> torch.Size:
        """That of the dense matrix."""
        return torch.Size((*self.data.shape[:-1], self.k))

    def decompress(self) -> Scaled | torch.Tensor:
        """The dense matrix: a `Scaled` that shares these scales, or a tensor if there are none."""
        self._make_ready()
        pairs = torch.unflatten(self.data.view(torch.uint8), -1, (self.data.shape[-1] // 2, 2))
        nibbles = _metadata.to_nibbles(self.metadata)[..., : pairs.shape[-3], : pairs.shape[-2]]
        positions = torch.arange(4, dtype=torch.uint8, device=pairs.device)
        fours = pairs[..., :1] * (nibbles[..., None] & 3 == positions)
        fours |= pairs[..., 1:] * (nibbles[..., None] >> 2 == positions)
        dense = allocate_data(self.shape, torch.uint8, pairs.device)
        data = dense.copy_(fours.flatten(-2)[..., : self.k]).view(self.data.dtype)
        if self.scale is None or self.block is None:
            return data
        return Scaled(data, self.scale, self.block)

    @property
    def _format(self) -> Format:
        if self.scale is None or self.block is None:
            return Format(self.data.dtype, sparse=True)
        return Format(self.data.dtype, self.scale.dtype, self.block, sparse=True)

    @property
    def _arguments(self) -> tuple[torch.Tensor, ...]:
        """The views that a kernel takes."""
        if self.scale is None or self.block is None:
            return self.data, self.metadata
        return self.data, self.metadata, scale_view(self.scale, self.shape, self.block, "plain")

    def _make_ready(self) -> None:
        """For methods that read the tensors with PyTorch's ops."""
        self._check()
        for name in ("data", "metadata", "scale"):
            if (tensor := getattr(self, name)) is not None and not is_dynamo_compiling():
                _memory.make_ready(name, tensor)

    def _check(self) -> None:
        """Each use repeats this, since `module.half()` or `resize_` changes a tensor in place."""
        self._check_data_and_metadata()
        if self.scale is not None and self.block is not None:
            check_scale(self.scale, self.data, self.shape, self.block, "plain")
            if not is_dynamo_compiling():
                check_sparse_weights(self._format)
        elif self.scale is not None or self.block is not None:
            raise ValueError("scale and block must be given together")

    def _check_data_and_metadata(self) -> None:
        check_type("data", self.data)
        check_has_rows("data", self.data.shape)
        check_type("metadata", self.metadata, (torch.uint8,))
        if type(self.k) not in (int, torch.SymInt):
            raise TypeError(f"k must be an int, not {type(self.k).__name__}")
        if self.k < 0:
            raise ValueError(f"k must not be negative, but is {self.k}")
        if self.metadata.device != self.data.device:
            raise ValueError(
                f"data is on {self.data.device}, but metadata is on {self.metadata.device}"
            )
        # Dynamo cannot trace a call of the verifier. The custom op that takes these makes it.
        if is_dynamo_compiling():
            return
        tensors = {"data": self.data, "metadata": self.metadata}
        shapes = sparse_shapes(self.shape, self.data.dtype)
        for (name, tensor), shape in zip(tensors.items(), shapes, strict=True):
            if tensor.shape != shape:
                raise ValueError(
                    f"a sparse matrix of shape {list(self.shape)} needs {name} of shape "
                    f"{list(shape)}, not {list(tensor.shape)}"
                )


def _can_wait_for(tensor: torch.Tensor) -> bool:
    """Whether the host can read its values now."""
    if _checks.is_traced() or _checks.is_fake(tensor) or tensor.is_meta:
        return False
    return not (tensor.is_cuda and torch.cuda.is_current_stream_capturing())
