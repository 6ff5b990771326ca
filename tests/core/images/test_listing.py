import numpy as np
import pytest

from support.pictures import QUARTERS, quarter_colours, quarters, save_turned
from tilesam.core.errors import Cancelled, InputError
from tilesam.core.images.listing import first_of_many, gather_images, list_images, thumbnail


def test_listing_a_large_folder_can_be_cancelled_before_it_has_been_read(tmp_path):
    for number in range(2500):
        (tmp_path / f"{number}.jpg").touch()
    seen = []

    def cancel(step):
        seen.append(step.done)
        raise Cancelled

    with pytest.raises(Cancelled):
        gather_images([tmp_path], progress=cancel)
    assert seen == [1000]


def test_a_folder_lists_its_images_in_natural_order(tmp_path):
    expected = ["2.jpg", "10.JPG", "a.jpg", "a.png", "B 2.heic", "b 11.tiff", "猫.webp"]
    for name in [*expected, "._a.jpg", "a.jpg.tilesam.json", "notes.txt", "png", "shot.nef"]:
        (tmp_path / name).touch()
    (tmp_path / "folder.png").mkdir()
    assert [path.name for path in list_images(tmp_path)] == expected
    gathered = gather_images([tmp_path / "a.png", tmp_path / "png", tmp_path])
    assert [path.name for path in gathered] == ["a.png", "png", *(name for name in expected if name != "a.png")]


def test_a_folder_without_images_says_why(tmp_path):
    with pytest.raises(InputError, match="has no images"):
        gather_images([tmp_path])
    (tmp_path / "shot.nef").touch()
    with pytest.raises(InputError, match="only camera RAW"):
        gather_images([tmp_path])


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_thumbnails_are_upright(tmp_path, suffix):
    small = thumbnail(save_turned(tmp_path / f"a.{suffix}", quarters((640, 480)), 6), 64)
    assert small.shape == (48, 64, 3)
    assert np.abs(quarter_colours(small) - QUARTERS).max() <= 6


def test_the_first_of_many_is_found_without_listing_the_rest(tmp_path):
    for name in [
        "masks/0.png",
        "val/0.jpg",
        *(f"train/IMG_{n}.{kind}" for n in range(3, 120) for kind in ("jpg", "txt")),
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert first_of_many(tmp_path, 100) == gather_images([tmp_path])[0] == tmp_path / "train/IMG_3.jpg"
    assert first_of_many(tmp_path, 1000) is None
