"""What the verifier says of a function: whether it is valid, and how its sizes follow."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fp8gemm._core import _capi, _compiler
from fp8gemm._core._types import Shape

# Where in our source an error is, which means nothing to the caller.
_PLACE = re.compile(r"^\d+:\d+: (custom op )?('fp8gemm\.\w+' (op )?)?")
# The caller's words for some of the verifier's.
_WORDS = {
    r"\binput \d+": "the bias or a tensor in the epilogue",
    r"#fp8gemm<block\[(.*?)\]>": r"block (\1)",
    r"(?<=[ (])\*(?=[ ,)])": "None",
}


class InvalidProblemError(TypeError, ValueError):
    """The verifier's refusal. One rule may be about types and sizes at once, so it is both."""


class Rule(NamedTuple):
    """How one size of an argument follows from another, as an Fp8gemmSizeRule has it."""

    argument: int
    dimension: int
    source: int
    source_dimension: int
    # A symbolic size stays symbolic, since this does not branch on it.
    size_for: Callable[[int], int]
    # The rule in words, and what those call the argument and the source.
    words: tuple[str, str, str]


def _formula(block: int, factor: int) -> Callable[[int], int]:
    if block == 0:
        return lambda _: factor
    if block == factor == 1:
        return lambda size: size
    return lambda size: (size + (block - 1)) // block * factor


class Signature(NamedTuple):
    """The arguments of a valid function, of which the destinations come last."""

    subject: str
    shapes: tuple[Shape, ...]
    # Each comes after that of its source.
    rules: tuple[Rule, ...]

    def infer(self, inputs: Sequence[Sequence[int]], free_size: int = 0) -> list[tuple[int, ...]]:
        """Checks the shapes of the first arguments, and gives those of the rest.

        One of their sizes that follows from no other is `free_size`.
        """
        count = len(inputs)
        rest = [[free_size] * len(shape) for shape in self.shapes[count:]]
        shapes = [*inputs, *rest]
        for argument, dimension, source, source_dimension, size_for, words in self.rules:
            size = size_for(shapes[source][source_dimension])
            if argument >= count:
                rest[argument - count][dimension] = size
            elif shapes[argument][dimension] != size:
                message, name, source_name = words
                raise _refusal(
                    self.subject,
                    f"{message}, but {name} has shape {list(shapes[argument])} "
                    f"and {source_name} has shape {list(shapes[source])}",
                )
        return [tuple(shape) for shape in rest]


def verify(subject: str, source: str, words: dict[str, str] | None = None) -> Signature:
    """`source` is a function of one op, and `subject` is what the caller knows it as.

    `words` has more of the caller's words for the verifier's.
    """
    sizes: dict[int, dict[int, int | None]] = {}
    rules = []

    def visit(place: _capi.Dimension, rule: _capi.SizeRule | None) -> None:
        sizes.setdefault(place.argument, {})[place.index] = None if place.size < 0 else place.size
        if rule:
            places = place.argument, place.index, rule.source.argument, rule.source.index
            texts = rule.message.decode(), rule.name.decode(), rule.sourceName.decode()
            rules.append(Rule(*places, _formula(rule.block, rule.factor), texts))

    try:
        _compiler.infer_shapes(source, visit)
    except ValueError as error:
        raise _refusal(subject, _PLACE.sub("", str(error)), words) from None
    # An argument that is a number has no dimensions.
    by_argument = (sizes.get(argument, {}) for argument in range(max(sizes) + 1))
    shapes = tuple(tuple(each[index] for index in sorted(each)) for each in by_argument)
    return Signature(subject, shapes, tuple(rules))


def _refusal(subject: str, message: str, more: dict[str, str] | None = None) -> InvalidProblemError:
    for theirs, ours in (_WORDS | (more or {})).items():
        message = re.sub(theirs, ours, message)
    return InvalidProblemError(f"{subject}: {message}")
