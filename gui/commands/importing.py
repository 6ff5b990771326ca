"""Importing labels, offering those that a data set came with, and turning boxes into masks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from tilesam.core.api.boxes import boxes_to_masks
from tilesam.core.dataset.dataset import Dataset
from tilesam.core.errors import InputError
from tilesam.core.formats.import_plan import ImportPlan, plan_import
from tilesam.core.formats.imports import run_import
from tilesam.core.formats.layout import LABEL_SUFFIXES
from tilesam.core.formats.outcome import Outcome, counted
from tilesam.core.formats.readers.label_maps import Meaning
from tilesam.core.formats.readers.map_pixels import MAP_SUFFIXES
from tilesam.gui.commands.dataset import report
from tilesam.gui.dialogs.files import ask_files, ask_folder, name_filter
from tilesam.gui.dialogs.importing import ImportDialog
from tilesam.gui.shell.actions import Actions, ActionSpec
from tilesam.gui.shell.notices import Choices
from tilesam.gui.shell.window import Window
from tilesam.gui.state.app_state import AppState
from tilesam.gui.state.tasks import Task, ignore

ACTIONS = {
    "import_labels": ActionSpec("&Import labels…", "Ctrl+I"),
    "import_folder": ActionSpec("Import a fol&der of labels…"),
    "boxes_to_masks": ActionSpec("Turn bo&xes into masks", "Ctrl+Shift+B"),
}
_OFFER = "labels"


class ImportCommands:
    def __init__(self, window: Window, state: AppState, actions: Actions) -> None:
        self._window, self._state, self._actions, self._notices = window, state, actions, window.notices
        self._search: Task | None = None
        self._conversion: Task | None = None
        self._offered_for: Dataset | None = None
        self._looks_for_boxes = self._waits_for_model = False
        actions.on(import_labels=self._ask_files, import_folder=self._ask_folder, boxes_to_masks=self._convert)
        state.open_images.listed.connect(self._withdraw_offer)
        state.open_images.opened.connect(self._look_for_labels)
        state.open_images.summaries.changed.connect(self._look_for_boxes)
        state.model.settled.connect(self._convert_if_waiting)
        state.changed.connect(self._enable)
        self._enable()

    def import_from(self, sources: list[Path]) -> None:
        """Files that leave nothing to choose are imported at once. Others are shown in a preview first."""
        if (dataset := self._state.dataset) is None:
            return

        def done(plan: ImportPlan) -> None:
            if plan.has_masks or plan.preview.boxes or any(source.is_dir() for source in sources):
                self._preview(dataset, sources, plan)
            else:
                self._import(dataset, plan, to_masks=False)

        self._notices.watch(self._plan(dataset, sources, "auto", done, self._notices.error), "Reading the labels…")

    def import_dropped(self, sources: list[Path]) -> None:
        """A folder called `masks` that fits none of the open images is opened as images."""
        if (dataset := self._state.dataset) is None or not all(source.is_dir() for source in sources):
            self.import_from(sources)
            return

        def failed(error: Exception) -> None:
            is_pictures = any(path.suffix.lower() in MAP_SUFFIXES for path in islice(sources[0].rglob("*"), 100))
            if isinstance(error, InputError) and is_pictures:
                self._state.open_images.open(sources)
            else:
                self._notices.error(error)

        task = self._plan(dataset, sources, "auto", partial(self._preview, dataset, sources), failed)
        self._notices.watch(task, "Reading the labels…")

    def _plan(
        self,
        dataset: Dataset,
        sources: list[Path],
        meaning: Meaning,
        done: Callable[[ImportPlan], object],
        failed: Callable[[Exception], object],
    ) -> Task:
        queue = self._state.queues.writing if sources else self._state.queues.label_search
        return queue.submit(partial(plan_import, sources, dataset.root, dataset.images, meaning), done, failed)

    def _look_for_labels(self, opened: Path) -> None:
        """A data set that has saved work has had its labels offered already."""
        dataset = self._state.dataset
        if dataset is None or opened != dataset.root or self._state.video:
            return
        self._offered_for, self._looks_for_boxes = dataset, bool(self._state.open_images.finished)
        self._look_for_boxes()

        def offer(plan: ImportPlan) -> None:
            if plan.matched:
                share = f"{len(plan.matched):,} of {counted(plan.images, 'image')}"
                text = f"Found labels for {share}: {', '.join(plan.formats)}."
                self._notices.say(text, "info", {"Import…": partial(self._preview, dataset, [], plan)}, topic=_OFFER)

        if not self._state.open_images.finished:
            self._search = self._plan(dataset, [], "auto", offer, ignore)

    def _look_for_boxes(self) -> None:
        """Once after opening, so that a conversion that was stopped is easy to resume."""
        summaries = self._state.open_images.summaries
        if self._looks_for_boxes and summaries.of and len(summaries.of) == len(summaries.labelled):
            self._looks_for_boxes = False
            self._offer_masks(sum(summary.boxes for summary in summaries.of.values()))

    def _offer_masks(self, boxes: int) -> None:
        if boxes:
            text = f"This data set has {counted(boxes, 'box')} with no mask."
            self._notices.say(text, "info", {"Turn into masks": self._convert}, topic=_OFFER)

    def _withdraw_offer(self) -> None:
        if self._state.dataset is not self._offered_for:
            self._looks_for_boxes = self._waits_for_model = False
            self._notices.dismiss(_OFFER)
            if self._search:
                self._search.cancel()

    def _preview(self, dataset: Dataset, sources: list[Path], plan: ImportPlan) -> None:
        dialog = ImportDialog(self._window, plan)
        tasks: list[Task] = []

        def stop() -> None:
            while tasks:
                tasks.pop().cancel()

        def read_again(meaning: Meaning) -> None:
            stop()
            tasks.append(
                self._plan(
                    dataset, sources, meaning, dialog.show_plan, lambda error: dialog.heading.setText(str(error))
                )
            )

        def start() -> None:
            # The summary need not repeat what the preview has said.
            self._import(dataset, replace(dialog.plan, notes=[]), to_masks=dialog.to_masks.isChecked())

        dialog.meaning_changed.connect(read_again)
        dialog.finished.connect(stop)
        dialog.accepted.connect(start)
        dialog.open()

    def _import(self, dataset: Dataset, plan: ImportPlan, *, to_masks: bool) -> None:
        def done(outcome: Outcome) -> None:
            report(self._window, outcome)
            if dataset is not self._state.dataset:
                return
            if to_masks:
                self._convert()
            else:
                self._offered_for = dataset
                self._offer_masks(outcome.boxes)

        self._notices.dismiss(_OFFER)
        work = lambda progress: run_import(plan, dataset, rectangles_are_boxes=to_masks, progress=progress)  # noqa: E731
        self._notices.watch(self._state.queues.writing.submit(work, done, self._notices.error), "Importing…")

    def _convert(self) -> None:
        dataset, segmenter = self._state.dataset, self._state.model.segmenter
        if dataset is None or (self._conversion and not self._conversion.finished):
            return
        self._notices.dismiss(_OFFER)
        if segmenter is None:
            self._waits_for_model = True
            self._state.need_embedding()
            return

        def done(outcome: Outcome) -> None:
            review: Choices = {"Review": lambda: self._actions["review"].setChecked(True)} if outcome.objects else {}
            report(self._window, outcome, review)

        work = lambda progress: boxes_to_masks(dataset, segmenter, progress=progress)  # noqa: E731
        self._conversion = self._state.queues.jobs.submit(work, done, self._notices.error)
        self._notices.watch(self._conversion, "Turning boxes into masks…")

    def _convert_if_waiting(self) -> None:
        waited, self._waits_for_model = self._waits_for_model, False
        if waited and self._state.model.segmenter:
            self._convert()

    def _ask_files(self) -> None:
        kinds = name_filter("Labels and masks", [*LABEL_SUFFIXES, *MAP_SUFFIXES])
        ask_files(self._window, "Import labels", self._window.preferences.folder, kinds, self.import_from)

    def _ask_folder(self) -> None:
        ask_folder(
            self._window, "Import labels", self._window.preferences.folder, lambda path: self.import_from([path])
        )

    def _enable(self) -> None:
        editor = self._state.editor
        self._actions.enable("import_labels import_folder", editor and editor.photo and editor.photo.path)
        self._actions.enable("boxes_to_masks", editor and self._state.open_images.finished)
