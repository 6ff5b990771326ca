"""How long work reports on itself, and how it is stopped."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar

Stage = Literal["download", "load", "check", "compile", "run", "track", "save"]

T = TypeVar("T")

_SECONDS_BEFORE_ESTIMATE = 3
_ITEMS_BETWEEN_REPORTS = 1000


@dataclass(frozen=True)
class Progress:
    """`done` of `total` units of a stage (bytes for a download). `total` is 0 when it is unknown."""

    stage: Stage
    done: float = 0
    total: float = 0
    detail: str = ""
    question: str = ""
    """Set before a download that the user may not expect. A callback that can ask them does, and raises `Cancelled`
    if they decline. Returning agrees."""


OnProgress = Callable[[Progress], None]
"""Called often, on the thread that does the work. Raising `Cancelled` in it stops that work."""


def unwatched(progress: Progress) -> None:
    """The callback of work that nobody watches."""


def steady(step: Progress, progress: OnProgress) -> OnProgress:
    """For one part of a longer job. It reports `step`, or the bar would jump, but lets a download or a check show."""
    return lambda inner: progress(step if inner.stage == "run" else inner)


def reporting(items: Iterable[T], progress: OnProgress) -> Iterator[T]:
    """For a loop over very many small things, such as a folder's names: it reports once in a thousand."""
    for count, item in enumerate(items, 1):
        if not count % _ITEMS_BETWEEN_REPORTS:
            progress(Progress("load", count))
        yield item


class TimeLeft:
    """Estimates from the pace so far. Work with another total, or that starts again, is estimated afresh."""

    def __init__(self) -> None:
        self._first = self._latest = Progress("run")
        self._started = 0.0

    def text(self, step: Progress) -> str:
        """Such as "about 4 min left". Empty until the pace is known, and for the last few seconds."""
        if not step.total:
            return ""
        if step.total != self._latest.total or step.done < self._latest.done or self._latest.question:
            self._first, self._started = step, time.monotonic()
        self._latest, elapsed, done = step, time.monotonic() - self._started, step.done - self._first.done
        if elapsed < _SECONDS_BEFORE_ESTIMATE or done <= 0:
            return ""
        left = elapsed / done * (step.total - step.done)
        if left < 55:
            return f"about {round(left / 5) * 5} s left" if left >= 5 else ""
        return f"about {left / 60:.0f} min left" if left < 2 * 3600 else f"about {left / 3600:.0f} hours left"
