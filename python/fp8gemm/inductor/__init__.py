"""An Inductor pass that gives a model's scaled matmuls, and the ops after them, to fp8gemm.

torch.compile(model, options=fp8gemm.inductor.options())
"""

import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch._inductor.pattern_matcher import fwd_only
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from fp8gemm.inductor._fx_epilogue import longest_chain
from fp8gemm.inductor._fx_scales import (
    GroupedMm,
    Scale,
    ScaledMm,
    recognize,
    recognize_grouped,
    value_of,
)
from fp8gemm.inductor._grouped import multiply_groups

__all__ = ["ScaledMmPass", "options"]

_aten = torch.ops.aten

# `functional.scaled_mm` calls it. Dynamo would break the graph there, out of the pass's sight.
if hasattr(torch, "_scaled_mm_v2"):  # From PyTorch 2.10 on.
    torch.compiler.allow_in_graph(torch._scaled_mm_v2)  # type: ignore[no-untyped-call]


def options() -> dict[str, Any]:
    """The `options` of `torch.compile` that turn the pass on."""
    return {"post_grad_custom_pre_pass": ScaledMmPass()}


class ScaledMmPass(CustomGraphPass):
    """Replaces PyTorch's scaled matmuls in a graph. See docs/reference/compile.md."""

    def __call__(self, graph: Graph) -> None:
        for node in list(graph.nodes):
            if matmul := recognize(node) or recognize_grouped(node):
                fake_mode = detect_fake_mode([value_of(node)])
                assert fake_mode is not None
                with fake_mode, torch.no_grad():
                    if isinstance(matmul, GroupedMm):
                        _replace_grouped(node, matmul)
                    else:
                        _replace(node, matmul)

    def uuid(self) -> bytes:
        """Inductor's cache holds what this pass made for as long as the package is the same."""
        return get_hash_for_files(tuple(map(str, sorted(Path(__file__).parents[1].rglob("*.py")))))


def _replace(product: Node, matmul: ScaledMm) -> None:
    graph, chain = product.graph, longest_chain(product, matmul.bias)
    *_, last = chain.members
    with graph.inserting_before(last):
        b = _emit(graph, _aten.permute.default, matmul.b, [1, 0])
        results = _emit(
            graph,
            torch.ops.fp8gemm.matmul.default,
            *_operand(matmul.a, matmul.a_scale),
            *_operand(b, matmul.b_scale),
            *(None, None, None, None),  # The groups.
            *(None, [], chain.region(last), [_as_matrix(node) for node in chain.inputs]),
            *(value_of(last).dtype, None, [0, 0], None, matmul.fast_accumulation),
            *(None, False, False),  # No schedule, and no promise of invariance or constancy.
        )
        result = _emit(graph, operator.getitem, results, 0)
        if chain.sizes[last] is not None:
            result = _emit(graph, _aten.reshape.default, result, chain.sizes[last])
    last.replace_all_uses_with(result)
    for node in reversed(chain.members):
        graph.erase_node(node)


def _replace_grouped(product: Node, matmul: GroupedMm) -> None:
    def multiply(*tensors: Any) -> object:
        dtype = value_of(product).dtype
        return multiply_groups(*tensors, dtype=dtype, is_fast=matmul.fast_accumulation)

    graph, traced = product.graph, fwd_only(multiply, [*map(value_of, matmul.tensors)]).graph
    given = dict(zip(traced.find_nodes(op="placeholder"), matmul.tensors, strict=True))
    with graph.inserting_before(product):
        result: Any = graph.graph_copy(traced, given)
    product.replace_all_uses_with(result)
    graph.erase_node(product)


def _operand(data: Node, scale: Scale) -> tuple[Any, ...]:
    node = scale.node
    if scale.transposed:
        node = _emit(node.graph, _aten.permute.default, node, [1, 0])
    if scale.columns is not None:
        node = _emit(node.graph, _aten.slice.Tensor, node, 1, 0, scale.columns)
    return [data, node], [size or 0 for size in scale.block], scale.layout, None


def _as_matrix(node: Node) -> Node:
    tensor = value_of(node)
    if tensor.ndim == 2:
        return node
    columns: int | Node = tensor.shape[-1] if tensor.ndim else 1
    if not isinstance(columns, int):
        columns = _emit(node.graph, _aten.sym_size.int, node, tensor.ndim - 1)
    return _emit(node.graph, _aten.reshape.default, node, [-1, columns])


def _emit(graph: Graph, target: Callable[..., Any], *args: Any) -> Node:
    node = graph.call_function(target, args)
    node.meta["val"] = target(*map_arg(args, value_of))
    return node
