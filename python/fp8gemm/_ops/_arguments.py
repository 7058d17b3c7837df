"""Takes an eager `matmul` apart into the problem to compile and the tensors that it reads."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from fp8gemm._core._problem import Epilogue, Format, Grouping, Problem, Quantizer
from fp8gemm._core._signature import Signature
from fp8gemm._ops import _epilogue, _leading, _result
from fp8gemm._ops._call import WEIGHT_BLOCK, Call, Operand, Unquantized, check_kinds, product_of
from fp8gemm._ops._epilogue import Product
from fp8gemm._tensors import _checks, _layouts
from fp8gemm._tensors._checks import example_size
from fp8gemm._tensors._compressed import Compressed

_NO_EPILOGUE = Epilogue()


class Arguments(NamedTuple):
    """A call that the verifier has accepted."""

    problem: Problem
    signature: Signature
    product: Product
    # As the kernel takes them: operands, groups, ids, the epilogue's tensors and its numbers.
    inputs: tuple[torch.Tensor, ...]
    result_format: Format
    # As the kernel sees it, with any leading dimensions flattened.
    result_shape: tuple[int, ...]
    # The input and the dimension that hold M.
    rows: tuple[int, int]


class Unpacked(NamedTuple):
    """An operand as a kernel takes it. The shape is that of the dense matrix, or of its bytes."""

    form: Format
    shape: Sequence[int]
    tensors: tuple[torch.Tensor, ...]


def unpack(call: Call, is_k_dynamic: bool = False) -> Arguments:
    check_kinds(call)
    a, b, groups = unpack_operand(call.a), unpack_operand(call.b), call.groups
    if groups is not None:
        _checks.check_vector("groups", groups.tensor)
    product = product_of(a.shape, b.shape, call)
    if product.leading is not None:
        form, tensors = _leading.flatten_activations(a.form, a.tensors, product.m)
        a = Unpacked(form, tensors[0].shape, tensors)
    # Several values of K give a sparse operand the same shapes, so the verifier cannot tell.
    is_packed = a.form.element or b.form.element
    if a.form.sparse != b.form.sparse and a.shape[-1] != b.shape[-1] and not is_packed:
        raise ValueError(
            f"a and b must have the same K, but have shapes {list(a.shape)} and {list(b.shape)}"
        )

    fused = _NO_EPILOGUE
    extras: tuple[torch.Tensor, ...] = ()
    if call.bias is not None or call.epilogue is not None:
        fused, extras = _epilogue.prepare(call.bias, call.epilogue, product)
    result = _result.choose_format(call, a.form.dtype)
    problem = _describe(call, a, b, product, fused, result)
    if is_k_dynamic:
        problem = problem._replace(k=None)

    operands = a.tensors + b.tensors
    vector = () if groups is None else (groups.tensor,)
    ids = tuple(each for each in (call.gather, call.scatter) if each is not None)
    signature = problem.verify((len(a.shape), len(b.shape)))
    shapes = [tensor.shape for tensor in operands + vector + ids + extras]
    shape = signature.infer(shapes, _count_scattered_rows(call, product))[0]
    if groups is not None and product.group_count is not None:
        extent = a.shape[-1] if groups.kind == "along_k" else product.m
        groups._check_values(product.group_count, extent)
        vector = (groups._tensor_for(operands[0].device),)
    inputs = operands + vector + ids + extras
    rows = (0, -2) if call.gather is None else (len(operands + vector), 0)
    return Arguments(problem, signature, product, inputs, result, shape, rows)


def _count_scattered_rows(call: Call, product: Product) -> int:
    """A scatter's result has any rows, and by default as many as the product."""
    if call.scatter is None or call.out is None:
        return product.m
    shape = _result.tensors_of(call.out)[0].shape
    return shape[0] if shape else product.m


def unpack_operand(operand: Operand | Unquantized) -> Unpacked:
    if isinstance(operand, Unquantized):
        tensor, scale_dtype = operand.tensor, _layouts.scale_dtype(operand.scale_format, "plain")
        is_by_columns = example_size(tensor.stride(-2)) == 1 != example_size(tensor.stride(-1))
        quantizer = Quantizer(tensor.dtype, scale_dtype, WEIGHT_BLOCK, is_by_columns)
        return Unpacked(Format(torch.float8_e4m3fn, quantizer=quantizer), tensor.shape, (tensor,))
    if isinstance(operand, torch.Tensor):
        return Unpacked(Format(operand.dtype), operand.shape, (operand,))
    operand._check()
    if isinstance(operand, Compressed):
        return Unpacked(operand._format, operand.shape, operand._arguments)
    return Unpacked(operand._format, operand.data.shape, operand._arguments)


def _describe(
    call: Call, a: Unpacked, b: Unpacked, product: Product, fused: Epilogue, result: Format
) -> Problem:
    """While PyTorch traces, it is the problem of the example's sizes, and is only verified."""
    grouping, k = None, example_size(a.shape[-1] * (2 if a.form.element else 1))
    if product.group_count is not None:
        count = example_size(product.group_count)
        grouping = call.groups._grouping(count) if call.groups else Grouping("batched", count)
        # Groups along K count tokens, so K changes from call to call.
        if grouping.kind == "along_k" and not _checks.is_fake(a.tensors[0]):
            k = None
    has_padding = call.groups is not None and call.groups.kind != "along_k"
    return Problem(
        a.form,
        b.form,
        example_size(product.n),
        k,
        result.dtype,
        call.accumulate,
        call.fast_accumulation,
        call.schedule,
        grouping,
        fused,
        result.scale_dtype,
        result.block,
        call.batch_invariant,
        call.constant_weights,
        None if call.gather is None else call.gather.dtype,
        None if call.scatter is None else call.scatter.dtype,
        zero_padding=has_padding
        and (call.zero_padding or (call.out is None and call.scatter is None)),
    )
