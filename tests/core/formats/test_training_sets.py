"""Exports that a trainer reads as they are, and COCO's round trip."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import yaml
from pycocotools import mask as coco_mask

from support.label_files import PHOTO, A, B, C, annotation, coco, labelled, paint, write_files, yolo_box, yolo_outline
from support.pictures import mark, rectangle, ring_and_island
from tilesam.core import Cancelled, Dataset, Display, InputError, export_labels, import_labels, open_image
from tilesam.core.annotations.masks import Mask

pytestmark = pytest.mark.usefixtures("private_data_folder")

RING = Mask.from_array(ring_and_island())
TRIANGLE = {"segmentation": [[5.25, 5, 30.1, 5.5, 30, 30.75]], "area": 312.5, "bbox": [5.25, 5, 24.85, 25.75]}
CROWD = {"size": [48, 64], "counts": [96, 48, 2928]}
GIVEN = {
    "info": {"year": 2017},
    "licenses": [{"id": 3, "name": "CC BY"}],
    "categories": [
        {"id": 0, "name": "crane", "supercategory": "bird", "keypoints": ["beak"]},
        {"id": 1, "name": "crane", "supercategory": "machine"},
        {"id": 100_000, "name": "car", "supercategory": ""},
    ],
    "images": [
        {"id": 41, "file_name": "a.png", "width": 64, "height": 48, "license": 3},
        {"id": 7, "file_name": "nothing.png", "width": 64, "height": 48},
    ],
    "annotations": [
        {"id": 9, "image_id": 41, "category_id": 0, "iscrowd": 0, "score": 0.3, "keypoints": [9, 9, 2], **TRIANGLE},
        {
            "id": 2**40,
            "image_id": 41,
            "category_id": 100_000,
            "iscrowd": 1,
            "segmentation": CROWD,
            "area": 48,
            "bbox": [2, 0, 1, 48],
        },
    ],
}


def exported(folder, **options):
    export_labels(folder, "coco", **options)
    return json.loads((folder / "export-coco/annotations.json").read_text())


def files_under(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


@pytest.fixture
def given(tmp_path):
    folder = write_files(
        tmp_path / "set", {"a.png": PHOTO, "nothing.png": PHOTO, "unseen.png": PHOTO, "in.json": GIVEN}
    )
    import_labels(folder)
    return folder


@pytest.fixture
def ten(tmp_path):
    """Ten images with a cat each."""
    folder = write_files(tmp_path / "ten", {f"{number}.png": PHOTO for number in range(10)})
    with Dataset(folder) as data:
        for image in data.images:
            data.add(image, rectangle(*A), "cat")
    return folder


def test_coco_comes_back_as_it_was(given):
    assert exported(given, polygons=True) == GIVEN
    shapes = ("segmentation", "area", "bbox")
    for ours, theirs in zip(exported(given)["annotations"], GIVEN["annotations"], strict=True):
        assert {key: ours[key] for key in ours if key not in shapes} == {
            key: theirs[key] for key in theirs if key not in shapes
        }
        assert ours["area"] == coco_mask.area(ours["segmentation"])


def test_a_class_that_was_there_keeps_its_id_and_takes_the_categorys_fields(tmp_path):
    write_files(tmp_path, {"a.png": PHOTO, "in.json": coco({"a.png": [annotation(5, A)]}, [(5, "cat", "pet")])})
    mark(tmp_path / "a.png", ("cat", RING))
    assert "another number" in import_labels(tmp_path).notes[0]
    assert exported(tmp_path)["categories"] == [{"id": 1, "name": "cat", "supercategory": "pet"}]


def test_edits_show_in_coco_and_new_ids_meet_no_imported_one(given):
    with Dataset(given) as data:
        data.edit("a.png", lambda work: work.put(work.objects[0].with_mask(rectangle(*B))))
        data.edit_classes(lambda classes: classes.rename(1, "heron"))
        data.add("unseen.png", RING, "bus")
    content = exported(given, polygons=True)
    assert [(each["id"], each["name"]) for each in content["categories"]] == [
        (0, "heron"),
        (1, "crane"),
        (100_000, "car"),
        (4, "bus"),
    ]
    assert [each["id"] for each in content["images"]] == [41, 7, 42]
    edited, _, new = content["annotations"]
    assert (edited["id"], edited["area"], edited["bbox"], new["id"]) == (9, 288, [35, 21, 16, 18], 2**40 + 1)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_polygons_are_filled_as_torchvision_does_to_the_very_pixels(image):
    masks = [RING, rectangle(3, 3, 4, 4), rectangle(0, 0, 64, 48)]
    mark(image, *(("cat", mask) for mask in masks))
    for mask, each in zip(masks, exported(image.parent, polygons=True)["annotations"], strict=True):
        pixels = coco_mask.decode(coco_mask.frPyObjects(each["segmentation"], 48, 64)).any(axis=2)
        assert np.array_equal(pixels, mask.to_array())


@pytest.mark.parametrize("name", ["coco", "yolo", "labelme", "class-png", "instance-png", "instance-tiff"])
def test_subfolders_with_the_same_names_go_out_and_in_again(tmp_path, name):
    photos = {f"images/{folder}/0.png": PHOTO for folder in ("train/left", "train/right", "val")}
    folder, fresh = write_files(tmp_path / "set", photos), write_files(tmp_path / "fresh", photos)
    with Dataset(folder) as data:
        for image, label, box in zip(data.images, ("cat", "dog", "cat"), (A, B, C), strict=True):
            data.add(image, rectangle(*box), label)
    assert export_labels(folder, name).splits == {"train": 2, "val": 1}
    assert Dataset(folder).images == data.images
    if name == "yolo":
        import_labels(folder / "export-yolo")
        assert list(labelled(folder / "export-yolo").values()) == list(labelled(folder).values())
    else:
        assert import_labels(fresh, folder / f"export-{name}").problems == []
        assert labelled(fresh) == labelled(folder)


def test_yolo_holds_images_out_and_keeps_them_there(ten):
    def lists():
        content = yaml.safe_load((ten / "export-yolo/data.yaml").read_text())
        return [set((ten / "export-yolo" / content[split]).read_text().split()) for split in ("train", "val")]

    assert "(8 train, 2 val)" in export_labels(ten, "yolo").summary
    train, val = lists()
    assert train | val == {f"./images/{number}.png" for number in range(10)} and len(val) == 2
    write_files(ten, {f"new{number}.png": PHOTO for number in range(5)})
    for number in range(5):
        mark(ten / f"new{number}.png", ("cat", RING))
    export_labels(ten, "yolo")
    assert train < lists()[0] and val < lists()[1]


def test_yolo_leaves_nothing_stale_when_splits_and_labels_change(ten):
    out = ten / "export-yolo"
    export_labels(ten, "yolo")
    (out / "labels/0.txt").write_text("edited")
    (ten / "1.png.tilesam.json").unlink()
    for name in ("2.png", "2.png.tilesam.json"):
        (ten / name).unlink()
    export_labels(ten, "yolo", split="50,25,25")
    data = Dataset(ten)
    stems = [f"{data.split(f'{number}.png')}/{number}" for number in (0, *range(3, 10))]
    expected = [name for stem in stems for name in (f"images/{stem}.png", f"labels/{stem}.txt")]
    assert files_under(out) == sorted([*expected, "data.yaml", "labels/0.txt.1.bak"])
    content = yaml.safe_load((out / "data.yaml").read_text())
    assert [len(files_under(out / content[split])) for split in ("train", "val", "test")] == [4, 2, 2]


def test_other_formats_list_their_splits_and_name_what_is_stale(ten):
    export_labels(ten, "coco", split=(80, 20))
    train, val = (json.loads((ten / f"export-coco/annotations_{split}.json").read_text()) for split in ("train", "val"))
    assert [len(train["images"]), len(val["annotations"])] == [8, 2] and train["categories"] == val["categories"]
    export_labels(ten, "mask")
    assert (ten / "export-mask/val.txt").read_text().split() == [each["file_name"][:-4] for each in val["images"]]
    (ten / "1.png.tilesam.json").unlink()
    assert "out of date: 1.png" in export_labels(ten, "mask").notes[0]


@pytest.mark.parametrize("inner", ["", "images"])
def test_splits_that_were_labelled_apart_get_one_numbering(tmp_path, inner):
    labels = {"train": ("cat", "dog"), "valid": ("bird", "dog", "cat")}
    for split, names in labels.items():
        write_files(tmp_path / split / inner, {"a.png": PHOTO})
        mark(tmp_path / split / inner / "a.png", *((name, RING) for name in names))
    for split, names in labels.items():
        export_labels(tmp_path / split / inner, "yolo", tmp_path / "out" / split)
        numbers = yaml.safe_load((tmp_path / "out" / split / "data.yaml").read_text())["names"]
        assert numbers == {0: "cat", 1: "dog", 2: "bird"}
        lines = (tmp_path / "out" / split / "labels/a.txt").read_text().splitlines()
        assert tuple(numbers[int(line[0])] for line in lines) == names


@pytest.mark.parametrize("to_pixel", [np.floor, np.round])
def test_yolo_vertices_reach_one_pixel_however_they_are_rounded(tmp_path, to_pixel):
    write_files(tmp_path, {"a.png": PHOTO, "a.json": coco({"a.png": [annotation(1, B)]})})
    import_labels(tmp_path)
    export_labels(tmp_path, "yolo")
    ring = to_pixel(
        np.array((tmp_path / "export-yolo/labels/a.txt").read_text().split()[1:], float).reshape(-1, 2) * (64, 48)
    )
    assert (*ring.min(axis=0), *ring.max(axis=0) + 1) == B


@pytest.mark.parametrize("text", ["1 0.100000 0.123456 0.900000 0.200000 0.500000 0.777777\n", yolo_box(1, A)])
def test_yolo_outlines_and_a_set_of_only_boxes_come_back_as_they_were(tmp_path, text):
    write_files(tmp_path, {"images/a.png": PHOTO, "labels/a.txt": text})
    import_labels(tmp_path)
    export_labels(tmp_path, "yolo")
    assert (tmp_path / "export-yolo/labels/a.txt").read_text() == text


def test_boxes_and_unreviewed_objects_are_counted_and_no_image_becomes_a_false_blank(tmp_path):
    write_files(tmp_path, {f"images/{name}.png": PHOTO for name in "abc"})
    write_files(tmp_path, {"labels/a.txt": yolo_outline(0, A) + yolo_box(0, B), "labels/b.txt": yolo_box(0, C)})
    import_labels(tmp_path)
    with Dataset(tmp_path) as data:
        data.add("images/c.png", RING, "class 0", reviewed=False)
    outcome = export_labels(tmp_path, "coco")
    assert (outcome.images, outcome.objects) == (2, 2)
    assert "only boxes were left out" in outcome.notes[0] and "includes 1 unreviewed object" in outcome.notes[1]
    content = exported(tmp_path, reviewed=True, keep_boxes=True)
    assert [each["file_name"] for each in content["images"]] == ["images/a.png", "images/b.png"]
    assert [each.get("box_only") for each in content["annotations"]] == [None, True, True]


@pytest.mark.usefixtures("symbolic_links")
def test_linked_images_are_never_written_through(ten):
    write_files(ten, {"cut.jpg": PHOTO})
    (ten / "cut.jpg").write_bytes((ten / "cut.jpg").read_bytes()[:-2])
    mark(ten / "cut.jpg", ("cat", RING))
    images, before = ten / "export-yolo/images", (ten / "0.png").stat().st_ino
    export_labels(ten, "yolo", link=True)
    assert (images / "0.png").resolve() == ten / "0.png" and not (images / "cut.jpg").is_symlink()
    export_labels(ten, "yolo")
    assert not (images / "0.png").is_symlink() and (ten / "0.png").stat().st_ino == before


def test_label_tiffs_lie_beside_their_untouched_images(tmp_path):
    write_files(tmp_path, {"cells.tif": paint((A, 4000), dtype=np.uint16)})
    mark(tmp_path / "cells.tif", ("cell", rectangle(*A)), ("cell", rectangle(*B)))
    export_labels(tmp_path, "instance-tiff")
    labels = tifffile.imread(tmp_path / "export-instance-tiff/cells_masks.tif")
    assert labels.dtype == np.uint16 and np.array_equal(labels, paint((A, 1), (B, 2)))
    assert (tmp_path / "export-instance-tiff/cells.tif").read_bytes() == (tmp_path / "cells.tif").read_bytes()


def test_the_page_that_was_labelled_is_the_one_that_is_exported(tmp_path):
    pages = np.stack([paint((A, 255)), paint((B, 255))])
    write_files(tmp_path, {"stack.tif": pages})
    mark(tmp_path / "stack.tif", ("cell", rectangle(*B)))
    with Dataset(tmp_path) as data:
        data.edit("stack.tif", lambda work: replace(work, display=Display(page=1)))
    for name, copy in (("yolo", "images/stack.png"), ("instance-tiff", "stack.png")):
        export_labels(tmp_path, name)
        assert np.array_equal(open_image(tmp_path / f"export-{name}" / copy).rgb[..., 0], pages[1])


def test_no_option_lets_an_export_replace_an_image_of_the_data_set(tmp_path):
    write_files(tmp_path, {"images/a/0.png": PHOTO, "images/b/0.png": PHOTO})
    mark(tmp_path / "images/a/0.png", ("cat", RING))
    with pytest.raises(InputError, match="would replace the image"):
        export_labels(tmp_path, "mask", tmp_path / "images", overwrite=True)


def test_a_cancelled_import_keeps_whole_images_and_the_next_one_finishes(tmp_path):
    names = [f"{number}.png" for number in range(4)]
    write_files(
        tmp_path,
        dict.fromkeys(names, PHOTO)
        | {"all.json": coco({name: [annotation(1, A), annotation(2, B)] for name in names})},
    )

    def cancel(step):
        if (step.stage, step.done, step.total) == ("save", 2, 4):
            raise Cancelled

    with pytest.raises(Cancelled):
        import_labels(tmp_path, progress=cancel)
    assert list(map(len, labelled(tmp_path).values())) == [2, 2]
    assert import_labels(tmp_path).objects == 4
