"""Catches a driver whose launches have stopped doing anything, which would leave the last run's results in place."""

import secrets

import numpy as np

from tilesam.core.errors import DeviceError
from tilesam.core.executor.device import Device
from tilesam.core.executor.dispatch import Dispatch
from tilesam.kernels.spec import Kernel

CANARY = Kernel("canary", group=1)


class Canary:
    def __init__(self, device: Device) -> None:
        self._number = secrets.randbits(30)
        self._cell = device.upload(np.array(self._number, np.int32))
        self._dispatch = Dispatch(device, CANARY, 1, (1, 1, 1), 0)
        self._dispatch.set(1, self._cell.buffer)

    def launch(self) -> None:
        self._number = (self._number + 1) % (1 << 31)
        self._dispatch.set(0, self._number)
        self._dispatch.launch(self._dispatch.tiles[0])

    def check(self) -> None:
        """Waits for everything that is queued."""
        if self._cell.read() != self._number:
            raise DeviceError("The device gave wrong results: it reported success for work that it did not do.")
