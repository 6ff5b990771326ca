"""A real X server of the tests' own, with a mouse, a keyboard and a view of its screen."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import ImageGrab

PATIENCE_SECONDS = 60


def wait_for(condition, what):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return value


class Display:
    """There is no window manager, so windows have no frames and the focus is given by hand."""

    def __init__(self, name):
        self.name = name
        self.environment = {"DISPLAY": name, "QT_QPA_PLATFORM": "xcb"}

    def xdotool(self, *arguments, check=True):
        command = ["xdotool", *map(str, arguments)]
        environment = {**os.environ, **self.environment}
        return subprocess.run(command, env=environment, check=check, capture_output=True, text=True, timeout=60).stdout

    def find(self, title):
        return self.xdotool("search", "--onlyvisible", "--name", title, check=False).split()

    def focus(self, title):
        """Waits for a window whose title matches, and gives it the keyboard."""
        window = wait_for(lambda: self.find(title), f"a window called {title}")[0]
        self.xdotool("windowfocus", "--sync", window)
        return window

    def click(self, x, y, button=1):
        self.xdotool("mousemove", round(x), round(y), "click", button)

    def screen(self):
        return np.asarray(ImageGrab.grab(xdisplay=self.name).convert("RGB"))

    @contextmanager
    def running(self, *command, **environment):
        process = subprocess.Popen(list(map(str, command)), env={**os.environ, **self.environment, **environment})
        try:
            yield process
        finally:
            process.kill()
            process.wait()


@contextmanager
def x_server(width, height):
    read, write = os.pipe()
    command = ["Xvfb", "-displayfd", str(write), "-screen", "0", f"{width}x{height}x24", "-nolisten", "tcp", "-noreset"]
    server = subprocess.Popen(command, pass_fds=[write], stderr=subprocess.DEVNULL)
    os.close(write)
    try:
        with os.fdopen(read) as number:
            yield Display(f":{int(number.readline())}")
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def x_display():
    if sys.platform != "linux":
        pytest.skip("X servers are for Linux")
    assert shutil.which("Xvfb") and shutil.which("xdotool"), "These tests need Xvfb and xdotool; run scripts/test."
    with x_server(2400, 1400) as display:
        yield display
