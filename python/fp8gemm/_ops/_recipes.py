"""Works out from one call how its launches follow from the sizes and strides of its tensors.

The verifier's rules say which sizes may change, such as M, and how the others follow from them.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from fp8gemm._core._formulas import Formula, Size, apply
from fp8gemm._core._signature import Signature
from fp8gemm._ops._launch import Launched
from fp8gemm._tensors import _layouts
from fp8gemm._tensors._scaled import Scaled

# Of each intermediate in the scratch memory, as PyTorch's allocator aligns a tensor on a GPU.
_ALIGNMENT_BYTES = 512

Made = torch.Tensor | Scaled | None


class Step(NamedTuple):
    """One launch of the call."""

    launched: Launched
    signature: Signature
    # The argument and the dimension that hold M.
    rows: tuple[int, int] = (0, -2)
    # Whether its given tensors must keep their sizes, even those that the verifier leaves free.
    is_exact: bool = False


class Record(NamedTuple):
    """What a call did."""

    steps: Sequence[Step]
    # How many dimensions of the first tensor were flattened into rows, if any were.
    leading: int | None = None
    # How many of the first tensors a launch may have taken a flattened copy of.
    copyable: int = 0
    intermediates: Sequence[Made] = ()
    # Otherwise its one step takes all the given tensors and then all results, in order.
    is_chain: bool = False


class Layout(NamedTuple):
    sizes: tuple[str, ...]
    strides: tuple[str, ...]


class View(NamedTuple):
    """The buffers are the given tensors, the copies, the results and then the scratch memory."""

    buffer: int
    offset: str
    layout: Layout


class Recipe(NamedTuple):
    """Its formulas name the given tensors as `arg0`, `arg1` and so on."""

    # Of each given tensor, with -1 for a size or a stride that is not fixed.
    patterns: tuple[Layout, ...]
    conditions: tuple[str, ...]
    # The given tensors that are copied to make them contiguous.
    copies: tuple[int, ...]
    results: tuple[Layout, ...]
    # For the intermediates. The launches' workspaces come after them.
    scratch_bytes: str
    steps: tuple[tuple[View, ...], ...]


class _View(NamedTuple):
    buffer: int
    sizes: Sequence[Size]
    strides: Sequence[Size]
    offset: Size = 0


class _New(NamedTuple):
    """A tensor that the call allocated, and how it lays out one of any shape."""

    tensor: torch.Tensor
    strides_for: Callable[[Any], Sequence[Size]]


class _MismatchError(Exception):
    """The formulas do not give what the call did."""


def derive(given: Sequence[torch.Tensor], results: Sequence[Made], record: Record) -> Recipe | None:
    """A recipe for any M if there is one, or else for these sizes. `results` are new."""
    for is_exact in (record.steps[0].is_exact, True):
        try:
            return _Derivation(given, results, record, is_exact).finish()
        except _MismatchError:
            pass
    return None


def _list_new(made: Made) -> Iterator[_New]:
    if isinstance(made, Scaled):
        data, scale = made.data, made.scale
        yield _New(data, functools.partial(_layouts.data_strides, dtype=data.dtype))
        options: dict[str, Any] = {"block": made.block, "dtype": scale.dtype, "layout": "plain"}
        yield _New(scale, functools.partial(_layouts.scale_strides, **options))
    elif made is not None:
        yield _New(made, _layouts.contiguous_strides)


def _spell(sizes: Sequence[Size], strides: Sequence[Size]) -> Layout:
    return Layout(tuple(map(str, sizes)), tuple(map(str, strides)))


def _expect(holds: bool) -> None:
    if not holds:
        raise _MismatchError


def _expect_layout(sizes: Sequence[Size], strides: Sequence[Size], tensor: torch.Tensor) -> None:
    _expect(tuple(map(int, sizes)) == tensor.shape)
    pairs = zip(tensor.shape, map(int, strides), tensor.stride(), strict=True)
    _expect(all(size == 1 or stride == actual for size, stride, actual in pairs))


class _Derivation:
    def __init__(
        self,
        given: Sequence[torch.Tensor],
        results: Sequence[Made],
        record: Record,
        is_exact: bool,
    ) -> None:
        self._given, self._record, self._is_exact = given, record, is_exact
        self._new = [new for result in results for new in _list_new(result)]
        self._result_count = len(self._new)
        for intermediate in record.intermediates:
            self._new += _list_new(intermediate)
        self._conditions: dict[str, None] = {}
        self._fixed: set[Size] = set()
        self._copies: list[int] = []
        self._results: dict[int, Layout] = {}
        self._scratch_bytes: Size = 0
        # By their sources.
        self._views: dict[int, _View] = {}
        leading = self._sizes(0)[: record.leading or 0]
        self._leading: list[Any] = list(map(int, leading) if is_exact else leading)

    def finish(self) -> Recipe:
        steps = tuple(map(self._add_step, self._record.steps))
        patterns = tuple(
            _spell(self._mask(self._sizes(index)), self._mask(self._strides(index)))
            for index in range(len(self._given))
        )
        results = tuple(self._results[index] for index in range(self._result_count))
        made = tuple(self._copies), results, str(self._scratch_bytes)
        return Recipe(patterns, tuple(self._conditions), *made, steps)

    def _mask(self, values: list[Size]) -> list[Size]:
        return [int(value) if value in self._fixed else -1 for value in values]

    def _require(self, condition: Size) -> None:
        _expect(bool(int(condition)))
        if isinstance(condition, Formula):
            self._conditions[condition.text] = None

    def _fix(self, value: Size) -> int:
        if isinstance(value, Formula) and value.is_variable:
            self._fixed.add(value)
        else:
            self._require(apply("eq", value, int(value)))
        return int(value)

    def _sizes(self, index: int) -> list[Size]:
        return [Formula(f"arg{index}.size{d}", n) for d, n in enumerate(self._given[index].shape)]

    def _strides(self, index: int) -> list[Size]:
        strides = self._given[index].stride()
        return [Formula(f"arg{index}.stride{d}", n) for d, n in enumerate(strides)]

    def _add_step(self, step: Step) -> tuple[View, ...]:
        tensors, views = step.launched.tensors, self._views
        sources: Sequence[int] = range(len(self._given) + len(self._new))
        if self._record.is_chain:
            sources = [self._find_source(tensor, index) for index, tensor in enumerate(tensors)]
        _expect(len(sources) == len(tensors))
        is_exact = self._is_exact or step.is_exact
        for source, tensor, shape in zip(sources, tensors, step.signature.shapes, strict=True):
            if source < len(self._given):
                varies = [size is None and not is_exact for size in shape]
                views[source] = self._view_given(source, tensor, varies)

        rows = views[sources[step.rows[0]]].sizes[step.rows[1]]
        if (span := step.launched.rows).start > 1:
            self._require(apply("le", span.start, rows))
        self._require(apply("lt", rows, span.stop))
        shapes: list[list[Any]] = [
            list(views[source].sizes) if source in views else [rows] * tensor.ndim
            for source, tensor in zip(sources, tensors, strict=True)
        ]
        for rule in step.signature.rules:
            size = rule.size_for(shapes[rule.source][rule.source_dimension])
            if sources[rule.argument] in views:
                self._require(apply("eq", shapes[rule.argument][rule.dimension], size))
            else:
                shapes[rule.argument][rule.dimension] = size

        for source, tensor, sizes in zip(sources, tensors, shapes, strict=True):
            if source not in views:
                views[source] = self._view_new(source - len(self._given), tensor, sizes)
            _expect_layout(views[source].sizes, views[source].strides, tensor)
        taken = (views[source] for source in sources)
        return tuple(View(v.buffer, str(v.offset), _spell(v.sizes, v.strides)) for v in taken)

    def _find_source(self, view: torch.Tensor, argument: int) -> int:
        """The index of the one given or new tensor that starts where `view` does."""
        tensors = [*self._given, *(new.tensor for new in self._new)]
        found = [i for i, each in enumerate(tensors) if each.data_ptr() == view.data_ptr()]
        if not found and argument < self._record.copyable and argument not in self._views:
            return argument
        _expect(len(found) == 1)
        return found[0]

    def _view_given(self, index: int, view: torch.Tensor, varies: Sequence[bool]) -> _View:
        tensor, buffer = self._given[index], index
        is_copy = view.data_ptr() != tensor.data_ptr()
        if is_copy:
            _expect(index < self._record.copyable and view.numel() == tensor.numel())
            buffer = len(self._given) + len(self._copies)
            self._copies.append(index)
        sizes, strides = self._sizes(index), self._strides(index)
        if not any(varies):
            for value in sizes + strides:
                self._fix(value)
            return _View(buffer, view.shape, view.stride())

        if self._record.leading is not None:
            sizes, strides, is_viewable = self._flatten(sizes, strides)
            self._require(apply("eq", is_viewable, 0) if is_copy else is_viewable)
            strides = list(view.stride()) if is_copy else strides
        elif tensor.shape != view.shape[: tensor.ndim]:
            return self._view_reshaped(index, view, varies)
        # A scale may omit its last dimension.
        _expect(len(sizes) <= view.ndim)
        sizes += view.shape[len(sizes) :]
        strides += view.stride()[len(strides) :]

        sizes = [size if v else self._fix(size) for size, v in zip(sizes, varies, strict=True)]
        for d, stride in enumerate(strides):
            # The launcher has less to work out for each stride that is fixed.
            is_dense = d == view.ndim - 2 and not varies[-1] and int(stride) == view.shape[-1]
            strides[d] = self._fix(stride) if is_dense or int(stride) <= 1 else stride
        return _View(buffer, sizes, strides)

    def _view_reshaped(self, index: int, view: torch.Tensor, varies: Sequence[bool]) -> _View:
        """Swizzled scales are contiguous, and may have any shape."""
        _expect(view.ndim == 2 and not varies[1] and self._given[index].ndim > 0)
        _expect(self._given[index].numel() == view.numel() > 1)
        sizes: list[Any] = self._sizes(index)
        dense = _layouts.contiguous_strides(sizes)
        for size, stride, expected in zip(sizes, self._strides(index), dense, strict=True):
            self._require(apply("or", apply("eq", size, 1), apply("eq", stride, expected)))
        count, columns = math.prod(sizes), view.shape[1]
        self._require(apply("eq", count // columns * columns, count))
        return _View(index, (count // columns, columns), (columns, 1))

    def _flatten(
        self, sizes: list[Size], strides: list[Size]
    ) -> tuple[list[Size], list[Size], Size]:
        """The layout with the leading dimensions as one, and whether a view can have it."""
        count = len(self._leading)
        _expect(0 < count <= len(sizes))
        for size, expected in zip(sizes, self._leading, strict=False):
            self._require(apply("eq", size, expected))
        rows, pitch = self._leading[-1], strides[count - 1]
        is_viewable: Size = 1
        for d in reversed(range(count - 1)):
            is_single, is_first = apply("eq", self._leading[d], 1), apply("eq", rows, 1)
            follows = apply("or", is_first, apply("eq", strides[d], rows * pitch))
            is_viewable = apply("and", is_viewable, apply("or", is_single, follows))
            pitch = apply("select", is_single, pitch, apply("select", is_first, strides[d], pitch))
            rows = self._leading[d] * rows
        return [rows, *sizes[count:]], [pitch, *strides[count:]], is_viewable

    def _view_new(self, index: int, view: torch.Tensor, sizes: list[Any]) -> _View:
        tensor, strides_for = self._new[index]
        _expect(view.data_ptr() == tensor.data_ptr())
        strides: Sequence[Any] = strides_for(sizes)
        first = len(self._given) + len(self._copies)
        if index >= self._result_count:
            offset: Any = self._scratch_bytes
            last = sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
            size = (last + 1) * tensor.itemsize
            self._scratch_bytes = offset + _layouts.round_up(size, _ALIGNMENT_BYTES)
            return _View(first + self._result_count, sizes, strides, offset)

        whole = sizes, strides
        if self._record.leading is not None:
            outers = [strides[0] * each for each in _layouts.contiguous_strides(self._leading)]
            whole = [*self._leading, sizes[1]], [*outers, strides[1]]
        _expect_layout(*whole, tensor)
        self._results[index] = _spell(*whole)
        return _View(first + index, sizes, strides)
