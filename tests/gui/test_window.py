import base64
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, Qt, QUrl
from PySide6.QtGui import QAction, QDesktopServices, QImage
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QLabel, QLineEdit, QSlider

from support.shapes import ON_DISC, shapes, write_shapes
from tilesam.core.logs import log_file
from tilesam.gui.dialogs.help import About, ShortcutSheet
from tilesam.gui.widgets import theme


def test_the_frame_needs_no_heavy_library():
    script = (
        "import sys, tilesam.gui.app.launch; print(*{'numpy', 'cv2', 'PIL', 'onnx', 'qtawesome'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_a_drop_copies_and_never_moves_whatever_the_name(sit_down, segmenter, tmp_path):
    name = "100% [x] &b;.PNG" if sys.platform == "win32" else "100% [*] <b>.PNG"
    path = write_shapes(tmp_path / "照片 #1" / name)
    user = sit_down()
    assert user.drop(path).dropAction() == Qt.DropAction.CopyAction
    assert user.settle().editor.photo.path == path
    assert user.window.windowHandle().title() == f"{name} — TileSAM"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows names that are not text")
def test_a_name_in_an_old_encoding(sit_down, segmenter, folder):
    path = (folder / "a.png").rename(folder / os.fsdecode(b"a caf\xe9.png"))
    user = sit_down(folder).settle()
    user.click(ON_DISC)
    user.press("Return")
    assert user.settle().notices == "" and Path(f"{path}.tilesam.json").exists()


@pytest.mark.parametrize("kind", ["bytes", "named bytes", "bitmap", "data address"])
def test_an_image_from_a_browser(sit_down, segmenter, photo, kind):
    mime = QMimeData()
    mime.setUrls([QUrl("https://example.invalid/shapes.png")])
    if kind == "bytes":
        mime.setData("image/png", photo.read_bytes())
    elif kind == "named bytes":
        mime.setData('application/octet-stream;name="shapes.png"', photo.read_bytes())
    elif kind == "bitmap":
        mime.setImageData(QImage(str(photo)))
    else:
        mime.setUrls([QUrl(f"data:image/png;base64,{base64.b64encode(photo.read_bytes()).decode()}")])
    user = sit_down()
    user.drop(mime=mime)
    assert np.array_equal(user.settle().editor.photo.rgb, shapes())


def test_a_bare_link_or_an_empty_clipboard_is_explained(user):
    mime = QMimeData()
    mime.setUrls([QUrl("https://example.invalid/shapes.png")])
    user.drop(mime=mime)
    user.press("Ctrl+V")
    assert "Copy Image" in user.notices and "no image" in user.notices and user.editor.photo.name == "shapes.png"


def test_dropping_all_of_a_folder_passes_over_its_saved_work(sit_down, segmenter, folder):
    user = sit_down(folder).settle()
    user.add_class("disc")
    user.click(ON_DISC)
    user.press("Return")
    user.settle().drop(*sorted(folder.iterdir()))
    assert [path.name for path in user.settle().state.open_images.images] == ["a.png", "b.png", "c.png"]


def test_recent_files_the_layout_and_choices_are_remembered(user, sit_down, photo):
    user.press("Ctrl+D")
    user.actions["hover"].trigger()
    user.press("Ctrl+L", "O", "]", "]")
    brush = user.bench.toolbar.brush_size.value()
    next(each for each in user.window.findChildren(QAction) if each.text() == "&Dark").trigger()
    user.settle().window.close()
    theme.apply("light")
    again = sit_down()
    assert theme.colours() is theme.DARK and again.bench.status.panel.isVisible()
    assert not again.actions["hover"].isChecked() and again.actions["avoid_others"].isChecked()
    assert again.bench.toolbar.brush_size.value() == brush == 21
    next(each for each in again.window.welcome.findChildren(QAbstractButton) if each.text() == photo.name).click()
    assert again.settle().editor.photo.path == photo


def test_damaged_preferences_are_the_defaults(sit_down, segmenter, settings_file):
    settings_file.write_text("[General]\nrecent=[3]\nmodel=7\ngeometry=\\x00\nhover_preview=maybe\n")
    user = sit_down()
    assert user.actions["hover"].isChecked() and user.window.preferences.recent == []


def test_with_everything_open_it_fits_a_small_screen_is_named_and_shows_names_as_text(sit_down, segmenter, folder):
    user = sit_down(folder).settle()
    user.add_class("<h1>R&D</h1>" * 10)
    user.click(ON_DISC)
    user.press("Ctrl+D", "B")
    window, bar = user.settle().window, user.bench.selection_bar
    assert window.minimumSizeHint().width() <= 1280 and window.minimumSizeHint().height() <= 640
    assert bar.layout().minimumSize().width() <= bar.width() and bar.accept.text().startswith("Add <h1>R&&D")
    for kind in (QAbstractButton, QAbstractItemView, QLineEdit, QSlider):
        visible = [each for each in window.findChildren(kind) if each.isVisible()]
        assert [each for each in visible if not each.accessibleName() and not getattr(each, "text", str)()] == []
    assert {each.textFormat() for each in window.findChildren(QLabel)} == {Qt.TextFormat.PlainText}
    classes = user.bench.labels.classes.list.model()
    assert "&lt;h1&gt;R&amp;D" in classes.index(0).data(Qt.ItemDataRole.ToolTipRole)


def test_help(user, monkeypatch):
    keys = [key.toString() for action in user.window.actions() for key in action.shortcuts()]
    assert len(keys) == len(set(keys))
    user.press("F1")
    assert "Ctrl+Shift+S" in [each.text() for each in user.dialog(ShortcutSheet).findChildren(QLabel)]
    user.actions["about"].trigger()
    assert "MobileSAM" in user.dialog(About).credits.toPlainText()
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toLocalFile()) or True)
    user.actions["log"].trigger()
    assert opened == [log_file().as_posix()]
