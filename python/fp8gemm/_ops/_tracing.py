"""Traces a function of PyTorch operations into a scalar region."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import torch

from fp8gemm._core._region import Region
from fp8gemm._tensors._checks import FLOAT_TYPES

_LOG2_E = math.log2(math.e)
_SMALLEST_NORMAL = 2.0**-126
# Each whole exponent up to this has code of its own.
_MAX_FIXED_EXPONENT = 7
# The method takes its arguments in another order than the function.
_METHOD_WHERE = "Tensor.where"


class Trace(NamedTuple):
    """One run of an epilogue's steps."""

    region: Region
    # Makes a tensor an input of the region, and gives its name there.
    capture: Callable[[torch.Tensor], str]
    # Whether numbers are compiled in. A caller's are not, since each call may bring new ones.
    fixes_numbers: bool = False

    def lift(self, operand: object) -> "Value":
        if isinstance(operand, Value):
            if operand.trace.region is not self.region:
                raise ValueError("an epilogue uses a value that it kept from an earlier call")
            return operand
        if isinstance(operand, torch.Tensor):
            value = Value(self, self.capture(operand))
            return _is_nonzero(value) if operand.dtype is torch.bool else value
        if isinstance(operand, bool):
            return Value(self, self.region.emit(f"arith.constant {str(operand).lower()}"), True)
        if isinstance(operand, numbers.Real):
            spell = self.region.constant if self.fixes_numbers else self.region.number
            return Value(self, spell(_concrete(float(operand))))
        raise TypeError(
            f"an epilogue computes with numbers and tensors, not with {type(operand).__name__}"
        )

    def number(self, operand: object) -> str:
        value = self.lift(operand)
        if value.is_mask:
            return self.region.emit(f"arith.uitofp {value.name} : i1 to f32")
        return value.name

    def mask(self, operand: object) -> str:
        value = self.lift(operand)
        if not value.is_mask:
            raise TypeError("an epilogue needs a comparison or a bool tensor here, not a number")
        return value.name


def _concrete(number: float) -> float:
    if not torch.compiler.is_dynamo_compiling():
        return number
    # Dynamo may have made it symbolic. This module is slow to import.
    from torch.fx.experimental.symbolic_shapes import guard_scalar

    return guard_scalar(number)


def _method(name: str) -> Callable[..., Any]:
    return lambda *operands: _FUNCTIONS[name](*operands)


def _reflected(name: str) -> Callable[..., Any]:
    return lambda right, left: _FUNCTIONS[name](left, right)


def _in_place(name: str) -> Callable[..., Any]:
    return lambda left, right: left.assign(_FUNCTIONS[name](left, right))


class Value:
    """Stands for the whole result in a traced function, and for one element in the region."""

    __slots__ = ("is_mask", "name", "trace")
    # Makes a NumPy scalar leave `scalar * value` to this class.
    __array_ufunc__ = None

    def __init__(self, trace: Trace, name: str, is_mask: bool = False) -> None:
        self.trace, self.name, self.is_mask = trace, name, is_mask

    @property
    def dtype(self) -> torch.dtype:
        return torch.bool if self.is_mask else torch.float32

    def assign(self, value: "Value") -> "Value":
        """As with a tensor, every reference to this value sees the change."""
        self.name, self.is_mask = value.name, value.is_mask
        return self

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> "Value":
        name = _METHOD_WHERE if function is torch.Tensor.where else function.__name__
        return call(name, args, kwargs or {})

    def __getattr__(self, name: str) -> Callable[..., "Value"]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in _FUNCTIONS:
            _refuse(name)
        name = _METHOD_WHERE if name == "where" else name
        return lambda *args, **kwargs: call(name, (self, *args), kwargs)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an epilogue cannot branch on an element, as `if`, `and`, `or`, max() and min() do; "
            "use torch.where, &, |, torch.maximum or torch.minimum"
        )

    def __float__(self) -> NoReturn:
        raise TypeError(
            "an epilogue cannot make a Python number of an element; use torch, not math"
        )

    def __getitem__(self, index: object) -> NoReturn:
        _refuse("indexing")

    __add__, __radd__, __iadd__ = _method("add"), _reflected("add"), _in_place("add")
    __sub__, __rsub__, __isub__ = _method("sub"), _reflected("sub"), _in_place("sub")
    __mul__, __rmul__, __imul__ = _method("mul"), _reflected("mul"), _in_place("mul")
    __truediv__, __rtruediv__, __itruediv__ = _method("div"), _reflected("div"), _in_place("div")
    __pow__, __rpow__, __ipow__ = _method("pow"), _reflected("pow"), _in_place("pow")
    __and__, __rand__, __iand__ = (f("logical_and") for f in (_method, _reflected, _in_place))
    __or__, __ror__, __ior__ = (f("logical_or") for f in (_method, _reflected, _in_place))
    __xor__, __rxor__, __ixor__ = (f("logical_xor") for f in (_method, _reflected, _in_place))
    __neg__, __pos__, __abs__ = _method("neg"), _method("clone"), _method("abs")
    __invert__ = _method("logical_not")
    __lt__, __le__, __gt__, __ge__ = _method("lt"), _method("le"), _method("gt"), _method("ge")
    __eq__, __ne__ = _method("eq"), _method("ne")


def _refuse(name: str) -> NoReturn:
    hint = "; end the epilogue with 'softmax' instead" if name == "softmax" else ""
    raise TypeError(
        f"an epilogue cannot trace {name}: it takes the elementwise functions that "
        f"docs/reference/epilogues.md lists{hint}"
    )


def call(name: str, args: Sequence[object], kwargs: Mapping[str, object]) -> Value:
    """The PyTorch function of that name, on values and numbers."""
    if name not in _FUNCTIONS:
        _refuse(name)
    options = dict(kwargs)
    in_place = options.pop("inplace", False)
    try:
        result = _FUNCTIONS[name](*args, **options)
    except TypeError as error:
        raise TypeError(f"an epilogue cannot trace this call of {name}: {error}") from error
    return args[0].assign(result) if in_place and isinstance(args[0], Value) else result


def _trace_of(*operands: object) -> Trace:
    return next(operand.trace for operand in operands if isinstance(operand, Value))


def _with_constants(function: Callable[..., Value]) -> Callable[..., Value]:
    """For a function of one value, whose numbers are all its own and so are compiled in."""

    def apply(x: Value, *args: object, **kwargs: object) -> Value:
        fixed = Trace(x.trace.region, x.trace.capture, fixes_numbers=True)
        result = function(Value(fixed, x.name, x.is_mask), *args, **kwargs)
        return Value(x.trace, result.name, result.is_mask)

    return apply


def _apply(op: str, *operands: object, flags: str = "") -> Value:
    trace = _trace_of(*operands)
    names = ", ".join([trace.number(operand) for operand in operands])
    return Value(trace, trace.region.emit(f"{op} {names}{flags} : f32"))


def _unary(op: str) -> Callable[..., Value]:
    return lambda x: _apply(op, x)


def _binary(op: str) -> Callable[..., Value]:
    return lambda x, other: _apply(op, x, other)


def _compare(predicate: str) -> Callable[..., Value]:
    def compare(x: object, other: object) -> Value:
        trace = _trace_of(x, other)
        operands = f"{trace.number(x)}, {trace.number(other)}"
        return Value(trace, trace.region.emit(f"arith.cmpf {predicate}, {operands} : f32"), True)

    return compare


@_with_constants
def _is_nonzero(x: Value) -> Value:
    return _compare("une")(x, 0)


def _logical(op: str) -> Callable[..., Value]:
    def combine(x: object, other: object) -> Value:
        trace = _trace_of(x, other)
        operands = f"{trace.mask(x)}, {trace.mask(other)}"
        return Value(trace, trace.region.emit(f"{op} {operands} : i1"), True)

    return combine


def _where(condition: object, x: object, other: object) -> Value:
    trace = _trace_of(condition, x, other)
    choices = trace.lift(x), trace.lift(other)
    is_mask = all(choice.is_mask for choice in choices)
    names = ", ".join(map(trace.mask if is_mask else trace.number, choices))
    expression = f"arith.select {trace.mask(condition)}, {names} : {'i1' if is_mask else 'f32'}"
    return Value(trace, trace.region.emit(expression), is_mask)


def _add(x: object, other: object, *, alpha: float = 1) -> Value:
    trace = _trace_of(x, other)
    left, right = trace.lift(x), trace.lift(other)
    if left.is_mask and right.is_mask:
        raise TypeError("the sum of two masks is ambiguous; use |, or call float() on one")
    if alpha == 1:
        return _apply("arith.addf", left, right)
    return _apply("math.fma", right, alpha, left)


def _sub(x: object, other: object, *, alpha: float = 1) -> Value:
    return _apply("arith.subf", x, other) if alpha == 1 else _add(x, other, alpha=-alpha)


def _div(x: object, other: object) -> Value:
    """Like PyTorch on a GPU, it multiplies by the reciprocal of a number."""
    if isinstance(other, (int, float)) and _SMALLEST_NORMAL <= abs(other) <= 1 / _SMALLEST_NORMAL:
        return _apply("arith.mulf", x, 1 / other)
    return _apply("arith.divf", x, other)


def _pow(x: object, exponent: object) -> Value:
    if isinstance(x, (int, float)) and x > 0:
        return _apply("math.exp2", _apply("arith.mulf", exponent, math.log2(x)))
    if not isinstance(exponent, (int, float)):
        raise TypeError("a power needs a number as its exponent, or a positive one as its base")
    if abs(exponent) == 0.5:
        return _apply("math.sqrt" if exponent > 0 else "math.rsqrt", x)
    if exponent % 1 != 0:
        return _apply("math.exp2", _apply("arith.mulf", _apply("math.log2", x), exponent))
    if exponent < 0:
        return _FUNCTIONS["reciprocal"](_pow(x, -exponent))
    trace = _trace_of(x)
    if exponent < 2:
        return Value(trace, trace.number(x) if exponent else trace.region.constant(1))
    root = _pow(x, exponent // 2)
    square = _apply("arith.mulf", root, root)
    if exponent <= _MAX_FIXED_EXPONENT:
        return _apply("arith.mulf", square, x) if exponent % 2 else square
    # Only the count of its further bits decides the code. Each bit is the sign of a run-time
    # number, whose magnitude keeps it from being merged with another bit's.
    bit = trace.lift(int(exponent).bit_length() * (1 if exponent % 2 else -1))
    is_odd = bit > Value(trace, trace.region.constant(0))
    return _where(is_odd, _apply("arith.mulf", square, x), square)


def _extreme(op: str) -> Callable[..., Value]:
    """torch.max and torch.min, for which a number is a dimension to reduce."""

    def choose(x: object, other: object = None) -> Value:
        if not isinstance(other, (Value, torch.Tensor)):
            raise TypeError("it would reduce; for a bound, use torch.clamp")
        return _apply(op, x, other)

    return choose


def _clamp(x: object, min: object = None, max: object = None) -> Value:
    value = _trace_of(x, min, max).lift(x)
    if min is not None:
        value = _apply("arith.maximumf", value, min)
    return value if max is None else _apply("arith.minimumf", value, max)


def over_one_plus_exp2(numerator: object, exponent: Value) -> Value:
    denominator = _apply("math.exp2", exponent) + 1
    return _apply("arith.divf", numerator, denominator, flags=" fastmath<afn>")


@_with_constants
def relu(x: Value) -> Value:
    return _clamp(x, 0)


@_with_constants
def silu(x: Value) -> Value:
    return over_one_plus_exp2(x, x * -_LOG2_E)


@_with_constants
def gelu(x: Value, approximate: str = "none") -> Value:
    if approximate == "none":
        half = x * 0.5
        return _apply("math.fma", half, _apply("math.erf", x * math.sqrt(0.5)), half)
    if approximate != "tanh":
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    # (1 + tanh(u)) / 2 is the sigmoid of 2u.
    slope = -2.302208198144325  # -2 sqrt(2 / pi) log2(e), which Dynamo would make symbolic.
    return over_one_plus_exp2(x, x * _apply("math.fma", x * x, 0.044715 * slope, slope))


def _softplus(x: Value, beta: float = 1, threshold: float = 20) -> Value:
    scaled = x * beta
    return _where(scaled > threshold, x, _apply("math.log1p", _apply("math.exp", scaled)) / beta)


def _elu(x: Value, alpha: float = 1) -> Value:
    return _where(x > 0, x, _apply("math.expm1", x) * alpha)


def _to(x: Value, dtype: torch.dtype) -> Value:
    if not isinstance(dtype, torch.dtype) or dtype not in FLOAT_TYPES:
        raise TypeError("a value can only be rounded to float32, bfloat16 or float16")
    name = x.trace.number(x)
    if dtype is not torch.float32:
        name = x.trace.region.round_to(name, "bf16" if dtype is torch.bfloat16 else "f16")
    return Value(x.trace, name)


_SAME_IN_MLIR = (
    *("floor", "ceil", "trunc", "sqrt", "rsqrt", "exp", "exp2", "expm1", "log", "log2", "log1p"),
    *("tanh", "erf", "erfc", "sin", "cos", "atan"),
)

# By the name that PyTorch has for the function and for the method.
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _unary(f"math.{name}") for name in _SAME_IN_MLIR},
    **{name: _compare(f"o{name}") for name in ("lt", "le", "gt", "ge", "eq")},
    **{f"logical_{name}": _logical(f"arith.{name}i") for name in ("and", "or", "xor")},
    "logical_not": lambda x: x ^ True,
    "ne": _compare("une"),
    "isnan": lambda x: x != x,
    "isinf": _with_constants(lambda x: abs(x) == math.inf),
    "isfinite": _with_constants(lambda x: abs(x) < math.inf),
    "where": _where,
    _METHOD_WHERE: lambda x, condition, other: _where(condition, x, other),
    "masked_fill": lambda x, mask, value: _where(mask, value, x),
    "add": _add,
    "sub": _sub,
    "mul": _binary("arith.mulf"),
    "div": _div,
    "pow": _pow,
    "neg": _unary("arith.negf"),
    "abs": _unary("math.absf"),
    "round": _unary("math.roundeven"),
    "copysign": _binary("math.copysign"),
    "sign": _with_constants(lambda x: _sub(x > 0, x < 0)),
    "square": lambda x: x * x,
    "reciprocal": _with_constants(lambda x: 1 / x),
    "maximum": _binary("arith.maximumf"),
    "minimum": _binary("arith.minimumf"),
    "max": _extreme("arith.maximumf"),
    "min": _extreme("arith.minimumf"),
    "clamp": _clamp,
    "clip": _clamp,
    "clamp_min": lambda x, min: _clamp(x, min),
    "clamp_max": lambda x, max: _clamp(x, None, max),
    "relu": relu,
    "relu6": _with_constants(lambda x: _clamp(x, 0, 6)),
    "hardtanh": lambda x, min_val=-1, max_val=1: _clamp(x, min_val, max_val),
    "leaky_relu": lambda x, negative_slope=0.01: _where(x > 0, x, x * negative_slope),
    "elu": _elu,
    "gelu": gelu,
    "silu": silu,
    "sigmoid": _with_constants(lambda x: over_one_plus_exp2(1, x * -_LOG2_E)),
    "softplus": _softplus,
    "clone": lambda x: Value(x.trace, x.name, x.is_mask),
    "to": _to,
    "float": lambda x: _to(x, torch.float32),
    "bfloat16": lambda x: _to(x, torch.bfloat16),
    "half": lambda x: _to(x, torch.float16),
}
# How Dynamo and ATen spell some operators.
_FUNCTIONS |= {f"__{name}__": _FUNCTIONS[name] for name in ("eq", "ne")}
_FUNCTIONS |= {f"__{op}__": _FUNCTIONS[f"logical_{op}"] for op in ("and", "or", "xor")}
_FUNCTIONS |= {f"bitwise_{op}": _FUNCTIONS[f"logical_{op}"] for op in ("and", "or", "xor", "not")}
