"""Review by one key each: accept, reject, and go on. A class's number accepts the object as that class."""

from PySide6.QtCore import QPointF, QRectF

from tilesam.core.annotations.objects import MaskObject
from tilesam.core.dataset.review import accepted, rejected
from tilesam.gui.canvas.view import Canvas
from tilesam.gui.shell.actions import Actions, ActionSpec
from tilesam.gui.shell.window import Window
from tilesam.gui.state.app_state import AppState
from tilesam.gui.state.gestures import Edit, after_update
from tilesam.gui.state.review import Review, Verdict, judge

ACTIONS = {
    "review": ActionSpec("&Review", "Ctrl+R", "ph.checks", checkable=True),
    "review_accept": ActionSpec("&Accept", "Y"),
    "review_accept_all": ActionSpec("Accept all on this &image", "Shift+Y"),
    "review_reject": ActionSpec("Re&ject", "X"),
    "review_next": ActionSpec("&Next to review", ".", repeats=True),
    "review_previous": ActionSpec("&Previous to review", ",", repeats=True),
}


class ReviewCommands:
    def __init__(self, window: Window, state: AppState, actions: Actions, canvas: Canvas) -> None:
        self._state, self._actions, self._canvas, self._notices = state, actions, canvas, window.notices
        self.review = review = Review(state, state)
        actions.on(
            review_accept=lambda: self._judge("Accept in review", accepted),
            review_accept_all=self._accept_all,
            review_reject=lambda: self._judge("Reject", rejected),
            review_next=lambda: review.step(1),
            review_previous=lambda: review.step(-1),
        )
        actions["review"].toggled.connect(self._switch)
        review.arrived.connect(self._show)
        review.finished.connect(self._finish)
        state.open_images.listed.connect(lambda: actions["review"].setChecked(False))
        state.changed.connect(self._enable)
        self._enable()

    def _switch(self, on: bool) -> None:
        if on:
            self._actions["labelling"].setChecked(True)
            self._canvas.setFocus()
            self.review.start()
        else:
            self.review.stop()
            self._canvas.fit()
        self._enable()

    def _finish(self) -> None:
        self._actions["review"].setChecked(False)
        is_filtered = self._state.open_images.summaries.unreviewed
        self._notices.say(f"Everything{' that the filter shows' if is_filtered else ''} is reviewed.", "done")

    def _show(self, item: MaskObject) -> None:
        if editor := self._state.editor:
            editor.pick([item.id])
            self._canvas.frame(QRectF(QPointF(*item.mask.box[:2]), QPointF(*item.mask.box[2:])))

    def _judge(self, name: str, verdict: Verdict) -> None:
        """Only what is on screen is judged, so a key pressed while the next image is being read does nothing."""
        editor = self._state.editor
        if editor and not self._state.open_images.loading:
            picked = {item.key for item in editor.scene.annotations.objects if item.id in editor.picked}
            if keys := picked or ({self.review.item.key} if self.review.item else None):
                self._do(judge(name, verdict, keys), keeps_changes=verdict is accepted)

    def _accept_all(self) -> None:
        if (editor := self._state.editor) and not self._state.open_images.loading:
            keys = {item.key for item in editor.scene.annotations.objects}
            self._do(judge("Accept all", accepted, keys), keeps_changes=True)

    def _do(self, edit: Edit, *, keeps_changes: bool) -> None:
        """An object that is being refined is accepted as it is on screen, and not as it was."""
        editor = self._state.editor
        is_refining = editor and (editor.busy or editor.scene.selection)
        self._state.do(after_update(edit) if keeps_changes and is_refining else edit)

    def _enable(self) -> None:
        actions, editor, active = self._actions, self._state.editor, self.review.active
        waiting = [item.id for item in editor.scene.annotations.objects if not item.reviewed] if editor else []
        unreviewed = self._state.open_images.summaries.unreviewed or waiting
        actions.enable("review", active or (unreviewed and not self._state.video))
        actions.enable("review_accept review_reject", active or (editor and not editor.picked.isdisjoint(waiting)))
        actions.enable("review_accept_all", waiting)
        actions.enable("review_next review_previous", active)
