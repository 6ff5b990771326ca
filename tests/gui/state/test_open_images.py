import gc
import os
import weakref

import pytest
from PIL import Image

from support.shapes import DISC, ON_DISC, ON_RING, RED, iou, write_shapes
from tilesam.gui.state.inference.encoder import EMBEDDINGS_KEPT


def test_the_next_image_is_encoded_ahead_and_only_once(sit_down, segmenter, folder):
    user = sit_down(folder).settle()
    assert [name for name, _ in segmenter.encoded] == ["a.png", "b.png"]
    user.press("D")
    user.settle().press("A")
    assert [name for name, _ in user.settle().state.model.segmenter.encoded] == ["a.png", "b.png", "c.png"]


def test_going_back_finds_the_selection_and_its_history(sit_down, segmenter, folder):
    user = sit_down(folder).settle()
    user.click(ON_DISC)
    user.click(ON_RING)
    user.settle().press("D", "D")
    assert user.settle().editor.photo.name == "c.png" and user.colour_at((240, 260)) == RED
    user.press("A", "A")
    user.settle().press("Ctrl+Z")
    assert iou(user.settle().selection.mask, DISC) > 0.96


def test_a_bad_file_in_a_folder_is_named_and_stepped_over(sit_down, segmenter, folder):
    (folder / "b.png").write_text("no image")
    user = sit_down(folder).settle()
    assert user.notices == ""
    user.press("D")
    assert user.settle().editor.photo.name == "c.png" and user.notices.startswith("b.png is not an image")


@pytest.mark.parametrize("content", [None, b"", b"words", b"\x89PNG\r\n\x1a\n\0\0"])
def test_a_file_that_cannot_be_opened_leaves_the_open_work(user, tmp_path, content):
    user.click(ON_DISC)
    before = user.settle().editor.scene
    if content is not None:
        (tmp_path / "bad.png").write_bytes(content)
    user.drop(tmp_path / "bad.png")
    assert user.settle().editor.scene is before and "bad.png" in user.notices


def test_an_image_that_changed_on_disk_is_encoded_again(user, photo):
    Image.open(photo).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(photo)
    user.drop(photo)
    user.settle().click((600, 220))
    assert iou(user.settle().selection.mask, DISC[:, ::-1]) > 0.96


def test_a_huge_folder_reads_only_what_is_in_view(sit_down, segmenter, tmp_path, monkeypatch):
    from tilesam.gui.panels import filmstrip

    first = write_shapes(tmp_path / "many" / "0.png")
    for number in range(1, 10_000):
        os.link(first, first.with_name(f"{number}.png")) if number < 20 else first.with_name(f"{number}.png").touch()
    read, thumbnail = [], filmstrip.thumbnail
    monkeypatch.setattr(filmstrip, "thumbnail", lambda path, side: read.append(path) or thumbnail(path, side))
    user = sit_down(first.parent).settle()
    assert user.bench.filmstrip.place.text() == "1 / 10000" and 0 < len(read) < 12


def test_only_so_many_paths_are_kept_from_the_garbage_collector(user, folder, monkeypatch):
    frozen = []
    monkeypatch.setattr(gc, "freeze", lambda: frozen.append(True))
    monkeypatch.setattr("tilesam.gui.state.loading._LISTED_AT_ONCE", 1)
    user.drop(folder)
    assert len(user.settle().state.open_images.images) == 3 and not frozen
    monkeypatch.setattr("tilesam.gui.state.open_images._MOST_PATHS_COLLECTED", 2)
    monkeypatch.setattr("tilesam.gui.state.open_images._MOST_PATHS_FROZEN", 6)
    for _ in range(3):
        user.drop(folder)
        user.settle()
    assert len(frozen) == 2


def test_photos_and_embeddings_are_let_go(sit_down, segmenter, tmp_path):
    for number in range(EMBEDDINGS_KEPT + 3):
        Image.new("RGB", (40, 30), RED).save(tmp_path / f"{number}.png")
    user = sit_down(tmp_path).settle()
    first, photos = user.editor.source, []
    gc.disable()  # Memory must not wait for a collection.
    try:
        for _ in range(EMBEDDINGS_KEPT + 2):
            photos.append(weakref.ref(user.editor.photo.rgb))
            user.click((5, 5))
            user.settle().press("D")
            user.settle()
        assert [photo for photo in photos if photo() is not None] == []
    finally:
        gc.enable()
    assert user.state.encoder.embedding(first) is None
