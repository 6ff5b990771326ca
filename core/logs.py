"""The log file, for bug reports. Only the app writes it: a program that uses the library sets up its own logging."""

import logging
import sys
import threading
from functools import cache
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

from platformdirs import user_log_path

MAX_LOG_BYTES = 1_000_000

_log = logging.getLogger("tilesam")


def log_file() -> Path:
    return user_log_path("tilesam", appauthor=False) / "tilesam.log"


@cache
def start_logging() -> None:
    """Send the records of every `tilesam.*` logger, and uncaught exceptions, to the log file. Safe to repeat."""
    _log.addHandler(_open_log())
    _log.setLevel(logging.INFO)
    _log_uncaught_exceptions()
    _log.info("Started with %s on %s, Python %s", sys.argv[1:], sys.platform, sys.version.split()[0])


class _LogFile(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk costs the log, and must not fill the terminal with tracebacks."""


def _open_log() -> logging.Handler:
    try:
        log_file().parent.mkdir(parents=True, exist_ok=True)
        handler = _LogFile(
            log_file(), maxBytes=MAX_LOG_BYTES, backupCount=1, encoding="utf-8", errors="backslashreplace"
        )
    except OSError:
        # A read-only home folder is no reason to refuse a photo.
        return logging.NullHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s"))
    return handler


def _log_uncaught_exceptions() -> None:
    print_exception, print_thread_exception = sys.excepthook, threading.excepthook

    def on_exception(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        _log.error("Uncaught exception", exc_info=error)
        print_exception(kind, error, trace)

    def on_thread_exception(failure: threading.ExceptHookArgs) -> None:
        _log.error("Uncaught exception in a thread", exc_info=failure.exc_value)
        print_thread_exception(failure)

    sys.excepthook, threading.excepthook = on_exception, on_thread_exception
