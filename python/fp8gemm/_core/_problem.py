"""What a kernel is compiled for, and its spelling in MLIR."""

import functools
from typing import Literal, NamedTuple

from fp8gemm._core import _signature
from fp8gemm._core._signature import Signature
from fp8gemm._core._types import (
    PACKED_TYPES,
    Block,
    DType,
    Element,
    GroupKind,
    ScaleLayout,
    Shape,
    element_type,
    scale_element_type,
    spell_block,
    tensor_type,
)

# The shape and the element type of each of a function's parameters. A number has no sizes.
Parameters = dict[str, tuple[Shape, str]]


class Quantizer(NamedTuple):
    """How a function quantizes an operand before it multiplies it."""

    source_dtype: DType
    scale_dtype: DType
    block: tuple[int, int]
    has_source_by_columns: bool


class Format(NamedTuple):
    """How an operand or a result is stored."""

    dtype: DType
    scale_dtype: DType | None = None
    block: Block = (None, None)
    sparse: bool = False
    scale_layout: ScaleLayout = "plain"
    element: Element | None = None
    has_global_scale: bool = False
    # Only the kernels for 4 bits depend on this.
    has_scales_by_columns: bool = False
    # If B has one, the function takes its source, and no scale.
    quantizer: Quantizer | None = None


class Grouping(NamedTuple):
    """How a matmul is divided among groups."""

    kind: GroupKind | Literal["batched"]
    group_count: int | None
    # None is int32.
    index_dtype: DType = None
    expected_m: int | None = None

    @property
    def index_element(self) -> str:
        return element_type(self.index_dtype or "int32")


# Whether A, B and the result are written with a leading dimension of groups.
STACKED = {
    "counts": (False, True, False),
    "ends": (False, True, False),
    "row_ids": (False, True, False),
    "masked": (True, True, True),
    "batched": (True, True, True),
    "along_k": (False, False, True),
}


class Input(NamedTuple):
    """A tensor that an epilogue reads. It is broadcast along each axis that it lacks."""

    dtype: DType
    has_groups: bool
    has_rows: bool
    has_columns: bool


class Epilogue(NamedTuple):
    """What becomes of the product before it is stored.

    The region's arguments are the products, the inputs and then the run-time numbers.
    """

    region: str | None = None
    inputs: tuple[Input, ...] = ()
    gated: bool = False
    softmax: bool = False
    number_count: int = 0


class Problem(NamedTuple):
    """A matmul but for its run-time values: M, the strides, and any size that is None.

    `n` counts the rows of B, which are twice the columns of a gated result.
    """

    a: Format
    b: Format
    n: int | None
    k: int | None
    result_dtype: DType
    accumulate: bool = False
    fast_accumulation: bool = False
    schedule: str | None = None
    grouping: Grouping | None = None
    epilogue: Epilogue = Epilogue()
    result_scale_dtype: DType | None = None
    result_block: Block = (None, None)
    batch_invariant: bool = False
    constant_weights: bool = False
    # The types of their ids.
    gather: DType | None = None
    scatter: DType | None = None
    zero_padding: bool = False
    # If it is set, the function takes a matrix of this type in place of A, and quantizes it first.
    source_dtype: DType | None = None

    @property
    def name(self) -> str:
        return "matmul"

    def verify(self, ranks: tuple[int, int] | None = None) -> Signature:
        """Raises what the verifier finds wrong. `ranks` are those of the caller's A and B."""
        return _verify(self, ranks or self._ranks()[:2])

    def to_mlir(self) -> str:
        """A function of A, B, the groups, the ids, the inputs and the result, scales after data."""
        # No size depends on the schedule, and compiling reports a bad one.
        signature = self._replace(schedule=None, source_dtype=None).verify()
        parameters = with_static_sizes(self._parameters(self._ranks()[:2]), signature)
        return self._spell(parameters, self.b.quantizer)

    def _ranks(self) -> tuple[int, int, int]:
        a, b, result = STACKED[self.grouping.kind] if self.grouping else (False, False, False)
        return 2 + a, 2 + b, 2 + result

    def _parameters(self, ranks: tuple[int, int]) -> Parameters:
        """With the sizes that define the problem. The verifier works out the others."""
        count = self.grouping.group_count if self.grouping else None
        parameters: Parameters = {}
        for name, form, rows, rank in zip(
            "ab", (self.a, self.b), (None, self.n), ranks, strict=True
        ):
            columns = self.k // 2 if form.element and self.k else self.k
            sizes = (*[count] * rank, rows, None if form.sparse else columns)
            parameters |= operand_parameters(name, form, sizes[-rank:])
        if self.grouping and self.grouping.kind != "batched":
            length = None if self.grouping.kind == "row_ids" else count
            parameters["%g"] = (length,), self.grouping.index_element
        for name, dtype in (("%gather", self.gather), ("%scatter", self.scatter)):
            if dtype is not None:
                parameters[name] = (None,), element_type(dtype)
        for index, each in enumerate(self.epilogue.inputs):
            stack = (count,) if self.grouping and each.has_groups else ()
            shape = (*stack, None if each.has_rows else 1, None if each.has_columns else 1)
            parameters[f"%in{index}"] = shape, element_type(each.dtype)
        for index in range(self.epilogue.number_count):
            parameters[f"%number{index}"] = (), "f32"
        return parameters | operand_parameters("init", self._result(), (None,) * self._ranks()[2])

    def _result(self) -> Format:
        return Format(self.result_dtype, self.result_scale_dtype, self.result_block)

    def _spell(self, parameters: Parameters, of_weights: Quantizer | None = None) -> str:
        types = spell_types(parameters)
        taken, quantizer, b = types, "", self.b
        if self.source_dtype is not None:
            source = tensor_type((None, self.k), element_type(self.source_dtype))
            taken = {"%source": source} | {name: types[name] for name in list(types)[2:]}
            quantizer = self._spell_quantizer(source, types["%a"], types["%sa"])
        if of_weights:
            b = b._replace(scale_dtype=of_weights.scale_dtype, block=of_weights.block)
            source, scale, text = _spell_weight_quantizer(of_weights, b, parameters["%b"])
            taken = dict(("%w", source) if each[0] == "%b" else each for each in taken.items())
            pairs = list(types.items())
            pairs.insert(list(types).index("%b") + 1, ("%sb", scale))
            types, quantizer = dict(pairs), quantizer + text
        header = spell_header(taken, {"b": b})
        outs = [types.pop(name) for name in ("%init", "%sinit") if name in types]

        clauses = [f"{spell_operand('a', self.a)}, {spell_operand('b', b)}"]
        if self.grouping and self.grouping.kind != "batched":
            expected_m = self.grouping.expected_m
            hint = "" if expected_m is None else f", expected_m = {expected_m}"
            clauses.append(f"groups({self.grouping.kind} %g{hint})")
        clauses += [f"{name}(%{name})" for name in ("gather", "scatter") if f"%{name}" in types]
        if inputs := [name for name in types if name.startswith(("%in", "%number"))]:
            clauses.append(f"ins({', '.join(inputs)})")
        clauses += [f"outs({spell_operand('init', self._result())})", *self._spell_options()]

        results, result_types = ", ".join(["%d", "%sd"][: len(outs)]), ", ".join(outs)
        region = f"  epilogue {self.epilogue.region}\n" if self.epilogue.region else ""
        return (
            f"func.func @{self.name}({header}) -> ({result_types}) {{\n"
            f"{quantizer}"
            f"  {results} = fp8gemm.matmul {' '.join(clauses)}\n"
            f"     : {', '.join(types.values())} -> {result_types}\n"
            f"{region}"
            f"  return {results} : {result_types}\n"
            "}\n"
        )

    def _spell_quantizer(self, source: str, data: str, scale: str) -> str:
        return (
            "  %first = arith.constant 0 : index\n"
            f"  %rows = tensor.dim %source, %first : {source}\n"
            f"  %q = tensor.empty(%rows) : {data}\n"
            f"  %sq = tensor.empty(%rows) : {scale}\n"
            f"  %a, %sa = fp8gemm.quantize %source outs({spell_operand('q', self.a)})\n"
            f"     : {source} -> {data}, {scale}\n"
        )

    def _spell_options(self) -> list[str]:
        options = {
            "accumulate": self.accumulate,
            "fast_accumulation": self.fast_accumulation,
            "batch_invariant": self.batch_invariant,
            "constant_weights": self.constant_weights,
            "zero_padding": self.zero_padding,
            "gated": self.epilogue.gated,
            "softmax": self.epilogue.softmax,
            f"schedule({self.schedule})": self.schedule is not None,
        }
        return [option for option, is_set in options.items() if is_set]


def _spell_weight_quantizer(
    quantizer: Quantizer, form: Format, parameter: tuple[Shape, str]
) -> tuple[str, str, str]:
    """The types of the source and of the scales, and the ops. All sizes of weights are static."""
    shape, element = parameter
    *stack, rows, k = (size or 0 for size in shape)
    grid = *stack, -(-rows // quantizer.block[0]), -(-k // quantizer.block[1])
    source = tensor_type(shape, element_type(quantizer.source_dtype))
    data = tensor_type(shape, element)
    scale = tensor_type(grid, scale_element_type(quantizer.scale_dtype))
    layout = " layout(columns)" if quantizer.has_source_by_columns else ""
    text = (
        f"  %qw = tensor.empty() : {data}\n"
        f"  %sqw = tensor.empty() : {scale}\n"
        f"  %b, %sb = fp8gemm.quantize %w{layout} outs({spell_operand('qw', form)})\n"
        f"     : {source} -> {data}, {scale}\n"
    )
    return source, scale, text


@functools.lru_cache(maxsize=4096)
def _verify(problem: Problem, ranks: tuple[int, int]) -> Signature:
    return _signature.verify(problem.name, problem._spell(problem._parameters(ranks)))


def with_static_sizes(parameters: Parameters, signature: Signature) -> Parameters:
    pairs = zip(parameters.items(), signature.shapes, strict=True)
    return {name: (shape, element) for (name, (_, element)), shape in pairs}


def spell_types(parameters: Parameters) -> dict[str, str]:
    return {
        name: tensor_type(shape, element) if shape else element
        for name, (shape, element) in parameters.items()
    }


def spell_header(types: dict[str, str], weights: dict[str, Format]) -> str:
    by_columns = {f"%s{name}" for name, form in weights.items() if form.has_scales_by_columns}
    return ", ".join(
        f"{name}: {spelling}" + (' {fp8gemm.layout = "columns"}' if name in by_columns else "")
        for name, spelling in types.items()
    )


def operand_parameters(name: str, operand: Format, shape: Shape) -> Parameters:
    parameters = {f"%{name}": (shape, "i8" if operand.element else element_type(operand.dtype))}
    if operand.sparse:
        parameters[f"%m{name}"] = (None,) * len(shape), "i8"
    if operand.scale_dtype is not None:
        is_packed = operand.scale_layout == "packed"  # Its words hold the scales, four to each.
        element = "i32" if is_packed else scale_element_type(operand.scale_dtype)
        parameters[f"%s{name}"] = (None,) * len(shape), element
    if operand.has_global_scale:
        parameters[f"%g{name}"] = (None,) * len(shape), "f32"
    return parameters


def spell_operand(name: str, operand: Format) -> str:
    clause = f"%{name} as {PACKED_TYPES[operand.element]}" if operand.element else f"%{name}"
    if operand.sparse:
        clause += f" sparse(%m{name})"
    if operand.scale_dtype is not None:
        layout = "" if operand.scale_layout == "plain" else f", {operand.scale_layout}"
        clause += f" scale(%s{name}, {spell_block(operand.block)}{layout})"
    return f"{clause} global(%g{name})" if operand.has_global_scale else clause
