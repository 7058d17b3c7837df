"""MLIR text as the argument of a custom op, where it must be one line.

Inductor copies an op's arguments into a comment of the Python that it generates for a GPU.
"""

from typing import TypeVar

_Text = TypeVar("_Text", str, str | None)


def to_line(text: _Text) -> _Text:
    return text and "\t".join(text.splitlines())


def from_line(line: _Text) -> _Text:
    """A region as an eager call spells it, so that both find the same kernel in the cache."""
    return line and line.replace("\t", "\n")
