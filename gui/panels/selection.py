"""The bar under the photo: what to do next, the candidate masks, and what can be done with the selection."""

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QIcon, QImage, QPainter, QPixmap, QResizeEvent
from PySide6.QtWidgets import QButtonGroup, QFrame, QMenu, QToolButton

from tilesam.core.sam.prediction import Prediction
from tilesam.gui import theme
from tilesam.gui.actions import CLEAN_UP, Actions
from tilesam.gui.canvas.pictures import Pyramid, checkerboard, premultiplied, to_qimage
from tilesam.gui.canvas.viewport import Patch
from tilesam.gui.state import gestures
from tilesam.gui.state.editor import Editor
from tilesam.gui.state.loading import Loaded
from tilesam.gui.state.session import Session
from tilesam.gui.widgets import ElidedLabel, action_button, button, frame, row, tooltip, without_mnemonic

_THUMBNAIL = QSize(52, 42)
_NAMES = ("Part", "Object", "Whole")
_ROOMY_CHARACTERS = 115


def cut_out_thumbnail(candidate: Prediction, pyramid: Pyramid, room: QSize) -> QImage:
    x0, y0, x1, y1 = region = candidate.bounds or (0, 0, *pyramid.size)
    size = QSize(x1 - x0, y1 - y0).scaled(room, Qt.AspectRatioMode.KeepAspectRatio).expandedTo(QSize(1, 1))
    patch = Patch(region, (size.width(), size.height()))
    alpha = np.clip(128 + 96 * candidate.render(region, patch.size), 0, 255).astype(np.uint8)
    return to_qimage(premultiplied(np.dstack((pyramid.pixels(patch), alpha))))


class Candidates(QFrame):
    """The three masks that one click may mean."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._pyramid: Pyramid | None = None
        self._shown: tuple[Prediction, ...] = ()
        self.buttons = [self._make_button(name) for name in _NAMES]
        group = QButtonGroup(self)
        for index, each in enumerate(self.buttons):
            group.addButton(each, index)
        group.idClicked.connect(lambda index: session.do(gestures.choose(index)))
        self.setLayout(row(*self.buttons, spacing=4))
        session.library.shown.connect(self._follow_image)
        session.changed.connect(self._refresh)

    def _make_button(self, name: str) -> QToolButton:
        widget = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        widget.setProperty("kind", "candidate")
        widget.setCheckable(True)
        widget.setIconSize(_THUMBNAIL)
        widget.setAccessibleName(name)
        return widget

    def set_compact(self, compact: bool) -> None:
        style = Qt.ToolButtonStyle.ToolButtonIconOnly if compact else Qt.ToolButtonStyle.ToolButtonTextBesideIcon
        for each in self.buttons:
            each.setToolButtonStyle(style)

    def _follow_image(self, loaded: Loaded | None) -> None:
        self._pyramid = loaded.pyramid if loaded else None

    def _refresh(self) -> None:
        scene = self._session.editor.scene if self._session.editor else None
        selection = scene.selection if scene and not scene.found else None
        candidates = selection.candidates if selection and len(selection.candidates) > 1 else ()
        self.setVisible(bool(candidates))
        for index, (each, name) in enumerate(zip(self.buttons, _NAMES, strict=True)):
            each.setVisible(index < len(candidates))
            if selection and index < len(candidates):
                score = f"{min(max(candidates[index].score, 0), 1):.0%}"
                each.setText(f"{name}\n{score}")
                each.setToolTip(tooltip(f"{name}: the model scores this mask {score}  (Tab for the next)"))
                each.setChecked(candidates[index] is selection.chosen)
        if candidates != self._shown and (pyramid := self._pyramid):
            self._shown = candidates
            room = (_THUMBNAIL - QSize(4, 4)) * self.devicePixelRatioF()
            self._show_thumbnails([QImage()] * len(candidates))
            self._session.lanes.painting.submit(
                lambda _: [cut_out_thumbnail(each, pyramid, room) for each in candidates],
                self._show_thumbnails,
                key=self,
            )

    def _show_thumbnails(self, thumbnails: list[QImage]) -> None:
        for each, thumbnail in zip(self.buttons, thumbnails, strict=False):
            pixmap = QPixmap(_THUMBNAIL * self.devicePixelRatioF())
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(checkerboard(theme.colours() is theme.DARK))
                painter.drawRoundedRect(QRectF(pixmap.rect()), pixmap.height() / 9, pixmap.height() / 9)
                painter.drawImage(pixmap.rect().center() - thumbnail.rect().center(), thumbnail)
            each.setIcon(QIcon(pixmap))


class SelectionBar(QFrame):
    def __init__(self, session: Session, actions: Actions) -> None:
        super().__init__()
        self.setProperty("kind", "bar")
        self.setFixedHeight(62)
        self._session, self._actions = session, actions
        self.candidates = Candidates(session)
        self.hint = ElidedLabel(kind="dim")
        self._touch_up = button("Touch up", lambda: None)
        self._touch_up.setToolTip(tooltip("Fill holes, remove specks, grow or shrink"))
        self._touch_up.setMenu(actions.fill(QMenu(self), CLEAN_UP))
        self._keep_all = action_button(actions["keep_all"])
        self._clear = action_button(actions["cancel"])
        self.accept = action_button(actions["accept"], "primary")
        self._buttons = frame("", row(self._touch_up, self._keep_all, self._clear, self.accept, spacing=6))
        content = row(self.candidates, self.hint, self._buttons, spacing=12)
        content.setStretchFactor(self.hint, 1)
        content.setContentsMargins(12, 0, 12, 0)
        self.setLayout(content)
        # The bar's own width must never push the window wider as buttons come and go.
        self.setMinimumWidth(1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()

    def refresh(self) -> None:
        editor = self._session.editor
        if editor is None:
            return
        selection, found = editor.scene.selection, editor.scene.found
        refining = bool(selection and selection.object_id)
        self.hint.setText(self._hint(editor))
        self._buttons.setVisible(bool(selection or found or editor.busy))
        compact = self.width() < _ROOMY_CHARACTERS * self.fontMetrics().averageCharWidth()
        self.candidates.set_compact(compact)
        self._touch_up.setVisible(not found and not (compact and selection and len(selection.candidates) > 1))
        self._keep_all.setVisible(bool(found))
        self._clear.setText("Cancel" if found or refining else "Clear")
        self.accept.setVisible(self._actions["labelling"].isChecked() or bool(found))
        if found:
            self._keep_all.setText("Keep none" if len(found.kept) == len(found.masks) else "Keep all")
            self.accept.setText(f"Add {len(found.kept)}" if found.kept else "Add")
        elif refining:
            self.accept.setText("Update object")
        else:
            active = self._session.classes.active
            name = self.fontMetrics().elidedText(active.name, Qt.TextElideMode.ElideRight, 110) if active else "object"
            self.accept.setText(without_mnemonic(f"Add {name}"))

    def _hint(self, editor: Editor) -> str:
        selection, found = editor.scene.selection, editor.scene.found
        if found:
            return f"Found {len(found.masks)}. Click those that you want to keep."
        if editor.blocked:
            return "Your clicks are kept. The mask follows as soon as the photo has been read."
        if self._actions["brush_tool"].isChecked():
            return "Paint over what is missing. [ and ] set the size."
        if self._actions["eraser_tool"].isChecked():
            return "Paint over what does not belong. [ and ] set the size."
        if selection and len(selection.candidates) > 1:
            labelling = self._actions["labelling"].isChecked()
            return "" if labelling else "Tab tries the next. Click to add more, right click to take away."
        if selection:
            return "Click to add more, right click to take away."
        if editor.picked:
            return "R refines it, a number sets its class, and Delete removes it."
        if editor.scene.work.objects:
            return "Click the next object, or Ctrl+click one to pick it."
        return "Click an object, or drag a box around it."
