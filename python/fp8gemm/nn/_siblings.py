"""Frozen linear layers that take the same input, and so can be one matmul."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.nn import Parameter

from fp8gemm._ops import _projection
from fp8gemm._tensors._checks import is_traced
from fp8gemm._tensors._scaled import Scaled
from fp8gemm.nn import _weights
from fp8gemm.nn._frozen import Form, freeze
from fp8gemm.nn._layer import Layer, find_autocast_dtype


class Joined(NamedTuple):
    weights: Scaled
    input_scale: torch.Tensor | None
    bias: torch.Tensor | None
    # Of the layers' parameters, which are views of these tensors.
    addresses: list[int]


class Siblings:
    """Keeps the layers' weights side by side in one tensor, whenever their formats allow that.

    Each layer stays a module with parameters of its own, so hooks, adapters, sharding and state
    dicts see nothing unusual. If its parameters are replaced, it simply runs alone again.
    """

    # Unpickling reaches a layer, which calls `update`, before it has restored these.
    layers: Sequence[Layer] = ()
    _joined: Joined | None = None

    def __init__(self, *layers: Layer) -> None:
        self.layers = layers
        self._widths = [layer.out_features for layer in layers]
        for layer in layers:
            layer._siblings = self
        self.update()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_joined": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.update()

    def joined(self, x: torch.Tensor) -> Joined | None:
        """The weights of all, if they are still joined and this eager call needs no gradient."""
        if x.is_meta or (joined := self._intact()) is None:
            return None
        if torch.is_grad_enabled():
            parameters = (each for layer in self.layers for each in layer._parameters.values())
            if any(each is not None and each.requires_grad for each in (x, *parameters)):
                return None
        return joined

    def multiply(self, x: torch.Tensor) -> Sequence[torch.Tensor]:
        """Each layer's result, or nothing if they must run alone."""
        first = self.layers[0]
        if x.shape[-1:] != (first.in_features,) or (joined := self.joined(x)) is None:
            return ()
        weights, input_scale, bias, _ = joined
        options = first.scale_format, find_autocast_dtype(x), first.in_features
        y = _projection.project((x, weights, bias, input_scale, *options))
        return y.split_with_sizes(self._widths, -1)

    def multiply_ahead(self, _: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """A hook for an attention module, after which each layer finds its result ready."""
        x = args[0] if args else kwargs.get("hidden_states")
        if not is_traced() and type(x) is torch.Tensor:
            for layer, y in zip(self.layers, self.multiply(x), strict=False):
                layer._ready[:] = [(x, y)]

    def match(self, w: Scaled, held: Form | None) -> Scaled:
        """`w` in the smaller blocks that joining gave its layer, so that it loads in place."""
        block = _weights.fit_rows(w.block[0], self._widths[:-1]), w.block[1]
        return _weights.refine(w, block) if held and held.block == block else w

    def update(self) -> None:
        """Joins the weights unless they are joined already, or cannot be."""
        if self._intact() or not self.layers or not all(map(_is_joinable, self.layers)):
            return
        frozen: list[Any] = [layer._whole for layer in self.layers]
        parts = [
            each.weights(layer.weight) for each, layer in zip(frozen, self.layers, strict=True)
        ]
        biases: list[Any] = [layer.bias for layer in self.layers]
        if not _weights.can_join(parts) or not _are_alike(biases, [f.input_scale for f in frozen]):
            return
        with torch.no_grad():
            data, whole = freeze(_weights.join(parts), frozen[0].input_scale)
            bias = None if biases[0] is None else torch.cat(biases)
            start = 0
            for layer, count in zip(self.layers, self._widths, strict=True):
                layer._hold_joined(
                    data[start : start + count],
                    whole.take_rows(start, count),
                    None if bias is None else bias[start : start + count],
                )
                start += count
        self._joined = Joined(whole.weights(data), whole.input_scale, bias, self._list_addresses())

    def _intact(self) -> Joined | None:
        joined = self._joined
        if joined is not None and joined.addresses != self._list_addresses():
            joined = self._joined = None
        return joined

    def _list_addresses(self) -> list[int]:
        return [
            each.data_ptr() if type(each) is Parameter else 0
            for layer in self.layers
            for each in layer._parameters.values()
            if each is not None
        ]


def _is_joinable(layer: Layer) -> bool:
    if not layer._whole:
        return False
    parameters = [each for each in layer._parameters.values() if each is not None]
    is_plain = all(type(each) is Parameter and not each.is_meta for each in parameters)
    return is_plain and len({each.device for each in parameters}) == 1


def _are_alike(biases: Sequence[Any], input_scales: Sequence[Any]) -> bool:
    types = {None if each is None else each.dtype for each in biases}
    values = {None if each is None else each.item() for each in input_scales}
    return len(types) == len(values) == 1
