"""Windows for the tests. In this process they are off screen; test_real_window.py starts real ones."""

import os
import sys
import threading

import pytest
from platformdirs import user_config_path
from PySide6.QtWidgets import QApplication

from support.shapes import write_shapes
from support.user import User
from tilesam.core.progress import Progress


@pytest.fixture(scope="session")
def qapp_args():
    if sys.platform == "win32":  # Off screen, Qt does not ask Windows for its fonts.
        os.environ.setdefault("QT_QPA_FONTDIR", os.path.expandvars(r"%WINDIR%\Fonts"))
    return ["tilesam", "-platform", "offscreen"]


class SharedSegmenter:
    """One real worker for many windows, as starting one is most of a test's time. Its encodes can be held up."""

    def __init__(self, segmenter):
        self._segmenter = segmenter
        self.may_encode = threading.Event()
        self.may_encode.set()
        self.encoded = []
        self.prompts = []

    def __getattr__(self, name):
        return getattr(self._segmenter, name)

    def encode(self, image, *, region=None, progress):
        while not self.may_encode.wait(0.005):
            progress(Progress("run"))
        embedding = self._segmenter.encode(image, region=region, progress=progress)
        self.encoded.append((image.name, region))
        return embedding

    def predict(self, points, labels, box, *, previous, embedding):
        self.prompts.append((points, previous))
        return self._segmenter.predict(points, labels, box, previous=previous, embedding=embedding)

    def close(self):
        pass


@pytest.fixture(scope="package")
def toy_segmenter(toy_model):
    from tilesam.core import Segmenter

    with Segmenter(toy_model, "onnxruntime") as segmenter:
        yield segmenter


@pytest.fixture
def segmenter(toy_segmenter, monkeypatch):
    shared = SharedSegmenter(toy_segmenter)
    monkeypatch.setattr("tilesam.gui.state.inference.model.Segmenter", lambda *_, **__: shared)
    monkeypatch.setattr("tilesam.core.engine.client.process.prestart", lambda: None)
    return shared


@pytest.fixture
def sit_down(qtbot, toy_model, tmp_path, monkeypatch):
    """Opens windows, and fails the test if one leaves a thread or a widget behind. qtbot catches errors in slots."""
    for kind in ("CONFIG", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / "home" / kind.lower()))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(tmp_path / "home" / "data"))
    widgets, users = set(QApplication.topLevelWidgets()), []

    def start(*paths, model=toy_model, **options):
        users.append(User(*paths, model=model, **options))
        return users[-1]

    yield start
    for user in users:
        user.leave()
    assert [thread.name for thread in threading.enumerate() if thread.name.startswith("tilesam-gui")] == []
    assert set(QApplication.topLevelWidgets()) <= widgets
    QApplication.clipboard().clear()


@pytest.fixture
def settings_file(sit_down):
    return user_config_path("tilesam", appauthor=False, ensure_exists=True) / "window.ini"


@pytest.fixture
def photo(tmp_path):
    return write_shapes(tmp_path / "photos" / "shapes.png")


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "b.png", "c.png"):
        write_shapes(tmp_path / "folder" / name)
    return tmp_path / "folder"


@pytest.fixture
def user(sit_down, segmenter, photo):
    """At a window that shows the shapes, encoded."""
    return sit_down(photo).settle()
