"""Turns the pointwise ops after a matmul in an FX graph into an epilogue."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.fx.node import map_arg

from fp8gemm._core._problem import Input
from fp8gemm._core._region import Region
from fp8gemm._ops import _tracing
from fp8gemm._ops._op_text import to_line
from fp8gemm._ops._tracing import Trace, Value
from fp8gemm._tensors._checks import FLOAT_TYPES
from fp8gemm.inductor._fx_scales import value_of

# A chain ends before it reads more tensors than a matmul takes.
MAX_INPUTS = 8

_aten = torch.ops.aten
_CONVERT = torch.ops.prims.convert_element_type.default
_CONSTANTS = (_aten.full.default, _aten.scalar_tensor.default)
_RESHAPES = (_aten.view.default, _aten.reshape.default, _aten._unsafe_view.default)


class Chain:
    """A matmul, and nodes that compute elementwise on its result or regroup its rows."""

    def __init__(self, product: Node, bias: Node | None) -> None:
        self._product = product
        self._region = Region(gated=False)
        self._trace = Trace(self._region, _no_capture, fixes_numbers=True)
        # The other nodes that it reads, in the order of the region's inputs.
        self.inputs: dict[Node, Value] = {}
        x = Value(self._trace, self._region.products[0])
        self.members = {product: x if bias is None else x + self._read(bias)}
        # The sizes that each member was last reshaped to.
        self.sizes: dict[Node, Any] = {product: None}

    def add(self, node: Node) -> None:
        """Makes `node`, which reads a member, a member if it can be one."""
        result = node.meta.get("val")
        if not isinstance(result, torch.Tensor) or result.dtype not in (*FLOAT_TYPES, torch.bool):
            return
        source = next(each for each in node.all_input_nodes if each in self.members)
        if node.target in _RESHAPES:
            if result.ndim and _same(result.shape[-1:], value_of(self._product).shape[1:]):
                self.members[node], self.sizes[node] = self.members[source], node.args[1]
            return
        try:
            value = self._evaluate(node, result)
        except (TypeError, ValueError):  # The tracer lacks the op, or has too many inputs.
            return
        if value.is_mask == (result.dtype is torch.bool):
            self.members[node], self.sizes[node] = value, self.sizes[source]

    def region(self, last: Node) -> str | None:
        # The store rounds too.
        while last.target in _RESHAPES:
            last = last.all_input_nodes[0]
        if last.target is _CONVERT:
            last = last.all_input_nodes[0]
        epilogue, _ = self._region.finish(self._trace.number(self.members[last]), softmax=False)
        return to_line(epilogue.region)

    def _evaluate(self, node: Node, result: torch.Tensor) -> Value:
        op = node.target
        if op is _CONVERT:
            return _tracing.call("to", (self.members[node.all_input_nodes[0]], result.dtype), {})
        if not isinstance(op, torch._ops.OpOverload) or op.namespace != "aten":
            raise TypeError("not an ATen op")
        if torch.Tag.pointwise not in op.tags:
            raise TypeError("not pointwise")
        args, kwargs = map_arg((node.args, node.kwargs), lambda each: self._operand(each, result))
        return _tracing.call(op.overloadpacket.__name__, args, kwargs)

    def _operand(self, node: Node, result: torch.Tensor) -> Any:
        tensor = node.meta.get("val")
        if not isinstance(tensor, torch.Tensor):
            raise TypeError("a number that is only known at run time")
        if node in self.members:
            if not _same(tensor.shape, result.shape):
                raise ValueError("the product is broadcast")
            return self.members[node]
        if tensor.dtype not in FLOAT_TYPES or tensor.device != result.device:
            raise TypeError("a kernel cannot read it")
        # Other numbers may have been rounded to the tensor's type.
        if node.target in _CONSTANTS and node.args[-1] in (0, 1):
            return node.args[-1]
        rows = tensor.shape[:-1]
        if not _same(rows, result.shape[:-1]) and not _same(rows, [1] * len(rows)):
            raise ValueError("it is broadcast over only some rows")
        return self._read(node)

    def _read(self, node: Node) -> Value:
        if node not in self.inputs:
            if len(self.inputs) == MAX_INPUTS:
                raise ValueError("there are too many inputs")
            # The op tells each input's form from its tensor; the region's text has none.
            name = self._region.add_input(Input(value_of(node).dtype, False, True, True))
            self.inputs[node] = Value(self._trace, name)
        return self.inputs[node]


def longest_chain(product: Node, bias: Node | None) -> Chain:
    """One whose last member is the only one that the rest of the graph reads."""
    reach = Chain(product, bias)
    for node in product.graph.nodes:
        if any(each in reach.members for each in node.all_input_nodes):
            reach.add(node)

    chain = Chain(product, bias)
    members = list(reach.members)
    for end in range(len(members), 1, -1):
        *inner, last = needed = _needed_by_last(members[:end])
        is_storable = value_of(last).dtype in FLOAT_TYPES and value_of(last).is_contiguous()
        if is_storable and all(user in needed for node in inner for user in node.users):
            for node in needed[1:]:
                chain.add(node)
            break
    return chain


def _needed_by_last(nodes: Sequence[Node]) -> list[Node]:
    needed = {nodes[-1]}
    for node in reversed(nodes):
        if node in needed:
            needed.update(node.all_input_nodes)
    return [node for node in nodes if node in needed]


def _same(left: Sequence[int], right: Sequence[int]) -> bool:
    pairs = zip(left, right, strict=False)
    return len(left) == len(right) and all(statically_known_true(a == b) for a, b in pairs)


def _no_capture(tensor: torch.Tensor) -> str:
    raise TypeError("a graph's tensors are nodes")
