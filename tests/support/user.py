"""Someone at the window, in this process: real widgets and real events, at points given in the image's pixels."""

import time
import warnings

import numpy as np
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage, QKeySequence, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QLineEdit

from tilesam.gui.app.launch import open_window
from tilesam.gui.shell.preferences import Preferences

LEFT, RIGHT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.NoButton
PLAIN = Qt.KeyboardModifier.NoModifier


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        if value := condition():
            return value
        assert time.monotonic() < deadline, "The window never came to the state that was waited for."
        time.sleep(0.001)


def pixels_of(image):
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    return np.array(image.constBits(), np.uint8).reshape(image.height(), image.width(), 4)


class User:
    def __init__(self, *paths, model, device="onnxruntime", limits=None, first_run=False):
        """Unless it is the `first_run`, this is someone who has closed the status panel before."""
        if not first_run and not Preferences().store.contains("status_panel"):
            Preferences().status_panel = False
        self.window, launch = open_window(paths, model=str(model), device=device, limits=limits, precision="auto")
        self.window.resize(1280, 720)
        self.bench = wait_until(lambda: launch.workbench)
        self.state, self.canvas, self.actions = self.bench.state, self.bench.canvas, self.bench.actions
        self.activate()

    @property
    def editor(self):
        return self.state.editor

    @property
    def selection(self):
        return self.editor.scene.selection

    @property
    def objects(self):
        return self.editor.scene.annotations.objects

    @property
    def notices(self):
        return " ".join(card.label.text() for card in self.window.notices.cards.values())

    def activate(self):
        self.window.activateWindow()
        wait_until(self.window.isActiveWindow)

    def settle(self):
        """Waits until no work is left, twice over, as the end of one piece may post the start of another."""
        for _ in range(2):
            wait_until(lambda: self.state.idle)
        return self

    def at(self, pixel):
        return self.canvas.viewport.centre_of(pixel)

    def mouse(self, kind, at, button=NO_BUTTON, held=NO_BUTTON, keys=PLAIN):
        event = QMouseEvent(kind, at, self.canvas.mapToGlobal(at), button, held, keys)
        QApplication.sendEvent(self.canvas, event)

    def hover(self, pixel):
        self.mouse(QEvent.Type.MouseMove, self.at(pixel))

    def click(self, pixel, button=LEFT, keys=PLAIN):
        self.drag(pixel, button=button, keys=keys)

    def drag(self, *pixels, button=LEFT, keys=PLAIN):
        self.canvas.setFocus()
        self.mouse(QEvent.Type.MouseButtonPress, self.at(pixels[0]), button, button, keys)
        for pixel in pixels[1:]:
            self.mouse(QEvent.Type.MouseMove, self.at(pixel), held=button, keys=keys)
        self.mouse(QEvent.Type.MouseButtonRelease, self.at(pixels[-1]), button, keys=keys)

    def press(self, *keys):
        for name in keys:
            chord = QKeySequence(name)[0]
            QTest.keyClick(QApplication.focusWidget() or self.window, chord.key(), chord.keyboardModifiers())

    def add_class(self, name):
        self.press("N")
        QTest.keyClicks(QApplication.focusWidget(), name)
        self.press("Return")

    def drop(self, *paths, mime=None):
        if mime is None:
            mime = QMimeData()
            mime.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        offered = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
        # Qt 6.8 takes only whole pixels, which later versions deprecate.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            enter = QDragEnterEvent(QPoint(300, 300), offered, mime, LEFT, PLAIN)
        QApplication.sendEvent(self.window, enter)
        event = QDropEvent(QPointF(300, 300), offered, mime, LEFT, Qt.KeyboardModifier.ShiftModifier)
        QApplication.sendEvent(self.window, event)
        return event

    def answer(self, choice):
        """Presses a button on a notice."""
        cards = self.window.notices.cards
        wait_until(lambda: [card.buttons[choice] for card in cards.values() if choice in card.buttons])[0].click()

    def dialog(self, kind=QDialog):
        return wait_until(lambda: [each for each in self.window.findChildren(kind) if each.isVisible()])[-1]

    def choose_file(self, path):
        dialog = self.dialog(QFileDialog)
        QApplication.processEvents()
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()
        wait_until(lambda: not self.window.findChildren(QFileDialog))

    def colour_at(self, pixel):
        """What the canvas shows there."""
        return self.canvas.grab().toImage().pixelColor(self.at(pixel).toPoint()).getRgb()[:3]

    def pixels(self):
        return pixels_of(self.canvas.grab().toImage())[..., :3]

    def leave(self):
        self.window.may_close = lambda: True
        self.window.close()
        self.window.deleteLater()
        wait_until(lambda: True)
