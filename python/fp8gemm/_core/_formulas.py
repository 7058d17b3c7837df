"""Integers that follow from a call's tensors, spelled as the launch description's expressions."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

_OPERATORS: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "mul": operator.mul,
    "div": operator.floordiv,
    "eq": operator.eq,
    "lt": operator.lt,
    "le": operator.le,
    "and": lambda x, y: bool(x and y),
    "or": lambda x, y: bool(x or y),
    "select": lambda condition, x, y: x if condition else y,
}


@dataclass(frozen=True, slots=True)
class Formula:
    """A value that is not negative. Code that computes sizes without branching can run on it."""

    text: str
    # In the call that the formula was made from.
    example: int

    @property
    def is_variable(self) -> bool:
        return "(" not in self.text

    def __str__(self) -> str:
        return self.text

    def __int__(self) -> int:
        return self.example

    def __add__(self, other: "Size") -> "Size":
        return self if other == 0 else apply("add", self, other)

    def __sub__(self, other: int) -> "Size":
        return self + -other

    def __mul__(self, other: "Size") -> "Size":
        return self if other == 1 else apply("mul", self, other)

    def __floordiv__(self, other: int) -> "Size":
        return self if other == 1 else apply("div", self, other)

    __radd__ = __add__
    __rmul__ = __mul__


Size = int | Formula


def apply(name: str, *operands: Size) -> Size:
    """One of the description's functions. It gives an int if it can."""
    example = int(_OPERATORS[name](*map(int, operands)))
    is_trivial = name == "eq" and operands[0] == operands[1]
    if is_trivial or not any(isinstance(operand, Formula) for operand in operands):
        return example
    return Formula(f"{name}({', '.join(map(str, operands))})", example)
