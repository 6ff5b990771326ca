"""In the worker: one model's graphs on the device, and the tensors that it keeps there."""

import hashlib
import math
import time
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

from tilesam.core.engine.protocol.faults import Busy, Fault
from tilesam.core.engine.protocol.requests import Array, Missing, ModelInfo, Precision, Results, Run, TensorId
from tilesam.core.engine.worker.runners import Runner, RuntimeRunner
from tilesam.core.errors import ModelError
from tilesam.core.graph.importer import Weights, split_weights
from tilesam.core.models.building.built_model import BuiltModel, Shapes, zeros_for
from tilesam.core.progress import OnProgress, Progress
from tilesam.core.records import RunStats

if TYPE_CHECKING:
    from tilesam.core.executor import Device, KernelList, Network
    from tilesam.core.executor.pinned_memory import PinnedOutput

_SLOWEST_STEPS = 8
_STATS_SECONDS = 0.02
_TAKES_TURNS = "It is set up again when it is needed, as the whole model does not fit this device's memory at once."


class WorkerModel:
    def __init__(
        self,
        built: BuiltModel[Any],
        device: "Device | None",
        kernel_list: "KernelList | None",
        make_room: Callable[[int], None],
    ) -> None:
        """With no device it runs on ONNX Runtime. `make_room` is told of bytes before they are taken."""
        self._specs, self._kept_bytes = dict(built.graphs), built.kept_bytes
        self._device, self._kernel_list, self._make_room = device, kernel_list, make_room
        self._outputs = {name: [each.name for each in spec.model.graph.output] for name, spec in self._specs.items()}
        self._precision: Precision = "float32"
        self._runners: dict[str, Runner] = {}
        self._networks: dict[str, Network] = {}
        self._graph_bytes: dict[str, int] = {}
        self._unloaded: set[str] = set()
        """The graphs that have had to make room for another."""
        self._running: set[str] = set()
        self._stats_due: dict[str, float] = {}
        self._pinned: dict[tuple[str, str], tuple[int, PinnedOutput]] = {}
        self.tensors: OrderedDict[TensorId, Any] = OrderedDict()
        """The least recently used comes first."""
        self.is_prepared = False
        self._weights: dict[str, Weights] = {}
        self._weight_bytes: dict[str, int] = {}
        digest = hashlib.sha256()
        for name, spec in built.graphs.items():
            model, weights = split_weights(spec.model)
            structure = model.graph.SerializeToString()
            digest.update(structure + _checksums(weights))
            self._weight_bytes[name] = len(structure) + sum(array.nbytes for array in weights.values())
            if device is not None:
                self._specs[name], self._weights[name] = replace(spec, model=model), weights
        allows_tf32 = any(spec.sample for spec in self._specs.values())
        weight_bytes = sum(self._weight_bytes.values())
        self.info = ModelInfo(
            built.name, (*self._specs,), built.interface, built.notes, digest.hexdigest(), weight_bytes, allows_tf32
        )

    @property
    def nbytes(self) -> int:
        """The most that it may hold on the device with the plans that it has."""
        return sum(self._graph_bytes.values()) + (self._kept_bytes if self._graph_bytes else 0)

    @property
    def is_in_use(self) -> bool:
        return bool(self._running)

    def tf32_error(self, progress: OnProgress) -> float:
        errors = []
        for graph, spec in self._specs.items():
            if spec.sample is None:
                continue
            feeds, results = spec.sample(), []
            for precision in ("float32", "tf32"):
                with self._using(graph):
                    network = self._network(graph, precision)
                    results.append(network.run(feeds, fixed=spec.fixed, progress=progress))
                    network.close()
            for name in self._outputs[graph]:
                exact, rounded = (np.asarray(each[name], np.float64) for each in results)
                errors.append(np.linalg.norm(rounded - exact) / np.linalg.norm(exact))
        return float(np.nan_to_num(errors, nan=1, posinf=1).max())

    def prepare(self, precision: Precision, only: str | None, progress: OnProgress) -> dict[str, RunStats]:
        self._precision = precision
        graphs = [graph for graph, spec in self._specs.items() if spec.expected and only in (None, graph)]
        plans = {}
        for graph in graphs:
            progress(Progress("compile" if self._device else "load"))
            self.plan(graph, self._specs[graph].expected[0], progress)
            plans[graph] = self._runners[graph].stats
        if only is None:
            self._rehearse(progress)
            self.is_prepared = True
        return {graph: self._noting_turns(graph, stats) for graph, stats in plans.items()}

    def further_shapes(self) -> list[tuple[str, Shapes]]:
        """The expected inputs that `prepare` need not have planned for."""
        return [(graph, shapes) for graph, spec in self._specs.items() for shapes in spec.expected[1:]]

    def plan(self, graph: str, shapes: Shapes, progress: OnProgress) -> None:
        with self._using(graph):
            fixed = self._specs[graph].fixed
            self._runner(graph).prepare(zeros_for(shapes), self._outputs[graph], fixed=fixed, progress=progress)

    def run(self, request: Run, progress: OnProgress) -> Results | Missing:
        graph, ids = request.graph, {name: each for name, each in request.inputs.items() if isinstance(each, TensorId)}
        if missing := tuple(each for each in ids.values() if each not in self.tensors and each not in request.upload):
            return Missing(tensors=missing)
        with self._using(graph):
            given = zeros_for({name: each for name, each in request.inputs.items() if not isinstance(each, TensorId)})
            feeds = {**given, **{name: self._tensor(each, request.upload) for name, each in ids.items()}}
            names = self._outputs[graph]
            on_device = [name for name in names if name in request.keep or name not in request.fetch]
            fixed = self._specs[graph].fixed
            outputs = self._runner(graph).run(feeds, names, fixed=fixed, keep=on_device, progress=progress)
        values = {name: self._on_host(graph, name, outputs[name]) for name in request.fetch}
        self._require_finite(graph, values)
        self.tensors.update({tensor_id: outputs[name] for name, tensor_id in request.keep.items()})
        if request.keep or request.upload:
            self._evict_tensors(spare=len({*ids.values(), *request.keep.values()}))
        return Results(values, self._fresh_stats(graph))

    def close(self) -> None:
        for network in self._networks.values():
            network.close()
        self._runners.clear()
        self.tensors.clear()

    @contextmanager
    def _using(self, graph: str) -> Iterator[None]:
        """A network cannot run inside its own pause, as all its plans share their scratch buffers."""
        if graph in self._running:
            raise Busy
        self._running.add(graph)
        try:
            yield
        finally:
            self._running.remove(graph)

    def _runner(self, graph: str) -> Runner:
        if graph not in self._runners:
            spec = self._specs[graph]
            if self._device is None:
                self._reserve(graph, self._weight_bytes[graph])
                self._runners[graph] = RuntimeRunner(spec.model, release_memory=spec.large)
                self._specs[graph] = replace(spec, model=onnx.ModelProto())  # ONNX Runtime has its own copy.
            else:
                network = self._network(graph, self._precision if spec.sample else "float32")
                self._runners[graph] = self._networks[graph] = network
        return self._runners[graph]

    def _network(self, graph: str, precision: Precision) -> "Network":
        from tilesam.core.executor import Network

        assert self._device is not None
        spec = self._specs[graph]
        return Network(
            self._device,
            spec.model,
            weights=self._weights[graph],
            precision=precision,
            steady=spec.steady,
            frugal=spec.large,
            reserve=partial(self._reserve, graph),
        )

    def _reserve(self, graph: str, nbytes: int) -> None:
        """A graph's plans share their buffers, so it holds about as much as its largest plan."""
        more = nbytes - self._graph_bytes.get(graph, 0)
        if more > 0:
            self._unload_others(graph, more)
            self._make_room(more + (0 if self._graph_bytes else self._kept_bytes))
            self._graph_bytes[graph] = nbytes

    def _unload_others(self, graph: str, more_bytes: int) -> None:
        """Graphs that each fit the device, but not together, take turns in it."""
        others = sorted(self._graph_bytes.keys() & self._networks.keys() - {graph}, key=self._graph_bytes.__getitem__)
        while others and more_bytes + self._tensor_bytes > self._room_beside_graphs:
            if (largest := others.pop()) in self._running:
                raise Busy
            self._networks[largest].close()
            self._unloaded.add(largest)
            del self._graph_bytes[largest]

    @property
    def _tensor_bytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.tensors.values())

    @property
    def _room_beside_graphs(self) -> float:
        return self._device.limits.device_memory - sum(self._graph_bytes.values()) if self._device else math.inf

    def _rehearse(self, progress: OnProgress) -> None:
        """Runs the graphs that ask for it, unless the driver has already seen their kernels."""

        def kernels() -> list[Any]:
            return [kernel for network in self._networks.values() for kernel in network.kernels]

        if self._kernel_list is None or self._kernel_list.covers(kernels()):
            return
        runs = [(graph, shapes) for graph, spec in self._specs.items() if spec.rehearse for shapes in spec.expected]

        def report(done: int, step: Progress) -> None:
            """One bar for all the runs, which take a slow device many seconds each."""
            share = step.done / step.total if step.total else 0
            progress(Progress(step.stage, done + share, len(runs), "Preparing the device…"))

        for done, (graph, shapes) in enumerate(runs):
            feeds, outputs, fixed = zeros_for(shapes), self._outputs[graph], self._specs[graph].fixed
            with self._using(graph):
                self._runner(graph).run(feeds, outputs, fixed=fixed, progress=partial(report, done))
        self._kernel_list.remember(kernels())

    def _tensor(self, tensor_id: TensorId, upload: Mapping[TensorId, Array]) -> Any:
        if tensor_id not in self.tensors:
            values = upload[tensor_id]  # Borrowed from the channel.
            self.tensors[tensor_id] = values.copy() if self._device is None else self._device.upload(values)
        self.tensors.move_to_end(tensor_id)
        return self.tensors[tensor_id]

    def _on_host(self, graph: str, name: str, output: Any) -> Array:
        if isinstance(output, np.ndarray):
            return output
        from tilesam.core.executor.pinned_memory import PinnedOutput

        assert self._device is not None
        size, pinned = self._pinned.get((graph, name), (0, None))
        if pinned is None or size != output.nbytes:
            self._pinned[graph, name] = size, pinned = output.nbytes, PinnedOutput(self._device)
        values: Array = output.read(pinned.array_for(output))
        return values

    def _evict_tensors(self, spare: int) -> None:
        """The `spare` latest belong to the run that has just ended, and stay whatever their size."""
        excess = self._tensor_bytes - min(self._kept_bytes, self._room_beside_graphs)
        while excess > 0 and len(self.tensors) > spare:
            excess -= self.tensors.popitem(last=False)[1].nbytes

    def _require_finite(self, graph: str, values: Mapping[str, Array]) -> None:
        if all(map(_is_finite, values.values())):
            return
        part = graph.replace("_", " ")
        if self._device is None:
            raise ModelError(f"The {part} of {self.info.name} gives values that are not finite numbers.")
        raise Fault(f"The {part} gave values that are not finite numbers.", "non-finite")

    def _fresh_stats(self, graph: str) -> RunStats | None:
        """Gathering them is a good part of a click on a GPU, so a stream of runs is only sampled."""
        if time.monotonic() < self._stats_due.get(graph, 0):
            return None
        self._stats_due[graph] = time.monotonic() + _STATS_SECONDS
        stats = self._runners[graph].stats
        slowest = sorted(stats.steps, key=lambda step: -step.milliseconds) if self._specs[graph].large else []
        return self._noting_turns(graph, replace(stats, steps=tuple(slowest[:_SLOWEST_STEPS])))

    def _noting_turns(self, graph: str, stats: RunStats) -> RunStats:
        return replace(stats, adaptations=(*stats.adaptations, _TAKES_TURNS)) if graph in self._unloaded else stats


def _is_finite(values: Array) -> bool:
    """The sum of squares is much the quicker test, but can overflow."""
    with np.errstate(all="ignore"):
        return bool(values.dtype.kind != "f" or np.isfinite(np.vdot(values, values)) or np.isfinite(values).all())


def _checksums(weights: Weights) -> bytes:
    """They only have to tell one set of weights from another, and CRC-32 takes a third of SHA-256's time."""
    sums = [(name, each.shape, each.dtype, zlib.crc32(each.ravel().view("u1").data)) for name, each in weights.items()]
    return ascii(sums).encode()
