"""Builds the text of an epilogue's scalar region."""

import math
import struct
from collections.abc import Iterable

from fp8gemm._core._problem import Epilogue, Input

# How many numbers a region takes at run time. The rest are compiled in.
MAX_NUMBERS = 64
_ROUNDS_TO_INFINITY = 2.0**128 - 2.0**103
# Until a region is finished, a run-time number is this mark and its bits as 8 hexadecimal digits.
_MARK = "#"


class Region:
    """Each method that makes a value gives its name in MLIR."""

    def __init__(self, gated: bool, inputs: Iterable[Input] = ()) -> None:
        self.products = ["%gate", "%up"] if gated else ["%x"]
        self._inputs: list[Input] = []
        self.inputs: list[str] = []
        # The name of each expression, so that a repeated one is computed once.
        self._names: dict[str, str] = {}
        for form in inputs:
            self.add_input(form)

    def add_input(self, form: Input) -> str:
        self._inputs.append(form)
        self.inputs.append(f"%e{len(self.inputs)}")
        return self.inputs[-1]

    def emit(self, expression: str) -> str:
        return self._names.setdefault(expression, f"%v{len(self._names)}")

    def constant(self, number: float) -> str:
        """A number that is compiled in."""
        return self.emit(_spell_constant(_digits(number)))

    def number(self, number: float) -> str:
        """A number that the kernel takes at run time."""
        return _MARK + _digits(number)

    def round_to(self, value: str, element: str) -> str:
        narrow = self.emit(f"arith.truncf {value} : f32 to {element}")
        return self.emit(f"arith.extf {narrow} : {element} to f32")

    def list_expressions(self) -> list[tuple[str, str]]:
        """Each value's name and its op, in order."""
        return [(name, expression) for expression, name in self._names.items()]

    def finish(self, *results: str, softmax: bool = False) -> tuple[Epilogue, tuple[int, ...]]:
        """The epilogue, and the bits of each of its run-time numbers."""
        if results == ("%x",) and not self.inputs:
            return Epilogue(softmax=softmax), ()
        lines = [f"{name} = {expression}" for name, expression in self.list_expressions()]
        lines.append(f"fp8gemm.yield {', '.join(results)} : {', '.join(['f32'] * len(results))}")
        body, numbers = _name_numbers("".join(f"    {line}\n" for line in lines))
        names = [*self.products, *self.inputs, *(f"%n{i}" for i in range(len(numbers)))]
        arguments = ", ".join(f"{name}: f32" for name in names)
        text = f"{{\n  ^bb0({arguments}):\n{body}  }}"
        gated = len(self.products) == 2
        return Epilogue(text, tuple(self._inputs), gated, softmax, len(numbers)), numbers


def _name_numbers(body: str) -> tuple[str, tuple[int, ...]]:
    """Gives each use of a number an argument, so that the text is the same for any values.

    If there are too many, equal numbers share one, and those that are still left are compiled in.
    """
    start, *pieces = body.split(_MARK)
    passed = uses = [piece[:8] for piece in pieces]
    names = [f"%n{i}" for i in range(len(uses))]
    if len(uses) > MAX_NUMBERS:
        distinct = list(dict.fromkeys(uses))
        passed = distinct[:MAX_NUMBERS]
        names = [f"%n{distinct.index(digits)}" for digits in uses]
        for i in range(MAX_NUMBERS, len(distinct)):
            start = f"    %n{i} = {_spell_constant(distinct[i])}\n{start}"
    rest = "".join(name + piece[8:] for name, piece in zip(names, pieces, strict=True))
    return start + rest, tuple(int(digits, 16) for digits in passed)


def _spell_constant(digits: str) -> str:
    return f"arith.constant 0x{digits} : f32"


def _digits(number: float) -> str:
    """The bits of the nearest float32."""
    if abs(number) >= _ROUNDS_TO_INFINITY:
        number = math.copysign(math.inf, number)
    (bits,) = struct.unpack(">I", struct.pack(">f", number))
    return f"{bits:08x}"
