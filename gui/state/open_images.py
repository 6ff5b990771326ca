"""The images that are open, the one on screen, their `Dataset` and their undo history."""

import gc
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from tilesam.core.dataset.changes import Changed, Transaction
from tilesam.core.dataset.dataset import Dataset
from tilesam.core.dataset.operations import replay
from tilesam.core.errors import InputError
from tilesam.core.progress import OnProgress, Progress
from tilesam.gui.state import loading
from tilesam.gui.state.autosave import Autosave
from tilesam.gui.state.editor import Editor, Source
from tilesam.gui.state.history import History, Step
from tilesam.gui.state.incoming import ImageData, Incoming
from tilesam.gui.state.loading import Listing, Loaded
from tilesam.gui.state.summaries import Summaries
from tilesam.gui.state.tasks import Task, TaskQueues

if TYPE_CHECKING:
    from tilesam.core.dataset.clip_work import ClipWork

# A full garbage collection stops every thread for 15 ms for each 10,000 paths, so more than this are kept out of it.
_MOST_PATHS_COLLECTED = 20_000
# Those are then never freed, at 4 MB for each 10,000.
_MOST_PATHS_FROZEN = 500_000


class OpenImages(QObject):
    """Nothing changes until an image has been read, so a file that cannot be read leaves the open work as it was."""

    listed = Signal()
    shown = Signal(object)
    """The `Loaded` image that is now on screen, or None."""
    filtered = Signal()
    editor_made = Signal(Editor)
    dataset_changed = Signal(Changed)
    """Also, naming no change, when another image is on screen or the history has a new step."""
    clip_asked = Signal()
    """A clip is about to be read."""
    opening = Signal(Task, str)
    opened = Signal(Path)
    """A file or folder that the user asked for has been opened, and is listed whole."""
    failed = Signal(Exception)
    refused = Signal(Exception)
    """A gesture could not be applied."""

    def __init__(self, queues: TaskQueues, autosave: Autosave, parent: QObject) -> None:
        super().__init__(parent)
        self.dataset: Dataset | None = None
        self.listing = Listing()
        self.index = 0
        """Of the image on screen, or of the clip's frame."""
        self.visible: Sequence[int] = ()
        """The ascending indexes of the images that the filter lets through. Stepping stays among them."""
        self.upcoming: Source | None = None
        """The image that the user is likely to want next."""
        self.editor: Editor | None = None
        self.editors: dict[tuple[Dataset, Path], Editor] = {}
        """Besides the one on screen, those that are in the history or have something left to do."""
        self.history = History()
        self.summaries = Summaries(queues.summaries, self)
        self._queues, self._autosave = queues, autosave
        self._task: Task | None = None
        self._listing_task: Task | None = None
        self._heading_for = 0
        self._direction = 1
        self._paths_frozen = 0
        autosave.changed.connect(self._tidy)
        autosave.dataset_changed.connect(self._follow_dataset)

    @property
    def images(self) -> list[Path]:
        return self.listing.images

    @property
    def clip(self) -> "ClipWork | None":
        return self.listing.clip

    @property
    def finished(self) -> set[Path]:
        return self.summaries.labelled

    @property
    def loading(self) -> bool:
        return self._task is not None and not self._task.finished

    def open(self, what: Incoming, *, subfolders: bool = False) -> None:
        known = dict(self._autosave.datasets)
        if isinstance(what, ImageData):
            self._load(lambda _: loading.pasted(what, known), "the image")
        elif what:
            self._load(partial(loading.opened, what, subfolders, known), what[0].absolute().name)

    def open_clip(self, path: Path, frame: int = 0) -> None:
        """A video, or a folder of frames."""
        known = dict(self._autosave.datasets)

        def read(_: OnProgress) -> tuple[Loaded, Listing]:
            from tilesam.gui.state.video.loading import opened

            return opened(path, frame, known)

        self.clip_asked.emit()
        self._load(read, path.absolute().name)

    def step(self, direction: int) -> None:
        """Steps add up while an image is being read, so a held key runs through the folder."""
        here, visible = self._heading_for if self.loading else self.index, self.visible
        place = bisect_right(visible, here) if direction > 0 else bisect_left(visible, here) - 1
        if 0 <= place < len(visible):
            self._direction = direction
            self._go(visible[place::direction][: loading.MOST_SKIPPED])

    def go_to_unfinished(self) -> None:
        place = bisect_right(self.visible, self.index)
        order = (index for index in chain(self.visible[place:], self.visible[:place]) if index != self.index)
        index = next((index for index in order if self.images[index] not in self.finished), None)
        if index is None:
            self.refused.emit(InputError("Every other image is finished."))
        else:
            self.go(index, 1)

    def go(self, index: int, onward: int = 0) -> None:
        """If that image cannot be read and `onward` is 1 or -1, the next in that direction is tried."""
        if (clip := self.clip) and index >= 0:
            from tilesam.gui.state.video.loading import frame

            self._load(lambda _: (frame(clip, index), None), f"frame {index:,}")
        elif 0 <= index < len(self.images):
            self._go(range(len(self.images))[index::onward][: loading.MOST_SKIPPED] if onward else [index])

    def go_to(self, image: Path) -> None:
        if (index := self.listing.index(image)) is not None:
            self.go(index)

    def stay(self) -> None:
        """Gives up the image that is being read."""
        if self._task:
            self._task.cancel()

    def show_only(self, indexes: Sequence[int]) -> None:
        if indexes != self.visible:
            self.visible = indexes
            self._find_place()
            self.filtered.emit()

    def reload(self) -> None:
        """Reads the image on screen again."""
        self.go(self.index)

    def close(self) -> None:
        for task in (self._task, self._listing_task):
            if task:
                task.cancel()
        self.editor = self.upcoming = None
        self._take_listing(None, Listing())
        self.listed.emit()
        self._announce(None)

    def resume(self) -> None:
        for editor in list(self.editors.values()):
            if editor.blocked:
                editor.resume()

    def record(self, name: str, done: Transaction, *, is_long: bool = False) -> None:
        """Makes an undo step of a change that did not come from an editor. A long one is undone in the background."""
        if not done or (dataset := self.dataset) is None:
            return

        def play(title: str, *, backward: bool) -> None:
            if is_long:
                self._autosave.run(title, partial(replay, dataset, done, backward))
            else:
                replay(dataset, done, backward)

        image = self.editor.source.path if self.editor and not is_long else None
        undo, redo = partial(play, "Undoing…", backward=True), partial(play, "Redoing…", backward=False)
        self.history.push(Step(name, image, undo, redo))
        self.dataset_changed.emit(Changed())

    def _go(self, indexes: Sequence[int]) -> None:
        paths, dataset = [self.images[index] for index in indexes], self.dataset
        assert dataset
        self._heading_for = indexes[0]
        self._load(lambda progress: (loading.first_readable(paths, dataset, progress), None), paths[0].name)

    def _load(self, read: Callable[[OnProgress], tuple[Loaded, Listing | None]], name: str) -> None:
        def done(result: tuple[Loaded, Listing | None]) -> None:
            loaded, listing = result
            if listing:
                self._take_listing(loaded.dataset, listing)
            self.editor = self._editor_for(loaded)
            self._find_place()
            if listing:
                self.listed.emit()
            self._announce(loaded)
            if listing:
                self._finish_listing(loaded.dataset, listing)

        if self._task:
            self._task.cancel()
        self._task = self._queues.files.submit(read, done, self.failed.emit)
        self.opening.emit(self._task, name)

    def _finish_listing(self, dataset: Dataset, listing: Listing) -> None:
        def list_all(progress: OnProgress) -> Listing:
            # Painting takes the GIL hundreds of times, and is ten times slower beside a busy thread.
            progress(Progress("load"))
            whole = loading.listed(listing.asked, listing.subfolders, dataset, progress)
            if len(whole.images) > _MOST_PATHS_COLLECTED and self._paths_frozen < _MOST_PATHS_FROZEN:
                self._paths_frozen += len(whole.images)
                gc.freeze()
            return whole

        def done(whole: Listing) -> None:
            self._take_listing(dataset, whole)
            self._find_place()
            self.listed.emit()
            self._finish_listing(dataset, whole)

        if self._listing_task:
            self._listing_task.cancel()
        if listing.is_partial:
            self._listing_task = self._queues.summaries.submit(list_all, done, self.failed.emit, first=True)
            self.opening.emit(self._listing_task, f"the rest of {listing.asked[0].name}")
        elif len(listing.asked) == 1:
            self.opened.emit(listing.asked[0])

    def _take_listing(self, dataset: Dataset | None, listing: Listing) -> None:
        if dataset is not self.dataset or any(listing.index(image) is None for image in self.history.images()):
            # Editors that still have gestures to apply keep the old history, which nothing shows.
            self.history.clear()
            self.history = History()
        if dataset:
            dataset.images = listing.images
        self.dataset, self.listing, self.visible = dataset, listing, range(len(listing.images))
        self.index, self._direction = 0, 1
        self.summaries.start(dataset, listing.places, listing.with_work)

    def _find_place(self) -> None:
        if self.editor:
            self.index = self.listing.index(self.editor.source.path) or 0
        visible, index = self.visible, self.index
        ahead = bisect_right(visible, index) if self._direction > 0 else bisect_left(visible, index) - 1
        self.upcoming = Source.of(self.images[visible[ahead]]) if 0 <= ahead < len(visible) else None

    def _editor_for(self, loaded: Loaded) -> Editor:
        key = loaded.dataset, loaded.source.path
        old = self.editors.get(key)
        if old and old.scene.annotations.size == loaded.annotations.size:
            editor = old
        else:
            editor = self.editors[key] = Editor(loaded, self._queues.clicks, self)
            editor.refused.connect(self.refused)
            self._autosave.watch(editor)
            self.editor_made.emit(editor)
            if old:
                self.history.clear()
                self._discard(old)
        editor.source, editor.photo = loaded.source, loaded.photo
        for other in self.editors.values():
            if other.dataset is self.dataset and self.listing.index(other.source.path) is not None:
                other.history = self.history
        editor.dataset.files.documents.held.add(editor.source.path)
        editor.follow_dataset()
        return editor

    def _announce(self, loaded: Loaded | None) -> None:
        self.shown.emit(loaded)
        self.resume()
        self._tidy()
        self.dataset_changed.emit(Changed())

    def _follow_dataset(self, dataset: Dataset, changed: Changed) -> None:
        for image in changed.images:
            if editor := self.editors.get((dataset, image)):
                editor.follow_dataset()
        if dataset is self.dataset:
            self.summaries.follow(changed)
            if changed.batch:
                self.record(changed.batch.name, changed.batch, is_long=True)
            self.dataset_changed.emit(changed)

    def _tidy(self) -> None:
        idle = [each for each in self.editors.values() if each is not self.editor and self._autosave.is_saved(each)]
        in_history = set(self.history.images()) if idle else set()
        for editor in idle:
            if not editor.busy:
                editor.photo = None
                if editor.history is not self.history or editor.source.path not in in_history:
                    self._discard(self.editors.pop((editor.dataset, editor.source.path)))
            elif not editor.has_edits_waiting and editor.photo and editor.photo.path:
                editor.photo = None
        # An image that is being read is held already, and has no editor yet.
        if not self.loading:
            for dataset in self._autosave.datasets.values():
                needed = (each for each in self.editors.values() if each.photo or each.busy)
                dataset.files.hold_only({each.source.path for each in needed if each.dataset is dataset})

    def _discard(self, editor: Editor) -> None:
        editor.blockSignals(True)
        editor.drop_waiting(accepted_too=True)
        editor.photo = None
        self._autosave.forget(editor)
        editor.deleteLater()
