import gc
import shutil
import sys
import weakref
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from support.pictures import SIZE, mark, marked, rectangle
from tilesam.core import Cancelled, Dataset, InputError
from tilesam.core.dataset import store

A, B, C = (rectangle(x, 2, x + 5, 9) for x in (0, 10, 20))

pytestmark = pytest.mark.usefixtures("private_data_folder")


def copies(image, *names):
    paths = [image.parent / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(image, path)
    return paths


def test_the_example_of_the_manual(image, monkeypatch):
    monkeypatch.chdir(image.parents[1])
    with Dataset("photos") as data:
        data.add("photo.jpg", A.to_array(), "cat", score=0.7, reviewed=False)
        data.add("photos/photo.jpg", B.to_array() * 255, "dog", score=0.2, reviewed=False)
        assert [(path, item.score) for path, item in data.unreviewed()] == [(image, 0.2), (image, 0.7)]
        for path, item in data.unreviewed():
            (data.accept if item.score > 0.5 else data.reject)(path, item.id)
    data = Dataset("photos")
    assert marked(image) == [("cat", A)] and list(data.unreviewed()) == []
    assert data.counts().objects == {"cat": {"none": 1}, "dog": {}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data.add("photo.jpg", np.ones((5, 5)), "cat"), "5×5 pixels, but its image is 64×48"),
        (lambda data: data.add("photo.jpg", np.zeros((48, 64)), "cat"), "empty"),
        (lambda data: data.add("photo.jpg", np.ones((48, 64, 3))), "height and width"),
        (lambda data: data.add("gone.jpg", A), "does not exist"),
        (lambda data: data.edit("photo.jpg", lambda old: replace(old, objects=old.add(A).objects * 2)), "same id"),
        (lambda data: data.edit("photo.jpg", lambda old: old.add(A, 7)), "no class with the id 7"),
        (lambda data: data.set_splits({"photo.jpg": "dev"}), "train, val or test"),
        (lambda data: Dataset(data.root / "gone"), "no folder"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(image, change, cause):
    with Dataset(image.parent) as data, pytest.raises(InputError, match=cause):
        change(data)
    assert list(image.parent.iterdir()) == [image]


def test_undo_restores_the_order_and_can_be_undone(image):
    mark(image, ("cat", A), ("cat", B), ("cat", C))
    with Dataset(image) as data:
        removed = data.remove(image, 2)
        data.add(image, rectangle(0, 20, 5, 25))
        restored = data.revert(removed)
        assert [item.id for item in data.annotations(image).objects] == [1, 2, 3, 4]
        data.revert(restored)
    assert len(marked(image)) == 3


def test_a_copy_of_an_object_is_another_object(image):
    mark(image, ("cat", A))
    with Dataset(image) as data:
        data.edit(image, lambda old: replace(old, objects=(replace(old.objects[0], id=2, mask=B), *old.objects)))
        data.reject(image, 2)
    assert marked(image) == [("cat", A)]


def test_a_long_batch_holds_few_masks_and_is_undone_whole(image):
    images, masks = copies(image, *(f"{number}.jpg" for number in range(200))), []
    data = Dataset(image.parent)
    with data.batch() as done:
        for path in images:
            masks.append(weakref.ref(mask := rectangle(1, 1, 9, 9)))
            data.add(path, mask, "cat")
    gc.collect()
    assert sum(mask() is not None for mask in masks) < 90 and Dataset(image.parent).counts().images.total() == 200
    data.revert(done)
    data.flush()
    assert not list(image.parent.glob("*.tilesam.json")) and not Dataset(image).classes


def test_a_cancelled_batch_has_saved_what_it_did(image):
    data = Dataset(image)
    with pytest.raises(Cancelled), data.batch():
        data.add(image, A)
        raise Cancelled
    assert marked(image) == [(None, A)]


def test_saving_an_edit_reads_and_writes_only_its_own_file(image, monkeypatch):
    for path in (image, *copies(image, "a.jpg", "b.jpg")):
        mark(path, ("cat", A))
    data, touched = Dataset(image.parent), set()
    for name in ("read_json_bytes", "write_bytes"):
        real = getattr(store, name)
        monkeypatch.setattr(store, name, lambda path, *rest, real=real: touched.add(path.name) or real(path, *rest))
    monkeypatch.setattr("os.listdir", None)
    data.add(image, B, "cat")
    data.flush()
    assert touched == {"photo.jpg.tilesam.json"}


def test_subfolders_that_were_labelled_apart_get_one_list_and_one_numbering(image):
    train, val = copies(image, "set/train/1.jpg", "set/val/1.jpg")
    mark(train, ("cat", A), ("dog", B))
    mark(val, ("dog", A), ("cat", B), ("fox", C))
    with Dataset(image.parent / "set") as data:
        assert [(each.id, each.name) for each in data.classes] == [(1, "cat"), (2, "dog"), (3, "fox")]
        assert [item.class_id for item in data.annotations("val/1.jpg").objects] == [2, 1, 3]
    with Dataset(image.parent / "set") as data:
        data.edit_classes(lambda classes: classes.rename(1, "lynx"))
    assert [each.name for each in Dataset(image.parent / "set").classes] == ["lynx", "dog", "fox"]
    assert marked(val) == [("dog", A), ("lynx", B), ("fox", C)]


def test_subfolders_are_searched_when_asked_or_needed_and_hold_no_masks_or_exports(image):
    kept = ["images/train/2.jpg", "images/train/10.jpg", "images/val/a.png", "with_mask/face.jpg"]
    passed_over = [
        "masks/a.png",
        "SegmentationClass/a.png",
        "val_labels/x/a.png",
        "export-yolo/images/a.jpg",
        ".git/a.png",
    ]
    copies(image, *kept, *passed_over)
    if sys.platform != "win32":  # Windows may allow no links.
        (image.parent / "images" / "val" / "loop").symlink_to(image.parent)
    assert Dataset(image.parent).images == [image]
    data = Dataset(image.parent, subfolders=True)
    assert list(map(data.name, data.images)) == ["photo.jpg", *kept]
    image.unlink()
    assert Dataset(image.parent).images == data.images[1:]


def turn(image, orientation):
    """As a photo viewer does: only the EXIF changes."""
    exif = Image.Exif()
    exif[0x0112] = orientation
    segment, content = exif.tobytes(), image.read_bytes()
    image.write_bytes(content[:2] + b"\xff\xe1" + (len(segment) + 2).to_bytes(2) + segment + content[2:])


def test_renamed_replaced_turned_and_missing_images_are_each_named(image):
    renamed, replaced, turned, gone, rated = copies(image, "a.jpg", "b.jpg", "c.jpg", "d.jpg", "e.jpg")
    Image.new("RGB", SIZE, "red").save(renamed)
    with Dataset(image.parent) as data:
        for path in (renamed, replaced, turned, gone, rated):
            data.add(path, A, "cat")
        data.set_splits({renamed: "val"})
    image.unlink()
    new = renamed.rename(renamed.with_name("new.jpg"))
    Image.new("RGB", SIZE, "blue").save(replaced)
    turn(turned, 6)
    turn(rated, 1)
    gone.unlink()
    data = Dataset(image.parent)
    assert data.warnings() == [
        "a.jpg seems to have been renamed to new.jpg, and its labels stayed behind.",
        "d.jpg is gone, so its labels are left out.",
        "b.jpg has changed since it was labelled, so its masks may not fit.",
        "c.jpg was turned after it was labelled, and its masks were not.",
    ]
    assert data.reattach() == [new, turned] and len(data.warnings()) == 2
    assert marked(new) == [("cat", A)] and Dataset(image.parent).split(new) == "val"
    assert np.array_equal(marked(turned, SIZE[::-1])[0][1].to_array(), np.rot90(A.to_array(), -1))


def test_editing_a_replaced_image_does_not_end_its_warning(image):
    mark(image, ("cat", A))
    Image.new("RGB", SIZE, "blue").save(image)
    with Dataset(image) as data:
        data.add(image, B)
    assert "has changed" in Dataset(image).warnings()[0]
