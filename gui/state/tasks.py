"""Work off the UI thread. Each queue has one thread; results come back as calls on the UI thread."""

import gc
import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from tilesam.core.errors import Cancelled, TileSamError
from tilesam.core.progress import OnProgress, Progress

T = TypeVar("T")
log = logging.getLogger(__name__)

_SECONDS_BETWEEN_REPORTS = 0.05
_SECONDS_TO_PAINT = 0.3
_SECONDS_TO_END = 5
_NICENESS = 5
_USUAL_FULL_COLLECTIONS = gc.get_threshold()[2]


def sentence(error: Exception) -> str:
    """What to tell the user about an error."""
    if isinstance(error, TileSamError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough free memory for that."
    return f"Something unexpected went wrong ({type(error).__name__}: {error}); Help has the log file."


def ignore(_value: object = None) -> None:
    """The callback for an outcome that nobody needs."""


class Task:
    """One piece of work. Unless it is cancelled, exactly one of `done` and `failed` is called."""

    def __init__(
        self,
        work: Callable[[OnProgress], Any],
        done: Callable[[Any], object],
        failed: Callable[[Exception], object],
        key: Hashable,
    ) -> None:
        self.work, self.done, self.failed, self.key = work, done, failed, key
        self.progress = Progress("run")
        self.progressed: Callable[[Progress], object] = ignore
        self.cancelled = False
        self.finished = False
        self.answered = threading.Event()
        """Work whose progress has a question waits for this. Set it to agree, or cancel to decline."""
        self._endings: list[Callable[[], object]] = []

    def when_ended(self, call: Callable[[], object]) -> None:
        """`call` follows `done`, `failed` or cancelling."""
        self._endings.append(call)

    def cancel(self) -> None:
        """Stop at the next report of progress and deliver no result."""
        if not self.finished:
            self.cancelled = True
            self.finish()

    def finish(self) -> None:
        self.finished = True
        self.answered.set()
        # Whoever still holds the task should not keep a photo alive through these.
        self.work = self.done = self.failed = self.progressed = ignore
        while self._endings:
            self._endings.pop(0)()


class TaskQueue(QObject):
    """Runs tasks one at a time, in order."""

    _deliver = Signal(object)

    def __init__(self, name: str, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: deque[Task] = deque()
        self._unfinished: set[Task] = set()
        self._wake = threading.Condition()
        self._closed = False
        self._deliver.connect(self._call, Qt.ConnectionType.QueuedConnection)
        self._thread = threading.Thread(target=self._serve, name=f"tilesam-gui-{name}", daemon=True)
        self._thread.start()

    @property
    def idle(self) -> bool:
        return all(task.finished for task in self._unfinished)

    def submit(
        self,
        work: Callable[[OnProgress], T],
        done: Callable[[T], object] = ignore,
        failed: Callable[[Exception], object] = ignore,
        *,
        key: Hashable = None,
        first: bool = False,
    ) -> Task:
        """Queue `work`. It replaces a task with the same `key` that has not begun, so the newest request wins."""
        task = Task(work, done, failed, key)
        with self._wake:
            replaced = [other for other in self._waiting if key is not None and other.key == key]
            for other in replaced:
                self._waiting.remove(other)
            self._waiting.insert(0 if first else len(self._waiting), task)
            self._wake.notify()
        for other in replaced:
            other.cancel()
        self._unfinished = {other for other in self._unfinished if not other.finished} | {task}
        return task

    def stop(self) -> None:
        """Cancel everything and let the thread end."""
        with self._wake:
            self._closed = True
            self._wake.notify()
        for task in list(self._unfinished):
            task.cancel()

    def join(self) -> None:
        """Wait for the thread to end, but not for ever: decoding a huge image cannot be interrupted."""
        self._thread.join(_SECONDS_TO_END)

    def _serve(self) -> None:
        if sys.platform == "linux":
            # So that the UI thread gets a core first. Only on Linux is niceness a thread's own.
            os.nice(_NICENESS)
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                task = self._waiting.popleft()
            if not task.cancelled:
                self._run(task)

    def _run(self, task: Task) -> None:
        last_report = 0.0

        def progress(step: Progress) -> None:
            nonlocal last_report
            if step.question:
                task.answered.clear()
            if task.cancelled:
                raise Cancelled
            if time.monotonic() - last_report >= _SECONDS_BETWEEN_REPORTS or not step.done:
                task.progress = step
                self._report(lambda: task.progressed(step))
                last_report = time.monotonic()
            if step.question:
                task.answered.wait()
                progress(replace(step, question=""))

        try:
            result = task.work(progress)
        except Exception as error:
            # An error that is expected and shown to nobody, such as a folder with no labels, is no warning.
            if not task.cancelled and not (task.failed is ignore and isinstance(error, TileSamError)):
                log.warning("%s", sentence(error), exc_info=not isinstance(error, TileSamError))
            self._post(partial(self._conclude, task, task.failed, error))
        else:
            self._post(partial(self._conclude, task, task.done, result))

    def _report(self, show: Callable[[], object]) -> None:
        self._post(show)

    def _post(self, call: Callable[[], object]) -> None:
        if not self._closed:
            self._deliver.emit(call)

    def _call(self, call: Callable[[], object]) -> None:
        call()

    @staticmethod
    def _conclude(task: Task, callback: Callable[[Any], object], outcome: object) -> None:
        if task.cancelled:
            return
        task.finished = True
        try:
            callback(outcome)
        finally:
            task.finish()


class _BulkQueue(TaskQueue):
    """For long work in Python on many objects, which would otherwise keep the UI thread from the interpreter."""

    _lock = threading.Lock()
    _running = 0

    def _report(self, show: Callable[[], object]) -> None:
        """Waits while the window paints: each call to Qt gives up the GIL, and a busy thread is slow to return it."""
        painted = threading.Event()
        self._post(show)
        self._post(lambda: QTimer.singleShot(0, self, painted.set))
        painted.wait(_SECONDS_TO_PAINT)

    def _run(self, task: Task) -> None:
        self._count(1)
        try:
            super()._run(task)
        finally:
            self._count(-1)

    @classmethod
    def _count(cls, change: int) -> None:
        """While any runs, a full collection would free none of its objects, and stop every thread for 0.2 s."""
        with cls._lock:
            cls._running += change
            gc.set_threshold(*gc.get_threshold()[:2], 2**30 if cls._running else _USUAL_FULL_COLLECTIONS)


class TaskQueues:
    """One thread for each kind of work, so that no kind waits behind another."""

    def __init__(self, parent: QObject) -> None:
        self.encoding = TaskQueue("encoding", parent)
        self.clicks = TaskQueue("clicks", parent)
        self.painting = TaskQueue("painting", parent)
        self.files = TaskQueue("files", parent)
        self.saving = TaskQueue("saving", parent)
        self.thumbnails = TaskQueue("thumbnails", parent)
        self.summaries: TaskQueue = _BulkQueue("summaries", parent)
        self.label_search: TaskQueue = _BulkQueue("label-search", parent)
        self.measuring = TaskQueue("measuring", parent)
        self.filtering = TaskQueue("filtering", parent)
        self.jobs = TaskQueue("jobs", parent)
        self.writing: TaskQueue = _BulkQueue("writing", parent)
        """Cut-outs, exports and imports. The window stays open until they are done or cancelled."""
        self.all: list[TaskQueue] = list(vars(self).values())
