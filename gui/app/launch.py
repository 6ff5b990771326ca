"""Opens the window. The frame is shown first; the engine and the workbench load behind it."""

import gc
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QMessageBox

from tilesam.core.errors import TileSamError
from tilesam.core.logs import log_file
from tilesam.core.progress import OnProgress
from tilesam.gui.app.startup import create_application, explained_imports
from tilesam.gui.app.tuning import tune_process
from tilesam.gui.shell.preferences import Preferences
from tilesam.gui.shell.window import Window
from tilesam.gui.state.tasks import TaskQueue
from tilesam.gui.widgets import icon_font, theme

if TYPE_CHECKING:
    from tilesam.gui.app.workbench import Workbench
    from tilesam.gui.state.inference.model import Model


class Launch(QObject):
    """Imports the heavy modules off the UI thread: first the engine, which starts at once, then the workbench."""

    ready = Signal()

    def __init__(self, window: Window, *, model: str, device: str, limits: str | None, precision: str) -> None:
        super().__init__(window)
        self.workbench: Workbench | None = None
        self.has_failed = False
        self._window = window
        self._model: Model | None = None
        remembered = window.preferences
        self._options = (
            tuple(remembered.model) or (model,) if model == "auto" else (model,),
            remembered.device if device == "auto" else device,
            limits or "",
            remembered.precision if precision == "auto" else precision,
        )
        self._queue = TaskQueue("launch", self)
        window.closed.connect(self._stop)
        QTimer.singleShot(0, self, self._begin)

    def _begin(self) -> None:
        self._queue.submit(_import_engine, self._start_model, self._fail)
        self._queue.submit(_import_workbench, self._fill, self._fail)

    def _start_model(self, _: None) -> None:
        from tilesam.gui.state.inference.model import Model, Options

        self._model = Model(Options(*self._options), self)
        self._model.start()

    def _fill(self, _: None) -> None:
        from tilesam.gui.app.workbench import Workbench

        assert self._model, "The workbench imports the engine, so it cannot have loaded without it."
        self._queue.stop()
        try:
            self.workbench = Workbench(self._window, self._model)
        except Exception as error:
            self._fail(error)
            raise
        self.ready.emit()

    def _fail(self, error: Exception) -> None:
        """In Qt's own box, as notices need libraries that may be what failed. The window is then of no use."""
        self._queue.stop()
        self.has_failed = True
        reason = str(error) if isinstance(error, TileSamError) else f"The window cannot open ({error!r})."
        print(reason, file=sys.stderr, flush=True)
        box = QMessageBox(QMessageBox.Icon.Critical, "TileSAM cannot start", reason, parent=self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setInformativeText(f"The log is in {log_file()}.")
        box.finished.connect(self._window.close)
        box.open()

    def _stop(self) -> None:
        self._queue.stop()
        self._queue.join()
        if self._model and not self.workbench:
            self._model.close()


@explained_imports()
def _import_engine(_: OnProgress) -> None:
    from tilesam.core.engine.client.process import prestart

    prestart()
    import tilesam.gui.state.inference.model  # noqa: F401
    from tilesam.core.engine.devices.check_cache import kernels_digest

    # Beside the workbench's imports, each of its many reads would wait for the interpreter's lock.
    kernels_digest()


@explained_imports()
def _import_workbench(_: OnProgress) -> None:
    import tilesam.gui.app.workbench  # noqa: F401

    icon_font.code_points()


class _FileOpenEvents(QObject):
    """macOS hands over the files of "Open with" as events, one for each. Those that come together open together."""

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self._paths: list[Path] = []

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):
            if not self._paths:
                QTimer.singleShot(0, self, self._open)
            self._paths.append(Path(event.file()))
        return False

    def _open(self) -> None:
        paths, self._paths = self._paths, []
        self._window.open(paths)


def open_window(
    paths: Sequence[Path], *, model: str, device: str, limits: str | None, precision: str, subfolders: bool = False
) -> tuple[Window, Launch]:
    tune_process()
    app = create_application()
    app.setApplicationName("TileSAM")
    app.setDesktopFileName("tilesam")
    preferences = Preferences()
    theme.apply(preferences.appearance)
    window = Window(preferences)
    window.subfolders = subfolders
    app.styleHints().colorSchemeChanged.connect(window.follow_appearance)
    if sys.platform == "darwin":
        app.installEventFilter(_FileOpenEvents(window))
    if paths:
        window.open(list(paths))
    window.show()
    return window, Launch(window, model=model, device=device, limits=limits, precision=precision)


def run(
    paths: Sequence[Path],
    on_ready: Callable[[], None],
    *,
    model: str,
    device: str,
    limits: str | None,
    precision: str,
    subfolders: bool = False,
) -> int:
    """Returns the exit status when the window has been closed."""
    # What is imported is never garbage. Looking through it slows the start, and later stops the window for 50 ms.
    gc.disable()
    window, launch = open_window(
        paths, model=model, device=device, limits=limits, precision=precision, subfolders=subfolders
    )
    launch.ready.connect(lambda: on_ready())
    launch.ready.connect(lambda: gc.freeze())
    launch.ready.connect(lambda: gc.enable())
    # Ctrl+C in the terminal closes the window as its button does. Python sees a signal only while it is running.
    signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window, window.close))
    heartbeat = QTimer(window, interval=500)
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()
    return create_application().exec() or int(launch.has_failed)
