"""Starts Qt, or says why it cannot start. A good start pays for no check: causes are sought only after a failure."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

from tilesam import assets
from tilesam.core.alerts import alert
from tilesam.core.errors import TileSamError

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

_log = logging.getLogger(__name__)

_DESKTOP_PLATFORMS = ("xcb", "wayland", "windows", "cocoa")


@contextmanager
def explained_imports() -> Iterator[None]:
    """Wrap the imports of a start in this, so that a missing library is one sentence and no traceback."""
    try:
        yield
    except ImportError as error:
        sentence = _missing_libraries() or f"The window cannot open because a library did not load ({error})"
        raise TileSamError(f"{sentence}.") from error


def create_application() -> "QApplication":
    """The QApplication. Where Qt would abort, this says why on standard error and ends the process with status 1."""
    from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication

    if isinstance(running := QApplication.instance(), QApplication):
        return running

    def on_message(kind: QtMsgType, context: QMessageLogContext, message: str) -> None:
        _log.warning("Qt: %s", message)
        if kind == QtMsgType.QtFatalMsg:
            _give_up(_why_qt_failed(message))

    previous_handler = qInstallMessageHandler(on_message)
    try:
        return QApplication(_arguments_for_qt())
    finally:
        qInstallMessageHandler(previous_handler)


def _arguments_for_qt() -> list[str]:
    """At launch, macOS repeats the process's arguments as requests to open files, the `tilesam` script among them.

    Qt drops those that are among its own arguments. Options are left out, as Qt would act on some.
    """
    words = [word for word in sys.orig_argv[1:] if not word.startswith("-")] if sys.platform == "darwin" else []
    return ["TileSAM", *words, *map(os.path.abspath, words)]


def _why_qt_failed(complaint: str) -> str:
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    if platform and not platform.startswith(_DESKTOP_PLATFORMS):
        return f"The window cannot open because Qt cannot use QT_QPA_PLATFORM={platform}; unset that variable"
    if sys.platform != "linux":
        return f"The window cannot open, so please reinstall TileSAM; Qt says: {' '.join(complaint.split())}"
    if not _display():
        return (
            "The window cannot open because there is no display; start TileSAM from a desktop or over 'ssh -X', "
            "or use 'tilesam segment', which needs none"
        )
    return _missing_libraries() or (
        f"The window cannot open because Qt cannot use the display '{_display()}'; "
        "check that it is running and that this user may connect to it"
    )


def _display() -> str:
    return os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY", "")


def _missing_libraries() -> str:
    if sys.platform != "linux":
        return ""
    packages = dict(line.split() for line in assets.QT_LIBRARIES.read_text(encoding="utf-8").splitlines())
    missing = [library for library in packages if not _loads(library)]
    if not missing:
        return ""
    which = missing[0] if len(missing) == 1 else f"{missing[0]} and {len(missing) - 1} more of Qt's libraries"
    command = f"sudo apt install {' '.join(packages[library] for library in missing)}"
    return f"The window cannot open because this system lacks {which}; on Debian or Ubuntu, run '{command}'"


def _loads(library: str) -> bool:
    import ctypes

    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _give_up(sentence: str) -> NoReturn:
    _log.error("%s.", sentence)
    print(f"{sentence}.", file=sys.stderr, flush=True)
    alert(f"{sentence}.")
    # Qt aborts as soon as its message handler returns, and no exception can cross it.
    os._exit(1)
