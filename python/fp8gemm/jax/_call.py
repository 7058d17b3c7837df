"""Compiles a problem while JAX traces, and calls its kernels through XLA's FFI."""

import functools
import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar, cast

import jax
import numpy
from jax import numpy as jnp
from jax.typing import DTypeLike

from fp8gemm._core import _capi, _devices, _runtime
from fp8gemm._core._kernels import Compilable, kernels_for

Tree = TypeVar("Tree")

_MAX_RANK = 5
# The names have a version, since JAX stores them in its cache.
_TARGETS = {"cuda": "fp8gemmXlaGpuV1", "cpu": "fp8gemmXlaSimulatorV1"}


class Argument(NamedTuple):
    array: jax.Array
    by_columns: bool = False


class Tensor(NamedTuple):
    """A buffer of XLA's, as the launcher will see it."""

    shape: tuple[int, ...]
    dtype: DTypeLike
    by_columns: bool = False

    @property
    def order(self) -> tuple[int, ...]:
        """The dimensions, from the slowest to the fastest."""
        order = tuple(range(len(self.shape)))
        return (*order[:-2], *order[:-3:-1]) if self.by_columns else order

    @property
    def nbytes(self) -> int:
        return int(numpy.prod(self.shape)) * jnp.dtype(self.dtype).itemsize

    def stride(self) -> list[int]:
        strides, step = [0] * len(self.shape), 1
        for dimension in reversed(self.order):
            strides[dimension], step = step, step * max(self.shape[dimension], 1)
        return strides

    def data_ptr(self) -> int:
        """The workspace depends only on its alignment, which XLA's buffers have."""
        return 0


class _Location(NamedTuple):
    type: str
    index: int  # type: ignore[assignment]


@functools.cache
def _register() -> list[_Location]:
    """Gives a device of each platform that this process has."""
    locations = [_Location("cpu", 0)]
    if jax.default_backend() == "gpu":
        locations.append(_Location("cuda", jax.local_devices()[0].local_hardware_id))
    for platform, _ in locations:
        handler = jax.ffi.pycapsule(getattr(_capi.library(), _TARGETS[platform]))
        if platform == "cpu":
            jax.ffi.register_ffi_target(_TARGETS[platform], handler)
        else:
            stages = {"initialize": handler, "execute": handler}
            jax.ffi.register_ffi_target(_TARGETS[platform], stages, platform="CUDA")
    return locations


@functools.lru_cache(maxsize=1024)
def _prepare(
    problem: Compilable, device: _devices.Device, tensors: tuple[Tensor, ...], inputs: int, m: int
) -> tuple[int, dict[str, Any]]:
    """The bytes of the workspace, and the attributes that lib/CAPI/Xla.cpp reads."""
    artifact = kernels_for(problem, device, None).build(m)
    workspace_bytes = device.load(artifact, problem.name).workspace_bytes(_runtime.pack(tensors))
    assert workspace_bytes is not None
    settings = []
    if isinstance(device, _devices.Simulator):
        capability = json.loads(artifact.description)["compute_capability"]
        settings = [capability, device.sm_count, device.seed % 2**63]
    digest = hashlib.sha256(artifact.description + repr(settings).encode()).digest()
    strides = [(each.stride() + [0] * _MAX_RANK)[:_MAX_RANK] for each in tensors]
    return workspace_bytes, {
        "description": artifact.description,
        "image": artifact.image,
        "name": problem.name,
        "numbers": numpy.array([int.from_bytes(digest[:7], "big"), inputs, *settings], numpy.int64),
        "strides": numpy.array(strides, numpy.int64).ravel(),
    }


def vary_alike(tree: Tree) -> Tree:
    """Under `shard_map`, marks each array as varying along all axes that any of them does."""
    axes = [jax.typeof(each).mat.varying for each in jax.tree.leaves(tree)]
    every = frozenset().union(*axes)

    def vary(array: jax.Array) -> Any:
        missing = tuple(every - jax.typeof(array).mat.varying)
        return jax.lax.pcast(array, missing, to="varying") if missing else array

    return cast(Tree, jax.tree.map(vary, tree))


def call(
    problem: Compilable,
    arguments: Sequence[Argument],
    results: Sequence[Tensor],
    m: int = 0,
) -> list[jax.Array]:
    """Gives the results."""
    arrays = vary_alike([each.array for each in arguments])
    inputs = [Tensor(array.shape, array.dtype, by_columns) for array, by_columns in arguments]

    def on(location: _Location, *operands: jax.Array) -> list[jax.Array]:
        device = _devices.whole_device(location)
        tensors = (*inputs, *results)
        size, attributes = _prepare(problem, device, tensors, len(inputs), m)  # type: ignore[arg-type]
        written = [*results, Tensor((size,), jnp.uint8)]
        function = jax.ffi.ffi_call(
            _TARGETS[location.type],
            [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in written],
            input_layouts=[each.order for each in inputs],
            output_layouts=[each.order for each in written],
            vmap_method="sequential",
        )
        return list(function(*operands, **attributes))[:-1]

    branches = {each.type: functools.partial(on, each) for each in _register()}
    outputs: list[jax.Array] = jax.lax.platform_dependent(*arrays, **branches)
    return vary_alike((outputs, arrays))[0]
