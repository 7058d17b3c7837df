"""Runs any matmul on data whose product is exact, and checks each element and each other byte."""

import contextlib
import random
import re
from dataclasses import dataclass, replace

import torch

import fp8gemm
import quantized
from buffers import Buffers, random_strides
from epilogues import GELU_ERROR_PER_UNIT, RELATIVE_ERROR, shrink, small_integers
from fp8gemm import Compressed, Groups, Scaled, testing
from fp8gemm._core._devices import device_for
from fp8gemm._core._kernels import Kernels
from fp8gemm._core._problem import Format, Problem
from fp8gemm._ops import _epilogue
from sparse import data_of, two_of_four
from support import (
    E4M3,
    bits,
    group_values,
    in_layout,
    integers,
    live_rows,
    scale_shape,
    stacked_rows,
)

CPU = torch.device("cpu")
# The keywords of `matmul` that are fields of `Problem` too.
KEYWORDS = ("accumulate", "fast_accumulation", "batch_invariant", "constant_weights", "schedule")
# What the compiler and the launcher may answer to well-formed arguments. Other errors are faults.
REFUSALS = re.compile(
    r"illegal schedule: |\w+ must be from \d+ to \d+, but is|no schedule fits into an SM"
    r"|more CTAs than the SM limit|a sparse MMA spans|is sparse, so its groups"
    r"|have a sparse operand"
)
INPUT_DTYPES = (torch.bfloat16, torch.float32, torch.float16)
# An exponential may flush to zero, before it is multiplied by up to a million.
UNDERFLOW = 1e-30


class RefusedError(Exception):
    """The call raised one of `REFUSALS`, and wrote nothing."""


@dataclass(frozen=True)
class Fusion:
    """The bias; then, if it `shrinks`, a function that adds the inputs and shrinks; then names."""

    # Whether each input has groups, rows and columns.
    inputs: tuple[tuple[bool, bool, bool], ...] = ()
    ending: tuple[str, ...] = ()
    shrinks: bool = True
    has_bias: bool = False

    def make_tensors(self, problem, m):
        """The inputs, and then any bias."""
        stack = [problem.grouping.group_count] if problem.grouping else []
        shapes = [
            (*stack * has_groups, m if has_rows else 1, problem.n if has_columns else 1)
            for has_groups, has_rows, has_columns in self.inputs
        ] + [(*stack, problem.n)] * self.has_bias
        return [
            small_integers(*shape, device=None, dtype=INPUT_DTYPES[(index + problem.n) % 3])
            for index, shape in enumerate(shapes)
        ]

    def keywords(self, tensors):
        inputs = tensors[: len(self.inputs)]
        steps = [lambda x: shrink(sum(inputs, x))] * self.shrinks + list(self.ending)
        return {"bias": tensors[-1] if self.has_bias else None, "epilogue": steps or None}


NO_FUSION = Fusion(shrinks=False)


@dataclass(frozen=True)
class Case:
    """`seed` decides the data and the strides. `problem` has its K, and no epilogue."""

    problem: Problem
    m: int
    seed: int = 0
    fusion: Fusion = NO_FUSION
    group_sizes: tuple[int, ...] = ()
    target: str | None = None
    # The simulator's. With `is_limited`, a GPU uses as many.
    sm_count: int = 132
    is_limited: bool = False
    order_of_events: int = 0
    # The chance that a tensor has strides that TMA may not be able to address.
    untidiness: float = 0.0
    allocates_result: bool = False

    def kernels(self, device=CPU):
        problem, grouping = self.problem, self.problem.grouping
        if self.fusion != NO_FUSION:
            product = _epilogue.Product(grouping and grouping.group_count, self.m, problem.n)
            with torch.device("meta"):
                keywords = self.fusion.keywords(self.fusion.make_tensors(problem, self.m))
            problem = problem._replace(epilogue=_epilogue.prepare(*keywords.values(), product)[0])
        if grouping and grouping.kind == "along_k":
            problem = problem._replace(k=None)
        with self._settings():
            return Kernels(problem, device_for(device), self.target)

    def candidates(self):
        """The schedules that the selector weighs, best first."""
        return [candidate.schedule for candidate in self.kernels().schedules(self.m)]

    def with_problem(self, **changes):
        return replace(self, problem=self.problem._replace(**changes))

    def run(self, device):
        """Raises `RefusedError`, or anything else for a fault."""
        _Run(self, device).check()

    @contextlib.contextmanager
    def _settings(self):
        with (
            fp8gemm.simulator(sm_count=self.sm_count, seed=self.order_of_events),
            fp8gemm.sm_limit(self.sm_count if self.is_limited else None),
        ):
            yield


class _Run:
    def __init__(self, case, device):
        torch.manual_seed(case.seed)
        self.case, self.problem = case, case.problem
        self.rng, self.buffers = random.Random(case.seed), Buffers(device)

    def check(self):
        case, problem = self.case, self.problem
        a, b, groups = self.make_operands()
        tensors = case.fusion.make_tensors(problem, case.m)
        expected, margin = _expect(a, b, groups, case.fusion, tensors)
        live = torch.ones(expected.shape[:-1], dtype=torch.bool)
        if groups:
            live = live_rows(b, groups, expected)
            _spoil_padding(a, groups, live)

        initial = None
        if problem.accumulate:
            initial = torch.randint(-99, 100, expected.shape)
            expected = expected + initial
            margin = None if margin is None else margin + RELATIVE_ERROR * initial.abs()
        result = self.multiply(a, b, groups, tensors, live, expected.shape, initial)
        self.buffers.assert_unchanged()
        _compare(result, expected[live], None if margin is None else margin[live])

    def make_operands(self):
        """Dense ones with plain scales, and the groups."""
        problem, m = self.problem, self.case.m
        rows, groups = (m, problem.n), None
        if problem.grouping:
            kind, group_count, index_dtype, hint = problem.grouping
            rows = stacked_rows(kind, group_count, *rows)
            if kind != "batched":
                values = group_values(kind, self.case.group_sizes, m)
                dtype = index_dtype or torch.int32
                groups = Groups(kind, torch.tensor(values, dtype=dtype), expected_m=hint)
        return *map(self.make_operand, (problem.a, problem.b), rows), groups

    def make_operand(self, form, rows):
        block = form.block if form.scale_dtype else None
        x = integers(rows, self.problem.k, block, CPU, form.dtype, form.scale_dtype)
        if self.problem.result_dtype is torch.int32:
            x.random_(-128, 128)
        if block and form.scale_dtype.itemsize > 1:
            # Not all powers of two, though the product is still exact.
            x.scale.mul_(1 + torch.randint(2, x.scale.shape) / 4)
        return two_of_four(x) if form.sparse else x

    def multiply(self, a, b, groups, tensors, live, shape, initial):
        """Gives the live rows."""
        keywords = {name: getattr(self.problem, name) for name in KEYWORDS}
        inputs = [self.place(f"input {index}", each) for index, each in enumerate(tensors)]
        keywords |= self.case.fusion.keywords(inputs) | self.place_result(shape, initial)
        if groups:
            keywords["groups"] = replace(groups, tensor=self.place("the groups", groups.tensor))
        try:
            a, b = self.place_operand("a", a), self.place_operand("b", b)
            with self.case._settings(), self.buffers.guarding_workspaces():
                result = fp8gemm.matmul(a, b, target=self.case.target, **keywords)
        except ValueError as error:
            if not REFUSALS.search(str(error)):
                raise
            self.buffers.assert_unchanged()
            raise RefusedError(str(error)) from error

        parts = {"the result": result}
        if isinstance(result, Scaled):
            parts = {"the result": result.data, "its scales": result.scale}
        if "out" in keywords:
            assert result is keywords["out"]
            rows = [self.buffers.take(name, live) for name in parts]
        else:
            whole = [part.cpu() for part in parts.values()]
            if groups:
                assert not any(bits(part)[~live].any() for part in whole), "a dead row is not zero"
            rows = [bits(part)[live].view(part.dtype) for part in whole]
        assert rows[0].dtype is self.problem.result_dtype
        return Scaled(*rows, self.problem.result_block) if len(rows) == 2 else rows[0]

    def place(self, name, tensor, *, by_columns=False):
        tidy = self.rng.random() >= self.case.untidiness
        layout = random_strides(
            self.rng, tensor.shape, tensor.itemsize, tidy=tidy, by_columns=by_columns
        )
        return self.buffers.place(name, tensor, *layout)

    def place_scale(self, name, scale):
        return self.place(name, scale, by_columns=self.rng.random() < 0.5)

    def place_operand(self, name, x):
        form = getattr(self.problem, name)
        scale, block = None, None
        if form.scale_dtype:
            scale, block = in_layout(x, form.scale_layout).scale, form.block
            if form.scale_layout == "swizzled":
                offset = self.rng.choice([1, 4]) * (self.rng.random() < self.case.untidiness)
                scale = self.buffers.place(f"{name}'s scales", scale.flatten(), (1,), offset)
            else:
                scale = self.place_scale(f"{name}'s scales", scale)
        if form.sparse:
            stored = testing.compress(data_of(x))
            metadata = self.place(f"{name}'s metadata", stored.metadata)
            return Compressed(self.place(name, stored.data), metadata, stored.k, scale, block)
        data = self.place(name, data_of(x))
        return data if scale is None else Scaled(data, scale, block, form.scale_layout)

    def place_result(self, shape, initial):
        """The keywords that describe it."""
        problem = self.problem
        dtype, scale_dtype = problem.result_dtype, problem.result_scale_dtype
        if self.case.allocates_result and initial is None:
            scales = {
                "out_block": problem.result_block,
                "out_scale_format": _format_of(scale_dtype),
            }
            return {"out_dtype": dtype} | (scales if scale_dtype else {})
        out = self.place(
            "the result", _nans(shape, dtype) if initial is None else initial.to(dtype)
        )
        if scale_dtype:
            grid = scale_shape(tuple(shape[:-1]), shape[-1], problem.result_block)
            scale = self.place_scale("its scales", _nans(grid, scale_dtype))
            out = Scaled(out, scale, problem.result_block)
        return {"out": out}


def _nans(shape, dtype):
    tensor = torch.empty(shape, dtype=dtype)
    bits(tensor).fill_(-1)
    return tensor


def _format_of(scale_dtype):
    return "f32" if scale_dtype is torch.float32 else "ue8m0"


def _spoil_padding(a, groups, live):
    """Puts NaN into what belongs to no group."""
    if groups.kind == "along_k":
        bits(data_of(a))[:, int(groups.tensor.sum()) :] = -1
        return
    bits(data_of(a))[~live] = -1
    if isinstance(a, Scaled) and a.block[0] == 1:
        bits(a.scale)[~live] = -1


def _expect(a, b, groups, fusion, tensors):
    """The float64 result, and how far each element may be from it, or None if it is exact."""
    expected = testing.reference(a, b, groups, **fusion.keywords(tensors))
    if set(fusion.ending) <= {"relu"}:
        return expected, None
    margin = RELATIVE_ERROR * expected.abs()
    last = fusion.ending[-1]
    if last in ("gelu", "gelu_tanh", "softmax"):
        before = replace(fusion, ending=fusion.ending[:-1])
        size = testing.reference(a, b, groups, **before.keywords(tensors)).abs()
        if last == "softmax":
            # A logit's absolute error, of a few roundings, becomes a relative one.
            margin *= 1 + size.amax(-1, keepdim=True) / 16
        else:
            margin += GELU_ERROR_PER_UNIT * size
    return expected, margin + UNDERFLOW


def _compare(result, expected, margin):
    if not expected.numel():
        return
    if not isinstance(result, Scaled):
        margin = 0 if margin is None else margin
        ends = (each.to(result.dtype) for each in (expected - margin, expected + margin))
        _assert_between("elements", result, *ends)
        return
    form = result.block, result.data.dtype, _format_of(result.scale.dtype)
    if margin is None:
        # The reference's zeros may have the other sign.
        values = torch.copysign(
            expected, torch.where(expected == 0, result.data.double(), expected)
        )
        quantized.assert_quantized(result, values.float(), *form)
        return

    sizes = (expected.abs() - margin).clamp(min=0), expected.abs() + margin
    scale = quantized.scale_values(result)
    _assert_between("scales", scale, *(quantized.expected(x.float(), *form)[1] for x in sizes))
    scale = scale.repeat_interleave(result.block[1], -1)[:, : expected.shape[-1]]
    ends = (_round(each / scale, form[1]) for each in (expected - margin, expected + margin))
    _assert_between("quantized elements", result.data, *ends)


def _round(values, dtype):
    if dtype is torch.int8:
        return values.round().clamp(-127, 127)
    return values.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype)


def _assert_between(what, actual, low, high):
    actual, low, high = actual.double(), low.double(), high.double()
    is_right = (low <= actual) & (actual <= high)
    if not is_right.all():
        wrong = (~is_right).nonzero()
        at = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{len(wrong)} of {actual.numel()} {what} are wrong; of the live rows, {list(at)} is "
            f"{float(actual[at])}, and not from {float(low[at])} to {float(high[at])}"
        )


def schedules_for(problem, m):
    return Case(problem, m).candidates()


def layer(a_block, b_block, n, k, dtype=torch.bfloat16, **options):
    formats = (Format(E4M3, torch.float32, block) for block in (a_block, b_block))
    return Problem(*formats, n, k, dtype, **options)
