import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtGui import QFileOpenEvent

from tilesam.gui.app.launch import _FileOpenEvents
from tilesam.gui.shell.preferences import Preferences
from tilesam.gui.shell.window import Window

BROKEN_LAUNCH = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMessageBox
from tilesam.gui.app import launch

def read_and_dismiss():
    if isinstance(box := QApplication.activeModalWidget(), QMessageBox):
        print(box.text(), box.informativeText())
        box.accept()

app = launch.create_application()
QTimer(app, interval=50, timeout=read_and_dismiss).start()
sys.modules[sys.argv[2]] = None
sys.exit(launch.run([], print, model=sys.argv[1], device="onnxruntime", limits=None, precision="auto"))
"""


@pytest.mark.parametrize("library", ["numpy", "qtawesome"])
def test_a_library_that_fails_behind_the_first_screen_is_named_once_and_ends_the_start(toy_model, monkeypatch, library):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    command = [sys.executable, "-c", BROKEN_LAUNCH, toy_model, library]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    (shown,) = ended.stdout.splitlines()
    assert "a library did not load" in shown and library in shown and "tilesam.log" in shown
    assert library in ended.stderr and ended.returncode == 1


def test_files_that_macos_sends_together_are_opened_together(qtbot, tmp_path):
    window, opened = Window(Preferences(tmp_path / "window.ini")), []
    qtbot.addWidget(window)
    window.hand_over_to(opened.append)
    events = _FileOpenEvents(window)
    for count, names in enumerate((["/a.jpg", "/b.jpg", "/c.jpg"], ["/d.jpg"]), 1):
        for name in names:
            events.eventFilter(window, QFileOpenEvent(name))
        qtbot.waitUntil(lambda count=count: len(opened) == count)
        assert opened[-1] == [Path(name) for name in names]
