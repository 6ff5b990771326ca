"""A plan bound to a device: its constants uploaded and its arguments set, so that a run is little but launches."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from weakref import finalize

import numpy as np

from tilesam.core.executor.canary import Canary
from tilesam.core.executor.device import Device, Resident
from tilesam.core.executor.dispatch import LAUNCH_SECONDS, Dispatch, Pacer
from tilesam.core.executor.landing import Landing
from tilesam.core.executor.lowering import Launch
from tilesam.core.executor.plan import Plan
from tilesam.core.executor.tiling import Tile
from tilesam.core.graph.nodes import Array
from tilesam.core.graph.views import Tensor, View
from tilesam.core.progress import OnProgress
from tilesam.core.records import RunStats, StepTime

# Devices do about this many operations in the time that they move a byte.
_OPERATIONS_PER_BYTE = 8

_Value = int | float | Resident | Tensor
"""A kernel argument. A tensor stands for an input's or an output's buffer."""


class _Port:
    """An input or an output: the kernel arguments that name its buffer, which may change from run to run."""

    def __init__(self, device: Device) -> None:
        self.uses: list[tuple[Dispatch, int]] = []
        self.own: Resident | None = None
        """The buffer through which values pass to or from the host."""
        self.landing = Landing(device)
        self.spare: deque[Any] = deque(maxlen=1)
        """The buffer of a kept output that has been dropped. To allocate and free one costs a GPU up to 1 ms."""

    def connect(self, resident: Resident) -> None:
        for dispatch, index in self.uses:
            dispatch.set(index, resident.buffer)


class Replay:
    def __init__(self, device: Device, plan: Plan, scratch: Sequence[Resident]) -> None:
        self._device, self._inputs, self._outputs = device, plan.inputs, plan.outputs
        self._held = list(scratch)
        tensors = [*plan.inputs.values(), *(view.tensor for view in plan.outputs.values())]
        self._ports = {tensor: _Port(device) for tensor in tensors}
        bound = [(launch, self._values(launch, plan, scratch)) for launch in plan.launches]
        self._dispatches = [self._bind(launch, values) for launch, values in bound]
        self.prologue = [
            (launch.kernel, launch.grid, [value.name if isinstance(value, Tensor) else value for value in values])
            for launch, values in bound[: plan.prologue]
        ]
        """Replays in which this is equal leave the same results in the same memory."""
        self._labels = [
            (launch.step, launch.variant, launch.operations, launch.bytes_moved) for launch in plan.launches
        ]
        self._adaptations, self._fallbacks = plan.adaptations, plan.fallbacks
        self._buffer_sizes = plan.buffer_sizes
        self._last_tiles = [dispatch.tiles for dispatch in self._dispatches]

    def _values(self, launch: Launch, plan: Plan, scratch: Sequence[Resident]) -> list[_Value]:
        values: list[_Value] = []
        for argument in launch.arguments:
            if not isinstance(argument, View):
                values.append(self._constant(argument) if isinstance(argument, np.ndarray) else argument)
            elif (tensor := argument.tensor).value is not None:
                values += [self._constant(tensor.value), argument.offset]
            elif tensor in self._ports:
                values += [tensor, argument.offset]
            else:
                buffer, offset = plan.places[tensor]
                values += [scratch[buffer], argument.offset + offset // tensor.dtype.itemsize]
        return values

    def _bind(self, launch: Launch, values: Sequence[_Value]) -> Dispatch:
        work = launch.operations + _OPERATIONS_PER_BYTE * launch.bytes_moved
        dispatch = Dispatch(self._device, launch.kernel, launch.group, launch.grid, work)
        for index, value in enumerate(values):
            if isinstance(value, Tensor):
                self._ports[value].uses.append((dispatch, index))
            else:
                dispatch.set(index, value.buffer if isinstance(value, Resident) else value)
        return dispatch

    def _constant(self, array: Array) -> Resident:
        self._held.append(self._device.constant(array))
        return self._held[-1]

    def _own_buffer(self, tensor: Tensor, shape: tuple[int, ...]) -> Resident:
        port = self._ports[tensor]
        port.own = port.own or Resident(self._device, shape, tensor.dtype)
        return port.own

    def run(
        self,
        feeds: Mapping[str, Array | Resident],
        keep: Collection[str],
        canary: Canary,
        progress: OnProgress,
        skip_prologue: bool,
    ) -> dict[str, Array | Resident]:
        copies = []
        for name, tensor in self._inputs.items():
            if not self._ports[tensor].uses:
                continue
            feed = feeds[name]
            if not isinstance(feed, Resident):
                array, feed = feed, self._own_buffer(tensor, feed.shape)
                copies.append(feed.write(array, wait=False))
            self._ports[tensor].connect(feed)
        results = {name: self._destination(view, name in keep) for name, view in self._outputs.items()}

        self._last_tiles = Pacer(self._device, self._dispatches[len(self.prologue) * skip_prologue :], progress).run()
        canary.launch()
        for name, result in results.items():
            if isinstance(result, Resident) and name not in keep:
                results[name] = array = self._ports[self._outputs[name].tensor].landing.array_for(result)
                copies.append(result.start_read(array))
        canary.check()
        return results

    def _destination(self, view: View, keep: bool) -> Array | Resident:
        if (known := view.array()) is not None:
            return self._device.upload(known) if keep else known.copy()
        port = self._ports[view.tensor]
        if keep:
            resident = Resident(self._device, view.shape, view.dtype, port.spare.pop() if port.spare else None)
            finalize(resident, port.spare.append, resident.buffer)
        else:
            resident = self._own_buffer(view.tensor, view.shape)
        port.connect(resident)
        return resident

    def forget_times(self) -> None:
        for dispatch in self._dispatches:
            dispatch.seconds = None

    @property
    def stats(self) -> RunStats:
        """Of the last run, or as planned if there has been none."""
        launched: list[Tile] = [tile for tiles in self._last_tiles for tile in tiles]
        return RunStats(
            launches=len(launched),
            tiled=sum(len(tiles) for tiles in self._last_tiles if len(tiles) > 1),
            adaptations=(*self._adaptations, *self._tiling_notes()),
            fallbacks=self._fallbacks,
            variants=frozenset(variant for _, variant, _, _ in self._labels),
            usage=self._usage(launched),
            steps=tuple(
                StepTime(step, variant, 1000 * dispatch.seconds, operations, bytes_moved)
                for (step, variant, operations, bytes_moved), dispatch in zip(
                    self._labels, self._dispatches, strict=True
                )
                if dispatch.seconds is not None
            ),
        )

    def _tiling_notes(self) -> list[str]:
        most = self._device.limits.max_groups
        ran = self._dispatches[len(self._dispatches) - len(self._last_tiles) :]
        wide = sum(max(dispatch.grid) > most for dispatch in ran)
        long = sum(len(tiles) > 1 for tiles in self._last_tiles) - wide
        notes = [
            (wide, f"to keep to {most:,} work-groups on each axis"),
            (long, f"to measure the device's speed and keep each launch to about {LAUNCH_SECONDS * 1000:.0f} ms"),
        ]
        return [f"{count} of the grids ran in tiles, {reason}." for count, reason in notes if count]

    def _usage(self, launched: Sequence[Tile]) -> dict[str, int]:
        group = max((dispatch.group for dispatch in self._dispatches), default=0)
        return {
            "max_work_group": group,
            "max_items_x": group,
            "max_items_y": 1,
            "max_items_z": 1,
            "max_groups": max((max(tile.size) for tile in launched), default=0),
            "local_memory": max((dispatch.program.local_bytes for dispatch in self._dispatches), default=0),
            "max_buffer": max(self._buffer_sizes, default=0),
            "device_memory": sum(self._buffer_sizes),
        }
