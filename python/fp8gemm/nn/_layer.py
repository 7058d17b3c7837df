"""What `Linear` and `GroupedLinear` share: a weight that is either trainable or quantized."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import Parameter

from fp8gemm._core._types import Block
from fp8gemm._ops._both_ways import Options, Quantized, Source, quantize_both_ways
from fp8gemm._ops._call import WEIGHT_BLOCK
from fp8gemm._ops._quantize import quantize
from fp8gemm._tensors import _checks, _layouts, _repacked
from fp8gemm._tensors._checks import FLOAT_TYPES
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._layouts import ScaleFormat
from fp8gemm._tensors._scaled import Scaled
from fp8gemm.nn import _formats, _linear, _main_grad, _parameters, _sharded, _weights
from fp8gemm.nn._formats import FP8_TYPES, Loaded, Origin, Stored
from fp8gemm.nn._frozen import SCALES, Form, Frozen, freeze
from fp8gemm.nn._passes import Recipe, Weight

_INTEGERS_OF_SIZE = {1: torch.uint8, 2: torch.int16, 4: torch.int32}


class Layer(torch.nn.Module):
    weight: torch.Tensor
    weight_scale_inv: Parameter | None
    weight_global_scale: Parameter | None
    input_scale: Parameter | None
    bias: Any

    # These are set while the weight is quantized.
    _form: Form | None = None
    # The scales again, as FSDP and tensor parallelism find them before they divide or cast them.
    _whole: Frozen | None = None
    _origin: Origin | None = None
    _shift: _weights.Shift | None = None
    # Any `Siblings`, whose module imports this one.
    _siblings: Any = None
    # A trainable weight as the last first microbatch quantized it.
    _kept: Quantized | None = None

    def __init__(
        self,
        stack: tuple[int, ...],
        in_features: int,
        out_features: int,
        bias: bool,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
        gradient_dtype: torch.dtype,
        scale_format: ScaleFormat,
        fuse_wgrad_accumulation: bool,
    ) -> None:
        torch.nn.Module.__init__(self)
        check_count("in_features", in_features, least=1)
        check_count("out_features", out_features, least=1)
        _checks.check_flag("bias", bias)
        _checks.check_dtype("dtype", dtype or torch.get_default_dtype(), FLOAT_TYPES)
        _checks.check_dtype("gradient_dtype", gradient_dtype, FP8_TYPES)
        _checks.check_flag("fuse_wgrad_accumulation", fuse_wgrad_accumulation)
        _layouts.scale_dtype(scale_format, "plain")
        self.in_features, self.out_features = in_features, out_features
        self.gradient_dtype = gradient_dtype
        self.scale_format = scale_format
        self.fuse_wgrad_accumulation = fuse_wgrad_accumulation

        def parameter(*shape: int) -> Parameter:
            return Parameter(torch.empty(*stack, *shape, dtype=dtype, device=device))

        self.weight = parameter(out_features, in_features)
        for name in SCALES:
            self.register_parameter(name, None)
        self.register_parameter("bias", parameter(out_features) if bias else None)
        self._handle = _main_grad.make_handle(self._parameters)
        # At most one input, with the result that this layer's siblings have computed for it.
        self._ready: list[tuple[torch.Tensor, torch.Tensor]] = []
        self.reset_parameters()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "_handle" not in state:  # Release 0.1.0 pickled it.
            self._handle = _main_grad.make_handle(self._parameters)
            self._ready = []
            self._parameters.update(dict.fromkeys(SCALES[1:]))
            block = vars(self).pop("weight_block")
            self._form = None if self.weight_scale_inv is None else Form(self.weight.dtype, block)
        self._notice_change()

    @property
    def weight_block(self) -> Block:
        return self._form.block if self._form else WEIGHT_BLOCK

    def reset_parameters(self) -> None:
        """Draws the weight and the bias from the distribution that `torch.nn.Linear` uses."""
        if self._form:
            raise ValueError("the weight is quantized; call dequantize_weight() first")
        bound = 1 / math.sqrt(self.in_features)
        for parameter in self.parameters(recurse=False):
            torch.nn.init.uniform_(parameter, -bound, bound)

    def quantize_weight(self) -> None:
        """Freezes the weight as FP8, so that calls no longer quantize it."""
        if not self._form:
            self._hold(*freeze(quantize_blocks(self.weight.detach(), self.scale_format), None))
            self._notice_change()

    def dequantize_weight(self, dtype: torch.dtype = torch.bfloat16) -> None:
        """Makes a quantized weight trainable again, as `dtype`."""
        _checks.check_dtype("dtype", dtype, FLOAT_TYPES)
        if frozen := self._frozen():
            with torch.no_grad():
                w = frozen.weights(self.weight)
                w = self._shift.restore(w) if self._shift else w
                self._hold(_weights.dequantize(w, dtype), None)
            self._origin = self._shift = None
            self._notice_change()

    def extra_repr(self) -> str:
        kind = (self._form and self._form.element) or self.weight.dtype
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}, weight={kind}"
        )

    def _frozen(self) -> Frozen | None:
        form = self._form
        if form is None or (scale := self.weight_scale_inv) is None:
            return None
        weight = self.weight
        if (weight.requires_grad or scale.requires_grad) and torch.is_grad_enabled():
            raise ValueError("a quantized weight cannot be trained; call dequantize_weight() first")
        # FSDP's mixed precision casts every parameter, and would round the scales.
        if self._whole and (weight.dtype is not form.dtype or _sharded.is_sharded(weight)):
            if self._whole.scale.device != weight.device:
                self._whole = _map_scales(self._whole, lambda each: each.to(weight.device))
            return self._whole
        return Frozen(form, scale, self.weight_global_scale, self.input_scale)

    def _multiply(
        self, x: torch.Tensor, groups: Groups | None, is_first_microbatch: bool | None = None
    ) -> torch.Tensor:
        _checks.check_tensor("x", x, FLOAT_TYPES)
        if x.ndim == 0 or x.shape[-1] != self.in_features:
            raise ValueError(f"x must have shape [..., {self.in_features}], not {list(x.shape)}")
        if x.is_meta and self.weight.is_meta:
            return x.new_empty(*x.shape[:-1], self.out_features)
        if x.is_meta:
            raise ValueError(f"x is on meta, but the weight is on {self.weight.device}")
        counts = None
        if groups is not None:
            groups._check_values(groups.tensor.shape[0], x.numel() // self.in_features)
            counts = (
                groups.tensor.to(x.device) if _checks.is_traced() else groups._tensor_for(x.device)
            )
        return _linear.linear(x, self._describe_weight(x, is_first_microbatch), self.bias, counts)

    def _describe_weight(self, x: torch.Tensor, is_first_microbatch: bool | None) -> Weight:
        weight, frozen = self.weight, self._frozen()
        handle = self._handle if self.fuse_wgrad_accumulation else None
        recipe = self._recipe(x, None if frozen else self._keep(weight, is_first_microbatch))
        return Weight(weight, frozen, handle, recipe)

    def _keep(self, weight: torch.Tensor, is_first_microbatch: bool | None) -> Quantized | None:
        """Only the caller can know that the weight is unchanged: an optimizer need not say so."""
        if is_first_microbatch is None:
            if self._kept:
                self._kept = None
            return None
        _checks.check_flag("is_first_microbatch", is_first_microbatch)
        if is_first_microbatch or not self._kept:
            options = Options(WEIGHT_BLOCK, torch.float8_e4m3fn, self.scale_format)
            self._kept = quantize_both_ways(Source(weight.detach()), options)
        return self._kept

    def _recipe(self, x: torch.Tensor, kept: Quantized | None = None) -> Recipe:
        return Recipe(self.scale_format, self.gradient_dtype, find_autocast_dtype(x), kept)

    def _hold(self, weight: torch.Tensor, frozen: Frozen | None) -> None:
        _parameters.refill(self, "weight", weight, requires_grad=frozen is None)
        for name, scale in zip(SCALES, frozen[1:] if frozen else [None] * 3, strict=True):
            if scale is None:
                setattr(self, name, None)
            else:
                _parameters.refill(self, name, scale, requires_grad=False)
        self._form = frozen.form if frozen else None

    def _hold_joined(self, data: torch.Tensor, frozen: Frozen, bias: torch.Tensor | None) -> None:
        """Takes the same weights and bias as views of tensors that it shares with its siblings."""
        assert self._whole
        if frozen.form != self._form:
            origin = self._origin or Stored("weight", data.dtype, (), SCALES[0], {})
            assert isinstance(origin, Stored)
            self._origin = origin.keeping(self._whole.scale)
        self._hold(data, frozen._replace(input_scale=self._whole.input_scale))
        if bias is not None:
            self.bias.data = bias
        self._find_whole_scales()

    def _notice_change(self) -> None:
        self._kept = None
        self._find_whole_scales()
        if self._siblings:
            self._siblings.update()

    def _find_whole_scales(self) -> None:
        scales: list[Any] = [self._parameters.get(name) for name in SCALES]
        if not self._form or scales[0] is None:
            self._whole = None
        elif not _sharded.is_sharded(scales[0]):
            self._whole = _map_scales(Frozen(self._form, *scales), torch.Tensor.detach)

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        """Hides a quantized weight and its scales from casts such as `model.bfloat16()`."""
        identities = {id(self._parameters.get(name)) for name in ("weight", *SCALES) if self._form}

        def convert(tensor: torch.Tensor) -> torch.Tensor:
            if id(tensor) not in identities:
                return fn(tensor)
            bits = tensor.view(_INTEGERS_OF_SIZE[tensor.itemsize])
            converted = fn(bits)
            if converted.dtype != bits.dtype:  # `model.type()` casts integers too.
                converted = bits.to(converted.device)
            return converted.view(tensor.dtype)

        super()._apply(convert, recurse)  # type: ignore[no-untyped-call]
        self._notice_change()
        return self

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        if self._origin is None:
            super()._save_to_state_dict(destination, prefix, keep_vars)
            return
        held = {
            name: _sharded.gather(each if keep_vars else each.detach())
            for name, each in self.named_parameters(recurse=False)
        }
        data = self._shift.undo(held["weight"]) if self._shift else held["weight"]
        if self._form and self._form.element:
            data = data.view(torch.uint8)
            data = _repacked.restore_data(data) if self._form.layout == "repacked" else data
        destination.update(self._origin.write(prefix, data, held))

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        # The dictionary is PyTorch's own copy.
        given = {
            name: state_dict.pop(key)
            for name in _formats.NAMES
            if (key := prefix + name) in state_dict
        }
        is_assigned = local_metadata.get("assign_to_params_buffers", False)
        try:
            parameters = self._make_room(given, None if is_assigned else self.weight.device)
        except (TypeError, ValueError) as error:
            error_msgs.append(f"cannot load {prefix}weight: {error}")
            return
        for name, tensor in parameters.items():
            state_dict[prefix + name] = _sharded.like(tensor, self._parameters.get(name))
        if not is_assigned:
            _parameters.materialize(self, prefix, state_dict)
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )
        if self._form and parameters and _sharded.is_sharded(self.weight):
            whole = (parameters.get(name) for name in SCALES)
            self._whole = _map_scales(Frozen(self._form, *whole), _sharded.copy_whole)  # type: ignore[arg-type]
        self._notice_change()

    def _make_room(
        self, given: dict[str, Any], device: torch.device | None
    ) -> dict[str, torch.Tensor]:
        """Gives the parameters the form of a checkpoint's weights, and returns their new values."""
        loaded = given.get("weight")
        shape = *self.weight.shape[:-1], self.in_features
        if not isinstance(loaded, Loaded):
            given = {name: _parameters.fetch(each, device) for name, each in given.items()}
            if not _formats.is_quantized(given):
                return given and self._make_room_to_train(given["weight"], shape)
            loaded = Loaded(*_formats.read(given, shape))

        weight, input_scale, origin = loaded
        prepared, shift = _weights.prepare_reversibly(weight)
        if self._siblings:
            prepared = self._siblings.match(prepared, self._form)
        data, frozen = freeze(prepared, input_scale)
        if isinstance(origin, Stored):
            if frozen.scale is not weight.scale:
                origin = origin.keeping(weight.scale)
            if (origin.data_name, origin.scale_name) == ("weight", SCALES[0]) and not origin.rest:
                origin = None if data.dtype is origin.data_dtype else origin
        values = dict(zip(("weight", *SCALES), (data, *frozen[1:]), strict=True))

        def describe(tensor: torch.Tensor | None) -> object:
            return None if tensor is None else (tensor.dtype, tensor.shape)

        # Tensors that fit stay where they are, since a CUDA graph may read them.
        fits = (describe(self._parameters[name]) == describe(each) for name, each in values.items())
        if frozen.form != self._form or not all(fits):
            self._hold(self._allocate(data), _map_scales(frozen, self._allocate))
        self._origin, self._shift = origin, shift
        return {name: each for name, each in values.items() if each is not None}

    def _make_room_to_train(
        self, weight: torch.Tensor, shape: tuple[int, ...]
    ) -> dict[str, torch.Tensor]:
        if weight.shape != shape:
            raise ValueError(f"its shape is {list(weight.shape)}, not {list(shape)}")
        if self._form:
            narrowed = weight.float() if weight.dtype is torch.float64 else weight
            self._hold(self._allocate(narrowed), None)
            self._origin = self._shift = None
        return {"weight": weight}

    def _allocate(self, like: torch.Tensor) -> torch.Tensor:
        if _sharded.is_sharded(self.weight):
            raise ValueError("a layer that is sharded cannot change the format of its weight")
        return torch.empty(like.shape, dtype=like.dtype, device=self.weight.device)


def find_autocast_dtype(x: torch.Tensor) -> torch.dtype | None:
    kind = "cuda" if x.is_cuda else "cpu"  # In a tenth of the time of `x.device.type`.
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else None


def quantize_blocks(weight: torch.Tensor, scale_format: ScaleFormat) -> Scaled:
    """Also on the meta device."""
    if not weight.is_meta:
        return quantize(weight, WEIGHT_BLOCK, scale_format=scale_format)
    *stack, n, k = weight.shape
    grid = *stack, -(-n // WEIGHT_BLOCK[0]), -(-k // WEIGHT_BLOCK[1])
    scale = weight.new_empty(grid, dtype=_layouts.scale_dtype(scale_format, "plain"))
    return Scaled(weight.to(torch.float8_e4m3fn), scale, WEIGHT_BLOCK)


def _map_scales(frozen: Frozen, function: Callable[[torch.Tensor], torch.Tensor]) -> Frozen:
    mapped: list[Any] = [each if each is None else function(each) for each in frozen[1:]]
    return Frozen(frozen.form, *mapped)


def check_count(name: str, value: object, least: int) -> None:
    if type(value) is not int:
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
