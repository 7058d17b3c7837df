"""Tensors with random strides and NaN all around them, whose every byte is checked afterwards."""

import contextlib
from unittest import mock

import torch

from fp8gemm._core import _runtime
from support import GUARD_BYTES, NAN_BYTE, among_nans, bits


def random_strides(rng, shape, itemsize, *, tidy, by_columns=False):
    """The strides and the offset. Tidy ones are those that TMA can address."""
    order = list(reversed(range(len(shape))))
    if by_columns and len(shape) > 1:
        order[:2] = order[1], order[0]
    step, alignment, offset = 1, 16 // itemsize, 0
    if not tidy:
        if rng.random() < 0.4:
            rng.shuffle(order)
        step, alignment = rng.choice([1, 1, 1, 2]), rng.choice([1, alignment])
        offset = rng.choice([0, 0, 1, 3, 4, 8])
    strides = [0] * len(shape)
    for axis in order:
        strides[axis] = step
        step = (-(-step * max(shape[axis], 1) // alignment) + rng.choice([0, 0, 1])) * alignment
    return strides, offset


class Buffers:
    """The memory of one call. All work but the call's is done on the CPU."""

    def __init__(self, device):
        self._device = device
        # By name: the view and its memory as they must end up, and the memory on the device.
        self._placed = {}
        self._workspaces = []

    def place(self, name, tensor, strides, offset=0):
        """A copy of `tensor` on the device."""
        view, memory = among_nans(tensor.shape, strides, tensor.dtype, "cpu", offset)
        bits(view).copy_(bits(tensor))
        on_device = memory.to(self._device, copy=True)
        self._placed[name] = view, memory, on_device
        return _view_like(view, on_device)

    def take(self, name, rows):
        """Gives these rows of a result, and lets `assert_unchanged` pass them."""
        view, _, on_device = self._placed[name]
        written = bits(_view_like(view, on_device.cpu()))[rows]
        bits(view)[rows] = written
        return written.view(view.dtype)

    @contextlib.contextmanager
    def guarding_workspaces(self):
        """Gives each launch a workspace of NaNs, with more around it."""
        launch = _runtime.Function.launch

        def guarded(function, arguments, workspace, stream):
            if workspace is not None:
                memory = torch.full(
                    (len(workspace) + 2 * GUARD_BYTES,), NAN_BYTE, dtype=torch.uint8
                )
                self._workspaces.append(memory.to(self._device))
                workspace = self._workspaces[-1][GUARD_BYTES:-GUARD_BYTES]
            launch(function, arguments, workspace, stream)

        with mock.patch.object(_runtime.Function, "launch", guarded):
            yield

    def assert_unchanged(self):
        for name, (_, memory, on_device) in self._placed.items():
            assert torch.equal(on_device.cpu(), memory), f"a stray write in or around {name}"
        for workspace in map(torch.Tensor.cpu, self._workspaces):
            guards = torch.cat((workspace[:GUARD_BYTES], workspace[-GUARD_BYTES:]))
            assert bool((guards == NAN_BYTE).all()), "a stray write around the workspace"


def _view_like(view, memory):
    return memory.view(view.dtype).as_strided(view.shape, view.stride(), view.storage_offset())
