import io
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from support.pictures import QUARTERS, SIZE, quarter_colours, quarters, ramp, save_turned, stored_as
from support.samples import SAMPLES
from tilesam.core.errors import InputError
from tilesam.core.images import decode
from tilesam.core.images.photo import as_photo, open_image, photo_from_bytes, read_header, turn_upright

SUFFIXES = ["jpg", "png", "tif", "webp", "avif", "bmp", "gif"]


def assert_quarters(photo):
    assert photo.size == SIZE
    assert photo.rgb.dtype == np.uint8
    assert photo.rgb.flags.c_contiguous
    assert np.abs(quarter_colours(photo.rgb) - QUARTERS).max() <= 6


def encoded(suffix, pixels=None):
    if suffix == "heic":
        return (SAMPLES / "quarters.heic").read_bytes()
    stream = io.BytesIO()
    Image.fromarray(quarters() if pixels is None else pixels).save(stream, Image.registered_extensions()["." + suffix])
    return stream.getvalue()


def refusal(path):
    with pytest.raises(InputError) as caught:
        open_image(path)
    message = str(caught.value)
    assert path.name in message
    assert "\n" not in message
    return message


@pytest.mark.parametrize("suffix", [*SUFFIXES, "heic"])
@pytest.mark.parametrize("name", ["photo.{}", "PHOTO.JPG", "photo.tif", "photo", "a b #1 100% 猫.{}"])
def test_every_format_opens_under_any_name(tmp_path, suffix, name):
    path = tmp_path / name.format(suffix)
    path.write_bytes(encoded(suffix))
    photo = open_image(path)
    assert_quarters(photo)
    assert (photo.path, photo.name, photo.alpha, photo.notes) == (path, path.name, None, ())
    assert read_header(path).size == SIZE
    assert np.array_equal(photo_from_bytes(path.read_bytes(), "pasted").rgb, photo.rgb)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("progressive.jpg", "RGB", {"progressive": True}),
        ("cmyk.jpg", "CMYK", {}),
        ("palette.png", "P", {}),
        ("opaque.png", "RGBA", {}),
        ("palette.bmp", "P", {}),
        ("lossless.webp", "RGB", {"lossless": True}),
        ("palette.tif", "P", {}),
        ("cmyk.tif", "CMYK", {}),
        ("lzw.tif", "RGB", {"compression": "tiff_lzw"}),
        ("packbits.tif", "RGB", {"compression": "packbits"}),
        ("jpeg.tif", "RGB", {"compression": "jpeg"}),
        ("ycbcr.tif", "YCbCr", {"compression": "jpeg"}),
        ("lab.tif", "LAB", {}),
    ],
)
def test_colour_modes(tmp_path, name, mode, options):
    picture = Image.fromarray(quarters())
    (picture.quantize(4) if mode == "P" else picture.convert(mode)).save(tmp_path / name, **options)
    photo = open_image(tmp_path / name)
    if mode == "LAB":
        # Eight bits of Lab cannot hit the corners of sRGB.
        assert np.abs(quarter_colours(photo.rgb) - QUARTERS).max() <= 25
    else:
        assert_quarters(photo)
    assert photo.alpha is None


@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "grey.bmp", "grey.gif"])
def test_grey(tmp_path, name):
    Image.fromarray(ramp()).save(tmp_path / name)
    assert np.array_equal(open_image(tmp_path / name).rgb, np.dstack([ramp()] * 3))


@pytest.mark.parametrize(("name", "options"), [("a.png", {}), ("a.tif", {}), ("fax.tif", {"compression": "group4"})])
def test_one_bit(tmp_path, name, options):
    Image.fromarray(ramp() > 99).save(tmp_path / name, **options)
    assert np.array_equal(open_image(tmp_path / name).rgb[..., 1], (ramp() > 99) * 255)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
def test_every_orientation_comes_out_upright(tmp_path, suffix, orientation):
    path = save_turned(tmp_path / f"turned.{suffix}", quarters(), orientation)
    photo, header = open_image(path), read_header(path)
    assert_quarters(photo)
    assert (photo.orientation, header.orientation, header.size) == (orientation, orientation, SIZE)
    with Image.open(io.BytesIO(path.read_bytes())) as opened:
        assert_quarters(as_photo(opened))
        assert_quarters(as_photo(opened))


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_turned_palette_tiff_is_turned_once(tmp_path, orientation):
    stored_as(quarters(), orientation).quantize(4).save(tmp_path / "a.tif", tiffinfo={274: orientation})
    assert_quarters(open_image(tmp_path / "a.tif"))


@pytest.mark.parametrize("exif", [b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0rubbish"])
def test_damaged_exif_is_ignored(tmp_path, exif):
    Image.fromarray(quarters()).save(tmp_path / "a.jpg", exif=exif)
    assert_quarters(open_image(tmp_path / "a.jpg"))


def test_a_png_with_megabytes_of_editing_history(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("history", "step " * 1_000_000, zip=True)
    Image.fromarray(quarters()).save(tmp_path / "a.png", pnginfo=text)
    assert_quarters(open_image(tmp_path / "a.png"))


@pytest.mark.parametrize("name", ["turned.heic", "ten-bit.heic", "second-is-primary.heic"])
def test_heic(name):
    photo, header = open_image(SAMPLES / name), read_header(SAMPLES / name)
    assert_quarters(photo)
    assert (header.size, header.orientation) == (SIZE, 6 if name == "turned.heic" else 1)
    assert photo.notes == ((f"{name} has 2 frames; frame 2 is used.",) if "second" in name else ())


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "avif", "tif"])
def test_the_first_of_several_frames_is_used_and_named(tmp_path, suffix):
    others = [Image.new("RGB", SIZE, colour) for colour in ("black", "yellow")]
    Image.fromarray(quarters()).save(tmp_path / f"a.{suffix}", save_all=True, append_images=others)
    photo = open_image(tmp_path / f"a.{suffix}")
    assert_quarters(photo)
    word = "page" if suffix == "tif" else "frame"
    assert photo.notes == (f"a.{suffix} has 3 {word}s; {word} 1 is used.",)


def test_a_cameras_second_picture_in_a_jpeg_is_not_worth_a_note(tmp_path):
    Image.fromarray(quarters()).save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[Image.new("RGB", (8, 6))])
    photo = open_image(tmp_path / "a.jpg")
    assert_quarters(photo)
    assert photo.notes == ()


def test_a_tiffs_preview_page_is_passed_over(tmp_path):
    with tifffile.TiffWriter(tmp_path / "scan.tif") as tiff:
        tiff.write(np.zeros((6, 8, 3), np.uint8), subfiletype=1)
        tiff.write(quarters())
    photo = open_image(tmp_path / "scan.tif")
    assert_quarters(photo)
    assert "page 2 is used" in photo.notes[0]


@pytest.mark.parametrize("name", ["shot.dng", "shot.NEF", "renamed.tif", "renamed.jpg"])
def test_raw_is_refused_and_never_opened_as_its_thumbnail(tmp_path, name):
    with tifffile.TiffWriter(tmp_path / name) as tiff:
        tiff.write(quarters(), subfiletype=1, subifds=1)
        tiff.write(np.zeros((96, 128), np.uint16), photometric="cfa")
    assert "camera RAW file; develop it" in refusal(tmp_path / name)


def test_raw_that_no_library_knows_gets_the_same_advice(tmp_path):
    (tmp_path / "shot.cr3").write_bytes(b"\0\0\0\x18ftypcrx \0\0\0\1crx isom" + encoded("jpg"))
    assert "camera RAW" in refusal(tmp_path / "shot.cr3")


@pytest.mark.parametrize("size", [(1, 1), (5000, 1), (1, 5000), (40000, 8)])
@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
def test_extreme_shapes(suffix, size):
    pixels = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    assert np.array_equal(photo_from_bytes(encoded(suffix, pixels), "a").rgb, pixels)


def png_claiming(width, height):
    data = encoded("png")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def test_100_megapixels_open_without_a_warning(tmp_path, recwarn):
    picture = Image.new("1", (12500, 8000))
    picture.putpixel((12499, 7999), 1)
    picture.save(tmp_path / "large.png", compress_level=1)
    photo = open_image(tmp_path / "large.png")
    assert photo.size == (12500, 8000)
    assert photo.rgb[-1, -2:, 0].tolist() == [0, 255]
    assert not recwarn.list


def test_300_megapixels_get_as_far_as_the_decoder(tmp_path):
    (tmp_path / "a.png").write_bytes(png_claiming(20000, 15000))
    assert "damaged or cut short" in refusal(tmp_path / "a.png")


@pytest.mark.parametrize("size", [(20000, 15001), (2**31 - 1, 2**31 - 1), (2_000_000, 1)])
def test_past_the_limit_the_header_is_enough_to_refuse(tmp_path, size):
    (tmp_path / "a.png").write_bytes(png_claiming(*size))
    tifffile.imwrite(tmp_path / "a.tif", quarters())
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag, value in zip(("ImageWidth", "ImageLength"), size, strict=True):
            tiff.pages[0].tags[tag].overwrite(value)
    assert "limit of 300 megapixels" in refusal(tmp_path / "a.png")
    assert "limit of 300 megapixels" in refusal(tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", [*SUFFIXES, "heic"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_truncated_files(tmp_path, capfd, suffix, share):
    data = encoded(suffix, np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))
    (tmp_path / f"a.{suffix}").write_bytes(data[: int(len(data) * share)])
    assert "cut short" in refusal(tmp_path / f"a.{suffix}")
    assert capfd.readouterr().err == ""


def test_files_that_cannot_be_read(tmp_path, monkeypatch):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "page.jpg").write_text("<html>Not found</html>")
    (tmp_path / "folder.jpg").mkdir()
    assert "is empty" in refusal(tmp_path / "empty.jpg")
    assert "is not an image" in refusal(tmp_path / "page.jpg")
    assert "is a folder" in refusal(tmp_path / "folder.jpg")
    assert "does not exist" in refusal(tmp_path / "gone.jpg")

    def denied(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "open", denied)
    assert refusal(tmp_path / "page.jpg") == "Cannot read page.jpg: permission denied."


@pytest.mark.skipif(sys.platform != "linux", reason="needs pipes and the C locale")
def test_a_pipe_is_refused_and_any_name_opens_in_the_c_locale(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    assert "not a regular file" in refusal(tmp_path / "pipe.jpg")
    (tmp_path / "猫 #%.tif").write_bytes(encoded("tif"))
    script = "import sys; from tilesam.core.images.photo import open_image; print(open_image(sys.argv[1]).size)"
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = subprocess.run([sys.executable, "-c", script, tmp_path / "猫 #%.tif"], env=ascii_only, capture_output=True)
    assert result.stdout.strip() == b"(64, 48)"


def test_arrays_are_copied_and_checked():
    pixels = quarters()
    photo = as_photo(pixels[:, ::-1][:, ::-1])
    pixels[:] = 0
    assert_quarters(photo)
    assert not photo.rgb.flags.writeable
    assert as_photo(photo) is photo
    for wrong in (np.zeros((3, 8, 8), np.uint8), np.zeros((8, 8, 3), np.float32), np.zeros((0, 8, 3), np.uint8), 7):
        with pytest.raises(InputError):
            as_photo(wrong)


@pytest.mark.parametrize("suffix", [*SUFFIXES, "heic"])
@given(changes=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), min_size=1, max_size=4))
def test_damaged_bytes_give_a_photo_or_a_sentence(suffix, changes):
    data = bytearray(CLEAN[suffix])
    for place, value in changes:
        data[place % len(data)] = value
    try:
        photo = photo_from_bytes(bytes(data), "a")
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert photo.rgb.shape == (photo.size[1], photo.size[0], 3)


CLEAN = {suffix: encoded(suffix) for suffix in [*SUFFIXES, "heic"]}


@pytest.mark.parametrize("shape", [(513, 257, 3), (257, 700), (1, 300, 3)])
@pytest.mark.parametrize(("orientation", "quarter_turns"), [(3, 2), (6, -1), (8, 1)])
def test_turning_an_image_of_many_squares(shape, orientation, quarter_turns):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.array_equal(turn_upright(pixels, orientation), np.rot90(pixels, quarter_turns))


def test_a_missing_decoder_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(decode, "_prepare_pillow", decode._prepare_pillow.__wrapped__)
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    Image.new("RGB", (4, 4)).save(tmp_path / "good.png")
    with pytest.raises(InputError, match=r"good\.png, as a library did not load \(.*pi_heif"):
        open_image(tmp_path / "good.png")
