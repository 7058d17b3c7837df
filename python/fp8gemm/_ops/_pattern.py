"""Spells, as Python source, what makes another call's arguments like those of a given one."""

from typing import Any

import torch
from torch.distributed._functional_collectives import AsyncCollectiveTensor

from fp8gemm._ops._epilogue import Composed
from fp8gemm._tensors._compressed import Compressed
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._scaled import Scaled

# All that a call reads of each class, with the tensors in the order in which a kernel takes them.
_FIELDS: dict[type, tuple[str, ...]] = {
    Scaled: ("data", "scale"),
    Compressed: ("k", "data", "metadata", "scale"),
    Groups: ("kind", "listed", "expected_m", "tensor"),
    Composed: ("region", "gated", "softmax", "inputs", "numbers"),
}
# Beside those, fields whose types their constructor checked.
_CHECKED_FIELDS: dict[type, tuple[str, ...]] = {
    Scaled: ("block", "scale_layout"),
    Compressed: ("block",),
}


class Pattern:
    """Conditions on all but the tensors of some values, and expressions for those tensors.

    Attributes:
        conditions: To be tested in order: each makes the later ones safe for any object.
        tensors: By the expression that gives each.
        constants: The names that the conditions use.
        is_complete: False if a value, such as a function, is of no class that can be compared.
    """

    def __init__(self, values: dict[str, object]) -> None:
        self.conditions: list[str] = []
        self.tensors: dict[str, torch.Tensor] = {}
        self.constants: dict[str, Any] = {}
        self.is_complete = True
        for name, value in values.items():
            self._add(name, value)

    def require(self, condition: str, constant: object) -> None:
        """Adds `condition`, with the constant as its last word."""
        name = f"constant{len(self.constants)}"
        self.constants[name] = constant
        self.conditions.append(f"{condition} {name}")

    def _add(self, expression: str, value: Any) -> None:
        kind = type(value)
        if isinstance(value, torch.Tensor):
            self._add_tensor(expression, value)
        elif value is None or kind is bool:
            self.conditions.append(f"{expression} is {value}")
        elif kind is torch.dtype:
            self.require(f"{expression} is", value)
        else:
            # Values of other types may be equal to legal ones.
            self.require(f"type({expression}) is", kind)
            self._add_contents(expression, value)

    def _add_tensor(self, expression: str, tensor: torch.Tensor) -> None:
        # A field of ours is some tensor, and the guards compare its class.
        if isinstance(tensor, AsyncCollectiveTensor) or "." not in expression:
            self.require(f"type({expression}) is", type(tensor))
        if tensor.requires_grad:
            self.require("is_grad_enabled() is", torch.is_grad_enabled())
        if isinstance(tensor, AsyncCollectiveTensor):
            self.require(f"{expression}.requires_grad is", tensor.requires_grad)
            self._add_tensor(f"{expression}.trigger_wait()", tensor.elem)
        else:
            # PyTorch's guards abort the process on a nested tensor.
            self.conditions.append(f"not {expression}.is_nested")
            self.tensors[expression] = tensor

    def _add_contents(self, expression: str, value: Any) -> None:
        kind = type(value)
        if kind in (int, str):
            self.require(f"{expression} ==", value)
        elif kind in (tuple, list):
            self.conditions.append(f"len({expression}) == {len(value)}")
            for i, item in enumerate(value):
                self._add(f"{expression}[{i}]", item)
        elif kind in _FIELDS:
            for field in _CHECKED_FIELDS.get(kind, ()):
                self.require(f"{expression}.{field} ==", getattr(value, field))
            for field in _FIELDS[kind]:
                self._add(f"{expression}.{field}", getattr(value, field))
        else:
            self.is_complete = False
