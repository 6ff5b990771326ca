"""An ONNX model on a device. It plans once for each set of input shapes, and its plans share weights and scratch."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from weakref import ref

import onnx

from tilesam.core.errors import DeviceError
from tilesam.core.executor.canary import CANARY, Canary
from tilesam.core.executor.device import Device, DeviceTensor
from tilesam.core.executor.opencl import driver_errors
from tilesam.core.executor.plan import Plan, make_plan
from tilesam.core.executor.replay import Replay
from tilesam.core.executor.workspace import Workspace
from tilesam.core.graph import build
from tilesam.core.graph.importer import Weights, import_model, placeholder
from tilesam.core.graph.nodes import Array, Node
from tilesam.core.graph.patterns import rewrite
from tilesam.core.graph.schedule import schedule
from tilesam.core.limits import size_text
from tilesam.core.progress import OnProgress, Progress, unwatched
from tilesam.core.records import RunStats
from tilesam.kernels.spec import Kernel, Precision, Target

Feeds = Mapping[str, Array | DeviceTensor]

_PLANS_KEPT = 24


class Network:
    """`steady` names inputs that seldom change: work on them alone is skipped while the same tensors are fed.

    `weights` is as in `import_model`, and `frugal` as in `make_plan`. `reserve` is told each new plan's bytes before
    any of them are allocated.
    """

    def __init__(
        self,
        device: Device,
        model: onnx.ModelProto,
        *,
        weights: Weights | None = None,
        precision: Precision = "float32",
        steady: Collection[str] = (),
        frugal: bool = False,
        reserve: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._weights, self._reserve = weights, reserve
        self._device, self._model, self._steady, self._frugal = device, model, tuple(steady), frugal
        self._target = Target(device.limits, device.info.compute_units, precision, device.large_tile)
        self._outputs = tuple(output.name for output in model.graph.output)
        self.kernels: list[Kernel] = []
        """Those that the plans so far launch, in the order of their first use."""
        self._replays: dict[Hashable, Replay] = {}
        self._workspace = Workspace(device)
        self._canary: Canary | None = None
        self._last: Replay | None = None
        self._prologue_of: object = None
        """The prologue whose results are in the scratch buffers, and the steady inputs that it ran on."""

    @property
    def stats(self) -> RunStats:
        """Of the last run, or of the last plan prepared if nothing has run."""
        return self._last.stats if self._last else RunStats()

    def prepare(
        self,
        feeds: Feeds,
        outputs: Sequence[str] | None = None,
        *,
        fixed: Collection[str] = (),
        progress: OnProgress = unwatched,
    ) -> None:
        """Plan and compile for the shapes of these feeds, and the values of those in `fixed`."""
        replay = self._replay(feeds, outputs, fixed, progress)
        self._last = self._last if self._canary else replay

    def run(
        self,
        feeds: Feeds,
        outputs: Sequence[str] | None = None,
        *,
        fixed: Collection[str] = (),
        keep: Collection[str] = (),
        progress: OnProgress = unwatched,
        timed: bool = False,
    ) -> dict[str, Array | DeviceTensor]:
        """Outputs in `keep` stay on the device. With `timed`, each step is timed afresh for `stats`, which is slower.

        `progress` may run another Network of this device, but not this one.
        """
        replay = self._last = self._replay(feeds, outputs, fixed, progress)
        if timed:
            replay.forget_times()
        steady = [feeds.get(name) for name in self._steady]
        on_device = [ref(feed) for feed in steady if isinstance(feed, DeviceTensor)]
        with driver_errors("running the model"):
            prologue = replay.claim_workspace(), on_device
            done, self._prologue_of = len(on_device) == len(steady) and prologue == self._prologue_of, None
            self._canary = self._canary or Canary(self._device)
            results = replay.run(feeds, keep, self._canary, progress, skip_prologue=done)
        self._prologue_of = prologue
        return results

    def close(self) -> None:
        self._replays, self._last, self._prologue_of = {}, None, None
        self._workspace.clear()

    def plan(
        self,
        feeds: Feeds,
        outputs: Sequence[str] | None = None,
        *,
        fixed: Collection[str] = (),
        progress: OnProgress = unwatched,
    ) -> Plan:
        """Builds the kernels, for their limits shape the plan, but takes no device memory."""
        programs = self._device.programs

        def group_limit(kernel: Kernel) -> int:
            progress(Progress("load") if kernel in programs else Progress("compile", detail=kernel.file))
            built, room = programs[kernel], self._target.limits.local_memory
            if kernel.cooperative and built.local_bytes > room:
                raise DeviceError(f"It needs {size_text(built.local_bytes)} of local memory, of {size_text(room)}.")
            return built.group_limit

        progress(Progress("load"))
        inputs = {name: _input(name, feed, name in fixed) for name, feed in feeds.items()}
        graph = schedule(rewrite(import_model(self._model, inputs, outputs or self._outputs, self._weights)))
        return make_plan(
            graph,
            self._target,
            steady=self._steady,
            avoid=self._device.avoid,
            group_limit=group_limit,
            share_buffers=not self._device.checks_memory,
            frugal=self._frugal,
            progress=progress,
        )

    def _replay(
        self, feeds: Feeds, outputs: Sequence[str] | None, fixed: Collection[str], progress: OnProgress
    ) -> Replay:
        shapes = frozenset((name, feed.shape, feed.dtype) for name, feed in feeds.items())
        values = frozenset((name, _on_host(feeds[name]).tobytes()) for name in fixed)
        key = shapes, values, tuple(outputs or self._outputs)
        replay = self._replays.pop(key, None)
        if replay is None:
            plan = self.plan(feeds, outputs, fixed=fixed, progress=progress)
            self._reserve(sum(plan.buffer_sizes))
            self.kernels = list(dict.fromkeys([*self.kernels, *(launch.kernel for launch in plan.launches), CANARY]))
            workspace = Workspace(self._device) if self._device.checks_memory else self._workspace
            with driver_errors("setting the model up"):
                replay = Replay(self._device, plan, workspace)
        self._replays[key] = replay
        if len(self._replays) > _PLANS_KEPT:
            del self._replays[next(iter(self._replays))]
        return replay


def _on_host(feed: Array | DeviceTensor) -> Array:
    return feed.read() if isinstance(feed, DeviceTensor) else feed


def _input(name: str, feed: Array | DeviceTensor, fixed: bool) -> Node:
    return build.constant(_on_host(feed).copy()) if fixed else placeholder(name, feed.shape, feed.dtype)
