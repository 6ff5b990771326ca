"""The `driver` fixture: every worker that the test starts gets a driver that misbehaves on request."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from tilesam.core.engine.client import watchdog
from tilesam.core.files import rename
from tilesam.core.limits import Limits
from tilesam.core.records import DeviceInfo


class Driver:
    """Its devices are the machine's first, listed once or twice as "Chip A" and "Chip B"."""

    def __init__(self, folder):
        self._path = folder / "driver.json"
        self._script = {}
        self.command = [sys.executable, "-P", str(Path(__file__).with_name("faulty_worker.py")), str(self._path)]
        self.set(devices=1, driver="1.0", tf32_error=None, fault=None, gflops=[100, 100])

    def set(self, **fields):
        """devices: 0 to 2. driver: its version. tf32_error: gives it tensor cores that are this far off.

        kind: what they claim to be. gflops: the speed of each device, where ONNX Runtime's is 100.
        """
        self._script |= fields
        self._path.with_suffix(".new").write_text(json.dumps(self._script))
        rename(self._path.with_suffix(".new"), self._path)

    def fail(self, kind, at="launch", *, kernel=None, device=None, precision=None, tuned_only=False, seconds=0, log=""):
        """At "listing", "build" or "launch": crash, hang, slow, chatter, error or out-of-memory.

        Also "nothing" at "launch", which silently skips it, and "nan" at "result".
        """
        where = {"at": at, "kernel": kernel, "device": device, "precision": precision, "tuned_only": tuned_only}
        self.set(fault={"kind": kind, "seconds": seconds, "log": log, **where})

    def mend(self):
        self.set(fault=None)

    @property
    def timed(self):
        """The number of the device in each timing so far."""
        timings = self._path.with_suffix(".timings")
        return [int(number) for number in timings.read_text().split()] if timings.exists() else []

    @property
    def struck(self):
        """The process in which each fault so far happened."""
        strikes = self._path.with_suffix(".strikes")
        return [int(pid) for pid in strikes.read_text().split()] if strikes.exists() else []


@pytest.fixture
def no_check_records(tmp_path, monkeypatch):
    """Nothing is remembered of any device when the test begins, and nothing of it afterwards."""
    monkeypatch.setattr("tilesam.core.engine.devices.check_cache.devices_folder", lambda: tmp_path / "checks")
    monkeypatch.setattr("tilesam.core.engine.client.device_check._last_listing", [])
    return tmp_path / "checks"


@pytest.fixture
def driver(tmp_path, monkeypatch, no_check_records):
    driver = Driver(tmp_path)
    monkeypatch.setattr("tilesam.core.engine.client.process.worker_command", lambda: driver.command)
    # A worker that an earlier test started ahead and never took has the real driver.
    monkeypatch.setattr("tilesam.core.engine.client.process._prestarted", [])
    return driver


@pytest.fixture
def impatient(monkeypatch, driver):
    """A deadline that passes only while a fault is in progress, however loaded the machine is."""

    def timed_out(self, real=watchdog.Watchdog.timed_out):
        return real(self) or (self.silence > 0.3 and is_struck(self._pid))

    def is_struck(pid):
        """On Windows a virtual environment's Python is a launcher, and the worker is its child."""
        with suppress(psutil.Error):
            family = [pid, *(child.pid for child in psutil.Process(pid).children() if sys.platform == "win32")]
            return any(member in driver.struck for member in family)

    monkeypatch.setattr(watchdog.Watchdog, "timed_out", timed_out)


def two_shapes():
    """An image for the toy model, and the masks of its red square, at (60, 60), and its blue bar, at (200, 130)."""
    image = np.full((192, 256, 3), 235, np.uint8)
    square, bar = np.zeros((2, 192, 256), bool)
    square[30:100, 25:110] = bar[120:150, 140:240] = True
    image[square], image[bar] = (200, 30, 30), (30, 60, 200)
    return image, square, bar


def described(number=0, name="Chip A", **fields):
    """A device that exists only as its description."""
    usual = {
        "vendor": "Maker",
        "platform": "Maker OpenCL",
        "kind": "gpu",
        "driver": "1.0",
        "opencl_version": "OpenCL 1.2",
        "opencl_c_version": "OpenCL C 1.2",
        "profile": "full",
        "compute_units": 8,
        "unified_memory": False,
        "fp16": False,
        "fp64": False,
        "limits": Limits(),
    }
    return DeviceInfo(number=number, name=name, **usual | fields)
